//! A file as two versions of it are compared: without its formatting, comments and docs.

use std::collections::BTreeSet;

use ecg_evidence::{Probe, Value};

#[derive(Clone, Debug, Default)]
pub struct Outline {
    pub definitions: Vec<Definition>,
    /// The modules that it may import.
    pub imports: BTreeSet<String>,
}

/// A function that is inside no other, or a statement that runs on import.
#[derive(Clone, Debug, Default)]
pub struct Definition {
    /// With the classes around it. A statement goes by the name that it binds.
    pub name: String,
    pub is_function: bool,
    pub line: u32,
    pub last_line: u32,
    /// Equal for code that differs only in the names of its variables.
    pub digest: u64,
    pub statements: Vec<Statement>,
    /// The names and attributes that it uses.
    pub mentions: BTreeSet<String>,
}

/// A statement without those inside it.
#[derive(Clone, Debug, Default)]
pub struct Statement {
    pub line: u32,
    pub digest: u64,
    pub constants: Vec<Value>,
}

/// Where a file's probes are, by line.
#[derive(Clone, Debug, Default)]
pub struct ProbeMap {
    pub all: Vec<(u32, Probe)>,
    /// For each statement of a function, the last probe that every path to it has passed.
    pub leading: Vec<(u32, Probe)>,
}
