//! Small changes to the arguments of a case, which keep to their shapes.

use ecg_evidence::{Action, Argument, Basis, Case, Parameter, Passing, Shape, Signature, Step, Value};

use crate::Generator;
use crate::dictionary::pick;
use crate::fit::{Fit, narrow};
use crate::generate::tidy;

const MOST_ITEMS: usize = 40;
const DEEPEST: u32 = 5;
static ANY: Shape = Shape::Any;

impl Generator<'_> {
    /// The known shape that is of the value's kind. With nothing known, that is any shape.
    pub(crate) fn shape_for<'p>(&self, parameter: &'p Parameter, value: &Value) -> Option<&'p Shape> {
        let found = parameter.shapes.iter().find_map(|known| narrow(self.index, &known.shape, value));
        found.or(parameter.shapes.is_empty().then_some(&ANY))
    }

    /// One to four changes, mostly to the last step.
    pub fn vary(&mut self, case: &mut Case) {
        for _ in 0..*pick(&mut self.rng, &[1, 1, 1, 1, 2, 2, 3, 4]) {
            let last = case.steps.len() - 1;
            let mut at = if last == 0 || self.rng.bool() { last } else { self.rng.usize(..=last) };
            let takes_nothing = |step: &Step| {
                self.index
                    .signature_of(step)
                    .is_some_and(|it| it.parameters.len() == usize::from(it.receiver.is_some()))
            };
            while at > 0 && takes_nothing(&case.steps[at]) {
                at -= 1;
            }
            if self.rng.u8(..8) > 0 || !self.borrow(case, at) {
                self.vary_step(&mut case.steps[at], 0);
            }
        }
    }

    /// Compares two objects that are made almost alike, since only those can be equal in a surprising way.
    pub(crate) fn twins(&mut self, made: &Step, comparison: &Signature) -> Case {
        let mut first = made.clone();
        if self.rng.u8(..3) == 0 {
            self.vary_step(&mut first, 0);
        }
        let mut second = first.clone();
        self.vary_step(&mut second, 0);
        let compare = Step::new(comparison.action.clone(), [Value::Result(0), Value::make(second)]);
        Case { steps: vec![first, Step { signature: Some(comparison.symbol), ..compare }] }
    }

    /// The case with a fitting value in place of one that does not fit, in several ways.
    pub fn mended(&mut self, case: &Case) -> Vec<Case> {
        let mut cases = Vec::new();
        // The same call on a receiver that is simply made.
        let last = case.steps.last().filter(|_| case.steps.len() > 1);
        if let Some((last, signature)) = last.zip(last.and_then(|last| self.index.signature_of(last))) {
            for mut plain in (0..4).filter_map(|_| self.case(signature)) {
                let (mut call, made) = (last.clone(), plain.steps.pop());
                let receiver = made
                    .zip(signature.receiver)
                    .and_then(|(made, at)| Some((made.arguments.get(at)?.value.clone(), at)));
                let Some((receiver, at)) = receiver.filter(|(_, at)| *at < call.arguments.len()) else { continue };
                call.arguments[at].value = Value::Null;
                if !call.values().any(|value| value.any(&|it| matches!(it, Value::Result(_)))) {
                    call.arguments[at].value = receiver;
                    plain.steps.truncate(1);
                    plain.steps.push(call);
                    cases.push(plain);
                }
            }
        }
        for (at, place) in self.index.misfits(case) {
            let (Some(signature), Some((parameter, _))) =
                (self.index.signature_of(&case.steps[at]), self.index.parameter(&case.steps[at], place))
            else {
                continue;
            };
            for _ in 0..6 {
                let mut mended = case.clone();
                mended.steps[at].arguments[place].value = self.argument(signature, parameter, 0);
                cases.extend(self.allows(&mended).then_some(mended));
            }
        }
        cases
    }

    /// Passes a value from elsewhere in the case: a key that was stored, an item that is in the list.
    pub(crate) fn borrow(&mut self, case: &mut Case, at: usize) -> bool {
        let step = &case.steps[at];
        let receiver = self.index.signature_of(step).and_then(|signature| signature.receiver);
        let Some(argument) = self.rng.choice(0..step.arguments.len()).filter(|argument| Some(*argument) != receiver)
        else {
            return false;
        };
        let mut lenders = Vec::new();
        case.steps[..=at].iter().flat_map(Step::values).for_each(|value| value.walk(&mut |inner| lenders.push(inner)));
        let mut value = (*pick(&mut self.rng, &lenders)).clone();
        // An equal object, built again.
        if let Value::Result(earlier) = value {
            value = Value::make(case.steps[earlier].clone());
        }
        // Or a near relation: what a pattern matches, a key inside a path.
        if let Value::Text(text) = &mut value
            && self.rng.bool()
        {
            *text = text.trim_matches(|it: char| !it.is_alphanumeric()).to_owned();
            if self.rng.bool() {
                self.vary_text(text);
            }
        }
        let declared =
            |parameter: &Parameter| parameter.shapes.first().is_some_and(|known| known.basis == Basis::Declared);
        let fits = self.index.parameter(step, argument).is_some_and(|(_, parameter)| {
            parameter.shapes.iter().any(|known| self.index.fit(&value, &known.shape) != Fit::No)
                || !declared(parameter) && (parameter.shapes.is_empty() || self.rng.bool())
        });
        let usable = fits && value.weight() < 800 && !value.any(&|inner| matches!(inner, Value::Result(_)));
        if usable {
            case.steps[at].arguments[argument].value = value;
        }
        usable
    }

    pub(crate) fn vary_step(&mut self, step: &mut Step, depth: u32) {
        let Some(signature) = self.index.signature_of(step) else { return self.vary_unsigned(step, depth) };
        let open = |argument: &Argument| !matches!(argument.value, Value::Result(_));
        let count = step.arguments.iter().filter(|argument| open(argument)).count();
        let flexible = signature.parameters.iter().any(|parameter| !parameter.required);
        if count == 0 || flexible && self.rng.u8(..5) == 0 {
            return self.vary_options(step, depth);
        }
        let nth = self.rng.usize(..count);
        let argument = (0..step.arguments.len()).filter(|at| open(&step.arguments[*at])).nth(nth).unwrap_or_default();
        let Some(at) = signature.parameter(argument, step.arguments[argument].name) else { return };
        let value = &mut step.arguments[argument].value;
        if self.rng.u8(..5) == 0 || *value == Value::Null {
            *value = self.argument(signature, at, depth);
        } else {
            self.vary_value(value, self.shape_for(&signature.parameters[at], value).unwrap_or(&ANY), depth);
        }
        self.agree(step, argument);
    }

    /// A call of a returned function, or a value that a target returned.
    fn vary_unsigned(&mut self, step: &mut Step, depth: u32) {
        let count = step.arguments.len();
        match self.rng.u8(..10) {
            _ if matches!(step.action, Action::Check(_)) => {}
            0 if step.action == Action::Invoke && count < 4 && step.arguments.iter().all(|it| it.name.is_none()) => {
                step.arguments.push(Argument::positional(self.anything(depth)));
            }
            1 if step.action == Action::Invoke && count > 1 => drop(step.arguments.pop()),
            _ if count == 0 => {}
            _ => {
                let at = self.rng.usize(..count);
                self.vary_value(&mut step.arguments[at].value, &ANY, depth);
            }
        }
    }

    /// Adds or removes an optional argument.
    fn vary_options(&mut self, step: &mut Step, depth: u32) {
        let Some(signature) = self.index.signature_of(step).filter(|it| !it.parameters.is_empty()) else { return };
        let at = self.rng.usize(..signature.parameters.len());
        let at = (at..at + signature.parameters.len())
            .map(|at| at % signature.parameters.len())
            .find(|at| !signature.parameters[*at].required);
        let Some(at) = at else { return };
        let positional = step.arguments.iter().take_while(|argument| argument.name.is_none()).count();
        let given =
            (0..step.arguments.len()).rev().find(|it| signature.parameter(*it, step.arguments[*it].name) == Some(at));
        let parameter = &signature.parameters[at];
        let many = matches!(parameter.passing, Passing::Rest | Passing::NamedRest) && step.arguments.len() < 8;
        match given.filter(|_| !many || self.rng.u8(..3) == 0) {
            Some(given) if given + 1 >= positional => drop(step.arguments.remove(given)),
            Some(_) => {}
            None => match parameter.passing {
                Passing::NamedRest => self.add_named(signature, at, &mut step.arguments, depth),
                Passing::Rest | Passing::Position if positional >= at => {
                    step.arguments.insert(positional, Argument::positional(self.argument(signature, at, depth)));
                }
                Passing::Rest | Passing::Position => {}
                Passing::Either | Passing::Name => {
                    let later = |it: &Argument| it.name.is_some() && signature.parameter(0, it.name) > Some(at);
                    let place = step.arguments.iter().position(later).unwrap_or(step.arguments.len());
                    step.arguments.insert(
                        place,
                        Argument { name: Some(parameter.name), value: self.argument(signature, at, depth) },
                    );
                }
            },
        }
    }

    pub(crate) fn vary_value(&mut self, value: &mut Value, whole: &Shape, depth: u32) {
        let shape = narrow(self.index, whole, value).unwrap_or(&ANY);
        let afresh = matches!(shape, Shape::OneOf(_)) || depth > DEEPEST || self.rng.u8(..12) == 0;
        match (&mut *value, shape) {
            (Value::Result(_), _) => {}
            (Value::Named(_) | Value::Code(_), Shape::Any) if self.rng.bool() => *value = self.anything(depth),
            (Value::Code(_), Shape::Any) => *value = self.value(&Shape::Callback(Box::new(Shape::Any)), depth),
            _ if afresh => *value = self.value(whole, depth),
            (Value::Bool(flag), _) => *flag = !*flag,
            (Value::Int(_) | Value::Big(_), Shape::Int { min, max }) => *value = self.vary_integer(value, *min, *max),
            (Value::Int(_) | Value::Float(_), Shape::Float { min, max }) => {
                *value = self.vary_float(value.as_number().unwrap_or_default(), *min, *max);
            }
            (Value::Int(_) | Value::Big(_), _) => *value = self.vary_integer(value, None, None),
            (Value::Float(number), _) => *value = self.vary_float(number.0, None, None),
            (Value::Text(_), Shape::Pattern(_)) if depth > 0 || self.rng.bool() => *value = self.value(shape, depth),
            (Value::Text(text), _) => self.vary_text(text),
            (Value::Bytes(bytes), _) => self.vary_bytes(bytes),
            (Value::Tuple(items), Shape::Tuple(shapes)) if !items.is_empty() => {
                let at = self.rng.usize(..items.len());
                self.vary_value(&mut items[at], &shapes[at], depth + 1);
            }
            (Value::List(items) | Value::Tuple(items) | Value::Set(items), _) => {
                let item =
                    if let Shape::List(item) | Shape::Repeated(item) | Shape::Set(item) = shape { item } else { &ANY };
                self.vary_items(
                    items,
                    |this| this.value(item, depth + 1),
                    |this, it| this.vary_value(it, item, depth + 1),
                );
            }
            // Options that fail only together show no progress one at a time, so many are added at once.
            (Value::Map(pairs), Shape::Record(fields)) if fields.len() > 3 && self.rng.bool() => {
                for field in fields {
                    let key = field.key();
                    if pairs.iter().all(|pair| pair.0 != key) && self.includes(field) {
                        pairs.push((key, self.value(&field.shape, depth + 1)));
                    }
                }
            }
            (Value::Map(pairs), Shape::Record(fields)) if !fields.is_empty() => {
                let field = pick(&mut self.rng, fields);
                let key = field.key();
                match pairs.iter().position(|pair| pair.0 == key) {
                    Some(at) if !field.required && self.rng.u8(..4) == 0 => drop(pairs.remove(at)),
                    Some(at) => self.vary_value(&mut pairs[at].1, &field.shape, depth + 1),
                    None => pairs.push((key, self.value(&field.shape, depth + 1))),
                }
            }
            (Value::Map(pairs), _) => {
                let (key, item) = if let Shape::Map(key, item) = shape { (&**key, &**item) } else { (&ANY, &ANY) };
                self.vary_items(
                    pairs,
                    |this| (this.map_key(key, depth), this.value(item, depth + 1)),
                    |this, pair| match this.rng.u8(..3) {
                        0 => pair.0 = this.map_key(key, depth),
                        _ => this.vary_value(&mut pair.1, item, depth + 1),
                    },
                );
            }
            (Value::Table(table), Shape::Table(shape)) => self.vary_table(table, Some(shape)),
            (Value::Table(table), _) => self.vary_table(table, None),
            (Value::Make(step), _) => self.vary_step(step, depth + 1),
            (Value::Callback(result), Shape::Callback(shape)) => self.vary_value(result, shape, depth + 2),
            _ => *value = self.value(whole, depth),
        }
        if matches!(value, Value::Set(_) | Value::Map(_)) {
            *value = tidy(std::mem::replace(value, Value::Null));
        }
    }

    fn vary_items<T: Clone>(
        &mut self,
        items: &mut Vec<T>,
        fresh: impl Fn(&mut Self) -> T,
        vary: impl Fn(&mut Self, &mut T),
    ) {
        if items.is_empty() {
            return items.push(fresh(self));
        }
        let (at, other) = (self.rng.usize(..items.len()), self.rng.usize(..=items.len()));
        match self.rng.u8(..12) {
            0..=1 => drop(items.remove(at)),
            2 if items.len() < MOST_ITEMS => items.insert(other, fresh(self)),
            3..=5 if items.len() < MOST_ITEMS => {
                let mut copy = items[at].clone();
                if self.rng.u8(..4) > 0 {
                    vary(self, &mut copy);
                }
                items.insert(other, copy);
            }
            6 => items.swap(at, other.saturating_sub(1)),
            _ => vary(self, &mut items[at]),
        }
    }
}
