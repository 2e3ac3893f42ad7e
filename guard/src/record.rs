//! Making the lock's entries for guards that are being written.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::map_in_parallel;
use ecg_lang::{Claim, Fingerprint, Guard, LangError, Language};
use ecg_sandbox::Sandbox;

use crate::check::{Arena, Sources, is_service};
use crate::trial::TESTS_FOR_A_JOB;
use crate::{Entry, Policy};

/// A mutant is listed for one of its killers, to keep lines short. Each guard gets this many if it kills as many.
const LEAST_KILLS: usize = 4;
/// Of the mutants that act only on import, one share lists no more. Each costs an import of all that is guarded.
const MOST_ON_IMPORT: usize = 48;
const MOST_SHARES: usize = 8;

/// A guard, and the test that it is written as.
pub struct Written<'a> {
    pub guard: Guard<'a>,
    pub path: String,
    pub print: Fingerprint,
}

/// One entry for each guard, with those kills of its pin that its test makes under the runner. `overlay` holds
/// the paths and texts of files that differ from the sandbox's snapshot.
pub fn record(
    language: &dyn Language,
    sandbox: &Sandbox,
    policy: &Policy,
    overlay: &[(String, String)],
    written: &[Written],
    jobs: usize,
) -> Result<Vec<Entry>, LangError> {
    let sources = Sources::of(language.project(), written.iter().map(|it| it.guard.evidence.target));
    let is_isolated = written.iter().all(|it| language.guards().is_isolated(&it.path));
    let least = if is_isolated { TESTS_FOR_A_JOB.max(written.len().div_ceil(MOST_SHARES)) } else { written.len() };
    let shares = shares(written, least, |it| &it.path);
    let record_share = |share: &&[Written]| {
        let paths: BTreeSet<_> = share.iter().map(|it| it.path.clone()).collect();
        let mut arena = Arena::open(language, sandbox, &sources, paths.into_iter().collect(), overlay)?;
        arena.jobs = (jobs / shares.len()).max(1);
        entries(language, policy, &sources, arena, share)
    };
    let entries: Result<Vec<_>, _> = map_in_parallel(jobs, &shares, record_share).into_iter().collect();
    Ok(entries?.into_iter().flatten().collect())
}

/// Runs of whole files, each of `least` guards or more. They do not depend on the jobs, so neither does the lock.
fn shares<T>(mut guards: &[T], least: usize, path: impl Fn(&T) -> &str) -> Vec<&[T]> {
    let mut shares = Vec::new();
    while !guards.is_empty() {
        let cut = (least..=guards.len().saturating_sub(least)).find(|at| path(&guards[at - 1]) != path(&guards[*at]));
        let (share, rest) = guards.split_at(cut.unwrap_or(guards.len()));
        shares.push(share);
        guards = rest;
    }
    shares
}

fn entries(
    language: &dyn Language,
    policy: &Policy,
    sources: &Sources,
    mut arena: Arena,
    written: &[Written],
) -> Result<Vec<Entry>, LangError> {
    let test_of = |Written { path, print, .. }: &Written| {
        let is_it = |at: &ecg_evidence::Location| at.path == *path && print.lines.contains(&at.line);
        arena.tests().iter().position(|test| is_it(&test.location) && print.row.or(test.row) == test.row)
    };
    let tests: Vec<_> = written.iter().map(test_of).collect();

    let mut candidates = BTreeMap::<&str, Vec<usize>>::new();
    let mut pins = BTreeSet::new();
    for (it, test) in written.iter().zip(&tests) {
        if let (Claim::Pin(pin), Some(test)) = (it.guard.claim, test)
            && !is_service(language, it.guard.evidence.target)
        {
            pins.insert(*test);
            let offered = pin.kills.iter().filter(|id| arena.code.mutants.contains_key(*id));
            offered.for_each(|id| candidates.entry(id).or_default().push(*test));
        }
    }
    arena.run(&Vec::from_iter(pins))?;
    thin(&mut candidates, |id, test| {
        let mutant = &arena.code.mutants[id];
        !mutant.on_import && arena.reaches(test, mutant)
    });
    let kills = kills(&mut arena, &candidates)?;

    let entry = |(it, test): (&Written, Option<usize>)| {
        let id = test.map_or_else(|| format!("{}::{}", it.path, it.print.name), |test| arena.tests()[test].id.clone());
        let mut entry = Entry::new(id, it.guard.evidence);
        entry.owner = sources.path(entry.target).and_then(|path| policy.owner(path)).or(policy.owner(&it.path));
        entry.fingerprint.clone_from(&it.print.whole);
        entry.claims.clone_from(&it.print.claims);
        entry.expected_failure.clone_from(&it.print.expected_failure);
        entry.seal = arena.seal(entry.target, test.as_slice());
        entry.seal.setting = arena.setting(Some(&it.print));
        entry.kills = test.and_then(|test| kills.get(&test)).into_iter().flatten().map(|id| (*id).to_owned()).collect();
        entry
    };
    Ok(written.iter().zip(tests).map(entry).collect())
}

