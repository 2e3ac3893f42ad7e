//! Change packages, and their guards on both sides of the change.

use crate::harness::{Project, text};

const OLD: &str = "def fee(cents: int) -> int:\n    return 0 if cents >= 100 else 5\n";
const NEW: &str = "def fee(cents: int) -> int:\n    return 0 if cents > 100 else 5\n";
const GUARDS: &str = "tests/guard/test_shop_guard.py";

/// A project that has been compared with its last commit.
fn changed(old: &str, new: &str) -> Project {
    let project = Project::with(&[("shop.py", old)]);
    project.git("init -q");
    project.git("add .");
    project.git("-c user.name=test -c user.email=test@example.invalid commit -q -m base");
    project.write("shop.py", new);
    project.ecg("diff --base HEAD --cases 400").exits(1);
    project
}

/// Returns the guards, which are red on the new side and green on the old.
fn tells_apart(old: &str, new: &str) -> String {
    let project = changed(old, new);
    project.ecg("promote --all --kind change --failing").exits(0);
    assert!(!project.pytest("tests/guard").exits(1).stdout.contains(" passed"));
    project.plain("ruff", "check --no-cache tests/guard").exits(0);
    project.write("shop.py", old);
    project.pytest("tests/guard").exits(0);
    project.read(GUARDS)
}

#[test]
fn a_guard_asserts_the_old_behaviour_until_the_change_is_accepted() {
    let project = changed(OLD, NEW);
    let id = project.id("change", "shop:fee");
    project.ecg(&format!("show {id}")).exits(0).says("fee(100)").says("returns 0").says("After: returns 5");
    project.ecg(&format!("replay {id}")).exits(1).says("+ return 0 if cents > 100 else 5");
    project.ecg(&format!("promote {id}")).exits(0);
    let guards = project.read(GUARDS);
    assert!(guards.contains("the old behaviour, right or wrong") && guards.contains("fee(100) == 0"), "{guards}");
    project.pytest("tests/guard").exits(0).says("1 xfailed");

    project.ecg(&format!("accept {id}")).exits(0);
    project.ecg(&format!("promote {id}")).exits(0);
    let guards = project.read(GUARDS);
    assert!(guards.contains("fee(100) == 5") && !guards.contains("xfail"), "{guards}");
    project.pytest("tests/guard").exits(0).says("1 passed");
    project.ecg(&format!("promote {id}")).exits(0).says("had been promoted before");
}

#[test]
fn an_edited_guard_stays_when_its_change_is_accepted() {
    let project = changed(OLD, NEW);
    let id = project.id("change", "shop:fee");
    project.ecg(&format!("promote {id}")).exits(0);
    project.edit(GUARDS, "fee(100) == 0", "fee(100) == 0  # Ask sales.");
    project.ecg(&format!("accept {id}")).exits(0);
    project.ecg(&format!("promote {id}")).exits(0);
    assert!(project.read(GUARDS).contains("# Ask sales."));
    project.pytest("tests/guard").exits(0).says("1 passed, 1 xfailed");
}

#[test]
fn a_change_follows_the_code_without_its_base() {
    let project = changed(OLD, NEW);
    let id = project.id("change", "shop:fee");
    let verdict = || text(&project.entry("change", "shop:fee")["verdict"]).to_owned();
    project.write("shop.py", &format!("{NEW}# An edit that changes nothing.\n"));
    project.ecg("run --cases 50").exits(0);
    assert_eq!(verdict(), "confirmed");

    project.ecg(&format!("accept {id}")).exits(0);
    project.edit("shop.py", "else 5", "else 7");
    project.ecg(&format!("converge {id}")).exits(1).says("changed again");
    project.ecg(&format!("show {id}")).exits(0).says("After: returns 7").says("nobody has reviewed it");

    project.write("shop.py", OLD);
    project.ecg(&format!("replay {id}")).exits(0).says("it returns 0");
    project.ecg(&format!("promote {id}")).exits(2).says("its verdict is fixed");
    assert_eq!(verdict(), "fixed");
}

#[test]
fn an_old_crash_is_asserted() {
    let head = "def first(items: list[int]) -> int:\n    return items[0]";
    let guards = tells_apart(&format!("{head}\n"), &format!("{head} if items else 0\n"));
    assert!(guards.contains("pytest.raises(IndexError)"), "{guards}");
}

#[test]
fn a_hang_on_either_side_is_bounded() {
    let ends = "def settle(count: int) -> int:\n    while count == 7:\n        count += 1\n    return count\n";
    let hangs = ends.replace("+= 1", "+= 0");
    assert!(tells_apart(&hangs, ends).contains("with pytest.raises(TimeoutError), time_limit():"));
    assert!(tells_apart(ends, &hangs).contains("with time_limit():"));
}

#[test]
fn an_old_hang_in_a_later_step_is_reached() {
    let ends = "class Dial:\n    def turn(self, count: int) -> int:\n        while count == 7:\n            count += 1\n        return count\n";
    assert!(tells_apart(&ends.replace("+= 1", "+= 0"), ends).contains(".turn(7)"));
}

#[test]
fn a_name_that_one_side_lacks_is_imported_in_the_test() {
    let old = "class Empty(Exception):\n    pass\n\n\ndef take(count: int) -> int:\n    if not count:\n        raise Empty\n    return count\n";
    let guards = tells_apart(old, &old.replace("Empty", "Drained"));
    assert!(
        guards.contains("    from shop import Empty\n") && !guards.contains("\nfrom shop import Empty"),
        "{guards}"
    );
}

#[test]
fn no_guard_is_written_if_the_other_side_does_harm() {
    let old = "def load(size: int) -> int:\n    return size\n";
    let project = changed(old, &old.replace("return size", "return len(input())"));
    project.ecg("promote --all --kind change").exits(2).says("reads standard input");
    assert!(project.files("tests").is_empty());
}
