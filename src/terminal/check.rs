//! What `guard check` found, for people.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::Mutant;
use ecg_guard::{Check, Checked, Status};

use super::{BAD, FAINT, GOOD, PLAIN, STRONG, Text, WARY, clip, count, some_of, width};
use crate::workbench::{Context, quoted};

/// Of one guard or one file. The JSON has them all.
const MOST_FAULTS: usize = 3;

pub fn describe(context: &Context, check: &Check, has_base: bool) -> Text {
    let mut text = Text::default();
    let mut shown = BTreeSet::new();
    let mut troubled: Vec<_> = check.results.iter().filter(|it| it.status != Status::Holds).collect();
    troubled.sort_by_key(|it| !it.critical);
    for result in &troubled {
        let style = if result.status.is_broken() { BAD } else { WARY };
        text.parts(&[(style, &format!("{}: ", result.status)), (STRONG, &result.test)]);
        text.labelled(PLAIN, "  ", &clip(&result.cause, 8 * width())).labelled(FAINT, "  ", &about(result));
        let fresh: Vec<_> = result.escapes.iter().filter(|it| shown.insert(&it.id)).collect();
        faults(&mut text, "now gets through", &fresh);
    }
    for score in check.scores.iter().filter(|it| !it.is_met()) {
        let (killed, total, least) = (score.killed, count(score.total, "mutant"), 100.0 * score.least);
        text.parts(&[(BAD, "score too low: "), (STRONG, &score.path)]);
        text.labelled(PLAIN, "  ", &format!("guards kill {killed} of {total}, and the policy asks for {least:.0}%"));
        faults(&mut text, "gets through", &score.survivors.iter().collect::<Vec<_>>());
    }
    let mut lapsed = BTreeMap::<_, Vec<_>>::new();
    check.lapsed.iter().for_each(|it| lapsed.entry((it.target, &it.cause)).or_default().push(it.mutant.clone()));
    for ((target, cause), mutants) in lapsed {
        text.labelled(WARY, "lapsed: ", &format!("{target}, {} ({cause})", some_of(&mutants)));
    }
    for retirement in check.retired.iter().filter(|_| has_base) {
        text.gap().parts(&[(WARY, "retired, for review: "), (STRONG, &retirement.test)]);
        text.labelled(PLAIN, "  ", &format!("{}: {}", retirement.who, retirement.why));
    }

    let broken = troubled.iter().filter(|it| it.status.is_broken()).count();
    let (all, holding) = (count(check.results.len(), "guard"), check.results.len() - troubled.len());
    let (style, headline) = match (broken, troubled.len()) {
        (0, 0) if !check.is_broken() => (GOOD, format!("Nothing is broken in {all}. ")),
        (0, 0) => (BAD, "The guards hold, but are weaker than the policy asks. ".to_owned()),
        (0, _) => (WARY, format!("Only {holding} of {all} could be measured. ")),
        _ => (BAD, format!("Broken: {broken} of {all}. ")),
    };
    let mut facts = vec![format!("Ran {}.", count(check.mutants_run, "mutant"))];
    if check.mutants_run == 0 && troubled.is_empty() && check.lapsed.is_empty() {
        facts = vec!["No mutant had to run again.".to_owned()];
    }
    if !has_base && !check.retired.is_empty() {
        facts.push(format!("The lock lists {}.", count(check.retired.len(), "retirement")));
    }
    text.gap().labelled(style, &headline, &facts.join(" "));
    match troubled.iter().find(|it| it.status.is_broken()) {
        Some(first) if first.status == Status::Fails => {
            text.paragraph("If the change in behaviour is meant, bring the guards along.");
            text.next(&context.command("guard sync"));
        }
        Some(first) => {
            text.paragraph("Restore the guard, or retire it with a reason that its owner can review.");
            text.next(&context.command(&format!("guard retire {} --why TEXT", quoted(&first.test))));
        }
        None => {}
    }
    text
}

fn about(result: &Checked) -> String {
    let mut facts = vec![format!("guards {} ({})", result.target.label(), result.evidence)];
    facts.extend(result.location.iter().map(|at| format!("at {}:{}", at.path, at.line)));
    facts.extend(result.owner.iter().map(|owner| format!("owned by {owner}")));
    facts.extend(result.critical.then(|| "on a critical path".to_owned()));
    facts.join(", ")
}

fn faults(text: &mut Text, what: &str, mutants: &[&Mutant]) {
    for Mutant { location, before, after, .. } in mutants.iter().take(MOST_FAULTS) {
        text.line(PLAIN, &format!("  This fault in {}:{} {what}:", location.path, location.line));
        text.line(BAD, &format!("    - {before}")).line(GOOD, &format!("    + {after}"));
    }
    if mutants.len() > MOST_FAULTS {
        text.line(FAINT, &format!("  and {} more", mutants.len() - MOST_FAULTS));
    }
    text.gap();
}
