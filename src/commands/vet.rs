//! `vet`: existing tests, put through convergence.

use ecg_converge::vet::{Report, Request, Tried};
use ecg_evidence::{Fate, Selection};
use serde_json::{Value, json};

use crate::args::Vet;
use crate::failure::{Exit, Failure, Result};
use crate::git::Repository;
use crate::terminal::{self, progress::Progress};
use crate::workbench::{Context, Workbench};

pub fn vet(context: &Context, asked: &Vet) -> Result<Exit> {
    let changes = |base: &String| {
        let repository = Repository::open(&context.project)?;
        repository.changes(&repository.commit(base)?)
    };
    let changed = asked.base.as_ref().map(changes).transpose()?;
    let bench = Workbench::new(context)?;
    let targets = targets(&bench, &asked.target)?;
    let request = Request { tests: asked.tests.clone(), targets, changed, cached: bench.config.data.is_empty() };
    let sandbox = bench.sandbox()?;
    let progress = Progress::start(None, bench.deadline(&sandbox, None));
    let report = bench.lab(&sandbox, &|_| {}, None).vet(&request, &|doing| progress.say(doing))?;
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

fn targets(bench: &Workbench, named: &[String]) -> Result<Vec<Selection>> {
    let (project, excluded) = (bench.language.project(), &bench.config.excluded_paths);
    if !named.is_empty() {
        return Ok(project.select(named, excluded)?);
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
