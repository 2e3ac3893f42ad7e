//! The cases that could become pins, and what is known of each.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ecg_evidence::{Bug, Case, Fact, Flake, Mutant, Observation, Probe};
use ecg_lang::{Digest, Ending, LangError};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fates::Trials;
use super::funnel::Passage;
use super::taste::Taste;
use crate::budget::Budget;
use crate::flake::Varied;
use crate::job::Module;
use crate::worlds::Worlds;

/// Nobody wants to read a heavier case.
const HEAVIEST: u64 = 6000;
/// Cases of the corpus that are taken in between two looks at the budget.
const PORTION: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Kept,
    /// From the project's docs or tests.
    Example,
    Search,
    Simplified,
}

#[derive(Clone)]
pub struct Candidate {
    pub case: Case,
    pub origin: Origin,
    pub target: usize,
    pub cost: u64,
    /// It passes something outside a declared shape, and is not refused.
    pub strays: bool,
    pub digest: u32,
    pub ending: Ending,
    /// Sorted.
    pub probes: Vec<Probe>,
    pub vetted: Vetted,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly all end up steady")]
pub enum Vetted {
    NotYet,
    Unfit,
    /// With the facts that held everywhere.
    Steady(Observation, Vec<Fact>),
}

/// A mutant, and how it has fared.
pub struct Quarry<'m> {
    pub mutant: &'m Mutant,
    pub tried: bool,
    pub trials: RefCell<Trials>,
    /// Candidates that kill it, each with its facts that then break.
    pub killers: Vec<(usize, Vec<Fact>)>,
    /// Candidates whose digest differs under it though none of their facts does.
    pub decoys: Vec<usize>,
}

pub struct Pool<'m> {
    pub module: &'m Module<'m>,
    pub candidates: Vec<Candidate>,
    pub quarries: Vec<Quarry<'m>>,
    /// The entries and branches of the module's functions.
    pub goals: FxHashSet<Probe>,
    pub wanted: Vec<bool>,
    /// By target: why a case of it was found unfit.
    pub reasons: Vec<Option<&'static str>>,
    /// Targets of which some result varied between worlds.
    pub sensitive: FxHashSet<usize>,
    /// By target: the simplest case that varied, and then why it did.
    pub varied: BTreeMap<usize, Varied>,
    pub flakes: BTreeMap<usize, Flake>,
    pub dependences: Vec<Bug>,
    pub passage: Passage,
    pub taste: Taste<'m>,
    /// What one case of the corpus took to run.
    pub pace: Duration,
    /// Whether the budget left cases of the corpus unexamined.
    pub was_rushed: bool,
    known: FxHashMap<Case, usize>,
}

impl Candidate {
    pub fn reaches(&self, probe: Probe) -> bool {
        self.probes.binary_search(&probe).is_ok()
    }

    pub fn facts(&self) -> Option<&[Fact]> {
        if let Vetted::Steady(_, facts) = &self.vetted { Some(facts) } else { None }
    }

    pub fn is_unfit(&self) -> bool {
        matches!(self.vetted, Vetted::Unfit)
    }
}

impl<'m> Pool<'m> {
    pub fn new(module: &'m Module<'m>, wanted: &[bool]) -> Self {
        let mutants = module.functions.iter().flat_map(|function| &function.mutants);
        Self {
            module,
            candidates: Vec::new(),
            quarries: mutants
                .map(|mutant| Quarry {
                    mutant,
                    tried: false,
                    trials: RefCell::default(),
                    killers: Vec::new(),
                    decoys: Vec::new(),
                })
                .collect(),
            goals: module.functions.iter().flat_map(|it| it.branches.iter().chain([&it.entry])).copied().collect(),
            wanted: wanted.to_vec(),
            reasons: vec![None; wanted.len()],
            sensitive: FxHashSet::default(),
            varied: BTreeMap::new(),
            flakes: BTreeMap::new(),
            dependences: Vec::new(),
            passage: Passage::default(),
            taste: Taste::new(module.index),
            pace: Duration::ZERO,
            was_rushed: false,
            known: FxHashMap::default(),
        }
    }

