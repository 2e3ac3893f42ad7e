//! Which cases a unit's next batch holds.

use std::sync::Arc;

use ecg_evidence::{Action, Case, Operation, Rule};

use super::{Explorer, Unit};
use crate::compose::Yield;
use crate::dictionary::pick;
use crate::rules;
use crate::schedule::Effort;

impl Explorer<'_> {
    /// The cases, and the target of each. Targets for which no case could be made come last.
    pub(super) fn batch(&mut self, unit: &mut Unit, effort: Effort) -> (Vec<Case>, Vec<usize>) {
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
                    let idle = |at: usize| {
                        let state = &self.targets[wanted[at].0];
                        (state.is_backstage, state.spent.idle_cases)
                    };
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

    pub(super) fn rules_for(&mut self, case: &Case) -> Arc<[Rule]> {
        let Some(last) = case.steps.last().and_then(|last| self.index.signature_of(last)) else {
            return Arc::default();
        };
        self.rules.entry(last.symbol).or_insert_with(|| rules::offered(self.index, last).into()).clone()
    }

    /// Now and then, the case with a rule's checks on it.
    pub(super) fn under_a_rule(&mut self, case: Case) -> Case {
        if self.generator.rng.u8(..3) > 0 {
            return case;
        }
        if let Some(emptying) = rules::stores::Emptying::after(self.index, &case)
            && self.generator.rng.bool()
        {
            return self.generator.rng.choice(&emptying.walks).map_or_else(|| case.clone(), |walk| emptying.case(walk));
        }
        let rules = self.rules_for(&case);
        self.generator.rng.choice(&*rules).and_then(|rule| rules::derive(self.index, rule, &case)).unwrap_or(case)
    }

    pub(super) fn case_for(&mut self, target: usize, unit: &Unit) -> Option<Case> {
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
        // Each state that a server was seen in is a place to go on from.
        if roll < 9 && signature.receiver.is_some() && self.index.server_of(signature).is_some() {
            let lenders = &self.targets[*pick(&mut self.generator.rng, &unit.targets)].entries;
            let lender = self.generator.rng.choice(lenders).map(|at| &self.entries[*at]).filter(|it| it.returned);
            if let Some(case) = lender.and_then(|lender| self.generator.converse(&lender.case, signature)) {
                return Some(case);
            }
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
}
