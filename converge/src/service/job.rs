//! All the work on one system: start it, search, converge the bugs, then the pins.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ecg_evidence::{
    Body, Case, Event, Evidence, ModuleReport, Observation, Selection, Stage, Status, Symbol, TargetReport, Verdict,
};
use ecg_explore::Effort;
use ecg_explore::service::{Finding, ServiceSearch};
use ecg_lang::{Build, LangError, Services};

use super::rig::{Rig, subject};
use super::{bugs, changes, pins};
use crate::budget::Budget;
use crate::job::{Task, seed_of};
use crate::{Lab, LabError, Limit};

/// The search's share of the time that is left once the services are ready.
const SEARCH_SHARE: f64 = 0.6;

#[derive(Default)]
pub struct Searched {
    pub findings: Vec<Finding>,
    pub corpus: Vec<(Case, Observation)>,
    /// For each operation: how many requests it got, and why none succeeded.
    states: BTreeMap<Symbol, (u64, Option<String>)>,
    first_finding: Option<Duration>,
    failing_on_zero_bytes: Vec<Symbol>,
}

pub fn is_selected(selections: &[&Selection], target: Symbol) -> bool {
    let names = |it: &Selection| it.symbols.is_empty() || it.symbols.iter().any(|name| name == target.path());
    selections.iter().any(|it| it.module == target.module() && names(it))
}

/// The selected operations, but for those that ecg.ron uses to log in or to reset.
pub fn targets(rig: &Rig, selections: &[&Selection]) -> Vec<Symbol> {
    let is_free = |it: Symbol| rig.api.operation(it).is_some_and(|it| !it.is_reserved);
    rig.api.catalog().targets.iter().copied().filter(|it| is_selected(selections, *it) && is_free(*it)).collect()
}

pub fn stored_corpus(lab: &Lab, selections: &[&Selection]) -> Vec<Case> {
    let is_counted = matches!(lab.settings.limit, Limit::Cases(_));
    selections.iter().filter(|_| !is_counted).flat_map(|it| lab.store.corpus(&it.module)).collect()
}

pub fn search(
    lab: &Lab,
    rig: &mut Rig,
    targets: &[Symbol],
    seeds: &[Case],
    budget: Budget,
) -> Result<Searched, LabError> {
    let (api, began, mut searched) = (rig.api.clone(), Instant::now(), Searched::default());
    let Some(first) = targets.first() else { return Ok(searched) };
    let effort = match lab.settings.limit {
        Limit::Cases(count) => Effort::Cases(count),
        _ => Effort::Until(budget.until.unwrap_or_else(|| began + Duration::from_secs(30))),
    };
    let seeds: Vec<Case> = seeds.iter().filter(|it| rig.knows(it)).cloned().collect();
    let mut search = ServiceSearch::new(&api, seed_of(lab, first.module()), &seeds);
    search.focus(targets);
    while budget.lasts() {
        let progress = match search.advance(rig.system(), effort) {
            Err(LangError::OutOfTime) => break,
            progress => progress?,
        };
        (lab.events)(Event::Cases(progress.cases));
        searched.findings.extend(progress.findings.into_iter().filter(|it| targets.contains(&it.target)));
        if !searched.findings.is_empty() {
            searched.first_finding.get_or_insert_with(|| began.elapsed());
        }
        if progress.finished {
            break;
        }
    }
    searched.corpus = search.corpus().cloned().collect();
    searched.failing_on_zero_bytes = search.failing_on_zero_bytes().collect();
    let state = |it: &Symbol| search.state(*it).map(|state| (*it, (state.sent, state.obstacle())));
    searched.states = targets.iter().filter_map(state).collect();
    Ok(searched)
}

