//! Splices probes, fuel and switchable mutants into source, without moving a line. worker/probes.cjs is the other end.

use ecg_lang::{Function, ProbeMap};

use crate::source::Source;

#[derive(Default)]
pub struct Instrumented {
    /// With probes and fuel. Types are not yet stripped.
    pub probed: String,
    /// Also with comparison operands, and every mutant behind a switch.
    pub full: String,
    pub functions: Vec<Function>,
    pub probes: ProbeMap,
}

impl Instrumented {
    /// What `__ecg.mutant` is set to for a mutant of this file.
    pub fn switch(&self, _id: &str) -> Option<u32> {
        unimplemented!()
    }
}

pub fn instrument(_source: &Source) -> Instrumented {
    unimplemented!()
}
