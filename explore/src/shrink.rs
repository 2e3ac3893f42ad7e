//! Simpler forms of a case. [`Case::weight`] says what is simpler.

use std::ops::Range;

use ecg_evidence::{Action, Case, Derivation, Step, Value};
use num_bigint::BigInt;
use num_traits::Signed;
use rustc_hash::FxHashSet;

use crate::generate::tidy;
use crate::{Index, rules};

const BATCH: usize = 48;

/// Every value in a case, parents first.
pub(crate) fn nodes(case: &Case) -> Vec<&Value> {
    let mut nodes = Vec::new();
    case.values().for_each(|value| value.walk(&mut |node| nodes.push(node)));
    nodes
}

/// Whether its tables' cells are still of their columns' elements.
pub(crate) fn is_sound(case: &Case) -> bool {
    !case.values().any(|value| value.any(&|it| it.as_table().is_some_and(|it| !it.is_sound())))
}

/// The case with another value in place of one of its `nodes`.
pub(crate) fn replaced(case: &Case, at: usize, new: Value) -> Case {
    let (mut case, mut new, mut count) = (case.clone(), Some(new), 0);
    for value in case.values_mut() {
        value.walk_mut(&mut |node| {
            if count == at {
                *node = new.take().unwrap_or(Value::Null);
            }
            count += 1;
        });
    }
    case
}

/// Shrinks for as long as `first_kept` names a candidate that still does what the case does.
pub fn shrink<E>(
    index: &Index,
    mut case: Case,
    mut go_on: impl FnMut() -> bool,
    mut first_kept: impl FnMut(&[Case]) -> Result<Option<usize>, E>,
) -> Result<Case, E> {
    let mut tried = FxHashSet::default();
    'smaller: loop {
        let candidates: Vec<Case> = simpler(index, &case).into_iter().filter(|it| !tried.contains(it)).collect();
        for batch in candidates.chunks(BATCH) {
            if !go_on() {
                break;
            }
            let kept = first_kept(batch)?;
            tried.extend(batch[..kept.unwrap_or(batch.len())].iter().cloned());
            if let Some(kept) = kept {
                case = batch[kept].clone();
                continue 'smaller;
            }
        }
        return Ok(case);
    }
}

/// Lighter cases that differ in one way and whose inputs are known at least as firmly, the lightest first.
pub fn simpler(index: &Index, case: &Case) -> Vec<Case> {
    let Some(Derivation { rule, base, .. }) = case.derivation() else { return simpler_bases(index, case) };
    let mut cases = rules::simpler(index, rule, base);
    cases.retain(|it| it.weight() < case.weight());
    cases.extend(simpler_bases(index, base).iter().filter_map(|base| rules::derive(index, rule, base)));
    cases.sort_by_key(Case::weight);
    cases
}

fn simpler_bases(index: &Index, case: &Case) -> Vec<Case> {
    let mut cases = Vec::new();
    for (at, step) in case.steps.iter().enumerate() {
        let mut without = case.clone();
        if at + 1 < case.steps.len() {
            // A step that gave an object of its receiver's kind can be bridged.
            if let Some(Value::Result(receiver)) = step.values().next() {
                without.renumber(|used| if used == at { *receiver } else { used });
            }
            if !without.uses(at) {
                without.remove(at);
                cases.push(without);
            }
        }
        for fewer in fewer_arguments(index, step) {
            cases.push(case.clone());
            cases.last_mut().expect("just pushed").steps[at] = fewer;
        }
    }
    let all = nodes(case);
    // The cells of large tables wait until rows and columns have gone.
    let is_large = all.len() > 40 && all.iter().any(|it| it.as_table().is_some_and(|it| it.rows() > 4));
    let is_due = |(_, node): &(usize, &&Value)| {
        !is_large || node.has_table() || case.values().any(|it| std::ptr::eq(it, **node))
    };
    for (at, node) in all.iter().enumerate().filter(is_due).take(120) {
        let repeated = all.iter().filter(|other| *other == node).count() > 1 && !all[..at].contains(node);
        for value in simpler_values(index, node) {
            // Equal values often have to stay equal.
            if repeated {
                let mut together = case.clone();
                together.values_mut().for_each(|it| replace_all(it, node, &value));
                cases.push(together);
            }
            cases.push(replaced(case, at, value));
        }
    }
    crate::outside::simplify(index, case, &mut cases);
    cases.extend(crate::tables::simpler_together(case));
    crate::conversation::shorten(index, case, &mut cases);
    crate::scenario::simplify(index, case, &mut cases);
    let (weight, basis) = (case.weight(), index.basis(case));
    let misfits = index.misfits(case).len();
    let is_firm = |it: &Case| {
        (basis.is_none() || index.basis(it).is_some_and(|it| Some(it) <= basis)) && index.misfits(it).len() <= misfits
    };
    let is_tidy = |it: &Case| {
        !it.values()
            .any(|value| value.any(&|it| matches!(it, Value::Set(_) | Value::Map(_)) && tidy(it.clone()) != *it))
    };
    let mut weighed: Vec<(u64, Case)> =
        cases.into_iter().map(|it| (it.weight(), it)).filter(|it| it.0 < weight).collect();
    let agrees = crate::tables::oddity(case).is_none();
    weighed.retain(|(_, it)| {
        is_sound(it) && is_firm(it) && is_tidy(it) && (!agrees || crate::tables::oddity(it).is_none())
    });
    weighed.sort_by_key(|(weight, _)| *weight);
    weighed.dedup();
    weighed.into_iter().map(|(_, it)| it).collect()
}

