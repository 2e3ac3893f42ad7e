//! Runs the search, tries to refute what it finds, and stores what is left with its verdict.
//!
//! This crate knows no language and no test file syntax.

mod adopt;
pub mod archive;
pub mod bisect;
mod budget;
mod bugs;
pub mod cause;
mod changes;
pub mod consult;
pub mod context;
pub mod diff;
pub mod finished;
mod flake;
pub mod interface;
mod job;
mod jobs;
mod lab;
mod machine;
mod missing;
mod outside;
mod pins;
mod property;
pub mod proposal;
pub mod prove;
mod recorded;
mod report;
mod rivals;
mod scout;
mod service;
mod triage;
pub mod upgrade;
pub mod vet;
mod wording;
mod worlds;

pub use jobs::beside;
pub use lab::{Lab, LabError, Limit, Replay, Settings};
pub use missing::Missing;
pub use recorded::RecordedCall;
pub use rivals::Rivals;
