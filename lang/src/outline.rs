//! A file as two versions of it are compared: without its formatting, comments and docs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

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

/// A definition as it is read: a run of tokens, each in one of its statements.
#[derive(Default)]
pub struct Reading {
    statements: Vec<Statement>,
    open: usize,
    /// The statement, the token, and whether it is a variable.
    tokens: Vec<(usize, u64, bool)>,
}

fn digest(of: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    of.hash(&mut hasher);
    hasher.finish()
}

impl Reading {
    /// Opens a statement. `resume` takes what this returns.
    pub fn begin(&mut self, line: u32) -> usize {
        self.statements.push(Statement { line, ..Statement::default() });
        std::mem::replace(&mut self.open, self.statements.len() - 1)
    }

    pub fn resume(&mut self, outer: usize) {
        self.open = outer;
    }

    pub fn note(&mut self, token: impl Hash) {
        self.tokens.push((self.open, digest(token), false));
    }

    pub fn variable(&mut self, variable: impl Hash) {
        self.tokens.push((self.open, digest(variable), true));
    }

    pub fn constant(&mut self, constant: Value) {
        self.statements[self.open].constants.push(constant);
    }

    /// The digest of the whole, which is blind to what `locals` are called, and the statements.
    pub fn finish(mut self, locals: impl IntoIterator<Item = impl Hash>) -> (u64, Vec<Statement>) {
        let locals: HashSet<u64> = locals.into_iter().map(digest).collect();
        let (mut numbers, mut whole) = (HashMap::new(), 0);
        for (at, token, is_variable) in self.tokens {
            let next = numbers.len() as u64;
            let renamed =
                if is_variable && locals.contains(&token) { *numbers.entry(token).or_insert(next) } else { token };
            self.statements[at].digest = digest((self.statements[at].digest, token));
            whole = digest((whole, renamed));
        }
        (whole, self.statements)
    }
}
