//! Search and rules for running services.

mod finding;
mod rules;
mod wording;

pub use finding::{Finding, expectation};
pub use rules::Rules;
pub use wording::Wording;
