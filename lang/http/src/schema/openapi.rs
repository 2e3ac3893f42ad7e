//! Operations from OpenAPI 3 and Swagger 2.

use std::collections::BTreeMap;

use ecg_evidence::{Name, Symbol};
use serde_json::{Map, Value as Json, json};

use super::document::{Direction, Document};
use super::operation::{Input, Operation};
use super::validate::Schema;
use super::value::{fields, items, token};
use super::{FORM, JSON, MULTIPART, Style, essence, is_json, shape};

const METHODS: [&str; 8] = ["post", "get", "put", "patch", "delete", "head", "options", "trace"];
/// The client or the identity sets these.
const OWN_HEADERS: [&str; 8] =
    ["accept", "authorization", "connection", "content-length", "content-type", "cookie", "host", "transfer-encoding"];

/// An operation, or why it cannot be used.
type Entry = (Symbol, Result<Operation, String>);

pub fn read(service: &str, document: &Document) -> Result<Vec<Entry>, String> {
    let root = &document.0;
    if root.get("openapi").or(root.get("swagger")).is_none() {
        return Err("it has no `openapi` or `swagger` version".into());
    }
    let (mut all, mut listed) = (Vec::new(), Vec::new());
    for (path, item) in fields(&root["paths"]).filter(|(path, _)| path.starts_with('/')) {
        let symbol = |method: &str| Symbol::new(service, &format!("{} {path}", method.to_uppercase()));
        match document.resolve(item) {
            Ok(item) => listed.extend(METHODS.iter().filter_map(|it| Some((symbol(it), item, item.get(it)?)))),
            Err(why) => all.push((symbol("any"), Err(why))),
        }
    }
    let reader = Reader { document, is_swagger: root.get("swagger").is_some(), listed: &listed };
    all.extend(listed.iter().map(|(symbol, item, written)| (*symbol, reader.operation(*symbol, item, written))));
    Ok(all)
}

struct Reader<'a> {
    document: &'a Document,
    is_swagger: bool,
    /// Each operation with its path's item, as they are written.
    listed: &'a [(Symbol, &'a Json, &'a Json)],
}

