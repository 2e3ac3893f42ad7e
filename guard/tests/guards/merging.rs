//! Later promotions, and patches.

use std::path::Path;

use ecg_evidence::Value::{self, Int, List};
use ecg_evidence::{Evidence, Oracle, Step};
use ecg_guard::Options;
use insta::assert_snapshot;

use crate::project::*;

fn parse(text: &str) -> Vec<Step> {
    vec![call("shop:parse", [Value::text(text)])]
}

fn first(project: &Project) -> Vec<Evidence> {
    project.pins(vec![parse("1"), parse(""), vec![call("shop:is_free", [Int(0)])]])
}

fn second(project: &Project) -> Vec<Evidence> {
    let ratio = vec![call("shop:ratio", [Int(1), Int(0)])];
    let mut evidence =
        project.pins(vec![parse("1"), parse(""), parse("22"), ratio, vec![call("shop:is_free", [Int(0)])]]);
    evidence.push(project.bug(Oracle::Crash, vec![call("shop:average", [List(vec![])])]));
    evidence
}

#[test]
fn the_same_evidence_gives_the_same_bytes() {
    let (one, other) = (Project::shop(), Project::shop());
    let mut evidence = second(&one);
    one.promote_all(&evidence);
    evidence.reverse();
    other.promote_all(&evidence);
    let again = other.promote(&evidence);
    assert_eq!((again.files.len(), again.promoted.len(), again.already.len()), (0, 0, 4));
    assert_eq!(one.read(GUARDS), other.read(GUARDS));
}

#[test]
fn a_second_promotion_adds_and_keeps_edits_and_deletions() {
    let project = Project::shop();
    project.promote_all(&first(&project));
    project.edit(GUARDS, "assert parse(\"1\") == 1", "assert parse(\"10\") == 10  # as on the price list");
    project.edit(
        GUARDS,
        "def test_parse_rejects_empty_text():\n    with pytest.raises(ValueError):\n        parse(\"\")\n",
        "",
    );
    let promotion = project.promote(&second(&project));
    assert_eq!((promotion.files[0].tests, promotion.promoted.len(), promotion.already.len()), (3, 3, 1));
    project.assert_green("4 passed, 1 xfailed");
    project.assert_tidy();
    assert_snapshot!(project.read(GUARDS));
}

#[test]
fn every_byte_of_a_reworked_file_stays() {
    let project = Project::shop();
    project.promote_all(&first(&project));
    let text = project.read(GUARDS);
    let tests = &text[text.find("def test_").unwrap()..];
    let reworked = format!("import pytest  # ours\nfrom shop import parse,is_free\nratio = 'é'\n{}", tests.trim_end());
    let reworked = reworked.replace('\n', "\r\n");
    project.write(GUARDS, &reworked);
    let evidence = second(&project);
    project.promote_all(&evidence);
    let merged = project.read(GUARDS);
    let mut lines = merged.split("\r\n");
    assert!(reworked.split("\r\n").all(|line| lines.any(|kept| kept == line)), "{merged}");
    assert!(!merged.replace("\r\n", "").contains('\n'));
    project.assert_green("4 passed, 1 xfailed");
    assert!(project.pytest(&["-m", "guard"]).text.contains("1 passed, 3 deselected, 1 xfailed"));
    assert_eq!(project.promote(&evidence).files, []);
}

#[test]
fn a_file_that_does_not_parse_is_left_alone() {
    let project = Project::new(&[("shop.py", SHOP), (GUARDS, "x = 1\ndef (")]);
    let promotion = project.promote(&project.pins(vec![parse("1")]));
    assert!(reasons(&promotion)[0].contains("cannot add to tests/guard/test_shop_guard.py: line 2 does not parse"));
    assert_eq!(project.read(GUARDS), "x = 1\ndef (");
}

#[test]
fn git_applies_a_patch_from_any_folder_of_the_repository() {
    let direct = Project::shop();
    let rounds = [first(&direct), second(&direct)];
    let project = Project::shop();
    let top = project.root().parent().unwrap().to_owned();
    assert!(run(Path::new("git"), &top, &["init", "-q"]).success);
    let patch = top.join("guards.patch");
    for (evidence, folder) in rounds.iter().zip([top.clone(), project.root()]) {
        let before = std::fs::read(project.root().join(GUARDS)).ok();
        project.try_promote(evidence, &Options { failing: false, patch: Some(patch.clone()), jobs: 1 }).unwrap();
        assert_eq!(std::fs::read(project.root().join(GUARDS)).ok(), before);
        let applied = run(Path::new("git"), &folder, &["apply", patch.to_str().unwrap()]);
        assert!(applied.success, "{}", applied.text);
        direct.promote_all(evidence);
        for path in [GUARDS, "tests/guard/conftest.py", "tests/guard/__init__.py"] {
            assert_eq!(project.read(path), direct.read(path));
        }
    }
}
