//! Which lines of a file the pins ran.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A statement goes by its first line. A line in neither set was not measured.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lines {
    /// As in a `Location`.
    pub path: String,
    /// Of the text that these lines are in.
    pub digest: String,
    /// By this package's cases.
    pub covered: BTreeSet<u32>,
    /// By all the pins of its module.
    pub missed: BTreeSet<u32>,
}

impl Lines {
    /// Blind to the kind of line end, which differs between checkouts.
    pub fn digest_of(text: &str) -> String {
        blake3::hash(text.replace("\r\n", "\n").as_bytes()).to_hex()[..12].to_owned()
    }
}
