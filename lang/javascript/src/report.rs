//! Turns what the worker reports of a case into an observation.

use ecg_evidence::{Effect, Hint, Observation, Outcome, Probe, Shape, Symbol, Value, Wanted};
use serde::Deserialize;

use crate::catalog::usage::patterns::translate;
use crate::failure::{self, Lookup, Raised, RawFrame};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Report {
    outcomes: Vec<Ended>,
    awaited: Vec<usize>,
    survived: Vec<(usize, Symbol)>,
    after: Vec<(usize, Value)>,
    effects: Vec<Effect>,
    probes: Vec<Probe>,
    hints: Vec<(Value, Sought)>,
}

#[derive(Deserialize)]
enum Ended {
    Returned(Value),
    Raised(Raised),
    Broken(Vec<Value>),
    Discarded,
    OutOfFuel(Vec<RawFrame>, bool),
}

#[derive(Deserialize)]
enum Sought {
    Value(Value),
    Part(Value),
    Class(Symbol),
    /// An answer of `typeof`, or "array".
    Type(serde_json::Value),
    /// Its source and its flags.
    Pattern(String, String),
}

impl Report {
    pub fn observation(self, lookup: Lookup) -> Observation {
        let outcome = |ended| match ended {
            Ended::Returned(value) => Outcome::Returned(value),
            Ended::Raised(raised) => Outcome::Raised(Box::new(failure::failure(raised, lookup))),
            Ended::Broken(values) => Outcome::Broken(values),
            Ended::Discarded => Outcome::Discarded,
            Ended::OutOfFuel(frames, yielding) => {
                Outcome::OutOfFuel { frames: failure::frames(&frames, lookup), yielding }
            }
        };
        let hint = |(seen, sought)| {
            let wanted = match sought {
                Sought::Value(value) => Wanted::Value(value),
                Sought::Part(value) => Wanted::Part(value),
                Sought::Class(class) => Wanted::Shape(shape_of_class(class)),
                Sought::Type(name) => Wanted::Shape(shape_of_type(name.as_str()?)?),
                Sought::Pattern(source, flags) => Wanted::Shape(Shape::Pattern(translate(&source, &flags)?)),
            };
            Some(Hint { seen, wanted })
        };
        Observation {
            outcomes: self.outcomes.into_iter().map(outcome).collect(),
            awaited: self.awaited,
            survived: self.survived,
            after: self.after,
            effects: self.effects,
            probes: self.probes,
            hints: self.hints.into_iter().filter_map(hint).collect(),
            ..Observation::default()
        }
    }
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
