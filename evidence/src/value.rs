//! Language-neutral data: what a case passes and what a target gives back.

use std::hash::{Hash, Hasher};

use num_bigint::BigInt;
use num_traits::ToPrimitive;
use serde::{Deserialize, Serialize};

use crate::{Access, Name, Step, Symbol, Table};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    /// Only for what does not fit `Int`.
    Big(Big),
    Float(Real),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Tuple(Vec<Value>),
    Set(Vec<Value>),
    Map(Vec<(Value, Value)>),
    /// An array, a series or a data frame. Its children are its cells.
    Table(Box<Table>),
    /// Something importable: an enum member, a constant, a class or a function.
    Named(Symbol),
    /// What a nested step returns: dates, decimals, the project's objects, another target's output.
    Make(Box<Step>),
    /// What an earlier step of the same case returned.
    Result(usize),
    /// A callable that takes anything and returns this value.
    Callback(Box<Value>),
    /// A self-contained expression that the language supplied, such as a small lambda.
    Code(Name),
    /// Only ever observed: a value that cannot be written down, seen from outside.
    Object(Box<Object>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Object {
    pub class: Symbol,
    /// Whether a test may import `class`.
    #[serde(default)]
    pub public: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<Symbol>,
    #[serde(default)]
    pub callable: bool,
    /// What its public interface shows.
    #[serde(default)]
    pub views: Vec<(Access, Value)>,
}

/// A float that keeps NaN and the sign of zero, in comparisons and in storage.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Real(pub f64);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Big(pub Box<BigInt>);

impl Value {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// A name that stands only for itself.
    pub fn atom(name: &str) -> Self {
        Self::Named(Symbol::new("atom", name))
    }

    pub fn as_atom(&self) -> Option<&'static str> {
        if let Self::Named(symbol) = self { symbol.as_str().strip_prefix("atom:") } else { None }
    }

    pub fn float(number: f64) -> Self {
        Self::Float(Real(number))
    }

    pub fn integer(number: BigInt) -> Self {
        number.to_i64().map_or_else(|| Self::Big(Big(Box::new(number))), Self::Int)
    }

    pub fn make(step: Step) -> Self {
        Self::Make(Box::new(step))
    }

    pub fn table(table: Table) -> Self {
        Self::Table(Box::new(table))
    }

    pub fn as_table(&self) -> Option<&Table> {
        if let Self::Table(table) = self { Some(table) } else { None }
    }

    /// Whether it is or holds a table, for which equality gives no single answer.
    pub fn has_table(&self) -> bool {
        self.any(&|value| matches!(value, Self::Table(_)))
    }

    pub fn as_integer(&self) -> Option<BigInt> {
        match self {
            Self::Int(number) => Some(BigInt::from(*number)),
            Self::Big(Big(number)) => Some((**number).clone()),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Big(Big(number)) => number.to_f64(),
            Self::Float(Real(number)) => Some(*number),
            _ => None,
        }
    }

    /// The values directly inside this one.
    pub fn children(&self) -> Vec<&Value> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => items.iter().collect(),
            Self::Map(pairs) => pairs.iter().flat_map(|(key, value)| [key, value]).collect(),
            Self::Make(step) => step.arguments.iter().map(|argument| &argument.value).collect(),
            Self::Callback(value) => vec![value],
            Self::Table(table) => table.parts().flat_map(|part| &part.cells).collect(),
            Self::Object(object) => object.views.iter().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Self::List(items) | Self::Tuple(items) | Self::Set(items) => items.iter_mut().collect(),
            Self::Map(pairs) => pairs.iter_mut().flat_map(|(key, value)| [key, value]).collect(),
            Self::Make(step) => step.arguments.iter_mut().map(|argument| &mut argument.value).collect(),
            Self::Callback(value) => vec![value],
            Self::Table(table) => table.parts_mut().flat_map(|part| &mut part.cells).collect(),
            Self::Object(object) => object.views.iter_mut().map(|(_, value)| value).collect(),
            _ => Vec::new(),
        }
    }

    /// Visits this value and everything inside it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Value)) {
        visit(self);
        self.children().into_iter().for_each(|child| child.walk(visit));
    }

    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Value)) {
        visit(self);
        self.children_mut().into_iter().for_each(|child| child.walk_mut(visit));
    }

    pub fn any(&self, test: &impl Fn(&Value) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    /// Whether a test can spell this value out.
    pub fn is_literal(&self) -> bool {
        !self.any(&|value| matches!(value, Self::Object(_)))
    }

    /// What it costs a person to read. This one order defines "simpler" everywhere.
    pub fn weight(&self) -> u64 {
        let own = match self {
            Self::Null | Self::Result(_) => 2,
            Self::Bool(flag) => 2 + u64::from(*flag),
            Self::Int(number) => 2 + u64::from(64 - number.unsigned_abs().leading_zeros()) + 2 * u64::from(*number < 0),
            Self::Big(Big(number)) => 4 + number.bits(),
            Self::Float(Real(number)) if number.is_finite() => {
                let digits = format!("{:e}", number.abs()).find('e').unwrap_or_default() as u64;
                let scale = if *number == 0.0 { 0.0 } else { number.abs().log2().abs() };
                4 + 3 * digits + (scale as u64).min(80) + 2 * u64::from(number.is_sign_negative())
            }
            Self::Float(_) => 60,
            Self::Text(text) => 3 + text.chars().map(letter_weight).sum::<u64>(),
            Self::Bytes(bytes) => 6 + bytes.iter().map(|byte| letter_weight(char::from(*byte))).sum::<u64>(),
            Self::List(_) => 4,
            Self::Tuple(_) | Self::Map(_) => 5,
            Self::Set(_) | Self::Named(_) => 7,
            Self::Make(step) => 12 + 4 * step.arguments.len() as u64,
            Self::Table(table) => table.weight(),
            Self::Callback(_) => 30,
            Self::Code(code) => 10 + code.len() as u64 / 2,
            Self::Object(_) => 10,
        };
        own + self.children().into_iter().map(|child| 2 + child.weight()).sum::<u64>()
    }
}

fn letter_weight(letter: char) -> u64 {
    match letter {
        'a'..='z' | '0'..='9' => 3,
        'A'..='Z' | ' ' => 4,
        '!'..='~' | '\n' => 5,
        '\t' | '\u{a1}'..='\u{17f}' => 12,
        _ => 20,
    }
}

impl Object {
    /// Whether it also is, or passes for, plain data, or was too large to look into. Any shape may then fit it.
    pub fn is_data(&self) -> bool {
        self.ancestors.iter().any(|ancestor| ancestor.as_str() == ":data")
    }
}

impl Real {
    fn bits(self) -> u64 {
        if self.0.is_nan() { f64::NAN.to_bits() } else { self.0.to_bits() }
    }
}

impl PartialEq for Real {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Real {}

impl Hash for Real {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

impl From<Real> for String {
    fn from(real: Real) -> Self {
        format!("{:?}", real.0)
    }
}

impl TryFrom<String> for Real {
    type Error = std::num::ParseFloatError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<Big> for String {
    fn from(big: Big) -> Self {
        big.0.to_string()
    }
}

impl TryFrom<String> for Big {
    type Error = num_bigint::ParseBigIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(|number| Self(Box::new(number)))
    }
}
