//! What a user would call each function of a file, and which functions only wrap the module's code.

use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, Span};
use oxc::syntax::scope::ScopeFlags;
use rustc_hash::{FxHashMap, FxHashSet};

/// A function's own name says more than one of these.
const VAGUE: &[&str] = &["default", "value", "get", "set"];

#[derive(Default)]
pub struct Names {
    /// Functions, class fields and classes, with what is around them. A callback inside a function has no name.
    named: FxHashMap<Span, String>,
    /// The functions that an import runs at once: an IIFE, or the factory of a UMD or AMD module.
    wrappers: FxHashSet<Span>,
}

#[derive(Default)]
struct Namer {
    names: Names,
    /// What the code around a value calls it.
    given: FxHashMap<Span, String>,
    owner: String,
    is_inside: bool,
}

impl Names {
    pub fn of(program: &Program) -> Self {
        let mut namer = Namer::default();
        namer.visit_program(program);
        namer.names
    }

    pub fn get(&self, span: Span) -> Option<&str> {
        self.named.get(&span).map(String::as_str)
    }

    pub fn is_wrapper(&self, span: Span) -> bool {
        self.wrappers.contains(&span)
    }
}

/// `a.b.c`, for an expression that is only that.
pub fn dotted(expr: &Expression) -> Option<String> {
    match expr.get_inner_expression() {
        Expression::Identifier(name) => Some(name.name.to_string()),
        Expression::ThisExpression(_) => Some("this".to_owned()),
        other => dotted_member(other.as_member_expression()?),
    }
}

fn dotted_member(member: &MemberExpression) -> Option<String> {
    let name = match member {
        MemberExpression::PrivateFieldExpression(it) => format!("#{}", it.field.name),
        _ => member.static_property_name()?.to_string(),
    };
    Some(format!("{}.{name}", dotted(member.object())?))
}

/// What an assignment defines, without the words that only say how it is exported or inherited.
pub fn assigned(target: &AssignmentTarget) -> Option<String> {
    let path = match target {
        AssignmentTarget::AssignmentTargetIdentifier(name) => name.name.to_string(),
        _ => dotted_member(target.as_member_expression()?)?,
    };
    let parts: Vec<&str> =
        path.split('.').filter(|it| !["module", "exports", "prototype", "this"].contains(it)).collect();
    Some(if parts.is_empty() { "default".to_owned() } else { parts.join(".") })
}

pub fn is_error(class: &Expression) -> bool {
    dotted(class).is_some_and(|name| name.ends_with("Error") || name.ends_with("Exception"))
}

/// The specifier, if this is a call of `require`.
pub fn required<'a>(call: &CallExpression<'a>) -> Option<&'a str> {
    match &call.arguments[..] {
        [Argument::StringLiteral(module)] if call.callee.is_specific_id("require") => Some(module.value.as_str()),
        _ => None,
    }
}

fn key_name(key: &PropertyKey) -> String {
    match key {
        PropertyKey::PrivateIdentifier(it) => format!("#{}", it.name),
        _ => key.static_name().map(Into::into).or_else(|| dotted(key.as_expression()?)).unwrap_or_else(|| "[]".into()),
    }
}

impl Namer {
    fn give(&mut self, value: &Expression, name: String) {
        match value.get_inner_expression() {
            Expression::AssignmentExpression(inner) => self.give(&inner.right, name),
            Expression::LogicalExpression(either) => self.give(&either.right, name),
            Expression::ConditionalExpression(choice) => {
                self.give(&choice.consequent, name.clone());
                self.give(&choice.alternate, name);
            }
            // As in `const parse = memoize(text => …)`.
            Expression::CallExpression(call) if !self.is_inside => {
                call.arguments.iter().filter_map(Argument::as_expression).for_each(|it| self.give(it, name.clone()));
            }
            value @ (Expression::FunctionExpression(_)
            | Expression::ArrowFunctionExpression(_)
            | Expression::ClassExpression(_)
            | Expression::ObjectExpression(_)) => _ = self.given.entry(value.span()).or_insert(name),
            _ => {}
        }
    }

