//! What the writers of guards share in every language: the header, titles, and what a guard asserts.

pub mod claim;
pub mod header;
mod script;
pub mod text;
pub mod title;
pub mod words;

use ecg_evidence::{Change, Side, Symbol};

pub use script::{Remainder, Script};

/// What the shared wording must know of a language.
pub struct Idiom {
    /// What starts a line of comment.
    pub comment: &'static str,
    /// What stands before a test's title in a file.
    pub before_title: &'static str,
    /// The class of error that a broken check raises.
    pub assertion: &'static str,
    /// How the titles of a target's tests start.
    pub subject: fn(Symbol) -> String,
    /// Whether a target is a user's rule, which makes its own assertions.
    pub is_written_rule: fn(Symbol) -> bool,
    /// Whether one side of a change ended for want of a name that a test would import.
    pub lacks_a_name: fn(&Change, Side) -> bool,
}
