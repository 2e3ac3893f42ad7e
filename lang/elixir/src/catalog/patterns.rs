//! Shapes from patterns and guards.

use ecg_evidence::{Real, Shape, Value};
use ecg_lang::catalog::{between, parts};

use super::built_ins::{self, at_least, either, field, one};
use super::module::Module;
use super::term::Term;
use super::types::{Types, Way};

impl Types<'_> {
    /// The values that match a pattern. `known` gives the shape of each variable.
    pub(super) fn matching(&self, pattern: &Term, known: &dyn Fn(&str) -> Shape) -> Shape {
        let inner = |term: &Term| self.matching(term, known);
        if let Some(value) = pattern.value().filter(|it| !it.any(&|it| matches!(it, Value::Map(_)))) {
            return one(value);
        }
        match pattern {
            Term::Variable(name) => known(name),
            Term::Tuple(items) => Shape::Tuple(items.iter().map(inner).collect()),
            Term::List(items) => {
                let head =
                    |item: &Term| if let Some(("|", [head, _])) = item.local() { inner(head) } else { inner(item) };
                Shape::list(Shape::union(items.iter().map(head)))
            }
            Term::Map(module, pairs) => {
                let fields = pairs.iter().filter_map(|(key, term)| field(&key.value()?, inner(term), true)).collect();
                match module.as_deref().map(|it| self.of_struct(it)) {
                    Some(whole @ Shape::Record(_)) => both(&whole, &Shape::Record(fields)),
                    Some(whole) => whole,
                    None if pairs.is_empty() => Shape::map(Shape::Any, Shape::Any),
                    None => Shape::Record(fields),
                }
            }
            _ => match pattern.local() {
                Some(("=", [left, right])) => both(&inner(left), &inner(right)),
                Some(("<>", _)) => Shape::Text,
                Some(("<<>>", _)) => Shape::Union(vec![Shape::Text, Shape::Bytes]),
                Some((".." | "//", _)) => self.of_struct("Range"),
                _ => Shape::Any,
            },
        }
    }
}

/// What a guard lets a variable be.
pub fn guarded(module: &Module, name: &str, guard: &Term) -> Shape {
    let Some((operator, arguments)) = guard.local() else { return Shape::Any };
    let inner = |term: &Term| guarded(module, name, term);
    let of_type = |name: &str| built_ins::local(name, &[], Way::In).unwrap_or(Shape::Any);
    match (operator, arguments) {
        ("and", [left, right]) => both(&inner(left), &inner(right)),
        ("or" | "when", [left, right]) => Shape::union([inner(left), inner(right)]),
        ("in", [it, among]) if it.is(name) => match (among.value(), among.local()) {
            (Some(Value::List(values)), _) => either(values.into_iter().map(one)),
            (_, Some(("..", [low, high]))) => {
                low.integer().zip(high.integer()).map(|(low, high)| between(low.min(high), low.max(high)))
            }
            _ => None,
        }
        .unwrap_or(Shape::Any),
        ("==" | "===", [it, other] | [other, it]) if it.is(name) => other.value().map_or(Shape::Any, one),
        (">" | ">=" | "<" | "<=", [it, other] | [other, it]) if it.is(name) => {
            let (is_lower, gap) = (operator.starts_with('>') == arguments[0].is(name), i64::from(operator.len() == 1));
            match other.value() {
                Some(Value::Int(bound)) if is_lower => at_least(bound.saturating_add(gap)),
                Some(Value::Int(bound)) => Shape::Int { min: None, max: Some(bound.saturating_sub(gap)) },
                Some(Value::Float(bound)) => {
                    Shape::Float { min: is_lower.then_some(bound), max: (!is_lower).then_some(bound) }
                }
                _ => Shape::Any,
            }
        }
        (">" | ">=" | "<" | "<=" | "==" | "!=", [left, right]) => both(&inner(left), &inner(right)),
        ("is_function", [it, arity]) if it.is(name) => {
            built_ins::functions(arity.integer().unwrap_or(1).clamp(0, 9) as usize, &Shape::Any)
        }
        (_, [it]) if it.is(name) && !module.guards.contains_key(&(operator.to_owned(), 1)) => match operator {
            "is_nil" => Shape::Null,
            "is_binary" | "byte_size" => Shape::Text,
            "length" | "hd" => of_type("list"),
            "map_size" => of_type("map"),
            _ => operator.strip_prefix("is_").map_or(Shape::Any, of_type),
        },
        ("rem" | "div", _) if arguments.iter().any(|it| it.is(name)) => Shape::INT,
        _ => {
            let own = module.guards.get(&(operator.to_owned(), arguments.len()));
            let place = own.zip(arguments.iter().position(|it| it.is(name)));
            let inside = place
                .and_then(|(own, at)| Some(guarded(module, super::module::bound(&own.parameters[at])?, &own.body)));
            inside.unwrap_or(Shape::Any)
        }
    }
}

/// What two shapes have in common, as nearly as a shape can say. Where they disagree, the first stands.
pub fn both(first: &Shape, second: &Shape) -> Shape {
    let least = |a: Option<i64>, b: Option<i64>| a.into_iter().chain(b).min();
    let real = |bound: &Option<i64>| bound.map(|it| Real(it as f64));
    let meet = |a: &Shape, b: &Shape| match (a, b) {
        (Shape::Any, other) | (other, Shape::Any) => Some(other.clone()),
        (Shape::Int { min, max }, Shape::Int { min: low, max: high }) => {
            let (min, max) = (*min.max(low), least(*max, *high));
            min.zip(max).is_none_or(|(min, max)| min <= max).then_some(Shape::Int { min, max })
        }
        // A comparison with an integer bounds a float too.
        (Shape::Float { min, max }, Shape::Int { min: low, max: high }) if *b != Shape::INT => {
            Some(Shape::Float { min: min.or(real(low)), max: max.or(real(high)) })
        }
        (Shape::Float { min, max }, Shape::Float { min: low, max: high }) => {
            Some(Shape::Float { min: min.or(*low), max: max.or(*high) })
        }
        (Shape::Record(fields), Shape::Record(more)) => {
            let mut fields = fields.clone();
            for other in more {
                match fields.iter_mut().find(|it| it.name == other.name) {
                    Some(field) => field.shape = both(&field.shape, &other.shape),
                    None => fields.push(other.clone()),
                }
            }
            Some(Shape::Record(fields))
        }
        (Shape::Map(..), Shape::Record(_)) => Some(b.clone()),
        _ => (a == b).then(|| a.clone()),
    };
    let common = parts(first).iter().flat_map(|a| parts(second).iter().filter_map(move |b| meet(a, b)));
    either(common).unwrap_or_else(|| first.clone())
}
