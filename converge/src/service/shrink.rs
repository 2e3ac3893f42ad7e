//! Simpler sequences of requests: fewer steps, less arranged, then simpler values.

use ecg_evidence::{Action, Case, Check, Expectation, Sending, Step, Value};
use ecg_explore::{Index, simpler};
use ecg_lang::{Api, LangError};
use rustc_hash::FxHashSet;

use super::rig::{is_together, operation};
use crate::budget::Budget;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// For when each try costs a reset.
    Steps,
    Values,
}

/// Shrinks for as long as `keeps` finds that a candidate still does what the case does.
pub fn shrink(
    api: &dyn Api,
    mut case: Case,
    depth: Depth,
    budget: Budget,
    mut keeps: impl FnMut(&Case) -> Result<bool, LangError>,
) -> Result<Case, LangError> {
    let (index, mut tried) = (Index::new(api.catalog()), FxHashSet::default());
    let most = if depth == Depth::Steps { 12 } else { 250 };
    'smaller: loop {
        let values = std::iter::once_with(|| simpler_values(api, &index, &case)).take((depth == Depth::Values).into());
        let mut kept = None;
        for candidate in fewer_steps(&case).into_iter().chain(calmer(&case)).chain(values.flatten()) {
            if !budget.lasts() || tried.len() >= most {
                break;
            }
            if tried.insert(candidate.clone()) && keeps(&candidate)? {
                kept = Some(candidate);
                break;
            }
        }
        match kept {
            Some(smaller) => case = smaller,
            None => break 'smaller Ok(case),
        }
    }
}

/// The places of the steps that the check is about.
fn checked(case: &mut Case) -> Vec<&mut usize> {
    let Some(Action::Check(Check::Answers(expectation))) = case.steps.last_mut().map(|it| &mut it.action) else {
        return Vec::new();
    };
    use Expectation::*;
    match &mut **expectation {
        NoServerError(at) | Fits(at, _) | Succeeds(at) | Refused(at) | Gone(at) => vec![at],
        Same(first, second, _) => vec![first, second],
        Holds { variables, .. } => variables.iter_mut().map(|(_, at)| at).collect(),
    }
}

/// A race keeps all its runners, since fewer would show it less often.
fn without(case: &Case, at: usize) -> Option<Case> {
    let mut fewer = case.clone();
    let races = case.steps[at..].iter().take(2).any(is_together);
    if races || case.uses(at) || checked(&mut fewer).iter().any(|it| **it == at) {
        return None;
    }
    fewer.remove(at);
    checked(&mut fewer).into_iter().filter(|it| **it > at).for_each(|it| *it -= 1);
    Some(fewer)
}

fn fewer_steps(case: &Case) -> Vec<Case> {
    let places = (0..case.steps.len().saturating_sub(1)).rev();
    let bare = places.clone().fold(case.clone(), |case, at| without(&case, at).unwrap_or(case));
    [bare].into_iter().filter(|it| it != case).chain(places.filter_map(|at| without(case, at))).collect()
}

fn calmer(case: &Case) -> Vec<Case> {
    let calm = |drop: fn(&mut Sending)| {
        let mut calm = case.clone();
        calm.steps.iter_mut().filter_map(|it| it.twist.as_mut()?.sending.as_mut()).for_each(drop);
        calm
    };
    let all = [calm(|it| it.together = false), calm(|it| it.fault = None), calm(|it| it.restart = None)];
    all.into_iter().filter(|it| it != case).collect()
}

/// The parts that are not plain data.
fn picks(value: &Value) -> Vec<&Value> {
    let mut picks = Vec::new();
    value.walk(&mut |it| picks.extend(matches!(it, Value::Make(_) | Value::Result(_)).then_some(it)));
    picks
}

/// Picks stay picks, valid requests stay valid, and a repeated request stays the same as its first.
fn simpler_values(api: &dyn Api, index: &Index, case: &Case) -> Vec<Case> {
    let is_faithful = |(old, new): (&Step, &Step)| {
        let keeps_picks = new
            .arguments
            .iter()
            .all(|new| old.arguments.iter().any(|old| old.name == new.name && picks(&old.value) == picks(&new.value)));
        old == new || keeps_picks && (api.allows(new) || !api.allows(old))
    };
    let is_repeat =
        |a: &Step, b: &Step| operation(a).is_some() && (&a.action, &a.arguments) == (&b.action, &b.arguments);
    let spread = |mut simple: Case| {
        let changed: Vec<usize> = (0..case.steps.len()).filter(|at| simple.steps[*at] != case.steps[*at]).collect();
        for from in changed {
            for to in (0..case.steps.len()).filter(|to| is_repeat(&case.steps[from], &case.steps[*to])) {
                simple.steps[to].arguments = simple.steps[from].arguments.clone();
            }
        }
        simple
    };
    let all = simpler(index, case).into_iter().filter(|it| it.steps.len() == case.steps.len()).map(spread);
    all.filter(|it| it.weight() < case.weight() && case.steps.iter().zip(&it.steps).all(is_faithful)).collect()
}
