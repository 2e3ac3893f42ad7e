//! What a call says of its arguments: by the project's own callee, or by what the library's is known to take.

mod library;

use ecg_evidence::{Shape, Symbol};
use ruff_python_ast::{Expr, ExprAttribute, ExprCall, StmtFunctionDef};

use super::walk::{Walker, is_standard, shape_of};
use super::{Given, Id, Part, Trait, add, key};
use crate::catalog::code::{Definition, dotted};
use crate::catalog::facts::Thing;
use crate::catalog::patterns;
use crate::catalog::standard::instance;

/// Methods whose result is much like their receiver.
const PRESERVING: [&str; 13] = [
    "strip",
    "lstrip",
    "rstrip",
    "lower",
    "upper",
    "casefold",
    "title",
    "capitalize",
    "replace",
    "copy",
    "removeprefix",
    "removesuffix",
    "expandtabs",
];
const CHANGING: [&str; 10] =
    ["append", "add", "extend", "update", "insert", "pop", "remove", "clear", "setdefault", "discard"];
const MATCHING: [&str; 8] = ["match", "fullmatch", "search", "findall", "finditer", "split", "sub", "subn"];

/// A call's arguments, each evaluated once.
struct Arguments<'a> {
    call: &'a ExprCall,
    positional: Vec<Option<Id>>,
    named: Vec<Option<Id>>,
}

impl<'a> Arguments<'a> {
    fn at(&self, index: usize) -> Option<Id> {
        self.positional.get(index).copied().flatten().filter(|_| !self.call.arguments.args[index].is_starred_expr())
    }

    fn expression(&self, index: usize) -> Option<&'a Expr> {
        self.call.arguments.args.get(index)
    }

    fn all(&self) -> impl Iterator<Item = Id> {
        (0..self.positional.len()).filter_map(|index| self.at(index))
    }
}