impl Reader<'_> {
    fn operation(&self, symbol: Symbol, item: &Json, written: &Json) -> Result<Operation, String> {
        if !written.is_object() {
            return Err("its entry in the schema is not an object".into());
        }
        let inherited =
            |key: &str| written.get(key).or(item.get(key)).or(self.document.0.get(key)).unwrap_or(&Json::Null);
        let mut operation = Operation::default();
        operation.route.prefix = prefix(&self.document.0["basePath"], &inherited("servers")[0]);
        operation.doc =
            ["summary", "description"].map(|key| written[key].as_str().unwrap_or_default()).join("\n").trim().into();
        operation.endpoint.is_secured = inherited("security")
            .as_array()
            .map(|ways| !ways.is_empty() && ways.iter().all(|way| fields(way).next().is_some()));

        let mut parameters = BTreeMap::new();
        for parameter in items(&item["parameters"]).iter().chain(items(&written["parameters"])) {
            let parameter = self.document.resolve(parameter)?;
            if let (Some(place), Some(name)) = (parameter["in"].as_str(), parameter["name"].as_str().or(Some(""))) {
                parameters.insert((place, name), parameter);
            }
        }
        let template = symbol.operation().map_or("", |it| it.1);
        // Those of the path come first, in its order, even if the schema forgot them.
        for name in template.split('{').skip(1).filter_map(|it| Some(it.split_once('}')?.0)) {
            let text = json!({ "schema": { "type": "string" } });
            self.parameter("path", name, parameters.get(&("path", name)).copied().unwrap_or(&text), &mut operation)?;
        }
        for ((place, name), parameter) in &parameters {
            let is_token = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
            let is_header = *place == "header" && is_token && !OWN_HEADERS.contains(&&*name.to_lowercase());
            if !name.is_empty() && (is_header || matches!(*place, "query" | "cookie")) {
                self.parameter(place, name, parameter, &mut operation)?;
            }
        }
        let body = match written.get("requestBody") {
            Some(body) => self.document.resolve(body)?,
            None => &swagger_body(&parameters, inherited("consumes")),
        };
        self.body(body, &mut operation)?;

        for (status, answer) in fields(&written["responses"]).filter(|(status, _)| !status.starts_with("x-")) {
            let status = if status == "default" { status.clone() } else { status.to_uppercase() };
            let answer = self.document.resolve(answer)?;
            operation.answers.push((status.clone(), self.bodies(answer, inherited("produces"))?));
            operation.endpoint.statuses.push(status);
            operation.endpoint.links.extend(fields(&answer["links"]).flat_map(|(_, link)| self.links(link)).flatten());
        }
        Ok(operation)
    }

    fn parameter(&self, place: &str, name: &str, written: &Json, operation: &mut Operation) -> Result<(), String> {
        let encoded = fields(&written["content"]).next();
        let schema = encoded.map(|(_, it)| &it["schema"]).or(written.get("schema")).unwrap_or(written);
        let mut schema = self.document.schema(schema, Direction::Request)?;
        if ["type", "enum", "anyOf", "allOf", "properties", "items"].iter().all(|key| schema.get(key).is_none()) {
            schema["type"] = "string".into();
        }
        let style = match written["style"].as_str().or(written["collectionFormat"].as_str()) {
            _ if encoded.is_some_and(|(media_type, _)| is_json(media_type)) => Some(Style::Json),
            Some("deepObject") => Some(Style::Deep),
            Some("label") => Some(Style::Label),
            Some("matrix") => Some(Style::Matrix),
            _ if written["explode"] == true => None,
            Some("multi") => None,
            Some("spaceDelimited" | "ssv") => Some(Style::Joined(' ')),
            Some("pipeDelimited" | "pipes") => Some(Style::Joined('|')),
            Some("tsv") => Some(Style::Joined('\t')),
            _ if written["explode"] == false || self.is_swagger && schema["type"] == "array" => {
                Some(Style::Joined(','))
            }
            _ => None,
        };
        let argument = format!("{place}:{name}");
        operation.route.styles.extend(style.map(|style| (argument.clone(), style)));
        let input = Input::new(&argument, place == "path" || written["required"] == true, schema);
        operation.inputs.push(self.with_examples(input, written));
        Ok(())
    }

    fn with_examples(&self, mut input: Input, written: &Json) -> Input {
        let named = fields(&written["examples"]).filter_map(|(_, it)| self.document.resolve(it).ok()?.get("value"));
        input.examples.splice(0..0, written.get("example").into_iter().chain(named).cloned());
        input.examples.dedup();
        input
    }

    fn body(&self, body: &Json, operation: &mut Operation) -> Result<(), String> {
        let rank = |it: &str| [essence(it) == JSON, is_json(it), essence(it) == FORM, essence(it) == MULTIPART];
        let Some((media_type, written)) = fields(&body["content"]).max_by_key(|it| rank(it.0)) else { return Ok(()) };
        let mut schema = self.document.schema(&written["schema"], Direction::Request)?;
        let media_type = if media_type.contains('*') { JSON } else { media_type };
        if !rank(media_type).contains(&true) && schema["type"] != "string" {
            schema = json!({ "type": "string" });
        }
        let is_file = |it: &Json| it["format"] == "binary" || it["items"]["format"] == "binary";
        let whole = shape::merged(&schema);
        operation.route.files =
            fields(&whole["properties"]).filter(|it| is_file(it.1)).map(|it| it.0.clone()).collect();
        operation.route.media_type = (media_type != JSON).then(|| media_type.to_owned());
        operation.inputs.push(self.with_examples(Input::new("body", body["required"] == true, schema), written));
        Ok(())
    }

    fn bodies(&self, answer: &Json, produces: &Json) -> Result<Vec<(String, Schema)>, String> {
        let mut written: Vec<_> = fields(&answer["content"]).map(|(name, it)| (name.as_str(), &it["schema"])).collect();
        if let Some(schema) = answer.get("schema") {
            written.extend(items(produces).iter().filter_map(|it| Some((it.as_str()?, schema))));
            if written.is_empty() {
                written.push(("*/*", schema));
            }
        }
        let body = |(name, schema): (&str, &Json)| {
            let schema = self.document.schema(schema, Direction::Response)?;
            Ok((name.to_owned(), Schema::new(if schema["format"] == "binary" { json!({}) } else { schema })))
        };
        written.into_iter().map(body).collect()
    }

    fn links(&self, link: &Json) -> Option<Vec<(String, Symbol, Name)>> {
        let link = self.document.resolve(link).ok()?;
        let reference = link["operationRef"].as_str().map(|it| it.replace("%7B", "{").replace("%7D", "}"));
        let (target, item, written) = self.listed.iter().find(|(symbol, _, written)| match symbol.operation() {
            _ if link["operationId"].is_string() => link["operationId"] == written["operationId"],
            Some((method, path)) => reference == Some(format!("#/paths/{}/{}", token(path), method.to_lowercase())),
            None => false,
        })?;
        let feed = |(name, source): (&String, &Json)| {
            let pointer = source.as_str()?.strip_prefix("$response.body#")?;
            let all = items(&written["parameters"]).iter().chain(items(&item["parameters"]));
            let argument = all.filter_map(|it| self.document.resolve(it).ok()).find_map(|it| {
                let (place, own) = (it["in"].as_str()?, it["name"].as_str()?);
                (own == name || format!("{place}.{own}") == *name).then(|| format!("{place}:{own}"))
            })?;
            Some((pointer.to_owned(), *target, Name::from(argument.as_str())))
        };
        Some(fields(&link["parameters"]).filter_map(feed).collect())
    }
}

