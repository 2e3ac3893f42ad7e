//! `guard sync`: has the guards follow intended changes.

use std::collections::BTreeSet;
use std::io::{IsTerminal, stderr, stdin, stdout};

use ecg_evidence::Record;
use ecg_guard::Lock;
use ecg_guard::sync::{Outcome, Plan, Synced, refresh};
use serde_json::json;

use super::promote::unless_stopped;
use super::retire::user;
use crate::failure::{Exit, Failure, Result};
use crate::interrupt;
use crate::terminal::{self, BAD, GOOD, PLAIN, STRONG, Text, WARY, count};
use crate::workbench::{Context, Workbench};

pub fn sync(context: &Context, accept: bool) -> Result<Exit> {
    let lock = Lock::read(&context.project)?;
    if lock.guards.is_empty() {
        let hint = format!("`{}` writes guards and lists them there", context.command("promote --all"));
        return Err(Failure::usage(format!("there is no guard in `{}`", Lock::FILE)).hint(hint));
    }
    let bench = Workbench::new(context)?;
    let (sandbox, language) = (bench.sandbox()?, &*bench.language);
    let deadline = bench.deadline(&sandbox, None);
    let mut plan = unless_stopped(&sandbox, deadline, || Plan::make(&context.project, language, &sandbox, lock))??;
    let can_ask = !context.flags.json && stdin().is_terminal() && stdout().is_terminal() && stderr().is_terminal();
    for file in plan.files.iter_mut().filter(|file| !file.diff.is_empty()) {
        if !context.flags.json {
            coloured(&file.diff).gap().print();
        }
        file.accepted = accept || can_ask && !interrupt::happened() && agrees(&file.path);
    }
    let (texts, mut lock) = plan.settle(language, &user(context));
    unless_stopped(&sandbox, deadline, || refresh(language, &sandbox, &texts, &mut lock, context.jobs()))??;

    plan.write(&context.project, &texts, &lock)?;

    let outcomes = plan.outcomes();
    let followed =
        outcomes.iter().filter(|it| matches!(it.outcome, Outcome::Fixed | Outcome::Repinned | Outcome::Retired));
    let ids: Vec<String> = followed.filter_map(|it| it.evidence.clone()).collect();
    super::journal::record(context, (!ids.is_empty()).then_some(ecg_evidence::Record::Synced { ids }));
    let done = outcomes.iter().filter(|test| !matches!(test.outcome, Outcome::Waiting | Outcome::Left));
    let ids: BTreeSet<_> = done.filter_map(|test| test.evidence.clone()).collect();
    let (synced, gone): (Vec<_>, Vec<_>) =
        ids.into_iter().partition(|id| lock.guards.iter().any(|it| it.evidence == *id));
    super::journal::record(context, (!synced.is_empty()).then_some(Record::Synced { ids: synced }));
    super::journal::record(context, (!gone.is_empty()).then_some(Record::Retired { ids: gone }));
    if context.flags.json {
        let diff: String = plan.files.iter().map(|file| file.diff.as_str()).collect();
        terminal::print_json(&json!({"tests": outcomes, "diff": diff}))?;
    } else {
        describe(context, &outcomes).print();
    }
    let is_open = |test: &Synced| matches!(test.outcome, Outcome::Waiting | Outcome::Left);
    Ok(if outcomes.iter().any(is_open) { Exit::Findings } else { Exit::Clean })
}

fn agrees(path: &str) -> bool {
    eprint!("Accept these changes to {path}? [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer).is_ok() && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

fn coloured(diff: &str) -> Text {
    let mut text = Text::default();
    for line in diff.lines().skip(1) {
        let starts = [("+++", STRONG), ("---", STRONG), ("+", GOOD), ("-", BAD)];
        text.line(starts.iter().find(|(start, _)| line.starts_with(start)).map_or(PLAIN, |(_, style)| *style), line);
    }
    text
}

fn describe(context: &Context, outcomes: &[Synced]) -> Text {
    let mut text = Text::default();
    let mut totals = Vec::new();
    for (outcome, style, word) in [
        (Outcome::Fixed, GOOD, "fixed"),
        (Outcome::Repinned, GOOD, "pinned anew"),
        (Outcome::Retired, WARY, "retired"),
        (Outcome::Waiting, WARY, "not accepted"),
        (Outcome::Left, BAD, "left failing"),
    ] {
        let tests: Vec<_> = outcomes.iter().filter(|test| test.outcome == outcome).collect();
        for test in &tests {
            text.parts(&[(style, &format!("{word}: ")), (PLAIN, &test.test)]);
            if !matches!(outcome, Outcome::Fixed | Outcome::Repinned) {
                text.labelled(PLAIN, "  ", &test.reason);
            }
        }
        totals.extend((!tests.is_empty()).then(|| format!("{} {word}", count(tests.len(), "test"))));
    }
    let summary = if totals.is_empty() { "No guard had to change".to_owned() } else { totals.join(", ") };
    text.gap().labelled(STRONG, &format!("{summary}. "), "");
    let has = |outcome| outcomes.iter().any(|test| test.outcome == outcome);
    if has(Outcome::Left) {
        let retire = context.command("guard retire ID --why TEXT");
        text.paragraph(&format!("For each that is left, mend the code or the test, or run `{retire}`."));
    }
    if has(Outcome::Waiting) {
        text.next(&context.command("guard sync --accept"));
    }
    text
}
