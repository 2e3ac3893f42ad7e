//! Evidence that a fix fixed: a case that breaks a rule before it and not after it, and the variants that it missed.

mod again;
mod pair;
mod runner;
pub(crate) mod side;
mod stretch;
mod variants;

use std::time::{Duration, Instant};

use ecg_evidence::{Body, Bug, Case, Cause, Event, Evidence, Selection, Stage, TargetReport, Verdict};
use ecg_explore::{Generator, Index, family};
use ecg_lang::LangError;

use crate::budget::Budget;
use crate::worlds::{self, Worlds};
use crate::{Lab, LabError, archive, wording};
pub(crate) use again::judge_again;
use pair::Pair;
pub use runner::Runner;
use side::Side;

/// About what the project's runner takes to try guards on both sides.
const FOR_THE_RUNNER: Duration = Duration::from_secs(3);
/// Less than this is all spent on loading a module twice.
const SHORTEST_SHARE: Duration = Duration::from_secs(3);

/// About what a module needs for both of its searches to get anywhere.
const USEFUL_SHARE: Duration = Duration::from_secs(12);

pub struct Question<'a> {
    /// Nothing that is found there is stored unless it is gone since.
    pub before: &'a Lab<'a>,
    /// The code just after the fix, if that is not today's. Variants are then not looked for.
    pub after: Option<&'a Lab<'a>>,
    /// What people call the code before the fix.
    pub base: &'a str,
    pub label: Option<&'a str>,
    /// Code in the project's language whose calls are tried first.
    pub reproducer: Option<&'a str>,
    pub until: Option<Instant>,
}

#[derive(Default)]
pub struct Answer {
    /// The smallest first.
    pub proofs: Vec<Proof>,
    /// Bugs of today's code that lie near a proof, whatever their verdicts.
    pub variants: Vec<Evidence>,
    /// Cases that told the two sides apart and still prove nothing: the target, and why.
    pub dropped: Vec<(String, String)>,
    /// How many causes were found that break a rule on both sides.
    pub unfixed: usize,
    pub blocked: Vec<TargetReport>,
    /// How many modules could be loaded on both sides.
    pub compared: usize,
    /// Whether any call of the reproducer reached a target.
    pub has_read_reproducer: bool,
    pub cases: u64,
}

pub struct Proof {
    pub evidence: Evidence,
    pub runner: Runner,
    pub is_from_reproducer: bool,
}

struct Inquiry<'a> {
    lab: &'a Lab<'a>,
    question: &'a Question<'a>,
    old: Worlds<'a>,
    new: Worlds<'a>,
    after: Option<Worlds<'a>>,
    answer: Answer,
}

impl<'a> Lab<'a> {
    /// This lab holds today's code, and its store gets the packages.
    pub fn prove(&'a self, question: &'a Question<'a>, modules: &[Selection]) -> Result<Answer, LabError> {
        let (services, modules): (Vec<_>, Vec<_>) = modules.iter().cloned().partition(|it| self.is_service(&it.module));
        let reason = "`prove` does not apply to a service";
        let hint =
            "`ecg run` before the fix finds the bug, and after it marks the bug `fixed`; `ecg diff` compares the two";
        if modules.is_empty() && !services.is_empty() {
            return Err(LangError::Usage { message: reason.to_owned(), hint: Some(hint.to_owned()) }.into());
        }
        let (modules, start) = (&modules, |lab: &'a Lab<'a>| Worlds::start(lab, question.until));
        let (old, new, after) = (start(question.before)?, start(self)?, question.after.map(start).transpose()?);
        let mut inquiry = Inquiry { lab: self, question, old, new, after, answer: Answer::default() };
        // A reproducer that proves the fix says which fault is meant, and the label must not go to others.
        if question.reproducer.is_some() {
            inquiry.each(modules, false)?;
        }
        if inquiry.answer.proofs.is_empty() && (question.reproducer.is_none() || inquiry.answer.has_read_reproducer) {
            inquiry.answer = Answer { has_read_reproducer: inquiry.answer.has_read_reproducer, ..Answer::default() };
            inquiry.each(modules, true)?;
        }
        let mut answer = inquiry.answer;
        answer
            .blocked
            .extend(services.iter().map(|it| TargetReport::blocked(&it.module, reason, Some(hint.to_owned()))));
        answer.proofs.sort_by_key(|it| it.evidence.bug().map(|bug| (bug.rank, bug.case.weight())));
        Ok(answer)
    }
}

