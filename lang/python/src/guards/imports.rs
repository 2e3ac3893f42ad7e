//! The names at the top of a file: what is imported, as what, and in which order.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::Symbol;
use ruff_python_stdlib::builtins::is_python_builtin;
use ruff_python_stdlib::sys::is_known_standard_library;

use super::literal;
use super::style::Style;
use ecg_lang::writing::words::is_class_name;

/// The minor version whose built-ins and standard library are assumed.
const PYTHON: u8 = 13;
/// Names that the tests' own code, or pytest, gives a meaning.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "fake_celery", "fake_django_mail", "fake_dramatiq", "fake_httpx", "fake_requests", "fake_rq", "fake_smtplib",
    "fake_urllib", "http_request", "replying", "stand_ins",
    "approx", "temporary_folder", "after_turns", "answering_late", "failing", "fake_clock",
    "monkeypatch", "no_crash", "pytest", "pytestconfig", "pytestmark", "request", "self", "time_limit", "tmp_path",
];

/// A module, and one of its members or else the module itself.
pub type Import = (String, Option<String>);

#[derive(Clone, Debug, Default)]
pub struct Imports {
    /// With the name that each has in the file.
    pub locals: BTreeMap<Import, String>,
    /// Every name that is bound at the top of the file.
    pub bound: BTreeSet<String>,
}

impl Imports {
    pub fn module(&mut self, module: &str) -> String {
        self.import((module.to_owned(), None))
    }

    /// The expression for a symbol.
    pub fn symbol(&mut self, symbol: Symbol) -> String {
        let mut parts = symbol.path().split('.');
        let root = match (symbol.module(), parts.next().unwrap_or_default()) {
            (super::THROWAWAY, name) => attribute(&self.import((".".to_owned(), Some("throwaway".to_owned()))), name),
            (module, "") => self.module(module),
            ("builtins", "NoneType") => "type(None)".to_owned(),
            ("builtins", name) => name.to_owned(),
            (module @ ("numpy" | "pandas"), name) => attribute(&self.module(module), name),
            (module, name) if !ruff_python_stdlib::identifiers::is_identifier(name) => {
                attribute(&self.module(module), name)
            }
            (module, name) => self.import((module.to_owned(), Some(name.to_owned()))),
        };
        parts.fold(root, |owner, name| attribute(&owner, name))
    }

    pub fn import(&mut self, import: Import) -> String {
        if let Some(local) = self.locals.get(&import) {
            return local.clone();
        }
        let (module, member) = &import;
        let parent = module.rsplit('.').next().unwrap_or_default().trim_start_matches('_');
        let choices = match member {
            None if module == "numpy" => ["np", "numpy", "the_numpy"].map(String::from),
            None if module == "pandas" => ["pd", "pandas", "the_pandas"].map(String::from),
            None => [module.replace('.', "_"), format!("{parent}_module"), format!("the_{parent}")],
            Some(name) if is_class_name(name) => {
                let prefix: String = parent.split('_').map(capitalised).collect();
                [name.clone(), format!("{prefix}{name}"), format!("The{name}")]
            }
            Some(name) => [name.clone(), format!("{parent}_{name}"), format!("the_{name}")],
        };
        let numbered = (2..).map(|number| format!("{}{number}", choices[2]));
        let is_usable = |name: &String| {
            let is_pytest_itself = name == "pytest" && module == "pytest" && !self.bound.contains(name);
            is_pytest_itself || self.is_free(name) && (module == "django.test" || !is_collected(name))
        };
        let local = choices.iter().cloned().chain(numbered).find(is_usable).unwrap_or_default();
        self.bound.insert(local.clone());
        self.locals.insert(import, local.clone());
        local
    }

    /// Whether a variable with this name would hide nothing.
    pub fn is_free(&self, name: &str) -> bool {
        !self.bound.contains(name) && !RESERVED.contains(&name) && !is_python_builtin(name, PYTHON, false)
    }
}

pub fn attribute(owner: &str, name: &str) -> String {
    if literal::is_plain_name(name) {
        format!("{owner}.{name}")
    } else {
        format!("getattr({owner}, {})", literal::text(name, false))
    }
}

pub fn is_standard(module: &str) -> bool {
    is_known_standard_library(PYTHON, top_level(module))
}

pub fn top_level(module: &str) -> &str {
    module.split('.').next().unwrap_or_default()
}

pub fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Whether pytest would take a top-level name for a test, a hook or a fixture.
fn is_collected(name: &str) -> bool {
    let hooks = ["", "module", "_module", "_function"];
    let lower = name.to_lowercase();
    ["test", "Test", "pytest_"].iter().any(|prefix| name.starts_with(prefix))
        || ["setup", "teardown"].iter().filter_map(|word| lower.strip_prefix(word)).any(|rest| hooks.contains(&rest))
}

/// Import statements as isort orders them.
pub fn render(locals: &BTreeMap<Import, String>, style: &Style) -> String {
    let own = &style.own_modules;
    let is_support =
        |((module, member), _): &(&Import, &String)| module == "." && member.as_deref() == Some("throwaway");
    let (support, mut sorted): (Vec<_>, Vec<_>) = locals.iter().partition(is_support);
    let section = |module: &str| if is_standard(module) { 0 } else { 1 + usize::from(own.contains(top_level(module))) };
    sorted.sort_by_cached_key(|((module, member), _)| {
        let rank = |name: &str| match is_class_name(name) {
            _ if style.imports_by_name => 0,
            _ if name.len() > 1 && name.contains(char::is_uppercase) && !name.contains(char::is_lowercase) => 0,
            true => 1,
            false => 2,
        };
        (section(module), member.is_some(), natural(module), member.as_deref().map(|name| (rank(name), natural(name))))
    });
    let mut sections = [const { Vec::<String>::new() }; 3];
    // The statement that each module's unrenamed members share.
    let mut shared = BTreeMap::new();
    for ((module, member), local) in sorted {
        let lines = &mut sections[section(module)];
        match member {
            None if local == module => lines.push(format!("import {module}")),
            None => lines.push(format!("import {module} as {local}")),
            Some(name) if name != local => lines.push(format!("from {module} import {name} as {local}")),
            Some(name) if style.import_a_line => lines.push(format!("from {module} import {name}")),
            Some(name) => match *shared.entry(module).or_insert(lines.len()) {
                line if line < lines.len() => lines[line] += &format!(", {name}"),
                _ => lines.push(format!("from {module} import {name}")),
            },
        }
    }
    let filled = sections.iter().filter(|lines| !lines.is_empty());
    let first = support.iter().map(|(_, local)| super::alchemy::import(local));
    first.chain(filled.map(|lines| lines.join("\n") + "\n")).collect::<Vec<_>>().join("\n")
}

/// Sorts without regard to case, and digits by their number.
fn natural(name: &str) -> String {
    let lower = name.to_lowercase();
    let runs = lower.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(String::from_utf8_lossy);
    runs.map(|run| if run.starts_with(|c: char| c.is_ascii_digit()) { format!("{run:0>20}") } else { run.into_owned() })
        .collect()
}
