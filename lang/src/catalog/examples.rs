//! From the calls that an example makes to cases.

use std::collections::{BTreeSet, HashMap};

use ecg_evidence::{Action, Case, Step, Value};

const MOST_STEPS: usize = 10;
pub const MOST_FOR_SIGNATURE: usize = 40;
pub const HEAVIEST: u64 = 12_000;

/// One thing that an example did. A `Value::Result` among its arguments is the result of an earlier event.
pub struct Traced {
    pub step: Step,
    /// Earlier events that changed its arguments.
    pub after: Vec<usize>,
}

/// An event with all that it rests on. What is built for one use, and never changed, goes where it is used.
pub fn case_for(last: usize, events: &[Traced]) -> Option<Case> {
    let mut needed = BTreeSet::from([last]);
    let mut uses = HashMap::<usize, usize>::new();
    let mut pending = vec![last];
    while let Some(index) = pending.pop() {
        let mut earlier = events[index].after.clone();
        for argument in &events[index].step.arguments {
            argument.value.walk(&mut |value| {
                if let Value::Result(source) = value {
                    *uses.entry(*source).or_default() += 1;
                    earlier.push(*source);
                }
            });
        }
        pending.extend(earlier.into_iter().filter(|source| needed.insert(*source)));
        if needed.len() > 4 * MOST_STEPS {
            return None;
        }
    }
    let mut case = Case::default();
    let mut placed = HashMap::<usize, Value>::new();
    for index in needed {
        let mut step = events[index].step.clone();
        step.arguments.iter_mut().for_each(|argument| substitute(&mut argument.value, &placed));
        let is_receiver = |user: &Step| {
            !matches!(user.action, Action::Call(_))
                && user.arguments.first().is_some_and(|first| first.value == Value::Result(index))
        };
        let is_nested = index != last && uses.get(&index) == Some(&1) && matches!(step.action, Action::Call(_));
        if is_nested && (step.signature.is_none() || !is_receiver(&events[last].step)) {
            placed.insert(index, Value::make(step));
        } else {
            placed.insert(index, Value::Result(case.steps.len()));
            case.steps.push(step);
        }
    }
    (case.steps.len() <= MOST_STEPS).then_some(case)
}

fn substitute(value: &mut Value, placed: &HashMap<usize, Value>) {
    match value {
        Value::Result(index) => *value = placed[index].clone(),
        _ => value.children_mut().into_iter().for_each(|child| substitute(child, placed)),
    }
}
