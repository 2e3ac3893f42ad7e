//! Tries new guards under ExUnit, as if they were already written.

use std::collections::BTreeSet;

use ecg_evidence::Conditions;
use ecg_lang::testing::{brief, result};
use ecg_lang::{Build, Draft, DraftResult, LangError, Suite, SuitePlan, SuiteTest, Test, TestResult};
use ecg_sandbox::Sandbox;

use super::ExUnit;
use super::collect::WHOLE;
use crate::Layout;

const UNDER: &str = "ExUnit";
/// Compiling this many files takes longer than starting another VM.
const FEWEST_IN_VM: usize = 16;
const MOST_VMS: usize = 4;

/// One result for each draft.
pub fn run_drafts(
    layout: &Layout,
    sandbox: &Sandbox,
    drafts: &[(String, Draft)],
    support: &[(String, String)],
) -> Result<Vec<DraftResult>, LangError> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_VMS);
    let shares = drafts.chunks(drafts.len().div_ceil(cores).max(FEWEST_IN_VM));
    std::thread::scope(|scope| {
        let jobs: Vec<_> =
            shares.map(|share| scope.spawn(move || run_share(layout, sandbox, share, support))).collect();
        let done = jobs.into_iter().map(|job| job.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        Ok(done.collect::<Result<Vec<_>, LangError>>()?.concat())
    })
}

fn run_share(
    layout: &Layout,
    sandbox: &Sandbox,
    drafts: &[(String, Draft)],
    support: &[(String, String)],
) -> Result<Vec<DraftResult>, LangError> {
    let texts = drafts.iter().map(|(path, draft)| (path.clone(), draft.text.clone()));
    let plan = SuitePlan {
        tests: drafts.iter().map(|(path, _)| path.clone()).collect(),
        targets: Vec::new(),
        conditions: Conditions::baseline(),
        build: Build::Plain,
        overlay: support.iter().cloned().chain(texts).collect(),
    };
    let mut suite = ExUnit::new(layout, sandbox, &plan)?;
    suite.discover()?;
    if let Some((_, why)) = suite.collection.broken.iter().find(|(id, _)| id == WHOLE) {
        return Err(LangError::Usage {
            message: format!("{UNDER} does not start in this project: {}", brief(why)),
            hint: Some("check that `mix test` works without the network, a database and other programs".into()),
        });
    }
    drafts.iter().map(|(path, draft)| suite.try_draft(path, draft)).collect()
}

impl ExUnit<'_> {
    fn try_draft(&mut self, path: &str, draft: &Draft) -> Result<DraftResult, LangError> {
        if let Some((_, why)) = self.collection.broken.iter().find(|(id, _)| id == path) {
            return Ok(DraftResult::Unloadable(format!("{UNDER} cannot load its test: {}", brief(why))));
        }
        let all = self.collection.tests.iter().zip(0..).filter(|(it, _)| it.location.path == path);
        let own: Vec<(SuiteTest, usize)> = all.map(|(it, at)| (it.clone(), at)).collect();
        let warnings = self.files.iter().find(|it| it.path == path).map(|it| it.warnings.clone()).unwrap_or_default();
        let holds = |test: &SuiteTest, line: u32| (test.location.line..=test.last_line).contains(&line);
        let worded = |warning: &str| format!("its test compiles with a warning ({})", brief(warning));
        // Warnings that a person's own edits brought are not the draft's doing.
        let is_new = !self.layout.snapshot().root().join(path).exists();
        let stray = warnings.iter().find(|(line, _)| is_new && own.iter().all(|(it, _)| !holds(it, *line)));
        if let Some((_, warning)) = stray {
            return Ok(DraftResult::Unloadable(worded(warning)));
        }
        let find = |test: &Test| {
            let is_titled = |id: &str| id.split_once("::").is_some_and(|(_, title)| title == test.name);
            own.iter().rfind(|(it, _)| is_titled(&it.id))
        };
        let found: Vec<_> = draft.tests.iter().map(find).collect();
        let order = Vec::from_iter(BTreeSet::from_iter(found.iter().flatten().map(|(_, at)| *at)));
        let runs = self.run(&order)?;
        let judged = |(test, found): (&Test, Option<&(SuiteTest, usize)>)| {
            let Some((listed, Ok(at))) = found.map(|(listed, at)| (listed, order.binary_search(at))) else {
                return TestResult::Unfit(format!("{UNDER} did not find its test"));
            };
            match warnings.iter().find(|(line, _)| holds(listed, *line)) {
                Some((_, warning)) => TestResult::Unfit(worded(warning)),
                None => result(UNDER, &runs[at], &test.ending),
            }
        };
        Ok(DraftResult::Ran(draft.tests.iter().zip(found).map(judged).collect()))
    }
}
