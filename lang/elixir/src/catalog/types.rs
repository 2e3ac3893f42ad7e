//! Shapes from `@spec`, `@type`, patterns and guards. `catalog` makes one `Types`, and hands it to `servers`
//! once the plain functions are in the catalog, each as `Module:name/arity` with its parameters.

use ecg_evidence::{Parameter, Shape};
use tree_sitter::Node;

use crate::Layout;
use crate::source::Source;

pub struct Types<'a> {
    pub layout: &'a Layout,
}

pub struct Spec {
    pub parameters: Vec<Shape>,
    pub returns: Shape,
}

impl Types<'_> {
    /// The values that match a pattern in `module` and pass the guard. What nothing constrains is `Any`.
    pub fn of_pattern(&self, _module: &str, _source: &Source, _pattern: Node, _guard: Option<Node>) -> Shape {
        unimplemented!()
    }

    pub fn spec(&self, _module: &str, _name: &str, _arity: usize) -> Option<Spec> {
        unimplemented!()
    }

    /// All that is known of what a function takes, a private one too: its spec, its clauses, its use and its names.
    pub fn parameters(&self, _module: &str, _name: &str, _arity: usize) -> Vec<Parameter> {
        unimplemented!()
    }
}
