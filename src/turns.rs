//! Commands that share a project. The store orders its own writes, and this orders what lies outside it.
//!
//! The locks are on folders, so they leave no file, and a kill frees them. A file system that has no locks gets none.

use std::fs::{File, TryLockError};
use std::path::Path;

use crate::args::{Command, Guard};
use crate::terminal::{FAINT, Text};

const STORE: &str = ".ecg";

/// Held until dropped.
pub struct Turn {
    _locks: Vec<File>,
}

/// Commands that write guards go one at a time, since each reads ecg.lock first and writes it last.
pub fn take(project: &Path, command: &Command) -> Turn {
    let writes_guards =
        matches!(command, Command::Promote(_) | Command::Guard(Guard::Sync { .. } | Guard::Retire { .. }));
    let guards = File::open(project).ok().filter(|_| writes_guards).inspect(|folder| {
        if let Err(TryLockError::WouldBlock) = folder.try_lock() {
            Text::default().line(FAINT, "waiting for another ecg that is writing this project's guards").eprint();
            _ = folder.lock();
        }
    });
    let uses_caches = !matches!(command, Command::Clean | Command::Serve { .. } | Command::Mcp(_) | Command::Review);
    let caches = File::open(project.join(STORE)).ok().filter(|store| uses_caches && store.lock_shared().is_ok());
    Turn { _locks: guards.into_iter().chain(caches).collect() }
}

/// `None` while another command may be running code from the caches.
pub fn alone(project: &Path) -> Option<Turn> {
    let store = File::open(project.join(STORE)).ok();
    let is_busy = store.as_ref().is_some_and(|store| matches!(store.try_lock(), Err(TryLockError::WouldBlock)));
    (!is_busy).then(|| Turn { _locks: Vec::from_iter(store) })
}
