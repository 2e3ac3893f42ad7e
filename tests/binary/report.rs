//! `report`, and the journal that it is computed from.

use serde_json::{Value, json};

use crate::ci::{FEES, WORDS};
use crate::harness::Project;

const RUN: &str = "run --cases 200";

fn report(project: &Project) -> Value {
    project.ecg("report --json").exits(0).json()
}

fn share(hit: u32, total: u32) -> Value {
    json!({ "hit": hit, "total": total })
}

#[test]
fn what_was_not_measured_says_what_measures_it() {
    let project = Project::with(&[("fees.py", FEES)]);
    project
        .ecg("report --markdown report.md")
        .exits(0)
        .says("regressions caught not measured: ecg --env ENV guard check");
    assert!(project.read("report.md").contains("| flaky rate | not measured: `ecg run` |"));
    assert_eq!(report(&project)["not_measured"].as_array().unwrap().len(), 12);
    assert!(!project.root().join(".ecg").exists());
}

#[test]
fn guards_raise_the_strength_of_a_weak_suite() {
    let tests = "from fees import fee\n\ndef test_fee():\n    assert fee(1) == 1\n";
    let project = Project::with(&[("fees.py", FEES), ("tests/test_fees.py", tests)]);
    let funnel = project.ecg(&format!("{RUN} --json")).exits(0).json()["funnel"].clone();
    project.ecg("promote --all").exits(0);
    let before = project.ecg("vet --without-guards --cases 50 --json").exits(0).json()["mutants"].clone();
    project.ecg("vet --cases 50").exits(0);
    let report = report(&project);
    assert_eq!((&report["before"]["branches"], &report["after"]["branches"]), (&share(1, 2), &share(2, 2)));
    assert_eq!(report["before"]["mutants"], json!({ "hit": before["killed"], "total": before["total"] }));
    assert!(report["after"]["mutants"]["hit"].as_u64() > before["killed"].as_u64());
    assert_eq!(report["candidates_accepted"], json!({ "hit": funnel["kept"], "total": funnel["candidates"] }));
    assert_eq!(report["flaky"], json!({ "hit": 0, "total": funnel["ran"] }));
}

#[test]
fn rules_reviews_and_later_bugs_are_counted_across_a_torn_line_and_a_clean() {
    let rules = "from fees import fee\n\ndef prop_is_positive(cents: int):\n    assert fee(cents) > 0\n";
    let sound = WORDS.replace("[0]", "[:1]");
    let project = Project::with(&[("fees.py", FEES), ("fees_props.py", rules), ("words.py", &sound)]);
    project.ecg(RUN).exits(0);
    project.ecg("promote --all --patch guards.patch").exits(0);
    assert_eq!(report(&project)["contracts"], share(0, 1));
    project.ecg("promote --all").exits(0);
    assert_eq!(report(&project)["contracts"], share(1, 1));
    assert_eq!(report(&project)["bugs_in_guarded_code"], Value::Null);

    project.write(".ecg/journal.jsonl", &(project.read(".ecg/journal.jsonl") + r#"{"version":1,"at"#));
    project.write("words.py", WORDS);
    project.ecg(&format!("{RUN} words")).exits(1);
    let bug = project.id("bug", "words:initial");
    project.ecg(&format!("accept {bug}")).exits(0);
    project.ecg(&format!("promote {bug}")).exits(0);
    project.ecg("clean").exits(0);
    let report = project.ecg("report --json").exits(0).says("1 line of the journal cannot be read").json();
    assert_eq!(report["bugs_in_guarded_code"], 1);
    assert_eq!(report["reviews_accepted"], share(1, 1));
    assert!(report["seconds_to_guard"].is_u64());
}

#[test]
fn a_regression_counts_once_and_an_intended_change_not_at_all() {
    let project = Project::with(&[("fees.py", FEES)]);
    project.ecg(RUN).exits(0);
    project.ecg("promote --all").exits(0);
    project.edit("fees.py", "return 5", "return 6");
    project.ecg("guard check").exits(1);
    project.ecg("guard check").exits(1);
    project.edit("fees.py", "return 6", "return 5");
    project.ecg("guard check").exits(0);
    assert_eq!(
        (&report(&project)["regressions_caught"], &report(&project)["guards_edited"]),
        (&json!(1), &share(0, 1))
    );

    let guards = "tests/guard/test_fees_guard.py";
    let written = project.read(guards);
    project.edit(guards, " == ", " >= ");
    project.ecg("guard check").exits(1);
    assert_eq!(report(&project)["guards_edited"], share(1, 1));
    project.write(guards, &written);

    project.edit("fees.py", "return 5", "return 7");
    project.ecg("guard check").exits(1);
    assert_eq!(report(&project)["regressions_caught"], 2);
    project.ecg("guard sync --accept").exits(0);
    assert_eq!(report(&project)["regressions_caught"], 1);
    project.edit("fees.py", "return 7", "return 8");
    project.ecg("guard check").exits(1);
    project.ecg(&format!("guard retire {} --why 'the fee is new'", project.id("pin", "fees:fee"))).exits(0);
    assert_eq!(report(&project)["regressions_caught"], 1);
}
