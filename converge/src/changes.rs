//! Stored changes, replayed where there is no base at hand: does today's code do the old thing or the new?

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::atomic::Ordering;
use std::time::Duration;

use ecg_evidence::{
    Aspect, Body, Category, Change, Evidence, Fact, Observation, Outcome, Selection, Side, Verdict, World,
};
use ecg_lang::{LangError, Run};

use crate::worlds::{WARM, Worlds};
use crate::{Lab, LabError, Replay, archive, wording};

const UNINSTRUMENTED: Run = Run { deadline: Duration::from_secs(1), ..Run::APART };

enum Today {
    Like(Side),
    /// Like neither side, in each world.
    Other(Vec<Observation>),
    Varies {
        agreed: u32,
        runs: u32,
    },
}

fn never_ends(seen: &Observation) -> bool {
    seen.hangs()
        || matches!(seen.end(), Outcome::Died(_))
        || seen.failure().is_some_and(|failure| failure.category == Category::Memory)
}

fn ends_alike(one: &Observation, other: &Observation) -> bool {
    let class = |seen: &Observation| seen.failure().map(|failure| failure.class);
    never_ends(one) && never_ends(other)
        || one.outcomes.len() == other.outcomes.len()
            && discriminant(one.end()) == discriminant(other.end())
            && class(one) == class(other)
}

fn is_like(change: &Change, side: Side, seen: &Observation) -> bool {
    let (own, other) = (change.observation(side), change.observation(side.other()));
    let mut telling =
        own.effects.iter().chain(&other.effects).filter(|it| own.effects.contains(it) != other.effects.contains(it));
    ends_alike(own, seen)
        && change.facts(side).iter().all(|fact| fact.holds(seen))
        && (change.aspect != Aspect::Effect || telling.all(|it| own.effects.contains(it) == seen.effects.contains(it)))
}

fn today(worlds: &mut Worlds, change: &Change) -> Result<Today, LangError> {
    let mut seen = Vec::new();
    for world in 0..WARM {
        seen.extend(worlds.plain(world)?.observe(&[&change.case], UNINSTRUMENTED)?);
        // Each further world would cost a whole deadline.
        if seen.first().is_some_and(never_ends) {
            break;
        }
    }
    let side = |seen| [Side::New, Side::Old].into_iter().find(|side| is_like(change, *side, seen));
    let sides: Vec<_> = seen.iter().map(side).collect();
    Ok(match sides.first() {
        Some(Some(side)) if sides.iter().all(|it| *it == Some(*side)) => Today::Like(*side),
        Some(None) if sides.iter().all(Option::is_none) && seen.iter().all(|it| ends_alike(it, &seen[0])) => {
            Today::Other(seen)
        }
        _ => Today::Varies {
            agreed: sides.iter().filter(|it| **it == Some(Side::New)).count() as u32,
            runs: sides.len() as u32,
        },
    })
}

/// Whether the case needs a module that the change took away, which is then why it does not load.
fn is_removal(change: &Change) -> bool {
    change.aspect == Aspect::Interface && change.after.failure().is_some_and(|it| it.category == Category::Environment)
}

pub fn replay(lab: &Lab, worlds: &mut Worlds, evidence: &Evidence, change: &Change) -> Result<Replay, LangError> {
    worlds.select(&Selection::module(evidence.target.module()));
    Ok(match today(worlds, change) {
        Ok(Today::Like(Side::New)) => Replay::Reproduced,
        Ok(Today::Like(Side::Old)) => {
            let [before, _] = archive::sides(lab.language.syntax(evidence.target.module()), change);
            Replay::Changed { now: format!("it behaves as in {}: it {before}", change.base) }
        }
        Ok(Today::Other(seen)) => Replay::Changed { now: wording::ending(worlds.syntax(), seen[0].end()) },
        Ok(Today::Varies { agreed, runs }) => Replay::Flaky { agreed, runs },
        Err(LangError::Blocked { .. }) if is_removal(change) => Replay::Reproduced,
        Err(error) => return Err(error),
    })
}

