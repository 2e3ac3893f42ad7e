//! Tries to refute a finding: how small can it be, does it show from the seed data, and how often?

use ecg_evidence::{Basis, Body, Bug, Case, Cause, Evidence, Kind, Name, Observation, Oracle, Verdict};
use ecg_explore::service::Finding;
use ecg_lang::LangError;

use super::facts::responses;
use super::rig::{Rig, operation};
use super::shrink::{Depth, shrink};
use super::{RUNS, package};
use crate::budget::Budget;
use crate::{Lab, LabError, Replay, wording};

/// A race must show this often, within twice as many runs. A guard that repeats it then seldom misses it.
const RACE_SHOWINGS: u32 = 5;

struct Rate {
    shown: u32,
    runs: u32,
    /// The first run that showed it, or else the last.
    seen: Observation,
}

fn finding_of(evidence: &Evidence, bug: &Bug) -> Finding {
    let Bug { cause, case, observation, .. } = bug.clone();
    Finding { cause, target: evidence.target, case, observation }
}

/// A broken invariant stays broken, so any later case would seem to break it.
fn lingers(finding: &Finding) -> bool {
    finding.cause.oracle == Oracle::Invariant
}

/// The first run is from the seed data. Later ones share its state, unless that hides the finding or feigns it.
fn rate(rig: &mut Rig, finding: &Finding) -> Result<Rate, LangError> {
    let (needed, most) = if finding.is_race() { (RACE_SHOWINGS, 2 * RACE_SHOWINGS) } else { (RUNS, RUNS) };
    let shows = |seen: &Observation| finding.is_shown_by(&finding.case, seen);
    let mut rate = Rate { shown: 0, runs: 0, seen: Observation::default() };
    let may_share = !lingers(finding) && !finding.is_race();
    while rate.shown < needed && rate.runs < most && rig.knows(&finding.case) {
        let shared = if may_share && rate.shown > 0 { Some(rig.run(&finding.case)?).filter(shows) } else { None };
        let seen = shared.map_or_else(|| rig.alone(&finding.case), Ok)?;
        let is_first = rate.shown == 0;
        (rate.shown, rate.runs) = (rate.shown + u32::from(shows(&seen)), rate.runs + 1);
        if is_first {
            rate.seen = seen;
        }
        if rate.shown == 0 && rate.runs == 2 && !finding.is_race() {
            break;
        }
    }
    Ok(rate)
}

fn is_reliable(finding: &Finding, rate: &Rate) -> bool {
    rate.shown >= if finding.is_race() { RACE_SHOWINGS } else { RUNS }
}

fn smallest(rig: &mut Rig, finding: &Finding, apart: bool, budget: Budget) -> Result<Finding, LangError> {
    let (api, depth) = (rig.api.clone(), if apart { Depth::Steps } else { Depth::Values });
    let case = shrink(&*api, finding.case.clone(), depth, budget, |case| {
        let seen = if apart { rig.alone(case)? } else { rig.run(case)? };
        Ok(finding.is_shown_by(case, &seen))
    })?;
    Ok(Finding { case, ..finding.clone() })
}

/// The smallest form that is reliable, or else the finding as it came.
fn converge(rig: &mut Rig, finding: &Finding, budget: Budget) -> Result<(Finding, Rate), LangError> {
    let apart = lingers(finding) || finding.is_race();
    // The search may have used up what the case needs.
    if !apart && !finding.is_shown_by(&finding.case, &rig.run(&finding.case)?) {
        rig.reset()?;
    }
    let small = smallest(rig, finding, apart, budget)?;
    let found = rate(rig, &small)?;
    if is_reliable(&small, &found) || small.case == finding.case {
        return Ok((small, found));
    }
    let whole = rate(rig, finding)?;
    if is_reliable(finding, &whole) && !apart {
        // Shrinking leant on what other cases had left behind.
        let small = smallest(rig, finding, true, budget)?;
        let found = rate(rig, &small)?;
        if is_reliable(&small, &found) {
            return Ok((small, found));
        }
    }
    Ok((finding.clone(), whole))
}

