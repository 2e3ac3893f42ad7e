//! What vetting found.

use std::fmt;

use ecg_evidence::{Fate, Mutant};
use ecg_lang::TestEnd;
use serde::{Deserialize, Serialize};

use super::Standing;
use super::runs::Runs;

/// The first that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TestVerdict {
    Fails,
    Flaky,
    AssertsNothing,
    OverBound,
    Redundant,
    Keep,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: TestVerdict,
    pub cause: String,
    /// The conditions, tests or rewrites that the cause names.
    pub culprits: Vec<String>,
    /// The passing and the failing outcome.
    pub diff: Option<String>,
}

/// Why a test got no verdict.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Obstacle {
    pub reason: String,
    pub hint: Option<String>,
    /// The suite itself leaves the test out.
    pub skipped: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub tests: Vec<(String, Judgement)>,
    pub not_judged: Vec<(String, Obstacle)>,
    pub mutants: Mutation,
    pub funnel: Funnel,
    /// Why the work ended early.
    pub unfinished: Option<String>,
    #[serde(skip)]
    pub cached: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mutation {
    pub list: Vec<Tried>,
    /// With its start-up, and without the search for missing tests.
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tried {
    pub mutant: Mutant,
    /// None if it was not measured.
    pub fate: Option<Fate>,
    pub patch: Option<String>,
    pub killer: Option<String>,
    /// The pin that holds a case which kills it.
    pub evidence: Option<String>,
}

/// How many tests are left after each stage.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Funnel {
    pub candidates: usize,
    pub ran: usize,
    pub stable: usize,
    pub not_over_bound: usize,
    pub added_strength: usize,
    pub kept: usize,
}

impl TestVerdict {
    pub const ALL: [Self; 6] =
        [Self::Fails, Self::Flaky, Self::AssertsNothing, Self::OverBound, Self::Redundant, Self::Keep];

    /// A redundant test does no harm, and may check what no mutant stands for.
    pub fn fails_vetting(self) -> bool {
        self < Self::Redundant
    }
}

impl fmt::Display for TestVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["fails", "flaky", "asserts-nothing", "over-bound", "redundant", "keep"][*self as usize])
    }
}

impl Judgement {
    pub(super) fn new(verdict: TestVerdict, cause: impl Into<String>) -> Self {
        Self { verdict, cause: cause.into(), culprits: Vec::new(), diff: None }
    }

    pub(super) fn blaming(self, culprits: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { culprits: culprits.into_iter().map(|it| it.to_string()).collect(), ..self }
    }

    pub(super) fn showing(self, passing: &str, failing: &str, end: &TestEnd) -> Self {
        let failure = outcome(end).replace('\n', "\n+ ");
        Self { diff: Some(format!("- {passing}: passes\n+ {failing}: {failure}")), ..self }
    }
}

impl Obstacle {
    pub(super) fn new(reason: impl Into<String>, hint: Option<&str>) -> Self {
        Self { reason: reason.into(), hint: hint.map(str::to_owned), skipped: false }
    }
}

pub(super) fn outcome(end: &TestEnd) -> String {
    match end {
        TestEnd::Failed(message) => message.trim().to_owned(),
        TestEnd::Died(how) => format!("its process ended ({how})"),
        TestEnd::Hung => "it does not end".to_owned(),
        TestEnd::Passed | TestEnd::ExpectedFailure | TestEnd::Skipped(_) => "passes".to_owned(),
    }
}

impl Mutation {
    pub fn killed(&self) -> usize {
        self.list.iter().filter(|it| matches!(it.fate, Some(Fate::Killed))).count()
    }
}

impl Report {
    pub fn count(&self, verdict: TestVerdict) -> usize {
        self.tests.iter().filter(|(_, it)| it.verdict == verdict).count()
    }

    pub(super) fn fill(&mut self, runs: &Runs, standings: Vec<Standing>) {
        for (id, reason) in &runs.broken {
            let hint = "`--env` names an environment that has its imports; if it needs a variable, a file or a \
                        program, allow that under `sandbox` in ecg.ron";
            self.not_judged.push((id.clone(), Obstacle::new(format!("it cannot be collected: {reason}"), Some(hint))));
        }
        for (test, standing) in runs.tests.iter().zip(standings).filter(|(_, it)| it.is_subject) {
            let verdict = standing.judgement.as_ref().map(|it| it.verdict);
            let funnel = &mut self.funnel;
            funnel.candidates += 1;
            funnel.ran += usize::from(standing.is_steady || verdict.is_some_and(|it| it > TestVerdict::Fails));
            funnel.stable += usize::from(standing.is_steady);
            funnel.not_over_bound += usize::from(verdict.is_some_and(|it| !it.fails_vetting()));
            funnel.kept += usize::from(verdict == Some(TestVerdict::Keep));
            match (standing.judgement, standing.obstacle) {
                (Some(judgement), _) => self.tests.push((test.id.clone(), judgement)),
                (None, Some(obstacle)) => self.not_judged.push((test.id.clone(), obstacle)),
                (None, None) => {
                    let reason = self.unfinished.as_deref().unwrap_or("it was not measured");
                    self.not_judged.push((test.id.clone(), Obstacle::new(reason, None)));
                }
            }
            self.funnel.added_strength += usize::from(standing.adds_strength);
        }
    }
}
