//! Which cases become pins, and how far they are trusted.

use crate::harness::{Project, text};

fn guards_of(project: &Project, module: &str) -> String {
    project.ecg("run --cases 300").exits(0);
    project.ecg("promote --all").exits(0);
    project.pytest("").exits(0);
    project.read(&format!("tests/guard/test_{module}_guard.py"))
}

#[test]
fn text_that_does_not_matter_is_what_a_person_would_pass() {
    let source = r#"
class Greeter:
    def __init__(self, greeting: str):
        self.greeting = greeting

    def greet(self, name: str) -> str:
        return self.greeting + " " + name

class Host(Greeter):
    pass
"#;
    let own_tests = r#"
from functools import partial
from greeter import Greeter

def test_greeter():
    assert partial(Greeter, greeting="Hello")()
"#;
    let project = Project::with(&[("greeter.py", source), ("tests/test_greeter.py", own_tests)]);
    let guards = guards_of(&project, "greeter");
    assert!(guards.contains(r#"greeter.greet("name") == "Hello name""#), "{guards}");
    assert!(!guards.contains("partial") && !guards.contains(r#"("")"#), "{guards}");
}

#[test]
fn an_address_in_capitals_is_not_taken_for_a_result() {
    let source = "def describe(n: int) -> str:\n    return f'<Item at 0x{id(object()):X}>' if n > 9 else 'small'\n";
    let project = Project::with(&[("items.py", source)]);
    assert!(!guards_of(&project, "items").contains("0x"));
}

#[test]
fn promotion_finishes_the_checks_that_a_budget_cut_short() {
    let source = "def size(n: int) -> str:\n    return 'large' if n > 9 else 'small'\n";
    let project = Project::with(&[("sizes.py", source)]);
    project.ecg("run --cases 200").exits(0);
    // As if it had been seen in no further world, and "large" had been a matter of chance.
    let path = format!("{}/evidence.ron", text(&project.entry("pin", "sizes:size")["path"]));
    let record = project.read(&path).replace("\"large\"", "\"lucky\"");
    let (before, rest) = record.split_once("steady_under:").unwrap();
    project.write(&path, &format!("{before}steady_under: [],\n  body:{}", rest.split_once("\n  body:").unwrap().1));

    let promotion = project.ecg("promote --all --json").exits(0).json();
    assert_eq!(promotion["skipped"], serde_json::json!([]));
    assert!(text(&project.entry("pin", "sizes:size")["reason"]).contains("12 fresh"));
    let guards = project.read("tests/guard/test_sizes_guard.py");
    assert!(guards.contains("small") && !guards.contains("lucky"), "{guards}");
}

#[test]
fn an_allowed_program_lets_a_bug_be_found_but_is_never_in_a_guard() {
    let source = r#"
import subprocess

def second_word(loud: bool) -> str:
    said = subprocess.run(["echo", "a b" if loud else "a"], capture_output=True, text=True).stdout
    return said.split()[1]
"#;
    let project = Project::with(&[("words.py", source), ("ecg.ron", r#"(sandbox: (programs: ["echo"]))"#)]);
    let run = project.ecg("run --cases 20 --json");
    assert_eq!(run.target("words:second_word")["status"], "explored", "{}", run.stdout);
    assert_eq!(project.bugs("confirmed"), ["crash words:second_word"]);
    project.ecg("promote --all").exits(2).says("starts a program");
    assert!(!project.root().join("tests/guard").exists());
}
