//! Tries new guards under the project's own runner, as if they were already written.

use ecg_evidence::Conditions;
use ecg_lang::testing::{brief, result};
use ecg_lang::{Build, Draft, DraftResult, LangError, Suite, SuitePlan, Test, TestResult};
use ecg_sandbox::Sandbox;

use super::{NodeSuite, marks};
use crate::{Layout, Runner};

fn name(runner: Runner) -> &'static str {
    match runner {
        Runner::Jest => "Jest",
        Runner::Vitest => "Vitest",
        Runner::Node => "node:test",
    }
}

/// One result for each draft, all of which are written for `runner`.
pub fn run_drafts(
    layout: &Layout,
    sandbox: &Sandbox,
    runner: Runner,
    drafts: &[(String, Draft)],
    support: &[(String, String)],
) -> Result<Vec<DraftResult>, LangError> {
    let paths: Vec<String> = drafts.iter().map(|(path, _)| path.clone()).collect();
    let texts = drafts.iter().map(|(path, draft)| (path.clone(), draft.text.clone()));
    let mut plan = SuitePlan {
        tests: paths.clone(),
        targets: Vec::new(),
        conditions: Conditions::baseline(),
        build: Build::Plain,
        overlay: support.iter().cloned().chain(texts).collect(),
    };
    let under = name(runner);
    let mut suite = NodeSuite::new(layout, sandbox, &plan, runner);
    suite.is_typed = true;
    let files = match suite.list(&paths)? {
        Ok(files) => files,
        Err(why) => {
            plan.overlay.clear();
            let Err(without) = NodeSuite::new(layout, sandbox, &plan, runner).list(&[])? else {
                return Ok(vec![
                    DraftResult::Harmful(format!("with it, {under} does not start: {}", brief(&why)));
                    paths.len()
                ]);
            };
            return Err(LangError::Usage {
                message: format!("{under} does not start in this project, even without guards: {}", brief(&without)),
                hint: Some(
                    "install the project's test dependencies and check that `npm test` works, or use `--runner node`"
                        .into(),
                ),
            });
        }
    };
    suite.collect(files, &paths)?;
    drafts.iter().map(|(path, draft)| suite.try_draft(path, draft)).collect()
}

impl NodeSuite<'_> {
    fn try_draft(&mut self, path: &str, draft: &Draft) -> Result<DraftResult, LangError> {
        let under = name(self.runner);
        if let Some((_, why)) = self.collection.broken.iter().find(|(id, _)| id == path) {
            return Ok(DraftResult::Unloadable(format!("{under} cannot load its test: {}", brief(why))));
        }
        if self.test_files.iter().all(|file| file.path != path) {
            return Ok(DraftResult::Unloadable(format!("the project's config keeps {under} from finding {path}")));
        }
        let definitions = self.files.source(self.layout, path).map(|it| marks::definitions(&it)).unwrap_or_default();
        let find = |test: &Test| {
            let own = || self.collection.tests.iter().zip(0..).filter(|(it, _)| it.location.path == path);
            let is_titled =
                |id: &str| id.strip_suffix(&test.name).is_some_and(|it| it.ends_with("::") || it.ends_with(" > "));
            // The rows of a table have titles of their own.
            let is_written = |id: &str, line: u32| {
                let title = definitions.iter().find(|it| *it.lines.start() == line).and_then(|it| it.title.as_deref());
                let groups = title.and_then(|title| test.name.strip_suffix(title));
                groups.is_some_and(|it| it.is_empty() || it.ends_with(" > ") && id.contains(it))
            };
            let by_title = own().filter(|(it, _)| is_titled(&it.id) && test.row.or(it.row) == it.row).last();
            by_title
                .or_else(|| own().filter(|(it, _)| it.row == test.row && is_written(&it.id, it.location.line)).last())
        };
        let found: Vec<Option<usize>> = draft.tests.iter().map(|test| find(test).map(|(_, at)| at)).collect();
        let mut order: Vec<usize> = found.iter().flatten().copied().collect();
        order.sort_unstable();
        order.dedup();
        let runs = self.run(&order)?;
        let judged = |(test, at): (&Test, Option<usize>)| {
            let Some(run) = at.and_then(|at| runs.get(order.binary_search(&at).ok()?)) else {
                return TestResult::Unfit(format!("{under} did not find its test"));
            };
            result(under, run, &test.ending)
        };
        Ok(DraftResult::Ran(draft.tests.iter().zip(found).map(judged).collect()))
    }
}
