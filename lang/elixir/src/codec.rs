//! Requests in the external term format, which the VM decodes in one call. worker/steps.ex is the other end.
//!
//! A value is `{:is, term}` if it can be sent as it stands, and otherwise says how it is built. A step is
//! `{action, values, signature}`, and a case is a list of steps.

use ecg_evidence::{Action, Big, Case, Check, Real, Step, Symbol, Value};
use ecg_lang::codec::steps_to_run;
use num_bigint::{BigInt, Sign};
use serde::Serialize;

const VERSION: u8 = 131;
const FLOAT: u8 = 70;
const INTEGER: u8 = 98;
const TUPLE: u8 = 105;
const NIL: u8 = 106;
const LIST: u8 = 108;
const BINARY: u8 = 109;
const BIG: u8 = 111;
const MAP: u8 = 116;
const ATOM: u8 = 118;
const LONGEST_ATOM: usize = 255;

pub struct Encoder(pub Vec<u8>);

impl Default for Encoder {
    fn default() -> Self {
        Self(vec![VERSION])
    }
}

/// The atom of a module, from its name: `Elixir.Shop.Cart`, or `lists`.
pub fn module_atom(module: &str) -> String {
    let is_alias = module.starts_with(char::is_uppercase) && !module.starts_with("Elixir.");
    if is_alias { format!("Elixir.{module}") } else { module.to_owned() }
}

fn atom_of(symbol: Symbol) -> Option<&'static str> {
    Value::Named(symbol).as_atom().filter(|name| name.chars().count() <= LONGEST_ATOM)
}

/// A map is not, for the decoder turns away one that repeats a key.
fn is_plain(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Big(_) | Value::Text(_) | Value::Bytes(_) => true,
        Value::Float(Real(number)) => number.is_finite(),
        Value::Named(symbol) => atom_of(*symbol).is_some(),
        Value::List(items) | Value::Tuple(items) => items.iter().all(is_plain),
        _ => false,
    }
}

impl Encoder {
    fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn sized(&mut self, tag: u8, size: usize) -> &mut Self {
        self.bytes(&[tag]).bytes(&(size as u32).to_be_bytes())
    }

    pub fn atom(&mut self, name: &str) -> &mut Self {
        self.bytes(&[ATOM]).bytes(&(name.len() as u16).to_be_bytes()).bytes(name.as_bytes())
    }

    pub fn flag(&mut self, flag: bool) -> &mut Self {
        self.atom(if flag { "true" } else { "false" })
    }

    pub fn binary(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.sized(BINARY, bytes.as_ref().len()).bytes(bytes.as_ref())
    }

    pub fn integer(&mut self, number: impl Into<i64>) -> &mut Self {
        let number = number.into();
        match i32::try_from(number) {
            Ok(small) => self.bytes(&[INTEGER]).bytes(&small.to_be_bytes()),
            Err(_) => self.big(&number.into()),
        }
    }

    fn big(&mut self, number: &BigInt) -> &mut Self {
        let (sign, digits) = number.to_bytes_le();
        self.sized(BIG, digits.len()).bytes(&[u8::from(sign == Sign::Minus)]).bytes(&digits)
    }

    fn float(&mut self, number: f64) -> &mut Self {
        self.bytes(&[FLOAT]).bytes(&number.to_be_bytes())
    }

    /// Its items follow.
    pub fn tuple(&mut self, size: usize) -> &mut Self {
        self.sized(TUPLE, size)
    }

    /// A tuple that starts with an atom. Its other `size` items follow.
    pub fn tagged(&mut self, tag: &str, size: usize) -> &mut Self {
        self.tuple(size + 1).atom(tag)
    }

