//! Guards as test files for pytest or unittest.

mod alchemy;
mod assertion;
mod change;
mod classes;
mod dialect;
mod expression;
mod file;
mod fingerprint;
mod follow;
mod function;
mod idiom;
mod imports;
mod literal;
mod operation;
mod outside;
mod parameters;
mod portable;
mod prelude;
mod repin;
mod rows;
mod runner;
mod scenario;
mod script;
mod settings;
mod spelling;
mod splice;
mod style;
mod support;
mod table;
mod tables;
mod writer;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ecg_evidence::{Case, Evidence, Observation, Value};
use ecg_sandbox::Sandbox;

use super::Layout;
use super::layout::is_props;
pub(super) use alchemy::{SAVED, THROWAWAY};
use dialect::Dialect;
use ecg_lang::writing::{Script, header, title, words};
use ecg_lang::{Draft, DraftResult, Fingerprint, Guard, Guards, LangError, Syntax};
use idiom::IDIOM;
use imports::Imports;
use parameters::Parameters;
use style::Style;
pub(super) use support::FOLDER;
use writer::{Purpose, Writer};

/// A last resort: the runner limits each test and each step of collection itself.
const DEADLINE: Duration = Duration::from_secs(30 * 60);

pub struct Pytest {
    layout: Arc<Layout>,
    parameters: Parameters,
    style: OnceLock<Style>,
    preferred: OnceLock<Dialect>,
    /// By dialect, how the suite is collected without guards. A large one takes long.
    baselines: [OnceLock<serde_json::Value>; 2],
}

impl Pytest {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self {
            parameters: Parameters::new(Arc::clone(&layout)),
            layout,
            style: OnceLock::new(),
            preferred: OnceLock::new(),
            baselines: Default::default(),
        }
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
    fn prefer(&self, runner: &str) {
        match runner {
            "unittest" => _ = self.preferred.set(Dialect::Unittest),
            "pytest" => _ = self.preferred.set(Dialect::Pytest),
            _ => {}
        }
    }

    fn command(&self, _: &str) -> String {
        self.command_for(self.dialect(None))
    }

    fn path(&self, module: &str) -> String {
        format!("{FOLDER}/{}", self.style().test_file(&format!("{}_guard", module.to_lowercase().replace('.', "_"))))
    }

    fn proposal_path(&self, module: &str, mark: &str, states_rules: bool) -> Option<String> {
        let stem = format!("{}_{mark}", module.to_lowercase().replace('.', "_"));
        Some(if states_rules { format!("{FOLDER}/{stem}_props.py") } else { self.path(&stem) })
    }

    fn was_written(&self, text: &str, guard: &Guard) -> bool {
        header::was_written(text, guard, &IDIOM)
    }

    fn draft(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        let manner =
            file::Manner { dialect: self.dialect(existing), django: self.layout.application().django.is_some() };
        file::draft(existing, guards, failing, self.style(), &self.parameters, manner)
    }

    fn without(&self, _: &str, text: &str, tests: &[(String, Option<usize>)]) -> Result<String, String> {
        Ok(splice::with_line_ends_of(text, &splice::without(&text.replace("\r\n", "\n"), tests, self.style())?))
    }

    fn follow(&self, sandbox: &Sandbox, files: &[ecg_lang::Guarded]) -> Result<Vec<ecg_lang::Followed>, LangError> {
        follow::follow(self, sandbox, files)
    }

    fn support(&self, _: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        let dialect = self.dialect(None);
        let (first, text, mut files) = match dialect {
            Dialect::Pytest => self.for_pytest(read),
            Dialect::Unittest => self.for_unittest(read),
        };
        let text = support::with_roots(&text, &self.import_roots()).unwrap_or(text);
        let text = prelude::completed(&text, self.layout.application(), dialect, self.style());
        files.extend((read(&first).as_ref() != Some(&text)).then_some((first, text)));
        files
    }

    fn companions(&self, guards: &[Guard], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        let (path, source) = alchemy::support();
        let is_missing = guards.iter().any(alchemy::is_needed) && read(&path).is_none();
        Vec::from_iter(is_missing.then(|| (path, self.style().format(source))))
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
        let mut results = vec![DraftResult::Ran(Vec::new()); drafts.len()];
        for dialect in [Dialect::Pytest, Dialect::Unittest] {
            let own = drafts.iter().enumerate().filter(|(_, (_, draft))| self.dialect(Some(&draft.text)) == dialect);
            let (places, own): (Vec<usize>, Vec<_>) = own.unzip();
            if !own.is_empty() {
                let ran = self.run_under(dialect, sandbox, &own, support)?;
                places.into_iter().zip(ran).for_each(|(at, result)| results[at] = result);
            }
        }
        Ok(results)
    }
}
