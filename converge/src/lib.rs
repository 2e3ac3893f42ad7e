//! Tries to refute evidence, and stores what is left with its verdict.

pub mod archive;
