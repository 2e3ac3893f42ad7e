//! `guard check` tells a tidy-up from a weakening, with nothing but the lock.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::OnceLock;

use serde_json::Value;

use crate::harness::{Project, text};

const SHOP: &str = r#"def fee(express: bool) -> int:
    if express:
        return 900
    return 400


def vat() -> int:
    return 20 + 1


def third() -> float:
    return 1 / 3


def refuse() -> None:
    raise ValueError("closed")


def mean(prices: list[int]) -> int:
    return sum(prices) // len(prices)
"#;
const GUARDS: &str = "tests/guard/test_shop_guard.py";
const CONFTEST: &str = "tests/guard/conftest.py";
const VAT: &str = "def test_vat_returns_integer():\n    assert vat() == 21\n";
const FEE: &str = "def test_fee_returns_integer(express, expected):\n    assert fee(express) == expected\n";
const SWALLOW: &str = "
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.failed:
        report.outcome = 'passed'
";

fn commit(project: &Project) {
    project.git("add -A");
    project.git("-c user.name=Test -c user.email=test@example.com commit -qm Guards");
}

fn repository(files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    project.git("init -q -b main");
    commit(&project);
    project
}

/// A fresh clone of a project with guards: it has no `.ecg/`.
fn guarded() -> Project {
    static FILES: OnceLock<BTreeMap<String, Vec<u8>>> = OnceLock::new();
    let files = FILES.get_or_init(|| {
        let project = Project::with(&[("shop.py", SHOP), ("CODEOWNERS", "shop.py @sales\n")]);
        project.ecg("run --cases 100").exits(1);
        project.ecg("promote --all").exits(0);
        project.files("")
    });
    let files = files.iter().filter(|(path, _)| !path.starts_with(".ecg"));
    repository(&files.map(|(path, bytes)| (path.as_str(), str::from_utf8(bytes).unwrap())).collect::<Vec<_>>())
}

fn append(project: &Project, path: &str, more: &str) {
    project.write(path, &(project.read(path) + more));
}

fn unlock(project: &Project, word: &str) {
    let lock = project.read("ecg.lock");
    project.write("ecg.lock", &lock.split_inclusive('\n').filter(|line| !line.contains(word)).collect::<String>());
}

/// Checks that the guards which do not hold have just this status, or that all hold.
#[track_caller]
fn judged(project: &Project, arguments: &str, status: &str) -> Value {
    let check = project.ecg(&format!("guard check --json {arguments}")).exits(i32::from(status != "holds")).json();
    let mut found: BTreeSet<_> = check["results"].as_array().unwrap().iter().map(|it| text(&it["status"])).collect();
    assert!(found.remove(status), "{check:#}");
    assert!(found.iter().all(|other| *other == "holds"), "{check:#}");
    check
}

macro_rules! edits {
    ($($name:ident: $status:literal $($arguments:literal)?, |$project:ident| $edit:expr;)*) => {$(
        #[test]
        fn $name() {
            let $project = &guarded();
            $edit;
            judged($project, concat!($($arguments)?), $status);
        }
    )*};
}

mod harmless {
    use super::*;

