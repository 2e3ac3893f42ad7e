//! Injecting a regression: the guards run in two worlds that differ in one edit.

mod edit;
mod lineup;

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use ecg_evidence::{Conditions, Location, Selection};
use ecg_lang::{Build, LangError, Language, Suite, SuitePlan, TestEnd};
use ecg_sandbox::Sandbox;
use serde::{Deserialize, Serialize};

use crate::joined;
pub use edit::{Edit, source_paths};
pub use lineup::Lineup;

/// With the edit, a guard hangs if it takes both this long and so many times as long as without it.
const PATIENCE: Duration = Duration::from_secs(2);
const SLOWDOWN: u32 = 10;
/// Guards that run together. An edit that hangs one often hangs many, so no batch follows a hang.
const BATCH: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Injection {
    pub result: Catch,
    /// Why the edit does not load. Otherwise empty.
    pub reason: String,
    pub location: Location,
    pub diff: String,
    /// If not, the guards are those that promotion would write.
    pub promoted: bool,
    /// In the order of `Turn`.
    pub guards: Vec<Tried>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Catch {
    Caught,
    Missed,
    DoesNotLoad,
    /// No guard is green without the edit.
    NotMeasured,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    /// The runner's own id of a test, or of a file that it could not collect.
    pub test: String,
    pub evidence: Option<String>,
    pub status: Turn,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Turn {
    TurnedRed,
    AlreadyRed,
    NotRun,
    Green,
}

impl Injection {
    pub fn with(&self, status: Turn) -> impl Iterator<Item = &Tried> {
        self.guards.iter().filter(move |it| it.status == status)
    }
}

impl Turn {
    pub fn words(self) -> &'static str {
        match self {
            Self::TurnedRed => "turned red",
            Self::AlreadyRed => "red without the edit",
            Self::NotRun => "not run",
            Self::Green => "stayed green",
        }
    }
}

pub fn inject(
    language: &dyn Language,
    sandbox: &Sandbox,
    edit: &Edit,
    lineup: &Lineup,
) -> Result<Injection, LangError> {
    let edited = vec![(edit.path.clone(), edit.after.clone())];
    let open = |more: &[(String, String)]| {
        let (tests, overlay) = (lineup.paths.clone(), [&lineup.drafts[..], more].concat());
        let conditions = Conditions::baseline();
        language.suite(sandbox, &SuitePlan { tests, targets: Vec::new(), conditions, build: Build::Plain, overlay })
    };
    let (before, after, refusal) = thread::scope(|scope| {
        let refusal = scope.spawn(|| match load_error(language, sandbox, &edit.path, edited.clone())? {
            Some(_) if load_error(language, sandbox, &edit.path, Vec::new())?.is_some() => Ok(None),
            refusal => Ok::<_, LangError>(refusal),
        });
        let after = scope.spawn(|| open(&edited));
        (open(&[]), joined(after), joined(refusal))
    });
    let (mut before, location) = (before?, Location { path: edit.path.clone(), line: edit.line() });
    let injection = |result, reason, guards| {
        Ok(Injection { result, reason, location, diff: edit.diff(), promoted: lineup.drafts.is_empty(), guards })
    };
    if let Some(reason) = refusal? {
        return injection(Catch::DoesNotLoad, reason, Vec::new());
    }
    let (mut after, broken) = (after?, before.collection().broken.clone());
    if let Some((_, reason)) = after.collection().broken.iter().find(|(id, _)| broken.iter().all(|it| it.0 != *id)) {
        return injection(Catch::DoesNotLoad, reason.clone(), Vec::new());
    }
    let unloadable = broken.into_iter().map(|(id, why)| (id, Turn::AlreadyRed, why));
    let tried = |(test, status, cause)| Tried { evidence: lineup.evidence.get(&test).cloned(), test, status, cause };
    let mut guards: Vec<Tried> = compare(&mut *before, &mut *after)?.into_iter().chain(unloadable).map(tried).collect();
    guards.sort_by_key(|it| it.status);
    let any = |status| guards.iter().any(|it| it.status == status);
    let result = match (any(Turn::TurnedRed), any(Turn::Green)) {
        (true, _) => Catch::Caught,
        (_, true) => Catch::Missed,
        _ => Catch::NotMeasured,
    };
    injection(result, String::new(), guards)
}

/// A batch runs without the edit only if something in it is red with it.
fn compare(before: &mut dyn Suite, after: &mut dyn Suite) -> Result<Vec<(String, Turn, String)>, LangError> {
    let places: BTreeMap<String, usize> = after.collection().tests.iter().map(|it| it.id.clone()).zip(0..).collect();
    let ids: Vec<String> = before.collection().tests.iter().map(|it| it.id.clone()).collect();
    let pairs: Vec<_> = ids.iter().enumerate().filter_map(|(at, id)| Some((at, *places.get(id)?))).collect();
    let mut turns: Vec<_> = ids.into_iter().map(|id| (id, Turn::NotRun, String::new())).collect();
    for batch in pairs.chunks(BATCH) {
        let (old, new): (Vec<usize>, Vec<usize>) = batch.iter().copied().unzip();
        after.wait_at_most(PATIENCE);
        let runs = after.run(&new)?;
        let mut originals =
            if runs.iter().any(|it| it.end.is_red()) { before.run(&old)? } else { Vec::new() }.into_iter();
        let mut hangs = false;
        for (&(old, new), run) in batch.iter().zip(runs) {
            let (status, end) = match (run.end, originals.next()) {
                (end, Some(original)) if end.is_red() && original.end.is_red() => (Turn::AlreadyRed, original.end),
                (TestEnd::Hung, Some(original)) if SLOWDOWN * original.took > PATIENCE => {
                    after.wait_at_most(SLOWDOWN * original.took);
                    turn(after.run(&[new])?.pop().map_or(TestEnd::Hung, |it| it.end))
                }
                (end, _) => turn(end),
            };
            hangs |= status == Turn::TurnedRed && end == TestEnd::Hung;
            (turns[old].1, turns[old].2) = (status, cause(&end));
        }
        if hangs {
            break;
        }
    }
    Ok(turns)
}

fn turn(end: TestEnd) -> (Turn, TestEnd) {
    match end {
        TestEnd::Skipped(_) => (Turn::NotRun, end),
        _ => (if end.is_red() { Turn::TurnedRed } else { Turn::Green }, end),
    }
}

/// Why the module in a file cannot be imported. The guards alone would not tell: they may import it late, or never.
fn load_error(
    language: &dyn Language,
    sandbox: &Sandbox,
    path: &str,
    overlay: Vec<(String, String)>,
) -> Result<Option<String>, LangError> {
    let mut files = language.project().files("").into_iter();
    let Some(file) = files.find(|it| it.path == path && language.services(&it.module).is_none()) else {
        return Ok(None);
    };
    let mut session = language.start(sandbox, &Conditions::baseline(), Build::Plain)?;
    session.overlay(overlay);
    match session.load(&Selection::module(&file.module)) {
        Err(LangError::Blocked { reason, .. }) => Ok(Some(reason)),
        loaded => loaded.map(|_| None),
    }
}

fn cause(end: &TestEnd) -> String {
    match end {
        TestEnd::Passed | TestEnd::ExpectedFailure => String::new(),
        TestEnd::Skipped(why) | TestEnd::Failed(why) => why.clone(),
        TestEnd::Hung => "it does not finish".to_owned(),
        TestEnd::Died(how) => format!("its process ended: {how}"),
    }
}
