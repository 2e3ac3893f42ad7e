//! `ecg vet`: each verdict with its cause, and suites that cannot be judged.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::harness::{Output, Project, SetUp, text};

const FEES: &str = r#"
def _rate(cents):
    return 2 if cents >= 1000 else 5


def fee(cents: int) -> int:
    if cents < 0:
        raise ValueError("cents must not be negative")
    return cents * _rate(cents) // 100


def label(cents: int) -> str:
    return "free" if cents == 0 else "paid"
"#;

const SOUND: &str = "from fees import fee\n\n\ndef test_small():\n    assert fee(200) == 10\n";

fn fees(tests: &str) -> Project {
    Project::with(&[("fees.py", FEES), ("tests/test_fees.py", tests), ("conftest.py", "")])
}

/// The entries of a list in the report, by the last part of each test's id.
fn by_name(output: &Output, list: &str) -> BTreeMap<String, Value> {
    let name = |entry: &Value| text(&entry["test"]).rsplit([':', '/']).next().unwrap().to_owned();
    output.json()[list].as_array().unwrap().iter().map(|entry| (name(entry), entry.clone())).collect()
}

#[track_caller]
fn expect(output: &Output, expected: &[(&str, &str, &str)]) {
    let tests = by_name(output, "tests");
    for (name, verdict, cause) in expected {
        let test = tests.get(*name).unwrap_or_else(|| panic!("no verdict for {name}:\n{}", output.stdout));
        assert!(test["verdict"] == *verdict && text(&test["cause"]).contains(cause), "{test:#}");
    }
    assert_eq!(tests.len(), expected.len(), "{tests:#?}");
}

#[test]
fn a_module_that_pytest_itself_imports_meets_its_mutants_like_any_other() {
    let killed = |name: &str| {
        let (path, tests) = (format!("{name}.py"), SOUND.replace("fees", name));
        let code = format!("{FEES}\nIniConfig = SectionWrapper = dict\n");
        let project = Project::with(&[(&path, &code), ("tests/test_fees.py", &tests), ("conftest.py", "")]);
        project.ecg("vet --json --cases 5").exits(0).json()["mutants"]["killed"].as_u64().unwrap()
    };
    let usual = killed("fees");
    assert!(usual > 0);
    assert_eq!(killed("iniconfig"), usual);
}

#[test]
fn every_cause_of_flakiness_is_named_and_no_steady_test_is_blamed() {
    let output = fees(include_str!("fixtures/vet_unsteady.py")).ecg("vet --json --cases 50").exits(1);
    let tests = by_name(&output, "tests");
    let causes = [
        ("test_hash_seed", "hash seed"),
        ("test_random_seed", "random seed"),
        ("test_clock", "clock"),
        ("test_zone", "time zone"),
        ("test_locale", "locale"),
        ("test_folder", "folder"),
        ("test_environment", "environment"),
        ("test_listing", "listing order"),
        ("test_schedule", "schedule"),
        ("test_victim", "tests/test_fees.py::test_steady_polluter"),
        ("test_dependent", "tests/test_fees.py::test_steady_provider"),
    ];
    for (name, culprit) in causes {
        let test = &tests[name];
        assert!(test["verdict"] == "flaky" && test["culprits"] == serde_json::json!([culprit]), "{test:#}");
        assert!(text(&test["diff"]).contains(": passes\n+ "), "{test:#}");
    }
    let steady: Vec<_> = tests.iter().filter(|(name, _)| name.starts_with("test_steady")).collect();
    assert_eq!((steady.len(), tests.len()), (11, 11 + causes.len()), "{}", output.stdout);
    steady.iter().for_each(|(_, test)| assert_eq!(test["verdict"], "keep", "{test:#}"));
}

#[test]
fn each_verdict_comes_with_its_cause_and_a_rerun_is_cached() {
    let project = fees(include_str!("fixtures/vet_mixed.py"));
    let output = project.ecg("vet --json --cases 300").exits(1);
    expect(
        &output,
        &[
            ("test_small", "keep", "kills"),
            ("test_small_again", "redundant", "test_small"),
            ("test_negative", "keep", ""),
            ("test_wrong", "fails", "11"),
            ("test_runs", "asserts-nothing", ""),
            ("test_rate", "over-bound", "`_rate`"),
            ("test_wording", "over-bound", "reworded"),
            ("test_fills", "keep", "no target"),
            ("test_finds_it_empty", "fails", "polluted by tests/test_fees.py::test_fills"),
        ],
    );
    let report = output.json();
    let funnel = ["candidates", "ran", "stable", "not_over_bound", "kept"].map(|it| report["funnel"][it].clone());
    assert_eq!(funnel, [9, 7, 7, 4, 3]);
    let mutants = report["mutants"]["list"].as_array().unwrap();
    let with = |status: &'static str| mutants.iter().filter(move |it| it["status"] == status);
    assert_eq!(report["mutants"]["killed"], with("killed").count());
    assert!(with("not-reached").any(|it| text(&it["before"]).contains("free")), "{mutants:#?}");
    let boundary = with("survived").find(|it| text(&it["after"]).contains("cents > 1000")).expect("a survivor");
    assert!(text(&boundary["patch"]).contains("+    return 2 if cents > 1000"), "{boundary:#}");
    project.ecg(&format!("show {}", text(&boundary["evidence"]))).exits(0).says("fee");

    let again = project.ecg("vet --cases 300").exits(1).says("Nothing has changed since the last run");
    again.says("not over-bound").says("survived: fees.py:3").says("promote");
    project.edit("tests/test_fees.py", "== 11", "== 15");
    let edited = project.ecg("vet --json --cases 300").exits(1);
    assert_ne!(by_name(&edited, "tests")["test_wrong"]["verdict"], "fails");
    assert_eq!(project.files(".ecg/cache").keys().filter(|name| !name.contains("summaries")).count(), 1);
    project.ecg("clean").exits(0);
    assert!(project.files(".ecg/cache").is_empty());
}

