//! How a step's arguments become a request, and which operation a path belongs to.

use std::collections::BTreeMap;

use ecg_evidence::Symbol;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`').add(b'#');
const BOUNDARY: &str = "ecg-boundary-7d1f3a";
pub const JSON: &str = "application/json";
pub const FORM: &str = "application/x-www-form-urlencoded";
pub const MULTIPART: &str = "multipart/form-data";

/// The operations of every service. One that is not listed is sent as it is written, with a body of JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Routes {
    /// By `service:METHOD /path/{template}`.
    pub operations: BTreeMap<String, Route>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Route {
    /// The path of the schema's server address, without a last slash.
    pub prefix: String,
    /// That of the request's body. `None` is JSON.
    pub media_type: Option<String>,
    /// By argument, such as `query:tags`, where it is not the usual one.
    pub styles: BTreeMap<String, Style>,
    /// The fields of a multipart body that are files.
    pub files: Vec<String>,
}

/// How a list or an object is written in a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Style {
    /// `a=1&a=2`, as is usual in a query.
    Repeated,
    /// `1,2`, as is usual elsewhere.
    Joined(char),
    /// `a[b]=1`
    Deep,
    /// `.1,2`
    Label,
    /// `;a=1,2`
    Matrix,
    Json,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prepared {
    pub service: String,
    pub method: String,
    /// The path and query, escaped.
    pub target: String,
    /// With the content type and the cookies. Values are printable ASCII.
    pub headers: Vec<(String, String)>,
    pub body: Option<String>,
    /// Whether the path belongs to another operation, or to none.
    pub is_astray: bool,
}

impl Routes {
    /// The request for an operation, from arguments such as `path:id` and `body` whose picks are resolved.
    pub fn request_of(&self, operation: Symbol, arguments: &[(&str, Json)]) -> Prepared {
        let usual = Route::default();
        let listed = self.operations.get(operation.as_str());
        let route = listed.unwrap_or(&usual);
        let (method, template) = operation.operation().unwrap_or(("GET", "/"));
        let mut request = Prepared { service: operation.module().into(), method: method.into(), ..Prepared::default() };
        let (mut path, mut query, mut cookies, mut body) = (template.to_owned(), Vec::new(), Vec::new(), None);
        for (argument, value) in arguments {
            let style = route.styles.get(*argument).copied();
            match argument.split_once(':') {
                Some(("path", name)) => {
                    let text = joined(name, value, style, escape);
                    request.is_astray |= matches!(text.as_str(), "" | "." | "..") || text.contains("%2F");
                    path = path.replace(&format!("{{{name}}}"), &text);
                }
                Some(("query", name)) => pairs(name, value, style, &mut query),
                Some(("header", name)) => request.headers.push((name.into(), joined(name, value, style, printable))),
                Some(("cookie", name)) => cookies.push(format!("{name}={}", joined(name, value, style, escape))),
                _ => body = Some(value),
            }
        }
        request.is_astray |= path.contains('{');
        let path = utf8_percent_encode(&format!("{}{path}", route.prefix), NOT_IN_PATH).to_string();
        request.target = path.replace('{', "%7B").replace('}', "%7D");
        if listed.is_some() && template.contains('{') && !request.is_astray {
            // Two templates may be the same but for their names.
            let fixed = |symbol: Symbol| symbol.operation().map(|it| fixed_parts(it.1));
            let found = self.operation_at(&request.service, method, &request.target);
            request.is_astray = found.is_some_and(|it| fixed(it) != fixed(operation));
        }
        if !query.is_empty() {
            request.target.push(if request.target.contains('?') { '&' } else { '?' });
            request.target.push_str(&query.join("&"));
        }
        if !cookies.is_empty() {
            request.headers.push(("Cookie".into(), cookies.join("; ")));
        }
        if let Some(body) = body {
            let given = request.headers.iter().position(|(name, _)| name.eq_ignore_ascii_case("content-type"));
            let given = given.map(|at| request.headers.remove(at).1);
            let (media_type, text) =
                encode(given.as_deref().or(route.media_type.as_deref()).unwrap_or(JSON), body, route);
            request.headers.push(("Content-Type".into(), media_type));
            request.body = Some(text);
        }
        request
    }

    /// The operation that answers a path as it is sent. A fixed segment wins over a parameter.
    pub fn operation_at(&self, service: &str, method: &str, target: &str) -> Option<Symbol> {
        let path = target.split('?').next().unwrap_or(target);
        let start = format!("{service}:{method} ");
        let own = self
            .operations
            .range(start.clone()..)
            .map_while(|(name, route)| Some((name, name.strip_prefix(&start)?, route)));
        own.filter(|(_, template, route)| {
            path.strip_prefix(&route.prefix).is_some_and(|rest| bind(template, rest).is_some())
        })
        .max_by_key(|(_, template, _)| fixed_parts(template))
        .map(|(name, ..)| Symbol::from(name.as_str()))
    }
}

/// For each segment, whether it is fixed, and how many of its characters are.
fn fixed_parts(template: &str) -> Vec<(bool, usize)> {
    let fixed = |segment: &str| segment.split('{').map(|it| it.rsplit('}').next().map_or(0, str::len)).sum();
    template.split('/').map(|segment| (!segment.contains('{'), fixed(segment))).collect()
}

/// The text of each parameter, if the path fits the template.
pub fn bind<'a>(template: &'a str, path: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let (mut template, mut path, mut found) = (template, path, Vec::new());
    while let Some((fixed, rest)) = template.split_once('{') {
        path = path.strip_prefix(fixed)?;
        let (name, rest) = rest.split_once('}')?;
        let segment = path.split('/').next()?;
        let next = rest.split(['/', '{']).next()?;
        let end = if next.is_empty() { segment.len() } else { segment.rfind(next)? };
        if end == 0 {
            return None;
        }
        found.push((name, &path[..end]));
        (template, path) = (rest, &path[end..]);
    }
    (template == path).then_some(found)
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn printable(text: &str) -> String {
    utf8_percent_encode(text.trim_matches(' '), CONTROLS).to_string()
}

fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn joined(name: &str, value: &Json, style: Option<Style>, escape: fn(&str) -> String) -> String {
    let parts: Vec<String> = match value {
        _ if style == Some(Style::Json) => vec![value.to_string()],
        Json::Array(items) => items.iter().map(plain).collect(),
        Json::Object(fields) => fields.iter().flat_map(|(key, it)| [key.clone(), plain(it)]).collect(),
        _ => vec![plain(value)],
    };
    let separator = match style {
        Some(Style::Joined(separator)) if separator != ',' => escape(&separator.to_string()),
        _ => ",".into(),
    };
    let text = parts.iter().map(|it| escape(it)).collect::<Vec<_>>().join(&separator);
    match style {
        Some(Style::Label) => format!(".{text}"),
        Some(Style::Matrix) => format!(";{name}={text}"),
        _ => text,
    }
}

fn pairs(name: &str, value: &Json, style: Option<Style>, into: &mut Vec<String>) {
    let pair = |name: &str, value: &Json| format!("{}={}", escape(name), escape(&plain(value)));
    match (style.unwrap_or(Style::Repeated), value) {
        // A query has no way to say null but to leave it out.
        (_, Json::Null) => {}
        (Style::Repeated, Json::Array(items)) => into.extend(items.iter().map(|it| pair(name, it))),
        (Style::Repeated, Json::Object(fields)) => into.extend(fields.iter().map(|(key, it)| pair(key, it))),
        (Style::Deep, Json::Object(fields)) => {
            into.extend(fields.iter().map(|(key, it)| pair(&format!("{name}[{key}]"), it)))
        }
        _ => into.push(format!("{}={}", escape(name), joined(name, value, style, escape))),
    }
}

pub fn is_json(media_type: &str) -> bool {
    let essence = essence(media_type);
    essence.ends_with("/json") || essence.ends_with("+json")
}

/// A media type without its parameters.
pub fn essence(media_type: &str) -> String {
    media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

fn encode(media_type: &str, body: &Json, route: &Route) -> (String, String) {
    let text = match (essence(media_type).as_str(), body) {
        (FORM, Json::Object(fields)) => {
            let mut all = Vec::new();
            for (name, value) in fields {
                pairs(name, value, value.is_object().then_some(Style::Json), &mut all);
            }
            all.join("&")
        }
        (MULTIPART, Json::Object(fields)) => {
            let mut text = String::new();
            for (name, value) in fields.iter().filter(|(_, it)| !it.is_null()) {
                let file = if route.files.contains(name) { "; filename=\"example.txt\"" } else { "" };
                let name = printable(name).replace('"', "%22");
                for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
                    let head = format!("Content-Disposition: form-data; name=\"{name}\"{file}");
                    text.push_str(&format!("--{BOUNDARY}\r\n{head}\r\n\r\n{}\r\n", plain(item)));
                }
            }
            return (format!("{MULTIPART}; boundary={BOUNDARY}"), format!("{text}--{BOUNDARY}--\r\n"));
        }
        _ if is_json(media_type) => body.to_string(),
        _ => plain(body),
    };
    (media_type.into(), text)
}
