//! Values and steps as expressions. They do what worker/steps.cjs does.

use ecg_evidence::{Action, Operation, Real, Step, Symbol, Value};

use super::literal;
use super::writer::{Code, Form, Purpose, Typing, Writer};

/// Floats are compared to about six digits, as in `ecg_evidence::alike`.
pub fn digits(value: &Value) -> Option<i32> {
    let Value::Float(Real(number)) = value else { return None };
    let is_round = !number.is_finite() || number.abs() < 1e9 && (number * 8.0).fract() == 0.0;
    (!is_round).then(|| (5 - number.abs().log10().floor() as i32).min(12))
}

fn object(fields: Vec<String>) -> Code {
    Code::new(Form::Loose, if fields.is_empty() { "{}".to_owned() } else { format!("{{ {} }}", fields.join(", ")) })
}

impl Writer<'_> {
    pub fn value(&mut self, value: &Value) -> Code {
        self.spell(value, false)
    }

    /// With `roughly`, floats become matchers.
    pub fn spell(&mut self, value: &Value, roughly: bool) -> Code {
        let tight = |text: String| Code::new(Form::Tight, text);
        let mut list = |items: &[Value]| {
            format!("[{}]", items.iter().map(|it| self.spell(it, roughly).text).collect::<Vec<_>>().join(", "))
        };
        match value {
            Value::Null => tight("null".to_owned()),
            Value::Bool(flag) => tight(flag.to_string()),
            Value::Int(_) | Value::Big(_) | Value::Float(_) => {
                let number = literal::number(value.as_number().unwrap_or(f64::NAN));
                match digits(value).filter(|_| roughly) {
                    Some(digits) => Code::call("expect.closeTo", &format!("{number}, {digits}")),
                    None => Code::new(Form::Loose, number),
                }
            }
            Value::Text(text) => tight(literal::text(text)),
            Value::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) if bytes.iter().all(|it| (b' '..=b'~').contains(it)) => {
                    Code::call("Buffer.from", &literal::text(text))
                }
                _ => Code::call("Buffer.from", &format!("{bytes:?}")),
            },
            Value::List(items) | Value::Tuple(items) => tight(list(items)),
            Value::Set(items) => Code::call("new Set", &if items.is_empty() { String::new() } else { list(items) }),
            Value::Map(pairs) => {
                let mut fields = Vec::<(String, String)>::new();
                for (key, item) in pairs {
                    let key = match key {
                        Value::Text(name) => literal::key(name),
                        Value::Int(number) => literal::key(&number.to_string()),
                        _ => {
                            let key = self.value(key);
                            format!("[{}]", self.open(&key).text)
                        }
                    };
                    let item = self.spell(item, roughly).text;
                    match fields.iter_mut().find(|(known, _)| *known == key) {
                        Some((_, earlier)) => *earlier = item,
                        None => fields.push((key, item)),
                    }
                }
                object(fields.into_iter().map(|(key, item)| format!("{key}: {item}")).collect())
            }
            Value::Table(table) => {
                tight(list(&table.parts().map(|it| Value::List(it.cells.clone())).collect::<Vec<_>>()))
            }
            Value::Named(symbol) => Code::new(Form::Name, self.symbol(*symbol)),
            Value::Make(step) => {
                let arguments = step.values().map(|value| self.value(value)).collect();
                self.apply(step, arguments)
            }
            Value::Result(step) => self.results.get(*step).cloned().unwrap_or_else(Code::nothing),
            Value::Callback(result) => {
                let result = self.value(result);
                Code::new(
                    Form::Loose,
                    format!("() => {}", if result.text.starts_with('{') { result.tight() } else { result.text }),
                )
            }
            // Its parameters have no types.
            Value::Code(code) if self.manner.is_typed && !code.starts_with(['"', '[']) => {
                Code::call("eval", &literal::text(&format!("({code})"))).typed(Typing::Any)
            }
            Value::Code(code) => Code::new(Form::Loose, code.as_str()),
            Value::Object(seen) => {
                let view = |(access, view): &(_, Value)| {
                    format!("{}: {}", literal::camel(&ecg_lang::writing::words::access(access)), self.value(view).text)
                };
                let views = object(seen.views.iter().map(view).collect()).text;
                Code::new(Form::Loose, format!("{} {views}", super::titles::name_of(seen.class)))
            }
        }
    }

    /// The step's result.
    pub fn apply(&mut self, step: &Step, arguments: Vec<Code>) -> Code {
        let nothing = Code::nothing();
        let at = |index: usize| arguments.get(index).unwrap_or(&nothing);
        let joined = |all: &[Code]| all.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(", ");
        let named = || {
            let all = step.arguments.iter().zip(&arguments);
            object(
                all.filter_map(|(given, code)| Some(format!("{}: {}", literal::key(&given.name?), code.text)))
                    .collect(),
            )
        };
        let (values, rest): (Vec<_>, _) = (step.values().collect(), arguments.get(1..).unwrap_or_default());
        match &step.action {
            Action::Call(symbol) => self.call(*symbol, &values, &arguments),
            Action::Method(name) => {
                if let Typing::Class(module, class) = &at(0).typing
                    && let Some((given, typing)) = self.checked(module, &format!("{class}.{name}"), &values[1..], rest)
                {
                    return Code::call(&literal::member(&at(0).tight(), name), &given).typed(typing);
                }
                Code::call(&literal::member(&self.open(at(0)).tight(), name), &joined(rest)).typed(Typing::Any)
            }
            Action::Invoke => Code::call(&self.open(at(0)).tight(), &joined(rest)).typed(Typing::Any),
            Action::Read(name) => self.attribute(at(0), name),
            Action::Write(name) => {
                self.lines.push(format!("{} = {};", literal::member(&self.open(at(0)).tight(), name), at(1).text));
                nothing
            }
            Action::Operate(operation) => self.operate(*operation, [at(0), at(1), at(2)]),
            Action::Check(check) => {
                self.check(check, at(0), at(1));
                nothing
            }
            Action::StandIn(base) if base.as_str() == "globalThis:Object" => named(),
            Action::StandIn(base) => {
                let given = &arguments[..step.arguments.iter().filter(|it| it.name.is_none()).count()];
                let base = Code::new(Form::Name, self.symbol(*base));
                let made = format!("new {}({}), {}", self.open(&base).text, joined(given), named().text);
                Code::call("Object.assign", &made).typed(Typing::Any)
            }
            Action::Hold => at(0).clone(),
            Action::Amend => {
                Code::call("Object.assign", &format!("{}, {}", self.open(at(0)).text, named().text)).typed(Typing::Any)
            }
            Action::File => {
                let write = self.built_in("node:fs", "writeFileSync");
                self.lines.push(format!("{write}({});", joined(&arguments)));
                Code::new(Form::Name, at(0).text.clone())
            }
        }
    }

    pub fn attribute(&self, owner: &Code, name: &str) -> Code {
        match &owner.typing {
            Typing::Class(module, class) if self.tests.module(module).declared.has_attribute(class, name) => {
                Code::new(Form::Tight, literal::member(&owner.tight(), name))
            }
            _ => Code::new(Form::Tight, literal::member(&self.open(owner).tight(), name)).typed(Typing::Any),
        }
    }

    fn call(&mut self, symbol: Symbol, values: &[&Value], arguments: &[Code]) -> Code {
        let joined = arguments.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(", ");
        let (callee, is_new) = (Code::new(Form::Name, self.symbol(symbol)), symbol.path().ends_with(".new"));
        let lead = if is_new { "new " } else { "" };
        if symbol.module() == "globalThis" {
            return match (symbol.path(), values) {
                ("BigInt", [Value::Text(digits)])
                    if !self.manner.is_typed && digits.parse::<i128>().is_ok_and(|it| it.to_string() == *digits) =>
                {
                    Code::new(Form::Loose, format!("{digits}n"))
                }
                ("Map.new", [Value::List(pairs)]) if pairs.is_empty() => Code::call("new Map", ""),
                ("Map.new", _) if self.manner.is_typed => Code::call("new Map<any, any>", &joined),
                _ => Code::call(&format!("{lead}{}", callee.text), &joined),
            };
        }
        if !self.manner.is_typed {
            return Code::call(&format!("{lead}{}", callee.text), &joined);
        }
        let name = match symbol.path().strip_prefix("default") {
            Some(rest) if rest.is_empty() || rest.starts_with('.') => {
                self.tests.module(symbol.module()).default_name.clone() + rest
            }
            _ => symbol.path().to_owned(),
        };
        match (self.checked(symbol.module(), &name, values, arguments), name.strip_suffix(".new")) {
            (Some((given, _)), Some(class)) => Code::call(&format!("new {}", callee.text), &given)
                .typed(Typing::Class(symbol.module(), class.to_owned())),
            (Some((given, typing)), None) => Code::call(&callee.text, &given).typed(typing),
            (None, _) => Code::call(&format!("{lead}{}", self.open(&callee).text), &joined).typed(Typing::Any),
        }
    }

    /// The arguments of a declared function, each cast unless it fits, and what it gives.
    fn checked(
        &self,
        module: &'static str,
        name: &str,
        values: &[&Value],
        arguments: &[Code],
    ) -> Option<(String, Typing)> {
        let declared = &self.tests.module(module).declared;
        let cast = |(fits, code): (bool, &Code)| {
            if fits || code.typing == Typing::Any {
                code.text.clone()
            } else if code.text.starts_with('(') {
                format!("{} as never", code.tight())
            } else {
                format!("{} as never", code.text)
            }
        };
        let given: Vec<_> = declared.fits(name, values)?.into_iter().zip(arguments).map(cast).collect();
        Some((
            given.join(", "),
            declared.class_from(name).map_or(Typing::Unknown, |class| Typing::Class(module, class)),
        ))
    }

    fn operate(&mut self, operation: Operation, operands: [&Code; 3]) -> Code {
        use Operation::*;
        let [a, b, c] = operands.map(|it| it.text.as_str());
        let [x, y] = [operands[0], operands[1]].map(|it| self.open(it).tight());
        let loose = |text: String| Code::new(Form::Loose, text);
        let tight = |text: String| Code::new(Form::Tight, text).typed(Typing::Any);
        let sign = match operation {
            Equal | Unequal => {
                let same = Code::call(self.built_in("node:util", "isDeepStrictEqual"), &format!("{a}, {b}"));
                return if operation == Equal { same } else { loose(format!("!{}", same.text)) };
            }
            Less => "<",
            LessOrEqual => "<=",
            Greater => ">",
            GreaterOrEqual => ">=",
            Add | AddInPlace => "+",
            Subtract | SubtractInPlace => "-",
            Multiply | MultiplyInPlace | MatrixMultiply => "*",
            Divide => "/",
            Remainder => "%",
            Power => "**",
            And | AndInPlace => "&",
            Or | OrInPlace => "|",
            Xor | XorInPlace => "^",
            ShiftLeft => "<<",
            ShiftRight => ">>",
            FloorDivide => return Code::call("Math.floor", &format!("{x} / {y}")),
            Negate => return loose(format!("-{x}")),
            Positive => return loose(format!("+{x}")),
            Invert => return loose(format!("~{x}")),
            Absolute => return Code::call("Math.abs", &x),
            Truth => return Code::call("Boolean", a),
            Text => return Code::call("String", a),
            Repr => return Code::call(self.built_in("node:util", "inspect"), a),
            ToInt => return Code::call("Math.trunc", &format!("Number({a})")),
            ToFloat => return Code::call("Number", a),
            Iterate => return Code::call("Array.from", &x),
            Reverse => return tight(format!("Array.from({x}).reverse()")),
            Next => return tight(format!("{x}.next().value")),
            Index => return tight(format!("{x}[{}]", self.open(operands[1]).text)),
            Copy | DeepCopy => {
                self.meets_clones = true;
                return Code::call("structuredClone", a);
            }
            Reload => return tight(format!("JSON.parse(JSON.stringify({a}))")),
            Length | Contains => {
                let owner = if self.purpose == Purpose::Display {
                    operands[0].clone()
                } else {
                    self.bind(operands[0].clone(), "items")
                };
                let x = self.open(&owner).tight();
                return loose(match operation {
                    Length => format!("{x}.length ?? {x}.size"),
                    _ => format!("{x}.has?.({b}) ?? {x}.includes?.({b}) ?? {y} in {x}"),
                });
            }
            SetIndex | DeleteIndex => {
                let place = format!("{x}[{}]", self.open(operands[1]).text);
                self.lines.push(if operation == SetIndex {
                    format!("{place} = {c};")
                } else {
                    format!("delete {place};")
                });
                return Code::nothing();
            }
            // The worker discards a case that has one of these.
            Hash | Rebuild | Recursions | Enter => return operands[0].clone(),
        };
        loose(format!("{x} {sign} {y}"))
    }
}
