//! The report of `vet`, for people: what to mend first, and the sums last.

use std::collections::{BTreeMap, BTreeSet};

use ecg_converge::vet::{Funnel, Obstacle, Report, TestVerdict, Tried};
use ecg_evidence::Fate;

use super::{BAD, FAINT, GOOD, PLAIN, STRONG, Text, WARY, clip, count, some_of, width};
use crate::workbench::Context;

const MOST_MUTANTS: usize = 20;
const MOST_LINES: usize = 8;

pub fn describe(context: &Context, report: &Report) -> Text {
    let mut text = Text::default();
    verdicts(&mut text, report);
    obstacles(&mut text, report);
    survivors(&mut text, report);
    summary(&mut text, context, report);
    text
}

fn verdicts(text: &mut Text, report: &Report) {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for entry @ (_, it) in report.tests.iter().filter(|(_, it)| it.verdict.fails_vetting()) {
        alike.entry((it.verdict, &it.cause)).or_default().push(entry);
    }
    for ((verdict, cause), tests) in alike {
        let ids: Vec<String> = tests.iter().map(|(id, _)| id.clone()).collect();
        text.labelled(BAD, &format!("{verdict}: "), &some_of(&ids)).labelled(PLAIN, "  cause: ", cause);
        for line in tests[0].1.diff.iter().flat_map(|diff| diff.lines()).take(MOST_LINES) {
            text.line(FAINT, &format!("  {}", clip(line, 2 * width())));
        }
        text.gap();
    }
    let redundant: Vec<_> = report.tests.iter().filter(|(_, it)| it.verdict == TestVerdict::Redundant).collect();
    for (id, it) in redundant.iter().take(MOST_LINES) {
        text.labelled(WARY, "redundant: ", id).labelled(PLAIN, "  cause: ", &it.cause);
    }
    more(text, redundant.len().saturating_sub(MOST_LINES), "redundant test");
}

fn obstacles(text: &mut Text, report: &Report) {
    let mut alike: BTreeMap<&Obstacle, Vec<String>> = BTreeMap::new();
    report.not_judged.iter().for_each(|(id, obstacle)| alike.entry(obstacle).or_default().push(id.clone()));
    for (obstacle, ids) in alike {
        text.labelled(WARY, "not judged: ", &some_of(&ids)).labelled(PLAIN, "  cause: ", &obstacle.reason);
        obstacle.hint.iter().for_each(|hint| _ = text.labelled(PLAIN, "  hint: ", hint));
        text.gap();
    }
}

fn survivors(text: &mut Text, report: &Report) {
    let mut left: Vec<_> = report.mutants.list.iter().filter_map(|it| Some((it, it.fate?))).collect();
    left.retain(|(_, fate)| *fate != Fate::Killed);
    left.sort_by_key(|(it, fate)| (it.evidence.is_none(), *fate != Fate::Survived, *fate != Fate::NotReached));
    for (Tried { mutant, evidence, .. }, fate) in left.iter().take(MOST_MUTANTS) {
        let place = format!("{}:{} (mutant {})", mutant.location.path, mutant.location.line, mutant.id);
        text.labelled(WARY, &format!("{fate}: "), &place);
        mutant.diff().lines().for_each(|line| _ = text.line(PLAIN, &format!("  {}", clip(line, 2 * width()))));
        evidence.iter().for_each(|id| _ = text.line(STRONG, &format!("  the missing test is in evidence {id}")));
        text.gap();
    }
    more(text, left.len().saturating_sub(MOST_MUTANTS), "mutant");
}

fn more(text: &mut Text, number: usize, noun: &str) {
    if number > 0 {
        text.line(FAINT, &format!("`--json` lists {}.", count(number, &format!("more {noun}"))));
    }
    text.gap();
}

fn summary(text: &mut Text, context: &Context, report: &Report) {
    let Funnel { candidates, ran, stable, not_over_bound, added_strength, kept } = report.funnel;
    let heads = ["candidates", "ran", "stable", "not over-bound", "added strength", "kept"].map(str::to_owned);
    let numbers = [candidates, ran, stable, not_over_bound, added_strength, kept].map(|it| it.to_string());
    text.table(vec![(FAINT, heads.into()), (PLAIN, numbers.into())], 0).gap();

    let failing = report.tests.iter().filter(|(_, it)| it.verdict.fails_vetting()).count();
    let is_partial = report.not_judged.iter().any(|(_, it)| !it.skipped);
    let (style, headline) = match failing {
        1.. => (BAD, format!("{} failed vetting", count(failing, "test"))),
        0 if report.tests.is_empty() && report.not_judged.is_empty() => (GOOD, "No test changed".to_owned()),
        0 if report.tests.is_empty() => (WARY, "No test could be judged".to_owned()),
        0 => (if is_partial { WARY } else { GOOD }, "No test failed vetting".to_owned()),
    };
    let verdicts = TestVerdict::ALL.map(|verdict| (report.count(verdict), verdict.to_string()));
    let sums = verdicts.into_iter().chain([(report.not_judged.len(), "not judged".to_owned())]);
    let sums: Vec<String> = sums.filter(|sum| sum.0 > 0).map(|(number, word)| format!("{number} {word}")).collect();
    let mut rest = if sums.is_empty() { String::new() } else { sums.join(", ") + ". " };
    let mutants = &report.mutants;
    rest += &match mutants.list.iter().filter(|it| it.fate.is_none()).count() {
        _ if mutants.list.is_empty() => "No mutant was measured. ".to_owned(),
        0 => format!("Killed {} of {}. ", mutants.killed(), count(mutants.list.len(), "mutant")),
        left => {
            format!("Killed {} of {}; {left} not measured. ", mutants.killed(), count(mutants.list.len(), "mutant"))
        }
    };
    rest += &match &report.unfinished {
        Some(why) => format!("Unfinished: {why}."),
        None if report.cached => "Nothing has changed since the last run.".to_owned(),
        None => format!("Took {:.1} s.", context.started.elapsed().as_secs_f64()),
    };
    text.line(style, &format!("{headline}.")).paragraph(&rest);
    let offered: BTreeSet<&str> = mutants.list.iter().filter_map(|it| it.evidence.as_deref()).collect();
    if !offered.is_empty() {
        text.next(&context.command(&format!("promote {}", Vec::from_iter(offered).join(" "))));
    }
}
