//! Changes that nobody asked for: to an argument, to a default, or by a read.

use ecg_evidence::Operation::*;
use ecg_evidence::{Action, Oracle, Rule, Shape, Signature, Value};

use super::draft::{Draft, has, operated, words};
use super::{Footing, Offer, Template};
use crate::Index;

/// Words with which docs promise to leave an argument alone, and those with which they warn of a change.
#[rustfmt::skip]
const PROMISES: &[&str] = &[
    "return a new ", "returns a new ", "return a copy", "returns a copy", "not modif", "not mutat", "unmodified",
];
const WARNINGS: &[&str] = &["in place", "in-place", "inplace", "mutates", "modifies"];
#[rustfmt::skip]
const QUESTIONS: &[&str] = &[
    "get", "is", "has", "to", "as", "find", "count", "format", "render", "calculate", "compute", "total", "sum", "mean",
    "median", "dumps", "encode", "compare", "check", "validate", "sorted", "max", "min",
];
const SURPRISE: &str = "The caller's own data is changed behind its back.";

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "argument-kept",
        oracle: Oracle::Purity,
        footing: Footing::Required,
        rule: "`{0}` leaves its argument as it was.",
        ground: "Its docs say that it gives something new, or changes nothing.",
        risk: SURPRISE,
        offer: |_, it| {
            Vec::from_iter((says(it, PROMISES) && !says(it, WARNINGS) && it.receiver.is_none()).then(|| Offer::on(it)))
        },
        derive: argument_kept,
    },
    Template {
        name: "argument-asked",
        oracle: Oracle::Purity,
        footing: Footing::Customary,
        rule: "`{0}` leaves its argument as it was.",
        ground: "It is named as a question, and its docs mention no change.",
        risk: SURPRISE,
        offer: |_, it| {
            Vec::from_iter((is_question(it) && !says(it, PROMISES) && !says(it, WARNINGS)).then(|| Offer::on(it)))
        },
        derive: argument_kept,
    },
    Template {
        name: "default-kept",
        oracle: Oracle::Purity,
        footing: Footing::Required,
        rule: "`{0}` gives the same each time that a default is left to it.",
        ground: "It gives the same each time that an equal value is passed, so its default has been changed.",
        risk: "One caller's data shows up in another's result.",
        offer: |_, it| {
            Vec::from_iter(
                (it.receiver.is_none() && it.parameters.iter().any(|it| empty_default(it).is_some()))
                    .then(|| Offer::on(it)),
            )
        },
        derive: |index, _, mut draft| {
            let comparable = draft.is_comparable(index);
            let implicit = draft.pop().filter(|_| comparable)?;
            let signature = index.signature_of(&implicit)?;
            let is_given = |at: usize| {
                (0..implicit.arguments.len()).any(|it| index.parameter(&implicit, it).is_some_and(|it| it.0 == at))
            };
            let mut left_out = signature.parameters.iter().enumerate().filter(|(at, _)| !is_given(*at));
            let (name, value) = left_out.find_map(|(_, it)| Some((Some(it.name), empty_default(it)?)))?;
            let mut explicit = implicit.clone();
            explicit.arguments.push(ecg_evidence::Argument { name, value });
            let expected = draft.resume(explicit.clone());
            draft.resume(implicit.clone());
            let actual = draft.resume(implicit);
            draft.assume(&operated(Equal, [&Value::make(explicit), &expected]));
            draft.equal(&actual, &expected)
        },
    },
    Template {
        name: "read-only",
        oracle: Oracle::Purity,
        footing: Footing::Promised,
        rule: "`{0}` leaves its object as it was.",
        ground: "It is a read, and on nearly all objects it changes nothing.",
        risk: "Looking at an object, even in a log line or a debugger, changes it.",
        offer: |index, it| {
            let reads = matches!(
                it.action,
                Action::Read(_) | Action::Operate(Length | Text | Repr | Hash | Truth | Contains | Equal)
            );
            let comparable = it.owner.is_some_and(|class| has(index, class, Equal) && !has(index, class, Next));
            Vec::from_iter(
                (reads && comparable && it.receiver == Some(0)).then(|| Offer { on_result: false, ..Offer::on(it) }),
            )
        },
        derive: |index, rule, mut draft| {
            let object = draft.object(index, rule).filter(|_| draft.is_comparable(index))?;
            let read = draft.pop()?;
            let before = draft.hold(&operated(DeepCopy, [&object]));
            draft.assume(&operated(Equal, [&object, &before]));
            draft.resume(read);
            draft.equal(&object, &before)
        },
    },
];

fn says(signature: &Signature, phrases: &[&str]) -> bool {
    let doc = signature.doc.to_lowercase();
    phrases.iter().any(|phrase| doc.contains(phrase))
}

fn is_question(signature: &Signature) -> bool {
    let answers = signature.returns.as_ref().is_none_or(|returns| returns.shape != Shape::Null);
    answers
        && signature.receiver.is_none()
        && words(signature.symbol.name()).first().is_some_and(|word| QUESTIONS.contains(&word.as_str()))
}

fn empty_default(parameter: &ecg_evidence::Parameter) -> Option<Value> {
    let is_empty =
        |value: &&Value| matches!(value, Value::List(_) | Value::Map(_) | Value::Set(_)) && value.children().is_empty();
    parameter.values.first().filter(|_| !parameter.required).filter(is_empty).cloned()
}

fn argument_kept(index: &Index, _: &Rule, mut draft: Draft) -> Option<Draft> {
    let comparable = draft.is_comparable(index);
    let mut call = draft.pop().filter(|_| comparable)?;
    let first = call
        .arguments
        .first_mut()
        .filter(|it| matches!(it.value, Value::List(_) | Value::Map(_) | Value::Set(_) | Value::Table(_)))?;
    let given = first.value.clone();
    let held = draft.hold(&Value::make(ecg_evidence::Step::new(Action::Hold, [given.clone()])));
    first.value = held.clone();
    draft.resume(call);
    draft.equal(&held, &given)
}
