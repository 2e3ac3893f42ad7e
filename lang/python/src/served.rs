//! Probes for a service that starts its own interpreter.

use crate::instrument::{Mode, instrument};
use crate::source::Source;

pub const HOOKS: &[(&str, &str)] = &[("sitecustomize.py", include_str!("worker/served/sitecustomize.py"))];
/// A variable, and what goes before its value. `{}` is the folder of the hooks.
pub const VARIABLE: (&str, &str) = ("PYTHONPATH", "{}:");

pub fn is_source(path: &str) -> bool {
    path.ends_with(".py") && !crate::layout::is_test(path)
}

pub fn probed(path: &str, text: &str, index: u32) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    instrument(&Source::parse(path, text, index), Mode::Probes).text
}