/// The path of the server's address. Its host is never used.
fn prefix(base_path: &Json, server: &Json) -> String {
    let mut address = server["url"].as_str().or(base_path.as_str()).unwrap_or_default().to_owned();
    for (name, variable) in fields(&server["variables"]) {
        let default = variable["default"].as_str().map_or_else(|| variable["default"].to_string(), str::to_owned);
        address = address.replace(&format!("{{{name}}}"), &default);
    }
    let path = address.split_once("//").map_or(&*address, |(_, rest)| rest.split_once('/').map_or("", |it| it.1));
    let segments = path.split('/').filter(|it| !matches!(*it, "" | ".") && !it.contains(['{', ':']));
    segments.map(|segment| format!("/{segment}")).collect()
}

/// Swagger's `body` or `formData` parameters, as OpenAPI 3 writes a body.
fn swagger_body(parameters: &BTreeMap<(&str, &str), &Json>, consumes: &Json) -> Json {
    let consumes: Vec<_> = items(consumes).iter().filter_map(Json::as_str).collect();
    let within = |place: &'static str| parameters.iter().filter(move |(key, _)| key.0 == place);
    if let Some((_, body)) = within("body").next() {
        let media_type = consumes.iter().find(|it| is_json(it)).or(consumes.first()).unwrap_or(&JSON);
        return json!({ "required": body["required"], "content": { *media_type: { "schema": body["schema"] } } });
    }
    let properties: Map<_, _> = within("formData").map(|(key, it)| (key.1.to_owned(), (*it).clone())).collect();
    if properties.is_empty() {
        return Json::Null;
    }
    let required: Vec<_> = properties.iter().filter(|it| it.1["required"] == true).map(|it| it.0).collect();
    let is_multipart = properties.values().any(|it| it["type"] == "file") || consumes == [MULTIPART];
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let media_type = if is_multipart { MULTIPART } else { FORM };
    json!({ "required": !required.is_empty(), "content": { media_type: { "schema": schema } } })
}
