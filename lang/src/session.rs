//! A warm worker, as the engine sees it: load a module, run cases, hear what happened.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ecg_evidence::{Case, Catalog, Effect, Location, Mutant, Observation, Probe, Selection};
use serde::Deserialize;

use crate::{LangError, Played, Snippet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    /// With probes, fuel and switchable mutants.
    Instrumented,
    /// The source as the user wrote it.
    Plain,
}

pub trait Session: Send {
    /// From then on, waiting for the worker ends in `OutOfTime`.
    fn give_up_at(&mut self, until: Option<Instant>);

    /// Texts that take the place of files, by their path in a `Location`. For a plain build, before `load`.
    fn overlay(&mut self, files: Vec<(String, String)>);

    /// Imports a module, in place of the one before. A module that cannot be imported is `Blocked`.
    fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError>;

    /// Code in the project's language, whose calls later catalogs hold as `given`.
    fn suggest(&mut self, code: Option<&str>);

    /// The loaded module's targets. Recording real calls may take up to `patience`; none skips it.
    fn catalog(&mut self, patience: Option<Duration>) -> Result<Catalog, LangError>;

    /// The loaded module's public names. Those in `sought` are looked for even if it does not list them.
    fn offers(&mut self, sought: &[&str]) -> Result<Vec<crate::Offer>, LangError>;

    /// Runs code from freshly imported state.
    fn snippet(&mut self, snippet: &Snippet) -> Result<Played, LangError>;

    /// Starts a fast pass from freshly imported state, in which `known` probes are no news.
    fn begin(&mut self, known: &Reached);

    /// The fast pass. State is shared with the cases since `begin`.
    fn sweep(&mut self, cases: &[Case]) -> Result<Sweep, LangError>;

    /// Runs cases in the state of the fast pass, with probes and hints.
    fn trace(&mut self, cases: &[&Case]) -> Result<Vec<Observation>, LangError>;

    /// Runs cases from freshly imported state.
    fn observe(&mut self, cases: &[&Case], run: Run) -> Result<Vec<Observation>, LangError>;

    /// Runs cases one after another from freshly imported state, and keeps only a digest of each.
    fn digest(&mut self, cases: &[&Case]) -> Result<Vec<Digest>, LangError>;

    /// Like `digest`, but equal for two versions of the code that behave alike, and with only the `watched` probes.
    /// A case that does not end has the digest 0. Such cases end the batch early.
    fn glance(&mut self, cases: &[&Case], watched: &[Probe]) -> Result<Vec<Digest>, LangError>;

    /// Runs cases under a mutant. Returns those whose digest is not the one given, by index.
    fn differ(
        &mut self,
        mutant: &Mutant,
        cases: &[(&Case, u32)],
        trial: Trial,
    ) -> Result<Vec<(usize, Observation)>, LangError>;

    /// The functions of a loaded file, with their probes and mutants.
    fn functions(&mut self, path: &str) -> Vec<Function>;
}

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    /// The module's own file, as in a `Location`.
    pub path: Option<String>,
    /// What the project's own code did on import.
    pub effects: Vec<Effect>,
    /// The probes that importing reached.
    pub probes: Vec<Probe>,
    pub dependencies: BTreeMap<String, String>,
}

/// Probes reached by a case that returned, and those reached only by one that failed. They are kept apart so
/// that an invalid input cannot use up the news of a valid one.
#[derive(Clone, Debug, Default)]
pub struct Reached {
    pub returning: Vec<Probe>,
    pub failing: Vec<Probe>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Sweep {
    /// How many ran. A batch ends early when cases prove costly, so that the search can learn from that.
    pub ran: usize,
    /// Cases that hit a probe first, or returned a new kind of result.
    pub news: Vec<usize>,
    /// Each case that did not return, with a key for the way and the place in which it failed.
    pub failed: Vec<(usize, u32)>,
    /// Those among them that used up their fuel, stack or memory.
    pub costly: Vec<usize>,
    /// Cases that returned an iterator which went on past the items that are taken.
    pub long: Vec<usize>,
    /// The case that killed its process, or passed its deadline.
    pub died: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct Trial {
    pub switch: Switch,
    /// Stop after this many differences.
    pub most: usize,
    /// Whether to observe each in full, or only name it.
    pub observe: bool,
}

/// How clean the state is that a mutant is switched on in, from the cheapest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// After other mutants. A difference is checked against the original, but a cache can hide one.
    Shared,
    Fresh,
    /// Before the import, for a mutant that acts there.
    Import,
}

#[derive(Clone, Copy, Debug)]
pub struct Run {
    /// Whether each case gets fresh state of its own, or they follow one another.
    pub apart: bool,
    /// Whether objects are observed by their class alone, which is enough to judge a case.
    pub outline: bool,
    /// In multiples of the fast pass's fuel.
    pub fuel: u32,
    pub deadline: Duration,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Digest {
    /// Equal for observations that support the same facts.
    pub digest: u32,
    pub ending: Ending,
    pub probes: Vec<Probe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Ending {
    Returned,
    /// An error from a statement whose purpose is to raise it.
    Refused,
    /// Any other error from the last step.
    Raised,
    /// An error from an earlier step, a blocked side effect, randomness, or no end at all.
    Failed,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub location: Location,
    pub last_line: u32,
    /// The probe at its entry.
    pub entry: Probe,
    /// One probe for each way out of a decision.
    pub branches: Vec<Probe>,
    pub mutants: Vec<Mutant>,
    /// Mutants in log calls and on marked lines, which are not offered.
    pub left_out: u32,
}

impl Run {
    pub const TOGETHER: Self = Self { apart: false, outline: false, fuel: 1, deadline: Duration::from_millis(250) };
    pub const OUTLINE: Self = Self { outline: true, ..Self::TOGETHER };
    pub const APART: Self = Self { apart: true, ..Self::TOGETHER };
}
