//! Pins: the few simplest steady cases that keep every branch reached and every mutant killed.
//!
//! Each stage only adds to what is known, so the budget can end at any point and still leave good pins.

mod binding;
mod cover;
mod fates;
mod funnel;
mod kills;
mod lines;
mod on_import;
mod pool;
mod simplify;
mod steady;
mod taste;
pub mod unsteady;

use ecg_evidence::{Bug, Case, Conditions, Evidence, Fate, Funnel, Mutant, Pins, Symbol, Tally, Verdict};
use ecg_explore::Generator;
use ecg_lang::{LangError, Run};

use crate::budget::Budget;
use crate::job::Module;
use crate::worlds::{self, WARM, Worlds};
use crate::{Replay, wording};
pub use binding::OVER_BOUND;
use pool::{Origin, Pool};
pub use steady::{is_unproven, prove};

pub struct Sources<'s> {
    /// The cases of earlier pins. They are preferred, so that guards stay as they are.
    pub kept: Vec<&'s Case>,
    pub corpus: &'s [Case],
    /// For each of the catalog's targets, whether to pin it.
    pub wanted: &'s [bool],
}

#[derive(Default)]
pub struct Pinned {
    /// For each of the catalog's targets.
    pub targets: Vec<Pins>,
    /// Likewise: why it has no pin.
    pub reasons: Vec<Option<&'static str>>,
    pub steady_under: Vec<Conditions>,
    pub branches: Option<Tally>,
    pub mutants: Option<Tally>,
    /// `None` for a mutant that was not tried.
    pub fates: Vec<(Mutant, Option<Fate>)>,
    /// Whether the whole corpus was examined, and every mutant tried.
    pub complete: bool,
    pub funnel: Funnel,
    /// Results that depend on an earlier, unrelated call.
    pub dependences: Vec<Bug>,
}

pub fn pin(
    module: &Module,
    worlds: &mut Worlds,
    generator: &mut Generator,
    sources: Sources,
    budget: Budget,
) -> Result<Pinned, LangError> {
    let mut pool = Pool::new(module, sources.wanted);
    // A guard imports its module outside the sandbox.
    if module.loaded.effects.iter().any(|effect| effect.is_blocked()) {
        pool.reasons.fill(Some("its module has side effects on import, so a guard would not be harmless"));
        return Ok(Pinned { complete: true, ..pool.finish(0) });
    }
    let mut agreed = if module.converge { steady::FIRST_WORLDS } else { 0 };
    let mut stages = || {
        if !sources.wanted.contains(&true) || budget.is_stopped() {
            return Ok(());
        }
        pool.add(worlds, sources.kept.iter().copied(), Origin::Kept)?;
        pool.add(worlds, &module.index.catalog.examples, Origin::Example)?;
        pool.add_corpus(worlds, sources.corpus, budget.share(0.25))?;
        pool.vet_cover(worlds, budget.share(0.5))?;
        if !module.converge {
            return Ok(());
        }
        let work = budget.less((worlds.cost * 8).min(budget.left().unwrap_or_default() / 6)).share(0.97);
        pool.try_mutants(worlds, work.share(0.85))?;
        pool.hunt_survivors(worlds, generator, work.share(0.55))?;
        pool.simplify(worlds, generator, work.share(0.6))?;
        pool.cross(worlds, work)?;
        pool.try_on_import(worlds, generator, work)?;
        pool.passage.over_bound = pool.drop_over_bound(worlds, budget)?;
        agreed = pool.check_chosen(worlds, budget.share(0.9))?;
        pool.name_flakes(worlds, budget.share(0.8))
    };
    match stages() {
        Ok(()) | Err(LangError::OutOfTime) => Ok(pool.finish(agreed)),
        Err(error) => Err(error),
    }
}

pub fn replay(worlds: &mut Worlds, pins: &Pins) -> Result<Replay, LangError> {
    if let Some(flake) = pins.flake.as_ref().filter(|_| pins.cases.is_empty()) {
        return unsteady::replay(worlds, flake);
    }
    let cases: Vec<&Case> = pins.cases.iter().map(|pin| &pin.case).collect();
    let (mut agreed, mut now) = (0, String::new());
    for world in 0..WARM {
        let observations = worlds.plain(world)?.observe(&cases, Run::APART)?;
        match pins.cases.iter().zip(&observations).find(|(pin, seen)| !pin.facts.iter().all(|fact| fact.holds(seen))) {
            Some((pin, seen)) => {
                now = format!(
                    "{}\n{}",
                    worlds.syntax().statements(&pin.case, seen).trim_end(),
                    wording::ending(worlds.syntax(), seen.end())
                );
            }
            None => agreed += 1,
        }
    }
    Ok(match agreed {
        WARM => Replay::Reproduced,
        0 => Replay::Changed { now },
        _ => Replay::Flaky { agreed, runs: WARM },
    })
}

pub fn summary(cases: usize) -> String {
    format!("{cases} case{} of what it does today", if cases == 1 { "" } else { "s" })
}

/// Of pins that held in this many worlds.
pub fn verdict(worlds: usize) -> (Verdict, String) {
    match worlds {
        0 => (Verdict::Pending, "it has not been replayed yet".to_owned()),
        _ => (Verdict::Confirmed, format!("its cases gave the same results in {worlds} fresh, uninstrumented worlds")),
    }
}

fn conditions(worlds: u32) -> Vec<Conditions> {
    (0..worlds).map(worlds::conditions).collect()
}

/// The cases of earlier pins. An imported one must not get into another target's package, which lacks the mark.
pub fn kept<'e>(
    earlier: impl Iterator<Item = &'e Evidence>,
    target_of: impl Fn(&Case) -> Option<Symbol>,
) -> Vec<&'e Case> {
    let cases = earlier
        .filter_map(|it| Some((it, it.pins()?)))
        .flat_map(|(it, pins)| pins.cases.iter().map(move |pin| (it, &pin.case)));
    cases.filter(|(it, case)| !it.imported || target_of(case) == Some(it.target)).map(|(_, case)| case).collect()
}