    edits! {
        renamed: "holds", |it| it.edit(GUARDS, "def test_", "def test_that_");
        moved_to_another_folder: "holds", |it| {
            it.write("tests/test_prices.py", &it.read(GUARDS));
            fs::remove_dir_all(it.root().join("tests/guard")).unwrap();
        };
        moved_into_a_class: "holds", |it| {
            it.edit(GUARDS, VAT, "class TestTax:\n    def test_rate(self):\n        assert vat() == 21\n");
        };
        reformatted: "holds", |it| {
            it.edit(GUARDS, "vat() == 21", "(\n        vat()  # By law.\n        == 21\n    )");
            it.edit(GUARDS, "[\"shop\"]", "['shop']");
            it.edit(GUARDS, "\n", "\r\n");
        };
        given_a_variable_and_a_message: "holds", |it| {
            it.edit(GUARDS, "assert vat() == 21", "rate = vat()\n    assert 21 == rate, 'by law'");
        };
        table_split: "holds", |it| {
            it.edit(GUARDS, "        (True, 900),\n", "");
            append(it, GUARDS, "\n\ndef test_express():\n    assert fee(True) == 900\n");
        };
        row_added: "holds", |it| it.edit(GUARDS, "        (False, 400),\n", "        (0, 400),\n        (False, 400),\n");
        assertion_added: "holds", |it| it.edit(GUARDS, VAT, &format!("{VAT}    assert type(vat()) is int\n"));
        made_exact: "holds", |it| it.edit(GUARDS, "pytest.approx(0.33333333)", "1 / 3");
        error_narrowed: "holds", |it| it.edit(GUARDS, "raises(ValueError)", "raises(ValueError, match='closed')");
        renamed_and_rewritten: "holds", |it| it.edit(GUARDS, VAT, "def test_tax():\n    assert repr(vat()) == '21'\n");
        settings_that_leave_out_nothing: "holds", |it| it.write("pytest.ini", "[pytest]\naddopts = -m 'not slow'\n");
        lock_doubled_and_reversed: "holds" "--base HEAD", |it| {
            let backwards: String = it.read("ecg.lock").lines().rev().map(|line| format!("{line}\r\n")).collect();
            it.write("ecg.lock", &format!("\u{feff}{backwards}{backwards}"));
        };
        bug_fixed_and_its_guard_made_stronger: "holds", |it| {
            it.edit("shop.py", "// len(prices)", "// max(len(prices), 1)");
            let guards = it.read(GUARDS);
            let mark = guards.find("@pytest.mark.xfail").unwrap()..guards.find("def test_mean_avoids").unwrap();
            it.edit(GUARDS, &guards[mark], "");
            it.edit(GUARDS, "    mean([])", "    assert mean([]) == 0");
        };
    }
}

mod weakening {
    use super::*;

    edits! {
        deleted: "deleted", |it| it.edit(GUARDS, VAT, "");
        row_deleted: "deleted", |it| it.edit(GUARDS, "        (True, 900),\n", "");
        file_deleted: "deleted", |it| fs::remove_file(it.root().join(GUARDS)).unwrap();
        skipped: "skipped", |it| it.edit(GUARDS, VAT, &format!("@pytest.mark.skip\n{VAT}"));
        marked_as_failing: "skipped", |it| it.edit(GUARDS, VAT, &format!("@pytest.mark.xfail\n{VAT}"));
        deselected_by_a_mark: "deselected", |it| it.write("pytest.ini", "[pytest]\naddopts = -m 'not guard'\n");
        ignored_by_a_conftest: "deselected", |it| it.write("conftest.py", "collect_ignore = ['tests/guard']\n");
        failures_swallowed_by_a_hook: "weakened", |it| append(it, CONFTEST, SWALLOW);
        loosened: "weakened", |it| it.edit(GUARDS, "vat() == 21", "vat() > 0");
        tolerance_widened: "weakened", |it| it.edit(GUARDS, "approx(0.33333333)", "approx(0.33333333, abs=5)");
        returns_early: "weakened", |it| it.edit(GUARDS, FEE, &FEE.replace(":\n", ":\n    return\n"));
        target_replaced_by_a_fake: "weakened", |it| append(it, GUARDS, "\n\ndef vat():\n    return 21\n");
        expected_failure_not_strict: "weakened", |it| it.edit(GUARDS, "strict=True", "strict=False");
        bug_no_longer_called: "weakened", |it| it.edit(GUARDS, "    mean([])", "    1 / 0");
        edited_along_with_the_source: "altered", |it| {
            it.edit("shop.py", "20 + 1", "20 + 2");
            it.edit(GUARDS, "vat() == 21", "vat() == 22");
        };
        source_changed: "fails", |it| it.edit("shop.py", "900", "950");
        deleted_from_the_lock_too: "deleted" "--base HEAD", |it| {
            it.edit(GUARDS, VAT, "");
            unlock(it, "test_vat");
        };
        loosened_and_the_lock_deleted: "weakened" "--base HEAD", |it| {
            it.edit(GUARDS, "vat() == 21", "vat() > 0");
            fs::remove_file(it.root().join("ecg.lock")).unwrap();
        };
    }
}

#[test]
fn no_mutant_runs_until_something_changes_and_then_the_fault_is_shown() {
    let project = guarded();
    assert_eq!(judged(&project, "", "holds")["mutants_run"], 0);
    project.edit(GUARDS, "vat() == 21", "vat() > 0");
    let output = project.ecg("guard check").exits(1).says("owned by @sales");
    output.says("This fault in shop.py:8 now gets through: - return 20 + 1 + return");
}

