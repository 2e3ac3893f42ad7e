//! Puts tests that someone else wrote through convergence. Each stage only adds to what is known, so the budget can
//! end anywhere, and what it did not reach is not judged.

mod binding;
mod cache;
mod obstacle;
mod order;
mod report;
mod runs;
mod spare;
mod steady;
mod strength;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ecg_evidence::Selection;
use ecg_lang::{LangError, SuiteTest};

use crate::{Lab, LabError};
pub use report::*;
use runs::Runs;

#[derive(Clone, Debug)]
pub struct Request {
    /// Paths or the runner's own ids. With none, the whole suite.
    pub tests: Vec<String>,
    pub targets: Vec<Selection>,
    /// Only the tests and the mutants on these lines of these files.
    pub changed: Option<BTreeMap<String, Vec<RangeInclusive<u32>>>>,
    /// Off when the tests can read something whose changes would go unseen.
    pub cached: bool,
}

/// What is known of one test.
#[derive(Clone, Debug, Default)]
struct Standing {
    /// Whether the report is about it. The others can still pollute, and kill.
    is_subject: bool,
    judgement: Option<Judgement>,
    obstacle: Option<Obstacle>,
    is_steady: bool,
    adds_strength: bool,
}

impl Standing {
    fn is_open(&self) -> bool {
        self.judgement.is_none() && self.obstacle.is_none()
    }
}

impl Request {
    fn touches(&self, path: &str, first: u32, last: u32) -> bool {
        let overlaps = |lines: &RangeInclusive<u32>| *lines.start() <= last && first <= *lines.end();
        self.changed.as_ref().is_none_or(|changed| changed.get(path).is_some_and(|lines| lines.iter().any(overlaps)))
    }
}

impl Lab<'_> {
    /// `say` hears what is being done.
    pub fn vet(&self, request: &Request, say: &dyn Fn(&'static str)) -> Result<Report, LabError> {
        let slot = request.cached.then(|| cache::Slot::of(self, request));
        if let Some(report) = slot.as_ref().and_then(|slot| slot.read(self)) {
            return Ok(report);
        }
        say("collecting the tests");
        let runs = Runs::start(self, request)?;
        let standing = |test: &SuiteTest| Standing {
            is_subject: request.touches(&test.location.path, test.location.line, test.last_line),
            ..Standing::default()
        };
        let mut standings: Vec<Standing> = runs.tests.iter().map(standing).collect();
        let mut report = Report::default();
        match stages(&runs, &mut standings, &mut report, say) {
            Ok(()) => {}
            Err(_) if runs.budget.is_stopped() => report.unfinished = Some("the run was interrupted".to_owned()),
            Err(LabError::Lang(LangError::OutOfTime)) => report.unfinished = Some(LangError::OutOfTime.to_string()),
            Err(LabError::Lang(error @ (LangError::Worker(_) | LangError::Blocked { .. }))) => {
                report.unfinished = Some(error.to_string());
            }
            Err(error) => return Err(error),
        }
        report.fill(&runs, standings);
        if let Some(slot) = slot.filter(|_| report.unfinished.is_none()) {
            slot.write(self, &report)?;
        }
        Ok(report)
    }
}

fn stages(
    runs: &Runs,
    standings: &mut [Standing],
    report: &mut Report,
    say: &dyn Fn(&'static str),
) -> Result<(), LabError> {
    say("running the tests in other worlds and orders");
    steady::judge(runs, standings)?;
    say("running the tests on rewritten source");
    binding::judge(runs, standings)?;
    say("running the tests on mutants");
    let survivors = strength::judge(runs, standings, &mut report.mutants)?;
    say("searching for the missing tests");
    strength::offer(runs, &survivors, &mut report.mutants)
}
