//! The guided search over one module's targets.

mod batch;
mod news;
mod replies;
mod sample;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ecg_evidence::{Case, Cause, Observation, Probe, Rule, Signature, Symbol, Value, Wanted};
use ecg_lang::{Function, LangError, Reached, Run, Session};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compose::Yield;
use crate::dictionary::Dictionary;
use crate::generate::BOLDEST;
use crate::schedule::{BatchSize, Effort, Spent};
use crate::{Breach, Doubt, Generator, Index, judge, rules};

/// Of the findings of one family, most shrink to the same cause.
const MOST_KIN: usize = 4;
const MOST_QUEUED: usize = 6000;
const MOST_FROM_HINTS: usize = 160;
/// A target that has died this often, and never returned, is given up.
const MOST_DEATHS: u32 = 6;

/// A broken rule, as the search met it.
#[derive(Clone, Debug)]
pub struct Finding {
    pub breach: Breach,
    pub observation: Observation,
    pub doubt: Doubt,
    /// The cases that ran just before it, in case it needs what they left behind.
    pub earlier: Vec<Case>,
}

#[derive(Debug, Default)]
pub struct Progress {
    pub cases: u64,
    pub findings: Vec<Finding>,
    /// The branches reached so far, if this turn reached any code for the first time.
    pub branches: Option<usize>,
    pub finished: bool,
}

#[derive(Clone, Debug, Default)]
pub struct TargetState {
    pub spent: Spent,
    /// Whether any case of it returned, or was turned away on purpose.
    pub returned: bool,
    pub refused: bool,
    /// The case that got furthest without returning, and how it ended.
    pub obstacle: Option<(Case, Observation)>,
    deaths: u32,
    is_backstage: bool,
    /// The lightest case that used up its fuel. If any is a hang, and not just a long job, it is this one.
    hungriest: Option<Case>,
    entries: Vec<usize>,
}

struct Entry {
    case: Case,
    gives: Option<Yield>,
    returned: bool,
    /// How often it has been varied. Cases with wrong types start with a handicap.
    picks: u32,
}

/// A function, or a class with all its members: targets that share their coverage and their state.
struct Unit {
    targets: Vec<usize>,
    returning: FxHashSet<Probe>,
    failing: FxHashSet<Probe>,
    kinds: FxHashSet<(usize, String)>,
    /// By key: the least doubt that it has been looked into with, or `None` if it can never be a finding.
    failures: FxHashMap<u32, Option<Doubt>>,
    hints: FxHashMap<Wanted, u32>,
    dictionary: Dictionary,
    queue: VecDeque<Case>,
    boldness: u32,
    batch: BatchSize,
    spent: Spent,
    /// Branches that no case has taken, in the functions that this unit enters.
    open: usize,
    /// Whether its cases reach the code that a comparison is about.
    aimed: bool,
}

pub struct Explorer<'c> {
    index: &'c Index<'c>,
    functions: &'c [Function],
    generator: Generator<'c>,
    units: Vec<Unit>,
    targets: Vec<TargetState>,
    entries: Vec<Entry>,
    /// Entries whose result is an instance, by its class and each ancestor.
    instances: FxHashMap<Symbol, Vec<usize>>,
    reached: FxHashSet<Probe>,
    rules: FxHashMap<Symbol, Arc<[Rule]>>,
    reported: FxHashMap<Cause, Doubt>,
    lessons: replies::Lessons,
    progress: Progress,
}

