//! The faults that are offered for literals, calls and statements. Each is an edit of the real file, and a switch.

mod operators;

use std::ops::RangeInclusive;

use ecg_lang::mutants::{MOST_IN_STATEMENT, thin};
use oxc::ast::ast::*;
use oxc::span::{GetSpan, Span};

use super::{Fault, LAST, Splicer, Wording};
use crate::names::{dotted, is_error};
use crate::source::Source;

/// Methods whose result turns on the text that they are given.
const TEXT_METHODS: &[&str] =
    &["startsWith", "endsWith", "includes", "indexOf", "split", "join", "replace", "replaceAll", "padStart", "padEnd"];
/// Swapping their arguments changes nothing, or fails whatever a test asserts.
#[rustfmt::skip]
const UNSWAPPED: &[&str] =
    &["min", "max", "hypot", "imul", "is", "call", "apply", "bind", "defineProperty", "setPrototypeOf", "reduce", "then"];
const OPPOSITES: &[(&str, &str)] = &[
    ("Math.min", "Math.max"),
    ("Math.max", "Math.min"),
    ("Math.floor", "Math.ceil"),
    ("Math.ceil", "Math.floor"),
    ("Math.round", "Math.floor"),
];
/// Code that an import runs, and whose head has one of these, is about modules or the runtime.
const ASIDE: &[&str] =
    &["typeof ", "require", "__esModule", "defineProperty", "process.", "import.meta", "Symbol", "define."];
/// What compilers add to a file starts with one of these.
const HELPERS: &[&str] = &["__", "_interop", "_typeof", "_classCallCheck", "_createClass", "_defineProp", "_inherits"];
/// Of the texts in one collection.
const MOST_TEXTS: usize = 3;

/// The lines that `// pragma: no mutate` and Stryker's comments leave out.
pub fn marked(source: &Source, program: &Program) -> Vec<RangeInclusive<u32>> {
    let mut marked: Vec<RangeInclusive<u32>> = Vec::new();
    for comment in &program.comments {
        let text = comment.content_span().source_text(&source.text).trim_start();
        let line = source.line(comment.span.end);
        if text.contains("pragma: no mutate") {
            marked.push(line..=line);
        } else if text.starts_with("Stryker disable next-line") {
            marked.push(line..=line + 1);
        } else if text.starts_with("Stryker disable") {
            marked.push(line..=u32::MAX);
        } else if text.starts_with("Stryker restore") {
            marked.iter_mut().filter(|it| *it.end() == u32::MAX).for_each(|it| *it = *it.start()..=line);
        }
    }
    marked
}

pub fn wording_of(function: &str) -> Wording {
    if HELPERS.iter().any(|it| function.starts_with(it)) { Wording::Aside } else { Wording::No }
}

fn call_of<'e, 'a>(expr: &'e Expression<'a>) -> Option<&'e CallExpression<'a>> {
    match expr {
        Expression::CallExpression(call) => Some(call),
        Expression::AwaitExpression(it) => call_of(&it.argument),
        Expression::ChainExpression(chain) => match &chain.expression {
            ChainElement::CallExpression(call) => Some(call),
            _ => None,
        },
        _ => None,
    }
}

/// Whether it only logs or warns.
pub fn is_log(expr: &Expression) -> bool {
    const LEVELS: &[&str] = &["trace", "debug", "info", "warn", "warning", "error", "fatal", "log", "verbose"];
    let Some(path) = call_of(expr).and_then(|call| dotted(&call.callee)) else { return false };
    match path.rsplit_once('.') {
        Some((owner, name)) => {
            owner == "console"
                || name == "emitWarning"
                || LEVELS.contains(&name) && owner.to_lowercase().contains("log")
        }
        None => matches!(path.as_str(), "debug" | "warn" | "warning" | "deprecate"),
    }
}

