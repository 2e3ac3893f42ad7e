//! Targets in the order in which they repay a closer look.

use std::cmp::Reverse;

use ecg_evidence::{Evidence, Fate, Location, Mutant, Verdict};
use serde::Serialize;

use super::{Sketch, clipped};
use crate::Lab;

/// A list shows this many lines and mutants of each target.
const GLIMPSE: usize = 3;
const MOST_FIXES: usize = 8;

#[derive(Serialize)]
pub struct Risk {
    pub target: &'static str,
    /// Only for ranking: branches + 2 × unreached lines + surviving mutants + 3 × past fixes + 5 × findings.
    pub risk: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<String>,
    /// With none, nothing has explored it yet.
    pub stored_cases: usize,
    /// These two are `None` for a target without source.
    pub branches: Option<usize>,
    pub unreached_lines: Option<usize>,
    /// `None` means not measured on today's code.
    pub surviving_mutants: Option<usize>,
    /// Of its file.
    pub past_fixes: usize,
    /// Bugs and changes that stand, or are in doubt.
    pub findings: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unreached: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub survivors: Vec<String>,
}

/// The riskiest first. `fixes` counts the past fixes of a file.
pub fn rank(lab: &Lab, sketches: &[Sketch], stored: &[Evidence], fixes: &dyn Fn(&str) -> usize) -> Vec<Risk> {
    let mut risks: Vec<Risk> = sketches.iter().map(|it| Risk::of(lab, it, stored, fixes, GLIMPSE)).collect();
    risks.sort_by_key(|it| (Reverse(it.risk), it.target));
    risks
}

impl Risk {
    pub(super) fn of(
        lab: &Lab,
        sketch: &Sketch,
        stored: &[Evidence],
        fixes: &dyn Fn(&str) -> usize,
        shown: usize,
    ) -> Self {
        let (target, location) = (sketch.signature.symbol, sketch.signature.location.as_ref());
        let own = || stored.iter().filter(|it| it.target == target);
        let is_open = |it: &&Evidence| matches!(it.verdict, Verdict::Confirmed | Verdict::Pending | Verdict::Suspect);
        let findings = own().filter(is_open).filter(|it| it.pins().is_none()).count();
        let pins = own().find_map(|it| it.pins().filter(|pins| pins.mutants.is_some() && !lab.is_stale(it)));
        // The pins also list the survivors in other targets that this one calls.
        let survived =
            |id: &String| Some(survivor(pins?.survivors.iter().find(|it| it.id == *id)?, pins?.fates.get(id)));
        let survivors: Vec<String> = sketch.mutants.iter().filter_map(survived).collect();
        let surviving_mutants = pins.map(|_| survivors.len());
        let past_fixes = location.map_or(0, |at| fixes(&at.path));
        let gaps = sketch.branches + 2 * sketch.unreached.len() + surviving_mutants.unwrap_or(0);
        Self {
            target: target.label(),
            risk: gaps + 3 * past_fixes.min(MOST_FIXES) + 5 * findings,
            at: location.map(|at| format!("{}:{}", at.path, at.line)),
            stored_cases: sketch.cases,
            branches: location.map(|_| sketch.branches),
            unreached_lines: location.map(|_| sketch.unreached.len()),
            surviving_mutants,
            past_fixes,
            findings,
            // Of a target that has never run, the first lines say nothing.
            unreached: sketch
                .unreached
                .iter()
                .filter(|_| sketch.cases > 0)
                .take(shown)
                .map(|at| quoted(lab, at))
                .collect(),
            survivors: survivors.into_iter().take(shown).collect(),
        }
    }
}

fn survivor(mutant: &Mutant, fate: Option<&Fate>) -> String {
    let (Location { path, line }, fate) = (&mutant.location, fate.unwrap_or(&Fate::Survived));
    format!("{path}:{line}: `{}` -> `{}` ({fate})", clipped(&mutant.before, 120), clipped(&mutant.after, 120))
}

fn quoted(lab: &Lab, at: &Location) -> String {
    let source = lab.language.project().source(&at.path).unwrap_or_default();
    let text = source.lines().nth((at.line as usize).saturating_sub(1)).unwrap_or_default();
    format!("{}:{}: {}", at.path, at.line, clipped(text.trim(), 120))
}
