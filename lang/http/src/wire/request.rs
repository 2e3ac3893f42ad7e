//! From a step, or a request of ecg.ron, to the message that is sent.

use ecg_evidence::{Action, Response, Step, Value};
use http_body_util::Full;
use hyper::header::{ACCEPT, CONTENT_LENGTH, COOKIE, HOST, HeaderName, HeaderValue, USER_AGENT};
use serde_json::Value as Json;

use super::client::Message;
use super::identity::Credentials;
use crate::schema::{JSON, Prepared, Routes};
use crate::settings::Request;

/// These frame the message, so no case may set them.
const FRAMING: [&str; 6] = ["connection", "content-length", "expect", "host", "transfer-encoding", "upgrade"];

/// `None` if it is no request, or a pick finds nothing.
pub fn of_step(routes: &Routes, step: &Step, earlier: &[Response]) -> Option<Prepared> {
    let Action::Call(operation) = step.action else { return None };
    let arguments = step.arguments.iter().map(|it| Some((it.name?.as_str(), json_of(&it.value, earlier)?)));
    Some(routes.request_of(operation, &arguments.collect::<Option<Vec<_>>>()?))
}

fn json_of(value: &Value, earlier: &[Response]) -> Option<Json> {
    if let Some((at, pointer)) = value.as_pick() {
        return Some(serde_json::from_str::<Json>(&earlier.get(at)?.text).ok()?.pointer_mut(pointer)?.take());
    }
    Some(match value {
        Value::Null => Json::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Big(number) => serde_json::from_str(&number.0.to_string()).ok()?,
        Value::Float(number) => number.0.into(),
        Value::Text(text) => text.as_str().into(),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Value::List(items) | Value::Tuple(items) | Value::Set(items) => {
            items.iter().map(|it| json_of(it, earlier)).collect::<Option<_>>()?
        }
        Value::Map(pairs) => {
            let field = |(key, it): &(Value, Value)| Some((plain(&json_of(key, earlier)?), json_of(it, earlier)?));
            Json::Object(pairs.iter().map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

pub fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The pointers that a text names as `{/pointer}`.
pub fn pointers(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("{/").filter_map(|(at, _)| Some(text[at + 1..].split_once('}')?.0))
}

pub fn fill(text: &str, login: &Json) -> Result<String, String> {
    pointers(text).try_fold(text.to_owned(), |text, pointer| {
        let part = login.pointer(pointer).ok_or_else(|| format!("the login's answer has nothing at `{pointer}`"))?;
        Ok(text.replace(&format!("{{{pointer}}}"), &plain(part)))
    })
}

pub fn of_setting(request: &Request, usual_service: &str, login: &Json) -> Result<Prepared, String> {
    let (method, path) =
        request.send.split_once(' ').ok_or_else(|| format!("`{}` is not `METHOD /path`", request.send))?;
    let headers = request.headers.iter().map(|(name, value)| Ok((name.clone(), fill(value, login)?)));
    let mut headers = headers.collect::<Result<Vec<_>, String>>()?;
    if request.body.is_some() && !headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")) {
        headers.push(("Content-Type".into(), JSON.into()));
    }
    Ok(Prepared {
        service: request.service.as_deref().unwrap_or(usual_service).into(),
        method: method.into(),
        target: fill(path.trim(), login)?,
        headers,
        body: request.body.as_deref().map(|it| fill(it, login)).transpose()?,
        is_astray: false,
    })
}

/// `None` if HTTP cannot say it. An identity's headers win over the request's.
pub fn message(request: &Prepared, port: u16, credentials: Option<&Credentials>) -> Option<Message> {
    let body = request.body.clone().unwrap_or_default();
    let length = body.len();
    let mut message = Message::new(Full::from(body));
    *message.method_mut() = request.method.parse().ok()?;
    *message.uri_mut() = request.target.parse::<hyper::http::uri::PathAndQuery>().ok()?.into();
    let has_length = request.body.is_some() || matches!(request.method.as_str(), "POST" | "PUT" | "PATCH");
    let headers = message.headers_mut();
    headers.insert(HOST, format!("127.0.0.1:{port}").parse().ok()?);
    headers.insert(ACCEPT, HeaderValue::from_static("*/*"));
    headers.insert(USER_AGENT, HeaderValue::from_static("ecg"));
    if has_length {
        headers.insert(CONTENT_LENGTH, length.into());
    }
    let mut cookies: Vec<String> =
        credentials.iter().flat_map(|it| &it.cookies).map(|(a, b)| format!("{a}={b}")).collect();
    for (name, value) in request.headers.iter().chain(credentials.iter().flat_map(|it| &it.headers)) {
        let name: HeaderName = name.parse().ok()?;
        if name == COOKIE {
            let is_own = |pair: &&str| {
                let name = pair.split('=').next().unwrap_or_default();
                credentials.is_some_and(|it| it.cookies.contains_key(name))
            };
            cookies.extend(value.split("; ").filter(|pair| !is_own(pair)).map(str::to_owned));
        } else if !FRAMING.contains(&name.as_str()) {
            headers.insert(name, HeaderValue::from_bytes(value.as_bytes()).ok()?);
        }
    }
    if !cookies.is_empty() {
        headers.insert(COOKIE, HeaderValue::from_bytes(cookies.join("; ").as_bytes()).ok()?);
    }
    Some(message)
}