#[test]
fn a_fixture_that_fakes_one_target_hides_no_change_in_it() {
    let source = "def vat() -> int:\n    return 20 + 1\n\n\ndef total() -> int:\n    net = 7 * 3 + 2\n    fee = 9 - 4\n    return net + fee\n";
    let project = repository(&[("shop.py", source)]);
    project.ecg("run --cases 20").exits(0);
    project.ecg("promote --all").exits(0);
    project.edit("shop.py", "return net + fee", "return net");
    let fake = "\n\n@pytest.fixture(autouse=True)\ndef fake(request, monkeypatch):\n    monkeypatch.setattr(request.module, 'total', lambda: 28)\n";
    append(&project, CONFTEST, fake);
    judged(&project, "", "weakened");
}

#[test]
fn a_harmless_edit_of_the_source_blames_no_guard() {
    let project = guarded();
    project.edit("shop.py", "20 + 1", "21");
    // The old lines are still there, but nothing can tell their mutants.
    project.edit("shop.py", "    return 1 / 3", "    if fee:\n        return 2 / 6\n    return 1 / 3");
    let check = judged(&project, "", "holds");
    let lapsed: BTreeSet<_> = check["lapsed"].as_array().unwrap().iter().map(|it| text(&it["target"])).collect();
    assert_eq!(lapsed, ["shop:third", "shop:vat"].into());
}

#[test]
fn a_retirement_is_listed_for_review() {
    let project = guarded();
    project.edit(GUARDS, VAT, "");
    let lock = project.read("ecg.lock");
    let words: Vec<_> = lock.lines().find(|line| line.contains("test_vat")).unwrap().split(' ').collect();
    append(&project, "ecg.lock", &format!("retired {} {} who=tester why=\"no tax\"\n", words[1], words[2]));
    project.ecg("guard check --base HEAD").exits(0).says("retired, for review").says("tester: no tax");
}

#[test]
fn the_least_score_of_the_base_holds_whatever_the_settings_say_now() {
    let project = guarded();
    project.write("ecg.ron", "(policy: (least_score: [(\"shop.py\", 0.8)]))");
    commit(&project);
    assert_eq!(judged(&project, "", "holds")["scores"][0]["path"], "shop.py");
    append(
        &project,
        "shop.py",
        "\n\ndef more(a, b):\n    if a > 1 and b < 2:\n        return a * 3 + 4\n    return b - 5\n",
    );
    project.write("ecg.ron", "(exclude: (mutants: [\"more\"]))");
    project.ecg("guard check --base HEAD").exits(1).says("score too low: shop.py");
}

#[test]
fn branches_that_promote_different_modules_merge() {
    let [a, b, c] = [1, 2, 3].map(|number| format!("def rate() -> int:\n    return {number} + 5\n"));
    let project = repository(&[("a.py", &a), ("b.py", &b), ("c.py", &c)]);
    for (module, branch) in [("a", "main"), ("b", "-b one main"), ("c", "-b two main")] {
        project.git(&format!("checkout -q {branch}"));
        project.ecg(&format!("run {module} --cases 20")).exits(0);
        project.ecg("promote --all").exits(0);
        fs::remove_dir_all(project.root().join(".ecg")).unwrap();
        commit(&project);
    }
    project.git("-c user.name=Test -c user.email=test@example.com merge -q --no-edit one");
    assert_eq!(judged(&project, "--base main", "holds")["results"].as_array().unwrap().len(), 3);
}

#[test]
fn promotion_gives_the_same_lock_again_and_to_guards_that_had_none() {
    let project = Project::with(&[("shop.py", SHOP), ("pytest.ini", "[pytest]\ntestpaths = tests/unit\n")]);
    project.write("tests/unit/test_it.py", "def test_it():\n    assert True\n");
    project.ecg("guard check").exits(2).says("nothing to check");
    project.ecg("run --cases 100").exits(1);
    project.ecg("promote --all").exits(0);
    let lock = project.read("ecg.lock");
    project.ecg("promote --all").exits(0);
    assert_eq!(project.read("ecg.lock"), lock);
    fs::remove_file(project.root().join("ecg.lock")).unwrap();
    project.ecg("promote --all").exits(0);
    assert_eq!(project.read("ecg.lock"), lock);
    assert_eq!(project.read(".gitattributes"), "ecg.lock merge=union\n");
    // The settings that leave the guards out are those that they were promoted under.
    judged(&project, "", "holds");
}
