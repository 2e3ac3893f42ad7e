//! Which cases kill which mutants, and a search for a case that kills each survivor.

use std::hash::BuildHasher;
use std::time::Instant;

use ecg_evidence::{Case, Observation, Probe};
use ecg_explore::Generator;
use ecg_lang::{Ending, LangError, Switch, Trial};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::pool::{Candidate, Origin, Pool};
use crate::budget::Budget;
use crate::worlds::Worlds;

/// A mutant, a candidate, and what the candidate did under the mutant.
pub type Difference = (usize, usize, Observation);

const MOST_TRIED: usize = 60;
const MOST_BASES: usize = 12;
/// Rounds without a kill after which the survivors are left: with a time limit, and without.
const PATIENCE: (u32, u32) = (40, 4);

impl Pool<'_> {
    pub fn is_killed(&self, quarry: usize) -> bool {
        self.killers(quarry).next().is_some()
    }

    pub fn killers(&self, quarry: usize) -> impl Iterator<Item = usize> {
        let holds = |(at, broken): &&(usize, Vec<_>)| {
            self.candidates[*at].facts().is_some_and(|facts| broken.iter().any(|it| facts.contains(it)))
        };
        self.quarries[quarry].killers.iter().filter(holds).map(|(at, _)| *at)
    }

    pub fn differ(
        &self,
        worlds: &mut Worlds,
        quarry: usize,
        among: &[&Candidate],
        trial: Trial,
    ) -> Result<Vec<(usize, Observation)>, LangError> {
        if among.is_empty() {
            return Ok(Vec::new());
        }
        let cases: Vec<(&Case, u32)> = among.iter().map(|it| (&it.case, it.digest)).collect();
        let found = worlds.probed.differ(self.quarries[quarry].mutant, &cases, trial)?;
        let mut trials = self.quarries[quarry].trials.borrow_mut();
        trials.differed |= !found.is_empty();
        if !trials.differed {
            trials.met.extend(among.iter().map(|it| FxBuildHasher.hash_one(&it.case)));
        }
        Ok(found)
    }

    pub fn differences(
        &self,
        worlds: &mut Worlds,
        quarry: usize,
        among: &[usize],
        switch: Switch,
        most: usize,
    ) -> Result<Vec<Difference>, LangError> {
        let candidates: Vec<&Candidate> = among.iter().map(|at| &self.candidates[*at]).collect();
        let found = self.differ(worlds, quarry, &candidates, Trial { switch, most, observe: true })?;
        Ok(found.into_iter().map(|(at, observation)| (quarry, among[at], observation)).collect())
    }

    /// A difference is a kill only if it breaks a fact that is steady.
    pub fn credit(&mut self, worlds: &mut Worlds, differences: Vec<Difference>) -> Result<(), LangError> {
        self.vet(worlds, &differences.iter().map(|(_, at, _)| *at).collect::<Vec<_>>())?;
        for (quarry, at, observation) in differences {
            let facts = self.candidates[at].facts().unwrap_or_default();
            let broken: Vec<_> = facts.iter().filter(|fact| !fact.holds(&observation)).cloned().collect();
            let quarry = &mut self.quarries[quarry];
            quarry.killers.retain(|(other, _)| *other != at);
            if broken.is_empty() { quarry.decoys.push(at) } else { quarry.killers.push((at, broken)) }
        }
        Ok(())
    }

    /// Each pass takes what the one before left alive, in cleaner and dearer state.
    pub fn try_mutants(&mut self, worlds: &mut Worlds, budget: Budget) -> Result<(), LangError> {
        for (switch, most) in [(Switch::Shared, 1), (Switch::Shared, 3), (Switch::Fresh, 3), (Switch::Import, 3)] {
            let budget = if switch == Switch::Shared { budget } else { budget.share(0.15) };
            let mut found = Vec::new();
            for quarry in 0..self.quarries.len() {
                let (probe, decoys) = (self.quarries[quarry].mutant.probe, &self.quarries[quarry].decoys);
                let acts_on_import = self.module.loaded.probes.contains(&probe);
                let repeats = switch == Switch::Shared && self.quarries[quarry].tried && decoys.is_empty();
                let is_later = self.quarries[quarry].mutant.on_import;
                if is_later || self.is_killed(quarry) || repeats || switch == Switch::Import && !acts_on_import {
                    continue;
                }
                if !budget.lasts() {
                    break;
                }
                let mut among = self.reaching(probe);
                if switch == Switch::Import {
                    among.extend((0..self.candidates.len()).filter(|at| self.candidates[*at].facts().is_some()));
                }
                among.retain(|at| !decoys.contains(at));
                among.truncate(if switch == Switch::Import { 5 * MOST_TRIED } else { MOST_TRIED });
                found.extend(self.differences(worlds, quarry, &among, switch, most)?);
                self.quarries[quarry].tried = true;
            }
            self.credit(worlds, found)?;
        }
        Ok(())
    }

    pub fn hunt_survivors(
        &mut self,
        worlds: &mut Worlds,
        generator: &mut Generator,
        budget: Budget,
    ) -> Result<(), LangError> {
        let mut bases: FxHashMap<Probe, Vec<Case>> = FxHashMap::default();
        let (mut idle, mut each) = (0, if budget.until.is_some() { 8 } else { 60 });
        let patience = if budget.until.is_some() { PATIENCE.0 } else { PATIENCE.1 };
        for round in 0.. {
            let started = Instant::now();
            let mut alive: Vec<usize> = (0..self.quarries.len())
                .filter(|at| !self.quarries[*at].mutant.on_import)
                .filter(|at| !self.is_killed(*at) && self.quarries[*at].decoys.len() < 40)
                .collect();
            generator.rng().shuffle(&mut alive);
            let mut probes: Vec<Probe> = alive.iter().map(|at| self.quarries[*at].mutant.probe).collect();
            if probes.iter().any(|probe| self.module.loaded.probes.contains(probe)) {
                probes.extend(self.module.functions.iter().map(|function| function.entry));
            }
            probes.sort_unstable();
            probes.dedup();
            let cases = self.near(worlds, generator, &probes, &mut bases, each, round % 4 == 1)?;
            if cases.is_empty() || idle >= patience || !budget.lasts() {
                break;
            }
            let mut fresh = self.weigh(worlds, &cases, Origin::Search)?;
            fresh.sort_by_key(|it| it.cost);
            let mut found = Vec::new();
            for quarry in alive.iter().copied().take_while(|_| budget.lasts()) {
                let probe = self.quarries[quarry].mutant.probe;
                let mut among: Vec<usize> = (0..fresh.len())
                    .filter(|at| fresh[*at].reaches(probe) && fresh[*at].ending != Ending::Raised)
                    .collect();
                if among.iter().any(|at| !fresh[*at].strays) {
                    among.retain(|at| !fresh[*at].strays);
                }
                // Most reach a shallow mutant only in passing, and a sample of those is enough.
                let stride = among.len().div_ceil(4 * each).max(1);
                let among: Vec<usize> = among.into_iter().step_by(stride).collect();
                let candidates: Vec<&Candidate> = among.iter().map(|at| &fresh[*at]).collect();
                let differing =
                    self.differ(worlds, quarry, &candidates, Trial { switch: Switch::Shared, most: 2, observe: true })?;
                found.extend(differing.into_iter().map(|(at, observation)| (quarry, among[at], observation)));
                if let (Some(own), Some(other)) = (bases.get_mut(&probe), generator.rng().choice(&candidates)) {
                    own.truncate(MOST_BASES);
                    own.insert(generator.rng().usize(..=own.len()), other.case.clone());
                }
            }
            // A table that the import filled may be read by any case. Each trial costs an import, so they are few.
            let on_import = alive
                .iter()
                .filter(|at| round % 8 == 1 && self.module.loaded.probes.contains(&self.quarries[**at].mutant.probe));
            let import = worlds.cost;
            for quarry in on_import.take_while(|_| budget.affords(import * 4)) {
                let trial = Trial { switch: Switch::Import, most: 2, observe: true };
                let differing = self.differ(worlds, *quarry, &fresh.iter().collect::<Vec<_>>(), trial)?;
                found.extend(differing.into_iter().map(|(at, observation)| (*quarry, at, observation)));
            }
            self.take_in(worlds, fresh, found)?;
            idle = if alive.iter().any(|at| self.is_killed(*at)) { 0 } else { idle + 1 };
            if let Some(left) = budget.left() {
                each = if started.elapsed() * 12 < left { (each * 2).min(200) } else { (each * 2 / 3).max(4) };
            }
        }
        Ok(())
    }

    /// Keeps the fresh candidates that differed under a mutant, or that reach a goal which no pin does.
    pub fn take_in(
        &mut self,
        worlds: &mut Worlds,
        fresh: Vec<Candidate>,
        mut found: Vec<Difference>,
    ) -> Result<(), LangError> {
        let steady = self.candidates.iter().filter(|it| it.facts().is_some());
        let mut covered: FxHashSet<Probe> = steady.flat_map(|it| &it.probes).copied().collect();
        let (mut places, mut covering) = (FxHashMap::default(), Vec::new());
        for (at, candidate) in fresh.into_iter().enumerate() {
            let goals = candidate
                .probes
                .iter()
                .filter(|probe| candidate.ending != Ending::Raised && self.goals.contains(probe));
            let covers = goals.fold(false, |new, goal| covered.insert(*goal) | new);
            if covers || found.iter().any(|(_, other, _)| *other == at) {
                places.insert(at, self.keep(candidate));
                covering.push(places[&at]);
            }
        }
        found.iter_mut().for_each(|(_, at, _)| *at = places[at]);
        self.vet(worlds, &covering)?;
        self.credit(worlds, found)
    }

    /// Cases near those that reach each probe. `compare` adds the ones that sit right on a comparison's boundary.
    pub fn near(
        &self,
        worlds: &mut Worlds,
        generator: &mut Generator,
        probes: &[Probe],
        bases: &mut FxHashMap<Probe, Vec<Case>>,
        each: usize,
        compare: bool,
    ) -> Result<Vec<Case>, LangError> {
        let (mut cases, mut traced) = (Vec::new(), Vec::new());
        for probe in probes {
            let own = bases.entry(*probe).or_default();
            let pooled = self.reaching(*probe);
            if compare {
                // A caller may pass a constant, so each target that gets there is tried.
                let mut targets = FxHashSet::default();
                let returning =
                    pooled.iter().map(|at| &self.candidates[*at]).filter(|it| it.ending == Ending::Returned);
                for best in returning.filter(|it| targets.insert(it.target)).take(3) {
                    traced.extend((!traced.contains(&best.case)).then(|| best.case.clone()));
                }
            }
            own.extend(
                (0..2).filter_map(|_| generator.rng().choice(&pooled)).map(|at| self.candidates[*at].case.clone()),
            );
            own.drain(..own.len().saturating_sub(MOST_BASES));
            for nth in 0..each {
                let Some(base) = generator.rng().choice(&*own) else { break };
                let signature = base.subject().and_then(|subject| self.module.index.signature(subject));
                let afresh = signature.filter(|_| nth % 8 == 7).and_then(|signature| generator.case(signature));
                cases.push(afresh.unwrap_or_else(|| generator.neighbour(base)));
            }
            traced.extend(generator.rng().choice(&*own).filter(|it| compare && !traced.contains(*it)).cloned());
        }
        for (case, observation) in traced.iter().zip(worlds.probed.trace(&traced.iter().collect::<Vec<_>>())?) {
            let mut suggested: Vec<Case> =
                observation.hints.iter().flat_map(|hint| generator.apply(case, hint)).collect();
            generator.rng().shuffle(&mut suggested);
            cases.extend(suggested.into_iter().take(2 * each));
        }
        cases.retain(|case| generator.allows(case));
        Ok(cases)
    }

    /// Runs every chosen case under every killed mutant that it reaches, to learn which cases are not needed.
    pub fn cross(&mut self, worlds: &mut Worlds, budget: Budget) -> Result<(), LangError> {
        let chosen: Vec<usize> = self.choose().into_iter().map(|(at, _)| at).collect();
        let mut found = Vec::new();
        for quarry in (0..self.quarries.len()).filter(|at| self.is_killed(*at)).take_while(|_| budget.lasts()) {
            let (probe, killers) = (self.quarries[quarry].mutant.probe, self.killers(quarry).collect::<Vec<_>>());
            let among: Vec<usize> = chosen
                .iter()
                .copied()
                .filter(|at| self.candidates[*at].reaches(probe) && !killers.contains(at))
                .collect();
            let differences = self.differences(worlds, quarry, &among, Switch::Shared, 12)?;
            found.extend(differences);
        }
        self.credit(worlds, found)
    }
}
