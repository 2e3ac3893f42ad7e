//! Cases for a comparison of two worlds. A difference often takes no new branch, so they are many and varied.

use ecg_evidence::{Action, Case, Hint, Observation, Outcome, Value, Wanted};
use ecg_lang::{LangError, Session};

use super::{Explorer, MOST_QUEUED, Unit};
use crate::compose::Yield;
use crate::dictionary::pick;
use crate::rules;
use crate::shrink::{nodes, replaced};

/// A case with this many steps gets no more.
const LONGEST: usize = 7;

impl Explorer<'_> {
    fn unit_of(&self, case: &Case) -> Option<usize> {
        let target = self.index.target_of(case)?;
        self.units.iter().position(|unit| unit.targets.contains(&target))
    }

    /// Runs a case that another search found. With `aimed`, its targets get most of the time from now on.
    pub fn offer(&mut self, case: &Case, aimed: bool) {
        let Some(at) = self.unit_of(case).filter(|_| self.index.knows(case)) else { return };
        let unit = &mut self.units[at];
        unit.aimed |= aimed;
        if unit.queue.len() < MOST_QUEUED {
            unit.queue.push_front(case.clone());
        }
    }

    /// The corpus, without its first `known` cases.
    pub fn corpus_after(&self, known: usize) -> impl Iterator<Item = &Case> {
        self.entries.iter().skip(known).map(|entry| &entry.case)
    }

    pub fn under_rules(&mut self, case: &Case) -> Vec<Case> {
        self.rules_for(case).iter().filter_map(|rule| rules::derive(self.index, rule, case)).collect()
    }

    pub fn was_costly(&mut self, case: &Case) {
        self.generator.ceilings.was_costly(self.index, case);
    }

    /// About `count` cases, half of them near `bases`. `constants` are tried in place of their values.
    pub fn sample(&mut self, count: usize, bases: &[&Case], constants: &[Value]) -> Vec<Case> {
        let aimed: Vec<usize> = (0..self.units.len()).filter(|at| self.units[*at].aimed).collect();
        let mut cases = Vec::with_capacity(count);
        let run = (count / self.units.len().max(1)).clamp(1, 8);
        for _ in 0..count.div_ceil(run) {
            let rng = &mut self.generator.rng;
            let base = rng.choice(bases).copied().filter(|it| rng.bool() && self.index.knows(it));
            let Some(any) = rng.choice(0..self.units.len()) else { break };
            let favoured = rng.choice(&aimed).copied().filter(|_| rng.u8(..4) > 0);
            let at = base.and_then(|base| self.unit_of(base)).or(favoured).unwrap_or(any);
            let mut unit = std::mem::replace(&mut self.units[at], Unit::new(Vec::new()));
            std::mem::swap(&mut unit.dictionary, &mut self.generator.local);
            self.generator.boldness = unit.boldness;
            for _ in 0..run {
                let target = *pick(&mut self.generator.rng, &unit.targets);
                let case = match base {
                    Some(base) => self.near(base, target, constants),
                    None if self.wants(target, crate::Effort::Cases(u64::MAX)) == 0 => None,
                    None => self.case_for(target, &unit),
                };
                cases.extend(case.filter(|it| self.generator.allows(it)).map(|it| self.under_a_rule(it)));
            }
            std::mem::swap(&mut unit.dictionary, &mut self.generator.local);
            self.units[at] = unit;
        }
        cases
    }

    fn near(&mut self, base: &Case, target: usize, constants: &[Value]) -> Option<Case> {
        let other = match self.generator.rng.u8(..8) {
            // What a call did to an object may show only through another member.
            0..=1 => {
                let member = self.index.signature(self.index.catalog.targets[target])?;
                let last = self.index.signature_of(base.steps.last()?)?;
                let made = last.owner.filter(|_| last.receiver.is_none()).map(Yield::Instance);
                self.generator.continue_with(base, made, member)
            }
            2 => self.with_a_constant(base, constants),
            3 => self.echoed(base),
            _ => None,
        };
        other.or_else(|| Some(self.generator.neighbour(base)))
    }

    /// The heart of one text in place of another, since a pattern and its subject must agree to get far.
    fn echoed(&mut self, base: &Case) -> Option<Case> {
        let case = if self.generator.rng.bool() { self.generator.neighbour(base) } else { base.clone() };
        let texts = nodes(&case).into_iter().enumerate();
        let texts: Vec<(usize, &String)> =
            texts.filter_map(|(at, it)| if let Value::Text(text) = it { Some((at, text)) } else { None }).collect();
        let (from, text) = *self.generator.rng.choice(&texts)?;
        let others: Vec<usize> = texts.iter().map(|it| it.0).filter(|at| *at != from).collect();
        let heart = Value::text(text.trim_matches(|it: char| !it.is_alphanumeric()));
        Some(replaced(&case, self.generator.rng.choice(others)?, heart))
    }

    fn with_a_constant(&mut self, base: &Case, constants: &[Value]) -> Option<Case> {
        let constant = self.generator.rng.choice(constants)?.clone();
        let is_like = |node: &&Value| {
            std::mem::discriminant(*node) == std::mem::discriminant(&constant)
                || node.as_number().is_some() && constant.as_number().is_some()
        };
        let like: Vec<&Value> = nodes(base).into_iter().filter(is_like).collect();
        let seen = self.generator.rng.choice(like)?.clone();
        let is_part = matches!(constant, Value::Text(_)) && self.generator.rng.bool();
        let wanted = if is_part { Wanted::Part(constant) } else { Wanted::Value(constant) };
        let cases = self.generator.apply(base, &Hint { seen, wanted });
        self.generator.rng.choice(cases)
    }

    /// What running `bases` suggests: cases right on the boundaries of their comparisons, and cases that go on to look
    /// into their objects. Some of the corpus is looked into too, since a change may lie a step beyond a target.
    pub fn around(&mut self, session: &mut dyn Session, bases: &[&Case], most: usize) -> Result<Vec<Case>, LangError> {
        let giving: Vec<&Case> = self.entries.iter().filter(|it| it.gives.is_some()).map(|it| &it.case).collect();
        let others: Vec<Case> = (0..2).filter_map(|_| self.generator.rng.choice(&giving).copied().cloned()).collect();
        let bases: Vec<&Case> = bases.iter().copied().chain(&others).collect();
        let (mut boundaries, mut longer) = (Vec::new(), Vec::new());
        for (base, observation) in bases.iter().zip(session.trace(&bases)?) {
            boundaries.extend(observation.hints.iter().flat_map(|hint| self.generator.apply(base, hint)));
            if observation.returned().is_some() && base.steps.len() < LONGEST {
                longer.extend(self.continued(base, &observation));
            }
        }
        for cases in [&mut boundaries, &mut longer] {
            cases.retain(|case| self.generator.allows(case));
            self.generator.rng.shuffle(cases);
            cases.truncate(most);
        }
        boundaries.append(&mut longer);
        Ok(boundaries)
    }

    /// One case for each member of each object that a step gave.
    fn continued(&mut self, base: &Case, observation: &Observation) -> Vec<Case> {
        let mut cases = Vec::new();
        for (at, outcome) in observation.outcomes.iter().enumerate().take(base.steps.len()) {
            let Outcome::Returned(Value::Object(object)) = outcome else { continue };
            let class = [&object.class].into_iter().chain(&object.ancestors).find_map(|it| self.index.class(*it));
            let members = class.into_iter().flat_map(|it| &it.members).filter_map(|it| self.index.signature(*it));
            for member in members.filter(|it| it.receiver.is_some() && !matches!(it.action, Action::Check(_))) {
                let mut case = base.clone();
                case.steps.push(self.generator.step(member, Some(Value::Result(at)), 0));
                if self.generator.rng.bool() {
                    let last = case.steps.len() - 1;
                    self.generator.borrow(&mut case, last);
                }
                cases.push(case);
            }
        }
        cases
    }
}
