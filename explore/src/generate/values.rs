//! Fresh values from shapes.

use ecg_evidence::{Shape, Symbol, Value};

use super::{DEEPEST, Generator, tidy};
use crate::dictionary::pick;

impl Generator<'_> {
    pub(super) fn length(&mut self, depth: u32) -> usize {
        match self.rng.u8(..24) {
            _ if depth > DEEPEST => 0,
            0..=1 => 0,
            2..=8 => 1,
            9..=15 => 2,
            16..=20 => 3,
            _ if depth > 1 => 2,
            21..=22 => self.rng.usize(4..7),
            _ => self.rng.usize(7..20),
        }
    }

    /// Most containers hold one kind of thing, so an unknown item shape is settled once for all the items.
    pub(super) fn settle<'s>(&mut self, shape: &'s Shape, depth: u32) -> std::borrow::Cow<'s, Shape> {
        if *shape != Shape::Any || self.rng.u8(..6) == 0 {
            return std::borrow::Cow::Borrowed(shape);
        }
        std::borrow::Cow::Owned(match self.rng.u8(..16) {
            0..=5 => Shape::INT,
            6..=9 => Shape::Text,
            10 => Shape::FLOAT,
            11 => Shape::Tuple(vec![Shape::Text, Shape::INT]),
            12 => Shape::list(Shape::Any),
            13 => Shape::map(Shape::Text, Shape::Any),
            _ => Shape::of(&self.anything(depth + 2)),
        })
    }

    fn items(&mut self, shape: &Shape, depth: u32) -> Vec<Value> {
        let (shape, length) = (self.settle(shape, depth), self.length(depth));
        if length > 6 && *shape == Shape::INT && self.rng.bool() {
            return (0..length as i64).map(Value::Int).collect();
        }
        (0..length).map(|_| self.value(&shape, depth + 1)).collect()
    }

    /// Whether to give an optional field. A callback tends to stand in for the very code that is to be explored.
    pub(crate) fn includes(&mut self, field: &ecg_evidence::Field) -> bool {
        let is_callback = ecg_lang::catalog::parts(&field.shape).iter().any(|it| matches!(it, Shape::Callback(_)));
        if is_callback { self.rng.u8(..8) == 0 } else { self.rng.bool() }
    }

    pub(crate) fn map_key(&mut self, shape: &Shape, depth: u32) -> Value {
        match shape {
            Shape::Any if self.rng.u8(..5) == 0 => self.integer(None, None),
            Shape::Any | Shape::Text if self.rng.u8(..8) > 0 => self.key(),
            Shape::Any => Value::Text(self.text()),
            _ => self.value(shape, depth + 1),
        }
    }

    pub(crate) fn value(&mut self, shape: &Shape, depth: u32) -> Value {
        match shape {
            Shape::Any => self.anything(depth),
            Shape::Null => Value::Null,
            Shape::Bool => Value::Bool(self.rng.bool()),
            Shape::Int { min, max } => self.integer(*min, *max),
            Shape::Float { min, max } => self.float(*min, *max),
            Shape::Text if depth > 1 && self.rng.bool() => self.key(),
            Shape::Text => Value::Text(self.text()),
            Shape::Pattern(pattern) => {
                Value::Text(self.patterns.sample(pattern, &mut self.rng).unwrap_or_else(|| self.text()))
            }
            Shape::Bytes => {
                let mut bytes = self.text().into_bytes();
                if self.rng.u8(..3) == 0 {
                    self.vary_bytes(&mut bytes);
                }
                Value::Bytes(bytes)
            }
            Shape::List(item) => Value::List(self.items(item, depth)),
            Shape::Repeated(item) => Value::Tuple(self.items(item, depth)),
            Shape::Set(item) => tidy(Value::Set((0..self.length(depth)).map(|_| self.map_key(item, depth)).collect())),
            Shape::Tuple(shapes) => Value::Tuple(shapes.iter().map(|shape| self.value(shape, depth + 1)).collect()),
            Shape::Map(key, item) => {
                let item = self.settle(item, depth);
                let length = self.length(depth);
                tidy(Value::Map(
                    (0..length).map(|_| (self.map_key(key, depth), self.value(&item, depth + 1))).collect(),
                ))
            }
            Shape::Record(fields) => {
                let mut pairs = Vec::new();
                for field in fields {
                    if field.required || depth <= DEEPEST && self.includes(field) {
                        pairs.push((field.key(), self.value(&field.shape, depth + 1)));
                    }
                }
                Value::Map(pairs)
            }
            Shape::Union(shapes) if depth > DEEPEST && shapes.contains(&Shape::Null) => Value::Null,
            Shape::Union(shapes) if !shapes.is_empty() => {
                let first = pick(&mut self.rng, shapes);
                let shape = if *first == Shape::Null { pick(&mut self.rng, shapes) } else { first };
                self.value(shape, depth)
            }
            Shape::OneOf(values) if !values.is_empty() => pick(&mut self.rng, values).clone(),
            Shape::Table(table) => self.table(table),
            Shape::Union(_) | Shape::OneOf(_) => Value::Null,
            Shape::Instance(class) => self.instance(*class, depth).unwrap_or(Value::Null),
            Shape::Made(maker) => {
                let given = self.given.get(maker).and_then(|pool| pool.pick(&mut self.rng)).cloned();
                given.or_else(|| self.make(*maker, depth)).unwrap_or(Value::Null)
            }
            Shape::Callback(result) => self.callable(result, depth),
        }
    }

    fn make(&mut self, maker: Symbol, depth: u32) -> Option<Value> {
        // A class that needs an instance of itself must end somewhere.
        let signature = self.index.signature(maker).filter(|_| depth <= DEEPEST + 3)?;
        Some(Value::make(self.step(signature, None, depth + 1)))
    }

    pub(crate) fn instance(&mut self, symbol: Symbol, depth: u32) -> Option<Value> {
        let class = self.index.class(symbol)?;
        if !class.instances.is_empty() && (class.makers.is_empty() || self.rng.bool()) {
            return Some(pick(&mut self.rng, &class.instances).clone());
        }
        let known = self.made.get(&symbol).and_then(|pool| pool.pick(&mut self.rng));
        if let Some(known) = known.filter(|_| class.makers.is_empty() || self.rng.bool()) {
            return Some(known.clone());
        }
        let count = Some(class.makers.len()).filter(|count| *count > 0)?;
        let maker = class.makers[self.rng.usize(..count).min(self.rng.usize(..count))];
        self.make(maker, depth)
    }

    fn callable(&mut self, result: &Shape, depth: u32) -> Value {
        let supplied = &self.index.catalog.callables;
        let made = self.callables.pick(&mut self.rng).filter(|_| self.rng.u8(..5) == 0).cloned();
        match made {
            Some(made) => made,
            None if !supplied.is_empty() && self.rng.u8(..8) < if *result == Shape::Any { 7 } else { 3 } => {
                pick(&mut self.rng, supplied).clone()
            }
            None => Value::Callback(Box::new(self.value(result, depth + 2))),
        }
    }

    pub(crate) fn anything(&mut self, depth: u32) -> Value {
        let (index, any) = (self.index, || Box::new(Shape::Any));
        let shape = match self.rng.u8(..if depth > 2 { 22 } else { 44 }) {
            0..=8 => Shape::INT,
            9..=16 => Shape::Text,
            17..=18 => Shape::FLOAT,
            19 => Shape::Null,
            20..=21 => Shape::Bool,
            22..=26 => Shape::List(any()),
            27..=29 => Shape::Map(any(), any()),
            30 => Shape::Repeated(any()),
            31 => Shape::Bytes,
            32 if self.rng.bool() => Shape::Set(any()),
            32..=33 => Shape::Callback(any()),
            34..=35 if !index.own_classes.is_empty() => Shape::Instance(*pick(&mut self.rng, &index.own_classes)),
            36..=37 if !index.catalog.fallbacks.is_empty() => pick(&mut self.rng, &index.catalog.fallbacks).clone(),
            38..=39 => self.local.shapes.pick(&mut self.rng).cloned().unwrap_or(Shape::Text),
            roll => {
                let pool = match roll {
                    40 => &self.local.others,
                    41 => &self.shared.others,
                    _ => &self.outputs,
                };
                return pool.pick(&mut self.rng).cloned().unwrap_or_else(|| self.integer(None, None));
            }
        };
        self.value(&shape, depth)
    }
}
