//! Turns what the worker reports of a case into an observation.

use ecg_evidence::{Observation, Shape, Symbol, Value, Wanted};
use serde::Deserialize;

use crate::catalog::usage::patterns::translate;
use crate::failure::{self, Lookup, Raised};

pub type Report = ecg_lang::Report<Raised, Sought>;

#[derive(Deserialize)]
pub enum Sought {
    Value(Value),
    Part(Value),
    Class(Symbol),
    /// An answer of `typeof`, or "array".
    Type(serde_json::Value),
    /// Its source and its flags.
    Pattern(String, String),
}

pub fn observation(report: Report, lookup: Lookup) -> Observation {
    let wanted = |sought| {
        Some(match sought {
            Sought::Value(value) => Wanted::Value(value),
            Sought::Part(value) => Wanted::Part(value),
            Sought::Class(class) => Wanted::Shape(shape_of_class(class)),
            Sought::Type(name) => Wanted::Shape(shape_of_type(name.as_str()?)?),
            Sought::Pattern(source, flags) => Wanted::Shape(Shape::Pattern(translate(&source, &flags)?)),
        })
    };
    report.observation(|raised| failure::failure(raised, lookup), |raw| failure::frames(raw, lookup), wanted)
}

fn shape_of_type(name: &str) -> Option<Shape> {
    let any = || Box::new(Shape::Any);
    Some(match name {
        "boolean" => Shape::Bool,
        "number" => Shape::Union(vec![Shape::INT, Shape::FLOAT]),
        "string" => Shape::Text,
        "array" => Shape::List(any()),
        "set" => Shape::Set(any()),
        "buffer" | "uint8array" => Shape::Bytes,
        "object" => Shape::Map(Box::new(Shape::Text), any()),
        "function" => Shape::Callback(any()),
        "undefined" => Shape::OneOf(vec![Value::Named(Symbol::new("globalThis", "undefined"))]),
        "symbol" => Shape::OneOf(vec![Value::Code(r#"Symbol("a")"#.into())]),
        "bigint" => Shape::Instance(Symbol::new("globalThis", "BigInt")),
        _ => return None,
    })
}

fn shape_of_class(class: Symbol) -> Shape {
    let plain = (class.module() == "globalThis").then(|| shape_of_type(&class.path().to_lowercase()));
    plain.flatten().unwrap_or(Shape::Instance(class))
}
