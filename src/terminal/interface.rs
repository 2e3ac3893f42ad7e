//! The API delta and what an upgrade means to the project, for people and as JSON.

use ecg_converge::archive::ending;
use ecg_converge::interface::{Delta, Interface};
use ecg_converge::upgrade::{Tests, Upgrade};
use ecg_lang::{Language, Use};
use serde_json::{Value, json};

use super::finding::{self, code};
use super::{BAD, FAINT, PLAIN, STRONG, Text, WARY, count};

/// Of each kind of list. JSON has them all.
const MOST: usize = 20;

pub fn describe(text: &mut Text, language: &dyn Language, interface: &Interface) {
    if !interface.deltas.is_empty() {
        text.gap().heading("API delta");
    }
    for delta in interface.deltas.iter().take(MOST) {
        // One that breaks a call was announced as a change.
        if delta.breaks() { headline(text, delta) } else { in_full(text, language, delta, &[]) }
    }
    briefly(text, interface.deltas.iter().skip(MOST).collect());
    unmeasured(text, interface);
}

pub fn describe_upgrade(text: &mut Text, language: &dyn Language, upgrade: &Upgrade) {
    let Upgrade { versions, interface, uses, tests } = upgrade;
    text.gap().heading(if versions.is_empty() { "Both sides have the same packages." } else { "Packages" });
    for it in versions {
        let [before, after] = [&it.before, &it.after].map(|version| version.as_deref().unwrap_or("absent"));
        text.line(PLAIN, &format!("  {} {before} -> {after}", it.name));
    }
    let (used, unused): (Vec<_>, Vec<_>) = interface.deltas.iter().zip(uses).partition(|(_, uses)| !uses.is_empty());
    if !used.is_empty() {
        text.gap().heading("API delta that the project uses");
        used.into_iter().for_each(|(delta, uses)| in_full(text, language, delta, uses));
    }
    if !unused.is_empty() {
        text.gap().heading("API delta with no use found, and additions");
        briefly(text, unused.into_iter().map(|(delta, _)| delta).collect());
    }
    unmeasured(text, interface);
    describe_tests(text.gap(), tests);
    text.gap();
}

fn describe_tests(text: &mut Text, tests: &Tests) {
    if tests.replayed > 0 {
        let (replayed, passed, broken) = (count(tests.replayed, "test"), tests.passed_before, tests.broken.len());
        text.heading(&format!("Replayed {replayed}: {passed} passed before, and {broken} of those failed after"));
    }
    for it in tests.broken.iter().take(MOST) {
        text.parts(&[(BAD, "  fails  "), (STRONG, &it.test)]);
        text.labelled(PLAIN, "         ", it.cause.lines().next().unwrap_or_default());
    }
    more(text, tests.broken.len());
    for test in &tests.unsteady {
        text.parts(&[(WARY, "  flaky  "), (PLAIN, test)]);
    }
    match &tests.unmeasured {
        Some(why) if tests.replayed > 0 => {
            text.paragraph(&format!("{} not replayed: {why}", count(tests.collected - tests.replayed, "test")))
        }
        Some(why) => text.paragraph(&format!("No tests were replayed: {why}")),
        None if tests.collected == 0 => text.paragraph("The project has no tests to replay."),
        None => text,
    };
}

fn headline(text: &mut Text, delta: &Delta) {
    let style = if delta.breaks() { WARY } else { PLAIN };
    text.parts(&[(STRONG, delta.symbol.as_str()), (PLAIN, " "), (style, &delta.difference.to_string())]);
}

fn in_full(text: &mut Text, language: &dyn Language, delta: &Delta, uses: &[Use]) {
    headline(text, delta);
    if let Some([call, before, after]) = shown(language, delta) {
        finding::case(text, &call);
        text.labelled(FAINT, "  before    ", &code(&before)).labelled(FAINT, "  after     ", &code(&after));
    }
    for Use { location, is_certain } in uses.iter().take(MOST) {
        let label = if *is_certain { "  used at   " } else { "  maybe at  " };
        text.parts(&[(FAINT, label), (PLAIN, &format!("{}:{}", location.path, location.line))]);
    }
    more(text, uses.len());
    text.gap();
}

fn briefly(text: &mut Text, deltas: Vec<&Delta>) {
    deltas.iter().take(MOST).for_each(|delta| headline(text, delta));
    more(text, deltas.len());
    text.gap();
}

fn more(text: &mut Text, all: usize) {
    if all > MOST {
        text.line(FAINT, &format!("  and {} more, which `--json` lists", all - MOST));
    }
}

fn unmeasured(text: &mut Text, interface: &Interface) {
    if let Some((module, reason)) = interface.unmeasured.first() {
        let modules = count(interface.unmeasured.len(), "module");
        text.paragraph(&format!("The API of {modules} was not compared ({module}: {reason}).")).gap();
    }
}

/// The call, and how it ends before and after.
fn shown(language: &dyn Language, delta: &Delta) -> Option<[String; 3]> {
    let example = delta.example.as_ref()?;
    let working = if delta.difference.is_addition() { &example.after } else { &example.before };
    let syntax = language.syntax(delta.symbol.module());
    let call = syntax.statements(&example.case, working);
    let [before, after] = [&example.before, &example.after].map(|seen| ending(syntax, seen.end()));
    Some([call, before.trim_start_matches("it ").to_owned(), after.trim_start_matches("it ").to_owned()])
}

pub fn json(language: &dyn Language, interface: &Interface, uses: &[Vec<Use>]) -> Value {
    let entry = |(at, delta): (usize, &Delta)| {
        let [call, before, after] = shown(language, delta).map_or([None, None, None], |shown| shown.map(Some));
        let place = |it: &Use| json!({ "path": it.location.path, "line": it.location.line, "certain": it.is_certain });
        json!({
            "target": delta.symbol,
            "aliases": delta.aliases,
            "kind": delta.difference.kind(),
            "summary": delta.summary(),
            "breaks": delta.breaks(),
            "call": call,
            "before": before,
            "after": after,
            "uses": uses.get(at).into_iter().flatten().map(place).collect::<Vec<_>>(),
        })
    };
    let unmeasured = interface.unmeasured.iter().map(|(module, reason)| json!({ "module": module, "reason": reason }));
    json!({
        "deltas": interface.deltas.iter().enumerate().map(entry).collect::<Vec<_>>(),
        "unmeasured": unmeasured.collect::<Vec<_>>(),
    })
}

pub fn upgrade_json(language: &dyn Language, Upgrade { versions, interface, uses, tests }: &Upgrade) -> Value {
    let packages = versions.iter().map(|it| json!({ "name": it.name, "before": it.before, "after": it.after }));
    let broken = tests.broken.iter().map(|it| json!({ "test": it.test, "location": it.location, "cause": it.cause }));
    json!({
        "packages": packages.collect::<Vec<_>>(),
        "interface": json(language, interface, uses),
        "tests": {
            "collected": tests.collected,
            "replayed": tests.replayed,
            "passed_before": tests.passed_before,
            "broken": broken.collect::<Vec<_>>(),
            "flaky": tests.unsteady,
            "unmeasured": tests.unmeasured,
        },
    })
}
