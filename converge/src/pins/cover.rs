//! Chooses the cases, and within each the facts, so that none can go without losing a branch or a kill.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Access, Case, Expect, Fact, Observation, Pin, Pins, Probe, Subject, Tally, Value};
use ecg_lang::{Ending, Function};
use rustc_hash::FxHashSet;

use super::pool::{Pool, Vetted};
use super::{Pinned, conditions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Goal {
    Probe(Probe),
    Kill(usize),
    /// A call of this target that returns. Every public target deserves one.
    Call(usize),
}

/// A cheap subset of `sets` with the same union, in which each has something that no other has. With each
/// chosen set comes its share of the union.
fn cover<G: Copy + Ord>(sets: &[(u64, BTreeSet<G>)]) -> Vec<(usize, Vec<G>)> {
    let mut left: Vec<BTreeSet<G>> = sets.iter().map(|(_, goals)| goals.clone()).collect();
    let mut chosen = Vec::new();
    let price = |at: usize, gain: usize| sets[at].0 as f64 / gain as f64;
    while let Some(best) = (0..sets.len())
        .filter(|at| !left[*at].is_empty())
        .min_by(|a, b| price(*a, left[*a].len()).total_cmp(&price(*b, left[*b].len())))
    {
        let gained = std::mem::take(&mut left[best]);
        left.iter_mut().for_each(|goals| goals.retain(|goal| !gained.contains(goal)));
        chosen.push(best);
    }
    let mut counts: BTreeMap<G, usize> = BTreeMap::new();
    chosen.iter().flat_map(|at| &sets[*at].1).for_each(|goal| *counts.entry(*goal).or_default() += 1);
    chosen.sort_by_key(|at| std::cmp::Reverse(sets[*at].0));
    chosen.retain(|at| {
        let needed = sets[*at].1.iter().any(|goal| counts[goal] == 1);
        sets[*at].1.iter().filter(|_| !needed).for_each(|goal| *counts.entry(*goal).or_default() -= 1);
        needed
    });
    let share = |at: usize| (at, sets[at].1.iter().copied().filter(|goal| counts.remove(goal).is_some()).collect());
    chosen.into_iter().rev().map(share).collect()
}

/// How little a reader would like to see this fact.
fn awkwardness(place: usize, fact: &Fact, case: &Case) -> u64 {
    let size = if let Expect::Equal(value) = &fact.expect { value.weight() / 30 } else { 6 };
    // A part that holds what the case put in is likelier to be what it is about, and an empty part is not.
    let is_given = |value: &Value| *value != Value::Null && case.values().any(|given| given == value);
    let aside = match &fact.expect {
        Expect::Equal(Value::Int(0)) if fact.path.len() > 1 && fact.path.last() == Some(&Access::Length) => 16,
        Expect::Equal(value) if fact.path.is_empty() || value.any(&is_given) => 0,
        _ => 8,
    };
    let repr = 12 * u64::from(fact.path.contains(&Access::Repr));
    10 + place.min(8) as u64 + size + 2 * fact.path.len() as u64 + repr + aside
}

/// A reason to assert a fact.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Duty {
    Result,
    Kill(usize),
    /// All that the last step wrote is asserted.
    Row(usize),
    /// So is what it sent, where the calls went well.
    Sent(usize),
}