impl<'a> Walker<'a, '_> {
    pub fn call(&mut self, call: &'a ExprCall) -> Option<Id> {
        let arguments = self.arguments(call);
        let callees = self.callees(&call.func);
        if let Expr::Attribute(attribute) = &*call.func
            && CHANGING.contains(&attribute.attr.as_str())
        {
            self.note_change(&attribute.value);
        }
        if !callees.is_empty() {
            self.eval(&call.func);
            callees.into_iter().for_each(|(function, bound)| self.pass(function, bound, &arguments));
            return None;
        }
        match (self.thing(&call.func), &*call.func) {
            (Some(Thing::Class(class)), _) if self.facts.class(*class).is_some_and(|class| class.file.is_some()) => {
                self.fill(*class, &arguments);
                None
            }
            (Some(Thing::Foreign(symbol) | Thing::Class(symbol)), _) => self.library(*symbol, &arguments),
            (Some(Thing::Pattern(pattern, flags)), _) => self.matched(arguments.all().last(), pattern, *flags),
            (None, Expr::Name(name))
                if !self.locals.contains_key(name.id.as_str()) && !self.is_receiver(&call.func) =>
            {
                self.library(Symbol::new("builtins", &name.id), &arguments)
            }
            (_, Expr::Attribute(attribute)) if !self.is_receiver(&attribute.value) => {
                self.method(attribute, &arguments)
            }
            _ => self.eval(&call.func).map(|callee| self.result(callee, call)),
        }
    }

    fn arguments(&mut self, call: &'a ExprCall) -> Arguments<'a> {
        let mut positional = Vec::new();
        for argument in &call.arguments.args {
            positional.push(match argument {
                Expr::Starred(starred) => self.items(&starred.value),
                _ => self.eval(argument),
            });
        }
        let named: Vec<_> = call.arguments.keywords.iter().map(|keyword| self.eval(&keyword.value)).collect();
        for (keyword, id) in call.arguments.keywords.iter().zip(&named) {
            match (keyword.arg.as_deref(), *id) {
                (None, Some(id)) => self.usage.mark(id, Trait::Mapping),
                (Some("key"), Some(id)) if matches!(dotted(&call.func).as_deref(), Some("sorted" | "min" | "max")) => {
                    self.usage.part(id, Part::Result(Some(1)));
                }
                _ => {}
            }
        }
        Arguments { call, positional, named }
    }

    fn result(&mut self, callee: Id, call: &ExprCall) -> Id {
        let is_fixed = call.arguments.keywords.is_empty() && !call.arguments.args.iter().any(Expr::is_starred_expr);
        self.usage.part(callee, Part::Result(is_fixed.then_some(call.arguments.args.len())))
    }

    /// The project's functions that a call may reach, and whether each has its first parameter filled already.
    fn callees(&self, callee: &Expr) -> Vec<(&'a StmtFunctionDef, bool)> {
        let defined = |thing: Option<&Thing>| match thing {
            Some(Thing::Function(place)) => self.code.function(place),
            _ => None,
        };
        let bound = |found: Definition<'a>| (found.node, !found.is_decorated("staticmethod"));
        let methods = |name: &str| {
            let found = self.relatives.iter().filter_map(|class| defined(class.scope.get(name)));
            let others =
                found.filter(|found| !std::ptr::eq(found.node, self.definition.node) || !name.starts_with("__"));
            others.filter(|found| !found.is_decorated("property")).take(4).map(bound).collect::<Vec<_>>()
        };
        let constructor = |class: Symbol| {
            let constructor = self.facts.class(class)?.constructor.as_ref().filter(|function| !function.generated)?;
            Some((self.code.function(constructor.code.as_ref()?)?.node, true))
        };
        match (callee, self.thing(callee)) {
            (Expr::Name(name), _) if name.id == "self" && self.is_receiver(callee) => methods("__call__"),
            _ if self.is_receiver(callee) => {
                Vec::from_iter(self.relatives.first().and_then(|own| constructor(own.symbol)))
            }
            (Expr::Attribute(attribute), _) if self.is_receiver(&attribute.value) => methods(&attribute.attr),
            (_, Some(Thing::Class(class))) => Vec::from_iter(constructor(*class)),
            (Expr::Name(name), None) => {
                Vec::from_iter(self.locals.get(name.id.as_str()).and_then(|local| Some((local.function?, false))))
            }
            (_, thing) => Vec::from_iter(defined(thing).map(|found| (found.node, found.is_decorated("classmethod")))),
        }
    }

    fn pass(&mut self, function: &StmtFunctionDef, bound: bool, arguments: &Arguments<'a>) {
        let declared = &function.parameters;
        let mut slots = declared.posonlyargs.iter().chain(&declared.args).skip(usize::from(bound));
        let rest = declared.vararg.as_ref().map(|rest| self.usage.parameter_node(function, &rest.name));
        let rest = rest.map(|rest| self.usage.part(rest, Part::Item));
        for (argument, id) in arguments.call.arguments.args.iter().zip(&arguments.positional) {
            let taken = slots.by_ref().take(if argument.is_starred_expr() { 2 } else { 1 });
            let taken: Vec<_> = taken.map(|slot| self.usage.parameter_node(function, slot.name())).collect();
            let overflow = rest.filter(|_| taken.is_empty());
            taken.into_iter().chain(overflow).for_each(|parameter| self.hand(argument, *id, parameter));
        }
        let open: Vec<_> = slots.chain(&declared.kwonlyargs).map(|slot| slot.name().as_str()).collect();
        let named_rest = declared.kwarg.as_ref().map(|rest| self.usage.parameter_node(function, &rest.name));
        for (keyword, id) in arguments.call.arguments.keywords.iter().zip(&arguments.named) {
            match (keyword.arg.as_deref(), *id) {
                (Some(name), _) if open.contains(&name) => {
                    let parameter = self.usage.parameter_node(function, name);
                    self.hand(&keyword.value, *id, parameter);
                }
                (None, Some(spread)) => {
                    for name in open.iter().filter(|name| arguments.call.arguments.find_keyword(name).is_none()) {
                        let field = self.usage.part(spread, Part::Field((*name).into(), false));
                        let parameter = self.usage.parameter_node(function, name);
                        self.usage.flow(field, parameter);
                    }
                    named_rest.into_iter().for_each(|rest| self.usage.flow(spread, rest));
                }
                _ => {}
            }
        }
    }

    fn hand(&mut self, argument: &Expr, id: Option<Id>, parameter: Id) {
        if let Some(id) = id {
            self.usage.flow(id, parameter);
            add(&mut self.usage.nodes[parameter].callers, id);
        }
        match (self.constant(argument), self.shape(argument)) {
            (Some(value), _) => {
                add(&mut self.usage.nodes[parameter].passed, shape_of(&value, self.facts));
                add(&mut self.usage.nodes[parameter].values, value);
            }
            (None, Some(shape)) => self.usage.expect(parameter, shape),
            _ => {}
        }
    }

    /// A generated constructor stores each argument in the field of its name.
    fn fill(&mut self, class: Symbol, arguments: &Arguments) {
        let Some(class) = self.facts.class(class) else { return };
        let declared = class.constructor.iter().flat_map(|function| function.parameters.iter().flatten());
        let positional = declared.zip(&arguments.positional).map(|(parameter, id)| (Some(parameter.name.as_str()), id));
        let named =
            arguments.call.arguments.keywords.iter().map(|keyword| keyword.arg.as_deref()).zip(&arguments.named);
        for (name, id) in positional.chain(named).filter_map(|(name, id)| name.zip(*id)) {
            let field = self.usage.field_node(class.family, name);
            self.usage.flow(id, field);
        }
    }

    fn matched(&mut self, subject: Option<Id>, pattern: &str, flags: u32) -> Option<Id> {
        let subject = subject?;
        self.usage.expect(subject, Shape::Text);
        self.usage.expect(subject, Shape::Pattern(patterns::translate(pattern, flags)?));
        None
    }

    fn method(&mut self, attribute: &'a ExprAttribute, arguments: &Arguments<'a>) -> Option<Id> {
        let (name, container) = (attribute.attr.as_str(), &*attribute.value);
        if let Some(Thing::Pattern(pattern, flags)) = self.thing(container).filter(|_| MATCHING.contains(&name)) {
            return self.matched(arguments.at(usize::from(name.starts_with("sub"))), pattern, *flags);
        }
        let holder = self.eval(container);
        let result = holder.map(|holder| self.usage.part(holder, Part::Attribute(name.into())));
        let result = result.map(|method| self.result(method, arguments.call));
        let part = |walker: &mut Self, part| holder.map(|holder| walker.usage.part(holder, part));
        match (name, arguments.at(0)) {
            ("get" | "pop" | "setdefault", index) if !arguments.positional.is_empty() => {
                let found = self.look_up(container, holder, arguments.expression(0)?, index, false)?;
                self.usage.expect(
                    found,
                    arguments.expression(1).and_then(|default| self.shape(default)).unwrap_or(Shape::Any),
                );
                return Some(found);
            }
            ("keys", _) => return part(self, Part::Key).map(|key| self.usage.list_of(key)),
            ("values", _) => return part(self, Part::Element).map(|value| self.usage.list_of(value)),
            ("items", _) => {
                let slots = [part(self, Part::Key), part(self, Part::Element)];
                return Some(self.usage.rows_of(&slots));
            }
            ("join", Some(items)) => {
                let item = self.usage.part(items, Part::Item);
                self.usage.expect(item, Shape::Text);
            }
            ("append" | "add" | "appendleft", Some(item)) => {
                part(self, Part::Item).into_iter().for_each(|to| self.usage.flow(item, to))
            }
            ("extend", Some(items)) => _ = self.usage.part(items, Part::Item),
            ("update", Some(other)) => self.usage.mark(other, Trait::Mapping),
            (
                "startswith" | "endswith" | "split" | "rsplit" | "partition" | "strip" | "find" | "encode" | "decode"
                | "strftime" | "write" | "match" | "search" | "fullmatch",
                Some(text),
            ) => self.usage.expect(text, Shape::Text),
            ("ljust" | "rjust" | "center" | "zfill", Some(width)) => self.usage.mark(width, Trait::Whole),
            ("astimezone", Some(zone)) => self.usage.expect(zone, instance("datetime:tzinfo")),
            _ => self.pass_to_namesake(name, arguments),
        }
        if PRESERVING.contains(&name) { holder } else { result }
    }

    /// A method of some object: if only one of the project's has this name, it is likely the one.
    fn pass_to_namesake(&mut self, name: &str, arguments: &Arguments<'a>) {
        let mut places = self.facts.classes.iter().filter_map(|class| match class.scope.get(name) {
            Some(Thing::Function(place)) => Some(place),
            _ => None,
        });
        let only = places.next().filter(|first| places.all(|other| other == *first));
        if let Some(found) = only.and_then(|place| self.code.function(place)) {
            self.pass(found.node, !found.is_decorated("staticmethod"), arguments);
        }
    }

    pub fn given_by(&self, call: &ExprCall) -> Option<Given> {
        let callee = match (self.thing(&call.func), &*call.func) {
            (_, Expr::Name(name)) if name.id == "self" => return None,
            _ if self.is_receiver(&call.func) => return Some(Given::Own),
            (Some(Thing::Class(class)), _) if is_standard(*class) || self.facts.class(*class).is_some() => {
                return Some(Given::Shape(Shape::Instance(*class)));
            }
            (Some(Thing::Function(place)), _) => return Some(Given::Like(key(self.code.function(place)?.node))),
            (Some(Thing::Foreign(symbol) | Thing::Class(symbol)), _) => symbol.path(),
            (None, Expr::Name(name)) if !self.locals.contains_key(name.id.as_str()) => name.id.as_str(),
            (_, Expr::Attribute(method)) if method.attr.as_str() == "__new__" => return Some(Given::Own),
            (_, Expr::Attribute(method)) if method.value.is_string_literal_expr() => "str",
            _ => return None,
        };
        Some(Given::Shape(match callee {
            "len" | "int" | "ord" => Shape::INT,
            "float" | "time" | "monotonic" => Shape::FLOAT,
            "str" | "repr" | "chr" => Shape::Text,
            "list" | "sorted" => Shape::list(Shape::Any),
            "dict" => Shape::map(Shape::Any, Shape::Any),
            "partial" | "methodcaller" | "itemgetter" | "attrgetter" => Shape::Callback(Box::new(Shape::Any)),
            "date.today" => instance("datetime:date"),
            moment if moment.starts_with("datetime.") => instance("datetime:datetime"),
            _ => return None,
        }))
    }
}
