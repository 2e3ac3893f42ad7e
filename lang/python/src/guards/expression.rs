//! Values and steps as Python expressions. What only a statement can do is written above the expression.

use ecg_evidence::{Access, Action, Name, Object, Operation, Real, Step, Symbol, Value};

use super::imports::attribute;
use super::writer::{Code, Form, Purpose, Writer};
use super::{literal, words};
use crate::tables::construction;

/// A heavier value would drown the other rows of its table.
const HEAVIEST_CELL: u64 = 450;

/// A table is built when its file is imported, so it holds only data that runs none of the project's code.
fn fits_a_cell(value: &Value) -> bool {
    let is_code = |inner: &Value| match inner {
        Value::Make(step) => !matches!(step.action, Action::Call(class) if is_data_class(class)),
        _ => {
            matches!(inner, Value::Table(_) | Value::Result(_) | Value::Callback(_) | Value::Code(_) | Value::Object(_))
        }
    };
    value.weight() <= HEAVIEST_CELL && !value.any(&is_code)
}

fn is_data_class(class: Symbol) -> bool {
    let builtin = ["bytearray", "complex", "frozenset", "range"].contains(&class.name());
    match class.module() {
        "builtins" => builtin,
        module => {
            ["datetime", "decimal", "fractions", "pathlib", "uuid"].contains(&module) && class.name() == class.path()
        }
    }
}

