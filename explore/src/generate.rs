//! The generator: what it has learned, and fresh steps from signatures.

mod values;

use ecg_evidence::{Argument, Basis, Case, Name, Parameter, Passing, Shape, Signature, Step, Symbol, Value};
use fastrand::Rng;
use rustc_hash::FxHashMap;

use crate::Index;
use crate::ceilings::Ceilings;
use crate::dictionary::{Dictionary, Pool, pick};
use crate::pattern::Patterns;

/// Below this depth, containers are empty and optional arguments are left out.
const DEEPEST: u32 = 4;
/// Out of 1,024.
pub(crate) const BOLDEST: u32 = 800;

pub struct Generator<'c> {
    pub(crate) index: &'c Index<'c>,
    pub(crate) rng: Rng,
    /// From the source of the whole module.
    pub(crate) shared: Dictionary,
    /// From the comparisons that the targets in hand made.
    pub(crate) local: Dictionary,
    /// Text that some target took or gave.
    pub(crate) real: Pool<String>,
    pub(crate) patterns: Patterns,
    pub(crate) boldness: u32,
    pub(crate) ceilings: Ceilings,
    pub(crate) outside: crate::outside::Known,
    /// What each parameter took in cases that returned.
    accepted: FxHashMap<(Symbol, usize), Pool<Value>>,
    /// Steps known to give an instance, by class and by each of its ancestors.
    made: FxHashMap<Symbol, Pool<Value>>,
    /// Steps known to give a callable.
    callables: Pool<Value>,
    /// Other data that targets returned.
    outputs: Pool<Value>,
    /// The data that each signature returned. Passing it reads better than passing the call.
    given: FxHashMap<Symbol, Pool<Value>>,
}

impl<'c> Generator<'c> {
    pub fn new(index: &'c Index<'c>, seed: u64) -> Self {
        let mut shared = Dictionary::default();
        index.catalog.constants.iter().for_each(|constant| shared.add(constant));
        index.catalog.patterns.iter().for_each(|pattern| shared.patterns.add(pattern));
        Self {
            index,
            rng: Rng::with_seed(seed),
            shared,
            local: Dictionary::default(),
            real: Pool::default(),
            patterns: Patterns::default(),
            boldness: BOLDEST,
            ceilings: Ceilings::default(),
            outside: Default::default(),
            accepted: FxHashMap::default(),
            made: FxHashMap::default(),
            callables: Pool::of(32),
            outputs: Pool::of(200),
            given: FxHashMap::default(),
        }
    }

