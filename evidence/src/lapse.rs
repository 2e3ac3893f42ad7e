//! Faults that a case can show without failing. Not every language has each.

use serde::{Deserialize, Serialize};

use crate::Oracle;

/// A fast pass counts such a case as failed, with a key for the kind of lapse.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Lapse {
    /// An error of this class arose where no caller could handle it.
    Unhandled(String),
    /// The last step's result was awaited, and nothing is left that could deliver it. Its outcome is `Returned(Null)`.
    Unsettled,
    /// This part of the runtime's own objects was changed.
    Polluted(String),
    /// The last step's result is, or holds, the trace of a missing value (`NaN`, or `undefined` inside text), and the
    /// case itself holds no such value or word. A digest takes no notice of it. Its guard asserts that the result,
    /// as text, lacks this word.
    Nonsense(String),
    /// The last step stopped a server, and a process that the server had started lives on.
    Leaked,
}

impl Lapse {
    pub fn oracle(&self) -> Oracle {
        match self {
            Self::Unhandled(_) => Oracle::Unhandled,
            Self::Unsettled => Oracle::Unsettled,
            Self::Polluted(_) => Oracle::Pollution,
            Self::Nonsense(_) => Oracle::Nonsense,
            Self::Leaked => Oracle::Leak,
        }
    }
}

impl std::fmt::Display for Lapse {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Unhandled(class) => write!(f, "leaves a {class} that no caller can handle"),
            Self::Unsettled => write!(f, "never delivers its result"),
            Self::Polluted(part) => write!(f, "changes {part} for the whole program"),
            Self::Nonsense(word) => write!(f, "lets {word} leak into its result"),
            Self::Leaked => write!(f, "leaves a process running that nothing will stop"),
        }
    }
}
