//! A project of one module, and workers that have loaded it.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use ecg_evidence::{Action, Case, Conditions, Observation, Selection, Step, Symbol, Value};
use ecg_javascript::{Environment, JavaScript};
use ecg_lang::{Build, Language, Run, Session};
use ecg_sandbox::{Choice, Policy, Sandbox, Snapshot};
use tempfile::TempDir;

pub const PATH: &str = "shop.mjs";

pub struct Module {
    language: JavaScript,
    sandbox: Sandbox,
    _project: TempDir,
}

impl Module {
    pub fn new(source: &str) -> Self {
        let project = tempfile::tempdir().unwrap();
        let root = project.path().canonicalize().unwrap();
        fs::write(root.join(PATH), source).unwrap();
        fs::write(root.join("package.json"), "{}").unwrap();
        let files = ecg_lang::workspace::survey(&root);
        let environment = Arc::new(Environment::find(&root, &root, &files, None, false, &|| None).unwrap());
        let snapshot = Arc::new(Snapshot::take(&root, &environment.mounted()).unwrap());
        let language = JavaScript::new("", environment, snapshot.clone());
        let needs = language.project().needs();
        let policy = Policy::new(snapshot);
        let policy =
            Policy { readable: needs.readable, programs: needs.programs, variables: needs.variables, ..policy };
        Self { language, sandbox: Sandbox::open(Choice::Local, policy).unwrap(), _project: project }
    }

    pub fn load(&self, build: Build) -> Box<dyn Session + '_> {
        let mut session = self.language.start(&self.sandbox, &Conditions::baseline(), build).unwrap();
        session.load(&Selection::module(PATH)).unwrap();
        session
    }
}

pub fn call(function: &str, values: impl IntoIterator<Item = Value>) -> Case {
    Case::of(Step::new(Action::Call(Symbol::new(PATH, function)), values))
}

pub fn observe(session: &mut dyn Session, cases: &[Case]) -> Vec<Observation> {
    let patient = Run { deadline: Duration::from_secs(20), ..Run::TOGETHER };
    let observations = session.observe(&cases.iter().collect::<Vec<_>>(), patient).unwrap();
    assert_eq!(observations.len(), cases.len());
    observations
}
