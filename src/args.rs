//! The command line.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgGroup, Parser, Subcommand};
use ecg_evidence::Kind;
use ecg_sandbox::Choice;

const EXIT_STATUS: &str = "\
Exit status:
  0  nothing to report
  1  a confirmed bug or change, a test that fails vetting, or a broken guard
  2  wrong usage or settings, or nothing to run
  3  ecg could not do its job";

const LONGEST_BUDGET: Duration = Duration::from_secs(365 * 86_400);

/// Finds bugs in real code and leaves tests worth keeping.
#[derive(Parser)]
#[command(name = "ecg", version, after_help = EXIT_STATUS, max_term_width = 100)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Shared options")]
pub struct Flags {
    /// The project [default: the current folder]
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub project: Option<PathBuf>,
    /// The project's virtual environment [default: found by itself]
    #[arg(long, global = true, value_name = "DIR")]
    pub env: Option<PathBuf>,
    /// What confines the project's code
    #[arg(long, global = true, default_value = "auto", value_name = "KIND")]
    #[arg(value_parser = PossibleValuesParser::new(["auto", "docker", "local"]).try_map(|name| name.parse::<Choice>()))]
    pub sandbox: Choice,
    /// The seed of the search
    #[arg(long, global = true, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// Workers at a time [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// The most wall time for the whole command, such as 90s or 5m [default for run, explore and diff: 30s]
    #[arg(long, global = true, value_name = "TIME", value_parser = budget)]
    pub budget: Option<Duration>,
    /// Exactly this many search cases for each target, in place of a budget
    #[arg(long, global = true, value_name = "N")]
    pub cases: Option<NonZeroU64>,
    /// For run, explore and diff: take only the Kth of N parts of the targets, and join them with `ecg merge`
    #[arg(long, global = true, value_name = "K/N")]
    pub shard: Option<crate::shard::Shard>,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Run on behalf of `ecg mcp` or `ecg serve`
    #[arg(long, global = true, hide = true)]
    pub served: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Explore, then converge: find bugs and pin what the code does
    Run {
        #[command(flatten)]
        named: Targets,
        #[command(flatten)]
        model: crate::model::ModelFlags,
    },
    /// Search only, and leave the evidence pending
    Explore(Targets),
    /// Try to refute evidence, and give it a verdict
    Converge {
        /// The packages [default: those that are pending, or whose code has changed]
        #[arg(value_name = "ID")]
        ids: Vec<String>,
    },
    /// Find the case that a fix fixed, and the variants that it missed
    Prove(crate::commands::prove::Prove),
    /// Find what behaves differently than in a revision, another environment or before an upgrade
    Diff(Diff),
    /// Put existing tests through convergence, and give each a verdict
    Vet(Vet),
    /// List evidence, the most believable first
    List {
        /// Also what is suspect, expected, flaky, rejected or fixed
        #[arg(long)]
        all: bool,
    },
    /// Print a package's hypothesis and how to reproduce it
    Show(Id),
    /// Run a package's cases again, on the code as it is now
    Replay(Id),
    /// Record that a package is right
    Accept(Id),
    /// Record that a package is wrong, so that it is neither reported nor promoted
    Reject {
        #[command(flatten)]
        id: Id,
        /// The reason, for whoever reads it later
        #[arg(long, value_name = "TEXT", value_parser = reason)]
        why: String,
    },
    /// Decide on one package after another, each with one key
    Review,
    /// Write a package as one file for `ecg merge`, or as a bug report
    Export(crate::commands::export::Export),
    /// Review, run and promote in a browser. The first line of output is the address
    Serve {
        /// The port on 127.0.0.1; 0 picks a free one [default: 7340, or a free one]
        #[arg(long, value_name = "N")]
        port: Option<u16>,
    },
    /// Take in evidence that was gathered elsewhere
    Merge {
        /// A file from `ecg export` or a package's folder; or, of your own runs, a .ecg folder or its project
        #[arg(value_name = "PATH", required = true)]
        paths: Vec<PathBuf>,
    },
    /// Write evidence as plain tests, in tests/guard/
    Promote(Promote),
    /// Defend the guards that were promoted
    #[command(subcommand)]
    Guard(Guard),
    /// Put a regression into a throw-away copy, and see which guards turn red
    Inject(crate::commands::inject::Inject),
    /// Show whether the process pays, from what earlier commands recorded
    Report {
        /// Add the report as Markdown to the end of this file
        #[arg(long, value_name = "FILE")]
        markdown: Option<PathBuf>,
        /// Write the queue, each package, the source and the figures as one read-only page
        #[arg(long, value_name = "FILE")]
        html: Option<PathBuf>,
    },
    /// Write an ecg.ron that explains each setting
    Init {
        /// Write a GitHub workflow in its place
        #[arg(long)]
        ci: bool,
        /// Write the MCP entry and a guide for agents in its place
        #[arg(long, conflicts_with = "ci")]
        agent: bool,
        /// Write a Kubernetes Job that runs in shards in its place
        #[arg(long, conflicts_with_all = ["ci", "agent"])]
        kubernetes: bool,
    },
    /// Serve an agent over stdio: it proposes, and ecg judges
    Mcp(crate::mcp::Options),
    /// Check the settings, the runtime and each sandbox
    Doctor,
    /// Remove caches and what dead runs left behind, but no evidence
    Clean,
    /// Print a script that completes commands and flags in a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn targets(&self) -> Vec<String> {
        match self {
            Self::Run { named, .. } | Self::Explore(named) => named.targets.clone(),
            Self::Diff(asked) => asked.targets.clone(),
            Self::Vet(asked) => asked.tests.clone(),
            _ => Vec::new(),
        }
    }
}

