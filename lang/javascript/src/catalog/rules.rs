//! What users write in `*.props.*` files: rules, which are such a file's only targets, and makers.

use std::collections::HashSet;

use ecg_evidence::{Action, Basis, Check, Known, Parameter, Shape, Signature, Symbol};
use ecg_lang::LangError;

use super::Builder;
use super::code::Found;
use super::facts::Export;
use super::types::Type;

pub fn is_props(module: &str) -> bool {
    module.rsplit('/').next().is_some_and(|name| name.contains(".props."))
}

impl Builder<'_> {
    pub(super) fn user_makers(&mut self) {
        let (mut by_type, mut by_name) = (Vec::new(), Vec::new());
        let is_maker = |it: &&Export| is_props(&it.module) && it.path.starts_with("make_");
        for export in self.facts.exports.iter().filter(is_maker) {
            let Some(described) = self.described(export) else { continue };
            let symbol = export.symbol();
            let signature = self.signature(symbol, Action::Call(symbol), &described);
            let returned = self.overloads(&described).0.pop().map(|it| it.returns);
            match (signature.returns.as_ref().map(|it| &it.shape), returned) {
                (Some(Shape::Instance(class)), _) => self.user_classes.push((*class, symbol)),
                (_, Some(Type::Name(name, _))) => by_type.extend(self.types.find(&name).map(|place| (place, symbol))),
                _ => {}
            }
            by_name.push((export.path["make_".len()..].replace('_', ""), symbol));
            self.catalog.fallbacks.push(Shape::Made(symbol));
            let returns = signature.returns.clone().map(|it| Known::new(it.shape, Basis::Observed));
            self.add(Signature { returns, ..signature }, false);
        }
        // Only now, so that a maker's own parameters do not lead back to it.
        (self.user_types, self.user_names) = (by_type, by_name);
    }

    pub(super) fn rules(&mut self) -> Result<(), LangError> {
        let is_rule = |it: &Symbol| {
            !it.path().contains('.') && ["prop_", "invariant_"].iter().any(|start| it.path().starts_with(start))
        };
        let is_props = is_props(&self.selection.module);
        let rules: Vec<_> = self.catalog.targets.iter().copied().filter(|it| is_props && is_rule(it)).collect();
        let invariants: Vec<_> = rules.iter().filter(|it| it.path().starts_with("invariant_")).collect();
        for (class, maker) in &self.user_classes {
            let makers = &mut self.catalog.classes.entry(*class).or_default().makers;
            // An invariant is about objects as they are really made.
            makers.retain(|it| it != maker && (invariants.is_empty() || self.user_classes.contains(&(*class, *it))));
            makers.insert(0, *maker);
        }
        if is_props {
            invariants.into_iter().try_for_each(|rule| self.invariant(*rule))?;
            rules
                .iter()
                .for_each(|rule| self.catalog.signatures.get_mut(rule).into_iter().for_each(|it| it.returns = None));
            self.catalog.exercised =
                self.reached().into_iter().map(Found::location).filter(|it| !self::is_props(&it.path)).collect();
            self.catalog.targets.clone_from(&rules);
            self.catalog.properties = rules;
        }
        Ok(())
    }

    /// Makes the function a check on the instances of its parameter's class.
    fn invariant(&mut self, rule: Symbol) -> Result<(), LangError> {
        let class_of = |it: &Parameter| match it
            .shapes
            .first()
            .filter(|it| it.basis < Basis::Observed)
            .map(|it| &it.shape)
        {
            Some(Shape::Instance(class)) => Some(*class),
            _ => self.class_names.iter().find(|(name, _)| name.eq_ignore_ascii_case(&it.name)).map(|(_, class)| *class),
        };
        let signature = &self.catalog.signatures[&rule];
        let Some((class, first)) = signature.parameters.first().and_then(|it| Some((class_of(it)?, it))) else {
            return Err(LangError::Blocked {
                reason: format!("`{}` does not say which class it is about", rule.path()),
                hint: Some(format!(
                    "give it one parameter, typed with a class or named after one:\n/** @param {{Cart}} cart */\nexport function {}(cart) {{",
                    rule.path()
                )),
            });
        };
        let parameters = vec![super::built_ins::required(&first.name, Shape::Instance(class))];
        let action = Action::Check(Check::Invariant(rule));
        let check = Signature { action, parameters, owner: Some(class), receiver: Some(0), ..signature.clone() };
        self.catalog.signatures.insert(rule, check);
        Ok(())
    }

    /// The functions that the module's own lead to, going by names.
    fn reached(&self) -> Vec<Found<'_>> {
        let mut reached = Vec::from_iter(self.code.entry().into_iter().flat_map(|it| it.all()));
        let mut seen: HashSet<_> = reached.iter().map(|it| (it.file.source.index, it.at)).collect();
        let mut at = 0;
        while let Some(caller) = reached.get(at).copied() {
            let words: HashSet<_> = caller.words.iter().collect();
            let named = self.code.all().filter(|it| it.names.iter().any(|name| words.contains(name)));
            reached.extend(named.chain(caller.children()).filter(|it| seen.insert((it.file.source.index, it.at))));
            at += 1;
        }
        reached
    }
}

/// The lines that would supply a value which the search could not make.
pub fn maker(signature: &Signature, parameter: &Parameter) -> String {
    let module = signature.symbol.module();
    let file = module.rsplit('/').next().unwrap_or(module);
    let (stem, extension) = file.rsplit_once('.').unwrap_or((file, "js"));
    let (name, body) = match parameter.shapes.first().map(|known| &known.shape) {
        Some(Shape::Instance(class)) if class.name() != "default" => {
            (class.name().to_lowercase(), format!("new {}(...)", class.name()))
        }
        _ => (parameter.name.to_string(), "...".to_owned()),
    };
    let extension = extension.trim_end_matches('x');
    format!("export a maker from {stem}.props.{extension}:\nexport function make_{name}() {{\n  return {body};\n}}")
}
