//! Runs code that we did not write: one policy, two enforcers (Docker, local).
//!
//! This crate knows no language and no oracle. Its API blocks. A [`Snapshot`] goes into a [`Policy`], a
//! [`Sandbox`] enforces that, and each [`Worker`] is one process tree that exchanges frames with its caller.

#[cfg(windows)]
compile_error!("ecg does not run on Windows itself. Install it inside WSL 2: see docs/install.md");

mod companion;
mod docker;
mod error;
mod folder;
mod janitor;
#[cfg(target_os = "linux")]
mod local;
mod policy;
mod role;
mod sandbox;
mod snapshot;
#[cfg(target_os = "linux")]
pub mod testing;
mod upkeep;
mod view;
mod worker;

pub use companion::{Companion, Image};
pub use error::{Refusal, SandboxError, WorkerError};
pub use policy::{Command, Limits, Policy};
pub use sandbox::{Choice, Enforcer, Sandbox};
pub use snapshot::{Snapshot, Source};
pub use upkeep::{Check, Cleaned, clean, diagnose};
pub use worker::Worker;
