//! How a batch of cases goes on after one of them has killed its worker.

use ecg_evidence::{Observation, Outcome};
use serde::Deserialize;

use crate::{Digest, Ending, LangError, Sweep};

/// What came of a request. A death is the doing of the code under test, and an error is not.
pub type Answer<T> = Result<Result<T, Death>, LangError>;

#[derive(Debug, Deserialize)]
pub struct Death {
    /// Reads on from "it", or is "stalled".
    pub why: String,
    /// The place in its batch of the case that was running.
    pub case: usize,
}

impl Death {
    pub fn stalled(&self) -> bool {
        self.why == "stalled"
    }

    pub fn observation(&self) -> Observation {
        let outcome = if self.stalled() { Outcome::Stalled } else { Outcome::Died(self.why.clone()) };
        Observation { outcomes: vec![outcome], ..Observation::default() }
    }

    pub fn on_import(self) -> LangError {
        let how = if self.stalled() { "does not finish importing".to_owned() } else { self.why + " on import" };
        LangError::Blocked { reason: format!("it {how}"), hint: None }
    }

    /// For a request that runs no case.
    pub fn unanswered(self) -> LangError {
        let how = if self.stalled() { "did not answer in time" } else { &self.why };
        LangError::Blocked { reason: format!("it {how}"), hint: None }
    }
}

impl Digest {
    /// Of a case that did not end.
    pub fn failed() -> Self {
        Self { digest: 0, ending: Ending::Failed, probes: Vec::new() }
    }
}

/// Under a mutant that breaks the import, every case fails.
pub fn unloadable(reason: String) -> Vec<(usize, Observation)> {
    vec![(0, Observation { outcomes: vec![Outcome::Died(reason)], ..Observation::default() })]
}

/// Runs the items before the first that kills its worker. Gives their answer, their count, and that death.
fn surviving<I, T: Default>(
    items: &[I],
    mut run: impl FnMut(&[I]) -> Answer<T>,
) -> Result<(T, usize, Option<Death>), LangError> {
    let (mut alive, mut last) = (items.len(), None);
    while alive > 0 {
        match run(&items[..alive])? {
            Ok(answer) => return Ok((answer, alive, last)),
            Err(death) => (alive, last) = (death.case.min(alive - 1), Some(death)),
        }
    }
    Ok((T::default(), 0, last))
}

/// One answer for each item. A death costs its own case only: those before it run again, those after go on.
pub fn resuming<I, T>(
    mut items: &[I],
    mut run: impl FnMut(&[I]) -> Answer<Vec<T>>,
    dead: impl Fn(&Death) -> T,
) -> Result<Vec<T>, LangError> {
    let mut answers = Vec::with_capacity(items.len());
    while !items.is_empty() {
        let (some, alive, death) = surviving(items, &mut run)?;
        answers.extend(some.into_iter().chain(death.iter().map(&dead)));
        items = &items[alive + usize::from(death.is_some())..];
    }
    Ok(answers)
}

/// A fast pass that ends at a death.
pub fn sweeping<I>(cases: &[I], run: impl FnMut(&[I]) -> Answer<Sweep>) -> Result<Sweep, LangError> {
    let (mut sweep, alive, death) = surviving(cases, run)?;
    if death.is_some() && sweep.ran == alive {
        sweep.died = Some(alive);
        sweep.ran += 1;
    }
    Ok(sweep)
}

/// Digests that end at a death.
pub fn glancing<I>(cases: &[I], run: impl FnMut(&[I]) -> Answer<Vec<Digest>>) -> Result<Vec<Digest>, LangError> {
    let (mut digests, alive, death) = surviving(cases, run)?;
    if death.is_some() && digests.len() == alive {
        digests.push(Digest::failed());
    }
    Ok(digests)
}
