//! Promotion: evidence that survived becomes plain tests in the project.
//!
//! This crate knows no language, and nothing of how evidence was found.

mod error;
mod files;
mod promote;
mod trial;

pub use error::GuardError;
pub use promote::{Options, Promotion, Skipped, WrittenFile, promote};
