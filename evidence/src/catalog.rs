//! What a language found in one module: its targets, and all that is needed to call them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Action, Case, Known, Model, Name, Shape, Surroundings, Symbol, Value};

/// A module to work on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    pub module: String,
    /// Only these symbol paths and their members. Empty means every public one.
    pub symbols: Vec<String>,
    /// The other modules of this run. A re-exported name is left to the one that defines it.
    pub siblings: crate::Siblings,
    /// Bytes of source, to share the budget by.
    pub size: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// Keys into `signatures`, in source order.
    pub targets: Vec<Symbol>,
    /// Targets, and whatever else makes their arguments or acts on their results.
    pub signatures: BTreeMap<Symbol, Signature>,
    pub classes: BTreeMap<Symbol, Class>,
    /// Literals, table keys and named constants from the source.
    pub constants: Vec<Value>,
    /// Regular expressions that the code applies, in the `regex` crate's syntax.
    pub patterns: Vec<String>,
    /// Longer real text: string literals and code blocks from docs and tests.
    pub samples: Vec<String>,
    /// Callables to try where one is wanted and nothing more is known.
    pub callables: Vec<Value>,
    /// Shapes beyond plain data that are worth trying where nothing is known, such as dates.
    pub fallbacks: Vec<Shape>,
    /// Real calls, from doctests, READMEs and the project's tests. Each step has its signature.
    pub examples: Vec<Case>,
    /// The calls of the code that was suggested to the session, whatever their size.
    pub given: Vec<Case>,
    /// Examples that gave something else than they show: what they show, and the signature whose docs hold them.
    pub contradicted: Vec<(Case, Value, Symbol)>,
    /// Signatures that can be called, but that the project does not offer as its interface.
    pub backstage: Vec<Symbol>,
    /// Whether no value passes for one of another kind, as an integer may for a float, or a boolean for a number.
    pub is_strict: bool,
    /// Signatures whose declared shapes list the cases that they handle, so that refusing one is no precondition.
    pub exhaustive: Vec<Symbol>,
    pub references: Vec<Reference>,
    /// Classes outside the project whose instances compare by value.
    pub comparable: Vec<Symbol>,
    /// Callees outside the project that give just what a target gets in use, such as a request.
    pub ordinary: Vec<Symbol>,
    /// The targets that are rules which a user wrote. They fail by an assertion.
    pub properties: Vec<Symbol>,
    /// The project's functions that those rules lead to.
    pub exercised: Vec<Location>,
    /// Where the functions are that can lead to a recursion.
    pub recursive: Vec<Location>,
    /// By class, for the project's own.
    pub surroundings: BTreeMap<Symbol, Surroundings>,
    /// The classes whose instances are saved rows.
    pub models: BTreeMap<Symbol, Model>,
    /// By signature: the makers of what its code looks for in the database.
    pub queried: BTreeMap<Symbol, Vec<Symbol>>,
    /// The classes whose instances are running processes, which take messages and keep their state to themselves.
    pub servers: Vec<Symbol>,
}

/// A built-in container, as the model for classes that claim to be one.
#[derive(Clone, Debug)]
pub struct Reference {
    /// Called on such a container, it gives a built-in one with the same contents.
    pub built_in: Symbol,
    /// The ancestors by which a class makes the claim.
    pub claims: Vec<Symbol>,
    /// Whether iterating gives keys.
    pub keyed: bool,
    /// Members whose result and effect must match, and those of which only the effect must.
    pub answering: Vec<Action>,
    pub changing: Vec<Action>,
}

/// One thing that a step can do, and what it takes.
#[derive(Clone, Debug)]
pub struct Signature {
    pub symbol: Symbol,
    pub action: Action,
    /// One for each argument of the step, so a method's first is its receiver.
    pub parameters: Vec<Parameter>,
    /// For a member of a class: which parameter takes the instance (1 for a reflected operator).
    pub receiver: Option<usize>,
    /// The class that this is a member or a constructor of.
    pub owner: Option<Symbol>,
    pub returns: Option<Known>,
    /// Names of the errors that its docs mention.
    pub raises: Vec<String>,
    pub doc: String,
    /// `None` outside the project.
    pub location: Option<Location>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: Name,
    pub passing: Passing,
    pub required: bool,
    /// The firmest first. Empty when nothing is known.
    pub shapes: Vec<Known>,
    /// Particular values worth trying: the default, documented choices, what the body compares it with.
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    Position,
    Either,
    Name,
    /// Any number of further positional arguments, each of the parameter's shape.
    Rest,
    /// Any number of further named ones. The parameter's `values` are names worth trying.
    NamedRest,
}

#[derive(Clone, Debug, Default)]
pub struct Class {
    pub ancestors: Vec<Symbol>,
    /// Signatures that give an instance: constructors, factories, those of subclasses, users' makers.
    pub makers: Vec<Symbol>,
    /// Instances that already exist, such as an enum's members.
    pub instances: Vec<Value>,
    /// Signatures that take an instance as their receiver, inherited ones too.
    pub members: Vec<Symbol>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    /// Relative to the project, or to the environment's package folder.
    pub path: String,
    pub line: u32,
}

impl Signature {
    /// The parameter that takes the argument at `position`, passed under `name` if it has one.
    pub fn parameter(&self, position: usize, name: Option<Name>) -> Option<usize> {
        let find = |test: &dyn Fn(&Parameter) -> bool| self.parameters.iter().position(test);
        match name {
            Some(name) => find(&|p| p.name == name && matches!(p.passing, Passing::Either | Passing::Name))
                .or_else(|| find(&|p| p.passing == Passing::NamedRest)),
            None => match self.parameters.get(position).map(|parameter| parameter.passing) {
                Some(Passing::Position | Passing::Either) => Some(position),
                _ => find(&|p| p.passing == Passing::Rest),
            },
        }
    }
}

impl Selection {
    pub fn module(module: &str) -> Self {
        Self { module: module.to_owned(), symbols: Vec::new(), siblings: Default::default(), size: 0 }
    }

    /// Whether a symbol path in this module was asked for.
    pub fn includes(&self, path: &str) -> bool {
        let within =
            |named: &String| path.strip_prefix(named).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        self.symbols.is_empty() || self.symbols.iter().any(within)
    }
}
