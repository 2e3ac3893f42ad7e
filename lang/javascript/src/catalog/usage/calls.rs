//! Calls: the project's own are linked later, and the language's own are known by name.

use ecg_evidence::{Name, Shape};
use oxc::ast::ast::*;

use super::expressions::name_of;
use super::graph::{Call, Id, Origin, Use, item};
use super::standard;
use super::syntax::{dotted, last_name};
use super::walk::Walker;

/// The usual names of functions that lay objects over one another.
const MERGERS: [&str; 12] = [
    "assign",
    "extend",
    "extends",
    "objectSpread",
    "objectSpread2",
    "spreadValues",
    "objectAssign",
    "defaults",
    "merge",
    "mixin",
    "mergeOptions",
    "xtend",
];

impl Walker<'_> {
    pub fn call(&mut self, callee: &Expression, arguments: &[Argument], is_new: bool) -> Id {
        let callee = callee.get_inner_expression();
        let member = callee.as_member_expression();
        let method = member.and_then(name_of).filter(|_| !is_new);
        let receiver = member.map(|member| self.value(member.object()));
        if let Some((member, receiver)) = member.zip(receiver) {
            self.graph.mark(receiver, if member.optional() { Use::Asked } else { Use::Read });
        }
        let mut read = |argument: &Argument| match argument {
            Argument::SpreadElement(spread) => self.spread(spread),
            other => self.value_or_fresh(other.as_expression()),
        };
        let values: Vec<Id> = arguments.iter().map(&mut read).collect();
        if let (Some(member), Some(receiver), Some(how @ ("call" | "apply" | "bind"))) =
            (member, receiver, method.as_deref())
        {
            return self.indirect(last_name(member.object()), receiver, how, &values);
        }
        let has_table = arguments.iter().filter_map(Argument::as_expression).any(|it| {
            matches!(it, Expression::ObjectExpression(_))
                || last_name(it).is_some_and(|name| name.to_lowercase().contains("default"))
        });
        let (path, last) = (dotted(callee).unwrap_or_default(), last_name(callee).unwrap_or_default());
        if path == "Object.assign" || has_table && values.len() > 1 && MERGERS.contains(&last.trim_matches('_')) {
            let whole = self.graph.fresh();
            self.merge(&values, whole);
            values.iter().skip(1).for_each(|layer| self.graph.flow(*layer, values[0]));
            return whole;
        }
        if let Some(result) = self.built_in(&path, last, &values) {
            return result;
        }
        let function = match (member, receiver) {
            (Some(MemberExpression::ComputedMemberExpression(it)), Some(receiver)) => {
                let key = self.value(&it.expression);
                self.index(receiver, key)
            }
            (Some(member), Some(receiver)) => self.graph.part(receiver, name_of(member).unwrap_or_else(item)),
            _ => self.value(callee),
        };
        let result = self.site(function, values.clone(), is_new);
        if let Some((receiver, name)) = receiver.zip(method) {
            self.method(receiver, name, &values, result);
        }
        result
    }

    fn site(&mut self, callee: Id, arguments: Vec<Id>, is_new: bool) -> Id {
        let result = self.graph.fresh();
        self.graph.mark(callee, Use::Called(result));
        self.graph.sites.push(Call { callee, arguments, result, is_new, within: self.frame.function });
        result
    }

    /// `f.call(a, b)`, `f.apply(a, bs)` and `f.bind(a)`.
    fn indirect(&mut self, name: Option<&str>, function: Id, how: &str, values: &[Id]) -> Id {
        let Some((this, rest)) = values.split_first() else { return self.site(function, Vec::new(), false) };
        let name = name.unwrap_or_default().trim_start_matches(['$', '_']);
        match (how, rest) {
            ("bind", _) => function,
            ("apply", [list, ..]) => {
                let each = self.each(*list);
                self.site(function, vec![each], false)
            }
            (_, [key]) if name == "has" || name.starts_with("hasOwn") => self.holds(*this, *key),
            (_, []) if name.to_lowercase().contains("tostr") => self.type_name(*this),
            _ => {
                let result = self.site(function, rest.to_vec(), false);
                if standard::has_member("Array", name) {
                    self.method(*this, name.into(), rest, result);
                }
                result
            }
        }
    }

    fn want(&mut self, name: &str, values: &[Id]) {
        for (value, shape) in values.iter().zip(standard::wanted(name)) {
            shape.into_iter().for_each(|shape| self.graph.expect(*value, shape));
        }
    }

    fn built_in(&mut self, path: &str, last: &str, values: &[Id]) -> Option<Id> {
        let first = values.first().copied();
        if let Some((shape, [value])) = last.strip_prefix("is").and_then(standard::class).zip(Some(values)) {
            self.tested(*value, Use::Is(shape), true);
            return Some(self.graph.born(Origin::Shape(Shape::Bool)));
        }
        if standard::owners(path).next().is_none() {
            self.want(path, values);
        }
        Some(match (path, values) {
            ("require", [specifier]) => {
                let specifier = self.graph.text(*specifier)?.to_owned();
                self.imported(&specifier)
            }
            ("Object.keys" | "Object.getOwnPropertyNames" | "Reflect.ownKeys", [object]) => {
                let key = self.key_of(*object);
                self.graph.list_of(key)
            }
            ("Object.values" | "Object.entries", [object]) => {
                self.graph.mark(*object, Use::Enumerated);
                let value = self.graph.part(*object, item());
                let value = if last == "entries" { self.graph.list_of(value) } else { value };
                self.graph.list_of(value)
            }
            ("Object.hasOwn" | "hasOwn" | "hasOwnProperty" | "Reflect.has", [object, key]) => self.holds(*object, *key),
            ("Object.freeze" | "Object.create" | "Object" | "Promise.resolve", _) => self.graph.either(&[first?]),
            ("Array.from" | "Set" | "Map", [items, ..]) => {
                let each = self.each(*items);
                self.graph.list_of(each)
            }
            ("String", [value]) => {
                self.graph.expect(*value, Shape::Text);
                self.graph.either(&[*value])
            }
            ("Boolean", [value]) => {
                self.graph.mark(*value, Use::Truth);
                self.graph.born(Origin::Shape(Shape::Bool))
            }
            ("RegExp", _) => {
                let flags = values.get(1).and_then(|flags| self.graph.text(*flags)).unwrap_or_default();
                let pattern = self.graph.text(first?).and_then(|source| super::patterns::translate(source, flags));
                self.graph.born(pattern.map_or(Origin::Shape(standard::instance("RegExp")), Origin::Pattern))
            }
            ("Date", _) => self.graph.born(Origin::Shape(standard::instance("Date"))),
            ("Number" | "parseInt" | "parseFloat" | "Date.now", _) => {
                self.graph.born(Origin::Shape(standard::number()))
            }
            _ if path.starts_with("Math.") => self.graph.born(Origin::Shape(standard::number())),
            _ => return None,
        })
    }

    /// What a method does if it is the built-in one of that name.
    fn method(&mut self, receiver: Id, name: Name, values: &[Id], result: Id) {
        self.graph.mark(receiver, Use::Method(name));
        if standard::owners(&name).next().is_some() {
            self.want(&name, values);
        }
        match (name.as_str(), values) {
            ("hasOwnProperty", [key]) => _ = self.holds(receiver, *key),
            ("test" | "exec", [text]) => self.graph.mark(*text, Use::Matched(receiver)),
            ("match" | "matchAll" | "search" | "split", [pattern, ..]) => {
                self.graph.mark(receiver, Use::Matched(*pattern))
            }
            ("replace" | "replaceAll", [pattern, ..]) => {
                self.graph.mark(receiver, Use::Matched(*pattern));
                self.graph.flow(receiver, result);
            }
            ("includes" | "indexOf" | "has", [value, ..]) => self.graph.mark(*value, Use::Among(receiver)),
            ("get", [key]) => {
                let value = self.graph.part(receiver, item());
                self.graph.mark(*key, Use::Among(receiver));
                self.graph.flow(value, result);
            }
            ("push" | "unshift" | "add", _) | ("set", [_, _]) => {
                values.last().into_iter().for_each(|value| self.graph.store(*value, item(), receiver));
            }
            ("pop" | "shift", []) => {
                let value = self.graph.part(receiver, item());
                self.graph.flow(value, result);
            }
            ("concat", _) => [&[receiver], values].concat().into_iter().for_each(|it| self.graph.flow(it, result)),
            ("slice" | "reverse" | "trim" | "toLowerCase" | "toUpperCase" | "toString" | "normalize", _) => {
                self.graph.flow(receiver, result);
            }
            (
                "forEach" | "map" | "flatMap" | "filter" | "some" | "every" | "find" | "findIndex" | "sort" | "reduce"
                | "reduceRight",
                [function] | [function, _],
            ) => {
                let each = self.graph.part(receiver, item());
                let arguments = match name.as_str() {
                    "sort" => vec![each, each],
                    "reduce" | "reduceRight" => vec![values.get(1).copied().unwrap_or(each), each],
                    _ => vec![each],
                };
                let given = self.site(*function, arguments, false);
                match name.as_str() {
                    "map" => self.graph.store(given, item(), result),
                    "filter" | "sort" => self.graph.flow(receiver, result),
                    "find" => self.graph.flow(each, result),
                    _ => {}
                }
            }
            _ => {}
        }
    }
}
