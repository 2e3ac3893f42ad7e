//! Values that mean something to the code under test.

use ecg_evidence::{Shape, Value};
use fastrand::Rng;
use rustc_hash::FxHashSet;

const MOST: usize = 2000;

/// A bounded collection without repeats, in a steady order.
pub struct Pool<T> {
    items: Vec<T>,
    known: FxHashSet<T>,
    most: usize,
    next: usize,
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self::of(MOST)
    }
}

impl<T> Pool<T> {
    pub fn of(most: usize) -> Self {
        Self { items: Vec::new(), known: FxHashSet::default(), most, next: 0 }
    }

    pub fn pick(&self, rng: &mut Rng) -> Option<&T> {
        (!self.items.is_empty()).then(|| pick(rng, &self.items))
    }
}

impl<T: Clone + Eq + std::hash::Hash> Pool<T> {
    /// When it is full, the oldest item makes way.
    pub fn add(&mut self, item: &T) {
        if self.known.contains(item) {
            return;
        }
        self.known.insert(item.clone());
        if self.items.len() < self.most {
            return self.items.push(item.clone());
        }
        self.known.remove(&std::mem::replace(&mut self.items[self.next], item.clone()));
        self.next = (self.next + 1) % self.most;
    }
}

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

#[derive(Default)]
pub struct Dictionary {
    pub texts: Pool<String>,
    pub numbers: Pool<Value>,
    pub others: Pool<Value>,
    pub patterns: Pool<String>,
    pub shapes: Pool<Shape>,
}

impl Dictionary {
    pub fn add(&mut self, value: &Value) {
        match value {
            Value::Text(text) if !text.is_empty() => self.texts.add(text),
            Value::Int(_) | Value::Big(_) | Value::Float(_) => self.numbers.add(value),
            Value::Null | Value::Bool(_) | Value::Text(_) => {}
            _ if value.is_literal() => self.others.add(value),
            _ => {}
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        other.texts.items.iter().for_each(|text| self.texts.add(text));
        other.numbers.items.iter().chain(&other.others.items).for_each(|value| self.add(value));
        other.patterns.items.iter().for_each(|pattern| self.patterns.add(pattern));
        other.shapes.items.iter().for_each(|shape| self.shapes.add(shape));
    }

    pub fn add_shape(&mut self, shape: &Shape) {
        match shape {
            Shape::Pattern(pattern) => self.patterns.add(pattern),
            _ => self.shapes.add(shape),
        }
    }
}
