//! The shape of the values that a schema allows.

use ecg_evidence::{Field, Real, Shape};
use serde_json::{Value as Json, json};

use super::value::{fields, items, value_of};

const DATE: &str = "20[0-3][0-9]-(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])";
const TIME: &str = "([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]Z";
/// Longer text is left to the search for boundaries.
const LONGEST: u64 = 256;

pub fn of(schema: &Json) -> Shape {
    let schema = &merged(schema);
    if let Some(choices) = schema["enum"].as_array() {
        return Shape::OneOf(choices.iter().map(value_of).collect());
    }
    if let Some(branches) = schema["anyOf"].as_array() {
        let mut common = schema.clone();
        common.as_object_mut().map(|it| it.remove("anyOf"));
        let branch = |it: &Json| if it["type"] == "null" { Shape::Null } else { of(&json!({ "allOf": [it, common] })) };
        return Shape::union(branches.iter().map(branch));
    }
    let has = |keys: &[&str]| keys.iter().any(|key| schema.get(key).is_some());
    match &schema["type"] {
        Json::String(name) => typed(name, schema),
        Json::Array(names) => Shape::union(names.iter().filter_map(Json::as_str).map(|name| typed(name, schema))),
        _ if has(&["properties", "additionalProperties", "required"]) => typed("object", schema),
        _ if has(&["items", "prefixItems"]) => typed("array", schema),
        _ if has(&["pattern", "minLength", "maxLength"]) => typed("string", schema),
        _ if has(&["minimum", "maximum"]) => typed("number", schema),
        _ => {
            let plain = [Shape::Text, Shape::INT, Shape::Bool, Shape::Null];
            Shape::union(plain.into_iter().chain([Shape::list(Shape::Text), Shape::map(Shape::Text, Shape::Text)]))
        }
    }
}

/// A field's example may be the only value that the service knows.
fn with_examples(schema: &Json) -> Shape {
    let given: Vec<_> = examples(schema).iter().filter(|it| it.is_string() || it.is_number()).map(value_of).collect();
    Shape::union([of(schema)].into_iter().chain((!given.is_empty()).then_some(Shape::OneOf(given))))
}

/// With the parts of its `allOf` as one.
pub fn merged(schema: &Json) -> Json {
    let mut whole = schema.as_object().cloned().unwrap_or_default();
    let parts = whole.remove("allOf").unwrap_or_default();
    for part in items(&parts).iter().map(merged) {
        for (key, value) in fields(&part) {
            match (key.as_str(), whole.get_mut(key)) {
                ("required", Some(Json::Array(names))) => names.extend_from_slice(items(value)),
                ("properties", Some(Json::Object(known))) => {
                    for (name, more) in fields(value) {
                        let both = known.get(name).map_or_else(|| more.clone(), |it| json!({ "allOf": [more, it] }));
                        known.insert(name.clone(), both);
                    }
                }
                (_, None) => _ = whole.insert(key.clone(), value.clone()),
                _ => {}
            }
        }
    }
    whole.into()
}

fn typed(name: &str, schema: &Json) -> Shape {
    let bound = |key: &str| schema[key].as_f64();
    match name {
        "null" => Shape::Null,
        "boolean" => Shape::Bool,
        "integer" => {
            let narrow = |limit: i32| (schema["format"] == "int32").then_some(i64::from(limit));
            let min = bound("exclusiveMinimum").map(|it| it.floor() + 1.0).or(bound("minimum").map(f64::ceil));
            let max = bound("exclusiveMaximum").map(|it| it.ceil() - 1.0).or(bound("maximum").map(f64::floor));
            let min = min.map(|it| it as i64).or(narrow(i32::MIN));
            let max = max.map(|it| it as i64).or(narrow(i32::MAX));
            Shape::Int { min, max: max.map(|max| max.max(min.unwrap_or(max))) }
        }
        "number" => {
            let min = bound("exclusiveMinimum").map(f64::next_up).or(bound("minimum"));
            let max = bound("exclusiveMaximum").map(f64::next_down).or(bound("maximum"));
            Shape::Float { min: min.map(Real), max: max.map(|max| Real(max.max(min.unwrap_or(max)))) }
        }
        "array" => match (schema["prefixItems"].as_array(), schema["minItems"].as_u64()) {
            (Some(all), _) => Shape::Tuple(all.iter().map(of).collect()),
            (None, Some(least @ 2..=8)) => Shape::Tuple(vec![of(&schema["items"]); least as usize]),
            _ => Shape::list(of(&schema["items"])),
        },
        "object" => {
            let required = items(&schema["required"]);
            let undescribed =
                required.iter().filter_map(Json::as_str).filter(|it| schema["properties"].get(it).is_none());
            let described = fields(&schema["properties"]).map(|(name, it)| (name.as_str(), it));
            let field = |(name, it): (&str, &Json)| Field {
                name: name.into(),
                shape: with_examples(it),
                required: required.iter().any(|it| it == name),
                is_atom: false,
            };
            let all: Vec<_> = described.chain(undescribed.map(|name| (name, &Json::Null))).map(field).collect();
            match &schema["additionalProperties"] {
                others if all.is_empty() && *others != false => Shape::map(Shape::Text, of(others)),
                _ => Shape::Record(all),
            }
        }
        _ => text(schema),
    }
}

