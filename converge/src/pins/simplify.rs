//! Shrinks all the chosen cases side by side, each keeping the branches and the kills that it was chosen for.

use ecg_evidence::Case;
use ecg_explore::{Generator, simpler};
use ecg_lang::{LangError, Switch, Trial};
use rustc_hash::FxHashSet;

use super::cover::Goal;
use super::pool::{Candidate, Origin, Pool};
use crate::budget::Budget;
use crate::worlds::Worlds;

const MOST_ROUNDS: usize = 40;
const EACH_ROUND: usize = 40;

struct Shrinking {
    goals: Vec<Goal>,
    from: usize,
    best: Option<Candidate>,
    tried: FxHashSet<Case>,
    /// This round's.
    offers: Vec<Candidate>,
}

impl Pool<'_> {
    pub fn simplify(
        &mut self,
        worlds: &mut Worlds,
        generator: &mut Generator,
        budget: Budget,
    ) -> Result<(), LangError> {
        let chosen = self.choose().into_iter().filter(|(at, _)| self.candidates[*at].origin == Origin::Search);
        let mut all: Vec<Shrinking> = chosen
            .map(|(from, goals)| Shrinking { goals, from, best: None, tried: FxHashSet::default(), offers: Vec::new() })
            .collect();
        // The heaviest are the ugliest, so they go first in case the time runs out.
        all.sort_by_key(|it| std::cmp::Reverse(self.candidates[it.from].cost));
        let rounds = budget.share(0.8);
        for _ in 0..MOST_ROUNDS {
            if !rounds.lasts() || !self.offer(worlds, generator, &mut all)? {
                break;
            }
            for one in all.iter_mut().take_while(|_| rounds.lasts()) {
                self.keep_best(worlds, one)?;
            }
        }
        let mut found = Vec::new();
        for Shrinking { goals, best, .. } in all {
            let Some(best) = best else { continue };
            let at = self.keep(best);
            for goal in goals {
                if let Goal::Kill(quarry) = goal {
                    found.extend(self.differences(worlds, quarry, &[at], Switch::Shared, 1)?);
                }
            }
        }
        let simpler: Vec<usize> =
            (0..self.candidates.len()).filter(|at| self.candidates[*at].origin == Origin::Simplified).collect();
        self.vet(worlds, &simpler)?;
        self.credit(worlds, found)
    }

    /// Gives each case some simpler forms that end the same way and reach its branches. False if none is left.
    fn offer(
        &mut self,
        worlds: &mut Worlds,
        generator: &mut Generator,
        all: &mut [Shrinking],
    ) -> Result<bool, LangError> {
        let mut proposed: Vec<Vec<Case>> = Vec::new();
        for one in all.iter_mut() {
            let now = one.best.as_ref().unwrap_or(&self.candidates[one.from]);
            let mut cases: Vec<Case> =
                if one.goals.is_empty() { Vec::new() } else { simpler(self.module.index, &now.case) };
            cases.retain(|case| !one.tried.contains(case));
            // The boldest few, and a sample of the rest.
            let bold = cases.len().min(EACH_ROUND / 3);
            generator.rng().shuffle(&mut cases[bold..]);
            cases.truncate(EACH_ROUND);
            if !one.goals.is_empty() && one.tried.len() < 8 * EACH_ROUND {
                cases.extend(generator.mended(&now.case).into_iter().filter(|case| !one.tried.contains(case)));
            }
            if !one.goals.is_empty() {
                cases.extend(self.taste.tidier(&now.case).into_iter().filter(|case| !one.tried.contains(case)));
            }
            one.tried.extend(cases.iter().cloned());
            proposed.push(cases);
        }
        let weighed = self.weigh(worlds, proposed.iter().flatten(), Origin::Simplified)?;
        let by_case: rustc_hash::FxHashMap<&Case, &Candidate> = weighed.iter().map(|it| (&it.case, it)).collect();
        for (one, cases) in all.iter_mut().zip(&proposed) {
            let now = one.best.as_ref().unwrap_or(&self.candidates[one.from]);
            let serves = |it: &&Candidate| {
                let reaches = |goal: &Goal| match goal {
                    Goal::Probe(probe) => it.reaches(*probe),
                    Goal::Kill(quarry) => it.reaches(self.quarries[*quarry].mutant.probe),
                    Goal::Call(_) => true,
                };
                it.ending == now.ending
                    && it.target == now.target
                    && it.cost < now.cost
                    && one.goals.iter().all(reaches)
            };
            one.offers = cases.iter().filter_map(|case| by_case.get(case).copied()).filter(serves).cloned().collect();
            one.offers.sort_by_key(|it| it.cost);
        }
        Ok(proposed.iter().any(|cases| !cases.is_empty()))
    }

    fn keep_best(&self, worlds: &mut Worlds, one: &mut Shrinking) -> Result<(), LangError> {
        let mut offers: Vec<&Candidate> = one.offers.iter().collect();
        for at in 0..one.goals.len() {
            let Goal::Kill(quarry) = one.goals[at] else { continue };
            let trial = Trial { switch: Switch::Shared, most: offers.len(), observe: false };
            let before = offers.len();
            offers = self.differ(worlds, quarry, &offers, trial)?.into_iter().map(|(at, _)| offers[at]).collect();
            // The mutant that is hardest to keep goes first next time, and spares the others most of the work.
            if offers.len() < before {
                one.goals[..=at].rotate_right(1);
            }
        }
        if let Some(best) = offers.first() {
            one.best = Some((*best).clone());
        }
        Ok(())
    }
}
