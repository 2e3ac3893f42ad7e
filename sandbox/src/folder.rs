//! A run's private temp folder. A lock on it tells a live run from a dead one.

use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::SandboxError;
use crate::janitor::{Chore, Janitor};

const PREFIX: &str = "ecg-sandbox-";
/// Written once the lock is held. A folder without it is not ours to remove, whatever its name.
const MARKER: &str = "ecg-run";

#[derive(Debug)]
pub(crate) struct RunFolder {
    path: PathBuf,
    _lock: File,
    _janitor: Janitor,
}

impl RunFolder {
    pub fn create() -> Result<Self, SandboxError> {
        let temp = std::env::temp_dir();
        // The janitor comes first, so that there is no moment at which a kill would leave the folder.
        let make = |path: &Path| {
            let janitor = Janitor::hire(&Chore::Folder(path.to_owned()))?;
            DirBuilder::new().mode(0o700).create(path)?;
            let hold = || {
                let lock = File::open(path)?;
                lock.lock()?;
                File::create(path.join(MARKER)).map(|_| lock)
            };
            Ok(Self { path: path.to_owned(), _lock: hold().inspect_err(|_| _ = remove(path))?, _janitor: janitor })
        };
        let create = || {
            let made = tempfile::Builder::new().prefix(PREFIX).rand_bytes(8).make_in(temp.canonicalize()?, make)?;
            Ok(made.keep()?.0)
        };
        create().map_err(SandboxError::file("create a folder in", &temp))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for RunFolder {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// Whether the run that made this folder is still going.
pub(crate) fn is_live(path: &Path) -> bool {
    match File::open(path) {
        Ok(folder) => folder.try_lock_shared().is_err(),
        Err(error) => error.kind() != std::io::ErrorKind::NotFound,
    }
}

/// This user's folders whose runs have ended.
pub(crate) fn stale() -> Vec<PathBuf> {
    let me = rustix::process::geteuid().as_raw();
    (fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()))
        .filter(|entry| entry.metadata().is_ok_and(|meta| meta.is_dir() && meta.uid() == me))
        .map(|entry| entry.path())
        .filter(|path| path.join(MARKER).exists() && !is_live(path))
        .collect()
}

/// Removes a tree, even if a worker took away its own right to enter parts of it. Says whether it is gone.
pub(crate) fn remove(path: &Path) -> bool {
    // Folders go first, so that the marker is still there if we are interrupted.
    for entry in (!path.is_symlink()).then(|| fs::read_dir(path)).into_iter().flatten().flatten().flatten() {
        let _ = fs::remove_dir_all(entry.path());
    }
    if fs::remove_dir_all(path).is_err() {
        visit(path, |folder, meta| {
            if meta.is_dir() {
                let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
            }
        });
        let _ = fs::remove_dir_all(path);
    }
    !path.exists()
}

/// The bytes that a tree takes on disk. An empty file counts as one block, so that endless ones add up.
pub(crate) fn size(path: &Path) -> u64 {
    let mut total = 0;
    visit(path, |_, meta| total += (meta.blocks() * 512).max(4096));
    total
}

/// Visits a tree, each folder before its content, following no link.
pub(crate) fn visit(root: &Path, mut each: impl FnMut(&Path, &fs::Metadata)) {
    let mut pending = vec![root.to_owned()];
    while let Some(path) = pending.pop() {
        let Ok(meta) = fs::symlink_metadata(&path) else { continue };
        each(&path, &meta);
        if meta.is_dir() {
            pending.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}
