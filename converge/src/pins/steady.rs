//! Keeps only the facts that hold in other worlds and in other orders.

use ecg_evidence::{Body, Case, Effect, Evidence, Fact, Observation, Subject, Value, Verdict};
use ecg_explore::{Judgement, judge};
use ecg_lang::{Ending, LangError, Run};
use rustc_hash::FxHashSet;

use super::pool::{Candidate, Pool, Vetted};
use crate::budget::Budget;
use crate::flake::Varied;
use crate::worlds::{self, Worlds};

/// Every candidate is vetted in this many plain worlds, and the chosen ones in all.
pub const FIRST_WORLDS: u32 = 2;
/// A result that depends on the order of two hashed items agrees in all of these once in 4,000 times.
const ALL_WORLDS: u32 = 12;
/// Enough where no case of a target has been seen to vary.
const USUAL_WORLDS: u32 = 6;
/// How many of a batch's targets that varied are searched for a call that spoils them.
const MOST_VICTIMS: usize = 12;
/// About what vetting a candidate costs, in runs of it.
const RUNS_TO_VET: u32 = 8;
const FEWEST_VETTED: usize = 60;
const VARIES: &str = "its results vary with the conditions or with earlier calls";

/// Whether a guard with these facts would still say something about its last step.
fn is_telling(case: &Case, facts: &[Fact]) -> bool {
    facts.iter().any(|fact| fact.subject == Subject::Result(case.steps.len() - 1))
}

/// A date that is still to come, or only just past, may one day be "today" or "this year" in someone's CI.
fn names_a_coming_date(case: &Case) -> bool {
    let is_year = |value: &Value| matches!(value, Value::Int(2021..3000));
    let is_timestamp = |value: &Value| value.as_number().is_some_and(|number| (1.6e9..3e10).contains(&number));
    let spells_year = |text: &str| {
        text.split(|it: char| !it.is_ascii_digit()).any(|it| it.parse().is_ok_and(|it| is_year(&Value::Int(it))))
    };
    case.values().any(|value| {
        value.any(&|it| is_timestamp(it) || is_year(it) || matches!(it, Value::Text(text) if spells_year(text)))
    })
}

/// Each world takes the cases in its own order. Odd ones go twice, to catch a case that spoils its own rerun.
fn order(count: usize, world: u32) -> Vec<usize> {
    match world % 2 {
        0 => (0..count).rev().collect(),
        _ => (0..2 * count).map(|at| (at + count * world as usize / 7) % count).collect(),
    }
}