fn text(schema: &Json) -> Shape {
    if let Some(pattern) = schema["pattern"].as_str() {
        return Shape::Pattern(ascii(pattern));
    }
    // Hosts are reserved ones, since a guard sends these values outside the sandbox.
    let pattern = match schema["format"].as_str().unwrap_or_default() {
        "date" => DATE.to_owned(),
        "time" => TIME.to_owned(),
        "date-time" => format!("{DATE}T{TIME}"),
        "uuid" | "uuid4" => "[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}".to_owned(),
        "email" | "idn-email" => r"[a-z]{1,10}@example\.com".to_owned(),
        "uri" | "url" | "iri" => r"https://example\.com/[a-z]{0,8}".to_owned(),
        "hostname" => r"[a-z]{1,8}\.example\.com".to_owned(),
        "ipv4" => r"192\.0\.2\.[1-9][0-9]?".to_owned(),
        "ipv6" => "2001:db8::[0-9a-f]{1,4}".to_owned(),
        "byte" => "([A-Za-z0-9+/]{4}){0,8}".to_owned(),
        "duration" => "P[1-9][0-9]?D".to_owned(),
        _ => match (schema["minLength"].as_u64().unwrap_or(0), schema["maxLength"].as_u64()) {
            (0 | 1, None | Some(LONGEST..)) | (LONGEST.., _) => return Shape::Text,
            (least, most) => format!("[ -~]{{{least},{}}}", most.unwrap_or(least + 24).clamp(least, LONGEST)),
        },
    };
    Shape::Pattern(format!("^{pattern}$"))
}

/// In a schema's patterns, digits and words are those of ASCII.
pub fn ascii(pattern: &str) -> String {
    let parts = pattern.split(r"\\").map(|it| it.replace(r"\d", "[0-9]").replace(r"\w", "[0-9A-Za-z_]"));
    parts.collect::<Vec<_>>().join(r"\\")
}

/// Its own examples and default, or else an object made of those of its fields.
pub fn examples(schema: &Json) -> Vec<Json> {
    let schema = merged(schema);
    let mut all: Vec<_> = items(&schema["examples"]).iter().chain(schema.get("default")).cloned().collect();
    all.extend(items(&schema["anyOf"]).iter().flat_map(examples));
    let field = |(name, it): (&String, &Json)| Some((name.clone(), examples(it).into_iter().next()?));
    let object: serde_json::Map<_, _> = fields(&schema["properties"]).filter_map(field).collect();
    let is_whole = items(&schema["required"]).iter().filter_map(Json::as_str).all(|name| object.contains_key(name));
    if all.is_empty() && is_whole && !object.is_empty() {
        all.push(object.into());
    }
    all
}

/// The plain values that it gives as examples, at any depth.
pub fn constants(schema: &Json, into: &mut Vec<Json>) {
    let own = items(&schema["examples"]).iter().chain(schema.get("default"));
    into.extend(own.filter(|it| it.is_string() || it.is_number()).cloned());
    let inner = fields(&schema["properties"]).map(|(_, it)| it).chain(schema.get("items"));
    inner.chain(items(&schema["allOf"])).chain(items(&schema["anyOf"])).for_each(|it| constants(it, into));
}
