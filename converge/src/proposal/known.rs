//! What the stored evidence already reaches and kills.

use std::collections::BTreeSet;

use ecg_evidence::{Case, Evidence, Kind, Probe, Selection};
use ecg_lang::Function;

use super::{Flaw, Gains, Judged};
use crate::worlds::Worlds;
use crate::{Lab, LabError};

pub struct Known {
    pub branches: BTreeSet<String>,
    pub kills: BTreeSet<String>,
    /// Of the pins of the module in hand.
    pub cases: Vec<Case>,
}

/// Probes are numbered anew in each snapshot, so branches are compared by their place.
pub fn branches<'p>(functions: &[Function], probes: impl IntoIterator<Item = &'p Probe>) -> BTreeSet<String> {
    let probes: BTreeSet<&Probe> = probes.into_iter().collect();
    let mut names = BTreeSet::new();
    for Function { location, entry, branches, .. } in functions {
        let reached = [entry].into_iter().chain(branches).enumerate().filter(|(_, probe)| probes.contains(probe));
        names.extend(reached.map(|(nth, _)| format!("{}:{}:{nth}", location.path, location.line)));
    }
    names
}

impl Known {
    pub fn of(lab: &Lab, selection: &Selection) -> Result<Self, LabError> {
        let mut packages = lab.store.list_of(Kind::Pin)?.evidence;
        packages.retain(|it| it.survives() && !lab.is_stale(it));
        let pins = packages.iter().filter_map(Evidence::pins);
        let own = packages.iter().filter(|it| it.target.module() == selection.module).filter_map(Evidence::pins);
        let mut known = Self {
            branches: packages.iter().filter_map(Evidence::proposed_file).flat_map(|it| it.reaches.clone()).collect(),
            kills: pins.flat_map(|it| &it.killed).map(|mutant| mutant.id.clone()).collect(),
            cases: own.flat_map(|it| &it.cases).map(|pin| pin.case.clone()).collect(),
        };
        if !known.cases.is_empty() {
            let mut worlds = Worlds::start(lab, lab.until())?;
            worlds.load(selection)?;
            let digests = worlds.probed.digest(&Vec::from_iter(&known.cases))?;
            let files = lab.language.project().files(&selection.module);
            let functions: Vec<_> = files.iter().flat_map(|file| worlds.probed.functions(&file.path)).collect();
            known.branches.extend(branches(&functions, digests.iter().flat_map(|it| &it.probes)));
        }
        Ok(known)
    }

    /// Counts what is new, which is known from then on.
    pub fn credit(&mut self, branches: &BTreeSet<String>, kills: &BTreeSet<String>, gains: &mut Gains) -> bool {
        let before = *gains;
        gains.branches += branches.iter().filter(|it| self.branches.insert((*it).clone())).count();
        gains.kills += kills.iter().filter(|it| self.kills.insert((*it).clone())).count();
        before != *gains
    }
}

pub fn redundant() -> Judged {
    let reason = "it adds no branch, kill or bug to the evidence that is there; aim at a line that is not reached, \
                  or at a mutant that survives";
    Judged::away(Flaw::Redundant, reason)
}
