//! A mutant, and how it fared.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Location, Probe};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mutant {
    /// A hash of the function, the statement and the edit, so it outlasts edits elsewhere.
    pub id: String,
    pub location: Location,
    pub function: String,
    pub before: String,
    pub after: String,
    /// A case that misses this probe cannot meet the mutant.
    #[serde(skip)]
    pub probe: Probe,
    /// It lies in no function's body, so it is set before a fresh import.
    #[serde(skip)]
    pub on_import: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    Killed,
    /// It was reached, and nothing that is kept fails under it.
    Survived,
    NotReached,
    /// A search reached it with this many cases, and none told it from the original.
    NoDifference {
        cases: u64,
    },
}

/// A mutant and its fate, as the JSON of a run gives them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MutantReport {
    pub id: String,
    pub location: Location,
    pub function: String,
    pub diff: String,
    pub fate: Cow<'static, str>,
    /// How many cases found no difference.
    pub cases: Option<u64>,
}

impl MutantReport {
    /// With no fate, the budget ended before it was tried.
    pub fn of(mutant: &Mutant, fate: Option<Fate>) -> Self {
        let (fate, cases) = match fate {
            None => ("not-measured", None),
            Some(Fate::Killed) => ("killed", None),
            Some(Fate::Survived) => ("survived", None),
            Some(Fate::NotReached) => ("not-reached", None),
            Some(Fate::NoDifference { cases }) => ("no-difference", Some(cases)),
        };
        let Mutant { id, location, function, .. } = mutant.clone();
        Self { id, location, function, diff: mutant.diff(), fate: fate.into(), cases }
    }
}

impl Mutant {
    /// For people: its lines before and after, each joined into one.
    pub fn diff(&self) -> String {
        format!("- {}\n+ {}\n", self.before, self.after)
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Killed => write!(f, "killed"),
            Self::Survived => write!(f, "survived"),
            Self::NotReached => write!(f, "not reached"),
            Self::NoDifference { cases: 1 } => write!(f, "no difference found in 1 case"),
            Self::NoDifference { cases } => write!(f, "no difference found in {cases} cases"),
        }
    }
}
