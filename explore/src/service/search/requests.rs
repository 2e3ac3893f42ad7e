//! Single requests: plain, valid, on a boundary, and invalid.

use ecg_evidence::{Argument, Name, Parameter, Sending, Shape, Signature, Step, Twist, Value};
use num_bigint::BigInt;

use super::slots::Slot;
use crate::Generator;
use crate::dictionary::pick;
use crate::generate::tidy;

/// How many values `odd` has.
pub const ODDITIES: usize = 28;
#[rustfmt::skip]
const TEXTS: &[&str] = &[
    "\"", "\"a\"", "\"1\"", "*", "a,b", "-a", "a.b", "a..b", "%", "%zz", "'", "\\", "a b", "a\nb", "a:b", "a;b=c", "null",
    "NaN", "1e999", "-0", "{", "[]", "{}", "[", "(", "a/b", "=", "YQ==", "/w==", "😀", "²", "İ", "0000-00-00", "9999-12-31",
    "http://[", "bytes=1-0",
];

fn odd(at: usize) -> Value {
    match at {
        0 => Value::text("a"),
        1 => Value::Int(-1),
        2 => Value::Int(0),
        3 => Value::Null,
        4 => Value::text("é中"),
        5 => Value::List(Vec::new()),
        6 => Value::text(""),
        7 => Value::text("a\0"),
        8 => Value::Map(Vec::new()),
        9 => Value::integer(BigInt::from(10).pow(20)),
        10 => Value::Bool(true),
        11 => Value::float(0.5),
        12 => Value::text("a\nb"),
        13 => Value::List(vec![Value::Null]),
        14 => Value::Map(vec![(Value::text("a"), Value::Null)]),
        15 => Value::text("a".repeat(300)),
        16 => Value::Int(1 << 31),
        17 => Value::Int(i64::MAX),
        18 => Value::Int(i64::MIN),
        19 => Value::float(1e300),
        20 => Value::List(vec![Value::Map(Vec::new())]),
        21 => Value::List(vec![Value::List(Vec::new())]),
        22 => Value::text("a,b"),
        23 => Value::List(vec![Value::text("a"), Value::text("a")]),
        24 => Value::Int(1),
        25 => Value::text(" "),
        26 => Value::text("\""),
        _ => Value::Bool(false),
    }
}

fn shape_of(parameter: &Parameter) -> &Shape {
    parameter.shapes.first().map_or(&Shape::Text, |known| &known.shape)
}

fn shape_at<'s>(shape: &'s Shape, path: &[String]) -> Option<&'s Shape> {
    match (shape, path) {
        (Shape::Union(shapes), _) => shapes.iter().filter(|it| **it != Shape::Null).find_map(|it| shape_at(it, path)),
        (_, []) => Some(shape),
        (Shape::Record(fields), [key, rest @ ..]) => shape_at(&fields.iter().find(|it| *it.name == **key)?.shape, rest),
        (Shape::List(item) | Shape::Set(item) | Shape::Map(_, item), [_, rest @ ..]) => shape_at(item, rest),
        _ => None,
    }
}

pub fn identity(step: &Step) -> Option<Name> {
    step.twist().sending.as_ref()?.identity
}

pub fn send_as(step: &mut Step, identity: Option<Name>) {
    let sending = identity.map(|_| Sending { identity, ..Sending::default() });
    step.set_twist(Twist { sending, ..Twist::default() });
}

fn edit_texts(step: &mut Step, edit: impl Fn(&mut String)) {
    for argument in &mut step.arguments {
        argument.value.walk_mut(&mut |value| {
            if let Value::Text(text) = value {
                edit(text);
            }
        });
    }
}

const LABEL: &str = "header:Content-Type";

/// Gives a request a content type that its schema does not name.
pub fn mislabel(step: &mut Step, rng: &mut fastrand::Rng) {
    let labels = ["text/plain", "application/xml", "multipart/form-data", "application/json; charset=x", "a"];
    step.arguments.retain(|it| it.name != Some(LABEL.into()));
    step.arguments.push(Argument { name: Some(LABEL.into()), value: Value::text(*pick(rng, &labels)) });
}

pub fn is_mislabelled(step: &Step) -> bool {
    step.arguments.iter().any(|it| it.name.is_some_and(|name| name == LABEL))
}

pub fn has_zero_byte(step: &Step) -> bool {
    step.values().any(|value| value.any(&|it| matches!(it, Value::Text(text) if text.contains('\0'))))
}

pub fn replace_zero_bytes(step: &mut Step) {
    edit_texts(step, |text| *text = text.replace('\0', "z"));
}

