//! Mutants against tests, one file of tests at a time. A mutant is switched on in the loaded file where that can be
//! trusted, and else before the file is loaded again in the same process.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use ecg_evidence::Probe;
use ecg_lang::{Attack, LangError};
use serde_json::json;

use super::{NodeSuite, Ran};

/// Most mutants fall to one of their first tests, and a runner does some work for each test that it is given.
const FIRST_TESTS: usize = 8;

struct Hunt<'a> {
    attack: &'a Attack<'a>,
    switch: u32,
    most: usize,
    killers: Vec<usize>,
}

impl Hunt<'_> {
    /// The tests that could still be among the first to kill it.
    fn open(&self) -> &[usize] {
        let tests = self.attack.tests;
        match self.most.checked_sub(1).map(|last| self.killers.get(last)) {
            None => &[],
            Some(None) => tests,
            Some(Some(last)) => &tests[..tests.iter().position(|test| test == last).unwrap_or(tests.len())],
        }
    }

    fn add(&mut self, killers: impl IntoIterator<Item = usize>) {
        self.killers.extend(killers);
        let tests = self.attack.tests;
        self.killers
            .sort_by_key(|killer| (tests.iter().position(|test| test == killer).unwrap_or(usize::MAX), *killer));
        self.killers.dedup();
        self.killers.truncate(self.most);
    }
}

fn red(ran: &[(usize, Ran)]) -> Vec<usize> {
    ran.iter().filter(|(_, ran)| ran.end.is_red()).map(|(test, _)| *test).collect()
}

