//! A throw-away Python project, and evidence made by running cases in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use ecg_evidence::*;
use ecg_guard::{GuardError, Options, Promotion};
use ecg_lang::{Build, Language, Run};
use ecg_python::{Environment, Python};
use ecg_sandbox::{Choice, Policy, Sandbox, Snapshot};

pub const SHOP: &str = include_str!("fixtures/shop.py");
pub const GUARDS: &str = "tests/guard/test_shop_guard.py";

pub struct Project {
    folder: tempfile::TempDir,
    pub environment: PathBuf,
}

pub struct Output {
    pub success: bool,
    pub text: String,
}

pub fn call<const N: usize>(symbol: &str, values: [Value; N]) -> Step {
    Step { signature: Some(symbol.into()), ..Step::new(Action::Call(symbol.into()), values) }
}

/// Calls a method, given by its symbol, of the first step's result.
pub fn method<const N: usize>(symbol: &str, values: [Value; N]) -> Step {
    let symbol = Symbol::from(symbol);
    let values = std::iter::once(Value::Result(0)).chain(values);
    Step { signature: Some(symbol), ..Step::new(Action::Method(symbol.name().into()), values) }
}

pub fn named(mut step: Step, name: &str, value: Value) -> Step {
    step.arguments.push(Argument { name: Some(name.into()), value });
    step
}

fn package(id: String, target: Symbol, summary: &str, body: Body) -> Evidence {
    let (reason, review, world, steady_under) = Default::default();
    let summary = summary.to_owned();
    Evidence {
        version: FORMAT,
        id,
        target,
        summary,
        verdict: Verdict::Confirmed,
        reason,
        review,
        proposed: None,
        requested: None,
        imported: false,
        world,
        steady_under,
        body,
    }
}

impl Project {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let environment = std::env::var_os("ECG_TEST_ENV").expect("ECG_TEST_ENV names a venv: run scripts/test").into();
        let project = Self { folder: tempfile::tempdir().unwrap(), environment };
        fs::create_dir(project.root()).unwrap();
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub fn shop() -> Self {
        Self::new(&[("shop.py", SHOP)])
    }

    /// Inside another folder, with a name that needs quoting.
    pub fn root(&self) -> PathBuf {
        self.folder.path().join("my project")
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root().join(path)).unwrap()
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) {
        let text = self.read(path);
        assert!(text.contains(old), "no {old:?} in:\n{text}");
        self.write(path, &text.replacen(old, new, 1));
    }

    pub fn language(&self) -> (Python, Policy) {
        let environment = Environment::find(&self.root(), Some(&self.environment), false).unwrap();
        let needs = environment.needs();
        let snapshot = Arc::new(Snapshot::take(&self.root(), &needs.readable).unwrap());
        let language = Python::new(&self.root(), environment, snapshot.clone());
        let (readable, programs, variables) = (needs.readable, needs.programs, needs.variables);
        (language, Policy { readable, programs, variables, ..Policy::new(snapshot) })
    }

    /// For each case: its target, which is its last step with a signature, and what happened.
    fn observe(&self, cases: Vec<Vec<Step>>) -> Vec<(Symbol, Case, Observation)> {
        let (language, policy) = self.language();
        let sandbox = Sandbox::open(Choice::Local, policy).unwrap();
        let mut session = language.start(&sandbox, &Conditions::baseline(), Build::Instrumented).unwrap();
        let mut loaded = None;
        let observe = |steps| {
            let case = Case { steps };
            let target = case.subject().unwrap();
            if loaded.replace(target.module()) != Some(target.module()) {
                session.load(&Selection::module(target.module())).unwrap();
            }
            let run = Run { deadline: std::time::Duration::from_secs(20), ..Run::APART };
            let observation = session.observe(&[&case], run).unwrap().remove(0);
            (target, case, observation)
        };
        cases.into_iter().map(observe).collect()
    }

    /// Pins with every fact about the last step.
    pub fn pins(&self, cases: Vec<Vec<Step>>) -> Vec<Evidence> {
        let mut by_target = BTreeMap::<_, Pins>::new();
        for (target, case, observation) in self.observe(cases) {
            let mut facts = observation.facts();
            facts.retain(|fact| !matches!(fact.subject, Subject::Result(step) if step + 1 < case.steps.len()));
            assert!(!facts.is_empty(), "{target} gave {observation:?}");
            by_target.entry(target).or_default().cases.push(Pin { case, observation, facts, kills: Vec::new() });
        }
        by_target.into_iter().map(|(target, pins)| package(Pins::id(target), target, "pins", Body::Pin(pins))).collect()
    }

    pub fn bug(&self, oracle: Oracle, steps: Vec<Step>) -> Evidence {
        let (target, case, observation) = self.observe(vec![steps]).remove(0);
        let cause = Cause { oracle, function: target.to_string(), statement: String::new(), error: String::new() };
        let (id, original) = (cause.id(), case.clone());
        let (rule, ground, risk, expected, actual, site, rank, flake, label) = Default::default();
        let basis = Basis::Declared;
        let bug = Bug {
            cause,
            rule,
            ground,
            risk,
            expected,
            actual,
            case,
            observation,
            original,
            basis,
            site,
            rank,
            flake,
            label,
            broke_in: None,
            libraries: Vec::new(),
        };
        package(id, target, &format!("{} breaks the {} rule", target.path(), oracle.name()), Body::Bug(Box::new(bug)))
    }

    pub fn try_promote(&self, evidence: &[Evidence], options: &Options) -> Result<Promotion, GuardError> {
        let (language, policy) = self.language();
        ecg_guard::promote(&self.root(), &language, &Sandbox::open(Choice::Local, policy).unwrap(), evidence, options)
    }

    pub fn promote(&self, evidence: &[Evidence]) -> Promotion {
        self.try_promote(evidence, &Options::default()).unwrap()
    }

    #[track_caller]
    pub fn promote_all(&self, evidence: &[Evidence]) {
        assert_eq!(self.promote(evidence).skipped, []);
    }

    pub fn tool(&self, name: &str, arguments: &[&str]) -> Output {
        run(&self.environment.join("bin").join(name), &self.root(), arguments)
    }

    /// Bare `pytest`, as strict as it gets.
    pub fn pytest(&self, arguments: &[&str]) -> Output {
        self.tool("pytest", &[&["-q", "--strict-markers", "-W", "error", "-p", "no:cacheprovider"], arguments].concat())
    }

    #[track_caller]
    pub fn assert_green(&self, summary: &str) {
        let Output { success, text } = self.pytest(&[]);
        assert!(success && text.contains(&format!("\n{summary} in ")), "{text}");
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        for command in [&["check"][..], &["check", "--select", "E,F,W,I,B,RUF"], &["format", "--diff"]] {
            let output = self.tool("ruff", &[command, &["--no-cache", "tests/guard"]].concat());
            assert!(output.success, "{}", output.text);
        }
    }
}

pub fn run(program: &Path, folder: &Path, arguments: &[&str]) -> Output {
    let mut command = Command::new(program);
    let output = command.args(arguments).current_dir(folder).env("PYTHONDONTWRITEBYTECODE", "1").output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Output { success: output.status.success(), text }
}

pub fn reasons(promotion: &Promotion) -> Vec<String> {
    let mut reasons: Vec<_> =
        promotion.skipped.iter().map(|skip| format!("{}: {}", skip.target, skip.reason)).collect();
    reasons.sort();
    reasons
}
