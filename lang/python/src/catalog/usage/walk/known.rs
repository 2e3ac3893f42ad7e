//! What an expression is known to be without following it: a constant, a class, a shape.

use ecg_evidence::{Action, Shape, Symbol, Value};
use ruff_python_ast::{self as ast, Expr};

use super::Walker;
use crate::catalog::code::{dotted, literal};
use crate::catalog::facts::{ClassFacts, Facts, Thing};
use crate::catalog::standard::instance;
use crate::catalog::usage::Given;

impl<'a> Walker<'a, '_> {
    /// What a global name, or an attribute of the method's class, stands for.
    pub fn thing(&self, expression: &Expr) -> Option<&'a Thing> {
        if let Expr::Attribute(attribute) = expression
            && self.is_receiver(&attribute.value)
        {
            return self.relatives.iter().find_map(|class| class.scope.get(attribute.attr.as_str()));
        }
        let name = dotted(expression)?;
        let is_local = self.locals.contains_key(name.split('.').next()?);
        self.facts.scopes.get(self.definition.file).filter(|_| !is_local)?.get(&name)
    }

    pub fn constant(&self, expression: &Expr) -> Option<Value> {
        match self.thing(expression) {
            Some(Thing::Value(value)) => Some(value.clone()),
            _ => literal(expression),
        }
    }

    /// The items or keys of a container that is written out, or is a module's table.
    pub fn members(&self, expression: &Expr) -> Vec<Value> {
        match (expression, self.thing(expression)) {
            (_, Some(Thing::Table { keys, .. })) => keys.clone(),
            (
                Expr::Tuple(ast::ExprTuple { elts, .. })
                | Expr::List(ast::ExprList { elts, .. })
                | Expr::Set(ast::ExprSet { elts, .. }),
                _,
            ) => elts.iter().filter_map(|item| self.constant(item)).collect(),
            (Expr::Dict(dict), _) => dict.iter_keys().filter_map(|key| self.constant(key?)).collect(),
            _ => match self.constant(expression) {
                Some(Value::Text(letters)) => letters.chars().take(8).map(Value::text).collect(),
                _ => Vec::new(),
            },
        }
    }

    /// The classes in the second argument of `isinstance`.
    pub fn classes(&self, expression: &Expr) -> Vec<Symbol> {
        match (expression, self.thing(expression)) {
            (_, Some(Thing::Class(class))) => vec![*class],
            (_, Some(Thing::Classes(classes))) => classes.clone(),
            _ if self.is_receiver(expression) => Vec::from_iter(self.relatives.first().map(|class| class.symbol)),
            (Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }), _) => {
                elts.iter().flat_map(|item| self.classes(item)).collect()
            }
            (Expr::BinOp(union), _) => [self.classes(&union.left), self.classes(&union.right)].concat(),
            (Expr::Name(name), None) if BUILT_IN.contains(&name.id.as_str()) => vec![Symbol::new("builtins", &name.id)],
            _ => Vec::new(),
        }
    }

    /// The shape of an expression, where it shows.
    pub fn shape(&self, expression: &Expr) -> Option<Shape> {
        match self.given(expression)? {
            Given::Shape(shape) => Some(shape),
            Given::Own => Some(Shape::Instance(self.relatives.first()?.symbol)),
            Given::Like(_) => None,
        }
    }

    pub fn given(&self, expression: &Expr) -> Option<Given> {
        let function = || Shape::Callback(Box::new(Shape::Any));
        Some(Given::Shape(match (expression, self.thing(expression)) {
            (Expr::Name(name), _) if name.id == "self" && self.is_receiver(expression) => return Some(Given::Own),
            (_, Some(Thing::Instance(class))) if self.facts.class(*class).is_some() => Shape::Instance(*class),
            (Expr::Name(_), Some(Thing::Function(_))) | (Expr::Lambda(_), _) => function(),
            (Expr::Name(name), None) => return self.locals.get(name.id.as_str())?.given.clone(),
            (Expr::FString(_), _) => Shape::Text,
            (Expr::ListComp(_), _) => Shape::list(Shape::Any),
            (Expr::Call(call), _) => return self.given_by(call),
            _ => shape_of(&self.constant(expression)?, self.facts),
        }))
    }
}

const BUILT_IN: [&str; 16] = [
    "bool",
    "bytearray",
    "bytes",
    "complex",
    "dict",
    "float",
    "frozenset",
    "int",
    "list",
    "range",
    "set",
    "slice",
    "str",
    "tuple",
    "type",
    "Exception",
];

/// The shape of values like this one, with an object standing for its class.
pub fn shape_of(value: &Value, facts: &Facts) -> Shape {
    let all = |items: &[Value]| Shape::union(items.iter().map(|item| shape_of(item, facts)));
    match value {
        Value::Named(symbol) if symbol.as_str() == "datetime:timezone.utc" => instance("datetime:timezone"),
        Value::Named(_) => {
            let is_home = |class: &&ClassFacts| class.choices.as_ref().is_some_and(|choices| choices.contains(value));
            facts.classes.iter().find(is_home).map_or_else(|| Shape::of(value), |class| Shape::Instance(class.symbol))
        }
        Value::Make(step) => match step.action {
            Action::Call(class) if class.as_str() == "builtins:range" => Shape::Instance(class),
            Action::Call(class) if is_standard(class) || facts.class(class).is_some() => Shape::Instance(class),
            _ => Shape::of(value),
        },
        Value::List(items) => Shape::list(all(items)),
        _ => Shape::of(value),
    }
}

/// Whether the standard table builds this class by calling it.
pub fn is_standard(class: Symbol) -> bool {
    matches!(class.module(), "datetime" | "decimal" | "fractions" | "uuid" | "pathlib")
        && !class.path().contains('.')
        && !class.name().starts_with("uuid")
}
