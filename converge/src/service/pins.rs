//! Pins: for each operation and status the simplest sequence, with what stays the same however it is run.

use std::collections::BTreeMap;

use ecg_evidence::{Body, Case, Evidence, Observation, Pin, Pins, Symbol, Verdict};
use ecg_lang::LangError;

use super::facts::{self, responses};
use super::rig::{Rig, is_plain, is_whole, only_reads, operation, subject};
use super::{RUNS, package};
use crate::budget::Budget;
use crate::{Lab, LabError, Replay};

const CASES_EACH: usize = 3;
const MOST_FIELDS: usize = 12;
pub const UNSTEADY: &str = "none of its cases gave the same answers each time from the seed data";

/// Whether each of its cases has also run by itself, as its guard may.
pub fn is_proven(evidence: &Evidence) -> bool {
    evidence.steady_under.len() > RUNS as usize
}

/// Earlier cases come first, so that guards stay as they are.
fn candidates<'c>(rig: &Rig, kept: &[&'c Case], corpus: &'c [(Case, Observation)], wanted: &[Symbol]) -> Vec<&'c Case> {
    let mut simplest: Vec<_> = corpus.iter().collect();
    simplest.sort_by_key(|(case, _)| (case.steps.len(), case.weight()));
    let mut chosen: BTreeMap<_, Vec<&Case>> = BTreeMap::new();
    for (case, seen) in simplest.into_iter().filter(|(case, seen)| is_plain(case) && is_whole(case, seen)) {
        let is_valid = case.steps.iter().all(|step| rig.api.allows(step));
        let status = responses(seen).last().map_or(0, |it| it.status);
        // A sequence that makes what it uses is likelier to hold from the seed data.
        let alike = chosen.entry((!is_valid, subject(case), status, case.steps.len() > 1)).or_default();
        if alike.len() < 2 && (is_valid || status >= 400) {
            alike.push(case);
        }
    }
    let found = chosen.into_values().flatten().filter(|it| !kept.contains(it));
    let is_wanted = |case: &&Case| rig.knows(case) && subject(case).is_some_and(|it| wanted.contains(&it));
    kept.iter().copied().chain(found).filter(is_wanted).collect()
}

/// A pin holds no bug.
fn is_sound(rig: &Rig, case: &Case, seen: &Observation) -> bool {
    let mut answers = case.steps.iter().filter_map(operation).zip(responses(seen));
    is_whole(case, seen)
        && answers.all(|(symbol, it)| it.status < 500 && !it.is_astray && rig.api.misfit(symbol, it).is_none())
}

fn pin_of(case: &Case, mut observation: Observation) -> Pin {
    let mut facts = facts::of(&observation);
    facts.retain(|it| it.path.is_empty() || facts::step_of(it) + 1 == case.steps.len());
    observation.traffic.iter_mut().for_each(|it| it.logs.clear());
    Pin { case: case.clone(), observation, facts, kills: Vec::new() }
}

/// Drops the fields that a run does not bear out. With another status, nothing is left.
fn narrow(pin: &mut Pin, seen: &Observation) {
    let is_same = has_statuses(pin, seen);
    pin.facts.retain(|it| is_same && facts::holds(it, seen));
}

fn has_statuses(pin: &Pin, seen: &Observation) -> bool {
    pin.facts.iter().all(|it| !it.path.is_empty() || facts::holds(it, seen))
}

fn pass(rig: &mut Rig, pins: &[Pin]) -> Result<Vec<Observation>, LangError> {
    rig.run_all(&pins.iter().map(|it| &it.case).collect::<Vec<_>>())
}

/// All cases share two resets: forwards, backwards, and once more on top, which moves counters on.
fn steady(rig: &mut Rig, cases: &[&Case]) -> Result<Vec<Pin>, LangError> {
    rig.reset()?;
    let all = cases.iter().zip(rig.run_all(cases)?).filter(|(case, seen)| is_sound(rig, case, seen));
    let mut pins: Vec<Pin> = all.map(|(case, seen)| pin_of(case, seen)).collect();
    let mut taken: BTreeMap<_, Vec<_>> = BTreeMap::new();
    pins.reverse();
    rig.reset()?;
    for is_clean in [true, false] {
        let seen = pass(rig, &pins)?;
        for (pin, seen) in pins.iter_mut().zip(seen) {
            // What can be made only once is rightly refused the second time.
            if is_clean || has_statuses(pin, &seen) {
                narrow(pin, &seen);
            }
        }
        pins.reverse();
    }
    pins.reverse();
    pins.retain_mut(|pin| {
        let (statuses, fields): (Vec<_>, Vec<_>) = pin.facts.drain(..).partition(|it| it.path.is_empty());
        let Some(status) = statuses.last().map(|it| it.expect.clone()) else { return false };
        pin.facts = statuses.into_iter().chain(fields.into_iter().take(MOST_FIELDS)).collect();
        let known = taken.entry(subject(&pin.case)).or_default();
        let is_news = known.len() < CASES_EACH && !known.contains(&status);
        known.push(status);
        known.dedup();
        is_news
    });
    Ok(pins)
}