impl<'c> Explorer<'c> {
    /// `seeds` run first.
    pub fn new(index: &'c Index<'c>, functions: &'c [Function], seed: u64, seeds: &[Case]) -> Self {
        let mut groups: Vec<(Symbol, Vec<usize>)> = Vec::new();
        for (at, target) in index.catalog.targets.iter().enumerate() {
            let shares =
                |it: &Signature| it.owner.filter(|_| it.receiver.is_some() || it.symbol.path().find('.').is_none());
            let group = index.signature(*target).and_then(shares).unwrap_or(*target);
            match groups.iter_mut().find(|(known, _)| *known == group) {
                Some((_, members)) => members.push(at),
                None => groups.push((group, vec![at])),
            }
        }
        let mut units: Vec<Unit> = groups.into_iter().map(|(_, targets)| Unit::new(targets)).collect();
        // Nearly every early conversation is news, and tracing it would hold up the one that fails.
        let is_server = |at: &usize| index.signature(index.catalog.targets[*at]).and_then(|it| index.server_of(it));
        units.iter_mut().filter(|it| is_server(&it.targets[0]).is_some()).for_each(|it| it.batch = BatchSize(8));
        let contradicted = rules::documented::contradicted(index);
        for case in contradicted.iter().chain(&index.catalog.examples).chain(seeds).filter(|case| index.knows(case)) {
            let unit = units.iter_mut().find(|unit| index.target_of(case).is_some_and(|at| unit.targets.contains(&at)));
            unit.into_iter().for_each(|unit| unit.queue.push_back(case.clone()));
        }
        Self {
            index,
            functions,
            generator: Generator::new(index, seed),
            units,
            targets: index
                .catalog
                .targets
                .iter()
                .map(|it| TargetState { is_backstage: index.catalog.backstage.contains(it), ..Default::default() })
                .collect(),
            entries: Vec::new(),
            instances: FxHashMap::default(),
            reached: FxHashSet::default(),
            rules: FxHashMap::default(),
            reported: FxHashMap::default(),
            lessons: replies::Lessons::default(),
            progress: Progress::default(),
        }
    }

    pub fn targets(&self) -> &[TargetState] {
        &self.targets
    }

    /// Whether more time would be of no use.
    pub fn is_dry(&self) -> bool {
        self.next_unit(Effort::Until(Instant::now() + std::time::Duration::from_secs(3600))).is_none()
    }

    pub fn corpus(&self) -> Vec<Case> {
        self.entries.iter().map(|entry| entry.case.clone()).collect()
    }

