//! An id holds 32 bits, so among thousands of packages two may get the same. The one that comes later gets a longer id.

use super::{Package, Store, StoreError};
use crate::{Body, Evidence, Pins, Symbol};

impl Store {
    /// The package that holds a target's pins.
    pub fn pins_of(&self, target: Symbol) -> Result<Option<Evidence>, StoreError> {
        let usual = Pins::id(target);
        match self.get(&longer(&usual, target.as_str()))? {
            None => Ok(self.get(&usual)?.filter(|it| it.target == target)),
            moved => Ok(moved),
        }
    }

    /// The id under which it would replace no package about something else.
    pub fn free_id(&self, evidence: &Evidence) -> String {
        let Some(subject) = evidence.subject() else { return evidence.id.clone() };
        let spare = longer(&evidence.id, &subject);
        let is_taken = || self.get(&evidence.id).ok().flatten().is_some_and(|it| it.is_namesake_of(evidence));
        if self.project.join(Self::folder(&spare)).exists() || is_taken() { spare } else { evidence.id.clone() }
    }

    /// A package from another store, under its free id.
    pub fn placed(&self, mut package: Package) -> Package {
        let id = self.free_id(&package.evidence);
        if id != package.evidence.id {
            let theirs = std::mem::replace(&mut package.evidence.id, id);
            package.documents.iter_mut().for_each(|it| it.text = it.text.replace(&theirs, &package.evidence.id));
        }
        package
    }
}

impl Evidence {
    /// What tells it from a namesake.
    pub fn subject(&self) -> Option<String> {
        subject_of(self, &self.id)
    }

    /// Whether the two have one id by chance.
    pub fn is_namesake_of(&self, other: &Self) -> bool {
        self.id == other.id && self.subject().zip(other.subject()).is_some_and(|(own, other)| own != other)
    }

    /// Whether its id is `usual`, or the one that it gets where that is taken.
    pub fn goes_by(&self, usual: &str) -> bool {
        self.id == usual || subject_of(self, usual).is_some_and(|subject| self.id == longer(usual, &subject))
    }
}

/// What `id` is the hash of, if it is this package's usual one.
fn subject_of(evidence: &Evidence, id: &str) -> Option<String> {
    match &evidence.body {
        Body::Pin(_) if id == Pins::id(evidence.target) => Some(evidence.target.to_string()),
        Body::Bug(bug) if id == bug.cause.id() => {
            Some([bug.cause.oracle.name(), &bug.cause.function, &bug.cause.statement, &bug.cause.error].join("\0"))
        }
        _ => None,
    }
}

fn longer(usual: &str, subject: &str) -> String {
    format!("{usual}{}", &blake3::hash(subject.as_bytes()).to_hex()[8..16])
}
