//! Who may come in, and the headers that every answer carries.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Server;
use crate::failure::{Exit, Failure, Result};

/// Any other name may be a stranger's that has been pointed here. The port is free, since a tunnel changes it.
const OWN_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const HEADERS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    // With `no-referrer`, a browser would give our own forms the origin `null`.
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
];

pub fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Failure::new(Exit::Broken, "cannot make a token").cause(error))?;
    Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
}

pub(super) async fn admit(State(server): State<Arc<Server>>, request: Request, next: Next) -> Response {
    let mut response = match refusal(&request, &server.token) {
        // Plain text, because every page holds the token.
        Some(reason) => (StatusCode::FORBIDDEN, format!("Refused: {reason}.\n")).into_response(),
        None => next.run(request).await,
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let policy = format!("{}; frame-ancestors 'none'", crate::page::content_policy());
    headers.insert(header::CONTENT_SECURITY_POLICY, policy.try_into().expect("the policy is ASCII"));
    response
}

fn refusal(request: &Request, token: &str) -> Option<&'static str> {
    let headers = request.headers();
    let hosts: Vec<&str> = headers.get_all(header::HOST).iter().map(|it| it.to_str().unwrap_or_default()).collect();
    let is_own =
        |host: &str| !host.contains('@') && host.parse().is_ok_and(|it: Authority| OWN_NAMES.contains(&it.host()));
    let host = match hosts[..] {
        [host] if is_own(host) => host,
        _ => return Some("this page answers only as 127.0.0.1 or localhost"),
    };
    if headers.get_all(header::ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return Some("the request comes from another site");
    }
    let query: Vec<(String, String)> =
        serde_urlencoded::from_str(request.uri().query().unwrap_or("")).unwrap_or_default();
    let given = query.iter().find(|(name, _)| name == "token").map_or("", |(_, value)| value);
    // Hashes are compared in constant time.
    let is_right = blake3::hash(given.as_bytes()) == blake3::hash(token.as_bytes());
    (!is_right)
        .then_some("the token is missing or wrong. Open the address that `ecg serve` printed when it last started")
}
