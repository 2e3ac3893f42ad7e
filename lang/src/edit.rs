//! Edits of source text, by offsets in bytes.

use std::ops::Range;

/// Text to put around and between the parts of a file.
#[derive(Default)]
pub struct Splices(Vec<Splice>);

struct Splice {
    range: Range<usize>,
    /// At one place, inner wrappers close before outer ones, and outer ones open before inner ones.
    order: isize,
    text: String,
}

impl Splices {
    /// A parent must be wrapped before its children.
    pub fn insert(&mut self, at: usize, opens: bool, text: String) {
        let order = self.0.len() as isize + 1;
        self.0.push(Splice { range: at..at, order: if opens { order } else { -order }, text });
    }

    /// Nothing else may be spliced inside `range`.
    pub fn replace(&mut self, range: Range<usize>, text: String) {
        self.0.push(Splice { range, order: isize::MAX, text });
    }

    pub fn apply(mut self, text: &str) -> String {
        self.0.sort_by_key(|splice| (splice.range.start, splice.order));
        joined(text, self.0.into_iter().map(|splice| (splice.range, splice.text)))
    }
}

/// Edits may repeat, but not overlap.
pub fn edited(text: &str, edits: impl IntoIterator<Item = (Range<usize>, String)>) -> String {
    let mut edits: Vec<_> = edits.into_iter().collect();
    edits.sort_by_key(|(range, _)| range.start);
    edits.dedup();
    joined(text, edits.into_iter())
}

fn joined(text: &str, edits: impl Iterator<Item = (Range<usize>, String)>) -> String {
    let (mut result, mut done) = (String::with_capacity(text.len() * 2), 0);
    for (range, new) in edits {
        result.push_str(&text[done..range.start]);
        result.push_str(&new);
        done = range.end;
    }
    result + &text[done..]
}

/// Code on one line.
pub fn tidy(code: &str) -> String {
    code.split_whitespace().collect::<Vec<_>>().join(" ")
}

pub fn unified_diff(path: &str, old: &str, new: &str) -> String {
    let diff = similar::TextDiff::from_lines(old, new);
    diff.unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string()
}
