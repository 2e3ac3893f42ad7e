//! What one module's source defines.

use std::collections::HashMap;

use ecg_evidence::{Location, Symbol, Value};
use tree_sitter::Node;

use super::term::{Scope, TRUE, Term, children};
use crate::source::Source;

pub type Key = (String, usize);

#[derive(Default)]
pub struct Module {
    pub name: String,
    /// As at its end.
    pub scope: Scope,
    pub doc: String,
    pub is_hidden: bool,
    pub functions: Vec<Function>,
    pub specs: HashMap<Key, Vec<Written>>,
    pub types: HashMap<Key, Written>,
    pub guards: HashMap<Key, Written>,
    /// Its struct's, each with its default.
    pub fields: Vec<(&'static str, Term)>,
}

/// A spec, a type or a `defguard`.
pub struct Written {
    pub parameters: Vec<Term>,
    pub body: Term,
    /// What a spec's `when` says of its variables.
    pub bounds: Term,
    pub is_opaque: bool,
}

#[derive(Default)]
pub struct Function {
    pub name: String,
    pub is_public: bool,
    /// By `@doc false`, or by `@impl` without a `@doc`.
    pub is_hidden: bool,
    pub doc: String,
    pub location: Option<Location>,
    /// One for each parameter.
    pub defaults: Vec<Option<Term>>,
    pub names: Vec<Option<String>>,
    pub clauses: Vec<Clause>,
}

pub struct Clause {
    pub patterns: Vec<Term>,
    pub guard: Term,
    pub body: Term,
    pub location: Option<Location>,
}

impl Function {
    pub fn arity(&self) -> usize {
        self.defaults.len()
    }

    pub fn takes(&self, count: usize) -> bool {
        (self.defaults.iter().filter(|it| it.is_none()).count()..=self.arity()).contains(&count)
    }

    pub fn key(&self) -> Key {
        (self.name.clone(), self.arity())
    }
}

/// The variable that a pattern binds as a whole.
pub fn bound(pattern: &Term) -> Option<&str> {
    match (pattern, pattern.local()) {
        (Term::Variable(name), _) => Some(name),
        (_, Some(("=", [left, right]))) => bound(right).or(bound(left)),
        _ => None,
    }
}

/// The name and parameters of a head, and its guard.
fn head(term: &Term) -> Option<(&str, &[Term], Term)> {
    match (term, term.local()) {
        (Term::Variable(name), _) => Some((name, &[], TRUE)),
        (_, Some(("when", [call, guard]))) => head(call).map(|(name, parameters, _)| (name, parameters, guard.clone())),
        (_, found) => found.map(|(name, parameters)| (name, parameters, TRUE)),
    }
}

fn written(term: &Term, is_opaque: bool) -> Option<(Key, Written)> {
    match term.local()? {
        ("when", [inner, bounds]) => {
            written(inner, false).map(|(key, it)| (key, Written { bounds: bounds.clone(), ..it }))
        }
        ("::", [left, body]) => {
            let (name, parameters, bounds) = head(left)?;
            let found = Written { parameters: parameters.to_vec(), body: body.clone(), bounds, is_opaque };
            Some(((name.to_owned(), parameters.len()), found))
        }
        _ => None,
    }
}

/// Attributes that wait for the next function.
#[derive(Default)]
struct Pending {
    doc: String,
    is_hidden: bool,
    is_callback: bool,
}

impl Module {
    /// Every module that a file defines, each after those inside it.
    pub fn all_in(source: &Source) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().read(source, source.root(), &mut Pending::default(), &mut found);
        found
    }

    pub fn function(&self, name: &str, count: usize) -> Option<&Function> {
        self.functions.iter().find(|it| it.name == name && it.takes(count))
    }

    pub fn symbol(&self, function: &Function) -> Symbol {
        Symbol::new(&self.name, &format!("{}/{}", function.name, function.arity()))
    }

    pub fn specs_of(&self, function: &Function) -> &[Written] {
        self.specs.get(&function.key()).map_or(&[], Vec::as_slice)
    }

    fn read(&mut self, source: &Source, block: Node, pending: &mut Pending, found: &mut Vec<Self>) {
        for node in children(block) {
            let part = |kind: &str| children(node).into_iter().find(|it| it.kind() == kind);
            let target = node.child_by_field_name("target").map_or("", |it| source.text_of(it));
            match target {
                "defmodule" => {
                    let name = part("arguments").and_then(|it| it.named_child(0));
                    if let Some((name, body)) = name.zip(part("do_block")) {
                        let mut inner = self.inner(source, name);
                        inner.read(source, body, &mut Pending::default(), found);
                        found.push(inner);
                    }
                }
                "if" | "unless" | "for" => {
                    part("do_block").into_iter().for_each(|it| self.read(source, it, pending, found))
                }
                _ if node.kind() == "else_block" => self.read(source, node, pending, found),
                "defimpl" | "defprotocol" | "test" | "describe" => {}
                "defmacro" | "defmacrop" => *pending = Pending::default(),
                _ => self.statement(&self.scope.read(source, node), source.location(node), pending),
            }
        }
    }

