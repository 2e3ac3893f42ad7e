//! Probes and fuel for the statements that decide, loop and catch.

use ecg_evidence::Probe;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::GetSpan;

use super::{Splicer, Wording, mutate};

fn leaves(statement: &Statement) -> bool {
    match statement {
        Statement::BlockStatement(block) => block.body.last().is_some_and(leaves),
        _ => statement.is_jump_statement(),
    }
}

impl Splicer<'_> {
    pub(super) fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::IfStatement(it) => self.conditional(it),
            Statement::WhileStatement(it) => self.repeat(Some(&it.test), &it.body),
            Statement::DoWhileStatement(it) => {
                self.loop_body(&it.body, self.dominating);
                self.decide(&it.test, "loop");
            }
            Statement::ForStatement(it) => {
                it.init.iter().for_each(|init| self.visit_for_statement_init(init));
                self.repeat(it.test.as_ref(), &it.body);
                // A step the wrong way is a hang, which any test shows.
                self.worded(Wording::Aside, |this| it.update.iter().for_each(|step| this.visit_expression(step)));
            }
            Statement::ForInStatement(it) => {
                self.visit_expression(&it.right);
                self.repeat(None, &it.body);
            }
            Statement::ForOfStatement(it) => {
                self.visit_expression(&it.right);
                self.repeat(None, &it.body);
            }
            Statement::SwitchStatement(it) => self.switch(it),
            Statement::TryStatement(it) => {
                self.visit_block_statement(&it.block);
                it.handler.iter().for_each(|handler| self.catch(handler));
                it.finalizer.iter().for_each(|block| self.visit_block_statement(block));
            }
            Statement::LabeledStatement(it) => self.under(self.dominating, |this| this.visit_statement(&it.body)),
            Statement::ThrowStatement(it) => {
                self.mutate_throw(it);
                self.worded(Wording::Aside, |this| this.visit_expression(&it.argument));
            }
            Statement::ReturnStatement(it) => {
                it.argument.iter().for_each(|value| self.mutate_result(value));
                walk::walk_statement(self, statement);
            }
            Statement::BreakStatement(it) if it.label.is_none() => self.mutate_jump(it.span, "continue;"),
            Statement::ContinueStatement(it) if it.label.is_none() => self.mutate_jump(it.span, "break;"),
            Statement::ExpressionStatement(it) => self.effect(&it.expression),
            _ => walk::walk_statement(self, statement),
        }
    }

    /// An expression whose value is not used.
    fn effect(&mut self, expr: &Expression) {
        if let Expression::SequenceExpression(all) = expr {
            return all.expressions.iter().for_each(|it| self.effect(it));
        }
        self.on_import(expr.span(), |this| {
            this.worded(if mutate::is_log(expr) { Wording::Log } else { Wording::No }, |this| {
                this.mutate_effect(expr);
                this.visit_expression(expr);
            });
        });
    }

    fn conditional(&mut self, it: &IfStatement) {
        let (yes, no) = self.choose(&it.test);
        self.under(yes, |this| this.visit_statement(&it.consequent));
        self.under(no, |this| it.alternate.iter().for_each(|other| this.visit_statement(other)));
        if leaves(&it.consequent) {
            self.dominating = no;
        }
    }

    fn repeat(&mut self, test: Option<&Expression>, body: &Statement) {
        let is_constant = |test: &Expression| match test {
            Expression::UnaryExpression(minified) => minified.argument.is_literal(),
            _ => test.is_literal(),
        };
        let entered = match test.filter(|test| !is_constant(test)) {
            Some(test) => self.decide(test, "loop").0,
            None => {
                let entered = self.branch(body.span().start);
                self.insert(body.span().start, true, &format!("{{__ecg.turn({entered});"));
                self.insert(body.span().end, false, "}");
                entered
            }
        };
        self.loop_body(body, entered);
    }

    fn loop_body(&mut self, body: &Statement, entered: Probe) {
        let outer = std::mem::replace(&mut self.is_in_loop, true);
        self.under(entered, |this| this.visit_statement(body));
        self.is_in_loop = outer;
    }

    fn switch(&mut self, it: &SwitchStatement) {
        let subject = self.trace_subject(&it.discriminant);
        self.visit_expression(&it.discriminant);
        let outer = std::mem::replace(&mut self.is_in_loop, false);
        for case in &it.cases {
            if let Some(label) = &case.test {
                if let Some(subject) = subject {
                    let site = self.site();
                    self.hook(label.span(), "label", format_args!("{subject},{site}"));
                    self.mutate_texts(label);
                }
                self.visit_expression(label);
            }
            let matched = self.branch(case.span.start);
            let start = case.consequent.first().map_or(case.span.end, |first| first.span().start);
            self.insert(start, true, &format!("__ecg.hit({matched});"));
            self.under(matched, |this| this.visit_statements(&case.consequent));
        }
        self.is_in_loop = outer;
        if !it.cases.is_empty() && it.cases.iter().all(|case| case.test.is_some()) {
            let unmatched = self.branch(it.span.start);
            self.insert(it.span.end - 1, true, &format!("break;default:__ecg.hit({unmatched});"));
        }
    }

    fn catch(&mut self, handler: &CatchClause) {
        let caught = self.branch(handler.span.start);
        self.insert(handler.body.span.start + 1, true, &format!("__ecg.caught({caught});"));
        self.under(caught, |this| {
            this.mutate_catch(handler);
            this.visit_block_statement(&handler.body);
        });
    }
}
