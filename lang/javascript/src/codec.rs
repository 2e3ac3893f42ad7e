//! Cases as JSON, which the runtime parses straight into arguments. worker/steps.cjs is the other end.
//!
//! A scalar stands for itself, and any other value is `[kind, inner]`. A step is `[action, operand, positional]`, then
//! its named arguments if it has any. A case is a list of steps. In a scenario each step has both, and then its twist.

use ecg_evidence::{Action, Big, Case, Check, Real, Step, Value};
use ecg_lang::codec::{Subjects, lone_callee, steps_to_run};
use serde::Serialize;

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

/// Whether the parser can build this value by itself.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Big(_) | Value::Text(_) => true,
        Value::Float(Real(number)) => !number.is_nan(),
        Value::List(items) | Value::Tuple(items) => items.iter().all(is_plain),
        Value::Map(pairs) => pairs.iter().all(|(key, value)| matches!(key, Value::Text(_)) && is_plain(value)),
        _ => false,
    }
}

impl Encoder {
    pub fn raw(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    pub fn json(&mut self, value: &(impl Serialize + ?Sized)) -> &mut Self {
        serde_json::to_writer(&mut self.0, value).expect("plain data can be written to memory");
        self
    }

    fn joined<T>(&mut self, items: impl IntoIterator<Item = T>, mut each: impl FnMut(&mut Self, T)) -> &mut Self {
        for (at, item) in items.into_iter().enumerate() {
            each(if at > 0 { self.raw(",") } else { self }, item);
        }
        self
    }

    pub fn list<T>(&mut self, items: impl IntoIterator<Item = T>, each: impl FnMut(&mut Self, T)) -> &mut Self {
        self.raw("[").joined(items, each).raw("]")
    }

    fn plain(&mut self, value: &Value) {
        match value {
            Value::Bool(flag) => self.json(flag),
            Value::Int(number) => self.json(number),
            Value::Big(Big(number)) => self.raw(&number.to_string()),
            Value::Float(Real(number)) if number.is_finite() => self.json(number),
            Value::Float(Real(number)) => self.raw(if *number > 0.0 { "1e999" } else { "-1e999" }),
            Value::Text(text) => self.json(text),
            Value::List(items) | Value::Tuple(items) => self.list(items, Self::plain),
            Value::Map(pairs) => {
                self.raw("{").joined(pairs, |this, (key, value)| {
                    this.plain(key);
                    this.raw(":").plain(value);
                });
                self.raw("}")
            }
            _ => self.raw("null"),
        };
    }

    fn built(&mut self, kind: &str) -> &mut Self {
        self.raw("[\"").raw(kind).raw("\",")
    }

    /// Containers are built too, because a case may run twice and a run may change them.
    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Float(Real(number)) if number.is_nan() => self.built("nan").raw("0"),
            Value::Bytes(bytes) => self.built("bytes").json(bytes),
            Value::List(items) | Value::Tuple(items) => self.built("list").list(items, Self::value),
            Value::Set(items) => self.built("set").list(items, Self::value),
            Value::Map(_) => self.built("map").list(value.children(), Self::value),
            Value::Callback(result) => self.built("callback").list([&**result], Self::value),
            Value::Named(symbol) if symbol.as_str() == "globalThis:undefined" => self.built("none").raw("0"),
            Value::Named(symbol) => self.built("named").json(symbol.as_str()),
            Value::Code(code) => self.built("code").json(code),
            Value::Result(step) => self.built("result").json(step),
            Value::Make(step) => self.built("make").step(step, false),
            _ => return self.plain(value),
        }
        .raw("]");
    }

    fn step(&mut self, step: &Step, in_scenario: bool) -> &mut Self {
        match &step.action {
            Action::Call(symbol) => self.built("Call").json(symbol.as_str()),
            Action::Method(name) => self.built("Method").json(name),
            Action::Read(name) => self.built("Read").json(name),
            Action::Write(name) => self.built("Write").json(name),
            Action::Invoke => self.built("Invoke").raw("0"),
            Action::Operate(operation) => self.built("Operate").json(operation),
            Action::Check(Check::Fits(_)) => self.built("Check").json("Fits"),
            Action::Check(Check::Invariant(rule)) => self.built("Invariant").json(rule.as_str()),
            Action::Check(check) => self.built("Check").json(check),
            Action::StandIn(base) => self.built("StandIn").json(base.as_str()),
            Action::File => self.built("File").raw("0"),
            Action::Hold => self.built("Hold").raw("0"),
            Action::Amend => self.built("Amend").raw("0"),
        };
        let positional = step.arguments.iter().take_while(|argument| argument.name.is_none()).count();
        self.raw(",").list(step.values().take(positional), Self::value);
        if in_scenario || positional < step.arguments.len() {
            self.raw(",").list(&step.arguments[positional..], |this, argument| {
                this.raw("[").json(&argument.name).raw(",").value(&argument.value);
                this.raw("]");
            });
        }
        if in_scenario {
            self.raw(",").json(step.twist());
        }
        self.raw("]")
    }

    fn steps(&mut self, steps: &[Step], in_scenario: bool) -> &mut Self {
        self.list(steps, |this, step| _ = this.step(step, in_scenario))
    }

    pub fn case(&mut self, case: &Case) {
        self.steps(steps_to_run(case), case.is_scenario());
    }

    /// The two arguments of the fast pass: the cases, and their subjects as `[name, callee]`. Each case is two items
    /// of one flat list: its subject, then its steps, or its arguments if it is a lone call on plain data.
    pub fn batch(&mut self, cases: &[Case]) -> &mut Self {
        let mut subjects = Subjects::default();
        self.0.reserve(cases.len() * 64);
        self.list(cases, |this, case| {
            let callee = lone_callee(case, is_plain);
            let index = subjects.number(case, callee);
            this.json(&index).raw(",");
            match callee {
                Some(_) => this.list(case.steps[0].values(), Self::plain),
                None => this.steps(&case.steps, case.is_scenario()),
            };
        });
        self.raw(",").list(subjects.named(), |this, subject| _ = this.json(&subject))
    }
}
