//! Facts and checks as ExUnit's assertions.

use ecg_evidence::{Access, Check, Expect, Failure, Origin, Real, Shape, Step, Symbol, Value};
use ecg_lang::writing::Remainder;

use super::literal;
use super::servers::is_server;
use super::titles::error_name;
use super::writer::Writer;

/// How the runtime words the `ArgumentError` that nobody meant to raise.
const ACCIDENTS: [&str; 3] = ["errors were found at the given arguments", "argument error", "construction of binary"];

/// What the helper `failure` gives for this error.
pub fn cause(class: Symbol, failure: Option<&Failure>) -> String {
    let is_accident =
        |it: &Failure| it.origin != Origin::Raise && ACCIDENTS.iter().any(|words| it.message.contains(words));
    // Behind an exit may lie the error of another process.
    let inner = failure.filter(|_| class.path() == "exit").and_then(|it| it.lineage.first());
    match inner.map_or(error_name(class), String::as_str) {
        "ArgumentError" if failure.is_some_and(is_accident) => ":badarg".to_owned(),
        name => literal::module(name),
    }
}

fn inner<'a>(value: &'a Value, access: &Access) -> Option<&'a Value> {
    match (value, access) {
        (Value::Object(object), _) => object.views.iter().find(|(view, _)| view == access).map(|(_, it)| it),
        (Value::List(items) | Value::Tuple(items), Access::Index(at)) => items.get(*at),
        (Value::Map(pairs), Access::Key(key)) => pairs.iter().find(|(it, _)| it == key).map(|(_, it)| it),
        _ => None,
    }
}

