//! Mutants that lie in no function's body. Each trial costs an import, so they come last and get few.

use ecg_evidence::Probe;
use ecg_explore::Generator;
use ecg_lang::{Ending, LangError, Switch, Trial};
use rustc_hash::FxHashMap;

use super::pool::{Origin, Pool};
use crate::budget::Budget;
use crate::worlds::Worlds;

const MOST_TRIED: usize = 300;
/// New cases, shared among the functions, for those that the known cases let through.
const NEW_CASES: usize = 600;

impl Pool<'_> {
    pub fn try_on_import(
        &mut self,
        worlds: &mut Worlds,
        generator: &mut Generator,
        budget: Budget,
    ) -> Result<(), LangError> {
        let mut due: Vec<usize> = (0..self.quarries.len()).filter(|at| self.quarries[*at].mutant.on_import).collect();
        let (module, import) = (self.module, worlds.cost);
        let is_everywhere = |probe: Probe| module.loaded.probes.contains(&probe);
        let chosen: Vec<usize> = self.choose().into_iter().map(|(at, _)| at).collect();
        let mut found = Vec::new();
        for quarry in due.iter().copied().take_while(|_| budget.lasts()) {
            let probe = self.quarries[quarry].mutant.probe;
            let mut among: Vec<usize> = (0..self.candidates.len()).collect();
            among.retain(|at| {
                let it = &self.candidates[*at];
                !it.is_unfit() && (is_everywhere(probe) || it.reaches(probe)) && (chosen.contains(at) || !it.strays)
            });
            // A kill by a case that is chosen already costs no further test.
            among.sort_by_key(|at| {
                (!chosen.contains(at), self.candidates[*at].ending == Ending::Raised, self.candidates[*at].cost)
            });
            among.truncate(MOST_TRIED);
            found.extend(self.differences(worlds, quarry, &among, Switch::Import, 3)?);
            self.quarries[quarry].tried = true;
        }
        self.credit(worlds, found)?;

        due.retain(|at| self.quarries[*at].tried && !self.is_killed(*at));
        if due.is_empty() || !budget.affords(import * 2) {
            return Ok(());
        }
        let entries: Vec<Probe> = module.functions.iter().map(|function| function.entry).collect();
        let each = (NEW_CASES / entries.len()).clamp(4, 60);
        let cases = self.near(worlds, generator, &entries, &mut FxHashMap::default(), each, true)?;
        let mut fresh = self.weigh(worlds, &cases, Origin::Search)?;
        fresh.retain(|it| !it.strays && it.ending != Ending::Raised);
        fresh.sort_by_key(|it| it.cost);
        let mut found = Vec::new();
        for quarry in due.into_iter().take_while(|_| budget.lasts()) {
            let probe = self.quarries[quarry].mutant.probe;
            let (places, among): (Vec<usize>, Vec<_>) =
                fresh.iter().enumerate().filter(|(_, it)| is_everywhere(probe) || it.reaches(probe)).unzip();
            let differing =
                self.differ(worlds, quarry, &among, Trial { switch: Switch::Import, most: 2, observe: true })?;
            found.extend(differing.into_iter().map(|(at, observation)| (quarry, places[at], observation)));
        }
        self.take_in(worlds, fresh, found)
    }
}