    pub fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let start = self.0.len();
        self.sized(LIST, 0);
        match items.into_iter().map(|item| _ = each(self, item)).count() as u32 {
            0 => self.0.truncate(start),
            count => self.0[start + 1..start + 5].copy_from_slice(&count.to_be_bytes()),
        }
        self.bytes(&[NIL])
    }

    /// As a JSON decoder would give it: maps with text for keys, lists, and nil.
    pub fn json(&mut self, value: &impl Serialize) -> &mut Self {
        self.document(&serde_json::to_value(value).expect("plain data can be written as JSON"))
    }

    fn document(&mut self, value: &serde_json::Value) -> &mut Self {
        use serde_json::Value::*;
        match value {
            Null => self.atom("nil"),
            Bool(flag) => self.flag(*flag),
            Number(number) => match (number.as_i64(), number.as_u64()) {
                (Some(whole), _) => self.integer(whole),
                (_, Some(large)) => self.big(&large.into()),
                _ => self.float(number.as_f64().unwrap_or_default()),
            },
            String(text) => self.binary(text),
            Array(items) => self.list(items, Self::document),
            Object(pairs) => {
                pairs.iter().fold(self.sized(MAP, pairs.len()), |this, (key, value)| this.binary(key).document(value))
            }
        }
    }

    fn plain(&mut self, value: &Value) -> &mut Self {
        match value {
            Value::Bool(flag) => self.flag(*flag),
            Value::Int(number) => self.integer(*number),
            Value::Big(Big(number)) => self.big(number),
            Value::Float(Real(number)) => self.float(*number),
            Value::Text(text) => self.binary(text),
            Value::Bytes(bytes) => self.binary(bytes),
            Value::Named(symbol) => self.atom(atom_of(*symbol).unwrap_or_default()),
            Value::List(items) => self.list(items, Self::plain),
            Value::Tuple(items) => items.iter().fold(self.tuple(items.len()), Self::plain),
            _ => self.atom("nil"),
        }
    }

    pub fn value(&mut self, value: &Value) -> &mut Self {
        match value {
            _ if is_plain(value) => self.tagged("is", 1).plain(value),
            Value::List(items) => self.tagged("list", 1).list(items, Self::value),
            Value::Tuple(items) => self.tagged("tuple", 1).list(items, Self::value),
            Value::Set(items) => self.tagged("set", 1).list(items, Self::value),
            Value::Map(pairs) => {
                self.tagged("map", 1).list(pairs, |this, (key, value)| this.tuple(2).value(key).value(value))
            }
            Value::Named(symbol) if symbol.module() != "atom" => {
                let arity = symbol.path().rsplit_once('/').and_then(|(_, arity)| arity.parse::<u8>().ok());
                self.tagged("capture", 3).function(*symbol).integer(arity.unwrap_or(1))
            }
            Value::Callback(result) => self.tagged("callback", 1).value(result),
            Value::Code(code) => self.tagged("code", 1).binary(code.as_bytes()),
            Value::Result(step) => self.tagged("result", 1).integer(*step as i64),
            Value::Make(step) => self.tagged("make", 1).step(step),
            _ => self.atom("impossible"),
        }
    }

    /// Two atoms: its module and its name.
    fn function(&mut self, symbol: Symbol) -> &mut Self {
        let path = symbol.path();
        let name = path.rsplit_once('/').filter(|(_, arity)| arity.parse::<u8>().is_ok()).map_or(path, |it| it.0);
        self.atom(&module_atom(symbol.module())).atom(name)
    }

    fn step(&mut self, step: &Step) -> &mut Self {
        self.tuple(3);
        match &step.action {
            Action::Call(symbol) => self.tagged("call", 2).function(*symbol),
            Action::Method(name) => self.tagged("method", 1).binary(name.as_bytes()),
            Action::Read(name) => self.tagged("read", 1).atom(name),
            Action::Operate(operation) => self.tagged("operate", 1).atom(&format!("{operation:?}").to_lowercase()),
            Action::Check(Check::Equal) => self.tagged("check", 1).atom("equal"),
            Action::Check(Check::True) => self.tagged("check", 1).atom("true"),
            Action::Check(Check::Assume) => self.tagged("check", 1).atom("assume"),
            Action::Check(Check::Fits(_) | Check::Answers(_)) => self.tagged("check", 1).atom("fits"),
            Action::Check(Check::Invariant(rule)) => self.tagged("invariant", 2).function(*rule),
            Action::Invoke => self.atom("invoke"),
            Action::File => self.atom("file"),
            Action::Hold => self.atom("hold"),
            Action::Write(_) | Action::StandIn(_) | Action::Amend => self.atom("impossible"),
        };
        self.list(step.values(), Self::value);
        match step.signature {
            Some(signature) => self.binary(signature.as_str()),
            None => self.atom("nil"),
        }
    }

    pub fn case(&mut self, case: &Case) -> &mut Self {
        if case.steps.iter().any(|step| step.twist().is_staged()) {
            // Faults, waits and overlaps cannot be staged here, so such a case says nothing.
            return self.list([&Step::new(Action::Amend, [])], Self::step);
        }
        self.list(steps_to_run(case), Self::step)
    }

    /// For the fast pass: `{subject, rule, case}`, of which the first two tell kinds of news apart.
    pub fn batch(&mut self, cases: &[Case]) -> &mut Self {
        self.list(cases, |this, case| {
            this.tuple(3).binary(case.subject().map_or("", Symbol::as_str));
            this.binary(case.derivation().map_or("", |it| &it.rule.name)).case(case)
        })
    }
}

