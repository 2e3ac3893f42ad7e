//! Rules about sequences of requests: each is derived from a sequence that succeeded.
//!
//! They are tried in the state that the search left, since a reset is dear. What breaks there is reported only if
//! it breaks from the seed data too.

mod access;
mod base;
mod bodies;
mod disorder;
mod idempotence;
mod invariants;
mod lifecycle;
mod requests;
mod scarcity;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ecg_evidence::{Case, Expectation, Observation, Oracle, Sending, Symbol};
use ecg_lang::{Api, LangError, System};
use fastrand::Rng;

use self::base::Base;
use self::bodies::{all_succeeded, status, succeeded};
use self::requests::{is_write, maker, operation, path_arguments, pruned, sending};
use self::trial::{Record, Trial, Tried};
use super::{Finding, expectation};

const MOST_CANDIDATES: usize = 4;
const MOST_BASES: u32 = 4;
const LONGEST_HISTORY: usize = 400;

/// The cheap come first, for all operations.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Choice,
    Lifecycle,
    Access,
    Idempotence,
    Faults,
    Races,
    Orders,
    Delays,
    Restarts,
}

#[derive(Default)]
struct Subject {
    /// The best first.
    candidates: Vec<Case>,
    base: Option<Base>,
    choices: u32,
    /// Whether its base left a question open.
    is_unsettled: bool,
}

pub struct Rules {
    api: Arc<dyn Api>,
    rng: Rng,
    subjects: BTreeMap<Symbol, Subject>,
    queue: BTreeSet<(Stage, Symbol)>,
    record: Record,
    /// Whether the invariants have yet to see the search's latest writes.
    is_behind: bool,
}

impl Rules {
    pub fn new(api: Arc<dyn Api>, seed: u64) -> Self {
        Self {
            is_behind: !api.cast().invariants.is_empty(),
            api,
            rng: Rng::with_seed(seed),
            subjects: BTreeMap::new(),
            queue: BTreeSet::new(),
            record: Record::default(),
        }
    }

    /// Takes note of a sequence whose last request succeeded. It is cheap, so every such sequence may be given.
    pub fn learn(&mut self, case: &Case, observation: &Observation) {
        if !self.api.cast().invariants.is_empty() && case.steps.iter().any(is_write) {
            if self.record.history.len() == LONGEST_HISTORY {
                self.record.history.drain(..LONGEST_HISTORY / 4);
            }
            self.record.history.push(case.clone());
            self.is_behind = true;
        }
        self.consider(case, observation);
    }

    fn consider(&mut self, case: &Case, observation: &Observation) {
        let Some(target) = case.steps.last().and_then(operation) else { return };
        let is_plain = case.steps.iter().map(sending).all(|it| Sending { identity: None, ..it } == Sending::default());
        if !is_plain || !all_succeeded(observation, case.steps.len()) {
            return;
        }
        let subject = self.subjects.entry(target).or_default();
        let is_better = |base: &Base| looseness(case) < looseness(&base.case);
        let is_wanted = subject.is_unsettled || subject.base.as_ref().is_none_or(is_better);
        if !is_wanted || subject.choices >= MOST_BASES || !case.steps.iter().all(|it| self.api.allows(it)) {
            return;
        }
        let case = pruned(case.clone());
        if !subject.candidates.contains(&case) && subject.base.as_ref().is_none_or(|it| it.case != case) {
            subject.candidates.push(case);
            subject.candidates.sort_by_cached_key(|it| (looseness(it), it.weight()));
            subject.candidates.truncate(MOST_CANDIDATES);
            self.queue.insert((Stage::Choice, target));
        }
    }

    /// Does one short piece of work, which may reset the system.
    pub fn advance(&mut self, system: &mut dyn System) -> Result<Vec<Finding>, LangError> {
        match self.work(system) {
            Ok(()) => {}
            Err(LangError::OutOfTime) if !self.record.findings.is_empty() => {}
            Err(error) => return Err(error),
        }
        Ok(std::mem::take(&mut self.record.findings))
    }

