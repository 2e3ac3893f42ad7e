//! What real data looks like on a bad day.

use ecg_evidence::{Step, Value};

const MOST_VARIANTS: usize = 150;

/// The step with one thing wrong, in each way and at each place.
pub fn variants(step: &Step) -> Vec<Step> {
    let mut all = Vec::new();
    for (at, argument) in step.arguments.iter().enumerate() {
        for value in soiled(&argument.value, &mut (MOST_VARIANTS / step.arguments.len())) {
            let mut variant = step.clone();
            variant.arguments[at].value = value;
            all.push(variant);
        }
    }
    all
}

fn soiled(value: &Value, room: &mut usize) -> Vec<Value> {
    let mut values = match value {
        Value::Text(text) => {
            let texts = [String::new(), format!(" {text} "), text.to_uppercase(), format!("{text}é")];
            let half = text.chars().take(text.chars().count() / 2).collect();
            texts.into_iter().chain([half]).map(Value::Text).collect()
        }
        Value::Int(number) => vec![Value::Int(0), Value::Int(number.saturating_neg()), Value::text(number.to_string())],
        Value::Float(number) => vec![Value::float(0.0), Value::float(-number.0), Value::text(number.0.to_string())],
        Value::Bool(flag) => vec![Value::Bool(!flag)],
        Value::List(items) => {
            vec![Value::List(Vec::new()), Value::List(items.iter().chain(items.first()).cloned().collect())]
        }
        Value::Map(pairs) => {
            (0..pairs.len().min(*room)).map(|at| Value::Map([&pairs[..at], &pairs[at + 1..]].concat())).collect()
        }
        _ => return Vec::new(),
    };
    values.push(Value::Null);
    values.retain(|other| other != value);
    values.truncate(*room);
    *room -= values.len();
    // The values of a map, and the first item of a list.
    let inside = value.children().into_iter().enumerate();
    for (at, child) in inside.filter(|(at, _)| if let Value::Map(_) = value { at % 2 == 1 } else { *at == 0 }) {
        for other in soiled(child, room) {
            let mut whole = value.clone();
            *whole.children_mut()[at] = other;
            values.push(whole);
        }
    }
    values
}
