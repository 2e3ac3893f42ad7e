//! What a module offers by name, what is installed, and where a project uses it.

use ecg_evidence::{Location, Name, Passing};

/// A public name that a module has.
#[derive(Clone, Debug)]
pub struct Offer {
    /// As in a `Symbol`.
    pub path: String,
    /// Where it is defined. Two names for one thing share this.
    pub home: String,
    /// False for a name that is there but is not the module's to keep, such as an import for its own use.
    pub is_promised: bool,
    /// Whether a case can call or read it.
    pub is_code: bool,
    /// Without the receiver. `None` if it takes none or they cannot be known.
    pub slots: Option<Vec<Slot>>,
}

/// A parameter, as a caller sees it.
#[derive(Clone, Debug)]
pub struct Slot {
    pub name: Name,
    pub passing: Passing,
    /// As people read it, the same in every process.
    pub default: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    pub version: String,
    /// The outermost ones.
    pub modules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub location: Location,
    /// False for a member with that name, on an object whose class is not known.
    pub is_certain: bool,
}
