//! Which of the sound tests the suite could do without. In doubt, a test is kept.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Mutant, Probe};
use ecg_lang::TestRun;

use super::runs::Runs;
use super::{Judgement, Standing, TestVerdict};

/// `kills` counts, by test, the mutants that it was the first to kill. `mutants` are all of the targets', if all
/// were measured.
pub fn judge(
    runs: &Runs,
    sound: &[(usize, &TestRun)],
    kills: &[usize],
    mutants: Option<&[Mutant]>,
    standings: &mut [Standing],
) {
    let mut kept: Vec<(usize, &TestRun)> = Vec::new();
    let mut keep = |kept: &mut Vec<_>, entry @ (test, _): (usize, _), cause: String, adds_strength| {
        standings[test].judgement = Some(Judgement::new(TestVerdict::Keep, cause));
        standings[test].adds_strength = adds_strength;
        kept.push(entry);
    };
    let (killing, mut rest): (Vec<(usize, &TestRun)>, Vec<_>) = sound.iter().partition(|(test, _)| kills[*test] > 0);
    for entry in killing {
        let number = kills[entry.0];
        keep(&mut kept, entry, format!("it kills {number} mutant{}", if number == 1 { "" } else { "s" }), true);
    }
    let mut reached: BTreeSet<Probe> = kept.iter().flat_map(|(_, run)| &run.probes).copied().collect();
    rest.sort_by_key(|(test, run)| (std::cmp::Reverse(run.probes.len()), *test));
    rest.retain(|&entry @ (_, run)| {
        let is_new = run.probes.iter().any(|probe| !reached.contains(probe));
        if is_new {
            reached.extend(&run.probes);
            keep(&mut kept, entry, "it adds a branch".to_owned(), true);
        }
        !is_new
    });

    let mutated: BTreeSet<Probe> = mutants.unwrap_or_default().iter().map(|mutant| mutant.probe).collect();
    let mut twins: BTreeMap<&[Probe], usize> = BTreeMap::new();
    rest.iter().for_each(|(_, run)| *twins.entry(&run.probes).or_default() += 1);
    let mut spare = Vec::new();
    for entry @ (_, run) in rest {
        let twin = kept.iter().find(|(_, other)| other.probes == run.probes).map(|(other, _)| *other);
        let covers = |other: &TestRun| run.probes.iter().all(|probe| other.probes.binary_search(probe).is_ok());
        let wider = || kept.iter().find(|(_, other)| covers(other)).map(|(other, _)| *other);
        match twin.or_else(|| wider().filter(|_| twins[&run.probes[..]] == 1)) {
            _ if run.probes.is_empty() => {
                keep(&mut kept, entry, "it is steady, and reaches no target".to_owned(), false)
            }
            _ if !run.probes.iter().any(|probe| mutated.contains(probe)) => {
                keep(&mut kept, entry, "it is steady; the mutants cannot tell what it adds".to_owned(), false);
            }
            Some(other) => spare.push((entry, other)),
            None => keep(&mut kept, entry, "no other kept test takes just its way through the code".to_owned(), false),
        }
    }
    // A row costs nothing to keep, and often checks data that no mutant changes.
    let tables: BTreeSet<_> = kept.iter().map(|(test, _)| &runs.tests[*test].location).collect();
    let (rows, spare): (Vec<_>, Vec<_>) =
        spare.into_iter().partition(|((test, _), _)| tables.contains(&runs.tests[*test].location));
    for (entry, _) in rows {
        keep(&mut kept, entry, "it is a case of a test that is kept".to_owned(), false);
    }
    for ((test, _), other) in spare {
        let other = &runs.tests[other].id;
        let cause = format!("it adds no branch to {other}, and no kill to the tests that are kept");
        standings[test].judgement = Some(Judgement::new(TestVerdict::Redundant, cause).blaming([other]));
    }
}
