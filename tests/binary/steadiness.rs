//! What varies is named with its cause, and what holds still of it is kept.

use crate::harness::{Project, text};

#[test]
fn each_cause_of_flakiness_is_named_and_steady_code_is_pinned() {
    let project = Project::with(&[("unsteady.py", include_str!("fixtures/unsteady.py"))]);
    let run = project.ecg("run --cases 3 --json").exits(0);
    let evidence = project.evidence();
    let of = |name: &str| {
        let found = evidence.iter().find(|it| it["target"] == format!("unsteady:{name}"));
        found.unwrap_or_else(|| panic!("nothing about {name} in {}", run.stdout))
    };
    for (name, cause) in [
        ("by_hash", "the hash seed"),
        ("by_chance", "the random seed"),
        ("by_clock", "the clock"),
        ("by_zone", "the time zone"),
        ("by_locale", "the locale"),
        ("by_folder", "the folder"),
        ("by_environment", "the environment"),
        ("by_listing", "the listing order"),
        ("by_threads", "the schedule"),
        ("by_tasks", "the schedule"),
        ("by_earlier_calls", "earlier calls"),
    ] {
        assert_eq!(of(name)["verdict"], "flaky", "{name}");
        assert_eq!(
            run.target(&format!("unsteady:{name}"))["reason"],
            format!("its results vary with {cause}"),
            "{name}"
        );
    }
    for name in ["steady_sorted", "steady_gathered", "steady_number", "steady_file", "steady_after_a_wait"] {
        assert_eq!(of(name)["verdict"], "confirmed", "{name}");
    }
    let id = text(&of("by_locale")["id"]);
    let diff = "--- locale C.UTF-8\n+++ locale de_DE.UTF-8\n-it returns \"1.5\"\n+it returns \"1,5\"\n";
    let shown = project.ecg(&format!("show {id}")).exits(0);
    assert!(shown.stdout.contains(diff), "{}", shown.stdout);
    assert_eq!(project.ecg(&format!("replay {id} --json")).exits(1).json()["result"], "flaky");

    let funnel = &run.json()["funnel"];
    let stages = ["candidates", "ran", "stable", "not_over_bound", "added_strength", "kept"].map(|it| &funnel[it]);
    assert_eq!(stages, [16, 16, 5, 5, 5, 5]);
}

