//! Whether a test survives rewrites that no user could notice, and if not, which one breaks it.

use ecg_lang::{LangError, Rewrite, TestEnd};

use super::runs::{Ends, Order, Runs};
use super::{Judgement, Standing, TestVerdict};
use crate::bisect;

pub fn judge(runs: &Runs, standings: &mut [Standing]) -> Result<(), LangError> {
    let due: Vec<usize> =
        (0..standings.len()).filter(|it| standings[*it].is_subject && standings[*it].is_steady).collect();
    let rewrites = runs.lab.language.project().rewrites(&runs.request.targets);
    if due.is_empty() || rewrites.is_empty() {
        return Ok(());
    }
    let ends = runs.afresh(&runs.home, &rewrites, Order::Together(&due))?;
    let broken: Vec<usize> = due.into_iter().filter(|test| failure(&ends, *test).is_some()).collect();
    // Apart, so that a test which breaks and leaves a mess takes no other with it.
    let under = |some: &[Rewrite]| runs.once(&runs.home, some, Order::Apart(&broken));
    let mut known: Vec<Vec<Rewrite>> = Vec::new();
    let mut explain = |&test: &usize| -> Result<Option<Judgement>, LangError> {
        let shows = |some: &[Rewrite]| Ok::<_, LangError>(failure(&*under(some)?, test).is_some());
        if !shows(&rewrites)? || shows(&[])? {
            return Ok(None);
        }
        // Many tests have the same cause.
        let mut earlier = None;
        for some in &known {
            if earlier.is_none() && shows(some)? {
                earlier = Some(some.clone());
            }
        }
        let culprits = match earlier {
            Some(culprits) => culprits,
            None => bisect::needed(&rewrites, shows).inspect(|found| known.push(found.clone()))?,
        };
        let names = culprits.iter().map(Rewrite::to_string).collect::<Vec<_>>().join(" and ");
        let judgement = Judgement::new(TestVerdict::OverBound, format!("it fails when {names}")).blaming(&culprits);
        Ok(failure(&*under(&culprits)?, test).map(|end| judgement.showing("as written", "rewritten", end)))
    };
    for test in &broken {
        standings[*test].judgement = explain(test)?;
    }
    Ok(())
}

/// A hang is more likely a busy machine than the work of a new name.
fn failure(ends: &Ends, test: usize) -> Option<&TestEnd> {
    ends.failure(test).filter(|end| **end != TestEnd::Hung)
}
