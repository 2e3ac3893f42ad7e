//! `guard sync`, `guard retire` and the policy, on a clone that has guards and no evidence.

use crate::harness::{Project, SetUp, text};

const GUARDS: &str = "tests/guard/test_shop_guard.py";
const SHOP: &str = r#"
def fee(cents: int) -> int:
    if cents < 0:
        return 0
    if cents > 100:
        return cents + 7
    return cents + 3


def label(count: int) -> str:
    if count == 0:
        raise ValueError("nothing")
    return "some" if count > 0 else "owed"


def average(prices: list[int]) -> float:
    return sum(prices) / len(prices)
"#;

fn explored() -> Project {
    let project = Project::with(&[("shop.py", SHOP)]);
    project.ecg("run --cases 300").exits(1);
    project
}

fn cloned() -> Project {
    let project = explored();
    project.ecg("promote --all").exits(0);
    std::fs::remove_dir_all(project.root().join(".ecg")).unwrap();
    project
}

#[track_caller]
fn holds(project: &Project) {
    project.pytest("tests/guard").exits(0);
    project.ecg("guard check").exits(0);
}

fn commit(project: &Project) {
    project.git("init -q");
    project.git("config user.name Tester");
    project.git("add .");
    project.git("-c user.email=tester@example.com commit -qm Guards");
}

#[test]
fn a_fixed_bug_becomes_a_plain_test_that_is_never_pinned_again() {
    let project = cloned();
    let before = (project.read(GUARDS), project.read("ecg.lock"));
    project.ecg("guard sync").exits(0).says("No guard had to change");
    assert_eq!(before, (project.read(GUARDS), project.read("ecg.lock")));

    project.edit("shop.py", "/ len(prices)", "/ len(prices) if prices else 0.0");
    project.pytest("tests/guard").exits(1);
    project.ecg("guard sync").exits(0).says("1 test fixed");
    assert!(!project.read(GUARDS).contains("xfail"));
    holds(&project);

    project.write("shop.py", SHOP);
    project.ecg("guard sync --accept").exits(1).says("it guards against a bug");
}

#[test]
fn changed_pins_wait_for_consent_and_keep_what_people_wrote() {
    let project = cloned();
    project.edit(GUARDS, "def test_fee_", "def test_charge_");
    project.edit(GUARDS, "    assert fee(", "    # As on the price list.\n    assert fee(");
    let own = "\n\ndef test_mine( ):\n    assert 1+1 == 2\n";
    project.write(GUARDS, &(project.read(GUARDS) + own));
    commit(&project);
    project.edit("shop.py", "cents + 7", "cents + 9");
    project.edit("shop.py", "return 0", "raise ValueError(cents)");
    project.edit("shop.py", "raise ValueError(\"nothing\")", "return None");
    let before = project.read(GUARDS);
    project.ecg("guard sync").exits(1).says("with pytest.raises(ValueError):").says("guard sync --accept");
    assert_eq!(project.read(GUARDS), before);

    project.ecg("guard sync --accept").exits(0);
    let after = project.read(GUARDS);
    for kept in [own, "def test_charge_", "# As on the price list.", "assert label(0) is None"] {
        assert!(after.contains(kept), "no `{kept}` in:\n{after}");
    }
    holds(&project);
    let check = project.ecg("guard check --base HEAD --json").exits(0).json();
    assert_eq!(check["retired"][0]["who"], "Tester");
    project.edit("shop.py", "cents + 9", "cents + 7");
    project.pytest("tests/guard").exits(1);
}

#[test]
fn an_edited_test_is_listed_and_left() {
    let project = cloned();
    project.edit(GUARDS, "    assert fee(", "    assert fee(5) > 0\n    assert fee(");
    project.edit("shop.py", "cents + 7", "cents + 9");
    let before = project.read(GUARDS);
    project.ecg("guard sync --accept").exits(1).says("a person edited it");
    assert_eq!(project.read(GUARDS), before);
}

#[test]
fn a_crash_chance_and_harm_are_never_pinned() {
    let project = cloned();
    let before = project.read(GUARDS);
    for (new, reason) in [
        ("return [][0]", "it now crashes"),
        ("import random\n        return random.getrandbits(60)", "not steady"),
        (
            "import os, contextlib\n        with contextlib.suppress(OSError):\n            os.system('true')\n        return 1",
            "starts a program",
        ),
    ] {
        project.write("shop.py", &SHOP.replace("return 0", new));
        project.ecg("guard sync --accept").exits(1).says(reason);
        assert_eq!(project.read(GUARDS), before);
    }
}