    pub fn rng(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// Whether a case keeps below the sizes that have proved costly. A server gets only what it declares, or a
    /// state that no caller can bring about would use up the news of one that some caller can.
    pub fn allows(&self, case: &Case) -> bool {
        self.ceilings.allow(self.index, case)
            && (self.index.server_in(case).is_none() || self.index.basis(case).is_some())
    }

    /// Remembers the inputs and the result of a case that returned, to offer them to other calls.
    pub(crate) fn learn(&mut self, case: &Case, result: &Value) {
        case.steps.iter().for_each(|step| self.learn_step(step));
        let recipe = match case.steps.as_slice() {
            [only] => Some(Value::make(only.clone())).filter(|recipe| recipe.weight() < 600),
            _ => None,
        };
        if let Some(subject) = case
            .subject()
            .filter(|_| !result.any(&|it| matches!(it, Value::Object(_) | Value::Make(_))) && result.weight() < 1500)
        {
            self.given.entry(subject).or_insert_with(|| Pool::of(48)).add(result);
        }
        match (result, recipe) {
            (Value::Text(text), _) if text.len() < 300 => self.real.add(text),
            (Value::Object(object), Some(recipe)) if object.callable || self.index.class(object.class).is_some() => {
                if object.callable {
                    self.callables.add(&recipe);
                }
                for class in [&object.class]
                    .into_iter()
                    .chain(&object.ancestors)
                    .filter(|class| self.index.class(**class).is_some())
                {
                    self.made.entry(*class).or_insert_with(|| Pool::of(64)).add(&recipe);
                }
            }
            _ if result.is_literal() && result.weight() < 400 => self.outputs.add(result),
            _ => {}
        }
    }

    fn learn_step(&mut self, step: &Step) {
        for (at, value) in step.values().enumerate() {
            if let (Some(symbol), Some((parameter, _))) = (step.signature, self.index.parameter(step, at))
                && !value.any(&|inner| matches!(inner, Value::Result(_)))
            {
                self.accepted.entry((symbol, parameter)).or_insert_with(|| Pool::of(48)).add(value);
            }
            match value {
                Value::Text(text) if text.len() > 2 => self.real.add(text),
                Value::Make(inner) => self.learn_step(inner),
                _ => {}
            }
        }
    }

    /// `receiver` takes the place of the receiver's parameter.
    pub(crate) fn step(&mut self, signature: &Signature, mut receiver: Option<Value>, depth: u32) -> Step {
        let optional = signature.parameters.iter().filter(|parameter| !parameter.required).count() as f32;
        let density = match self.rng.u8(..8) {
            _ if depth > DEEPEST => 0.0,
            0..=1 => 0.0,
            2..=5 => 1.0 / (optional + 0.5),
            _ => 0.6,
        };
        let has_rest = signature.parameters.iter().any(|parameter| parameter.passing == Passing::Rest);
        let rest = if has_rest && depth <= DEEPEST { *pick(&mut self.rng, &[0, 1, 1, 1, 2, 2, 3]) } else { 0 };
        let mut arguments: Vec<Argument> = Vec::with_capacity(signature.parameters.len());
        let mut by_position = true;
        for (at, parameter) in signature.parameters.iter().enumerate() {
            let positional = matches!(parameter.passing, Passing::Position | Passing::Either);
            let wanted = parameter.required || positional && rest > 0 || self.rng.f32() < density;
            match parameter.passing {
                Passing::Rest => {
                    for _ in 0..rest {
                        arguments.push(Argument::positional(self.argument(signature, at, depth)));
                    }
                }
                Passing::NamedRest if wanted && !parameter.required => {
                    self.add_named(signature, at, &mut arguments, depth)
                }
                Passing::NamedRest => {}
                _ if !wanted || parameter.passing == Passing::Position && !by_position => by_position = false,
                passing => {
                    // A colleague names the optional arguments.
                    by_position &= positional && (parameter.required || rest > 0 || passing == Passing::Position);
                    let given = if signature.receiver == Some(at) { receiver.take() } else { None };
                    let value = given.unwrap_or_else(|| {
                        self.sibling(parameter, &arguments).unwrap_or_else(|| self.argument(signature, at, depth))
                    });
                    arguments.push(Argument { name: (!by_position).then_some(parameter.name), value });
                }
            }
        }
        let mut step = Step {
            action: signature.action.clone(),
            arguments,
            signature: Some(signature.symbol),
            derivation: None,
            twist: None,
        };
        self.agree(&mut step, 0);
        step
    }

    /// Now and then an earlier argument, or nearly: much code turns on two arguments being related.
    fn sibling(&mut self, parameter: &Parameter, earlier: &[Argument]) -> Option<Value> {
        if earlier.is_empty() || self.rng.u8(..6) > 0 {
            return None;
        }
        let mut value = pick(&mut self.rng, earlier).value.clone();
        let shape = self.shape_for(parameter, &value).filter(|_| !matches!(value, Value::Result(_)))?;
        if self.rng.bool() {
            self.vary_value(&mut value, shape, 1);
        }
        Some(value)
    }

    pub(crate) fn add_named(&mut self, signature: &Signature, at: usize, arguments: &mut Vec<Argument>, depth: u32) {
        let names = &signature.parameters[at].values;
        let key =
            if names.is_empty() || self.rng.u8(..4) == 0 { self.key() } else { pick(&mut self.rng, names).clone() };
        let Value::Text(key) = key else { return };
        let is_word = key.len() < 40
            && key.starts_with(char::is_alphabetic)
            && key.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        let taken = |name: Name| name.as_str() == key;
        if is_word
            && !signature
                .parameters
                .iter()
                .map(|it| it.name)
                .chain(arguments.iter().filter_map(|it| it.name))
                .any(taken)
        {
            arguments.push(Argument { name: Some(Name::from(&key)), value: self.argument(signature, at, depth) });
        }
    }

    pub(crate) fn argument(&mut self, signature: &Signature, at: usize, depth: u32) -> Value {
        let parameter = &signature.parameters[at];
        let firmest = parameter.shapes.first().filter(|known| known.shape != Shape::Any).map(|known| known.basis);
        let roll = self.rng.u8(..64);
        // The standard library's makers need no exploring, only valid arguments.
        let strays = match firmest {
            _ if signature.location.is_none() && firmest.is_some() || signature.receiver == Some(at) => 0,
            Some(Basis::Declared) => u8::from(depth == 0),
            Some(Basis::Documented) => 4,
            Some(Basis::Observed) => 7,
            Some(Basis::Guessed) => 10,
            None => 40,
        };
        if roll < strays {
            return self.anything(depth);
        }
        if roll >= if depth > 0 { 40 } else { 50 }
            && let Some(value) = self.accepted.get(&(signature.symbol, at)).and_then(|pool| pool.pick(&mut self.rng))
        {
            return value.clone();
        }
        if !parameter.values.is_empty() && parameter.passing != Passing::NamedRest && self.rng.u8(..4) == 0 {
            return pick(&mut self.rng, &parameter.values).clone();
        }
        let mut count = parameter.shapes.len();
        if firmest == Some(Basis::Declared) && self.rng.u8(..4) > 0 {
            count = parameter.shapes.iter().take_while(|known| known.basis == Basis::Declared).count();
        }
        match count {
            0 => self.anything(depth),
            _ => {
                let at = self.rng.usize(..count).min(self.rng.usize(..count + count / 2));
                self.value(&parameter.shapes[at].shape, depth)
            }
        }
    }
}

/// Drops repeated members and keys, which a linter would refuse in a test.
pub(crate) fn tidy(mut value: Value) -> Value {
    fn unique<T>(items: &mut Vec<T>, key: impl Fn(&T) -> &Value) {
        let mut at = 1;
        while at < items.len() {
            if items[..at].iter().any(|earlier| ecg_evidence::alike(key(earlier), key(&items[at]))) {
                items.remove(at);
            } else {
                at += 1;
            }
        }
    }
    match &mut value {
        Value::Set(items) => unique(items, |item| item),
        Value::Map(pairs) => unique(pairs, |pair| &pair.0),
        _ => {}
    }
    value
}
