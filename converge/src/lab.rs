//! The commands of the engine, and how modules are shared among jobs.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ecg_evidence::{Event, Events, Evidence, Kind, ModuleReport, Selection, Store, StoreError, Verdict};
use ecg_lang::{LangError, Language, Services};
use ecg_sandbox::Sandbox;
use globset::GlobSet;

use crate::budget::Budget;
use crate::job::{self, Task};
use crate::jobs::{Queue, all_blocked, blocked, in_parallel, lock};
use crate::worlds::Worlds;
use crate::{changes, pins, service};

/// Less than this is all spent on loading a module.
const SHORTEST_SHARE: Duration = Duration::from_millis(1200);

pub struct Lab<'a> {
    pub language: &'a dyn Language,
    pub sandbox: &'a Sandbox,
    pub store: &'a Store,
    pub events: Events<'a>,
    pub settings: Settings,
    /// Set to wind up early. What was found is kept.
    pub stop: &'a AtomicBool,
    /// None while a proposal is on trial, in a project that already holds its code.
    pub overlay: Option<&'a dyn crate::proposal::Overlay>,
    pub rivals: crate::Rivals,
}

enum Work<'a> {
    Module(Task),
    System(&'a dyn Services, Vec<Task>),
}

/// Completes a task just before its turn.
type Prepare<'p> = &'p (dyn Fn(&mut Task) + Sync);

#[derive(Clone)]
pub struct Settings {
    pub seed: u64,
    pub jobs: usize,
    pub limit: Limit,
    /// Matched against `module:symbol`.
    pub excluded_symbols: GlobSet,
    /// Matched against a mutant's id, its `path:line` and its function.
    pub excluded_mutants: GlobSet,
    pub recorded: Vec<crate::RecordedCall>,
}

