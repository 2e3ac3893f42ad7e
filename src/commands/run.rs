//! `run`, `explore` and `converge`, and the report that ends each.

use std::collections::BTreeSet;
use std::time::Duration;

use ecg_converge::consult::Consulted;
use ecg_converge::finished::Request;
use ecg_converge::{Lab, LabError};
use ecg_evidence::{Evidence, Funnel, Kind, ModuleReport, Record, Status, Symbol, TargetReport, Verdict};
use ecg_sandbox::Enforcer;
use serde_json::json;

use super::{Entry, named_or_all, readable};
use crate::args::Targets;
use crate::ci::Item;
use crate::corpus;
use crate::failure::{Exit, Failure, Result};
use crate::interrupt;
use crate::model::{self, ModelFlags};
use crate::terminal::progress::Progress;
use crate::terminal::{self, BAD, GOOD, PLAIN, Text, WARY, count};
use crate::workbench::{Context, Workbench};

const USUAL_BUDGET: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Stages {
    Explore,
    Converge,
    Both,
}

struct Report {
    stages: Stages,
    sandbox: Enforcer,
    modules: Vec<ModuleReport>,
    /// Every bug package of the targets, whatever its verdict or age.
    bugs: Vec<Evidence>,
    /// Those that were replayed.
    changes: Vec<Evidence>,
    model: Option<Consulted>,
}

pub fn search(context: &Context, named: &Targets, stages: Stages, model: Option<&ModelFlags>) -> Result<Exit> {
    let recorded = named.corpus.as_deref().map(corpus::read).transpose()?.unwrap_or_default();
    let mut unused: BTreeSet<_> = recorded.iter().map(|call| call.target.as_str()).collect();
    let bench = Workbench::new(context)?;
    // An agent must not spend the user's tokens.
    let model = model.filter(|_| !context.flags.served);
    let endpoint = model.map(|it| it.endpoint(bench.config.model.as_ref())).transpose()?.flatten();
    let mut modules = bench.language.project().select(&named.targets, &bench.config.excluded_paths)?;
    let others = crate::shard::split(context, &*bench.language, &mut modules)?;
    unused.retain(|target| !others.have(Symbol::from(*target).module()));
    crate::history::favour(&context.store, &mut modules);
    let is_selected = |target: Symbol| {
        !bench.config.excluded_symbols.is_match(target.as_str())
            && modules.iter().any(|module| module.module == target.module() && module.includes(target.path()))
    };
    let mut consulted = None;
    let work = |lab: &mut Lab| {
        lab.settings.recorded = recorded.clone();
        match &endpoint {
            Some(endpoint) => lab.run_with(endpoint, &modules).map(|(reports, model)| {
                consulted = Some(model);
                reports
            }),
            None => {
                let circumstances = &crate::circumstances::digest(context, &bench, lab.sandbox);
                lab.search_due(
                    &modules,
                    &Request { converge: stages == Stages::Both, again: named.again, circumstances },
                )
            }
        }
    };
    let usual = if endpoint.is_some() { USUAL_BUDGET * 2 } else { USUAL_BUDGET };
    let report = Report::gather(context, &bench, stages, Some(usual), work, |bug| is_selected(bug.target))?;
    let report = Report { model: consulted, ..report };
    if named.targets.is_empty() {
        let files = bench.language.project().files("");
        context.store.keep_corpus_of(files.iter().map(|it| &*it.module).chain(modules.iter().map(|it| &*it.module)));
    }
    context.store.trim();
    report.targets().for_each(|target| _ = unused.remove(target.target.as_str()));
    if let Some(first) = unused.first().filter(|_| named.targets.is_empty() && !interrupt::happened()) {
        let message = format!("the corpus calls {} that did not run, such as `{first}`", count(unused.len(), "target"));
        Failure::usage(message).hint("name each target as the report does").text("warning").gap().eprint();
    }
    let misfits: Vec<String> = recorded.iter().filter_map(|call| call.misfit()).collect();
    if let Some(first) = misfits.first() {
        let calls = count(misfits.len(), "recorded call");
        let message = format!("{calls} did not suit the target's parameters, such as `{first}`");
        Failure::usage(message)
            .hint("leave out `self`, and pass each required argument")
            .text("warning")
            .gap()
            .eprint();
    }
    report.print(context)?;
    super::journal::record(context, report.rules(named.targets.is_empty() && !interrupt::happened(), &others));
    let items = || Item::of_search(&*bench.language, report.bugs.iter(), report.targets());
    named.outputs.publish(context, if stages == Stages::Both { "run" } else { "explore" }, items)?;
    if report.targets().next().is_none() && others.modules.is_empty() && !interrupt::happened() {
        let hint = "a target is a public function or class that ecg.ron does not exclude; name a private one to run it";
        return Err(Failure::usage("there is nothing to run: no target was found").hint(hint));
    }
    Ok(report.exit())
}

