//! The doubts that a case raises by itself, before any other is run.

use ecg_evidence::{Action, Basis, Bug, Category, Failure, Oracle, Origin, Outcome, Symbol, Value};
use ecg_explore::{Footing, Index, carelessness, is_small, oddity};

use super::UNKNOWN_TYPES;

/// What can be told from the case alone.
pub(super) fn at_sight(index: &Index, bug: &Bug, footing: Option<Footing>) -> Option<&'static str> {
    let failure = bug.observation.failure().filter(|_| footing.is_none());
    let category = failure.map(|failure| failure.category);
    if let Some(oddity) = oddity(index, &bug.case).or_else(|| carelessness(index, &bug.case, category)) {
        Some(oddity)
    } else if index.is_backstage(&bug.case) {
        Some("it calls a helper that the package does not offer, whose own callers may never pass this")
    } else if let Some(doubt) = of_pair(index, bug).or_else(|| of_hang(index, bug)) {
        Some(doubt)
    } else if footing == Some(Footing::Customary) {
        Some("much code does this by design, and the docs do not say")
    } else if has_unknown_types(index, bug, category) {
        Some(UNKNOWN_TYPES)
    } else if category == Some(Category::Type) && calls_what_it_read(bug) {
        Some("it takes a function from an object, and calls it without that object")
    } else if failure.is_some_and(|failure| lacks_a_field(bug, failure)) {
        Some("it passes a map without a key that the code counts on")
    } else if category == Some(Category::Recursion) && (!is_small(&bug.case) || asks_for_depth(bug)) {
        Some("the input is beyond what the runtime can hold")
    } else if failure.is_some_and(|failure| failure.origin == Origin::Dependency) {
        Some("a library turns the value away on purpose")
    } else {
        None
    }
}

fn calls_what_it_read(bug: &Bug) -> bool {
    let steps = &bug.case.steps;
    let callee = steps.last().filter(|last| last.action == Action::Invoke).and_then(|last| last.values().next());
    matches!(callee, Some(Value::Result(at)) if matches!(steps[*at].action, Action::Read(_)))
}

/// Honest recursion goes about as deep as its number.
fn asks_for_depth(bug: &Bug) -> bool {
    bug.case.values().any(|value| value.any(&|it| it.as_number().is_some_and(|number| number.abs() > 100.0)))
}

/// Many pairs are not meant to be exact.
fn of_pair(index: &Index, bug: &Bug) -> Option<&'static str> {
    let rule = bug.case.derivation().filter(|_| bug.cause.oracle == Oracle::RoundTrip)?.rule;
    let base = bug.case.base();
    let given = base.steps.last()?.values().next();
    let first_result = match bug.observation.outcomes.get(base.steps.len() - 1) {
        Some(Outcome::Returned(value)) => Some(value),
        _ => None,
    };
    let is_number = |value: &Value| value.as_number().is_some();
    let is_rereading = rule.name.as_str() == "write-back";
    let (is_rounded, differs) = match bug.observation.end() {
        Outcome::Broken(values) => (values.iter().all(is_number), true),
        _ => (is_rereading && first_result.is_some_and(is_number), false),
    };
    let is_scrap =
        matches!(given, Some(Value::Text(text)) if text.trim() != text || !text.contains(char::is_alphanumeric));
    let keeps_escapes = index.signature(rule.about).filter(|_| rule.partner.is_some()).is_some_and(|writer| {
        let keeps = |name: &str| ["keep", "preserve"].iter().any(|word| name.starts_with(word));
        writer.doc.contains("already") || writer.parameters.iter().any(|it| keeps(&it.name))
    });
    if is_rounded {
        Some("a number that is written for people is often rounded or reworded by design")
    } else if is_rereading && differs && is_scrap {
        Some("a lenient reader takes this scrap of text, and the writer tidies it")
    } else if keeps_escapes && given.is_some() && given == first_result {
        Some("the writer means to leave alone what is written already")
    } else {
        None
    }
}

/// Callables that are built from each other make a program, and a program may loop. So may a step backwards.
fn of_hang(index: &Index, bug: &Bug) -> Option<&'static str> {
    let invokes = |member: &Symbol| index.signature(*member).is_some_and(|it| it.action == Action::Invoke);
    let is_callable = |outcome: &&Outcome| match outcome {
        Outcome::Returned(Value::Object(it)) => index.class(it.class).is_some_and(|it| it.members.iter().any(invokes)),
        _ => false,
    };
    let is_program = bug.observation.outcomes.iter().filter(is_callable).count() > 1;
    let goes_back = bug.case.values().any(|value| value.as_number().is_some_and(|number| number < 0.0));
    (bug.cause.oracle == Oracle::Hang && (is_program || goes_back))
        .then_some("it needs a negative number or callables built from each other, which may describe a loop")
}

fn has_unknown_types(index: &Index, bug: &Bug, category: Option<Category>) -> bool {
    match category {
        _ if bug.case.derivation().is_some() => index.defies_what_is_known(&bug.case),
        // Plain data from outside is what pollutes.
        _ if bug.basis != Basis::Guessed || bug.cause.oracle == Oracle::Pollution => false,
        Some(Category::Lookup | Category::Arithmetic) => !index.suggests_its_types(&bug.case),
        // Bytes often come where text is wanted.
        Some(Category::Value) => {
            index.defies_what_is_known(&bug.case)
                && !bug.case.values().any(|value| value.any(&|it| matches!(it, Value::Bytes(_))))
        }
        _ => category == Some(Category::Type) || bug.cause.oracle != Oracle::Crash,
    }
}

fn lacks_a_field(bug: &Bug, failure: &Failure) -> bool {
    let key = failure.message.trim_matches(['\'', '"']);
    let is_written_there =
        key.len() + 2 == failure.message.len() && failure.frames.last().is_some_and(|it| it.statement.contains(key));
    failure.category == Category::Lookup
        && is_written_there
        && bug.case.values().any(|value| value.any(&|it| matches!(it, Value::Map(_))))
}
