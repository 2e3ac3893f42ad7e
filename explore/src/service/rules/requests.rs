//! Reading and writing the steps of a sequence.

use ecg_evidence::{Action, Argument, Case, Check, Expectation, Name, Sending, Step, Symbol, Value};

pub fn operation(step: &Step) -> Option<Symbol> {
    if let Action::Call(symbol) = step.action { Some(symbol) } else { None }
}

pub fn method(step: &Step) -> &'static str {
    operation(step).and_then(Symbol::operation).map_or("", |(method, _)| method)
}

pub fn template(step: &Step) -> &'static str {
    operation(step).and_then(Symbol::operation).map_or("", |(_, path)| path)
}

pub fn is_write(step: &Step) -> bool {
    matches!(method(step), "POST" | "PUT" | "PATCH" | "DELETE")
}

pub fn sending(step: &Step) -> Sending {
    step.twist().sending.clone().unwrap_or_default()
}

/// The same request, sent in another way.
pub fn sent(step: &Step, change: impl FnOnce(&mut Sending)) -> Step {
    let (mut step, mut how) = (step.clone(), sending(step));
    change(&mut how);
    let mut twist = step.twist().clone();
    twist.sending = Some(how);
    step.set_twist(twist);
    step
}

pub fn sent_by(step: &Step, identity: Option<Name>) -> Step {
    sent(step, |it| it.identity = identity)
}

pub fn request(symbol: Symbol, arguments: Vec<Argument>, identity: Option<Name>) -> Step {
    sent_by(&Step { arguments, signature: Some(symbol), ..Step::new(Action::Call(symbol), []) }, identity)
}

pub fn path_arguments(step: &Step) -> Vec<Argument> {
    step.arguments.iter().filter(|it| it.name.is_some_and(|name| name.starts_with("path:"))).cloned().collect()
}

pub fn joined(before: &[Step], after: impl IntoIterator<Item = Step>) -> Case {
    Case { steps: before.iter().cloned().chain(after).collect() }
}

pub fn checked(case: &Case, expectation: Expectation) -> Case {
    joined(&case.steps, [Step::new(Action::Check(Check::Answers(Box::new(expectation))), [])])
}

/// The place of the earlier write that made the thing which the request at `at` names in its path, and the pointer
/// to that thing's id.
pub fn maker(case: &Case, at: usize) -> Option<(usize, &'static str)> {
    let arguments = path_arguments(case.steps.get(at)?);
    let picks = arguments.iter().filter_map(|it| it.value.as_pick());
    picks.filter(|(from, _)| case.steps.get(*from).is_some_and(is_write)).max()
}

/// Without the reads that nothing uses. The last step stays.
pub fn pruned(mut case: Case) -> Case {
    for at in (0..case.steps.len().saturating_sub(1)).rev() {
        if !is_write(&case.steps[at]) && !case.uses(at) {
            case.remove(at);
        }
    }
    case
}

/// Each plain value or pick in a request, under the name of its parameter or field.
pub fn slots(step: &mut Step) -> Vec<(String, &mut Value)> {
    fn gather<'a>(name: &str, value: &'a mut Value, found: &mut Vec<(String, &'a mut Value)>) {
        match value {
            Value::List(items) => items.iter_mut().for_each(|item| gather(name, item, found)),
            Value::Map(pairs) => {
                for (key, value) in pairs {
                    gather(if let Value::Text(key) = key { key } else { name }, value, found);
                }
            }
            _ => found.push((name.to_owned(), value)),
        }
    }
    let mut found = Vec::new();
    for argument in &mut step.arguments {
        let name = argument.name.map_or("", |it| it.as_str());
        gather(name.split_once(':').map_or(name, |(_, name)| name), &mut argument.value, &mut found);
    }
    found
}

/// The words of a name or a path in lower case, however they were joined.
pub fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in name.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if letter.is_alphanumeric() { letter } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

pub fn mentions(name: &str, any_of: &[&str]) -> bool {
    words(name).iter().any(|word| any_of.contains(&word.as_str()) || any_of.contains(&word.trim_end_matches('s')))
}

pub fn is_id(name: &str) -> bool {
    words(name).last().is_some_and(|word| matches!(word.as_str(), "id" | "uuid" | "sku" | "pk"))
}