fn verdict(finding: &Finding, rate: &Rate) -> (Verdict, String) {
    let Rate { shown, runs, seen } = rate;
    let share = format!("it showed in {shown} of {runs} runs");
    let host = responses(seen).iter().flat_map(|it| &it.blocked).next();
    match (is_reliable(finding, rate), finding.is_race(), host) {
        _ if *shown == 0 => (Verdict::Unreproducible, "it did not happen again from the seed data".to_owned()),
        (.., Some(host)) => (Verdict::Suspect, format!("the sandbox refused a call to {host}, which may be the cause")),
        (true, true, _) => (Verdict::Confirmed, format!("it is a race, and {share} from the seed data")),
        (true, false, _) => (Verdict::Confirmed, format!("{share}, starting from the seed data")),
        (false, true, _) => (Verdict::Flaky, format!("it is a race, and {share}: too few for a reliable guard")),
        (false, false, _) => (Verdict::Flaky, share),
    }
}

/// The optional parameters that a server error still needs once it is shrunk.
fn culprits(rig: &Rig, cause: &Cause, case: &Case) -> Vec<Name> {
    let last = case.steps.iter().rfind(|it| operation(it).is_some()).filter(|_| cause.oracle == Oracle::ServerError);
    let Some((step, signature)) = last.and_then(|it| Some((it, rig.api.catalog().signatures.get(&it.signature?)?)))
    else {
        return Vec::new();
    };
    let is_optional = |name: &Name| !signature.parameters.iter().any(|it| it.name == *name && it.required);
    step.arguments.iter().filter_map(|it| it.name).filter(|it| it != "body" && is_optional(it)).collect()
}

/// Operations that fail alike on one optional parameter share the code that reads it.
fn duplicate(lab: &Lab, rig: &Rig, finding: &Finding) -> Result<Option<(Verdict, String)>, LabError> {
    let own = culprits(rig, &finding.cause, &finding.case);
    if own.len() != 1 {
        return Ok(None);
    }
    let is_alike = |other: &Evidence| {
        let is_open = other.is_open_bug() && !lab.is_stale(other) && other.target.module() == finding.target.module();
        let bug = other.bug().filter(|it| is_open && it.cause != finding.cause);
        bug.is_some_and(|it| it.cause.error == finding.cause.error && culprits(rig, &it.cause, &it.case) == own)
    };
    let first = lab.store.list_of(Kind::Bug)?.evidence.into_iter().find(is_alike);
    Ok(first.map(|it| (Verdict::Duplicate, format!("the same parameter makes another operation fail in {}", it.id))))
}

fn store(
    lab: &Lab,
    rig: &Rig,
    finding: Finding,
    original: Case,
    judged: (Verdict, String),
    runs: u32,
) -> Result<(), LabError> {
    let words = finding.wording();
    let Finding { cause, target, case, observation } = finding;
    let is_valid = case.steps.iter().all(|step| operation(step).is_none() || rig.api.allows(step));
    let (id, rank) = (cause.id(), gravity(cause.oracle) * 100 + u32::from(!is_valid) * 50 + case.steps.len() as u32);
    let bug = Bug {
        cause,
        rule: words.rule,
        ground: words.ground,
        risk: words.risk,
        expected: words.expected,
        actual: words.actual,
        case,
        observation,
        original,
        basis: if is_valid { Basis::Declared } else { Basis::Guessed },
        site: None,
        rank,
        flake: None,
        label: None,
        broke_in: None,
        libraries: Vec::new(),
    };
    let (summary, body) = (wording::shortened(words.summary), Body::Bug(Box::new(bug)));
    Ok(lab.record(package(lab, id, target, summary, judged, runs, body))?)
}

fn gravity(oracle: Oracle) -> u32 {
    match oracle {
        Oracle::Schema => 2,
        Oracle::ServerError => 1,
        _ => 0,
    }
}

/// A finding, or a stored bug that is to be judged again.
struct Lead<'e> {
    finding: Finding,
    old: Option<&'e Evidence>,
    /// The search's own case for the stored bug's cause.
    spare: Option<Finding>,
}

