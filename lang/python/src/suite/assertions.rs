//! Splices a probe into tests wherever something is checked. No line moves.

use ecg_evidence::Probe;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use crate::source::Source;

/// No file's own probes begin this low. probes.py has the same number.
pub const ASSERTED: Probe = 0;
/// How the names of functions begin that check something.
const CHECKS: &[&str] = &[
    "assert",
    "raises",
    "warns",
    "deprecated_call",
    "fail",
    "check",
    "verify",
    "expect",
    "should",
    "testmod",
    "testfile",
    // The helpers of a bug's guard.
    "no_crash",
    "time_limit",
];

#[derive(Default)]
struct Marker {
    /// Where a wrapper opens (true) or closes.
    splices: Vec<(TextSize, bool)>,
    /// The calls of the function being visited.
    calls: Vec<(TextSize, bool)>,
    /// Whether that function fails by hand, so that getting past the failure is its check.
    fails: bool,
}

fn is_constant(expr: &Expr) -> bool {
    match expr {
        Expr::Compare(compare) => is_constant(&compare.left) && compare.comparators.iter().all(is_constant),
        Expr::UnaryOp(unary) => is_constant(&unary.operand),
        Expr::BinOp(sum) => is_constant(&sum.left) && is_constant(&sum.right),
        _ => expr.is_literal_expr(),
    }
}

fn around(expr: &Expr) -> [(TextSize, bool); 2] {
    [(expr.start(), true), (expr.end(), false)]
}

impl<'a> Visitor<'a> for Marker {
    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_pattern(&mut self, _: &'a ast::Pattern) {}

    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::FunctionDef(def) => {
                let mut inner = Self::default();
                inner.visit_body(&def.body);
                self.splices.extend(inner.splices);
                self.splices.extend(inner.calls.into_iter().filter(|_| inner.fails));
                return;
            }
            Stmt::Raise(_) => self.fails = true,
            Stmt::Assert(check) => match &*check.test {
                Expr::BooleanLiteral(flag) => self.fails |= !flag.value,
                Expr::NumberLiteral(number) => self.fails |= number.value.as_int().is_some_and(|it| *it == 0),
                // A tuple is always true.
                test if is_constant(test) || test.is_tuple_expr() => {}
                test => self.splices.extend(around(test)),
            },
            _ => {}
        }
        visitor::walk_stmt(self, stmt);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::FString(_) | Expr::TString(_) => return,
            Expr::Call(call) => {
                let name = match &*call.func {
                    Expr::Name(name) => name.id.as_str(),
                    Expr::Attribute(member) => member.attr.as_str(),
                    _ => "",
                };
                let ast::Arguments { args, keywords, .. } = &call.arguments;
                // A mock's `assert_called_with(1)` has a subject of its own.
                let is_of_unittest = name.strip_prefix("assert").is_some_and(|it| it.starts_with(char::is_uppercase));
                let is_idle = is_of_unittest
                    && !name.starts_with("assertLogs")
                    && !args.is_empty()
                    && keywords.is_empty()
                    && args.iter().all(is_constant);
                self.fails |= name == "fail";
                let checks = !is_idle && CHECKS.iter().any(|check| name.trim_start_matches('_').starts_with(check));
                if checks { &mut self.splices } else { &mut self.calls }.extend(around(expr));
            }
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }
}

pub fn marked(source: &Source) -> String {
    let mut marker = Marker::default();
    marker.visit_body(&source.body);
    marker.splices.sort();
    let (mut text, mut done) = (String::new(), 0);
    let open = format!("(__ecg_hit__({ASSERTED}) or (");
    for (at, opens) in marker.splices {
        text.extend([&source.text[done..at.to_usize()], if opens { &open } else { "))" }]);
        done = at.to_usize();
    }
    text + &source.text[done..]
}

/// The last line of the outermost function that holds `line`.
pub fn last_line(body: &[Stmt], source: &Source, line: u32) -> Option<u32> {
    match body.iter().find(|stmt| (source.line(stmt.start())..=source.line(stmt.end())).contains(&line))? {
        Stmt::ClassDef(class) => last_line(&class.body, source, line),
        stmt => Some(source.line(stmt.end())),
    }
}
