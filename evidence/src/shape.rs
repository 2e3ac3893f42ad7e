//! The values that a parameter takes, and how we know.

use serde::{Deserialize, Serialize};

use crate::{Name, Real, Symbol, TableShape, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    Any,
    Null,
    Bool,
    /// Bounds are inclusive.
    Int {
        min: Option<i64>,
        max: Option<i64>,
    },
    Float {
        min: Option<Real>,
        max: Option<Real>,
    },
    Text,
    /// Text that matches a regular expression, in the `regex` crate's syntax.
    Pattern(String),
    Bytes,
    List(Box<Shape>),
    Set(Box<Shape>),
    /// A tuple of any length.
    Repeated(Box<Shape>),
    Tuple(Vec<Shape>),
    Map(Box<Shape>, Box<Shape>),
    /// A map with known keys.
    Record(Vec<Field>),
    Table(Box<TableShape>),
    Union(Vec<Shape>),
    OneOf(Vec<Value>),
    /// An instance of a class in the catalog, or of one of its descendants.
    Instance(Symbol),
    /// What one signature in the catalog returns: a stand-in, an iterator over given items, a file.
    Made(Symbol),
    /// A callable that returns this shape.
    Callback(Box<Shape>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: Name,
    pub shape: Shape,
    pub required: bool,
    /// Whether its key is the atom of that name, not text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_atom: bool,
}

impl Field {
    pub fn key(&self) -> Value {
        if self.is_atom { Value::atom(&self.name) } else { Value::text(self.name.as_str()) }
    }
}

/// How a shape is known, the firmest first. Verdicts depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Basis {
    /// An annotation.
    Declared,
    /// A docstring, or a type that the body tests for and then handles.
    Documented,
    /// A default, a call site or a recorded call.
    Observed,
    /// A name, or how the body uses the value.
    Guessed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Known {
    pub shape: Shape,
    pub basis: Basis,
}

impl Shape {
    pub const INT: Self = Self::Int { min: None, max: None };
    pub const FLOAT: Self = Self::Float { min: None, max: None };

    pub fn list(item: Self) -> Self {
        Self::List(Box::new(item))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Box::new(key), Box::new(value))
    }

    /// The flat union of `shapes`, without repeats. Of none, it is `Any`.
    pub fn union(shapes: impl IntoIterator<Item = Self>) -> Self {
        let mut flat = Vec::new();
        for shape in shapes {
            for part in if let Self::Union(parts) = shape { parts } else { vec![shape] } {
                if !flat.contains(&part) {
                    flat.push(part);
                }
            }
        }
        match flat.len() {
            0 => Self::Any,
            1 => flat.remove(0),
            _ => Self::Union(flat),
        }
    }

    /// The shape of values like this one.
    pub fn of(value: &Value) -> Self {
        let all = |items: &[Value]| Box::new(Self::union(items.iter().map(Self::of)));
        match value {
            Value::Null => Self::Null,
            Value::Bool(_) => Self::Bool,
            Value::Int(_) | Value::Big(_) => Self::INT,
            Value::Float(_) => Self::FLOAT,
            Value::Text(_) => Self::Text,
            Value::Bytes(_) => Self::Bytes,
            Value::List(items) => Self::List(all(items)),
            Value::Set(items) => Self::Set(all(items)),
            Value::Tuple(items) if (1..=4).contains(&items.len()) => Self::Tuple(items.iter().map(Self::of).collect()),
            Value::Tuple(items) => Self::Repeated(all(items)),
            Value::Map(pairs) => Self::map(
                Self::union(pairs.iter().map(|(key, _)| Self::of(key))),
                Self::union(pairs.iter().map(|(_, value)| Self::of(value))),
            ),
            Value::Table(table) => Self::Table(Box::new(TableShape::of(table))),
            Value::Make(step) => step.signature.map_or_else(|| Self::OneOf(vec![value.clone()]), Self::Made),
            Value::Callback(result) => Self::Callback(Box::new(Self::of(result))),
            Value::Object(object) if object.callable => Self::Callback(Box::new(Self::Any)),
            Value::Object(object) => Self::Instance(object.class),
            Value::Named(_) | Value::Code(_) => Self::OneOf(vec![value.clone()]),
            Value::Result(_) => Self::Any,
        }
    }
}

impl Known {
    pub fn new(shape: Shape, basis: Basis) -> Self {
        Self { shape, basis }
    }
}
