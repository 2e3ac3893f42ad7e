//! Sharing an arena's work with further copies of its suite, once there is enough to repay their start.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use ecg_evidence::Mutant;
use ecg_lang::{LangError, Suite};

/// By id. Each suite numbers their probes in its own way.
pub type Mutants = BTreeMap<String, Mutant>;

pub struct Crew<'c, 'a> {
    pub jobs: usize,
    /// What it took to make the first suite ready.
    pub set_up: Duration,
    /// Another suite in the same state, unless it turns out otherwise.
    pub copy: &'c (dyn Fn() -> Option<Box<dyn Suite + 'a>> + Sync),
}

impl Crew<'_, '_> {
    /// One result for each batch, in their order.
    pub fn share<I: Sync, T: Send>(
        &self,
        (suite, mutants): (&mut dyn Suite, &Mutants),
        batches: &[I],
        work: impl Fn(&mut dyn Suite, &Mutants, &I) -> Result<T, LangError> + Sync,
    ) -> Result<Vec<T>, LangError> {
        let next = AtomicUsize::new(0);
        let step = |suite: &mut dyn Suite, mutants: &Mutants| {
            let at = next.fetch_add(1, Ordering::Relaxed);
            let result = work(suite, mutants, batches.get(at)?);
            if result.is_err() {
                next.store(batches.len(), Ordering::Relaxed);
            }
            Some((at, result))
        };
        let help = || {
            let Some(mut suite) = (self.copy)() else { return Vec::new() };
            let mutants = suite.functions().into_iter().flat_map(|it| it.mutants).map(|it| (it.id.clone(), it));
            let mutants = mutants.collect();
            std::iter::from_fn(|| step(&mut *suite, &mutants)).collect()
        };
        let mut done = thread::scope(|scope| {
            let (started, mut done, mut helpers) = (Instant::now(), Vec::new(), Vec::new());
            while let Some(result) = step(suite, mutants) {
                done.push(result);
                let waiting = batches.len().saturating_sub(next.load(Ordering::Relaxed));
                let left = started.elapsed().mul_f64(waiting as f64 / done.len() as f64);
                let repaid = left.div_duration_f64(2 * self.set_up) as usize;
                while helpers.len() < repaid.min(waiting).min(self.jobs.saturating_sub(1)) {
                    helpers.push(scope.spawn(help));
                }
            }
            done.extend(helpers.into_iter().flat_map(crate::joined));
            done
        });
        done.sort_by_key(|(at, _)| *at);
        done.into_iter().map(|(_, result)| result).collect()
    }
}
