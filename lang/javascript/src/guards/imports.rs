//! What a file imports, and under which names.

use std::collections::{BTreeMap, BTreeSet};

use super::literal;
use crate::layout::Format;

/// Names that guards and their helpers need for themselves.
const RESERVED: &str = "isDeepStrictEqual itemsOf raise test expect assert jest vi mock inspect tmpdir mkdtempSync rmSync writeFileSync runInNewContext \
    runInThisContext require module exports process error failing noCrash timeLimit fakeClock Array BigInt Boolean \
    Buffer Date Error JSON Map Math Number Object Promise RegExp Set String Symbol TypeError RangeError";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Default,
    /// `exports.default` if there is one, and otherwise all of it.
    Either,
    Whole,
    Named(String),
}

pub type Import = (String, Binding);

#[derive(Clone, Default)]
pub struct Imports {
    pub locals: BTreeMap<Import, String>,
    /// All names at the top of the file.
    pub bound: BTreeSet<String>,
}

impl Imports {
    pub fn is_free(&self, name: &str) -> bool {
        literal::is_variable(name) && !self.bound.contains(name) && !RESERVED.split(' ').any(|it| it == name)
    }

    /// The local name, which is `wanted` if that is free.
    pub fn import(&mut self, specifier: &str, binding: Binding, wanted: &str) -> String {
        let import = (specifier.to_owned(), binding);
        if let Some(local) = self.locals.get(&import) {
            return local.clone();
        }
        let other =
            literal::camel(&format!("{wanted} {}", if import.1 == Binding::Whole { "module" } else { "export" }));
        let other = if literal::is_name(&other) { other } else { "subject".to_owned() };
        let mut names = [wanted.to_owned(), other.clone()].into_iter().chain((2..).map(|it| format!("{other}{it}")));
        let local = names.find(|name| self.is_free(name)).unwrap_or_default();
        self.bound.insert(local.clone());
        self.locals.insert(import, local.clone());
        local
    }

    /// Something of the runner's or of Node's, under a reserved name.
    pub fn tool(&mut self, specifier: &str, binding: Binding, name: &str) {
        if self.bound.insert(name.to_owned()) {
            self.locals.insert((specifier.to_owned(), binding), name.to_owned());
        }
    }
}

/// Node's own modules first, and the project's last.
pub fn render(locals: &BTreeMap<Import, String>, format: Format) -> String {
    let mut specifiers: Vec<_> = locals.keys().map(|(specifier, _)| specifier).collect();
    specifiers.dedup();
    specifiers.sort_by_key(|it| (!it.starts_with("node:"), it.starts_with('.')));
    let mut text = String::new();
    for specifier in specifiers {
        let (from, mut names) = (literal::text(specifier), Vec::new());
        let line = |pattern: &str| match format {
            Format::Module => format!("import {pattern} from {from};\n"),
            Format::CommonJs => format!("const {pattern} = require({from});\n"),
        };
        for ((_, binding), local) in locals.iter().filter(|((it, _), _)| it == specifier) {
            match (binding, format) {
                (Binding::Named(name), _) if name == local => names.push(local.clone()),
                (Binding::Named(name), Format::Module) => names.push(format!("{} as {local}", literal::key(name))),
                (Binding::Named(name), Format::CommonJs) => names.push(format!("{}: {local}", literal::key(name))),
                (Binding::Default, Format::CommonJs) => names.push(format!("default: {local}")),
                (Binding::Either, Format::CommonJs) => {
                    text += &format!("const {local} = require({from}).default ?? require({from});\n");
                }
                (Binding::Whole, Format::Module) => text += &line(&format!("* as {local}")),
                _ => text += &line(local),
            }
        }
        if !names.is_empty() {
            text += &line(&format!("{{ {} }}", names.join(", ")));
        }
    }
    text
}