impl Writer<'_> {
    /// `name` is what a table would call the value.
    pub fn value(&mut self, value: &Value, name: &str) -> Code {
        self.cell(value, name, false)
    }

    /// The right-hand side of `==`, in which computed floats are approximate.
    pub fn expected(&mut self, value: &Value, name: &str) -> Code {
        self.cell(value, name, self.purpose == Purpose::Test)
    }

    fn cell(&mut self, value: &Value, name: &str, approximate: bool) -> Code {
        if fits_a_cell(value) {
            self.hole(name, |writer| writer.spell(value, approximate))
        } else if matches!(value, Value::Make(_)) && !approximate {
            self.spell(value, approximate)
        } else {
            self.verbatim(|writer| writer.spell(value, approximate))
        }
    }

    fn spell(&mut self, value: &Value, approximate: bool) -> Code {
        let wrap = self.purpose != Purpose::Display;
        let mut list = |items: &[Value], approximate| {
            items.iter().map(|item| self.spell(item, approximate).text).collect::<Vec<_>>().join(", ")
        };
        let atom = match value {
            Value::Null => "None".to_owned(),
            Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
            Value::Int(_) | Value::Big(_) => literal::integer(&value.as_integer().unwrap_or_default()),
            Value::Float(Real(number)) => match literal::shortened(*number).filter(|_| approximate) {
                Some(short) => format!("{}.approx({})", self.imports.module("pytest"), literal::float(short)),
                None => literal::float(*number),
            },
            Value::Text(text) => literal::text(text, wrap),
            Value::Bytes(bytes) => literal::bytes(bytes, wrap),
            Value::List(items) => format!("[{}]", list(items, approximate)),
            Value::Tuple(items) => format!("({}{})", list(items, approximate), if items.len() == 1 { "," } else { "" }),
            Value::Set(items) if items.is_empty() => "set()".to_owned(),
            Value::Set(items) => format!("{{{}}}", self.members(&distinct(items.iter()))),
            Value::Map(pairs) => {
                let pair = |key: &Value| {
                    let last = pairs.iter().rfind(|(other, _)| other == key || is_same_key(key, other))?;
                    Some(format!("{}: {}", self.member(key), self.spell(&last.1, approximate).text))
                };
                let keys = distinct(pairs.iter().map(|(key, _)| key));
                format!("{{{}}}", keys.iter().filter_map(pair).collect::<Vec<_>>().join(", "))
            }
            // The same object. Linters ask for `datetime.UTC`, which Python 3.10 and earlier lack.
            Value::Named(symbol) if symbol.as_str() == "datetime:timezone.utc" => {
                let [zone, span] =
                    ["datetime:timezone", "datetime:timedelta"].map(|class| self.imports.symbol(class.into()));
                format!("{zone}({span}(0))")
            }
            Value::Named(symbol) => self.imports.symbol(*symbol),
            Value::Make(step) => {
                let step = idiomatic(step);
                let arguments = self.arguments(&step);
                return self.apply(&step, arguments, true);
            }
            Value::Result(step) => match self.results.get(*step) {
                Some(result) => return result.clone(),
                None => format!("result_{step}"),
            },
            Value::Callback(result) => {
                let body = self.spell(result, false).text;
                return Code::new(Form::Loose, format!("lambda *args, **kwargs: {body}"));
            }
            Value::Code(code) => {
                let form = if code.chars().all(|c| c.is_alphanumeric() || c == '_') { Form::Atom } else { Form::Loose };
                return Code::new(form, code.as_str());
            }
            Value::Table(table) => return self.verbatim(|writer| writer.spell(&construction(table), false)),
            Value::Object(object) => self.object(object),
        };
        Code::new(Form::Atom, atom)
    }

    fn members(&mut self, items: &[Value]) -> String {
        items.iter().map(|item| self.member(item)).collect::<Vec<_>>().join(", ")
    }

    /// A set's item or a map's key, where a set can only have been a frozen one.
    fn member(&mut self, value: &Value) -> String {
        match value {
            Value::Set(items) if items.is_empty() => "frozenset()".to_owned(),
            Value::Set(items) => format!("frozenset({{{}}})", self.members(items)),
            Value::Tuple(items) => format!("({}{})", self.members(items), if items.len() == 1 { "," } else { "" }),
            _ => self.spell(value, false).text,
        }
    }

    /// Not code: an observed object has no literal.
    fn object(&mut self, object: &Object) -> String {
        let mut parts = vec![object.class.name().to_owned()];
        for (access, view) in &object.views {
            let view = self.spell(view, false).text;
            match access {
                Access::Attribute(name) => parts.push(format!("{name}={view}")),
                Access::First(_) => parts.push(format!("{view}...")),
                Access::Length | Access::Repr if object.views.len() > 1 => {}
                Access::Length => parts.push(format!("len={view}")),
                _ => parts.push(view),
            }
        }
        format!("<{}>", parts.join(" "))
    }

    /// What to call a variable or a column that holds this argument.
    pub fn argument_name(&self, step: &Step, index: usize) -> String {
        let argument = &step.arguments[index];
        let declared = argument.name.map(|name| name.to_string()).or_else(|| self.parameters.name(step, index));
        let usable = declared.map(|name| words::snake(&name)).filter(|name| !["", "l"].contains(&name.as_str()));
        usable.unwrap_or_else(|| words::noun(&argument.value))
    }

    pub fn argument(&mut self, step: &Step, index: usize) -> Code {
        let value = &step.arguments[index].value;
        let is_owner = match step.action {
            Action::Method(_) | Action::Read(_) | Action::Write(_) => index == 0,
            Action::Operate(Operation::Power) => index == 0,
            _ => false,
        };
        if is_owner && value.as_number().is_some() {
            return Code::new(Form::Loose, self.verbatim(|writer| writer.spell(value, false)).text);
        }
        // A class's body cannot see a parameter that has the name of one of its attributes.
        if matches!(step.action, Action::StandIn(_) | Action::File) {
            let value = match (value, step.arguments[index].name) {
                (Value::Callback(result), Some(_)) => result,
                _ => value,
            };
            return self.verbatim(|writer| writer.spell(value, false));
        }
        let name = self.argument_name(step, index);
        let code = self.value(value, &name);
        // A table reads best on a line of its own.
        let is_long = value.as_table().is_some() && code.text.len() > 30 && self.purpose != Purpose::Display;
        if is_long { self.assign(&code, &name) } else { code }
    }

    pub fn arguments(&mut self, step: &Step) -> Vec<Code> {
        let mut arguments: Vec<_> = (0..step.arguments.len()).map(|index| self.argument(step, index)).collect();
        if let ([left, right], true) = (step.values().collect::<Vec<_>>().as_slice(), is_comparison(step)) {
            // Linters take these for slips unless they go through a variable.
            let is_odd = left == right
                || matches!(right, Value::Null | Value::Bool(_))
                || right.as_number().is_some_and(f64::is_nan);
            if is_odd && self.purpose == Purpose::Test {
                arguments[1] = self.assign(&arguments[1], "other");
            }
        }
        arguments
    }

    /// The step's result. `keep` says that its first argument is still needed afterwards.
    pub fn apply(&mut self, step: &Step, arguments: Vec<Code>, keep: bool) -> Code {
        let nothing = Code::new(Form::Path, "None");
        let at = |index: usize| arguments.get(index).unwrap_or(&nothing);
        let passed = |skipped: usize| {
            let all = step.arguments.iter().zip(&arguments).skip(skipped);
            all.map(|(argument, code)| passed(argument.name, code)).collect::<Vec<_>>().join(", ")
        };
        match &step.action {
            Action::Call(symbol) if symbol.as_str().ends_with(super::SAVED) => self.saved(*symbol, &passed(0)),
            Action::Call(symbol) => Code::call(&self.imports.symbol(*symbol), &passed(0)),
            Action::Method(name) => Code::call(&attribute(&at(0).tight(), name), &passed(1)),
            Action::Invoke => Code::call(&at(0).tight(), &passed(1)),
            Action::Read(name) => Code::new(Form::Atom, attribute(&at(0).tight(), name)),
            Action::Write(name) if literal::is_plain_name(name) => {
                self.lines.push(format!("{}.{name} = {}", at(0).tight(), at(1).text));
                nothing
            }
            Action::Write(name) => {
                self.lines.push(format!("setattr({}, {}, {})", at(0).text, literal::text(name, false), at(1).text));
                nothing
            }
            Action::Operate(operation) => self.operate(*operation, [at(0), at(1), at(2)], keep),
            Action::Check(check) => {
                self.check(check, at(0), at(1));
                nothing
            }
            Action::StandIn(base) => self.stand_in(*base, step, &arguments),
            Action::Hold => Code::new(Form::Atom, at(0).text.clone()),
            Action::Amend => {
                let amended = self.assign(at(0), step.signature.map_or("given", |it| it.name()));
                for (argument, code) in step.arguments.iter().zip(&arguments) {
                    self.lines.extend(argument.name.map(|name| format!("{}.{name} = {}", amended.text, code.text)));
                }
                amended
            }
            Action::File => {
                let path = Code::call(&self.imports.symbol("pathlib:Path".into()), &at(0).text).text;
                self.lines.push(match step.values().nth(1) {
                    Some(Value::Text(_)) => format!("{path}.write_text({}, encoding=\"utf-8\")", at(1).text),
                    _ => format!("{path}.write_bytes({})", at(1).text),
                });
                Code::new(Form::Path, at(0).text.clone())
            }
        }
    }

    fn stand_in(&mut self, base: Symbol, step: &Step, arguments: &[Code]) -> Code {
        let class = self.fresh(&format!("Fake{}", base.name().trim_start_matches('_')));
        let (mut members, mut odd, mut given) = (Vec::new(), Vec::new(), Vec::new());
        for (argument, code) in step.arguments.iter().zip(arguments) {
            let (Some(name), code) = (argument.name, &code.text) else {
                given.push(code.text.as_str());
                continue;
            };
            match (&argument.value, literal::is_plain_name(&name)) {
                (Value::Callback(_), true) => {
                    members.push(format!("def {name}(self, *args, **kwargs):\n    return {code}"))
                }
                (Value::List(_) | Value::Set(_) | Value::Map(_), true) => odd.push(format!("{class}.{name} = {code}")),
                (_, true) => members.push(format!("{name} = {code}")),
                (value, false) => {
                    let head = if matches!(value, Value::Callback(_)) { "lambda *args, **kwargs: " } else { "" };
                    odd.push(format!("setattr({class}, {}, {head}{code})", literal::text(&name, false)));
                }
            }
        }
        let head = match base.as_str() {
            "builtins:object" => format!("class {class}:"),
            _ => format!("class {class}({}):", self.imports.symbol(base)),
        };
        let start = self.lines.len();
        self.lines.extend(members);
        self.enclose(start, &head);
        self.lines.extend(odd);
        Code::call(&class, &given.join(", "))
    }
}

