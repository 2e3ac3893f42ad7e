//! Generation, guided search, oracles and shrinking.
//!
//! This crate knows no particular language and no enforcer: it sees a catalog and a session.

mod ceilings;
mod compose;
mod conversation;
mod dictionary;
mod fit;
mod fresh;
mod generate;
mod hints;
mod hunger;
mod index;
mod lapses;
pub mod model;
mod numbers;
mod oddity;
mod oracle;
mod outside;
mod pattern;
mod rows;
mod rules;
mod scenario;
mod schedule;
mod search;
pub mod service;
mod shrink;
mod tables;
mod text;
mod vary;
mod written;

pub use generate::Generator;
pub use index::Index;
pub use oddity::{Doubt, carelessness, is_small, oddity};
pub use oracle::{Breach, Judgement, family, judge};
pub use outside::{ends_on_made_up_answer, mentions_null};
pub use pattern::pattern_samples;
pub use rules::{Footing, Template, derive, template_of};
pub use schedule::Effort;
pub use search::{Explorer, Finding, Progress, TargetState};
pub use shrink::{shrink, simpler};
