//! Shapes from `@spec` and `@type`.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

use ecg_evidence::{Shape, Symbol, Value};
use ecg_lang::catalog::between;

use super::built_ins::{self, field, one};
use super::module::{Function, Module, Written};
use super::term::{Term, alias};
use crate::Layout;
use crate::source::Source;

/// How often a recursive type is unfolded, and how many named types in all, for one shape.
const MOST_REPEATS: usize = 3;
const MOST_UNFOLDED: usize = 150;

pub struct Types<'a> {
    pub layout: &'a Layout,
    /// Writes down what a compiled module declares, for one that has no source here.
    reflect: &'a dyn Fn(&str) -> Option<String>,
    modules: RefCell<HashMap<String, Option<Rc<Module>>>>,
    /// The types whose values come from their module's functions, and those functions by place.
    pub(super) made: RefCell<BTreeMap<Symbol, Vec<usize>>>,
    /// The users' `make_*` functions, by the type that each returns and by the rest of its name.
    pub(super) by_type: HashMap<Symbol, Symbol>,
    pub(super) by_name: HashMap<String, Symbol>,
}

/// No shape says just what a type does. What is passed must lie within the type, and what is returned may only be
/// held against a shape that covers it.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    In,
    Out,
}

/// Where a type is being read. In what follows, `None` is the type that has no values.
#[derive(Clone)]
struct Place<'p> {
    module: &'p Module,
    way: Way,
    variables: Vec<(String, Option<Shape>)>,
    within: Vec<Symbol>,
    unfolded: &'p Cell<usize>,
}

impl<'a> Types<'a> {
    pub(super) fn new(layout: &'a Layout, reflect: &'a dyn Fn(&str) -> Option<String>) -> Self {
        let (modules, made, by_type, by_name) = Default::default();
        Self { layout, reflect, modules, made, by_type, by_name }
    }

    pub(super) fn module(&self, name: &str) -> Option<Rc<Module>> {
        if !self.modules.borrow().contains_key(name) {
            self.layout.source_of(name).into_iter().for_each(|source| drop(self.add(&source)));
        }
        let reflected = || {
            let mut module = Module::all_in(&Source::new("", Path::new(""), &(self.reflect)(name)?, 0)).pop()?;
            module.functions.iter_mut().for_each(|it| it.location = None);
            Some(Rc::new(module))
        };
        self.modules.borrow_mut().entry(name.to_owned()).or_insert_with(reflected).clone()
    }

    /// Only if the project has its source.
    pub(super) fn own(&self, name: &str) -> Option<Rc<Module>> {
        self.layout.source_of(name).and_then(|_| self.module(name))
    }

    pub(super) fn add(&self, source: &Source) -> Vec<Rc<Module>> {
        let found: Vec<_> = Module::all_in(source).into_iter().map(Rc::new).collect();
        self.modules.borrow_mut().extend(found.iter().map(|it| (it.name.clone(), Some(it.clone()))));
        found
    }

    /// The shape of one part of a spec.
    pub(super) fn declared(&self, module: &Module, spec: &Written, term: &Term, way: Way) -> Shape {
        let unfolded = Cell::new(0);
        let mut place = Place { module, way, variables: Vec::new(), within: Vec::new(), unfolded: &unfolded };
        for (name, bound) in spec.bounds.keywords() {
            place.variables.push((name.to_owned(), self.shape(bound, &place)));
        }
        self.shape(term, &place).unwrap_or(Shape::Any)
    }

    /// What stands for a struct where a pattern asks for one.
    pub(super) fn of_struct(&self, name: &str) -> Shape {
        let (module, unfolded) = (Module::default(), Cell::new(0));
        let place =
            Place { module: &module, way: Way::In, variables: Vec::new(), within: Vec::new(), unfolded: &unfolded };
        let is_struct = |it: &Written| matches!(it.body, Term::Map(Some(_), _));
        let shape = match self.own(name) {
            Some(own) if !own.types.get(&("t".to_owned(), 0)).is_some_and(is_struct) => self.record(name, &[], &place),
            _ => self.named(Some(name), "t", &[], &place),
        };
        shape.unwrap_or(Shape::Any)
    }

