//! What happened, in order: one line of JSON for each record, only ever appended.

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
    /// The users' rules that a run met. With `all`, the project has no others.
    Rules {
        rules: Vec<Symbol>,
        all: bool,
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

#[derive(Debug, Default)]
pub struct Journal {
    pub records: Vec<Recorded>,
    /// Lines that a kill tore, or that a newer ecg wrote.
    pub unreadable: usize,
}

impl Record {
    pub(crate) fn line(self) -> serde_json::Result<String> {
        let at = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        serde_json::to_string(&Recorded { version: VERSION, at, record: self }).map(|line| line + "\n")
    }
}

impl Journal {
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
