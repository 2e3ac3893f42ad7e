//! Users' invariants. One that a case broke stays broken in shared state, so only the case that turned it is blamed.

use ecg_evidence::{Case, Expectation, Observation, Oracle, Outcome};
use ecg_lang::{Invariant, LangError};

use super::bodies::succeeded;
use super::requests::{checked, is_write, joined, operation};
use super::trial::{Trial, Tried};

/// Each replays the history, so a break that cannot be traced must not take the whole budget.
const MOST_INQUESTS: u32 = 4;
const LONGEST_CASE: usize = 60;

/// The case, and then the check of an invariant.
pub fn followed_by(case: &Case, invariant: &Invariant) -> Case {
    let variables = invariant.reads.iter().enumerate().map(|(at, (name, _))| (*name, case.steps.len() + at)).collect();
    let holds = Expectation::Holds { name: invariant.name.clone(), rule: invariant.rule.clone(), variables };
    checked(&joined(&case.steps, invariant.reads.iter().map(|(_, read)| read.clone())), holds)
}

impl Trial<'_> {
    /// The first invariant that does not hold now.
    pub fn broken(&mut self) -> Tried<Option<Invariant>> {
        let api = self.api.clone();
        for invariant in &api.cast().invariants {
            if !self.record.retired.contains(&invariant.name) && self.is_broken(invariant)? {
                return Ok(Some(invariant.clone()));
            }
        }
        Ok(None)
    }

    fn is_broken(&mut self, invariant: &Invariant) -> Tried<bool> {
        let seen: Observation = self.run(&followed_by(&Case::default(), invariant))?;
        Ok(matches!(seen.end(), Outcome::Broken(_)) && (0..invariant.reads.len()).all(|at| succeeded(&seen, at)))
    }

    /// An invariant that cannot be evaluated would pass for one that holds.
    pub fn vet_invariants(&mut self) -> Tried {
        for invariant in &self.api.clone().cast().invariants {
            let case = followed_by(&Case::default(), invariant);
            if self.run(&case)?.failure().is_none() {
                continue;
            }
            self.reset()?;
            if let Some(failure) = self.run(&case)?.failure() {
                let hint = Some("correct `holds` in ecg.ron, so that it is true or false of the seed data".to_owned());
                return Err(LangError::Usage { message: failure.message.clone(), hint });
            }
        }
        Ok(())
    }

    /// Looks at what the search left behind. Afterwards every invariant holds, or is retired.
    pub fn watch(&mut self) -> Tried {
        while let Some(invariant) = self.broken()? {
            let history = std::mem::take(&mut self.record.history);
            self.reset()?;
            if self.is_broken(&invariant)? {
                self.blame(&Case::default(), &invariant)?;
                self.record.retired.push(invariant.name);
            } else if self.record.inquests < MOST_INQUESTS && !history.is_empty() {
                self.record.inquests += 1;
                self.inquest(&history, &invariant)?;
                self.reset()?;
            } else {
                break;
            }
        }
        Ok(())
    }

    fn inquest(&mut self, history: &[Case], invariant: &Invariant) -> Tried {
        for (at, case) in history.iter().enumerate() {
            self.run(case)?;
            if !self.is_broken(invariant)? {
                continue;
            }
            let chain = |cases: &mut dyn Iterator<Item = &Case>| {
                let mut chain = Case::default();
                cases.for_each(|it| chain.append(it.clone()));
                chain
            };
            let repeated = chain(&mut std::iter::repeat_n(case, 8));
            for suspect in [case.clone(), repeated, chain(&mut history[..=at].iter())] {
                if suspect.steps.len() <= LONGEST_CASE && self.blame(&suspect, invariant)? {
                    break;
                }
            }
            break;
        }
        Ok(())
    }

    /// Reports the write that turns an invariant in a sequence without races or faults, and retires the invariant.
    pub fn blame(&mut self, case: &Case, invariant: &Invariant) -> Tried<bool> {
        let prefix = |end: usize| followed_by(&joined(&case.steps[..end], []), invariant);
        let ends: Vec<usize> = (1..=case.steps.len()).filter(|end| is_write(&case.steps[end - 1])).collect();
        let (mut low, mut high) = (0, ends.len().saturating_sub(1));
        while low < high {
            let middle = (low + high) / 2;
            self.reset()?;
            match self.run(&prefix(ends[middle]))?.end() {
                Outcome::Broken(_) => high = middle,
                _ => low = middle + 1,
            }
        }
        let end = ends.get(high).copied().unwrap_or_default();
        let case = prefix(end);
        let Some(target) = operation(&case.steps[end.saturating_sub(1)]) else { return Ok(false) };
        let is_confirmed = self.confirm(Oracle::Invariant, target, &invariant.name, case)?;
        if is_confirmed {
            self.record.retired.push(invariant.name.clone());
        }
        Ok(is_confirmed)
    }
}
