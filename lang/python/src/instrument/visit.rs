//! What each kind of statement and expression gets.

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, CmpOp, Expr, Stmt};

use super::{FUEL, Mode, PROBE_BITS, Splicer, Wording, hit};
use crate::mutate;
use crate::source::Source;

/// Methods whose first argument is looked for in their receiver.
#[rustfmt::skip]
const SEARCHES: &[&str] = &[
    "startswith", "endswith", "split", "rsplit", "partition", "rpartition", "find", "rfind", "index", "rindex", "count",
    "replace", "removeprefix", "removesuffix", "strip", "lstrip", "rstrip", "get", "pop", "match", "fullmatch", "search",
    "findall", "finditer",
];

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
