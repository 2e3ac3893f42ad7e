//! Compares two versions of the same code. The old one is the oracle, so every difference is a fact.

mod contrast;
mod data;
mod edits;
mod examine;
mod pair;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ecg_evidence::{
    Action, Aspect, Body, Catalog, Event, Evidence, Kind, Location, ModuleReport, Probe, Selection, Stage, Status,
    TargetReport, Verdict, World,
};
use ecg_explore::{Explorer, Index};
use ecg_lang::LangError;
use serde::Serialize;

use crate::budget::Budget;
use crate::jobs::{Queue, all_blocked, beside, blocked, in_parallel, lock};
use crate::worlds::Worlds;
use crate::{Lab, LabError, Limit, job, service};
use contrast::Grade;
use edits::Edits;
use pair::{Pair, Search};

const OLD: usize = 0;
const NEW: usize = 1;
/// How long the project's own tests and examples may run on each side, at most.
const PATIENCE: Duration = Duration::from_secs(2);
const SHORTEST_SHARE: Duration = Duration::from_millis(1500);

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub modules: Vec<ModuleReport>,
    /// The ids of the changes that this comparison showed, whatever their verdict.
    pub changes: Vec<String>,
    /// The ids of stored changes that are gone.
    pub fixed: Vec<String>,
    /// Modules that import in the base, and no longer do.
    pub broken: Vec<String>,
    /// Modules that the base does not have.
    pub added: Vec<String>,
    /// How many statements changed in functions that the targets may lead to.
    pub changed_lines: usize,
    pub unreached: Vec<Location>,
}

struct Shared<'a> {
    labs: [&'a Lab<'a>; 2],
    label: &'a str,
    apace: bool,
    stored: Vec<Evidence>,
    found: Mutex<BTreeMap<String, Grade>>,
    /// Each changed line, and whether a case reached it.
    lines: Mutex<BTreeMap<Location, bool>>,
    comparison: Mutex<Comparison>,
}

/// The same work on each side, at the same time if `apace`.
fn both<S: Send, T: Send>(
    apace: bool,
    [old, new]: &mut [S; 2],
    work: impl Fn(usize, &mut S) -> Result<T, LangError> + Sync,
) -> Result<[T; 2], LangError> {
    if !apace {
        return Ok([work(OLD, old)?, work(NEW, new)?]);
    }
    let (old, new) = beside(|| work(OLD, old), || work(NEW, new));
    Ok([old?, new?])
}

/// Each side learns from the other's examples and constants, and first of all from those of the changed lines.
fn share(catalogs: &mut [Catalog; 2], edits: &Edits) {
    let others = [catalogs[NEW].clone(), catalogs[OLD].clone()];
    for (own, other) in catalogs.iter_mut().zip(others) {
        // A member that one side lacks may be inherited there.
        let is_member = |it| own.signatures.get(it).is_some_and(|it| !matches!(it.action, Action::Call(_)));
        let has_class =
            |it| own.signatures.get(it).and_then(|it| it.owner).is_some_and(|it| other.targets.contains(&it));
        let kept =
            own.targets.iter().filter(|it| other.signatures.contains_key(it) || is_member(*it) && has_class(*it));
        own.targets = kept.copied().collect();
        own.constants.extend(other.constants.into_iter().chain(edits.all.iter().flat_map(|it| it.constants.clone())));
        own.patterns.extend(other.patterns);
        let samples: Vec<String> = other.samples.into_iter().filter(|it| !own.samples.contains(it)).collect();
        own.samples.extend(samples);
    }
}

impl<'a> Lab<'a> {
    /// One for each module. Those of one package share theirs.
    fn edits(&self, old: &Lab, modules: &[Selection]) -> Vec<Arc<Edits>> {
        let mut known: BTreeMap<String, Arc<Edits>> = BTreeMap::new();
        let projects = [old.language.project(), self.language.project()];
        let edits = |it: &Selection| {
            let entry = known.entry(projects[NEW].world(&it.module).digest);
            entry.or_insert_with(|| Arc::new(Edits::between(projects, &it.module))).clone()
        };
        modules.iter().map(edits).collect()
    }

    fn stored_changes(&self) -> Result<Vec<Evidence>, LabError> {
        let mut stored = self.store.list_of(Kind::Change)?.evidence;
        stored.retain(|it| matches!(&it.body, Body::Change(change) if change.aspect != Aspect::Interface));
        Ok(stored)
    }

    /// The modules that changed, those that import them, and those with a stored change that may be gone.
    pub fn affected(&self, old: &Lab, modules: &[Selection]) -> Result<Vec<Selection>, LabError> {
        // Who is given the data cannot be told.
        if modules.first().is_some_and(|it| data::differs([old, self], &it.module)) {
            return Ok(modules.to_vec());
        }
        let stored = self.stored_changes()?;
        let is_open =
            |module: &str| stored.iter().any(|it| it.target.module() == module && it.verdict != Verdict::Fixed);
        let all = modules.iter().zip(self.edits(old, modules));
        // Any file may matter to a service.
        let digest = |lab: &Lab, module: &str| lab.language.project().world(module).digest;
        let has_moved = |it: &str| self.is_service(it) && (!old.is_service(it) || digest(old, it) != digest(self, it));
        let affected = all
            .filter(|(it, edits)| edits.affected.contains(&it.module) || is_open(&it.module) || has_moved(&it.module));
        Ok(affected.map(|(it, _)| it.clone()).collect())
    }

