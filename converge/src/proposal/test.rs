//! A proposed file of tests. It is kept whole or not at all.

use ecg_evidence::{Body, Conditions, Evidence, Fate, Pins, Proposed, ProposedFile, Selection, Symbol, Tally, Verdict};
use ecg_lang::{Build, SuitePlan, TestEnd};

use super::known::{self, Known};
use super::{Flaw, Judged};
use crate::vet::{Request, TestVerdict};
use crate::{Lab, LabError};

const OTHER_WORLDS: u32 = 4;
const ADVICE: &str = "Propose its calls as seeds to have their results recorded, or state a rule as a property.";

pub fn weigh(lab: &Lab, trial: &Lab, about: &Selection, file: &ProposedFile, by: &str) -> Result<Judged, LabError> {
    let mut known = Known::of(lab, about)?;
    let target = about.symbols.first().map_or(Symbol::from(about.module.as_str()), |it| Symbol::new(&about.module, it));
    let evidence = match vetted(trial, target, file, by)? {
        Ok(evidence) => evidence,
        Err(turned_away) => return Ok(turned_away),
    };
    let reaches = evidence.proposed_file().into_iter().flat_map(|it| it.reaches.clone()).collect();
    let kills = evidence.pins().into_iter().flat_map(|it| &it.killed).map(|it| it.id.clone()).collect();
    let mut judged = Judged::default();
    if !known.credit(&reaches, &kills, &mut judged.gains) {
        return Ok(known::redundant());
    }
    judged.evidence.push(lab.keep(trial, evidence)?);
    Ok(judged)
}

fn name(test: &str) -> String {
    test.split_once("::").map_or(test, |it| it.1).to_owned()
}

/// In the runner's own words. Nothing if the test passes in some other world: then it is flaky, not wrong.
fn steady_failure(trial: &Lab, plan: &SuitePlan, test: &str) -> Result<Option<String>, LabError> {
    let mut first = None;
    for world in 1..=OTHER_WORLDS {
        let plan = SuitePlan { conditions: Conditions::varied(world), build: Build::Plain, ..plan.clone() };
        let mut suite = trial.language.suite(trial.sandbox, &plan)?;
        suite.give_up_at(trial.until());
        let Some(at) = suite.collection().tests.iter().position(|it| name(&it.id) == test) else { continue };
        let Some(TestEnd::Failed(failure)) = suite.run(&Vec::from_iter(0..=at))?.pop().map(|run| run.end) else {
            return Ok(None);
        };
        first.get_or_insert(failure);
    }
    Ok(first)
}

/// The package that stands for the file, if each of its tests passes vetting.
pub fn vetted(
    trial: &Lab,
    target: Symbol,
    file: &ProposedFile,
    by: &str,
) -> Result<Result<Evidence, Judged>, LabError> {
    let away = |flaw, reason: String| Ok(Err(Judged::away(flaw, reason)));
    let (tests, targets) = (vec![file.path.clone()], vec![Selection::module(target.module())]);
    let plan = SuitePlan {
        tests: tests.clone(),
        targets: targets.clone(),
        conditions: Conditions::baseline(),
        build: Build::Instrumented,
        overlay: Vec::new(),
    };
    let mut suite = trial.language.suite(trial.sandbox, &plan)?;
    suite.give_up_at(trial.until());
    let count = suite.collection().tests.len();
    if let Some((_, reason)) = suite.collection().broken.first() {
        return away(Flaw::Invalid, format!("as {}, it cannot be collected: {reason}", file.path));
    } else if count == 0 {
        return away(Flaw::Invalid, "the project's runner finds no test in it".to_owned());
    }
    let runs = suite.run(&Vec::from_iter(0..count))?;
    if let Some(effect) = runs.iter().flat_map(|run| &run.effects).find(|it| it.is_blocked()) {
        return Ok(Err(super::harmful(effect)));
    }
    let reaches = known::branches(&suite.functions(), runs.iter().flat_map(|run| &run.probes));
    let ids: Vec<String> = suite.collection().tests.iter().map(|it| name(&it.id)).collect();
    drop(suite);
    // These two are common, and are told without the cost of vetting.
    if let Some(at) = runs.iter().position(|run| run.end == TestEnd::Passed && !run.asserted) {
        return away(Flaw::Vacuous, format!("`{}` ran no assertion that could fail", ids[at]));
    }
    for (at, run) in runs.iter().enumerate() {
        if matches!(run.end, TestEnd::Failed(_))
            && let Some(failure) = steady_failure(trial, &plan, &ids[at])?
        {
            return away(Flaw::Wrong, format!("`{}` fails: {}\n{ADVICE}", ids[at], failure.trim()));
        }
    }

    let report = trial.vet(&Request { tests, targets, changed: None, cached: false }, &|_| {})?;
    if let Some((test, worst)) =
        report.tests.iter().filter(|it| it.1.verdict.fails_vetting()).min_by_key(|it| it.1.verdict)
    {
        let (flaw, what) = match worst.verdict {
            // It has been seen to pass.
            TestVerdict::Fails => (Flaw::Flaky, "passes in some worlds, and fails in others"),
            TestVerdict::Flaky => (Flaw::Flaky, "is flaky"),
            TestVerdict::AssertsNothing => (Flaw::Vacuous, "asserts nothing"),
            _ => (Flaw::OverBound, "is bound to the implementation"),
        };
        let diff = worst.diff.as_ref().map(|it| format!("\n{it}")).unwrap_or_default();
        return away(flaw, format!("`{}` {what}: {}{diff}", name(test), worst.cause));
    }
    if report.unfinished.is_some() {
        return away(
            Flaw::NotMeasured,
            format!("it was not vetted to the end: {}", report.unfinished.unwrap_or_default()),
        );
    } else if let Some((test, obstacle)) = report.not_judged.first() {
        return away(Flaw::NotMeasured, format!("`{}` cannot be judged: {}", name(test), obstacle.reason));
    }
    let with =
        |fate: Fate| report.mutants.list.iter().filter(move |it| it.fate == Some(fate)).map(|it| it.mutant.clone());
    let (killed, survivors): (Vec<_>, Vec<_>) = (with(Fate::Killed).collect(), with(Fate::Survived).collect());
    if reaches.is_empty() {
        return away(Flaw::Vacuous, format!("it runs nothing of `{}`", target.module()));
    } else if killed.is_empty() && !survivors.is_empty() {
        return away(
            Flaw::Vacuous,
            format!("it still passes with each of the {} mutants that it reaches", survivors.len()),
        );
    }

    let mutants = Some(Tally { hit: killed.len() as u32, total: (killed.len() + survivors.len()) as u32 });
    let body = Body::Pin(Pins { mutants, killed, ..Pins::default() });
    let summary = format!("{count} proposed test{}", if count == 1 { "" } else { "s" });
    let verdict = (Verdict::Confirmed, "it passed in other worlds and orders, and on rewritten source".to_owned());
    let world = trial.language.project().world(target.module());
    let evidence = Evidence::new(file.id(), target, summary, verdict, world, body);
    let file = Some(ProposedFile { reaches: reaches.into_iter().collect(), ..file.clone() });
    Ok(Ok(Evidence { proposed: Some(Proposed { by: by.to_owned(), file }), ..evidence }))
}
