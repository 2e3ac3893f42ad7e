//! Whether a test depends on what ran before it, and on which test.

use std::sync::{Arc, Mutex};

use ecg_lang::{LangError, TestEnd};

use super::runs::{Ends, Order, Runs};
use super::{Judgement, Standing, TestVerdict, report, steady};
use crate::bisect;
use crate::jobs::lock;

/// The reverse order puts every pair both ways round. These get past a test that cleans up between the two.
const SHUFFLES: u64 = 3;
const ALONE_AT_A_TIME: usize = 16;

/// `tests` are in the suite's own order, in which they ended as `own` says.
pub fn judge(runs: &Runs, tests: &[usize], own: &Arc<Ends>, standings: &mut [Standing]) -> Result<(), LangError> {
    let mut orders = vec![tests.iter().rev().copied().collect::<Vec<_>>()];
    for shuffle in 0..SHUFFLES {
        let mut order = tests.to_vec();
        let key = |test: &usize| format!("{} {shuffle} {test}", runs.lab.settings.seed);
        order.sort_by_cached_key(|test| *blake3::hash(key(test).as_bytes()).as_bytes());
        orders.push(order);
    }
    let is_due = |it: &Standing| {
        it.obstacle.is_none() && it.judgement.as_ref().is_none_or(|it| it.verdict == TestVerdict::Fails)
    };
    let due: Vec<usize> =
        tests.iter().copied().filter(|test| standings[*test].is_subject && is_due(&standings[*test])).collect();
    let together = orders.iter().map(|order| Order::Together(order));
    let plan: Vec<Order> = together.chain(due.chunks(ALONE_AT_A_TIME).map(Order::Apart)).collect();
    let ends = runs.each(&plan, |order| runs.at_home(*order)).into_iter().collect::<Result<Vec<_>, _>>()?;
    let (together, alone) = ends.split_at(orders.len());
    let seen: Vec<(&[usize], &Arc<Ends>)> =
        [(tests, own)].into_iter().chain(orders.iter().map(Vec::as_slice).zip(together)).collect();

    let known = Mutex::default();
    let explained = runs.each(&due, |&test| {
        let failure_alone = alone.iter().find_map(|ends| ends.failure(test));
        let differs =
            |ends: &Ends| if failure_alone.is_some() { ends.passes(test) } else { ends.failure(test).is_some() };
        let Some((order, ends)) = seen.iter().find(|(_, ends)| differs(ends)) else { return Ok(None) };
        let end = failure_alone.or(ends.failure(test)).expect("one of the two failed");
        let before = &order[..order.iter().position(|it| *it == test).unwrap_or(0)];
        let Some(culprits) = culprits(runs, test, before, &differs, &known)? else { return Ok(steady::by_chance(end)) };
        Ok(Some(word(&runs.ids(&culprits), failure_alone.is_some(), own.failure(test), end)))
    });
    for (test, judgement) in due.iter().zip(explained) {
        let judgement: Result<_, LangError> = judgement;
        standings[*test].judgement = judgement?.or(standings[*test].judgement.take());
    }
    for &test in tests {
        let standing = &mut standings[test];
        standing.is_steady =
            standing.is_open() && (standing.is_subject || seen.iter().all(|(_, ends)| ends.passes(test)));
    }
    Ok(())
}

/// The fewest of the tests `before` after which it ends otherwise than alone. None if that does not repeat.
fn culprits(
    runs: &Runs,
    test: usize,
    before: &[usize],
    differs: &dyn Fn(&Ends) -> bool,
    known: &Mutex<Vec<Vec<usize>>>,
) -> Result<Option<Vec<usize>>, LangError> {
    let shows =
        |some: &[usize]| Ok::<_, LangError>(differs(&*runs.at_home(Order::Together(&[some, &[test]].concat()))?));
    if shows(&[])? || !shows(before)? {
        return Ok(None);
    }
    // One polluter often has many victims.
    let suspects = lock(known).clone();
    for suspect in suspects.into_iter().filter(|some| some.iter().all(|it| before.contains(it))) {
        if shows(&suspect)? {
            return Ok(Some(suspect));
        }
    }
    let found = bisect::needed(before, shows)?;
    if found.is_empty() || !shows(&found)? {
        return Ok(None);
    }
    lock(known).push(found.clone());
    Ok(Some(found))
}

fn word(culprits: &[&str], fails_alone: bool, own_failure: Option<&TestEnd>, end: &TestEnd) -> Judgement {
    let names = culprits.join(", ");
    let after = format!("after {names}");
    let (how, passing, failing) = match fails_alone {
        true => (format!("it fails alone, and needs {names} to run first"), after.as_str(), "alone"),
        false => (format!("it passes alone, and is polluted by {names}"), "alone", after.as_str()),
    };
    let judgement = match own_failure {
        Some(own) => Judgement::new(TestVerdict::Fails, format!("{}\n{how}", report::outcome(own))),
        None => Judgement::new(TestVerdict::Flaky, format!("it depends on the order of tests: {how}")),
    };
    judgement.blaming(culprits).showing(passing, failing, end)
}