pub fn converge(context: &Context, ids: &[String]) -> Result<Exit> {
    let packages = named_or_all(context, ids)?;
    let bench = Workbench::new(context)?;
    let is_due = |evidence: &&Evidence| {
        let has_moved = || bench.language.project().world(evidence.target.module()).digest != evidence.world.digest;
        let is_settled = matches!(evidence.verdict, Verdict::Rejected | Verdict::Fixed);
        !ids.is_empty() || evidence.verdict == Verdict::Pending || !is_settled && has_moved()
    };
    let due: Vec<Evidence> = packages.iter().filter(is_due).cloned().collect();
    let is_named = |bug: &Evidence| packages.iter().any(|named| named.id == bug.id);
    let report = Report::gather(context, &bench, Stages::Converge, None, |lab| lab.converge(&due), is_named)?;
    report.print(context)?;
    Ok(report.exit())
}

impl Report {
    fn gather(
        context: &Context,
        bench: &Workbench,
        stages: Stages,
        usual: Option<Duration>,
        work: impl FnOnce(&mut Lab) -> std::result::Result<Vec<ModuleReport>, LabError>,
        concerns: impl Fn(&Evidence) -> bool,
    ) -> Result<Self> {
        let sandbox = bench.sandbox()?;
        let audience = (!context.flags.json).then_some(&*bench.language);
        let progress = Progress::start(audience, bench.deadline(&sandbox, usual));
        let modules = work(&mut bench.lab(&sandbox, &|event| progress.hear(event), usual))?;
        progress.finish();
        let mut bugs = readable(context.store.list_of(Kind::Bug)?);
        bugs.retain(|bug| concerns(bug) || progress.stored(&bug.id));
        bugs.iter().for_each(|bug| progress.announce(bug));
        let mut changes = readable(context.store.list_of(Kind::Change)?);
        changes.retain(|change| progress.stored(&change.id));
        let report = Self { stages, sandbox: sandbox.enforcer(), modules, bugs, changes, model: None };
        super::journal::found(context, &report.bugs);
        let converged =
            |Funnel { candidates, ran, stable, kept, .. }| Record::Converged { candidates, ran, stable, kept };
        super::journal::record(
            context,
            report.funnel().filter(|_| report.left_alone().count() < report.modules.len()).map(converged),
        );
        Ok(report)
    }

    /// Nothing if a file of rules did not load, because a count without them would flatter.
    fn rules(&self, all: bool, others: &crate::shard::Others) -> Option<Record> {
        let targets = self.targets().map(|it| Symbol::from(it.target.as_str()));
        let mut rules: Vec<Symbol> = targets.filter(|it| it.module().ends_with("_props")).collect();
        let is_loaded = rules.iter().all(|it| !it.path().is_empty());
        rules.retain(|it| ["prop_", "invariant_"].iter().any(|start| it.path().starts_with(start)));
        let left = others.modules.iter().filter(|it| it.ends_with("_props")).cloned().collect();
        (is_loaded && (all || !rules.is_empty())).then_some(Record::Rules { rules, all, left })
    }

