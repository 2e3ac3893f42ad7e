//! A change: one case that two worlds answer differently.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Case, Fact, Kind, Location, Observation, Symbol};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The old world, as a person would name it.
    pub base: String,
    pub aspect: Aspect,
    /// The smallest case known.
    pub case: Case,
    pub before: Observation,
    pub after: Observation,
    /// They hold before, and break after.
    pub old_facts: Vec<Fact>,
    /// They hold after, and break before.
    pub new_facts: Vec<Fact>,
    /// Where to look, in the new source.
    pub site: Option<Location>,
    /// A unified diff. Empty if no edit is known to be the cause.
    pub source_change: String,
    /// Lower is more believable.
    pub rank: u32,
    /// It comes with an upgrade that was not installed when it was last replayed. A comparison leaves this false.
    #[serde(default)]
    pub to_come: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

/// What differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Aspect {
    Result,
    /// Whether the case fails, or how.
    Error,
    /// What the call does to an argument.
    Argument,
    /// What an object shows afterwards.
    State,
    /// What is left in the database.
    Rows,
    Effect,
    /// A public name, or its parameters.
    Interface,
}

impl Change {
    /// `cause` must hold no case, line number or seed.
    pub fn id(target: Symbol, aspect: Aspect, cause: &str) -> String {
        crate::package::id(Kind::Change, &[target.as_str(), aspect.name(), cause])
    }

    pub fn observation(&self, side: Side) -> &Observation {
        if side == Side::Old { &self.before } else { &self.after }
    }

    pub fn facts(&self, side: Side) -> &[Fact] {
        if side == Side::Old { &self.old_facts } else { &self.new_facts }
    }

    /// The side that the user's code is on.
    pub fn current(&self) -> Side {
        if self.to_come { Side::Old } else { Side::New }
    }

    /// The side on which the case got further, and so knows more about its steps.
    pub fn furthest(&self) -> &Observation {
        let reach = |seen: &Observation| (seen.outcomes.len(), seen.returned().is_some());
        if reach(&self.after) > reach(&self.before) { &self.after } else { &self.before }
    }
}

impl Side {
    pub fn other(self) -> Self {
        if self == Self::Old { Self::New } else { Self::Old }
    }
}

impl Aspect {
    pub fn name(self) -> &'static str {
        match self {
            Self::Result => "result",
            Self::Error => "error",
            Self::Argument => "argument",
            Self::State => "state",
            Self::Rows => "rows",
            Self::Effect => "effect",
            Self::Interface => "interface",
        }
    }
}

impl fmt::Display for Aspect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