#[cfg(test)]
mod tests {
    use eetf::Term;
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::Bool),
            (any::<i128>(), 0..128u32).prop_map(|(number, shift)| Value::integer((number >> shift).into())),
            any::<f64>().prop_filter("the VM has no other", |it| it.is_finite()).prop_map(Value::float),
            ".{0,8}".prop_map(Value::Text),
            any::<Vec<u8>>().prop_map(|bytes| Value::Bytes([&[255], &bytes[..]].concat())),
            "[a-zé:]{4}_".prop_map(|name| Value::Named(Symbol::new("atom", &name))),
            (0..9usize).prop_map(Value::Result),
        ];
        leaf.prop_recursive(3, 24, 4, |inner| {
            let items = || prop::collection::vec(inner.clone(), 0..4);
            prop_oneof![
                items().prop_map(Value::List),
                items().prop_map(Value::Tuple),
                items().prop_map(Value::Set),
                prop::collection::vec((inner.clone(), inner.clone()), 0..3).prop_map(Value::Map),
            ]
        })
    }

    fn items(term: &Term) -> Vec<Term> {
        match term {
            Term::List(list) => list.elements.clone(),
            Term::ByteList(list) => list.bytes.iter().map(|byte| Term::from(eetf::FixInteger::from(*byte))).collect(),
            Term::Tuple(tuple) => tuple.elements.clone(),
            other => panic!("{other} holds no items"),
        }
    }

    fn plain(term: &Term) -> Value {
        match term {
            Term::Atom(atom) if atom.name == "nil" => Value::Null,
            Term::Atom(atom) => atom.name.parse().map_or(Value::Named(Symbol::new("atom", &atom.name)), Value::Bool),
            Term::FixInteger(_) | Term::BigInteger(_) => Value::integer(term.to_string().parse().unwrap()),
            Term::Float(number) => Value::float(number.value),
            Term::Binary(it) => String::from_utf8(it.bytes.clone()).map_or(Value::Bytes(it.bytes.clone()), Value::Text),
            Term::Tuple(_) => Value::Tuple(items(term).iter().map(plain).collect()),
            _ => Value::List(items(term).iter().map(plain).collect()),
        }
    }

    fn built(term: &Term) -> Value {
        let [Term::Atom(tag), inner] = &items(term)[..] else { panic!("{term} is no value") };
        let all = || items(inner).iter().map(built).collect();
        match tag.name.as_str() {
            "is" => plain(inner),
            "list" => Value::List(all()),
            "tuple" => Value::Tuple(all()),
            "set" => Value::Set(all()),
            "map" => Value::Map(items(inner).iter().map(items).map(|it| (built(&it[0]), built(&it[1]))).collect()),
            _ => Value::Result(inner.to_string().parse().unwrap()),
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn another_decoder_reads_back_each_value(value in values()) {
            let term = Term::decode(&Encoder::default().value(&value).0[..]).unwrap();
            prop_assert_eq!(built(&term), value);
        }
    }
}