#[test]
fn what_cannot_be_judged_gets_a_reason_and_the_rest_a_verdict() {
    let mut project = fees(include_str!("fixtures/vet_stopped.py"));
    project.variables.push(("FEES_TOKEN".to_owned(), "stand-in".to_owned()));
    project.write("tests/test_broken.py", "import no_such_module\n");
    let output = project.ecg("vet --json --cases 20").exits(0);
    expect(&output, &[("test_small", "keep", "kills")]);
    let left = by_name(&output, "not_judged");
    let reasons = [
        ("test_broken.py", "no_such_module", "--env"),
        ("test_skipped", "not today", ""),
        ("test_known", "marked as failing", ""),
        ("test_hangs", "did not end", ""),
        ("test_network", "network", "no network"),
        ("test_program", "program", "sandbox.programs"),
        ("test_variable", "FEES_TOKEN", "sandbox.variables"),
    ];
    for (name, reason, hint) in reasons {
        let entry = &left[name];
        assert!(text(&entry["reason"]).contains(reason), "{entry:#}");
        assert!(entry["hint"].as_str().unwrap_or_default().contains(hint), "{entry:#}");
    }
    assert_eq!(left.len(), reasons.len());
}

#[test]
fn no_test_and_no_time_are_never_a_pass() {
    fees("").ecg("vet").exits(2).says("no test");
    fees("import no_such_module\n").ecg("vet").exits(2).says("no_such_module");
    fees(SOUND).ecg("vet --budget 1ms").exits(3).says("budget");
}

#[test]
fn unittest_needs_no_pytest() {
    let tests = "import unittest\nfrom fees import fee\n\n\nclass Fees(unittest.TestCase):\n    \
                 def test_small(self):\n        self.assertEqual(fee(200), 10)\n\n    \
                 def test_runs(self):\n        fee(1)\n";
    let mut project = Project::with(&[("fees.py", FEES), ("test_fees.py", tests)]);
    let bare = project.beside("bare");
    project.plain("python", &format!("-m venv --without-pip {}", bare.display())).exits(0);
    project.environment = bare;
    let report = project.ecg("vet --json --cases 20").exits(1).json();
    let verdicts: Vec<_> = report["tests"].as_array().unwrap().iter().map(|it| text(&it["verdict"])).collect();
    assert_eq!(verdicts, ["asserts-nothing", "keep"], "{report:#}");
}

#[test]
fn it_works_in_docker_and_honours_exclusions() {
    let project = fees(SOUND).under(SetUp::Docker);
    project.write("ecg.ron", r#"(exclude: (symbols: ["fees:label"], mutants: ["_rate"]))"#);
    let output = project.ecg("vet --json --cases 20").exits(0);
    expect(&output, &[("test_small", "keep", "kills")]);
    let report = output.json();
    let lines: Vec<_> = report["mutants"]["list"].as_array().unwrap().iter().map(|it| it["line"].as_u64()).collect();
    assert!(!lines.is_empty() && lines.iter().all(|line| matches!(line, Some(7..=9))), "{lines:?}");
}

#[test]
fn a_base_limits_the_work_to_what_changed() {
    let project = fees(SOUND);
    project.ecg("vet --base main").exits(2).says("not in a git repository");
    project.git("init -q");
    project.git("add .");
    project.git("-c user.name=test -c user.email=test@example.com commit -qm first");
    project.ecg("vet --base nowhere").exits(2).says("no revision `nowhere`");

    project.edit("fees.py", "cents * _rate(cents)", "_rate(cents) * cents");
    project.write("tests/test_fees.py", &format!("{SOUND}\n\ndef test_runs():\n    fee(1)\n"));
    project.write("tests/test_new.py", "from fees import label\n\n\ndef test_free():\n    assert label(0) == 'free'\n");
    let index = project.files(".git")["index"].clone();
    let output = project.ecg("vet --base HEAD --json --cases 20").exits(1);
    expect(&output, &[("test_runs", "asserts-nothing", ""), ("test_free", "keep", "")]);
    let report = output.json();
    let mutants = report["mutants"]["list"].as_array().unwrap();
    assert!(mutants.iter().all(|it| it["line"] == 9), "{mutants:#?}");
    assert!(mutants.iter().any(|it| it["killer"] == "tests/test_fees.py::test_small"), "{mutants:#?}");
    assert_eq!(project.files(".git")["index"], index);

    let shallow = project.beside("shallow");
    project.git(&format!("clone -q --depth 1 file://{} {}", project.root().display(), shallow.display()));
    project.ecg(&format!("-C {} vet --base HEAD~1", shallow.display())).exits(2).says("shallow");
}