impl NodeSuite<'_> {
    /// Runs tests of the held file with ten times what they need.
    fn bout(&mut self, tests: &[usize], mutant: Option<u32>, most: usize) -> Result<Vec<(usize, Ran)>, LangError> {
        let costs = || tests.iter().filter_map(|test| self.costs.get(test));
        let fuel = 10 * costs().map(|cost| cost.fuel).max().unwrap_or(0) + 100_000;
        let time = 10 * costs().map(|cost| cost.took).max().unwrap_or_default() + Duration::from_secs(1);
        let request = json!({"mutant": mutant, "most": most, "fuel": fuel, "time": time.as_millis() as u64});
        self.meet(&self.arranged(tests), request, time + Duration::from_secs(2))
    }

    fn green(&self, file: usize) -> Vec<usize> {
        (0..self.places.len()).filter(|test| self.places[*test][0] == file && self.costs.contains_key(test)).collect()
    }

    fn reaches(&self, test: usize, probe: Probe) -> bool {
        self.costs.get(&test).is_some_and(|cost| cost.probes.binary_search(&probe).is_ok())
    }

    /// Runs a file's tests twice, backwards, to show which need their order and which code runs only once.
    fn survey(&mut self, file: usize) -> Result<(), LangError> {
        let tests = self.arranged(&self.green(file).into_iter().rev().collect::<Vec<_>>());
        let mut fussy: HashSet<usize> = HashSet::new();
        let mut kept = HashSet::new();
        if self.hold(file, None, false)?.is_ok() {
            for _ in 0..2 {
                let ran = self.meet(&tests, json!({"full": true}), self.patience)?;
                fussy.extend(red(&ran).into_iter().chain(tests[ran.len()..].iter().copied()));
                for (test, ran) in &ran {
                    kept.extend(self.costs[test].probes.iter().filter(|it| ran.probes.binary_search(it).is_err()));
                }
            }
        }
        self.held.iter_mut().for_each(|held| held.is_shared = fussy.is_empty());
        self.test_files[file].survey = Some((fussy, kept));
        Ok(())
    }

    /// Switches the mutant on in the loaded file. Returns whether the verdict can be trusted.
    fn live(&mut self, file: usize, hunt: &mut Hunt, mut tests: Vec<usize>) -> Result<bool, LangError> {
        let mut size = FIRST_TESTS;
        loop {
            let open: HashSet<usize> = hunt.open().iter().copied().collect();
            tests.retain(|test| open.contains(test));
            if tests.is_empty() {
                return Ok(true);
            }
            let is_ready = self.held.as_ref().is_some_and(|held| held.file == file && held.is_shared);
            if !is_ready && self.hold(file, None, false)?.is_err() {
                return Ok(false);
            }
            self.held.iter_mut().for_each(|held| held.is_shared = true);
            let most = (hunt.most - hunt.killers.len()).max(1);
            let ran = self.bout(&tests[..size.min(tests.len())], Some(hunt.switch), most)?;
            let killers = red(&ran);
            // They must pass without it, or an earlier mutant may have left something behind.
            if ran.is_empty() || !killers.is_empty() && !red(&self.bout(&killers, None, 1)?).is_empty() {
                self.held.iter_mut().for_each(|held| held.is_shared = false);
                return Ok(false);
            }
            tests.retain(|test| ran.iter().all(|(done, _)| done != test));
            hunt.add(killers);
            size *= 8;
        }
    }

    /// Loads the file anew under the mutant. `tests` may kill it, and `order` is all that runs.
    fn afresh(&mut self, file: usize, hunt: &mut Hunt, tests: &[usize], order: &[usize]) -> Result<(), LangError> {
        let killers = match self.hold(file, Some(hunt.switch), false)? {
            Ok(()) => red(&self.bout(order, Some(hunt.switch), hunt.most)?),
            Err(_) => tests.to_vec(),
        };
        hunt.add(killers);
        Ok(())
    }

    fn attack_file(&mut self, file: usize, hunts: &mut [Hunt]) -> Result<(), LangError> {
        let mut later = Vec::new();
        for (at, hunt) in hunts.iter_mut().enumerate() {
            let mutant = hunt.attack.mutant;
            let on_import = self.test_files[file].probes.binary_search(&mutant.probe).is_ok();
            let mut tests: Vec<usize> = hunt.open().iter().copied().filter(|it| self.places[*it][0] == file).collect();
            tests.retain(|test| self.reaches(*test, mutant.probe));
            if tests.is_empty() || mutant.on_import {
                later.extend((on_import || !tests.is_empty()).then_some((at, !on_import)));
                continue;
            }
            if self.test_files[file].survey.is_none() {
                self.survey(file)?;
            }
            let (fussy, kept) = self.test_files[file].survey.as_ref().expect("it was surveyed");
            let (count, is_kept) = (tests.len(), kept.contains(&mutant.probe));
            tests.retain(|test| !fussy.contains(test) && !is_kept);
            let is_all = tests.len() == count;
            let is_trusted = self.live(file, hunt, tests)?;
            if !is_trusted || (on_import || !is_all) && hunt.killers.len() < hunt.most {
                later.push((at, !is_trusted || !is_all));
            }
        }
        // Loading anew ends the warm tests, so these go last.
        for (at, is_in_order) in later {
            let hunt = &mut hunts[at];
            let tests: Vec<usize> = hunt.open().iter().copied().filter(|it| self.places[*it][0] == file).collect();
            if tests.is_empty() {
                continue;
            }
            if self.test_files[file].survey.is_none() {
                self.survey(file)?;
            }
            let is_fussy = self.test_files[file].survey.as_ref().is_some_and(|(fussy, _)| !fussy.is_empty());
            let order = if is_in_order || is_fussy { self.green(file) } else { tests.clone() };
            self.afresh(file, hunt, &tests, &order)?;
        }
        Ok(())
    }

    pub(super) fn attack_all(&mut self, attacks: &[Attack], most: usize) -> Result<Vec<Vec<usize>>, LangError> {
        let mut hunts = Vec::new();
        for attack in attacks {
            let unknown = || LangError::Worker(format!("no mutant {} was offered", attack.mutant.id));
            let switch = self.files.switch(&attack.mutant.location.path, &attack.mutant.id).ok_or_else(unknown)?;
            hunts.push(Hunt { attack, switch, most, killers: Vec::new() });
        }
        let files: BTreeSet<usize> = attacks.iter().flat_map(|it| it.tests).map(|test| self.places[*test][0]).collect();
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|file| self.held.as_ref().is_none_or(|held| held.file != *file));
        for file in files {
            self.attack_file(file, &mut hunts)?;
        }
        Ok(hunts.into_iter().map(|hunt| hunt.killers).collect())
    }
}
