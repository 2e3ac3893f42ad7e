//! What a list needs of a package, and what follows from that alone.

use serde::{Deserialize, Serialize};

use crate::{Evidence, Kind, PromotionRequest, Review, Symbol, Verdict};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub id: String,
    pub kind: Kind,
    pub verdict: Verdict,
    pub oracle: String,
    pub target: Symbol,
    pub summary: String,
    pub reason: String,
    pub review: Option<Review>,
    pub rank: Option<u32>,
    pub proposer: Option<String>,
    pub requested: Option<PromotionRequest>,
    pub imported: bool,
    pub is_proposed_test: bool,
    has_proposed_code: bool,
    broke_before: bool,
}

impl From<&Evidence> for Summary {
    fn from(evidence: &Evidence) -> Self {
        Self {
            id: evidence.id.clone(),
            kind: evidence.kind(),
            verdict: evidence.verdict,
            oracle: evidence.oracle().to_owned(),
            target: evidence.target,
            summary: evidence.summary.clone(),
            reason: evidence.reason.clone(),
            review: evidence.review.clone(),
            rank: evidence.rank(),
            proposer: evidence.proposed.as_ref().map(|it| it.by.clone()),
            requested: evidence.requested.clone(),
            imported: evidence.imported,
            is_proposed_test: evidence.proposed_test().is_some(),
            has_proposed_code: evidence.has_proposed_code(),
            broke_before: evidence.broke_before(),
        }
    }
}

impl Summary {
    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn has_proposed_code(&self) -> bool {
        self.has_proposed_code
    }

    fn broke_before(&self) -> bool {
        self.broke_before
    }
}

impl Evidence {
    pub fn has_proposed_code(&self) -> bool {
        self.proposed_file().is_some()
    }

    fn broke_before(&self) -> bool {
        self.bug().is_some_and(|bug| bug.broke_in.is_some())
    }
}

/// A package and its summary must never disagree on these.
macro_rules! standing {
    ($package:ty) => {
        impl $package {
            /// Whether convergence confirmed it, or a person accepted it and it still stands.
            pub fn survives(&self) -> bool {
                let doubted = matches!(self.verdict, Verdict::Suspect | Verdict::Expected);
                self.verdict == Verdict::Confirmed || doubted && self.is_accepted()
            }

            pub fn is_accepted(&self) -> bool {
                self.review == Some(Review::Accepted)
            }

            /// Whether it shows a fault that was there before a fix, and is gone.
            pub fn proves_a_fix(&self) -> bool {
                self.verdict == Verdict::Fixed && self.broke_before()
            }

            pub fn is_open_bug(&self) -> bool {
                self.kind() == Kind::Bug && self.survives()
            }

            /// Whether it is a change that stands, and that nobody has said is meant.
            pub fn is_open_change(&self) -> bool {
                self.kind() == Kind::Change && self.survives() && !self.is_accepted()
            }

            /// Whether it rests on a proposed rule or test that no person has accepted.
            pub fn needs_acceptance(&self) -> bool {
                self.has_proposed_code() && !self.is_accepted()
            }

            /// Whether something is held up until a person decides.
            pub fn is_waiting(&self) -> bool {
                self.review.is_none() && (self.requested.is_some() || self.needs_acceptance() && self.survives())
            }

            /// Whether it is in the queue for review.
            pub fn awaits_review(&self) -> bool {
                let is_of_interest = self.survives() || self.is_waiting() || self.verdict == Verdict::Suspect;
                self.review.is_none() && (is_of_interest || self.imported && self.proves_a_fix())
            }
        }
    };
}

standing!(Evidence);
standing!(Summary);
