//! Names of things in the code under test.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An interned identifier: cases are copied millions of times, so names must be free to copy.
pub type Name = ustr::Ustr;

/// `module:path`, where the path may be dotted: `shop.cart:Cart.add`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Symbol(Name);

impl Symbol {
    pub fn new(module: &str, path: &str) -> Self {
        Self::from(format!("{module}:{path}").as_str())
    }

    pub fn as_str(self) -> &'static str {
        self.0.as_str()
    }

    pub fn module(self) -> &'static str {
        self.as_str().split_once(':').map_or(self.as_str(), |(module, _)| module)
    }

    pub fn path(self) -> &'static str {
        self.as_str().split_once(':').map_or("", |(_, path)| path)
    }

    /// The last part of the path.
    pub fn name(self) -> &'static str {
        self.path().rsplit('.').next().unwrap_or_default()
    }
}

impl From<&str> for Symbol {
    fn from(text: &str) -> Self {
        Self(Name::from(text))
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

/// The candidate closest to a mistyped `word`, if any is close enough to be what was meant.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|candidate| (strsim::jaro_winkler(word, candidate), candidate));
    scored.filter(|(score, _)| *score > 0.7).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, candidate)| candidate)
}
