//! `guard check`: whether the guards still pass, and still kill what they killed.

use ecg_evidence::Mutant;
use ecg_guard::check::Request;
use ecg_guard::{Check, Lock, Status};

use super::promote::unless_stopped;
use crate::args::GuardCheck;
use crate::config::{self, Config};
use crate::failure::{Exit, Failure, Result};
use crate::git::Repository;
use crate::terminal::{self, progress::Progress};
use crate::workbench::{Context, Workbench};

pub fn check(context: &Context, asked: &GuardCheck) -> Result<Exit> {
    let check = measure(context, asked.base.as_deref())?;
    if context.flags.json {
        terminal::print_json(&check)?;
    } else {
        terminal::check::describe(context, &check, asked.base.is_some()).print();
    }
    super::journal::checked(context, &check);
    asked.outputs.publish(context, "guard check", || crate::ci::guards::items(&check))?;
    Ok(if check.is_broken() {
        Exit::Findings
    } else if check.results.iter().any(|it| it.status == Status::NotMeasured) {
        Exit::Broken
    } else {
        Exit::Clean
    })
}

fn measure(context: &Context, base: Option<&str>) -> Result<Check> {
    let lock = Lock::read(&context.project)?;
    let base = base.map(|revision| in_revision(context, revision)).transpose()?;
    if lock == Lock::default() && base.as_ref().is_none_or(|(lock, _)| lock.guards.is_empty()) {
        let hint = format!("`{}` writes guards, and lists them there", context.command("promote --all"));
        return Err(Failure::usage(format!("there is nothing to check: no guard is in `{}`", Lock::FILE)).hint(hint));
    }
    let bench = Workbench::new(context)?;
    let config = base.as_ref().map_or(&bench.config, |(_, config)| config);
    let request = Request {
        lock: &lock,
        base: base.as_ref().map(|(lock, _)| lock),
        policy: &config.policy,
        is_excluded: &|module, mutant| is_excluded(config, module, mutant),
        jobs: context.jobs(),
    };
    let sandbox = bench.sandbox()?;
    let deadline = bench.deadline(&sandbox, None);
    let progress = Progress::start(None, deadline);
    progress.say("running the guards, and the mutants that they killed");
    let check = unless_stopped(&sandbox, deadline, || ecg_guard::check::check(&*bench.language, &sandbox, &request));
    progress.finish();
    Ok(check.map_err(|failure| Failure { message: "the check stopped before its end".to_owned(), ..failure })??)
}

fn in_revision(context: &Context, revision: &str) -> Result<(Lock, Config)> {
    let repository = Repository::open(&context.project)?;
    let commit = repository.commit(revision)?;
    let read = |path: &str| repository.read(&["cat-file", "blob", &format!("{commit}:./{path}")]).ok();
    let there = |failure: Failure| failure.cause(format!("as it is in `{revision}`"));
    // A lock that is there and cannot be read must not pass for none.
    let is_listed = !repository.read(&["ls-tree", &commit, "--", Lock::FILE])?.is_empty();
    let text = is_listed.then(|| repository.read(&["cat-file", "blob", &format!("{commit}:./{}", Lock::FILE)]));
    let lock = Lock::parse(&text.transpose()?.unwrap_or_default()).map_err(|error| there(error.into()))?;
    let policy = Config::policy_in(&context.project, &read).map_err(there)?;
    // Exclusions raise a score, so they are the base's too, unless its settings need files to be read.
    let exported = tempfile::tempdir().ok().and_then(|folder| {
        std::fs::write(folder.path().join(config::FILE), read(config::FILE).unwrap_or_default()).ok()?;
        Config::load(folder.path()).ok()
    });
    Ok((lock, Config { policy, ..exported.map_or_else(|| Config::load(&context.project), Ok)? }))
}

fn is_excluded(config: &Config, module: &str, Mutant { id, location, function, .. }: &Mutant) -> bool {
    let symbol = format!("{module}:{function}");
    let line = format!("{}:{}", location.path, location.line);
    std::path::Path::new(&location.path).ancestors().any(|path| config.excluded_paths.is_match(path))
        || config.excluded_symbols.is_match(&symbol)
        || [id, function, &symbol, &line].iter().any(|it| config.excluded_mutants.is_match(it))
}
