//! Promotion: evidence that survived becomes plain tests in the project.
//!
//! This crate knows no language, and nothing of how evidence was found.

pub mod check;
mod error;
mod files;
pub mod inject;
pub mod lock;
mod locking;
pub mod marks;
pub mod metrics;
mod policy;
mod promote;
mod proposed;
mod record;
mod retire;
pub mod sync;
mod sync_kills;
mod trial;

pub use check::{Check, Checked, Lapsed, Score, Status};
pub use error::GuardError;
pub use lock::{Entry, Lock, Retirement, Seal};
pub use policy::Policy;
pub use promote::{Options, Promotion, Skipped, WrittenFile, promote, promote_under};
pub use record::{Written, record};
pub use retire::retire;

fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
