//! Throw-away copies of the project and of seed data.

use std::fs::{self, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

/// Compiled code, which makes the next start quicker and is no state.
const KEPT: [&str; 1] = ["__pycache__"];

/// Makes `copy` equal to `original`, and touches only what differs.
pub fn mirror(original: &Path, copy: &Path) -> io::Result<()> {
    let wanted = original.symlink_metadata()?;
    let is_same = |present: &Metadata| {
        present.file_type() == wanted.file_type()
            && (!wanted.is_file() || (present.len(), present.modified().ok()) == (wanted.len(), wanted.modified().ok()))
    };
    let is_there = copy.symlink_metadata().is_ok_and(|present| is_same(&present));
    if !is_there {
        remove(copy)?;
    }
    if wanted.is_dir() {
        fs::create_dir_all(copy)?;
        for name in fs::read_dir(copy)?.flatten().map(|entry| entry.file_name()) {
            if original.join(&name).symlink_metadata().is_err() && !KEPT.iter().any(|kept| name == *kept) {
                remove(&copy.join(name))?;
            }
        }
        let mut names = fs::read_dir(original)?.flatten().map(|entry| entry.file_name());
        names.try_for_each(|name| mirror(&original.join(&name), &copy.join(&name)))
    } else if is_there {
        Ok(())
    } else if wanted.is_symlink() {
        symlink(fs::read_link(original)?, copy)
    } else {
        fs::copy(original, copy)?;
        fs::set_permissions(copy, Permissions::from_mode(wanted.permissions().mode() | 0o600))?;
        fs::File::open(copy)?.set_modified(wanted.modified()?)
    }
}

pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(meta) if meta.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
