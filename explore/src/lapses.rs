//! Judges a case that returned, but showed a lapse.

use ecg_evidence::{Basis, Case, Cause, Lapse, Observation, Value};

use crate::{Breach, Index, Judgement};

pub fn judge(index: &Index, case: &Case, observation: &Observation) -> Option<Judgement> {
    let lapse = observation.lapse()?;
    let case = Case { steps: case.steps.iter().take(observation.outcomes.len()).cloned().collect() };
    let error = match lapse {
        Lapse::Nonsense(word) if observation.returned().is_none() || is_excused(index, &case, word) => return None,
        Lapse::Nonsense(what) | Lapse::Unhandled(what) => what.clone(),
        // What is changed, and how, is the input's choice.
        Lapse::Polluted(_) | Lapse::Unsettled | Lapse::Leaked => String::new(),
    };
    let Some(subject) = case.subject() else { return Some(Judgement::Noise) };
    let cause = Cause { oracle: lapse.oracle(), function: subject.to_string(), statement: String::new(), error };
    Some(Judgement::Breach(Box::new(Breach { cause, case, site: None })))
}

/// Such a result is owed to inputs of a guessed type, and is how many readers of text say no.
fn is_excused(index: &Index, case: &Case, word: &str) -> bool {
    let is_documented = case.steps.iter().filter_map(|step| index.signature_of(step)).any(|it| it.doc.contains(word));
    let has = |test: &dyn Fn(&Value) -> bool| case.values().any(|value| value.any(&test));
    let is_a_number = word.parse::<f64>().is_ok();
    index.basis(case).is_none_or(|basis| basis == Basis::Guessed)
        || is_documented
        || has(&|it| matches!(it, Value::Null | Value::Callback(_) | Value::Code(_)))
        || has(&|it| it.as_number().is_some_and(|number| number.is_nan() || number.abs() > 1e15))
        || is_a_number && has(&|it| matches!(it, Value::Text(_))) && !has(&|it| it.as_number().is_some())
}
