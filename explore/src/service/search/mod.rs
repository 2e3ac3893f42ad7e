//! The search over the operations of running services.

mod draft;
mod links;
mod news;
mod oracles;
mod requests;
mod slots;
mod state;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_evidence::{Case, Observation, Symbol};
use ecg_lang::{Api, LangError, System};
use fastrand::Rng;
use rustc_hash::FxHashMap;

use self::draft::Draft;
use self::links::Links;
use self::oracles::Oracles;
pub use self::oracles::is_server_error;
use self::slots::outline;
pub use self::state::OperationState;
use self::state::Target;
use super::{Finding, Rules};
use crate::{Effort, Generator, Index};

/// A request that takes this long is slow.
const SLOW: Duration = Duration::from_millis(250);
const TURN: Duration = Duration::from_millis(25);
/// One call of `advance` lasts about this long, unless it finds something.
const SLICE: Duration = Duration::from_millis(500);
/// Requests without news, after which an operation is left alone.
const PATIENCE: u64 = 3000;
/// Refusals in a row that suggest that the seed data is used up.
const MOST_REFUSALS: u32 = 12;

#[derive(Debug, Default)]
pub struct ServiceProgress {
    /// Requests that were sent.
    pub cases: u64,
    /// A later finding of the same cause is a better one.
    pub findings: Vec<Finding>,
    pub finished: bool,
}

pub struct ServiceSearch<'a> {
    api: &'a dyn Api,
    rng: Rng,
    /// Those that make things come before those that use them.
    targets: Vec<Target<'a>>,
    places: FxHashMap<Symbol, usize>,
    seeds: VecDeque<Case>,
    links: Links,
    oracles: Oracles,
    rules: Rules,
    progress: ServiceProgress,
    searching: Duration,
    ruling: Duration,
    resetting: Duration,
    /// In requests that were slow.
    waiting: Duration,
}

impl<'a> ServiceSearch<'a> {
    /// `seeds` run first.
    pub fn new(api: &'a Arc<dyn Api>, seed: u64, seeds: &[Case]) -> Self {
        let catalog = api.catalog();
        let is_free = |symbol: &&Symbol| api.operation(**symbol).is_some_and(|it| !it.is_reserved);
        let signatures = catalog.targets.iter().filter(is_free).filter_map(|it| catalog.signatures.get(it));
        let mut targets: Vec<Target> = signatures.map(Target::new).collect();
        targets.sort_by_key(|target| {
            let (method, path) = target.signature.symbol.operation().unwrap_or_default();
            let order = ["GET", "POST", "PUT"].iter().position(|it| *it == method).unwrap_or(3);
            (method == "DELETE", path.matches('{').count(), order)
        });
        let places: FxHashMap<Symbol, usize> = targets.iter().map(|it| it.signature.symbol).zip(0..).collect();
        let is_known = |case: &&Case| {
            let is_request = |step: &ecg_evidence::Step| step.signature.is_some_and(|it| places.contains_key(&it));
            !case.steps.is_empty() && case.steps.iter().all(is_request)
        };
        Self {
            api: &**api,
            rng: Rng::with_seed(seed),
            seeds: catalog.examples.iter().chain(seeds).filter(is_known).cloned().collect(),
            targets,
            places,
            links: Links::default(),
            oracles: Oracles::default(),
            rules: Rules::new(Arc::clone(api), seed),
            progress: ServiceProgress::default(),
            searching: Duration::ZERO,
            ruling: Duration::ZERO,
            resetting: Duration::ZERO,
            waiting: Duration::ZERO,
        }
    }

    /// The other operations are then used only to make what these need.
    pub fn focus(&mut self, wanted: &[Symbol]) {
        self.targets.iter_mut().for_each(|it| it.is_wanted = wanted.contains(&it.signature.symbol));
    }

    /// Sequences whose requests all succeeded. For each operation, the plainest come first.
    pub fn corpus(&self) -> impl Iterator<Item = &(Case, Observation)> {
        let wanted = self.targets.iter().filter(|it| it.is_wanted);
        wanted.flat_map(|it| it.models.iter().chain(&it.corpus)).map(|it| &it.run)
    }

    pub fn state(&self, operation: Symbol) -> Option<&OperationState> {
        self.target(operation).map(|it| &it.state)
    }

    /// The operations that the one finding about zero bytes stands for.
    pub fn failing_on_zero_bytes(&self) -> impl Iterator<Item = Symbol> {
        self.oracles.zero_failures.iter().copied()
    }

