//! Which modules a Mix project has, and which files count as its own.

use std::path::PathBuf;
use std::sync::Arc;

use ecg_evidence::Conditions;
use ecg_lang::LangError;
use ecg_sandbox::{Command, Sandbox, Snapshot};

use crate::source::Source;

pub struct Layout {
    snapshot: Arc<Snapshot>,
}

/// The project and its dependencies, compiled as for `mix test`. To ecg a module is only bytes.
#[derive(Default)]
pub struct Compiled {
    /// By the module's atom, such as `Elixir.Shop.Cart`. With debug info and docs.
    pub beams: std::collections::BTreeMap<String, Arc<[u8]>>,
    /// Each application's `.app` file, by its name.
    pub applications: Vec<(String, String)>,
    /// The project's config for tests, in the external term format.
    pub config: Vec<u8>,
}

impl Layout {
    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Starts a VM with Elixir on its path, which evaluates this Erlang expression.
    pub fn command(&self, _eval: &str, _conditions: &Conditions) -> Command {
        unimplemented!()
    }

    /// Compiles in the sandbox on first use, or takes it from the cache.
    pub fn compiled(&self, _sandbox: &Sandbox) -> Result<Arc<Compiled>, LangError> {
        unimplemented!()
    }

    /// Bytes that `make` gives once for all workers, and that later runs with this runtime find again.
    pub fn cached(
        &self,
        _key: &str,
        _make: &mut dyn FnMut() -> Result<Vec<u8>, LangError>,
    ) -> Result<Arc<[u8]>, LangError> {
        unimplemented!()
    }

    /// The file that defines `module`. An installed one may have none.
    pub fn source_of(&self, _module: &str) -> Option<Arc<Source>> {
        unimplemented!()
    }

    /// The code that counts as the project, without tests. `Source::index` is the place in this list.
    pub fn own_files(&self) -> &[Arc<Source>] {
        unimplemented!()
    }

    /// Of those, the file of `module` and the ones that it may lead to. Only they need probes.
    pub fn reached_from(&self, _module: &str) -> Vec<Arc<Source>> {
        unimplemented!()
    }

    /// The `*_props.exs` files that may state rules or supply values for `module`.
    pub fn props(&self, _module: &str) -> Vec<Arc<Source>> {
        unimplemented!()
    }

    /// Without guards.
    pub fn test_files(&self) -> Vec<PathBuf> {
        unimplemented!()
    }

    pub fn documents(&self) -> Vec<PathBuf> {
        unimplemented!()
    }

    pub fn has_dependency(&self, _name: &str) -> bool {
        unimplemented!()
    }
}
