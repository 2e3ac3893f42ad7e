//! What the search learns from a batch: corpus entries, hints to follow and findings.

use ecg_evidence::{Basis, Case, Category, Observation, Oracle, Outcome, Value, Wanted};
use ecg_lang::{LangError, Session, Sweep};
use rustc_hash::FxHashMap;

use super::{Entry, Explorer, Finding, MOST_FROM_HINTS, MOST_KIN, MOST_QUEUED, Unit};
use crate::compose::Yield;
use crate::hints::check_digits;
use crate::{Breach, Doubt, Judgement, hunger, judge, rules};

impl Explorer<'_> {
    /// Runs the news of a batch again with full tracing, and learns from it. Returns whether any was real.
    pub(super) fn absorb(
        &mut self,
        unit: &mut Unit,
        session: &mut dyn Session,
        cases: &[Case],
        sweep: &Sweep,
    ) -> Result<bool, LangError> {
        let mut chosen: Vec<(usize, Option<u32>)> = sweep.news.iter().map(|at| (*at, None)).collect();
        let mut tries: FxHashMap<u32, u32> = FxHashMap::default();
        for (at, key) in &sweep.failed {
            let key = &(key ^ u32::from(is_rule_on_a_fraction(&cases[*at])));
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
        let (mut news, mut bases, mut calling) = (false, Vec::new(), Vec::new());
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
            if !observation.outside.is_empty() && cases[at].derivation().is_none() {
                calling.push((cases[at].clone(), observation.clone()));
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
        Ok(self.learn_replies(unit, session, calling)? || news)
    }

    pub(super) fn report(&mut self, breach: Breach, observation: &Observation, earlier: &[Case]) {
        // A case that stalls does not tell what it sent, so its guard would lack the stand-ins.
        if *observation.end() == Outcome::Stalled && self.generator.outside.calls_outside(&breach.case) {
            return;
        }
        let Some(doubt) = Doubt::of(self.index, &breach.case) else { return };
        // A wrong type on a guessed shape teaches the search, and is no finding.
        let misused = doubt.basis == Basis::Guessed
            && breach.case.derivation().is_none()
            && observation.failure().is_some_and(|it| it.category == Category::Type)
            && !self.index.ends_on_a_fitting_edge(&breach.case);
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

    pub(super) fn admit(
        &mut self,
        unit: &mut Unit,
        case: &Case,
        observation: &Observation,
        judgement: &Judgement,
    ) -> bool {
        let mut case = case.clone();
        if !matches!(observation.end(), Outcome::Stalled | Outcome::Died(_)) {
            case.steps.truncate(observation.outcomes.len());
        }
        let Some(target) = self.index.target_of(&case) else { return false };
        self.generator.outside.learn(&case, observation);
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
            if let Some(emptying) = rules::stores::Emptying::after(self.index, &case) {
                unit.queue.extend(emptying.walks.iter().map(|walk| emptying.case(walk)));
            }
            unit.queue.extend(rules::round_trips::with_exponents(self.index, &self.rules_for(&case), &case));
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
        let most = match self.index.server_in(case) {
            // Most of a server's news is a new state, which is better gone on from than varied.
            Some(_) => 0,
            None if news => MOST_FROM_HINTS,
            None => MOST_FROM_HINTS / 8,
        };
        for (uses, hint) in hints {
            // What the input itself supplied is no token of the code's.
            let supplied = matches!(&hint.wanted, Wanted::Value(it) | Wanted::Part(it) if case.values().any(|value| value.any(&|inner| inner == it)));
            if uses == 0 && !supplied {
                self.generator.note(hint);
            }
            let is_due = cases.len() < most || uses == 0 && !supplied && cases.is_empty() && most == 0;
            if is_due && unit.queue.len() < MOST_QUEUED {
                cases.extend(self.generator.apply(case, hint));
                if unit.hints.len() < 20_000 {
                    unit.hints.insert(hint.wanted.clone(), uses + 1);
                }
            }
        }
        unit.queue.extend(cases.into_iter().take(MOST_QUEUED.saturating_sub(unit.queue.len())));
    }
}

/// A rule always breaks at its own check, but seldom for the same reason on a number as on text.
fn is_rule_on_a_fraction(case: &Case) -> bool {
    let is_fraction = |value: &Value| matches!(value, Value::Float(number) if number.0.is_normal());
    let has_text = |value: &Value| matches!(value, Value::Text(text) if !text.chars().all(char::is_alphabetic));
    let given = case.derivation().and_then(|it| it.base.values().last());
    given.is_some_and(|it| it.any(&is_fraction) && !it.any(&has_text))
}

fn kind_of(result: &Value) -> String {
    match result {
        Value::Bool(flag) => flag.to_string(),
        Value::Object(object) => object.class.to_string(),
        _ => format!("{:?}{}", std::mem::discriminant(result), result.children().is_empty()),
    }
}
