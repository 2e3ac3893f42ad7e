//! Probes for the expressions that decide.

use ecg_evidence::Probe;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::GetSpan;

use super::{Splicer, Wording};
use crate::names::is_error;

impl Splicer<'_> {
    pub(super) fn expression(&mut self, expr: &Expression) {
        match expr {
            Expression::ConditionalExpression(it) => {
                let (yes, no) = self.choose(&it.test);
                self.under(yes, |this| this.visit_expression(&it.consequent));
                return self.under(no, |this| this.visit_expression(&it.alternate));
            }
            Expression::LogicalExpression(it) => return self.logical(it, false),
            Expression::AssignmentExpression(it) => {
                self.unread.insert(it.left.span());
                // In brackets, a function would not be named after its variable.
                if it.operator.is_logical() && !it.right.get_inner_expression().is_anonymous_function_definition() {
                    self.visit_assignment_target(&it.left);
                    let probe = self.reach(&it.right);
                    return self.under(probe, |this| this.visit_expression(&it.right));
                }
                self.mutate_assignment(it);
            }
            Expression::NewExpression(it) if is_error(&it.callee) => {
                return self.worded(Wording::Aside, |this| walk::walk_expression(this, expr));
            }
            Expression::UnaryExpression(it) if it.operator.is_void() && it.argument.is_literal() => return,
            Expression::UnaryExpression(it) if it.operator.is_typeof() => self.trace_type(&it.argument),
            Expression::UnaryExpression(it) => self.mutate_unary(it),
            Expression::BinaryExpression(it) => self.binary(it),
            _ => self.mutate_value(expr),
        }
        walk::walk_expression(self, expr);
    }

    /// The test of an `if` or a `?:`.
    pub(super) fn choose(&mut self, test: &Expression) -> (Probe, Probe) {
        let outcomes = self.outcomes(test, "test");
        self.on_import(test.span(), |this| {
            this.mutate_test(test);
            this.condition(test);
        });
        outcomes
    }

    pub(super) fn decide(&mut self, test: &Expression, hook: &str) -> (Probe, Probe) {
        let outcomes = self.outcomes(test, hook);
        self.on_import(test.span(), |this| this.condition(test));
        outcomes
    }

    fn outcomes(&mut self, test: &Expression, hook: &str) -> (Probe, Probe) {
        let (yes, no) = (self.branch(test.span().start), self.branch(test.span().start));
        self.wrap(test.span(), &format!("__ecg.{hook}(("), &format!("),{yes})"));
        (yes, no)
    }

    fn condition(&mut self, test: &Expression) {
        match test {
            Expression::LogicalExpression(it) => self.logical(it, true),
            _ => self.visit_expression(test),
        }
    }

    /// In a condition, both outcomes of the later operands are news.
    fn logical(&mut self, it: &LogicalExpression, is_condition: bool) {
        self.mutate_logical(it);
        let visit = |this: &mut Self, it| if is_condition { this.condition(it) } else { this.visit_expression(it) };
        visit(self, &it.left);
        let reached = self.reach(&it.right);
        if is_condition {
            let (yes, _) = (self.probe(it.right.span().start), self.probe(it.right.span().start));
            self.wrap(it.right.span(), "__ecg.test((", &format!("),{yes})"));
        }
        self.under(reached, |this| visit(this, &it.right));
    }

    fn reach(&mut self, expr: &Expression) -> Probe {
        let probe = self.branch(expr.span().start);
        self.wrap(expr.span(), &format!("__ecg.hit({probe}),"), "");
        probe
    }

    /// What stands before a `?.`. If it ends an earlier chain early, this one ends there too.
    pub(super) fn optional(&mut self, object: &Expression) {
        self.outcomes(object, "optional");
    }
}
