//! The constants and sample text that code spells out, in the order in which they are met.

use std::collections::HashSet;

use ecg_evidence::{Catalog, Value};

use super::add;

const MOST_CONSTANTS: usize = 400;
const MOST_PATTERNS: usize = 48;
const MOST_SAMPLES: usize = 160;
/// Longer text is a sample, not a constant.
const LONGEST_CONSTANT: usize = 48;
const LONGEST_SAMPLE: usize = 1500;

#[derive(Default)]
pub struct Pool {
    seen: HashSet<Value>,
    constants: Vec<Value>,
    samples: Vec<String>,
}

impl Pool {
    pub fn constant(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Text(text) if text.len() > LONGEST_CONSTANT => self.sample(text),
            _ if self.seen.insert(value.clone()) => self.constants.push(value.clone()),
            _ => {}
        }
    }

    pub fn sample(&mut self, text: &str) {
        if text.len() <= LONGEST_SAMPLE && self.samples.len() < MOST_SAMPLES && !text.trim().is_empty() {
            add(&mut self.samples, text.to_owned());
        }
    }

    /// Takes the text of an example or a test as samples.
    pub fn sample_from(&mut self, example: Self) {
        let short =
            example.constants.into_iter().filter_map(|it| if let Value::Text(text) = it { Some(text) } else { None });
        let texts = example.samples.into_iter().chain(short.filter(|text| text.len() > 3));
        texts.take(MOST_SAMPLES / 2).for_each(|text| self.sample(&text));
    }

    pub fn fill(mut self, catalog: &mut Catalog, patterns: impl Iterator<Item = String>) {
        self.constants.truncate(MOST_CONSTANTS);
        patterns.take(MOST_PATTERNS).for_each(|pattern| add(&mut catalog.patterns, pattern));
        (catalog.constants, catalog.samples) = (self.constants, self.samples);
    }
}
