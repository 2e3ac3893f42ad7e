//! Turns what the worker reports of a case into an observation.

use ecg_evidence::{Observation, Shape, Symbol, Value, Wanted};
use serde::Deserialize;

use super::failure::{self, Lookup, Raised};

pub type Report = ecg_lang::Report<Raised, Sought>;

#[derive(Deserialize)]
pub enum Sought {
    Value(Value),
    Part(Value),
    Class(Symbol),
    Pattern(String, serde::de::IgnoredAny),
}

pub fn observation(mut report: Report, lookup: Lookup) -> Observation {
    let wanted = |sought| {
        Some(match sought {
            Sought::Value(value) => Wanted::Value(value),
            Sought::Part(value) => Wanted::Part(value),
            Sought::Class(class) => Wanted::Shape(shape_of_class(class)),
            Sought::Pattern(pattern, _) => Wanted::Shape(Shape::Pattern(pattern)),
        })
    };
    let columns = report.raised().map(Raised::missing_columns).unwrap_or_default();
    let unseen = || Value::Tuple(vec![Value::Null]);
    let hints: Vec<_> = columns.into_iter().map(|name| (unseen(), Sought::Part(Value::text(name)))).collect();
    report.hints.extend(hints);
    report.observation(|raised| failure::failure(raised, lookup), |raw| failure::frames(raw, lookup), wanted)
}

fn shape_of_class(class: Symbol) -> Shape {
    let any = || Box::new(Shape::Any);
    if !matches!(class.module(), "builtins" | "collections.abc" | "numbers" | "typing") {
        return Shape::Instance(class);
    }
    match class.path() {
        "NoneType" => Shape::Null,
        "bool" => Shape::Bool,
        "int" | "Integral" | "Number" => Shape::INT,
        "float" | "Real" => Shape::FLOAT,
        "str" => Shape::Text,
        "bytes" => Shape::Bytes,
        "list" | "Sequence" | "MutableSequence" | "Iterable" | "Collection" => Shape::List(any()),
        "tuple" => Shape::Repeated(any()),
        "set" | "Set" | "MutableSet" => Shape::Set(any()),
        "dict" | "Mapping" | "MutableMapping" => Shape::Map(any(), any()),
        "Callable" | "function" => Shape::Callback(any()),
        _ => Shape::Instance(class),
    }
}
