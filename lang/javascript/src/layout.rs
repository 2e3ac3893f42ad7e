//! Which modules a package has, where they are imported from, and which files count as its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_sandbox::Snapshot;

use crate::source::Source;

pub struct Layout {
    snapshot: Arc<Snapshot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Format {
    Module,
    CommonJs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Jest,
    Vitest,
    Node,
}

impl Layout {
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn node(&self) -> &Path {
        unimplemented!()
    }

    /// The package's own, unless `--runner` named another.
    pub fn runner(&self) -> Runner {
        unimplemented!()
    }

    /// The file that importing `module` gives.
    pub fn entry(&self, _module: &str) -> Option<Arc<Source>> {
        unimplemented!()
    }

    /// The code that counts as the project for `module`, without tests. `Source::index` is the place in this list.
    pub fn own_files(&self, _module: &str) -> Arc<[Arc<Source>]> {
        unimplemented!()
    }

    /// The module that a file of `own_files(beside)` is.
    pub fn module_at(&self, _file: &Path, _beside: &str) -> Option<String> {
        unimplemented!()
    }

    /// The file that a specifier means in `from`. Nothing for a built-in module. `Err` says what is missing.
    pub fn resolve(&self, _from: &Path, _specifier: &str, _by: Format) -> Result<Option<PathBuf>, String> {
        unimplemented!()
    }

    /// Likewise, but the file that holds its types: a `.d.ts` beside it or under `@types`, or TypeScript source.
    pub fn resolve_types(&self, _from: &Path, _specifier: &str) -> Option<PathBuf> {
        unimplemented!()
    }

    /// The `.d.ts` file that describes `module`.
    pub fn declarations(&self, _module: &str) -> Option<PathBuf> {
        unimplemented!()
    }

    pub fn format(&self, _file: &Path) -> Format {
        unimplemented!()
    }

    /// What a test at `from`, relative to the package, imports `module` by, under the package's runner and compiler.
    pub fn specifier(&self, _module: &str, _from: &str) -> String {
        unimplemented!()
    }

    /// The READMEs and other pages that came with `module`, the uppermost first.
    pub fn documents(&self, _module: &str) -> Vec<PathBuf> {
        unimplemented!()
    }

    /// The tests that came with `module`, without guards.
    pub fn test_files(&self, _module: &str) -> Vec<PathBuf> {
        unimplemented!()
    }

    /// The `*.props.*` modules that may supply values for `module`.
    pub fn props(&self, _module: &str) -> Vec<String> {
        unimplemented!()
    }
}
