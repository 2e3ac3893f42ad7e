//! What the steady tests assert, reach and kill.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ecg_evidence::{Fate, Mutant, Probe, Selection};
use ecg_lang::{Attack, Build, LangError, Suite, TestRun};
use globset::GlobSet;

use super::runs::{Order, Runs};
use super::{Judgement, Mutation, Obstacle, Standing, TestVerdict, Tried, spare};
use crate::jobs::lock;
use crate::{LabError, Missing};

/// A batch has a cost of its own, but one that the budget cuts short is lost.
const ATTACKS_AT_A_TIME: usize = 48;
const SLOW: Duration = Duration::from_millis(100);

/// Returns the mutants that no test kills.
pub fn judge(runs: &Runs, standings: &mut [Standing], mutation: &mut Mutation) -> Result<Vec<Mutant>, LangError> {
    runs.cool();
    let started = Instant::now();
    let steady: Vec<usize> = (0..standings.len()).filter(|test| standings[*test].is_steady).collect();
    let jobs: Vec<usize> = (0..runs.lab.settings.jobs.max(1)).collect();
    let warmed = runs.each(&jobs, |_| {
        let mut suite = runs.open(&runs.home, &[], Build::Instrumented)?;
        let ends = runs.run(&mut *suite, Order::Together(&steady))?;
        Ok((Mutex::new(suite), ends))
    });
    let warmed = warmed.into_iter().collect::<Result<Vec<_>, LangError>>()?;
    let (suite, ends) = warmed.last().expect("there is a job");
    let run = |test: usize| ends.run(test).expect("it passed");

    let mut killers = Vec::new();
    for &test in &steady {
        let standing = &mut standings[test];
        if !warmed.iter().all(|(_, ends)| ends.passes(test)) {
            standing.obstacle = Some(Obstacle::new("it is steady, but fails with probes in the code under test", None));
            continue;
        }
        if !run(test).asserted {
            let cause = "it ran no assertion that could fail";
            standing.judgement = Some(Judgement::new(TestVerdict::AssertsNothing, cause));
        }
        killers.push(test);
    }
    // One order for all mutants, so that of two twins the same one gets every kill, and a sound test gets it first.
    killers.sort_by_key(|&test| (!standings[test].is_open(), run(test).took > SLOW, run(test).probes.len(), test));

    let mutants = wanted(runs, &mut **lock(suite));
    let on_import: BTreeSet<Probe> = lock(suite).collection().probes.iter().copied().collect();
    let meeting = |mutant: &Mutant| {
        let reaches = |test: &usize| run(*test).probes.binary_search(&mutant.probe).is_ok();
        let (mut direct, rest): (Vec<usize>, Vec<usize>) = killers.iter().copied().partition(reaches);
        direct.extend(rest.into_iter().filter(|_| on_import.contains(&mutant.probe)));
        direct
    };
    let mut attacks = Vec::new();
    for (at, mutant) in mutants.iter().enumerate() {
        let tests = meeting(mutant);
        let fate = tests.is_empty().then_some(Fate::NotReached);
        mutation.list.push(Tried { mutant: mutant.clone(), fate, patch: None, killer: None, evidence: None });
        attacks.extend((!tests.is_empty()).then_some((at, tests)));
    }

    let size = attacks.len().div_ceil(jobs.len()).clamp(1, ATTACKS_AT_A_TIME);
    let (queue, results) = (Mutex::new(attacks.chunks(size)), Mutex::new(Vec::new()));
    let attacked = runs.each(&warmed, |(suite, _)| attack(runs, &mut **lock(suite), &mutants, &queue, &results));
    mutation.seconds = started.elapsed().as_secs_f64();
    let mut kills = vec![0; standings.len()];
    for &(at, killer) in lock(&results).iter() {
        mutation.list[at].fate = Some(if killer.is_some() { Fate::Killed } else { Fate::Survived });
        mutation.list[at].killer = killer.map(|test| runs.tests[test].id.clone());
        killer.into_iter().for_each(|test| kills[test] += 1);
    }
    mutation.list.iter_mut().for_each(|it| it.patch = runs.lab.language.project().patch(&it.mutant));
    attacked.into_iter().collect::<Result<(), _>>()?;

    let sound: Vec<(usize, &TestRun)> =
        killers.iter().filter(|test| standings[**test].is_open()).map(|test| (*test, run(*test))).collect();
    let is_measured = runs.request.changed.is_none() && mutation.list.iter().all(|it| it.fate.is_some());
    spare::judge(runs, &sound, &kills, is_measured.then_some(&mutants), standings);
    let survives = |it: &&Tried| matches!(it.fate, Some(Fate::Survived | Fate::NotReached));
    Ok(mutation.list.iter().filter(survives).map(|it| it.mutant.clone()).collect())
}

