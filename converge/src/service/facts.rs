//! What a pin or a change asserts of a service. Each fact is `Expect::Equal` about `Subject::Result(step)`.
//!
//! With an empty path it is the status. Any other path leads into the JSON body by `Key(Text)` and `Index`, and ends
//! at a null, a boolean, a number or a text, or in the `Length` of a list. Ids, times and secrets are never facts.

use ecg_evidence::{Access, Expect, Fact, Observation, Response, Subject, Value, alike};
use serde_json::Value as Json;

/// Items of a list that are looked into.
const ITEMS: usize = 3;
const LONGEST_TEXT: usize = 120;
/// The last words of names whose values are made up by the service, or are wording.
const FLEETING: &str = "id ids uuid guid pk key token secret session nonce etag hash at on time timestamp date created \
    updated modified expires expiry uptime elapsed duration took ms pid port host hostname url uri href location version";

pub fn responses(seen: &Observation) -> &[Response] {
    seen.traffic.as_ref().map_or(&[], |it| &it.responses)
}

pub fn step_of(fact: &Fact) -> usize {
    if let Subject::Result(step) = fact.subject { step } else { 0 }
}

/// Each step's status, then its fields. A refusal's body is wording, so only its status counts.
pub fn of(seen: &Observation) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (step, response) in responses(seen).iter().enumerate() {
        let mut add = |path: &[Access], value| {
            facts.push(Fact { subject: Subject::Result(step), path: path.to_vec(), expect: Expect::Equal(value) });
        };
        add(&[], Value::Int(response.status.into()));
        if let Some(body) = body(response).filter(|it| response.succeeded() && (it.is_array() || it.is_object())) {
            collect(&body, &mut Vec::new(), &mut add);
        }
    }
    facts
}

fn body(response: &Response) -> Option<Json> {
    serde_json::from_str(&response.text).ok()
}

fn collect(json: &Json, path: &mut Vec<Access>, add: &mut impl FnMut(&[Access], Value)) {
    match json {
        Json::Object(fields) => {
            for (name, field) in fields.iter().filter(|(name, _)| !is_fleeting(name) && !looks_made_up(name)) {
                path.push(Access::Key(Value::text(name)));
                collect(field, path, add);
                path.pop();
            }
        }
        Json::Array(items) => {
            add(&[&path[..], &[Access::Length]].concat(), Value::Int(items.len() as i64));
            for (at, item) in items.iter().enumerate().take(ITEMS) {
                path.push(Access::Index(at));
                collect(item, path, add);
                path.pop();
            }
        }
        Json::String(text) if text.len() > LONGEST_TEXT || looks_made_up(text) => {}
        Json::Number(number) if number.as_f64().is_some_and(is_moment) => {}
        _ => scalar(json).into_iter().for_each(|value| add(path, value)),
    }
}

fn scalar(json: &Json) -> Option<Value> {
    Some(match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => number.as_i64().map(Value::Int).or(number.as_f64().map(Value::float))?,
        Json::String(text) => Value::text(text),
        Json::Array(_) | Json::Object(_) => return None,
    })
}

fn is_fleeting(name: &str) -> bool {
    let part = name.rsplit(['_', '-', '.']).next().unwrap_or(name);
    let word = &part[part.rfind(char::is_uppercase).unwrap_or(0)..];
    let is_listed = |it: &str| FLEETING.split_whitespace().any(|known| known.eq_ignore_ascii_case(it));
    is_listed(part) || is_listed(word) || part.ends_with("ID")
}

/// Seconds or milliseconds since 1970, in this century.
fn is_moment(number: f64) -> bool {
    [1.0, 1e3].iter().any(|unit| (1e9..4.1e9).contains(&(number / unit)))
}

/// Whether it holds a date, a time, an address or a generated name.
fn looks_made_up(text: &str) -> bool {
    let outline: String = text.chars().map(|it| if it.is_ascii_digit() { '0' } else { it }).collect();
    let is_generated = |word: &str| word.len() >= 8 && word.contains('0');
    ["0000-00", "00/00", "0:00", "://"].iter().any(|it| outline.contains(it))
        || outline.split(|it: char| !it.is_alphanumeric()).any(is_generated)
}

/// What a run shows at the place that a fact is about.
pub fn found(fact: &Fact, seen: &Observation) -> Option<Value> {
    let response = responses(seen).get(step_of(fact))?;
    if fact.path.is_empty() {
        return Some(Value::Int(response.status.into()));
    }
    let body = body(response)?;
    let mut part = &body;
    for access in &fact.path {
        part = match access {
            Access::Key(Value::Text(name)) => part.get(name)?,
            Access::Index(at) => part.get(at)?,
            _ => return Some(Value::Int(part.as_array()?.len() as i64)),
        };
    }
    scalar(part)
}

pub fn holds(fact: &Fact, seen: &Observation) -> bool {
    let (Expect::Equal(expected), Some(found)) = (&fact.expect, found(fact, seen)) else { return false };
    matches!(expected, Value::Bool(_)) == matches!(found, Value::Bool(_)) && alike(expected, &found)
}

/// The place that a fact is about, with `*` for any item.
pub fn place(fact: &Fact) -> String {
    let part = |access: &Access| match access {
        Access::Key(Value::Text(name)) => format!("/{name}"),
        Access::Index(_) => "/*".to_owned(),
        _ => String::new(),
    };
    let pointer: String = fact.path.iter().map(part).collect();
    match fact.path.last() {
        None => "the status".to_owned(),
        Some(Access::Length) if pointer.is_empty() => "the length".to_owned(),
        Some(Access::Length) => format!("the length of {pointer}"),
        Some(_) => pointer,
    }
}

/// What a run does at that place, as a phrase such as `answers 404`.
pub fn phrase(fact: &Fact, seen: &Observation) -> String {
    let value = match found(fact, seen) {
        None => return format!("answers without {}", place(fact)),
        Some(Value::Int(number)) => number.to_string(),
        Some(Value::Float(real)) => real.0.to_string(),
        Some(Value::Bool(flag)) => flag.to_string(),
        Some(Value::Text(text)) => Json::from(text).to_string(),
        Some(_) => "null".to_owned(),
    };
    if fact.path.is_empty() { format!("answers {value}") } else { format!("answers {value} for {}", place(fact)) }
}