impl Inquiry<'_> {
    fn each(&mut self, modules: &[Selection], search: bool) -> Result<(), LabError> {
        let whole = Budget { until: self.question.until, stop: self.lab.stop };
        let whole = whole.less(FOR_THE_RUNNER.min(whole.left().unwrap_or_default() / 4));
        let size = |it: &Selection| (it.size as f64 + 1500.0).powf(0.7);
        (self.lab.events)(Event::Started { modules: modules.len() });
        for (at, selection) in modules.iter().enumerate() {
            // A proof takes depth, so the modules that there is no time for get no share.
            let room = whole.left().map_or(usize::MAX, |left| 1 + left.div_duration_f64(USEFUL_SHARE) as usize);
            let share =
                if search { size(selection) / modules[at..].iter().take(room).map(size).sum::<f64>() } else { 0.8 };
            let budget = whole.share(share).stretched(SHORTEST_SHARE, whole.until);
            let worked =
                if whole.lasts() { self.module(selection, search, budget) } else { Err(LangError::OutOfTime.into()) };
            match worked {
                Err(LabError::Lang(
                    error @ (LangError::Blocked { .. } | LangError::OutOfTime | LangError::Worker(_)),
                )) => {
                    let reason = if whole.is_stopped() { "it was interrupted".to_owned() } else { error.to_string() };
                    self.answer.blocked.push(TargetReport::blocked(&selection.module, reason, error.hint()));
                }
                worked => worked?,
            }
            if !search && self.answer.has_read_reproducer {
                break;
            }
        }
        Ok(())
    }

    fn module(&mut self, selection: &Selection, search: bool, budget: Budget) -> Result<(), LabError> {
        let Self { lab, question, .. } = *self;
        let stage = |stage| (lab.events)(Event::Stage { module: selection.module.clone(), stage });
        let on_the_old_side = |error: LangError| match error {
            LangError::Blocked { reason, hint } | LangError::Usage { message: reason, hint } => {
                LangError::Blocked { reason: format!("in {}, {reason}", question.base), hint }
            }
            error => error,
        };
        stage(Stage::Loading);
        let new = Side::load(&mut self.new, selection, question.reproducer, budget)?;
        let mut old = Side::load(&mut self.old, selection, question.reproducer, budget).map_err(on_the_old_side)?;
        if let Some(after) = &mut self.after {
            after.load(selection)?;
        }
        self.answer.compared += 1;
        // A call that hangs is recorded only where it ends.
        old.catalog.given.extend(new.catalog.given.iter().cloned());
        let (old_index, new_index) = (Index::new(&old.catalog), Index::new(&new.catalog));
        let (before, now) =
            (old.module(question.before, &old_index, selection), new.module(lab, &new_index, selection));
        let mut given: Vec<Case> = old.catalog.given.iter().filter(|case| old_index.knows(case)).cloned().collect();
        given.dedup();
        self.answer.has_read_reproducer |= !given.is_empty();

        let mut pair =
            Pair { before: &before, now: &now, old: &mut self.old, new: &mut self.new, after: &mut self.after };
        let (mut findings, mut standing) = (pair.findings(&given, true, budget)?, Vec::new());
        let of_reproducer: Vec<Cause> = findings.iter().map(|it| family(&it.breach.cause)).collect();
        let mut generator = Generator::new(&old_index, before.seed);
        if search {
            stage(Stage::Exploring);
            // The tests that came with a fix, and what was found before it, are the likeliest cases.
            let stored = lab.store.list_of(ecg_evidence::Kind::Bug)?.evidence;
            let known = stored.iter().filter_map(|it| Some(it.bug()?.case.clone()));
            let seeds: Vec<Case> = given.iter().cloned().chain(known).chain(new.catalog.examples.clone()).collect();
            let (earlier, learnt) = old.search(&before, pair.old, &seeds, budget.share(0.35))?;
            generator = learnt;
            // Only the new side has branches for the inputs that the fix singles out.
            let failing = earlier.findings.iter().map(|it| it.breach.case.clone());
            let seeds: Vec<Case> = failing.chain(given.iter().cloned()).chain(earlier.corpus.clone()).collect();
            let (later, _) = new.search(&now, pair.new, &seeds, budget.share(0.25))?;
            self.answer.cases += earlier.targets.iter().chain(&later.targets).map(|it| it.spent.cases).sum::<u64>();
            findings.extend(earlier.findings);
            findings.extend(pair.findings(&later.corpus, false, budget.share(0.2))?);
            findings.extend(stretch::stalling(&mut pair, &earlier.corpus, budget.share(0.3))?);
            standing = later.findings;
        }

        stage(Stage::Converging);
        let judged = pair.proofs(&mut generator, findings, budget.stretched(SHORTEST_SHARE, question.until))?;
        self.answer.unfixed += judged.unfixed;
        self.answer.dropped.extend(judged.dropped);
        let package = |(bug, agreed): (Bug, u32)| {
            let target = old.catalog.targets[old_index.target_of(&bug.case)?];
            let bug = Bug { label: question.label.map(str::to_owned), broke_in: Some(question.base.to_owned()), ..bug };
            let verdict = (Verdict::Fixed, format!("it breaks the rule in {}, and no longer does", question.base));
            let (id, summary) = (bug.cause.id_once_fixed(&before.world), wording::summary(&bug));
            let evidence = now.evidence(id, target, summary, verdict, Body::Bug(Box::new(bug)));
            Some(Evidence { steady_under: (0..agreed).map(worlds::conditions).collect(), ..evidence })
        };
        let mut packages: Vec<Evidence> = judged.proven.into_iter().filter_map(package).collect();
        packages.retain(|it| self.answer.proofs.iter().all(|proof| proof.evidence.id != it.id));
        let first = self.answer.proofs.len();
        for (mut evidence, runner) in runner::red_then_green(question.before, lab, packages)? {
            match &runner {
                Runner::Unfit(why) => {
                    self.answer.dropped.push((evidence.target.to_string(), why.clone()));
                    continue;
                }
                Runner::RedThenGreen => evidence.reason += "; its guard failed there, and passed with the fix",
                Runner::NotMeasured(_) => evidence.reason += "; its guard was not tried on the two sides",
            }
            // Its lines are those of the old source.
            let evidence = archive::record(lab.store, question.before.language, evidence)?;
            let is_from_reproducer = evidence.bug().is_some_and(|bug| of_reproducer.contains(&family(&bug.cause)));
            self.answer.proofs.push(Proof { evidence, runner, is_from_reproducer });
        }
        let proven: Vec<&Bug> = self.answer.proofs[first..].iter().filter_map(|it| it.evidence.bug()).collect();
        if self.after.is_none() && !proven.is_empty() {
            let budget = budget.stretched(SHORTEST_SHARE, question.until);
            self.answer.variants.extend(variants::missed(&new, &now, &mut self.new, &proven, standing, budget)?);
        }
        Ok(())
    }
}
