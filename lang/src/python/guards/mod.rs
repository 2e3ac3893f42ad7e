//! Guards as pytest files.

mod assertion;
mod change;
mod dialect;
mod expression;
mod file;
mod fingerprint;
mod follow;
mod function;
mod header;
mod imports;
mod literal;
mod outside;
mod parameters;
mod repin;
mod rows;
mod scenario;
mod script;
mod settings;
mod spelling;
mod splice;
mod style;
mod support;
mod table;
mod tables;
mod title;
mod words;
mod writer;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ecg_evidence::{Case, Conditions, Evidence, Observation, Value};
use ecg_sandbox::Sandbox;
use serde::Deserialize;
use serde_json::json;

use super::Layout;
use super::layout::is_props;
use super::link::{Ask, Link};
use crate::{Draft, DraftResult, Fingerprint, Guard, Guards, LangError, Syntax};
use imports::Imports;
use parameters::Parameters;
use script::Script;
use style::Style;
use support::FOLDER;
use writer::{Purpose, Writer};

/// A last resort: the runner limits each test and each step of collection itself.
const DEADLINE: Duration = Duration::from_secs(30 * 60);

pub struct Pytest {
    layout: Arc<Layout>,
    parameters: Parameters,
    style: OnceLock<Style>,
}

#[derive(Deserialize)]
enum Answer {
    Results(Vec<DraftResult>),
    NoPytest,
    /// It does not start in this project, even without the guards.
    Unusable(String),
}

impl Pytest {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { parameters: Parameters::new(Arc::clone(&layout)), layout, style: OnceLock::new() }
    }

    fn style(&self) -> &Style {
        self.style.get_or_init(|| Style::of(self.layout.snapshot().root()))
    }

    /// A case with no assertions but its own checks.
    fn bare(&self, case: &Case, observation: &Observation, purpose: Purpose) -> (Imports, String) {
        let write = |imports: &mut Imports| {
            let mut writer = Writer::new(imports, &self.parameters, purpose);
            writer.script(Script { case, observation, facts: &[] });
            let helpers = writer.helpers.iter().filter(|_| purpose == Purpose::Program);
            helpers.map(|helper| helper.source().to_owned()).chain(writer.lines).collect::<Vec<_>>().join("\n")
        };
        // The first time finds the imports, which variables must then avoid.
        let mut imports = Imports::default();
        write(&mut imports);
        let statements = write(&mut imports);
        (imports, statements)
    }

    /// The folders that hold the project's own modules, relative to it.
    fn import_roots(&self) -> Vec<String> {
        let snapshot = self.layout.snapshot();
        let is_source = |file: &&std::path::PathBuf| {
            file.extension().is_some_and(|end| end == "py") && !file.starts_with("tests")
                || is_props(&file.to_string_lossy())
        };
        let search_path = self.layout.search_path();
        let roots: Vec<_> = search_path.iter().filter_map(|folder| folder.strip_prefix(snapshot.root()).ok()).collect();
        let root_of = |file: &std::path::PathBuf| roots.iter().filter(|root| file.starts_with(root)).max().copied();
        let used: Vec<_> = snapshot.files().iter().filter(is_source).filter_map(root_of).collect();
        roots.iter().filter(|root| used.contains(root)).map(|root| root.to_string_lossy().into_owned()).collect()
    }
}

impl Syntax for Pytest {
    fn fence(&self) -> &'static str {
        "python"
    }

    fn value(&self, value: &Value) -> String {
        let mut imports = Imports::default();
        Writer::new(&mut imports, &self.parameters, Purpose::Display).value(value, "value").text
    }

    fn statements(&self, case: &Case, observation: &Observation) -> String {
        self.bare(case, observation, Purpose::Display).1
    }

    fn program(&self, case: &Case, observation: &Observation) -> String {
        let (imports, statements) = self.bare(case, observation, Purpose::Program);
        self.style().format(&format!("{}\n{statements}\n", imports::render(&imports.locals, self.style())))
    }

    fn preview(&self, evidence: &Evidence) -> String {
        self.draft(None, &Guard::all(evidence), false).map_or_else(|reason| reason, |draft| draft.text)
    }
}

impl Guards for Pytest {
    fn path(&self, module: &str) -> String {
        format!("{FOLDER}/{}", self.style().test_file(&format!("{}_guard", module.to_lowercase().replace('.', "_"))))
    }

    fn was_written(&self, text: &str, guard: &Guard) -> bool {
        header::was_written(text, guard)
    }

    fn draft(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        file::draft(existing, guards, failing, self.style(), &self.parameters)
    }

    fn without(&self, _: &str, text: &str, tests: &[(String, Option<usize>)]) -> Result<String, String> {
        Ok(splice::with_line_ends_of(text, &splice::without(&text.replace("\r\n", "\n"), tests, self.style())?))
    }

    fn follow(&self, sandbox: &Sandbox, files: &[crate::Guarded]) -> Result<Vec<crate::Followed>, LangError> {
        follow::follow(self, sandbox, files)
    }

    fn support(&self, _: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        let [package, conftest] = ["__init__.py", "conftest.py"].map(|name| format!("{FOLDER}/{name}"));
        let mut files = Vec::new();
        match read(&conftest) {
            None => {
                // As a package, the folder's files and its conftest.py cannot be taken for others of the same name.
                if read(&package).is_none() && !self.style().own_modules.contains("guard") {
                    files.push((
                        package,
                        "\"\"\"Tests of observed behaviour. Select them with `pytest -m guard`.\"\"\"\n".to_owned(),
                    ));
                }
                files.push((conftest, self.style().format(&support::conftest(&self.import_roots()))));
            }
            Some(text) if !text.contains("pytest_configure") => {
                files.push((conftest, format!("{text}\n\n{}", self.style().format(support::REGISTER_MARKER))));
            }
            Some(text) => files.extend(support::with_roots(&text, &self.import_roots()).map(|text| (conftest, text))),
        }
        files
    }

    fn fingerprints(&self, _: &str, text: &str) -> Vec<Fingerprint> {
        fingerprint::fingerprints(text)
    }

    fn settings(&self, overlay: &[(String, String)]) -> String {
        settings::settings(&self.layout, overlay)
    }

    fn run(
        &self,
        sandbox: &Sandbox,
        drafts: &[(String, Draft)],
        support: &[(String, String)],
    ) -> Result<Vec<DraftResult>, LangError> {
        let describe =
            |(path, draft): &(String, Draft)| json!({"path": path, "text": draft.text, "tests": draft.tests});
        let drafts: Vec<_> = drafts.iter().map(describe).collect();
        let root = self.layout.snapshot().root().to_string_lossy();
        let request = json!({"root": root, "folder": FOLDER, "drafts": drafts, "support": support});
        let answer = Link::start(sandbox, &self.layout, &Conditions::baseline())?.ask("runner", request, DEADLINE)?;
        let interpreter = self.layout.interpreter().display();
        let (message, hint) = match serde_json::from_value(answer)
            .map_err(|error| LangError::Worker(error.to_string()))?
        {
            Answer::Results(results) => return Ok(results),
            Answer::NoPytest => (
                format!("pytest is not installed for {interpreter}, and no guard is written before it has run"),
                format!("run `{interpreter} -m pip install pytest`, or name an environment that has it with `--env`"),
            ),
            Answer::Unusable(why) => (
                format!("pytest does not start in this project, even without guards: {why}"),
                "install the project's test dependencies, and check that `pytest --collect-only` works".to_owned(),
            ),
        };
        Err(LangError::Usage { message, hint: Some(hint) })
    }
}
