//! Python as real projects write it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use crate::harness::{Project, SetUp};

/// Runs a correct module, and checks that each target gets pins that kill mutants and pass under pytest.
#[track_caller]
fn is_guarded(project: &Project, targets: &[&str]) {
    let run = project.ecg("run --cases 200 --json").exits(0);
    assert_eq!(
        run.json()["bugs"].as_array().unwrap().iter().filter(|bug| bug["verdict"] != "expected").count(),
        0,
        "{}",
        run.stdout
    );
    for target in targets.iter().map(|name| run.target(name)) {
        assert!(target["pins"] != 0 && target["mutants"]["hit"].as_u64() > Some(0), "{target}");
    }
    assert_eq!(project.ecg("promote --all --json").exits(0).json()["skipped"], serde_json::json!([]));
    project.pytest("").exits(0);
}

#[test]
fn a_thread_pool_started_on_import_still_answers() {
    let source = r#"
from concurrent.futures import ThreadPoolExecutor

POOL = ThreadPoolExecutor(1)
POOL.submit(int).result()

def is_large(n: int) -> bool:
    return POOL.submit(abs, n).result() > 10
"#;
    is_guarded(&Project::with(&[("pooled.py", source)]), &["pooled:is_large"]);
}

#[test]
fn the_null_device_is_no_side_effect() {
    let source = r#"
import os

open(os.devnull, "w").close()

def is_large(n: int) -> bool:
    with open(os.devnull, "w") as nowhere:
        nowhere.write("checked")
    return n > 10
"#;
    is_guarded(&Project::with(&[("quiet.py", source)]), &["quiet:is_large"]);
}

#[test]
fn enums_and_classes_with_a_metaclass_gain_no_members() {
    let source = r#"
from enum import Enum

class Size(Enum):
    SMALL = 1
    LARGE = 2

    def fits(self, litres: int) -> bool:
        return litres <= 10 * self.value * len(Size)

class _Counted(type):
    def __new__(cls, name, bases, members):
        members["own"] = [key for key in members if not key.endswith("__")]
        return super().__new__(cls, name, bases, members)

class Box(metaclass=_Counted):
    def holds(self, litres: int) -> bool:
        return litres < 5

class Crate(Box):
    def holds(self, litres: int) -> bool:
        return super().holds(litres - 7)

assert len(Size) == 2 and Crate.own == ["holds"]
"#;
    is_guarded(&Project::with(&[("sizes.py", source)]), &["sizes:Size.fits", "sizes:Crate.holds"]);
}

#[test]
fn a_cache_or_a_table_filled_on_import_hides_no_mutant() {
    let source = r#"
from functools import lru_cache

@lru_cache(maxsize=None)
def is_adult(age: int) -> bool:
    return age >= 18

def _fee(level: int) -> int:
    return 5 if level > 1 else 3

FEES = [_fee(level) for level in range(4)]

def fee(level: int) -> int:
    return FEES[level % 4]
"#;
    let project = Project::with(&[("cached.py", source)]);
    is_guarded(&project, &["cached:is_adult", "cached:fee"]);
    let mutants = &project.ecg("run --cases 200 --json").target("cached:is_adult")["mutants"];
    assert_eq!(mutants["hit"], mutants["total"]);
    for (before, after) in [(">= 18", "> 18"), ("level > 1", "level > 2")] {
        project.edit("cached.py", before, after);
        project.pytest("").exits(1);
        project.edit("cached.py", after, before);
    }
}

under_every_set_up!(a_coroutine_can_wait_for_a_thread_and_ask_who_it_is);

fn a_coroutine_can_wait_for_a_thread_and_ask_who_it_is(set_up: SetUp) {
    let source = r#"
import asyncio, getpass, os

assert getpass.getuser() and os.path.expanduser("~") != "~"

async def is_large(n: int) -> bool:
    return await asyncio.to_thread(abs, n) > 10
"#;
    is_guarded(&Project::with(&[("waiting.py", source)]).under(set_up), &["waiting:is_large"]);
}

/// The supported interpreters on PATH and those that pyenv and uv keep, by minor version.
fn installed() -> BTreeMap<u32, PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let kept = [".pyenv/versions", ".local/share/uv/python"].map(|folder| home.join(folder).read_dir());
    let kept = kept.into_iter().flatten().flatten().flatten().map(|entry| entry.path().join("bin/python3"));
    let on_path = (9..20).map(|minor| format!("python3.{minor}")).chain(["python3".to_owned()]).map(PathBuf::from);
    let ask = |program: PathBuf| {
        let output =
            Command::new(program).args(["-c", "import sys; print(sys.version_info[1], sys.executable)"]).output();
        let answer = String::from_utf8(output.ok()?.stdout).ok()?;
        let (minor, path) = answer.trim().split_once(' ')?;
        Some((minor.parse().ok().filter(|minor| *minor >= 9)?, path.into()))
    };
    on_path.chain(kept).filter_map(ask).collect()
}

#[test]
fn the_oldest_and_the_newest_installed_python_find_the_same_bugs() {
    let installed = installed();
    let ends = [installed.first_key_value(), installed.last_key_value()].map(|end| end.expect("python3 is installed"));
    for (minor, interpreter) in BTreeMap::from(ends) {
        let mut project = Project::example();
        project.environment = interpreter.clone();
        let run = project.ecg("run --cases 500").exits(1).says("3 open bugs");
        assert!(!run.stdout.contains("blocked") && !run.stdout.contains("no pin"), "3.{minor}:\n{}", run.stdout);
        project
            .ecg(&format!("show {}", project.id("pin", "shop.cart:out_of_stock")))
            .says(&format!("Python 3.{minor}"));
    }
}
