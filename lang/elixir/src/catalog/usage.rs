//! What a function's body suggests of a variable.

use ecg_evidence::{Shape, Value};
use ecg_lang::catalog::add;

use super::built_ins::{self, either, field, one};
use super::module::{Module, bound};
use super::patterns::{both, guarded};
use super::term::Term;
use super::types::{Types, Way};

/// How many calls deep a variable is followed.
const DEEPEST: usize = 2;

#[derive(Default)]
pub struct Usage {
    pub shapes: Vec<Shape>,
    /// The keys that it is counted on to have, and the options that it may have.
    pub needed: Vec<Value>,
    pub options: Vec<(Value, Shape)>,
    pub compared: Vec<Value>,
}

impl Usage {
    /// A map or a keyword list with the keys that are read.
    pub fn keyed(&self) -> Option<Shape> {
        let fields: Vec<_> = self.needed.iter().filter_map(|key| field(key, by_key(key), true)).collect();
        let pairs = self.options.iter().map(|(key, shape)| Shape::Tuple(vec![one(key.clone()), shape.clone()]));
        if fields.is_empty() { either(pairs).map(Shape::list) } else { Some(Shape::Record(fields)) }
    }
}

/// Never only the guess, so that no value under the key counts as declared.
fn by_key(key: &Value) -> Shape {
    let guess = key.as_atom().and_then(|it| ecg_lang::catalog::hunches::of_name(it, |_| None));
    guess.map_or(Shape::Any, |it| Shape::union([it, Shape::Any]))
}

impl Types<'_> {
    pub(super) fn usage(&self, module: &Module, name: &str, body: &Term, depth: usize, usage: &mut Usage) {
        body.walk(&mut |term| {
            let Term::Call(home, called, arguments) = term else { return };
            let Some(at) = arguments.iter().position(|it| it.is(name)) else { return };
            let second = arguments.get(1).and_then(Term::value).filter(|_| at == 0);
            let list = Shape::list(Shape::Any);
            let shape = match (home.as_deref(), called.as_str(), at) {
                (None, ".", 0) | (Some("Map"), "fetch!", 0) if second.is_some() => {
                    return second.into_iter().for_each(|key| add(&mut usage.needed, key));
                }
                (None, "[]", 0) | (Some("Keyword"), ..) if second.as_ref().is_some_and(|it| it.as_atom().is_some()) => {
                    let default = arguments.get(2).and_then(Term::value).filter(|it| *it != Value::Null);
                    let shape = default.map_or(Shape::Any, |it| built_ins::like(&it));
                    return second.into_iter().for_each(|key| add(&mut usage.options, (key, shape.clone())));
                }
                (None, "==" | "!=" | "===" | "!==" | "<" | "<=" | ">" | ">=", _) => {
                    let other = arguments.iter().find_map(Term::value);
                    usage.compared.extend(other.clone());
                    other.map_or(Shape::Any, |it| built_ins::like(&it))
                }
                (None, "+" | "-" | "*" | "div" | "rem" | "..", _) | (Some("Integer"), _, 0) if called != "parse" => {
                    Shape::INT
                }
                (None, "/" | "abs" | "round" | "trunc", _) => Shape::Union(vec![Shape::INT, Shape::FLOAT]),
                (None, "<>" | "byte_size", _)
                | (Some("String"), _, 0)
                | (Some("Regex"), _, 1)
                | (Some("Integer" | "Float"), "parse", 0) => Shape::Text,
                (Some("Enum"), "sum" | "product", 0) => Shape::list(Shape::INT),
                (None, "++" | "--" | "length" | "hd" | "tl", _)
                | (None, "<-" | "in", 1)
                | (Some("Enum" | "List" | "Stream"), _, 0) => list,
                (Some("Map"), _, 0) | (None, "map_size", _) => Shape::map(Shape::Any, Shape::Any),
                (Some(home @ ("MapSet" | "Date" | "DateTime" | "Time" | "NaiveDateTime")), _, 0)
                    if !called.starts_with("new") && !called.starts_with("from") =>
                {
                    self.of_struct(home)
                }
                (None, ".()", 0) => built_ins::functions(arguments.len() - 1, &Shape::Any),
                (None, "case", 0) => {
                    let clauses = arguments[1..].iter().flat_map(Term::parts).filter_map(Term::local);
                    let shape = |(_, parts): (&str, &[Term])| match parts {
                        [Term::List(patterns), guard, _] => {
                            Some(self.matching(patterns.first()?, &|it| guarded(module, it, guard)))
                        }
                        _ => None,
                    };
                    either(clauses.filter_map(shape).filter(|it| *it != Shape::Any)).unwrap_or(Shape::Any)
                }
                _ if depth < DEEPEST => return self.passed(module, term, at, depth, usage),
                _ => Shape::Any,
            };
            if shape != Shape::Any {
                add(&mut usage.shapes, shape);
            }
        });
    }

    /// What one of the project's functions wants of its argument.
    fn passed(&self, caller: &Module, call: &Term, at: usize, depth: usize, usage: &mut Usage) {
        let Term::Call(home, called, arguments) = call else { return };
        let other = home.as_ref().map(|it| self.own(it));
        let Some(module) = other.as_ref().map_or(Some(caller), Option::as_deref) else { return };
        let Some(function) = module.function(called, arguments.len()) else { return };
        let specs = module.specs_of(function).iter();
        let mut shapes: Vec<_> = specs.map(|it| self.declared(module, it, &it.parameters[at], Way::In)).collect();
        for clause in function.clauses.iter().take(if shapes.is_empty() { 8 } else { 0 }) {
            shapes.push(self.matching(&clause.patterns[at], &|it| guarded(module, it, &clause.guard)));
            bound(&clause.patterns[at])
                .into_iter()
                .for_each(|it| self.usage(module, it, &clause.body, depth + 1, usage));
        }
        either(shapes.into_iter().filter(|it| *it != Shape::Any)).into_iter().for_each(|it| add(&mut usage.shapes, it));
    }

    /// The best guess at a variable of a clause.
    pub(super) fn guess(&self, module: &Module, name: &str, guard: &Term, body: &Term) -> Shape {
        let mut usage = Usage::default();
        self.usage(module, name, body, 0, &mut usage);
        let used = usage.keyed().or(usage.shapes.first().cloned()).or_else(|| super::functions::by_name(name));
        both(&guarded(module, name, guard), &used.unwrap_or(Shape::Any))
    }
}
