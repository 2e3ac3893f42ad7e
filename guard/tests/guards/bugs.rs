//! A bug's guard fails while the bug is there, and passes under any fair fix.

use ecg_evidence::Value::{Int, List, Result};
use ecg_evidence::{Action, Body, Check, Evidence, Field, Operation, Oracle, Outcome, Shape, Step, Value};
use ecg_guard::Options;
use ecg_lang::Language;
use insta::assert_snapshot;

use crate::project::*;

const FAILING: Options = Options { failing: true, patch: None, jobs: 1 };

fn crash(project: &Project) -> Evidence {
    project.bug(Oracle::Crash, vec![call("shop:average", [List(vec![])])])
}

fn hang(project: &Project) -> Evidence {
    project.bug(Oracle::Hang, vec![call("shop:halvings", [Int(0)])])
}

fn endless(project: &Project) -> Evidence {
    let iterate = Step::new(Action::Operate(Operation::Iterate), [Result(0)]);
    let mut evidence = project.bug(Oracle::Hang, vec![call("shop:countdown", [Int(-1)]), iterate]);
    let Body::Bug(bug) = &mut evidence.body else { unreachable!() };
    let Some(Outcome::OutOfFuel { yielding, .. }) = bug.observation.outcomes.last_mut() else { panic!("{bug:?}") };
    *yielding = true;
    evidence
}

fn misfit(project: &Project, shape: Shape) -> Evidence {
    let fits = Step::new(Action::Check(Check::Fits(Box::new(shape))), [Result(0)]);
    project.bug(Oracle::ReturnType, vec![call("shop:labels", [Int(0)]), fits])
}

fn broken_law(project: &Project) -> Evidence {
    let operate = |operation, values: &[Value]| Step::new(Action::Operate(operation), values.to_vec());
    let steps = vec![
        call("shop:Cart", [Value::text("ann")]),
        call("shop:Cart", [Value::text("bo")]),
        operate(Operation::Equal, &[Result(0), Result(1)]),
        Step::new(Action::Check(Check::Assume), [Result(2)]),
        operate(Operation::Hash, &[Result(0)]),
        operate(Operation::Hash, &[Result(1)]),
        Step::new(Action::Check(Check::Equal), [Result(4), Result(5)]),
    ];
    project.bug(Oracle::ReturnType, steps)
}

/// Whether the bug's guard passes once `old` is replaced by each of `fixes`.
#[track_caller]
fn passes_after(bug: impl Fn(&Project) -> Evidence, error: &str, old: &str, fixes: &[&str]) -> Vec<bool> {
    let project = Project::shop();
    assert_eq!(project.try_promote(&[bug(&project)], &FAILING).unwrap().skipped, []);
    let before = project.pytest(&[]).text;
    assert!(before.contains("\n1 failed in ") && before.contains(error), "{before}");
    let passes = |fix: &&str| {
        project.write("shop.py", SHOP);
        project.edit("shop.py", old, fix);
        project.pytest(&[]).success
    };
    fixes.iter().map(passes).collect()
}

#[test]
fn open_bugs_are_strict_expected_failures() {
    let project = Project::shop();
    let lazy = project.bug(Oracle::Crash, vec![call("shop:initials", [List(vec![Value::text("")])])]);
    let misfit = misfit(&project, Shape::list(Shape::Text));
    project.promote_all(&[crash(&project), lazy, hang(&project), endless(&project), misfit, broken_law(&project)]);
    project.assert_green("6 xfailed");
    project.assert_tidy();
    assert_snapshot!(project.read(GUARDS));
    project.edit("shop.py", "/ len(prices)", "/ max(len(prices), 1)");
    assert!(project.pytest(&["-k", "average"]).text.contains("[XPASS(strict)]"));
}

#[test]
fn a_crash_guard_takes_a_value_or_a_deliberate_error() {
    let fixes = [
        "return 0",
        "raise ValueError('no prices')",
        "raise ZeroDivisionError(\n        'no prices'\n    )",
        "return 1 / len(prices)",
        "raise ValueError(1 / len(prices))",
    ];
    let passed = passes_after(crash, "ZeroDivisionError", "return sum(prices) / len(prices)", &fixes);
    assert_eq!(passed, [true, true, true, false, false]);
}

#[test]
fn a_raise_in_a_dependency_is_still_the_crash() {
    let bug = |project: &Project| project.bug(Oracle::Crash, vec![call("shop:portion", [Value::text("")])]);
    let fixes = ["raise ValueError(text)", "return fractions.Fraction(text)"];
    assert_eq!(passes_after(bug, "ValueError", "return fractions.Fraction(text + \"/2\")", &fixes), [true, false]);
}

#[test]
fn a_hang_guard_has_its_own_limits() {
    let fixes = ["while cents > 1:", "raise ValueError\n    while cents:", "while True: pass\n    while cents:"];
    assert_eq!(passes_after(hang, "TimeoutError", "while cents != 1:", &fixes), [true, true, false]);
    assert_eq!(passes_after(endless, "it never ends", "while start != 0:", &["while start > 0:"]), [true]);
}

#[test]
fn a_declared_type_is_checked_down_to_its_items() {
    let record = Shape::Record(vec![Field { name: "name".into(), shape: Shape::Text, required: true, is_atom: false }]);
    let pair = Shape::Tuple(vec![Shape::FLOAT, Shape::map(Shape::Text, Shape::Int { min: Some(1), max: None })]);
    let item = Shape::union([Shape::Text, record, pair, Shape::Instance("shop:Cart".into())]);
    let bug = |project: &Project| misfit(project, Shape::union([Shape::list(item.clone()), Shape::Null]));
    let fitting = ["None", "[]", "['a', Cart()]", "[{'name': ''}]", "[(1, {'a': 1})]"];
    let unfitting = ["'a'", "[(1, {'a': 0})]", "[{}]", "[(1,)]", "[(1, {'a': 'b'})]"];
    let passed = passes_after(bug, "AssertionError", "[None]", &[fitting, unfitting].concat());
    assert_eq!(passed, [[true; 5], [false; 5]].concat());
}

#[test]
fn a_reproduction_fails_as_the_bug_does() {
    let project = Project::shop();
    let (language, _) = project.language();
    for (evidence, error) in [(crash(&project), "ZeroDivisionError"), (broken_law(&project), "AssertionError")] {
        let output = project.tool("python", &["-c", &language.syntax("").reproduction(evidence.bug().unwrap())]);
        assert!(!output.success && output.text.contains(error), "{}", output.text);
    }
    let evidence = crash(&project);
    let bug = evidence.bug().unwrap();
    assert_eq!(language.syntax("").statements(&bug.case, &bug.observation), "average([])");
}

#[test]
fn a_bug_that_is_gone_gets_no_guard() {
    for options in [FAILING, Options::default()] {
        let project = Project::shop();
        let evidence = crash(&project);
        project.edit("shop.py", "/ len(prices)", "");
        let promotion = project.try_promote(&[evidence], &options).unwrap();
        assert_eq!(
            reasons(&promotion),
            ["shop:average: its test passed under pytest, so it does not show what was found"]
        );
        assert!(!project.root().join("tests").exists());
    }
}
