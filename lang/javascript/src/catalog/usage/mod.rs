//! What untyped code tells of its values by how it uses them.

use ecg_evidence::{Catalog, Known, Name, Symbol, Value};

use crate::layout::Layout;
use crate::source::Source;

/// What is known of one parameter.
#[derive(Clone, Debug)]
pub struct Facts {
    pub name: Name,
    pub is_rest: bool,
    /// Whether the code has no default for it and never asks if it is there.
    pub required: bool,
    /// The firmest first. Built-in classes are `Instance("globalThis:Date")` and the like.
    pub shapes: Vec<Known>,
    pub values: Vec<Value>,
}

pub struct Usage {}

impl Usage {
    /// Reads all of the module's own files.
    pub fn of(_layout: &Layout, _module: &str) -> Self {
        Self {}
    }

    /// The parameters of the function, method or class whose text starts at (or in the head of which lies) this byte,
    /// with those that it reads from `arguments`. `classes` are those of the catalog, with the name each has in source.
    pub fn parameters(&self, _source: &Source, _offset: u32, _classes: &[(Name, Symbol)]) -> Vec<Facts> {
        Vec::new()
    }

    /// Once signatures, classes and targets are complete: adds constants, patterns, samples, callables, recursive,
    /// examples with the shapes that they show, and the calls of `suggested`.
    pub fn install(&self, _catalog: &mut Catalog, _layout: &Layout, _module: &str, _suggested: Option<&str>) {}
}