    /// Compares this lab's code with that of `old`, which people know as `label`.
    pub fn diff(&self, old: &Lab<'a>, label: &str, modules: &[Selection]) -> Result<Comparison, LabError> {
        (self.events)(Event::Started { modules: modules.len() });
        let (systems, libraries) = self.by_system(modules, |it| &it.module);
        let (whole, mut parts) = (Budget { until: self.until(), stop: self.stop }, Vec::new());
        for (at, (services, own)) in systems.iter().enumerate() {
            let budget = whole.share(1.0 / (systems.len() - at + usize::from(!libraries.is_empty())) as f64);
            let compared = service::diff([old, self], label, (*services, own), &self.stored_changes()?, budget);
            let names = own.iter().map(|it| it.module.as_str());
            let mut part = match compared {
                Ok(part) => part,
                Err(error) => Comparison { modules: all_blocked(names.clone(), error, whole)?, ..Default::default() },
            };
            part.added.extend(names.filter(|it| !old.is_service(it)).map(str::to_owned));
            part.modules.iter().for_each(|it| (self.events)(Event::ModuleFinished(it.clone())));
            parts.push(part);
        }
        let mut all = self.diff_libraries(old, label, &libraries.into_iter().cloned().collect::<Vec<_>>())?;
        for part in parts {
            all.modules.extend(part.modules);
            all.changes.extend(part.changes);
            all.fixed.extend(part.fixed);
            all.added.extend(part.added);
        }
        Ok(all)
    }

    fn diff_libraries(&self, old: &Lab, label: &str, modules: &[Selection]) -> Result<Comparison, LabError> {
        let weigh = |(selection, edits): (&Selection, Arc<Edits>)| {
            let own = edits.all.iter().filter(|it| it.module == selection.module).count();
            let weight = if edits.affected.contains(&selection.module) { 2.0 } else { 1.0 } + 4.0 * (own as f64).sqrt();
            ((selection.clone(), edits), weight)
        };
        let mut tasks: Vec<_> = modules.iter().zip(self.edits(old, modules)).map(weigh).collect();
        tasks.sort_by(|a, b| b.1.total_cmp(&a.1));
        let jobs = self.settings.jobs / 2;
        let (found, lines, comparison) = Default::default();
        let (apace, stored) = (self.settings.jobs > 1, self.stored_changes()?);
        let shared = Shared { labs: [old, self], label, apace, stored, found, lines, comparison };
        let queue = Queue::new(tasks, jobs);
        in_parallel(queue.jobs, || shared.work(&queue))?;
        let (lines, mut comparison) = (lock(&shared.lines), std::mem::take(&mut *lock(&shared.comparison)));
        comparison.modules.sort_by(|a, b| a.module.cmp(&b.module));
        comparison.changes = lock(&shared.found).keys().cloned().collect();
        comparison.changed_lines = lines.len();
        comparison.unreached = lines.iter().filter(|(_, reached)| !**reached).map(|(at, _)| at.clone()).collect();
        Ok(comparison)
    }
}

impl<'a> Shared<'a> {
    fn work(&self, queue: &Queue<(Selection, Arc<Edits>)>) -> Result<(), LabError> {
        let lab = self.labs[NEW];
        let whole = Budget { until: lab.until(), stop: lab.stop };
        let mut worlds = None;
        while let Some(((selection, edits), fraction)) = queue.next() {
            let budget = whole.share(fraction).stretched(SHORTEST_SHARE, whole.until);
            self.note_lines(&selection, &edits, &|_| false);
            let worked = if whole.affords(Duration::from_millis(100)) {
                let worlds = match &mut worlds {
                    Some(worlds) => worlds,
                    None => {
                        worlds.insert(both(self.apace, &mut { self.labs }, |_, lab| Worlds::start(lab, whole.until))?)
                    }
                };
                self.module(worlds, &selection, &edits, budget)
            } else {
                Err(LangError::OutOfTime.into())
            };
            let report = worked.or_else(|error| blocked(&selection.module, error, whole))?;
            (lab.events)(Event::ModuleFinished(report.clone()));
            lock(&self.comparison).modules.push(report);
        }
        Ok(())
    }

    /// A changed line counts if it lies in a selected symbol, or in a function that a case entered.
    fn note_lines(&self, selection: &Selection, edits: &Edits, is_reached: &dyn Fn(&Probe) -> bool) {
        let mut lines = lock(&self.lines);
        for edit in &edits.all {
            let Some(site) = &edit.site else { continue };
            let is_own = edit.module == selection.module && selection.includes(&edit.name);
            if is_own || edit.probes.iter().any(is_reached) {
                for (line, probe) in &edit.lines {
                    *lines.entry(Location { line: *line, ..site.clone() }).or_default() |= is_reached(probe);
                }
            }
        }
    }