    fn targets(&self) -> impl Iterator<Item = &TargetReport> {
        self.modules.iter().flat_map(|module| &module.targets)
    }

    fn left_alone(&self) -> impl Iterator<Item = &ModuleReport> {
        self.modules.iter().filter(|module| module.was_left_alone)
    }

    fn targets_that_are(&self, status: Status) -> usize {
        self.targets().filter(|target| target.status == status).count()
    }

    fn open_bugs(&self) -> Vec<&Evidence> {
        self.bugs.iter().filter(|bug| bug.is_open_bug()).collect()
    }

    fn bugs_that_are(&self, verdict: Verdict) -> usize {
        self.bugs.iter().filter(|bug| bug.verdict == verdict && !bug.is_open_bug()).count()
    }

    fn cases(&self) -> u64 {
        self.modules.iter().map(|module| module.cases).sum()
    }

    fn pins(&self) -> usize {
        self.targets().map(|target| target.pins).sum()
    }

    /// Without convergence there is none.
    fn funnel(&self) -> Option<Funnel> {
        (self.stages != Stages::Explore).then(|| self.modules.iter().map(|module| module.funnel).sum())
    }

    fn is_all_blocked(&self) -> bool {
        self.targets_that_are(Status::Blocked) > 0 && self.targets_that_are(Status::Explored) == 0
    }

    fn exit(&self) -> Exit {
        let has_open_change = self.stages == Stages::Converge && self.changes.iter().any(Evidence::is_open_change);
        // A proposed rule is not the user's until a person accepts it.
        let has_open_bug = self.open_bugs().iter().any(|it| !it.needs_acceptance());
        Exit::of_search(has_open_bug || has_open_change, self.is_all_blocked())
    }

    fn print(&self, context: &Context) -> Result<()> {
        if context.flags.json {
            let module = |report: &ModuleReport| {
                let ModuleReport { module, cases, branches, mutants, mutants_left_out, .. } = report;
                json!({
                    "module": module, "cases": cases, "branches": branches, "finished": report.is_finished,
                    "seconds_to_finding": report.seconds_to_finding,
                    "fates": report.fates, "mutants": mutants, "mutants_left_out": mutants_left_out,
                })
            };
            return terminal::print_json(&json!({
                "sandbox": self.sandbox,
                "seed": context.flags.seed,
                "cases": self.cases(),
                "funnel": self.funnel(),
                "model": self.model.as_ref().map(model::json),
                "left_alone": self.left_alone().map(|it| &it.module).collect::<Vec<_>>(),
                "interrupted": interrupt::happened(),
                "bugs": self.bugs.iter().map(Entry::from).collect::<Vec<_>>(),
                "changes": self.changes.iter().map(Entry::from).collect::<Vec<_>>(),
                "modules": self.modules.iter().map(module).collect::<Vec<_>>(),
                "targets": self.targets().collect::<Vec<_>>(),
            }));
        }
        let mut text = Text::default();
        for Evidence { id, verdict, reason, .. } in &self.changes {
            text.paragraph(&format!("{id} is {verdict}: {reason}."));
        }
        if self.stages == Stages::Converge && self.modules.is_empty() && !self.changes.is_empty() {
            text.print();
            return Ok(());
        }
        text.gap();
        terminal::targets::table(&mut text, &self.modules, &self.open_bugs());
        terminal::targets::reasons(&mut text, &self.modules);
        if self.stages == Stages::Converge || self.targets().next().is_some() || interrupt::happened() {
            self.summarise(&mut text, context);
            self.advise(&mut text, context);
        }
        text.print();
        Ok(())
    }