    fn inner(&mut self, source: &Source, name: Node) -> Self {
        let written = source.text_of(name);
        let name = if name.kind() == "alias" && !self.name.is_empty() {
            let first = written.split('.').next().unwrap_or_default();
            self.scope.aliases.insert(first.to_owned(), format!("{}.{first}", self.name));
            format!("{}.{written}", self.name)
        } else {
            self.scope.read(source, name).module().unwrap_or(written).to_owned()
        };
        Self { scope: Scope { aliases: self.scope.aliases.clone(), ..Scope::of(&name) }, name, ..Self::default() }
    }

    fn statement(&mut self, term: &Term, location: Location, pending: &mut Pending) {
        match term.local() {
            Some(("alias", arguments)) => self.scope.add_alias(arguments),
            Some(("@", [attribute])) => {
                if let Some((name, [value])) = attribute.local() {
                    self.attribute(name, value, pending);
                }
            }
            Some(("defstruct" | "defexception", [fields @ Term::List(items)])) => {
                self.fields = items.iter().filter_map(|it| Some((it.atom()?, Term::Literal(Value::Null)))).collect();
                self.fields.extend(fields.keywords().into_iter().map(|(name, default)| (name, default.clone())));
            }
            Some(("defguard" | "defguardp", [first])) => {
                *pending = Pending::default();
                if let Some((name, parameters, body)) = head(first) {
                    let guard = Written { parameters: parameters.to_vec(), body, bounds: TRUE, is_opaque: false };
                    self.guards.insert((name.to_owned(), parameters.len()), guard);
                }
            }
            Some((kind @ ("def" | "defp" | "defdelegate"), [first, rest @ ..])) => {
                self.define(kind, first, rest, location, std::mem::take(pending));
            }
            _ => {}
        }
    }

    fn attribute(&mut self, name: &str, value: &Term, pending: &mut Pending) {
        match (name, value) {
            ("doc", Term::Literal(Value::Text(text))) => pending.doc.clone_from(text),
            ("moduledoc", Term::Literal(Value::Text(text))) => self.doc.clone_from(text),
            ("doc", _) => pending.is_hidden |= *value == Term::Literal(Value::Bool(false)),
            ("moduledoc", _) => self.is_hidden |= *value == Term::Literal(Value::Bool(false)),
            ("impl", _) => pending.is_callback |= *value != Term::Literal(Value::Bool(false)),
            ("callback" | "macrocallback", _) => *pending = Pending::default(),
            ("spec", _) => {
                written(value, false).into_iter().for_each(|(key, it)| self.specs.entry(key).or_default().push(it))
            }
            ("type" | "typep" | "opaque", _) => self.types.extend(written(value, name == "opaque")),
            ("typedoc" | "deprecated", _) => {}
            _ => drop(self.scope.attributes.insert(name.to_owned(), value.clone())),
        }
    }

    fn define(&mut self, kind: &str, first: &Term, rest: &[Term], location: Location, pending: Pending) {
        let Some((name, parameters, guard)) = head(first) else { return };
        let at = self.functions.iter().position(|it| it.name == name && it.arity() == parameters.len());
        let at = at.unwrap_or_else(|| {
            let (defaults, names) = (vec![None; parameters.len()], vec![None; parameters.len()]);
            let (name, is_public, location) = (name.to_owned(), kind != "defp", Some(location.clone()));
            self.functions.push(Function { name, is_public, location, defaults, names, ..Function::default() });
            self.functions.len() - 1
        });
        let function = &mut self.functions[at];
        function.doc.push_str(&pending.doc);
        function.is_hidden |= pending.is_hidden || pending.is_callback && function.doc.is_empty();
        let mut patterns = Vec::new();
        for (at, mut pattern) in parameters.iter().enumerate() {
            if let Some(("\\\\", [plain, default])) = pattern.local() {
                (pattern, function.defaults[at]) = (plain, Some(default.clone()));
            }
            let name = bound(pattern).map(|it| it.trim_start_matches('_')).filter(|it| !it.is_empty());
            function.names[at] = function.names[at].take().or(name.map(str::to_owned));
            patterns.push(pattern.clone());
        }
        let options = rest.first().map(Term::keywords).unwrap_or_default();
        let option = |key: &str| options.iter().find(|it| it.0 == key).and_then(|it| it.1.module());
        let body = match kind {
            "defdelegate" => {
                Term::Call(option("to").map(str::to_owned), option("as").unwrap_or(name).to_owned(), patterns.clone())
            }
            _ if rest.is_empty() => return,
            _ if !options.is_empty() => Term::Other(options.iter().map(|it| it.1.clone()).collect()),
            _ => Term::Other(rest.to_vec()),
        };
        function.clauses.push(Clause { patterns, guard, body, location: Some(location) });
    }
}
