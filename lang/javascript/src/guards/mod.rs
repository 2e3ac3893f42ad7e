//! Guards as test files for Jest, Vitest or node:test.

mod assertion;
mod body;
mod contents;
mod declared;
mod expression;
mod file;
mod fingerprint;
mod follow;
mod helpers;
mod imports;
mod literal;
mod manner;
mod place;
mod repin;
mod script;
mod titles;
mod wrap;
mod writer;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ecg_evidence::{Bug, Case, Evidence, Observation, Oracle, Value};
use ecg_lang::writing::text::{digest, with_line_ends_of};
use ecg_lang::writing::{Script, header};
use ecg_lang::{Draft, DraftResult, Fingerprint, Followed, Guard, Guarded, Guards, LangError, Syntax};
use ecg_sandbox::Sandbox;

use crate::layout::Format;
use crate::{Layout, Runner, suite};
use imports::Imports;
use manner::{Manner, Module};
use place::Place;
use writer::{Purpose, Writer};

const RUNNERS: [Runner; 3] = [Runner::Jest, Runner::Vitest, Runner::Node];

pub struct Tests {
    layout: Arc<Layout>,
    /// One for each runner.
    places: [OnceLock<Place>; 3],
    modules: Mutex<BTreeMap<String, Arc<Module>>>,
}

impl Tests {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout, places: Default::default(), modules: Mutex::default() }
    }

    fn place(&self) -> &Place {
        let runner = self.layout.runner();
        self.places[runner as usize].get_or_init(|| Place::of(self.layout.snapshot().root(), runner))
    }

    fn module(&self, name: &str) -> Arc<Module> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        Arc::clone(modules.entry(name.to_owned()).or_insert_with(|| Arc::new(self.read_module(name))))
    }

    /// The manner of a file that exists.
    fn manner_of(&self, path: &str, text: &str) -> Manner {
        let is_typed = crate::layout::kinds::is_typescript(path);
        Manner { runner: self.layout.runner(), format: self.layout.system(), is_typed, ending: "" }.within(text)
    }

    /// Code that stands alone at the top of the package, or with `Purpose::Display` only its statements.
    fn bare(&self, case: &Case, purpose: Purpose, write: impl Fn(&mut Writer)) -> String {
        let is_module = |step: &ecg_evidence::Step| {
            step.signature.is_some_and(|it| self.module(it.module()).format == Format::Module)
        };
        let format = if purpose == Purpose::Program && case.steps.iter().any(is_module) {
            Format::Module
        } else {
            self.layout.system()
        };
        let (manner, mut imports) =
            (Manner { runner: Runner::Node, format, is_typed: false, ending: "" }, Imports::default());
        // The first time finds the imports, which variables must then avoid.
        write(&mut Writer::new(self, manner, purpose, &mut imports));
        let mut writer = Writer::new(self, manner, purpose, &mut imports);
        write(&mut writer);
        if purpose == Purpose::Display {
            return writer.lines.iter().map(|line| line.trim_end_matches(';')).collect::<Vec<_>>().join("\n");
        }
        if format == Format::CommonJs && writer.lines.iter().any(|line| writer::awaits(line)) {
            writer.enclose(0, "(async () => {".to_owned(), "})();");
        }
        let helpers: String = writer.helpers.iter().map(|name| helpers::source(name, manner) + "\n").collect();
        let statements = writer.lines.join("\n");
        let at_top = |((specifier, binding), local): (imports::Import, String)| {
            let path = Path::new(&self.place().folder).ancestors().nth(specifier.matches("../").count());
            let path =
                path.filter(|_| specifier.starts_with('.')).map(|it| it.join(specifier.trim_start_matches("../")));
            ((path.map_or(specifier, |it| format!("./{}", it.display())), binding), local)
        };
        let locals = imports.locals.into_iter().map(at_top).collect();
        wrap::wrap(&format!("{}\n{helpers}{statements}", imports::render(&locals, format)))
    }
}

impl Syntax for Tests {
    fn fence(&self) -> &'static str {
        "js"
    }

    fn value(&self, value: &Value) -> String {
        self.bare(&Case::default(), Purpose::Display, |writer| {
            let code = writer.value(value);
            writer.lines = vec![code.text];
        })
    }

    fn statements(&self, case: &Case, observation: &Observation) -> String {
        self.bare(case, Purpose::Display, |writer| writer.script(Script { case, observation, facts: &[] }))
    }

    fn reproduction(&self, bug: &Bug) -> String {
        self.bare(&bug.case, Purpose::Program, |writer| {
            match bug.cause.oracle {
                Oracle::Nonsense => writer.nonsense(bug),
                _ => writer.script(Script { case: &bug.case, observation: &bug.observation, facts: &[] }),
            }
            match bug.cause.oracle {
                Oracle::Pollution => writer.undo_pollution(true),
                Oracle::Unsettled => writer.within(0, "timeLimit", ""),
                _ => writer.surround(&bug.case, &BTreeSet::new()),
            }
        })
    }

    fn program(&self, case: &Case, observation: &Observation) -> String {
        self.bare(case, Purpose::Program, |writer| {
            writer.script(Script { case, observation, facts: &[] });
            writer.surround(case, &BTreeSet::new());
        })
    }

    fn preview(&self, evidence: &Evidence) -> String {
        self.draft(None, &Guard::all(evidence), false).map_or_else(|reason| reason, |draft| draft.text)
    }
}

