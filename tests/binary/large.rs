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

fn namesakes() -> (Project, [String; 2]) {
    let mut seen = HashMap::new();
    let mut names = (0..).map(|number| format!("rates:rate_{number}"));
    let collides = |name: String| Some([seen.insert(Pins::id(name.as_str().into()), name.clone())?, name]);
    let targets = names.find_map(collides).unwrap();
    let define = |target: &String| format!("def {}() -> str:\n    return '{target}'\n", &target["rates:".len()..]);
    (Project::with(&[("rates.py", &targets.iter().map(define).collect::<String>())]), targets)
}

#[test]
fn two_targets_with_one_id_keep_a_package_each() {
    let (project, targets) = namesakes();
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

#[test]
fn two_targets_with_one_id_in_two_stores_are_both_merged() {
    let [(merged, targets), (first, _), (second, _)] = [(); 3].map(|()| namesakes());
    first.ecg(&format!("run --cases 5 {}", targets[0])).exits(0);
    second.ecg(&format!("run --cases 5 {}", targets[1])).exits(0);
    let merge = format!("merge {} {}", second.root().display(), first.root().display());
    merged.ecg(&merge).exits(0).says("Merged 2 packages");
    merged.ecg(&merge).exits(0).says("Merged 0 packages");
    first.ecg(&merge).exits(0).says("Merged 1 package");
    for project in [&merged, &first] {
        project.ecg("promote --all").exits(0);
        project.pytest("tests/guard").exits(0).says("2 passed");
    }
}

#[test]
fn an_inherited_member_is_a_target_once_unless_a_subclass_changes_what_it_does() {
    let source = "class _Base:\n    def rate(self) -> int:\n        return 1\n\n    \
                  def fee(self, count: int) -> int:\n        return count * self.rate()\n\n\n\
                  class Plan(_Base):\n    pass\n\n\nclass Same(Plan):\n    pass\n\n\n\
                  class Dear(Plan):\n    def rate(self) -> int:\n        return 3\n";
    let shape = "import abc\n\nfrom plans import _Base\n\n\nclass Shape(_Base, abc.ABC):\n    @abc.abstractmethod\n    \
                 def sides(self) -> int: ...\n\n\nclass Square(Shape):\n    def sides(self) -> int:\n        return 4\n";
    let report =
        Project::with(&[("plans.py", source), ("shapes.py", shape)]).ecg("explore --cases 20 --json").exits(0).json();
    let names = report["targets"].as_array().unwrap().iter().map(|it| text(&it["target"]));
    let mut fees: Vec<_> = names.filter(|it| it.ends_with(".fee")).collect();
    fees.sort_unstable();
    assert_eq!(fees, ["plans:Dear.fee", "plans:Plan.fee", "shapes:Shape.fee", "shapes:Square.fee"]);
}

#[test]
fn a_change_counts_under_a_second_name_and_behind_a_link() {
    let user = |name: &str| format!("from {name} import _rate\n\n\ndef fee() -> int:\n    return 10 // _rate()\n");
    let project = Project::with(&[
        ("src/cart.py", &user("src.rates")),
        ("src/till.py", &user("common.rates")),
        ("src/rates.py", "def _rate():\n    return 2\n"),
        ("shared/rates.py", "def _rate():\n    return 2\n"),
    ]);
    std::os::unix::fs::symlink("../shared", project.root().join("src/common")).unwrap();
    let run = || project.ecg(&format!("{RUN} cart till")).exits(0).json();
    run();
    project.edit("shared/rates.py", "2", "3");
    assert_eq!(left_alone(&run()), ["cart"]);
    project.edit("src/rates.py", "2", "3");
    assert!(left_alone(&run()).is_empty());
}

#[test]
fn a_bug_that_is_fixed_in_a_data_file_closes() {
    let source = "import json\nfrom pathlib import Path\n\n\
                  _RATES = json.loads(Path(__file__).with_name('rates.json').read_text())\n\n\n\
                  def rate(is_far: bool) -> int:\n    return _RATES['far' if is_far else 'near']\n";
    let project = Project::with(&[("rates.py", source), ("rates.json", r#"{"near": 1}"#)]);
    project.ecg(RUN).exits(1);
    project.write("rates.json", r#"{"near": 1, "far": 2}"#);
    project.ecg(RUN).exits(0);
    assert!(project.bugs("confirmed").is_empty());
}

#[test]
fn a_corpus_from_a_newer_ecg_stays() {
    let project = Project::with(&[("rates.py", "def rate() -> int:\n    return 1\n")]);
    project.ecg(RUN).exits(0);
    let path = format!(".ecg/corpus/{}", project.files(".ecg/corpus").into_keys().next().unwrap());
    project.edit(&path, "version:1,", "version:99,");
    let newer = project.read(&path);
    project.ecg(&format!("{RUN} --again")).exits(0);
    assert_eq!(project.read(&path), newer);
}
