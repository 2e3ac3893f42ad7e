//! The targets of some modules, and the lines of each that no stored case reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;
use std::time::SystemTime;

use ecg_evidence::{Case, Event, Evidence, Location, Probe, Selection, Signature, Stage, Symbol};
use ecg_explore::Index;
use ecg_lang::{Build, Function, LangError, Services};

use crate::worlds::Worlds;
use crate::{Lab, job};

#[derive(Clone)]
pub struct Sketch {
    pub signature: Signature,
    /// Of its own code, and of the helpers that its cases enter.
    pub branches: usize,
    pub unreached: BTreeSet<Location>,
    /// The ids of the mutants there, then of those that act on import.
    pub mutants: Vec<String>,
    /// How many stored cases call it.
    pub cases: usize,
}

#[derive(Default)]
pub struct Survey {
    pub sketches: Vec<Sketch>,
    /// Modules that gave no targets, each with the reason.
    pub left_out: Vec<(String, String)>,
}

/// What has been learnt of one snapshot. A module is loaded again only when its stored cases have changed.
#[derive(Default)]
pub struct Surveys(BTreeMap<String, Surveyed>);

struct Surveyed {
    /// The selection, when its corpus was saved, and the cases of its evidence.
    from: (Selection, Option<SystemTime>, Vec<Case>),
    sketches: Result<Vec<Sketch>, String>,
}

impl Surveys {
    pub fn of<'a>(
        &mut self,
        lab: &'a Lab<'a>,
        modules: &[Selection],
        stored: &[Evidence],
    ) -> Result<Survey, LangError> {
        let (mut survey, mut worlds, mut is_late) = (Survey::default(), None, false);
        (lab.events)(Event::Started { modules: modules.len() });
        for selection in modules {
            let module = &selection.module;
            let cases = stored.iter().filter(|it| it.target.module() == module).flat_map(cases_of).cloned().collect();
            let from = (selection.clone(), lab.store.corpus_saved(module), cases);
            is_late |= lab.stop.load(Ordering::Relaxed);
            if !is_late && self.0.get(module).is_none_or(|it| it.from != from) {
                (lab.events)(Event::Stage { module: module.clone(), stage: Stage::Loading });
                let sketches = match (lab.language.services(module), &mut worlds) {
                    (Some(services), _) => operations(lab, services, selection, &from.2),
                    (None, Some(worlds)) => sketches(worlds, selection, &from.2),
                    (None, none) => sketches(none.insert(Worlds::start(lab, lab.until())?), selection, &from.2),
                };
                match sketches {
                    Err(LangError::OutOfTime) => is_late = true,
                    Ok(_) | Err(LangError::Blocked { .. }) => {
                        let sketches = sketches.map_err(|error| match error.hint() {
                            Some(hint) => format!("{error}; {hint}"),
                            None => error.to_string(),
                        });
                        self.0.insert(module.clone(), Surveyed { from: from.clone(), sketches });
                    }
                    Err(error) => return Err(error),
                }
            }
            match self.0.get(module).filter(|it| it.from == from).map(|it| &it.sketches) {
                Some(Ok(sketches)) => survey.sketches.extend(sketches.iter().cloned()),
                Some(Err(reason)) => survey.left_out.push((module.clone(), reason.clone())),
                None => survey.left_out.push((module.clone(), "the time ran out; ask again to go on".to_owned())),
            }
        }
        Ok(survey)
    }
}

fn cases_of(evidence: &Evidence) -> impl Iterator<Item = &Case> {
    let pinned = evidence.pins().into_iter().flat_map(|pins| &pins.cases).map(|pin| &pin.case);
    pinned.chain(evidence.bug().map(|bug| &bug.case))
}

