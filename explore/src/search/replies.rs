//! Learns the answers that a target needs from how it reads them.
//!
//! A key deeper in `body["a"]["b"]` reaches no new probe, so this is a small search of its own, on traced cases.

use std::collections::BinaryHeap;
use std::hash::BuildHasher;

use ecg_evidence::{Case, Observation, Oracle, Reply, Value};
use ecg_lang::{LangError, Session};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{Explorer, Unit};
use crate::{Judgement, judge, outside};

/// Traced cases, from one batch and for one target in all.
const MOST_AT_ONCE: usize = 250;
const MOST_IN_ALL: usize = 1200;

#[derive(Default)]
pub struct Lessons {
    states: FxHashSet<u64>,
    tried: FxHashSet<Case>,
    spent: FxHashMap<usize, usize>,
}

impl Explorer<'_> {
    /// Returns whether any of it was news.
    pub(super) fn learn_replies(
        &mut self,
        unit: &mut Unit,
        session: &mut dyn Session,
        mut arrived: Vec<(Case, Observation)>,
    ) -> Result<bool, LangError> {
        let (mut open, mut waiting, mut news) = (Vec::new(), BinaryHeap::new(), false);
        let mut spent = FxHashMap::<usize, usize>::default();
        loop {
            for (case, observation) in arrived.drain(..).filter(|(_, it)| !it.outside.is_empty()) {
                let Some(target) = self.index.target_of(&case) else { continue };
                let failure = observation.failure().map(|it| (it.class, it.frames.last().map(|it| it.location.line)));
                // A message names the type that was wrong, but may also hold the arguments.
                let message = observation.failure().filter(|_| !case.replies().is_empty()).map(|it| &it.message);
                let state = (target, &observation.probes, failure, message, outside::sought(&case, &observation));
                if self.lessons.states.insert(FxBuildHasher.hash_one(&state)) {
                    let mut keys = 0;
                    let bodies = case.replies().iter().filter_map(Reply::body);
                    bodies.for_each(|it| it.walk(&mut |it| keys += if let Value::Map(it) = it { it.len() } else { 0 }));
                    let is_healthy = case.replies().iter().all(Reply::is_success);
                    let reads_on = observation.returned().is_some() || !state.4.is_empty();
                    let rank = (is_healthy, reads_on, keys, observation.probes.len());
                    waiting.push((rank, std::cmp::Reverse(open.len())));
                    open.push((target, case, observation));
                }
            }
            let Some((_, std::cmp::Reverse(at))) = waiting.pop() else { return Ok(news) };
            let (target, case, observation) = &open[at];
            let (now, ever) = (spent.entry(*target).or_default(), self.lessons.spent.entry(*target).or_default());
            if *now >= MOST_AT_ONCE || *ever >= MOST_IN_ALL {
                continue;
            }
            let mut cases = self.generator.better_answered(case, observation);
            if case.replies().is_empty() || observation.returned().is_some() {
                cases.extend(outside::mishaps(case, observation));
            }
            cases.retain(|case| self.lessons.tried.insert(case.clone()));
            *now += cases.len();
            *ever += cases.len();
            let observations = session.trace(&cases.iter().collect::<Vec<_>>())?;
            for (case, observation) in cases.into_iter().zip(observations) {
                let judgement = judge(self.index, &case, &observation);
                news |= self.admit(unit, &case, &observation, &judgement);
                match judgement {
                    Judgement::Breach(it) if it.cause.oracle != Oracle::Hang => self.report(*it, &observation, &[]),
                    _ => {}
                }
                arrived.push((case, observation));
            }
        }
    }
}
