//! The sequence from which an operation's cases are derived, and how it is made to succeed again and again.

use ecg_evidence::{Argument, Case, Step, Symbol, Value};

use super::bodies::all_succeeded;
use super::requests::{is_id, mentions, method, operation, slots, template, words};
use super::trial::{Trial, Tried};

#[derive(Clone)]
pub struct Base {
    pub target: Symbol,
    /// Its last request is to the target.
    pub case: Case,
    /// Whether what it creates needs new names each time.
    pub needs_names: bool,
}

impl Base {
    /// The place of the request to the target.
    pub fn at(&self) -> usize {
        self.case.steps.len() - 1
    }
}

impl Trial<'_> {
    /// The first of the sequences that succeeds again, in the present state if any does.
    pub fn choose(&mut self, target: Symbol, candidates: &[Case]) -> Tried<Option<Base>> {
        let base = |case: &Case, needs_names| Base { target, case: case.clone(), needs_names };
        for base in candidates.iter().flat_map(|case| [base(case, false), base(case, true)]) {
            // Twice, because the first run may itself take a name or the last of something.
            if self.succeeds(&base)? && self.succeeds(&base)? {
                return Ok(Some(base));
            }
        }
        self.reset()?;
        for base in candidates.iter().map(|case| base(case, false)) {
            if self.succeeds(&base)? {
                return Ok(Some(base));
            }
        }
        Ok(None)
    }

    fn succeeds(&mut self, base: &Base) -> Tried<bool> {
        let case = self.fresh(base);
        Ok(all_succeeded(&self.run(&case)?, case.steps.len()))
    }

    /// The base's sequence, with keys and names that the service has not seen.
    pub fn fresh(&mut self, base: &Base) -> Case {
        let mut case = base.case.clone();
        for step in &mut case.steps {
            let is_named = base.needs_names && method(step) == "POST";
            for (at, (name, value)) in slots(&mut step.clone()).into_iter().enumerate() {
                let is_name = matches!(value, Value::Text(_)) && !is_id(&name) && !template(step).contains(&name);
                if self.is_key(step, &name) || (is_named && is_name) {
                    self.renew(step, at);
                }
            }
        }
        case
    }

    /// Gives a request a new idempotency key or event id, if it takes one.
    pub fn keyed(&mut self, step: &Step) -> Option<Step> {
        let mut step = step.clone();
        let signature = self.api.catalog().signatures.get(&operation(&step)?)?;
        for name in signature.parameters.iter().map(|it| it.name) {
            if mentions(&name, &["idempotency"]) && step.arguments.iter().all(|it| it.name != Some(name)) {
                let value = Value::text("00000000-0000-4000-8000-000000000000");
                step.arguments.push(Argument { name: Some(name), value });
            }
        }
        let at = slots(&mut step.clone()).iter().position(|(name, _)| self.is_key(&step, name))?;
        self.renew(&mut step, at).then_some(step)
    }

    /// Whether a parameter or field says which delivery a request is.
    fn is_key(&self, step: &Step, name: &str) -> bool {
        if method(step) == "GET" || template(step).contains(&format!("{{{name}}}")) {
            return false;
        }
        let is_hook = mentions(template(step), &["webhook", "hook", "callback"]);
        // Where events are things of their own, such as concerts, an event id only refers to one.
        let has_events = || self.operations().any(|it| mentions(it.path(), &["event"]) && it.path() != step_path(step));
        match words(name).iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [.., "idempotency", "key" | "id" | "token"] => true,
            [.., "event", "id"] => is_hook || !has_events(),
            [.., "delivery" | "message", "id"] | [.., "delivery"] => is_hook,
            _ => false,
        }
    }

    /// Puts an unused value in a slot, if the schema allows one.
    fn renew(&mut self, step: &mut Step, at: usize) -> bool {
        let number = self.rng.u32(100_000..1_000_000);
        let values = match &*slots(step)[at].1 {
            Value::Int(_) => vec![Value::Int(number.into())],
            Value::Text(old) => {
                let rest: String = old.chars().skip(6).collect();
                let texts = [format!("k{number}"), format!("{number}{rest}"), format!("k{number}{old}")];
                let is_long = |text: &String| text.len() >= old.len().min(30);
                texts.into_iter().chain([format!("{old}{number}")]).filter(is_long).map(Value::Text).collect()
            }
            _ => Vec::new(),
        };
        for value in values {
            let mut renewed = step.clone();
            *slots(&mut renewed)[at].1 = value;
            if self.api.allows(&renewed) {
                *step = renewed;
                return true;
            }
        }
        false
    }
}

fn step_path(step: &Step) -> &'static str {
    operation(step).map_or("", Symbol::path)
}
