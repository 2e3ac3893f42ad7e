//! `vet`: existing tests, put through convergence.

use ecg_converge::vet::{Report, Request, TestVerdict, Tried};
use ecg_evidence::{Conditions, Fate, Location, Record, Selection};
use ecg_guard::metrics;
use ecg_lang::{Build, SuitePlan};
use ecg_sandbox::Sandbox;
use serde_json::{Value, json};

use crate::args::Vet;
use crate::ci::{Item, Level};
use crate::failure::{Exit, Failure, Result};
use crate::git::Repository;
use crate::terminal::{self, progress::Progress};
use crate::workbench::{Context, Workbench};

const NO_TESTS: Record = Record::Vetted { with_guards: false, tests: 0, branches: None, mutants: None };

pub fn vet(context: &Context, asked: &Vet) -> Result<Exit> {
    let changes = |base: &String| {
        let repository = Repository::open(&context.project)?;
        repository.changes(&repository.commit(base)?)
    };
    let changed = asked.base.as_ref().map(changes).transpose()?;
    let bench = Workbench::new(context)?;
    let targets = targets(&bench, &asked.target)?;
    let sandbox = bench.sandbox()?;
    let tests = if asked.without_guards { own_tests(context, &bench, &sandbox)? } else { asked.tests.clone() };
    let request = Request { tests, targets, changed, cached: bench.config.data.is_empty() };
    let progress = Progress::start(None, bench.deadline(&sandbox, None));
    let report = bench.lab(&sandbox, &|_| {}, None).vet(&request, &|doing| progress.say(doing))?;
    // Only the whole can be compared with the whole.
    if asked.tests.is_empty() && asked.target.is_empty() && asked.base.is_none() {
        super::journal::record(context, strength(context, &bench, &sandbox, &request, &report));
    }
    progress.finish();

    let is_empty = report.tests.is_empty() && report.not_judged.is_empty();
    if is_empty && asked.base.is_none() {
        let hint = "name a test file or folder; the runner's own settings decide what counts as a test";
        return Err(Failure::usage("there is nothing to vet: no test was found").hint(hint));
    }
    if context.flags.json {
        terminal::print_json(&data(&report, json!(sandbox.enforcer())))?;
    } else {
        terminal::vet::describe(context, &report).print();
    }
    asked.outputs.publish(context, "vet", || items(&bench, &report))?;
    Ok(if report.tests.iter().any(|(_, it)| it.verdict.fails_vetting()) {
        Exit::Findings
    } else if report.unfinished.is_some() && report.not_judged.iter().any(|(_, it)| !it.skipped) {
        Exit::Broken
    } else if report.tests.is_empty() && !is_empty {
        Exit::Usage
    } else {
        Exit::Clean
    })
}

fn file_of(test: &str) -> &str {
    test.split("::").next().unwrap_or(test)
}

fn is_guard(bench: &Workbench, test: &str) -> bool {
    bench.language.guards().holds(file_of(test))
}

/// The files of the tests that are no guards.
fn own_tests(context: &Context, bench: &Workbench, sandbox: &Sandbox) -> Result<Vec<String>> {
    let (conditions, build) = (Conditions::baseline(), Build::Plain);
    let plan = SuitePlan { tests: Vec::new(), targets: Vec::new(), conditions, build, overlay: Vec::new() };
    let suite = bench.language.suite(sandbox, &plan)?;
    let collection = suite.collection();
    let ids = collection.tests.iter().map(|it| &it.id).chain(collection.broken.iter().map(|it| &it.0));
    let mut files: Vec<String> = ids.filter(|id| !is_guard(bench, id)).map(|id| file_of(id).to_owned()).collect();
    files.dedup();
    if files.is_empty() {
        super::journal::record(context, [NO_TESTS]);
        return Err(Failure::usage("there is nothing to vet: the project has no tests of its own"));
    }
    Ok(files)
}

/// Nothing if the work was cut short, or the journal has it already.
fn strength(
    context: &Context,
    bench: &Workbench,
    sandbox: &Sandbox,
    request: &Request,
    report: &Report,
) -> Option<Record> {
    let ids: Vec<_> = report.tests.iter().map(|it| &it.0).chain(report.not_judged.iter().map(|it| &it.0)).collect();
    let (tests, with_guards) = (ids.len(), ids.iter().any(|id| is_guard(bench, id)));
    let list = &report.mutants.list;
    if report.unfinished.is_some() && (list.is_empty() || list.iter().any(|it| it.fate.is_none())) {
        return None;
    } else if ids.is_empty() {
        return Some(NO_TESTS);
    }
    let mutants = Some(metrics::tally(report.mutants.killed(), list.len()));
    if report.cached {
        let known = metrics::Metrics::of(&context.store.read_journal().ok()?.records);
        let known = if with_guards { known.after } else { known.before };
        if known.is_some_and(|it| it.tests == tests && it.mutants == mutants && it.branches.is_some()) {
            return None;
        }
    }
    let deadline = bench.deadline(sandbox, None);
    let measure = || metrics::branches(&*bench.language, sandbox, &request.tests, &request.targets, deadline).ok();
    Some(Record::Vetted { with_guards, tests, branches: report.unfinished.is_none().then(measure).flatten(), mutants })
}

