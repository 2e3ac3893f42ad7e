//! A whole guard file: a new one, or an existing one to which guards are added.

use std::collections::BTreeSet;

use ecg_lang::writing::text::with_line_ends_of;
use ecg_lang::writing::{claim, header};
use ecg_lang::{Claim, Draft, Guard, Guards, Test, TestEnding};

use super::ServiceGuards;
use super::dialect::{Dialect, Runner, quoted};
use super::request::Conversation;
use super::script::Script;
use super::title::{title, words};

const WIDTH: usize = 88;
/// How many of a change's facts are asserted. Each tells the sides apart.
const MOST_FACTS: usize = 4;

const PYTHON: &str = r#"import pytest

from . import service_support as support

pytestmark = pytest.mark.guard


@pytest.fixture
def services():
    with support.System() as system:
        yield system
"#;

const JAVASCRIPT: &str = "const services = new support.System();
beforeEach(() => services.start()PATIENCE);
afterEach(() => services.stop()PATIENCE);
";

const FAILING: &str = r#"
/** Marks a test as an expected failure. It fails as soon as its body passes. */
function failing(body) {
  return async (context) => {
    const message = "This test passes now, so remove its mark: failing(...)";
    await assert.rejects(body, assert.AssertionError, message);
    context.todo("expected failure");
  };
}
"#;

impl ServiceGuards {
    pub(super) fn add(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Draft {
        let dialect = self.dialect();
        let module = guards.first().map_or("", |guard| guard.evidence.target.module());
        let original = existing.filter(|text| !text.trim().is_empty());
        let mut text = original.map_or_else(|| opening(dialect, module), |it| it.replace("\r\n", "\n"));
        text = text.trim_end().to_owned() + "\n";
        let mut taken: BTreeSet<_> =
            self.fingerprints(&self.path(module), &text).into_iter().map(|it| it.name).collect();
        let mut tests = Vec::new();
        for guard in guards {
            let talk = Conversation::of(guard.claim.case(), guard.claim.observation(), &self.routes);
            let title = title(guard, &talk);
            let titles = std::iter::once(title.clone()).chain((2..).map(|number| format!("{title} {number}")));
            let mut names = titles.map(|it| dialect.either(format!("test_{}", words(&it).join("_")), it));
            let name = names.find(|it| taken.insert(it.clone())).unwrap_or_default();
            let (lines, ending) = match body(dialect, guard, &talk) {
                Ok(lines) => (lines, ending(guard, failing)),
                // Its trial fails with the reason, which costs only this guard.
                Err(why) => {
                    let why = quoted(&why);
                    let line = dialect.either(format!("pytest.fail({why})"), format!("throw new Error({why});"));
                    (vec![line], TestEnding::Pass)
                }
            };
            let reason = (ending == TestEnding::ExpectedFailure).then(|| claim::reason(guard));
            text += &test(dialect, &name, &lines, reason.as_deref());
            tests.push(Test { name, row: None, ending });
        }
        if text.contains(", failing(async") && !text.contains("function failing(") {
            text += FAILING;
        }
        let entries = header::entries(guards, WIDTH, &dialect.idiom());
        match header::end_of_entries(&text) {
            Some(end) => text.insert_str(end, &entries),
            None => text += &format!("\n{entries}"),
        }
        Draft { text: with_line_ends_of(original.unwrap_or_default(), &text), tests }
    }
}

fn ending(guard: &Guard, failing: bool) -> TestEnding {
    let is_open = match guard.claim {
        Claim::Bug(_) => !guard.evidence.proves_a_fix(),
        Claim::Change(change, side) => side != change.current(),
        Claim::Pin(_) => false,
    };
    match (is_open, failing) {
        (false, _) => TestEnding::Pass,
        (true, false) => TestEnding::ExpectedFailure,
        (true, true) => TestEnding::Failure(Some("AssertionError".to_owned())),
    }
}

fn body(dialect: Dialect, guard: &Guard, talk: &Conversation) -> Result<Vec<String>, String> {
    let facts = match guard.claim {
        Claim::Bug(_) => &[][..],
        Claim::Change(change, side) => &change.facts(side)[..change.facts(side).len().min(MOST_FACTS)],
        Claim::Pin(pin) => &pin.facts,
    };
    let is_race = matches!(guard.claim, Claim::Bug(_)) && talk.requests.iter().any(|it| it.sending.together);
    let attempts = match guard.claim.observation().traffic.as_ref().and_then(|it| it.rate) {
        _ if !is_race => 1,
        Some((shown, runs)) if shown * 2 < runs => {
            return Err(format!("its race showed in only {shown} of {runs} runs, so its guard would be flaky"));
        }
        Some((shown, runs)) if shown < runs => 20,
        _ => 8,
    };
    Script::new(dialect, talk).write(facts, attempts)
}

/// What follows a function that Jest or Vitest would otherwise give five seconds.
fn patience(runner: Runner) -> &'static str {
    if runner == Runner::Node { "" } else { ", 120_000" }
}

fn opening(dialect: Dialect, module: &str) -> String {
    let (preamble, introduction) = (header::preamble(module), header::INTRODUCTION);
    let Dialect::JavaScript { runner, has_imports } = dialect else {
        return format!("\"\"\"{preamble}\"\"\"\n\n# {introduction}\n\n{PYTHON}");
    };
    let preamble: String = preamble.lines().map(|it| format!("// {it}").trim_end().to_owned() + "\n").collect();
    let from = match runner {
        Runner::Jest => "@jest/globals",
        Runner::Vitest => "vitest",
        Runner::Node => "node:test",
    };
    let import = |(what, from): (&str, &str)| match has_imports {
        true => format!("import {what} from \"{from}\";\n"),
        false => format!("const {what} = require(\"{from}\");\n"),
    };
    let imports = [
        ("assert", "node:assert/strict"),
        ("{ afterEach, beforeEach, test }", from),
        ("support", "./service-support.cjs"),
    ];
    let (imports, set_up) = (imports.map(import).concat(), JAVASCRIPT.replace("PATIENCE", patience(runner)));
    format!("{preamble}//\n// {introduction}\n\n{imports}\n{set_up}")
}

/// With a `reason`, it is an expected failure.
fn test(dialect: Dialect, name: &str, lines: &[String], reason: Option<&str>) -> String {
    let body = dialect.indented(lines).join("\n");
    let Dialect::JavaScript { runner, .. } = dialect else {
        let mark = |reason| {
            format!(
                "@pytest.mark.xfail(\n    strict=True,\n    raises=AssertionError,\n    reason={},\n)\n",
                quoted(reason)
            )
        };
        return format!("\n\n{}def {name}(services):\n{body}\n", reason.map(mark).unwrap_or_default());
    };
    let (function, open, close) = match (reason, runner) {
        (None, _) => ("test", "", ""),
        (_, Runner::Jest) => ("test.failing", "", ""),
        (_, Runner::Vitest) => ("test.fails", "", ""),
        (_, Runner::Node) => ("test", "failing(", ")"),
    };
    let is_break = |it: char| it.is_control() || ['\u{2028}', '\u{2029}'].contains(&it);
    let comment = reason.map(|it| format!("// {}\n", it.replace(is_break, " "))).unwrap_or_default();
    format!("\n{comment}{function}({}, {open}async () => {{\n{body}\n}}{close}{});\n", quoted(name), patience(runner))
}
