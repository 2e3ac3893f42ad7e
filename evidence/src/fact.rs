//! Facts: the single assertions that an observation supports. A pin keeps the few that matter.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::{Name, Observation, Outcome, Real, Rows, Symbol, Value};

/// A literal heavier than this is asserted piece by piece.
const HEAVIEST_LITERAL: u64 = 700;
/// Text has no pieces, so it may be longer.
const HEAVIEST_TEXT: u64 = 2500;
/// Guards compare computed floats to this relative tolerance, or the absolute one near zero.
const TOLERANCE: (f64, f64) = (1e-6, 1e-12);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fact {
    pub subject: Subject,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<Access>,
    pub expect: Expect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subject {
    /// What this step gave.
    Result(usize),
    /// This argument of the last step, afterwards.
    Argument(usize),
    /// What the outside calls sent, as a list.
    Sent,
    /// The rows of this model, afterwards. The path is `Length`, or an `Attribute` for a column.
    Rows(Symbol),
}

/// One way of looking into a value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    Attribute(Name),
    Index(usize),
    Key(Value),
    Length,
    Text,
    Repr,
    /// All that iterating gives, as a list. It can be taken any number of times.
    Items,
    /// All that an iterator gives, as a list. It can be taken once.
    Drain,
    /// The first few items of an iterator that goes on, as a list. It can be taken once.
    First(usize),
    /// A mapping, as a plain map.
    Pairs,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expect {
    /// Booleans and null are compared by identity, floats to a tolerance, the rest by equality.
    Equal(Value),
    /// The same items in any order. They are sorted, and of a kind that every language sorts alike.
    Unordered(Vec<Value>),
    Instance(Symbol),
    Callable,
    Raises(Symbol),
}

impl Observation {
    /// Whether a fact tells of something that the last step did to the database.
    pub fn is_written(&self, fact: &Fact) -> bool {
        let Subject::Rows(model) = fact.subject else { return false };
        self.rows_of(model).is_some_and(|rows| match fact.path.first() {
            Some(Access::Attribute(name)) => rows.changed_column(*name),
            _ => rows.count != rows.before.0,
        })
    }

    /// Everything that a guard could assert, the most telling first.
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        for (step, outcome) in self.outcomes.iter().enumerate().rev() {
            let subject = Subject::Result(step);
            match outcome {
                Outcome::Returned(value) => collect(subject, &mut Vec::new(), value, &mut facts),
                Outcome::Raised(failure) => {
                    facts.push(Fact { subject, path: Vec::new(), expect: Expect::Raises(failure.class) });
                }
                _ => return Vec::new(),
            }
        }
        if !self.outside.is_empty() {
            collect(Subject::Sent, &mut Vec::new(), &self.sent(), &mut facts);
        }
        for (argument, value) in &self.after {
            collect(Subject::Argument(*argument), &mut Vec::new(), value, &mut facts);
        }
        facts.extend(self.rows.iter().flat_map(Rows::facts));
        facts
    }
}

