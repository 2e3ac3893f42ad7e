//! Splices probes, fuel and switchable mutants into source, without moving a line. worker/probes.ex is the other end.

use ecg_lang::{Function, ProbeMap};

use crate::source::Source;

#[derive(Default)]
pub struct Instrumented {
    pub text: String,
    pub functions: Vec<Function>,
    pub probes: ProbeMap,
}

/// How a mutant is switched on.
pub enum Switching {
    /// By this number, given to `Ecg.Probes`.
    Number(u32),
    /// It sits in a guard, a pattern or an attribute, so this text of the whole file is compiled for it.
    Text(String),
}

pub fn instrument(_source: &Source) -> Instrumented {
    unimplemented!()
}

pub fn switching(_source: &Source, _mutant_id: &str) -> Option<Switching> {
    unimplemented!()
}
