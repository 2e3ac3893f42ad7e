//! Reads test files: marks each assertion that could fail, without moving a line, and finds where each test lies.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, Span};

use crate::source::Source;

/// worker/suite_tester.cjs reads it.
const MARK: &str = "globalThis.__ecg_asserted[0] = 1, ";
const ASSERTING: [&str; 9] =
    ["expect", "assert", "should", "getBy", "getAllBy", "findBy", "findAllBy", "fail", "verify"];
/// The helpers of a bug's guard, which fail if it is back.
const GUARDING: [&str; 3] = ["noCrash", "timeLimit", "unlessRejected"];
/// What hangs on `expect` and checks nothing.
const IDLE: [&str; 5] = ["assertions", "hasAssertions", "extend", "addSnapshotSerializer", "addEqualityTesters"];

#[derive(Default)]
struct Marker {
    /// Names that were imported from a library of assertions.
    imported: HashSet<String>,
    statement: Option<u32>,
    edits: Vec<(u32, String)>,
}

/// `expect(a).not.toBe(b)` has three names and two arguments.
#[derive(Default)]
struct Chain<'a> {
    /// From the last to the first.
    names: Vec<&'a str>,
    arguments: usize,
    varies: bool,
}

impl<'a> Chain<'a> {
    fn of(mut expression: &Expression<'a>) -> Self {
        let mut chain = Self::default();
        loop {
            expression = match expression {
                Expression::CallExpression(call) => {
                    chain.arguments += call.arguments.len();
                    chain.varies |=
                        call.arguments.iter().any(|it| !it.as_expression().is_some_and(|it| it.is_literal()));
                    &call.callee
                }
                Expression::StaticMemberExpression(member) => {
                    chain.names.push(member.property.name.as_str());
                    &member.object
                }
                Expression::Identifier(name) => {
                    chain.names.push(name.name.as_str());
                    return chain;
                }
                _ => {
                    chain.varies = true;
                    return chain;
                }
            };
        }
    }
}

/// Whether a statement throws or fails, outside any function in it.
fn gives_up(statement: &Statement) -> bool {
    match statement {
        Statement::ThrowStatement(_) => true,
        Statement::BlockStatement(block) => block.body.iter().any(gives_up),
        Statement::ExpressionStatement(it) => is_failure(&it.expression),
        Statement::ReturnStatement(it) => it.argument.as_ref().is_some_and(is_failure),
        _ => false,
    }
}

fn is_failure(expression: &Expression) -> bool {
    let chain = Chain::of(expression);
    match chain.names.first() {
        Some(&"done") => chain.arguments > 0,
        name => matches!(name, Some(&("fail" | "unreachable" | "reject"))),
    }
}

impl Marker {
    fn asserts(&self, expression: &Expression) -> bool {
        let Chain { names, arguments, varies } = Chain::of(expression);
        let is_asserting = |name: &&str| ASSERTING.iter().chain(&GUARDING).any(|it| name.starts_with(it));
        let is_imported = names.last().is_some_and(|name| self.imported.contains(*name));
        let is_call = matches!(expression, Expression::CallExpression(_));
        let is_getter = names.iter().skip(1).any(|name| matches!(*name, "expect" | "should"));
        if !(is_call && (is_imported || names.iter().any(is_asserting)) || is_getter && !is_call) {
            return false;
        }
        let is_bare =
            is_imported || matches!(names.last(), Some(&("expect" | "assert"))) || names.ends_with(&["assert", "t"]);
        let is_constant = is_bare && arguments > 0 && !varies;
        !is_constant && names != ["expect"] && !names.iter().any(|name| IDLE.contains(name))
    }

    fn mark(&mut self, span: Span) {
        // A bracket at the start of a statement would continue the one before it.
        if self.statement == Some(span.start) {
            self.edits.push((span.start, MARK.to_owned()));
        } else {
            self.edits.extend([(span.start, format!("({MARK}")), (span.end, ")".to_owned())]);
        }
    }
}

impl<'a> Visit<'a> for Marker {
    fn visit_import_declaration(&mut self, import: &ImportDeclaration<'a>) {
        if import.source.value.contains("assert") {
            self.imported.extend(import.specifiers.iter().flatten().map(|it| it.local().name.to_string()));
        }
    }