    fn name(&mut self, span: Span, own: Option<&BindingIdentifier>) -> Option<String> {
        let given = self.given.remove(&span).filter(|name| own.is_none() || !VAGUE.contains(&name.as_str()));
        let name = given.or_else(|| own.map(|it| it.name.to_string()))?;
        Some(if self.owner.is_empty() { name } else { format!("{}.{name}", self.owner) })
    }

    fn within(&mut self, owner: Option<String>, is_function: bool, visit: impl FnOnce(&mut Self)) {
        let was_inside = self.is_inside;
        let outer = owner.map(|owner| std::mem::replace(&mut self.owner, owner));
        self.is_inside |= is_function;
        visit(self);
        self.is_inside = was_inside;
        if let Some(outer) = outer {
            self.owner = outer;
        }
    }

    fn function(&mut self, span: Span, own: Option<&BindingIdentifier>, visit: impl FnOnce(&mut Self)) {
        if self.names.is_wrapper(span) {
            return visit(self);
        }
        let name = self.name(span, own).or_else(|| (!self.is_inside).then(|| "<anonymous>".to_owned()));
        self.names.named.extend(name.clone().map(|name| (span, name)));
        self.within(name, true, visit);
    }
}

impl<'a> Visit<'a> for Namer {
    fn visit_function(&mut self, it: &Function<'a>, flags: ScopeFlags) {
        self.function(it.span, it.id.as_ref(), |this| walk::walk_function(this, it, flags));
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        self.function(it.span, None, |this| walk::walk_arrow_function_expression(this, it));
    }

    fn visit_class(&mut self, it: &Class<'a>) {
        let name = self.name(it.span, it.id.as_ref());
        self.names.named.extend(name.clone().map(|name| (it.span, name)));
        self.within(name, false, |this| walk::walk_class(this, it));
    }

    fn visit_object_expression(&mut self, it: &ObjectExpression<'a>) {
        let name = self.name(it.span, None).filter(|name| name != "default");
        self.within(name, false, |this| walk::walk_object_expression(this, it));
    }

    fn visit_object_property(&mut self, it: &ObjectProperty<'a>) {
        self.give(&it.value, key_name(&it.key));
        walk::walk_object_property(self, it);
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        self.given.insert(it.value.span, key_name(&it.key));
        walk::walk_method_definition(self, it);
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        let name = key_name(&it.key);
        self.names.named.insert(it.span, format!("{}.{name}", self.owner));
        it.value.iter().for_each(|value| self.give(value, name.clone()));
        self.within(None, !it.r#static, |this| walk::walk_property_definition(this, it));
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        if let (Some(name), Some(value)) = (it.id.get_identifier_name(), &it.init) {
            self.give(value, name.to_string());
        }
        walk::walk_variable_declarator(self, it);
    }

    fn visit_assignment_expression(&mut self, it: &AssignmentExpression<'a>) {
        assigned(&it.left).into_iter().for_each(|name| self.give(&it.right, name));
        walk::walk_assignment_expression(self, it);
    }

    fn visit_export_default_declaration(&mut self, it: &ExportDefaultDeclaration<'a>) {
        self.given.insert(it.declaration.span(), "default".to_owned());
        walk::walk_export_default_declaration(self, it);
    }

    fn visit_call_expression(&mut self, it: &CallExpression<'a>) {
        let callee = match it.callee.get_inner_expression() {
            Expression::StaticMemberExpression(how) if matches!(how.property.name.as_str(), "call" | "apply") => {
                &how.object
            }
            callee => callee,
        };
        if !self.is_inside && (callee.is_function() || callee.is_specific_id("define")) {
            let factory = it.arguments.iter().filter_map(Argument::as_expression).rfind(|it| it.is_function());
            self.names.wrappers.extend([callee].into_iter().chain(factory).map(GetSpan::span));
        }
        walk::walk_call_expression(self, it);
    }
}