/// The facts that a guard asserts: what the last step gave or did, and the fewest more that keep its kills.
fn assertions(facts: &[Fact], case: &Case, seen: &Observation, kills: &[&[Fact]]) -> Vec<Fact> {
    let last = case.steps.len() - 1;
    // Nothing for nothing is an answer. Otherwise a call that gives nothing is there for its effect.
    let takes_null = case.steps[last].values().any(|value| value.any(&|it| *it == Value::Null));
    let gave = |fact: &&Fact| {
        fact.subject == Subject::Result(last)
            && (takes_null || !(fact.path.is_empty() && fact.expect == Expect::Equal(Value::Null)))
    };
    let did = |fact: &&Fact| matches!(fact.subject, Subject::Sent | Subject::Argument(0));
    let about: Vec<&Fact> = match (facts.iter().any(|it| gave(&it)), facts.iter().any(|it| did(&it))) {
        (true, _) => facts.iter().filter(gave).collect(),
        _ if facts.iter().any(|it| seen.is_written(it)) => Vec::new(),
        (_, true) => facts.iter().filter(did).collect(),
        _ => facts.iter().take(1).collect(),
    };
    let set = |(place, fact): (usize, &Fact)| {
        let broken = (0..kills.len()).filter(|kill| kills[*kill].contains(fact));
        let broken = broken.map(Duty::Kill).chain(about.contains(&fact).then_some(Duty::Result));
        let is_sent = fact.subject == Subject::Sent && fact.path.len() <= 2 && case.reply(0).is_success();
        let broken = broken.chain(is_sent.then_some(Duty::Sent(place)));
        (awkwardness(place, fact, case), broken.chain(seen.is_written(fact).then_some(Duty::Row(place))).collect())
    };
    let mut places: Vec<usize> =
        cover(&facts.iter().enumerate().map(set).collect::<Vec<_>>()).into_iter().map(|(at, _)| at).collect();
    places.sort_unstable();
    places.into_iter().map(|at| facts[at].clone()).collect()
}

