//! Inputs that a user would hardly pass. After shrinking, a case holds such a thing only if it needs it.

use ecg_evidence::{Action, Case, Passing, Shape, Step, Value};
use ecg_explore::Index;

fn has(case: &Case, test: impl Fn(&Value) -> bool) -> bool {
    case.base().values().any(|value| value.any(&test))
}

fn has_number(case: &Case, test: impl Fn(f64) -> bool) -> bool {
    has(case, |value| value.as_number().is_some_and(&test))
}

/// Small enough that no honest job on it takes seconds.
pub fn is_small(case: &Case) -> bool {
    let spells_much =
        |text: &str| text.split(|it: char| !it.is_ascii_digit()).any(|digits| digits.len() > 4 && digits.len() < 20);
    case.weight() < 500
        && !has_number(case, |number| number != 0.0 && !(0.01..=3000.0).contains(&number.abs()))
        && !has(case, |value| matches!(value, Value::Text(text) if spells_much(text)))
}

fn any_step(case: &Case, test: impl Fn(&Step) -> bool) -> bool {
    case.base().steps.iter().any(&test) || has(case, |value| matches!(value, Value::Make(step) if test(step)))
}

/// Why the case is far from ordinary, if it is.
pub fn oddity(index: &Index, case: &Case) -> Option<&'static str> {
    let unusual =
        |letter: char| letter.is_control() && !letter.is_whitespace() || letter.is_numeric() && !letter.is_ascii();
    let passes_code = |step: &Step| {
        (0..step.arguments.len()).any(|at| {
            let wanted = index
                .parameter(step, at)
                .is_some_and(|(_, it)| it.shapes.iter().any(|it| matches!(it.shape, Shape::Callback(_))));
            let is_supplied = |value: &Value| {
                matches!(value, Value::Code(_) | Value::Callback(_)) || index.catalog.callables.contains(value)
            };
            let value = &step.arguments[at].value;
            value.any(&is_supplied) || wanted && matches!(value, Value::Named(_) | Value::Make(_))
        })
    };
    // Made up from the few members that the code was seen to use.
    let is_made_up = |step: &Step| {
        let of_members =
            step.signature.is_some_and(|it| it.module() == "made") && step.arguments.iter().all(|it| it.name.is_some());
        of_members || matches!(step.action, Action::StandIn(_))
    };
    if has_number(case, |number| !number.is_finite()) {
        Some("it needs an infinity or a NaN")
    } else if has_number(case, |number| number.abs() > 1e11 || number != 0.0 && number.abs() < 1e-11) {
        Some("it needs an extreme number")
    } else if has(case, |value| matches!(value, Value::Text(text) if text.contains(unusual))) {
        Some("it needs a very unusual character")
    } else if any_step(case, passes_code) {
        Some("it needs a callable that ecg made up, which may not keep to what the target expects of it")
    } else if any_step(case, is_made_up) {
        Some("it needs an object that ecg made up, which may not keep to what the target expects of it")
    } else {
        None
    }
}

/// Why an error on this case is more likely the caller's fault than the target's, if it is.
pub fn carelessness(index: &Index, case: &Case) -> Option<&'static str> {
    let passes_none = |step: &Step| {
        let rest =
            index.signature_of(step).and_then(|it| it.parameters.iter().position(|it| it.passing == Passing::Rest));
        rest.is_some_and(|rest| step.arguments.iter().filter(|it| it.name.is_none()).count() <= rest)
    };
    if has_number(case, |number| number < 0.0) {
        Some("it needs a negative number, where a count or a size is probably meant")
    } else if case.base().steps.last().is_some_and(passes_none)
        && case.base().values().all(|it| matches!(it, Value::Result(_) | Value::Named(_)))
    {
        Some("it passes nothing to a target that takes any number of arguments")
    } else {
        None
    }
}