fn attack(
    runs: &Runs,
    suite: &mut dyn Suite,
    mutants: &[Mutant],
    queue: &Mutex<std::slice::Chunks<(usize, Vec<usize>)>>,
    results: &Mutex<Vec<(usize, Option<usize>)>>,
) -> Result<(), LangError> {
    let places = runs.places(suite);
    let next = || lock(queue).next();
    while let Some(batch) = next() {
        runs.in_time()?;
        let theirs: Vec<Vec<usize>> =
            batch.iter().map(|(_, tests)| tests.iter().filter_map(|test| places[*test]).collect()).collect();
        let attacks: Vec<Attack> =
            batch.iter().zip(&theirs).map(|((at, _), tests)| Attack { mutant: &mutants[*at], tests }).collect();
        let killers = suite.kill(&attacks, 1)?;
        runs.in_time()?;
        let ours = |killers: Vec<usize>| killers.first().and_then(|it| places.iter().position(|at| *at == Some(*it)));
        lock(results).extend(batch.iter().map(|(at, _)| *at).zip(killers.into_iter().map(ours)));
    }
    Ok(())
}

/// The targets' mutants, but for those that the settings exclude or that lie on unchanged lines.
fn wanted(runs: &Runs, suite: &mut dyn Suite) -> Vec<Mutant> {
    let (settings, targets) = (&runs.lab.settings, &runs.request.targets);
    let is_by_name = !settings.excluded_symbols.is_empty() || !settings.excluded_mutants.is_empty();
    let owner = |path: &str| -> Option<&Selection> {
        let named = runs.lab.language.project().select(&[path.to_owned()], &GlobSet::empty()).unwrap_or_default();
        let found = targets.iter().find(|target| named.iter().any(|it| it.module == target.module));
        found.or(targets.first().filter(|_| targets.len() == 1))
    };
    let mut owners = HashMap::new();
    let mut mutants: Vec<Mutant> = suite.functions().into_iter().flat_map(|function| function.mutants).collect();
    mutants.retain(|Mutant { id, location, function, .. }| {
        let (path, line) = (&location.path, location.line);
        let owner = *owners.entry(path.clone()).or_insert_with(|| is_by_name.then(|| owner(path)).flatten());
        let symbol = format!("{}:{function}", owner.map_or("", |it| &it.module));
        runs.request.touches(path, line, line)
            && !settings.excluded_symbols.is_match(&symbol)
            && ![id, function, &symbol, &format!("{path}:{line}")]
                .iter()
                .any(|it| settings.excluded_mutants.is_match(it))
    });
    mutants
}

/// Searches for a case that kills each survivor.
pub fn offer(runs: &Runs, survivors: &[Mutant], mutation: &mut Mutation) -> Result<(), LabError> {
    if survivors.is_empty() || runs.lab.is_trial() {
        return Ok(());
    }
    runs.in_time()?;
    for (id, missing) in runs.lab.missing_tests(&runs.request.targets, survivors)? {
        let Some(tried) = mutation.list.iter_mut().find(|it| it.mutant.id == id) else { continue };
        match missing {
            Missing::Offered { evidence } => tried.evidence = Some(evidence),
            // That no test reaches it says more.
            Missing::NoDifference { cases } if matches!(tried.fate, Some(Fate::Survived)) => {
                tried.fate = Some(Fate::NoDifference { cases });
            }
            _ => {}
        }
    }
    Ok(runs.in_time()?)
}
