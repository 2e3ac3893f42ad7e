//! A GenServer as a class: its start is the maker, and its client functions and messages are the members.
//! worker/server.ex takes these steps.

mod clients;
mod messages;
mod starts;

use ecg_evidence::{Action, Basis, Catalog, Class, Known, Parameter, Passing, Shape, Signature, Symbol, Value};
use ecg_lang::catalog::between;

use super::module::{Clause, Module};
use super::patterns::guarded;
use super::term::{Term, alias};
use super::types::Types;

const CALLBACKS: &[&str] = &[
    "init/1",
    "handle_call/3",
    "handle_cast/2",
    "handle_info/2",
    "handle_continue/2",
    "terminate/2",
    "code_change/3",
    "child_spec/1",
];

struct Server<'a> {
    types: &'a Types<'a>,
    module: &'a Module,
    /// In all its functions.
    calls: Vec<Call<'a>>,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    /// Empty for a local call.
    home: &'a str,
    name: &'a str,
    arguments: &'a [Term],
}

/// A message's first atom, and its size if it is a tuple.
type Tag = (&'static str, Option<usize>);

/// If the module is a GenServer, turns its targets into a class, and adds its messages to them.
pub fn install(catalog: &mut Catalog, types: &Types, module: &Module) {
    let calls = module.functions.iter().flat_map(|it| &it.clauses).flat_map(|it| calls(&it.body)).collect();
    let server = Server { types, module, calls };
    if !server.is_one() {
        return;
    }
    let starts = starts::all(&server);
    let mut signatures = starts.signatures;
    let makers: Vec<Symbol> = signatures.iter().map(|it| it.symbol).collect();
    for function in &module.functions {
        let symbol = module.symbol(function);
        if CALLBACKS.contains(&symbol.path()) || starts::NAMES.contains(&function.name.as_str()) {
            catalog.targets.retain(|it| *it != symbol || makers.contains(it));
            catalog.signatures.remove(&symbol);
        } else if let Some(plain) = catalog.signatures.get(&symbol) {
            signatures.extend(clients::member(&server, function, plain, &starts.names));
        }
    }
    let messages = messages::all(&server, signatures.len() > makers.len());
    let talking = signatures.iter().chain(messages.iter().filter(|it| !it.is_last).map(|it| &it.signature));
    let members = talking.filter(|it| it.receiver.is_some()).map(|it| it.symbol).collect();
    catalog.backstage.extend(messages.iter().filter(|it| it.is_foreign).map(|it| it.signature.symbol));
    for signature in signatures.into_iter().chain(messages.into_iter().map(|it| it.signature)) {
        ecg_lang::catalog::add(&mut catalog.targets, signature.symbol);
        catalog.signatures.insert(signature.symbol, signature);
    }
    catalog.classes.insert(server.class(), Class { makers, members, ..Class::default() });
    catalog.servers.push(server.class());
}

fn calls(body: &Term) -> Vec<Call<'_>> {
    let mut found = Vec::new();
    body.walk(&mut |term| {
        if let Term::Call(home, name, arguments) = term {
            found.push(Call { home: home.as_deref().unwrap_or_default(), name, arguments });
        }
    });
    found
}

/// A pattern without the name that it is bound to.
fn bare(pattern: &Term) -> &Term {
    match pattern.local() {
        Some(("=", [Term::Variable(_), it] | [it, _])) => bare(it),
        _ => pattern,
    }
}

fn tag(message: &Term) -> Option<Tag> {
    match bare(message) {
        Term::Tuple(parts) => Some((parts.first()?.atom()?, Some(parts.len()))),
        other => Some((other.atom()?, None)),
    }
}

fn parameter(name: &str, shape: Shape, basis: Basis) -> Parameter {
    let shapes = vec![Known::new(shape, basis)];
    Parameter { name: name.into(), passing: Passing::Position, required: true, shapes, values: Vec::new() }
}

/// In place of any term: so few that two messages often speak of the same one.
fn few() -> Shape {
    Shape::Union(vec![between(0, 3), Shape::OneOf(vec![Value::atom("a"), Value::atom("b"), Value::text("a")])])
}

impl Call<'_> {
    fn is_gen_server(&self) -> bool {
        ["GenServer", "gen_server"].contains(&self.home)
    }

    fn starts_a_server(&self) -> bool {
        self.is_gen_server() && starts::NAMES.contains(&self.name)
    }

    /// The callback that takes what it sends.
    fn callback(&self) -> Option<&'static str> {
        match (self.is_gen_server(), self.home, self.name) {
            (true, _, "call") => Some("handle_call"),
            (true, _, "cast") => Some("handle_cast"),
            (_, "" | "Kernel" | "Process", "send") => Some("handle_info"),
            _ => None,
        }
    }
}

impl<'a> Server<'a> {
    fn is_one(&self) -> bool {
        let has = |name: &str| !self.clauses(name).is_empty();
        let starts_itself =
            |it: &Call| it.starts_a_server() && it.arguments.first().is_some_and(|it| self.is_itself(it));
        self.calls.iter().any(starts_itself) || has("init") && (has("handle_call") || has("handle_cast"))
    }

    fn is_itself(&self, term: &Term) -> bool {
        term.module() == Some(&self.module.name)
    }

    fn itself(&self) -> Value {
        alias(&self.module.name)
    }

    fn clauses(&self, callback: &str) -> &'a [Clause] {
        let is_it = |it: &&super::module::Function| {
            it.name == callback && CALLBACKS.contains(&format!("{callback}/{}", it.arity()).as_str())
        };
        self.module.functions.iter().find(is_it).map_or(&[], |it| &it.clauses)
    }

    fn shape(&self, pattern: &Term, clause: &Clause) -> Shape {
        self.types.matching(pattern, &|name| guarded(self.module, name, &clause.guard))
    }

    fn class(&self) -> Symbol {
        Symbol::new(&self.module.name, "server")
    }

    fn receiver(&self) -> Parameter {
        parameter("server", Shape::Instance(self.class()), Basis::Declared)
    }

    /// A step that no function of the module stands for.
    fn signature(&self, path: &str, callee: &str, parameters: Vec<Parameter>, at: &Clause) -> Signature {
        Signature {
            symbol: Symbol::new(&self.module.name, path),
            action: Action::Call(callee.into()),
            parameters,
            receiver: Some(0),
            owner: Some(self.class()),
            returns: None,
            raises: Vec::new(),
            doc: String::new(),
            location: at.location.clone(),
        }
    }
}
