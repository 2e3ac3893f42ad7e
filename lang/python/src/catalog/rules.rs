//! The rules of a props file: they are its only targets.

use ecg_evidence::{Action, Basis, Catalog, Check, Parameter, Passing, Shape, Symbol};

use super::code::Code;
use super::facts::Facts;
use super::parameters::parts;
use super::surroundings::{changing, constructor};
use crate::layout::{is_props, is_rule};
use ecg_lang::LangError;

pub fn install(catalog: &mut Catalog, facts: &Facts, code: &Code) -> Result<(), LangError> {
    let rules: Vec<_> = catalog.targets.iter().copied().filter(|target| is_rule(target.path())).collect();
    if rules.is_empty() || !facts.file.as_ref().is_some_and(|file| is_props(&file.to_string_lossy())) {
        return Ok(());
    }
    let reached = facts.reached.iter().filter_map(|place| code.function(place)).map(|found| found.location());
    catalog.exercised = reached.filter(|location| !is_props(&location.path)).collect();
    let invariants: Vec<_> = rules.iter().filter(|rule| rule.path().starts_with("invariant_")).collect();
    for rule in &invariants {
        invariant(catalog, **rule)?;
    }
    if !invariants.is_empty() {
        keep_faithful_makers(catalog, facts, code);
    }
    catalog.targets.clone_from(&rules);
    catalog.properties = rules;
    Ok(())
}

/// Makes the function a check on the instances of its parameter's class.
fn invariant(catalog: &mut Catalog, rule: Symbol) -> Result<(), LangError> {
    let Some(signature) = catalog.signatures.get_mut(&rule) else { return Ok(()) };
    signature.parameters.retain(|parameter| parameter.required);
    let declared = match &signature.parameters[..] {
        [only] => only.shapes.first().filter(|known| known.basis == Basis::Declared),
        _ => None,
    };
    let (Some(Shape::Instance(class)), Action::Call(callee)) = (declared.map(|it| &it.shape), &signature.action) else {
        return Err(LangError::Blocked {
            reason: format!("`{}` does not say which class it is about", rule.path()),
            hint: Some(format!(
                "give it one parameter, with a class as its annotation:\ndef {}(cart: Cart):",
                rule.path()
            )),
        });
    };
    (signature.owner, signature.receiver, signature.returns) = (Some(*class), Some(0), None);
    signature.action = Action::Check(Check::Invariant(*callee));
    signature.parameters[0].passing = Passing::Position;
    Ok(())
}

/// An invariant is about objects as they are really made. A user's maker knows best, a real collaborator is better
/// than one that always answers the same, and a record's running state is not for its caller to fill in.
fn keep_faithful_makers(catalog: &mut Catalog, facts: &Facts, code: &Code) {
    for class in facts.classes.iter().filter(|class| class.constructor.as_ref().is_some_and(|it| it.generated)) {
        let changing = changing(class, code);
        let is_state = |parameter: &Parameter| {
            let mut shapes = parameter.shapes.iter().take(1).flat_map(|known| parts(&known.shape));
            parameter.name.starts_with('_')
                || changing.contains(parameter.name.as_str())
                || shapes.any(|shape| matches!(shape, Shape::List(_) | Shape::Set(_) | Shape::Map(..) | Shape::Made(_)))
        };
        let symbol = constructor(class.symbol, catalog).map(|signature| signature.symbol);
        if let Some(signature) = symbol.and_then(|symbol| catalog.signatures.get_mut(&symbol)) {
            signature.parameters.retain(|parameter| parameter.required || !is_state(parameter));
        }
    }
    let is_users = |maker: &Symbol| facts.makers.iter().any(|it| it.symbol == *maker);
    let is_real =
        |maker: &Symbol| catalog.signatures.get(maker).is_some_and(|it| !matches!(it.action, Action::StandIn(_)));
    for class in catalog.classes.values_mut() {
        for is_better in [&is_users as &dyn Fn(&Symbol) -> bool, &is_real] {
            if class.makers.iter().any(is_better) {
                class.makers.retain(is_better);
            }
        }
    }
}
