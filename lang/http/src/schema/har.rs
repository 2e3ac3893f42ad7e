//! Operations and examples from a HAR recording.

use std::collections::BTreeMap;

use ecg_evidence::{Name, Symbol};
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};

use super::operation::{Input, Operation};
use super::secrets::{STAND_IN, Secrets, is_secret};
use super::value::{fields, items, token};
use super::{FORM, JSON, MULTIPART, Routes, bind, essence, is_json};

const ASSETS: [&str; 6] = ["image/", "font/", "video/", "audio/", "text/css", "javascript"];

/// One request, without its credentials.
pub struct Recorded {
    pub operation: Symbol,
    pub arguments: Vec<(Name, Json)>,
    pub media_type: Option<String>,
    /// The earlier operation whose answer held an argument, the pointer there, and that argument.
    pub fed: Vec<(Symbol, String, Name)>,
}

/// The requests to the host that was called most. Those that `routes` knows take its operations.
pub fn read(service: &str, recording: &Json, routes: &Routes) -> Result<Vec<Recorded>, String> {
    let entries = recording["log"]["entries"].as_array().ok_or("it has no `log.entries`")?;
    let mut secrets = Secrets::default();
    for entry in entries {
        secrets.learn(&entry["request"], &body(&entry["request"]["postData"]));
        secrets.learn(&entry["response"], &body(&entry["response"]["content"]));
    }
    let is_asset = |entry: &Json| {
        let media_type = entry["response"]["content"]["mimeType"].as_str().unwrap_or_default();
        ASSETS.iter().any(|it| media_type.contains(it))
    };
    let calls = entries.iter().filter(|it| !is_asset(it) && it["request"]["method"] != "OPTIONS");
    let calls: Vec<_> = calls.filter_map(|entry| Some((address(entry["request"]["url"].as_str()?)?, entry))).collect();
    let mut counts = BTreeMap::<_, usize>::new();
    calls.iter().for_each(|((host, _), _)| *counts.entry(*host).or_default() += 1);
    let main = counts.into_iter().max_by_key(|it| it.1).ok_or("it holds no request")?.0;

    let (mut all, mut answered) = (Vec::new(), BTreeMap::new());
    for ((_, target), entry) in calls.into_iter().filter(|((host, _), _)| *host == main) {
        let Some(mut recorded) = request(service, target, &entry["request"], routes, &secrets) else { continue };
        for (name, value) in recorded.arguments.iter().filter(|(name, _)| name.starts_with("path:")) {
            recorded.fed.extend(answered.get(&value.to_string()).cloned().map(|(from, at)| (from, at, *name)));
        }
        let answer = body(&entry["response"]["content"]);
        for (name, value) in fields(&answer).filter(|(name, _)| name.to_lowercase().ends_with("id")) {
            answered.entry(value.to_string()).or_insert((recorded.operation, format!("/{}", token(name))));
        }
        all.push(recorded);
    }
    Ok(all)
}

/// The host, and the path with its query.
fn address(url: &str) -> Option<(&str, &str)> {
    let rest = url.strip_prefix("http")?.split_once("://")?.1.split('#').next()?;
    Some(rest.find('/').map_or((rest, "/"), |at| rest.split_at(at)))
}

/// Only what has fields, since credentials cannot be told in anything else.
fn body(data: &Json) -> Json {
    let (media_type, text) = (data["mimeType"].as_str().unwrap_or(JSON), data["text"].as_str().unwrap_or_default());
    let field = |it: &Json| Some((it["name"].as_str()?.to_owned(), it["value"].as_str().unwrap_or(STAND_IN).into()));
    match essence(media_type).as_str() {
        FORM if !text.is_empty() => form_urlencoded::parse(text.as_bytes()).collect(),
        FORM | MULTIPART => Json::Object(items(&data["params"]).iter().filter_map(field).collect()),
        _ => serde_json::from_str(text).ok().filter(|it: &Json| it.is_object() || it.is_array()).unwrap_or_default(),
    }
}

