//! What every language needs to build a catalog from source.

pub mod examples;
pub mod hunches;
mod literals;
pub mod patterns;

use ecg_evidence::Shape;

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
