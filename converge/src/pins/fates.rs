//! What became of each mutant.

use ecg_evidence::{Fate, Mutant, Pins, Probe};
use rustc_hash::FxHashSet;

use super::Pinned;
use super::pool::{Pool, Quarry};

/// What a mutant's trials have shown.
#[derive(Default)]
pub struct Trials {
    /// Hashes of the cases that ran under it.
    pub met: FxHashSet<u64>,
    pub differed: bool,
}

impl Pool<'_> {
    /// `entered` holds the probes that each target's pins reach.
    pub fn with_fates(&self, mut pinned: Pinned, entered: &[FxHashSet<Probe>]) -> Pinned {
        let kills = |pins: &Pins| pins.cases.iter().flat_map(|pin| pin.kills.clone()).collect::<FxHashSet<String>>();
        let killed: FxHashSet<String> = pinned.targets.iter().flat_map(kills).collect();
        let fate = |quarry: &Quarry| match &*quarry.trials.borrow() {
            _ if killed.contains(&quarry.mutant.id) => Fate::Killed,
            Trials { differed: true, .. } => Fate::Survived,
            Trials { met, .. } if met.is_empty() => Fate::NotReached,
            Trials { met, .. } => Fate::NoDifference { cases: met.len() as u64 },
        };
        let fates: Vec<_> = self.quarries.iter().map(|it| (it.mutant.clone(), it.tried.then(|| fate(it)))).collect();
        for (pins, entered) in pinned.targets.iter_mut().zip(entered).filter(|(pins, _)| !pins.cases.is_empty()) {
            let (own, listed) = (kills(pins), pins.survivors.iter().map(|it| it.id.clone()).collect::<FxHashSet<_>>());
            // Any target may read what the import made.
            let is_near = |it: &Mutant| entered.contains(&it.probe) || self.module.loaded.probes.contains(&it.probe);
            for (mutant, fate) in fates.iter().filter_map(|(mutant, fate)| Some((mutant, (*fate)?))) {
                if own.contains(&mutant.id) {
                    pins.killed.push(mutant.clone());
                } else if listed.contains(&mutant.id) {
                    pins.fates.insert(mutant.id.clone(), fate);
                } else if fate != Fate::Killed && mutant.on_import && is_near(mutant) {
                    pins.survivors.push(mutant.clone());
                    pins.fates.insert(mutant.id.clone(), fate);
                }
            }
        }
        Pinned { fates, ..pinned }
    }
}
