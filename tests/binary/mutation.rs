//! What becomes of mutants, and of pins that a harmless rewrite breaks.

use serde_json::Value;

use crate::harness::{Project, text};

fn run(source: &str) -> (Project, Value) {
    let project = Project::with(&[("fees.py", source)]);
    let module = project.ecg("run --cases 300 --json").exits(0).json()["modules"][0].clone();
    (project, module)
}

fn mutant<'a>(module: &'a Value, after: &str) -> &'a Value {
    let mut all = module["fates"].as_array().unwrap().iter();
    all.find(|it| text(&it["diff"]).ends_with(&format!("+ {after}\n"))).unwrap_or_else(|| panic!("{after}: {module:#}"))
}

#[test]
fn each_mutant_is_reported_with_its_fate_and_its_diff() {
    let (project, module) = run("
def cap(n: int) -> int:
    if n * n < -5:
        return 77
    return 9 if n > 9 else n
");
    assert_eq!(mutant(&module, "return 10 if n > 9 else n")["fate"], "killed");
    assert_eq!(mutant(&module, "return 78")["fate"], "not-reached");
    let equivalent = mutant(&module, "return 9 if n >= 9 else n");
    assert_eq!(equivalent["fate"], "no-difference");
    assert!(equivalent["cases"].as_u64().unwrap() > 10);

    let folder = text(&project.entry("pin", "fees:cap")["path"]).to_owned();
    let survivors = project.read(&format!("{folder}/counterexamples/survivors.txt"));
    let entry = format!("no difference found in {} cases\n  - return 9 if n > 9 else n\n", equivalent["cases"]);
    assert!(survivors.contains(&entry) && survivors.contains("not reached"), "{survivors}");
    assert!(project.read(&format!("{folder}/traces/killed.txt")).contains("+ return 10 if"));
}

#[test]
fn caches_tables_defaults_and_coroutines_hide_no_mutant() {
    let (project, module) = run("
from functools import lru_cache

RATE = 3

def _square(n):
    return n * n

SQUARES = [_square(n) for n in range(8)]

class Tariff:
    unit = 'kg'

@lru_cache(maxsize=None)
def fee(weight: int) -> int:
    return weight * RATE + 40

def square(n: int) -> int:
    return SQUARES[n % len(SQUARES)]

async def label(weight: int, gap: str = ' ') -> str:
    return str(weight + 1) + gap + Tariff.unit
");
    for after in [
        "RATE = 4",
        "return n // n",
        "unit = 'XXkg'",
        "return weight * RATE + 41",
        "return str(weight + 2) + gap + Tariff.unit",
        "async def label(weight: int, gap: str = 'XX ') -> str:",
    ] {
        assert_eq!(mutant(&module, after)["fate"], "killed", "{after}");
    }
    project.ecg("promote --all").exits(0);
    project.pytest("").exits(0);
    project.edit("fees.py", "RATE = 3", "RATE = 4");
    project.pytest("").exits(1);
}

#[test]
fn logs_and_marked_lines_are_counted_but_not_scored() {
    let (project, module) = run("
import logging

def fee(weight: int) -> int:
    logging.debug('%d', 1)
    spare = 7  # pragma: no mutate
    return -weight
");
    assert_eq!((&module["mutants_left_out"], &module["mutants"]["total"]), (&3.into(), &2.into()));
    project.ecg("run --cases 50").exits(0).says("3 mutants left out of the score");
}

#[test]
fn wording_that_leaks_into_a_result_is_not_pinned() {
    let (project, _) = run("
def _check(n):
    if n == n:
        raise ValueError('nothing is ever right')
    return n

def explain(n: int) -> str:
    try:
        return _check(n)
    except ValueError as problem:
        return str(problem)

def double(n: int) -> int:
    return 2 * n
");
    assert_eq!(project.entry("pin", "fees:explain")["verdict"], "over-bound");
    project.ecg("promote --all").exits(0);
    let guards = project.read("tests/guard/test_fees_guard.py");
    assert!(guards.contains("double") && !guards.contains("ever right"), "{guards}");
}

#[test]
fn promotion_drops_the_wording_that_a_short_budget_let_through() {
    let source = |message: &str| {
        format!(
            "def explain() -> str:\n    try:\n        {message}\n    except ValueError as problem:\n        \
             return str(problem)\n\ndef double(n: int) -> int:\n    return 2 * n\n"
        )
    };
    let (project, _) = run(&source("return 'nothing is ever right'"));
    let path = format!("{}/evidence.ron", text(&project.entry("pin", "fees:explain")["path"]));
    let digest = |record: &str| record.split_once("world:").unwrap().1.split('"').nth(1).unwrap().to_owned();
    let unchecked = project.read(&path);
    project.write("fees.py", &source("raise ValueError('nothing is ever right')"));
    project.ecg("run --cases 300").exits(0);
    // As if this run had ended before the rewrite.
    project.write(&path, &unchecked.replace(&digest(&unchecked), &digest(&project.read(&path))));
    assert_eq!(project.entry("pin", "fees:explain")["verdict"], "confirmed");

    project.ecg("promote --all").exits(0);
    assert_eq!(project.entry("pin", "fees:explain")["verdict"], "over-bound");
    let guards = project.read("tests/guard/test_fees_guard.py");
    assert!(guards.contains("double") && !guards.contains("ever right"), "{guards}");
}

#[test]
fn a_missing_test_joins_the_cases_of_its_package_and_can_be_promoted() {
    let source = "def fee(cents: int) -> int:\n    return 2 if cents >= 1000 else 5\n";
    let weak = "from fees import fee\n\ndef test_small():\n    assert fee(1) == 5\n";
    let excluded = r#"(exclude: (mutants: ["fee"]))"#;
    let project = Project::with(&[("fees.py", source), ("tests/test_fees.py", weak), ("ecg.ron", excluded)]);
    project.ecg("run --cases 200").exits(0);
    let package = project.entry("pin", "fees:fee");
    let cases = || project.read(&format!("{}/traces/cases.txt", text(&package["path"])));
    let before = cases();

    project.write("ecg.ron", "()");
    project.ecg("vet --cases 300");
    let after = cases();
    assert!(before.lines().filter(|line| line.contains("fee(")).all(|line| after.contains(line)), "{before}{after}");
    assert!(after.contains("fee(1000)") && after.contains("fee(999)"), "{after}");
    project.ecg(&format!("promote {}", text(&package["id"]))).exits(0);
    project.pytest("").exits(0);
    project.edit("fees.py", ">=", ">");
    project.pytest("").exits(1);
}
