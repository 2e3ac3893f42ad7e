//! A short search for the tests that would kill the mutants which a suite lets through.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ecg_evidence::{Body, Evidence, Fate, Mutant, Pins, Selection, Symbol, Verdict};
use ecg_explore::{Effort, Explorer, Index};
use ecg_lang::{Function, LangError};

use crate::budget::Budget;
use crate::job::{self, Module};
use crate::pins::{self, Pinned};
use crate::worlds::Worlds;
use crate::{Lab, LabError, Limit, recorded, scout};

const LONGEST_TURN: Duration = Duration::from_secs(4);
const SHORTEST_TURN: Duration = Duration::from_millis(1200);
const SEARCH_SHARE: f64 = 0.35;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Missing {
    /// The id of a pin package that holds a case which kills it.
    Offered {
        evidence: String,
    },
    NoDifference {
        cases: u64,
    },
    NotReached,
}

impl Lab<'_> {
    /// By the id of each survivor. One is left out if it was not measured, or if it differs only in ways that no
    /// guard may assert.
    pub fn missing_tests(
        &self,
        targets: &[Selection],
        survivors: &[Mutant],
    ) -> Result<Vec<(String, Missing)>, LabError> {
        let whole = Budget { until: self.until(), stop: self.stop };
        // `None` once a difference has been seen.
        let mut known: BTreeMap<String, Option<Missing>> = BTreeMap::new();
        let mut worlds = None;
        for (at, selection) in targets.iter().enumerate() {
            let is_open = |it: &&Mutant| !matches!(known.get(&it.id), Some(Some(Missing::Offered { .. })));
            let open: Vec<&Mutant> = survivors.iter().filter(is_open).collect();
            if open.is_empty() || !whole.lasts() {
                break;
            }
            let budget = match self.settings.limit {
                Limit::None => Budget { until: Some(Instant::now() + LONGEST_TURN), ..whole },
                _ => whole.share(1.0 / (targets.len() - at) as f64).stretched(SHORTEST_TURN, whole.until),
            };
            let worlds = match &mut worlds {
                Some(worlds) => worlds,
                None => worlds.insert(Worlds::start(self, whole.until)?),
            };
            let found = match hunt(self, worlds, selection, &open, budget) {
                Err(LabError::Lang(LangError::Blocked { .. } | LangError::OutOfTime | LangError::Worker(_))) => {
                    continue;
                }
                found => found?,
            };
            // A helper's mutant may be hunted from several modules.
            for (id, now) in found {
                let both = match (known.remove(&id), now) {
                    (Some(Some(Missing::NoDifference { cases })), Some(Missing::NoDifference { cases: more })) => {
                        Some(Missing::NoDifference { cases: cases + more })
                    }
                    (Some(before), Some(Missing::NotReached)) => before,
                    (Some(None), Some(Missing::NoDifference { .. })) => None,
                    (_, now) => now,
                };
                known.insert(id, both);
            }
        }
        Ok(survivors.iter().filter_map(|it| Some((it.id.clone(), known.remove(&it.id)??))).collect())
    }
}

