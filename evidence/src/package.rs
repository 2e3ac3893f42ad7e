//! Evidence: what was found, and what became of it.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Basis, Case, Change, Conditions, Fact, Fate, Flake, Frame, Mutant, Observation, Symbol, World};

/// The version of the stored format.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub version: u32,
    pub id: String,
    pub target: Symbol,
    /// One line.
    pub summary: String,
    pub verdict: Verdict,
    /// Why it has that verdict.
    pub reason: String,
    /// A person's decision. Later runs keep it.
    pub review: Option<Review>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposed: Option<crate::Proposed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested: Option<crate::PromotionRequest>,
    /// Someone else made it, and a case can hold code. It stays so until what a person accepted has been replayed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub imported: bool,
    pub world: World,
    /// The conditions under which it replayed the same, each in a fresh, uninstrumented process.
    pub steady_under: Vec<Conditions>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "most packages are pins, so a box would save nothing")]
pub enum Body {
    Bug(Box<Bug>),
    Change(Box<Change>),
    Pin(Pins),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bug,
    Change,
    Pin,
}

/// The most believable first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Confirmed,
    Pending,
    Suspect,
    Flaky,
    Expected,
    OverBound,
    Unreproducible,
    Duplicate,
    Rejected,
    Fixed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Review {
    Accepted,
    /// `overruled` is the verdict that comes back if the rejection is withdrawn.
    Rejected {
        why: String,
        overruled: Verdict,
    },
}

/// A rule that broke.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bug {
    pub cause: Cause,
    /// The rule, as a sentence.
    pub rule: String,
    /// Why the rule should hold here.
    pub ground: String,
    /// What could go wrong for a user.
    pub risk: String,
    pub expected: String,
    pub actual: String,
    /// The smallest case known. Its last step is the one that fails.
    pub case: Case,
    pub observation: Observation,
    /// The case as the search first met it.
    pub original: Case,
    /// The weakest basis on which the case's inputs are known to be ones that a user could pass.
    pub basis: Basis,
    /// Where to look.
    pub site: Option<Frame>,
    /// Lower is more believable.
    pub rank: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flake: Option<Flake>,
    /// What a person calls it, such as the id of an advisory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// For the evidence of a fix: the revision or environment in which the rule broke.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broke_in: Option<String>,
    /// Through which its module calls outside. Once the bug is fixed, its case may get as far as such a call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<crate::Name>,
}

/// What makes two failures one finding. It holds no case, line number or seed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Cause {
    pub oracle: Oracle,
    /// The project's innermost failing function.
    pub function: String,
    pub statement: String,
    pub error: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Oracle {
    Crash,
    Hang,
    /// The case ends in a `Check::Fits`.
    ReturnType,
    /// A law of the language, or an agreement between two members.
    Law,
    Reference,
    RoundTrip,
    Idempotence,
    /// Something changed that should not have.
    Purity,
    /// An example in the docs.
    Docs,
    /// A user's rule on generated arguments.
    Property,
    /// A user's rule on an object, checked after every step.
    Invariant,
    /// Work or output explodes as a short text gets longer.
    Growth,
    /// A service answers with a status from 500, or not at all.
    ServerError,
    /// A response is outside its schema.
    Schema,
    /// A deleted thing is still there, or a created one is not.
    Lifecycle,
    /// Someone reaches what is not theirs.
    Access,
    /// These five are each a `Lapse`.
    Unhandled,
    Unsettled,
    Pollution,
    Nonsense,
    Leak,
}

/// What a target does today.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pins {
    pub cases: Vec<Pin>,
    /// Of the functions that this target's cases enter, by all the pins of its module.
    pub branches: Tally,
    /// Likewise. `None` when the budget ended before any was tried.
    pub mutants: Option<Tally>,
    pub survivors: Vec<Mutant>,
    /// Of the survivors, by id.
    #[serde(default)]
    pub fates: BTreeMap<String, Fate>,
    /// By these cases themselves.
    #[serde(default)]
    pub killed: Vec<Mutant>,
    /// Something of its target was seen to vary, so its cases need more worlds.
    #[serde(default)]
    pub sensitive: bool,
    /// The simplest case of which something could not be pinned, because it varies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flake: Option<Box<Flake>>,
    /// For the target that starts a server: the state machine that the search found.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub machine: Vec<Transition>,
    /// For each file that defines its module's targets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<crate::Lines>,
}

