//! The replies that a case gives to outside calls: other ones, simpler ones, and what a made-up one can prove.

use ecg_evidence::Value;
use std::collections::BTreeSet;

use ecg_evidence::{Action, Case, Category, Name, Observation, Oracle, Origin, Reply, Shape, Step, Symbol};
use rustc_hash::FxHashMap;

use crate::dictionary::{Pool, pick};
use crate::{Generator, Index, Judgement, simpler};

mod reading;

pub(crate) use reading::{mishaps, sought};

/// Later calls share the last reply.
const MOST_REPLIES: usize = 4;
const STATUSES: [u16; 8] = [500, 404, 201, 400, 401, 403, 429, 503];
const MADE_UP: &str = " (on a made-up answer)";

/// What is known of the outside calls of each signature.
#[derive(Default)]
pub struct Known {
    calls: FxHashMap<Symbol, usize>,
    /// With which its cases returned.
    replies: FxHashMap<Symbol, Pool<Vec<Reply>>>,
    /// With which any case did, since the targets of a module tend to call one service.
    bodies: Pool<Value>,
    libraries: BTreeSet<Name>,
}

impl Known {
    pub fn learn(&mut self, case: &Case, observation: &Observation) {
        let Some(subject) = case.subject().filter(|_| !observation.outside.is_empty()) else { return };
        self.libraries.extend(observation.outside.iter().map(|call| call.library));
        let calls = self.calls.entry(subject).or_default();
        *calls = observation.outside.len().clamp(*calls, MOST_REPLIES);
        if observation.returned().is_some() && case.replies().iter().all(Reply::is_success) {
            self.replies.entry(subject).or_insert_with(|| Pool::of(24)).add(&case.replies().to_vec());
            case.replies().iter().filter_map(Reply::body).for_each(|body| self.bodies.add(body));
        }
    }

    pub fn calls_outside(&self, case: &Case) -> bool {
        case.subject().is_some_and(|subject| self.calls.contains_key(&subject))
    }
}

/// A body as a case, so that what works on arguments works on it.
fn held(body: &Value) -> Case {
    Case::of(Step::new(Action::Hold, [body.clone()]))
}

fn released(mut case: Case) -> Option<Value> {
    let is_foreign = |value: &Value| match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Text(_) | Value::List(_) => false,
        Value::Float(number) => !number.0.is_finite(),
        Value::Map(pairs) => pairs.iter().any(|(key, _)| !matches!(key, Value::Text(_))),
        _ => true,
    };
    Some(case.steps.pop()?.arguments.pop()?.value).filter(|body| !body.any(&is_foreign))
}

/// The case with another reply to one call, and if `onwards` to all later ones too.
fn with_reply(case: &Case, call: usize, reply: Reply, onwards: bool) -> Case {
    let length = if onwards { call + 1 } else { case.replies().len().max(call + 2) };
    case.replying((0..length).map(|at| if at == call { reply.clone() } else { case.reply(at).clone() }).collect())
}

/// The case with another body in every reply that has the same one as `call`.
fn with_body(case: &Case, call: usize, new: Value) -> Case {
    let change = |at: usize| match case.reply(at) {
        Reply::Answers { status, body } if Some(body) == case.reply(call).body() => {
            Reply::Answers { status: *status, body: new.clone() }
        }
        other => other.clone(),
    };
    case.replying((0..case.replies().len().max(1)).map(change).collect())
}

/// The last request, if it was answered.
fn last_answered(case: &Case, observation: &Observation) -> Option<usize> {
    observation.outside.iter().rposition(|call| call.is_request).filter(|at| case.reply(*at).body().is_some())
}

fn is_nested(value: &Value) -> bool {
    matches!(value, Value::List(_) | Value::Map(_))
}

impl Generator<'_> {
    /// Those that an earlier run saw.
    pub fn add_libraries(&mut self, libraries: &[Name]) {
        self.outside.libraries.extend(libraries);
    }

    /// Through which the module's targets were seen to call outside.
    pub fn libraries(&self) -> Vec<Name> {
        self.outside.libraries.iter().copied().collect()
    }

    /// If the case's target is known to call outside: with replies that worked, and now and then a change to one.
    pub(crate) fn answered(&mut self, mut case: Case) -> Case {
        if self.outside.calls.is_empty() {
            return case;
        }
        let Some((subject, calls)) = case.subject().and_then(|it| Some((it, *self.outside.calls.get(&it)?))) else {
            return case;
        };
        if case.replies().is_empty() || self.rng.u8(..8) == 0 {
            let known = self.outside.replies.get(&subject).and_then(|pool| pool.pick(&mut self.rng));
            case = case.replying(known.cloned().unwrap_or_default());
        }
        let call = self.rng.usize(..calls);
        let body = case.reply(call).body().cloned().unwrap_or(Value::Map(Vec::new()));
        let reply = match self.rng.u8(..16) {
            0 => Reply::Fails,
            1 => Reply::TimesOut,
            2 => Reply::Answers { status: *pick(&mut self.rng, &STATUSES), body },
            3 => Reply::ok(self.outside.bodies.pick(&mut self.rng).cloned().unwrap_or(body)),
            4..=7 => return self.varied_body(&body).map_or(case.clone(), |body| with_body(&case, call, body)),
            _ => return case,
        };
        with_reply(&case, call, reply, self.rng.bool())
    }

    /// With another value of the same kind in one place.
    fn varied_body(&mut self, body: &Value) -> Option<Value> {
        let mut body = body.clone();
        let mut node = &mut body;
        loop {
            let descends = match &*node {
                Value::Map(pairs) => !pairs.is_empty(),
                Value::List(items) => !items.is_empty() && self.rng.u8(..3) > 0,
                _ => false,
            };
            if !descends {
                break;
            }
            node = match node {
                Value::Map(pairs) => &mut self.rng.choice(pairs.iter_mut())?.1,
                other => self.rng.choice(other.children_mut())?,
            };
        }
        *node = match &*node {
            Value::Int(_) | Value::Float(_) if self.rng.u8(..4) == 0 => Value::float(f64::from(self.rng.u8(..)) / 4.0),
            Value::Int(_) | Value::Float(_) => Value::Int(*pick(&mut self.rng, &[0, 1, 2, 3, 7, 10, 100, 1250, -1])),
            Value::Text(_) => self.value(&Shape::Text, 0),
            Value::List(items) => Value::List(items.iter().cycle().take(self.rng.usize(..4)).cloned().collect()),
            _ => Value::Bool(self.rng.bool()),
        };
        released(held(&body))
    }
}

