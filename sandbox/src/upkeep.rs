//! What `ecg doctor` and `ecg clean` ask of the sandbox.

use serde::Serialize;

use crate::docker::engine;
use crate::sandbox::SetUp;
use crate::{Enforcer, Policy, folder};

/// The result of one set-up's trial.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    pub enforcer: Enforcer,
    /// As `Sandbox::describe` words it. Docker's holds the engine's socket.
    pub name: String,
    /// Why the trial failed, if it did.
    pub problem: Option<String>,
    pub hint: Option<String>,
}

impl Check {
    pub fn passed(&self) -> bool {
        self.problem.is_none()
    }
}

/// Tries every set-up with this policy, in the order that `Choice::Auto` does.
pub fn diagnose(policy: &Policy) -> Vec<Check> {
    let check = |set_up: SetUp| {
        let (problem, hint) = match set_up.open(policy) {
            Ok(Ok(backend)) => {
                backend.shutdown();
                (None, None)
            }
            Ok(Err(refusal)) => (Some(refusal.to_string()), Some(refusal.hint)),
            Err(error) => (Some(error.to_string()), error.hint()),
        };
        Check { enforcer: set_up.enforcer(), name: set_up.describe(), problem, hint }
    };
    SetUp::ALL.map(check).into()
}

/// What `clean` removed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Cleaned {
    pub containers: usize,
    pub images: usize,
    pub folders: usize,
    /// In those folders.
    pub bytes: u64,
}

/// Removes what dead runs left behind. Live runs lose nothing.
pub fn clean() -> Cleaned {
    // Where no engine answers, there are no containers that we could remove.
    let mut cleaned = engine::host().and_then(|host| engine::remove_dead_runs(&host)).unwrap_or_default();
    for path in folder::stale() {
        let bytes = folder::size(&path);
        if folder::remove(&path) {
            cleaned.folders += 1;
            cleaned.bytes += bytes;
        }
    }
    cleaned
}