/// A text, or those that a choice or a collection holds.
fn texts(expr: &Expression) -> Vec<Span> {
    let among = |items: &mut dyn Iterator<Item = &Expression>| items.flat_map(texts).take(MOST_TEXTS).collect();
    match expr.get_inner_expression() {
        Expression::StringLiteral(text) => vec![text.span],
        Expression::ConditionalExpression(it) => among(&mut [&it.consequent, &it.alternate].into_iter()),
        Expression::ArrayExpression(it) => among(&mut it.elements.iter().filter_map(|it| it.as_expression())),
        Expression::ObjectExpression(it) => {
            among(&mut it.properties.iter().filter_map(|it| Some(&it.as_property()?.value)))
        }
        _ => Vec::new(),
    }
}

impl Splicer<'_> {
    /// The switch, unless this fault is left out.
    fn offer(&mut self, span: Span, text: impl Into<String>) -> Option<u32> {
        let line = self.source.line(span.start);
        if self.wording == Wording::Aside || self.sites + 1 >= LAST {
            return None;
        }
        if self.wording == Wording::Log || self.marked.iter().any(|lines| lines.contains(&line)) {
            self.open.left_out += 1;
            return None;
        }
        let switch = self.site();
        self.open.faults.push(Fault { span, text: text.into(), switch, probe: self.dominating });
        Some(switch)
    }

    fn instead(&mut self, switch: u32, span: Span, other: &str) {
        self.wrap(span, &format!("__ecg.mutant==={switch}?{other}:("), ")");
    }

    /// Offers another expression in place of one.
    fn replace(&mut self, span: Span, other: &str) {
        if let Some(switch) = (!other.contains(['\n', '\r'])).then(|| self.offer(span, other)).flatten() {
            self.instead(switch, span, other);
        }
    }

    fn around(&mut self, statement: Span, before: String) {
        self.splices.insert(statement.start as usize, true, format!("{{{before}"));
        self.splices.insert(statement.end as usize, false, "}".to_owned());
    }

    /// Visits a piece of code, and if an import runs it, keeps only a few of its faults.
    pub(super) fn on_import(&mut self, span: Span, visit: impl FnOnce(&mut Self)) {
        if !self.is_on_import() {
            return visit(self);
        }
        let head: String = self.text(span).chars().take(100).take_while(|it| !"\n{".contains(*it)).collect();
        let is_aside = head.starts_with("__") || ASIDE.iter().any(|it| head.contains(it));
        let (start, wrappers) = (self.open.faults.len(), self.wrappers);
        self.worded(if is_aside { Wording::Aside } else { Wording::No }, visit);
        if wrappers == self.wrappers {
            thin(&mut self.open.faults, start, MOST_IN_STATEMENT);
        }
    }

    pub(super) fn mutate_value(&mut self, expr: &Expression) {
        match expr {
            Expression::BooleanLiteral(it) => self.replace(it.span, if it.value { "false" } else { "true" }),
            Expression::NumericLiteral(it) if it.value + 1.0 != it.value => {
                // A whole number right before a member would take its dot.
                let is_receiver = self.source.text[it.span.end as usize..].starts_with('.');
                self.replace(it.span, &format!("{}{}", it.value + 1.0, if is_receiver { " " } else { "" }));
            }
            Expression::BigIntLiteral(it) => {
                it.value
                    .parse::<u64>()
                    .into_iter()
                    .for_each(|n| self.replace(it.span, &format!("{}n", u128::from(n) + 1)));
            }
            Expression::UpdateExpression(it) => {
                let (old, text) = (it.operator.as_str(), self.text(it.span));
                if text.replace(old, "").chars().all(|it| it.is_alphanumeric() || "_$.#".contains(it)) {
                    let is_joined = self.source.text[..it.span.start as usize].ends_with(['+', '-']);
                    let new = text.replace(old, if old == "++" { "--" } else { "++" });
                    self.replace(it.span, &format!("{}{new}", if is_joined { " " } else { "" }));
                }
            }
            _ => {}
        }
    }

    fn mutate_text(&mut self, span: Span) {
        let (quote, rest) = self.text(span).split_at(1);
        self.replace(span, &format!("{quote}XX{rest}"));
    }

    pub(super) fn mutate_texts(&mut self, expr: &Expression) {
        texts(expr).into_iter().for_each(|span| self.mutate_text(span));
    }

    /// For a constant or a default. A sentence is taken for a message.
    pub(super) fn mutate_setting(&mut self, value: &Expression) {
        for span in texts(value) {
            if self.text(span).split_whitespace().count() < 3 {
                self.mutate_text(span);
            }
        }
    }

    pub(super) fn mutate_result(&mut self, value: &Expression) {
        if self.is_on_import() {
            return;
        }
        let is_computed = !value.is_literal() && !value.is_undefined() && !value.is_void();
        // Minified code has no space after `return`.
        let is_joined = self.source.text[..value.span().start as usize].ends_with("return");
        if let Some(switch) =
            is_computed.then(|| self.offer(value.span(), if is_joined { " undefined" } else { "undefined" })).flatten()
        {
            self.instead(switch, value.span(), "void 0");
        }
        self.mutate_texts(value);
    }

    /// Removes a call, or a change to an object.
    pub(super) fn mutate_effect(&mut self, expr: &Expression) {
        let is_removable = match expr {
            Expression::AssignmentExpression(it) if self.is_on_import() => return self.mutate_setting(&it.right),
            Expression::AssignmentExpression(it) => it.left.is_member_expression(),
            Expression::UnaryExpression(it) => it.operator.is_delete(),
            _ => call_of(expr).is_some_and(|call| !call.callee.is_super() && !call.callee.is_function()),
        };
        if is_removable && !self.is_on_import() {
            self.replace(expr.span(), "void 0");
        }
    }

    pub(super) fn mutate_call(&mut self, call: &CallExpression) {
        let path = dotted(&call.callee).unwrap_or_default();
        let method = call.callee.as_member_expression().and_then(|it| it.static_property_name());
        if let Some((_, other)) = OPPOSITES.iter().find(|it| it.0 == path) {
            self.replace(call.callee.span(), other);
        }
        let argument = |at: usize| call.arguments.get(at).and_then(Argument::as_expression);
        let is_variable =
            |it: &&Expression| dotted(it).is_some_and(|path| path != "this" && path == self.text(it.span()));
        if let (Some(first), Some(second)) = (argument(0).filter(is_variable), argument(1).filter(is_variable)) {
            let (a, b, both) = (self.text(first.span()), self.text(second.span()), first.span().merge(second.span()));
            let comma = self.text(Span::new(first.span().end, second.span().start));
            let swaps = a != b && !method.is_some_and(|it| UNSWAPPED.contains(&it)) && !self.is_on_import();
            if let Some(switch) = swaps.then(|| self.offer(both, format!("{b}{comma}{a}"))).flatten() {
                self.instead(switch, first.span(), b);
                self.instead(switch, second.span(), a);
            }
        } else if method.is_some_and(|it| TEXT_METHODS.contains(&it)) {
            argument(0).into_iter().for_each(|first| self.mutate_texts(first));
        }
    }

    pub(super) fn mutate_jump(&mut self, statement: Span, other: &str) {
        if let Some(switch) = self.is_in_loop.then(|| self.offer(statement, other)).flatten() {
            self.around(statement, format!("if(__ecg.mutant==={switch}){other}"));
        }
    }

    pub(super) fn mutate_throw(&mut self, it: &ThrowStatement) {
        // These mark code that is not meant to run.
        let text = self.text(it.span).to_lowercase();
        if self.is_on_import() || text.contains("not implemented") || text.contains("unreachable") {
            return;
        }
        if let Some(switch) = self.offer(it.span, "{}") {
            self.around(it.span, format!("if(__ecg.mutant!=={switch})"));
        }
        // Every other class passes for an `Error`, so that one has no replacement.
        if let Expression::NewExpression(error) = &it.argument
            && is_error(&error.callee)
            && !error.callee.is_specific_id("Error")
        {
            self.replace(error.callee.span(), "Error");
        }
    }

    /// The handler catches nothing.
    pub(super) fn mutate_catch(&mut self, handler: &CatchClause) {
        let Some(error) = handler.param.as_ref().and_then(|it| it.pattern.get_identifier_name()) else { return };
        let start = Span::empty(handler.body.span.start + 1);
        if let Some(switch) = (!self.is_on_import()).then(|| self.offer(start, format!(" throw {error};"))).flatten() {
            self.splices.insert(start.start as usize, true, format!("if(__ecg.mutant==={switch})throw {error};"));
        }
    }
}
