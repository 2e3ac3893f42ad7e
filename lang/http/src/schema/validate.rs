//! Whether requests and responses are as their schemas say.

use std::sync::OnceLock;

use ecg_evidence::{Misfit, Response, Step, Value};
use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{Draft, ValidationError, Validator};
use serde_json::{Value as Json, json};

use super::operation::Operation;
use super::value::{items, json_of, key_of, token};
use super::{essence, is_json, shape};

/// Compiled when first used.
pub struct Schema {
    pub json: Json,
    validator: OnceLock<Option<Validator>>,
}

impl Schema {
    pub fn new(json: Json) -> Self {
        Self { json, validator: OnceLock::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.json.as_object().is_none_or(serde_json::Map::is_empty)
    }

    fn validator(&self) -> Option<&Validator> {
        let options = || jsonschema::options().with_draft(Draft::Draft202012).should_validate_formats(false);
        self.validator.get_or_init(|| options().build(&self.json).ok()).as_ref()
    }

    /// A parameter is sent as text, so that 7 and "7" are the same.
    fn allows(&self, value: &Value, is_text: bool) -> bool {
        let Some(validator) = self.validator() else { return true };
        let json = json_of(value);
        let as_read = || match &json {
            Json::String(text) => serde_json::from_str(text).unwrap_or_else(|_| json.clone()),
            Json::Number(_) | Json::Bool(_) => json.to_string().into(),
            other => other.clone(),
        };
        if validator.is_valid(&json) || is_text && validator.is_valid(&as_read()) {
            return true;
        }
        let mut picks = Vec::new();
        find_picks(value, "", &mut picks);
        !picks.is_empty() && validator.iter_errors(&json).all(|error| is_excused(&error, &picks))
    }

    fn misfit(&self, body: &Json) -> Option<Misfit> {
        let validator = self.validator().filter(|it| !it.is_valid(body))?;
        validator.iter_errors(body).find_map(|error| self.part(&error, body))
    }

    /// One keyword that can be checked by itself.
    fn part(&self, error: &ValidationError, body: &Json) -> Option<Misfit> {
        let (at, mut pointer) = (error.instance_path().as_str(), starred(error.instance_path().as_str(), body));
        let stated = || self.json.pointer(error.schema_path().as_str()).cloned();
        let (keyword, value) = match error.kind() {
            Kind::Required { property } => ("required", json!([property])),
            Kind::AdditionalProperties { unexpected } => {
                pointer = format!("{pointer}/{}", token(unexpected.first()?));
                ("not", json!({}))
            }
            Kind::FalseSchema => return None,
            Kind::AnyOf { context } => {
                let is_other_type =
                    |it: &ValidationError| matches!(it.kind(), Kind::Type { .. }) && it.instance_path().as_str() == at;
                let near: Vec<_> = context.iter().filter(|branch| !branch.iter().any(is_other_type)).collect();
                let branches = stated()?;
                let types = items(&branches).iter().flat_map(|it| match shape::merged(it)["type"].take() {
                    Json::Array(all) => all,
                    one => vec![one],
                });
                let mut types: Vec<_> = types.filter_map(|it| it.as_str().map(str::to_owned)).collect();
                types.sort_unstable();
                types.dedup();
                match near[..] {
                    [] => ("type", types.into()),
                    // Unlike other keywords, `enum` would also refuse what the other branches allow.
                    [only]
                        if !only
                            .iter()
                            .any(|it| it.kind().keyword() == "enum" && it.instance_path().as_str() == at) =>
                    {
                        return self.part(only.first()?, body);
                    }
                    _ => ("anyOf", branches),
                }
            }
            other => (other.keyword(), stated()?),
        };
        Some(Misfit::Body { pointer, keyword: keyword.to_owned(), value: value.to_string() })
    }
}

fn find_picks(value: &Value, at: &str, into: &mut Vec<String>) {
    match value {
        Value::Make(_) => into.push(at.to_owned()),
        Value::Map(pairs) => {
            pairs.iter().for_each(|(key, it)| find_picks(it, &format!("{at}/{}", token(&key_of(key))), into))
        }
        _ => value.children().iter().enumerate().for_each(|(index, it)| find_picks(it, &format!("{at}/{index}"), into)),
    }
}

fn is_excused(error: &ValidationError, picks: &[String]) -> bool {
    picks.iter().any(|it| it == error.instance_path().as_str())
        || matches!(error.kind(), Kind::AnyOf { context }
            if context.iter().any(|branch| branch.iter().all(|it| is_excused(it, picks))))
}

/// With `*` for each place in a list.
fn starred(pointer: &str, body: &Json) -> String {
    let (mut walked, mut starred) = (String::new(), String::new());
    for step in pointer.split('/').skip(1) {
        starred.push('/');
        starred.push_str(if body.pointer(&walked).is_some_and(Json::is_array) { "*" } else { step });
        walked = format!("{walked}/{step}");
    }
    starred
}

fn covers(documented: &str, actual: &str) -> bool {
    let documented = essence(documented);
    documented == actual || documented == "*/*" || documented.strip_suffix('*').is_some_and(|it| actual.starts_with(it))
}

impl Operation {
    pub fn allows(&self, request: &Step) -> bool {
        self.inputs.iter().all(|input| match request.arguments.iter().find(|it| it.name == Some(input.name)) {
            Some(given) => {
                let is_text = input.name != "body" || self.route.media_type.as_deref().is_some_and(|it| !is_json(it));
                input.schema.allows(&given.value, is_text)
            }
            None => !input.required,
        })
    }

    pub fn misfit(&self, method: &str, response: &Response) -> Option<Misfit> {
        // A server error has an oracle of its own.
        if response.is_astray || self.answers.is_empty() || !(200..500).contains(&response.status) {
            return None;
        }
        let (exact, class) = (response.status.to_string(), format!("{}XX", response.status / 100));
        let answer = |status: &str| self.answers.iter().find(|it| it.0 == status);
        let Some((status, bodies)) = answer(&exact).or_else(|| answer(&class)).or_else(|| answer("default")) else {
            return Some(Misfit::Status(self.endpoint.statuses.clone()));
        };
        let is_bodiless = method == "HEAD" || matches!(response.status, 204 | 205 | 300..400);
        if bodies.is_empty() || is_bodiless || response.text.is_empty() && *status == "default" {
            return None;
        }
        let media_type = response.headers.iter().find(|(name, _)| name == "content-type").map(|it| essence(&it.1));
        let media_type = media_type.unwrap_or_default();
        let exact = bodies.iter().find(|it| essence(&it.0) == media_type);
        let Some((_, schema)) = exact.or_else(|| bodies.iter().find(|it| covers(&it.0, &media_type))) else {
            let is_promised = !response.text.is_empty() || bodies.iter().any(|it| !it.1.is_empty());
            return is_promised.then(|| Misfit::ContentType(bodies.iter().map(|it| essence(&it.0)).collect()));
        };
        if response.is_cut || !is_json(&media_type) || schema.is_empty() {
            return None;
        }
        match serde_json::from_str(response.text.trim_start_matches('\u{feff}')) {
            Ok(body) => schema.misfit(&body),
            Err(error) => {
                // These are limits of the parser, not faults of the body.
                let limits = ["recursion limit", "out of range", "surrogate", "hex escape"];
                (!limits.iter().any(|it| error.to_string().contains(it))).then_some(Misfit::NotJson)
            }
        }
    }
}
