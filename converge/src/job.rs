//! All the work on one module: load, search, converge the bugs, then the pins.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use ecg_evidence::{
    Body, Case, Catalog, Event, Evidence, ModuleReport, Oracle, Pins, Selection, Stage, Symbol, Verdict, World,
};
use ecg_explore::{Effort, Explorer, Generator, Index};
use ecg_lang::{Function, LangError, Loaded};

use crate::budget::Budget;
use crate::pins::{self, Pinned};
use crate::scout::{self, Searched};
use crate::worlds::Worlds;
use crate::{Lab, LabError, Limit, Replay, bugs, recorded, report};

/// The search's share of a module's time. The rest is kept back for convergence.
const SEARCH_SHARE: f64 = 0.55;
/// How long the project's own tests and examples may run, at most.
const PATIENCE: Duration = Duration::from_secs(4);
/// About what it takes to reach one target and pin it.
const FIRST_TURN: Duration = Duration::from_millis(25);
/// About what it takes to store one target's pins.
const STORING: Duration = Duration::from_millis(4);
/// A module is cut off this long after it has had twice its share.
const GRACE: Duration = Duration::from_secs(5);
/// Cases in one module's stored corpus.
const MOST_KEPT: usize = 5000;

pub struct Task {
    pub selection: Selection,
    /// Earlier evidence about these targets.
    pub stored: Vec<Evidence>,
    pub search: bool,
    pub converge: bool,
}

/// What is known of the module in hand.
pub struct Module<'m> {
    pub lab: &'m Lab<'m>,
    pub index: &'m Index<'m>,
    /// Those of the files that define its targets.
    pub functions: &'m [Function],
    pub loaded: &'m Loaded,
    pub selection: &'m Selection,
    pub world: World,
    pub seed: u64,
    pub searched: bool,
    pub converge: bool,
}

impl Module<'_> {
    pub fn evidence(
        &self,
        id: String,
        target: Symbol,
        summary: String,
        judged: (Verdict, String),
        body: Body,
    ) -> Evidence {
        Evidence::new(id, target, summary, judged, self.world.clone(), body)
    }
}

/// The whole module, since a case may pass through any of its targets. Private targets have to be named.
pub fn selection_of(stored: &[Evidence]) -> Selection {
    let owner = |it: &Evidence| it.target.path().split('.').next().unwrap_or_default().to_owned();
    let mut selection = Selection::module(stored.first().map_or("", |it| it.target.module()));
    let private =
        |it: &&Evidence| it.target.path().split('.').any(|part| part.starts_with('_') && !part.ends_with("__"));
    if stored.iter().any(|it| private(&it)) {
        let named = stored.iter().filter(private).map(|it| it.target.path().to_owned());
        selection.symbols = stored.iter().map(owner).chain(named).collect::<BTreeSet<_>>().into_iter().collect();
    }
    selection
}

pub fn catalog(lab: &Lab, worlds: &mut Worlds, patience: Option<Duration>) -> Result<Catalog, LangError> {
    let mut catalog = worlds.probed.catalog(patience)?;
    let is_excluded = |symbol: &Symbol| {
        let owner = symbol.as_str().rsplit_once('.').map(|(owner, _)| owner).filter(|owner| owner.contains(':'));
        [symbol.as_str()].into_iter().chain(owner).any(|name| lab.settings.excluded_symbols.is_match(name))
    };
    // Nothing may call an excluded symbol, not even to make an argument.
    catalog.targets.retain(|symbol| !is_excluded(symbol));
    catalog.signatures.retain(|symbol, _| !is_excluded(symbol));
    for class in catalog.classes.values_mut() {
        class.makers.retain(|symbol| !is_excluded(symbol));
        class.members.retain(|symbol| !is_excluded(symbol));
    }
    Ok(catalog)
}

