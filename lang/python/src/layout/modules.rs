//! From files to module names.

use std::fs;
use std::path::{Path, PathBuf};

use ecg_lang::paths::{entries, file_name};

use crate::environment::{pyproject, setting};

#[derive(Clone, Debug)]
pub struct Module {
    /// Empty for a file that cannot be imported by name.
    pub name: String,
    /// As in a `Location`.
    pub path: String,
    pub file: PathBuf,
}

/// Folders that hold no library code, unless they lie inside a package.
const ASIDE: [&str; 17] = [
    "bench",
    "benchmarks",
    "bin",
    "build",
    "demo",
    "demos",
    "dist",
    "doc",
    "docs",
    "example",
    "examples",
    "node_modules",
    "notebooks",
    "samples",
    "scripts",
    "site-packages",
    "third_party",
];

/// Every file below `base/folder` that is not hidden, relative to `base` and sorted.
pub fn files_under(base: &Path, folder: &str) -> Vec<String> {
    let mut files = Vec::new();
    let mut pending = vec![folder.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(base.join(&folder)).into_iter().flatten().flatten() {
            let Ok(name) = entry.file_name().into_string() else { continue };
            if name.starts_with('.') || name == "__pycache__" {
                continue;
            }
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            if is_folder { &mut pending } else { &mut files }.push(join(&folder, &name));
        }
    }
    files.sort();
    files
}

/// The folders to import from, the project's own folder last.
pub fn roots<'a>(base: &Path, files: &[String], editable: impl Iterator<Item = &'a Path>) -> Vec<String> {
    let mut roots: Vec<String> = editable.map(|folder| folder.display().to_string()).collect();
    let marked = files.iter().filter_map(|file| {
        let (folder, name) = file.rsplit_once('/')?;
        let marks = ["pyproject.toml", "setup.py", "setup.cfg", "manage.py", "requirements.txt"];
        (marks.contains(&name) && !is_test(file) && !is_aside(file, files)).then_some(folder)
    });
    for project in std::iter::once("").chain(marked) {
        roots.extend(configured(&base.join(project)).iter().map(|folder| join(project, folder)));
        let usual = [join(project, "src"), join(project, "lib"), project.to_owned()];
        roots.extend(usual.into_iter().filter(|folder| !is_package(folder, files)));
    }
    // Rules count wherever they lie, even in a folder whose name no import could spell.
    let is_spelled = |folder: &str, roots: &[String]| {
        let inside = roots.iter().filter_map(|root| below(folder, root)).chain([folder]);
        roots.iter().any(|root| root == folder) || inside.into_iter().any(|it| it.split('/').all(is_identifier))
    };
    for (folder, _) in
        files.iter().filter(|it| is_props(it) && !is_aside(it, files)).filter_map(|it| it.rsplit_once('/'))
    {
        if !is_spelled(folder, &roots) {
            roots.push(folder.to_owned());
        }
    }
    let mut distinct: Vec<String> = Vec::new();
    for root in roots {
        let has_code = files.iter().any(|file| file.ends_with(".py") && below(file, &root).is_some());
        if has_code && !root.is_empty() && !distinct.contains(&root) {
            distinct.push(root);
        }
    }
    distinct.push(String::new());
    distinct
}

/// The source folders that a project's build and test settings name.
fn configured(project: &Path) -> Vec<String> {
    let mut folders = Vec::new();
    if let Some(settings) = pyproject(project) {
        let list = |key: &str| match setting(&settings, key) {
            Some(toml::Value::Array(items)) => items.iter().collect(),
            other => Vec::from_iter(other),
        };
        let named = [
            "tool.setuptools.packages.find.where",
            "tool.setuptools.package-dir.",
            "tool.pytest.ini_options.pythonpath",
            "tool.maturin.python-source",
        ];
        let from = list("tool.poetry.packages").into_iter().filter_map(|package| package.get("from"));
        folders.extend(named.into_iter().flat_map(list).chain(from).filter_map(toml::Value::as_str).map(str::to_owned));
        let wheel = list("tool.hatch.build.targets.wheel.packages");
        folders.extend(wheel.into_iter().filter_map(|path| Some(path.as_str()?.rsplit_once('/')?.0.to_owned())));
    }
    for file in ["setup.cfg", "pytest.ini", "tox.ini"] {
        for line in fs::read_to_string(project.join(file)).unwrap_or_default().lines() {
            if let Some((key, value)) = line.split_once('=')
                && matches!(key.trim(), "" | "where" | "pythonpath")
            {
                folders.extend(value.split_whitespace().map(str::to_owned));
            }
        }
    }
    folders.iter().map(|folder| folder.trim_start_matches("./").trim_end_matches('/').to_owned()).collect()
}

pub fn of_files(base: &Path, files: &[String], roots: &[String]) -> Vec<Module> {
    let module = |path: &String| {
        let stem = path.strip_suffix(".py")?;
        let inside = roots.iter().filter_map(|root| below(stem, root)).min_by_key(|inside| inside.len())?;
        let inside = inside.strip_suffix("/__init__").unwrap_or(inside);
        let importable = inside != "__init__" && inside.split('/').all(is_identifier);
        let name = if importable { inside.replace('/', ".") } else { String::new() };
        Some(Module { name, path: path.clone(), file: base.join(path) })
    };
    files.iter().filter_map(module).collect()
}

/// The file or folder in `base` that holds `module`: its outermost package that is no namespace.
pub fn top_level(base: &Path, module: &str) -> Option<String> {
    let mut path = String::new();
    for part in module.split('.') {
        path = join(&path, Some(part).filter(|part| is_identifier(part))?);
        if base.join(&path).join("__init__.py").is_file() {
            return Some(path);
        } else if base.join(format!("{path}.py")).is_file() {
            return Some(format!("{path}.py"));
        }
    }
    base.join(&path).is_dir().then_some(path)
}

/// The names that can be imported from the top of `base`.
pub fn top_names(base: &Path) -> Vec<String> {
    let names = entries(base).into_iter().map(|path| file_name(&path).trim_end_matches(".py").to_owned());
    names.filter(|name| is_identifier(name) && !name.starts_with('_')).collect()
}

pub fn is_test(path: &str) -> bool {
    let (folders, file) = path.rsplit_once('/').unwrap_or(("", path));
    folders.split('/').any(|folder| matches!(folder, "test" | "tests"))
        || (file.starts_with("test_") || file.ends_with("_test.py") || file.ends_with("_tests.py"))
        || matches!(file, "conftest.py" | "test.py" | "tests.py")
}

pub fn is_props(path: &str) -> bool {
    path.ends_with("_props.py")
}

pub fn is_aside(path: &str, files: &[String]) -> bool {
    let mut parent = "";
    path.match_indices('/').any(|(end, _)| {
        let folder = &path[..end];
        let aside = ASIDE.contains(&file_name(Path::new(folder))) && !is_package(parent, files);
        parent = folder;
        aside
    })
}

pub fn is_package(folder: &str, files: &[String]) -> bool {
    !folder.is_empty() && files.binary_search(&join(folder, "__init__.py")).is_ok()
}

/// Whether `module` is `package` or inside it.
pub fn within(module: &str, package: &str) -> bool {
    module.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

fn is_identifier(name: &str) -> bool {
    ruff_python_stdlib::identifiers::is_identifier(name)
}