/// Leaves each mutant the tests that run its code, and of those with none, the few whose tests have the least to show.
fn thin(candidates: &mut BTreeMap<&str, Vec<usize>>, runs: impl Fn(&str, usize) -> bool) {
    let (mut load, mut on_import) = (BTreeMap::<usize, usize>::new(), Vec::new());
    for (id, tests) in candidates.iter_mut() {
        if tests.iter().any(|test| runs(id, *test)) {
            tests.retain(|test| runs(id, *test));
            tests.iter().for_each(|test| *load.entry(*test).or_default() += 1);
        } else {
            on_import.push(*id);
        }
    }
    for _ in 0..MOST_ON_IMPORT {
        let pairs =
            on_import.iter().enumerate().flat_map(|(at, id)| candidates[id].iter().map(move |test| (at, *test)));
        let Some((at, test)) = pairs.min_by_key(|(_, test)| load.get(test).copied()) else { break };
        *load.entry(test).or_default() += 1;
        on_import.remove(at);
    }
    on_import.iter().for_each(|id| _ = candidates.remove(id));
}

/// By test.
fn kills<'a>(
    arena: &mut Arena,
    candidates: &BTreeMap<&'a str, Vec<usize>>,
) -> Result<BTreeMap<usize, BTreeSet<&'a str>>, LangError> {
    // The mutants that few guards kill say the most about each.
    let mut order: Vec<_> = candidates.iter().collect();
    order.sort_by_key(|(_, tests)| tests.len());
    let mut load = BTreeMap::<usize, usize>::new();
    let mut wanted = Vec::new();
    for (id, tests) in order {
        let mut tests = tests.clone();
        tests.sort_by_key(|test| load.get(test).copied());
        tests.dedup();
        let needy = tests.iter().filter(|test| load.get(test).is_none_or(|load| *load < LEAST_KILLS)).count().max(1);
        let spare = tests.split_off(needy);
        tests.iter().for_each(|test| *load.entry(*test).or_default() += 1);
        wanted.push((*id, tests, spare));
    }
    let first: Vec<_> = wanted.iter().map(|(id, tests, _)| (*id, tests.as_slice())).collect();
    let most = first.iter().map(|(_, tests)| tests.len()).max().unwrap_or(1);
    let found = arena.killers(&first, most)?;
    let missed = wanted.iter().zip(&found).filter(|(_, killers)| killers.is_empty());
    let second: Vec<_> = missed.map(|((id, _, spare), _)| (*id, spare.as_slice())).collect();
    let found_later = arena.killers(&second, 1)?;
    let mut kills = BTreeMap::<_, BTreeSet<_>>::new();
    for ((id, tests), killers) in first.iter().zip(found).chain(second.iter().zip(found_later)) {
        killers
            .into_iter()
            .filter(|it| tests.contains(it))
            .for_each(|test| _ = kills.entry(test).or_default().insert(*id));
    }
    Ok(kills)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_holds_whole_files_and_is_never_too_small() {
        let cut = |paths: &str, least| {
            let paths: Vec<String> = paths.chars().map(String::from).collect();
            Vec::from_iter(shares(&paths, least, |it| it).iter().map(|share| share.concat()))
        };
        assert_eq!(cut("aaabcdde", 2), ["aaa", "bc", "dde"]);
        assert_eq!(cut("abc", 3), ["abc"]);
        assert!(cut("", 0).is_empty());
    }

    #[test]
    fn past_the_limit_mutants_of_the_import_go_to_guards_that_have_no_other() {
        let ids: Vec<String> = (0..2 * MOST_ON_IMPORT).map(|at| format!("constant {at:03}")).collect();
        let mut candidates: BTreeMap<&str, _> = ids.iter().map(|id| (id.as_str(), vec![0])).collect();
        candidates.extend([("call", vec![0, 2]), ("last constant", vec![1])]);
        thin(&mut candidates, |id, test| id == "call" && test == 0);
        assert_eq!(candidates.len(), MOST_ON_IMPORT + 1);
        assert_eq!((&candidates["call"], &candidates["last constant"]), (&vec![0], &vec![1]));
    }
}
