//! The functions that can lead to a recursion, going by the names that are called within each file.

use std::collections::BTreeSet;

use ecg_evidence::Location;
use ruff_python_ast::Expr;
use ruff_python_ast::visitor::{self, Visitor};

use super::code::{Code, Definition};

#[derive(Default)]
struct Callees<'a>(BTreeSet<&'a str>);

impl<'a> Visitor<'a> for Callees<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression.as_call_expr().map(|call| &*call.func) {
            Some(Expr::Name(name)) => _ = self.0.insert(name.id.as_str()),
            Some(Expr::Attribute(member)) if !member.attr.starts_with("__") => _ = self.0.insert(member.attr.as_str()),
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

pub fn leading_to_it(code: &Code) -> Vec<Location> {
    let mut left: Vec<(Definition, Callees)> = code.functions().map(|it| (it, Callees::default())).collect();
    left.iter_mut().for_each(|(function, callees)| callees.visit_body(&function.node.body));
    // Whatever calls none of those that are left comes to an end.
    loop {
        let count = left.len();
        let names: BTreeSet<_> = left.iter().map(|(it, _)| (it.node.name.as_str(), it.file)).collect();
        left.retain(|(it, callees)| callees.0.iter().any(|name| names.contains(&(*name, it.file))));
        if left.len() == count {
            return left.iter().map(|(it, _)| it.location()).collect();
        }
    }
}
