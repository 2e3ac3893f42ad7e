//! Learns which parameters are sizes, where a huge number only makes a case slow.

use std::hash::BuildHasher;

use ecg_evidence::{Case, Parameter, Shape, Step, Symbol, Value};
use ecg_lang::catalog::parts;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Index;

/// No number up to this is ever blamed.
const HARMLESS: f64 = 300.0;

/// A size in this range can be allocated, but slowly.
const WASTEFUL: std::ops::Range<f64> = 5e4..5e9;

/// A parameter, and the hash of a field's name if it takes a record.
type Place = (Symbol, usize, u64);

#[derive(Default)]
pub struct Ceilings {
    /// The largest number that each parameter took in a case that returned.
    largest: FxHashMap<Place, f64>,
    ceilings: FxHashMap<Place, f64>,
}

fn magnitude(value: &Value) -> f64 {
    match value {
        Value::Make(_) => 0.0,
        // Text may be read as a number.
        Value::Text(text) => {
            text.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).fold(0.0, f64::max)
        }
        _ => {
            value.as_number().map_or_else(|| value.children().into_iter().map(magnitude).fold(0.0, f64::max), f64::abs)
        }
    }
}

fn visit(index: &Index, step: &Step, each: &mut impl FnMut(Place, &Value)) {
    for (at, value) in step.values().enumerate() {
        match (value, step.signature, index.parameter(step, at)) {
            (Value::Make(inner), ..) => visit(index, inner, each),
            (Value::Map(fields), Some(symbol), Some((at, parameter))) if takes_a_record(parameter) => {
                fields.iter().for_each(|(name, value)| each((symbol, at, FxBuildHasher.hash_one(name)), value));
            }
            (_, Some(symbol), Some((parameter, _))) => each((symbol, parameter, 0), value),
            _ => {}
        }
    }
}

fn takes_a_record(parameter: &Parameter) -> bool {
    parameter.shapes.iter().flat_map(|it| parts(&it.shape)).any(|shape| matches!(shape, Shape::Record(_)))
}

fn large(index: &Index, case: &Case) -> Vec<(Place, f64)> {
    let mut found = Vec::new();
    case.steps.iter().for_each(|step| visit(index, step, &mut |place, value| found.push((place, magnitude(value)))));
    found.retain(|(_, size)| *size > HARMLESS);
    found
}

impl Ceilings {
    pub fn was_cheap(&mut self, index: &Index, case: &Case) {
        for (place, size) in large(index, case) {
            let largest = self.largest.entry(place).or_default();
            *largest = largest.max(size);
        }
    }

    /// Blames the number that is furthest beyond what its parameter is known to bear. False if there is none.
    pub fn was_costly(&mut self, index: &Index, case: &Case) -> bool {
        let borne = |place: &Place| self.largest.get(place).copied().unwrap_or(HARMLESS);
        let beyond = large(index, case).into_iter().filter(|(place, size)| *size > borne(place));
        let Some((place, size)) = beyond.min_by(|a, b| borne(&a.0).total_cmp(&borne(&b.0))) else { return false };
        let ceiling = (size / 10.0).clamp(HARMLESS, 2000.0);
        self.ceilings.entry(place).and_modify(|known| *known = known.min(ceiling)).or_insert(ceiling);
        true
    }

    /// These cases were slow without using up their fuel, as native code is on a huge size.
    pub fn were_slow(&mut self, index: &Index, cases: &[Case]) {
        for step in cases.iter().flat_map(|case| &case.steps) {
            visit(index, step, &mut |place, value| {
                if value.as_number().is_some_and(|size| WASTEFUL.contains(&size)) {
                    self.ceilings.entry(place).or_insert(2000.0);
                }
            });
        }
    }

    pub fn allow(&self, index: &Index, case: &Case) -> bool {
        let mut allowed = true;
        for step in case.steps.iter().filter(|_| !self.ceilings.is_empty()) {
            visit(index, step, &mut |place, value| {
                allowed &= self.ceilings.get(&place).is_none_or(|most| magnitude(value) <= *most)
            });
        }
        allowed
    }
}