fn collect(subject: Subject, path: &mut Vec<Access>, value: &Value, facts: &mut Vec<Fact>) {
    let limit = if matches!(value, Value::Text(_) | Value::Bytes(_) | Value::Table(_)) {
        HEAVIEST_TEXT
    } else {
        HEAVIEST_LITERAL
    };
    let is_nan = |inner: &Value| matches!(inner, Value::Float(Real(number)) if number.is_nan());
    let is_comparable = value.as_table().is_some() || !value.any(&is_nan) && !value.has_table();
    if is_nan(value) || value.is_literal() && value.weight() <= limit && is_comparable {
        return facts.push(Fact { subject, path: path.clone(), expect: Expect::Equal(value.clone()) });
    }
    let mut within = |access: Access, inner: &Value| {
        path.push(access);
        collect(subject, path, inner, facts);
        path.pop();
    };
    if let Some(length) = length(value) {
        within(Access::Length, &length);
    }
    match value {
        Value::List(items) | Value::Tuple(items) => {
            items.iter().enumerate().for_each(|(index, item)| within(Access::Index(index), item));
        }
        Value::Map(pairs) => {
            let spelled = pairs.iter().filter(|(key, _)| key.is_literal() && !key.any(&is_nan));
            spelled.for_each(|(key, item)| within(Access::Key(key.clone()), item));
        }
        Value::Table(table) => {
            for (name, column) in table.columns.iter().filter_map(|it| Some((&it.name, table.column(&it.name)?))) {
                within(Access::Key(name.clone()), &Value::table(column));
            }
        }
        Value::Object(object) => {
            object.views.iter().for_each(|(access, view)| within(access.clone(), view));
            if object.public || object.callable {
                let expect = if object.public { Expect::Instance(object.class) } else { Expect::Callable };
                facts.push(Fact { subject, path: path.clone(), expect });
            }
        }
        _ => {}
    }
}

fn length(value: &Value) -> Option<Value> {
    let length = match value {
        Value::List(items) | Value::Tuple(items) | Value::Set(items) => items.len(),
        Value::Map(pairs) => pairs.len(),
        Value::Table(table) => table.rows(),
        Value::Text(text) => text.chars().count(),
        Value::Bytes(bytes) => bytes.len(),
        _ => return None,
    };
    Some(Value::Int(length as i64))
}

/// The order of texts, of integers, of atoms and of tuples of those. Nothing else has one.
fn rank(a: &Value, b: &Value) -> Option<Ordering> {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
        (Value::Int(a), Value::Int(b)) => Some(a.cmp(b)),
        (Value::Named(_), Value::Named(_)) => Some(Ord::cmp(a.as_atom()?, b.as_atom()?)),
        (Value::Tuple(a), Value::Tuple(b)) if a.len() == b.len() => {
            a.iter().zip(b).try_fold(Ordering::Equal, |order, (a, b)| Some(order.then(rank(a, b)?)))
        }
        _ => None,
    }
}

fn same_items(expected: &[Value], items: &[Value]) -> bool {
    let count = |among: &[Value], item| among.iter().filter(|it| alike(item, it)).count();
    expected.len() == items.len() && expected.iter().all(|item| count(expected, item) == count(items, item))
}

impl Fact {
    /// As much of this fact as `observation` bears out: all of it, its items in any order, or some of its fields.
    pub fn remainder(self, observation: &Observation) -> Vec<Fact> {
        if self.holds(observation) {
            return vec![self];
        }
        let Expect::Equal(value) = &self.expect else { return Vec::new() };
        if let Value::List(items) | Value::Tuple(items) = value
            && items.iter().all(|item| rank(&items[0], item).is_some())
        {
            let mut items = items.clone();
            items.sort_by(|a, b| rank(a, b).unwrap_or(Ordering::Equal));
            let unordered = Fact { expect: Expect::Unordered(items), ..self.clone() };
            if unordered.holds(observation) {
                return vec![unordered];
            }
        }
        let fields: Vec<(Access, &Value)> = match value {
            Value::Map(pairs) => pairs.iter().map(|(key, item)| (Access::Key(key.clone()), item)).collect(),
            Value::Tuple(items) => items.iter().enumerate().map(|(at, item)| (Access::Index(at), item)).collect(),
            _ => Vec::new(),
        };
        let field = |(access, item): (Access, &Value)| {
            let path = self.path.iter().cloned().chain([access]).collect();
            Fact { subject: self.subject, path, expect: Expect::Equal(item.clone()) }.remainder(observation)
        };
        fields.into_iter().flat_map(field).collect()
    }