    pub fn generator(&mut self) -> &mut Generator<'c> {
        &mut self.generator
    }

    /// With all that the search has learnt.
    pub fn into_generator(self) -> Generator<'c> {
        let mut generator = self.generator;
        self.units.iter().for_each(|unit| generator.local.absorb(&unit.dictionary));
        generator
    }

    fn wants(&self, target: usize, effort: Effort) -> u64 {
        let state = &self.targets[target];
        match effort {
            _ if state.deaths >= if state.returned { 10 * MOST_DEATHS } else { MOST_DEATHS } => 0,
            Effort::Cases(count) => count.saturating_sub(state.spent.cases),
            Effort::Until(_) => u64::MAX,
        }
    }

    fn next_unit(&self, effort: Effort) -> Option<usize> {
        let waiting =
            self.units.iter().enumerate().filter(|(_, unit)| unit.targets.iter().any(|at| self.wants(*at, effort) > 0));
        let turn = |unit: &Unit| match effort {
            Effort::Cases(_) => Some(unit.spent.cases as f64 / unit.targets.len() as f64),
            Effort::Until(until) => {
                let goes_on = Instant::now() < until && !unit.spent.is_exhausted(unit.open, unit.targets.len());
                goes_on
                    .then(|| unit.spent.turn(unit.open + unit.targets.len() - 1) / if unit.aimed { 16.0 } else { 1.0 })
            }
        };
        waiting.filter_map(|(at, unit)| Some((at, turn(unit)?))).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
    }

    /// Gives one unit a turn, from fresh state.
    pub fn advance(&mut self, session: &mut dyn Session, effort: Effort) -> Result<Progress, LangError> {
        let Some(at) = self.next_unit(effort) else { return self.finish(session) };
        let mut unit = std::mem::replace(&mut self.units[at], Unit::new(Vec::new()));
        std::mem::swap(&mut unit.dictionary, &mut self.generator.local);
        let known = self.reached.len();
        let turn = self.turn(&mut unit, session, effort);
        if self.reached.len() > known {
            let branches = self.functions.iter().flat_map(|function| &function.branches);
            self.progress.branches = Some(branches.filter(|branch| self.reached.contains(branch)).count());
        }
        std::mem::swap(&mut unit.dictionary, &mut self.generator.local);
        let entered =
            self.functions.iter().filter(|it| unit.returning.contains(&it.entry) || unit.failing.contains(&it.entry));
        let branches = entered.flat_map(|function| &function.branches).filter(|branch| !self.reached.contains(branch));
        let unreached = unit.targets.iter().filter(|target| !self.targets[**target].returned);
        // Code in other files has branches too, of which only the reached ones are known here.
        let elsewhere = unit.returning.len() / 40;
        unit.open = branches.count() + unreached.count() + elsewhere;
        self.units[at] = unit;
        turn.map(|()| std::mem::take(&mut self.progress))
    }

    fn finish(&mut self, session: &mut dyn Session) -> Result<Progress, LangError> {
        let cases: Vec<Case> = self.targets.iter_mut().filter_map(|state| state.hungriest.take()).collect();
        let is_huge = |value: &Value| value.as_number().is_some_and(|number| number.is_nan() || number.abs() > 1e5);
        let cases: Vec<&Case> = cases.iter().filter(|case| !case.values().any(|value| value.any(&is_huge))).collect();
        for (case, observation) in cases.iter().zip(session.observe(&cases, Run::APART)?) {
            if let Some(breach) = judge(self.index, case, &observation).breach() {
                self.report(breach, &observation, &[]);
            }
        }
        Ok(Progress { finished: true, ..std::mem::take(&mut self.progress) })
    }

    fn turn(&mut self, unit: &mut Unit, session: &mut dyn Session, effort: Effort) -> Result<(), LangError> {
        session.begin(&unit.reached());
        let (started, slice) = (Instant::now(), unit.spent.slice());
        let quota = unit.spent.cases + (unit.spent.cases * 2).clamp(200 * unit.targets.len() as u64, 200_000);
        loop {
            let began = Instant::now();
            let (cases, owners) = self.batch(unit, effort);
            if owners.is_empty() {
                return Ok(());
            }
            let sweep = session.sweep(&cases)?;
            let took = began.elapsed();
            // Seeds that a costly case kept from running get another chance.
            if !unit.queue.is_empty() || unit.spent.cases == 0 {
                cases[sweep.ran..].iter().rev().for_each(|case| unit.queue.push_front(case.clone()));
            }
            // A case that could not be made still counts as an attempt, or the search would never end.
            let attempts = if sweep.ran == cases.len() { &owners[..] } else { &owners[..sweep.ran] };
            attempts.iter().for_each(|target| self.targets[*target].spent.add(1, Default::default()));
            self.progress.cases += sweep.ran as u64;
            let news = self.absorb(unit, session, &cases, &sweep)?;
            unit.spent.add(attempts.len() as u64, began.elapsed());
            if news {
                unit.spent.news();
            }
            if let Some(at) = sweep.died {
                self.generator.ceilings.were_slow(self.index, &cases[at..=at]);
                session.begin(&unit.reached());
            }
            let timed = matches!(effort, Effort::Until(_)).then_some(took);
            let slow = timed.is_some_and(|took| took.as_millis() > 60);
            // Had the cases been cheap, so few could not have taken so long.
            if timed.is_some_and(|took| took.as_millis() > 20 + sweep.ran as u128 / 2)
                && unit.spent.cases > sweep.ran as u64
            {
                self.generator.ceilings.were_slow(self.index, &cases[..sweep.ran]);
            }
            let blamed = sweep
                .costly
                .iter()
                .chain(&sweep.died)
                .map(|at| self.generator.ceilings.was_costly(self.index, &cases[*at]));
            let costly = blamed.filter(|blamed| *blamed).count() as u32 + u32::from(slow);
            unit.boldness = if costly > 0 {
                (unit.boldness >> costly.min(8)).max(2)
            } else {
                (unit.boldness + unit.boldness / 16 + 1).min(BOLDEST)
            };
            unit.batch.adapt(attempts.len(), news, timed);
            let over = match effort {
                Effort::Cases(_) => unit.spent.cases >= quota,
                Effort::Until(until) => started.elapsed() >= slice || Instant::now() >= until,
            };
            if over || !self.progress.findings.is_empty() {
                return Ok(());
            }
        }
    }
}

impl Unit {
    fn new(targets: Vec<usize>) -> Self {
        Self {
            targets,
            returning: FxHashSet::default(),
            failing: FxHashSet::default(),
            kinds: FxHashSet::default(),
            failures: FxHashMap::default(),
            hints: FxHashMap::default(),
            dictionary: Dictionary::default(),
            queue: VecDeque::new(),
            boldness: BOLDEST / 4,
            batch: BatchSize::FIRST,
            spent: Spent::default(),
            open: 1,
            aimed: false,
        }
    }

    fn reached(&self) -> Reached {
        Reached { returning: self.returning.iter().copied().collect(), failing: self.failing.iter().copied().collect() }
    }
}