pub fn work<'a>(
    lab: &Lab<'a>,
    services: &'a dyn Services,
    tasks: &[Task],
    budget: Budget,
) -> Result<Vec<ModuleReport>, LabError> {
    let Some(&Task { search: searches, converge, .. }) = tasks.first() else { return Ok(Vec::new()) };
    let selections: Vec<&Selection> = tasks.iter().map(|it| &it.selection).collect();
    let stage = |stage| (lab.events)(Event::Stage { module: selections[0].module.clone(), stage });
    stage(Stage::Loading);
    let began = Instant::now();
    let mut rig = Rig::start(lab, services, if searches { Build::Instrumented } else { Build::Plain })?;
    let start_up = began.elapsed();
    let budget = budget.stretched(start_up * 2, lab.until());
    let stored: Vec<&Evidence> = tasks.iter().flat_map(|it| &it.stored).collect();
    let earlier: Vec<&Evidence> = stored.iter().copied().filter(|it| it.pins().is_some()).collect();
    let wanted = if searches { targets(&rig, &selections) } else { earlier.iter().map(|it| it.target).collect() };

    let mut searched = Searched::default();
    if searches {
        stage(Stage::Exploring);
        let (seeds, share) = (stored_corpus(lab, &selections), if converge { SEARCH_SHARE } else { 0.9 });
        searched = search(lab, &mut rig, &wanted, &seeds, budget.share(share))?;
        save_corpus(lab, &selections, &seeds, &searched)?;
    }

    stage(Stage::Converging);
    let mut left = converge.then_some(budget);
    if converge && searched.corpus.iter().any(|(_, seen)| !seen.probes.is_empty()) {
        // Probes change the timing, and a guard runs without them.
        match Rig::start(lab, services, Build::Plain) {
            Err(LangError::OutOfTime) => left = None,
            plain => rig = plain?,
        }
    }
    let is_due = |it: &&Evidence| {
        !searches || it.verdict == Verdict::Pending || it.verdict != Verdict::Fixed && lab.is_stale(it)
    };
    let due: Vec<&Evidence> = stored.iter().copied().filter(is_due).collect();
    let for_bugs = left.map(|it| it.share(if wanted.is_empty() { 1.0 } else { 0.85 }));
    bugs::settle(lab, &mut rig, &stored, &due, searched.findings.clone(), for_bugs)?;
    list_zero_byte_failures(lab, &searched)?;
    for package in due.iter().filter(|_| left.is_some_and(|it| it.lasts())) {
        match changes::converge(lab, &mut rig, package) {
            Err(LabError::Lang(LangError::OutOfTime)) => break,
            converged => _ = converged?,
        }
    }
    let left = left.filter(|_| !wanted.is_empty());
    let pinned = pins::pin(lab, &mut rig, &earlier, &searched.corpus, &wanted, left)?;
    Ok(tasks.iter().map(|task| report(&rig, task, &wanted, &searched, &pinned)).collect())
}

/// They share one finding, whose cause names no operation.
fn list_zero_byte_failures(lab: &Lab, searched: &Searched) -> Result<(), LabError> {
    let Some(finding) = searched.findings.iter().find(|it| it.cause.function.is_empty()) else { return Ok(()) };
    let Some(mut evidence) = lab.store.get(&finding.cause.id())? else { return Ok(()) };
    let Body::Bug(bug) = &mut evidence.body else { return Ok(()) };
    let mut labels: Vec<&str> = searched.failing_on_zero_bytes.iter().map(|it| it.label()).collect();
    labels.sort_unstable();
    bug.risk = format!("Any client can make these fail with a zero byte in a text: {}.", labels.join(", "));
    evidence.summary = match labels.len() {
        1 => "a zero byte in a text causes a server error".to_owned(),
        count => format!("a zero byte in a text causes a server error in {count} operations"),
    };
    Ok(lab.record(evidence)?)
}

fn save_corpus(lab: &Lab, selections: &[&Selection], seeds: &[Case], searched: &Searched) -> Result<(), LabError> {
    for selection in selections.iter().filter(|_| !matches!(lab.settings.limit, Limit::Cases(_))) {
        // Cases of operations that were not selected this time stay.
        let others = seeds.iter().filter(|case| subject(case).is_some_and(|it| !is_selected(selections, it)));
        let all = others.chain(searched.corpus.iter().map(|it| &it.0));
        let own = all.filter(|case| subject(case).is_some_and(|it| it.module() == selection.module));
        lab.store.save_corpus(&selection.module, &own.cloned().collect::<Vec<_>>())?;
    }
    Ok(())
}

fn report(
    rig: &Rig,
    task: &Task,
    wanted: &[Symbol],
    searched: &Searched,
    pinned: &BTreeMap<Symbol, usize>,
) -> ModuleReport {
    let Task { selection, search, .. } = task;
    let of_target = |target: &Symbol| {
        let (cases, obstacle) = searched.states.get(target).cloned().unwrap_or_default();
        let pins = pinned.get(target).copied().unwrap_or_default();
        let (status, reason, hint) = match obstacle {
            _ if *search && cases == 0 => (
                Status::Blocked,
                Some("no request was sent".to_owned()),
                Some("give it a larger `--budget`".to_owned()),
            ),
            Some(obstacle) => (Status::Blocked, Some(obstacle), None),
            None => (Status::Explored, (pins == 0).then(|| "no steady case of it was found".to_owned()), None),
        };
        TargetReport { status, reason, cases, pins, ..TargetReport::blocked(target.label(), "", hint) }
    };
    let mut targets: Vec<_> = wanted.iter().filter(|it| it.module() == selection.module).map(of_target).collect();
    let broken = rig.api.broken().iter().filter(|(it, _)| *search && is_selected(&[selection], *it));
    targets.extend(broken.map(|(target, reason)| TargetReport::blocked(target.label(), reason, None)));
    ModuleReport {
        module: selection.module.clone(),
        cases: targets.iter().map(|it| it.cases).sum(),
        targets,
        seconds_to_finding: searched.first_finding.map(|it| it.as_secs_f64()),
        ..ModuleReport::default()
    }
}
