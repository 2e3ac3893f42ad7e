//! A module's targets, and all that is needed to call them.
//!
//! Source is read as terms (`term`, `module`), and worker/reflect.ex says which functions were really compiled.
//! Specs, clauses, use and examples each add shapes.

mod built_ins;
pub(crate) mod examples;
mod functions;
mod module;
mod patterns;
mod rules;
mod servers;
pub(crate) mod term;
mod types;
mod usage;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use ecg_evidence::{Catalog, Passing, Selection, Symbol, nearest};
use ecg_lang::{LangError, Offer, Slot};
use serde::Deserialize;
use serde_json::json;

use crate::Layout;
use module::{Function, Key, Module};
pub use rules::maker;
pub use types::Types;

/// Runs `handle/1` of a worker module, with the target module loaded.
pub type Ask<'a> = &'a mut dyn FnMut(&str, serde_json::Value) -> Result<serde_json::Value, LangError>;

#[derive(Deserialize)]
struct Exports {
    exports: Vec<Key>,
    callbacks: Vec<Key>,
}

impl Exports {
    fn has(&self, function: &Function) -> bool {
        function.is_public && self.exports.contains(&function.key())
    }

    /// Whether it is there for callers, and not for a behaviour or the module's own use. An example shows that a
    /// callback is.
    fn offers(&self, function: &Function) -> bool {
        self.has(function)
            && !function.is_hidden
            && (!self.callbacks.contains(&function.key()) || function.doc.contains("iex>"))
            && function.name != "child_spec"
    }
}

/// Reads a module, with `Types` that may ask the worker for more.
fn reading<T>(
    ask: Ask,
    layout: &Layout,
    name: &str,
    work: impl FnOnce(Types, Rc<Module>, Exports) -> Result<T, LangError>,
) -> Result<T, LangError> {
    let exports = serde_json::from_value(ask("Ecg.Reflect", json!({ "exports": name }))?);
    let exports = exports.map_err(|error| LangError::Worker(error.to_string()))?;
    let (ask, late) = (RefCell::new(ask), RefCell::new(None));
    let reflect = |module: &str| {
        match (ask.borrow_mut())("Ecg.Reflect", json!({ "declarations": module, "functions": module == name })) {
            Ok(text) => return text.as_str().map(str::to_owned),
            Err(error @ LangError::OutOfTime) => *late.borrow_mut() = Some(error),
            // Its types then stand for anything.
            Err(_) => {}
        }
        None
    };
    let types = Types::new(layout, &reflect);
    let module = types.module(name).unwrap_or_else(|| Rc::new(Module { name: name.to_owned(), ..Module::default() }));
    let done = work(types, module, exports);
    late.take().map_or(done, Err)
}

pub fn catalog(
    ask: Ask,
    layout: &Layout,
    selection: &Selection,
    suggested: Option<String>,
) -> Result<Catalog, LangError> {
    reading(ask, layout, &selection.module, |mut types, module, exports| {
        let mut catalog = Catalog::default();
        rules::user_makers(&mut catalog, &mut types, &module);
        if rules::is_props(&module) {
            rules::install(&mut catalog, &types, &module)?;
        } else {
            let is_named = |it: &Function| selection.symbols.iter().any(|name| names(name, module.symbol(it)));
            describe(&mut catalog, &types, &module, &|it| {
                exports.offers(it) || exports.has(it) && is_named(it) && !exports.callbacks.contains(&it.key())
            });
            if module.is_hidden && selection.symbols.is_empty() {
                catalog.backstage.clone_from(&catalog.targets);
            }
        }
        choose_targets(&mut catalog, selection)?;
        add_makers(&mut catalog, &types);
        examples::install(&mut catalog, &types, &module, suggested.as_deref());
        built_ins::install(&mut catalog);
        Ok(catalog)
    })
}

/// Adds a module's wanted functions as targets.
fn describe(catalog: &mut Catalog, types: &Types, module: &Module, is_wanted: &dyn Fn(&Function) -> bool) {
    for function in module.functions.iter().filter(|it| is_wanted(it)) {
        let signature = types.signature(module, function);
        catalog.exhaustive.extend(types.is_exhaustive(module, function, &signature).then_some(signature.symbol));
        catalog.targets.push(signature.symbol);
        catalog.signatures.insert(signature.symbol, signature);
    }
    servers::install(catalog, types, module);
}

/// Adds the functions that give each opaque type. Their own parameters may need more.
fn add_makers(catalog: &mut Catalog, types: &Types) {
    let mut done = BTreeSet::new();
    let next = |done: &BTreeSet<Symbol>| {
        types.made.borrow().iter().find(|it| !done.contains(it.0)).map(|it| (*it.0, it.1.clone()))
    };
    while let Some((class, makers)) = next(&done) {
        done.insert(class);
        let Some(module) = types.module(class.module()) else { continue };
        let class = catalog.classes.entry(class).or_default();
        for function in makers.into_iter().map(|at| &module.functions[at]) {
            catalog.signatures.entry(module.symbol(function)).or_insert_with(|| types.signature(&module, function));
            class.makers.push(module.symbol(function));
        }
    }
}

/// A user may leave out the arity.
fn names(written: &str, target: Symbol) -> bool {
    target.path().strip_prefix(written).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '(', '.']))
}

fn choose_targets(catalog: &mut Catalog, selection: &Selection) -> Result<(), LangError> {
    let is_within = |written: &String, target: &Symbol| {
        names(written, *target)
            || catalog.signatures.get(target).and_then(|it| it.owner).is_some_and(|it| names(written, it))
    };
    if let Some(unknown) =
        selection.symbols.iter().find(|written| !catalog.targets.iter().any(|it| is_within(written, it)))
    {
        let near = nearest(unknown, catalog.targets.iter().map(|target| target.path()));
        return Err(LangError::Usage {
            message: format!("`{}` has no public function `{unknown}`", selection.module),
            hint: near.map(|near| format!("did you mean `{}:{near}`?", selection.module)),
        });
    }
    let is_chosen =
        |target: &Symbol| selection.symbols.is_empty() || selection.symbols.iter().any(|it| is_within(it, target));
    catalog.targets = catalog.targets.iter().copied().filter(is_chosen).collect();
    catalog.properties.retain(|it| catalog.targets.contains(it));
    Ok(())
}

/// One for each arity that can be called, since another version has to keep each.
pub fn offers(ask: Ask, layout: &Layout, module: &str, sought: &[&str]) -> Result<Vec<Offer>, LangError> {
    reading(ask, layout, module, |_, module, exports| {
        let offer = |(name, arity): &Key| {
            let (path, function) = (format!("{name}/{arity}"), module.function(name, *arity));
            let is_promised = function.is_some_and(|it| exports.offers(it));
            let slot = |at: usize| Slot {
                name: format!("arg{}", at + 1).as_str().into(),
                passing: Passing::Position,
                default: None,
            };
            (is_promised || sought.contains(&path.as_str())).then(|| Offer {
                home: format!("{}:{path}", module.name),
                is_promised: is_promised && !module.is_hidden,
                is_code: true,
                slots: Some((0..*arity).map(slot).collect()),
                path,
            })
        };
        Ok(BTreeSet::from_iter(&exports.exports).into_iter().filter_map(offer).collect())
    })
}
