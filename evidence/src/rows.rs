//! What a case left in the database, and the models whose rows it can create.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Access, Expect, Fact, Name, Step, Subject, Symbol, Value};

/// The module of the signatures that only serve to fill the database, or to reach what is in it.
pub const ROWS: &str = "rows";
/// A column heavier than this is not asserted.
const HEAVIEST_COLUMN: u64 = 700;

/// The rows of one model after a case, by column, without ids and automatic times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    pub model: Symbol,
    pub query: Query,
    pub count: usize,
    pub columns: Columns,
    /// How many there were before the last step, and their columns.
    #[serde(default)]
    pub before: (usize, Columns),
}

pub type Columns = Vec<(Name, Vec<Value>)>;

/// How a test reads the same rows. Only the language looks inside.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub library: Name,
    pub source: Symbol,
    pub order: Vec<Name>,
    /// Whether the table held rows before the case began. They are left out.
    pub seeded: bool,
}

/// A class whose instances are saved rows.
#[derive(Clone, Debug)]
pub struct Model {
    /// The signature that creates a valid row. The case is discarded if it breaks a constraint.
    pub maker: Symbol,
    /// Signatures that add something to a row: another row that refers to it, or a link to one.
    pub dependents: Vec<Symbol>,
}

impl Step {
    pub fn is_about_rows(&self) -> bool {
        self.signature
            .is_some_and(|signature| signature.as_str().strip_prefix(ROWS).is_some_and(|it| it.starts_with(':')))
    }
}

impl Rows {
    pub fn column(&self, name: Name) -> Option<&[Value]> {
        self.columns.iter().find(|column| column.0 == name).map(|column| column.1.as_slice())
    }

    /// Whether the last step added, changed or deleted any.
    pub fn changed(&self) -> bool {
        self.count != self.before.0 || self.columns.iter().any(|column| self.changed_column(column.0))
    }

    /// What the last step did to them.
    pub fn verb(&self) -> &'static str {
        match self.count.cmp(&self.before.0) {
            Ordering::Greater => "adds",
            Ordering::Less => "deletes",
            Ordering::Equal => "updates",
        }
    }

    /// The rows as a list of maps, to show.
    pub fn value(&self) -> Value {
        let cell = |(name, values): &(Name, Vec<Value>), at: usize| (Value::text(name.as_str()), values[at].clone());
        Value::List(
            (0..self.count).map(|at| Value::Map(self.columns.iter().map(|it| cell(it, at)).collect())).collect(),
        )
    }

    /// A column that new rows leave blank says nothing of what the step did.
    pub fn changed_column(&self, name: Name) -> bool {
        let before = self.before.1.iter().find(|column| column.0 == name).map_or(&[][..], |column| &column.1);
        let is_blank = |value: &Value| matches!(value, Value::Null | Value::Bool(false)) || *value == Value::text("");
        let added = self.column(name).unwrap_or_default().strip_prefix(before);
        self.count > 0 && !added.is_some_and(|added| added.iter().all(is_blank))
    }

    /// Each column is a fact of its own, so one that varies costs only itself.
    pub(crate) fn facts(&self) -> Vec<Fact> {
        let fact = |access, value| Fact {
            subject: Subject::Rows(self.model),
            path: vec![access],
            expect: Expect::Equal(value),
        };
        let columns = self.columns.iter().map(|(name, values)| (*name, Value::List(values.clone())));
        let spelled = columns.filter(|(_, it)| self.count > 0 && it.is_literal() && it.weight() <= HEAVIEST_COLUMN);
        let count = fact(Access::Length, Value::Int(self.count as i64));
        spelled.map(|(name, values)| fact(Access::Attribute(name), values)).chain([count]).collect()
    }

    /// What a fact's path leads to. A table that a case did not write holds none of its rows.
    pub(crate) fn view(rows: Option<&Self>, access: &Access) -> Option<Value> {
        match (access, rows.filter(|rows| rows.count > 0)) {
            (Access::Length, rows) => Some(Value::Int(rows.map_or(0, |rows| rows.count as i64))),
            (Access::Attribute(name), Some(rows)) => Some(Value::List(rows.column(*name)?.to_vec())),
            (Access::Attribute(_), None) => Some(Value::List(Vec::new())),
            _ => None,
        }
    }
}