    fn shape(&self, term: &Term, place: &Place) -> Option<Shape> {
        let shape = |term: &Term| self.shape(term, place);
        Some(match term {
            Term::Literal(value) => one(value.clone()),
            Term::Variable(name) => match place.variables.iter().find(|it| it.0 == *name) {
                Some((_, bound)) => bound.clone()?,
                None => self.named(None, name, &[], place)?,
            },
            Term::Tuple(items) => Shape::Tuple(items.iter().map(shape).collect::<Option<_>>()?),
            Term::List(items) => {
                let item = built_ins::either(items.iter().filter(|it| !it.is("...")).filter_map(shape));
                match items.last() {
                    Some(last) if last.is("...") => {
                        built_ins::filled(item.or((items.len() == 1).then_some(Shape::Any))?, place.way)
                    }
                    _ => item.map_or(one(Value::List(Vec::new())), Shape::list),
                }
            }
            Term::Map(Some(module), pairs) => match built_ins::remote(module, "t", &[], place.way) {
                Some(known) => known,
                None => self.record(module, pairs, place)?,
            },
            Term::Map(None, pairs) => self.map(pairs, place)?,
            Term::Call(module, name, arguments) => match (name.as_str(), &arguments[..]) {
                ("|", _) => built_ins::either(arguments.iter().filter_map(shape))?,
                ("::", [_, inner]) => shape(inner)?,
                ("..", [low, high]) => {
                    low.integer().zip(high.integer()).map_or(Shape::Any, |(low, high)| between(low, high))
                }
                ("->", [Term::List(taken), _, given]) if place.way == Way::In => {
                    built_ins::functions(taken.len(), &shape(given).unwrap_or(Shape::Any))
                }
                ("->" | "<<>>", _) => Shape::Any,
                _ => self.named(module.as_deref(), name, arguments, place)?,
            },
            Term::Other(_) => Shape::Any,
        })
    }

    fn named(&self, module: Option<&str>, name: &str, arguments: &[Term], place: &Place) -> Option<Shape> {
        let given: Vec<_> = arguments.iter().map(|it| self.shape(it, place)).collect();
        let key = (name.to_owned(), arguments.len());
        if module.is_none() && !place.module.types.contains_key(&key) {
            return built_ins::local(name, &given, place.way);
        }
        let symbol = Symbol::new(module.unwrap_or(&place.module.name), name);
        if let Some(maker) = self.by_type.get(&symbol).filter(|_| place.way == Way::In) {
            return Some(Shape::Made(*maker));
        }
        if let Some(known) = built_ins::remote(symbol.module(), name, &given, place.way) {
            return Some(known);
        }
        let home = self.module(symbol.module());
        let Some((home, written)) = home.as_deref().and_then(|home| Some((home, home.types.get(&key)?))) else {
            return Some(Shape::Any);
        };
        if place.way == Way::In
            && let Some(makers) = makers(home, name, written)
        {
            if self.layout.source_of(&home.name).is_none() {
                return Some(Shape::Any);
            }
            self.made.borrow_mut().insert(symbol, makers);
            return Some(Shape::Instance(symbol));
        }
        let repeats = place.within.iter().filter(|it| **it == symbol).count();
        let is_spent = place.unfolded.replace(place.unfolded.get() + 1) > MOST_UNFOLDED;
        if written.is_opaque || is_spent || repeats == MOST_REPEATS {
            return (place.way == Way::Out || repeats == 0).then_some(Shape::Any);
        }
        let names = written.parameters.iter().map(|it| super::module::bound(it).unwrap_or_default().to_owned());
        let within = [&place.within[..], &[symbol]].concat();
        self.shape(&written.body, &Place { module: home, variables: names.zip(given).collect(), within, ..*place })
    }

