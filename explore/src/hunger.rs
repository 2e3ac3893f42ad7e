//! Tells a case that may hang from one that only has much to do.

use ecg_evidence::{Action, Basis, Case, Operation, Step, Value};

use crate::Index;
use crate::rules::stores::{is_store, walks_keys};
use crate::rules::words;

const ENDS: &[&str] = &["stop", "end", "until", "limit", "count", "last"];

/// An endless iterator is a hang only if the call that made it gave it an end.
pub fn has_an_end(index: &Index, case: &Case) -> bool {
    let is_end = |step: &Step, at: usize| {
        let named = index
            .parameter(step, at)
            .is_some_and(|(_, it)| words(&it.name).iter().any(|word| ENDS.contains(&word.as_str())));
        named && matches!(step.arguments[at].value, Value::Int(0..) | Value::Float(_) | Value::Make(_))
    };
    // A walk over what a store holds has the store's end.
    let mut members = case.steps.iter().filter_map(|step| index.signature_of(step));
    if members.any(|it| walks_keys(it.symbol.name()) && it.owner.is_some_and(|it| is_store(index, it))) {
        return true;
    }
    let call = case.steps.iter().rev().find(|step| step.action != Action::Operate(Operation::Iterate));
    call.is_some_and(|call| (0..call.arguments.len()).any(|at| is_end(call, at)))
}

pub fn is_only_text(case: &Case) -> bool {
    let has = |test: fn(&Value) -> bool| case.values().any(|value| value.any(&test));
    has(|value| matches!(value, Value::Text(text) if text.len() > 16))
        && !has(|value| value.as_table().is_some() || value.as_number().is_some_and(|it| it.abs() > 16.0))
}

/// The case, and then all that its iterator gives.
pub fn consumed(case: &Case) -> Case {
    let mut case = case.clone();
    case.steps.push(Step::new(Action::Operate(Operation::Iterate), [Value::Result(case.steps.len() - 1)]));
    case
}

/// Lower is more likely a hang. Equal arguments count once, since the stretch between them is no work.
pub fn innocence(index: &Index, case: &Case) -> (bool, u64) {
    let values: Vec<&Value> = case.values().collect();
    let distinct = values.iter().enumerate().filter(|(at, value)| !values[..*at].contains(value));
    (index.basis(case).is_none_or(|basis| basis == Basis::Guessed), distinct.map(|(_, value)| 6 + value.weight()).sum())
}
