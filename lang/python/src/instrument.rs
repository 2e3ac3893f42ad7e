//! Splices probes, fuel and comparison hooks into source text. No line moves, so tracebacks stay true.

mod on_import;

use ecg_evidence::Probe;
use ecg_lang::edit::Splices;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, CmpOp, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::mutate::{self, Edit};
use super::source::Source;

const PROBE_BITS: u32 = 16;
const FUEL: &str = "__ecg_fuel__()";
/// Methods whose first argument is looked for in their receiver.
#[rustfmt::skip]
const SEARCHES: &[&str] = &[
    "startswith", "endswith", "split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "rindex", "count",
    "replace", "removeprefix", "removesuffix", "strip", "lstrip", "rstrip", "get", "pop", "match", "fullmatch", "search",
    "findall", "finditer",
];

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

/// The constants that a `case` compares its subject with.
fn literals(pattern: &ast::Pattern, source: &Source) -> Vec<String> {
    match pattern {
        ast::Pattern::MatchOr(either) => either.patterns.iter().flat_map(|inner| literals(inner, source)).collect(),
        ast::Pattern::MatchValue(value) if !source.text[value.range].contains('\n') => {
            vec![source.text[value.range].to_owned()]
        }
        _ => Vec::new(),
    }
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

    fn conditional(&mut self, stmt: &'a ast::StmtIf) {
        let outer = self.dominating;
        let rest = stmt.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        let mut all_leave = true;
        for (test, body) in [(Some(&*stmt.test), &stmt.body)].into_iter().chain(rest) {
            let Some(test) = test else {
                self.visit_body(body);
                continue;
            };
            let (yes, no) = (self.branch(), self.branch());
            self.offer(mutate::negation(test, self.source));
            self.decide(test, (yes, no), false);
            self.under(yes, |this| this.visit_body(body));
            self.dominating = no;
            all_leave &=
                matches!(body.last(), Some(Stmt::Return(_) | Stmt::Raise(_) | Stmt::Continue(_) | Stmt::Break(_)));
        }
        if !all_leave {
            self.dominating = outer;
        }
    }

    fn comprehension(&mut self, generators: &'a [ast::Comprehension], elements: &[&'a Expr]) {
        let probe = self.probe();
        for generator in generators {
            self.visit_expr(&generator.iter);
            for test in &generator.ifs {
                let outcomes = (self.probe(), self.probe());
                self.wrap(test, &format!("{FUEL} or "), "");
                self.decide(test, outcomes, false);
            }
        }
        if let Some(first) = elements.first().filter(|first| !first.is_starred_expr()) {
            self.wrap(first, &format!("{} or {FUEL} or ", hit(probe)), "");
        }
        self.under(probe, |this| elements.iter().for_each(|element| this.visit_expr(element)));
    }

    fn operands(&mut self, left: &Expr, right: &Expr, how: &str) {
        if self.mode == Mode::Traced && self.open.is_some() && !left.is_starred_expr() && !right.is_starred_expr() {
            self.sites += 1;
            self.wrap(left, "__ecg_left__(", ")");
            self.wrap(
                right,
                "__ecg_right__(",
                &format!(", '{how}', {})", self.source.index << PROBE_BITS | self.sites),
            );
        }
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        if mutate::is_log(stmt) && self.wording == Wording::No {
            return self.worded(Wording::Log, |this| this.statement(stmt));
        }
        self.offer(mutate::of_statement(stmt, self.source));
        match stmt {
            Stmt::FunctionDef(def) => self.function(def),
            Stmt::ClassDef(class) => {
                self.classes.push(class.name.to_string());
                self.visit_body(&class.body);
                self.classes.pop();
            }
            Stmt::If(stmt) => self.conditional(stmt),
            Stmt::While(stmt) => {
                let constant = stmt.test.is_literal_expr();
                let outcomes = if constant { (self.probe(), self.probe()) } else { (self.branch(), self.branch()) };
                self.decide(&stmt.test, outcomes, true);
                self.under(outcomes.0, |this| this.visit_body(&stmt.body));
                self.visit_body(&stmt.orelse);
            }
            Stmt::For(stmt) => {
                let entered = self.branch();
                if !stmt.is_async {
                    // The filter yields nothing, and runs only when the loop is exhausted.
                    let exhausted = self.branch();
                    self.wrap(&stmt.iter, "__ecg_chain__(", &format!(", __ecg_filter__(__ecg_hit__, ({exhausted},)))"));
                }
                self.visit_expr(&stmt.iter);
                self.block(&stmt.body, entered, true);
                self.visit_body(&stmt.orelse);
            }
            Stmt::Try(stmt) => {
                self.visit_body(&stmt.body);
                for ast::ExceptHandler::ExceptHandler(handler) in &stmt.handlers {
                    let caught = self.branch();
                    self.under(caught, |this| this.offer(mutate::of_handler(handler)));
                    self.block(&handler.body, caught, false);
                }
                self.visit_body(&stmt.orelse);
                self.visit_body(&stmt.finalbody);
            }
            Stmt::Match(stmt) => {
                let literals: Vec<String> =
                    stmt.cases.iter().flat_map(|case| literals(&case.pattern, self.source)).collect();
                if self.mode == Mode::Traced && !literals.is_empty() {
                    let hook = format!("), __ecg_right__(({},), 'in', 0))[0]", literals.join(", "));
                    self.wrap(&stmt.subject, "(__ecg_left__(", &hook);
                }
                self.visit_expr(&stmt.subject);
                for case in &stmt.cases {
                    case.guard.iter().for_each(|guard| self.visit_expr(guard));
                    let matched = self.branch();
                    self.block(&case.body, matched, false);
                }
            }
            Stmt::Raise(_) => self.worded(Wording::Error, |this| visitor::walk_stmt(this, stmt)),
            Stmt::Assert(stmt) => self.visit_expr(&stmt.test),
            Stmt::TypeAlias(_) => {}
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let named = |expr: &Expr, name: &str| expr.as_name_expr().is_some_and(|expr| expr.id == name);
        match (&*call.func, &*call.arguments.args) {
            (function, [value, kind]) if named(function, "isinstance") => self.operands(value, kind, "isinstance"),
            (Expr::Attribute(method), [pattern, rest @ ..]) if named(&method.value, "re") => {
                if let Some(text) = rest.get(usize::from(method.attr.starts_with("sub"))) {
                    self.operands(pattern, text, "regex");
                }
            }
            (Expr::Attribute(method), [_, text, ..]) if method.attr.as_str() == "sub" => {
                self.operands(&method.value, text, "index");
            }
            (Expr::Attribute(method), [first, ..]) if SEARCHES.contains(&method.attr.as_str()) => {
                self.operands(&method.value, first, "search");
            }
            _ => {}
        }
    }
}

