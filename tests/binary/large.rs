//! Modules that are left alone, what makes them due again, and ids that collide.

use std::collections::HashMap;
use std::fs;

use ecg_evidence::Pins;
use serde_json::Value;

use crate::harness::{Project, text};

const RUN: &str = "run --budget 10m --json";

fn left_alone(report: &Value) -> Vec<&str> {
    report["left_alone"].as_array().unwrap().iter().map(text).collect()
}

#[test]
fn a_change_reruns_what_it_can_affect_and_only_that() {
    let project = Project::with(&[
        ("_base.py", "STEP = 1\n"),
        ("direct.py", "from _base import STEP\n\ndef step() -> int:\n    return STEP\n"),
        ("computed.py", "BASE = __import__('_ba' + 'se')\n\ndef step() -> int:\n    return BASE.STEP\n"),
        ("reader.py", "RATE = open(__file__[:-9] + 'rate.txt').read()\n\ndef rate() -> str:\n    return RATE\n"),
        ("rate.txt", "3"),
        ("apart.py", "def initial(name: str) -> str:\n    return name.split()[0]\n"),
    ]);
    let after = |flags: &str| left_alone(&project.ecg(&format!("{RUN} {flags}")).exits(1).json()).join(" ");
    assert_eq!(after(""), "");
    project.ecg("run --budget 10m").exits(1).says("Left alone: 4 modules").says("IndexError");
    project.write("_base.py", "STEP = 2\n");
    assert_eq!(after(""), "apart reader");
    project.write("rate.txt", "4");
    assert_eq!(after(""), "apart direct");

    let bug = project.id("bug", "apart:initial");
    project.write(&format!(".ecg/evidence/{bug}/evidence.ron"), "(");
    fs::remove_dir_all(project.root().join(".ecg/evidence").join(Pins::id("direct:step".into()))).unwrap();
    assert_eq!(after(""), "computed reader");
    assert_eq!(project.id("bug", "apart:initial"), bug);

    let corpus = project.files(".ecg/corpus").len();
    fs::remove_file(project.root().join("computed.py")).unwrap();
    assert_eq!(after(""), "apart direct reader");
    assert_eq!(project.files(".ecg/corpus").len(), corpus - 1);
}

#[test]
fn a_finished_module_is_explored_again_when_asked() {
    let project = Project::with(&[("rates.py", "def rate() -> int:\n    return 3\n")]);
    let is_explored = |command: &str| project.ecg(command).exits(0).json()["cases"] != 0;
    assert!(is_explored("explore --json"));
    assert!(is_explored(RUN), "a search without convergence finishes nothing");
    assert!(!is_explored(RUN));
    assert!(is_explored(&format!("{RUN} --again")));
    project.write("tests/test_rates.py", "from rates import rate\n\ndef test_rate():\n    assert rate() == 3\n");
    assert!(is_explored(RUN));
    assert!(is_explored(&format!("{RUN} --seed 5")));
}

#[test]
fn a_script_is_due_when_what_it_imports_changes() {
    let project = Project::with(&[
        ("package.json", r#"{"name": "rates", "type": "module"}"#),
        ("base.js", "export const STEP = 1;\n"),
        ("step.js", "import { STEP } from './base.js';\nexport function step() { return STEP; }\n"),
        ("apart.js", "export function rate() { return 3; }\n"),
    ])
    .with_node();
    project.ecg(RUN).exits(0);
    project.write("base.js", "export const STEP = 2;\n");
    assert_eq!(left_alone(&project.ecg(RUN).exits(0).json()), ["apart.js"]);
}

#[test]
fn two_targets_with_one_id_keep_a_package_each() {
    let mut seen = HashMap::new();
    let mut names = (0..).map(|number| format!("rates:rate_{number}"));
    let collides = |name: String| Some([seen.insert(Pins::id(name.as_str().into()), name.clone())?, name]);
    let targets = names.find_map(collides).unwrap();
    let define = |target: &String| format!("def {}() -> str:\n    return '{target}'\n", &target["rates:".len()..]);
    let project = Project::with(&[("rates.py", &targets.iter().map(define).collect::<String>())]);
    let ids = || {
        project.ecg("run --cases 5").exits(0);
        targets.clone().map(|target| project.id("pin", &target))
    };
    let first = ids();
    assert_eq!(first[0], Pins::id(targets[0].as_str().into()));
    assert_ne!(first[0], first[1]);
    assert_eq!(ids(), first);
    project.ecg("promote --all").exits(0);
    project.pytest("tests/guard").exits(0).says("2 passed");
}
