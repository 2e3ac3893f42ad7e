//! Looking into responses.

use ecg_evidence::{Observation, Response, Step, Value};
use serde_json::Value as Json;

use super::requests::{mentions, slots};

pub fn responses(observation: &Observation) -> &[Response] {
    observation.traffic.as_ref().map_or(&[], |it| &it.responses)
}

/// `None` if it was never sent.
pub fn status(observation: &Observation, at: usize) -> Option<u16> {
    responses(observation).get(at).map(|it| it.status)
}

pub fn succeeded(observation: &Observation, at: usize) -> bool {
    responses(observation).get(at).is_some_and(|it| it.succeeded() && !it.is_astray)
}

pub fn all_succeeded(observation: &Observation, count: usize) -> bool {
    (0..count).all(|at| succeeded(observation, at))
}

/// Null if it is not JSON.
pub fn body(observation: &Observation, at: usize) -> Json {
    responses(observation).get(at).and_then(|it| serde_json::from_str(&it.text).ok()).unwrap_or_default()
}

pub fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Every object in a body with its pointer, the outermost first.
pub fn objects(body: &Json) -> Vec<(String, &serde_json::Map<String, Json>)> {
    let mut open = std::collections::VecDeque::from([(String::new(), body)]);
    let mut found = Vec::new();
    while let Some((pointer, part)) = open.pop_front() {
        match part {
            Json::Array(items) => open.extend(items.iter().enumerate().map(|(at, it)| (format!("{pointer}/{at}"), it))),
            Json::Object(fields) => {
                open.extend(fields.iter().map(|(key, it)| (child(&pointer, key), it)));
                found.push((pointer, fields));
            }
            _ => {}
        }
    }
    found
}

/// Where two bodies differ. Lists of different lengths differ as a whole.
pub fn differences(first: &Json, second: &Json) -> Vec<String> {
    fn compare(pointer: String, first: &Json, second: &Json, found: &mut Vec<String>) {
        match (first, second) {
            _ if first == second => {}
            (Json::Array(a), Json::Array(b)) if a.len() == b.len() => {
                a.iter().zip(b).enumerate().for_each(|(at, (a, b))| compare(format!("{pointer}/{at}"), a, b, found));
            }
            (Json::Object(a), Json::Object(b)) => {
                for key in a.keys().chain(b.keys().filter(|key| !a.contains_key(*key))) {
                    compare(child(&pointer, key), &first[key], &second[key], found);
                }
            }
            _ => found.push(pointer),
        }
    }
    let mut found = Vec::new();
    compare(String::new(), first, second, &mut found);
    found
}

/// Whether a field or a path records that requests came, which even a harmless request may change.
pub fn is_bookkeeping(name: &str) -> bool {
    const TIMES: &[&str] = &["at", "time", "timestamp", "ts", "date", "updated", "modified", "expire", "ttl", "uptime"];
    const VERSIONS: &[&str] = &["version", "revision", "rev", "etag", "seq", "sequence", "generation", "history"];
    const LOGS: &[&str] =
        &["log", "audit", "metric", "attempt", "delivery", "deliveries", "duplicate", "request", "hit"];
    [TIMES, VERSIONS, LOGS].iter().any(|words| mentions(name, words))
}

/// Whether two responses succeeded and show the same, but for bookkeeping.
pub fn show_the_same(observation: &Observation, first: usize, second: usize) -> bool {
    if !succeeded(observation, first) || !succeeded(observation, second) {
        return false;
    }
    match (body(observation, first), body(observation, second)) {
        (Json::Null, _) => responses(observation)[first].text == responses(observation)[second].text,
        (first, second) => differences(&first, &second).iter().all(|it| is_bookkeeping(it)),
    }
}

/// The request with the ids that its picks stood for, so that it can be sent by itself.
pub fn resolved(step: &Step, observation: &Observation) -> Step {
    let mut step = step.clone();
    for (_, value) in slots(&mut step) {
        let Some((from, pointer)) = value.as_pick() else { continue };
        *value = match body(observation, from).pointer(pointer) {
            Some(Json::String(text)) => Value::text(text),
            other => other.and_then(Json::as_i64).map_or(Value::Null, Value::Int),
        };
    }
    step
}