impl<'a> Visitor<'a> for Splicer<'a> {
    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_pattern(&mut self, _: &'a ast::Pattern) {}

    fn visit_body(&mut self, body: &'a [Stmt]) {
        self.under(self.dominating, |this| visitor::walk_body(this, body));
    }

    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        if self.open.is_some() {
            self.statement(stmt)
        } else {
            self.outside_functions(stmt, |this| this.statement(stmt))
        }
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        self.offer(mutate::of_expression(expr, self.source));
        match expr {
            Expr::If(choice) => {
                let (yes, no) = (self.probe(), self.probe());
                self.offer(mutate::negation(&choice.test, self.source));
                self.decide(&choice.test, (yes, no), false);
                self.under(yes, |this| this.visit_expr(&choice.body));
                return self.under(no, |this| this.visit_expr(&choice.orelse));
            }
            Expr::BoolOp(chain) => {
                self.visit_expr(&chain.values[0]);
                for operand in &chain.values[1..] {
                    let probe = self.probe();
                    self.wrap(operand, &format!("{} or ", hit(probe)), "");
                    self.under(probe, |this| this.visit_expr(operand));
                }
                return;
            }
            Expr::Lambda(lambda) => {
                let probe = self.probe();
                self.wrap(&lambda.body, &format!("{} or {FUEL} or ", hit(probe)), "");
                return self.under(probe, |this| this.visit_expr(&lambda.body));
            }
            Expr::ListComp(inner) => return self.comprehension(&inner.generators, &[&inner.elt]),
            Expr::SetComp(inner) => return self.comprehension(&inner.generators, &[&inner.elt]),
            Expr::Generator(inner) => return self.comprehension(&inner.generators, &[&inner.elt]),
            Expr::DictComp(inner) => {
                let elements: Vec<&Expr> = inner.key.as_deref().into_iter().chain([&*inner.value]).collect();
                return self.comprehension(&inner.generators, &elements);
            }
            Expr::FString(_) | Expr::TString(_) => {
                let outer = std::mem::replace(&mut self.in_template, true);
                visitor::walk_expr(self, expr);
                return self.in_template = outer;
            }
            Expr::Compare(compare) => {
                let operands: Vec<&Expr> = [&*compare.left].into_iter().chain(&*compare.comparators).collect();
                // Backwards, so that a middle operand is reported as a right one before it becomes a left one.
                for (pair, op) in operands.windows(2).zip(&*compare.ops).rev() {
                    let how = if matches!(op, CmpOp::In | CmpOp::NotIn) { "in" } else { "compare" };
                    self.operands(pair[0], pair[1], how);
                }
            }
            Expr::Subscript(item)
                if item.ctx.is_load()
                    && !matches!(*item.slice, Expr::Slice(_) | Expr::Tuple(_) | Expr::NumberLiteral(_)) =>
            {
                self.operands(&item.value, &item.slice, "index");
            }
            Expr::Call(call) => self.call(call),
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }
}

#[cfg(test)]
mod tests;
