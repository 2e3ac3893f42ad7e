//! Writing cases as code, and running that code under the project's own runner.

use ecg_evidence::{Body, Bug, Case, Change, Effect, Evidence, Observation, Pin, Review, Side, Value};
use ecg_sandbox::Sandbox;

use crate::LangError;

/// Cases as code for people to read.
pub trait Syntax {
    /// The language's name for a fenced block of Markdown.
    fn fence(&self) -> &'static str;

    /// A value as an expression, on one line. An observed object is shown by its views.
    fn value(&self, value: &Value) -> String;

    /// A case as statements, without imports, for the terminal.
    fn statements(&self, case: &Case, observation: &Observation) -> String;

    /// A bug as a whole program to paste, which fails as the bug does.
    fn reproduction(&self, bug: &Bug) -> String {
        self.program(&bug.case, &bug.observation)
    }

    /// A case as a whole program to paste.
    fn program(&self, case: &Case, observation: &Observation) -> String;

    /// A pin package as the tests that would be written.
    fn preview(&self, evidence: &Evidence) -> String;
}

/// Files of guards. Paths are relative to the project.
pub trait Guards {
    /// Writes new files for this runner, not for the one that the project seems to use.
    fn prefer(&self, runner: &str);

    /// The command that runs the guards which lie beside this file, from the project's folder.
    fn command(&self, path: &str) -> String;

    /// The file for a module's guards.
    fn path(&self, module: &str) -> String;

    /// The file, beside those guards, for rules or tests that were proposed. `mark` tells it from others.
    fn proposal_path(&self, _module: &str, _mark: &str, _states_rules: bool) -> Option<String> {
        None
    }

    /// Whether a file lies where guards go.
    fn holds(&self, path: &str) -> bool {
        std::path::Path::new(&self.path("any"))
            .parent()
            .is_some_and(|folder| std::path::Path::new(path).starts_with(folder))
    }

    /// Whether a guard was ever written to the file with this text, even if it was edited or deleted since.
    fn was_written(&self, text: &str, guard: &Guard) -> bool;