/// For an operation that has proved slow, where a number is likely to be a time or a size.
pub fn tame(step: &mut Step) {
    for argument in &mut step.arguments {
        argument.value.walk_mut(&mut |value| {
            let number = if let Value::Text(text) = value { text.trim().parse().ok() } else { value.as_number() };
            if number.is_some_and(|it| it > 0.0) {
                *value = Value::Int(0);
            }
        });
    }
}

/// Leaves only what JSON and headers can carry.
pub fn make_sendable(step: &mut Step) {
    for argument in &mut step.arguments {
        let is_header = argument.name.is_some_and(|it| it.starts_with("header:") || it.starts_with("cookie:"));
        make_json(&mut argument.value, is_header);
    }
}

fn make_json(value: &mut Value, is_header: bool) {
    match value {
        _ if value.as_pick().is_some() => return,
        Value::Text(text) if is_header => {
            *text = text.replace(|it| !(' '..='~').contains(&it), "").trim().to_owned();
        }
        Value::Float(number) if !number.0.is_finite() => *value = Value::float(1e300),
        Value::Bytes(bytes) => *value = Value::text(String::from_utf8_lossy(bytes)),
        Value::Tuple(items) | Value::Set(items) => *value = Value::List(std::mem::take(items)),
        Value::Map(pairs) => {
            pairs.retain(|pair| matches!(pair.0, Value::Text(_)));
            *value = tidy(Value::Map(std::mem::take(pairs)));
        }
        Value::Callback(_) | Value::Code(_) | Value::Named(_) | Value::Make(_) | Value::Result(_) => {
            *value = Value::Null;
        }
        _ => {}
    }
    value.children_mut().into_iter().for_each(|child| make_json(child, is_header));
}