#[test]
fn guards_of_a_target_that_is_gone_are_retired_on_request() {
    let project = cloned();
    project.write(GUARDS, &project.read(GUARDS).replace('\n', "\r\n"));
    project.edit("shop.py", "def average", "def mean");
    project.ecg("guard sync").exits(1).says("shop:average is gone");
    project.ecg("guard sync --accept").exits(0).says("retired");
    let after = project.read(GUARDS);
    assert!(!after.contains("average(") && !after.contains("no_crash") && !after.contains("import dis"), "{after}");
    assert_eq!(after.matches('\n').count(), after.matches("\r\n").count());
    assert!(project.read("ecg.lock").contains("why=\"shop:average is gone\""));
    holds(&project);
}

#[test]
fn a_retired_guard_is_recorded_and_never_comes_back() {
    let project = explored();
    project.ecg("promote --all").exits(0);
    commit(&project);
    let bug = project.id("bug", "shop:average");
    project.ecg("guard retire pin-00000000 --why gone").exits(2).says("names no guard");
    project.ecg(&format!("guard retire {bug} --why ' '")).exits(2);
    project.write("ecg.ron", r#"(policy: (critical: ["shop.py"]))"#);
    project.ecg(&format!("guard retire {bug} --why 'Callers check first'")).exits(0).says("critical");
    project.write("ecg.ron", "");
    let lock = project.read("ecg.lock");
    assert!(lock.contains("who=Tester why=\"Callers check first\""), "{lock}");
    let row = lock.lines().find(|line| line.starts_with("guard ") && line.contains("] pin-")).unwrap();
    let row = row.split(' ').nth(1).unwrap();
    let count = || project.pytest("tests/guard --collect-only").exits(0).stdout.matches("::test_").count();
    let before = count();
    project.ecg(&format!("guard retire '{row}' --why Unwanted")).exits(0).says("Retired 1 guard.");
    assert_eq!(count(), before - 1);
    project.ecg("guard check --base HEAD").exits(0).says("Callers check first");

    std::fs::remove_file(project.root().join(GUARDS)).unwrap();
    project.ecg("promote --all").exits(0).says("Tester retired its guard: Unwanted");
    assert_eq!(count(), before - 1);
}

#[test]
fn promotion_waits_for_the_reviews_that_the_policy_asks_for() {
    let project = explored();
    project.write(".github/CODEOWNERS", "* @all\n*.py @python # code\n/docs/ @writers\n");
    let waiting = |policy: &str| {
        project.write("ecg.ron", &format!("(policy: ({policy}))"));
        project.ecg("promote --all --json --patch ../guards.patch").exits(0).json()["waiting"]
            .as_array()
            .unwrap()
            .clone()
    };
    assert_eq!(waiting(r#"critical: ["/shop.py"]"#).len(), 4);
    let owned = waiting(r#"without_review: [(kinds: [bug], paths: ["tools"])], owners: [("*", "@shop")]"#);
    assert!(owned.len() == 4 && text(&owned[0]["reason"]).ends_with("(ask @shop)"), "{owned:?}");
    let bugs = waiting("without_review: [(kinds: [pin])]");
    assert!(bugs.len() == 1 && text(&bugs[0]["reason"]).ends_with("(ask @python)"), "{bugs:?}");
    project.ecg("promote --all").exits(0).says("waits for review");
    assert!(!project.read(GUARDS).contains("xfail"));
    project.ecg(&format!("accept {}", text(&bugs[0]["id"]))).exits(0);
    project.ecg("promote --all").exits(0);
    assert!(project.read(GUARDS).contains("xfail"));

    for (policy, words) in
        [(r#"least_score: [("*", 80.0)]"#, "between 0 and 1"), (r#"critical: ["a["]"#, "not a pattern")]
    {
        project.write("ecg.ron", &format!("(policy: ({policy}))"));
        project.ecg("promote --all").exits(2).says("ecg.ron:1:").says(words);
    }
}

fn a_pin_follows_a_change(set_up: SetUp) {
    let project = cloned().under(set_up);
    project.edit("shop.py", "\"owed\"", "\"due\"");
    let synced = project.ecg("guard sync --accept --json").exits(0).json();
    assert_eq!(synced["tests"][0]["outcome"], "repinned");
    assert!(project.read(GUARDS).contains("\"due\""));
    project.pytest("tests/guard").exits(0);
}

under_every_set_up!(a_pin_follows_a_change);
