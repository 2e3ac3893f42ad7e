//! Rewords the messages of errors, unless the project reads them or documents them.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{self as ast, Expr, Operator, Stmt};
use ruff_python_stdlib::builtins::is_python_builtin;
use ruff_text_size::{Ranged, TextRange};

use super::survey::{Survey, last_name};
use super::{Edits, File};

/// Their argument is data.
const CARRIERS: &[&str] = &["KeyError", "StopIteration", "StopAsyncIteration", "SystemExit"];
const USUAL_NAMES: &[&str] = &["e", "ex", "exc", "err", "error", "exception"];

/// The literal parts of a message.
fn literals(message: &Expr) -> Vec<TextRange> {
    match message {
        Expr::StringLiteral(text) => text.value.iter().map(|part| part.content_range()).collect(),
        Expr::FString(text) => {
            let plain = text.value.literals().map(|part| part.content_range());
            plain.chain(text.value.elements().filter(|it| it.is_literal()).map(Ranged::range)).collect()
        }
        Expr::BinOp(sum) if sum.op == Operator::Add => [literals(&sum.left), literals(&sum.right)].concat(),
        Expr::BinOp(filled) if filled.op == Operator::Mod => literals(&filled.left),
        Expr::Call(call) => match &*call.func {
            Expr::Attribute(method) if method.attr.as_str() == "format" => literals(&method.value),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

fn reword(text: &str, survey: &Survey) -> String {
    ecg_lang::reword(text, |word| {
        survey.parameters.contains(word) || survey.has_class(word) || is_python_builtin(word, 13, false)
    })
}

#[derive(Default)]
struct Raises<'a>(Vec<&'a ast::ExprCall>);

impl<'a> Visitor<'a> for Raises<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        self.0.extend(stmt.as_raise_stmt().and_then(|stmt| stmt.exc.as_ref()?.as_call_expr()));
        visitor::walk_stmt(self, stmt);
    }
}

/// Looks for a message that is compared, taken apart, or kept in a variable.
#[derive(Default)]
struct Readings<'a> {
    caught: Vec<&'a str>,
    found: bool,
}

impl Readings<'_> {
    fn is_message(&self, expr: &Expr) -> bool {
        let is_error = |expr: &Expr| {
            expr.as_name_expr().is_some_and(|it| self.caught.contains(&&*it.id) || USUAL_NAMES.contains(&&*it.id))
        };
        match expr {
            Expr::Attribute(part) => matches!(part.attr.as_str(), "args" | "message" | "msg") && is_error(&part.value),
            Expr::Call(call) => {
                matches!(last_name(&call.func), Some("str" | "repr")) && call.arguments.args.iter().any(is_error)
            }
            _ => false,
        }
    }
}

impl<'a> Visitor<'a> for Readings<'a> {
    fn visit_except_handler(&mut self, handler: &'a ast::ExceptHandler) {
        let ast::ExceptHandler::ExceptHandler(inner) = handler;
        self.caught.extend(inner.name.as_ref().map(|name| name.as_str()));
        visitor::walk_except_handler(self, handler);
    }

    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        if let Stmt::Assign(assign) = stmt {
            let value = assign.value.as_subscript_expr().map_or(&assign.value, |item| &item.value);
            self.found |= self.is_message(value) && !assign.targets[0].is_subscript_expr();
        }
        visitor::walk_stmt(self, stmt);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let read = match expr {
            Expr::Compare(_) => Some(expr),
            Expr::Attribute(method) => Some(&*method.value),
            Expr::Subscript(item) => Some(&*item.slice),
            Expr::Call(call) => {
                matches!(last_name(&call.func), Some("match" | "search" | "fullmatch" | "findall" | "get"))
                    .then_some(expr)
            }
            _ => None,
        };
        self.found |= read.is_some_and(|read| any_over_expr(read, &|it: &Expr| self.is_message(it)));
        visitor::walk_expr(self, expr);
    }
}

pub fn are_read(file: &File) -> bool {
    let mut readings = Readings::default();
    readings.visit_body(&file.body);
    readings.found
}

pub fn edits(file: &File, survey: &Survey, outside: &[String]) -> Edits {
    let mut raises = Raises::default();
    raises.visit_body(&file.body);
    let is_error = |name: &str| {
        !CARRIERS.iter().any(|carrier| name.ends_with(carrier))
            && (name.ends_with("Error") || name.ends_with("Exception") || survey.has_class(name))
    };
    let is_documented = |text: &str| {
        let mut pages = survey.docs.iter().copied().chain(outside.iter().map(String::as_str));
        text.trim().len() >= 12 && pages.any(|page| page.contains(text.trim()))
    };
    let errors = raises.0.into_iter().filter(|call| last_name(&call.func).is_some_and(is_error));
    let messages = errors.filter_map(|call| call.arguments.args.first()).map(literals).filter(|parts| {
        let texts = || parts.iter().map(|part| &file.text[*part]);
        // A single word is likelier to be a code.
        texts().any(|text| text.contains(' ')) && !texts().any(is_documented)
    });
    let edits = messages.flatten().map(|part| (part, reword(&file.text[part], survey)));
    edits.filter(|(part, new)| *new != file.text[*part]).collect()
}
