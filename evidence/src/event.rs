//! The one event stream. The engine reports facts here, and each front end words them.

use serde::{Deserialize, Serialize};

use crate::{Evidence, MutantReport, Tally};

#[derive(Clone, Debug)]
pub enum Event {
    Started {
        modules: usize,
    },
    Stage {
        module: String,
        stage: Stage,
    },
    /// This many more search cases have run.
    Cases(u64),
    /// A search has reached this many of the module's branches. Several searches may share a module.
    Branches {
        module: String,
        reached: usize,
    },
    /// A package was stored. A bug is sent again when its verdict changes or its case gets smaller.
    Stored(Box<Evidence>),
    ModuleFinished(ModuleReport),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Loading,
    Exploring,
    Converging,
}

/// Where events go. It is called from every job's thread.
pub type Events<'a> = &'a (dyn Fn(Event) + Sync);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModuleReport {
    pub module: String,
    pub cases: u64,
    /// A module that could not be loaded has one blocked entry, under its own name.
    pub targets: Vec<TargetReport>,
    /// `None` means not measured.
    pub branches: Option<Tally>,
    pub mutants: Option<Tally>,
    pub fates: Vec<MutantReport>,
    /// Mutants left out of the score: in log calls, marked in the source, or excluded by the settings.
    pub mutants_left_out: u32,
    pub funnel: Funnel,
    /// From the start of the search to the first finding that is likely to stand.
    pub seconds_to_finding: Option<f64>,
    /// The ids of the bugs that it has met. Another module may hold the package.
    pub bugs: Vec<String>,
    /// Whether the search ran dry, and the budget cut no stage short.
    pub is_finished: bool,
    /// Whether this is the report of an earlier run, since which nothing has changed.
    pub was_left_alone: bool,
}

/// How many candidates for pins passed each stage of convergence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Funnel {
    pub candidates: usize,
    pub ran: usize,
    pub stable: usize,
    pub not_over_bound: usize,
    /// Stable, but never tried on rewritten source.
    pub not_rewritten: usize,
    pub added_strength: usize,
    pub kept: usize,
}

impl std::iter::Sum for Funnel {
    fn sum<I: Iterator<Item = Self>>(funnels: I) -> Self {
        funnels.fold(Self::default(), |a, b| Self {
            candidates: a.candidates + b.candidates,
            ran: a.ran + b.ran,
            stable: a.stable + b.stable,
            not_over_bound: a.not_over_bound + b.not_over_bound,
            not_rewritten: a.not_rewritten + b.not_rewritten,
            added_strength: a.added_strength + b.added_strength,
            kept: a.kept + b.kept,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TargetReport {
    pub target: String,
    pub status: Status,
    /// Why it is blocked, or why an explored target has no pin.
    pub reason: Option<String>,
    /// What would unblock it. It may hold lines of code.
    pub hint: Option<String>,
    pub cases: u64,
    pub branches: Option<Tally>,
    pub mutants: Option<Tally>,
    pub pins: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Explored,
    Blocked,
}

impl TargetReport {
    pub fn blocked(target: impl Into<String>, reason: impl Into<String>, hint: Option<String>) -> Self {
        let (target, reason) = (target.into(), Some(reason.into()));
        Self { target, status: Status::Blocked, reason, hint, cases: 0, branches: None, mutants: None, pins: 0 }
    }
}
