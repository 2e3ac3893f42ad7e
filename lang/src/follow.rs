//! Bringing guards that exist only as test code in line with what the project does today.

use std::collections::BTreeMap;

/// A file of guards, with what may be done to each of its tests. Any other test in it is a person's own.
#[derive(Clone, Debug, Default)]
pub struct Guarded {
    pub path: String,
    pub text: String,
    /// Those whose code counts as the project's.
    pub modules: Vec<String>,
    pub tests: BTreeMap<String, Liberty>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liberty {
    /// A person edited it.
    None,
    /// It states a rule, so it may lose its expected-failure mark but never expect something else.
    Unmark,
    Repin,
}

#[derive(Clone, Debug, Default)]
pub struct Followed {
    /// With every course taken. It has run.
    pub text: String,
    /// With nothing done but for the `Fixed` tests.
    pub only_fixed: String,
    /// For each test that did not end as it should. The empty name stands for the whole file.
    pub courses: BTreeMap<String, Course>,
    /// New tests, each with the test in whose table it was a row.
    pub split: BTreeMap<String, String>,
    /// The runner's id for each test and row of `text`, if that is new.
    pub ids: BTreeMap<(String, Option<usize>), String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Course {
    /// An expected failure passes, so its mark is removed.
    Fixed,
    Repinned,
    /// What it calls is no longer there, so it is removed.
    Gone(String),
    /// It still fails, and is left as it is for this reason.
    Left(String),
}
