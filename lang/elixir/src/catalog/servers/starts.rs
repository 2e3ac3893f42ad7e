//! How a server is started, and with what.

use ecg_evidence::{Basis, Known, Parameter, Shape, Signature, Value};
use ecg_lang::catalog::{add, parts};

use super::{Call, Server, calls, few, parameter};
use crate::catalog::examples;
use crate::catalog::functions::by_name;
use crate::catalog::module::Function;
use crate::catalog::term::Term;

/// The first that a module has is the one used.
pub const NAMES: [&str; 2] = ["start_link", "start"];

pub struct Starts {
    pub signatures: Vec<Signature>,
    /// What the server is then registered as.
    pub names: Vec<Term>,
}

pub fn all(server: &Server) -> Starts {
    let Server { types, module, .. } = *server;
    let named = |name: &str| module.functions.iter().filter(|it| it.is_public && it.name == name).collect::<Vec<_>>();
    let functions = NAMES.into_iter().map(named).find(|it| !it.is_empty()).unwrap_or_default();
    let mut names = registered(&functions);
    // Callers then pass the name.
    let by_name = |it: &Call| it.callback().is_some() && it.arguments.first().is_some_and(|it| server.is_itself(it));
    let name = (names.is_empty() && server.calls.iter().any(by_name)).then(|| server.itself());
    let (shown, mut signatures) = (shown(server), Vec::new());
    for function in functions {
        let mut signature = types.signature(module, function);
        for (at, parameter) in signature.parameters.iter_mut().enumerate() {
            let seen =
                shown.iter().filter(|it| function.takes(it.len())).filter_map(|it| it.get(at).cloned()).collect();
            if !is_options(server, function, parameter) {
                complete(server, function, at, parameter, seen);
                continue;
            }
            let (mut lists, basis) = options(server, parameter, name.as_ref());
            let is_shown = !Vec::is_empty(&seen) && name.is_none();
            lists.retain(|_| !is_shown || basis == Basis::Declared);
            lists.extend(seen.into_iter().filter(|_| is_shown));
            parameter.required |= lists[0] != Value::List(Vec::new());
            parameter.shapes = vec![Known::new(Shape::OneOf(lists), if is_shown { Basis::Declared } else { basis })];
            parameter.values.clear();
            names.extend(name.clone().map(Term::Literal));
        }
        signatures.push(signature);
    }
    if signatures.is_empty() {
        signatures.extend(bare(server));
    }
    for signature in &mut signatures {
        (signature.receiver, signature.owner) = (None, Some(server.class()));
        signature.returns = Some(Known::new(Shape::Instance(server.class()), Basis::Observed));
    }
    Starts { signatures, names }
}

/// The names that the starts spell out, as an option or as its default.
fn registered(starts: &[&Function]) -> Vec<Term> {
    let mut names = Vec::new();
    for clause in starts.iter().flat_map(|it| &it.clauses) {
        clause.body.walk(&mut |term| {
            let parts = term.parts();
            let pairs = parts.windows(2).filter(|pair| pair[0].atom() == Some("name") && pair[1].value().is_some());
            names.extend(pairs.map(|pair| pair[1].clone()));
        });
    }
    let defaults = starts.iter().flat_map(|it| it.defaults.iter().flatten()).flat_map(Term::keywords);
    names.extend(defaults.filter(|it| it.0 == "name").map(|it| it.1.clone()));
    names
}

/// For a module that leaves its start to its callers.
fn bare(server: &Server) -> Option<Signature> {
    let init = server.module.function("init", 1)?;
    let mut argument = server.types.signature(server.module, init).parameters.pop()?;
    complete(server, init, 0, &mut argument, Vec::new());
    let parameters = vec![parameter("module", Shape::OneOf(vec![server.itself()]), Basis::Declared), argument];
    Some(server.signature("init/1", "GenServer:start_link", parameters, init.clauses.first()?))
}

/// The arguments that the project's tests, docs and supervisors start it with.
fn shown(server: &Server) -> Vec<Vec<Value>> {
    let Server { types, module, .. } = *server;
    let is_supervisor = |path: &str| path.ends_with("application.ex") || path.ends_with("supervisor.ex");
    let short = module.name.rsplit('.').next().unwrap_or_default();
    let supervisors = types.layout.own_files().iter().filter(|it| is_supervisor(&it.path) && it.text.contains(short));
    let mut shown = Vec::new();
    for code in
        examples::read(types, module).into_iter().chain(supervisors.map(|it| examples::parse(&module.scope, &it.text)))
    {
        code.walk(&mut |term| {
            let arguments = match term {
                Term::Call(Some(home), name, arguments) if *home == module.name && name == NAMES[0] => &arguments[..],
                Term::Tuple(child) if child.len() == 2 && server.is_itself(&child[0]) => &child[1..],
                _ => return,
            };
            if let Some(values) = arguments.iter().map(Term::value).collect() {
                add(&mut shown, values);
            }
        });
    }
    shown
}

fn declared(parameter: &Parameter) -> Option<&Shape> {
    parameter.shapes.first().filter(|it| it.basis == Basis::Declared).map(|it| &it.shape)
}

/// The keys and values that a list of pairs may hold.
fn pairs(shape: &Shape) -> Option<Vec<(&Shape, &Shape)>> {
    let Shape::List(item) = shape else { return None };
    let pairs = parts(item).iter().map(|it| match it {
        Shape::Tuple(pair) if pair.len() == 2 => Some((&pair[0], &pair[1])),
        _ => None,
    });
    pairs.collect()
}