impl Pool<'_> {
    pub fn goals_of(&self, at: usize) -> impl Iterator<Item = Goal> {
        let candidate = &self.candidates[at];
        let probes =
            candidate.probes.iter().filter(|probe| self.goals.contains(probe)).map(|probe| Goal::Probe(*probe));
        probes
            .chain((candidate.ending == Ending::Returned && !candidate.strays).then_some(Goal::Call(candidate.target)))
    }

    /// The chosen candidates, each with the goals that it answers for.
    pub fn choose(&self) -> Vec<(usize, Vec<Goal>)> {
        let steady: Vec<usize> =
            (0..self.candidates.len()).filter(|at| self.candidates[*at].facts().is_some()).collect();
        // Each test has a cost of its own, beside that of its values.
        let mut sets: Vec<(u64, BTreeSet<Goal>)> =
            steady.iter().map(|at| (15 + self.candidates[*at].cost, self.goals_of(*at).collect())).collect();
        for quarry in 0..self.quarries.len() {
            for place in self.killers(quarry).filter_map(|killer| steady.binary_search(&killer).ok()) {
                sets[place].1.insert(Goal::Kill(quarry));
            }
        }
        cover(&sets).into_iter().map(|(place, goals)| (steady[place], goals)).collect()
    }

    fn pin(&self, at: usize, goals: &[Goal]) -> Option<Pin> {
        let candidate = &self.candidates[at];
        let Vetted::Steady(observation, facts) = &candidate.vetted else { return None };
        let broken = |quarry: usize| {
            self.quarries[quarry].killers.iter().find(|(killer, _)| *killer == at).map(|(_, broken)| broken.as_slice())
        };
        let duties: Vec<&[Fact]> = goals
            .iter()
            .filter_map(|goal| if let Goal::Kill(quarry) = goal { broken(*quarry) } else { None })
            .collect();
        let facts = assertions(facts, &candidate.case, observation, &duties);
        let kills = (0..self.quarries.len())
            .filter(|quarry| broken(*quarry).is_some_and(|broken| broken.iter().any(|it| facts.contains(it))));
        let kills = kills.map(|quarry| self.quarries[quarry].mutant.id.clone()).collect();
        Some(Pin { case: candidate.case.clone(), observation: observation.clone(), facts, kills })
    }

    pub fn finish(self, worlds: u32) -> Pinned {
        let mut chosen = self.choose();
        chosen.sort_by_key(|(at, _)| {
            (self.candidates[*at].ending != Ending::Returned, self.candidates[*at].case.weight())
        });
        let mut targets = vec![Pins::default(); self.wanted.len()];
        let mut entered: Vec<FxHashSet<Probe>> = vec![FxHashSet::default(); targets.len()];
        for (at, goals) in &chosen {
            targets[self.candidates[*at].target].cases.extend(self.pin(*at, goals));
            entered[self.candidates[*at].target].extend(&self.candidates[*at].probes);
        }
        self.sensitive.iter().for_each(|target| targets[*target].sensitive = true);
        self.flakes.iter().for_each(|(target, flake)| targets[*target].flake = Some(flake.clone().into()));
        let reached: FxHashSet<Probe> = entered.iter().flatten().chain(&self.module.loaded.probes).copied().collect();
        let killed: FxHashSet<String> =
            targets.iter().flat_map(|pins| &pins.cases).flat_map(|pin| pin.kills.clone()).collect();
        let tried: FxHashSet<&String> = self.quarries.iter().filter(|it| it.tried).map(|it| &it.mutant.id).collect();
        let complete = self.module.converge && !self.was_rushed && tried.len() == self.quarries.len();
        let score = |functions: &[&Function]| {
            let mutants = || functions.iter().flat_map(|function| &function.mutants);
            let branches =
                tally(functions.iter().flat_map(|function| &function.branches).map(|branch| reached.contains(branch)));
            let measured = complete || mutants().any(|mutant| tried.contains(&mutant.id));
            let survivors =
                mutants().filter(|it| tried.contains(&it.id) && !killed.contains(&it.id)).cloned().collect();
            (branches, measured.then(|| tally(mutants().map(|mutant| killed.contains(&mutant.id)))), survivors)
        };
        for (pins, entered) in targets.iter_mut().zip(&entered).filter(|(pins, _)| !pins.cases.is_empty()) {
            let functions: Vec<&Function> =
                self.module.functions.iter().filter(|it| entered.contains(&it.entry)).collect();
            (pins.branches, pins.mutants, pins.survivors) = score(&functions);
        }
        let (branches, mutants, _) = score(&self.module.functions.iter().collect::<Vec<_>>());
        let reason = |(pins, reason): (&Pins, &Option<&'static str>)| {
            pins.cases.is_empty().then(|| {
                reason.unwrap_or(if complete {
                    "the other pins cover all that it does"
                } else {
                    "the budget ended before it was pinned"
                })
            })
        };
        let reasons = targets.iter().zip(&self.reasons).map(reason).collect();
        let any = !chosen.is_empty();
        let pinned = Pinned {
            fates: Vec::new(),
            targets,
            reasons,
            steady_under: conditions(worlds),
            branches: any.then_some(branches),
            mutants: mutants.filter(|_| any),
            complete,
            funnel: self.funnel(&chosen.iter().map(|(at, _)| *at).collect::<Vec<_>>()),
            dependences: self.dependences.clone(),
        };
        let mut pinned = self.with_fates(pinned, &entered);
        self.add_lines(&mut pinned.targets, &Vec::from_iter(chosen.iter().map(|(at, _)| &self.candidates[*at])));
        pinned
    }
}

fn tally(hits: impl Iterator<Item = bool>) -> Tally {
    hits.fold(Tally::default(), |tally, hit| Tally { hit: tally.hit + u32::from(hit), total: tally.total + 1 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cover_keeps_every_goal_and_no_needless_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let sets: Vec<(u64, BTreeSet<u8>)> =
                (0..12).map(|_| (rng.u64(1..50), (0..rng.u8(..6)).map(|_| rng.u8(..15)).collect())).collect();
            let chosen = cover(&sets);
            let union = |without: Option<usize>| -> BTreeSet<u8> {
                chosen.iter().filter(|(at, _)| Some(*at) != without).flat_map(|(at, _)| sets[*at].1.clone()).collect()
            };
            assert_eq!(union(None), sets.iter().flat_map(|(_, goals)| goals.clone()).collect());
            assert!(chosen.iter().all(|(at, _)| union(Some(*at)) != union(None)));
            assert_eq!(chosen.iter().map(|(_, share)| share.len()).sum::<usize>(), union(None).len());
        }
    }
}
