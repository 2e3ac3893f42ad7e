//! A schema's file: its references, and its dialects of JSON Schema as one.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value as Json, json};

use super::value::{fields, items};

/// Where the project's other files that a document refers to are put.
const FILES: &str = "x-ecg-files";
const MOST_NODES: usize = 1500;
const MOST_LINKS: usize = 32;
const COUNTS: [&str; 6] = ["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"];

pub struct Document(pub Json);

#[derive(Clone, Copy, PartialEq)]
pub enum Direction {
    Request,
    Response,
}

/// JSON or YAML.
pub fn parse(text: &str) -> Result<Json, String> {
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str(text).or_else(|as_json| {
        let options = serde_saphyr::options! {
            strict_booleans: true,
            duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
            with_snippet: false,
            // As deep as JSON may be, and room for the most that a file within the size limit holds.
            budget: serde_saphyr::budget! { max_depth: 128, max_nodes: 4_000_000, max_events: 8_000_000 },
        };
        let is_json = text.trim_start().starts_with('{');
        serde_saphyr::from_str_with_options(text, options)
            .map_err(|as_yaml| if is_json { as_json.to_string() } else { as_yaml.to_string() })
    })
}

/// A path without `.` and `..`. `None` if it leaves the project.
pub fn inside(path: &Path) -> Option<PathBuf> {
    let mut inside = PathBuf::new();
    for part in path.components() {
        match part {
            Component::Normal(name) => inside.push(name),
            Component::CurDir => {}
            Component::ParentDir if inside.pop() => {}
            _ => return None,
        }
    }
    Some(inside)
}

impl Document {
    /// With the files of the project that it refers to.
    pub fn bundled(root: Json, path: &Path, read: &dyn Fn(&Path) -> Option<String>) -> Self {
        let (mut paths, mut files) = (vec![path.to_owned()], vec![root]);
        let mut at = 0;
        while at < files.len() {
            let (mut file, folder) = (files[at].take(), paths[at].with_file_name(""));
            each_reference(&mut file, &mut |reference| {
                let (name, pointer) = reference.split_once('#').unwrap_or((reference.as_str(), ""));
                let place = if name.is_empty() {
                    Some(at)
                } else {
                    inside(&folder.join(name)).and_then(|path| {
                        paths.iter().position(|it| *it == path).or_else(|| {
                            files.push(parse(&read(&path)?).ok()?);
                            paths.push(path);
                            Some(files.len() - 1)
                        })
                    })
                };
                match place {
                    Some(0) => *reference = format!("#{pointer}"),
                    Some(place) => *reference = format!("#/{FILES}/{place}{pointer}"),
                    None => {}
                }
            });
            files[at] = file;
            at += 1;
        }
        let mut root = files[0].take();
        if let Some(root) = root.as_object_mut() {
            root.insert(FILES.into(), files.into());
        }
        Self(root)
    }

    /// What a node stands for, after any references.
    pub fn resolve<'a>(&'a self, start: &'a Json) -> Result<&'a Json, String> {
        let mut node = start;
        for _ in 0..MOST_LINKS {
            let Some(reference) = node["$ref"].as_str() else { return Ok(node) };
            let Some(pointer) = reference.strip_prefix('#') else {
                return Err(match reference.contains("//") {
                    true => format!("its schema refers to `{reference}`, and ecg fetches no remote `$ref`"),
                    false => format!("its schema refers to `{reference}`, which is no JSON or YAML in the project"),
                });
            };
            let found = self.0.pointer(&percent_decode_str(pointer).decode_utf8_lossy());
            node = found.ok_or_else(|| format!("its schema refers to `{reference}`, which is not there"))?;
        }
        Err(format!("its schema refers to {}, which leads only to itself", start["$ref"].to_string().replace('"', "`")))
    }

    /// A schema in draft 2020-12 with no reference. What recurs, lies too deep or makes no sense allows anything.
    pub fn schema(&self, schema: &Json, direction: Direction) -> Result<Json, String> {
        for deepest in [8, 5, 3, 2, 1] {
            let mut inliner = Inliner { document: self, direction, deepest, within: Vec::new(), nodes: 0 };
            let inlined = inliner.inline(schema)?;
            if inliner.nodes <= MOST_NODES || deepest == 1 {
                return Ok(inlined);
            }
        }
        Ok(json!({}))
    }
}

fn each_reference(json: &mut Json, visit: &mut dyn FnMut(&mut String)) {
    match json {
        Json::Array(items) => items.iter_mut().for_each(|it| each_reference(it, visit)),
        Json::Object(fields) => fields.iter_mut().for_each(|(key, it)| match it {
            Json::String(reference) if key == "$ref" => visit(reference),
            _ => each_reference(it, visit),
        }),
        _ => {}
    }
}

struct Inliner<'a> {
    document: &'a Document,
    direction: Direction,
    deepest: usize,
    within: Vec<&'a str>,
    nodes: usize,
}

