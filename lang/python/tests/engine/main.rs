//! Cases in, observations out: with a real interpreter, in the local sandbox.

mod codec;
mod failures;
mod instrumented;
mod module;
mod mutants;
mod rewrites;