    fn visit_variable_declarator(&mut self, declarator: &VariableDeclarator<'a>) {
        let required = match &declarator.init {
            Some(Expression::CallExpression(call)) => call.common_js_require(),
            _ => None,
        };
        if required.is_some_and(|name| name.value.contains("assert")) {
            self.imported.extend(declarator.id.get_binding_identifiers().iter().map(|it| it.name.to_string()));
        }
        walk::walk_variable_declarator(self, declarator);
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        match statement {
            Statement::ExpressionStatement(it) => self.statement = Some(it.span.start),
            Statement::IfStatement(it) if gives_up(&it.consequent) || it.alternate.as_ref().is_some_and(gives_up) => {
                self.edits.push((it.test.span().start, MARK.to_owned()));
            }
            Statement::TryStatement(it) if it.block.body.iter().any(gives_up) => {
                self.edits.push((it.block.span.start + 1, format!("{MARK}0;")));
            }
            _ => {}
        }
        walk::walk_statement(self, statement);
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ArrowFunctionExpression<'a>) {
        match arrow.get_expression() {
            Some(body) => self.visit_expression(body),
            None => walk::walk_arrow_function_expression(self, arrow),
        }
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        if self.asserts(expression) {
            self.mark(expression.span());
        } else if let Expression::CallExpression(call) = expression {
            // The parts of a chain are not judged by themselves.
            self.visit_callee(&call.callee);
            self.visit_arguments(&call.arguments);
        } else {
            walk::walk_expression(self, expression);
        }
    }
}

impl Marker {
    fn visit_callee(&mut self, callee: &Expression) {
        match callee {
            Expression::CallExpression(call) => {
                self.visit_callee(&call.callee);
                self.visit_arguments(&call.arguments);
            }
            Expression::StaticMemberExpression(member) => self.visit_callee(&member.object),
            other => walk::walk_expression(self, other),
        }
    }
}

pub fn marked(source: &Source) -> String {
    let allocator = Allocator::default();
    let mut marker = Marker::default();
    marker.visit_program(&source.parse(&allocator).program);
    marker.edits.sort_by_key(|(at, _)| *at);
    let (mut text, mut done) = (String::new(), 0);
    for (at, edit) in &marker.edits {
        text.extend([&source.text[done..*at as usize], edit]);
        done = *at as usize;
    }
    text + &source.text[done..]
}

/// A call that defines a test, or one for each row of a table.
pub struct Definition {
    pub lines: RangeInclusive<u32>,
    pub is_table: bool,
    /// As it is written, if it is a plain string.
    pub title: Option<String>,
}

struct Definitions<'s> {
    source: &'s Source,
    in_loop: bool,
    found: Vec<Definition>,
}

impl<'a> Visit<'a> for Definitions<'_> {
    fn visit_for_of_statement(&mut self, statement: &ForOfStatement<'a>) {
        let was = std::mem::replace(&mut self.in_loop, true);
        walk::walk_for_of_statement(self, statement);
        self.in_loop = was;
    }

    fn visit_expression(&mut self, expression: &Expression<'a>) {
        let Expression::CallExpression(call) = expression else { return walk::walk_expression(self, expression) };
        let callee = match &call.callee {
            Expression::TaggedTemplateExpression(tagged) => &tagged.tag,
            callee => callee,
        };
        let names = Chain::of(callee).names;
        let is_test = names.last().is_some_and(|name| matches!(*name, "test" | "it" | "xit" | "fit" | "xtest"));
        if !is_test {
            return walk::walk_expression(self, expression);
        }
        let lines = self.source.line(call.span.start)..=self.source.line(call.span.end);
        let is_table = self.in_loop || names.iter().any(|name| matches!(*name, "each" | "for"));
        let title = match call.arguments.first() {
            Some(Argument::StringLiteral(title)) => Some(title.value.to_string()),
            _ => None,
        };
        self.found.push(Definition { lines, is_table, title });
    }
}

pub fn definitions(source: &Source) -> Vec<Definition> {
    let allocator = Allocator::default();
    let mut definitions = Definitions { source, in_loop: false, found: Vec::new() };
    definitions.visit_program(&source.parse(&allocator).program);
    definitions.found
}
