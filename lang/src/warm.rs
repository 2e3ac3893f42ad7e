//! A [`Session`] for a runtime that cannot fork: one worker, which gets fresh state by importing the project again.

use std::time::{Duration, Instant};

use ecg_evidence::{Case, Catalog, Mutant, Observation, Probe, Selection};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::{Answer, Death, Digest, Function, LangError, Loaded, Offer, Reached, Run, Session, Sweep, Switch, Trial};
use crate::{Played, Snippet};

/// For a case of the fast pass, in processor time.
pub const SWEEP_DEADLINE: Duration = Duration::from_millis(100);
/// Of processor time with no further import.
pub const IMPORT_DEADLINE: Duration = Duration::from_secs(3);

/// A way of running a batch, and what the worker answers.
#[derive(Clone, Copy)]
pub enum Pass<'a> {
    /// Nothing.
    Begin(&'a Reached),
    /// A `Sweep`.
    Sweep(&'a [Case]),
    /// A report for each case.
    Observe { cases: &'a [&'a Case], run: Run, tracing: bool },
    /// A `Digest` for each case.
    Digest(&'a [&'a Case]),
    /// The same, until some prove costly.
    Glance { cases: &'a [&'a Case], watched: &'a [Probe] },
    /// `found`, a list of places and reports, and `marked` if the original no longer gives its own digest.
    Differ { mutant: &'a Mutant, cases: &'a [(&'a Case, u32)], trial: Trial },
}

/// What a language supplies. The methods without a comment are those of [`Session`].
pub trait Runtime: Send {
    /// What the worker says of one case.
    type Report: DeserializeOwned;

    /// Runs a pass, from freshly imported state if `fresh`. The first pass after a death or an error is fresh.
    fn run<T: DeserializeOwned>(&mut self, pass: Pass, fresh: bool, deadline: Duration) -> Answer<T>;

    /// The report in the words that all languages share.
    fn observation(&self, report: Self::Report) -> Observation;

    /// Whether a mutant can be switched on. One that does not compile is no fault that a case could catch.
    fn admits(&mut self, _mutant: &Mutant) -> Result<bool, LangError> {
        Ok(true)
    }

    fn give_up_at(&mut self, until: Option<Instant>);
    fn overlay(&mut self, files: Vec<(String, String)>);
    fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError>;
    fn catalog(&mut self, patience: Option<Duration>, suggested: Option<String>) -> Result<Catalog, LangError>;
    fn offers(&mut self, sought: &[&str]) -> Result<Vec<Offer>, LangError>;
    fn snippet(&mut self, snippet: &Snippet) -> Answer<Played>;
    fn functions(&mut self, path: &str) -> Vec<Function>;
}

pub struct Warm<R> {
    runtime: R,
    /// What the worker's present state is being kept for.
    kept: Option<Kept>,
    known: Reached,
    suggested: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kept {
    Sweeps,
    Mutants,
}

#[derive(Deserialize)]
struct Differences<Report> {
    marked: bool,
    found: Vec<(usize, Report)>,
}

impl<R: Runtime> Warm<R> {
    pub fn new(runtime: R) -> Self {
        Self { runtime, kept: None, known: Reached::default(), suggested: None }
    }

    /// Runs a pass in the state that is kept for `purpose`, or else in a fresh one.
    fn run<T: DeserializeOwned>(&mut self, purpose: Option<Kept>, pass: Pass, deadline: Duration) -> Answer<T> {
        let is_kept = self.kept.take().is_some_and(|kept| Some(kept) == purpose);
        let answer = self.runtime.run(pass, !is_kept, deadline)?;
        self.kept = purpose.filter(|_| answer.is_ok());
        Ok(answer)
    }

    fn in_sweep<T: DeserializeOwned>(&mut self, pass: Pass, deadline: Duration) -> Answer<T> {
        if self.kept != Some(Kept::Sweeps) {
            self.kept = None;
            if let Err(death) = self.runtime.run::<IgnoredAny>(Pass::Begin(&self.known), true, IMPORT_DEADLINE)? {
                return Ok(Err(death));
            }
            self.kept = Some(Kept::Sweeps);
        }
        self.run(Some(Kept::Sweeps), pass, deadline)
    }

    fn observing(&mut self, cases: &[&Case], run: Run, tracing: bool) -> Result<Vec<Observation>, LangError> {
        let mut batch = |cases: &[&Case]| {
            let pass = Pass::Observe { cases, run, tracing };
            let reports: Result<Vec<R::Report>, _> =
                if tracing { self.in_sweep(pass, run.deadline)? } else { self.run(None, pass, run.deadline)? };
            Ok(reports.map(|all| all.into_iter().map(|report| self.runtime.observation(report)).collect()))
        };
        let mut observations = Vec::new();
        for chunk in cases.chunks(if run.apart { 1 } else { 200 }) {
            observations.extend(crate::resuming(chunk, &mut batch, Death::observation)?);
        }
        Ok(observations)
    }
}

impl<R: Runtime> Session for Warm<R> {
    fn give_up_at(&mut self, until: Option<Instant>) {
        self.runtime.give_up_at(until);
    }

    fn overlay(&mut self, files: Vec<(String, String)>) {
        self.runtime.overlay(files);
    }

    fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError> {
        self.kept = None;
        self.runtime.load(selection)
    }

    fn suggest(&mut self, code: Option<&str>) {
        self.suggested = code.map(str::to_owned);
    }

    fn catalog(&mut self, patience: Option<Duration>) -> Result<Catalog, LangError> {
        self.kept = None;
        self.runtime.catalog(patience, self.suggested.clone())
    }

    fn offers(&mut self, sought: &[&str]) -> Result<Vec<Offer>, LangError> {
        self.kept = None;
        self.runtime.offers(sought)
    }

    fn snippet(&mut self, snippet: &Snippet) -> Result<Played, LangError> {
        self.kept = None;
        Ok(self.runtime.snippet(snippet)?.unwrap_or_else(Played::from))
    }

    fn begin(&mut self, known: &Reached) {
        (self.known, self.kept) = (known.clone(), None);
    }

    fn sweep(&mut self, cases: &[Case]) -> Result<Sweep, LangError> {
        crate::sweeping(cases, |cases| self.in_sweep(Pass::Sweep(cases), SWEEP_DEADLINE))
    }

    fn trace(&mut self, cases: &[&Case]) -> Result<Vec<Observation>, LangError> {
        self.observing(cases, Run::OUTLINE, true)
    }

    fn observe(&mut self, cases: &[&Case], run: Run) -> Result<Vec<Observation>, LangError> {
        self.observing(cases, run, false)
    }

    fn digest(&mut self, cases: &[&Case]) -> Result<Vec<Digest>, LangError> {
        crate::resuming(cases, |cases| self.run(None, Pass::Digest(cases), SWEEP_DEADLINE), |_| Digest::failed())
    }

    fn glance(&mut self, cases: &[&Case], watched: &[Probe]) -> Result<Vec<Digest>, LangError> {
        crate::glancing(cases, |cases| self.run(None, Pass::Glance { cases, watched }, SWEEP_DEADLINE))
    }

    fn differ(
        &mut self,
        mutant: &Mutant,
        cases: &[(&Case, u32)],
        trial: Trial,
    ) -> Result<Vec<(usize, Observation)>, LangError> {
        if !self.runtime.admits(mutant)? {
            return Ok(Vec::new());
        }
        let purpose = (trial.switch == Switch::Shared).then_some(Kept::Mutants);
        let reused = purpose.is_some() && self.kept == purpose;
        let answer = match self.run(purpose, Pass::Differ { mutant, cases, trial }, Run::TOGETHER.deadline) {
            Err(LangError::Blocked { reason, .. }) if trial.switch == Switch::Import => {
                return Ok(crate::unloadable(reason));
            }
            answer => answer?,
        };
        let Differences { marked, found } = match answer {
            Ok(differences) => differences,
            Err(death) => return Ok(vec![(death.case.min(cases.len().saturating_sub(1)), death.observation())]),
        };
        self.kept.take_if(|_| marked);
        if marked && reused {
            return self.differ(mutant, cases, Trial { switch: Switch::Fresh, ..trial });
        }
        Ok(found.into_iter().map(|(at, report)| (at, self.runtime.observation(report))).collect())
    }

    fn functions(&mut self, path: &str) -> Vec<Function> {
        self.runtime.functions(path)
    }
}