fn sketches(worlds: &mut Worlds, selection: &Selection, known: &[Case]) -> Result<Vec<Sketch>, LangError> {
    let (lab, module) = (worlds.lab, &selection.module);
    let loaded = worlds.load(selection)?;
    let catalog = job::catalog(lab, worlds, None)?;
    let functions = job::functions(lab, worlds, &catalog, &loaded, selection);
    let (index, corpus) = (Index::new(&catalog), lab.store.corpus(module));
    let cases: Vec<&Case> = known.iter().chain(&corpus).filter(|case| index.knows(case)).collect();
    let mut reached: BTreeSet<Probe> = loaded.probes.iter().copied().collect();
    let mut by_target: BTreeMap<Symbol, (usize, BTreeSet<Probe>)> = BTreeMap::new();
    for (case, digest) in cases.iter().zip(worlds.probed.digest(&cases)?) {
        reached.extend(&digest.probes);
        if let Some(at) = index.target_of(case) {
            let (count, probes) = by_target.entry(catalog.targets[at]).or_default();
            *count += 1;
            probes.extend(digest.probes);
        }
    }
    let paths: BTreeSet<&String> = functions.iter().map(|it| &it.location.path).collect();
    let maps: BTreeMap<_, _> = paths.into_iter().map(|it| (it, lab.language.project().probes(module, it))).collect();
    let signatures = || catalog.targets.iter().filter_map(|target| catalog.signatures.get(target));
    let homes: Vec<_> = signatures().map(|it| home(&functions, it.location.as_ref()?)).collect();
    let sketch = |(signature, own): (&Signature, &Option<&Function>)| {
        let (cases, entered) = by_target.remove(&signature.symbol).unwrap_or_default();
        let is_helper =
            |it: &Function| entered.contains(&it.entry) && homes.iter().flatten().all(|home| home.entry != it.entry);
        let near = || functions.iter().filter(|it| own.is_some_and(|own| holds(own, &it.location)) || is_helper(it));
        let missed = near().flat_map(|function| {
            let path = &function.location.path;
            let lines = maps[path].leading.iter().filter(|(_, probe)| !reached.contains(probe));
            lines.map(|(line, _)| Location { path: path.clone(), line: *line }).filter(|at| holds(function, at))
        });
        let branches = near().map(|function| function.branches.len()).sum();
        let on_import = functions.iter().flat_map(|it| &it.mutants).filter(|it| it.on_import);
        let mutants = near()
            .flat_map(|it| &it.mutants)
            .filter(|it| !it.on_import)
            .chain(on_import)
            .map(|it| it.id.clone())
            .collect();
        Sketch { signature: signature.clone(), branches, unreached: missed.collect(), mutants, cases }
    };
    Ok(signatures().zip(&homes).map(sketch).collect())
}

fn holds(function: &Function, at: &Location) -> bool {
    function.location.path == at.path && (function.location.line..=function.last_line).contains(&at.line)
}

/// The function that a target is.
fn home<'f>(functions: &'f [Function], at: &Location) -> Option<&'f Function> {
    let around = functions.iter().filter(|it| holds(it, at) && !it.mutants.iter().any(|mutant| mutant.on_import));
    around.max_by_key(|it| (it.location.line, it.last_line))
}

/// A service has no source that ecg reads, so nothing is known of its lines.
fn operations(
    lab: &Lab,
    services: &dyn Services,
    selection: &Selection,
    known: &[Case],
) -> Result<Vec<Sketch>, LangError> {
    let mut system = services.start(lab.sandbox, Build::Plain)?;
    system.give_up_at(lab.until());
    let api = system.api()?;
    let (catalog, index) = (api.catalog(), Index::new(api.catalog()));
    let is_wanted = |it: &Symbol| {
        it.module() == selection.module
            && selection.includes(it.path())
            && !lab.settings.excluded_symbols.is_match(it.as_str())
    };
    let sketch = |(at, target): (usize, &Symbol)| {
        let cases = known.iter().filter(|case| index.target_of(case) == Some(at)).count();
        Some(Sketch {
            signature: catalog.signatures.get(target)?.clone(),
            branches: 0,
            unreached: BTreeSet::new(),
            mutants: Vec::new(),
            cases,
        })
    };
    Ok(catalog.targets.iter().enumerate().filter(|(_, it)| is_wanted(it)).filter_map(sketch).collect())
}
