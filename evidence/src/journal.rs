//! What happened, in order: one line of JSON for each record. Only a merge does more than append.

use std::collections::BTreeSet;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::{Kind, Symbol, Tally};

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "kebab-case")]
pub enum Record {
    /// Candidates for pins went through convergence.
    Converged {
        candidates: usize,
        ran: usize,
        stable: usize,
        kept: usize,
    },
    /// The users' rules that a run met. With `all`, the project has no others, but for those in the modules that
    /// were left to other shards.
    Rules {
        rules: Vec<Symbol>,
        all: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        left: Vec<String>,
    },
    /// A bug or a change stood at the end of a command.
    Found {
        id: String,
        kind: Kind,
        target: Symbol,
    },
    /// A whole suite was vetted against the whole project.
    Vetted {
        with_guards: bool,
        tests: usize,
        branches: Option<Tally>,
        mutants: Option<Tally>,
    },
    Reviewed {
        id: String,
        accepted: bool,
    },
    /// A decision was taken back.
    Unreviewed {
        id: String,
    },
    /// These packages have guards in the project.
    Guarded {
        ids: Vec<String>,
    },
    /// Packages whose guards failed, and those with a guard that is no longer as it was written.
    Checked {
        failed: Vec<String>,
        edited: Vec<String>,
    },
    /// The guards of these packages followed an intended change.
    Synced {
        ids: Vec<String>,
    },
    Retired {
        ids: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recorded {
    pub version: u32,
    /// Seconds since 1970.
    pub at: u64,
    #[serde(flatten)]
    pub record: Record,
}

/// The part of a second orders records of different journals, and tells apart those that say the same.
#[derive(Serialize, Deserialize)]
struct Timed<R> {
    #[serde(flatten)]
    recorded: R,
    nanos: Option<u32>,
}

#[derive(Deserialize)]
struct Second {
    at: u64,
}

#[derive(Debug, Default)]
pub struct Journal {
    pub records: Vec<Recorded>,
    /// Lines that a kill tore, or that a newer ecg wrote.
    pub unreadable: usize,
}

impl Record {
    pub(crate) fn line(self) -> serde_json::Result<String> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let recorded = Recorded { version: VERSION, at: now.as_secs(), record: self };
        serde_json::to_string(&Timed { recorded, nanos: Some(now.subsec_nanos()) }).map(|line| line + "\n")
    }
}

/// The lines that have a time, and those that are torn.
fn timed(journal: &str) -> (BTreeSet<(u64, u32, String)>, Vec<&str>) {
    let (mut whole, mut torn) = (BTreeSet::new(), Vec::new());
    for (place, line) in (0..).zip(journal.lines().map(str::trim).filter(|line| !line.is_empty())) {
        match (serde_json::from_str::<Timed<Second>>(line), line.strip_suffix('}')) {
            (Ok(Timed { recorded, nanos: Some(nanos) }), _) => _ = whole.insert((recorded.at, nanos, line.to_owned())),
            // A line of an older ecg keeps its place within its second.
            (Ok(Timed { recorded, .. }), Some(open)) => {
                whole.insert((recorded.at, place, format!("{open},\"nanos\":{place}}}")));
            }
            _ => torn.push(line),
        }
    }
    (whole, torn)
}

impl Journal {
    /// Both journals in order of time, how many of their records are new, and how many of their lines are torn.
    pub(crate) fn join(ours: &str, theirs: &str) -> (String, usize, usize) {
        let ((mut all, torn), (more, lost)) = (timed(ours), timed(theirs));
        let before = all.len();
        all.extend(more);
        let lines = torn.into_iter().chain(all.iter().map(|(_, _, line)| line.as_str()));
        (lines.flat_map(|line| [line, "\n"]).collect(), all.len() - before, lost.len())
    }

    pub(crate) fn parse(bytes: &[u8]) -> Self {
        let mut journal = Self::default();
        for line in bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
            match serde_json::from_slice::<Recorded>(line) {
                Ok(recorded) if recorded.version <= VERSION => journal.records.push(recorded),
                _ => journal.unreadable += 1,
            }
        }
        journal
    }
}