    fn work(&mut self, system: &mut dyn System) -> Tried {
        let (api, record, rng) = (self.api.clone(), &mut self.record, &mut self.rng);
        let mut trial = Trial { api, system, record, rng, is_clean: false, is_unsettled: false };
        if trial.record.sent == 0 {
            trial.vet_invariants()?;
        }
        let next = self.queue.pop_first();
        if std::mem::take(&mut self.is_behind) || next.is_some_and(|(stage, _)| stage >= Stage::Faults) {
            trial.watch()?;
            trial.is_unsettled = false;
        }
        let Some((stage, target)) = next else { return Ok(()) };
        let subject = self.subjects.entry(target).or_default();
        if stage == Stage::Choice {
            subject.choices += 1;
            if let Some(base) = trial.choose(target, &std::mem::take(&mut subject.candidates))? {
                self.queue.extend(stages(&base, &*self.api).into_iter().map(|stage| (stage, target)));
                (subject.base, subject.is_unsettled) = (Some(base), false);
            }
            return Ok(());
        }
        let Some(base) = subject.base.clone() else { return Ok(()) };
        let mut seen = Vec::new();
        match stage {
            Stage::Choice => {}
            Stage::Lifecycle => seen = trial.lifecycle(&base)?,
            Stage::Access => trial.access(&base)?,
            Stage::Idempotence => trial.idempotence(&base)?,
            Stage::Faults => trial.faults(&base, &disorder::TROUBLES)?,
            Stage::Races => trial.races(&base)?,
            Stage::Orders => {
                trial.orders(&base, &self.subjects.values().filter_map(|it| it.base.clone()).collect::<Vec<_>>())?;
            }
            Stage::Delays => trial.faults(&base, &[disorder::SLOW])?,
            Stage::Restarts => trial.restarts(&base)?,
        }
        self.subjects.entry(target).or_default().is_unsettled |= trial.is_unsettled;
        seen.iter().for_each(|(case, observation)| self.consider(case, observation));
        Ok(())
    }

    /// Whether all that was learnt has been tried.
    pub fn is_idle(&self) -> bool {
        self.queue.is_empty() && !self.is_behind
    }

    /// How many requests it has sent.
    pub fn sent(&self) -> u64 {
        self.record.sent
    }
}

fn stages(base: &Base, api: &dyn Api) -> Vec<Stage> {
    let (cast, writes) = (api.cast(), is_write(&base.case.steps[base.at()]));
    let stages = [
        (Stage::Lifecycle, writes),
        (Stage::Access, !cast.identities.is_empty()),
        (Stage::Idempotence, writes),
        (Stage::Faults, !cast.proxied.is_empty()),
        (Stage::Races, writes),
        (Stage::Orders, writes),
        (Stage::Delays, writes && !cast.proxied.is_empty() && !cast.invariants.is_empty()),
        (Stage::Restarts, writes),
    ];
    stages.into_iter().filter_map(|(stage, applies)| applies.then_some(stage)).collect()
}

/// How far a sequence relies on things that it did not make, which the seed data may lack. Less is better.
fn looseness(case: &Case) -> (bool, bool) {
    let is_loose = |at: usize| !path_arguments(&case.steps[at]).is_empty() && maker(case, at).is_none();
    (is_loose(case.steps.len() - 1), (0..case.steps.len()).any(is_loose))
}

/// Whether a run has what its rule takes for granted.
pub fn is_grounded(oracle: Oracle, target: Symbol, case: &Case, observation: &Observation) -> bool {
    match (oracle, expectation(case)) {
        (_, Some(Expectation::Succeeds(at))) => lifecycle::is_missing(case, observation, *at),
        (_, Some(Expectation::Gone(at))) => lifecycle::survives(case, observation, *at),
        (_, Some(Expectation::Refused(at))) => access::is_trespass(target, case, observation, *at),
        (_, Some(Expectation::Same(first, second, _))) => {
            idempotence::is_repeat(target, case, observation, *first, *second)
        }
        (_, Some(Expectation::Holds { variables, .. })) => {
            variables.iter().all(|(_, at)| succeeded(observation, *at))
                && case.steps.iter().any(|it| operation(it) == Some(target))
        }
        (_, Some(Expectation::Fits(at, _))) => status(observation, *at).is_some_and(|it| it < 500),
        (Oracle::ServerError, Some(Expectation::NoServerError(at))) => {
            let is_strained = case.steps.iter().map(sending).any(|it| it.fault.is_some() || it.restart.is_some());
            !is_strained || status(observation, *at).is_some_and(disorder::is_failure)
        }
        _ => true,
    }
}