fn items(bench: &Workbench, report: &Report) -> Vec<Item> {
    let place = |test: &str| {
        let (path, name) = (file_of(test).to_owned(), test.split('[').next()?.rsplit("::").next()?);
        let (source, head) = (bench.language.project().source(&path).unwrap_or_default(), format!(" {name}("));
        Some(Location { path, line: source.lines().position(|line| line.contains(&head)).unwrap_or(0) as u32 + 1 })
    };
    let judged = report.tests.iter().map(|(test, it)| {
        let level = match it.verdict {
            TestVerdict::Keep => Level::Passed,
            verdict if verdict.fails_vetting() => Level::Error,
            _ => Level::Warning,
        };
        let item = Item::new(level, format!("test/{}", it.verdict), test, format!("{}: {}", it.verdict, it.cause));
        item.at(place(test)).showing(it.diff.clone().unwrap_or_default())
    });
    let others =
        report.not_judged.iter().map(|(test, it)| Item::new(Level::Skipped, "test", test, &it.reason).at(place(test)));
    let survivors = report.mutants.list.iter().filter(|it| matches!(it.fate, Some(Fate::Survived | Fate::NotReached)));
    let survivors = survivors.map(|Tried { mutant, .. }| {
        let name = format!("mutant {} in {}", mutant.id, mutant.function);
        let item = Item::new(Level::Warning, "mutant", name, "no test fails with this fault");
        item.at(Some(mutant.location.clone())).showing(mutant.diff())
    });
    let unfinished = report.unfinished.iter().map(|why| Item::new(Level::Warning, "unfinished", "vetting", why));
    judged.chain(others).chain(unfinished).chain(survivors).collect()
}

fn targets(bench: &Workbench, named: &[String]) -> Result<Vec<Selection>> {
    let (project, excluded) = (bench.language.project(), &bench.config.excluded_paths);
    if !named.is_empty() {
        let targets = project.select(named, excluded)?;
        if let Some(service) = targets.iter().find(|it| bench.language.services(&it.module).is_some()) {
            let message = format!("`--target` does not apply to the service `{}`: it has no mutants", service.module);
            return Err(Failure::usage(message).hint("leave `--target` out, or name a library"));
        }
        return Ok(targets);
    }
    let mut targets = project.tested()?;
    let files = bench.policy.snapshot.files().iter();
    for file in files.filter(|file| file.ancestors().any(|path| excluded.is_match(path))) {
        let held = project.select(&[file.to_string_lossy().into_owned()], excluded).unwrap_or_default();
        targets.retain(|target| held.iter().all(|it| it.module != target.module));
    }
    Ok(targets)
}

fn data(report: &Report, sandbox: Value) -> Value {
    let tests = report.tests.iter().map(|(test, it)| {
        json!({ "test": test, "verdict": it.verdict, "cause": it.cause, "culprits": it.culprits, "diff": it.diff })
    });
    let not_judged =
        report.not_judged.iter().map(|(test, it)| json!({ "test": test, "reason": it.reason, "hint": it.hint }));
    let mutant = |Tried { mutant, fate, patch, killer, evidence }: &Tried| {
        let (status, cases) = match fate {
            Some(Fate::Killed) => ("killed", None),
            Some(Fate::Survived) => ("survived", None),
            Some(Fate::NotReached) => ("not-reached", None),
            Some(Fate::NoDifference { cases }) => ("no-difference", Some(*cases)),
            None => ("not-measured", None),
        };
        json!({
            "id": mutant.id, "path": mutant.location.path, "line": mutant.location.line,
            "before": mutant.before, "after": mutant.after, "status": status, "patch": patch,
            "killer": killer, "evidence": evidence, "cases": cases,
        })
    };
    let mutants = &report.mutants;
    json!({
        "sandbox": sandbox,
        "tests": tests.collect::<Vec<_>>(),
        "not_judged": not_judged.collect::<Vec<_>>(),
        "mutants": {
            "total": mutants.list.len(), "killed": mutants.killed(), "seconds": mutants.seconds,
            "list": mutants.list.iter().map(mutant).collect::<Vec<_>>(),
        },
        "funnel": report.funnel,
        "unfinished": report.unfinished,
        "cached": report.cached,
    })
}