fn hunt(
    lab: &Lab,
    worlds: &mut Worlds,
    selection: &Selection,
    survivors: &[&Mutant],
    budget: Budget,
) -> Result<Vec<(String, Option<Missing>)>, LabError> {
    let name = &selection.module;
    let loaded = worlds.load(selection)?;
    let mut paths: Vec<&String> = survivors.iter().map(|it| &it.location.path).chain(&loaded.path).collect();
    paths.sort();
    paths.dedup();
    let mut functions: Vec<Function> = paths.into_iter().flat_map(|path| worlds.probed.functions(path)).collect();
    functions.iter_mut().for_each(|it| it.mutants.retain(|mutant| survivors.iter().any(|it| it.id == mutant.id)));
    if functions.iter().all(|it| it.mutants.is_empty()) {
        return Ok(Vec::new());
    }
    let mut catalog = job::catalog(lab, worlds, Some(budget.left().map_or(LONGEST_TURN, |left| left / 6)))?;
    let calls = recorded::learn(&mut catalog, &lab.settings.recorded);
    let index = Index::new(&catalog);
    let module = Module {
        lab,
        index: &index,
        functions: &functions,
        loaded: &loaded,
        selection,
        world: lab.language.project().world(name).loaded(&loaded.dependencies, &loaded.effects),
        seed: job::seed_of(lab, name),
        searched: true,
        converge: true,
    };
    let (effort, corpus) = match (lab.settings.limit, budget.share(SEARCH_SHARE).until) {
        (Limit::Cases(count), _) => (Effort::Cases(count), Vec::new()),
        (_, until) => (Effort::Until(until.unwrap_or_else(Instant::now)), lab.store.corpus(name)),
    };
    let seeds = [recorded::seeds(&index, &calls, module.seed), corpus].concat();
    let mut explorer = Explorer::new(&index, &functions, module.seed, &seeds);
    let searched = scout::search(lab, name, worlds, &mut explorer, effort, |_, _, _| Ok(None))?;
    let sources =
        pins::Sources { kept: Vec::new(), corpus: &searched.corpus, wanted: &vec![true; catalog.targets.len()] };
    let pinned = pins::pin(&module, worlds, &mut explorer.into_generator(), sources, budget)?;

    let mut offered: BTreeMap<&String, String> = BTreeMap::new();
    for (target, found) in catalog.targets.iter().zip(&pinned.targets).filter(|(_, it)| !it.killed.is_empty()) {
        if offer(&module, *target, found, &pinned)? {
            let id = module.lab.store.pins_of(*target)?.map_or_else(|| Pins::id(*target), |it| it.id);
            offered.extend(found.killed.iter().map(|mutant| (&mutant.id, id.clone())));
        }
    }
    let missing = |(mutant, fate): &(Mutant, Option<Fate>)| {
        let missing = match (*fate)? {
            Fate::NoDifference { cases } => Some(Missing::NoDifference { cases }),
            Fate::NotReached => Some(Missing::NotReached),
            Fate::Killed | Fate::Survived => offered.remove(&mutant.id).map(|evidence| Missing::Offered { evidence }),
        };
        Some((mutant.id.clone(), missing))
    };
    Ok(pinned.fates.iter().filter_map(missing).collect())
}

/// Adds the cases that kill something to the target's package. Returns whether that can be promoted.
fn offer(module: &Module, target: Symbol, found: &Pins, pinned: &Pinned) -> Result<bool, LabError> {
    let (lab, id) = (module.lab, Pins::id(target));
    let is_due = |it: &Evidence| lab.is_stale(it) || it.verdict == Verdict::Pending;
    if let Some(due) = lab.store.pins_of(target)?.filter(is_due) {
        lab.converge(&[due])?;
    }
    let earlier = lab.store.pins_of(target)?;
    if earlier.as_ref().is_some_and(|it| it.verdict == Verdict::Rejected || lab.is_stale(it) && it.survives()) {
        return Ok(false);
    }
    let earlier = earlier.filter(|it| it.survives() || it.verdict == Verdict::Pending);
    let mut pins = earlier.as_ref().and_then(Evidence::pins).cloned().unwrap_or_default();
    for new in found.cases.iter().filter(|pin| !pin.kills.is_empty()) {
        match pins.cases.iter_mut().find(|old| old.case == new.case) {
            Some(old) => {
                add_new(&mut old.facts, &new.facts);
                add_new(&mut old.kills, &new.kills);
            }
            None => pins.cases.push(new.clone()),
        }
    }
    for mutant in &found.killed {
        pins.survivors.retain(|it| it.id != mutant.id);
        pins.killed.retain(|it| it.id != mutant.id);
        pins.killed.push(mutant.clone());
        if let (Some(_), Some(tally)) =
            (pins.fates.remove(&mutant.id), pins.mutants.as_mut().filter(|_| !mutant.on_import))
        {
            tally.hit += 1;
        }
    }
    pins.sensitive |= found.sensitive;
    // Promotion takes them through the worlds that either part has missed.
    let mut steady_under = pinned.steady_under.clone();
    steady_under.truncate(earlier.map_or(usize::MAX, |it| it.steady_under.len()));
    let (summary, verdict) = (pins::summary(pins.cases.len()), pins::verdict(steady_under.len()));
    let is_confirmed = verdict.0 == Verdict::Confirmed;
    lab.record(Evidence { steady_under, ..module.evidence(id, target, summary, verdict, Body::Pin(pins)) })?;
    Ok(is_confirmed)
}

fn add_new<T: Clone + PartialEq>(old: &mut Vec<T>, new: &[T]) {
    let new: Vec<T> = new.iter().filter(|it| !old.contains(it)).cloned().collect();
    old.extend(new);
}
