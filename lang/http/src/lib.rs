//! HTTP services in any language: their schemas, their private network, and guards that start them.

pub mod guards;
pub mod probes;
mod mistakes;
mod project;
pub mod schema;
pub mod settings;
pub mod wire;

use std::sync::{Arc, OnceLock};

use ecg_lang::{Language, Needs};
use ecg_sandbox::Snapshot;

pub use crate::mistakes::Mistake;
use crate::settings::Settings;

/// All the services of a project.
pub struct Http {
    pub settings: Settings,
    pub snapshot: Arc<Snapshot>,
    /// What the project's languages need, since commands run with their environments.
    pub runtimes: Needs,
    /// Their packages and versions, which are part of the world.
    installed: String,
    /// The language whose runner gets the guards.
    host: Box<dyn Language>,
    digest: OnceLock<String>,
}

impl Http {
    pub fn new(
        settings: Settings,
        snapshot: Arc<Snapshot>,
        runtimes: Needs,
        installed: String,
        host: Box<dyn Language>,
    ) -> Self {
        Self { settings, snapshot, runtimes, installed, host, digest: OnceLock::new() }
    }
}