impl Pool<'_> {
    /// Vets the cheapest candidate for each goal, until every goal has a steady one or none is left.
    pub fn vet_cover(&mut self, worlds: &mut Worlds, budget: Budget) -> Result<(), LangError> {
        let mut rounds = 0;
        while rounds < 6 {
            let mut by_cost: Vec<usize> =
                (0..self.candidates.len()).filter(|at| !self.candidates[*at].is_unfit()).collect();
            by_cost.sort_by_key(|at| {
                (
                    self.candidates[*at].facts().is_none(),
                    self.candidates[*at].ending == Ending::Raised,
                    self.candidates[*at].cost,
                )
            });
            let mut covered = FxHashSet::default();
            by_cost.retain(|at| {
                self.goals_of(*at).fold(false, |new, goal| covered.insert(goal) | new)
                    && self.candidates[*at].facts().is_none()
            });
            if by_cost.is_empty() {
                break;
            }
            // A batch that is cut off gives no pin at all.
            let most = budget.fits(self.pace * RUNS_TO_VET).max(FEWEST_VETTED);
            self.vet(worlds, &by_cost[..by_cost.len().min(most)])?;
            if by_cost.len() <= most {
                rounds += 1;
            } else if !budget.lasts() {
                self.was_rushed = true;
                break;
            }
        }
        Ok(())
    }

    pub fn vet(&mut self, worlds: &mut Worlds, candidates: &[usize]) -> Result<(), LangError> {
        while let Some((polluter, victim)) = self.vet_unless_spoilt(worlds, candidates)? {
            let dependence = self.dependence(worlds, polluter, victim)?;
            self.dependences.extend(dependence);
            self.ban(worlds, self.candidates[polluter].target)?;
        }
        Ok(())
    }

    /// Gives a polluter and its victim if there is one. The candidates then have to be vetted again.
    fn vet_unless_spoilt(
        &mut self,
        worlds: &mut Worlds,
        candidates: &[usize],
    ) -> Result<Option<(usize, usize)>, LangError> {
        let mut due: Vec<usize> =
            candidates.iter().copied().filter(|at| matches!(self.candidates[*at].vetted, Vetted::NotYet)).collect();
        due.sort_unstable();
        due.dedup();
        let cases: Vec<&Case> = due.iter().map(|at| &self.candidates[*at].case).collect();
        let mut fit = Vec::new();
        for (at, observation) in due.iter().zip(worlds.probed.observe(&cases, Run::TOGETHER)?) {
            let candidate = &mut self.candidates[*at];
            let (whole, facts) = (observation.outcomes.len() == candidate.case.steps.len(), observation.facts());
            let judgement = judge(self.module.index, &candidate.case, &observation);
            candidate.vetted = Vetted::Unfit;
            self.passage.examined.insert(*at);
            if !whole || !matches!(judgement, Judgement::Fine | Judgement::Expected(_)) {
                self.reasons[candidate.target].get_or_insert("none of its cases returns, or fails on purpose");
            } else if !is_telling(&candidate.case, &facts) {
                self.reasons[candidate.target] = Some("its results show nothing that a test could assert");
            } else if observation.effects.contains(&Effect::Clock) && names_a_coming_date(&candidate.case) {
                self.reasons[candidate.target]
                    .get_or_insert("it reads the clock, and is given a date that is yet to pass");
                self.passage.ran.insert(*at);
                self.passage.unsteady.insert(*at);
            } else {
                if observation.effects.contains(&Effect::Clock) {
                    self.sensitive.insert(candidate.target);
                }
                self.passage.ran.insert(*at);
                fit.push((*at, observation, facts));
            }
        }
        let (mut varied, mut sightings) = (Vec::new(), Vec::new());
        for world in (0..FIRST_WORLDS).filter(|_| self.module.converge && !fit.is_empty()).collect::<Vec<_>>() {
            let order = order(fit.len(), world);
            let cases: Vec<&Case> = order.iter().map(|at| &self.candidates[fit[*at].0].case).collect();
            for (at, seen) in order.iter().zip(worlds.plain(world)?.observe(&cases, Run::TOGETHER)?) {
                let (candidate, usual, facts) = &mut fit[*at];
                if sift(facts, &seen) {
                    varied.push(*candidate);
                    sightings.push((*candidate, usual.clone(), seen, world));
                }
            }
        }
        if let Some(pair) = self.polluter(worlds, &due, &sightings)? {
            fit.iter().for_each(|(at, ..)| self.candidates[*at].vetted = Vetted::NotYet);
            return Ok(Some(pair));
        }
        for (at, usual, other, world) in sightings {
            self.note(at, &usual, other, world);
        }
        for (at, observation, facts) in fit {
            self.settle(at, observation, facts, varied.contains(&at));
        }
        Ok(None)
    }

    fn settle(&mut self, at: usize, observation: Observation, facts: Vec<Fact>, varied: bool) {
        let candidate = &mut self.candidates[at];
        if varied {
            self.sensitive.insert(candidate.target);
            self.reasons[candidate.target] = Some(VARIES);
        }
        candidate.vetted =
            if is_telling(&candidate.case, &facts) { Vetted::Steady(observation, facts) } else { Vetted::Unfit };
        self.passage.unsteady.extend(candidate.is_unfit().then_some(at));
    }

    /// Keeps the simplest case of each target that varied, to name its cause later.
    fn note(&mut self, at: usize, usual: &Observation, other: Observation, world: u32) {
        let Candidate { case, target, .. } = &self.candidates[at];
        let is_simplest = self.varied.get(target).is_none_or(|known| case.weight() < known.case.weight());
        if is_simplest && other.blocked().is_none() {
            let conditions = worlds::conditions(world);
            self.varied.insert(*target, Varied { case: case.clone(), usual: usual.clone(), other, conditions });
        }
    }

    /// A candidate that changes what one of another target gives, and that one. Its guard would spoil other tests too.
    fn polluter(
        &self,
        worlds: &mut Worlds,
        batch: &[usize],
        sightings: &[(usize, Observation, Observation, u32)],
    ) -> Result<Option<(usize, usize)>, LangError> {
        let mut examined = FxHashSet::default();
        for (at, ..) in sightings.iter().filter(|it| examined.insert(self.candidates[it.0].target)).take(MOST_VICTIMS) {
            let victim = &self.candidates[*at];
            let owner = |target: usize| {
                self.module.index.signature(self.module.index.catalog.targets[target]).and_then(|it| it.owner)
            };
            let is_apart = |target: usize| {
                target != victim.target && (owner(target).is_none() || owner(target) != owner(victim.target))
            };
            let others: Vec<usize> = batch.iter().copied().filter(|at| is_apart(self.candidates[*at].target)).collect();
            let elsewhere = worlds.plain(0)?.observe(&[&victim.case], Run::TOGETHER)?.pop().unwrap_or_default();
            let mut after = |earlier: &[usize]| {
                let cases: Vec<&Case> = earlier.iter().chain([at]).map(|at| &self.candidates[*at].case).collect();
                Ok::<_, LangError>(worlds.probed.observe(&cases, Run::TOGETHER)?.pop().unwrap_or_default())
            };
            // What varies with no other's help, such as an address or a serial number, would blame whoever came before.
            let mut facts = after(&[])?.facts();
            sift(&mut facts, &elsewhere);
            sift(&mut facts, &after(&[*at])?);
            let holds = |facts: &[Fact], seen: &Observation| facts.iter().all(|fact| fact.holds(seen));
            if sightings.iter().filter(|it| it.0 == *at).all(|it| holds(&facts, &it.1) && holds(&facts, &it.2)) {
                continue;
            }
            // A serial number also grows longer.
            sift(&mut facts, &after(&vec![*at; others.len()])?);
            if others.is_empty() || holds(&facts, &after(&others)?) {
                continue;
            }
            let (mut clean, mut spoilt) = (0, others.len());
            while clean + 1 < spoilt {
                let middle = clean.midpoint(spoilt);
                *if holds(&facts, &after(&others[..middle])?) { &mut clean } else { &mut spoilt } = middle;
            }
            return Ok(Some((others[clean], *at)));
        }
        Ok(None)
    }

    fn ban(&mut self, worlds: &mut Worlds, target: usize) -> Result<(), LangError> {
        let symbol = Some(self.module.index.catalog.targets[target]);
        self.wanted[target] = false;
        self.reasons[target] = Some("it changes state that other calls depend on, so a guard would spoil other tests");
        let calls = |it: &Candidate| it.case.steps.iter().any(|step| step.signature == symbol);
        for (at, candidate) in self.candidates.iter_mut().enumerate().filter(|(_, it)| calls(it)) {
            candidate.vetted = Vetted::Unfit;
            self.passage.unsteady.insert(at);
        }
        // The other digests were taken in the state that it left.
        let mut rest: Vec<_> = self.candidates.iter_mut().filter(|it| !it.is_unfit()).collect();
        let digests = worlds.probed.digest(&rest.iter().map(|it| &it.case).collect::<Vec<_>>())?;
        for (candidate, mut digest) in rest.iter_mut().zip(digests) {
            digest.probes.sort_unstable();
            (candidate.digest, candidate.probes) = (digest.digest, digest.probes);
        }
        Ok(())
    }

    /// Larger cases show a dependence on hashing far more often than the small ones that become pins.
    fn find_sensitive(&mut self, worlds: &mut Worlds) -> Result<(), LangError> {
        let mut heavy: Vec<_> =
            self.candidates.iter().filter(|it| it.ending == Ending::Returned && self.wanted[it.target]).collect();
        heavy.sort_by_key(|it| (it.target, std::cmp::Reverse(it.cost)));
        let heavy: Vec<_> = heavy.chunk_by(|a, b| a.target == b.target).flat_map(|same| same.iter().take(8)).collect();
        let digests = worlds.plain(0)?.digest(&heavy.iter().map(|it| &it.case).collect::<Vec<_>>())?;
        self.sensitive
            .extend(heavy.iter().zip(digests).filter(|(it, other)| it.digest != other.digest).map(|(it, _)| it.target));
        Ok(())
    }

    /// Runs the chosen cases together in further worlds, and drops the rest. Returns how many worlds agreed.
    pub fn check_chosen(&mut self, worlds: &mut Worlds, budget: Budget) -> Result<u32, LangError> {
        self.find_sensitive(worlds)?;
        let chosen: Vec<usize> = self.choose().into_iter().map(|(at, _)| at).collect();
        self.passage.spare = self.strong().into_iter().filter(|at| !chosen.contains(at)).collect();
        for (_, candidate) in self.candidates.iter_mut().enumerate().filter(|(at, _)| !chosen.contains(at)) {
            candidate.vetted = Vetted::Unfit;
        }
        let is_sensitive = |this: &Self, at: &usize| this.sensitive.contains(&this.candidates[*at].target);
        let mut world = 0;
        while !chosen.is_empty()
            && world < if chosen.iter().any(|at| is_sensitive(self, at)) { ALL_WORLDS } else { USUAL_WORLDS }
        {
            if world >= FIRST_WORLDS && !budget.affords(worlds.cost * 3 / 2) {
                break;
            }
            let order: Vec<usize> = order(chosen.len(), world).into_iter().map(|at| chosen[at]).collect();
            let cases: Vec<&Case> = order.iter().map(|at| &self.candidates[*at].case).collect();
            for (at, seen) in order.iter().zip(worlds.plain(world)?.observe(&cases, Run::TOGETHER)?) {
                if let Vetted::Steady(observation, mut facts) =
                    std::mem::replace(&mut self.candidates[*at].vetted, Vetted::Unfit)
                {
                    let varied = sift(&mut facts, &seen);
                    if varied {
                        self.note(*at, &observation, seen, world);
                    }
                    self.settle(*at, observation, facts, varied);
                }
            }
            world += 1;
        }
        Ok(world)
    }
}

