//! What a check found.

use std::fmt;

use ecg_evidence::{Location, Mutant, Symbol};
use serde::Serialize;

use crate::Retirement;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Check {
    /// One for each guard in the lock.
    pub results: Vec<Checked>,
    pub lapsed: Vec<Lapsed>,
    /// For review: those that the base does not have. Without a base, all.
    pub retired: Vec<Retirement>,
    /// One for each source file of which the policy asks a least mutation score.
    pub scores: Vec<Score>,
    /// How many mutants were run. The rest were skipped, because nothing that bears on them had changed.
    pub mutants_run: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Checked {
    /// As in the lock.
    pub test: String,
    pub evidence: String,
    pub target: Symbol,
    pub owner: Option<String>,
    /// Whether the policy calls its target's path critical.
    pub critical: bool,
    /// Where the test is now.
    pub location: Option<Location>,
    pub status: Status,
    /// Empty if it holds as it was written.
    pub cause: String,
    /// The faults that now get through.
    pub escapes: Vec<Mutant>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Holds,
    Fails,
    Deleted,
    /// Or marked as an expected failure.
    Skipped,
    Deselected,
    Weakened,
    /// It expects something else than it did.
    Altered,
    NotMeasured,
}

/// A recorded kill that is no longer asked for.
#[derive(Clone, Debug, Serialize)]
pub struct Lapsed {
    pub mutant: String,
    pub test: String,
    pub target: Symbol,
    pub cause: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Score {
    pub path: String,
    pub killed: usize,
    pub total: usize,
    /// From 0 to 1.
    pub least: f64,
    pub survivors: Vec<Mutant>,
}

impl Check {
    /// Whether a guard is broken, or a score too low.
    pub fn is_broken(&self) -> bool {
        self.results.iter().any(|it| it.status.is_broken()) || self.scores.iter().any(|it| !it.is_met())
    }
}

impl Status {
    pub fn is_broken(self) -> bool {
        !matches!(self, Self::Holds | Self::NotMeasured)
    }
}

impl Score {
    pub fn is_met(&self) -> bool {
        self.killed as f64 + 1e-9 >= self.least * self.total as f64
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
