//! Two revisions of the same services. Each is searched for sequences, and both then answer all of them.

use std::collections::BTreeMap;

use ecg_evidence::{
    Aspect, Body, Case, Change, Event, Evidence, Fact, ModuleReport, Observation, Selection, Stage, Status, Symbol,
    TargetReport, Verdict,
};
use ecg_lang::{Build, LangError, Services};

use super::facts::{self, responses};
use super::rig::{Rig, is_plain, is_whole, operation, subject};
use super::shrink::{Depth, shrink};
use super::{RUNS, changes, job, package};
use crate::budget::Budget;
use crate::diff::Comparison;
use crate::jobs::beside;
use crate::{Lab, LabError, wording};

/// How many cases of one cause are tried from the seed data.
const TRIES: u32 = 3;

type Sides<'a> = [Rig<'a>; 2];

fn both<T: Send>(
    [old, new]: &mut Sides,
    work: impl Fn(&mut Rig) -> Result<T, LangError> + Sync,
) -> Result<[T; 2], LangError> {
    let (old, new) = beside(|| work(old), || work(new));
    Ok([old?, new?])
}

/// What holds in all the runs of one side, and in none of the other's.
fn telling(own: &[Observation], other: &[Observation]) -> Vec<Fact> {
    let mut all = own.first().map(facts::of).unwrap_or_default();
    all.retain(|fact| {
        let instead = other.first().map(|it| facts::found(fact, it));
        own.iter().all(|it| facts::holds(fact, it))
            && other.iter().all(|it| !facts::holds(fact, it) && Some(facts::found(fact, it)) == instead)
    });
    all
}

/// The first thing that no longer holds: its step, and the id of that change.
fn difference(case: &Case, old: &[Observation], new: &[Observation]) -> Option<(usize, String)> {
    let fact = telling(old, new).into_iter().next()?;
    let step = facts::step_of(&fact);
    let (before, after) = (responses(&old[0]).get(step)?, responses(&new[0]).get(step)?);
    if !before.blocked.is_empty() || !after.blocked.is_empty() {
        return None;
    }
    let how = if fact.path.is_empty() { format!("{} {}", before.status, after.status) } else { facts::place(&fact) };
    Some((step, Change::id(operation(&case.steps[step])?, aspect(&fact), &how)))
}

fn aspect(fact: &Fact) -> Aspect {
    if fact.path.is_empty() { Aspect::Error } else { Aspect::Result }
}

fn differs(case: &Case, [old, new]: [Observation; 2]) -> Option<(usize, String)> {
    difference(case, &[old], &[new])
}

/// Stores the change that a case shows from the seed data, unless it is known. Returns its id.
fn examine(
    lab: &Lab,
    label: &str,
    sides: &mut Sides,
    mut case: Case,
    known: &[String],
    budget: Budget,
) -> Result<Option<String>, LabError> {
    let first = differs(&case, both(sides, |rig| rig.alone(&case))?);
    let Some((step, id)) = first.filter(|(_, id)| !known.contains(id)) else { return Ok(None) };
    case.steps.truncate(step + 1);
    let api = sides[1].api.clone();
    let small = shrink(&*api, case.clone(), Depth::Values, budget, |case| {
        Ok(differs(case, both(sides, |rig| rig.run(case))?) == Some((case.steps.len() - 1, id.clone())))
    })?;
    let fallback = (small != case).then_some(case);
    for case in [small].into_iter().chain(fallback) {
        let runs = |rig: &mut Rig| (0..RUNS).map(|_| rig.alone(&case)).collect::<Result<Vec<_>, _>>();
        let [mut old, mut new] = both(sides, runs)?;
        let last = case.steps.len() - 1;
        let Some(target) = subject(&case).filter(|_| difference(&case, &old, &new) == Some((last, id.clone()))) else {
            continue;
        };
        let [old_facts, new_facts] = [telling(&old, &new), telling(&new, &old)].map(|mut all| {
            all.truncate(if all.first().is_some_and(|it| it.path.is_empty()) { 1 } else { 4 });
            all
        });
        let (before, after, fact) = (old.swap_remove(0), new.swap_remove(0), &old_facts[0]);
        let summary = format!("now {}; before, it {}", facts::phrase(fact, &after), facts::phrase(fact, &before));
        let change = Change {
            base: label.to_owned(),
            aspect: aspect(fact),
            rank: (case.weight() / 8).min(90) as u32,
            case,
            before,
            after,
            old_facts,
            new_facts,
            site: None,
            source_change: String::new(),
            to_come: false,
        };
        let judged = (Verdict::Confirmed, format!("it differs the same way in {RUNS} runs from the seed data"));
        let (summary, body) = (wording::shortened(summary), Body::Change(Box::new(change)));
        lab.record(package(lab, id.clone(), target, summary, judged, RUNS, body))?;
        return Ok(Some(id));
    }
    Ok(None)
}

/// What succeeds on either side, and the requests of what fails there.
fn sequences(lab: &Lab, sides: &mut Sides, selections: &[&Selection], budget: Budget) -> Result<Vec<Case>, LabError> {
    let seeds = job::stored_corpus(lab, selections);
    let search = |rig: &mut Rig| job::search(lab, rig, &job::targets(rig, selections), &seeds, budget);
    let [old, new] = sides;
    let (old, new) = beside(|| search(old), || search(new));
    let mut cases = seeds.clone();
    for searched in [old?, new?] {
        cases.extend(searched.corpus.into_iter().map(|it| it.0));
        cases.extend(searched.findings.into_iter().map(|it| it.case));
    }
    cases.iter_mut().for_each(|case| case.steps.retain(|step| operation(step).is_some()));
    Ok(cases)
}

