//! Cases for one operation: the requests that make what it needs, then a few tries of it.

use ecg_evidence::{Case, Name, Step, Symbol, Value};

use super::ServiceSearch;
use super::links::{Choice, Feed};
use super::requests::{ODDITIES, identity, make_sendable, mislabel, replace_zero_bytes, send_as, tame};
use super::slots::{Slot, outline, path_slots};
use crate::Generator;

const LONGEST_SET_UP: usize = 6;

pub struct Draft {
    pub case: Case,
    /// How many steps come before the tries, which pick only from those.
    pub set_up: usize,
    /// The links that its first try tests.
    pub choices: Vec<Choice>,
}

impl Draft {
    /// A case whose last step is the only try.
    pub fn of(case: Case) -> Self {
        Self { set_up: case.steps.len() - 1, case, choices: Vec::new() }
    }
}

fn template(operation: Symbol) -> &'static str {
    operation.operation().map_or("", |it| it.1)
}

/// Gives a request the path parameters of another, as far as their paths agree, and names them.
fn inherit(step: &mut Step, from: &Step) -> Vec<Name> {
    let slots = |step: &Step| path_slots(step.signature.map_or("", template));
    let shared = slots(step).into_iter().zip(slots(from)).take_while(|(own, other)| own.1 == other.1);
    let given = |name: Name| from.arguments.iter().find(|it| it.name == Some(name)).map(|it| it.value.clone());
    let values: Vec<(Name, Value)> = shared.filter_map(|(own, other)| Some((own.0, given(other.0)?))).collect();
    values.iter().for_each(|(name, value)| Slot::of(*name).set(step, value.clone()));
    values.into_iter().map(|it| it.0).collect()
}

