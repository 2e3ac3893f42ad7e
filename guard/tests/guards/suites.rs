//! Guards among a project's own tests and settings.

use ecg_evidence::Value::Int;
use ecg_evidence::{Body, Effect, Evidence, Step, Verdict};
use ecg_guard::Options;

use crate::project::*;

fn size_of(count: i64) -> Vec<Step> {
    vec![call("shop:size_of", [Int(count)])]
}

fn with_files(files: &[(&str, &str)]) -> (Project, Vec<Evidence>) {
    let project = Project::new(&[&[("shop.py", SHOP)], files].concat());
    let evidence = project.pins(vec![size_of(1), size_of(10), size_of(11), vec![call("shop:is_free", [Int(0)])]]);
    (project, evidence)
}

#[test]
fn a_failing_row_costs_only_itself() {
    let (project, evidence) = with_files(&[("pytest.ini", "[pytest]\naddopts = -x\n")]);
    project.edit("shop.py", "count > 9", "count > 10");
    assert_eq!(reasons(&project.promote(&evidence)), ["shop:size_of: its test failed under pytest (AssertionError)"]);
    project.assert_green("3 passed");
}

#[test]
fn an_import_that_fails_costs_only_its_tests() {
    let (project, evidence) = with_files(&[]);
    project.edit("shop.py", "def is_free", "def is_gratis");
    let reason =
        "shop:is_free: pytest cannot load its test: ImportError: cannot import name 'is_free' from 'shop' (shop.py)";
    assert_eq!(reasons(&project.promote(&evidence)), [reason]);
    project.assert_green("3 passed");
}

#[test]
fn a_test_that_kills_pytest_costs_only_itself() {
    let (project, evidence) = with_files(&[]);
    project.edit("shop.py", "return cents == 0", "os._exit(0)");
    assert_eq!(reasons(&project.promote(&evidence)), ["shop:is_free: its test ended the process, or took over 10 s"]);
    project.assert_green("3 passed");
}

#[test]
fn a_test_that_spoils_others_is_the_one_to_go() {
    let source = "RATE = [1]\ndef price(n): return n * RATE[0]\ndef set_rate(rate): RATE[0] = rate; return rate\n";
    let project = Project::new(&[("rates.py", source)]);
    let cases = [call("rates:price", [Int(1)]), call("rates:price", [Int(2)]), call("rates:set_rate", [Int(5)])];
    let promotion = project.promote(&project.pins(cases.map(|step| vec![step]).into()));
    assert_eq!(
        reasons(&promotion),
        ["rates:set_rate: its test changes state that test_price_returns_integer depends on"]
    );
    project.assert_green("2 passed");
}

#[test]
fn results_count_and_the_exit_status_does_not() {
    let always_fails = "def pytest_sessionfinish(session):\n    session.exitstatus = 1\n";
    let (project, evidence) = with_files(&[("conftest.py", always_fails)]);
    project.promote_all(&evidence);

    let (project, evidence) = with_files(&[("pytest.ini", "[pytest]\naddopts = -k 'not is_free'\n")]);
    let reason = "shop:is_free: pytest did not run its test: the project's settings leave it out";
    assert_eq!(reasons(&project.promote(&evidence)), [reason]);
}

#[test]
fn the_projects_own_fixtures_apply() {
    let conftest = "import pytest, shop\n@pytest.fixture(autouse=True)\n\
                    def sale(monkeypatch):\n    monkeypatch.setattr(shop, 'Size', None)\n";
    let (project, evidence) = with_files(&[("conftest.py", conftest), ("pytest.ini", "[pytest]\ntestpaths = spec\n")]);
    let promotion = project.promote(&evidence);
    assert!(reasons(&promotion)[0].starts_with("shop:size_of: its test failed under pytest (AttributeError"));
    assert_eq!(promotion.promoted, [evidence[0].id.clone()]);
}

#[test]
fn names_are_unique_with_or_without_packages() {
    let test = "from {}conftest import PRICE\ndef test_price():\n    assert PRICE\n";
    for (marker, prefix) in [("tests/notes.txt", ""), ("tests/__init__.py", "tests.")] {
        let test = test.replace("{}", prefix);
        let (project, evidence) = with_files(&[
            (marker, ""),
            ("tests/conftest.py", "PRICE = 1\n"),
            ("tests/test_shop.py", &test),
            ("tests/test_shop_guard.py", &test),
        ]);
        project.promote_all(&evidence);
        project.assert_green("6 passed");
        assert!(project.pytest(&["-m", "guard"]).text.contains("4 passed, 2 deselected"));
    }
}

#[test]
fn a_guard_never_breaks_collection_but_need_not_mend_it() {
    let (project, evidence) = with_files(&[("tests/test_old.py", "import not_installed\n")]);
    project.promote_all(&evidence);

    let counts = "import pathlib\nassert not list(pathlib.Path('tests').rglob('test_shop*'))\n";
    let (project, evidence) = with_files(&[("tests/test_tree.py", counts)]);
    let promotion = project.promote(&evidence);
    assert!(reasons(&promotion)[0].contains("with its file, pytest cannot collect tests/test_tree.py"));
    assert_eq!(promotion.files, []);
}

#[test]
fn warnings_are_no_errors_on_import_or_when_only_pytest_sees_them() {
    let (project, evidence) = with_files(&[]);
    project.edit("shop.py", "class Size", "warnings.warn('moved', DeprecationWarning)\nclass Size");
    project.edit("shop.py", "return cents == 0", "return legacy() == 1");
    project.promote_all(&evidence);
    project.assert_green("4 passed");
    assert_eq!(project.read(GUARDS).matches("filterwarnings").count(), 1);
}

#[test]
fn a_conftest_that_is_there_gains_the_marker() {
    let (project, evidence) = with_files(&[("conftest.py", ""), ("tests/guard/conftest.py", "OURS = 1\n")]);
    project.promote_all(&evidence);
    project.assert_green("4 passed");
    assert!(project.read("tests/guard/conftest.py").starts_with("OURS = 1\n"));
}

#[test]
fn doubted_and_harmful_cases_are_not_written() {
    let (project, mut evidence) = with_files(&[]);
    evidence[0].verdict = Verdict::Flaky;
    let Body::Pin(pins) = &mut evidence[1].body else { unreachable!() };
    pins.cases[0].observation.effects.push(Effect::Program("lpr".to_owned()));
    let expected = [
        "shop:is_free: its verdict is flaky, and only confirmed or accepted evidence is promoted",
        "shop:size_of: a case starts a program (lpr), which a guard must not do outside the sandbox",
    ];
    assert_eq!(reasons(&project.promote(&evidence)), expected);
    project.assert_green("2 passed");
}

#[test]
fn a_runner_that_is_broken_is_an_error_with_a_next_step() {
    let (project, evidence) = with_files(&[("conftest.py", "import not_installed\n")]);
    let error = project.try_promote(&evidence, &Options::default()).unwrap_err();
    assert!(
        error.to_string().ends_with("without guards: ModuleNotFoundError: No module named 'not_installed'"),
        "{error}"
    );
}
