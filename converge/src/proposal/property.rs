//! A proposed props file. A rule is kept if it breaks, or if a mutant that nothing else kills would break it.

use std::collections::BTreeSet;

use ecg_evidence::{Bug, Case, Evidence, Oracle, Pins, Proposed, ProposedFile, Selection, Status, Verdict};
use ecg_explore::{Index, judge};
use ecg_lang::{LangError, Switch, Trial};

use super::known::{self, Known};
use super::{Flaw, Judged};
use crate::budget::Budget;
use crate::prove::side::Side;
use crate::worlds::Worlds;
use crate::{Lab, LabError, Limit};

const NO_RULE: &str = "it states no rule: a rule is a public function whose name starts with `prop_` or `invariant_`";

pub fn weigh(lab: &Lab, trial: &Lab, about: &Selection, file: &ProposedFile, by: &str) -> Result<Judged, LabError> {
    let mut known = Known::of(lab, about)?;
    let files = trial.language.project().files(&about.module);
    let Some(rules) = files.iter().find(|it| it.states_rules && it.path == file.path) else {
        return Ok(Judged::away(Flaw::Invalid, NO_RULE));
    };
    // Evidence names a rule by its module.
    let is_taken =
        |it: &Evidence| it.target.module() == rules.module && it.proposed_file().is_none_or(|it| it.path != file.path);
    if files.iter().any(|it| it.module == rules.module && it.path != file.path)
        || lab.store.list()?.evidence.iter().any(is_taken)
    {
        return Ok(Judged::away(
            Flaw::Invalid,
            format!("there is a module `{}` already; name it otherwise", rules.module),
        ));
    }
    let selection = Selection { size: about.size, ..Selection::module(&rules.module) };
    let budget = Budget { until: lab.until(), stop: lab.stop };
    let mut settings = trial.settings.clone();
    settings.limit = budget.share(0.75).until.map_or(settings.limit, Limit::Until);
    let reports = Lab { settings, rivals: Default::default(), ..*trial }.run(std::slice::from_ref(&selection))?;
    let targets: Vec<_> = reports.iter().flat_map(|it| &it.targets).collect();
    let found = trial.store.list()?.evidence;
    if found.is_empty() {
        let Some(first) = targets.first() else { return Ok(Judged::away(Flaw::Invalid, NO_RULE)) };
        let flaw = if first.status == Status::Blocked { Flaw::Invalid } else { Flaw::NotMeasured };
        let reason = first.reason.as_deref().unwrap_or("none of its cases could be kept");
        return Ok(Judged::away(flaw, format!("as {}, it cannot be judged: {reason}", file.path)));
    }
    if let Some(flaky) = found.iter().find(|it| it.verdict == Verdict::Flaky) {
        return Ok(super::doubted(flaky));
    }
    let is_faulty =
        |it: &&Evidence| it.verdict == Verdict::Confirmed && it.bug().is_some_and(|bug| is_own_fault(bug, file));
    if let Some(Evidence { target, summary, .. }) = found.iter().find(is_faulty) {
        return Ok(Judged::away(Flaw::Wrong, format!("the fault is in `{}` itself: {summary}", target.path())));
    }
    if let Some(harm) = found.iter().find_map(|it| it.world.harm.as_ref()) {
        return Ok(super::harmful(harm));
    }

    let mut worlds = Worlds::start(trial, budget.until)?;
    let side = Side::load(&mut worlds, &selection, None, budget)?;
    let index = Index::new(&side.catalog);
    let functions = side.module(trial, &index, &selection).functions;
    let holds = |rule| {
        let pins = found.iter().filter(|it| it.target == rule).filter_map(Evidence::pins);
        pins.flat_map(|it| &it.cases).any(|pin| pin.observation.returned().is_some())
    };
    let (mut judged, mut kept, mut objections) = (Judged::default(), Vec::new(), Vec::new());
    for evidence in &found {
        let name = evidence.target.path();
        let mut reaches = BTreeSet::new();
        let objection = match (evidence.bug(), evidence.pins()) {
            _ if evidence.verdict != Verdict::Confirmed => Some(super::doubted(evidence)),
            (Some(_), _) if !holds(evidence.target) && !budget.lasts() => Some(super::unfinished()),
            (Some(_), _) if !holds(evidence.target) => {
                let reason = format!(
                    "`{name}` held for no input, so it is more likely wrong than the code: {}",
                    evidence.summary
                );
                Some(Judged::away(Flaw::Wrong, reason))
            }
            (Some(bug), _)
                if worlds
                    .probed
                    .digest(&[&bug.case])?
                    .iter()
                    .all(|it| known::branches(functions, &it.probes).is_empty())
                    && is_by_rule(bug.cause.oracle) =>
            {
                Some(Judged::away(Flaw::Vacuous, format!("`{name}` fails without running any of the project's code")))
            }
            (Some(_), _) if !lab.is_new_bug(evidence)? => Some(super::doubted(evidence)),
            (_, Some(pins)) => {
                let cases: Vec<&Case> = pins.cases.iter().map(|pin| &pin.case).collect();
                let digests = worlds.probed.digest(&cases)?;
                reaches = known::branches(functions, digests.iter().flat_map(|it| &it.probes));
                let cases: Vec<_> = cases.into_iter().zip(digests.iter().map(|it| it.digest)).collect();
                let kills = kills(&mut worlds, &index, pins, &cases)?;
                if pins.mutants.is_none() && !reaches.is_empty() {
                    Some(super::unfinished())
                } else if kills.is_empty() {
                    Some(Judged::away(
                        Flaw::Vacuous,
                        format!("no mutant of the code makes an assertion of `{name}` fail"),
                    ))
                } else {
                    (!known.credit(&reaches, &kills, &mut judged.gains)).then(known::redundant)
                }
            }
            _ => None,
        };
        if let Some(objection) = objection {
            objections.push(objection);
            continue;
        }
        judged.gains.bugs += usize::from(evidence.bug().is_some());
        let file = Some(ProposedFile { reaches: reaches.into_iter().collect(), ..file.clone() });
        kept.push(Evidence { proposed: Some(Proposed { by: by.to_owned(), file }), ..evidence.clone() });
    }
    if kept.is_empty() {
        return Ok(objections.swap_remove(0));
    }
    judged.evidence = kept.into_iter().map(|it| lab.keep(trial, it)).collect::<Result<_, _>>()?;
    Ok(judged)
}

fn is_by_rule(oracle: Oracle) -> bool {
    matches!(oracle, Oracle::Property | Oracle::Invariant)
}

fn is_own_fault(bug: &Bug, file: &ProposedFile) -> bool {
    !is_by_rule(bug.cause.oracle) && bug.site.as_ref().is_some_and(|site| file.path.ends_with(&site.location.path))
}

/// Any call notices a mutant that crashes, so only those that break the rule count.
fn kills(
    worlds: &mut Worlds,
    index: &Index,
    pins: &Pins,
    cases: &[(&Case, u32)],
) -> Result<BTreeSet<String>, LangError> {
    let mut kills = BTreeSet::new();
    for mutant in &pins.killed {
        let switch = if mutant.on_import { Switch::Import } else { Switch::Fresh };
        let seen = worlds.probed.differ(mutant, cases, Trial { switch, most: cases.len(), observe: true })?;
        let mut breaches = seen.iter().filter_map(|(at, seen)| judge(index, cases[*at].0, seen).breach());
        kills.extend(breaches.any(|it| is_by_rule(it.cause.oracle)).then(|| mutant.id.clone()));
    }
    Ok(kills)
}