/// Judges the findings and the stored bugs that are `due`. Those that the budget does not reach stay `pending`.
pub fn settle(
    lab: &Lab,
    rig: &mut Rig,
    stored: &[&Evidence],
    due: &[&Evidence],
    mut findings: Vec<Finding>,
    budget: Option<Budget>,
) -> Result<(), LabError> {
    let lead = |it: &&'_ Evidence| Some(finding_of(it, it.bug()?));
    let mut leads: Vec<Lead> =
        due.iter().filter_map(|it| Some(Lead { finding: lead(it)?, old: Some(*it), spare: None })).collect();
    findings.sort_by_key(|it| (it.is_race(), it.case.weight()));
    for finding in findings {
        let is_settled = |it: &&Evidence| {
            it.id == finding.cause.id()
                && !lab.is_stale(it)
                && matches!(it.verdict, Verdict::Confirmed | Verdict::Rejected)
        };
        match leads.iter_mut().find(|it| it.finding.cause == finding.cause) {
            Some(lead) => _ = lead.spare.get_or_insert(finding),
            None if stored.iter().any(is_settled) => {}
            None => leads.push(Lead { finding, old: None, spare: None }),
        }
    }
    leads.sort_by_key(|it| (gravity(it.finding.cause.oracle), it.finding.is_race(), it.finding.cause.clone()));
    for (at, lead) in leads.iter().enumerate() {
        let examined = match budget.filter(Budget::lasts) {
            Some(budget) => examine(lab, rig, lead, budget.share(0.4 / (leads.len() - at) as f64)),
            None => Err(LangError::OutOfTime.into()),
        };
        let waiting = if lead.old.is_some() { lead.spare.as_ref() } else { Some(&lead.finding) };
        match (examined, waiting) {
            (Err(LabError::Lang(LangError::OutOfTime)), Some(finding)) => {
                let reason = if budget.is_some() {
                    "the budget ended before it was converged"
                } else {
                    "it has not been converged yet"
                };
                store(lab, rig, finding.clone(), finding.case.clone(), (Verdict::Pending, reason.to_owned()), 0)?;
            }
            (Err(LabError::Lang(LangError::OutOfTime)), None) => {}
            (examined, _) => examined?,
        }
    }
    Ok(())
}

fn examine(lab: &Lab, rig: &mut Rig, lead: &Lead, budget: Budget) -> Result<(), LabError> {
    let Lead { finding, old, spare } = lead;
    let mut original = old.and_then(Evidence::bug).map_or(&finding.case, |bug| &bug.original).clone();
    // A reset is dear, and a duplicate needs none.
    if old.is_none() && finding.cause.oracle == Oracle::ServerError && !finding.is_race() && rig.knows(&finding.case) {
        let mut small = smallest(rig, finding, false, budget)?;
        if let Some(judged) = duplicate(lab, rig, &small)? {
            small.observation = rig.run(&small.case)?;
            if small.is_shown_by(&small.case, &small.observation) {
                return store(lab, rig, small, original, judged, 0);
            }
        }
    }
    let is_shrunk = old.is_some_and(|it| it.verdict != Verdict::Pending) || !rig.knows(&finding.case);
    let mut best = if is_shrunk { (finding.clone(), rate(rig, finding)?) } else { converge(rig, finding, budget)? };
    // A fix may have met only the smallest case.
    let first = (is_shrunk && original != finding.case).then(|| Finding { case: original.clone(), ..finding.clone() });
    for other in first.iter().chain(spare) {
        if !is_reliable(&best.0, &best.1) && rig.knows(&other.case) {
            let mut tried = (other.clone(), rate(rig, other)?);
            if is_reliable(other, &tried.1) && budget.lasts() {
                tried = converge(rig, other, budget)?;
            }
            if tried.1.shown > best.1.shown {
                (best, original) = (tried, other.case.clone());
            }
        }
    }
    let (mut small, rate) = best;
    let judged = verdict(&small, &rate);
    let judged = duplicate(lab, rig, &small)?.filter(|_| judged.0 == Verdict::Confirmed).unwrap_or(judged);
    if rate.shown == 0 {
        let Some(old) = old else { return store(lab, rig, finding.clone(), original, judged, 0) };
        let is_fixed = old.verdict == Verdict::Fixed || lab.is_stale(old) && old.verdict != Verdict::Unreproducible;
        let (verdict, reason) =
            if is_fixed { (Verdict::Fixed, "its case no longer fails this way".to_owned()) } else { judged };
        let world = lab.language.project().world(old.target.module());
        return Ok(lab.record(Evidence { verdict, reason, world, ..(*old).clone() })?);
    }
    small.observation = rate.seen;
    if small.is_race() {
        small.observation.traffic.get_or_insert_default().rate = Some((rate.shown, rate.runs));
    }
    let steady = if judged.0 == Verdict::Confirmed { rate.shown } else { 0 };
    store(lab, rig, small, original, judged, steady)
}

pub fn replay(rig: &mut Rig, evidence: &Evidence, bug: &Bug) -> Result<Replay, LangError> {
    let finding = finding_of(evidence, bug);
    let rate = rate(rig, &finding)?;
    Ok(match rate.shown {
        0 => Replay::Changed { now: super::statuses(&rate.seen) },
        _ if is_reliable(&finding, &rate) => Replay::Reproduced,
        agreed => Replay::Flaky { agreed, runs: rate.runs },
    })
}
