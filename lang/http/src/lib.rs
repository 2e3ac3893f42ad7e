//! HTTP services in any language: their schemas, their private network, and guards that start them.

pub mod guards;
pub mod probes;
pub mod schema;
pub mod settings;
pub mod wire;

use std::sync::Arc;

use ecg_lang::Needs;
use ecg_sandbox::Snapshot;

use crate::settings::Settings;

/// All the services of a project.
pub struct Http {
    pub settings: Settings,
    pub snapshot: Arc<Snapshot>,
    /// What the project's languages need, since commands run with their environments.
    pub runtimes: Needs,
}