pub fn diff<'a>(
    [old, lab]: [&Lab<'a>; 2],
    label: &str,
    (services, selections): (&'a dyn Services, &[&Selection]),
    stored: &[Evidence],
    budget: Budget,
) -> Result<Comparison, LabError> {
    let (mut comparison, name) = (Comparison::default(), &selections[0].module);
    let Some(before) = selections.iter().find_map(|it| old.language.services(&it.module)) else {
        return Err(LangError::Blocked { reason: format!("it is new: {label} has no such service"), hint: None }.into());
    };
    (lab.events)(Event::Stage { module: name.clone(), stage: Stage::Loading });
    let (before, after) = beside(|| Rig::start(old, before, Build::Plain), || Rig::start(lab, services, Build::Plain));
    let in_base = |error| match error {
        LangError::Blocked { reason, hint } => LangError::Blocked { reason: format!("in {label}, {reason}"), hint },
        error => error,
    };
    let (after, before) = (after?, before.map_err(in_base)?);
    let sides = &mut [before, after];

    (lab.events)(Event::Stage { module: name.clone(), stage: Stage::Exploring });
    let is_own = |it: &&Evidence| job::is_selected(selections, it.target) && it.verdict != Verdict::Fixed;
    let stored: Vec<&Evidence> = stored.iter().filter(is_own).collect();
    let mut cases: Vec<Case> = stored.iter().filter_map(|it| Some(it.change()?.case.clone())).collect();
    cases.extend(sequences(lab, sides, selections, budget.share(0.45))?);
    let mut met = rustc_hash::FxHashSet::default();
    cases.retain(|it| is_plain(it) && sides.iter().all(|rig| rig.knows(it)) && met.insert(it.clone()));
    cases.sort_by_key(Case::weight);

    (lab.events)(Event::Stage { module: name.clone(), stage: Stage::Converging });
    let (mut compared, mut tries) = (BTreeMap::<Symbol, u64>::new(), BTreeMap::<String, u32>::new());
    let mut compare = || {
        for batch in cases.chunks(48).take_while(|_| budget.lasts()) {
            let batch: Vec<&Case> = batch.iter().collect();
            let [old, new] = both(sides, |rig| rig.reset().and_then(|()| rig.run_all(&batch)))?;
            for (case, seen) in batch.into_iter().zip(old.into_iter().zip(new)) {
                let sent = case.steps.iter().filter_map(operation).filter(|_| is_whole(case, &seen.0));
                sent.for_each(|it| *compared.entry(it).or_default() += 1);
                let Some((step, id)) = differs(case, seen.into()) else { continue };
                let is_wanted = operation(&case.steps[step]).is_some_and(|it| job::is_selected(selections, it));
                let tried = tries.entry(id.clone()).or_default();
                if is_wanted && *tried < TRIES && !comparison.changes.contains(&id) && budget.lasts() {
                    *tried += 1;
                    let found = examine(lab, label, sides, case.clone(), &comparison.changes, budget.share(0.1))?;
                    comparison.changes.extend(found);
                }
            }
        }
        for package in stored.iter().filter(|it| !comparison.changes.contains(&it.id)) {
            let is_back = |rig: &mut Rig| {
                let Some(change) = package.change().filter(|it| rig.knows(&it.case)) else { return Ok(false) };
                rig.alone(&change.case).map(|seen| change.old_facts.iter().all(|it| facts::holds(it, &seen)))
            };
            // One that still stands belongs to a comparison with another base.
            if is_back(&mut sides[1])? && changes::converge(lab, &mut sides[1], package)? {
                comparison.fixed.push(package.id.clone());
            }
        }
        Ok(())
    };
    match compare() {
        Ok(()) | Err(LabError::Lang(LangError::OutOfTime)) => {}
        Err(error) => return Err(error),
    }
    comparison.modules = selections.iter().map(|it| report(sides, label, it, &compared)).collect();
    Ok(comparison)
}

fn report(sides: &Sides, label: &str, selection: &Selection, compared: &BTreeMap<Symbol, u64>) -> ModuleReport {
    let [old, new] = sides.each_ref().map(|rig| job::targets(rig, &[selection]));
    let of_target = |target: &Symbol| {
        let reason = match (old.contains(target), new.contains(target)) {
            (false, _) => format!("it is new: {label} has no such operation"),
            (_, false) => format!("it is gone: only {label} has it"),
            _ => "no case of it was compared".to_owned(),
        };
        let blocked = TargetReport::blocked(target.label(), reason, None);
        match compared.get(target) {
            Some(cases) => TargetReport { status: Status::Explored, reason: None, cases: *cases, ..blocked },
            None => blocked,
        }
    };
    let targets: Vec<_> = new.iter().chain(old.iter().filter(|it| !new.contains(it))).map(of_target).collect();
    let cases = targets.iter().map(|it| it.cases).sum();
    ModuleReport { module: selection.module.clone(), cases, targets, ..ModuleReport::default() }
}
