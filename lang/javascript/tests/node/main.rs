//! Cases in, observations out: with a real Node, in the local sandbox.

mod codec;
mod module;
mod passes;
