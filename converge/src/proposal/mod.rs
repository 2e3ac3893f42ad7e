//! One path for all that an agent or a model brings. It is tried in a store of its own, and kept only if it
//! survives convergence and adds a branch, a kill or a bug.

mod again;
mod known;
mod property;
mod seeds;
mod test;
mod trial;

use ecg_evidence::{Evidence, PromotionRequest, ProposedFile, Store, StoreError, Verdict};
use ecg_lang::{LangError, Language};
use ecg_sandbox::Sandbox;
use globset::GlobSet;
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

    /// Code that stops its worker, or outlasts the budget, costs only its own proposal.
    fn of_error(error: LabError) -> Result<Self, LabError> {
        match error {
            LabError::Lang(LangError::OutOfTime) => Ok(unfinished()),
            LabError::Lang(error @ LangError::Worker(_)) => Ok(Self::away(Flaw::NotMeasured, error.to_string())),
            LabError::Lang(error @ (LangError::Blocked { .. } | LangError::Usage { .. })) => {
                Ok(Self::away(Flaw::Invalid, error.to_string()))
            }
            error => Err(error),
        }
    }
}

fn unfinished() -> Judged {
    Judged::away(Flaw::NotMeasured, "the budget ran out before it was judged; give it more time")
}

fn harmful(effect: impl std::fmt::Display) -> Judged {
    Judged::away(Flaw::Harmful, format!("it {effect}, which a guard must not do outside the sandbox"))
}

/// For what a trial found, and is no news or did not survive.
fn doubted(Evidence { id, verdict, summary, reason, .. }: &Evidence) -> Judged {
    let flaw = match verdict {
        Verdict::Confirmed => {
            return Judged::away(Flaw::Redundant, format!("what it finds is known as {id}: {summary}"));
        }
        Verdict::Flaky | Verdict::Unreproducible => Flaw::Flaky,
        Verdict::OverBound => Flaw::OverBound,
        Verdict::Pending => Flaw::NotMeasured,
        Verdict::Duplicate => Flaw::Redundant,
        _ => Flaw::Wrong,
    };
    Judged::away(flaw, format!("what it finds ({summary}) is {verdict}: {reason}"))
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
    pub fn judge(&self, proposal: &Proposal) -> Result<Judged, LabError> {
        let Proposal { target, proposer: by, form } = proposal;
        let (Form::Seeds(code) | Form::Property(code) | Form::Test(code)) = form;
        if code.trim().is_empty() || code.len() > LARGEST {
            let reason = format!("it has {} bytes of code, and may have from 1 to {LARGEST}", code.trim_start().len());
            return Ok(Judged::away(Flaw::Invalid, reason));
        }
        let project = self.language.project();
        let mut chosen = project.select(std::slice::from_ref(target), &GlobSet::empty())?;
        if chosen.iter().any(|it| self.language.services(&it.module).is_some()) {
            let reason = "no seeds, property or test can be proposed for a service: its requests come from its \
                          schema, and its rules from ecg.ron";
            return Ok(Judged::away(Flaw::Invalid, reason));
        }
        // The user's rules come with the code that they speak of.
        chosen.retain(|it| !project.files(&it.module).iter().any(|file| file.states_rules && file.module == it.module));
        let named = chosen.iter().find(|it| Some(it.module.as_str()) == target.split(':').next());
        let Some(about) = named.or(chosen.first().filter(|_| chosen.len() == 1)) else {
            let reason = format!("`{target}` is not one module of the project's code; name one, or a symbol of one");
            return Ok(Judged::away(Flaw::Invalid, reason));
        };
        if self.settings.excluded_symbols.is_match(target) {
            return Ok(Judged::away(Flaw::Invalid, format!("ecg.ron excludes `{target}`")));
        }
        if let Form::Seeds(_) = form {
            return self.on_trial(None, |trial| seeds::weigh(self, trial, about, code, by)).or_else(Judged::of_error);
        }

        let states_rules = matches!(form, Form::Property(_));
        let text = format!("{}\n", code.trim_end());
        let mark = blake3::hash(text.as_bytes()).to_hex();
        let Some(path) = self.language.guards().proposal_path(&about.module, &mark[..6], states_rules) else {
            return Ok(Judged::away(Flaw::Invalid, format!("only seeds can be proposed for `{target}`")));
        };
        let is_same = |it: &Evidence| {
            it.proposed_file().is_some_and(|file| file.path == path)
                && (it.verdict == Verdict::Rejected || it.survives() && !self.is_stale(it))
        };
        if let Some(Evidence { id, verdict, .. }) = self.store.list()?.evidence.into_iter().find(is_same) {
            return Ok(Judged::away(Flaw::Redundant, format!("it was proposed before, as {id}, which is {verdict}")));
        }
        let file = ProposedFile { path, text, states_rules, reaches: Vec::new() };
        let weigh = if states_rules { property::weigh } else { test::weigh };
        self.on_trial(Some(&file), |trial| weigh(self, trial, about, &file, by)).or_else(Judged::of_error)
    }
}
