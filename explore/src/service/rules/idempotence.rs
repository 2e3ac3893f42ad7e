//! A repeated PUT, DELETE or keyed delivery changes nothing more.

use ecg_evidence::{Case, Expectation, Observation, Oracle, Step, Symbol};
use serde_json::Value as Json;

use super::base::Base;
use super::bodies::{body, differences, is_bookkeeping, succeeded};
use super::requests::*;
use super::trial::{Trial, Tried};

const MOST_READS: usize = 24;

impl Trial<'_> {
    pub fn idempotence(&mut self, base: &Base) -> Tried {
        let at = base.at();
        let Some(case) = self.repeatable(base) else { return Ok(()) };
        let reads = self.witnesses(&case);
        if self.second_effect(&case, &reads)?.is_none() {
            return Ok(());
        }
        // Places in lists are different in shared state.
        self.reset()?;
        let Some((read, pointers)) = self.second_effect(&case, &reads)? else {
            self.is_unsettled = true;
            return Ok(());
        };
        let case = joined(&case.steps, [read.clone(), case.steps[at].clone(), read]);
        let case = checked(&case, Expectation::Same(at + 1, at + 3, pointers));
        self.confirm(Oracle::Idempotence, base.target, "repeated", case).map(drop)
    }

    /// A fresh sequence, if its last request promises to be idempotent.
    fn repeatable(&mut self, base: &Base) -> Option<Case> {
        let mut case = self.fresh(base);
        let last = case.steps.last_mut().filter(|it| is_write(it))?;
        if !matches!(method(last), "PUT" | "DELETE") {
            *last = self.keyed(last)?;
        }
        Some(case)
    }

    /// The reads that may show what the last request did, to whichever user.
    fn witnesses(&self, case: &Case) -> Vec<Step> {
        let mut reads: Vec<Step> = case.steps.iter().rev().filter_map(|it| self.reader(it)).collect();
        let own = case.steps.last().and_then(|it| sending(it).identity);
        let others = self.api.cast().identities.iter().map(|it| Some(it.name));
        for view in [own].into_iter().chain(others).flat_map(|identity| self.views(identity)) {
            if !reads.contains(&view) {
                reads.push(view);
            }
        }
        reads.retain(|it| !is_bookkeeping(template(it)));
        reads.truncate(MOST_READS);
        reads
    }

    /// A read with the amounts and lists in it that each of two deliveries changed, and that are steady otherwise.
    fn second_effect(&mut self, case: &Case, reads: &[Step]) -> Tried<Option<(Step, Vec<String>)>> {
        let (at, count) = (case.steps.len() - 1, reads.len());
        let write = &case.steps[at..];
        let probe = Case { steps: [&case.steps[..at], reads, write, reads, reads, write, reads, reads].concat() };
        let Some(seen) = self.attempt(&probe, at)?.filter(|it| succeeded(it, at + count)) else { return Ok(None) };
        let starts = [0, count + 1, 2 * count + 1, 3 * count + 2, 4 * count + 2];
        Ok(reads.iter().enumerate().find_map(|(place, read)| {
            let places = starts.map(|start| at + start + place);
            let [before, once, still, twice, later] = places.map(|it| body(&seen, it));
            let mut pointers = differences(&still, &twice);
            pointers.retain(|it| {
                let is_steady = once.pointer(it) == still.pointer(it) && twice.pointer(it) == later.pointer(it);
                let is_amount = matches!(twice.pointer(it), Some(Json::Number(_) | Json::Array(_)));
                is_steady && is_amount && before.pointer(it) != once.pointer(it) && !is_bookkeeping(it)
            });
            pointers.truncate(3);
            (places[1..].iter().all(|it| succeeded(&seen, *it)) && !pointers.is_empty())
                .then(|| (read.clone(), pointers))
        }))
    }
}

/// Whether nothing but the repeat of a request to the target lies between two like reads.
pub fn is_repeat(target: Symbol, case: &Case, observation: &Observation, first: usize, second: usize) -> bool {
    let Some([read, repeat, again]) = case.steps.get(first..=second) else { return false };
    read == again
        && operation(repeat) == Some(target)
        && succeeded(observation, first)
        && succeeded(observation, second)
        && (0..first).any(|at| case.steps[at] == *repeat && succeeded(observation, at))
        && (matches!(method(repeat), "PUT" | "DELETE")
            || slots(&mut repeat.clone()).iter().any(|it| is_key_name(&it.0)))
}

fn is_key_name(name: &str) -> bool {
    mentions(name, &["idempotency", "event", "delivery", "message"])
}
