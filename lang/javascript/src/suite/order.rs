//! The orders that a runner can keep: a file's tests stay together, and so do those of a `describe`.

use std::collections::HashMap;

/// Sorts tests so that each group runs where its first test was. `place` is the way down to a test.
pub fn arranged<'a>(tests: &[usize], place: impl Fn(usize) -> &'a [usize]) -> Vec<usize> {
    let mut first: HashMap<&[usize], usize> = HashMap::new();
    let mut keyed: Vec<(Vec<usize>, usize)> = Vec::with_capacity(tests.len());
    for (at, test) in tests.iter().enumerate() {
        let place = place(*test);
        keyed.push(((1..=place.len()).map(|depth| *first.entry(&place[..depth]).or_insert(at)).collect(), *test));
    }
    keyed.sort();
    keyed.dedup();
    keyed.into_iter().map(|(_, test)| test).collect()
}
