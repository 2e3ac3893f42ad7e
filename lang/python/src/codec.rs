//! Requests in `marshal` form, which the interpreter decodes straight into arguments at the speed of C.
//!
//! Plain data stands for itself. Anything that has to be built is `(..., kind, inner)`. A step is
//! `(action, operand, positional, named)`, and a case is a list of steps. In a scenario each step also has its twist.

use ecg_evidence::{Action, Big, Case, Check, Mishap, Step, Symbol, Twist, Value};
use ecg_lang::codec::{Subjects, lone_callee, steps_to_run};
use num_bigint::{BigInt, Sign};

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

/// Whether the decoder can build this value by itself.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Big(_) => true,
        Value::Float(_) | Value::Text(_) | Value::Bytes(_) => true,
        Value::List(items) | Value::Tuple(items) => items.iter().all(is_plain),
        // A set is filled as a literal would be, so that it iterates in the same order in a guard.
        Value::Map(pairs) => pairs.iter().all(|(key, value)| is_hashable(key) && is_plain(value)),
        _ => false,
    }
}

fn is_hashable(value: &Value) -> bool {
    match value {
        Value::Tuple(items) => items.iter().all(is_hashable),
        Value::List(_) | Value::Map(_) => false,
        _ => is_plain(value),
    }
}

impl Encoder {
    fn counted(&mut self, tag: u8, count: usize) -> &mut Self {
        self.0.push(tag);
        self.0.extend_from_slice(&(count as u32).to_le_bytes());
        self
    }

    fn tag(&mut self, tag: u8) -> &mut Self {
        self.0.push(tag);
        self
    }

    pub fn tuple(&mut self, length: usize) -> &mut Self {
        self.counted(b'(', length)
    }