impl Writer<'_> {
    /// `seen` is the value that the facts are about.
    pub fn assert_facts(&mut self, code: String, seen: Option<&Value>, facts: &[Remainder]) {
        let code = if facts.len() > 1 { self.bind(code, "result") } else { code };
        for (path, expect) in facts {
            let (mut code, mut seen) = (code.clone(), seen);
            for access in *path {
                (code, seen) = (self.access(code, seen, access), seen.and_then(|it| inner(it, access)));
            }
            let line = self.assertion(&code, seen, expect);
            self.lines.push(line);
        }
    }

    fn access(&mut self, code: String, seen: Option<&Value>, access: &Access) -> String {
        match (access, seen) {
            (Access::Attribute(name), Some(it @ Value::Object(object))) if is_server(it) => {
                // Asking a server by its name leaves the variable unread.
                self.lines.extend(name.ends_with("!named").then(|| format!("assert Process.alive?({code})")));
                self.client(object.class.module(), name, &mut |_| code.clone(), &[])
            }
            (Access::Attribute(name), _) => self.access(code, seen, &Access::Key(Value::atom(name))),
            (Access::Key(key), _) => match key.as_atom().filter(|it| literal::is_identifier(it)) {
                Some(name) => format!("{code}.{name}"),
                None => format!("Map.fetch!({code}, {})", self.value(key)),
            },
            (Access::Index(at), Some(Value::Tuple(_))) => format!("elem({code}, {at})"),
            (Access::Index(at), _) => format!("Enum.at({code}, {at})"),
            (Access::Length, Some(Value::Tuple(_))) => format!("tuple_size({code})"),
            (Access::Length, Some(Value::Map(_))) => format!("map_size({code})"),
            (Access::Length, Some(Value::Bytes(_))) => format!("byte_size({code})"),
            (Access::Length, Some(Value::Text(_))) => format!("length(String.codepoints({code}))"),
            (Access::Length, _) => format!("Enum.count({code})"),
            (Access::Text, _) => format!("to_string({code})"),
            (Access::Repr, _) => format!("inspect({code})"),
            (Access::First(count), _) => format!("Enum.take({code}, {count})"),
            (Access::Items | Access::Drain, _) => format!("Enum.to_list({code})"),
            (Access::Pairs, _) => format!("Map.new({code})"),
        }
    }

    fn assertion(&mut self, code: &str, seen: Option<&Value>, expect: &Expect) -> String {
        let order = self.order;
        match expect {
            Expect::Equal(Value::Float(Real(number))) if format!("{number:e}").len() > 12 => {
                let delta = format!("{:.0e}", (number.abs() * 1e-7).max(1e-12)).replace('e', ".0e");
                format!("assert_in_delta {code}, {}, {delta}", literal::float(*number))
            }
            Expect::Equal(value) if value.children().iter().any(|it| it.any(&|it| order.meets(it))) => {
                let expected = self.value(value);
                format!("assert {} == {}", self.helper("unordered", code), self.helper("unordered", &expected))
            }
            Expect::Equal(value) if order.meets(value) => {
                format!("assert Enum.sort({code}) == Enum.sort({})", self.value(value))
            }
            Expect::Equal(value) => format!("assert {code} == {}", self.value(value)),
            Expect::Unordered(items) => {
                let code =
                    if let Some(Value::Tuple(_)) = seen { format!("Tuple.to_list({code})") } else { code.to_owned() };
                format!("assert Enum.sort({code}) == {}", self.value(&Value::List(items.clone())))
            }
            Expect::Instance(class) if class.path() == "server" => format!("assert Process.alive?({code})"),
            Expect::Instance(class) => format!("assert {}", instance(code, *class)),
            Expect::Callable | Expect::Raises(_) => format!("assert is_function({code})"),
        }
    }

    /// Asserts that the lines from `start` on fail in this way.
    pub fn assert_raises(&mut self, start: usize, class: Symbol, failure: Option<&Failure>, step: &Step) {
        let (block, name) = (self.block(start), error_name(class));
        let line = match self.is_message(step) || !name.starts_with(char::is_uppercase) {
            true => format!("assert {} == {}", self.helper("failure", &block), cause(class, failure)),
            false => format!("assert_raise {}, {block}", literal::module(name)),
        };
        self.lines.push(line);
    }

    pub fn check(&mut self, check: &Check, given: &[String]) {
        let first = given.first().cloned().unwrap_or_default();
        let line = match check {
            Check::Equal => format!("assert {}", given.join(" === ")),
            Check::True => format!("assert {first}"),
            // Without it the case would not have been kept.
            Check::Assume => format!("_ = {first}"),
            Check::Answers(_) => return,
            Check::Fits(shape) => {
                let value = self.bind(first, "result");
                format!("assert {}", self.fits(&value, shape, 1))
            }
            Check::Invariant(rule) => self.call(*rule, &[first]),
        };
        self.lines.push(line);
    }

    /// A condition that holds if the value has this shape.
    fn fits(&mut self, it: &str, shape: &Shape, depth: usize) -> String {
        let within = |min: Option<String>, max: Option<String>| {
            let bounds = [(">=", min), ("<=", max)].into_iter();
            bounds.filter_map(|(sign, bound)| Some(format!(" and {it} {sign} {}", bound?))).collect::<String>()
        };
        let item = if depth == 1 { "item".to_owned() } else { format!("item{depth}") };
        let mut every = |items: String, shape: &Shape| match self.fits(&item, shape, depth + 1) {
            test if !test.contains(&item) => String::new(),
            test => format!(" and Enum.all?({items}, fn {item} -> {test} end)"),
        };
        match shape {
            Shape::Any | Shape::Made(_) | Shape::Table(_) => "true".to_owned(),
            Shape::Null => format!("is_nil({it})"),
            Shape::Bool => format!("is_boolean({it})"),
            Shape::Int { min, max } => {
                format!("is_integer({it}){}", within(min.map(|it| it.to_string()), max.map(|it| it.to_string())))
            }
            Shape::Float { min, max } => {
                format!(
                    "is_float({it}){}",
                    within(min.map(|it| literal::float(it.0)), max.map(|it| literal::float(it.0)))
                )
            }
            Shape::Text | Shape::Pattern(_) | Shape::Bytes => format!("is_binary({it})"),
            Shape::Callback(_) => format!("is_function({it})"),
            Shape::List(inner) => format!("is_list({it}){}", every(it.to_owned(), inner)),
            Shape::Repeated(inner) => format!("is_tuple({it}){}", every(format!("Tuple.to_list({it})"), inner)),
            Shape::Set(inner) => format!("is_struct({it}, MapSet){}", every(it.to_owned(), inner)),
            Shape::Map(key, inner) => {
                format!(
                    "is_map({it}){}{}",
                    every(format!("Map.keys({it})"), key),
                    every(format!("Map.values({it})"), inner)
                )
            }
            Shape::Tuple(parts) => {
                let each = parts.iter().enumerate().filter(|(_, part)| **part != Shape::Any);
                let each =
                    each.map(|(at, part)| format!(" and {}", self.fits(&format!("elem({it}, {at})"), part, depth)));
                format!("is_tuple({it}) and tuple_size({it}) == {}{}", parts.len(), each.collect::<String>())
            }
            Shape::Record(fields) => {
                let each = fields.iter().map(|field| {
                    let key = self.value(&field.key());
                    let test = self.fits(&format!("Map.get({it}, {key})"), &field.shape, depth);
                    match field.required {
                        true => format!(" and is_map_key({it}, {key}) and {test}"),
                        false => format!(" and (not is_map_key({it}, {key}) or {test})"),
                    }
                });
                format!("is_map({it}){}", each.collect::<String>().replace(" and true", ""))
            }
            Shape::Union(choices) => {
                format!("({})", Vec::from_iter(choices.iter().map(|choice| self.fits(it, choice, depth))).join(" or "))
            }
            Shape::OneOf(values) => match &values[..] {
                [only] => format!("{it} === {}", self.value(only)),
                _ => format!("{it} in [{}]", literal::joined(values.iter().map(|it| self.value(it)))),
            },
            Shape::Instance(class) => instance(it, *class),
        }
    }
}

fn instance(code: &str, class: Symbol) -> String {
    match class.path().to_lowercase().as_str() {
        "server" => format!("is_pid({code})"),
        kind @ ("pid" | "reference" | "port" | "atom" | "function" | "bitstring") => format!("is_{kind}({code})"),
        _ => format!("is_struct({code}, {})", literal::module(class.module())),
    }
}