#[derive(Subcommand)]
pub enum Guard {
    /// Check that the guards pass, and still kill what they killed
    Check(GuardCheck),
    /// Have the guards follow intended changes: fixed bugs, changed pins and targets that are gone
    Sync {
        /// Take every changed pin and retire the guards whose target is gone, without asking
        #[arg(long)]
        accept: bool,
    },
    /// Remove guards for good, and record who did and why
    Retire {
        /// An evidence id, or a test's id
        id: String,
        /// The reason, for whoever reviews it
        #[arg(long, value_name = "TEXT")]
        why: String,
    },
}

#[derive(clap::Args)]
pub struct GuardCheck {
    /// Take the lock and the policy from this git revision, so that editing them hides nothing
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    #[command(flatten)]
    pub outputs: crate::ci::Outputs,
}

#[derive(clap::Args)]
pub struct Targets {
    /// A path, a module, a package or module:symbol [default: the whole project]
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    /// Start from the recorded calls in this folder's .jsonl files
    #[arg(long, value_name = "DIR")]
    pub corpus: Option<PathBuf>,
    /// Also explore the modules that are unchanged and have given all their news
    #[arg(long)]
    pub again: bool,
    #[command(flatten)]
    pub outputs: crate::ci::Outputs,
}

#[derive(clap::Args)]
pub struct Diff {
    /// A path, a module, a package or module:symbol [default: what changed, or the whole project]
    #[arg(value_name = "TARGET")]
    pub targets: Vec<String>,
    #[command(flatten)]
    pub against: crate::base::Against,
    #[command(flatten)]
    pub outputs: crate::ci::Outputs,
}

#[derive(clap::Args)]
pub struct Vet {
    /// A path or one of the runner's own ids [default: the whole suite]
    #[arg(value_name = "TESTS")]
    pub tests: Vec<String>,
    /// The code under test; may be repeated [default: the whole project]
    #[arg(long, value_name = "TARGET")]
    pub target: Vec<String>,
    /// Only the tests and the lines that differ from this git revision
    #[arg(long, value_name = "REV")]
    pub base: Option<String>,
    /// Only the project's own tests, to measure them as they are without guards
    #[arg(long, conflicts_with = "tests")]
    pub without_guards: bool,
    #[command(flatten)]
    pub outputs: crate::ci::Outputs,
}

#[derive(clap::Args)]
pub struct Id {
    /// A package's id, or any start of it that is unique
    pub id: String,
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").required(true).args(["ids", "all"]))]
pub struct Promote {
    /// The packages
    #[arg(value_name = "ID")]
    pub ids: Vec<String>,
    /// Every confirmed or accepted package
    #[arg(long)]
    pub all: bool,
    /// Only packages of this kind
    #[arg(long, value_name = "KIND")]
    #[arg(value_parser = PossibleValuesParser::new(["bug", "change", "pin"]).map(kind))]
    pub kind: Option<Kind>,
    /// Leave out the expected-failure mark, so that an open bug's guard fails
    #[arg(long)]
    pub failing: bool,
    /// The test runner to write new files for [default: the project's own]
    #[arg(long, value_parser = ["pytest", "unittest", "jest", "vitest", "node", "exunit"])]
    pub runner: Option<String>,
    /// Write a patch for `git apply`, and change no test file
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,
}

pub fn budget(text: &str) -> Result<Duration, String> {
    match humantime::parse_duration(text) {
        Ok(Duration::ZERO) => Err("it leaves no time to run".to_owned()),
        Ok(budget) => Ok(budget.min(LONGEST_BUDGET)),
        Err(_) => Err("give a number with its unit, such as 30s, 5m or 1h".to_owned()),
    }
}

pub fn reason(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("say in a few words why it is wrong") } else { Ok(text.to_owned()) }
}

fn kind(name: String) -> Kind {
    match name.as_str() {
        "bug" => Kind::Bug,
        "change" => Kind::Change,
        _ => Kind::Pin,
    }
}
