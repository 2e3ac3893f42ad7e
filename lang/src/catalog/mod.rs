//! What every language needs to build a catalog from source.

pub mod examples;
pub mod hunches;
mod literals;
pub mod patterns;

use ecg_evidence::{Action, Basis, Known, Parameter, Passing, Shape, Signature, Symbol, Value};

pub use literals::Pool;

pub fn add<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

/// The alternatives of a shape.
pub fn parts(shape: &Shape) -> &[Shape] {
    if let Shape::Union(parts) = shape { parts } else { std::slice::from_ref(shape) }
}

pub fn between(min: i64, max: i64) -> Shape {
    Shape::Int { min: Some(min), max: Some(max) }
}

pub fn texts(texts: &[&str]) -> Shape {
    Shape::OneOf(texts.iter().map(|text| Value::text(*text)).collect())
}

pub fn required(name: &str, shape: Shape) -> Parameter {
    let shapes = if shape == Shape::Any { Vec::new() } else { vec![Known::new(shape, Basis::Declared)] };
    Parameter { name: name.into(), passing: Passing::Position, required: true, shapes, values: Vec::new() }
}

pub fn signature(symbol: Symbol, action: Action, parameters: Vec<Parameter>) -> Signature {
    let (raises, doc) = Default::default();
    Signature { symbol, action, parameters, receiver: None, owner: None, returns: None, raises, doc, location: None }
}
