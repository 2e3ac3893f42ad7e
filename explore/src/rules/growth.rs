//! Work and output that explode as a short text gets longer. Both are counted, never timed.

use ecg_evidence::Operation::{Add, Length, Less, Multiply, Recursions};
use ecg_evidence::{Action, Oracle, Rule, Shape, Signature, Step, Value};

use super::draft::{Draft, operated};
use super::{Footing, Offer, Template};
use crate::Index;

/// The longest text that is stretched.
const SEED: usize = 4;
/// Within the fuel of one case. A cubic recursion over 30 characters makes 4,500 calls.
const MOST_RECURSIONS: i64 = 10_000;

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "recursion-growth",
        oracle: Oracle::Growth,
        footing: Footing::Required,
        rule: "`{0}` recurses fewer than 10,000 times on a text of 30 characters.",
        ground: "It recurses fewer than 100 times on 4 characters, and no argument asks for more work.",
        risk: "A slightly longer text blocks its thread for hours.",
        offer: |index, it| {
            let recurses = it.location.as_ref().is_some_and(|at| index.catalog.recursive.contains(at));
            Vec::from_iter((recurses && takes_text(it)).then(|| Offer { itemwise: true, ..Offer::on(it) }))
        },
        derive: recursion,
    },
    Template {
        name: "output-growth",
        oracle: Oracle::Growth,
        footing: Footing::Required,
        rule: "`{0}` gives at most about 100 times as much for a text that is twice as long.",
        ground: "The text has only 16 characters, and no argument asks for a large result.",
        risk: "A slightly longer text uses up the memory.",
        offer: |_, it| {
            let gives_text = it.returns.as_ref().is_some_and(|it| matches!(it.shape, Shape::Text | Shape::Bytes));
            Vec::from_iter((gives_text && takes_text(it)).then(|| Offer::on(it)))
        },
        derive: output,
    },
];

fn takes_text(signature: &Signature) -> bool {
    let mut shapes = signature.parameters.iter().flat_map(|parameter| &parameter.shapes);
    matches!(signature.action, Action::Call(_)) && shapes.any(|known| known.shape == Shape::Text)
}

/// The base's only step, if it passes short texts and nothing that could ask for much work.
fn seed(draft: &Draft) -> Option<Step> {
    let [step] = draft.case.steps.as_slice() else { return None };
    let is_modest = |value: &Value| match value {
        Value::Text(text) => text.chars().count() <= SEED && !text.contains(char::is_numeric),
        _ => matches!(value, Value::Null | Value::Bool(_) | Value::Int(0..=3)),
    };
    let has_text = step.values().any(|value| matches!(value, Value::Text(text) if !text.is_empty()));
    (has_text && step.values().all(is_modest)).then(|| step.clone())
}

/// The rule's item chooses what is repeated: the whole text, its first character, or its first and last.
fn stretched(step: &Step, rule: &Rule, length: usize) -> Step {
    let mut step = step.clone();
    for argument in &mut step.arguments {
        let Value::Text(text) = &mut argument.value else { continue };
        let (Some(first), Some(last)) = (text.chars().next(), text.chars().last()) else { continue };
        let more = length - text.chars().count();
        let run = |letter: char, count: usize| letter.to_string().repeat(count);
        *text = match rule.item {
            0 => text.chars().cycle().take(length).collect(),
            1 => run(first, more) + text,
            _ => run(first, more / 2) + text + &run(last, more / 2),
        };
    }
    step
}

fn recursion(_: &Index, rule: &Rule, mut draft: Draft) -> Option<Draft> {
    let step = seed(&draft).filter(|step| step.arguments.iter().all(|argument| argument.name.is_none()))?;
    let Action::Call(function) = step.action else { return None };
    let is_within = |length: usize, limit: i64| {
        let given = Value::Tuple(stretched(&step, rule, length).values().cloned().collect());
        let limit = Value::Int(limit);
        operated(Less, [&operated(Recursions, [&Value::Named(function), &given, &limit]), &limit])
    };
    // The seed itself may be turned away.
    draft.pop();
    draft.assume(&is_within(SEED, 100));
    draft.holds(&is_within(30, MOST_RECURSIONS))
}

fn output(_: &Index, rule: &Rule, draft: Draft) -> Option<Draft> {
    let step = seed(&draft)?;
    let size = |length: usize| operated(Length, [&Value::make(stretched(&step, rule, length))]);
    let bound = operated(Add, [&operated(Multiply, [&Value::Int(100), &size(8)]), &Value::Int(10_000)]);
    draft.holds(&operated(Less, [&size(16), &bound]))
}
