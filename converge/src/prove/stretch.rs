//! Long texts that repeat a short piece. A pattern that backtracks is slow only on those.

use ecg_evidence::{Action, Case, Operation, Outcome, Step, Value};
use ecg_explore::{Finding, pattern_samples};
use ecg_lang::LangError;
use rustc_hash::FxHashSet;

use super::pair::Pair;
use crate::budget::Budget;

const LONGEST_PIECE: usize = 8;
/// In characters. A shorter run reads well enough as it is.
const SHORTEST_RUN: usize = 24;
/// Enough for exponential, cubic and quadratic work to pass a deadline.
const LENGTHS: [usize; 3] = [64, 2000, 20_000];
const MOST_STRETCHED: usize = 600;

/// A text as what comes before its longest run, the piece, how often it comes, and the rest.
fn run_in(text: &str) -> Option<(String, String, usize, String)> {
    let letters: Vec<char> = text.chars().collect();
    let (mut start, mut period, mut count) = (0, 0, 0);
    for size in 1..=LONGEST_PIECE {
        let mut from = 0;
        for at in size..letters.len() {
            if letters[at] != letters[at - size] {
                from = at + 1 - size;
            } else if (at + 1 - from) / size * size > period * count {
                (start, period, count) = (from, size, (at + 1 - from) / size);
            }
        }
    }
    let end = start + period * count;
    let part = |from: usize, to: usize| String::from_iter(&letters[from..to]);
    (end - start >= SHORTEST_RUN)
        .then(|| (part(0, start), part(start, start + period), count, part(end, letters.len())))
}

fn with_runs(case: &Case, change: impl Fn(String, String, usize, String) -> Value) -> Case {
    let mut case = case.clone();
    for value in case.values_mut() {
        value.walk_mut(&mut |value| {
            if let Value::Text(text) = value
                && let Some((head, piece, count, tail)) = run_in(text)
            {
                *value = change(head, piece, count, tail);
            }
        });
    }
    case
}

/// The case with its runs twice as long, if it has any.
pub fn doubled(case: &Case) -> Option<Case> {
    let longer = with_runs(case, |head, piece, count, tail| Value::Text(head + &piece.repeat(2 * count) + &tail));
    (longer != *case).then_some(longer)
}

/// The case with its runs written as products, as a person would.
pub fn folded(case: &Case) -> Case {
    let operated = |operation, a, b| Value::make(Step::new(Action::Operate(operation), [a, b]));
    with_runs(case, |head, piece, count, tail| {
        let mut value = operated(Operation::Multiply, Value::Text(piece), Value::Int(count as i64));
        if !head.is_empty() {
            value = operated(Operation::Add, Value::Text(head), value);
        }
        if tail.is_empty() { value } else { operated(Operation::Add, value, Value::Text(tail)) }
    })
}

/// Texts that nearly match the patterns which the fix replaced, each cut short after a piece that repeats.
fn near_misses(patterns: &[&String], seed: u64) -> Vec<(String, String)> {
    let mut misses = Vec::new();
    for sample in pattern_samples(patterns, 8, seed) {
        let letters: Vec<char> = sample.chars().take(40).collect();
        for (at, size) in (0..letters.len()).flat_map(|at| [(at, 1), (at, 2)]) {
            let piece = letters.get(at..at + size).map(String::from_iter);
            misses.extend(piece.map(|piece| (String::from_iter(&letters[..at]), piece)));
        }
    }
    misses.sort_by_key(|(head, piece)| (piece.len(), head.len()));
    let mut seen = FxHashSet::default();
    misses.retain(|miss| seen.insert(miss.clone()));
    misses.truncate(MOST_STRETCHED);
    misses
}

/// Cases that stall the old side, if the fix changed a pattern.
pub fn stalling(pair: &mut Pair, corpus: &[Case], budget: Budget) -> Result<Vec<Finding>, LangError> {
    let index = pair.before.index;
    let kept = &pair.now.index.catalog.patterns;
    let replaced: Vec<&String> = index.catalog.patterns.iter().filter(|it| !kept.contains(it)).collect();
    let text_in = |case: &Case| case.steps.last()?.values().position(|it| matches!(it, Value::Text(_)));
    let mut hosts: Vec<&Case> = corpus.iter().filter(|case| text_in(case).is_some()).collect();
    hosts.sort_by_key(|case| (index.target_of(case), case.weight()));
    hosts.dedup_by_key(|case| index.target_of(case));
    hosts.sort_by_key(|case| case.weight());
    let misses = near_misses(&replaced, pair.before.seed);
    let mut findings = Vec::new();
    for length in LENGTHS {
        for (head, piece) in misses.iter().take_while(|_| budget.lasts()) {
            let stretched = |host: &&Case| {
                let mut case = (*host).clone();
                let text = format!("{head}{}!", piece.repeat(length / piece.len()));
                case.steps.last_mut()?.arguments[text_in(host)?].value = Value::Text(text);
                Some(case)
            };
            let cases: Vec<Case> = hosts.iter().take(8).filter_map(stretched).collect();
            let found = pair.findings(&cases, false, budget)?;
            findings.extend(found.into_iter().filter(|it| *it.observation.end() == Outcome::Stalled));
            if findings.len() >= 2 {
                return Ok(findings);
            }
        }
    }
    Ok(findings)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_longest_run_is_found_with_its_shortest_piece() {
        let text = format!("aa-{}é!", "é\n".repeat(20));
        assert_eq!(super::run_in(&text), Some(("aa-".to_owned(), "é\n".to_owned(), 20, "é!".to_owned())));
        assert_eq!(super::run_in("the quick brown fox jumps over the lazy dog"), None);
    }
}
