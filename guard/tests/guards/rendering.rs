//! What the files look like, and that the real tools accept them.

use ecg_evidence::Value::{Int, List, Null, Result};
use ecg_evidence::{Action, Operation, Review, Step, Value};
use ecg_lang::Language;
use insta::assert_snapshot;

use crate::project::*;

fn text(text: &str) -> Value {
    Value::text(text)
}

fn operate<const N: usize>(symbol: &str, operation: Operation, values: [Value; N]) -> Step {
    Step { signature: Some(symbol.into()), ..Step::new(Action::Operate(operation), values) }
}

/// The file that these cases give, once pytest and ruff have accepted it.
#[track_caller]
fn promoted(cases: Vec<Vec<Step>>) -> String {
    let (project, count) = (Project::shop(), cases.len());
    project.promote_all(&project.pins(cases));
    project.assert_green(&format!("{count} passed"));
    project.assert_tidy();
    project.read(GUARDS)
}

#[test]
fn functions_get_tables_and_telling_names() {
    let date = |day| Value::make(call("datetime:date", [Int(2024), Int(1), Int(day)]));
    let calls = [
        call("shop:parse", [text("12")]),
        call("shop:parse", [text("007")]),
        call("shop:parse", [text("")]),
        call("shop:parse", [text("a\u{200b}")]),
        named(call("shop:parse", [text("3")]), "strict", Value::Bool(true)),
        call("shop:is_free", [Int(0)]),
        call("shop:is_free", [Int(1)]),
        call("shop:is_free", [Int(-1)]),
        call("shop:size_of", [Int(9)]),
        call("shop:size_of", [Int(10)]),
        call("shop:shares", [Int(100), Int(3)]),
        call("shop:ratio", [Int(1), Int(3)]),
        call("shop:ratio", [Int(1), Int(4)]),
        call("shop:ratio", [Int(1), Int(0)]),
        call("shop:due", [date(1)]),
        call("shop:due", [date(31)]),
        call("shop:tidy", [List(vec![text("b"), text("a")])]),
        call("shop:receipts", [Int(2)]),
        call("shop:serials", []),
        call("shop:terms", []),
    ];
    assert_snapshot!(promoted(calls.map(|step| vec![step]).into()));
}

#[test]
fn objects_are_built_then_used() {
    let cart = |owner| call("shop:Cart", [text(owner)]);
    let tax = named(Step::new(Action::StandIn("shop:Tax".into()), []), "rate", Value::Callback(Box::new(Int(2))));
    let cases = vec![
        vec![cart("ann")],
        vec![cart("ann"), method("shop:Cart.add", [text("tea"), Int(250)])],
        vec![cart("ann"), method("shop:Cart.add", [text(""), Int(250)])],
        vec![cart("ann"), operate("shop:Cart.__setitem__", Operation::SetIndex, [Result(0), text("tea"), Int(1)])],
        vec![cart("ann"), operate("shop:Cart.__iadd__", Operation::AddInPlace, [Result(0), Int(5)])],
        vec![cart("ann"), operate("shop:Cart.__enter__", Operation::Enter, [Result(0)])],
        vec![cart(""), operate("shop:Cart.__exit__", Operation::Enter, [Result(0)])],
        vec![cart("ann"), cart("bo"), operate("shop:Cart.__eq__", Operation::Equal, [Result(0), Result(1)])],
        vec![cart("ann"), operate("shop:Cart", Operation::Reload, [Result(0)])],
        vec![call("shop:taxed", [Int(3), Value::make(tax), Value::Code("lambda x: -x".into())])],
    ];
    assert_snapshot!(promoted(cases));
}

#[test]
fn surroundings_are_set_up_and_coroutines_share_a_loop() {
    let file = Value::make(Step::new(Action::File, [text("prices.txt"), text("tea 250\n")]));
    let reserve = |cents| method("shop:Cart.reserve", [Int(cents)]);
    let cases = vec![
        vec![call("shop:load", [file])],
        vec![call("shop:currency", [])],
        vec![call("shop:wait", [])],
        vec![call("shop:legacy", [])],
        vec![call("shop:stream", [Int(2)])],
        vec![call("shop:stream", [Int(1_000)])],
        vec![call("shop:Cart", []), reserve(1)],
        vec![call("shop:Cart", []), reserve(1), reserve(2)],
    ];
    assert_snapshot!(promoted(cases));
}