fn replace_all(value: &mut Value, old: &Value, new: &Value) {
    if value == old {
        *value = new.clone();
    } else {
        value.children_mut().into_iter().for_each(|child| replace_all(child, old, new));
    }
}

fn fewer_arguments(index: &Index, step: &Step) -> Vec<Step> {
    let optional = |at: &usize| match index.parameter(step, *at) {
        Some((place, parameter)) => {
            let next = (at + 1 < step.arguments.len() && step.arguments[at + 1].name.is_none())
                .then(|| index.parameter(step, at + 1));
            !parameter.required && next.flatten().is_none_or(|(next, _)| next == place)
        }
        None => step.action == Action::Invoke && *at > 0,
    };
    let without = |at: usize| {
        let mut fewer = step.clone();
        fewer.arguments.remove(at);
        fewer
    };
    (0..step.arguments.len()).filter(optional).map(without).collect()
}

/// Stretches to cut from a sequence: all of it, then halves, quarters and so on.
fn cuts(length: usize) -> Vec<Range<usize>> {
    let (mut cuts, mut size) = (Vec::new(), length);
    while size > 0 && cuts.len() < 100 {
        let stride = if length <= 24 { 1 } else { size };
        cuts.extend((0..=length - size).step_by(stride).map(|start| start..start + size));
        size = if size > 4 { size / 2 } else { size - 1 };
    }
    cuts
}

pub(crate) fn cut<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    cuts(items.len()).into_iter().map(|range| [&items[..range.start], &items[range.end..]].concat())
}

fn simpler_integers(number: &BigInt) -> Vec<Value> {
    let mut numbers: Vec<BigInt> = [0, 1, 2, 3, -1, 10, 100, 1000].map(BigInt::from).into();
    let scale = BigInt::from(10).pow(number.abs().to_string().len() as u32 - 1);
    numbers.extend([number.abs(), number / &scale * &scale, &scale * number.signum(), number / 1000, number / 10]);
    numbers.extend((1..=number.bits().min(12)).map(|shift| number - (number >> shift)));
    numbers.push(number - number.signum());
    numbers.into_iter().map(Value::integer).collect()
}

fn simpler_texts(text: &str) -> Vec<String> {
    let letters: Vec<char> = text.chars().collect();
    let mut texts: Vec<String> = ["a", "1"].map(String::from).into();
    texts.extend(cut(&letters).map(String::from_iter));
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let words: Vec<&str> = text.split_inclusive(|letter: char| !letter.is_alphanumeric()).collect();
    for parts in [&lines, &words].into_iter().filter(|parts| parts.len() > 1) {
        texts.extend(cut(parts).take(40).map(|parts| parts.concat()));
    }
    for (at, word) in words.iter().enumerate().take(30) {
        let rest = word.trim_start_matches(char::is_alphanumeric);
        let plain = if word.starts_with(|letter: char| letter.is_ascii_digit()) { "1" } else { "a" };
        texts.push([&words[..at].concat(), plain, rest, &words[at + 1..].concat()].concat());
    }
    texts.push(text.to_lowercase());
    for (at, letter) in letters
        .iter()
        .enumerate()
        .filter(|(_, letter)| !letter.is_ascii_lowercase() && !letter.is_ascii_digit())
        .take(24)
    {
        for plain in if letter.is_ascii() { &['a', ' '][..] } else { &['a', '1', ' ', 'é'] } {
            texts.push(letters[..at].iter().chain([plain]).chain(&letters[at + 1..]).collect());
        }
    }
    texts
}

fn simpler_values(index: &Index, value: &Value) -> Vec<Value> {
    let mut values: Vec<Value> = match value {
        Value::Bool(_) => vec![Value::Bool(false)],
        Value::Int(_) | Value::Big(_) => value.as_integer().iter().flat_map(simpler_integers).collect(),
        Value::Float(real) => {
            let rounded = (0..4).filter_map(|digits| format!("{:.digits$e}", real.0).parse().ok());
            let near =
                [0.0, 1.0, 0.5, 1.5, -1.0, real.0.abs(), real.0.trunc(), real.0 / 1e3, real.0 / 1e30, real.0 * 1e30];
            near.into_iter().chain(rounded).map(Value::float).collect()
        }
        Value::Text(text) => simpler_texts(text).into_iter().map(Value::Text).collect(),
        Value::Bytes(bytes) => cut(bytes).chain([b"a".to_vec(), vec![0xe9]]).map(Value::Bytes).collect(),
        Value::List(items) => cut(items).map(Value::List).collect(),
        Value::Tuple(items) => cut(items).map(Value::Tuple).chain([Value::List(items.clone())]).collect(),
        Value::Set(items) => cut(items).map(Value::Set).chain([Value::List(items.clone())]).collect(),
        Value::Map(pairs) => cut(pairs).map(Value::Map).collect(),
        Value::Make(step) => fewer_arguments(index, step).into_iter().map(Value::make).collect(),
        Value::Callback(_) | Value::Code(_) => index.catalog.callables.iter().take(3).cloned().collect(),
        Value::Null | Value::Named(_) | Value::Result(_) | Value::Object(_) => return Vec::new(),
        Value::Table(table) => crate::tables::simpler(table),
    };
    // Where the type makes no difference, a plain value says so.
    if value.weight() > 12 {
        values.extend([Value::Int(1), Value::text("a")]);
        values.extend(value.children().into_iter().take(4).cloned());
    }
    let weight = value.weight();
    values.retain(|simpler| simpler.weight() < weight);
    values
}
