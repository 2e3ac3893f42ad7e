//! What a class depends on beside its arguments: collaborators that can fail, the scheduler and the clock.
//!
//! A fault in code that cannot fail would be a false alarm, so something has to show that a collaborator reaches
//! the world outside: its name, its being left abstract, or a handler for its timeouts.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Catalog, Fault, Mishap, Name, Passing, Shape, Signature, Surroundings, Symbol};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use super::code::{Code, Definition, dotted};
use super::facts::{ClassFacts, Facts, Thing};
use super::parameters::parts;
use super::usage::add;

#[rustfmt::skip]
const REMOTE: &[&str] = &[
    "api", "backend", "bank", "broker", "bus", "client", "connection", "database", "db", "gateway", "http", "mailer",
    "notifier", "processor", "provider", "publisher", "remote", "repo", "repository", "sender", "server", "service",
    "smtp", "storage", "store", "transport", "upstream",
];
#[rustfmt::skip]
const ERRANDS: &[&str] = &[
    "charge", "commit", "deliver", "download", "fetch", "notify", "publish", "request", "save", "send", "upload",
];
/// What is left abstract for other reasons than that it is far away.
#[rustfmt::skip]
const LOCAL: &[&str] = &[
    "calculator", "clock", "codec", "comparator", "config", "converter", "decoder", "encoder", "factory", "filter",
    "formatter", "generator", "hasher", "key", "lock", "log", "logger", "node", "parser", "policy", "random", "renderer",
    "rule", "serializer", "settings", "strategy", "timer", "validator", "visitor",
];
const DOWN: &[&str] = &["Unavailable", "Unreachable", "Connection", "Network", "Transient"];
const SLOW: &[&str] = &["Timeout", "TimedOut"];
const CLOCKS: &[&str] = &["time.time", "import time,", "from time import", "monotonic", ".now(", ".utcnow(", ".today("];

/// What the methods of a class do.
#[derive(Default)]
struct Uses {
    /// Dotted callees, and whether the result is awaited.
    calls: BTreeMap<String, bool>,
    /// The callees whose timeouts or outages are handled, and the errors that those handlers name.
    guarded: BTreeSet<String>,
    handled: BTreeSet<String>,
    /// Attributes of `self`, and the names in what is assigned to each.
    assigned: BTreeMap<String, BTreeSet<String>>,
}

impl<'a> Visitor<'a> for Uses {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Stmt::Try(attempt) = statement {
            let caught = attempt.handlers.iter().filter_map(|it| it.as_except_handler()?.type_.as_deref());
            let caught = caught.flat_map(|it| it.as_tuple_expr().map_or(std::slice::from_ref(it), |it| &it.elts));
            let is_passing = |name: &String| DOWN.iter().chain(SLOW).any(|word| name.contains(word));
            let passing: Vec<_> = caught.filter_map(dotted).filter(is_passing).collect();
            if !passing.is_empty() {
                let mut inside = Self::default();
                inside.visit_body(&attempt.body);
                self.guarded.extend(inside.calls.into_keys());
                self.handled.extend(passing.iter().filter_map(|name| name.rsplit('.').next()).map(str::to_owned));
            }
        }
        let (target, value) = match statement {
            Stmt::Assign(it) => (it.targets.first(), Some(&*it.value)),
            Stmt::AnnAssign(it) => (Some(&*it.target), it.value.as_deref()),
            Stmt::AugAssign(it) => (Some(&*it.target), None),
            _ => (None, None),
        };
        if let Some(name) = target.and_then(dotted).and_then(|it| Some(it.strip_prefix("self.")?.to_owned())) {
            let choices = match value {
                Some(Expr::BoolOp(either)) => either.values.iter().collect(),
                Some(Expr::If(either)) => vec![&*either.body, &*either.orelse],
                other => Vec::from_iter(other),
            };
            self.assigned.entry(name).or_default().extend(choices.into_iter().filter_map(dotted));
        }
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        let awaited = expression.as_await_expr().map(|it| &*it.value);
        if let Some(callee) = awaited.unwrap_or(expression).as_call_expr().and_then(|call| dotted(&call.func)) {
            *self.calls.entry(callee).or_default() |= awaited.is_some();
        }
        visitor::walk_expr(self, expression);
    }
}

fn ends_in(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.ends_with(word) && (word.len() > 3 || name.rsplit('_').next() == Some(word)))
}

