//! A case's requests as they are sent, with a token in the place of each pick.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Case, Check, Expectation, Observation, Sending, Symbol, Value};
use serde_json::Value as Json;

use super::dialect::is_reserved;
use super::title::words;
use crate::schema::{JSON, Prepared, Routes};

/// Letters alone, so that no encoding changes it. The pick's number stands between two.
const TOKEN: &str = "EcgPickToken";

pub struct Request {
    /// Its step's place.
    pub at: usize,
    pub operation: Symbol,
    pub prepared: Prepared,
    /// Its body, if that is sent as plain JSON.
    pub json: Option<Json>,
    pub sending: Sending,
}

pub struct Conversation<'a> {
    pub requests: Vec<Request>,
    pub picks: Vec<(usize, &'static str)>,
    pub expectation: Option<&'a Expectation>,
}

pub enum Piece<'a> {
    Text(&'a str),
    Pick(usize, &'static str),
}

pub fn json(value: &Value, picks: &mut Vec<(usize, &'static str)>) -> Json {
    if let Some(pick) = value.as_pick() {
        if !picks.contains(&pick) {
            picks.push(pick);
        }
        return format!("{TOKEN}{}{TOKEN}", picks.iter().position(|it| *it == pick).unwrap_or_default()).into();
    }
    match value {
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Big(number) => serde_json::from_str(&number.0.to_string()).unwrap_or_default(),
        Value::Float(number) => number.0.into(),
        Value::Text(text) => text.as_str().into(),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Value::List(items) | Value::Tuple(items) | Value::Set(items) => {
            items.iter().map(|it| json(it, picks)).collect()
        }
        Value::Map(pairs) => Json::Object(pairs.iter().map(|(key, it)| (plain(key), json(it, picks))).collect()),
        _ => Json::Null,
    }
}

fn plain(key: &Value) -> String {
    if let Value::Text(text) = key { text.clone() } else { json(key, &mut Vec::new()).to_string() }
}

impl<'a> Conversation<'a> {
    pub fn of(case: &'a Case, observation: &Observation, routes: &Routes) -> Self {
        let mut all = Self { requests: Vec::new(), picks: Vec::new(), expectation: None };
        for (at, step) in case.steps.iter().enumerate() {
            let operation = match &step.action {
                Action::Call(operation) => *operation,
                Action::Check(Check::Answers(expectation)) => {
                    all.expectation = Some(expectation);
                    continue;
                }
                _ => continue,
            };
            let named = step.arguments.iter().map(|it| (it.name.map_or("body", |name| name.as_str()), &it.value));
            let arguments: Vec<_> = named.map(|(name, value)| (name, json(value, &mut all.picks))).collect();
            let mut prepared = routes.request_of(operation, &arguments);
            if !routes.operations.contains_key(operation.as_str())
                && let Some(response) = observation.traffic.as_ref().and_then(|it| it.responses.get(at))
            {
                prepared.target.insert_str(0, &prefix(&response.sent, &prepared.target));
            }
            let is_json = prepared.headers.last().is_some_and(|(name, value)| name == "Content-Type" && value == JSON);
            let json = arguments.into_iter().find(|(name, _)| is_json && *name == "body").map(|(_, body)| body);
            let sending = step.twist().sending.clone().unwrap_or_default();
            all.requests.push(Request { at, operation, prepared, json, sending });
        }
        all
    }

    pub fn pieces<'t>(&self, text: &'t str) -> Vec<Piece<'t>> {
        let piece = |(at, part): (usize, &'t str)| {
            let pick = part.parse().ok().filter(|_| at % 2 == 1).and_then(|number: usize| self.picks.get(number));
            pick.map_or(Piece::Text(part), |(step, pointer)| Piece::Pick(*step, pointer))
        };
        text.split(TOKEN).enumerate().filter(|(_, part)| !part.is_empty()).map(piece).collect()
    }

    /// Each request, with those that are sent at the same moment.
    pub fn groups(&self) -> impl Iterator<Item = &[Request]> {
        self.requests.chunk_by(|_, next| next.sending.together)
    }

    /// What a step's response could be called.
    pub fn noun(&self, step: usize) -> String {
        if let Some(Expectation::Holds { variables, .. }) = self.expectation
            && let Some((name, _)) = variables.iter().find(|(_, at)| *at == step)
        {
            return words(name.as_str()).join("_");
        }
        let operation = self.requests.iter().find(|it| it.at == step).and_then(|it| it.operation.operation());
        let (method, path) = operation.unwrap_or_default();
        let last = path.rsplit('/').find(|it| !it.is_empty() && !it.contains('{')).unwrap_or_default();
        let noun = words(last).join("_");
        let is_one = method != "GET" || path.ends_with('}');
        match noun.strip_suffix('s') {
            Some(one) if is_one && !one.ends_with(['s', 'u', 'i', 'e']) => one.to_owned(),
            _ => noun,
        }
    }
}

/// A variable's name that is not yet taken.
pub fn fresh(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let stem = if wanted.starts_with(|it: char| it.is_ascii_alphabetic()) { wanted } else { "response" };
    let mut choices = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}_{number}")));
    choices.find(|it| !is_reserved(it) && taken.insert(it.clone())).unwrap_or_default()
}

/// The segments that were sent before those of the operation's own path.
fn prefix(sent: &str, own: &str) -> String {
    let segments = |target: &'_ str| target.split('?').next().unwrap_or_default().matches('/').count();
    let extra = segments(sent).saturating_sub(segments(own));
    sent.split('/').skip(1).take(extra).map(|segment| format!("/{segment}")).collect()
}