fn is_options(server: &Server, function: &Function, parameter: &Parameter) -> bool {
    let reads = |it: &Call| it.home == "Keyword" && it.arguments.first().is_some_and(|it| it.is(&parameter.name));
    match declared(parameter) {
        Some(shape) => pairs(shape).is_some(),
        None => {
            ["opts", "options"].contains(&parameter.name.as_str())
                || server.calls.iter().any(reads)
                || function.arity() == 1
                    && server.clauses("init").iter().any(|it| calls(&it.body).iter().any(|it| it.home == "Keyword"))
        }
    }
}

fn complete(server: &Server, function: &Function, at: usize, parameter: &mut Parameter, mut seen: Vec<Value>) {
    let is_ignored = |it: &Term| matches!(it, Term::Variable(name) if name.starts_with('_'));
    seen.extend(function.defaults[at].as_ref().and_then(Term::value));
    if function.clauses.iter().all(|it| is_ignored(&it.patterns[at])) && declared(parameter).is_none() {
        seen = vec![Value::List(Vec::new())];
    }
    if declared(parameter).is_some() {
        parameter.values.extend(seen);
    } else if !seen.is_empty() {
        parameter.shapes = vec![Known::new(Shape::OneOf(seen), Basis::Declared)];
        parameter.values.clear();
    } else {
        let passes_on =
            |it: &Call| it.starts_a_server() && it.arguments.get(1).is_some_and(|it| it.is(&parameter.name));
        if server.calls.iter().any(passes_on) {
            let of_init = server.types.parameters(&server.module.name, "init", 1);
            parameter.shapes.extend(of_init.into_iter().flat_map(|it| it.shapes));
            parameter.shapes.sort_by_key(|it| it.basis);
        }
        let empty = Shape::OneOf(vec![Value::List(Vec::new()), Value::Map(Vec::new())]);
        let guess = parameter.shapes.is_empty().then(|| Known::new(Shape::union([empty, few()]), Basis::Guessed));
        parameter.shapes.extend(guess);
    }
}

/// Lists of the options that the module reads: those that it needs, alone and with each other one.
fn options(server: &Server, parameter: &Parameter, name: Option<&Value>) -> (Vec<Value>, Basis) {
    let pair = |key: &str, value: Value| Value::Tuple(vec![Value::atom(key), value]);
    let mut needed = Vec::from_iter(name.map(|it| pair("name", it.clone())));
    let (mut optional, mut basis) = (Vec::new(), Basis::Declared);
    let mut need = |key: &str| {
        let (value, sureness) = match key {
            "name" => (name.cloned().unwrap_or(Value::atom("server")), Basis::Declared),
            _ => guess(parameter, key),
        };
        basis = basis.max(sureness);
        add(&mut needed, pair(key, value));
    };
    let mut fallen_back = Vec::new();
    for call in &server.calls {
        let is_read = call.home == "Keyword" || call.name == "[]" && call.arguments[0].is(&parameter.name);
        let Some(key) = call.arguments.get(1).and_then(Term::atom).filter(|_| is_read) else {
            // As in `options[:size] || 10`.
            fallen_back
                .extend(call.arguments.first().filter(|_| call.name == "||").and_then(|it| it.parts().get(1)?.atom()));
            continue;
        };
        match (call.name, call.arguments.get(2).and_then(Term::value)) {
            ("fetch!" | "pop!", _) => need(key),
            ("[]", _) if key != "name" && !fallen_back.contains(&key) => need(key),
            // A small limit is soon reached. A short time would only race with a guard.
            ("get" | "pop", Some(Value::Int(2..250))) => optional.extend([1, 2, 3].map(|it| pair(key, Value::Int(it)))),
            ("get" | "pop", Some(Value::Bool(flag))) => optional.push(pair(key, Value::Bool(!flag))),
            _ => {}
        }
    }
    let with = optional.into_iter().map(|it| [needed.clone(), vec![it]].concat());
    ([needed.clone()].into_iter().chain(with).map(Value::List).collect(), basis)
}

/// A value for an option that has no default.
fn guess(parameter: &Parameter, key: &str) -> (Value, Basis) {
    let is_key = |it: &&(&Shape, &Shape)| *it.0 == Shape::OneOf(vec![Value::atom(key)]);
    let stated = declared(parameter).and_then(pairs).and_then(|all| all.iter().find(is_key).map(|it| it.1.clone()));
    let is_a_time = ["ms", "timeout", "interval", "ttl", "delay", "period"].iter().any(|it| key.ends_with(it));
    let number = if is_a_time { 60_000 } else { 2 };
    let basis = if stated.is_some() { Basis::Declared } else { Basis::Guessed };
    let value = match stated.or_else(|| by_name(key)).as_ref().map(|it| &parts(it)[0]) {
        Some(Shape::Int { min, max }) => Value::Int(number.min(max.unwrap_or(number)).max(min.unwrap_or(i64::MIN))),
        Some(Shape::OneOf(values)) if !values.is_empty() => values[0].clone(),
        Some(Shape::Text) => Value::text("a"),
        Some(Shape::Bool) => Value::Bool(true),
        Some(Shape::List(_)) => Value::List(Vec::new()),
        _ => return (Value::Int(number), Basis::Guessed),
    };
    (value, basis)
}
