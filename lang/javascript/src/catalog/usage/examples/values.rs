//! The values that an example writes out.

use ecg_evidence::{Action, Step, Symbol, Value};
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};

use super::read::{Reader, Thing};

const LONGEST_FUNCTION: usize = 120;

fn make(callee: &str, values: Vec<Value>) -> Value {
    Value::make(Step::new(Action::Call(Symbol::new("globalThis", callee)), values))
}

/// What a call of one of the language's own constructors gives.
pub fn built_in(path: &str, values: Vec<Value>) -> Option<Value> {
    Some(match (path, &values[..]) {
        ("Date", [_, ..]) | ("RegExp" | "Map" | "Error" | "URL", _) => make(&format!("{path}.new"), values),
        ("BigInt", [_]) => make(path, values),
        ("Set", [Value::List(items)]) => Value::Set(items.clone()),
        ("Buffer.from", [Value::Text(text)]) => Value::Bytes(text.as_bytes().to_vec()),
        ("Buffer.from" | "Uint8Array", [Value::List(items)]) => {
            Value::Bytes(items.iter().map(|it| Some(it.as_number()? as u8)).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The names that a function declares, and those that it uses.
#[derive(Default)]
struct Names {
    declared: Vec<String>,
    used: Vec<String>,
    is_typed: bool,
}

impl<'a> Visit<'a> for Names {
    fn visit_binding_identifier(&mut self, it: &BindingIdentifier<'a>) {
        self.declared.push(it.name.as_str().to_owned());
    }

    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.used.push(it.name.as_str().to_owned());
    }

    fn visit_ts_type(&mut self, _: &TSType<'a>) {
        self.is_typed = true;
    }

    fn visit_ts_non_null_expression(&mut self, _: &TSNonNullExpression<'a>) {
        self.is_typed = true;
    }
}

impl Reader<'_> {
    pub fn data(&mut self, expression: &Expression) -> Option<Value> {
        if let Thing::Data(value) = self.thing(expression)? { Some(value) } else { None }
    }

    /// The calls within it are read even if its own value cannot be.
    pub fn written(&mut self, expression: &Expression) -> Option<Value> {
        match expression {
            Expression::ArrayExpression(array) => {
                let items: Vec<_> = array.elements.iter().map(|it| self.data(it.as_expression()?)).collect();
                items.into_iter().collect::<Option<_>>().map(Value::List)
            }
            Expression::ObjectExpression(object) => {
                let mut pair = |property: &ObjectPropertyKind| {
                    let ObjectPropertyKind::ObjectProperty(it) = property else { return None };
                    let value = self.data(&it.value).filter(|_| !it.method && it.kind == PropertyKind::Init)?;
                    // Written so, `__proto__` is no key.
                    Some((Value::text(it.key.static_name().filter(|name| name != "__proto__")?), value))
                };
                let pairs: Vec<_> = object.properties.iter().map(&mut pair).collect();
                pairs.into_iter().collect::<Option<_>>().map(Value::Map)
            }
            Expression::RegExpLiteral(it) => {
                let parts = [it.regex.pattern.text.as_str().to_owned(), it.regex.flags.to_string()];
                Some(make("RegExp.new", parts.map(Value::Text).into()))
            }
            Expression::BigIntLiteral(it) => Some(make("BigInt", vec![Value::text(it.value.as_str())])),
            _ => {
                walk::walk_expression(self, expression);
                let code = self.source(expression);
                if !expression.is_function() || code.len() > LONGEST_FUNCTION || code.contains('\n') {
                    return None;
                }
                let mut names = Names::default();
                names.visit_expression(expression);
                let is_free =
                    |name: &String| !names.declared.contains(name) && !matches!(&**name, "Math" | "String" | "Number");
                (!names.is_typed && !names.used.iter().any(is_free)).then(|| Value::Code(code.into()))
            }
        }
    }
}
