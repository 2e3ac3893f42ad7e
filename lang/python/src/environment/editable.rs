//! Editable installs: packages that an environment imports from a source folder.

use std::fs;
use std::path::{Path, PathBuf};

use ecg_lang::paths::{entries, file_name};

use super::real;

/// The folders outside `site` that its `.pth` files and import hooks add to the search path.
pub fn folders(site: &Path) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for file in entries(site) {
        let name = file_name(&file);
        let is_hook = name.ends_with(".py") && (name.starts_with("__editable__") || name.starts_with("_editable_impl"));
        if !is_hook && !name.ends_with(".pth") {
            continue;
        }
        for line in fs::read_to_string(&file).unwrap_or_default().lines().map(str::trim) {
            if is_hook && (line.starts_with("MAPPING") || line.contains("map_module(")) {
                let mapped = line.split(['\'', '"']).filter(|part| part.starts_with('/'));
                let packages = mapped.map(|path| Path::new(path.trim_end_matches("/__init__.py")));
                folders.extend(packages.filter_map(Path::parent).map(real));
            } else if !is_hook && !line.is_empty() && !line.starts_with('#') && !line.starts_with("import") {
                folders.push(real(&site.join(line)));
            }
        }
    }
    folders.retain(|folder| folder.is_dir() && !folder.starts_with(site));
    folders.dedup();
    folders
}

/// What can be imported from a source folder, which leaves out its `.git`, `.env` and the like.
pub fn packages(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in entries(folder).into_iter().filter(|path| !file_name(path).starts_with('.')) {
        if path.join("__init__.py").is_file() || path.extension().is_some_and(|ending| ending == "py" || ending == "so")
        {
            found.push(path);
        } else {
            // A namespace package.
            found.extend(entries(&path).into_iter().filter(|inner| inner.join("__init__.py").is_file()));
        }
    }
    found
}
