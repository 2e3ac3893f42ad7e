//! The search for differences in one module: both sides explore, and both run the same large batches.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ecg_evidence::{Case, Event, Probe, Selection, Symbol, Value, World};
use ecg_explore::{Effort, Explorer, Index};
use ecg_lang::{Ending, LangError, Run};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::contrast::{Grade, never_ends, plain};
use super::edits::Edits;
use super::examine::{Cause, Lead};
use super::{NEW, both};
use crate::budget::Budget;
use crate::worlds::Worlds;
use crate::{Lab, LabError, Limit};

const MOST_BASES: usize = 600;
/// Of the cases of one batch whose digests differ, so many are looked at.
const MOST_OBSERVED: usize = 48;
const MOST_SUSPECTS: usize = 6;
/// Cases without news after which a search ends: while a changed line that was reached shows no difference, and else.
const PATIENCE: (u64, u64) = (150_000, 12_000);
const BATCH_TIME: Duration = Duration::from_millis(60);

/// Pairs hold the old side first.
pub struct Pair<'a, 'm> {
    pub lab: &'a Lab<'a>,
    pub label: &'a str,
    pub worlds: [&'m mut Worlds<'a>; 2],
    /// Whether the two sides work at the same time.
    pub apace: bool,
    pub indexes: [&'m Index<'m>; 2],
    pub selection: &'m Selection,
    pub world: World,
    pub edits: &'m Edits,
    /// For each edit: how many cases met it, and how many of those differed.
    pub tallies: Vec<(u64, u64)>,
    /// The changes of the whole comparison, by id.
    pub found: &'m Mutex<BTreeMap<String, Grade>>,
    /// Causes that turned out to be those of a stored change.
    pub aliases: BTreeMap<Cause, Grade>,
    pub tries: BTreeMap<Cause, u32>,
    pub fixed: Vec<String>,
}

#[derive(Default)]
pub struct Search {
    /// For each target: how many cases were compared, and whether both sides could run one.
    pub compared: FxHashMap<Symbol, (u64, bool)>,
    pub cases: u64,
    /// On the new side.
    pub reached: FxHashSet<Probe>,
    /// Cases that reach changed code, each in a way of its own. The rarer its edit, the more a case is varied.
    bases: BTreeMap<Option<usize>, Vec<Case>>,
    paths: FxHashSet<u64>,
    /// How often differing digests of each sort were looked at.
    looked: FxHashMap<u64, u32>,
    suspects: BTreeMap<Cause, Lead>,
    queue: Vec<Case>,
    idle: u64,
    examining: Duration,
}