    fn summarise(&self, text: &mut Text, context: &Context) {
        let (open, pending) = (self.open_bugs().len(), self.bugs_that_are(Verdict::Pending));
        let blocked = self.targets_that_are(Status::Blocked);
        let (style, headline) = match open {
            1.. => (BAD, count(open, "open bug")),
            0 if interrupt::happened() => (WARY, "Interrupted".to_owned()),
            0 if self.is_all_blocked() => (WARY, "Nothing could run".to_owned()),
            0 if pending > 0 || self.stages == Stages::Explore => (WARY, "No bug confirmed yet".to_owned()),
            0 => (if blocked > 0 { WARY } else { GOOD }, "No bug confirmed".to_owned()),
        };
        let others = [Verdict::Pending, Verdict::Suspect, Verdict::Flaky, Verdict::Fixed]
            .map(|verdict| (self.bugs_that_are(verdict), verdict))
            .map(|(number, verdict)| (number, count(number, &format!("{verdict} finding"))));
        let left_out: u32 = self.modules.iter().map(|module| module.mutants_left_out).sum();
        let mut facts = vec![(self.pins(), count(self.pins(), "pin"))];
        facts.extend(others);
        facts.push((blocked, count(blocked, "target") + " blocked"));
        facts.push((left_out as usize, count(left_out, "mutant") + " left out of the score"));
        let facts: Vec<String> = facts.into_iter().filter(|fact| fact.0 > 0).map(|fact| fact.1).collect();
        let mut rest = if facts.is_empty() { String::new() } else { facts.join(", ") + ". " };

        let seconds = context.started.elapsed().as_secs_f64();
        let resting = self.left_alone().flat_map(|it| &it.targets).filter(|it| it.status == Status::Explored).count();
        let targets = count(self.targets_that_are(Status::Explored) - resting, "target");
        rest += &match self.stages {
            Stages::Converge if self.modules.is_empty() => "Nothing was pending.".to_owned(),
            Stages::Converge => format!("Converged {targets} in {seconds:.1} s."),
            _ if self.left_alone().count() == self.modules.len() && resting > 0 => "Nothing has changed.".to_owned(),
            _ => format!("Ran {} on {targets} in {seconds:.1} s.", count(self.cases(), "case")),
        };
        if open > 0 && interrupt::happened() {
            rest += " Interrupted before the end.";
        }
        text.labelled(style, &format!("{headline}. "), &rest);
        if let left @ 1.. = self.left_alone().count() {
            let why = format!("{}, unchanged and with no more news. `--again` explores all.", count(left, "module"));
            text.labelled(PLAIN, "Left alone: ", &why);
        }
        if let Some(funnel) = self.funnel().filter(|it| it.candidates > 0) {
            let Funnel { candidates, ran, stable, not_over_bound, not_rewritten, added_strength, kept } = funnel;
            let untried = if not_rewritten > 0 { format!(" ({not_rewritten} not measured)") } else { String::new() };
            let candidates = count(candidates, "candidate");
            let stages = format!(
                "{candidates}, {ran} ran, {stable} stable, {not_over_bound} not over-bound{untried}, \
                 {added_strength} added strength, {kept} kept."
            );
            text.labelled(PLAIN, "Pins: ", &stages);
        }
        if let Some(consulted) = &self.model {
            model::summarise(text, consulted);
        }
    }

    fn advise(&self, text: &mut Text, context: &Context) {
        let first_bug = self.open_bugs().first().map(|bug| format!("show {}", bug.id));
        let is_unfinished = self.stages == Stages::Explore || self.bugs_that_are(Verdict::Pending) > 0;
        let last = match self.is_all_blocked() {
            true => "doctor",
            false if is_unfinished => "converge",
            false if first_bug.is_some() || self.pins() > 0 => "promote --all",
            false => "list --all",
        };
        for command in first_bug.as_deref().into_iter().chain([last]) {
            text.next(&context.command(command));
        }
    }
}
