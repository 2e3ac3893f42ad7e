//! Reads node_modules folders, and makes folders of links like them.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use ecg_lang::paths::{entries, file_name};

use super::MODULES;
use crate::manifest::{self, Manifest};

/// Each package's name and real folder. Caches are left out, so that a tool can make its own in a writable copy.
pub fn packages(store: &Path) -> BTreeMap<String, PathBuf> {
    let scoped = |entry: PathBuf| if file_name(&entry).starts_with('@') { entries(&entry) } else { vec![entry] };
    let package = |entry: PathBuf| {
        let name = entry.strip_prefix(store).ok()?.to_str()?.to_owned();
        if !entry.is_symlink() && entry.parent().is_some_and(|it| it == store || !it.is_symlink()) {
            return (!name.starts_with('.') || name == ".bin" || name == ".prisma").then_some((name, entry));
        }
        entry.canonicalize().ok().filter(|real| real.join(manifest::FILE).is_file()).map(|real| (name, real))
    };
    entries(store).into_iter().flat_map(scoped).filter_map(package).collect()
}

/// The real folder of the package that code in `folder` gets by this name.
pub fn find_package(folder: &Path, name: &str) -> Option<PathBuf> {
    folder.ancestors().find_map(|it| it.join(MODULES).join(name).canonicalize().ok().filter(|it| it.is_dir()))
}

/// What a package's folder holds that could be imported.
pub fn code_of(folder: &Path) -> Vec<PathBuf> {
    let is_code = |path: &PathBuf| {
        let name = file_name(path);
        let is_wanted = path.is_dir() || name == manifest::FILE || crate::layout::kinds::is_script(name);
        is_wanted && !name.starts_with('.') && !path.is_symlink()
    };
    entries(folder).into_iter().filter(is_code).collect()
}

/// The program of the esbuild at the end of a chain of dependencies.
pub fn compiler(place: &BTreeMap<String, PathBuf>, chain: &[&str]) -> Option<PathBuf> {
    let esbuild = chain[1..].iter().try_fold(place.get(chain[0])?.clone(), |from, name| find_package(&from, name))?;
    let manifest = Manifest::of(&esbuild);
    let builds = manifest.needs().filter_map(|(name, _)| find_package(&esbuild, name));
    builds.map(|build| build.join("bin/esbuild")).find(|program| program.is_file() && !program.is_symlink())
}

pub fn link(target: &Path, place: &Path) -> io::Result<()> {
    make_folder(place.parent().unwrap_or(place))?;
    symlink(target, place)
}

pub fn write(file: &Path, bytes: &[u8]) -> io::Result<()> {
    make_folder(file.parent().unwrap_or(file))?;
    fs::write(file, bytes)?;
    fs::set_permissions(file, Permissions::from_mode(0o644))
}

/// Workers may run as another user, whatever our umask.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    folder.parent().map_or(Ok(()), make_folder)?;
    fs::create_dir(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o755))
}