    /// Whether the assertion would pass on what `observation` saw. Where that cannot be told it passes, so
    /// that no guard is credited with a fault that it might miss.
    pub fn holds(&self, observation: &Observation) -> bool {
        let root = match self.subject {
            Subject::Result(step) => match (observation.outcomes.get(step), &self.expect) {
                (Some(Outcome::Raised(failure)), Expect::Raises(class)) => {
                    return failure.lineage.iter().any(|name| name == class.name());
                }
                (Some(Outcome::Returned(_)), Expect::Raises(_)) => return false,
                (Some(Outcome::Returned(value)), _) => value,
                _ => return false,
            },
            Subject::Sent => return self.holds_within(&observation.sent(), &self.path),
            Subject::Argument(index) => match observation.after.iter().find(|(at, _)| *at == index) {
                Some((_, value)) => value,
                None => return observation.returned().is_some(),
            },
            Subject::Rows(model) => {
                let view = self.path.first().and_then(|access| Rows::view(observation.rows_of(model), access));
                return observation.returned().is_some()
                    && view.is_none_or(|it| self.holds_within(&it, &self.path[1..]));
            }
        };
        self.holds_within(root, &self.path)
    }

    fn holds_within(&self, value: &Value, path: &[Access]) -> bool {
        let Some((access, rest)) = path.split_first() else {
            return match (&self.expect, value) {
                (Expect::Equal(Value::Bool(expected)), _) => *value == Value::Bool(*expected),
                (Expect::Equal(expected), _) => alike(expected, value),
                (Expect::Unordered(expected), Value::List(items) | Value::Tuple(items) | Value::Set(items)) => {
                    same_items(expected, items)
                }
                (Expect::Instance(class), Value::Object(object)) => {
                    object.class == *class || object.ancestors.contains(class)
                }
                (Expect::Callable, Value::Object(object)) => object.callable,
                (Expect::Callable, Value::Named(_)) => true,
                _ => false,
            };
        };
        let inner = match (access, value) {
            (_, Value::Object(object)) => object.views.iter().find(|(view, _)| view == access).map(|(_, inner)| inner),
            (Access::Length, _) => return length(value).is_some_and(|length| self.holds_within(&length, rest)),
            (Access::Index(index), Value::List(items) | Value::Tuple(items)) => items.get(*index),
            (Access::Key(key), Value::Map(pairs)) => pairs.iter().find(|pair| alike(&pair.0, key)).map(|pair| &pair.1),
            (Access::Key(name), Value::Table(table)) => {
                return table.column(name).is_some_and(|column| self.holds_within(&Value::table(column), rest));
            }
            (Access::Items | Access::Drain, Value::List(items) | Value::Tuple(items)) => {
                return self.holds_within(&Value::List(items.clone()), rest);
            }
            _ => None,
        };
        inner.is_some_and(|inner| self.holds_within(inner, rest))
    }
}

/// Equality as assertions see it: numbers across their types and to a tolerance, maps and sets in any order.
pub fn alike(a: &Value, b: &Value) -> bool {
    let number = |value: &Value| if let Value::Bool(flag) = value { Some(f64::from(*flag)) } else { value.as_number() };
    match (a, b) {
        (Value::Int(_) | Value::Big(_), Value::Int(_) | Value::Big(_)) => a == b,
        (Value::List(a), Value::List(b)) | (Value::Tuple(a), Value::Tuple(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| alike(a, b))
        }
        (Value::Table(a), Value::Table(b)) => a.is_like(b),
        (Value::Set(a), Value::Set(b)) => a.len() == b.len() && a.iter().all(|a| b.iter().any(|b| alike(a, b))),
        (Value::Map(a), Value::Map(b)) => {
            a.len() == b.len() && a.iter().all(|a| b.iter().any(|b| alike(&a.0, &b.0) && alike(&a.1, &b.1)))
        }
        _ => match (number(a), number(b)) {
            (Some(a), Some(b)) if a.is_finite() && b.is_finite() => {
                (a - b).abs() <= (TOLERANCE.0 * a.abs()).max(TOLERANCE.1)
            }
            (Some(a), Some(b)) => Real(a) == Real(b),
            _ => a == b,
        },
    }
}