pub fn functions(
    lab: &Lab,
    worlds: &mut Worlds,
    catalog: &Catalog,
    loaded: &Loaded,
    selection: &Selection,
) -> Vec<Function> {
    if !catalog.properties.is_empty() {
        return exercised(worlds, catalog, lab.is_trial());
    }
    let defining = catalog.targets.iter().filter_map(|target| catalog.signatures.get(target)?.location.as_ref());
    let paths: BTreeSet<&String> = defining.map(|location| &location.path).chain(&loaded.path).collect();
    let mut functions: Vec<Function> = paths.into_iter().flat_map(|path| worlds.probed.functions(path)).collect();
    let excluded = &lab.settings.excluded_mutants;
    for function in &mut functions {
        let offered = function.mutants.len();
        function.mutants.retain(|it| {
            let names =
                [format!("{}:{}", it.location.path, it.location.line), format!("{}:{}", selection.module, it.function)];
            !names.iter().chain([&it.id, &it.function]).any(|name| excluded.is_match(name))
        });
        function.left_out += (offered - function.mutants.len()) as u32;
    }
    functions
}

/// The guards of rules cover the code that they run. Its mutants are left to that code's own pins, unless the rules
/// are on trial and have to show that they can fail.
fn exercised(worlds: &mut Worlds, catalog: &Catalog, with_mutants: bool) -> Vec<Function> {
    let paths: BTreeSet<&String> = catalog.exercised.iter().map(|location| &location.path).collect();
    let is_run = |it: &Function| {
        let lines = it.location.line..=it.last_line;
        catalog.exercised.iter().any(|at| at.path == it.location.path && lines.contains(&at.line))
    };
    let all = paths.into_iter().flat_map(|path| worlds.probed.functions(path));
    let bare = |it: Function| if with_mutants { it } else { Function { mutants: Vec::new(), left_out: 0, ..it } };
    all.filter(is_run).map(bare).collect()
}

