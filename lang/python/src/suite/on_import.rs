//! Mutants that act on import, which no switch in a warm process can stand for.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::kill::Way;
use super::{PythonSuite, SHARED};
use ecg_lang::{Attack, LangError};

/// An id without its parameters.
fn stem(id: &str) -> &str {
    id.split('[').next().unwrap_or(id)
}

impl PythonSuite<'_> {
    /// Imports the project a second time, and gives those of `tests` that can run there. Nothing, if it fails.
    fn reimport(&mut self, mutated: &Value, tests: &[usize]) -> Result<Option<Vec<(usize, usize)>>, LangError> {
        // Where tests have run before, their libraries are loaded and their patterns compiled.
        if self.collected.warm && !(self.mutation.shared && self.depth() >= SHARED) {
            self.fresh()?;
            let there: Vec<_> = tests.iter().filter_map(|test| Some((*test, self.collected.at[*test]?))).collect();
            let (red, end) = self.meet(&Value::Null, &there, 1, Way::Alone)?;
            self.mutation.shared = self.collected.warm && red.is_empty() && end.is_ok();
        }
        if self.mutation.shared && self.collected.warm {
            self.fork(SHARED)?;
        } else {
            self.fresh()?;
        }
        let (_, able) = self.here::<Value, Option<HashSet<usize>>>(json!({"step": "reimport", "mutated": mutated}))?;
        let there = tests.iter().filter_map(|test| Some((*test, self.collected.at[*test]?)));
        Ok(able.ok().flatten().map(|able| there.filter(|(_, at)| able.contains(at)).collect()))
    }

    /// Nothing, if tests that must be collected anew could change the answer.
    pub(super) fn reimported(
        &mut self,
        attack: &Attack,
        mutated: &Value,
        most: usize,
    ) -> Result<Option<Vec<usize>>, LangError> {
        if self.mutation.rebound.is_none() {
            let there = self.reimport(&Value::Null, &self.green())?.unwrap_or_default();
            let (red, end) = self.meet(&Value::Null, &there, there.len(), Way::Alone)?;
            let passed = there.iter().map(|(test, _)| *test).filter(|test| end.is_ok() && !red.contains(test));
            self.mutation.rebound = Some(passed.collect());
        }
        let is_able = |test: &usize| self.mutation.rebound.as_ref().is_some_and(|able| able.contains(test));
        let tests: Vec<usize> =
            attack.tests.iter().copied().filter(is_able).filter(|it| !self.mutation.fussy.contains(it)).collect();
        if tests.is_empty() {
            return Ok(None);
        }
        let Some(there) = self.reimport(mutated, &tests)? else {
            return Ok(Some(attack.tests.iter().copied().take(most).collect()));
        };
        let killers = self.meet(&Value::Null, &there, most, Way::Alone)?.0;
        Ok((!killers.is_empty() || there.len() == attack.tests.len()).then_some(killers))
    }

    /// Collects the tests anew, with the mutant in its file.
    pub(super) fn recollected(
        &mut self,
        attack: &Attack,
        mutated: Value,
        most: usize,
    ) -> Result<Vec<usize>, LangError> {
        let attempt = self.collect(mutated)?;
        let is_new = |(id, _): &(String, String)| !self.collection.broken.iter().any(|(known, _)| known == id);
        let ids = match attempt.found {
            Ok(found) if !attempt.broken.iter().any(is_new) => found.ids,
            _ => return Ok(attack.tests.iter().copied().take(most).collect()),
        };
        let numbers = self.numbers(&ids);
        let is_easy = !attack.tests.iter().any(|test| self.mutation.fussy.contains(test));
        let tests = if is_easy { attack.tests.to_vec() } else { self.green() };
        let mut there: Vec<_> = tests.iter().filter_map(|test| Some((*test, numbers[*test]?))).collect();
        // The mutant may have changed a test's parameters, and so its id.
        let known: HashSet<&String> = self.collected.ids.iter().collect();
        for (at, id) in ids.iter().enumerate().filter(|(_, id)| !known.contains(id)) {
            let kin = tests.iter().filter(|test| stem(&self.collection.tests[**test].id) == stem(id));
            there.extend(kin.min_by_key(|test| numbers[**test].is_some()).map(|test| (*test, at)));
        }
        let mut killers = self.meet(&Value::Null, &there, most, if is_easy { Way::Alone } else { Way::Faithful })?.0;
        let mut seen = HashSet::new();
        killers.retain(|test| seen.insert(*test));
        Ok(killers)
    }
}