impl<'a> Inliner<'a> {
    fn inline(&mut self, schema: &'a Json) -> Result<Json, String> {
        self.nodes += 1;
        let is_nullable = schema["nullable"] == true || schema["x-nullable"] == true;
        let mut inlined = match schema["$ref"].as_str() {
            Some(reference) => {
                let target = self.document.resolve(schema)?;
                let is_cut = self.within.iter().filter(|it| **it == reference).count() > 1
                    || self.within.len() >= self.deepest
                    || self.nodes > MOST_NODES;
                if is_cut {
                    return Ok(json!({}));
                }
                self.within.push(reference);
                let inlined = self.inline(target)?;
                self.within.pop();
                inlined
            }
            None => self.keywords(schema)?.into(),
        };
        if is_nullable {
            inlined = json!({ "anyOf": [inlined, { "type": "null" }] });
        }
        Ok(inlined)
    }

    fn all(&mut self, schemas: &'a Json) -> Result<Json, String> {
        items(schemas).iter().map(|it| self.inline(it)).collect()
    }

    fn keywords(&mut self, schema: &'a Json) -> Result<Map<String, Json>, String> {
        let mut kept = Map::new();
        let one_way = if self.direction == Direction::Request { "readOnly" } else { "writeOnly" };
        let document = self.document;
        let is_absent = |it: &Json| it[one_way] == true || document.resolve(it).is_ok_and(|it| it[one_way] == true);
        for (key, value) in fields(schema) {
            let (key, value) = match (key.as_str(), value) {
                ("type", _) => {
                    let named = if value.is_array() { items(value) } else { std::slice::from_ref(value) };
                    let mut types: Vec<_> = named.iter().filter_map(type_name).collect();
                    types.sort_unstable();
                    types.dedup();
                    if value == "file" {
                        kept.insert("format".into(), "binary".into());
                    }
                    match types[..] {
                        [] => continue,
                        [only] => ("type", only.into()),
                        _ => ("type", types.into()),
                    }
                }
                ("properties", Json::Object(all)) => {
                    let mut properties = Map::new();
                    for (name, it) in all
                        .iter()
                        .filter(|it| self.direction == Direction::Response || !is_absent(it.1))
                        .collect::<Vec<_>>()
                    {
                        properties.insert(name.clone(), self.inline(it)?);
                    }
                    ("properties", properties.into())
                }
                ("required", Json::Array(names)) => {
                    let names = names.iter().filter_map(Json::as_str);
                    let names = names.filter(|name| !is_absent(&schema["properties"][*name]));
                    ("required", names.collect::<std::collections::BTreeSet<_>>().into_iter().collect())
                }
                ("items" | "prefixItems", Json::Array(all)) if !all.is_empty() => ("prefixItems", self.all(value)?),
                ("additionalProperties", _) if schema.get("patternProperties").is_some() => continue,
                (key @ ("items" | "additionalProperties"), Json::Object(_)) => (key, self.inline(value)?),
                ("allOf", Json::Array(all)) if !all.is_empty() => ("allOf", self.all(value)?),
                // Alternatives that overlap are common, and harm no client.
                ("anyOf" | "oneOf", Json::Array(all)) if !all.is_empty() => ("anyOf", self.all(value)?),
                (key @ ("minimum" | "maximum"), Json::Number(_)) => {
                    let exclusive = if key == "minimum" { "exclusiveMinimum" } else { "exclusiveMaximum" };
                    (if schema[exclusive] == true { exclusive } else { key }, value.clone())
                }
                ("multipleOf", _) if value.as_u64().is_some_and(|it| it > 0) => ("multipleOf", value.clone()),
                ("pattern", Json::String(it)) if regex::Regex::new(&super::shape::ascii(it)).is_ok() => {
                    ("pattern", value.clone())
                }
                ("enum", Json::Array(all)) if !all.is_empty() => ("enum", value.clone()),
                ("const", _) => ("enum", json!([value])),
                ("example" | "x-example", _) => ("examples", json!([value])),
                (key @ ("exclusiveMinimum" | "exclusiveMaximum"), Json::Number(_))
                | (key @ ("additionalProperties" | "uniqueItems"), Json::Bool(_))
                | (key @ "format", Json::String(_))
                | (key @ "examples", Json::Array(_))
                | (key @ "default", _) => (key, value.clone()),
                (key, _) if COUNTS.contains(&key) && value.is_u64() => (key, value.clone()),
                _ => continue,
            };
            kept.insert(key.to_owned(), value);
        }
        Ok(kept)
    }
}

/// Generators also write a language's own names for types.
fn type_name(name: &Json) -> Option<&'static str> {
    Some(match if name.is_null() { "null" } else { name.as_str()? } {
        "null" => "null",
        "boolean" | "bool" => "boolean",
        "integer" | "int" => "integer",
        "number" | "float" => "number",
        "string" | "str" | "file" => "string",
        "array" => "array",
        "object" => "object",
        _ => return None,
    })
}
