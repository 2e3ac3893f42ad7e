//! What a comparison reports beside behaviour: the project's API delta, or all that an upgrade brings.

use ecg_converge::interface::Interface;
use ecg_converge::upgrade::Upgrade;
use ecg_converge::{Lab, LabError};
use ecg_lang::Language;
use serde_json::Value;

use super::Sides;
use crate::terminal::{Text, interface};

pub enum Surface {
    Own(Interface),
    Upgrade(Upgrade),
}

impl Surface {
    /// Measures it while `search` runs, so that neither waits for the other's share of the budget.
    pub fn beside<T>(
        sides: &Sides,
        [old, new]: [&Lab; 2],
        targets: &[String],
        search: impl FnOnce() -> Result<T, LabError>,
    ) -> Result<(T, Self), LabError> {
        let (is_upgrade, excluded) = (sides.is_upgrade, &sides.new.config.excluded_paths);
        let measure = || match is_upgrade {
            true => new.upgrade(old).map(Self::Upgrade),
            false => new.interface(old, targets, excluded).map(Self::Own),
        };
        let (measured, searched) = ecg_converge::beside(measure, search);
        Ok((searched?, measured?))
    }

    pub fn broken_tests(&self) -> usize {
        if let Self::Upgrade(upgrade) = self { upgrade.tests.broken.len() } else { 0 }
    }

    pub fn describe(&self, text: &mut Text, language: &dyn Language) {
        match self {
            Self::Own(own) => interface::describe(text, language, own),
            Self::Upgrade(upgrade) => interface::describe_upgrade(text, language, upgrade),
        }
    }

    /// The fields `interface` and `upgrade`. One of them is null.
    pub fn json(&self, language: &dyn Language) -> [Value; 2] {
        match self {
            Self::Own(own) => [interface::json(language, own, &[]), Value::Null],
            Self::Upgrade(upgrade) => [Value::Null, interface::upgrade_json(language, upgrade)],
        }
    }
}
