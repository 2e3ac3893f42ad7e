//! Splices probes, fuel and comparison hooks into source text. No line moves, so tracebacks stay true.

mod on_import;
mod visit;

use ecg_evidence::Probe;
use ecg_lang::edit::Splices;
use ruff_python_ast::visitor::Visitor;
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::mutate::{self, Edit};
use super::source::Source;

const PROBE_BITS: u32 = 16;
const FUEL: &str = "__ecg_fuel__()";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Probes,
    /// The same probes, and the operands of comparisons.
    Traced,
}

pub struct Instrumented {
    pub text: String,
    pub functions: Vec<Outermost>,
}

/// A function that is inside no other. It is the unit that is swapped for a mutant.
pub struct Outermost {
    pub name: String,
    pub classes: Vec<String>,
    pub range: TextRange,
    /// The line of `def`, below any decorators.
    pub line: u32,
    pub entry: Probe,
    pub branches: Vec<Probe>,
    pub edits: Vec<(Edit, Probe)>,
    pub left_out: u32,
}

pub fn instrument(source: &Source, mode: Mode) -> Instrumented {
    let mut splicer = Splicer {
        source,
        mode,
        splices: Splices::default(),
        probes: 0,
        sites: 0,
        dominating: 0,
        classes: Vec::new(),
        open: None,
        on_import: Vec::new(),
        left_out_on_import: 0,
        functions: Vec::new(),
        wording: Wording::No,
        in_template: false,
    };
    splicer.visit_body(&source.body);
    splicer.close_import();
    Instrumented { text: splicer.splices.apply(&source.text), functions: splicer.functions }
}

/// Whether the code being visited only words something, so that its mutants are not offered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wording {
    No,
    Error,
    Log,
}

struct Splicer<'a> {
    source: &'a Source,
    mode: Mode,
    splices: Splices,
    probes: u32,
    sites: u32,
    /// The last probe that every path to here has passed.
    dominating: Probe,
    classes: Vec<String>,
    open: Option<Outermost>,
    /// The edits that lie in no function's body.
    on_import: Vec<(Edit, Probe)>,
    left_out_on_import: u32,
    functions: Vec<Outermost>,
    wording: Wording,
    /// Inside an f-string, where older interpreters allow little.
    in_template: bool,
}

fn hit(probe: Probe) -> String {
    format!("__ecg_hit__({probe})")
}

impl<'a> Splicer<'a> {
    fn probe(&mut self) -> Probe {
        // A file with more places than this shares its last probe.
        self.probes = (self.probes + 1).min((1 << PROBE_BITS) - 1);
        self.source.index << PROBE_BITS | self.probes
    }

    fn branch(&mut self) -> Probe {
        let probe = self.probe();
        if let Some(function) = &mut self.open {
            function.branches.push(probe);
        }
        probe
    }

    fn insert(&mut self, at: TextSize, opens: bool, text: String) {
        if !self.in_template {
            self.splices.insert(at.to_usize(), opens, text);
        }
    }

    /// A parent must be wrapped before its children.
    fn wrap(&mut self, expr: &Expr, before: &str, after: &str) {
        self.insert(expr.start(), true, format!("({before}("));
        self.insert(expr.end(), false, format!("){after})"));
    }

    /// Has `code`, which gives `None`, run before anything else in `body`.
    fn prefix(&mut self, body: &[Stmt], code: &str) {
        let is_text = |stmt: &Stmt| stmt.as_expr_stmt().is_some_and(|stmt| stmt.value.is_string_literal_expr());
        for stmt in body {
            let head = match stmt {
                Stmt::FunctionDef(_) | Stmt::ClassDef(_) => continue,
                Stmt::Try(inner) => return self.prefix(&inner.body, code),
                Stmt::If(inner) => &*inner.test,
                Stmt::While(inner) => &*inner.test,
                Stmt::For(inner) => &*inner.iter,
                Stmt::With(inner) => &inner.items[0].context_expr,
                Stmt::Match(inner) => &*inner.subject,
                _ if is_text(stmt) => return self.insert(stmt.end(), false, format!("; {code}")),
                _ => return self.insert(stmt.start(), true, format!("{code}; ")),
            };
            return self.wrap(head, &format!("{code} or "), "");
        }
    }

    fn under(&mut self, probe: Probe, visit: impl FnOnce(&mut Self)) {
        let outer = self.dominating;
        self.dominating = if self.in_template { outer } else { probe };
        visit(self);
        self.dominating = outer;
    }

    fn block(&mut self, body: &'a [Stmt], probe: Probe, fuel: bool) {
        self.prefix(body, &if fuel { format!("{} or {FUEL}", hit(probe)) } else { hit(probe) });
        self.under(probe, |this| this.visit_body(body));
    }

    /// Probes both outcomes of a test, and of its later operands.
    fn decide(&mut self, test: &'a Expr, (yes, no): (Probe, Probe), fuel: bool) {
        let fuel = if fuel { format!(" or {FUEL}") } else { String::new() };
        self.wrap(test, &format!("{}{fuel} or 1 if ", hit(yes)), &format!(" else {}", hit(no)));
        let Expr::BoolOp(chain) = test else { return self.visit_expr(test) };
        self.offer(mutate::of_expression(test, self.source));
        self.visit_expr(&chain.values[0]);
        for operand in &chain.values[1..] {
            let outcomes = (self.probe(), self.probe());
            self.decide(operand, outcomes, false);
        }
    }

    fn offer(&mut self, edits: Vec<Edit>) {
        let owner = (self.open.is_none() && !self.classes.is_empty()).then(|| self.classes.join("."));
        let (offered, left_out) = match &mut self.open {
            Some(function) => (&mut function.edits, &mut function.left_out),
            None => (&mut self.on_import, &mut self.left_out_on_import),
        };
        for mut edit in edits {
            edit.owner.clone_from(&owner);
            let marked = self.source.line_text(self.source.line(edit.range.start())).contains("pragma: no mutate");
            match self.wording {
                Wording::No if !marked => offered.push((edit, self.dominating)),
                Wording::Error => {}
                _ => *left_out += 1,
            }
        }
    }

    fn worded(&mut self, wording: Wording, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.wording, wording);
        visit(self);
        self.wording = outer;
    }

    fn function(&mut self, def: &'a ast::StmtFunctionDef) {
        let entry = self.probe();
        let outermost = self.open.is_none();
        if outermost {
            self.defaults(def, entry);
            self.open = Some(Outermost {
                name: def.name.to_string(),
                classes: self.classes.clone(),
                range: def.range,
                line: self.source.line(def.name.start()),
                entry,
                branches: Vec::new(),
                edits: Vec::new(),
                left_out: 0,
            });
        } else {
            self.visit_parameters(&def.parameters);
        }
        let wording = if outermost { Wording::No } else { self.wording };
        self.worded(wording, |this| this.block(&def.body, entry, true));
        if outermost {
            self.functions.extend(self.open.take());
        }
    }
}

#[cfg(test)]
mod tests;
