//! A module's targets, and all that is needed to call them.
//!
//! The worker reports what is there (`facts`). Annotations, docstrings, the syntax of the code and the calls that
//! examples make each add shapes. docs/shapes.md says which is trusted how far.

mod alchemy;
mod callables;
mod classes;
mod code;
pub(crate) mod doc_types;
pub(crate) mod docs;
mod examples;
pub(crate) mod facts;
mod hunches;
mod infer;
mod literals;
mod models;
mod operators;
mod parameters;
mod queries;
mod ranges;
mod recursion;
mod references;
mod rules;
mod site;
pub(crate) mod snippets;
mod standard;
mod surroundings;
mod tables;
mod types;
mod usage;
mod vocabulary;
mod web;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ecg_evidence::{
    Action, Basis, Catalog, Known, Name, Parameter, Selection, Shape, Signature, Symbol, Value, nearest,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::Layout;
use super::link::Ask;
use super::source::Sources;
use code::{Code, Files};
use ecg_lang::LangError;
use ecg_lang::catalog::patterns;
use facts::{Export, Facts, Type};
use literals::Literals;
use snippets::Script;
use usage::Usage;
pub use vocabulary::Vocabulary;

const REFLECTION_DEADLINE: Duration = Duration::from_secs(20);
const REPRODUCER_PATIENCE: Duration = Duration::from_secs(5);
/// For one statement of an example. The recorder's own timer ends it sooner, unless it is stuck in native code.
const STATEMENT_DEADLINE: Duration = Duration::from_millis(500);

pub fn catalog(
    worker: &mut dyn Ask,
    layout: &Layout,
    sources: &Sources,
    selection: &Selection,
    patience: Option<Duration>,
    suggested: Option<String>,
) -> Result<Catalog, LangError> {
    let mut catalog = Catalog { callables: callables::taking(None), ..Catalog::default() };
    standard::install(&mut catalog);
    references::install(&mut catalog);
    web::install(&mut catalog);
    let request = json!({
        "module": selection.module,
        "symbols": selection.symbols,
        "siblings": selection.siblings,
        "spelled": catalog.classes.keys().collect::<Vec<_>>(),
        "props": layout.props_with_makers(&selection.module),
    });
    let facts: Facts = decoded(worker.ask("reflect", request, REFLECTION_DEADLINE)?)?;
    if let Some((props, error)) = facts.broken.first() {
        let reason = format!("`{props}`, which makes values for it, raises {error} on import");
        return Err(LangError::Blocked { reason, hint: Some("mend that file, or move it away".to_owned()) });
    }

    let files = code::files(&facts, sources);
    let code = Code::index(&files);
    let usage = Usage::of(&facts, &code);
    let (user_makers, synthetic, inferred) = Default::default();
    let builder =
        Builder { facts: &facts, code: &code, usage: &usage, selection, catalog, user_makers, synthetic, inferred };
    let mut catalog = builder.build();
    if layout.application().django.is_some() {
        let site: site::Site = decoded(worker.ask("django_site", json!(null), REFLECTION_DEADLINE)?)?;
        site.install(&mut catalog, &facts, &files);
    }
    surroundings::install(&mut catalog, &facts, &code);
    catalog.recursive = recursion::leading_to_it(&code);
    rules::install(&mut catalog, &facts, &code)?;
    choose_targets(&mut catalog, &facts, selection)?;

    let mut literals = Literals::of(&facts, &code, &usage);
    let groups = scripts(&catalog, &facts, &files, layout, selection, patience.is_some());
    for piece in groups.iter().flatten().flat_map(|script| &script.pieces) {
        literals.sample_code(piece);
    }
    // Code that parses prose or markup finds some in its own documentation.
    let documented = catalog.targets.iter().map(|target| catalog.signatures[target].doc.as_str());
    documented.filter(|doc| doc.contains('\n')).take(6).for_each(|doc| literals.sample(doc));
    literals.fill(&mut catalog);
    if let Some(code) = suggested {
        let test = (code.contains("def test")).then(|| ("reproducer".to_owned(), "reproducer.py".to_owned()));
        let script = Script { pieces: vec![code], test, ..Script::default() };
        record(worker, &mut catalog, &facts, selection, &[vec![script]], Instant::now() + REPRODUCER_PATIENCE, true)?;
    }
    if let Some(patience) = patience.filter(|_| !catalog.targets.is_empty()) {
        record(worker, &mut catalog, &facts, selection, &groups, Instant::now() + patience, false)?;
    }
    Ok(catalog)
}

fn decoded<T: DeserializeOwned>(answer: serde_json::Value) -> Result<T, LangError> {
    serde_json::from_value(answer).map_err(|error| LangError::Worker(format!("its report cannot be read: {error}")))
}

/// Keeps the targets that were asked for, in source order.
fn choose_targets(catalog: &mut Catalog, facts: &Facts, selection: &Selection) -> Result<(), LangError> {
    for symbol in &selection.symbols {
        let alone = Selection { symbols: vec![symbol.clone()], ..Selection::module(&selection.module) };
        let is_export = facts.exports.iter().any(|export| export.name == *symbol && export.class.is_some());
        if !is_export && !catalog.targets.iter().any(|target| alone.includes(target.path())) {
            let near = nearest(symbol, catalog.targets.iter().map(|target| target.path()));
            return Err(LangError::Usage {
                message: format!("`{}` has no function, class or method `{symbol}`", selection.module),
                hint: near.map(|near| format!("did you mean `{}:{near}`?", selection.module)),
            });
        }
    }
    catalog.targets.retain(|target| selection.includes(target.path()));
    catalog.targets.sort_by_key(|target| (catalog.signatures[target].location.clone(), *target));
    catalog.targets.dedup();
    Ok(())
}

/// The examples in docstrings, those in other pages, and the tests. Files other than the code's own are read only if they will be run.
fn scripts(
    catalog: &Catalog,
    facts: &Facts,
    files: &Files,
    layout: &Layout,
    selection: &Selection,
    to_run: bool,
) -> Vec<Vec<Script>> {
    let mut homes = Vec::from_iter(facts.file.as_ref().and_then(|file| files.get(file)));
    let located = catalog.targets.iter().filter_map(|target| catalog.signatures[target].location.as_ref());
    for source in located.filter_map(|location| files.values().find(|source| source.path == location.path)) {
        if !homes.iter().any(|home| home.path == source.path) {
            homes.push(source);
        }
    }
    let docstrings = homes.iter().flat_map(|source| snippets::docstrings(&source.body));
    let mut docs: Vec<_> =
        docstrings.map(|doc| Script { pieces: snippets::pieces(doc), test: None, doc: doc.to_owned() }).collect();
    docs.retain(|script| !script.pieces.is_empty());
    if !to_run {
        return vec![docs];
    }
    let mut names: Vec<&str> = facts.exports.iter().map(|export| export.name.as_str()).collect();
    names.sort_unstable();
    vec![
        docs,
        snippets::documents(layout, &selection.module, &names),
        snippets::tests(layout, &selection.module, &names),
    ]
}

/// Each group runs in a process of its own, so an example that kills it costs only that group.
fn record(
    worker: &mut dyn Ask,
    catalog: &mut Catalog,
    facts: &Facts,
    selection: &Selection,
    groups: &[Vec<Script>],
    until: Instant,
    is_given: bool,
) -> Result<(), LangError> {
    let callees = catalog.signatures.values().filter(|signature| signature.location.is_some());
    let callees =
        callees.filter_map(|signature| if let Action::Call(callee) = signature.action { Some(callee) } else { None });
    let instances = facts.exports.iter().filter(|export| export.instance_of.is_some()).map(|export| export.symbol);
    let known: Vec<Symbol> = callees.chain(instances).collect();
    for scripts in groups.iter().filter(|scripts| !scripts.is_empty() && Instant::now() < until) {
        let seconds = until.saturating_duration_since(Instant::now()).as_secs_f64();
        let request = json!({ "module": selection.module, "scripts": scripts, "known": known, "seconds": seconds });
        match worker.ask("record", request, STATEMENT_DEADLINE) {
            Ok(answer) => examples::absorb(catalog, facts, decoded(answer)?, is_given),
            Err(LangError::Blocked { .. }) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

struct Builder<'a> {
    facts: &'a Facts,
    code: &'a Code<'a>,
    usage: &'a Usage,
    selection: &'a Selection,
    catalog: Catalog,
    /// The users' `make_*` functions, by the type that each returns.
    user_makers: Vec<(&'a Type, Symbol)>,
    synthetic: HashMap<Recipe, Symbol>,
    /// By nodes, depth and whether users' makers are set aside.
    inferred: HashMap<(Vec<usage::Id>, u32, bool), Vec<Shape>>,
}

type Recipe = (Action, Vec<(Name, Vec<Known>)>);

impl Builder<'_> {
    fn build(mut self) -> Catalog {
        let facts = self.facts;
        let made =
            facts.makers.iter().filter_map(|maker| Some((maker.function.as_ref()?.returns.as_ref()?, maker.symbol)));
        self.user_makers = made.collect();
        for class in &facts.classes {
            self.class(class, facts.exports.iter().find(|export| export.class == Some(class.symbol)));
        }
        facts.exports.iter().for_each(|export| self.export(export));
        self.models();
        facts.makers.iter().for_each(|maker| self.user_maker(maker));
        self.link_makers();
        self.catalog
    }

    fn export(&mut self, export: &Export) {
        if let Some(function) = &export.function {
            let symbol = Symbol::new(&self.selection.module, &export.name);
            let signature = self.signature(symbol, Action::Call(export.symbol), function, export.instance_of, None);
            self.add(Signature { owner: None, ..signature }, true);
        }
        // Guards that changed an instance which the module shares would depend on their order.
        let class = export.instance_of.and_then(|class| self.facts.class(class));
        let is_container = |class: &&facts::ClassFacts| {
            class.attributes.iter().any(|name| matches!(name.as_str(), "__setitem__" | "add"))
        };
        if let Some(class) = class.filter(|class| !self.usage.mutable.contains(&class.family) && !is_container(class)) {
            self.catalog.classes.entry(class.symbol).or_default().instances.push(Value::Named(export.symbol));
        }
    }

    fn user_maker(&mut self, maker: &Export) {
        let Some((function, hint)) =
            maker.function.as_ref().and_then(|function| Some((function, function.returns.as_ref()?)))
        else {
            return;
        };
        // Its own parameters must not lead back to it.
        let all = std::mem::take(&mut self.user_makers);
        let signature = self.signature(maker.symbol, Action::Call(maker.symbol), function, None, None);
        let shape = self.shape(hint, None);
        self.user_makers = all;
        if let Shape::Instance(class) = shape {
            self.catalog.classes.entry(class).or_default().makers.insert(0, maker.symbol);
        }
        self.catalog.fallbacks.push(Shape::Made(maker.symbol));
        self.add(Signature { returns: Some(Known::new(shape, Basis::Observed)), ..signature }, false);
    }

    fn add(&mut self, signature: Signature, is_target: bool) {
        self.catalog.targets.extend(is_target.then_some(signature.symbol));
        self.catalog.signatures.insert(signature.symbol, signature);
    }

    /// The shape of what `action` builds from such parameters.
    fn made(&mut self, kind: &str, action: Action, parameters: Vec<Parameter>) -> Shape {
        let recipe =
            (action.clone(), parameters.iter().map(|parameter| (parameter.name, parameter.shapes.clone())).collect());
        let next = Symbol::new("made", &format!("{kind}_{}", self.synthetic.len()));
        let symbol = *self.synthetic.entry(recipe).or_insert(next);
        self.catalog.signatures.entry(symbol).or_insert_with(|| standard::signature(symbol, action, parameters));
        Shape::Made(symbol)
    }
}