impl ServiceSearch<'_> {
    pub(super) fn draft(&mut self, at: usize, generator: &mut Generator) -> Draft {
        let target = &mut self.targets[at];
        let (signature, nth) = (target.signature, target.drafts);
        target.drafts += 1;
        if nth == 0 {
            target.slots = generator.every_slot(signature);
        }
        let entries = if self.rng.bool() || target.corpus.is_empty() { &target.models } else { &target.corpus };
        let known = self.rng.choice(entries).filter(|_| nth > 3 && self.rng.u8(..3) > 0);
        let (mut case, mut choices) = (known.map(|it| it.run.0.clone()).unwrap_or_default(), Vec::new());
        let is_fresh = case.steps.is_empty();
        let base = case.steps.pop().unwrap_or_else(|| {
            let mut step = match nth % 8 {
                0 | 2 => generator.plain_request(signature, nth % 8 == 2),
                _ => self.valid(|| generator.fresh_request(signature)),
            };
            let cast = &self.api.cast().identities;
            let is_stuck = nth > 0 && !self.targets[at].state.succeeded;
            let user = if is_stuck { self.rng.choice(cast) } else { cast.first() };
            send_as(&mut step, user.map(|it| it.name));
            choices = self.link(&mut step, &mut case, nth);
            step
        });
        case.steps.iter_mut().for_each(|step| self.rename(step));
        let set_up = case.steps.len();
        let is_opening = nth < 3 || self.targets[at].is_slow;
        // Tries share a set-up, unless one is likely to use it up.
        let tries = if is_opening { 1 } else { 1 + 2 * set_up.min(3) };
        let removes = signature.symbol.operation().is_some_and(|it| it.0 == "DELETE");
        for nth_try in 0..tries {
            let mut step = base.clone();
            let is_kept = is_fresh && nth_try == if removes { tries - 1 } else { 0 };
            if !is_kept {
                self.change(at, &mut step, generator);
            }
            self.finish(at, &mut step);
            case.steps.push(step);
        }
        if removes && tries > 1 {
            choices.clear();
        }
        if !is_opening && self.rng.u8(..3) == 0 {
            case.steps.extend(self.sequel(&base));
        }
        Draft { case, set_up, choices }
    }

    fn valid(&self, mut make: impl FnMut() -> Step) -> Step {
        let mut attempt = || {
            let mut step = make();
            make_sendable(&mut step);
            step
        };
        (0..4).map(|_| attempt()).find(|step| self.api.allows(step)).unwrap_or_else(attempt)
    }

    fn change(&mut self, at: usize, step: &mut Step, generator: &mut Generator) {
        let target = &mut self.targets[at];
        let (signature, slots) = (target.signature, target.slots.len());
        match self.rng.u8(..16) {
            0..=8 if target.swept < slots * (ODDITIES + 1) => {
                // Large operations tend to share parameters, so each starts elsewhere.
                let start = if slots > 4 { at } else { 0 };
                let (slot, nth) = ((target.swept + start) % slots, (target.swept / slots + start) % (ODDITIES + 1));
                generator.sweep_request(signature, step, &target.slots[slot], nth);
                target.swept += 1;
            }
            0..=3 | 9..=10 => generator.spoil_request(signature, step),
            12 if self.rng.u8(..3) == 0 => mislabel(step, &mut self.rng),
            11 if self.rng.bool() => {
                let cast = &self.api.cast().identities;
                send_as(step, cast.get(self.rng.usize(..=cast.len())).map(|it| it.name));
            }
            _ => (0..self.rng.u8(1..4)).for_each(|_| generator.vary_request(signature, step)),
        }
    }

    fn finish(&mut self, at: usize, step: &mut Step) {
        make_sendable(step);
        if self.targets[at].is_slow {
            tame(step);
        }
        // Each operation still meets the byte in its sweep, if it has not failed on it.
        let operation = self.targets[at].signature.symbol;
        if self.oracles.has_failed_on_zero(operation) && self.rng.u8(..64) > 0 {
            replace_zero_bytes(step);
        }
    }

    /// A read of what the tries may have changed.
    fn sequel(&mut self, base: &Step) -> Option<Step> {
        let own = base.signature.filter(|it| it.operation().is_some_and(|it| it.0 != "GET"))?;
        let path = outline(template(own));
        let readers = self.targets.iter().filter(|it| {
            let other = it.signature.symbol;
            let is_above = |read: &str| format!("{path}/").starts_with(&format!("{}/", outline(read)));
            let reads = other.operation().is_some_and(|it| it.0 == "GET" && is_above(it.1));
            reads && other.module() == own.module() && it.is_wanted && !it.is_slow
        });
        let models: Vec<&Step> = readers.filter_map(|it| it.models.first()?.run.0.steps.last()).collect();
        let mut step = self.rng.choice(models)?.clone();
        let inherited = inherit(&mut step, base);
        let is_open = |it: &ecg_evidence::Argument| {
            it.name.is_none_or(|name| !inherited.contains(&name)) && it.value.any(&|it| it.as_pick().is_some())
        };
        send_as(&mut step, identity(base));
        (!step.arguments.iter().any(is_open)).then_some(step)
    }

    /// Feeds a request from earlier ones, which are added to `case`.
    fn link(&mut self, step: &mut Step, case: &mut Case, nth: u64) -> Vec<Choice> {
        let Some(consumer) = step.signature else { return Vec::new() };
        // The innermost thing comes first, since making it makes those around it.
        let mut slots: Vec<Slot> = path_slots(template(consumer)).into_iter().rev().map(|it| Slot::of(it.0)).collect();
        slots.extend(Slot::all(step).into_iter().filter(|it| !it.is_in_path()));
        let names_it = consumer.operation().is_some_and(|it| it.0 == "PUT" && it.1.ends_with('}'));
        let (mut choices, mut settled) = (Vec::new(), Vec::new());
        for (place, slot) in slots.into_iter().enumerate() {
            let is_scalar = matches!(slot.get(step), Some(Value::Text(_) | Value::Int(_) | Value::Big(_)));
            let is_left = nth > 0 && self.rng.u8(..if names_it && place == 0 { 2 } else { 10 }) == 0;
            if settled.contains(&slot.argument) || !is_scalar || is_left {
                continue;
            }
            let Some((choice, link)) = self.links.choose(self.api, consumer, &slot, &mut self.rng) else { continue };
            let made = case.steps.iter().rposition(|it| it.signature == Some(link.producer));
            let Some(from) = made.or_else(|| self.produce(link.producer, consumer, case)) else { continue };
            if slot.is_in_path() {
                settled.extend(inherit(step, &case.steps[from]));
                send_as(step, identity(&case.steps[from]));
            }
            // An argument has come with the rest of the path.
            if let Feed::Field(pointer) = link.feed {
                slot.set(step, Value::pick(from, &pointer));
            }
            choices.push((slot, choice));
        }
        choices
    }

    fn produce(&mut self, producer: Symbol, consumer: Symbol, case: &mut Case) -> Option<usize> {
        let models = &self.targets[*self.places.get(&producer)?].models;
        let model = &self.rng.choice(models)?.run.0;
        let is_circular = model.steps.iter().any(|it| it.signature == Some(consumer));
        if is_circular || case.steps.len() + model.steps.len() > LONGEST_SET_UP {
            return None;
        }
        case.append(model.clone());
        Some(case.steps.len() - 1)
    }

    /// Gives a thing a name that no earlier case has taken.
    fn rename(&mut self, step: &mut Step) {
        let target = step.signature.and_then(|it| self.target(it));
        if !target.is_some_and(|it| it.wants_new_names) || self.rng.u8(..4) == 0 {
            return;
        }
        for slot in Slot::all(step).into_iter().filter(|it| it.argument == "body") {
            let Some(Value::Text(text)) = slot.get(step) else { continue };
            let old = text.clone();
            text.insert_str(0, &(0..4).map(|_| self.rng.lowercase()).collect::<String>());
            if !self.api.allows(step) {
                slot.set(step, Value::Text(old));
            }
        }
    }
}
