//! What the search knows of one operation.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

use ecg_evidence::{Case, Observation, Response, Signature, Step, Value};
use rustc_hash::{FxHashSet, FxHasher};
use serde_json::Value as Json;

use super::slots::Slot;
use crate::schedule::Spent;

/// An operation that echoes its request has no end of shapes.
const MOST_SHAPES: usize = 24;
const MOST_MODELS: usize = 3;

#[derive(Clone, Debug, Default)]
pub struct OperationState {
    /// Requests that were aimed at it, without those that prepared for another.
    pub sent: u64,
    /// Whether any was answered with a status from 200 to 399.
    pub succeeded: bool,
    pub statuses: BTreeMap<u16, u64>,
    /// Outside hosts for want of which it failed.
    pub blocked_hosts: BTreeSet<String>,
}

impl OperationState {
    /// Why it counts as blocked, if it does.
    pub fn obstacle(&self) -> Option<String> {
        if self.succeeded {
            return None;
        }
        if let Some(host) = self.blocked_hosts.first() {
            return Some(format!(
                "it calls {host}, which the sandbox blocks: give a canned answer in `outside` in ecg.ron"
            ));
        }
        let Some((status, _)) = self.statuses.iter().max_by_key(|it| it.1) else {
            return Some("the budget ran out before it was answered".to_owned());
        };
        let hint = match status {
            0 => return Some("no request succeeded: most got no answer".to_owned()),
            401 | 403 => ": name a user who may do this in `identities` in ecg.ron",
            404 => ": check the schema's server address, and the seed data",
            429 => ": turn throttling off in the service's `variables` in ecg.ron",
            400 | 422 => ": an example in the schema would give the search a start",
            _ => "",
        };
        Some(format!("no request succeeded, and most got {status}{hint}"))
    }
}

/// A sequence whose requests all succeeded.
pub struct Entry {
    pub run: (Case, Observation),
    /// The lower, the better a start it is for others.
    pub rank: (u32, u64),
}

pub struct Target<'a> {
    pub signature: &'a Signature,
    pub is_wanted: bool,
    pub state: OperationState,
    pub spent: Spent,
    pub turns: u64,
    /// The best sequences, the best first.
    pub models: Vec<Entry>,
    /// Those that gave news.
    pub corpus: Vec<Entry>,
    pub slots: Vec<Slot>,
    pub swept: usize,
    pub drafts: u64,
    /// Whether a request that had succeeded was refused when it came again.
    pub wants_new_names: bool,
    /// Valid requests that were refused since one last succeeded.
    pub refusals: u32,
    pub is_slow: bool,
    /// Cases for its next turn.
    pub batch: usize,
    shapes: FxHashSet<u64>,
}

fn hash_shape(json: &Json, depth: u32, hasher: &mut FxHasher) {
    std::mem::discriminant(json).hash(hasher);
    match json {
        _ if depth > 2 => {}
        Json::Array(items) => items.iter().take(1).for_each(|item| hash_shape(item, depth + 1, hasher)),
        Json::Object(members) => members.iter().for_each(|(key, item)| {
            key.hash(hasher);
            hash_shape(item, depth + 1, hasher);
        }),
        _ => {}
    }
}

/// How much a sequence leans on things that it did not make, which a clean state may lack.
pub fn looseness(case: &Case, responses: &[Response]) -> u32 {
    let in_path = |step: &'_ Step| -> Vec<Value> {
        let arguments = step.arguments.iter().filter(|it| it.name.is_some_and(|name| name.starts_with("path:")));
        arguments.map(|it| it.value.clone()).collect()
    };
    let reads = |at: usize| case.steps[at].signature.and_then(|it| it.operation()).is_some_and(|it| it.0 == "GET");
    let (mut total, mut named) = (0, Vec::new());
    for (step, response) in case.steps.iter().zip(responses) {
        let values = in_path(step);
        let literal = values.iter().filter(|it| it.as_pick().is_none() && !named.contains(*it)).count() as u32;
        let is_put = step.signature.and_then(|it| it.operation()).is_some_and(|it| it.0 == "PUT");
        total += 2 * literal.saturating_sub(u32::from(is_put && response.status == 201));
        total += values.iter().filter_map(Value::as_pick).filter(|it| reads(it.0)).count() as u32;
        named.extend(values);
    }
    total
}

impl<'a> Target<'a> {
    pub fn new(signature: &'a Signature) -> Self {
        Self {
            signature,
            is_wanted: true,
            state: OperationState::default(),
            spent: Spent::default(),
            turns: 0,
            models: Vec::new(),
            corpus: Vec::new(),
            slots: Vec::new(),
            swept: 0,
            drafts: 0,
            wants_new_names: false,
            refusals: 0,
            is_slow: false,
            batch: 1,
            shapes: FxHashSet::default(),
        }
    }

    /// Counts a response, and says whether its status or its shape is new.
    pub fn note(&mut self, response: &Response, body: Option<&Json>) -> bool {
        let count = self.state.statuses.entry(response.status).or_default();
        *count += 1;
        self.state.succeeded |= (200..400).contains(&response.status);
        let mut hasher = FxHasher::default();
        response.status.hash(&mut hasher);
        body.into_iter().for_each(|body| hash_shape(body, 0, &mut hasher));
        let is_new = self.shapes.len() < MOST_SHAPES && self.shapes.insert(hasher.finish());
        is_new || *count == 1 && self.state.statuses.len() < MOST_SHAPES
    }

    pub fn would_model(&self, rank: (u32, u64)) -> bool {
        let is_better = self.models.get(MOST_MODELS - 1).is_none_or(|worst| rank < worst.rank);
        is_better && self.models.iter().all(|it| it.rank != rank && it.rank.0 >= rank.0)
    }

    pub fn add_model(&mut self, entry: Entry) {
        self.models.retain(|it| it.rank.0 <= entry.rank.0);
        self.corpus.retain(|it| it.rank.0 <= entry.rank.0);
        self.models.push(entry);
        self.models.sort_by_key(|it| it.rank);
        self.models.truncate(MOST_MODELS);
    }
}