pub fn seed_of(lab: &Lab, module: &str) -> u64 {
    module.bytes().fold(lab.settings.seed, |seed, byte| (seed ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// The simplest cases, in their order.
fn bounded<'c>(cases: impl Iterator<Item = &'c Case>) -> Vec<Case> {
    let mut cases: Vec<_> = cases.enumerate().collect();
    if cases.len() > MOST_KEPT {
        cases.sort_by_cached_key(|(_, case)| case.weight());
        cases.truncate(MOST_KEPT);
        cases.sort_by_key(|(at, _)| *at);
    }
    cases.into_iter().map(|(_, case)| case.clone()).collect()
}

/// Running out of time ends a stage, and is no error.
fn until_out_of_time(result: Result<(), LabError>) -> Result<(), LabError> {
    if matches!(result, Err(LabError::Lang(LangError::OutOfTime))) { Ok(()) } else { result }
}

pub fn work(
    lab: &Lab,
    worlds: &mut Worlds,
    task: &Task,
    budget: Budget,
    scouts: usize,
) -> Result<ModuleReport, LabError> {
    let name = &task.selection.module;
    let stage = |stage| (lab.events)(Event::Stage { module: name.clone(), stage });
    stage(Stage::Loading);
    let began = Instant::now();
    worlds.give_up_at(lab.until());
    let loaded = worlds.load(&task.selection)?;
    // Recorded calls show which inputs a user could pass, so judging a bug again needs them too.
    let needs_calls = task.search || task.stored.iter().any(|it| it.bug().is_some());
    let patience = needs_calls.then(|| budget.left().map_or(PATIENCE, |left| (left / 8).min(PATIENCE)));
    let mut catalog = catalog(lab, worlds, patience)?;
    let calls = recorded::learn(&mut catalog, &lab.settings.recorded);
    let functions = functions(lab, worlds, &catalog, &loaded, &task.selection);
    // Loading is wasted unless each target then gets a turn. The modules that this crowds out go first next time.
    let least = (began.elapsed() * 2).min(PATIENCE / 2) + FIRST_TURN * catalog.targets.len() as u32;
    let whole = Budget { until: lab.until(), ..budget };
    let last = whole.less((STORING * catalog.targets.len() as u32).min(whole.left().unwrap_or_default() / 10)).until;
    let budget = budget.stretched(least, last);
    // A stage that has begun may finish late, but one module must not take the time of all the others.
    let latest = budget.stretched(budget.left().unwrap_or_default() * 2 + GRACE, last).until;
    worlds.give_up_at(latest);
    let index = Index::new(&catalog);
    let world = lab.language.project().world(name).loaded(&loaded.dependencies, &loaded.effects);
    let module = Module {
        lab,
        index: &index,
        functions: &functions,
        loaded: &loaded,
        selection: &task.selection,
        world,
        seed: seed_of(lab, name),
        searched: task.search,
        converge: task.converge,
    };
    let counted = matches!(lab.settings.limit, Limit::Cases(_)) && task.search;
    let corpus = if counted { Vec::new() } else { lab.store.corpus(name) };

    let mut ledger = bugs::Ledger::new(&task.stored, task.search);
    let (searched, mut generator) = if task.search {
        stage(Stage::Exploring);
        let seeds = [recorded::seeds(&index, &calls, module.seed), corpus.clone()].concat();
        search(&module, worlds, task, &seeds, &mut ledger, budget, scouts)?
    } else {
        (
            Searched {
                corpus: corpus.iter().filter(|case| index.knows(case)).cloned().collect(),
                ..Searched::default()
            },
            Generator::new(&index, module.seed),
        )
    };
    if task.search && !counted {
        // Cases of targets that were not selected this time stay.
        let others = corpus.iter().filter(|case| !task.selection.symbols.is_empty() && index.target_of(case).is_none());
        lab.store.save_corpus(name, &bounded(others.chain(&searched.corpus)))?;
    }

    stage(Stage::Converging);
    let for_bugs = if task.search { budget.share(0.45) } else { budget };
    // Bugs come first and may overrun their share, but one that stalls must not leave the pins with nothing.
    worlds.probed.give_up_at(if task.search { budget.share(0.6).until } else { latest });
    let settled = ledger.settle(&module, worlds, &mut generator, searched.findings.clone(), for_bugs);
    worlds.probed.give_up_at(latest);
    settled?;
    let are_bugs_settled = for_bugs.lasts() && !ledger.has_postponed;

    let earlier: Vec<&Evidence> = task.stored.iter().filter(|it| it.pins().is_some()).collect();
    let wanted: Vec<bool> =
        catalog.targets.iter().map(|target| task.search || earlier.iter().any(|it| it.target == *target)).collect();
    let kept = earlier.iter().filter(|it| !counted && it.verdict != Verdict::Pending || !task.search);
    let kept = pins::kept(kept.copied(), |case| index.target_of(case).map(|at| catalog.targets[at]));
    let machines = crate::machine::found(&index, worlds, &searched.corpus)?;
    let mut pinned = pins::pin(
        &module,
        worlds,
        &mut generator,
        pins::Sources { kept, corpus: &searched.corpus, wanted: &wanted },
        budget,
    )?;
    crate::machine::attach(&index, machines, &mut pinned.targets);
    store_pins(&module, &pinned, &earlier)?;
    pins::unsteady::store_unsteady(&module, &pinned)?;
    let are_pins_settled = pinned.complete && pinned.funnel.not_rewritten == 0 && budget.lasts();
    let is_finished = task.converge && searched.is_dry && are_bugs_settled && are_pins_settled;
    Ok(ModuleReport { is_finished, ..report::of_module(&module, name, &searched, &pinned, &ledger, &wanted) })
}

fn search<'m>(
    module: &Module<'m>,
    worlds: &mut Worlds,
    task: &Task,
    seeds: &[Case],
    ledger: &mut bugs::Ledger,
    budget: Budget,
    scouts: usize,
) -> Result<(Searched, Generator<'m>), LabError> {
    let Module { lab, index, functions, seed, .. } = *module;
    let share = budget.less((worlds.cost * 3).min(budget.left().unwrap_or_default() / 4)).share(if task.converge {
        SEARCH_SHARE
    } else {
        0.8
    });
    let (effort, scouts) = match (lab.settings.limit, share.until) {
        (Limit::Cases(count), _) => (Effort::Cases(count), 0),
        (_, until) => (Effort::Until(until.unwrap_or_else(|| Instant::now() + Duration::from_secs(30))), scouts),
    };
    let mut explorer = Explorer::new(index, functions, seed, seeds);
    let (started, mut on_bugs) = (Instant::now(), Duration::ZERO);
    let searched = std::thread::scope(|scope| {
        let scout = |nth: usize| {
            move || scout::scout(lab, &task.selection, index, functions, (seed.wrapping_add(nth as u64), seeds), effort)
        };
        let threads: Vec<_> = (1..=scouts).map(|nth| scope.spawn(scout(nth))).collect();
        let name = &task.selection.module;
        let mut searched = scout::search(lab, name, worlds, &mut explorer, effort, |worlds, generator, finding| {
            // A finding that is likely to stand is shown at once, so long as the search keeps most of its time.
            let affordable = share.until.is_none() || on_bugs < started.elapsed() / 3 + Duration::from_millis(300);
            if !finding.doubt.is_slight() || finding.breach.cause.oracle == Oracle::Hang || !affordable {
                return Ok(Some(finding));
            }
            let began = Instant::now();
            until_out_of_time(ledger.examine(module, worlds, generator, finding, budget.share(0.15)))?;
            on_bugs += began.elapsed();
            Ok(None)
        })?;
        for thread in threads {
            match crate::jobs::joined(thread) {
                Err(LabError::Lang(LangError::OutOfTime)) => {}
                other => searched.join(other?),
            }
        }
        Ok::<_, LabError>(searched)
    })?;
    Ok((searched, explorer.into_generator()))
}

fn store_pins(module: &Module, pinned: &Pinned, earlier: &[&Evidence]) -> Result<(), LabError> {
    let Module { lab, index, .. } = *module;
    for (target, pins) in index.catalog.targets.iter().zip(&pinned.targets).filter(|(_, pins)| !pins.cases.is_empty()) {
        let before =
            earlier.iter().find(|it| it.target == *target && !lab.is_stale(it) && it.verdict != Verdict::Pending);
        // A short run must not replace what a longer one found in the same world.
        let killed = |pins: &Pins| (pins.branches.hit, pins.mutants.map(|tally| tally.hit));
        if before.and_then(|it| it.pins()).is_some_and(|before| !pinned.complete && killed(before) >= killed(pins)) {
            continue;
        }
        let (summary, verdict) = (pins::summary(pins.cases.len()), pins::verdict(pinned.steady_under.len()));
        let evidence = module.evidence(Pins::id(*target), *target, summary, verdict, Body::Pin(pins.clone()));
        lab.record(Evidence { steady_under: pinned.steady_under.clone(), ..evidence })?;
    }
    let is_over_bound = |at: &usize| pinned.reasons[*at] == Some(pins::OVER_BOUND);
    for target in (0..pinned.reasons.len()).filter(is_over_bound).map(|at| index.catalog.targets[at]) {
        let verdict = (Verdict::OverBound, pins::OVER_BOUND.to_owned());
        lab.record(module.evidence(Pins::id(target), target, pins::summary(0), verdict, Body::Pin(Pins::default())))?;
    }
    for old in earlier.iter().filter(|it| pinned.complete && (lab.is_stale(it) || it.verdict == Verdict::Pending)) {
        let at = index.catalog.targets.iter().position(|target| *target == old.target);
        if at.is_none_or(|at| pinned.targets[at].cases.is_empty() && !is_over_bound(&at)) {
            let reason = at.and_then(|at| pinned.reasons[at]).unwrap_or("none of its cases holds any more").to_owned();
            lab.record(Evidence {
                verdict: Verdict::Unreproducible,
                reason,
                world: module.world.clone(),
                ..(*old).clone()
            })?;
        }
    }
    Ok(())
}

pub fn replay(lab: &Lab, worlds: &mut Worlds, evidence: &Evidence) -> Result<Replay, LangError> {
    let selection = selection_of(std::slice::from_ref(evidence));
    match &evidence.body {
        Body::Bug(bug) => {
            worlds.load(&selection)?;
            let catalog = catalog(lab, worlds, None)?;
            bugs::replay(worlds, &Index::new(&catalog), bug)
        }
        Body::Change(change) => crate::changes::replay(lab, worlds, evidence, change),
        Body::Pin(pinned) => {
            worlds.load(&selection)?;
            pins::replay(worlds, pinned)
        }
    }
}
