//! Search and rules for running services.

mod finding;
mod rules;
mod search;
mod wording;

pub use finding::{Finding, expectation};
pub use rules::Rules;
pub use search::{OperationState, ServiceProgress, ServiceSearch, is_server_error};
pub use wording::Wording;
