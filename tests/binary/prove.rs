//! `prove`: a fix, the case that shows it, and what it missed.

use crate::harness::{Project, text};

const BROKEN: &str = "def initial(name: str) -> str:\n    return name.strip()[0].upper()\n";
const FIXED: &str = "def initial(name: str) -> str:\n    return name.strip()[:1].upper()\n";
const HALF_FIXED: &str =
    "def initial(name: str) -> str:\n    if not name:\n        return ''\n    return name.strip()[0].upper()\n";

fn commit(project: &Project, message: &str) {
    project.git("add -A");
    project
        .git(&format!("-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm {message}"));
}

/// The fix is not committed.
fn changed(before: &str, after: &str) -> Project {
    let project = Project::with(&[("names.py", before)]);
    project.git("init -q");
    commit(&project, "start");
    project.write("names.py", after);
    project
}

fn guards(project: &Project) -> String {
    project.read("tests/guard/test_names_guard.py")
}

#[test]
fn a_complete_fix_gets_a_labelled_guard_that_is_red_before_and_green_after() {
    let project = changed(BROKEN, FIXED);
    let json = project.ecg("prove --base HEAD --label CVE-2030-1 --cases 300 --json").exits(0).json();
    let proof = &json["proofs"][0];
    assert_eq!([&proof["verdict"], &proof["guard"], &proof["label"]], ["fixed", "red-then-green", "CVE-2030-1"]);
    assert_eq!(project.evidence().len(), 1, "nothing else of the old side is kept");
    project.ecg(&format!("show {}", text(&proof["id"]))).exits(0).says("CVE-2030-1").says(r#"initial("")"#);

    project.write("names.py", &format!("{FIXED}\n\nLATER = 1\n"));
    project.ecg("promote --all").exits(0);
    assert!(guards(&project).contains("CVE-2030-1") && !guards(&project).contains("xfail"), "{}", guards(&project));
    project.pytest("tests/guard").exits(0).says("1 passed");
    project.write("names.py", BROKEN);
    project.pytest("tests/guard").exits(1).says("IndexError");
    project.ecg("run --cases 100").exits(1);
    assert_eq!(project.bugs("fixed"), [""; 0], "the fix was undone");
}

#[test]
fn a_variant_that_the_fix_missed_is_an_open_bug_beside_the_proof() {
    let project = changed(BROKEN, HALF_FIXED);
    project.ecg("prove --base HEAD --cases 300").exits(1).says("The fix is incomplete").says(r#"initial(" ")"#);
    assert_eq!(project.bugs("fixed"), ["crash names:initial"]);
    assert_eq!(project.bugs("confirmed"), ["crash names:initial"]);
    project.ecg("promote --all").exits(0);
    project.pytest("tests/guard").exits(0).says("1 passed, 1 xfailed");
}

#[test]
fn a_changed_result_proves_nothing_and_points_to_diff() {
    let project = changed(BROKEN, &BROKEN.replace("upper", "lower"));
    let output = project.ecg("prove --base HEAD --cases 200").exits(2);
    output.says("No case was found").says("1 finding showed on both sides").says("diff --base HEAD");
    assert!(project.evidence().is_empty());
    project.write("names.py", BROKEN);
    project.ecg("prove --base HEAD").exits(2).says("no source file differs");
}

#[test]
fn a_rule_that_came_with_the_fix_is_applied_to_the_old_code() {
    let before = "def refund(cents: int) -> int:\n    return cents - 5\n";
    let project = changed(before, &before.replace("cents - 5", "max(cents - 5, 0)"));
    let rule = "from names import refund\n\n\ndef prop_never_negative(cents: int):\n    assert refund(cents) >= 0\n";
    project.write("names_props.py", rule);
    project.ecg("prove --base HEAD --cases 200").exits(0).says("red before the fix and green after");
    assert_eq!(project.bugs("fixed"), ["property names_props:prop_never_negative"]);
}

#[test]
fn a_reproducer_reaches_what_the_search_cannot() {
    let before = "import zlib\n\n\ndef check(code: str) -> int:\n    parts = code.split(',')\n    \
                  if zlib.crc32(parts[0].encode()) == 907060870:\n        return len(parts[-1][0])\n    return 0\n";
    let project = changed(before, &before.replace("[-1][0]", "[-1][:1]"));
    project.ecg("prove --base HEAD --cases 100").exits(2);
    project.ecg("prove --base HEAD --cases 100 --from 'names.missing(1)'").exits(2).says("made no call of a target");
    let output = project.ecg(r#"prove --base HEAD --cases 100 --from 'names.check("hello,a,b,")'"#);
    output.exits(0).says(r#"check("hello,")"#);
}

#[test]
fn a_pattern_that_backtracked_is_found_without_a_reproducer() {
    let before = "import re\n\nWORDS = re.compile(r'# *[a-z]* *[a-z]* *[a-z]* *;')\n\n\n\
                  def is_list(text: str) -> bool:\n    return bool(WORDS.match(text))\n";
    let project = changed(before, &before.replace(" *[a-z]* *[a-z]* *[a-z]* *;", "[ a-z]*;"));
    project.ecg("prove --base HEAD --cases 100").exits(0).says("red before the fix and green after");
    assert_eq!(project.bugs("fixed"), ["hang names:is_list"]);
}

#[test]
fn history_labels_each_fault_with_the_commit_that_fixed_it() {
    let project = changed(BROKEN, &format!("{BROKEN}\n\nLIMIT = 1\n"));
    commit(&project, "fix:limit");
    project.write("names.py", FIXED);
    commit(&project, "fix:blank-names");
    project.write("names.py", &format!("{FIXED}\n\nPREFIX = 1\n"));
    commit(&project, "add-prefix");
    let json = project.ecg("prove --history --cases 200 --json").exits(0).json();
    let commits = json["commits"].as_array().unwrap().iter();
    let found: Vec<_> = commits.map(|it| (text(&it["subject"]), it["proofs"].as_array().unwrap().len())).collect();
    assert_eq!(found, [("fix:blank-names", 1), ("fix:limit", 0)]);
    assert_eq!(project.read(".ecg/cache/fixes.json"), r#"{"names":2}"#);
    project.ecg("promote --all").exits(0);
    assert!(guards(&project).contains(&text(&json["commits"][0]["commit"])[..10]), "{}", guards(&project));
    project.pytest("tests/guard").exits(0).says("1 passed");
}
