//! What suites have in common: which tests are wanted, and whether a draft's test ended as it should.

use std::path::Path;
use std::time::Duration;

use ecg_evidence::Effect;
use ecg_sandbox::Snapshot;

use crate::{Collection, LangError, SuitePlan, TestEnd, TestEnding, TestResult, TestRun};

/// For one test.
pub const PATIENCE: Duration = Duration::from_secs(10);

/// Whether `name` is `wanted`, or lies inside it.
pub fn is_within(name: &str, wanted: &str) -> bool {
    let is_inside = |rest: &str| rest.is_empty() || ["/", "::", " > "].iter().any(|it| rest.starts_with(it));
    wanted == "." || name.strip_prefix(wanted).is_some_and(is_inside)
}

/// The wanted files, folders and ids, from the project's folder.
pub fn wanted(snapshot: &Snapshot, plan: &SuitePlan) -> Result<Vec<String>, LangError> {
    let spelled = |test: &String| {
        let (path, rest) = test.split_at(test.find("::").unwrap_or(test.len()));
        let relative = Path::new(path).strip_prefix(snapshot.project()).unwrap_or(Path::new(path));
        let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).filter(|part| part != ".").collect();
        let path = if parts.is_empty() { ".".to_owned() } else { parts.join("/") };
        if snapshot.root().join(&path).exists() || plan.overlay.iter().any(|(it, _)| is_within(it, &path)) {
            return Ok(format!("{path}{rest}"));
        }
        Err(LangError::Usage {
            message: format!("there is no `{path}` in the project"),
            hint: Some("name a test file, a folder or a test's id, from the project's folder".to_owned()),
        })
    };
    plan.tests.iter().map(spelled).collect()
}

/// Lists as broken what was wanted and names no test.
pub fn note_unmet(collection: &mut Collection, wanted: &[String]) {
    let is_met = |wanted: &&String| {
        collection.tests.iter().any(|test| is_within(&test.id, wanted))
            || collection.broken.iter().any(|(id, _)| is_within(id, wanted) || is_within(wanted, id))
    };
    let unmet = wanted.iter().filter(|it| !is_met(it)).map(|it| (it.clone(), "it names no test".to_owned()));
    let unmet: Vec<_> = unmet.collect();
    collection.broken.extend(unmet);
}

/// The start of an error, on one line.
pub fn brief(error: &str) -> String {
    let lines: Vec<&str> = error.lines().map(str::trim).filter(|line| !line.is_empty()).take(3).collect();
    lines.join(" ").chars().take(240).collect()
}

/// `under` is the runner's name.
pub fn result(under: &str, run: &TestRun, ending: &TestEnding) -> TestResult {
    match problem(under, run, ending) {
        Some(problem) => TestResult::Unfit(problem),
        None => TestResult::AsExpected { warned: run.effects.contains(&Effect::Warning) },
    }
}

/// Why a test did not end as it should, if it did not.
fn problem(under: &str, run: &TestRun, ending: &TestEnding) -> Option<String> {
    let passed = format!("its test passed under {under}, so it does not show what was found");
    match (&run.end, ending) {
        (TestEnd::Skipped(why), _) => Some(format!("its test was skipped ({})", brief(why))),
        (TestEnd::Hung, _) => Some(format!("its test took over {} s", PATIENCE.as_secs())),
        (TestEnd::Died(why), _) => Some(format!("its test ended the process ({})", brief(why))),
        (TestEnd::Passed, TestEnding::Pass | TestEnding::ExpectedFailure) => None,
        (TestEnd::ExpectedFailure, TestEnding::ExpectedFailure) => None,
        (TestEnd::Passed, TestEnding::Failure(_)) => Some(passed),
        (TestEnd::Failed(why), TestEnding::Failure(class)) if class.as_ref().is_none_or(|it| why.contains(it)) => None,
        (TestEnd::Failed(why), TestEnding::Failure(_)) => {
            Some(format!("its test failed under {under} in another way than the bug does ({})", brief(why)))
        }
        (TestEnd::Failed(why), TestEnding::ExpectedFailure) => {
            Some(format!("its test did not fail under {under} as the bug does ({})", brief(why)))
        }
        (TestEnd::Failed(why), TestEnding::Pass) => Some(format!("its test failed under {under} ({})", brief(why))),
        (TestEnd::ExpectedFailure, _) => Some(format!("its test failed under {under}")),
    }
}
