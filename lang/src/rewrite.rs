//! Rewrites of the source that change nothing a user could rely on.

use std::fmt;

/// One harmless change, which may span files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rewrite {
    /// Wherever the project's own code uses it.
    PrivateName(String),
    Locals,
    ErrorWording,
    DefinitionOrder,
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PrivateName(name) => write!(f, "the private name `{name}` is renamed"),
            Self::Locals => write!(f, "local variables are renamed"),
            Self::ErrorWording => write!(f, "errors are reworded"),
            Self::DefinitionOrder => write!(f, "independent definitions are reordered"),
        }
    }
}
