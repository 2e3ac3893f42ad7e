//! The guards that a regression meets.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::Evidence;
use ecg_lang::{Guard, Language};

use crate::Lock;
use crate::promote::{by_file, objection, unfitness};

#[derive(Default)]
pub struct Lineup {
    pub paths: Vec<String>,
    /// The texts of files that are not in the project. Empty for guards that were promoted.
    pub drafts: Vec<(String, String)>,
    /// By the runner's id of a test, its package.
    pub evidence: BTreeMap<String, String>,
}

impl Lineup {
    pub fn promoted(language: &dyn Language, lock: &Lock) -> Self {
        let paths: BTreeSet<&str> = lock.guards.iter().map(|it| it.path()).collect();
        let paths = paths.into_iter().filter(|path| language.project().source(path).is_some());
        let evidence = lock.guards.iter().map(|it| (it.test.clone(), it.evidence.clone())).collect();
        Self { paths: paths.map(str::to_owned).collect(), drafts: Vec::new(), evidence }
    }

    /// Those that promotion would try, but for any that need proposed code.
    pub fn drafted(language: &dyn Language, lock: &Lock, evidence: &[Evidence]) -> Self {
        let (syntax, mut lineup, mut all) = (language.guards(), Self::default(), Vec::new());
        for (path, packages) in by_file(language, evidence) {
            let packages = packages.into_iter().filter(|it| objection(it).is_none() && it.proposed_file().is_none());
            let is_fit = |it: &Guard| unfitness(it).is_none() && crate::retire::objection(lock, syntax, it).is_none();
            let guards: Vec<Guard> = packages.flat_map(Guard::all).filter(is_fit).collect();
            if let Some(Ok(draft)) = (!guards.is_empty()).then(|| syntax.draft(None, &guards, false)) {
                lineup.paths.push(path.clone());
                lineup.drafts.push((path, draft.text));
                all.extend(guards);
            }
        }
        let read = |path: &str| language.project().source(path);
        let paths: Vec<&str> = lineup.paths.iter().map(String::as_str).collect();
        lineup.drafts.extend([syntax.support(&paths, &read), syntax.companions(&all, &read)].concat());
        lineup
    }
}
