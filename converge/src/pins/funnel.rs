//! Counts how far the candidates for pins got.

use ecg_evidence::Funnel;
use rustc_hash::FxHashSet;

use super::cover::Goal;
use super::pool::Pool;

/// The sets hold candidates, by their place in the pool.
#[derive(Default)]
pub struct Passage {
    /// Cases that never joined the pool, because they had side effects or did not end.
    pub failed: usize,
    pub examined: FxHashSet<usize>,
    pub ran: FxHashSet<usize>,
    pub unsteady: FxHashSet<usize>,
    /// `None` until the rewritten source has been tried.
    pub over_bound: Option<usize>,
    /// Steady ones that only lost their place to better ones.
    pub spare: FxHashSet<usize>,
}

impl Pool<'_> {
    /// The steady candidates that reach or kill something that no cheaper one does.
    pub fn strong(&self) -> Vec<usize> {
        let mut kills = vec![Vec::new(); self.candidates.len()];
        for quarry in 0..self.quarries.len() {
            self.killers(quarry).for_each(|at| kills[at].push(Goal::Kill(quarry)));
        }
        let mut steady: Vec<usize> = (0..kills.len()).filter(|at| self.candidates[*at].facts().is_some()).collect();
        steady.sort_by_key(|at| self.candidates[*at].cost);
        let mut covered = FxHashSet::default();
        steady.retain(|at| {
            self.goals_of(*at).chain(kills[*at].clone()).fold(false, |new, goal| covered.insert(goal) | new)
        });
        steady
    }

    pub fn funnel(&self, kept: &[usize]) -> Funnel {
        let Passage { failed, examined, ran, unsteady, over_bound, spare } = &self.passage;
        let stable = ran.difference(unsteady).count();
        let strong: FxHashSet<usize> = self.strong().into_iter().chain(spare.iter().chain(kept).copied()).collect();
        Funnel {
            candidates: failed + examined.len(),
            ran: ran.len(),
            stable,
            not_over_bound: over_bound.map_or(0, |dropped| stable.saturating_sub(dropped)),
            not_rewritten: if over_bound.is_some() { 0 } else { stable },
            added_strength: strong.len(),
            kept: kept.len(),
        }
    }
}
