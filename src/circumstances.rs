//! All that bears on a search from outside the project's own files.

use std::fs;
use std::path::Path;

use ecg_sandbox::Sandbox;

use crate::config;
use crate::workbench::{Context, Workbench};

pub fn digest(context: &Context, bench: &Workbench, sandbox: &Sandbox) -> String {
    let policy = sandbox.policy();
    let mut hasher = blake3::Hasher::new();
    let facts = (env!("CARGO_PKG_VERSION"), sandbox.enforcer(), &policy.programs, &policy.variables);
    hasher.update(format!("{facts:?}").as_bytes());
    hasher.update(&fs::read(context.project.join(config::FILE)).unwrap_or_default());
    let build = std::env::current_exe().ok();
    build.iter().chain(&bench.config.data).chain(&bench.config.programs).for_each(|path| stamp(&mut hasher, path));
    hasher.finalize().to_hex().to_string()
}

/// Mounted data may be too large to read.
fn stamp(hasher: &mut blake3::Hasher, path: &Path) {
    let stamp = path.metadata().ok().map(|it| (it.len(), it.modified().ok()));
    hasher.update(format!("{path:?}{stamp:?}").as_bytes());
    let mut entries: Vec<_> = fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path()).collect();
    entries.sort();
    entries.iter().filter(|it| !(it.is_symlink() && it.is_dir())).for_each(|entry| self::stamp(hasher, entry));
}