    pub fn list<T>(
        &mut self,
        items: impl ExactSizeIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T),
    ) -> &mut Self {
        self.counted(b'[', items.len());
        items.for_each(|item| each(self, item));
        self
    }

    pub fn none(&mut self) -> &mut Self {
        self.tag(b'N')
    }

    pub fn flag(&mut self, flag: bool) -> &mut Self {
        self.tag(if flag { b'T' } else { b'F' })
    }

    pub fn int(&mut self, number: i64) -> &mut Self {
        match i32::try_from(number) {
            Ok(small) => self.counted(b'i', small as u32 as usize),
            Err(_) => self.big(&number.into()),
        }
    }

    fn big(&mut self, number: &BigInt) -> &mut Self {
        const DIGIT_BITS: usize = 15;
        let (sign, bits) = number.to_radix_le(2);
        let count = bits.len().div_ceil(DIGIT_BITS) as i32;
        self.counted(b'l', if sign == Sign::Minus { -count } else { count } as u32 as usize);
        for digit in bits.chunks(DIGIT_BITS) {
            self.0.extend(digit.iter().rev().fold(0u16, |sum, bit| sum << 1 | u16::from(*bit)).to_le_bytes());
        }
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.counted(if text.is_ascii() { b'a' } else { b'u' }, text.len()).0.extend_from_slice(text.as_bytes());
        self
    }

    pub fn texts<T: AsRef<str>>(&mut self, texts: impl ExactSizeIterator<Item = T>) -> &mut Self {
        self.list(texts, |this, text| _ = this.text(text.as_ref()))
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.counted(b's', bytes.len()).raw(bytes)
    }

    pub fn raw(&mut self, encoded: &[u8]) -> &mut Self {
        self.0.extend_from_slice(encoded);
        self
    }

    fn built(&mut self, kind: &str) -> &mut Self {
        self.tuple(3).tag(b'.').text(kind)
    }

    pub fn value(&mut self, value: &Value) {
        match value {
            Value::Null | Value::Object(_) => self.none(),
            Value::Bool(flag) => self.flag(*flag),
            Value::Int(number) => self.int(*number),
            Value::Big(Big(number)) => self.big(number),
            Value::Float(real) => self.tag(b'g').raw(&real.0.to_le_bytes()),
            Value::Text(text) => self.text(text),
            Value::Bytes(bytes) => self.bytes(bytes),
            Value::List(items) if is_plain(value) => self.list(items.iter(), Self::value),
            Value::Tuple(items) if is_plain(value) => {
                self.tuple(items.len());
                items.iter().for_each(|item| self.value(item));
                self
            }
            Value::Map(_) if is_plain(value) => {
                self.tag(b'{');
                value.children().into_iter().for_each(|child| self.value(child));
                self.tag(b'0')
            }
            Value::List(items) => self.built("list").list(items.iter(), Self::value),
            Value::Tuple(items) => self.built("tuple").list(items.iter(), Self::value),
            Value::Set(items) => self.built("set").list(items.iter(), Self::value),
            Value::Map(_) => self.built("map").list(value.children().into_iter(), Self::value),
            Value::Callback(result) => self.built("callback").list([&**result].into_iter(), Self::value),
            Value::Table(table) => {
                self.value(&super::tables::construction(table));
                self
            }
            Value::Named(symbol) => self.built("named").text(symbol.as_str()),
            Value::Code(code) => self.built("code").text(code),
            Value::Result(step) => self.built("result").int(*step as i64),
            Value::Make(step) => {
                self.built("make").step(step);
                self
            }
        };
    }

    /// The positional arguments, then the named ones or `None`.
    fn arguments(&mut self, step: &Step) {
        let positional = step.arguments.iter().take_while(|argument| argument.name.is_none()).count();
        self.tuple(positional);
        step.values().take(positional).for_each(|value| self.value(value));
        if positional == step.arguments.len() {
            self.none();
            return;
        }
        self.tag(b'{');
        for argument in &step.arguments[positional..] {
            self.text(&argument.name.unwrap_or_default()).value(&argument.value);
        }
        self.tag(b'0');
    }

    fn steps(&mut self, case: &Case) -> &mut Self {
        // Replies travel as an argument of the first step, under the empty name.
        if !case.replies().is_empty() {
            let value = Value::List(case.replies().iter().map(ecg_evidence::Reply::as_value).collect());
            let mut carrier = case.replying(Vec::new());
            carrier.steps[0].arguments.push(ecg_evidence::Argument { name: Some("".into()), value });
            return self.steps(&carrier);
        }
        if !case.is_scenario() {
            return self.list(case.steps.iter(), Self::step);
        }
        self.list(case.steps.iter(), |this, step| {
            this.tuple(5).call(step);
            this.twist(step.twist());
        })
    }

    fn twist(&mut self, twist: &Twist) {
        self.tag(b'{');
        if let Some(moment) = twist.start {
            self.text("start").tuple(2).text(&moment.at).text(&moment.zone);
        }
        if twist.wait > 0 {
            self.text("wait").int(twist.wait.into());
        }
        if let Some(turns) = twist.overlap {
            self.text("overlap").int(turns.into());
        }
        if twist.must_fail {
            self.text("must_fail").flag(true);
        }
        if let Some(fault) = &twist.fault {
            if let Some((_, at)) = fault.passed {
                self.text("passed").int(at as i64);
            }
            self.text("fault").tuple(5).text(&fault.module.unwrap_or_default());
            self.texts(fault.path.iter()).int(fault.call.into());
            match fault.mishap {
                Mishap::Raises(error) => self.text("Raises").text(error.as_str()),
                Mishap::TimesOut(error) => self.text("TimesOut").text(error.as_str()),
                Mishap::Late(turns) => self.text("Late").int(turns.into()),
            };
        }
        self.tag(b'0');
    }

    fn step(&mut self, step: &Step) {
        self.tuple(4).call(step);
    }

    fn call(&mut self, step: &Step) {
        // The numbers index `ACTIONS` in steps.py.
        match &step.action {
            Action::Call(symbol) => self.int(0).text(symbol.as_str()),
            Action::Method(name) => self.int(1).text(name),
            Action::Read(name) => self.int(2).text(name),
            Action::Write(name) => self.int(3).text(name),
            Action::Invoke => self.int(4).none(),
            Action::Operate(operation) => self.int(5).text(&format!("{operation:?}")),
            Action::Check(Check::Fits(_)) => self.int(6).none(),
            Action::Check(Check::Invariant(rule)) => self.int(10).text(rule.as_str()),
            Action::Check(check) => self.int(6).text(&format!("{check:?}")),
            Action::StandIn(base) => self.int(7).text(base.as_str()),
            Action::File => self.int(8).none(),
            Action::Hold => self.int(9).none(),
            Action::Amend => self.int(10).none(),
        };
        self.arguments(step);
    }

    /// A case as bytes of its own, which the worker decodes anew for each run because a run may change them.
    pub fn sealed(&mut self, case: &Case) -> &mut Self {
        let start = self.counted(b's', 0).0.len();
        let steps = steps_to_run(case);
        if steps.len() < case.steps.len() {
            self.steps(&Case { steps: steps.to_vec() });
        } else {
            self.steps(case);
        }
        let length = (self.0.len() - start) as u32;
        self.0[start - 4..start].copy_from_slice(&length.to_le_bytes());
        self
    }

    /// The two arguments of the fast pass. A lone call on plain data needs no interpreting: it is
    /// `(subject, positional, named or None)`. Any other case is `(subject, steps, False)`.
    pub fn batch(&mut self, cases: &[Case]) -> &mut Self {
        let mut subjects = Subjects::default();
        let mut body = Self(Vec::with_capacity(cases.len() * 64));
        body.list(cases.iter(), |body, case| {
            let callee = lone_callee(case, is_plain);
            let index = subjects.number(case, callee);
            body.tuple(3).int(index as i64);
            if callee.is_some() {
                body.arguments(&case.steps[0]);
            } else {
                body.steps(case).flag(false);
            }
        });
        self.list(subjects.named(), |this, (name, callee)| {
            this.tuple(2).text(&name).text(callee.map_or("", Symbol::as_str));
        })
        .raw(&body.0)
    }
}
