//! The few moves from which templates are written, and what they ask of a class.

use ecg_evidence::{Action, Case, Check, Derivation, Operation, Rule, Shape, Signature, Step, Symbol, Value};

use super::Offer;
use crate::Index;

pub struct Draft {
    pub case: Case,
    /// The steps before this one are the base's, and their failures are not the rule's.
    pub from: usize,
}

/// A nested step. If it fails, the rule does not apply.
pub fn tried<const N: usize>(action: Action, values: [&Value; N]) -> Value {
    Value::make(Step::new(action, values.map(Value::clone)))
}

pub fn operated<const N: usize>(operation: Operation, values: [&Value; N]) -> Value {
    tried(Action::Operate(operation), values)
}

pub fn method(name: &str) -> Action {
    Action::Method(name.into())
}

impl Draft {
    pub fn of(base: &Case) -> Self {
        Self { case: base.clone(), from: base.steps.len() }
    }

    pub fn push(&mut self, step: Step) -> Value {
        self.case.steps.push(step);
        Value::Result(self.case.steps.len() - 1)
    }

    /// A step that must not fail.
    pub fn must<const N: usize>(&mut self, action: Action, values: [&Value; N]) -> Value {
        self.push(Step::new(action, values.map(Value::clone)))
    }

    /// Gives a nested step a place of its own, so that it runs once and now. Its failure is not the rule's, so
    /// nothing that must hold may come before it.
    pub fn hold(&mut self, value: &Value) -> Value {
        let Value::Make(step) = value else { return value.clone() };
        let held = self.push((**step).clone());
        self.from = self.case.steps.len();
        held
    }

    /// Takes the base's last step out, to put it back later.
    pub fn pop(&mut self) -> Option<Step> {
        self.from = self.from.checked_sub(1)?;
        self.case.steps.pop()
    }

    /// Puts back a step of the base.
    pub fn resume(&mut self, step: Step) -> Value {
        self.hold(&Value::make(step))
    }

    pub fn result(&self) -> Value {
        Value::Result(self.case.steps.len() - 1)
    }

    /// The object that a rule on a class is about: the base's result, or its receiver.
    pub fn object(&self, index: &Index, rule: &Rule) -> Option<Value> {
        let last = self.case.steps.last()?;
        let receiver = || Some(last.arguments.get(index.signature_of(last)?.receiver?)?.value.clone());
        if rule.on_result { Some(self.result()) } else { receiver().filter(|value| matches!(value, Value::Result(_))) }
    }

    pub fn assume(&mut self, value: &Value) {
        self.must(Action::Check(Check::Assume), [value]);
    }

    pub fn equal(mut self, actual: &Value, expected: &Value) -> Option<Self> {
        self.must(Action::Check(Check::Equal), [actual, expected]);
        Some(self)
    }

    pub fn holds(mut self, value: &Value) -> Option<Self> {
        self.must(Action::Check(Check::True), [value]);
        Some(self)
    }

    /// Whether everything that the base passes is equal to a copy of itself.
    pub fn is_comparable(&self, index: &Index) -> bool {
        let by_identity = |value: &Value| match value {
            Value::Float(number) => number.0.is_nan(),
            Value::Callback(_) | Value::Code(_) => true,
            Value::List(_) | Value::Tuple(_) | Value::Map(_) => value.has_table(),
            Value::Make(step) => match index.signature_of(step) {
                Some(maker) if maker.location.is_some() => {
                    !made_class(maker).is_some_and(|class| has(index, class, Operation::Equal))
                }
                _ => !matches!(step.action, Action::Call(class) if index.catalog.comparable.contains(&class)),
            },
            _ => false,
        };
        !self.case.values().any(|value| value.any(&by_identity))
    }

    pub fn finish(mut self, rule: Rule, base: &Case) -> Case {
        if let Some(last) = self.case.steps.last_mut() {
            last.derivation = Some(Box::new(Derivation { rule, base: base.clone(), from: self.from }));
        }
        self.case
    }
}

pub fn member<'c>(index: &Index<'c>, class: Symbol, action: &Action) -> Option<&'c Signature> {
    index
        .class(class)?
        .members
        .iter()
        .filter_map(|member| index.signature(*member))
        .find(|member| member.action == *action)
}

/// Whether the project gives the class this operation.
pub fn has(index: &Index, class: Symbol, operation: Operation) -> bool {
    member(index, class, &Action::Operate(operation)).is_some()
}

pub fn made_class(signature: &Signature) -> Option<Symbol> {
    match signature.returns.as_ref()?.shape {
        Shape::Instance(class) => Some(class),
        _ => None,
    }
}

/// Offers a rule on the receiver of a signature and on its result, where their classes pass `test`.
pub fn on_objects(signature: &Signature, itemwise: bool, test: impl Fn(Symbol) -> bool) -> Vec<Offer> {
    let classes = [(signature.receiver.and(signature.owner), false), (made_class(signature), true)];
    let offer = |(class, on_result): (Option<Symbol>, bool)| {
        class.filter(|class| test(*class)).map(|about| Offer { about, partner: None, on_result, itemwise })
    };
    classes.into_iter().filter_map(offer).collect()
}

/// The lower-case words of a name, however it is spelled.
pub fn words(name: &str) -> Vec<String> {
    let (mut words, mut after_lower) = (vec![String::new()], false);
    // An arity is no part of the name.
    for letter in name.chars().take_while(|it| *it != '/') {
        if letter == '_' || after_lower && letter.is_uppercase() {
            words.push(String::new());
        }
        after_lower = letter.is_lowercase();
        words.last_mut().into_iter().for_each(|word| word.extend(letter.to_lowercase().filter(|it| *it != '_')));
    }
    words.retain(|word| !word.is_empty());
    words
}
