//! From types to shapes. What a parameter takes may be narrower than its type; what a result fits must not be.

use ecg_evidence::{Action, Basis, Field, Known, Real, Shape, Symbol, Value};

use super::facts::Type;
use super::standard::{self, instance, required};
use super::{Builder, callables, patterns, tables};

/// The standard classes whose instances are observed under their own name.
const OBSERVED: [&str; 7] = [
    "datetime:date",
    "datetime:datetime",
    "datetime:time",
    "datetime:timedelta",
    "decimal:Decimal",
    "fractions:Fraction",
    "uuid:UUID",
];

impl Builder<'_> {
    /// What a parameter of this type takes. It is only a guess if the type has a bound that no shape can state.
    pub(super) fn accepted(&mut self, hint: &Type, owner: Option<Symbol>, basis: Basis) -> Known {
        Known::new(self.shape(hint, owner), if is_expressible(hint) { basis } else { Basis::Guessed })
    }

    pub(super) fn shape(&mut self, hint: &Type, owner: Option<Symbol>) -> Shape {
        let shape = self.unmade(hint, owner);
        // A user's maker for a class is among that class's makers already.
        let for_hint =
            self.user_makers.iter().filter(|(made, _)| *made == hint && !matches!(shape, Shape::Instance(_)));
        let made: Vec<_> = for_hint.map(|(_, maker)| Shape::Made(*maker)).collect();
        if hint.alias.is_some() && !made.is_empty() {
            Shape::union(made)
        } else {
            Shape::union(made.into_iter().chain([shape]))
        }
    }

    fn unmade(&mut self, hint: &Type, owner: Option<Symbol>) -> Shape {
        if let Some(table) = tables::of_hint(hint) {
            return table;
        }
        let arguments: Vec<Shape> = hint.arguments.iter().map(|argument| self.shape(argument, owner)).collect();
        let argument = |index: usize| arguments.get(index).cloned().unwrap_or(Shape::Any);
        let item = || Box::new(argument(0));
        let pairs = || Shape::map(argument(0), argument(1));
        match hint.built_in() {
            "Any" | "object" | "..." | "NoReturn" | "Never" => Shape::Any,
            "None" | "NoneType" => Shape::Null,
            "bool" | "TypeGuard" | "TypeIs" => Shape::Bool,
            "int" | "Integral" | "SupportsIndex" => whole(hint),
            "float" | "Real" | "Number" | "SupportsFloat" | "SupportsInt" | "SupportsAbs" | "SupportsRound" => {
                Shape::Union(vec![real(hint), whole(hint)])
            }
            "Rational" => Shape::Union(vec![Shape::INT, instance("fractions:Fraction")]),
            "complex" | "Complex" => Shape::Union(vec![instance("builtins:complex"), Shape::FLOAT]),
            "str" | "LiteralString" => text(hint),
            "bytes" | "ByteString" | "Buffer" => Shape::Bytes,
            "Hashable" => Shape::Union(vec![Shape::Text, Shape::INT, Shape::Tuple(vec![Shape::INT, Shape::Text])]),
            "Union" => Shape::union(arguments),
            "Literal" => Shape::OneOf(hint.values.iter().filter(|value| value.is_literal()).cloned().collect()),
            "Self" => owner.map_or(Shape::Any, Shape::Instance),
            "Record" => Shape::Record(fields(hint, |field| self.shape(field, owner))),
            "list" | "MutableSequence" => Shape::List(item()),
            "set" | "Set" | "MutableSet" | "KeysView" => Shape::Set(item()),
            "dict" | "Mapping" | "MutableMapping" => pairs(),
            "tuple" if is_repeated(hint) => Shape::Repeated(item()),
            "tuple" => Shape::Tuple(arguments),
            name @ ("Sequence" | "Collection" | "Iterable" | "Reversible" | "Container" | "Sized" | "ValuesView") => {
                let mut shapes = vec![Shape::List(item()), Shape::Repeated(item())];
                shapes.extend((argument(0) == Shape::Any).then_some(Shape::Text));
                shapes.extend((name == "Iterable").then(|| self.iterator(argument(0))));
                Shape::Union(shapes)
            }
            "Iterator" | "Generator" => self.iterator(argument(0)),
            "frozenset" => self.converted("builtins:frozenset", Shape::List(item())),
            "deque" => self.converted("collections:deque", Shape::List(item())),
            "Counter" => self.converted("collections:Counter", Shape::List(item())),
            "OrderedDict" | "ChainMap" => self.converted(&hint.of, pairs()),
            "defaultdict" => {
                let factory = match argument(1) {
                    Shape::List(_) => Shape::OneOf(standard::named(&["builtins:list"])),
                    Shape::Int { .. } | Shape::Any => Shape::OneOf(standard::named(&["builtins:int"])),
                    other => Shape::Callback(Box::new(other)),
                };
                let parameters = vec![required("factory", factory), required("items", pairs())];
                self.made("defaultdict", Action::Call("collections:defaultdict".into()), parameters)
            }
            "Callable" => Shape::Callback(Box::new(arguments.last().cloned().unwrap_or(Shape::Any))),
            "Awaitable" | "Coroutine" => self.awaitable(arguments.last().cloned().unwrap_or(Shape::Any)),
            "type" => Shape::OneOf(self.classes_like(hint.arguments.first())),
            "IO" if argument(0) == Shape::Bytes => instance("io:BytesIO"),
            "IO" if argument(0) == Shape::Text => instance("io:StringIO"),
            "IO" => instance("io:IOBase"),
            name @ ("Session" | "AsyncSession") => self.session(name == "AsyncSession"),
            _ => super::web::text_of(hint).unwrap_or_else(|| self.of_class(hint.of.as_str().into())),
        }
    }

    fn of_class(&mut self, class: Symbol) -> Shape {
        if self.facts.class(class).is_some() || self.catalog.classes.contains_key(&class) {
            Shape::Instance(class)
        } else if class.module() == "builtins" && class.name().ends_with("Error") {
            self.converted(class.as_str(), standard::texts(&["failed"]))
        } else {
            // Known to the catalog with no maker, so that the search can say what it lacks.
            self.catalog.classes.entry(class).or_default();
            Shape::Instance(class)
        }
    }

    pub(super) fn awaitable(&mut self, result: Shape) -> Shape {
        let parameters = vec![required("delay", standard::between(0, 0)), required("result", result)];
        self.made("awaitable", Action::Call("asyncio:sleep".into()), parameters)
    }

    pub(super) fn iterator(&mut self, item: Shape) -> Shape {
        self.converted("builtins:iter", Shape::list(item))
    }

    fn converted(&mut self, class: &str, from: Shape) -> Shape {
        let class = Symbol::from(class);
        self.made(class.name(), Action::Call(class), vec![required("items", from)])
    }

    /// The values of `type[bound]`.
    pub(super) fn classes_like(&self, bound: Option<&Type>) -> Vec<Value> {
        let public = self.facts.classes.iter().filter(|class| class.public && class.file.is_some());
        match bound {
            Some(union) if union.of == "Union" => {
                union.arguments.iter().flat_map(|part| self.classes_like(Some(part))).collect()
            }
            Some(bound) if bound.of.contains(':') && bound.built_in() != "object" => {
                let symbol = Symbol::from(bound.of.as_str());
                let heirs = public.filter(|class| class.descends_from(&bound.of)).map(|class| class.symbol);
                let itself = self.facts.class(symbol).is_none_or(|class| class.public).then_some(symbol);
                let common =
                    matches!(bound.built_in(), "Exception" | "BaseException").then(|| "builtins:ValueError".into());
                common.into_iter().chain(itself).chain(heirs).map(Value::Named).collect()
            }
            _ => callables::types().into_iter().chain(public.take(8).map(|class| Value::Named(class.symbol))).collect(),
        }
    }

    /// What a result of this type must fit, or else what it is likely to be.
    pub(super) fn promised(&mut self, hint: &Type, owner: Option<Symbol>, basis: Basis) -> Option<Known> {
        match self.exact(hint, owner) {
            Shape::Any => {
                let likely = hint.built_in() == "Callable" || self.facts.class(hint.of.as_str().into()).is_some();
                likely.then(|| Known::new(self.shape(hint, owner), Basis::Guessed))
            }
            shape => Some(Known::new(shape, basis)),
        }
    }

    fn exact(&self, hint: &Type, owner: Option<Symbol>) -> Shape {
        let arguments: Vec<Shape> = hint.arguments.iter().map(|argument| self.exact(argument, owner)).collect();
        let argument = |index: usize| arguments.get(index).cloned().unwrap_or(Shape::Any);
        match hint.built_in() {
            "None" => Shape::Null,
            "bool" | "TypeGuard" | "TypeIs" => Shape::Bool,
            "int" => whole(hint),
            "float" => Shape::Union(vec![real(hint), whole(hint)]),
            "str" | "LiteralString" => Shape::Text,
            "bytes" | "bytearray" => Shape::Bytes,
            "Union" if !arguments.contains(&Shape::Any) => Shape::union(arguments),
            "Literal" if hint.values.iter().all(Value::is_literal) => Shape::OneOf(hint.values.clone()),
            "Self" => owner.map_or(Shape::Any, |owner| self.exact(&Type::named(owner.as_str()), None)),
            "Record" => Shape::Record(fields(hint, |field| self.exact(field, owner))),
            "list" => Shape::list(argument(0)),
            "set" | "frozenset" => Shape::Set(Box::new(argument(0))),
            "dict" | "OrderedDict" | "defaultdict" => Shape::map(argument(0), argument(1)),
            "tuple" if is_repeated(hint) => Shape::Repeated(Box::new(argument(0))),
            "tuple" => Shape::Tuple(arguments),
            _ => match self.facts.class(hint.of.as_str().into()) {
                Some(class) if class.protocol || class.file.is_none() || class.descends_from("enum:Flag") => Shape::Any,
                Some(class) => Shape::Instance(class.symbol),
                None if OBSERVED.contains(&hint.of.as_str()) => instance(&hint.of),
                None => Shape::Any,
            },
        }
    }
}