fn is_errand(name: &str) -> bool {
    name.split('_').next().is_some_and(|verb| ERRANDS.contains(&verb))
}

/// The project's own errors for these mishaps, where it has any: its code need handle no others. If a class
/// handles some, it is held to those.
fn mishaps(facts: &Facts, handled: &BTreeSet<String>) -> Vec<Mishap> {
    let own = |words: &[&str]| {
        let fits = |class: &&ClassFacts| {
            let mut parameters = class.constructor.iter().flat_map(|it| it.parameters.iter().flatten());
            class.public
                && class.file.is_some()
                && class.descends_from("builtins:Exception")
                && (handled.is_empty() || handled.contains(class.symbol.name()))
                && words.iter().any(|word| class.symbol.name().contains(word))
                && parameters.all(|it| it.optional || matches!(it.passing, Passing::Rest | Passing::NamedRest))
        };
        facts.classes.iter().find(fits).map(|class| class.symbol)
    };
    match (own(DOWN), own(SLOW)) {
        (None, None) => {
            vec![Mishap::Raises("builtins:ConnectionError".into()), Mishap::TimesOut("builtins:TimeoutError".into())]
        }
        (down, slow) => down.or(slow).map(Mishap::Raises).into_iter().chain(slow.map(Mishap::TimesOut)).collect(),
    }
}

pub fn install(catalog: &mut Catalog, facts: &Facts, code: &Code) {
    for class in facts.classes.iter().filter(|class| class.file.is_some() && !class.protocol) {
        let around = of_class(class, catalog, facts, code);
        catalog.surroundings.insert(class.symbol, around);
    }
}

fn methods<'a>(class: &ClassFacts, code: &Code<'a>) -> Vec<Definition<'a>> {
    let places = class.scope.values().filter_map(|it| if let Thing::Function(place) = it { Some(place) } else { None });
    places.filter_map(|place| code.function(place)).collect()
}

/// The attributes that a class's methods assign to once it is built.
pub fn changing(class: &ClassFacts, code: &Code) -> BTreeSet<String> {
    let mut uses = Uses::default();
    methods(class, code)
        .iter()
        .filter(|it| !it.node.name.ends_with("init__"))
        .for_each(|it| uses.visit_body(&it.node.body));
    uses.assigned.into_keys().collect()
}

pub fn constructor(class: Symbol, catalog: &Catalog) -> Option<&Signature> {
    let makers = catalog.classes.get(&class)?.makers.iter().filter_map(|maker| catalog.signatures.get(maker));
    makers.into_iter().find(|maker| maker.owner == Some(class) && maker.symbol.name() == class.name())
}

fn is_remote(facts: &Facts, name: &str, shape: &Shape) -> bool {
    let Shape::Instance(of) = shape else { return false };
    let is_abstract = facts.class(*of).is_some_and(|it| it.file.is_some() && (it.protocol || !it.missing.is_empty()));
    ends_in(of.name(), REMOTE) || is_abstract && !ends_in(of.name(), LOCAL) && !ends_in(name, LOCAL)
}

/// The faults of the objects that a method takes and calls.
fn passed_to(member: &Signature, method: &Definition, facts: &Facts, mishaps: &[Mishap]) -> Vec<Fault> {
    let (mut uses, mut faults) = (Uses::default(), Vec::new());
    uses.visit_body(&method.node.body);
    for callee in uses.calls.keys() {
        let Some((name, verb)) = callee.split_once('.').filter(|(_, verb)| !verb.contains('.')) else { continue };
        let Some(at) = member.parameters.iter().position(|it| it.name == name).filter(|at| *at > 0) else { continue };
        let shapes: Vec<_> = member.parameters[at].shapes.iter().take(1).flat_map(|it| parts(&it.shape)).collect();
        let is_object = shapes.iter().any(|shape| matches!(shape, Shape::Instance(_) | Shape::Made(_)));
        let is_named = ends_in(name, REMOTE) || shapes.iter().any(|shape| is_remote(facts, name, shape));
        if is_object && (is_named || is_errand(verb) || uses.guarded.contains(callee) && !ends_in(name, LOCAL)) {
            let (passed, path) = (Some((member.symbol, at)), vec![Name::from(name), Name::from(verb)]);
            let fault = |mishap: &Mishap| Fault { module: None, passed, path: path.clone(), call: 1, mishap: *mishap };
            faults.extend(mishaps.iter().map(fault));
        }
    }
    faults
}