/// Brings the changes among these packages up to date. One that cannot be replayed is left as it is.
pub fn converge<'e>(lab: &Lab, evidence: impl IntoIterator<Item = &'e Evidence>) -> Result<(), LabError> {
    let mut by_module: BTreeMap<&str, Vec<&Evidence>> = BTreeMap::new();
    for package in evidence.into_iter().filter(|it| it.change().is_some()) {
        by_module.entry(package.target.module()).or_default().push(package);
    }
    if by_module.is_empty() {
        return Ok(());
    }
    let mut worlds = Worlds::start(lab, lab.until())?;
    for (module, packages) in by_module.into_iter().take_while(|_| !lab.stop.load(Ordering::Relaxed)) {
        match converge_module(lab, &mut worlds, module, &packages) {
            Err(LabError::Lang(LangError::OutOfTime)) => break,
            Err(LabError::Lang(LangError::Blocked { .. })) => {
                let digest = lab.language.project().world(module).digest;
                for package in packages.into_iter().filter(|it| it.change().is_some_and(is_removal)) {
                    let world = World { digest: digest.clone(), ..package.world.clone() };
                    lab.record(judged(lab, package, Today::Like(Side::New), world))?;
                }
            }
            done => done?,
        }
    }
    Ok(())
}

fn converge_module(lab: &Lab, worlds: &mut Worlds, module: &str, packages: &[&Evidence]) -> Result<(), LabError> {
    let loaded = worlds.load(&Selection::module(module))?;
    let world = lab.language.project().world(module).loaded(&loaded.dependencies, &loaded.effects);
    for package in packages {
        let Some(change) = package.change() else { continue };
        lab.record(judged(lab, package, today(worlds, change)?, world.clone()))?;
    }
    Ok(())
}

/// Whether the change was seen with other versions installed than today's.
fn has_other_versions(seen: &World, today: &World) -> bool {
    let differs = |(name, version)| today.dependencies.get::<String>(name).is_some_and(|now| now != version);
    seen.runtime != today.runtime || seen.dependencies.iter().any(differs)
}

fn judged(lab: &Lab, package: &Evidence, today: Today, world: World) -> Evidence {
    let mut evidence = package.clone();
    let Body::Change(change) = &mut evidence.body else { return evidence };
    // Only a comparison can show that the old side is steady, so no other verdict is lifted here.
    let was_steady = !package.steady_under.is_empty();
    let stands = |reason: &str| match package.verdict {
        Verdict::Confirmed => (Verdict::Confirmed, reason.to_owned()),
        Verdict::Pending | Verdict::Fixed if was_steady => (Verdict::Confirmed, reason.to_owned()),
        Verdict::Pending | Verdict::Fixed => (Verdict::Pending, "it takes `ecg diff` to replay both sides".to_owned()),
        verdict => (verdict, package.reason.clone()),
    };
    change.to_come = matches!(today, Today::Like(Side::Old)) && has_other_versions(&package.world, &world);
    evidence.world = if change.to_come { World { digest: world.digest, ..package.world.clone() } } else { world };
    (evidence.verdict, evidence.reason) = match today {
        Today::Like(Side::New) => stands("the new behaviour holds in today's code"),
        Today::Like(Side::Old) if change.to_come => stands("it comes with an upgrade that is not installed here"),
        Today::Like(Side::Old) => (Verdict::Fixed, "the old behaviour is back".to_owned()),
        Today::Varies { agreed, runs } => {
            (Verdict::Flaky, format!("the new behaviour showed in {agreed} of {runs} runs"))
        }
        Today::Other(seen) if *seen[0].end() == Outcome::Discarded => {
            (Verdict::Unreproducible, "its case no longer applies".to_owned())
        }
        Today::Other(mut seen) => {
            let is_telling = |fact: &Fact| seen.iter().all(|it| fact.holds(it)) && !fact.holds(&change.before);
            change.new_facts = seen[0].facts().into_iter().filter(is_telling).collect();
            change.old_facts.retain(|fact| !seen.iter().any(|it| fact.holds(it)));
            change.after = seen.swap_remove(0);
            // That edit is not the whole cause any more.
            (change.site, change.source_change) = (None, String::new());
            let [before, after] = archive::sides(lab.language.syntax(package.target.module()), change);
            evidence.summary = wording::shortened(format!("now {after}; before, it {before}"));
            stands("it has changed again, and still differs from the base")
        }
    };
    evidence
}