fn fields(hint: &Type, mut shape: impl FnMut(&Type) -> Shape) -> Vec<Field> {
    let field = |(name, field, listed): &(_, Type, bool)| {
        // A class cannot see a mark inside a quoted annotation, so the mark has the last word.
        let required = match field.mark.as_deref() {
            Some("Required") => true,
            Some("NotRequired") => false,
            _ => *listed,
        };
        Field { name: *name, shape: shape(field), required, is_atom: false }
    };
    hint.fields.iter().map(field).collect()
}

fn is_repeated(tuple: &Type) -> bool {
    tuple.arguments.last().is_none_or(|last| last.of == "...")
}

fn bound(hint: &Type, name: &str) -> Option<f64> {
    hint.bounds.get(name)?.as_number()
}

fn whole(hint: &Type) -> Shape {
    let min = bound(hint, "ge").map(f64::ceil).or(bound(hint, "gt").map(|above| above.floor() + 1.0));
    let max = bound(hint, "le").map(f64::floor).or(bound(hint, "lt").map(|below| below.ceil() - 1.0));
    match (min, max) {
        (Some(min), Some(max)) if min > max => real(hint),
        _ => Shape::Int { min: min.map(|min| min as i64), max: max.map(|max| max as i64) },
    }
}

fn real(hint: &Type) -> Shape {
    let min = bound(hint, "ge").or(bound(hint, "gt").map(f64::next_up));
    let max = bound(hint, "le").or(bound(hint, "lt").map(f64::next_down));
    Shape::Float { min: min.map(Real), max: max.map(Real) }
}

fn text(hint: &Type) -> Shape {
    let (least, most) = (bound(hint, "min_length"), bound(hint, "max_length"));
    let pattern = match hint.bounds.get("pattern") {
        Some(Value::Text(pattern)) => patterns::translate(pattern, 0),
        _ if least.is_some() || most.is_some() => {
            let most = most.map(|most| most.to_string()).unwrap_or_default();
            Some(format!("(?s)^.{{{},{most}}}$", least.unwrap_or_default()))
        }
        _ => None,
    };
    pattern.map_or(Shape::Text, Shape::Pattern)
}

fn is_expressible(hint: &Type) -> bool {
    let stated = |(name, bound): (&String, &Value)| match (hint.built_in(), name.as_str()) {
        ("int" | "float", "ge" | "gt" | "le" | "lt") => bound.as_number().is_some(),
        ("str", "min_length" | "max_length") => true,
        ("str", "pattern") => hint.bounds.len() == 1 && matches!(bound, Value::Text(text) if !text.contains("(?")),
        _ => false,
    };
    let mut inner = hint.arguments.iter().chain(hint.fields.iter().map(|(_, field, _)| field));
    hint.bounds.iter().all(stated) && inner.all(is_expressible)
}