impl Guards for Tests {
    fn prefer(&self, runner: &str) {
        self.layout.prefer(runner);
        self.modules.lock().unwrap_or_else(PoisonError::into_inner).clear();
    }

    fn command(&self, path: &str) -> String {
        let (folder, name) = path.rsplit_once('/').unwrap_or((".", path));
        let ending = name.rsplit('.').next().unwrap_or_default();
        match self.layout.runner() {
            Runner::Jest if self.layout.system() == Format::Module => {
                format!("NODE_OPTIONS=--experimental-vm-modules npx jest {folder}")
            }
            Runner::Jest => format!("npx jest {folder}"),
            Runner::Vitest => format!("npx vitest run {folder}"),
            Runner::Node if ending == "ts" && self.layout.installed("tsx").is_some() => {
                format!("node --import tsx --test {folder}/*.test.*s")
            }
            Runner::Node if ending == "ts" => format!("node --test {folder}/*.test.*s"),
            Runner::Node => format!("node --test {folder}/*.test.*js"),
        }
    }

    fn path(&self, module: &str) -> String {
        // A guard that is tried by itself has a number after its module.
        let (module, apart) = module.split_at(module.rfind(".apart").unwrap_or(module.len()));
        let stem = manner::stem(self.layout.own_path(module).unwrap_or(module));
        let stem = stem.replace(|it: char| !it.is_alphanumeric() && !"._".contains(it), "-");
        let Place { folder, suffix, .. } = self.place();
        format!("{folder}/{}{apart}{suffix}.{}", stem.trim_start_matches(['.', '-']), self.manner(module).ending)
    }

    fn proposal_path(&self, module: &str, mark: &str, states_rules: bool) -> Option<String> {
        let (path, suffix, ending) = (self.path(module), &self.place().suffix, self.manner(module).ending);
        let stem = path.strip_suffix(&format!("{suffix}.{ending}"))?;
        Some(if states_rules {
            format!("{stem}-{mark}.props.{ending}")
        } else {
            format!("{stem}-{mark}{suffix}.{ending}")
        })
    }

    fn holds(&self, path: &str) -> bool {
        Path::new(path).starts_with(&self.place().folder) && crate::is_code(path)
    }

    fn was_written(&self, text: &str, guard: &Guard) -> bool {
        header::was_written(text, guard, &titles::IDIOM)
    }

    fn draft(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        self.add(existing, guards, failing)
    }

    fn without(&self, _: &str, text: &str, tests: &[(String, Option<usize>)]) -> Result<String, String> {
        let titles: Vec<_> = tests.iter().map(|(title, _)| title.as_str()).collect();
        Ok(with_line_ends_of(text, &file::without(text, &titles)?))
    }

    fn follow(&self, sandbox: &Sandbox, files: &[Guarded]) -> Result<Vec<Followed>, LangError> {
        files.iter().map(|file| follow::follow(self, sandbox, file)).collect()
    }

    /// Each file holds the helpers that it uses.
    fn support(&self, _: &[&str], _: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        Vec::new()
    }

    fn fingerprints(&self, _: &str, text: &str) -> Vec<Fingerprint> {
        fingerprint::fingerprints(text)
    }

    fn settings(&self, overlay: &[(String, String)]) -> String {
        digest(&place::settings(self.layout.snapshot(), overlay), 16)
    }

    fn is_isolated(&self, _path: &str) -> bool {
        true
    }

    fn run(
        &self,
        sandbox: &Sandbox,
        drafts: &[(String, Draft)],
        support: &[(String, String)],
    ) -> Result<Vec<DraftResult>, LangError> {
        let mut results = vec![DraftResult::Ran(Vec::new()); drafts.len()];
        for runner in RUNNERS {
            let own = drafts
                .iter()
                .cloned()
                .enumerate()
                .filter(|(_, (path, draft))| self.manner_of(path, &draft.text).runner == runner);
            let (places, own): (Vec<usize>, Vec<_>) = own.unzip();
            if !own.is_empty() {
                let ran = suite::run_drafts(&self.layout, sandbox, runner, &own, support)?;
                places.into_iter().zip(ran).for_each(|(at, result)| results[at] = result);
            }
        }
        Ok(results)
    }
}
