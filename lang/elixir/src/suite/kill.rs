//! Mutants against tests. Most are switched on in the running VM. One that is in a guard, a pattern or an attribute
//! has its file compiled, and one that the start of the project reaches has the project start again.

use std::sync::Arc;
use std::time::Duration;

use ecg_evidence::Mutant;
use ecg_lang::{Attack, LangError, TestEnd};

use super::{Bout, ExUnit};
use crate::instrument::{self, Switching};
use crate::source::Source;
use crate::vm::Unit;

/// A mutant's file, with the number that switches it on or else the unit that holds it.
pub(super) struct Switched {
    source: Arc<Source>,
    number: u32,
    unit: Option<Unit>,
}

impl ExUnit<'_> {
    /// None if the mutant does not compile. That is the compiler's catch, and no test's.
    pub(super) fn switch(&mut self, mutant: &Mutant) -> Result<Option<Switched>, LangError> {
        let unknown = || LangError::Worker(format!("no mutant {} was offered", mutant.id));
        let source = self.probed.iter().find(|it| it.path == mutant.location.path).ok_or_else(unknown)?.clone();
        Ok(match instrument::switching(&source, &mutant.id).ok_or_else(unknown)? {
            Switching::Number(number) => Some(Switched { source, number, unit: None }),
            Switching::Text(text) => {
                self.ready(&[])?.map_err(LangError::Worker)?;
                self.compile(&source, &text)?.map(|unit| Switched { source, number: 0, unit: Some(unit) })
            }
        })
    }

    /// A test that needs others before it fails under any mutant, which proves nothing.
    fn stands_alone(&mut self, test: usize) -> Result<bool, LangError> {
        if !self.passes_alone.contains_key(&test) {
            let passes = self.run_all(&[test])?[0].end == TestEnd::Passed;
            self.passes_alone.insert(test, passes);
        }
        Ok(self.passes_alone[&test])
    }

    pub(super) fn attack(&mut self, &Attack { mutant, tests }: &Attack, most: usize) -> Result<Vec<usize>, LangError> {
        if tests.is_empty() {
            return Ok(Vec::new());
        }
        let Some(Switched { source, number, unit }) = self.switch(mutant)? else { return Ok(Vec::new()) };
        let costs = || tests.iter().filter_map(|test| self.costs.get(test));
        let is_at_start = |probe: &u32| self.collection.probes.binary_search(probe).is_ok();
        // A running server may hold functions of the code that a unit replaces.
        let is_running = || source.instrumented().functions.iter().any(|it| is_at_start(&it.entry));
        let bout = Bout {
            mutant: number,
            is_fresh: is_at_start(&mutant.probe) || unit.is_some() && is_running(),
            fuel: Some(10 * costs().map(|cost| cost.0).max().unwrap_or(0) + 100_000),
            limit: 10 * costs().map(|cost| cost.1).max().unwrap_or_default() + Duration::from_secs(1),
            // What a failure leaves behind must not be held against the next test.
            most: 1,
        };
        let (mut killers, mut rest) = (Vec::new(), tests);
        while killers.len() < most && !rest.is_empty() {
            let ran = self.meet(rest, bout, unit.as_ref().map(|unit| (source.path.as_str(), unit)))?;
            let (met, later) = rest.split_at(ran.len());
            for (test, ran) in met.iter().zip(ran) {
                if ran.end.is_red() && self.stands_alone(*test)? {
                    killers.push(*test);
                }
            }
            rest = later;
        }
        Ok(killers)
    }
}
