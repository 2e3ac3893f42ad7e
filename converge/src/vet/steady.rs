//! Whether a test passes, whether it does so under all conditions, and if not, which one it depends on.

use std::sync::Arc;

use ecg_evidence::{Condition, Conditions};
use ecg_lang::{LangError, TestEnd};

use super::runs::{Ends, Order, Runs};
use super::{Judgement, Obstacle, Standing, TestVerdict, obstacle, order, report};

/// Besides the usual one. A test that fails in every other world slips through once in 256 times.
const WORLDS: u32 = 8;

pub fn judge(runs: &Runs, standings: &mut [Standing]) -> Result<(), LangError> {
    let all: Vec<usize> = (0..standings.len()).collect();
    let own = runs.once(&runs.home, &[], Order::Together(&all))?;
    for (test, standing) in standings.iter_mut().enumerate() {
        standing.obstacle = own.run(test).and_then(|run| obstacle::of(run, runs.lab.sandbox.policy()));
        if let Some(end) = own.failure(test).filter(|_| standing.obstacle.is_none()) {
            standing.judgement = Some(Judgement::new(TestVerdict::Fails, report::outcome(end)));
        }
    }
    // Those that were stopped stay in, since others may need what they did first. A hang costs too much to repeat.
    let ending: Vec<usize> =
        all.into_iter().filter(|test| own.run(*test).is_some_and(|run| run.end != TestEnd::Hung)).collect();
    let subjects: Vec<usize> = ending.iter().copied().filter(|test| standings[*test].is_subject).collect();
    if !subjects.is_empty() {
        conditions(runs, &subjects, standings)?;
    }
    order::judge(runs, &ending, &own, standings)
}

fn conditions(runs: &Runs, tests: &[usize], standings: &mut [Standing]) -> Result<(), LangError> {
    let worlds: Vec<Conditions> = [runs.home.clone()].into_iter().chain((1..=WORLDS).map(Conditions::varied)).collect();
    let ends = runs.each(&worlds, |world| runs.once(world, &[], Order::Together(tests)));
    let ends: Vec<Arc<Ends>> = ends.into_iter().collect::<Result<_, _>>()?;
    let mut split = Vec::new();
    for &test in tests {
        let standing = &mut standings[test];
        let passing = ends.iter().position(|it| it.passes(test));
        let failing = ends.iter().position(|it| it.failure(test).is_some());
        if standing.is_open() && ends[1..].iter().all(|it| it.run(test).is_none()) {
            let hint = "give it an id that holds no time, path or random value";
            standing.obstacle = Some(Obstacle::new("its id changes from run to run", Some(hint)));
        } else if let (Some(passing), Some(failing), None) = (passing, failing, &standing.obstacle) {
            split.push((test, passing, failing));
        }
    }
    let few: Vec<usize> = split.iter().map(|(test, ..)| *test).collect();
    let explained = runs.each(&split, |&(test, passing, failing)| {
        let end = ends[failing].failure(test).expect("it failed there");
        explain(runs, test, [&worlds[passing], &worlds[failing]], [&few, tests], end)
    });
    let mut ended = Ok(());
    for (test, judgement) in few.iter().zip(explained) {
        match judgement {
            Ok(None) => {}
            Ok(judgement) => standings[*test].judgement = judgement,
            Err(error) => (standings[*test].judgement, ended) = (None, Err(error)),
        }
    }
    ended
}

fn explain(
    runs: &Runs,
    test: usize,
    [passing, failing]: [&Conditions; 2],
    [few, all]: [&[usize]; 2],
    end: &TestEnd,
) -> Result<Option<Judgement>, LangError> {
    // The unsteady tests by themselves are quicker to run, and mostly show the same.
    for order in [Order::Apart(few), Order::Together(all)] {
        let fails = |world: &Conditions| Ok::<_, LangError>(runs.once(world, &[], order)?.failure(test).is_some());
        if fails(passing)? || !fails(failing)? {
            continue;
        }
        let mut causes = crate::cause::of(passing, failing, fails)?;
        // A race that one trial missed makes an innocent condition look needed.
        if causes.len() > 1 && causes.contains(&Condition::Schedule) {
            let racing = passing.with(failing, &[Condition::Schedule]);
            if runs.afresh(&racing, &[], narrow(order, &test))?.failure(test).is_some() {
                causes = vec![Condition::Schedule];
            }
        }
        let narrowed = passing.with(failing, &causes);
        // A race can send a bisection anywhere, so the two ends must hold once more.
        let again = runs.afresh(&narrowed, &[], narrow(order, &test))?;
        let Some(end) = again.failure(test).filter(|_| !causes.is_empty()) else { break };
        if !runs.afresh(passing, &[], narrow(order, &test))?.passes(test) {
            break;
        }
        let names: Vec<String> = causes.iter().map(Condition::to_string).collect();
        let describe =
            |world: &Conditions| causes.iter().map(|it| world.describe(*it)).collect::<Vec<_>>().join(" and ");
        let judgement = Judgement::new(TestVerdict::Flaky, format!("it depends on the {}", names.join(" and the ")));
        return Ok(Some(judgement.blaming(&names).showing(&describe(passing), &describe(failing), end)));
    }
    Ok(by_chance(end))
}

fn narrow<'a>(order: Order<'a>, test: &'a usize) -> Order<'a> {
    if matches!(order, Order::Apart(_)) { Order::Apart(std::slice::from_ref(test)) } else { order }
}

/// For a failure that does not come back. A hang that does not may have been a busy machine.
pub fn by_chance(end: &TestEnd) -> Option<Judgement> {
    let cause = "it both passes and fails when nothing is changed, as a race or a timing does";
    let judgement = Judgement::new(TestVerdict::Flaky, cause).blaming(["chance"]);
    (*end != TestEnd::Hung).then(|| judgement.showing("one run", "another", end))
}
