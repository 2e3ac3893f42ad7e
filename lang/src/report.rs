//! What a worker says of one case. Each language has its own way to tell of an error, and of what code sought.

use ecg_evidence::{
    Effect, Failure, Frame, Hint, Observation, Outcome, OutsideCall, Probe, Rows, Symbol, Value, Wanted,
};
use serde::Deserialize;

/// A file in the sandbox, a line and a function.
pub type RawFrame = (String, u32, String);

#[derive(Deserialize)]
#[serde(default)]
pub struct Report<Raised, Sought> {
    outcomes: Vec<Ended<Raised>>,
    awaited: Vec<usize>,
    survived: Vec<(usize, Symbol)>,
    after: Vec<(usize, Value)>,
    rows: Vec<Rows>,
    effects: Vec<Effect>,
    outside: Vec<OutsideCall>,
    states: Vec<String>,
    probes: Vec<Probe>,
    pub hints: Vec<(Value, Sought)>,
}

#[derive(Deserialize)]
enum Ended<Raised> {
    Returned(Value),
    Raised(Raised),
    Broken(Vec<Value>),
    Discarded,
    OutOfFuel(Vec<RawFrame>, bool),
}

impl<Raised, Sought> Default for Report<Raised, Sought> {
    fn default() -> Self {
        let (outcomes, awaited, survived, after, rows, effects, outside, states, probes, hints) = Default::default();
        Self { outcomes, awaited, survived, after, rows, effects, outside, states, probes, hints }
    }
}

impl<Raised, Sought> Report<Raised, Sought> {
    pub fn raised(&self) -> Option<&Raised> {
        if let Ended::Raised(raised) = self.outcomes.last()? { Some(raised) } else { None }
    }

    pub fn observation(
        self,
        failure: impl Fn(Raised) -> Failure,
        frames: impl Fn(&[RawFrame]) -> Vec<Frame>,
        wanted: impl Fn(Sought) -> Option<Wanted>,
    ) -> Observation {
        let Self { outcomes, awaited, survived, after, rows, effects, outside, states, probes, hints } = self;
        let outcome = |ended| match ended {
            Ended::Returned(value) => Outcome::Returned(value),
            Ended::Raised(raised) => Outcome::Raised(Box::new(failure(raised))),
            Ended::Broken(values) => Outcome::Broken(values),
            Ended::Discarded => Outcome::Discarded,
            Ended::OutOfFuel(raw, yielding) => Outcome::OutOfFuel { frames: frames(&raw), yielding },
        };
        let outcomes = outcomes.into_iter().map(outcome).collect();
        let hints =
            hints.into_iter().filter_map(|(seen, sought)| Some(Hint { seen, wanted: wanted(sought)? })).collect();
        Observation { outcomes, awaited, survived, after, rows, effects, outside, states, probes, hints, traffic: None }
    }
}
