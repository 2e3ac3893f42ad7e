//! A check of the guards, as results for CI.

use ecg_evidence::{Location, Mutant};
use ecg_guard::{Check, Checked, Lock, Status};

use super::{Item, Level};

const MOST_FAULTS: usize = 5;

pub fn items(check: &Check) -> Vec<Item> {
    let lock = || Some(Location { path: Lock::FILE.to_owned(), line: 1 });
    let guard = |it: &Checked| {
        let level = match it.status {
            Status::Holds => Level::Passed,
            Status::NotMeasured => Level::Skipped,
            _ => Level::Error,
        };
        let owner = it.owner.as_ref().map(|owner| format!("owner: {owner}\n")).unwrap_or_default();
        let item = Item::new(level, format!("guard/{}", it.status), &it.test, format!("{}: {}", it.status, it.cause));
        item.at(it.location.clone().or_else(lock)).showing(owner + &faults(&it.escapes))
    };
    let scores = check.scores.iter().map(|it| {
        let level = if it.is_met() { Level::Passed } else { Level::Error };
        let message = format!(
            "{} of {} mutants are killed, and the policy asks for {:.0}%",
            it.killed,
            it.total,
            it.least * 100.0
        );
        let item = Item::new(level, "guard/score", format!("mutation score of {}", it.path), message);
        item.at(Some(Location { path: it.path.clone(), line: 1 })).showing(faults(&it.survivors))
    });
    let retired = check.retired.iter().map(|it| {
        Item::new(Level::Warning, "guard/retired", &it.test, format!("retired by {}: {}", it.who, it.why)).at(lock())
    });
    let lapsed = check
        .lapsed
        .iter()
        .map(|it| Item::new(Level::Skipped, "guard/lapsed", format!("mutant {} of {}", it.mutant, it.test), &it.cause));
    check.results.iter().map(guard).chain(scores).chain(retired).chain(lapsed).collect()
}

fn faults(mutants: &[Mutant]) -> String {
    let fault = |it: &Mutant| format!("this fault gets through, in {}:\n{}", it.function, it.diff());
    mutants.iter().take(MOST_FAULTS).map(fault).collect()
}