#[test]
fn what_holds_still_of_a_varying_result_is_guarded() {
    let source = r#"
import os, random, time

def animals() -> list[str]:
    return list({"eel", "bee", "cat", "ant", "dog"})

def receipt() -> dict:
    return {"total": 12, "at": time.time()}

def roll() -> int:
    return random.randrange(10**6)

def user() -> str:
    return os.environ.get("USER", "nobody")
"#;
    let mut project = Project::with(&[("zoo.py", source)]);
    project.ecg("run --cases 3").exits(0).says("4 candidates, 4 ran, 4 stable");
    project.ecg(&format!("show {}", project.id("pin", "zoo:animals"))).says("varies with the hash seed");
    project.ecg("promote --all").exits(0);
    let guards = project.read("tests/guard/test_zoo_guard.py");
    for kept in
        [r#"sorted(animals()) == ["ant", "bee","#, r#"receipt()["total"] == 12"#, "random.seed(0)", "setenv(\"USER\""]
    {
        assert!(guards.contains(kept), "{kept} is not in {guards}");
    }
    project.variables.push(("USER".to_owned(), "someone".to_owned()));
    project.pytest("").exits(0).says("4 passed");
}

#[test]
fn a_crash_that_needs_one_condition_is_flaky_and_names_it() {
    let source = r#"
import datetime

def offset() -> float:
    return 1 / datetime.datetime.fromtimestamp(0).hour

def name() -> str:
    return "UTC"
"#;
    let project = Project::with(&[("zones.py", source)]);
    project.ecg("run --cases 3").exits(0);
    assert_eq!(project.bugs("flaky"), ["crash zones:offset"]);
    let shown = project.ecg(&format!("show {}", project.id("bug", "zones:offset")));
    shown.says("varies with the time zone").says("-it raises ZeroDivisionError").says("+it returns 0.2");
}

#[test]
fn a_result_that_depends_on_an_unrelated_call_is_suspect() {
    let source = r#"
_marks = ["."]

def sentence() -> str:
    return "done" + _marks[-1]

def shout() -> str:
    _marks.append("!")
    return "HEY"
"#;
    let project = Project::with(&[("words.py", source)]);
    project.ecg("run --cases 3").exits(0);
    assert_eq!(project.bugs("suspect"), ["purity words:sentence"]);
    let id = project.id("bug", "words:sentence");
    project.ecg(&format!("show {id}")).says("earlier call of shout").says("+it returns \"done!\"");
    assert_eq!(project.ecg(&format!("replay {id} --json")).json()["result"], "reproduced");
    project.ecg(&format!("converge {id}")).exits(0);
    assert_eq!(project.bugs("suspect"), ["purity words:sentence"]);

    project.edit("words.py", "_marks.append(\"!\")", "pass");
    project.ecg("run --cases 3").exits(0);
    assert_eq!(project.bugs("fixed"), ["purity words:sentence"]);
}

#[test]
fn a_serial_number_blames_no_other_call() {
    let source = r#"
import itertools

_serial = itertools.count()

def ticket() -> dict:
    return {"kind": "ticket", "serial": next(_serial)}

def voucher() -> dict:
    return {"kind": "voucher", "serial": next(_serial)}
"#;
    let project = Project::with(&[("desk.py", source)]);
    project.ecg("run --cases 3").exits(0);
    assert!(project.bugs("suspect").is_empty());
    project.ecg("promote --all").exits(0);
    let guards = project.read("tests/guard/test_desk_guard.py");
    assert!(guards.contains(r#"voucher()["kind"] == "voucher""#) && !guards.contains("serial"), "{guards}");
    project.pytest("").exits(0).says("2 passed");
}

#[test]
fn a_serial_number_does_not_hide_a_call_that_spoils_the_rest_of_a_result() {
    let source = r#"
import itertools

_serial = itertools.count()
_settings = {"currency": "USD"}

def set_currency(euro: bool) -> str:
    _settings["currency"] = "EUR" if euro else "GBP"
    return _settings["currency"]

def invoice() -> dict:
    return {"currency": _settings["currency"], "serial": next(_serial)}
"#;
    let own = "from desk import invoice\n\ndef test_default():\n    assert invoice()['currency'] == 'USD'\n";
    let project = Project::with(&[("desk.py", source), ("tests/test_own.py", own)]);
    project.ecg("run --cases 30").exits(0);
    project.ecg("promote --all").exits(0);
    assert!(!project.read("tests/guard/test_desk_guard.py").contains("set_currency"));
    project.pytest("").exits(0);
}

#[test]
fn a_proxy_that_fails_at_any_look_stops_nothing() {
    let source = r#"
class _Lazy:
    @property
    def __class__(self):
        raise NotImplementedError

    def __contains__(self, item):
        return item == 3

def lazy() -> object:
    return _Lazy()

def is_known(number: int) -> bool:
    return number in _Lazy()

class Shelf:
    storage = _Lazy()

    def holds(self, number: int, storage=_Lazy()) -> bool:
        return number in _STORAGES["default"]

_STORAGES = {"default": _Lazy()}
"#;
    let project = Project::with(&[("proxies.py", source)]);
    let run = project.ecg("run --cases 200 --json").exits(0);
    assert_ne!(run.target("proxies:is_known")["pins"], 0);
    assert_ne!(run.target("proxies:Shelf.holds")["pins"], 0);
    assert!(project.evidence().iter().all(|it| it["kind"] == "pin"), "{:?}", project.evidence());
}
