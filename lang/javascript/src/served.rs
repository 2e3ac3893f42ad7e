//! Probes for a service that starts Node itself.

use std::path::Path;

use crate::instrument::instrument;
pub use crate::layout::kinds::is_source;
use crate::source::Source;

pub const HOOKS: &[(&str, &str)] = &[
    ("served.cjs", include_str!("worker/served.cjs")),
    ("probes.cjs", include_str!("worker/probes.cjs")),
    ("hints.cjs", include_str!("worker/hints.cjs")),
];
/// A variable, and what goes before its value. `{}` is the folder of the hooks.
pub const VARIABLE: (&str, &str) = ("NODE_OPTIONS", "--require \"{}/served.cjs\" ");

pub fn probed(path: &str, text: &str, index: u32) -> String {
    instrument(&Source::new(path, Path::new(path), text, index)).full
}
