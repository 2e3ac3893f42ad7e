//! A project of one module, and workers that have loaded it.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use ecg_evidence::{Action, Case, Conditions, Observation, Selection, Step, Symbol, Value};
use ecg_lang::{Build, Language, Project, Run, Session};
use ecg_python::{Environment, Python};
use ecg_sandbox::{Choice, Policy, Sandbox, Snapshot};
use tempfile::TempDir;

pub const PATH: &str = "shop.py";

pub struct Module {
    python: Python,
    sandbox: Sandbox,
    _project: TempDir,
}

impl Module {
    pub fn new(source: impl AsRef<[u8]>) -> Self {
        Self::within(None, source)
    }

    pub fn within(environment: Option<&std::path::Path>, source: impl AsRef<[u8]>) -> Self {
        let project = tempfile::tempdir().unwrap();
        fs::write(project.path().join(PATH), source).unwrap();
        let environment = Environment::find(project.path(), environment, false).unwrap();
        let needs = environment.needs();
        let snapshot = Arc::new(Snapshot::take(project.path(), &needs.readable).unwrap());
        let policy = Policy::new(snapshot.clone());
        let policy =
            Policy { readable: needs.readable, programs: needs.programs, variables: needs.variables, ..policy };
        let sandbox = Sandbox::open(Choice::Local, policy).unwrap();
        Self { python: Python::new(project.path(), environment, snapshot), sandbox, _project: project }
    }

    pub fn project(&self) -> &dyn Project {
        self.python.project()
    }

    pub fn load(&self, build: Build) -> Box<dyn Session + '_> {
        let mut session = self.python.start(&self.sandbox, &Conditions::baseline(), build).unwrap();
        session.load(&Selection::module("shop")).unwrap();
        session
    }
}

pub fn call(function: &str, values: impl IntoIterator<Item = Value>) -> Case {
    Case::of(Step::new(Action::Call(Symbol::new("shop", function)), values))
}

pub fn observe(session: &mut dyn Session, cases: &[Case]) -> Vec<Observation> {
    let patient = Run { deadline: Duration::from_secs(20), ..Run::TOGETHER };
    let observations = session.observe(&cases.iter().collect::<Vec<_>>(), patient).unwrap();
    assert_eq!(observations.len(), cases.len());
    observations
}