#[derive(Clone, Copy, Debug)]
pub enum Limit {
    Until(Instant),
    Cases(u64),
    None,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Replay {
    Reproduced,
    Changed { now: String },
    Flaky { agreed: u32, runs: u32 },
    Blocked { reason: String },
}

#[derive(Debug, thiserror::Error)]
pub enum LabError {
    #[error(transparent)]
    Lang(#[from] LangError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl<'a> Lab<'a> {
    pub fn run(&self, modules: &[Selection]) -> Result<Vec<ModuleReport>, LabError> {
        self.search(modules, modules, true)
    }

    /// Leaves its evidence `pending`.
    pub fn explore(&self, modules: &[Selection]) -> Result<Vec<ModuleReport>, LabError> {
        self.search(modules, modules, false)
    }

    /// Searches those that are `due`. The stored changes of all are kept current.
    pub(crate) fn search(
        &self,
        modules: &[Selection],
        due: &[Selection],
        converge: bool,
    ) -> Result<Vec<ModuleReport>, LabError> {
        let (mut pins, mut findings) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        let selected: HashSet<&str> = modules.iter().map(|it| it.module.as_str()).collect();
        let mut changed = Vec::new();
        for summary in self.store.summaries()?.0.into_iter().filter(|it| selected.contains(it.target.module())) {
            if summary.kind == Kind::Pin {
                pins.entry(summary.target.module()).or_default().push(summary.id);
            } else if let Some(evidence) = self.readable(&summary.id) {
                match self.is_library_change(&evidence) {
                    true => changed.push(evidence),
                    false => findings.entry(summary.target.module()).or_default().push(evidence),
                }
            }
        }
        changes::converge(self, changed.iter().filter(|it| converge && it.survives() && self.is_stale(it)))?;
        let task = |selection: &Selection| {
            let stored = findings.remove(selection.module.as_str()).unwrap_or_default();
            Task { selection: selection.clone(), stored, search: true, converge }
        };
        let mut tasks: Vec<Task> = due.iter().map(task).collect();
        if let Some(left) = self.until().map(|until| until.saturating_duration_since(Instant::now())) {
            // Small modules leave time over for large ones. If there is none to leave, large ones repay a load best.
            let is_ample = left.mul_f64(self.settings.jobs as f64) > SHORTEST_SHARE * 2 * tasks.len() as u32;
            tasks.sort_by_cached_key(|Task { selection, .. }| {
                let waited = (!is_ample).then(|| self.store.corpus_saved(&selection.module));
                (waited, if is_ample { selection.size } else { u64::MAX - selection.size })
            });
        }
        // Pins are many and large, so they are read only when their module has its turn.
        self.share(tasks, &|Task { selection, stored, .. }| {
            stored.extend(pins.get(selection.module.as_str()).into_iter().flatten().filter_map(|id| self.readable(id)));
            stored.retain(|it| selection.includes(it.target.path()));
        })
    }

    /// Listing reports a package that cannot be read.
    fn readable(&self, id: &str) -> Option<Evidence> {
        self.store.get(id).ok().flatten().filter(|it| !self.needs_overlay(it))
    }

    pub fn converge(&self, evidence: &[Evidence]) -> Result<Vec<ModuleReport>, LabError> {
        let mut by_module: BTreeMap<&str, Vec<Evidence>> = BTreeMap::new();
        changes::converge(self, evidence.iter().filter(|it| self.is_library_change(it)))?;
        self.revisit(evidence.iter(), |trial, packages| trial.converge(packages).map(drop))?;
        let others = evidence.iter().filter(|it| !self.is_library_change(it) && !self.needs_overlay(it));
        others.for_each(|it| by_module.entry(it.target.module()).or_default().push(it.clone()));
        let task = |stored: Vec<Evidence>| Task {
            selection: job::selection_of(&stored),
            stored,
            search: false,
            converge: true,
        };
        self.share(by_module.into_values().map(task).collect(), &|_| {})
    }

    /// Converges again whatever was gathered in a world that has since changed, and finishes checking pins.
    pub fn refresh(&self, evidence: &[Evidence]) -> Result<(), LabError> {
        let stale: Vec<Evidence> = evidence.iter().filter(|it| self.is_stale(it)).cloned().collect();
        let stale = self.adopt(stale)?;
        self.converge(&stale)?;
        self.prove_pins(evidence)?;
        // What could not be replayed must not pass for current.
        for old in &stale {
            if let Some(kept) = self.store.get(&old.id)?.filter(|it| self.is_stale(it) && it.survives()) {
                let reason = "its code has changed, and it could not be replayed".to_owned();
                self.record(Evidence { verdict: Verdict::Pending, reason, ..kept })?;
            }
        }
        Ok(())
    }

    /// A pin whose budget ended early has missed worlds or the rewritten source, and cannot be trusted in someone's CI.
    fn prove_pins(&self, evidence: &[Evidence]) -> Result<(), LabError> {
        let mut by_module: BTreeMap<&str, Vec<Evidence>> = BTreeMap::new();
        let mut proposed = Vec::new();
        for old in evidence {
            if let Some(now) = self.store.get(&old.id)?.filter(|it| has_pins(it) && !self.is_stale(it)) {
                if self.needs_overlay(&now) {
                    &mut proposed
                } else {
                    by_module.entry(old.target.module()).or_default()
                }
                .push(now);
            }
        }
        self.revisit(proposed.iter().filter(|it| !it.needs_acceptance()), |trial, pins| trial.prove_pins(pins))?;
        let (systems, libraries) = self.by_system(by_module.into_values(), |it| it[0].target.module());
        for (services, packages) in systems {
            service::prove_pins(self, services, &packages.concat())?;
        }
        let queue = Mutex::new(libraries.into_iter());
        let next = || lock(&queue).next();
        let work = || {
            let mut worlds = None;
            while let Some(packages) = next().filter(|_| !self.stop.load(Ordering::Relaxed)) {
                let worlds = match &mut worlds {
                    Some(worlds) => worlds,
                    None => worlds.insert(Worlds::start(self, self.until())?),
                };
                worlds.select(&job::selection_of(&packages));
                match self.prove_module(worlds, packages) {
                    // The runner meets the same obstacle, and reports it.
                    Err(LabError::Lang(LangError::Blocked { .. })) => {}
                    proved => proved?,
                }
            }
            Ok(())
        };
        in_parallel(self.settings.jobs.max(1), work).map(drop)
    }

    fn prove_module(&self, worlds: &mut Worlds, packages: Vec<Evidence>) -> Result<(), LabError> {
        let (mut due, mut proven): (Vec<_>, Vec<_>) = packages.into_iter().partition(pins::is_unproven);
        pins::prove(worlds, &mut due)?;
        due.iter().try_for_each(|it| self.record(it.clone()))?;
        proven.extend(due.into_iter().filter(has_pins));
        if !proven.is_empty() {
            self.drop_over_bound(worlds, &proven)?.into_iter().try_for_each(|it| self.record(it))?;
        }
        Ok(())
    }

    pub fn replay(&self, evidence: &Evidence) -> Result<Replay, LabError> {
        if self.needs_overlay(evidence) {
            return self.replay_proposed(evidence);
        }
        let replayed = match self.language.services(evidence.target.module()) {
            Some(services) => service::replay(self, services, evidence),
            None => Worlds::start(self, self.until()).and_then(|mut worlds| job::replay(self, &mut worlds, evidence)),
        };
        match replayed {
            Err(LangError::Blocked { reason, .. }) => Ok(Replay::Blocked { reason }),
            replay => Ok(replay?),
        }
    }

    fn is_library_change(&self, evidence: &Evidence) -> bool {
        evidence.change().is_some() && !self.is_service(evidence.target.module())
    }

    pub(crate) fn is_stale(&self, evidence: &Evidence) -> bool {
        evidence.world.digest != self.language.project().world(evidence.target.module()).digest
    }

    pub(crate) fn record(&self, evidence: Evidence) -> Result<(), StoreError> {
        match crate::archive::record(self.store, self.language, evidence) {
            Ok(stored) => (self.events)(Event::Stored(Box::new(stored))),
            // Listing reports it, and it must not be overwritten.
            Err(StoreError::Newer { .. }) => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(crate) fn until(&self) -> Option<Instant> {
        if let Limit::Until(until) = self.settings.limit { Some(until) } else { None }
    }

    fn share(&self, tasks: Vec<Task>, prepare: Prepare) -> Result<Vec<ModuleReport>, LabError> {
        (self.events)(Event::Started { modules: tasks.len() });
        let size = |task: &Task| (task.selection.size as f64 + 1500.0).powf(0.7);
        let (systems, tasks) = self.by_system(tasks, |it| &it.selection.module);
        let sizes: Vec<_> = tasks.iter().map(size).collect();
        // A system is slow to start and to answer, so it goes first and weighs as much as all the libraries.
        let weight = sizes.iter().sum::<f64>().max(1.0);
        let systems = systems.into_iter().map(|(services, tasks)| (Work::System(services, tasks), weight));
        let queue = Queue::new(systems.chain(tasks.into_iter().map(Work::Module).zip(sizes)), self.settings.jobs);
        let scouts = (self.settings.jobs / queue.jobs).saturating_sub(1);
        let reports = in_parallel(queue.jobs, || self.work(&queue, scouts, prepare))?;
        let mut reports: Vec<ModuleReport> = reports.into_iter().flatten().collect();
        reports.sort_by(|a, b| a.module.cmp(&b.module));
        Ok(reports)
    }

    fn work(&self, queue: &Queue<Work<'a>>, scouts: usize, prepare: Prepare) -> Result<Vec<ModuleReport>, LabError> {
        let (mut reports, mut worlds) = (Vec::new(), None);
        let whole = Budget { until: self.until(), stop: self.stop };
        while let Some((work, fraction)) = queue.next() {
            let least = whole.left().map_or(0.0, |left| SHORTEST_SHARE.div_duration_f64(left).min(1.0));
            let budget = whole.share(fraction.max(least));
            let mut task = match work {
                Work::Module(task) => task,
                Work::System(services, mut tasks) => {
                    tasks.iter_mut().for_each(prepare);
                    let worked = service::work(self, services, &tasks, budget);
                    let modules = tasks.iter().map(|it| it.selection.module.as_str());
                    let done = worked.or_else(|error| all_blocked(modules, error, whole))?;
                    done.iter().for_each(|it| (self.events)(Event::ModuleFinished(it.clone())));
                    reports.extend(done);
                    continue;
                }
            };
            let loading = worlds.as_ref().map_or(Duration::ZERO, |worlds: &Worlds| worlds.cost * 4);
            let has_turn = whole.affords(loading.max(Duration::from_millis(100)));
            let worked = if has_turn {
                let worlds = match &mut worlds {
                    Some(worlds) => worlds,
                    None => worlds.insert(Worlds::start(self, whole.until)?),
                };
                prepare(&mut task);
                job::work(self, worlds, &task, budget, scouts)
            } else {
                Err(LangError::OutOfTime.into())
            };
            let module = task.selection.module;
            let report = match worked {
                Ok(report) => report,
                Err(LabError::Lang(LangError::OutOfTime)) if !reports.is_empty() => {
                    let reason = "the budget ran out before its turn".to_owned();
                    let hint = Some("run again, which starts with these, or give a larger `--budget`".to_owned());
                    blocked(&module, LangError::Blocked { reason, hint }.into(), whole)?
                }
                Err(error) => {
                    if task.search
                        && whole.until.is_some()
                        && matches!(error, LabError::Lang(LangError::Blocked { .. }))
                    {
                        // It has had its turn, and a slow failure must not take the first one in every run.
                        self.store.save_corpus(&module, &self.store.corpus(&module))?;
                    }
                    blocked(&module, error, whole)?
                }
            };
            (self.events)(Event::ModuleFinished(report.clone()));
            reports.push(report);
        }
        Ok(reports)
    }
}

fn has_pins(evidence: &Evidence) -> bool {
    evidence.survives() && evidence.pins().is_some_and(|pins| !pins.cases.is_empty())
}
