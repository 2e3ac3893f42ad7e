//! Facts and checks as `assert` statements.

use ecg_evidence::{Access, Check, Expect, Real, Shape, Value};

use super::imports::attribute;
use super::writer::{Code, Form, Writer};
use super::{literal, words};
use ecg_lang::writing::Remainder;

pub fn is_async_iterator(value: Option<&Value>) -> bool {
    matches!(value, Some(Value::Object(object)) if object.class.as_str() == "builtins:async_generator")
}

impl Writer<'_> {
    /// Asserts facts about `code`. `name` is for a variable and `column` for a table, should either be needed.
    pub fn assert_facts(&mut self, code: Code, is_async: bool, name: &str, column: &str, facts: &[Remainder]) {
        let here: Vec<_> = facts.iter().filter(|(path, _)| path.is_empty()).map(|(_, expect)| *expect).collect();
        let mut deeper: Vec<(&Access, Vec<Remainder>)> = Vec::new();
        for (access, rest, expect) in
            facts.iter().filter_map(|(path, expect)| Some((path.first()?, &path[1..], *expect)))
        {
            match deeper.iter_mut().find(|(known, _)| *known == access) {
                Some((_, group)) => group.push((rest, expect)),
                None => deeper.push((access, vec![(rest, expect)])),
            }
        }
        // Linters take `list(x)[0]` for a slow way to get the first item.
        let is_indexed_list =
            code.text.starts_with("list(") && deeper.iter().any(|(access, _)| **access == Access::Index(0));
        let is_shared = here.len() + deeper.len() > 1 && code.form != Form::Path;
        let code = if is_shared || is_indexed_list { self.bind(code, name) } else { code };
        for expect in here {
            if let Expect::Equal(value @ Value::Table(table)) = expect {
                self.assert_table(&code, value, table);
                continue;
            }
            let condition = self.condition(&code, expect, column);
            self.lines.push(format!("assert {condition}"));
        }
        for (access, facts) in deeper {
            let inner = self.access(code.clone(), access, is_async);
            let word = words::access(access);
            let column = match access {
                Access::Attribute(_) | Access::Length => format!("expected_{word}"),
                _ => column.to_owned(),
            };
            self.assert_facts(inner, false, &word, &column, &facts);
        }
    }

    pub fn access(&mut self, code: Code, access: &Access, is_async: bool) -> Code {
        let inside = if code.form == Form::Path { Form::Path } else { Form::Atom };
        let atom = |text: String| Code::new(Form::Atom, text);
        match access {
            Access::Attribute(name) => Code::new(inside, attribute(&code.tight(), name)),
            Access::Index(index) => Code::new(inside, format!("{}[{index}]", code.tight())),
            Access::Key(key) => {
                let key = self.verbatim(|writer| writer.value(key, "key"));
                Code::new(inside, format!("{}[{}]", code.tight(), key.text))
            }
            Access::Length => Code::call("len", &code.text),
            Access::Text => Code::call("str", &code.text),
            Access::Repr => Code::call("repr", &code.text),
            Access::Pairs => Code::call("dict", &format!("{}.items()", code.tight())),
            Access::Items | Access::Drain if is_async => atom(format!("[item async for item in {}]", code.compared())),
            Access::Items | Access::Drain => Code::call("list", &code.text),
            Access::First(count) if is_async => {
                let stream = self.bind(code, "stream");
                atom(format!("[await {}.__anext__() for _ in range({count})]", stream.text))
            }
            Access::First(count) => {
                let islice = self.imports.symbol("itertools:islice".into());
                Code::call("list", &format!("{islice}({}, {})", code.text, literal::integer(&(*count).into())))
            }
        }
    }

    fn condition(&mut self, code: &Code, expect: &Expect, column: &str) -> String {
        match expect {
            Expect::Equal(Value::Float(Real(number))) if number.is_nan() => {
                format!("{}.isnan({})", self.imports.module("math"), code.text)
            }
            Expect::Equal(value @ (Value::Null | Value::Bool(_) | Value::Result(_))) => {
                format!("{} is {}", code.compared(), self.verbatim(|writer| writer.value(value, column)).text)
            }
            // Enum members, classes and functions are each one object. Any zone with no offset is observed as UTC.
            Expect::Equal(value @ Value::Named(name)) if name.as_str() != "datetime:timezone.utc" => {
                format!("{} is {}", code.compared(), self.value(value, column).text)
            }
            Expect::Equal(value) => format!("{} == {}", code.compared(), self.expected(value, column).tight()),
            Expect::Unordered(items) => {
                let expected = self.expected(&Value::List(items.clone()), column);
                // Linters take `sorted(list(x))` for a needless copy.
                let listed = code.text.strip_prefix("list(").and_then(|rest| rest.strip_suffix(')'));
                format!(
                    "sorted({}) == {}",
                    listed.filter(|_| code.form == Form::Call).unwrap_or(&code.text),
                    expected.tight()
                )
            }
            Expect::Instance(class) | Expect::Raises(class) => {
                format!("isinstance({}, {})", code.text, self.imports.symbol(*class))
            }
            Expect::Callable => format!("callable({})", code.text),
        }
    }

    pub fn check(&mut self, check: &Check, first: &Code, second: &Code) {
        match check {
            // Linters would turn `not a == b` into `a != b`, which may mean something else.
            Check::Equal if first.form == Form::Loose && second.text == "False" => {
                self.lines.push(if first.text.contains(" == ") || first.text.contains(" != ") {
                    format!("assert {} is False", first.tight())
                } else {
                    format!("assert not {}", first.text)
                })
            }
            Check::Equal => self.lines.push(format!("assert {} == {}", first.compared(), second.compared())),
            Check::True => self.lines.push(format!("assert {}", first.text)),
            Check::Assume => match self.assumed.last_mut() {
                Some((start, condition)) if *start == self.lines.len() => *condition += &format!(" and {}", first.text),
                _ => self.assumed.push((self.lines.len(), first.text.clone())),
            },
            Check::Invariant(rule) => self.lines.push(Code::call(&self.imports.symbol(*rule), &first.text).text),
            Check::Answers(_) => {}
            Check::Fits(shape) => {
                let value = self.bind(first.clone(), "result");
                for condition in self.verbatim(|writer| writer.fits(&value.text, shape, 0)) {
                    self.lines.push(format!("assert {condition}"));
                }
            }
        }
    }

    /// Conditions that all hold if `value` has this shape. `depth` counts the loops around it.
    fn fits(&mut self, value: &str, shape: &Shape, depth: usize) -> Vec<String> {
        let classes = self.classes(shape);
        let mut conditions = Vec::from_iter((!classes.is_empty()).then(|| instance_of(value, &classes)));
        let mut each = |writer: &mut Self, items: &str, shape: &Shape| {
            let item = ["item", "part"].get(depth).map_or_else(|| format!("part{depth}"), ToString::to_string);
            let inner = writer.fits(&item, shape, depth + 1);
            conditions
                .extend((!inner.is_empty()).then(|| format!("all({} for {item} in {items})", inner.join(" and "))));
        };
        match shape {
            Shape::List(item) | Shape::Set(item) | Shape::Repeated(item) => each(self, value, item),
            Shape::Map(key, item) => {
                each(self, value, key);
                each(self, &format!("{value}.values()"), item);
            }
            Shape::Tuple(items) => {
                conditions.push(format!("len({value}) == {}", items.len()));
                for (index, item) in items.iter().enumerate() {
                    conditions.extend(self.fits(&format!("{value}[{index}]"), item, depth));
                }
            }
            Shape::Record(fields) => {
                for field in fields {
                    let key = literal::text(&field.name, false);
                    let inner = self.fits(&format!("{value}[{key}]"), &field.shape, depth);
                    if field.required {
                        conditions.push(format!("{key} in {value}"));
                        conditions.extend(inner);
                    } else if !inner.is_empty() {
                        conditions.push(format!("({key} not in {value} or {})", inner.join(" and ")));
                    }
                }
            }
            Shape::Int { min, max } => {
                conditions.extend(bounds(value, [min, max].map(|bound| bound.map(|n| n.to_string()))))
            }
            Shape::Float { min, max } => {
                conditions.extend(bounds(value, [min, max].map(|bound| bound.map(|Real(n)| literal::float(n)))));
            }
            Shape::Union(parts) => conditions.extend(self.fits_any(value, parts, depth)),
            Shape::Null => conditions.push(format!("{value} is None")),
            Shape::OneOf(values) => {
                conditions.push(format!("{value} in {}", self.value(&Value::Tuple(values.clone()), "choices").text));
            }
            Shape::Callback(_) => conditions.push(format!("callable({value})")),
            _ => {}
        }
        conditions
    }

    fn fits_any(&mut self, value: &str, parts: &[Shape], depth: usize) -> Option<String> {
        if parts.iter().any(|part| matches!(part, Shape::Any | Shape::Made(_))) {
            return None;
        }
        let (mut classes, mut choices) = (Vec::new(), Vec::new());
        for part in parts {
            let (own, conditions) = (self.classes(part), self.fits(value, part, depth));
            match conditions.as_slice() {
                [] => return None,
                [_] if !own.is_empty() => classes.extend(own),
                [only] => choices.push(only.clone()),
                _ => choices.push(format!("({})", conditions.join(" and "))),
            }
        }
        classes.sort();
        classes.dedup();
        choices.extend((!classes.is_empty()).then(|| instance_of(value, &classes)));
        Some(format!("({})", choices.join(" or ")))
    }

    fn classes(&mut self, shape: &Shape) -> Vec<String> {
        let builtins: &[&str] = match shape {
            Shape::Instance(class) => return vec![self.imports.symbol(*class)],
            Shape::Bool => &["bool"],
            Shape::Int { .. } => &["int"],
            // The typing rules let an integer pass for a float.
            Shape::Float { .. } => &["float", "int"],
            Shape::Text | Shape::Pattern(_) => &["str"],
            Shape::Bytes => &["bytes", "bytearray"],
            Shape::List(_) => &["list"],
            Shape::Set(_) => &["set", "frozenset"],
            Shape::Tuple(_) | Shape::Repeated(_) => &["tuple"],
            Shape::Map(..) | Shape::Record(_) => &["dict"],
            _ => &[],
        };
        builtins.iter().map(ToString::to_string).collect()
    }
}

fn bounds(value: &str, limits: [Option<String>; 2]) -> Option<String> {
    match limits {
        [Some(min), Some(max)] => Some(format!("{min} <= {value} <= {max}")),
        [Some(min), None] => Some(format!("{value} >= {min}")),
        [None, max] => max.map(|max| format!("{value} <= {max}")),
    }
}

fn instance_of(value: &str, classes: &[String]) -> String {
    match classes {
        [class] => format!("isinstance({value}, {class})"),
        _ => format!("isinstance({value}, ({}))", classes.join(", ")),
    }
}
