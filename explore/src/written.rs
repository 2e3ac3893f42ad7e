//! Judges a case of a rule that a user wrote.

use ecg_evidence::{Case, Category, Cause, Failure, Frame, Observation, Oracle, Outcome, Symbol, Value};

use crate::oracle::crash;
use crate::scenario::surroundings;
use crate::{Breach, Index, Judgement};

/// `None` if the case is not one of a rule, or there is nothing special in how it ended.
pub fn judge(index: &Index, case: &Case, observation: &Observation) -> Option<Judgement> {
    let rule = case.subject().filter(|subject| index.catalog.properties.contains(subject))?;
    if case.invariant().is_some() {
        return Some(match observation.end() {
            Outcome::Returned(_) => Judgement::Fine,
            Outcome::Raised(failure) => broken(index, rule, case, observation.outcomes.len() - 1, failure),
            _ => Judgement::Noise,
        });
    }
    let failure = observation.failure()?;
    Some(match assertion(index, rule, failure) {
        Some(site) => breach(Oracle::Property, rule, site.statement.clone(), case.clone(), failure),
        // An input that the project turns away says nothing of the rule.
        None => match crash(index, case.clone(), failure) {
            Judgement::Expected(_) => Judgement::Noise,
            other => other,
        },
    })
}

/// The assertion that failed, if it is in the rule's own file.
fn assertion<'f>(index: &Index, rule: Symbol, failure: &'f Failure) -> Option<&'f Frame> {
    let home = index.signature(rule)?.location.as_ref()?;
    failure.frames.last().filter(|frame| frame.location.path == home.path && failure.category == Category::Assertion)
}

fn breach(oracle: Oracle, rule: Symbol, statement: String, case: Case, failure: &Failure) -> Judgement {
    let cause = Cause { oracle, function: rule.to_string(), statement, error: failure.class.name().to_owned() };
    Judgement::Breach(Box::new(Breach { cause, case, site: failure.frames.last().cloned() }))
}

/// The invariant failed after `ran` steps.
fn broken(index: &Index, rule: Symbol, case: &Case, ran: usize, failure: &Failure) -> Judgement {
    let mut case = case.clone();
    if ran == 0 || ran >= case.steps.len() {
        return Judgement::Noise;
    }
    case.steps.drain(ran..case.steps.len() - 1);
    // An object that was handed a broken state is its caller's fault.
    let is_loaded = |value: &Value| {
        value.as_number().is_some_and(|number| number <= 0.0)
            || !matches!(value, Value::Make(_)) && !value.children().is_empty()
    };
    let is_given = surroundings(index, &case).is_record || case.values().any(|value| value.any(&is_loaded));
    // A lookup that fails in an invariant is as much a break as an assertion that does.
    let is_break = assertion(index, rule, failure).is_some() || failure.category == Category::Lookup;
    if !is_break || ran == 1 && is_given {
        return Judgement::Noise;
    }
    breach(Oracle::Invariant, rule, occasion(&case), case, failure)
}

/// When the invariant broke, in words that hold none of the case's values. The worker has made sure that each kind
/// of twist in the case is needed.
fn occasion(case: &Case) -> String {
    let twists = || case.steps.iter().map(|step| step.twist());
    let member = case.steps[case.steps.len() - 2].signature.map_or("", Symbol::path);
    if twists().any(|twist| twist.overlap.is_some()) {
        "when calls overlap".to_owned()
    } else if let Some(fault) = twists().find_map(|twist| twist.fault.as_ref()) {
        format!("when `{}` fails", fault.path.iter().map(|name| name.as_str()).collect::<Vec<_>>().join("."))
    } else if twists().any(|twist| twist.wait > 0) {
        format!("after `{member}`, once time has passed")
    } else {
        format!("after `{member}`")
    }
}