    fn load(
        &self,
        worlds: &mut [Worlds<'a>; 2],
        selection: &Selection,
        budget: Budget,
    ) -> Result<([Catalog; 2], World), LangError> {
        let (name, base) = (&selection.module, self.labs[OLD].language.project());
        if base.select(std::slice::from_ref(name), &Default::default()).is_err() {
            lock(&self.comparison).added.push(name.clone());
            return Err(LangError::Blocked {
                reason: format!("it is new: {} has no such module", self.label),
                hint: None,
            });
        }
        let patience = budget.left().map_or(PATIENCE, |left| (left / 16).min(PATIENCE));
        let load = |side: usize, worlds: &mut Worlds| {
            let loaded = worlds.load(selection);
            let is_loaded = loaded.is_ok();
            Ok((
                is_loaded,
                loaded.and_then(|loaded| Ok((job::catalog(self.labs[side], worlds, Some(patience))?, loaded))),
            ))
        };
        match both(self.apace, worlds, load)? {
            [(_, Err(LangError::Blocked { reason, hint })), (_, Ok(_))] => {
                Err(LangError::Blocked { reason: format!("in {}, {reason}", self.label), hint })
            }
            [(true, _), (false, Err(error @ LangError::Blocked { .. }))] => {
                lock(&self.comparison).broken.push(name.clone());
                Err(error)
            }
            [(_, old), (_, new)] => {
                let ((new, loaded), (old, _)) = (new?, old?);
                let world = self.labs[NEW].language.project().world(name);
                Ok(([old, new], world.loaded(&loaded.dependencies, &loaded.effects)))
            }
        }
    }

    fn module(
        &self,
        worlds: &mut [Worlds<'a>; 2],
        selection: &Selection,
        edits: &Edits,
        budget: Budget,
    ) -> Result<ModuleReport, LabError> {
        let (lab, name) = (self.labs[NEW], &selection.module);
        (lab.events)(Event::Stage { module: name.clone(), stage: Stage::Loading });
        let (mut catalogs, world) = self.load(worlds, selection, budget)?;
        share(&mut catalogs, edits);
        let indexes = catalogs.each_ref().map(Index::new);
        let functions = [OLD, NEW].map(|side| {
            let paths: BTreeSet<&String> = edits.all.iter().filter_map(|it| Some(&it.site.as_ref()?.path)).collect();
            let all = paths.into_iter().flat_map(|path| worlds[side].probed.functions(path));
            all.filter(|it| edits.probes[side].contains_key(&it.entry)).collect::<Vec<_>>()
        });
        let corpus = if matches!(lab.settings.limit, Limit::Cases(_)) { Vec::new() } else { lab.store.corpus(name) };
        let mut explorers = [OLD, NEW].map(|side| {
            let seeds = [&catalogs[1 - side].examples[..], &corpus].concat();
            Explorer::new(&indexes[side], &functions[side], job::seed_of(lab, name).wrapping_add(side as u64), &seeds)
        });
        // A repeatable run looks for each cause in each module, as shards would.
        let apart = matches!(lab.settings.limit, Limit::Cases(_)).then(Mutex::default);
        let mut pair = Pair {
            lab,
            label: self.label,
            worlds: worlds.each_mut(),
            apace: self.apace,
            indexes: indexes.each_ref(),
            selection,
            world,
            edits,
            tallies: vec![(0, 0); edits.all.len()],
            found: apart.as_ref().unwrap_or(&self.found),
            aliases: BTreeMap::new(),
            tries: BTreeMap::new(),
            fixed: Vec::new(),
        };
        (lab.events)(Event::Stage { module: name.clone(), stage: Stage::Exploring });
        let mut search = Search::default();
        let budget = budget.stretched(SHORTEST_SHARE / 2, lab.until());
        let mut own =
            self.stored.iter().filter(|it| it.target.module() == name && selection.includes(it.target.path()));
        let searched = own.try_for_each(|it| pair.revisit(it, budget.share(0.01))).and_then(|()| {
            if catalogs[NEW].targets.is_empty() { Ok(()) } else { pair.search(&mut search, &mut explorers, budget) }
        });
        lock(&self.comparison).fixed.append(&mut pair.fixed);
        apart.iter().for_each(|found| lock(&self.found).append(&mut lock(found)));
        self.note_lines(selection, edits, &|probe| search.reached.contains(probe));
        if !matches!(searched, Err(LabError::Lang(LangError::OutOfTime))) {
            searched?;
        }
        let report = |target: &ecg_evidence::Symbol| {
            let (cases, ran) = search.compared.get(target).copied().unwrap_or_default();
            let reason = if cases == 0 { "no case of it was compared" } else { "every case of it fails on both sides" };
            let blocked = TargetReport { cases, ..TargetReport::blocked(target.as_str(), reason, None) };
            if ran { TargetReport { status: Status::Explored, reason: None, ..blocked } } else { blocked }
        };
        let targets = catalogs[NEW].targets.iter().map(report).collect();
        Ok(ModuleReport { module: name.clone(), cases: search.cases, targets, ..ModuleReport::default() })
    }
}