    fn record(&self, name: &str, pairs: &[(Term, Term)], place: &Place) -> Option<Shape> {
        let mut fields = vec![field(&Value::atom("__struct__"), one(alias(name)), true)?];
        for (key, term) in pairs {
            fields.push(field(&key.value()?, self.shape(term, place)?, true)?);
        }
        if place.way == Way::In {
            let Some(module) = self.module(name).filter(|it| !it.fields.is_empty()) else { return Some(Shape::Any) };
            for (key, default) in module.fields.iter().filter(|it| pairs.iter().all(|pair| pair.0.atom() != Some(it.0)))
            {
                // Nothing says what else such a field may hold, so no value of it is vouched for.
                let usual = default.value().filter(|it| *it != Value::Null).map(|it| built_ins::like(&it));
                let shape = if pairs.is_empty() {
                    usual.unwrap_or(Shape::Any)
                } else {
                    default.value().map_or(Shape::Any, one)
                };
                fields.push(field(&Value::atom(key), shape, true)?);
            }
        }
        Some(Shape::Record(fields))
    }

    fn map(&self, pairs: &[(Term, Term)], place: &Place) -> Option<Shape> {
        let (mut fields, mut open) = (Vec::new(), Vec::new());
        for (written, term) in pairs {
            let (key, required) = match written.local() {
                Some((need @ ("required" | "optional"), [key])) => (key, need == "required"),
                _ => (written, true),
            };
            let Some(shape) = self.shape(term, place) else {
                if required && key.value().is_some() {
                    return None;
                }
                continue;
            };
            match key.value().and_then(|key| field(&key, shape.clone(), required)) {
                Some(field) => fields.push(field),
                None => open.extend(self.shape(key, place).map(|key| (key, shape))),
            }
        }
        let is_open = open.first().is_some_and(|it| it.1 == Shape::Any);
        Some(match (open.len(), place.way) {
            // A struct is such a map too.
            (_, Way::Out) if is_open && fields.is_empty() => Shape::Any,
            (1, _) | (2.., Way::In) if fields.is_empty() => Shape::map(open[0].0.clone(), open.swap_remove(0).1),
            _ => Shape::Record(fields),
        })
    }
}

/// The type that a part of a spec names, if it is only that.
pub fn type_named(module: &Module, term: &Term) -> Option<Symbol> {
    match (term, term.local()) {
        (_, Some(("::", [_, inner]))) => type_named(module, inner),
        (Term::Variable(name), _) => Some(Symbol::new(&module.name, name)),
        (Term::Call(home, name, _), _) => Some(Symbol::new(home.as_ref().unwrap_or(&module.name), name)),
        _ => None,
    }
}

/// The functions that give a type's values, those that need none first. `None` if callers write such values down.
/// A struct with a constructor keeps more than its type says, so it is as good as opaque.
fn makers(module: &Module, name: &str, written: &Written) -> Option<Vec<usize>> {
    let is_it = |term: &Term| type_named(module, term) == Some(Symbol::new(&module.name, name));
    let gives = |it: &Function| {
        let specs = module.specs_of(it);
        it.is_public && !it.is_hidden && !specs.is_empty() && specs.iter().all(|spec| is_it(&spec.body))
    };
    let takes =
        |at: &usize| module.specs_of(&module.functions[*at]).iter().any(|spec| spec.parameters.iter().any(is_it));
    let mut makers: Vec<_> = (0..module.functions.len()).filter(|at| gives(&module.functions[*at])).collect();
    makers.sort_by_key(takes);
    let has_constructor = makers.iter().any(|at| module.functions[*at].name.starts_with("new") && !takes(at));
    (written.is_opaque || has_constructor && matches!(written.body, Term::Map(Some(_), _))).then_some(makers)
}