/// A step took a server from one abstract state to another. `None` is before its start, or after its end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Transition {
    pub from: Option<String>,
    pub to: Option<String>,
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub case: Case,
    pub observation: Observation,
    /// What its guard asserts. Never empty.
    pub facts: Vec<Fact>,
    /// Ids of mutants that it kills.
    pub kills: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub hit: u32,
    pub total: u32,
}

pub(crate) fn id(kind: Kind, parts: &[&str]) -> String {
    format!("{kind}-{}", &blake3::hash(parts.join("\0").as_bytes()).to_hex()[..8])
}

impl Cause {
    /// What a fix missed has the same cause as what it fixed, so the evidence of a fix needs an id of its own.
    pub fn id_once_fixed(&self, before: &World) -> String {
        id(Kind::Bug, &[&self.id(), &before.digest])
    }

    pub fn id(&self) -> String {
        id(Kind::Bug, &[self.oracle.name(), &self.function, &self.statement, &self.error])
    }
}

impl Pins {
    pub fn id(target: Symbol) -> String {
        id(Kind::Pin, &[target.as_str()])
    }
}

impl Evidence {
    /// Not yet reviewed, nor seen under other conditions.
    pub fn new(
        id: String,
        target: Symbol,
        summary: String,
        judged: (Verdict, String),
        world: World,
        body: Body,
    ) -> Self {
        let ((verdict, reason), steady_under) = (judged, Vec::new());
        let (review, proposed, requested) = (None, None, None);
        Self {
            version: FORMAT,
            id,
            target,
            summary,
            verdict,
            reason,
            review,
            proposed,
            requested,
            imported: false,
            world,
            steady_under,
            body,
        }
    }

    pub fn kind(&self) -> Kind {
        match self.body {
            Body::Bug(_) => Kind::Bug,
            Body::Change(_) => Kind::Change,
            Body::Pin(_) => Kind::Pin,
        }
    }

    pub fn bug(&self) -> Option<&Bug> {
        if let Body::Bug(bug) = &self.body { Some(bug) } else { None }
    }

    pub fn change(&self) -> Option<&Change> {
        if let Body::Change(change) = &self.body { Some(change) } else { None }
    }

    pub fn pins(&self) -> Option<&Pins> {
        if let Body::Pin(pins) = &self.body { Some(pins) } else { None }
    }

    pub fn oracle(&self) -> &'static str {
        match &self.body {
            Body::Bug(bug) => bug.cause.oracle.name(),
            Body::Change(change) => change.aspect.name(),
            Body::Pin(_) => "pin",
        }
    }

    /// Among those of its kind, lower is more believable.
    pub fn rank(&self) -> Option<u32> {
        self.bug().map(|bug| bug.rank).or(self.change().map(|change| change.rank))
    }
}

impl Oracle {
    pub fn name(self) -> &'static str {
        match self {
            Self::Crash => "crash",
            Self::Hang => "hang",
            Self::ReturnType => "return-type",
            Self::Law => "law",
            Self::Reference => "reference",
            Self::RoundTrip => "round-trip",
            Self::Idempotence => "idempotence",
            Self::Purity => "purity",
            Self::Docs => "docs",
            Self::Property => "property",
            Self::Invariant => "invariant",
            Self::Growth => "growth",
            Self::ServerError => "server-error",
            Self::Schema => "schema",
            Self::Lifecycle => "lifecycle",
            Self::Access => "access",
            Self::Unhandled => "unhandled",
            Self::Unsettled => "unsettled",
            Self::Pollution => "pollution",
            Self::Nonsense => "nonsense",
            Self::Leak => "leak",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
