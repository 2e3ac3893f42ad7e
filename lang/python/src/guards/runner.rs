//! Which runner guards are written for, the files that it needs beside them, and trying them under it.

use ecg_evidence::Conditions;
use ecg_sandbox::Sandbox;
use serde::Deserialize;
use serde_json::{Value, json};

use super::dialect::Dialect;
use super::support::{self, FOLDER, PLAIN_PACKAGE};
use super::{DEADLINE, Pytest};
use crate::link::{Ask, Link};
use ecg_lang::{Draft, DraftResult, LangError, Project};

/// The path and text of the file that the runner imports before any guard, and the other files to be written.
type Support = (String, String, Vec<(String, String)>);

#[derive(Deserialize)]
enum Answer {
    /// With how the suite is collected without guards, if that had to be found out.
    Results(Vec<DraftResult>, Option<Value>),
    NoPytest,
    /// It does not start in this project, even without the guards.
    Unusable(String),
}

impl Pytest {
    /// That of a file with this text, or of a new one.
    pub(super) fn dialect(&self, existing: Option<&str>) -> Dialect {
        let layout = &self.layout;
        let has = |name: &str| layout.source(&format!("{FOLDER}/{name}")).is_some();
        match (existing.and_then(Dialect::of), self.preferred.get()) {
            (Some(dialect), _) => dialect,
            // Only Django's own classes give a test its database there, and pytest runs them too.
            _ if layout.application().django.is_some() && !layout.has_installed("pytest_django") => Dialect::Unittest,
            (_, Some(dialect)) => *dialect,
            _ if !layout.has_installed("pytest") || layout.tests_with_manager(&[]) => Dialect::Unittest,
            _ if has("conftest.py") => Dialect::Pytest,
            _ if layout
                .source(&format!("{FOLDER}/__init__.py"))
                .is_some_and(|it| it.contains("Set-up for the guards")) =>
            {
                Dialect::Unittest
            }
            _ => Dialect::Pytest,
        }
    }

    pub(super) fn command_for(&self, dialect: Dialect) -> String {
        match (dialect, self.layout.manager()) {
            (Dialect::Pytest, _) => format!("python -m pytest {FOLDER}"),
            (_, Some(manager)) => format!("python {manager} test {FOLDER}"),
            _ if self.layout.has_loose_tests(FOLDER) => format!("python -m unittest discover -s {FOLDER} -t tests"),
            _ => format!("python -m unittest discover -s {FOLDER} -t ."),
        }
    }

    pub(super) fn for_pytest(&self, read: &dyn Fn(&str) -> Option<String>) -> Support {
        let [package, conftest] = ["__init__.py", "conftest.py"].map(|name| format!("{FOLDER}/{name}"));
        let mut others = Vec::new();
        let text = match read(&conftest) {
            None => {
                // As a package, the folder's files and its conftest.py cannot be taken for others of the same name.
                if read(&package).is_none() && !self.style().own_modules.contains("guard") {
                    others.push((package, PLAIN_PACKAGE.to_owned()));
                }
                self.style().format(&support::conftest(&self.import_roots()))
            }
            Some(text) if text.contains("pytest_configure") => text,
            Some(text) => format!("{text}\n\n{}", self.style().format(support::REGISTER_MARKER)),
        };
        (conftest, text, others)
    }

    pub(super) fn for_unittest(&self, read: &dyn Fn(&str) -> Option<String>) -> Support {
        let (package, outer) = (format!("{FOLDER}/__init__.py"), "tests/__init__.py");
        let text = read(&package).filter(|text| !text.trim().is_empty() && text != PLAIN_PACKAGE);
        let text = text.unwrap_or_else(|| self.style().format(&support::package(&self.import_roots())));
        // Discovery enters only packages.
        let is_needed = read(outer).is_none() && !self.layout.has_loose_tests(FOLDER);
        (package, text, Vec::from_iter(is_needed.then(|| (outer.to_owned(), "\"\"\"Tests.\"\"\"\n".to_owned()))))
    }

    pub(super) fn run_under(
        &self,
        dialect: Dialect,
        sandbox: &Sandbox,
        drafts: &[&(String, Draft)],
        support: &[(String, String)],
    ) -> Result<Vec<DraftResult>, LangError> {
        let describe =
            |(path, draft): &&(String, Draft)| json!({"path": path, "text": draft.text, "tests": draft.tests});
        let drafts: Vec<_> = drafts.iter().map(describe).collect();
        let root = self.layout.snapshot().root().to_string_lossy();
        let baseline = &self.baselines[dialect as usize];
        let request = json!({
            "root": root, "folder": FOLDER, "drafts": drafts, "support": support, "runner": dialect.name(),
            "baseline": baseline.get(),
        });
        let answer = Link::start(sandbox, &self.layout, &Conditions::baseline())?.ask("runner", request, DEADLINE)?;
        let check =
            if dialect == Dialect::Pytest { "pytest --collect-only".to_owned() } else { self.command_for(dialect) };
        let interpreter = self.layout.interpreter().display();
        let (message, hint) = match serde_json::from_value(answer)
            .map_err(|error| LangError::Worker(error.to_string()))?
        {
            Answer::Results(results, found) => {
                found.into_iter().for_each(|it| _ = baseline.set(it));
                return Ok(results);
            }
            Answer::NoPytest => (
                format!("pytest is not installed for {interpreter}, and no guard is written before it has run"),
                format!(
                    "run `{interpreter} -m pip install pytest`, name an environment that has it with `--env`, or use `--runner unittest`"
                ),
            ),
            Answer::Unusable(why) => (
                format!("{} does not start in this project, even without guards: {why}", dialect.name()),
                format!("install the project's test dependencies, and check that `{check}` works"),
            ),
        };
        Err(LangError::Usage { message, hint: Some(hint) })
    }
}
