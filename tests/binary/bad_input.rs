//! Broken code costs only its own target, and a mistyped word names the nearest right one.

use crate::harness::{Project, SetUp, text};

const SOUND: &str = "def double(n: int) -> int:\n    return 2 * n\n";
const SMALL_CAPS: &str = "(sandbox: (limits: (memory_mb: 200, processes: 16)))";

/// A name, a statement, and a word of the reason that is given when a module runs it on import.
const MISDEEDS: [(&str, &str, &str); 7] = [
    ("fails", "import a_package_that_is_missing", "a_package_that_is_missing"),
    ("exits", "import os; os._exit(7)", "7"),
    ("asks", "input('Name? ')", "input"),
    ("prints", "while True: print('x' * 1000)", "does not finish"),
    ("forks", "import os; [os.fork() for _ in range(8)]", "program"),
    ("eats", "held = [b'x' * 10_000_000 for _ in range(200)]", "memory"),
    ("crashes", "import ctypes; ctypes.string_at(0)", "crashed"),
];

under_every_set_up!(a_module_that_cannot_be_imported_costs_only_itself, a_function_that_misbehaves_costs_only_itself);

fn a_module_that_cannot_be_imported_costs_only_itself(set_up: SetUp) {
    let project = Project::with(&[("sound.py", SOUND), ("ecg.ron", SMALL_CAPS)]).under(set_up);
    let modules = [("garbled", "def broken(:", "line 1"), ("quits", "raise SystemExit(2)", "exits")];
    let modules = [modules.as_slice(), &MISDEEDS].concat();
    for (name, statement, _) in &modules {
        project.write(&format!("{name}.py"), &format!("{statement}\n{SOUND}"));
    }
    let run = project.ecg("run --cases 50 --json").exits(0);
    assert_ne!(run.target("sound:double")["pins"], 0);
    for (name, _, word) in modules {
        let target = run.target(name);
        assert_eq!(target["status"], "blocked");
        assert!(text(&target["reason"]).contains(word), "{target}");
    }
}

fn a_function_that_misbehaves_costs_only_itself(set_up: SetUp) {
    let functions = MISDEEDS.map(|(name, statement, _)| format!("def {name}() -> None:\n    {statement}\n"));
    let project = Project::with(&[("mixed.py", &(functions.concat() + SOUND)), ("ecg.ron", SMALL_CAPS)]).under(set_up);
    let run = project.ecg("run --cases 5 --json");
    assert!(matches!(run.status, Some(0 | 1)), "{}", run.stderr);
    assert_ne!(run.target("mixed:double")["pins"], 0);
    for (name, ..) in MISDEEDS {
        let target = run.target(&format!("mixed:{name}"));
        assert!(target["pins"] == 0 && target["reason"].is_string(), "{target}");
    }
    assert!(run.stdout.len() + run.stderr.len() < 20_000);
}

#[test]
fn there_is_nothing_to_run_when_every_target_is_blocked_or_there_is_none() {
    let project = Project::with(&[]);
    project.ecg("run").exits(2).says("no public Python module");
    project.write("limits.py", "MOST = 3\n");
    project.ecg("run --cases 5").exits(2).says("nothing to run");
    for name in ["cache", "queues"] {
        project.write(&format!("{name}.py"), "import redis_that_is_missing\n");
    }
    let run = project.ecg("run --cases 5").exits(2).says("Nothing could run").says("cache, queues");
    assert_eq!(run.stdout.matches("blocked: ").count(), 1, "{}", run.stdout);
}

#[test]
fn a_mistyped_word_names_the_nearest_match() {
    let project = Project::with(&[("maths.py", SOUND)]);
    project.ecg("run --cases 20").exits(0);
    let id = project.id("pin", "maths:double");
    for (arguments, nearest) in [
        ("run mathz", "`maths`"),
        ("run math.py", "`maths.py`"),
        ("run maths:duoble", "double`"),
        (&format!("show {id}x"), &id),
        (&format!("promote {id}x"), &id),
        ("run --budgte 1s", "'--budget'"),
        ("promot --all", "'promote'"),
        ("promote --all --runner pytets", "'pytest'"),
    ] {
        project.ecg(arguments).exits(2).says(nearest);
    }
}

#[test]
fn wrong_usage_says_what_is_wrong_and_writes_nothing() {
    let project = Project::with(&[("maths.py", SOUND)]);
    for (arguments, words) in [
        ("--budget 3s run --cases 5", "cannot be used together"),
        ("run --budget 30", "such as 30s"),
        ("run --budget 0s", "no time"),
        ("run --jobs 0", "--jobs"),
        ("run -C nowhere", "cannot open the project `nowhere`"),
        ("run -C maths.py", "`-C` takes the project's folder"),
        ("promote", "--all"),
        ("accept bug-1", "there is no evidence `bug-1`"),
    ] {
        project.ecg(arguments).exits(2).says(words);
    }
    assert_eq!(project.ecg("list --json").exits(0).stdout, "[]\n");
    assert_eq!(project.files("").len(), 1);
}

#[test]
fn a_damaged_package_is_named_and_a_run_writes_it_again() {
    let project = Project::with(&[("maths.py", SOUND), ("more.py", SOUND)]);
    project.ecg("run --cases 20").exits(0);
    let id = project.id("pin", "maths:double");
    project.write(&format!(".ecg/evidence/{id}/evidence.ron"), "(version: 1, id");
    project.ecg("list").exits(0).says("more:double").says(&format!("`.ecg/evidence/{id}` is damaged"));
    project.ecg(&format!("show {id}")).exits(3).says("is damaged");
    project.ecg("run --cases 20").exits(0);
    assert_eq!(project.id("pin", "maths:double"), id);
}

#[test]
fn text_from_the_code_under_test_cannot_steer_the_terminal() {
    let crash = "def first(items: list[int]) -> int:\n    return items[0]  # \x1b[2J\u{202e}\n";
    let project = Project::with(&[("lists.py", crash), ("loud.py", r#"raise ValueError("\x1b]0;title\x07\x9b\r")"#)]);
    let mut outputs = vec![project.ecg("run --cases 50").exits(1).says("title"), project.ecg("run --cases 50 --json")];
    outputs.push(project.ecg(&format!("show {}", project.id("bug", "lists:first"))).exits(0).says("[2J"));
    for output in outputs {
        let steers = |letter: char| letter.is_control() && letter != '\n' || letter == '\u{202e}';
        assert!(!output.stdout.contains(steers) && !output.stderr.contains(steers), "{:?}", output.stdout);
    }
}
