//! What a reader would rather see in a pin: real values, and no more set-up than the behaviour needs.

use std::collections::BTreeMap;

use ecg_evidence::{Action, Case, Name, Shape, Step, Value};
use ecg_explore::Index;
use rustc_hash::FxHashMap;

/// Empty text proves little: a function that ignores it gives the same result.
const EMPTY: u64 = 25;
/// An object that no shape asked for, or a receiver of another class than the one under test.
const ODD_OBJECT: u64 = 60;
/// A step after the target's, whose result the guard would then be about.
const SEQUEL: u64 = 30;
const LONGEST: usize = 32;

pub struct Taste<'m> {
    index: &'m Index<'m>,
    /// The text that the project's examples most often pass under each parameter name.
    usual: FxHashMap<Name, String>,
}

impl<'m> Taste<'m> {
    pub fn new(index: &'m Index<'m>) -> Self {
        let mut counts: FxHashMap<Name, BTreeMap<&str, u32>> = FxHashMap::default();
        for step in index.catalog.examples.iter().flat_map(|case| &case.steps) {
            for (at, value) in step.values().enumerate() {
                if let (Value::Text(text), Some((_, parameter))) = (value, index.parameter(step, at))
                    && (2..=LONGEST).contains(&text.len())
                    && text.trim().len() == text.len()
                    && text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
                {
                    *counts.entry(parameter.name).or_default().entry(text).or_default() += 1;
                }
            }
        }
        let commonest = |(name, texts): (Name, BTreeMap<&str, u32>)| {
            let (text, _) = texts.into_iter().min_by_key(|(text, count)| (u32::MAX - count, text.len()))?;
            Some((name, text.to_owned()))
        };
        Self { index, usual: counts.into_iter().filter_map(commonest).collect() }
    }

    /// What a person would pass in place of this text or these bytes.
    fn natural(&self, step: &Step, at: usize) -> Option<Value> {
        let name = self.index.parameter(step, at)?.1.name;
        let own = if name.len() > 2 { name.as_str() } else { "abc" };
        let text = self.usual.get(&name).map_or(own, String::as_str);
        match step.arguments[at].value {
            Value::Text(_) => Some(Value::text(text)),
            Value::Bytes(_) => Some(Value::Bytes(text.into())),
            _ => None,
        }
    }

    /// A case's weight, as a reader feels it.
    pub fn cost(&self, case: &Case) -> u64 {
        let mut cost = case.weight() + ODD_OBJECT * u64::from(self.with_own_class(case).is_some());
        cost += SEQUEL * u64::from(self.without_sequel(case.base()).is_some());
        for step in &case.base().steps {
            for (at, value) in step.values().enumerate() {
                let takes_anything = || {
                    let is_open = |shape: &Shape| matches!(shape, Shape::Any | Shape::Null);
                    self.index.parameter(step, at).is_some_and(|(_, it)| it.shapes.iter().all(|it| is_open(&it.shape)))
                };
                match value {
                    Value::Text(text) if text.is_empty() => cost += EMPTY,
                    Value::Bytes(bytes) if bytes.is_empty() => cost += EMPTY,
                    Value::Text(_) if self.natural(step, at).as_ref() == Some(value) => cost -= value.weight() - 3,
                    Value::Bytes(_) if self.natural(step, at).as_ref() == Some(value) => cost -= value.weight() - 6,
                    Value::Make(_) if takes_anything() => cost += ODD_OBJECT,
                    _ => {}
                }
            }
        }
        cost
    }

    /// Forms of a case that would read better. Most change much at once, so that a short budget tidies too.
    pub fn tidier(&self, case: &Case) -> Vec<Case> {
        if case.derivation().is_some() {
            return Vec::new();
        }
        let mut cases = Vec::from_iter(self.with_own_class(case));
        cases.extend(self.without_sequel(case));
        let mut direct = case.clone();
        for at in (0..case.steps.len().saturating_sub(1)).rev() {
            if !direct.uses(at) {
                direct.remove(at);
            }
        }
        for base in [case, &direct] {
            let places =
                || base.steps.iter().enumerate().flat_map(|(at, it)| (0..it.arguments.len()).map(move |n| (at, n)));
            let optional = places().filter(|(at, place)| self.is_optional(&base.steps[*at], *place));
            for kept in optional.map(Some).chain([None]) {
                let mut bare = base.clone();
                for (at, place) in places().rev().filter(|place| Some(*place) != kept) {
                    if self.is_optional(&base.steps[at], place) {
                        bare.steps[at].arguments.remove(place);
                    }
                }
                cases.extend([self.dressed(&bare, None), bare]);
            }
        }
        for (at, step) in case.steps.iter().enumerate() {
            cases.extend((0..step.arguments.len()).map(|place| self.dressed(case, Some((at, place)))));
        }
        cases.push(self.dressed(case, None));
        let cost = self.cost(case);
        cases.retain(|it| self.cost(it) < cost);
        cases
    }

    fn without_sequel(&self, case: &Case) -> Option<Case> {
        let target = self.index.catalog.targets[self.index.target_of(case)?];
        let end = case.steps.iter().rposition(|step| step.signature == Some(target))? + 1;
        (end < case.steps.len()).then(|| Case { steps: case.steps[..end].to_vec() })
    }

    fn is_optional(&self, step: &Step, at: usize) -> bool {
        step.arguments[at].name.is_some() && self.index.parameter(step, at).is_some_and(|(_, it)| !it.required)
    }

    /// With natural text in one place, or in all.
    fn dressed(&self, case: &Case, only: Option<(usize, usize)>) -> Case {
        let mut dressed = case.clone();
        for (at, step) in case.steps.iter().enumerate() {
            for place in (0..step.arguments.len()).filter(|place| only.is_none_or(|only| only == (at, *place))) {
                if let Some(natural) = self.natural(step, place) {
                    dressed.steps[at].arguments[place].value = natural;
                }
            }
        }
        dressed
    }

    /// If a method's receiver is of a subclass: the same case on the class that the method belongs to.
    fn with_own_class(&self, case: &Case) -> Option<Case> {
        let last = case.steps.last()?;
        let method = self.index.signature_of(last)?;
        let Value::Result(made) = last.arguments.get(method.receiver?)?.value else { return None };
        let (owner, step) = (method.owner?, &case.steps[made]);
        let makers = self.index.class(owner)?.makers.iter().filter_map(|maker| self.index.signature(*maker));
        let constructor = makers.into_iter().find(|maker| maker.action == Action::Call(owner))?;
        let takes = |at: usize| constructor.parameter(at, step.arguments[at].name).is_some();
        let is_subclass =
            matches!(step.action, Action::Call(class) if class != owner && self.index.descends(class, owner));
        (is_subclass && (0..step.arguments.len()).all(takes)).then(|| {
            let mut own = case.clone();
            own.steps[made] =
                Step { action: constructor.action.clone(), signature: Some(constructor.symbol), ..step.clone() };
            own
        })
    }
}
