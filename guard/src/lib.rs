//! Promotion: evidence that survived becomes plain tests in the project.
//!
//! This crate knows no language, and nothing of how evidence was found.

mod error;
mod files;
mod policy;
mod promote;
mod trial;

pub use error::GuardError;
pub use policy::Policy;
pub use promote::{Options, Promotion, Skipped, WrittenFile, promote};