fn worlds_needed(evidence: &Evidence) -> u32 {
    evidence.pins().map_or(0, |pins| if pins.sensitive { ALL_WORLDS } else { USUAL_WORLDS })
}

pub fn is_unproven(evidence: &Evidence) -> bool {
    evidence.survives() && evidence.steady_under.len() < worlds_needed(evidence) as usize
}

/// Takes one module's stored pins through the worlds that their budget did not allow, and drops those that vary.
pub fn prove(worlds: &mut Worlds, packages: &mut [Evidence]) -> Result<(), LangError> {
    let mut world = packages.iter().map(|it| it.steady_under.len() as u32).min().unwrap_or_default();
    let mut needed = packages.iter().map(worlds_needed).max().unwrap_or_default();
    while world < needed {
        let pins = packages.iter().filter_map(Evidence::pins).flat_map(|pins| &pins.cases);
        let cases: Vec<&Case> = pins.map(|pin| &pin.case).collect();
        let mut seen = worlds.plain(world)?.observe(&cases, Run::TOGETHER)?.into_iter();
        for package in packages.iter_mut() {
            let Body::Pin(pins) = &mut package.body else { continue };
            let before = pins.cases.len();
            pins.cases.retain_mut(|pin| seen.next().is_some_and(|seen| !sift(&mut pin.facts, &seen)));
            if pins.cases.len() < before {
                // Its score counted the cases that have gone.
                (needed, pins.mutants) = (ALL_WORLDS, None);
            }
        }
        world += 1;
    }
    for package in packages {
        package.steady_under = super::conditions(world);
        let count = package.pins().map_or(0, |pins| pins.cases.len());
        package.summary = super::summary(count);
        (package.verdict, package.reason) =
            if count == 0 { (Verdict::Flaky, VARIES.to_owned()) } else { super::verdict(world as usize) };
    }
    Ok(())
}

/// Keeps what holds of the facts. Returns whether anything did not.
fn sift(facts: &mut Vec<Fact>, seen: &Observation) -> bool {
    if seen.blocked().is_some() {
        return !std::mem::take(facts).is_empty();
    }
    let varied = !facts.iter().all(|fact| fact.holds(seen));
    if varied {
        *facts = std::mem::take(facts).into_iter().flat_map(|fact| fact.remainder(seen)).collect();
    }
    varied
}