    /// Adds guards to a file's text, keeping what is there. `failing` leaves out the expected-failure marks.
    /// `Err` says why the file cannot be added to.
    fn draft(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String>;

    /// Lays out texts, each with its path, where that takes a formatter which must run in the sandbox.
    fn format(&self, _sandbox: &Sandbox, _files: Vec<(&str, &mut String)>) -> Result<(), LangError> {
        Ok(())
    }

    /// A file's text without these tests or rows, and without what only they needed. `Err` says why that cannot be.
    fn without(&self, path: &str, text: &str, tests: &[(String, Option<usize>)]) -> Result<String, String>;

    /// Runs the files' guards, and rewrites those that may follow the code. One result for each file.
    fn follow(&self, sandbox: &Sandbox, files: &[crate::Guarded]) -> Result<Vec<crate::Followed>, LangError>;

    /// The paths and texts of other files that the guards at `paths` need and `read` does not yet give.
    fn support(&self, paths: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)>;

    /// Likewise, the files that only some guards need, if these do.
    fn companions(&self, _guards: &[Guard], _read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        Vec::new()
    }

    /// One for each test in a file's text, and for each row of a table.
    fn fingerprints(&self, path: &str, text: &str) -> Vec<Fingerprint>;

    /// A digest of all that tells the runner which tests to run and how, with `overlay` in the place of files.
    fn settings(&self, overlay: &[(String, String)]) -> String;

    /// Whether the runner keeps this file's state from that of others, so that it can be tried without them.
    fn is_isolated(&self, _path: &str) -> bool {
        false
    }

    /// Runs the drafts' new tests as if they and `support` were in the project. One result for each draft.
    fn run(
        &self,
        sandbox: &Sandbox,
        drafts: &[(String, Draft)],
        support: &[(String, String)],
    ) -> Result<Vec<DraftResult>, LangError>;
}

/// One case to be written as a test, or as a row of one.
#[derive(Clone, Copy, Debug)]
pub struct Guard<'a> {
    pub evidence: &'a Evidence,
    pub claim: Claim<'a>,
    /// Whether it gives a warning, which must not fail it where warnings are errors.
    pub warns: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Claim<'a> {
    Bug(&'a Bug),
    /// With the side whose behaviour it asserts.
    Change(&'a Change, Side),
    Pin(&'a Pin),
}

/// The whole text of a file, and the new tests in it: one for each guard, in the guards' order.
#[derive(Clone, Debug)]
pub struct Draft {
    pub text: String,
    pub tests: Vec<Test>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Test {
    pub name: String,
    /// Its place in the table, if it is in one.
    pub row: Option<usize>,
    pub ending: TestEnding,
}

/// Digests of a test that are blind to its name, formatting, comments, variables and place in a table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fingerprint {
    /// As in a `Test`.
    pub name: String,
    pub row: Option<usize>,
    /// From its first decorator on.
    pub lines: std::ops::RangeInclusive<u32>,
    /// Of all of it but an expected-failure mark.
    pub whole: String,
    /// One for each thing that it asserts or calls. After a `~` comes that of whatever could excuse it.
    pub claims: Vec<String>,
    /// Its claims, and weaker ones that follow from them.
    pub implied: Vec<String>,
    /// Of that mark's terms, without its reason.
    pub expected_failure: Option<String>,
    /// Of what its file holds besides tests and imports.
    pub surroundings: String,
}

impl Fingerprint {
    /// Whether it makes this claim, or the same with no excuse.
    pub fn upholds(&self, claim: &str) -> bool {
        self.implied.iter().any(|it| it == claim || claim.split_once('~').is_some_and(|(bare, _)| it == bare))
    }
}

/// How a test must end to be promoted.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub enum TestEnding {
    Pass,
    ExpectedFailure,
    /// With the name of the error's class, where that is known.
    Failure(Option<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub enum DraftResult {
    /// One for each of its tests.
    Ran(Vec<TestResult>),
    /// The runner cannot load this file.
    Unloadable(String),
    /// With this file, the runner cannot load the project's other tests, or anything at all.
    Harmful(String),
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Deserialize)]
pub enum TestResult {
    AsExpected {
        warned: bool,
    },
    /// It ended otherwise, or did not run.
    Unfit(String),
}

impl<'a> Guard<'a> {
    /// One for a bug or a change, and one for each case of a pin package.
    pub fn all(evidence: &'a Evidence) -> Vec<Self> {
        let guard = |claim: Claim<'a>| Self {
            evidence,
            claim,
            warns: claim.observations().any(|seen| seen.effects.contains(&Effect::Warning)),
        };
        match &evidence.body {
            Body::Bug(bug) => vec![guard(Claim::Bug(bug))],
            Body::Change(change) => {
                let side = if evidence.review == Some(Review::Accepted) { Side::New } else { Side::Old };
                vec![guard(Claim::Change(change, side))]
            }
            Body::Pin(pins) => pins.cases.iter().map(|pin| guard(Claim::Pin(pin))).collect(),
        }
    }

    /// Tells a pin from the others of its package. A bug has none: a smaller case is still the same guard.
    pub fn mark(&self) -> Option<String> {
        let Claim::Pin(pin) = self.claim else { return None };
        let encoded = serde_json::to_vec(&pin.case).unwrap_or_default();
        Some(blake3::hash(&encoded).to_hex()[..5].to_owned())
    }
}

impl<'a> Claim<'a> {
    pub fn case(self) -> &'a Case {
        match self {
            Self::Bug(bug) => &bug.case,
            Self::Change(change, _) => &change.case,
            Self::Pin(pin) => &pin.case,
        }
    }

    pub fn observation(self) -> &'a Observation {
        match self {
            Self::Bug(bug) => &bug.observation,
            Self::Change(change, side) => change.observation(side),
            Self::Pin(pin) => &pin.observation,
        }
    }

    /// All that its guard is known to do: that of a change runs on either side.
    pub fn observations(self) -> impl Iterator<Item = &'a Observation> {
        let other = if let Self::Change(change, side) = self { Some(change.observation(side.other())) } else { None };
        std::iter::once(self.observation()).chain(other)
    }
}
