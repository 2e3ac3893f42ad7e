//! Races. Most do harm only over the last of something, so amounts are tried near those that responses show.

use ecg_evidence::{Case, Step, Value};
use serde_json::{Map, Value as Json};

use super::base::Base;
use super::bodies::{body, child, is_bookkeeping, objects, responses};
use super::disorder::crowded;
use super::requests::*;
use super::trial::{Trial, Tried};

const MOST_THINGS: usize = 3;
const ROUNDS: usize = 3;

/// A sequence whose last request draws on one thing, and the amounts that are shown of it, the least first.
struct Draw {
    case: Case,
    amounts: Vec<i64>,
}

impl Trial<'_> {
    pub fn races(&mut self, base: &Base) -> Tried {
        let case = self.fresh(base);
        let is_open = |(name, value): &(String, &mut Value)| is_amount(name, value) || is_reference(&case, name, value);
        let can_vary = slots(&mut case.steps[base.at()].clone()).iter().any(is_open);
        if can_vary && !self.api.cast().invariants.is_empty() {
            self.reset()?;
            let draws = self.draws(base)?;
            for round in 0..ROUNDS {
                let cases: Vec<Case> = draws.iter().filter_map(|it| self.sized(it).into_iter().nth(round)).collect();
                if round > 0 && !cases.is_empty() {
                    self.reset()?;
                }
                for case in cases {
                    let case = self.fresh(&Base { case, ..base.clone() });
                    if self.strain(base, &crowded(&case), case.steps.len() - 1)? {
                        return Ok(());
                    }
                }
            }
        }
        self.strain(base, &crowded(&case), base.at()).map(drop)
    }

    /// The scarcest things that the last request could name, or else the base as it is.
    fn draws(&mut self, base: &Base) -> Tried<Vec<Draw>> {
        let (at, case) = (base.at(), self.fresh(base));
        let mut views = self.views(sending(&case.steps[at]).identity);
        views.truncate(24);
        let seen = self.run(&joined(&case.steps[..at], views.clone()))?;
        let bodies: Vec<Json> = (0..responses(&seen).len()).map(|it| body(&seen, it)).collect();
        let mut draws = Vec::new();
        for (slot, (name, value)) in slots(&mut case.steps[at].clone()).into_iter().enumerate() {
            if !is_reference(&case, &name, value) {
                continue;
            }
            for (view, body) in views.iter().zip(bodies.iter().skip(at)) {
                for (pointer, thing) in objects(body) {
                    let Some(key) = key_for(&name, &case.steps[at], view, thing) else { continue };
                    let mut last = case.steps[at].clone();
                    *slots(&mut last)[slot].1 = Value::pick(at, &child(&pointer, key));
                    let case = pruned(joined(&case.steps[..at], [view.clone(), last]));
                    draws.push(Draw { case, amounts: amounts([thing]) });
                }
            }
        }
        draws.retain(|it| !it.amounts.is_empty());
        draws.sort_by_key(|it| it.amounts[0]);
        draws.truncate(MOST_THINGS);
        if draws.is_empty() {
            draws.push(Draw { case, amounts: amounts(bodies.iter().flat_map(objects).map(|it| it.1)) });
        }
        Ok(draws)
    }

    /// The draw with each amount that the schema allows and that a crowd would overdraw, the likeliest first.
    fn sized(&self, draw: &Draw) -> Vec<Case> {
        let mut cases = Vec::new();
        for amount in draw.amounts.iter().flat_map(|it| [it / 2, *it, (it + 3) / 4]).filter(|it| *it > 0) {
            let mut case = draw.case.clone();
            let Some(last) = case.steps.last_mut() else { continue };
            for (_, value) in slots(last).into_iter().filter(|(name, value)| is_amount(name, value)) {
                *value = Value::Int(amount);
            }
            if self.api.allows(last) && !cases.contains(&case) {
                cases.push(case);
            }
        }
        cases
    }
}

fn is_amount(name: &str, value: &Value) -> bool {
    !is_id(name) && (value.as_number().is_some() || value.as_pick().is_some_and(|it| !is_id(it.1) && counts(name)))
}

fn counts(name: &str) -> bool {
    mentions(name, &["quantity", "qty", "amount", "count", "cent", "number"])
}

/// Whether a slot names a thing that the case did not make itself.
fn is_reference(case: &Case, name: &str, value: &Value) -> bool {
    is_id(name) && value.as_pick().is_none_or(|(from, _)| !is_write(&case.steps[from]))
}

/// The field by which a request's slot could name a thing that a view shows.
fn key_for<'a>(slot: &str, step: &Step, view: &Step, thing: &'a Map<String, Json>) -> Option<&'a String> {
    let parts = words(slot);
    let is_its_listing = match &parts[..] {
        [.., kind, _] => words(template(view)).iter().any(|it| it.starts_with(kind.trim_end_matches('y'))),
        _ => template(step).starts_with(template(view)) || parts != ["id"],
    };
    thing.keys().find(|key| is_its_listing && (words(key) == parts || words(key) == ["id"]))
}

fn amounts<'a>(things: impl IntoIterator<Item = &'a Map<String, Json>>) -> Vec<i64> {
    let fields = things.into_iter().flatten().filter(|(key, _)| !is_id(key) && !is_bookkeeping(key));
    let mut amounts: Vec<i64> = fields.filter_map(|(_, it)| it.as_f64()).map(|it| it as i64).collect();
    amounts.retain(|it| (1..1 << 53).contains(it));
    amounts.sort_unstable();
    amounts.dedup();
    amounts.truncate(ROUNDS);
    amounts
}
