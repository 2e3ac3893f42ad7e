//! The walk over a file: its functions and classes, and the parts that hold no code.

use oxc::allocator::Vec as ArenaVec;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, Span};
use oxc::syntax::scope::ScopeFlags;

use super::{Splicer, Wording, mutate};

impl Splicer<'_> {
    fn function(&mut self, span: Span, parameters: &FormalParameters, body: &FunctionBody) {
        // The engine checks such a body against a grammar of its own.
        if body.directives.iter().any(|it| it.directive == "use asm") {
            return;
        }
        if self.names.is_wrapper(span) {
            self.wrappers += 1;
            let wording = std::mem::replace(&mut self.wording, Wording::No);
            self.visit_statements(&body.statements);
            self.wording = wording;
            return;
        }
        let entry = self.probe(span.start);
        let start = body.directives.last().map_or(body.span.start + 1, |it| it.span.end);
        self.insert(start, true, &format!(";__ecg.turn({entry});"));
        self.enter(span, entry, |this| {
            this.visit_formal_parameters(parameters);
            this.visit_statements(&body.statements);
        });
    }

    fn terminate(&mut self, span: Span) {
        if !self.text(span).ends_with(';') {
            self.insert(span.end, false, ";");
        }
    }
}

impl<'a> Visit<'a> for Splicer<'_> {
    fn visit_ts_type(&mut self, _: &TSType<'a>) {}

    fn visit_ts_interface_declaration(&mut self, _: &TSInterfaceDeclaration<'a>) {}

    // Its members must stay constant expressions.
    fn visit_ts_enum_declaration(&mut self, _: &TSEnumDeclaration<'a>) {}

    fn visit_decorator(&mut self, _: &Decorator<'a>) {}

    fn visit_property_key(&mut self, it: &PropertyKey<'a>) {
        it.as_expression().filter(|key| !key.is_literal()).into_iter().for_each(|key| self.visit_expression(key));
    }

    fn visit_program(&mut self, it: &Program<'a>) {
        it.directives.iter().for_each(|directive| self.terminate(directive.span));
        self.visit_statements(&it.body);
    }

    fn visit_function(&mut self, it: &Function<'a>, _: ScopeFlags) {
        it.body.iter().for_each(|body| self.function(it.span, &it.params, body));
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        if let ArrowFunctionBody::FunctionBody(body) = &it.body {
            return self.function(it.span, &it.params, body);
        }
        let Some(value) = it.body.as_expression() else { return };
        if self.names.is_wrapper(it.span) {
            return self.visit_expression(value);
        }
        let entry = self.probe(it.span.start);
        self.wrap(value.span(), &format!("__ecg.turn({entry}),"), "");
        self.enter(it.span, entry, |this| {
            this.visit_formal_parameters(&it.params);
            this.worded(if mutate::is_log(value) { Wording::Log } else { Wording::No }, |this| {
                this.mutate_result(value);
                this.visit_expression(value);
            });
        });
    }

    fn visit_formal_parameter(&mut self, it: &FormalParameter<'a>) {
        it.initializer.iter().for_each(|default| self.mutate_setting(default));
        walk::walk_formal_parameter(self, it);
    }

    fn visit_assignment_pattern(&mut self, it: &AssignmentPattern<'a>) {
        self.mutate_setting(&it.right);
        walk::walk_assignment_pattern(self, it);
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        let Some(value) = &it.value else { return };
        self.terminate(it.span);
        // In brackets, a function would not be named after its field.
        if it.r#static || value.get_inner_expression().is_anonymous_function_definition() {
            self.mutate_setting(value);
            return self.visit_expression(value);
        }
        let entry = self.probe(it.span.start);
        self.wrap(value.span(), &format!("__ecg.hit({entry}),"), "");
        self.enter(it.span, entry, |this| {
            this.mutate_setting(value);
            this.visit_expression(value);
        });
        self.closed.pop_if(|field| field.faults.is_empty() && field.branches.is_empty());
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        let Some(value) = &it.init else { return };
        self.on_import(it.span, |this| {
            if this.is_on_import() {
                this.mutate_setting(value);
            }
            this.trace_pattern(&it.id, value);
            walk::walk_variable_declarator(this, it);
        });
    }

    fn visit_variable_declaration(&mut self, it: &VariableDeclaration<'a>) {
        if !it.declare {
            walk::walk_variable_declaration(self, it);
        }
    }

    fn visit_statements(&mut self, it: &ArenaVec<'a, Statement<'a>>) {
        self.under(self.dominating, |this| {
            for statement in it {
                this.terminate(statement.span());
                this.visit_statement(statement);
            }
        });
    }

    fn visit_statement(&mut self, it: &Statement<'a>) {
        if !self.is_on_import() && !matches!(it, Statement::BlockStatement(_)) {
            self.map.leading.push((self.source.line(it.span().start), self.dominating));
        }
        self.statement(it);
    }

    fn visit_expression(&mut self, it: &Expression<'a>) {
        self.expression(it);
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        // Any other callee would lose its receiver.
        if it.optional && it.callee.is_identifier_reference() {
            self.optional(&it.callee);
        }
        self.unread.insert(it.callee.span());
        self.trace_call(it);
        self.mutate_call(it);
        walk::walk_call_expression(self, it);
    }

    fn visit_member_expression(&mut self, it: &MemberExpression<'a>) {
        if it.optional() {
            self.optional(it.object());
        }
        if !self.unread.remove(&it.span()) {
            self.trace_member(it);
        }
        walk::walk_member_expression(self, it);
    }
}
