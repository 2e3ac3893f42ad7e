//! Why a result is not steady, with both of its outcomes.

use serde::{Deserialize, Serialize};

use crate::{Case, Condition};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flake {
    pub cause: Unsteadiness,
    pub case: Case,
    /// The case, as code.
    pub code: String,
    pub usual: Sighting,
    pub other: Sighting,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unsteadiness {
    /// Together these change it, and none of them can be left out.
    Conditions(Vec<Condition>),
    EarlierCalls,
    /// It differs between processes under the same conditions, as an address does.
    Process,
    /// The budget did not allow a bisection.
    NotMeasured,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    /// What sets it apart from the other one.
    pub under: String,
    pub outcome: String,
}

/// Completes "it varies with".
impl std::fmt::Display for Unsteadiness {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Conditions(all) => {
                formatter.write_str(&all.iter().map(|it| format!("the {it}")).collect::<Vec<_>>().join(" and "))
            }
            Self::EarlierCalls => formatter.write_str("earlier calls"),
            Self::Process => formatter.write_str("the process, even under the same conditions"),
            Self::NotMeasured => formatter.write_str("a condition that the budget left no time to name"),
        }
    }
}
