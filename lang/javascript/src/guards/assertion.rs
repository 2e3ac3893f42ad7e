//! Facts and checks as the assertions of each runner.

use ecg_evidence::{Access, Check, Expect, Failure, Origin, Shape, Symbol, Value};
use ecg_lang::writing::{Remainder, words};

use super::declared::is_undefined;
use super::expression::digits;
use super::literal;
use super::writer::{Code, Form, Purpose, Typing, Writer, arrow};
use crate::Runner;

fn inner<'a>(value: &'a Value, access: &Access) -> Option<&'a Value> {
    match (value, access) {
        (Value::Object(object), _) => object.views.iter().find(|(view, _)| view == access).map(|(_, it)| it),
        (Value::List(items), Access::Index(at)) => items.get(*at),
        (Value::Map(pairs), Access::Key(key)) => pairs.iter().find(|(it, _)| it == key).map(|(_, it)| it),
        _ => None,
    }
}

impl Writer<'_> {
    fn has_expect(&self) -> bool {
        self.purpose == Purpose::Test && self.manner.runner != Runner::Node
    }

    /// `matcher` for Jest and Vitest, or else `method` of Node's assert.
    pub fn compare(&mut self, actual: &str, matcher: &str, method: &str, expected: &str) {
        let line = if self.has_expect() {
            format!("{}({actual}).{matcher}({expected});", self.of_runner("expect"))
        } else {
            format!("{}.{method}({actual}{}{expected});", self.assert(), if expected.is_empty() { "" } else { ", " })
        };
        self.lines.push(line);
    }

    fn deep_matcher(&self) -> &'static str {
        if self.meets_clones && self.manner.runner == Runner::Jest { "toEqual" } else { "toStrictEqual" }
    }

    /// `seen` is the value that the facts are about, and `is_async` says that its items may have to be awaited.
    pub fn assert_facts(&mut self, code: Code, seen: Option<&Value>, is_async: bool, name: &str, facts: &[Remainder]) {
        let is_long = code.text.len() > 44 && self.purpose == Purpose::Test;
        let is_looked_into = facts.len() > 1
            || facts.iter().any(|(path, _)| !path.is_empty() && (self.manner.is_typed || code.form == Form::Loose));
        let code = match code {
            code if is_looked_into => self.bind(code, name),
            // Nothing is read from it, so it needs no type.
            code if is_long => self.bind(code.typed(Typing::Any), name),
            code => code,
        };
        let mut done = Vec::new();
        for (path, expect) in facts {
            let Some(first) = path.first() else {
                self.assert_fact(&code, expect);
                continue;
            };
            if !done.contains(&first) {
                // An iterator gives its items only once.
                let below = facts.iter().filter(|(path, _)| path.first() == Some(first));
                let below: Vec<_> = below.map(|(path, expect)| (&path[1..], *expect)).collect();
                let (part, seen) = (self.access(&code, seen, first, is_async), seen.and_then(|it| inner(it, first)));
                let part = if part.form == Form::Tight && part.text.ends_with(|it| it != ')') {
                    Code { form: Form::Name, ..part }
                } else {
                    part
                };
                self.assert_facts(part, seen, false, &words::access(first), &below);
                done.push(first);
            }
        }
    }

    pub fn access(&mut self, code: &Code, seen: Option<&Value>, access: &Access, is_async: bool) -> Code {
        let (open, any) = (self.open(code), |code: Code| code.typed(Typing::Any));
        match (access, seen) {
            (Access::Attribute(name), _) => self.attribute(code, name),
            (Access::Key(Value::Text(name)), _) => self.attribute(code, name),
            (Access::Key(key), _) => any(Code::new(Form::Tight, format!("{}[{}]", open.tight(), self.value(key).text))),
            (Access::Index(at), _) => any(Code::new(Form::Tight, format!("{}[{at}]", open.tight()))),
            (Access::Length, Some(Value::Map(_))) => {
                Code::new(Form::Tight, format!("Object.keys({}).length", open.text))
            }
            (Access::Length, Some(Value::Set(_))) => self.attribute(code, "size"),
            (Access::Length, Some(Value::Text(text))) if text.chars().any(|it| it.len_utf16() > 1) => {
                Code::new(Form::Tight, format!("Array.from({}).length", open.text))
            }
            (Access::Length, _) => self.attribute(code, "length"),
            (Access::Text, _) => Code::call("String", &code.text),
            (Access::Repr, _) => Code::call(self.built_in("node:util", "inspect"), &code.text),
            (Access::First(count), _) => {
                any(Code::call(self.helper("itemsOf"), &format!("{}, {count}", code.text)).awaited())
            }
            (Access::Drain, _) if is_async => any(Code::call(self.helper("itemsOf"), &code.text).awaited()),
            (Access::Items | Access::Drain, _) => Code::call("Array.from", &open.text),
            (Access::Pairs, _) => Code::call("Object.fromEntries", &open.text),
        }
    }

    fn assert_fact(&mut self, code: &Code, expect: &Expect) {
        match expect {
            Expect::Equal(value) => self.assert_equal(code, value),
            Expect::Unordered(items) => {
                let order = if items.iter().all(|it| it.as_number().is_some()) { "(a, b) => a - b" } else { "" };
                let from = if self.manner.is_typed { "Array.from<any>" } else { "Array.from" };
                let sorted = Code::new(Form::Tight, format!("{from}({}).sort({order})", self.open(code).text));
                self.assert_equal(&sorted, &Value::List(items.clone()));
            }
            Expect::Instance(class) => {
                let class = self.symbol(*class);
                if self.has_expect() {
                    self.compare(&code.text, "toBeInstanceOf", "", &class);
                } else {
                    self.compare(&format!("{} instanceof {class}", self.open(code).tight()), "", "ok", "");
                }
            }
            Expect::Callable => self.compare(&format!("typeof {}", code.tight()), "toBe", "equal", "\"function\""),
            Expect::Raises(_) => {}
        }
    }

    pub fn assert_equal(&mut self, code: &Code, value: &Value) {
        let has_bytes = value.any(&|it| matches!(it, Value::Bytes(_)));
        let is_rough = value.any(&|it| digits(it).is_some());
        let is_scalar = value.children().is_empty()
            && !matches!(
                value,
                Value::List(_) | Value::Tuple(_) | Value::Map(_) | Value::Set(_) | Value::Bytes(_) | Value::Make(_)
            );
        match (value, self.has_expect()) {
            // A Buffer and a Uint8Array are observed alike.
            (Value::Bytes(bytes), _) => {
                let items = Value::List(bytes.iter().map(|byte| Value::Int((*byte).into())).collect());
                self.assert_equal(&Code::call("Array.from", &self.open(code).text), &items);
            }
            (Value::Null, true) => self.compare(&code.text, "toBeNull", "", ""),
            (_, true) if is_undefined(value) => self.compare(&code.text, "toBeUndefined", "", ""),
            (_, true) if is_scalar && is_rough => {
                let expected = format!("{}, {}", self.value(value).text, digits(value).unwrap_or_default());
                self.compare(&code.text, "toBeCloseTo", "", &expected);
            }
            (_, false) if is_rough || has_bytes => {
                let expected = self.value(value).text;
                let helper = self.helper("assertAlike");
                self.lines.push(format!("{helper}({}, {expected});", code.text));
            }
            _ => {
                let expected = self.spell(value, true).text;
                let (matcher, method) = if is_scalar { ("toBe", "equal") } else { (self.deep_matcher(), "deepEqual") };
                self.compare(&code.text, matcher, method, &expected);
            }
        }
    }

    pub fn check(&mut self, check: &Check, first: &Code, second: &Code) {
        match check {
            Check::Equal => self.compare(&first.text, self.deep_matcher(), "deepEqual", &second.text),
            Check::True => self.compare(&first.text, "toBeTruthy", "ok", ""),
            Check::Assume if self.purpose == Purpose::Test => {
                self.lines.push(format!("if (!{}) return;", first.tight()))
            }
            Check::Assume => self.lines.push(format!("// Given that {}:", first.text)),
            Check::Answers(_) => {}
            Check::Fits(shape) => {
                let value = self.bind(first.clone(), "result");
                let test = self.fits(&self.open(&value).text, shape, 0);
                self.compare(&test, "toBeTruthy", "ok", "");
            }
            Check::Invariant(rule) => {
                let rule = self.symbol(*rule);
                self.lines.push(format!("{rule}({});", self.results.first().unwrap_or(first).text));
            }
        }
    }

    /// A condition that holds if the value has this shape.
    fn fits(&mut self, it: &str, shape: &Shape, depth: usize) -> String {
        let kind = |name: &str| format!("typeof {it} === \"{name}\"");
        let within = |min: Option<f64>, max: Option<f64>| {
            let bounds = [(">=", min), ("<=", max)].into_iter();
            bounds
                .filter_map(|(sign, bound)| Some(format!(" && {it} {sign} {}", literal::number(bound?))))
                .collect::<String>()
        };
        let item = if depth == 0 { "item".to_owned() } else { format!("item{}", depth + 1) };
        let head = if self.manner.is_typed { format!("({item}: any)") } else { format!("({item})") };
        let mut every = |items: String, shape: &Shape| match shape {
            Shape::Any => String::new(),
            _ => format!(" && {items}.every({head} => {})", self.fits(&item, shape, depth + 1)),
        };
        match shape {
            Shape::Any | Shape::Made(_) | Shape::Table(_) => "true".to_owned(),
            Shape::Null => format!("{it} === null"),
            Shape::Bool => kind("boolean"),
            Shape::Int { min, max } => kind("number") + &within(min.map(|it| it as f64), max.map(|it| it as f64)),
            Shape::Float { min, max } => kind("number") + &within(min.map(|it| it.0), max.map(|it| it.0)),
            Shape::Text | Shape::Pattern(_) => kind("string"),
            Shape::Callback(_) => kind("function"),
            Shape::Bytes => format!("ArrayBuffer.isView({it})"),
            Shape::List(inner) | Shape::Repeated(inner) => {
                format!("Array.isArray({it}){}", every(it.to_owned(), inner))
            }
            Shape::Set(inner) => format!("{it} instanceof Set{}", every(format!("Array.from({it})"), inner)),
            Shape::Map(_, inner) => format!("Object({it}) === {it}{}", every(format!("Object.values({it})"), inner)),
            Shape::Tuple(parts) => {
                let each = parts
                    .iter()
                    .enumerate()
                    .map(|(at, part)| format!(" && {}", self.fits(&format!("{it}[{at}]"), part, depth)));
                format!("Array.isArray({it}) && {it}.length === {}{}", parts.len(), each.collect::<String>())
            }
            Shape::Record(fields) => {
                let each = fields.iter().filter(|field| field.shape != Shape::Any).map(|field| {
                    let part = literal::member(it, &field.name);
                    let test = self.fits(&part, &field.shape, depth);
                    if field.required { format!(" && {test}") } else { format!(" && ({part} === undefined || {test})") }
                });
                format!("Object({it}) === {it}{}", each.collect::<String>())
            }
            Shape::Union(choices) => format!(
                "({})",
                choices.iter().map(|choice| self.fits(it, choice, depth)).collect::<Vec<_>>().join(" || ")
            ),
            Shape::OneOf(values) => match &values[..] {
                [only] => format!("{it} === {}", self.value(only).text),
                _ => format!("{}.includes({it})", self.value(&Value::List(values.clone())).text),
            },
            Shape::Instance(class) if class.as_str() == "globalThis:BigInt" => kind("bigint"),
            Shape::Instance(class) => format!("{it} instanceof {}", self.symbol(*class)),
        }
    }

    /// How an assertion names the error of `failure`. What is no `Error` has no class that runners can match.
    pub fn error(&mut self, class: Symbol, failure: Option<&Failure>) -> String {
        match failure {
            Some(failure) if !failure.lineage.iter().any(|name| name == "Error") => String::new(),
            // Node's own errors come from outside the realm in which Jest runs tests.
            Some(failure)
                if self.manner.runner == Runner::Jest
                    && class.module() == "globalThis"
                    && failure.origin != Origin::Raise =>
            {
                format!("expect.objectContaining({{ name: {} }})", literal::text(class.name()))
            }
            _ => self.symbol(class),
        }
    }

    /// Asserts that the lines from `start` on throw this, or anything if it is empty.
    pub fn assert_throws(&mut self, start: usize, error: &str) {
        let arrow = arrow(&self.lines[start..]);
        let (head, tail) = match (self.has_expect(), arrow.starts_with("async")) {
            (true, false) => (format!("{}(", self.of_runner("expect")), format!(").toThrow({error});")),
            (true, true) if error.is_empty() => {
                (format!("await {}(", self.of_runner("expect")), ").rejects.toBeDefined();".to_owned())
            }
            (true, true) => (format!("await {}(", self.of_runner("expect")), format!(").rejects.toThrow({error});")),
            (false, is_async) => {
                let head = if is_async {
                    format!("await {}.rejects(", self.assert())
                } else {
                    format!("{}.throws(", self.assert())
                };
                (head, if error.is_empty() { ");".to_owned() } else { format!(", {error});") })
            }
        };
        self.pass(start, &head, arrow, &tail);
    }
}
