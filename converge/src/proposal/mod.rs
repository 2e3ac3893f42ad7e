//! One path for all that an agent or a model brings. It is tried in a store of its own, and kept only if it
//! survives convergence and adds a branch, a kill or a bug.

use ecg_evidence::{Evidence, PromotionRequest, Store, StoreError};
use ecg_lang::{LangError, Language};
use ecg_sandbox::Sandbox;
use serde::Serialize;

use crate::{Lab, LabError};

/// Of code, in bytes. A person has to read it.
pub const LARGEST: usize = 32 * 1024;

#[derive(Clone, Debug)]
pub struct Proposal {
    /// As on the command line. It names one module, or a symbol of one.
    pub target: String,
    pub proposer: String,
    pub form: Form,
}

/// Each holds code in the project's language, with its imports.
#[derive(Clone, Debug)]
pub enum Form {
    /// Calls of the target. What they should give is taken from running them.
    Seeds(String),
    /// A props file.
    Property(String),
    /// A file of tests for the project's runner.
    Test(String),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Judged {
    /// Ids of the packages that were kept.
    pub evidence: Vec<String>,
    pub gains: Gains,
    /// If so, nothing was stored.
    pub turned_away: Option<TurnedAway>,
}

/// Beyond the evidence that was there before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Gains {
    pub branches: usize,
    pub kills: usize,
    pub bugs: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct TurnedAway {
    pub flaw: Flaw,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    /// It does not load, or is not of the form that it claims.
    Invalid,
    Wrong,
    Flaky,
    Vacuous,
    OverBound,
    /// It does what a guard must not do outside the sandbox.
    Harmful,
    Redundant,
    NotMeasured,
}

/// Gives the project as it would be with more files, each a path and a text.
pub trait Overlay: Sync {
    fn lay(&self, files: &[(String, String)]) -> Result<(Box<dyn Language>, Sandbox), LangError>;
}

impl Judged {
    fn away(flaw: Flaw, reason: impl Into<String>) -> Self {
        Self { turned_away: Some(TurnedAway { flaw, reason: reason.into() }), ..Self::default() }
    }
}

/// Puts a package in the queue for a person. The inner error says why it cannot be.
pub fn request(store: &Store, id: &str, by: &str, why: &str) -> Result<Result<Evidence, String>, StoreError> {
    let Evidence { id, verdict, .. } = match store.find(id)? {
        found if found.survives() || found.proves_a_fix() => {
            let request = PromotionRequest { by: by.to_owned(), why: why.to_owned() };
            return crate::archive::request(store, &found.id, Some(request)).map(Ok);
        }
        found => found,
    };
    Ok(Err(format!("{id} is {verdict}, and only confirmed or accepted evidence can be promoted")))
}

impl Lab<'_> {
    /// Keeps to the lab's limit. A target that does not exist is an error, and a bad proposal is not.
    pub fn judge(&self, _proposal: &Proposal) -> Result<Judged, LabError> {
        Ok(Judged::away(Flaw::NotMeasured, "proposals are not judged yet"))
    }
}