#[test]
fn awkward_names_clash_with_nothing() {
    let cases = vec![
        vec![call("shop:test_connection", [])],
        vec![call("shop:setup", [])],
        vec![call("shop:filter", [List(vec![Null, Int(1)])])],
        vec![named(named(call("shop:options", []), "class", Int(1)), "ﬁ x", Int(2))],
        vec![named(call("shop:options", []), "request", Int(1))],
        vec![named(call("shop:options", []), "request", Int(2))],
    ];
    assert_snapshot!(promoted(cases));
}

#[test]
fn what_linters_take_for_slips_is_spelled_otherwise() {
    let equal = |other| operate("shop:Size.__eq__", Operation::Equal, [Result(0), other]);
    let size = || call("shop:size_of", [Int(1)]);
    let keys = [Int(1), Value::Bool(true), text("a"), Value::float(1.0), text("a")];
    let map = Value::Map(keys.iter().cloned().zip((0..).map(Int)).collect());
    let file = promoted(vec![
        vec![size(), equal(Null)],
        vec![size(), equal(Value::Named("datetime:timezone.utc".into()))],
        vec![size(), equal(Result(0))],
        vec![call("shop:filter", [map])],
        vec![call("shop:is_free", [Value::Set(keys.into())])],
    ]);
    assert!(file.contains("= {1: 3, \"a\": 4}\n") && file.contains("= {1, \"a\"}\n"), "{file}");
}

#[test]
fn the_support_files_and_the_review_are_shown() {
    let project = Project::new(&[("src/shop/__init__.py", SHOP)]);
    let mut evidence = project.pins(vec![vec![call("shop:parse", [text("1")])]]);
    evidence[0].review = Some(Review::Accepted);
    project.promote_all(&evidence);
    project.assert_green("1 passed");
    assert_eq!(project.language().0.syntax("").preview(&evidence[0]), project.read(GUARDS));
    assert!(project.read(GUARDS).contains("parse (reviewed)"));
    assert_snapshot!(project.read("tests/guard/conftest.py"));
}

#[test]
fn the_projects_own_style_is_followed() {
    let settings = "[tool.ruff]\nline-length = 100\n[tool.ruff.format]\nquote-style = 'single'\n\
                    [tool.pytest.ini_options]\npython_files = ['*_check.py']\n";
    let project = Project::new(&[("shop.py", SHOP), ("pyproject.toml", settings)]);
    project.promote_all(&project.pins(vec![vec![call("shop:parse", [text(&"1".repeat(36))])]]));
    project.assert_green("1 passed");
    project.assert_tidy();
    assert!(project.read("tests/guard/shop_guard_check.py").contains("assert parse('1111"));
}

#[test]
fn imports_follow_the_settings_for_sorting_them() {
    let settings = "[tool.ruff.lint.isort]\nforce-single-line = true\norder-by-type = false\n";
    let project = Project::new(&[("shop.py", SHOP), ("pyproject.toml", settings)]);
    let cases = [call("shop:size_of", [Int(10)]), call("shop:is_free", [Int(0)])];
    project.promote_all(&project.pins(cases.map(|step| vec![step]).into()));
    let guards = project.read("tests/guard/test_shop_guard.py");
    assert!(guards.contains("from shop import is_free\nfrom shop import Size\nfrom shop import size_of\n"), "{guards}");
}

#[test]
fn a_guard_fails_when_the_behaviour_changes() {
    let project = Project::shop();
    let cases = [call("shop:size_of", [Int(10)]), call("shop:ratio", [Int(1), Int(3)]), call("shop:is_free", [Int(0)])];
    project.promote_all(&project.pins(cases.map(|step| vec![step]).into()));
    project.edit("shop.py", "count > 9", "count > 10");
    project.edit("shop.py", "a / b if b", "a / b * 1.000002 if b");
    project.edit("shop.py", "return cents == 0", "return int(cents == 0)");
    assert!(project.pytest(&[]).text.contains("\n3 failed in "));
}
