//! Whether the guards still pass, and still kill what they killed.

mod report;

pub use report::{Check, Checked, Lapsed, Score, Status};
