//! Turns what the worker reports of a case into an observation.

use ecg_evidence::{Effect, Hint, Observation, Outcome, Probe, Rows, Shape, Symbol, Value, Wanted};
use serde::Deserialize;

use super::failure::{self, Lookup, Raised, RawFrame};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Report {
    outcomes: Vec<Ended>,
    awaited: Vec<usize>,
    survived: Vec<(usize, Symbol)>,
    after: Vec<(usize, Value)>,
    rows: Vec<Rows>,
    effects: Vec<Effect>,
    outside: Vec<ecg_evidence::OutsideCall>,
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
    Pattern(String, u32),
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
                Sought::Pattern(pattern, flags) => Wanted::Shape(Shape::Pattern(translate(&pattern, flags)?)),
            };
            Some(Hint { seen, wanted })
        };
        let asked = match self.outcomes.last() {
            Some(Ended::Raised(raised)) => raised.missing_columns(),
            _ => Vec::new(),
        };
        let unseen = || Value::Tuple(vec![Value::Null]);
        let columns: Vec<_> = asked.into_iter().map(|name| (unseen(), Sought::Part(Value::text(name)))).collect();
        Observation {
            outcomes: self.outcomes.into_iter().map(outcome).collect(),
            awaited: self.awaited,
            survived: self.survived,
            after: self.after,
            rows: self.rows,
            effects: self.effects,
            outside: self.outside,
            probes: self.probes,
            hints: self.hints.into_iter().chain(columns).filter_map(hint).collect(),
        }
    }
}

fn translate(pattern: &str, _flags: u32) -> Option<String> {
    Some(pattern.to_owned())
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