    /// Runs cases, and returns those that could be pins.
    pub fn weigh<'c>(
        &mut self,
        worlds: &mut Worlds,
        cases: impl IntoIterator<Item = &'c Case>,
        origin: Origin,
    ) -> Result<Vec<Candidate>, LangError> {
        let index = self.module.index;
        let mut seen = FxHashSet::default();
        let is_new = |case: &&'c Case| {
            !self.known.contains_key(case) && index.knows(case) && case.weight() < HEAVIEST && seen.insert(*case)
        };
        let targeted = cases.into_iter().filter(is_new).filter_map(|case| Some((case, index.target_of(case)?)));
        let (cases, targets): (Vec<&Case>, Vec<usize>) = targeted.filter(|(_, target)| self.wanted[*target]).unzip();
        let digests = worlds.probed.digest(&cases)?;
        let mut candidates = Vec::new();
        for ((case, target), Digest { digest, ending, mut probes }) in cases.into_iter().zip(targets).zip(digests) {
            if ending == Ending::Failed {
                self.reasons[target]
                    .get_or_insert("its cases use randomness that no seed fixes, have side effects or run long");
                self.passage.failed += usize::from(origin != Origin::Simplified);
                continue;
            }
            probes.sort_unstable();
            let basis = index.basis(case);
            let strays = basis.is_none() && ending != Ending::Refused;
            let cost = match origin {
                Origin::Kept => case.weight() / 16,
                Origin::Example => case.weight() / 5,
                Origin::Search | Origin::Simplified => {
                    self.taste.cost(case) + 70 * index.misfits(case).len() as u64 + 500 * u64::from(strays)
                }
            };
            let (case, vetted) = (case.clone(), Vetted::NotYet);
            candidates.push(Candidate { case, origin, target, cost, strays, digest, ending, probes, vetted });
        }
        Ok(candidates)
    }

    pub fn add<'c>(
        &mut self,
        worlds: &mut Worlds,
        cases: impl IntoIterator<Item = &'c Case>,
        origin: Origin,
    ) -> Result<(), LangError> {
        for candidate in self.weigh(worlds, cases, origin)? {
            self.keep(candidate);
        }
        Ok(())
    }

    /// If time may not reach for all of it, each target's lightest cases go first.
    pub fn add_corpus(&mut self, worlds: &mut Worlds, corpus: &[Case], budget: Budget) -> Result<(), LangError> {
        let mut cases: Vec<&Case> = corpus.iter().collect();
        if cases.len() > PORTION {
            cases.sort_by_cached_key(|case| case.weight());
            let mut turns = FxHashMap::<_, usize>::default();
            cases.sort_by_cached_key(|case| *turns.entry(case.subject()).and_modify(|it| *it += 1).or_default());
        }
        let (started, mut done) = (Instant::now(), 0);
        for portion in cases.chunks(PORTION) {
            if done > 0 && !budget.lasts() {
                self.was_rushed = true;
                break;
            }
            self.add(worlds, portion.iter().copied(), Origin::Search)?;
            done += portion.len() as u32;
            self.pace = started.elapsed() / done;
        }
        Ok(())
    }

    pub fn keep(&mut self, candidate: Candidate) -> usize {
        *self.known.entry(candidate.case.clone()).or_insert_with(|| {
            self.candidates.push(candidate);
            self.candidates.len() - 1
        })
    }

    /// Those that reach a probe, the best first. Stray ones count only where nothing else gets.
    pub fn reaching(&self, probe: Probe) -> Vec<usize> {
        let all = (0..self.candidates.len())
            .filter(|at| !self.candidates[*at].is_unfit() && self.candidates[*at].reaches(probe));
        let mut all: Vec<usize> = all.collect();
        if all.iter().any(|at| !self.candidates[*at].strays && self.candidates[*at].ending != Ending::Raised) {
            all.retain(|at| !self.candidates[*at].strays);
        }
        all.sort_by_key(|at| {
            (
                self.candidates[*at].facts().is_none(),
                self.candidates[*at].ending == Ending::Raised,
                self.candidates[*at].cost,
            )
        });
        all
    }
}
