//! A project on disk, and its suite.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use ecg_evidence::Conditions;
use ecg_lang::{Build, Language, Suite, SuitePlan, TestRun};
use ecg_python::{Environment, Python};
use ecg_sandbox::{Choice, Policy, Sandbox, Snapshot};
use tempfile::TempDir;

pub struct Project {
    pub python: Python,
    pub sandbox: Sandbox,
    _folder: TempDir,
}

impl Project {
    pub fn with_pytest(files: &[(&str, &str)]) -> Self {
        let environment = std::env::var_os("ECG_TEST_ENV").expect("scripts/test sets ECG_TEST_ENV");
        Self::new(files, tempfile::tempdir().unwrap(), environment.into())
    }

    /// Files below `site/` are installed instead.
    pub fn without_pytest(files: &[(&str, &str)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let environment = folder.path().join(".venv");
        let made =
            std::process::Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(&environment).status();
        assert!(made.unwrap().success());
        Self::new(files, folder, environment)
    }

    fn new(files: &[(&str, &str)], folder: TempDir, environment: PathBuf) -> Self {
        let site = fs::read_dir(environment.join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages");
        for (path, text) in files {
            let file = path.strip_prefix("site/").map_or(folder.path().join(path), |path| site.join(path));
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        let environment = Environment::find(folder.path(), Some(&environment), false).unwrap();
        let needs = environment.needs();
        let snapshot = Arc::new(Snapshot::take(folder.path(), &needs.readable).unwrap());
        let policy = Policy::new(snapshot.clone());
        let policy =
            Policy { readable: needs.readable, programs: needs.programs, variables: needs.variables, ..policy };
        let sandbox = Sandbox::open(Choice::Local, policy).unwrap();
        Self { python: Python::new(folder.path(), environment, snapshot), sandbox, _folder: folder }
    }

    pub fn plan(&self, build: Build) -> SuitePlan {
        let targets = self.python.project().tested().unwrap();
        SuitePlan { tests: Vec::new(), targets, conditions: Conditions::baseline(), build, overlay: Vec::new() }
    }

    pub fn open(&self, plan: &SuitePlan) -> Box<dyn Suite + '_> {
        self.python.suite(&self.sandbox, plan).unwrap()
    }
}

pub fn run_all(suite: &mut dyn Suite) -> Vec<TestRun> {
    suite.run(&Vec::from_iter(0..suite.collection().tests.len())).unwrap()
}

/// The last part of a test's id.
pub fn name(suite: &dyn Suite, test: usize) -> String {
    suite.collection().tests[test].id.rsplit([':', '.']).next().unwrap().to_owned()
}
