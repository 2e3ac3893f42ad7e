//! What becomes of the results that could not be pinned because they vary.

use ecg_evidence::{
    Action, Argument, Basis, Body, Bug, Case, Cause, Check, Flake, Observation, Oracle, Pins, Step, StoreError,
    Unsteadiness, Value, Verdict,
};
use ecg_lang::{LangError, Run};

use super::Pinned;
use super::pool::Pool;
use crate::budget::Budget;
use crate::flake::{self, Inquiry, Varied};
use crate::job::Module;
use crate::worlds::{WARM, Worlds};
use crate::{Replay, wording};

/// Of one module's targets.
const MOST_NAMED: usize = 16;

impl Pool<'_> {
    /// Finds why each target varied, with the time that the pins have left over.
    pub fn name_flakes(&mut self, worlds: &mut Worlds, budget: Budget) -> Result<(), LangError> {
        let due = std::mem::take(&mut self.varied).into_iter().filter(|(target, _)| self.wanted[*target]);
        let (targets, varied): (Vec<usize>, Vec<Varied>) = due.take(MOST_NAMED).unzip();
        let mut inquiry = Inquiry::new(&varied, Run::APART);
        for (at, target) in targets.into_iter().enumerate() {
            let facts = varied[at].usual.facts();
            let differs = |seen: &Observation| !facts.iter().all(|fact| fact.holds(seen));
            self.flakes.insert(target, inquiry.name(worlds, at, differs, budget)?);
        }
        Ok(())
    }

    /// The finding that one candidate changes what another gives.
    pub fn dependence(&self, worlds: &mut Worlds, polluter: usize, victim: usize) -> Result<Option<Bug>, LangError> {
        let (syntax, index) = (worlds.syntax(), self.module.index);
        let [first, second] = [polluter, victim].map(|at| index.catalog.targets[self.candidates[at].target]);
        let (mut case, victim) = (self.candidates[polluter].case.clone(), &self.candidates[victim].case);
        case.append(victim.clone());
        let mut run =
            |case: &Case| Ok::<_, LangError>(worlds.plain(0)?.observe(&[case], Run::APART)?.pop().unwrap_or_default());
        let (alone, mut after) = (run(victim)?, run(&case)?);
        if after.outcomes.len() < case.steps.len() {
            return Ok(None);
        }
        after.outcomes.drain(..case.steps.len() - victim.steps.len());
        let (usual, other) = (("alone".to_owned(), &alone), (format!("after {}", first.path()), &after));
        let flake = flake::of(syntax, Unsteadiness::EarlierCalls, victim, usual, other);
        if flake.usual.outcome == flake.other.outcome {
            return Ok(None);
        }
        let original = case.clone();
        if let Some(expected) = alone.returned().filter(|value| value.is_literal()) {
            let compared = [Value::Result(case.steps.len() - 1), expected.clone()];
            let arguments = compared.map(|value| Argument { name: None, value }).into();
            let action = Action::Check(Check::Equal);
            case.steps.push(Step { action, arguments, signature: None, derivation: None, twist: None });
        }
        let observation = run(&case)?;
        let (first, name) = (first.path(), second.path());
        Ok(Some(Bug {
            cause: Cause {
                oracle: Oracle::Purity,
                function: second.to_string(),
                statement: first.to_owned(),
                error: "an earlier call".to_owned(),
            },
            rule: format!("`{name}` gives the same result after a call of `{first}`."),
            ground:
                "The two calls share no object and no argument. They may share state on purpose, as a setting does."
                    .to_owned(),
            risk: "One caller changes what another gets, and tests pass or fail by their order.".to_owned(),
            expected: wording::ending(syntax, alone.end()),
            actual: wording::ending(syntax, after.end()),
            basis: index.basis(&original).unwrap_or(Basis::Guessed),
            case,
            observation,
            original,
            site: None,
            rank: 200,
            label: None,
            broke_in: None,
            libraries: Vec::new(),
            flake: Some(flake),
        }))
    }
}

pub fn reason(flake: &Flake) -> String {
    format!("its results vary with {}", flake.cause)
}

/// Stores the findings about order, and a `flaky` package for each target of which nothing held still.
pub fn store_unsteady(module: &Module, pinned: &Pinned) -> Result<(), StoreError> {
    let Module { lab, index, .. } = *module;
    for bug in &pinned.dependences {
        let Some(target) = index.catalog.targets.iter().find(|it| it.as_str() == bug.cause.function) else { continue };
        let summary = format!("its result depends on an earlier call of {}", bug.cause.statement);
        let verdict = (Verdict::Suspect, "the calls share state, which may be meant".to_owned());
        lab.record(module.evidence(bug.cause.id(), *target, summary, verdict, Body::Bug(Box::new(bug.clone()))))?;
    }
    for (target, pins) in index.catalog.targets.iter().zip(&pinned.targets).filter(|(_, pins)| pins.cases.is_empty()) {
        let Some(flake) = &pins.flake else { continue };
        // A short run must not replace what a longer one found in the same world.
        let before = lab.store.pins_of(*target).ok().flatten().filter(|it| !lab.is_stale(it));
        let is_named = flake.cause != Unsteadiness::NotMeasured;
        if before.is_some_and(|it| it.survives() || it.verdict == Verdict::Flaky && !is_named) {
            continue;
        }
        let verdict = (Verdict::Flaky, reason(flake));
        lab.record(module.evidence(Pins::id(*target), *target, reason(flake), verdict, Body::Pin(pins.clone())))?;
    }
    Ok(())
}

/// Whether a case of which nothing could be pinned still varies.
pub fn replay(worlds: &mut Worlds, flake: &Flake) -> Result<Replay, LangError> {
    let mut outcomes = Vec::new();
    for world in 0..WARM {
        let twice = worlds.plain(world)?.observe(&[&flake.case, &flake.case], Run::TOGETHER)?;
        outcomes.extend(twice.iter().map(|seen| flake::outcome(worlds.syntax(), seen)));
    }
    let agreed = outcomes.iter().filter(|it| **it == flake.usual.outcome).count() as u32;
    Ok(if agreed == 2 * WARM { Replay::Reproduced } else { Replay::Flaky { agreed, runs: 2 * WARM } })
}