impl<'m> Pair<'_, 'm> {
    pub fn target_of(&self, case: &Case) -> Option<Symbol> {
        self.indexes.iter().rev().find_map(|index| Some(index.catalog.targets[index.target_of(case)?]))
    }

    /// An argument that one side does not take is a matter of the interface.
    fn suits_both(&self, case: &Case) -> bool {
        let suits = |step: &ecg_evidence::Step| {
            let mut known = self.indexes.iter().filter(|index| index.signature_of(step).is_some());
            known.all(|index| (0..step.arguments.len()).all(|at| index.parameter(step, at).is_some()))
        };
        case.steps.iter().all(suits)
    }

    pub fn search(
        &mut self,
        search: &mut Search,
        explorers: &mut [Explorer<'m>; 2],
        budget: Budget,
    ) -> Result<(), LabError> {
        let constants: Vec<Value> = self.edits.all.iter().flat_map(|it| it.constants.iter().cloned()).collect();
        let targets = self.indexes[NEW].catalog.targets.len();
        let searching = budget.share(0.9);
        let (effort, most) = match (self.lab.settings.limit, searching.until) {
            (Limit::Cases(count), _) => (Effort::Cases(count), count * targets as u64),
            (_, until) => (Effort::Until(until.unwrap_or_else(|| Instant::now() + Duration::from_secs(30))), u64::MAX),
        };
        let (mut size, mut known, mut finished) = ((8 * targets).clamp(64, 512), [0; 2], [false; 2]);
        search.queue.extend(self.indexes.iter().flat_map(|index| index.catalog.examples.iter().take(300)).cloned());
        let started = Instant::now();
        for round in 0.. {
            let side = (round + 1) % 2;
            let rng = explorers[side].generator().rng();
            let groups: Vec<&Vec<Case>> = search.bases.values().collect();
            let chosen: Vec<Case> =
                (0..24).filter_map(|_| rng.choice(&groups).and_then(|it| rng.choice(*it))).cloned().collect();
            let bases: Vec<&Case> = chosen.iter().collect();
            let mut cases = search.queue.split_off(search.queue.len().saturating_sub(2 * size));
            cases.extend(explorers[side].sample(size, &bases, &constants));
            let traced = &bases[..bases.len().min((size / 32).clamp(2, 8))];
            cases.extend(explorers[side].around(&mut *self.worlds[side].probed, traced, size / 2)?);
            let (began, wanted) = (Instant::now(), cases.len().max(16) as u64);
            search.idle += wanted;
            let differing = self.compare(search, explorers, cases)?;
            size = match budget.until {
                Some(_) if began.elapsed() < BATCH_TIME => (size * 3 / 2).min(4096),
                Some(_) => (size * 3 / 4).max(24),
                None => 256,
            };
            self.pursue(search, &differing, started, budget)?;

            let is_unexplained = |(at, tally): (usize, &(u64, u64))| {
                tally.0 > 0 && tally.1 == 0 || {
                    let lines = &self.edits.all[at].lines;
                    tally.0 > 0 && lines.iter().any(|(_, probe)| !search.reached.contains(probe))
                }
            };
            let is_open = self.tallies.iter().enumerate().any(is_unexplained)
                || !search.bases.is_empty() && self.aliases.is_empty();
            let patience = if is_open { PATIENCE.0 } else { PATIENCE.1 } + 200 * targets as u64;
            let is_over = match effort {
                Effort::Cases(_) => search.cases >= most || search.idle >= 2 * most,
                Effort::Until(_) => search.idle > patience,
            };
            if is_over || !searching.lasts() {
                break;
            }
            if finished[side] {
                continue;
            }
            let progress = explorers[side].advance(&mut *self.worlds[side].probed, effort)?;
            finished[side] = progress.finished;
            search.queue.extend(progress.findings.into_iter().map(|it| it.breach.case));
            let news: Vec<Case> = explorers[side].corpus_after(known[side]).cloned().collect();
            known[side] += news.len();
            for case in news {
                explorers[1 - side].offer(&case, false);
                search.queue.extend(explorers[side].under_rules(&case));
                search.queue.push(case);
                search.idle /= 2;
            }
        }
        let mut suspects: Vec<Lead> = std::mem::take(&mut search.suspects).into_values().collect();
        suspects.retain(|lead| self.is_wanted(&self.cause(lead), lead.grade));
        suspects.sort_by_key(|lead| lead.grade.rank);
        for lead in suspects.iter().take(MOST_SUSPECTS).take_while(|_| budget.lasts()) {
            self.examine(lead, None, budget.share(0.2))?;
        }
        Ok(())
    }

    /// Runs cases on both sides. Returns some of those whose digests differ, the least familiar first.
    fn compare(
        &mut self,
        search: &mut Search,
        explorers: &mut [Explorer; 2],
        cases: Vec<Case>,
    ) -> Result<Vec<Case>, LangError> {
        let mut cases: Vec<(bool, Case)> =
            cases.into_iter().filter_map(|it| Some((it.derivation().is_none(), plain(it)?))).collect();
        cases.retain(|(_, case)| self.suits_both(case));
        let all: Vec<&Case> = cases.iter().map(|(_, case)| case).collect();
        let watched = self.edits.probes.each_ref().map(|it| it.keys().copied().collect::<Vec<_>>());
        let [old, new] = both(self.apace, &mut self.worlds, |side, it| it.probed.glance(&all, &watched[side]))?;
        let (ran, mut differing) = (old.len().min(new.len()), Vec::new());
        for ((is_ordinary, case), (old, new)) in cases.iter().zip(old.iter().zip(&new)) {
            let Some(target) = self.target_of(case) else { continue };
            let (compared, endings) = (search.compared.entry(target).or_default(), [old.ending, new.ending]);
            *compared = (
                compared.0 + 1,
                compared.1 || endings.iter().any(|it| matches!(it, Ending::Returned | Ending::Refused)),
            );
            if old.digest == 0 || new.digest == 0 {
                explorers.iter_mut().for_each(|it| it.was_costly(case));
            }
            let (reached, differs) = (self.edits.reached([&old.probes, &new.probes]), old.digest != new.digest);
            for at in &reached {
                self.tallies[*at] = (self.tallies[*at].0 + 1, self.tallies[*at].1 + u64::from(differs));
            }
            let rarest = reached.iter().copied().min_by_key(|at| self.tallies[*at].0);
            let sum = |probes: &[Probe]| {
                probes.iter().fold(0, |sum: u64, it| sum ^ FxBuildHasher.hash_one(it).rotate_left(*it))
            };
            let sort = FxBuildHasher.hash_one((target, endings.map(|it| it as u8), rarest, is_ordinary));
            let path = FxBuildHasher.hash_one((sort, sum(&old.probes), sum(&new.probes)));
            let is_near = !old.probes.is_empty() || !new.probes.is_empty();
            let is_first = new.probes.iter().fold(false, |is_first, probe| search.reached.insert(*probe) | is_first);
            if is_first {
                search.idle = 0;
            }
            let is_usable = *is_ordinary && old.digest != 0 && new.digest != 0 && case.weight() < 3000;
            let returns = endings.contains(&Ending::Returned);
            if is_near && is_usable && (returns || is_first || differs) && search.paths.insert(path) {
                if is_first || search.paths.len() < 50 {
                    explorers.iter_mut().for_each(|it| it.offer(case, true));
                    search.queue.extend(explorers[NEW].under_rules(case));
                }
                let bases = search.bases.entry(rarest).or_default();
                if bases.len() >= MOST_BASES {
                    bases.swap_remove(path as usize % MOST_BASES);
                }
                bases.push(case.clone());
            }
            if differs {
                differing.push((sort, old.digest == 0 || new.digest == 0, case));
            }
        }
        search.cases += ran as u64;
        (self.lab.events)(Event::Cases(ran as u64));
        differing.sort_by_key(|(sort, _, case)| (search.looked.get(sort).copied(), case.weight()));
        let (mut chosen, mut taken) = (Vec::new(), FxHashMap::<u64, u32>::default());
        for (sort, is_costly, case) in differing {
            let (taken, looked) = (taken.entry(sort).or_default(), search.looked.entry(sort).or_default());
            let is_due = if is_costly { *taken == 0 && *looked < 4 && ecg_explore::is_small(case) } else { *taken < 6 };
            if is_due && chosen.len() < MOST_OBSERVED {
                (*taken, *looked) = (*taken + 1, *looked + 1);
                chosen.push(case.clone());
            }
        }
        // A costly case ends its batch. What the search had found must still be compared.
        if search.queue.len() < 2000 {
            search.queue.splice(..0, cases.into_iter().skip(ran).take(200).map(|(_, case)| case));
        }
        Ok(chosen)
    }

    fn pursue(
        &mut self,
        search: &mut Search,
        cases: &[Case],
        started: Instant,
        budget: Budget,
    ) -> Result<(), LabError> {
        let mut leads: Vec<Lead> =
            self.leads(&cases.iter().collect::<Vec<_>>(), Run::TOGETHER)?.into_iter().flatten().collect();
        leads.sort_by_key(|it| (it.seen.iter().any(never_ends), it.grade, it.case.weight()));
        for lead in leads {
            let cause = self.cause(&lead);
            if !self.is_wanted(&cause, lead.grade) {
                continue;
            }
            if lead.grade.suspicion.is_some() {
                // A like case may show the same on a better input.
                if !search.suspects.contains_key(&cause) && !lead.seen.iter().any(never_ends) {
                    search.bases.entry(None).or_default().push(lead.case.clone());
                    search.suspects.insert(cause, lead);
                }
                continue;
            }
            let is_affordable = budget.until.is_none() || search.examining < started.elapsed() * 2 / 3 + BATCH_TIME * 5;
            if !budget.lasts() || !is_affordable {
                search.queue.push(lead.case);
                continue;
            }
            let began = Instant::now();
            let shrinking =
                Budget { until: budget.share(0.05).until.min(budget.until.map(|_| began + BATCH_TIME * 10)), ..budget };
            if self.examine(&lead, None, shrinking)? {
                search.idle = 0;
            }
            search.examining += began.elapsed();
        }
        Ok(())
    }
}
