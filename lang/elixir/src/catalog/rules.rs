//! What users write in `*_props.exs` files: rules, which are such a file's only targets, and makers.

use std::collections::BTreeSet;
use std::rc::Rc;

use ecg_evidence::{Action, Basis, Catalog, Check, Known, Location, Parameter, Shape, Signature, Symbol};
use ecg_lang::LangError;

use super::module::{Function, Module};
use super::term::Term;
use super::types::{Types, type_named};

pub fn is_props(module: &Module) -> bool {
    module.functions.iter().filter_map(|it| it.location.as_ref()).any(|it| it.path.ends_with("_props.exs"))
}

pub fn user_makers(catalog: &mut Catalog, types: &mut Types, target: &Module) {
    let modules: Vec<_> = types.layout.props(&target.name).iter().flat_map(|it| types.add(it)).collect();
    let (mut by_type, mut by_name) = (Vec::new(), Vec::new());
    for module in &modules {
        for function in module.functions.iter().filter(|it| it.is_public) {
            let Some(name) = function.name.strip_prefix("make_") else { continue };
            let symbol = module.symbol(function);
            by_name.push((name.to_owned(), symbol));
            by_type.extend(
                module.specs_of(function).iter().filter_map(|it| Some((type_named(module, &it.body)?, symbol))),
            );
            catalog.signatures.insert(symbol, Signature { returns: None, ..types.signature(module, function) });
            catalog.fallbacks.push(Shape::Made(symbol));
        }
    }
    // Only now, so that a maker's own parameters do not lead back to it.
    types.by_type.extend(by_type.into_iter().filter(|it| it.0.module() != "String"));
    types.by_name.extend(by_name);
}

pub fn install(catalog: &mut Catalog, types: &Types, module: &Module) -> Result<(), LangError> {
    let is_rule =
        |it: &&Function| it.is_public && ["prop_", "invariant_"].iter().any(|start| it.name.starts_with(start));
    for function in module.functions.iter().filter(is_rule) {
        let mut signature = Signature { returns: None, raises: Vec::new(), ..types.signature(module, function) };
        if function.name.starts_with("invariant_") {
            signature = invariant(catalog, types, module, function, signature)?;
        }
        catalog.properties.push(signature.symbol);
        catalog.signatures.insert(signature.symbol, signature);
    }
    catalog.targets.clone_from(&catalog.properties);
    catalog.exercised = reached(types, module);
    Ok(())
}

/// The project's modules that a function calls or names.
fn mentioned(types: &Types, function: &Function) -> Vec<Rc<Module>> {
    let mut names = Vec::new();
    for clause in &function.clauses {
        for term in clause.patterns.iter().chain([&clause.body]) {
            term.walk(&mut |it| match it {
                Term::Call(Some(home), ..) | Term::Map(Some(home), _) => names.push(home.as_str()),
                _ => names.extend(it.module()),
            });
        }
    }
    names.into_iter().filter_map(|it| types.own(it)).collect()
}

/// A check on a server after each step. Plain data never changes, so on that it is a rule like any other.
fn invariant(
    catalog: &mut Catalog,
    types: &Types,
    module: &Module,
    function: &Function,
    plain: Signature,
) -> Result<Signature, LangError> {
    let namesake = module.name.strip_suffix("Props").and_then(|it| types.own(it.trim_end_matches('.')));
    for about in mentioned(types, function).into_iter().chain(namesake).filter(|_| function.arity() == 1) {
        let class = Symbol::new(&about.name, "server");
        if !catalog.classes.contains_key(&class) {
            super::describe(catalog, types, &about, &|it| it.is_public && !it.is_hidden);
        }
        if catalog.classes.contains_key(&class) {
            let shapes = vec![Known::new(Shape::Instance(class), Basis::Declared)];
            let parameters = vec![Parameter { shapes, values: Vec::new(), ..plain.parameters[0].clone() }];
            let action = Action::Check(Check::Invariant(plain.symbol));
            return Ok(Signature { action, parameters, owner: Some(class), receiver: Some(0), ..plain });
        }
    }
    if plain.parameters.first().is_some_and(|it| !it.shapes.is_empty()) {
        return Ok(plain);
    }
    Err(LangError::Blocked {
        reason: format!("`{}` does not say which server or type it is about", function.name),
        hint: Some(
            "give it one parameter, and pass that to one of the server's client functions or give it a `@spec`"
                .to_owned(),
        ),
    })
}

/// The project's functions that the rules lead to, with all of a server's, since messages reach those.
fn reached(types: &Types, props: &Module) -> Vec<Location> {
    let key = |module: &Module, at: usize| (module.name.clone(), at);
    let mut pending: Vec<_> = (0..props.functions.len()).map(|at| key(props, at)).collect();
    let (mut seen, mut found) = (BTreeSet::from_iter(pending.clone()), Vec::new());
    while let Some((name, at)) = pending.pop() {
        let Some(module) = types.module(&name) else { continue };
        let mut next = Vec::new();
        for clause in &module.functions[at].clauses {
            found.extend(clause.location.clone().filter(|_| name != props.name));
            clause.body.walk(&mut |term| {
                let (home, called) = match term {
                    Term::Call(Some(home), ..) if home == "GenServer" => (&name, None),
                    Term::Call(home, called, _) => (home.as_ref().unwrap_or(&name), Some(called)),
                    // As in `&double/1`.
                    Term::Variable(called) => (&name, Some(called)),
                    _ => return,
                };
                let Some(home) = types.own(home) else { return };
                let is_meant = |at: &usize| called.is_none_or(|it| home.functions[*at].name == *it);
                next.extend((0..home.functions.len()).filter(is_meant).map(|at| key(&home, at)));
            });
        }
        pending.extend(next.into_iter().filter(|it| seen.insert(it.clone())));
    }
    found
}

/// The lines that would supply a value which the search could not make.
pub fn maker(signature: &Signature, parameter: &Parameter) -> String {
    let module = signature.symbol.module();
    let stem = module.rsplit('.').next().unwrap_or(module).to_lowercase();
    let name = parameter.name;
    format!(
        "define a maker in test/{stem}_props.exs:\ndefmodule {module}Props do\n  def make_{name} do\n    ...\n  end\nend"
    )
}
