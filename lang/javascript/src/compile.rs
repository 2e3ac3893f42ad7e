//! Strips types, JSX and decorators.

use std::path::Path;

use crate::Layout;

pub struct Compiled {
    pub code: String,
    /// For each line of `code`, the line of source that it came from.
    pub lines: Option<Vec<u32>>,
}

pub fn compile(_layout: &Layout, _file: &Path, _text: &str) -> Result<Compiled, String> {
    unimplemented!()
}
