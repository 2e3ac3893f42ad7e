//! A case with what was seen of it, and what is to be asserted.

use ecg_evidence::{Access, Case, Expect, Fact, Observation, Outcome, Step, Subject, Value};

/// What is left of a fact's path, and what it expects there.
pub type Remainder<'a> = (&'a [Access], &'a Expect);

#[derive(Clone, Copy)]
pub struct Script<'a> {
    pub case: &'a Case,
    pub observation: &'a Observation,
    pub facts: &'a [Fact],
}

impl<'a> Script<'a> {
    pub fn last(self) -> usize {
        self.case.steps.len().saturating_sub(1)
    }

    pub fn seen(self, step: usize) -> Option<&'a Value> {
        if let Some(Outcome::Returned(value)) = self.observation.outcomes.get(step) { Some(value) } else { None }
    }

    /// Whether the last step returned an iterator, and the case ended badly while that was consumed.
    pub fn ends_in_iteration(self) -> bool {
        self.observation.outcomes.len() > self.case.steps.len()
    }

    pub fn is_endless(self) -> bool {
        matches!(self.observation.end(), Outcome::OutOfFuel { yielding: true, .. })
    }

    pub fn about(self, subject: Subject) -> Vec<Remainder<'a>> {
        let facts =
            self.facts.iter().filter(|fact| fact.subject == subject && !matches!(fact.expect, Expect::Raises(_)));
        facts.map(|fact| (fact.path.as_slice(), &fact.expect)).collect()
    }

    pub fn uses(self, step: usize, from: usize) -> usize {
        let mut uses = 0;
        for value in self.case.steps.iter().skip(from).flat_map(Step::values) {
            value.walk(&mut |inner| uses += usize::from(*inner == Value::Result(step)));
        }
        uses
    }
}