/// Adds the cases with fewer or plainer replies.
pub(crate) fn simplify(index: &Index, case: &Case, cases: &mut Vec<Case>) {
    let replies = case.replies();
    if replies.is_empty() {
        return;
    }
    // The step that held the replies may be the one that was dropped.
    cases.iter_mut().filter(|it| it.replies().is_empty()).for_each(|it| *it = it.replying(replies.to_vec()));
    cases.push(case.replying(Vec::new()));
    for (at, reply) in replies.iter().enumerate() {
        cases.push(case.replying([&replies[..at], &replies[at + 1..]].concat()));
        let mut plainer = vec![Reply::usual(), Reply::Fails];
        if let Some(body) = reply.body() {
            plainer.extend([200, 500].map(|status| Reply::Answers { status, body: body.clone() }));
            let bodies = simpler(index, &held(body)).into_iter().filter_map(released);
            // What is only iterated is likelier to be a list.
            let mut listed = body.clone();
            for part in listed.children_mut() {
                part.walk_mut(&mut |it| {
                    if *it == Value::Map(Vec::new()) {
                        *it = Value::List(Vec::new());
                    }
                });
            }
            let bodies = bodies.chain([listed]);
            // A bare number or word is lighter than a map, but no service answers so.
            cases.extend(bodies.filter(|it| is_nested(it) || !is_nested(body)).map(|it| with_body(case, at, it)));
        }
        cases.extend(plainer.into_iter().map(|it| case.replying([&replies[..at], &[it], &replies[at + 1..]].concat())));
    }
}

/// Whether the last request of the case got an answer, all of which is guessed.
pub fn ends_on_made_up_answer(case: &Case, observation: &Observation) -> bool {
    let is_unbound = observation.failure().is_some_and(|it| it.category == Category::Unbound);
    last_answered(case, observation).is_some_and(|call| case.reply(call).is_success() || !is_unbound)
}

/// What is left of a judgement, given that a stand-in took part.
pub(crate) fn temper(case: &Case, observation: &Observation, judgement: Judgement) -> Judgement {
    if observation.outside.is_empty() {
        return judgement;
    }
    let (is_made_up, failure) = (ends_on_made_up_answer(case, observation), observation.failure());
    let mut breach = match judgement {
        Judgement::Breach(breach) => breach,
        Judgement::Expected(_)
            if is_made_up && failure.is_some_and(|it| !matches!(it.origin, Origin::Raise | Origin::Outside)) =>
        {
            return Judgement::Noise;
        }
        other => return other,
    };
    match (breach.cause.oracle, failure) {
        (Oracle::Property | Oracle::Invariant, _) => {}
        // A service need not answer twice alike, or as the docs show, or the same for ever.
        (Oracle::Crash | Oracle::ReturnType, _) if !is_made_up && case.derivation().is_none() => {}
        (Oracle::Crash, Some(failure)) if case.derivation().is_none() => {
            let is_refusal = last_answered(case, observation).is_some_and(|call| !case.reply(call).is_success());
            let is_misshapen = match failure.category {
                Category::Lookup => !failure.message.contains(' ') && !is_refusal,
                Category::Type => !is_refusal || !mentions_null(&failure.message),
                Category::Value => true,
                _ => failure.origin == Origin::Dependency,
            };
            // That teaches the search.
            if is_misshapen {
                return Judgement::Noise;
            }
            // Or shrinking could turn a mishandled failure into this.
            breach.cause.statement += MADE_UP;
        }
        _ => return Judgement::Noise,
    }
    Judgement::Breach(breach)
}

/// Whether an error is about the lack of a value, in any runtime's words.
pub fn mentions_null(message: &str) -> bool {
    message.split(|it: char| !it.is_alphabetic()).any(|it| ["NoneType", "null", "undefined", "nil"].contains(&it))
}