/// Each case by itself. Those that only read go first, and share a reset.
fn isolate(rig: &mut Rig, pins: &mut Vec<Pin>) -> Result<(), LangError> {
    let mut order: Vec<&mut Pin> = pins.iter_mut().collect();
    order.sort_by_key(|it| !only_reads(&it.case));
    for pin in order {
        narrow(pin, &rig.alone(&pin.case)?);
    }
    pins.retain(|it| !it.facts.is_empty());
    Ok(())
}

fn store(lab: &Lab, target: Symbol, cases: Vec<Pin>, runs: u32) -> Result<(), LabError> {
    let judged = match (runs, cases.len()) {
        (_, 0) => (Verdict::Unreproducible, UNSTEADY.to_owned()),
        (0, _) => crate::pins::verdict(0),
        _ => (Verdict::Confirmed, format!("its cases gave the same answers in {runs} runs, in several orders")),
    };
    let (summary, body) = (crate::pins::summary(cases.len()), Body::Pin(Pins { cases, ..Pins::default() }));
    Ok(lab.record(package(lab, Pins::id(target), target, summary, judged, runs, body))?)
}

/// How many cases each operation has. With no budget, they are left `pending`.
pub fn pin(
    lab: &Lab,
    rig: &mut Rig,
    earlier: &[&Evidence],
    corpus: &[(Case, Observation)],
    wanted: &[Symbol],
    budget: Option<Budget>,
) -> Result<BTreeMap<Symbol, usize>, LabError> {
    let before = |target: Symbol| earlier.iter().find(|it| it.target == target);
    let kept: Vec<&Case> = crate::pins::kept(earlier.iter().copied(), subject);
    let cases = candidates(rig, &kept, corpus, wanted);
    let (pins, runs) = match budget.filter(Budget::lasts).map(|_| steady(rig, &cases)) {
        Some(Ok(pins)) => (pins, RUNS),
        None | Some(Err(LangError::OutOfTime)) => {
            let found = corpus.iter().filter(|(case, seen)| cases.contains(&case) && is_sound(rig, case, seen));
            (found.map(|(case, seen)| pin_of(case, seen.clone())).collect(), 0)
        }
        Some(Err(error)) => return Err(error.into()),
    };
    let mut counts = BTreeMap::new();
    for target in wanted.iter().copied() {
        let own: Vec<Pin> = pins.iter().filter(|it| subject(&it.case) == Some(target)).cloned().collect();
        let standing = before(target).filter(|it| !lab.is_stale(it) && it.survives()).and_then(|it| it.pins());
        match standing.filter(|it| runs == 0 || it.cases.len() >= own.len()) {
            Some(standing) => _ = counts.insert(target, standing.cases.len()),
            None if own.is_empty() && (runs == 0 || before(target).is_none()) => {}
            None => {
                counts.insert(target, own.len());
                store(lab, target, own, runs)?;
            }
        }
    }
    Ok(counts)
}

/// Finishes checking a package before it is promoted.
pub fn prove(lab: &Lab, rig: &mut Rig, evidence: &Evidence) -> Result<(), LabError> {
    let mut pins = evidence.pins().map(|it| it.cases.clone()).unwrap_or_default();
    isolate(rig, &mut pins)?;
    store(lab, evidence.target, pins, RUNS + 1)
}

pub fn replay(rig: &mut Rig, pins: &Pins) -> Result<Replay, LangError> {
    for pin in &pins.cases {
        let seen = if rig.knows(&pin.case) { rig.alone(&pin.case)? } else { Observation::default() };
        let Some(fact) = pin.facts.iter().find(|it| !facts::holds(it, &seen)) else { continue };
        return Ok(if rig.knows(&pin.case) && facts::holds(fact, &rig.alone(&pin.case)?) {
            Replay::Flaky { agreed: 1, runs: 2 }
        } else {
            Replay::Changed { now: format!("request {} {}", facts::step_of(fact) + 1, facts::phrase(fact, &seen)) }
        });
    }
    Ok(Replay::Reproduced)
}