fn is_comparison(step: &Step) -> bool {
    use Operation::*;
    matches!(step.action, Action::Operate(Equal | Unequal | Less | LessOrEqual | Greater | GreaterOrEqual))
}

/// Whether a set or a dict would hold only one of the two.
fn is_same_key(a: &Value, b: &Value) -> bool {
    let whole = |value: &Value| match value {
        Value::Bool(flag) => Some(i64::from(*flag)),
        Value::Int(number) => Some(*number),
        Value::Float(Real(number)) if number.fract() == 0.0 && number.abs() < 1e15 => Some(*number as i64),
        _ => None,
    };
    match a {
        Value::Null | Value::Text(_) | Value::Bytes(_) | Value::Named(_) => a == b,
        _ => whole(a).is_some() && whole(a) == whole(b),
    }
}

fn distinct<'a>(keys: impl Iterator<Item = &'a Value>) -> Vec<Value> {
    let mut kept = Vec::new();
    for key in keys {
        if !kept.iter().any(|known| is_same_key(known, key)) {
            kept.push(key.clone());
        }
    }
    kept
}

fn passed(name: Option<Name>, code: &Code) -> String {
    match name {
        None => code.text.clone(),
        Some(name) if literal::is_plain_name(&name) => format!("{name}={}", code.text),
        Some(name) => format!("**{{{}: {}}}", literal::text(&name, false), code.text),
    }
}

/// The same standard value, spelled as linters want it.
fn idiomatic(step: &Step) -> Step {
    let mut step = step.clone();
    let Action::Call(class) = step.action else { return step };
    match (class.as_str(), step.values().collect::<Vec<_>>().as_slice()) {
        ("decimal:Decimal", [Value::Text(text)]) if !text.starts_with("-0") => {
            if let Ok(number) = text.parse::<i64>() {
                step.arguments[0].value = Value::Int(number);
            }
        }
        ("builtins:frozenset", [Value::List(items)]) if items.is_empty() => step.arguments.clear(),
        ("builtins:range", [Value::Int(0), _]) => _ = step.arguments.remove(0),
        _ => {}
    }
    step
}
