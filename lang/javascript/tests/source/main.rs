//! What is made of source text alone: probes, mutants, outlines and rewrites.

mod instrumented;
mod versions;

use std::path::Path;

use ecg_javascript::Source;

fn source(name: &str, text: &str) -> Source {
    Source::new(name, Path::new(name), text, 5)
}
