//! Replays a bug in plain worlds, and says why if it does not show in all of them.

use std::time::Duration;

use ecg_evidence::{Bug, Conditions, Effect, Observation, Oracle, Outcome, Unsteadiness, Verdict};
use ecg_explore::Index;
use ecg_lang::{LangError, Run};

use super::{never_ends, run_once, shows};
use crate::budget::Budget;
use crate::flake::{Inquiry, Varied};
use crate::worlds::{self, WARM, Worlds};
use crate::{Replay, wording};

const UNINSTRUMENTED: Run = Run { deadline: Duration::from_secs(1), ..Run::APART };

struct Steadiness {
    agreed: u32,
    runs: u32,
    /// A world in which it did not show.
    otherwise: Option<(Conditions, Observation)>,
}

/// Whether it says that one call changes what another gives. No oracle of the search judges that.
pub fn is_about_order(bug: &Bug) -> bool {
    bug.cause.oracle == Oracle::Purity && bug.flake.as_ref().is_some_and(|it| it.cause == Unsteadiness::EarlierCalls)
}

fn recurs(index: &Index, bug: &Bug, seen: &Observation) -> bool {
    if is_about_order(bug) {
        return seen.end() == bug.observation.end();
    }
    // An endless iterator may run into the largest value of its type first.
    let overran =
        matches!(bug.observation.end(), Outcome::OutOfFuel { yielding: true, .. }) && seen.returned().is_none();
    overran
        || bug.cause.oracle == Oracle::Hang && never_ends(seen)
        || shows(index, &bug.cause, &bug.case, seen).is_some()
}

fn steadiness(worlds: &mut Worlds, index: &Index, bug: &Bug) -> Result<Steadiness, LangError> {
    let runs = if bug.cause.oracle == Oracle::Hang { 1 } else { WARM };
    // The warm worlds hold these still, as a pin's guard does. A bug must show without that help.
    let held = !bug.observation.effects.iter().any(|it| matches!(it, Effect::Random | Effect::Variable(..)));
    let mut found = Steadiness { agreed: 0, runs, otherwise: None };
    for world in 0..runs {
        let conditions = Conditions { held, ..worlds::conditions(world) };
        let seen = match held {
            true => run_once(worlds.plain(world)?, &bug.case, UNINSTRUMENTED)?,
            false => run_once(&mut *worlds.under(&conditions)?, &bug.case, UNINSTRUMENTED)?,
        };
        if recurs(index, bug, &seen) {
            found.agreed += 1;
        } else {
            found.otherwise.get_or_insert((conditions, seen));
        }
    }
    Ok(found)
}

/// In how many worlds the bug showed, if it did in all. Otherwise its verdict.
pub fn refute(
    worlds: &mut Worlds,
    index: &Index,
    bug: &mut Bug,
    budget: Budget,
) -> Result<Result<u32, (Verdict, String)>, LangError> {
    let Steadiness { agreed, runs, otherwise } = steadiness(worlds, index, bug)?;
    let Some((conditions, other)) = otherwise else { return Ok(Ok(agreed)) };
    let gone = "it does not happen without instrumentation, under other conditions";
    if bug.cause.oracle == Oracle::Hang {
        return Ok(Err((Verdict::Unreproducible, gone.to_owned())));
    }
    let varied = [Varied { case: bug.case.clone(), usual: bug.observation.clone(), other, conditions }];
    let mut flake = Inquiry::new(&varied, UNINSTRUMENTED).name(worlds, 0, |seen| !recurs(index, bug, seen), budget)?;
    // It ran alone each time, so no earlier call can be to blame.
    if flake.cause == Unsteadiness::EarlierCalls {
        flake.cause = Unsteadiness::Process;
        (flake.usual.under, flake.other.under) = ("one process".to_owned(), "another process".to_owned());
    }
    if agreed == 0 && !matches!(flake.cause, Unsteadiness::Conditions(_)) {
        return Ok(Err((Verdict::Unreproducible, gone.to_owned())));
    }
    let reason =
        format!("it varies with {}, and happened under {agreed} of {runs} other sets of conditions", flake.cause);
    bug.flake = Some(flake);
    Ok(Err((Verdict::Flaky, reason)))
}

pub fn replay(worlds: &mut Worlds, index: &Index, bug: &Bug) -> Result<Replay, LangError> {
    let Steadiness { agreed, runs, otherwise } = steadiness(worlds, index, bug)?;
    let Some((_, now)) = otherwise else { return Ok(Replay::Reproduced) };
    // One that needs the search's own conditions is still there.
    let lingers =
        agreed > 0 || bug.flake.is_some() && recurs(index, bug, &run_once(&mut *worlds.probed, &bug.case, Run::APART)?);
    Ok(if lingers {
        Replay::Flaky { agreed, runs }
    } else {
        Replay::Changed { now: wording::ending(worlds.syntax(), now.end()) }
    })
}
