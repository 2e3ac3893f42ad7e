//! Drops the facts that a harmless rewrite of the source breaks.

use ecg_evidence::{Body, Case, Evidence, Fact, Observation, Selection, Subject, Verdict};
use ecg_lang::{LangError, Rewrite, Run};

use super::pool::{Pool, Vetted};
use crate::budget::Budget;
use crate::worlds::Worlds;
use crate::{Lab, bisect, job};

pub const OVER_BOUND: &str =
    "its results show only private names or the wording of errors, which may change harmlessly";

impl Pool<'_> {
    /// Every steady candidate is run, so that another can take the place of one that goes. Returns how many went,
    /// or nothing if that was not measured.
    pub fn drop_over_bound(&mut self, worlds: &mut Worlds, budget: Budget) -> Result<Option<usize>, LangError> {
        let steady: Vec<usize> =
            (0..self.candidates.len()).filter(|at| self.candidates[*at].facts().is_some()).collect();
        if steady.is_empty() {
            return Ok(Some(0));
        }
        if !budget.affords(worlds.cost * 2) {
            return Ok(None);
        }
        let cases: Vec<&Case> = steady.iter().map(|at| &self.candidates[*at].case).collect();
        let rewritten = match observe_rewritten(worlds, self.module.selection, &cases) {
            Ok(Some(rewritten)) => rewritten,
            Ok(None) => return Ok(Some(0)),
            Err(LangError::Blocked { .. }) => return Ok(None),
            Err(error) => return Err(error),
        };
        let holds = |(at, seen): (&usize, &Observation)| {
            self.candidates[*at].facts().unwrap_or_default().iter().all(|fact| fact.holds(seen))
        };
        if steady.iter().zip(&rewritten).all(holds) {
            return Ok(Some(0));
        }
        // In the same conditions and order, so that only the rewrite can be to blame.
        let original = worlds.plain(0)?.observe(&cases, Run::TOGETHER)?;
        let mut emptied = Vec::new();
        for ((at, rewritten), original) in steady.into_iter().zip(rewritten).zip(original) {
            let candidate = &mut self.candidates[at];
            let Vetted::Steady(_, facts) = &mut candidate.vetted else { continue };
            if !sift(&candidate.case, facts, &rewritten, &original) {
                candidate.vetted = Vetted::Unfit;
                emptied.push(candidate.target);
            }
        }
        for target in &emptied {
            if !self.candidates.iter().any(|it| it.target == *target && it.facts().is_some()) {
                self.reasons[*target] = Some(OVER_BOUND);
            }
        }
        Ok(Some(emptied.len()))
    }
}

impl Lab<'_> {
    /// Does the same for one module's stored pins, whose budget may have ended first. Returns those that changed.
    pub(crate) fn drop_over_bound(
        &self,
        worlds: &mut Worlds,
        packages: &[Evidence],
    ) -> Result<Vec<Evidence>, LangError> {
        let pins = || packages.iter().filter_map(Evidence::pins).flat_map(|pins| &pins.cases);
        let cases: Vec<&Case> = pins().map(|pin| &pin.case).collect();
        let Some(rewritten) = observe_rewritten(worlds, &job::selection_of(packages), &cases)? else {
            return Ok(Vec::new());
        };
        if pins().zip(&rewritten).all(|(pin, seen)| pin.facts.iter().all(|fact| fact.holds(seen))) {
            return Ok(Vec::new());
        }
        let mut seen = rewritten.into_iter().zip(worlds.plain(0)?.observe(&cases, Run::TOGETHER)?);
        let mut changed = Vec::new();
        for mut package in packages.iter().cloned() {
            let Body::Pin(pins) = &mut package.body else { continue };
            let before = pins.cases.clone();
            pins.cases.retain_mut(|pin| {
                seen.next().is_some_and(|(rewritten, original)| sift(&pin.case, &mut pin.facts, &rewritten, &original))
            });
            if pins.cases == before {
                continue;
            }
            // Its score counted the facts that have gone.
            pins.mutants = None;
            package.summary = super::summary(pins.cases.len());
            if pins.cases.is_empty() {
                (package.verdict, package.reason) = (Verdict::OverBound, OVER_BOUND.to_owned());
            }
            changed.push(package);
        }
        Ok(changed)
    }
}

/// Drops what only the rewrite breaks. Returns whether the rest says something about the last step.
fn sift(case: &Case, facts: &mut Vec<Fact>, rewritten: &Observation, original: &Observation) -> bool {
    facts.retain(|fact| fact.holds(rewritten) || !fact.holds(original));
    facts.iter().any(|fact| fact.subject == Subject::Result(case.steps.len() - 1))
}

/// Nothing if there is no harmless rewrite. One that keeps the module from loading is not harmless, and is left out.
fn observe_rewritten(
    worlds: &mut Worlds,
    selection: &Selection,
    cases: &[&Case],
) -> Result<Option<Vec<Observation>>, LangError> {
    let (project, targets) = (worlds.lab.language.project(), std::slice::from_ref(selection));
    let mut rewrites = project.rewrites(targets);
    while !rewrites.is_empty() {
        let error = match worlds.overlaid(selection, project.rewrite(targets, &rewrites)) {
            Err(error @ LangError::Blocked { .. }) => error,
            loaded => return loaded?.observe(cases, Run::TOGETHER).map(Some),
        };
        let mut breaks = |rewrites: &[Rewrite]| match worlds.overlaid(selection, project.rewrite(targets, rewrites)) {
            Err(LangError::Blocked { .. }) => Ok(true),
            loaded => loaded.map(|_| false),
        };
        let harmful = if breaks(&[])? { Vec::new() } else { bisect::needed(&rewrites, breaks)? };
        if harmful.is_empty() {
            return Err(error);
        }
        rewrites.retain(|it| !harmful.contains(it));
    }
    Ok(None)
}
