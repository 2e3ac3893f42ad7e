//! The constants and regular expressions that a file spells out.

use ecg_evidence::Value;
use ecg_lang::catalog::Pool;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};

use super::patterns;
use super::syntax::{dotted, is_nothing, literal};

#[derive(Default)]
pub struct Literals {
    pub constants: Vec<Value>,
    pub patterns: Vec<String>,
}

impl Literals {
    pub fn pour(&self, pool: &mut Pool) {
        self.constants.iter().for_each(|value| pool.constant(value));
    }
}

impl<'a> Visit<'a> for Literals {
    fn visit_expression(&mut self, it: &Expression<'a>) {
        let is_typeof = |it: &Expression| matches!(it, Expression::UnaryExpression(it) if it.operator.is_typeof());
        match it {
            _ if literal(it).is_some() => self.constants.extend(literal(it).filter(|value| !is_nothing(value))),
            Expression::RegExpLiteral(it) => {
                self.patterns.extend(patterns::translate(it.regex.pattern.text.as_str(), &it.regex.flags.to_string()));
            }
            Expression::NewExpression(it) if dotted(&it.callee).as_deref() == Some("RegExp") => {
                if let Some(Value::Text(source)) =
                    it.arguments.first().and_then(Argument::as_expression).and_then(literal)
                {
                    self.patterns.extend(patterns::translate(&source, ""));
                }
            }
            // The names of modules and of types are not what the code looks for.
            Expression::CallExpression(call) if dotted(&call.callee).as_deref() == Some("require") => {}
            Expression::BinaryExpression(it) if is_typeof(&it.left) || is_typeof(&it.right) => {}
            _ => walk::walk_expression(self, it),
        }
    }

    fn visit_template_element(&mut self, it: &TemplateElement<'a>) {
        let text = it.value.cooked.as_ref().filter(|text| !text.is_empty() && !it.lone_surrogates);
        self.constants.extend(text.map(|text| Value::text(text.as_str())));
    }

    fn visit_object_property(&mut self, it: &ObjectProperty<'a>) {
        if !it.shorthand && !it.value.is_function() {
            self.constants.extend(it.key.static_name().map(Value::text));
        }
        self.visit_expression(&it.value);
    }

    fn visit_throw_statement(&mut self, _: &ThrowStatement<'a>) {}
}
