//! The guided search over one module's targets.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use ecg_evidence::{
    Action, Basis, Case, Category, Cause, Observation, Operation, Oracle, Outcome, Probe, Rule, Signature, Symbol,
    Value, Wanted,
};
use ecg_lang::{Function, LangError, Reached, Run, Session, Sweep};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compose::Yield;
use crate::dictionary::{Dictionary, pick};
use crate::generate::BOLDEST;
use crate::hints::check_digits;
use crate::schedule::{BatchSize, Effort, Spent};
use crate::{Breach, Doubt, Generator, Index, Judgement, hunger, judge, rules};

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
            targets: index.catalog.targets.iter().map(|_| TargetState::default()).collect(),
            entries: Vec::new(),
            instances: FxHashMap::default(),
            reached: FxHashSet::default(),
            rules: FxHashMap::default(),
            reported: FxHashMap::default(),
            progress: Progress::default(),
        }
    }

    pub fn targets(&self) -> &[TargetState] {
        &self.targets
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
                goes_on.then(|| unit.spent.turn(unit.open + unit.targets.len() - 1))
            }
        };
        waiting.filter_map(|(at, unit)| Some((at, turn(unit)?))).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(at, _)| at)
    }

    /// Gives one unit a turn, from fresh state.
    pub fn advance(&mut self, session: &mut dyn Session, effort: Effort) -> Result<Progress, LangError> {
        let Some(at) = self.next_unit(effort) else { return self.finish(session) };
        let mut unit = std::mem::replace(&mut self.units[at], Unit::new(Vec::new()));
        std::mem::swap(&mut unit.dictionary, &mut self.generator.local);
        let turn = self.turn(&mut unit, session, effort);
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
            if sweep.died.is_some() {
                session.begin(&unit.reached());
            }
            let timed = matches!(effort, Effort::Until(_)).then_some(took);
            let slow = timed.is_some_and(|took| took.as_millis() > 60);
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

    /// The cases, and the target of each. Targets for which no case could be made come last.
    fn batch(&mut self, unit: &mut Unit, effort: Effort) -> (Vec<Case>, Vec<usize>) {
        self.generator.boldness = unit.boldness;
        let mut wanted: Vec<(usize, u64)> = unit.targets.iter().map(|at| (*at, self.wants(*at, effort))).collect();
        let (mut cases, mut owners, mut unmade) =
            (Vec::with_capacity(unit.batch.0), Vec::with_capacity(unit.batch.0), Vec::new());
        for slot in 0..unit.batch.0 {
            wanted.retain(|(_, count)| *count > 0);
            if wanted.is_empty() {
                break;
            }
            let queued = if slot % 4 > 0 || unit.spent.cases == 0 { unit.queue.pop_front() } else { None };
            let queued = queued
                .and_then(|case| Some((wanted.iter().position(|it| Some(it.0) == self.index.target_of(&case))?, case)));
            let (at, case) = match queued {
                Some((at, case)) if self.generator.allows(&case) => (at, Some(case)),
                _ => {
                    let [a, b] = [(); 2].map(|()| self.generator.rng.usize(..wanted.len()));
                    let idle = |at: usize| self.targets[wanted[at].0].spent.idle_cases;
                    let at = if idle(a) <= idle(b) { a } else { b };
                    let mut made = self.case_for(wanted[at].0, unit);
                    for _ in 0..8 {
                        if made.as_ref().is_none_or(|case| self.generator.allows(case)) {
                            break;
                        }
                        made = self.case_for(wanted[at].0, unit);
                    }
                    (at, made.map(|case| self.under_a_rule(case)))
                }
            };
            wanted[at].1 -= 1;
            if case.is_some() { &mut owners } else { &mut unmade }.push(wanted[at].0);
            cases.extend(case);
        }
        owners.append(&mut unmade);
        (cases, owners)
    }

    fn rules_for(&mut self, case: &Case) -> Arc<[Rule]> {
        let Some(last) = case.steps.last().and_then(|last| self.index.signature_of(last)) else {
            return Arc::default();
        };
        self.rules.entry(last.symbol).or_insert_with(|| rules::offered(self.index, last).into()).clone()
    }

    /// Now and then, the case with a rule's checks on it.
    fn under_a_rule(&mut self, case: Case) -> Case {
        if self.generator.rng.u8(..3) > 0 {
            return case;
        }
        let rules = self.rules_for(&case);
        self.generator.rng.choice(&*rules).and_then(|rule| rules::derive(self.index, rule, &case)).unwrap_or(case)
    }

    fn case_for(&mut self, target: usize, unit: &Unit) -> Option<Case> {
        let signature = self.index.signature(self.index.catalog.targets[target])?;
        let roll = self.generator.rng.u8(..16);
        let own = &self.targets[target].entries;
        if let (Action::Operate(Operation::Equal | Operation::Less), 8.., Some(owner)) =
            (&signature.action, roll, signature.owner)
            && let Some(at) = self.instances.get(&owner).and_then(|made| self.generator.rng.choice(made))
            && let [made] = self.entries[*at].case.steps.as_slice()
        {
            return Some(self.generator.twins(made, signature));
        }
        if signature.receiver.is_some() && roll < if own.is_empty() { 10 } else { 4 } {
            let made = signature.owner.and_then(|owner| self.instances.get(&owner)).filter(|_| roll == 0);
            let lenders = made.unwrap_or(&self.targets[*pick(&mut self.generator.rng, &unit.targets)].entries);
            if !lenders.is_empty() {
                let lender = &self.entries[*pick(&mut self.generator.rng, lenders)];
                if let Some(case) = lender
                    .returned
                    .then(|| self.generator.continue_with(&lender.case, lender.gives, signature))
                    .flatten()
                {
                    return Some(case);
                }
            }
        }
        if own.is_empty() || roll >= if self.targets[target].returned { 13 } else { 8 } {
            return self.generator.case(signature);
        }
        let [a, b] = [(); 2].map(|()| *pick(&mut self.generator.rng, own));
        let at = if self.entries[a].picks <= self.entries[b].picks { a } else { b };
        let entry = &mut self.entries[at];
        entry.picks = entry.picks.saturating_add(if entry.returned { 1 } else { 3 });
        match entry.gives {
            Some(gives) if self.generator.rng.u8(..if gives == Yield::Callable { 2 } else { 12 }) == 0 => {
                let mut case = entry.case.clone();
                self.generator.follow(&mut case, gives);
                Some(case)
            }
            _ => Some(self.generator.neighbour(&entry.case)),
        }
    }

    /// Runs the news of a batch again with full tracing, and learns from it. Returns whether any was real.
    fn absorb(
        &mut self,
        unit: &mut Unit,
        session: &mut dyn Session,
        cases: &[Case],
        sweep: &Sweep,
    ) -> Result<bool, LangError> {
        let mut chosen: Vec<(usize, Option<u32>)> = sweep.news.iter().map(|at| (*at, None)).collect();
        let mut tries: FxHashMap<u32, u32> = FxHashMap::default();
        for (at, key) in &sweep.failed {
            let known = unit.failures.get(key).copied();
            // Weighing a case is dear, so a failure that is already known gets only a few tries in each batch.
            if known.is_some_and(|known| {
                known.is_none_or(|doubt| doubt == Doubt::NONE)
                    || *tries.entry(*key).and_modify(|it| *it += 1).or_insert(0) > 3
            }) {
                continue;
            }
            let doubt = Doubt::of(self.index, &cases[*at]);
            if known.is_none() || doubt.is_some() && doubt < known.flatten() {
                // An input outside its declared shape is looked at once, but leaves room for a guessed one.
                unit.failures.insert(*key, doubt.or(Some(Doubt::MOST)));
                chosen.retain(|(other, _)| other != at);
                chosen.push((*at, Some(*key)));
            }
        }
        let long = sweep
            .long
            .iter()
            .map(|at| &cases[*at])
            .filter(|case| case.derivation().is_none() && hunger::has_an_end(self.index, case));
        let costly = sweep.costly.iter().chain(&sweep.died).map(|at| cases[*at].base().clone());
        for case in costly.chain(long.map(hunger::consumed)) {
            let innocence = |case: &Case| hunger::innocence(self.index, case);
            if let Some(state) = self.index.target_of(&case).map(|target| &mut self.targets[target])
                && state.hungriest.as_ref().is_none_or(|known| innocence(&case) < innocence(known))
            {
                state.hungriest = Some(case);
            }
        }
        // A target whose every failure is shared with another still has to say why it was not reached.
        for target in
            unit.targets.iter().filter(|it| !self.targets[**it].returned && self.targets[**it].obstacle.is_none())
        {
            let is_its =
                |at: &usize| cases[*at].derivation().is_none() && self.index.target_of(&cases[*at]) == Some(*target);
            chosen.extend(sweep.failed.iter().map(|(at, _)| *at).take(40).find(is_its).map(|at| (at, None)));
        }
        // An ordinary case now and then, for the comparisons that it makes.
        if let Some(at) =
            self.generator.rng.choice(0..sweep.ran).filter(|at| {
                !sweep.costly.contains(at) && sweep.died != Some(*at) && (!chosen.is_empty() || at % 3 == 0)
            })
        {
            chosen.push((at, None));
        }
        if let Some(at) = sweep.died
            && let Some(target) = self.index.target_of(&cases[at])
        {
            self.targets[target].deaths += 1;
            if self.targets[target].deaths == 1 && !self.targets[target].returned {
                chosen.push((at, None));
            }
        }
        let observations = session.trace(&chosen.iter().map(|(at, _)| &cases[*at]).collect::<Vec<_>>())?;
        let (mut news, mut bases) = (false, Vec::new());
        for ((at, key), observation) in chosen.into_iter().zip(observations) {
            let judgement = judge(self.index, &cases[at], &observation);
            if let (Some(key), Judgement::Expected(_)) = (key, &judgement) {
                // The same error may be unexpected from another member of the class.
                if unit.targets.len() == 1
                    || observation.failure().is_some_and(|it| it.origin == ecg_evidence::Origin::Raise)
                {
                    unit.failures.insert(key, None);
                }
            }
            if observation.returned().is_some() {
                self.generator.ceilings.was_cheap(self.index, &cases[at]);
            }
            match cases[at].derivation() {
                // Its base may be news by itself.
                Some(derivation) if key.is_none() && sweep.news.contains(&at) => bases.push(&derivation.base),
                Some(_) => {}
                None => news |= self.admit(unit, &cases[at], &observation, &judgement),
            }
            if let Judgement::Breach(breach) = judgement
                && breach.cause.oracle != Oracle::Hang
            {
                self.report(*breach, &observation, &cases[at.saturating_sub(30)..at]);
            }
        }
        bases.truncate(8);
        for (base, observation) in bases.iter().zip(session.trace(&bases)?) {
            news |= self.admit(unit, base, &observation, &judge(self.index, base, &observation));
        }
        Ok(news)
    }

    fn report(&mut self, breach: Breach, observation: &Observation, earlier: &[Case]) {
        let Some(doubt) = Doubt::of(self.index, &breach.case) else { return };
        // A wrong type on a guessed shape teaches the search, and is no finding.
        let misused = doubt.basis == Basis::Guessed
            && breach.case.derivation().is_none()
            && observation.failure().is_some_and(|it| it.category == Category::Type);
        let family = crate::family(&breach.cause);
        let kin =
            self.reported.iter().filter(|(cause, known)| **known <= doubt && crate::family(cause) == family).count();
        if !misused && kin < MOST_KIN && self.reported.get(&breach.cause).is_none_or(|known| doubt < *known) {
            self.reported.insert(breach.cause.clone(), doubt);
            self.progress.findings.push(Finding {
                breach,
                observation: observation.clone(),
                doubt,
                earlier: earlier.to_vec(),
            });
        }
    }

    fn admit(&mut self, unit: &mut Unit, case: &Case, observation: &Observation, judgement: &Judgement) -> bool {
        let mut case = case.clone();
        if !matches!(observation.end(), Outcome::Stalled | Outcome::Died(_)) {
            case.steps.truncate(observation.outcomes.len());
        }
        let Some(target) = self.index.target_of(&case) else { return false };
        let result = observation.returned().filter(|_| observation.blocked().is_none());
        let state = &mut self.targets[target];
        state.returned |= result.is_some();
        state.refused |= matches!(judgement, Judgement::Expected(_));
        let distance = |it: &Observation| {
            (it.blocked().is_some() || matches!(it.end(), Outcome::Died(_) | Outcome::Stalled), it.probes.len())
        };
        if result.is_none() && state.obstacle.as_ref().is_none_or(|(_, best)| distance(best) < distance(observation)) {
            state.obstacle = Some((case.clone(), Observation { hints: Vec::new(), ..observation.clone() }));
        }
        let mut news = false;
        for probe in &observation.probes {
            news |= if result.is_some() {
                unit.returning.insert(*probe)
            } else {
                !unit.returning.contains(probe) && unit.failing.insert(*probe)
            };
        }
        self.reached.extend(&observation.probes);
        let kind =
            result.map(kind_of).or_else(|| matches!(judgement, Judgement::Expected(_)).then(|| "refused".to_owned()));
        let novel = kind.is_some_and(|kind| unit.kinds.insert((target, kind)));
        let usable = matches!(observation.end(), Outcome::Returned(_) | Outcome::Raised(_));
        if usable {
            self.follow_hints(unit, &case, observation, news);
        }
        if !usable || !news && !novel {
            return false;
        }
        let gives = match result {
            Some(Value::Object(object)) if self.index.class(object.class).is_some_and(|it| !it.members.is_empty()) => {
                for class in [&object.class].into_iter().chain(&object.ancestors) {
                    self.instances.entry(*class).or_default().push(self.entries.len());
                }
                Some(Yield::Instance(object.class))
            }
            Some(Value::Object(object)) if object.callable => Some(Yield::Callable),
            _ => None,
        };
        if let Some(result) = result {
            self.generator.learn(&case, result);
            for base in [Some(case.clone()), self.once_more(&case, gives)].into_iter().flatten() {
                unit.queue
                    .extend(self.rules_for(&base).iter().filter_map(|rule| rules::derive(self.index, rule, &base)));
                unit.queue.extend((base != case).then_some(base));
            }
        }
        let misused =
            observation.failure().is_some_and(|it| it.category == Category::Type) || self.index.basis(&case).is_none();
        let state = &mut self.targets[target];
        state.spent.news();
        state.entries.push(self.entries.len());
        self.entries.push(Entry { case, gives, returned: result.is_some(), picks: if misused { 2000 } else { 0 } });
        news
    }

    /// The last step again, on its own result: an inverse of an inverse, a copy of a copy.
    fn once_more(&self, case: &Case, gives: Option<Yield>) -> Option<Case> {
        let (mut again, mut longer) = (case.steps.last()?.clone(), case.clone());
        let signature = self.index.signature_of(&again)?;
        let applies =
            matches!((gives?, signature.owner?), (Yield::Instance(class), owner) if self.index.descends(class, owner));
        again.arguments.get_mut(signature.receiver.filter(|_| applies && case.steps.len() < 5)?)?.value =
            Value::Result(case.steps.len() - 1);
        longer.steps.push(again);
        Some(longer)
    }

    /// The least tried hints go first. A case that was no news is worth only those never tried.
    fn follow_hints(&mut self, unit: &mut Unit, case: &Case, observation: &Observation, news: bool) {
        let mut hints: Vec<_> =
            observation.hints.iter().map(|it| (unit.hints.get(&it.wanted).copied().unwrap_or(0), it)).collect();
        self.generator.rng.shuffle(&mut hints);
        hints.sort_by_key(|(uses, _)| *uses);
        let mut cases = if news { check_digits(case) } else { Vec::new() };
        let most = if news { MOST_FROM_HINTS } else { MOST_FROM_HINTS / 8 };
        for (uses, hint) in hints {
            // What the input itself supplied is no token of the code's.
            let supplied = matches!(&hint.wanted, Wanted::Value(it) | Wanted::Part(it) if case.values().any(|value| value.any(&|inner| inner == it)));
            if uses == 0 && !supplied {
                self.generator.note(hint);
            }
            if cases.len() < most && unit.queue.len() < MOST_QUEUED {
                cases.extend(self.generator.apply(case, hint));
                if unit.hints.len() < 20_000 {
                    unit.hints.insert(hint.wanted.clone(), uses + 1);
                }
            }
        }
        unit.queue.extend(cases.into_iter().take(MOST_QUEUED.saturating_sub(unit.queue.len())));
    }
}

fn kind_of(result: &Value) -> String {
    match result {
        Value::Bool(flag) => flag.to_string(),
        Value::Object(object) => object.class.to_string(),
        _ => format!("{:?}{}", std::mem::discriminant(result), result.children().is_empty()),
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
        }
    }

    fn reached(&self) -> Reached {
        Reached { returning: self.returning.iter().copied().collect(), failing: self.failing.iter().copied().collect() }
    }
}
