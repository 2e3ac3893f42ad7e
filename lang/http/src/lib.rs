//! HTTP services in any language: their schemas, their private network, and guards that start them.

pub mod guards;
mod mistakes;
pub mod network;
pub mod probes;
mod project;
pub mod schema;
pub mod settings;
pub mod wire;

use std::sync::{Arc, OnceLock};

use ecg_lang::{Language, Needs};
use ecg_sandbox::Snapshot;

use crate::guards::ServiceGuards;
pub use crate::mistakes::Mistake;
use crate::settings::Settings;

/// All the services of a project.
pub struct Http {
    pub settings: Settings,
    pub snapshot: Arc<Snapshot>,
    /// What the project's languages need, since commands run with their environments.
    pub runtimes: Needs,
    pub probers: &'static [probes::Prober],
    /// Their packages and versions, which are part of the world.
    installed: String,
    guards: ServiceGuards,
    digest: OnceLock<String>,
}

impl Http {
    /// `host` is the language whose runner gets the guards.
    pub fn new(
        settings: Settings,
        snapshot: Arc<Snapshot>,
        runtimes: Needs,
        installed: String,
        host: Box<dyn Language>,
    ) -> Self {
        // A schema that cannot be read is reported when it is needed.
        let routes = schema::Schemas::stored(&settings, &snapshot).map(|it| it.routes).unwrap_or_default();
        let guards = ServiceGuards::new(settings.clone(), routes, snapshot.clone(), host);
        Self { settings, snapshot, runtimes, probers: &[], installed, guards, digest: OnceLock::new() }
    }
}
