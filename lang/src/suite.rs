//! Tests that someone else wrote, held warm in a worker: collect them once, then run them in any order.

use std::time::{Duration, Instant};

use ecg_evidence::{Conditions, Effect, Location, Mutant, Probe, Selection};
use serde::Deserialize;

use crate::{Build, Function, LangError};

/// The world in which a suite is collected.
#[derive(Clone, Debug)]
pub struct SuitePlan {
    /// Paths or the runner's own ids. With none, whatever the runner collects by itself.
    pub tests: Vec<String>,
    /// The code under test. In an instrumented build its files get probes, fuel and mutants.
    pub targets: Vec<Selection>,
    pub conditions: Conditions,
    pub build: Build,
    /// Texts that take the place of files, by their path in a `Location`.
    pub overlay: Vec<(String, String)>,
}

/// Tests are named by their index in `Collection::tests`.
pub trait Suite: Send {
    /// From then on, waiting for the worker ends in `OutOfTime`.
    fn give_up_at(&mut self, until: Option<Instant>);

    /// How long one test may take in `run` before it counts as hung. At first, 10 seconds.
    fn wait_at_most(&mut self, patience: Duration);

    fn collection(&self) -> &Collection;

    /// Runs tests one after another, with their fixtures, from the state that collecting left. One result for each:
    /// after a test that hangs or ends its process, the rest go on from that state again.
    fn run(&mut self, order: &[usize]) -> Result<Vec<TestRun>, LangError>;

    /// The functions of the targets' files, with their probes and mutants. Empty in a plain build.
    fn functions(&mut self) -> Vec<Function>;

    /// For each attack, the tests that fail, hang or die under its mutant: at most `most`, in the order given.
    /// The tests must have passed in `run`, which also sets the fuel and time that each may take. Where a
    /// result is kept for later tests, another test that passed may be named too.
    fn kill(&mut self, attacks: &[Attack], most: usize) -> Result<Vec<Vec<usize>>, LangError>;
}

#[derive(Clone, Copy, Debug)]
pub struct Attack<'a> {
    pub mutant: &'a Mutant,
    pub tests: &'a [usize],
}

#[derive(Clone, Debug, Default)]
pub struct Collection {
    /// In the suite's own order.
    pub tests: Vec<SuiteTest>,
    /// What could not be collected, by the runner's id, with the reason.
    pub broken: Vec<(String, String)>,
    /// The probes that collecting reached. Their mutants act on import, and can meet any test.
    pub probes: Vec<Probe>,
}

#[derive(Clone, Debug)]
pub struct SuiteTest {
    /// The runner's own.
    pub id: String,
    /// Of its first decorator, or its head.
    pub location: Location,
    pub last_line: u32,
    /// Its place in its function's table, if it is in one.
    pub row: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct TestRun {
    pub end: TestEnd,
    /// Sorted. With those of its fixtures, even if an earlier test set them up. Empty in a plain build.
    pub probes: Vec<Probe>,
    pub effects: Vec<Effect>,
    /// Whether an assertion that could fail ran, in the test or a helper, or an error or a warning was awaited.
    /// Known only in an instrumented build.
    pub asserted: bool,
    pub took: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub enum TestEnd {
    Passed,
    /// It is marked as failing, and did.
    ExpectedFailure,
    Skipped(String),
    /// In the test or a fixture. A strict expected failure that passes is one too.
    Failed(String),
    Hung,
    Died(String),
}

impl TestEnd {
    /// Whether it would turn CI red.
    pub fn is_red(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Hung | Self::Died(_))
    }
}
