//! Stored changes of services, replayed where there is no base at hand.

use ecg_evidence::{Change, Evidence, Observation, Side, Verdict};
use ecg_lang::LangError;

use super::facts;
use super::rig::Rig;
use crate::{Lab, LabError, Replay};

/// The side that today's services answer like, if either.
fn today(rig: &mut Rig, change: &Change) -> Result<(Option<Side>, Observation), LangError> {
    let seen = if rig.knows(&change.case) { rig.alone(&change.case)? } else { Observation::default() };
    let holds = |side| change.facts(side).iter().all(|fact| facts::holds(fact, &seen));
    // A field that was taken away leaves no new fact.
    let is_new = || holds(Side::New) && facts::responses(&seen).len() == facts::responses(&change.after).len();
    Ok((if holds(Side::Old) { Some(Side::Old) } else { is_new().then_some(Side::New) }, seen))
}

pub fn replay(rig: &mut Rig, change: &Change) -> Result<Replay, LangError> {
    Ok(match today(rig, change)? {
        (Some(Side::New), _) => Replay::Reproduced,
        (Some(Side::Old), _) => Replay::Changed { now: format!("it behaves as in {}", change.base) },
        (None, seen) => Replay::Changed { now: super::statuses(&seen) },
    })
}

/// Returns whether it is fixed. Evidence of another kind is left alone.
pub fn converge(lab: &Lab, rig: &mut Rig, package: &Evidence) -> Result<bool, LabError> {
    let Some(change) = package.change() else { return Ok(false) };
    let (verdict, reason) = match today(rig, change)?.0 {
        Some(Side::New) => (Verdict::Confirmed, "the new behaviour holds in today's code"),
        Some(Side::Old) => (Verdict::Fixed, "the old behaviour is back"),
        None => (Verdict::Pending, "it has changed again, and it takes `ecg diff` to replay both sides"),
    };
    let world = lab.language.project().world(package.target.module());
    lab.record(Evidence { verdict, reason: reason.to_owned(), world, ..package.clone() })?;
    Ok(verdict == Verdict::Fixed)
}
