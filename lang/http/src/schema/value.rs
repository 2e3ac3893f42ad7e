//! Between JSON and the values of a case.

use ecg_evidence::{Real, Value};
use serde_json::Value as Json;

pub fn value_of(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(it) => Value::Bool(*it),
        Json::Number(it) => it.as_i64().map_or_else(|| Value::float(it.as_f64().unwrap_or_default()), Value::Int),
        Json::String(it) => Value::text(it),
        Json::Array(items) => Value::List(items.iter().map(value_of).collect()),
        Json::Object(fields) => Value::Map(fields.iter().map(|(key, it)| (Value::text(key), value_of(it))).collect()),
    }
}

/// What JSON cannot say, such as a pick, is null.
pub fn json_of(value: &Value) -> Json {
    match value {
        Value::Bool(it) => Json::from(*it),
        Value::Int(it) => Json::from(*it),
        Value::Big(it) => serde_json::from_str(&it.0.to_string()).unwrap_or_default(),
        Value::Float(Real(it)) => Json::from(*it),
        Value::Text(it) => Json::from(it.as_str()),
        Value::Bytes(it) => Json::from(String::from_utf8_lossy(it)),
        Value::List(items) | Value::Tuple(items) | Value::Set(items) => items.iter().map(json_of).collect(),
        Value::Map(pairs) => pairs.iter().map(|(key, it)| (key_of(key), json_of(it))).collect(),
        _ => Json::Null,
    }
}

pub(super) fn key_of(key: &Value) -> String {
    if let Value::Text(text) = key { text.clone() } else { json_of(key).to_string() }
}

/// One step of a JSON pointer.
pub(super) fn token(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

pub(super) fn items(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn fields(json: &Json) -> impl Iterator<Item = (&String, &Json)> {
    json.as_object().into_iter().flatten()
}