impl Generator<'_> {
    /// What a person would send first. With `is_full`, optional fields too.
    fn plain(&mut self, shape: &Shape, is_full: bool) -> Value {
        match shape {
            Shape::Any | Shape::Text => Value::text("abc"),
            Shape::Int { min, max } => Value::Int(min.unwrap_or(1).max(1).min(max.unwrap_or(i64::MAX))),
            Shape::Float { min: None, max: None } => Value::Int(1),
            Shape::List(item) | Shape::Set(item) => Value::List(vec![self.plain(item, is_full)]),
            Shape::Map(..) => Value::Map(Vec::new()),
            Shape::Record(fields) => {
                let wanted = fields.iter().filter(|it| it.required || is_full);
                Value::Map(wanted.map(|it| (it.key(), self.plain(&it.shape, is_full))).collect())
            }
            Shape::Union(shapes) => {
                let named = shapes.iter().rfind(|it| matches!(it, Shape::OneOf(_)));
                let usual = named.or_else(|| shapes.iter().find(|it| **it != Shape::Null));
                usual.map_or(Value::Null, |it| self.plain(it, is_full))
            }
            _ => (0..4).map(|_| self.value(shape, 1)).min_by_key(|it| it.weight().abs_diff(18)).unwrap_or(Value::Null),
        }
    }

    fn plain_argument(&mut self, parameter: &Parameter, is_full: bool) -> Argument {
        let given = parameter.values.first().filter(|_| parameter.required || parameter.name == "body").cloned();
        Argument {
            name: Some(parameter.name),
            value: given.unwrap_or_else(|| self.plain(shape_of(parameter), is_full)),
        }
    }

    pub(super) fn plain_request(&mut self, signature: &Signature, is_full: bool) -> Step {
        let wanted = signature.parameters.iter().filter(|it| it.required || it.name == "body");
        let arguments = wanted.map(|it| self.plain_argument(it, is_full)).collect();
        Step { arguments, signature: Some(signature.symbol), ..Step::new(signature.action.clone(), []) }
    }

    pub(super) fn fresh_request(&mut self, signature: &Signature) -> Step {
        let mut step = self.plain_request(signature, false);
        let density = *pick(&mut self.rng, &[0.0, 1.0, 1.0, 3.0]) / signature.parameters.len() as f32;
        for parameter in &signature.parameters {
            let is_given = step.arguments.iter().any(|it| it.name == Some(parameter.name));
            if if is_given { self.rng.u8(..4) > 0 } else { self.rng.f32() < density } {
                self.put(&mut step, parameter, false);
            }
        }
        step
    }

    fn put(&mut self, step: &mut Step, parameter: &Parameter, is_plain: bool) {
        let value = match self.rng.u8(..4) {
            _ if is_plain => self.plain(shape_of(parameter), true),
            0 if !parameter.values.is_empty() => pick(&mut self.rng, &parameter.values).clone(),
            _ => self.value(shape_of(parameter), 0),
        };
        match Slot::of(parameter.name).get(step) {
            Some(place) => *place = value,
            None => step.arguments.push(Argument { name: Some(parameter.name), value }),
        }
    }

    /// One change that keeps to the shapes, or lies on their edge.
    pub(super) fn vary_request(&mut self, signature: &Signature, step: &mut Step) {
        let Some(parameter) = self.rng.choice(&signature.parameters) else { return };
        let own: Vec<Slot> = Slot::all(step).into_iter().filter(|it| it.argument == parameter.name).collect();
        let Some(slot) = self.rng.choice(own) else { return self.put(step, parameter, false) };
        let shape = shape_at(shape_of(parameter), &slot.path).unwrap_or(&Shape::Any);
        let Some(value) = slot.get(step).filter(|it| it.as_pick().is_none()) else { return };
        match (shape, self.rng.u8(..4)) {
            (Shape::Int { min, max }, 0) if min.or(*max).is_some() => {
                let edge = pick(&mut self.rng, &[min.or(*max), max.or(*min)]).unwrap_or_default();
                *value = Value::Int(edge.saturating_add(self.rng.i64(-1..=1)));
            }
            (_, 0 | 1) => *value = self.value(shape, 1),
            _ if value.any(&|it| it.as_pick().is_some()) => {}
            _ => self.vary_value(value, shape, 1),
        }
    }

    /// One change that pays the shapes no heed.
    pub(super) fn spoil_request(&mut self, signature: &Signature, step: &mut Step) {
        let Some(parameter) = self.rng.choice(&signature.parameters) else { return };
        if Slot::of(parameter.name).get(step).is_none() {
            self.put(step, parameter, true);
        }
        let own: Vec<Slot> = Slot::all(step).into_iter().filter(|it| it.argument == parameter.name).collect();
        let Some(slot) = self.rng.choice(own) else { return };
        let new = match self.rng.u8(..13) {
            10.. => self.near_miss(shape_at(shape_of(parameter), &slot.path).unwrap_or(&Shape::Text)),
            0 if !slot.is_in_path() => return slot.remove(step),
            0..=3 => odd(self.rng.usize(..ODDITIES)),
            4..=6 => Value::text(*pick(&mut self.rng, TEXTS)),
            7 => Value::Text(self.text()),
            _ => self.anything(1),
        };
        match slot.get(step) {
            Some(Value::Map(pairs)) if self.rng.bool() => pairs.push((self.key(), new)),
            _ => slot.set(step, new),
        }
    }

    /// A valid value with a little more, which a careless check lets through.
    fn near_miss(&mut self, shape: &Shape) -> Value {
        let extra = *pick(&mut self.rng, &["a", "a", ",", ".", "-", "\"", "\n"]);
        match self.value(shape, 1) {
            Value::Text(text) if self.rng.u8(..4) == 0 => Value::Text(format!("{extra}{text}")),
            Value::Text(text) => Value::Text(text + extra),
            Value::Int(number) => Value::Text(format!("{number}{extra}")),
            Value::List(mut items) => {
                items.push(odd(self.rng.usize(..ODDITIES)));
                Value::List(items)
            }
            other => Value::List(vec![other]),
        }
    }

    /// Every slot that a request can have, to be swept with odd values.
    pub(super) fn every_slot(&mut self, signature: &Signature) -> Vec<Slot> {
        let arguments = signature
            .parameters
            .iter()
            .map(|it| Argument { name: Some(it.name), value: self.plain(shape_of(it), true) });
        Slot::all(&Step { arguments: arguments.collect(), ..Step::new(signature.action.clone(), []) })
    }

    /// Puts the `nth` odd value in a slot, or after the last of them leaves the slot out.
    pub(super) fn sweep_request(&mut self, signature: &Signature, step: &mut Step, slot: &Slot, nth: usize) {
        if slot.get(step).is_none() {
            let parameter = signature.parameters.iter().find(|it| it.name == slot.argument);
            parameter.into_iter().for_each(|parameter| self.put(step, parameter, true));
        }
        match nth {
            ODDITIES if slot.is_in_path() => {}
            ODDITIES => slot.remove(step),
            _ => {
                let parameter = signature.parameters.iter().find(|it| it.name == slot.argument);
                // Nearly any odd value breaks a pattern in the same way.
                let pattern = parameter.and_then(|it| shape_at(shape_of(it), &slot.path));
                let pattern = pattern.filter(|it| matches!(it, Shape::Pattern(_)) && nth.is_multiple_of(2));
                slot.set(step, pattern.map_or_else(|| odd(nth), |it| self.near_miss(it)));
            }
        }
    }
}
