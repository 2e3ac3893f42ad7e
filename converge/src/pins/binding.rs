//! Drops the facts that a harmless rewrite of the source breaks.

use ecg_evidence::{Case, Fact, Observation, Subject};
use ecg_lang::{Build, LangError, Run};

use super::pool::{Pool, Vetted};
use crate::budget::Budget;
use crate::worlds::{self, Worlds};

pub const OVER_BOUND: &str =
    "its results show only private names or the wording of errors, which may change harmlessly";

impl Pool<'_> {
    /// Every steady candidate is run, so that another can take the place of one that goes. Returns how many went.
    pub fn drop_over_bound(&mut self, worlds: &mut Worlds, budget: Budget) -> Result<usize, LangError> {
        let steady: Vec<usize> =
            (0..self.candidates.len()).filter(|at| self.candidates[*at].facts().is_some()).collect();
        if steady.is_empty() || !budget.affords(worlds.cost * 2) {
            return Ok(0);
        }
        let cases: Vec<&Case> = steady.iter().map(|at| &self.candidates[*at].case).collect();
        let Some(rewritten) = self.observe_rewritten(&cases)? else { return Ok(0) };
        let holds = |(at, seen): (&usize, &Observation)| {
            self.candidates[*at].facts().unwrap_or_default().iter().all(|fact| fact.holds(seen))
        };
        if steady.iter().zip(&rewritten).all(holds) {
            return Ok(0);
        }
        // In the same conditions and order, so that only the rewrite can be to blame.
        let original = worlds.plain(0)?.observe(&cases, Run::TOGETHER)?;
        let mut emptied = Vec::new();
        for ((at, rewritten), original) in steady.into_iter().zip(rewritten).zip(original) {
            let candidate = &mut self.candidates[at];
            let Vetted::Steady(_, facts) = &mut candidate.vetted else { continue };
            facts.retain(|fact| fact.holds(&rewritten) || !fact.holds(&original));
            if !facts.iter().any(|fact: &Fact| fact.subject == Subject::Result(candidate.case.steps.len() - 1)) {
                candidate.vetted = Vetted::Unfit;
                emptied.push(candidate.target);
            }
        }
        for target in &emptied {
            if !self.candidates.iter().any(|it| it.target == *target && it.facts().is_some()) {
                self.reasons[*target] = Some(OVER_BOUND);
            }
        }
        Ok(emptied.len())
    }

    /// Nothing if there is no rewrite, or if the rewritten module does not load.
    fn observe_rewritten(&self, cases: &[&Case]) -> Result<Option<Vec<Observation>>, LangError> {
        let (lab, selection) = (self.module.lab, self.module.selection);
        let (project, targets) = (lab.language.project(), std::slice::from_ref(selection));
        let overlay = project.rewrite(targets, &project.rewrites(targets));
        if overlay.is_empty() {
            return Ok(None);
        }
        let mut session = lab.language.start(lab.sandbox, &worlds::conditions(0), Build::Plain)?;
        session.give_up_at(lab.until());
        session.overlay(overlay);
        match session.load(selection) {
            Err(LangError::Blocked { .. }) => Ok(None),
            loaded => loaded.and_then(|_| session.observe(cases, Run::TOGETHER)).map(Some),
        }
    }
}