    fn target(&self, operation: Symbol) -> Option<&Target<'a>> {
        self.places.get(&operation).map(|at| &self.targets[*at])
    }

    /// Works for a short while. It is called again until it has `finished`.
    pub fn advance(&mut self, system: &mut dyn System, effort: Effort) -> Result<ServiceProgress, LangError> {
        let (index, started) = (Index::new(self.api.catalog()), Instant::now());
        while !self.progress.finished && started.elapsed() < SLICE {
            match self.work(&index, system, effort) {
                Ok(has_worked) => self.progress.finished = !has_worked,
                Err(LangError::OutOfTime) => self.progress.finished = true,
                Err(error) => return Err(error),
            }
        }
        let mut progress = std::mem::take(&mut self.progress);
        progress.findings.extend(self.oracles.take_findings());
        Ok(progress)
    }

    /// Says whether there was anything to do.
    fn work(&mut self, index: &Index, system: &mut dyn System, effort: Effort) -> Result<bool, LangError> {
        let started = Instant::now();
        if matches!(effort, Effort::Until(end) if started >= end) {
            return Ok(false);
        }
        if let Some(seed) = self.seeds.pop_front() {
            // Each step of a recording is worth knowing as the end of a sequence.
            for length in seed.steps.len().saturating_sub(8).max(1)..=seed.steps.len() {
                self.run(system, &[Draft::of(Case { steps: seed.steps[..length].to_vec() })])?;
            }
            return Ok(true);
        }
        let next = self.next(effort);
        let has_opened = next.is_none_or(|at| self.targets[at].turns > 2);
        let is_due = matches!(effort, Effort::Until(_)) && has_opened && self.ruling < self.searching;
        if !self.rules.is_idle() && (is_due || next.is_none()) {
            let before = self.rules.sent();
            let mut findings = self.rules.advance(system)?;
            findings.retain(|finding| self.target(finding.target).is_none_or(|it| it.is_wanted));
            self.progress.findings.append(&mut findings);
            self.progress.cases += self.rules.sent() - before;
            self.ruling += started.elapsed();
            return Ok(true);
        }
        let Some(at) = next else { return Ok(false) };
        let is_affordable = matches!(effort, Effort::Cases(_)) || self.resetting * 8 < self.searching;
        if is_affordable && self.targets.iter().any(|it| it.refusals >= MOST_REFUSALS) {
            self.targets.iter_mut().for_each(|it| it.refusals = 0);
            system.reset()?;
            self.resetting += started.elapsed();
        }
        self.turn(at, index, system, effort)?;
        Ok(true)
    }

    fn next(&self, effort: Effort) -> Option<usize> {
        let is_open = |target: &Target| match effort {
            _ if !target.is_wanted => target.turns < 12 && target.models.len() < 2,
            Effort::Cases(most) => target.spent.cases < most,
            Effort::Until(_) => target.spent.idle_cases < if target.slots.is_empty() { 200 } else { PATIENCE },
        };
        let cost = |target: &Target| match effort {
            // Everything gets a few turns at once, so that the links are known early.
            Effort::Until(_) if target.is_slow && self.waiting * 8 > self.searching => f64::MAX,
            Effort::Until(_) if target.turns > 3 => 10.0 + target.spent.turn(target.slots.len()),
            _ => target.turns as f64,
        };
        let open = self.targets.iter().enumerate().filter(|it| is_open(it.1));
        let (at, least) = open.map(|(at, target)| (at, cost(target))).min_by(|a, b| a.1.total_cmp(&b.1))?;
        (least < f64::MAX).then_some(at)
    }

    fn turn(&mut self, at: usize, index: &Index, system: &mut dyn System, effort: Effort) -> Result<(), LangError> {
        let (started, mut generator) = (Instant::now(), Generator::new(index, self.rng.u64(..)));
        let mut left =
            if let Effort::Cases(most) = effort { most.saturating_sub(self.targets[at].spent.cases) } else { u64::MAX };
        let mut drafts = Vec::new();
        while drafts.is_empty() || drafts.len() < self.targets[at].batch && left > 0 {
            let mut draft = self.draft(at, &mut generator);
            let tries = ((draft.case.steps.len() - draft.set_up) as u64).min(left.max(1));
            draft.case.steps.truncate(draft.set_up + tries as usize);
            left = left.saturating_sub(tries);
            self.targets[at].spent.add(tries, Duration::ZERO);
            drafts.push(draft);
        }
        let sent = self.run(system, &drafts)?;
        let (took, target) = (started.elapsed(), &mut self.targets[at]);
        target.turns += 1;
        target.spent.add(0, took);
        let affordable = match effort {
            Effort::Cases(_) => 8,
            Effort::Until(_) => (target.batch as f64 * TURN.div_duration_f64(took)) as usize,
        };
        target.batch = if target.turns < 3 { 1 } else { affordable.clamp(1, (2 * target.batch).min(256)) };
        if matches!(effort, Effort::Until(_)) && took > SLOW * (1 + sent as u32 / 8) {
            self.waiting += took;
            self.slow_down(at);
        } else {
            self.searching += took;
        }
        Ok(())
    }

    /// The methods of one path often share their handler.
    fn slow_down(&mut self, at: usize) {
        let path = |target: &Target| target.signature.symbol.operation().map(|it| outline(it.1));
        let slow = path(&self.targets[at]);
        self.targets.iter_mut().filter(|it| path(it) == slow).for_each(|it| it.is_slow = true);
    }

    /// Says how many requests were sent.
    fn run(&mut self, system: &mut dyn System, drafts: &[Draft]) -> Result<u64, LangError> {
        let cases: Vec<&Case> = drafts.iter().map(|draft| &draft.case).collect();
        let observations = system.run(&cases, false)?;
        let sent = drafts.iter().zip(&observations).map(|(draft, seen)| self.absorb(draft, seen)).sum();
        self.progress.cases += sent;
        self.progress.cases += self.oracles.settle(self.api, system)?;
        Ok(sent)
    }
}