fn of_class(class: &ClassFacts, catalog: &Catalog, facts: &Facts, code: &Code) -> Surroundings {
    let (methods, mut uses) = (methods(class, code), Uses::default());
    methods.iter().for_each(|method| uses.visit_body(&method.node.body));
    let mishaps = mishaps(facts, &uses.handled);
    let is_record = class.constructor.as_ref().is_some_and(|it| it.generated);
    let parameters = constructor(class.symbol, catalog).map_or(&[][..], |it| &it.parameters);
    // The shapes of the constructor's argument that an attribute holds.
    let given = |attribute: &str| {
        let holds = |name: &str| uses.assigned.get(attribute).map_or(attribute == name, |from| from.contains(name));
        let shapes = parameters.iter().filter(|it| holds(&it.name)).filter_map(|it| it.shapes.first());
        shapes.flat_map(|known| parts(&known.shape)).collect::<Vec<_>>()
    };
    let mut around = Surroundings { is_record, ..Surroundings::default() };
    for (callee, awaited) in &uses.calls {
        let names: Vec<&str> = callee.split('.').collect();
        let (module, path, can_fail) = match names[..] {
            ["self", attribute, ref member @ ..] if member.len() <= 1 => {
                let shapes = given(attribute);
                let is_object =
                    |shape: &&Shape| matches!(shape, Shape::Instance(_) | Shape::Made(_) | Shape::Callback(_));
                if !(shapes.iter().any(is_object) || *awaited && member.len() == 1) {
                    continue;
                }
                let verb = member.first().unwrap_or(&attribute).trim_start_matches('_');
                (
                    None,
                    &names[1..],
                    ends_in(attribute, REMOTE)
                        || shapes.iter().any(|shape| is_remote(facts, attribute, shape))
                        || is_errand(verb),
                )
            }
            [root] | [root, _] if ends_in(root, REMOTE) && names.len() == 2 || is_errand(names[names.len() - 1]) => {
                let is_global = |it: &&Definition| {
                    let thing = facts.scopes.get(it.file).and_then(|scope| scope.get(root));
                    matches!(thing, Some(Thing::Function(_) | Thing::Foreign(_) | Thing::Instance(_) | Thing::Other))
                };
                let home = methods.iter().find(is_global).filter(|it| Some(it.file) == class.file.as_deref());
                let Some(_) = home else { continue };
                (Some(class.module), &names[..], true)
            }
            _ => continue,
        };
        let path: Vec<Name> = path.iter().map(|name| Name::from(name)).collect();
        let can_fail = can_fail || uses.guarded.contains(callee) && !path.iter().any(|name| ends_in(name, LOCAL));
        let possible =
            mishaps.iter().copied().filter(|_| can_fail).chain((*awaited && can_fail).then_some(Mishap::Late(1)));
        around.faults.extend(possible.map(|mishap| Fault {
            module,
            passed: None,
            path: path.clone(),
            call: 1,
            mishap,
        }));
    }
    let is_collaborator = |name: &str| around.faults.iter().any(|it| it.module.is_none() && it.path[0] == name);
    let fields = parameters.iter().filter(|_| is_record).map(|it| it.name.as_str());
    let mut state = Vec::new();
    for name in uses.assigned.keys().map(String::as_str).chain(fields) {
        if !name.starts_with('_') && !name.contains('.') && !is_collaborator(name) {
            add(&mut state, Name::from(name));
        }
    }
    let signatures = catalog.classes.get(&class.symbol).into_iter().flat_map(|it| &it.members);
    for member in signatures.filter_map(|member| catalog.signatures.get(member)) {
        if let Some(method) = methods.iter().find(|it| it.node.name.as_str() == member.symbol.name()) {
            around.faults.extend(passed_to(member, method, facts, &mishaps));
        }
    }
    let is_async =
        |member: &&Symbol| methods.iter().any(|it| it.node.is_async && it.node.name.as_str() == member.name());
    let members = catalog.classes.get(&class.symbol).map_or(&[][..], |it| &it.members);
    let files: BTreeMap<_, _> = methods.iter().map(|it| (it.file, &it.source.text)).collect();
    let reads_clock = files.values().any(|text| CLOCKS.iter().any(|words| text.contains(words)));
    Surroundings { state, coroutines: members.iter().filter(is_async).copied().collect(), reads_clock, ..around }
}
