//! Small questions about expressions.

use ecg_evidence::Value;
use oxc::ast::ast::{Expression, Statement, UnaryOperator};

pub fn undefined() -> Value {
    Value::Named("globalThis:undefined".into())
}

pub fn is_nothing(value: &Value) -> bool {
    *value == Value::Null || *value == undefined()
}

pub fn number(number: f64) -> Value {
    let is_whole = number.fract() == 0.0 && number.abs() <= 2f64.powi(53) && number.to_bits() != (-0f64).to_bits();
    if is_whole { Value::Int(number as i64) } else { Value::float(number) }
}

/// The value of a scalar that is written out.
pub fn literal(expression: &Expression) -> Option<Value> {
    Some(match expression.get_inner_expression() {
        Expression::NullLiteral(_) => Value::Null,
        Expression::BooleanLiteral(flag) => Value::Bool(flag.value),
        Expression::NumericLiteral(it) => number(it.value),
        Expression::StringLiteral(text) if !text.lone_surrogates => Value::text(text.value.as_str()),
        Expression::TemplateLiteral(template) => match &template.quasis[..] {
            [only] if !only.lone_surrogates => Value::text(only.value.cooked.as_ref()?.as_str()),
            _ => return None,
        },
        Expression::Identifier(name) => match name.name.as_str() {
            "undefined" => undefined(),
            "NaN" => Value::float(f64::NAN),
            "Infinity" => Value::float(f64::INFINITY),
            _ => return None,
        },
        Expression::UnaryExpression(unary) => match (unary.operator, literal(&unary.argument)?) {
            (UnaryOperator::UnaryNegation, value) => number(-value.as_number()?),
            (UnaryOperator::LogicalNot, Value::Int(it)) => Value::Bool(it == 0),
            (UnaryOperator::Void, _) => undefined(),
            _ => return None,
        },
        _ => return None,
    })
}

/// `a.b.c`, for a chain of plain names.
pub fn dotted(expression: &Expression) -> Option<String> {
    match expression.get_inner_expression() {
        Expression::Identifier(name) => Some(name.name.as_str().to_owned()),
        Expression::StaticMemberExpression(member) => {
            Some(format!("{}.{}", dotted(&member.object)?, member.property.name.as_str()))
        }
        _ => None,
    }
}

/// `c`, for `c` and `a().b.c`.
pub fn last_name<'b>(expression: &'b Expression) -> Option<&'b str> {
    match expression.get_inner_expression() {
        Expression::Identifier(name) => Some(name.name.as_str()),
        Expression::StaticMemberExpression(member) => Some(member.property.name.as_str()),
        // Compilers write `(0, a.b)(c)`.
        Expression::SequenceExpression(sequence) => last_name(sequence.expressions.last()?),
        _ => None,
    }
}

pub fn throws(statement: &Statement) -> bool {
    match statement {
        Statement::ThrowStatement(_) => true,
        Statement::BlockStatement(block) => block.body.last().is_some_and(throws),
        _ => false,
    }
}
