//! Hooks that tell the search what a value was compared with, or what was looked for in it.

use oxc::ast::ast::*;
use oxc::span::GetSpan;

use super::Splicer;
use crate::names::dotted;

/// Methods whose first argument is looked for in their receiver, or matched with it.
#[rustfmt::skip]
const SEARCHES: &[&str] = &[
    "includes", "startsWith", "endsWith", "indexOf", "lastIndexOf", "split", "replace", "replaceAll", "search", "match",
    "matchAll", "test", "exec", "has", "get", "hasOwnProperty",
];
/// No argument is reached through these.
const SURROUNDINGS: &[&str] =
    &["module", "exports", "require", "process", "console", "globalThis", "global", "window", "document", "arguments"];
const OPTIONS: &[&str] = &["opt", "conf", "cfg", "setting", "param"];

/// Whether a `?.` inside it can skip what follows it, which brackets would prevent.
fn is_open(expr: &Expression) -> bool {
    match expr {
        Expression::Super(_) => true,
        Expression::CallExpression(call) => call.optional || is_open(&call.callee),
        Expression::TSNonNullExpression(inner) => is_open(&inner.expression),
        _ => expr.as_member_expression().is_some_and(|it| it.optional() || is_open(it.object())),
    }
}

/// The hook for reading from an object that may be an argument, or a part of one.
fn reader(object: &Expression) -> Option<&'static str> {
    let path = dotted(object).filter(|path| path != "this" && !is_open(object))?;
    let (root, last) = (path.split('.').next()?, path.rsplit('.').next()?.to_lowercase());
    let is_outside = SURROUNDINGS.contains(&root) || root.len() > 1 && root.starts_with(char::is_uppercase);
    (!is_outside).then(|| if OPTIONS.iter().any(|it| last.contains(it)) { "option" } else { "read" })
}

impl Splicer<'_> {
    /// `item` is evaluated right after `container`, and looked for in it.
    fn trace_search(&mut self, hook: &str, container: &Expression, item: &Expression) {
        let site = self.site();
        if let Expression::Identifier(name) = container {
            // Left as it is, it keeps its name in the runtime's messages.
            self.hook(item.span(), hook, format_args!("{site},{}", name.name));
        } else if !is_open(container) {
            self.hook(container.span(), "hold", site);
            self.hook(item.span(), hook, site);
        }
    }

    pub(super) fn trace_call(&mut self, call: &CallExpression) {
        let Expression::StaticMemberExpression(method) = &call.callee else { return };
        let argument = |at: usize| call.arguments.get(at).and_then(Argument::as_expression);
        let Some(first) = argument(0).filter(|_| !self.is_on_import()) else { return };
        let name = method.property.name.as_str();
        let asks_for_key =
            || name == "hasOwn" || name == "call" && dotted(&method.object).is_some_and(|it| it.contains("has"));
        if name == "isArray" {
            let site = self.site();
            self.hook(first.span(), "type", format_args!("'array',{site}"));
        } else if let Some(key) = argument(1).filter(|_| asks_for_key()) {
            self.trace_search("key", first, key);
        } else if SEARCHES.contains(&name) {
            self.trace_search("search", &method.object, first);
        }
    }

    fn trace_read(&mut self, object: &Expression, name: &str) {
        if let Some(hook) = reader(object).filter(|_| !self.is_on_import() && !["length", "prototype"].contains(&name))
        {
            let site = self.site();
            self.hook(object.span(), hook, format_args!("{},{site}", serde_json::Value::from(name)));
        }
    }

    pub(super) fn trace_member(&mut self, member: &MemberExpression) {
        match member {
            MemberExpression::StaticMemberExpression(it) => self.trace_read(&it.object, &it.property.name),
            MemberExpression::ComputedMemberExpression(it) => {
                let is_index = matches!(it.expression, Expression::NumericLiteral(_) | Expression::UpdateExpression(_));
                if !is_index && !self.is_on_import() {
                    self.trace_search("key", &it.object, &it.expression);
                }
            }
            MemberExpression::PrivateFieldExpression(_) => {}
        }
    }

    pub(super) fn trace_pattern(&mut self, pattern: &BindingPattern, value: &Expression) {
        let BindingPattern::ObjectPattern(pattern) = pattern else { return };
        for property in &pattern.properties {
            if let PropertyKey::StaticIdentifier(key) = &property.key {
                self.trace_read(value, &key.name);
            }
        }
    }

    pub(super) fn trace_type(&mut self, operand: &Expression) {
        let wanted = serde_json::Value::from(self.wanted_type.take());
        if self.is_on_import() || dotted(operand).is_some() && reader(operand).is_none() {
            return;
        }
        // Only `typeof` may name what was never declared.
        let guard = match operand.get_inner_expression() {
            Expression::Identifier(name) => format!("typeof {}=='undefined'?void 0:", name.name),
            _ => String::new(),
        };
        let site = self.site();
        self.wrap(operand.span(), &format!("__ecg.type({guard}("), &format!("),{wanted},{site})"));
    }

    /// The site at which the subject of a `switch` is held for its labels.
    pub(super) fn trace_subject(&mut self, subject: &Expression) -> Option<u32> {
        if self.is_on_import() || matches!(subject, Expression::UnaryExpression(it) if it.operator.is_typeof()) {
            return None;
        }
        let site = self.site();
        self.hook(subject.span(), "hold", site);
        Some(site)
    }
}
