//! The node that holds each expression's value.

use ecg_evidence::{Name, Shape, Value};
use oxc::ast::ast::*;
use oxc::ast_visit::walk;

use super::graph::{Id, Origin, Parameter, Use, item};
use super::standard::{instance, number};
use super::syntax::{dotted, last_name, literal};
use super::walk::{Walker, key};
use super::{patterns, syntax};

/// A higher index is not a place in a tuple or among the arguments.
const MOST_SLOTS: i64 = 8;

impl Walker<'_> {
    pub fn value_or_fresh(&mut self, expression: Option<&Expression>) -> Id {
        match expression {
            Some(expression) => self.value(expression),
            None => self.graph.fresh(),
        }
    }

    pub fn value(&mut self, expression: &Expression) -> Id {
        if let Some(value) = literal(expression) {
            return self.graph.born(Origin::Value(value));
        }
        let id = self.evaluate(expression.get_inner_expression()).unwrap_or_else(|| self.graph.fresh());
        self.frame.seen.push(id);
        id
    }

    fn evaluate(&mut self, expression: &Expression) -> Option<Id> {
        if let Some(member) = expression.as_member_expression() {
            return Some(self.member(member));
        }
        Some(match expression {
            Expression::Identifier(name) => match (self.named(name), name.name.as_str()) {
                (Some(id), _) => id,
                (None, "exports") => self.exports,
                (None, "arguments") => {
                    let all = self.arguments()?;
                    self.graph.list_of(all)
                }
                _ => return None,
            },
            Expression::ThisExpression(_) => self.frame.this?,
            Expression::Super(_) => self.frame.base?,
            Expression::RegExpLiteral(it) => {
                let pattern = patterns::translate(it.regex.pattern.text.as_str(), &it.regex.flags.to_string());
                self.graph.born(pattern.map_or(Origin::Shape(instance("RegExp")), Origin::Pattern))
            }
            Expression::TemplateLiteral(template) => {
                template.expressions.iter().for_each(|it| _ = self.value(it));
                self.graph.born(Origin::Shape(Shape::Text))
            }
            Expression::FunctionExpression(it) => self.function(it, it.span.start, None, None),
            Expression::ArrowFunctionExpression(it) => self.arrow(it),
            Expression::ClassExpression(it) => self.class(it),
            Expression::ObjectExpression(object) => self.object(object),
            Expression::ArrayExpression(array) => {
                let list = self.graph.born(Origin::Array);
                for element in &array.elements {
                    let value = match element {
                        ArrayExpressionElement::SpreadElement(spread) => self.spread(spread),
                        other => self.value_or_fresh(other.as_expression()),
                    };
                    self.graph.store(value, item(), list);
                }
                list
            }
            Expression::CallExpression(call) => self.call(&call.callee, &call.arguments, false),
            Expression::NewExpression(call) => self.call(&call.callee, &call.arguments, true),
            Expression::ChainExpression(chain) => match &chain.expression {
                ChainElement::CallExpression(call) => self.call(&call.callee, &call.arguments, false),
                other => self.member(other.as_member_expression()?),
            },
            Expression::AwaitExpression(it) => self.value(&it.argument),
            Expression::SequenceExpression(it) => it.expressions.iter().fold(None, |_, it| Some(self.value(it)))?,
            Expression::AssignmentExpression(it) => self.assignment(it),
            Expression::UnaryExpression(it) => self.unary(it),
            Expression::BinaryExpression(it) => self.binary(it),
            Expression::LogicalExpression(it) => self.logical(it),
            Expression::ConditionalExpression(it) => self.conditional(it),
            Expression::UpdateExpression(it) => {
                let id = self.current(&it.argument)?;
                self.graph.expect(id, Shape::INT);
                self.graph.born(Origin::Shape(Shape::INT))
            }
            _ => {
                walk::walk_expression(self, expression);
                return None;
            }
        })
    }

    pub fn spread(&mut self, spread: &SpreadElement) -> Id {
        let items = self.value(&spread.argument);
        self.each(items)
    }

    pub fn key_of(&mut self, object: Id) -> Id {
        self.graph.mark(object, Use::Enumerated);
        self.graph.born(Origin::Key(object))
    }

    /// Objects laid over one another: each has the others for defaults.
    pub fn merge(&mut self, layers: &[Id], into: Id) {
        for layer in layers {
            self.graph.flow(*layer, into);
            let others = layers.iter().filter(|other| *other != layer);
            others.for_each(|other| self.graph.mark(*layer, Use::Default(*other)));
        }
    }

    fn object(&mut self, object: &ObjectExpression) -> Id {
        let own = self.graph.born(Origin::Object);
        let mut layers = vec![own];
        for property in &object.properties {
            match property {
                ObjectPropertyKind::SpreadProperty(spread) => layers.push(self.value(&spread.argument)),
                ObjectPropertyKind::ObjectProperty(it) => {
                    let value = match &it.value {
                        Expression::FunctionExpression(method) => self.function(method, it.span.start, Some(own), None),
                        other => self.value(other),
                    };
                    self.graph.store(value, key(&it.key), own);
                }
            }
        }
        if layers.len() == 1 {
            return own;
        }
        let whole = self.graph.fresh();
        self.merge(&layers, whole);
        whole
    }

    /// Any one of the arguments of the function that is being read.
    fn arguments(&mut self) -> Option<Id> {
        let (node, function) = (self.graph.fresh(), &mut self.graph.functions[self.frame.outer?]);
        // Beside named parameters, `arguments` is mostly passed on whole.
        if !function.parameters.is_empty() {
            let named: Vec<Id> = function.parameters.iter().map(|it| it.node).collect();
            return Some(if named.len() == 1 { named[0] } else { node });
        }
        Some(function.rest.get_or_insert(Parameter { name: None, node, is_optional: true }).node)
    }

    fn argument(&mut self, at: usize) -> Option<Id> {
        let outer = self.frame.outer?;
        while self.graph.functions[outer].parameters.len() <= at {
            let node = self.graph.fresh();
            self.graph.functions[outer].parameters.push(Parameter { name: None, node, is_optional: true });
        }
        Some(self.graph.functions[outer].parameters[at].node)
    }

    fn member(&mut self, member: &MemberExpression) -> Id {
        let index = match member {
            MemberExpression::ComputedMemberExpression(it) => Some(&it.expression),
            _ => None,
        };
        let slot = index.and_then(literal).and_then(|it| match it {
            Value::Int(at @ 0..MOST_SLOTS) => Some(at as usize),
            _ => None,
        });
        match (dotted(member.object()).as_deref(), name_of(member), slot) {
            (Some("module"), Some(name), _) if name == "exports" => return self.exports,
            (Some("arguments"), Some(_), _) => return self.graph.born(Origin::Shape(Shape::INT)),
            (Some("arguments"), _, Some(at)) => return self.argument(at).unwrap_or_else(|| self.graph.fresh()),
            _ => {}
        }
        let object = self.value(member.object());
        if member.optional() {
            self.graph.mark(object, Use::Asked);
        }
        self.graph.mark(object, Use::Read);
        match (name_of(member), slot) {
            (Some(name), _) => self.graph.part(object, name),
            (_, Some(at)) => self.slot(object, at),
            _ => {
                let key = self.value_or_fresh(index);
                self.index(object, key)
            }
        }
    }

    pub fn index(&mut self, object: Id, key: Id) -> Id {
        if let Some(name) = self.graph.text(key).map(Name::from) {
            return self.graph.part(object, name);
        }
        let read = self.graph.part(object, item());
        self.graph.mark(object, Use::Indexed(key, read));
        self.graph.mark(key, Use::KeyOf(object));
        read
    }

    /// Whether it names an object that gets members under other names too.
    pub fn is_shared(&self, expression: &Expression) -> bool {
        match expression {
            Expression::AssignmentExpression(it) => it.left.as_member_expression().is_some(),
            _ => {
                matches!(expression, Expression::ThisExpression(_))
                    || matches!(last_name(expression), Some("prototype" | "exports"))
            }
        }
    }

    fn current(&mut self, target: &SimpleAssignmentTarget) -> Option<Id> {
        match target {
            SimpleAssignmentTarget::AssignmentTargetIdentifier(name) => self.named(name),
            other => Some(self.member(other.as_member_expression()?)),
        }
    }

    fn assignment(&mut self, it: &AssignmentExpression) -> Id {
        let value = match (&it.right, it.left.as_member_expression()) {
            (Expression::FunctionExpression(method), Some(member))
                if syntax::last_name(member.object()) != Some("module")
                    && !name_of(member).is_some_and(|name| name.starts_with(char::is_uppercase)) =>
            {
                let owner = self.value(member.object());
                self.function(method, method.span.start, Some(owner), None)
            }
            (other, _) => self.value(other),
        };
        if it.operator == AssignmentOperator::Assign {
            self.assign(&it.left, value);
            return value;
        }
        let Some(old) = it.left.as_simple_assignment_target().and_then(|it| self.current(it)) else { return value };
        if it.operator.is_logical() {
            self.graph.mark(old, Use::Asked);
            self.graph.mark(old, Use::Default(value));
            self.graph.flow(value, old);
        } else if it.operator == AssignmentOperator::Addition {
            self.combine(old, value);
        } else {
            [old, value].into_iter().for_each(|id| self.graph.expect(id, number()));
        }
        old
    }

    /// `if (!a) a = b` gives `a` a default.
    fn replace(&mut self, old: Id, value: Id) {
        if self.is_checked(old) && self.frame.conditions.last().is_some_and(|seen| seen.contains(&old)) {
            self.graph.mark(old, Use::Default(value));
        }
    }

    fn set(&mut self, name: &IdentifierReference, value: Id) {
        let (Some(symbol), Some(old)) = (self.symbol(name), self.named(name)) else { return };
        self.replace(old, value);
        let owner = self.variables[&symbol].1;
        if owner.is_none() || owner != self.frame.function {
            return self.graph.flow(value, old);
        }
        // What is done to the variable from here on is not done to its old value, unless that may still be in it.
        let new = self.graph.either(&[value]);
        if !self.frame.conditions.is_empty() {
            self.graph.flow(old, new);
        }
        self.variables.insert(symbol, (new, owner));
    }

    pub fn assign(&mut self, target: &AssignmentTarget, value: Id) {
        match target {
            AssignmentTarget::AssignmentTargetIdentifier(name) => self.set(name, value),
            AssignmentTarget::ObjectAssignmentTarget(object) => {
                for property in &object.properties {
                    if let AssignmentTargetProperty::AssignmentTargetPropertyIdentifier(it) = property {
                        let part = self.graph.part(value, it.binding.name.as_str().into());
                        let part = it.init.as_ref().map_or(part, |default| self.or_default(part, default));
                        self.set(&it.binding, part);
                    }
                }
            }
            _ => {
                let Some(member) = target.as_member_expression() else { return };
                let name = name_of(member).unwrap_or_else(item);
                if name == "exports" && last_name(member.object()) == Some("module") {
                    return self.graph.flow(value, self.exports);
                }
                let object = self.value(member.object());
                if let MemberExpression::ComputedMemberExpression(it) = member {
                    self.value(&it.expression);
                }
                if name == "prototype" {
                    let shared = self.graph.part(object, name);
                    return self.graph.alias(value, shared);
                }
                self.graph.known_part(object, name).into_iter().for_each(|old| self.replace(old, value));
                self.graph.store(value, name, object);
            }
        }
    }
}

pub fn name_of(member: &MemberExpression) -> Option<Name> {
    match member {
        MemberExpression::PrivateFieldExpression(it) => Some(format!("#{}", it.field.name.as_str()).as_str().into()),
        _ => member.static_property_name().map(Name::from),
    }
}