fn request(service: &str, target: &str, written: &Json, routes: &Routes, secrets: &Secrets) -> Option<Recorded> {
    let method = written["method"].as_str().filter(|it| it.bytes().all(|it| it.is_ascii_alphabetic()))?.to_uppercase();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    // A session's id may follow a semicolon.
    let path = path.split(';').next()?;
    let known = routes.operation_at(service, &method, path);
    let operation = known.unwrap_or_else(|| Symbol::new(service, &format!("{method} {}", template(path, secrets))));
    let prefix = routes.operations.get(operation.as_str()).map_or("", |route| &route.prefix);
    let mut arguments: Vec<(String, Json)> = Vec::new();
    for (name, text) in bind(operation.operation()?.1, path.strip_prefix(prefix)?)? {
        arguments.push((format!("path:{name}"), scalar(&percent_decode_str(text).decode_utf8_lossy())));
    }
    for (name, text) in form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| !secrets.is_in(name)) {
        arguments.push((format!("query:{name}"), scalar(&text)));
    }
    for header in items(&written["headers"]) {
        let name = header["name"].as_str().unwrap_or_default().to_lowercase();
        let is_own = name.starts_with("x-") && !name.starts_with("x-forwarded") || name == "idempotency-key";
        if is_own && !is_secret(&name) {
            arguments.push((format!("header:{name}"), header["value"].clone()));
        }
    }
    arguments.extend(Some(body(&written["postData"])).filter(|it| !it.is_null()).map(|it| ("body".into(), it)));
    let mut seen = std::collections::BTreeSet::new();
    arguments.retain(|(name, _)| seen.insert(name.clone()));
    for (name, value) in &mut arguments {
        let is_named = name.split_once(':').is_some_and(|(_, name)| is_secret(name));
        secrets.replace(value, is_named || value.is_number() && secrets.is_in(&value.to_string()));
    }
    Some(Recorded {
        operation,
        arguments: arguments.into_iter().map(|(name, value)| (name.as_str().into(), value)).collect(),
        media_type: written["postData"]["mimeType"]
            .as_str()
            .filter(|it| !is_json(it))
            .map(essence)
            .filter(|it| it == FORM || it == MULTIPART),
        fed: Vec::new(),
    })
}

fn scalar(text: &str) -> Json {
    text.parse::<i64>().ok().filter(|it| it.to_string() == text).map_or_else(|| text.into(), Json::from)
}

/// Segments that look like ids become parameters, named after the segment before.
fn template(path: &str, secrets: &Secrets) -> String {
    let (mut template, mut before) = (String::new(), "");
    for segment in path.split('/').skip(1) {
        let digits = segment.bytes().filter(u8::is_ascii_digit).count();
        let is_id = digits > 0 && (digits == segment.len() || digits > 2 && segment.len() >= 8) || segment.len() >= 32;
        if is_id || segment.contains(['{', '}', '@']) || secrets.is_in(&percent_decode_str(segment).decode_utf8_lossy())
        {
            let mut name = format!("{}_id", before.trim_end_matches('s')).trim_start_matches('_').to_owned();
            while template.contains(&format!("{{{name}}}")) {
                name.push('_');
            }
            template += &format!("/{{{name}}}");
        } else {
            template += &format!("/{segment}");
            before = segment;
        }
    }
    template
}

/// What the requests to one operation have in common.
pub fn operation(requests: &[&Recorded]) -> Operation {
    let mut operation = Operation { is_recorded: true, ..Operation::default() };
    operation.route.media_type = requests.iter().find_map(|it| it.media_type.clone());
    let arguments = || requests.iter().flat_map(|it| &it.arguments);
    for (name, _) in arguments() {
        if operation.inputs.iter().all(|it| it.name != *name) {
            let values: Vec<_> = arguments().filter(|it| it.0 == *name).map(|it| &it.1).collect();
            operation.inputs.push(Input::new(name, values.len() == requests.len(), schema(&values)));
        }
    }
    operation
}

fn schema(values: &[&Json]) -> Json {
    let name = |value: &&Json| match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(number) if number.is_f64() => "number",
        Json::Number(_) => "integer",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    };
    let types: std::collections::BTreeSet<_> = values.iter().map(name).collect();
    let mut whole = json!({ "type": types });
    let inner: Vec<_> = values.iter().flat_map(|it| items(it)).collect();
    if !inner.is_empty() {
        whole["items"] = schema(&inner);
    }
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    values.iter().flat_map(|it| fields(it)).for_each(|(name, it)| by_name.entry(name.as_str()).or_default().push(it));
    if !by_name.is_empty() {
        whole["required"] = by_name.iter().filter(|it| it.1.len() == values.len()).map(|it| *it.0).collect();
        whole["properties"] = by_name.iter().map(|(name, all)| (*name, schema(all))).collect();
    }
    whole
}
