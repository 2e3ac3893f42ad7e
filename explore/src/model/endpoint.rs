//! Where a model answers, and the key to it.

use std::net::IpAddr;
use std::str::FromStr;
use std::time::Duration;

use ureq::http::Uri;

/// A shorter key is a placeholder for a local server, and could be part of any code by chance.
const SHORTEST_SECRET: usize = 8;

pub struct Endpoint {
    pub address: Address,
    /// A server that holds one model needs none.
    pub name: Option<String>,
    pub key: Option<Key>,
    /// The cap for one command, on questions and answers together.
    pub tokens: u64,
    pub answer_tokens: u64,
    /// For each answer.
    pub patience: Duration,
}

/// The URL that `/chat/completions` follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    url: String,
    pub is_loopback: bool,
    pub is_encrypted: bool,
}

/// It has no `Debug` or `Display`, so it cannot be printed by accident.
#[derive(Clone)]
pub struct Key(pub(super) String);

impl Endpoint {
    pub(super) fn without_key(&self, text: &str) -> String {
        match &self.key {
            Some(Key(key)) if key.len() >= SHORTEST_SECRET => text.replace(key, "redacted"),
            _ => text.to_owned(),
        }
    }
}

impl Address {
    pub fn as_str(&self) -> &str {
        &self.url
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const USUAL: &str = "it does not start with http:// or https:// and a host";
        if text.contains(['@', '?', '#']) {
            return Err("it holds a user, a password, a query or a fragment");
        }
        let url = text.trim().trim_end_matches('/').trim_end_matches("/chat/completions");
        let uri: Uri = url.parse().map_err(|_| USUAL)?;
        let (Some(scheme @ ("http" | "https")), Some(host)) = (uri.scheme_str(), uri.host()) else { return Err(USUAL) };
        let is_loopback =
            host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let version = if uri.path() == "/" { "/v1" } else { "" };
        Ok(Self { url: format!("{url}{version}"), is_loopback, is_encrypted: scheme == "https" })
    }
}

impl Key {
    /// `None` if it could not be sent in a header.
    pub fn new(text: &str) -> Option<Self> {
        text.trim().bytes().all(|byte| byte.is_ascii_graphic()).then(|| Self(text.trim().to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        let is_loopback = |host| format!("http://{host}/v1").parse::<Address>().map(|it| it.is_loopback).ok();
        assert_eq!(["localhost:80", "127.0.0.1", "[::1]:80"].map(is_loopback), [Some(true); 3]);
        assert_eq!(["localhost.example", "127.0.0.1.example"].map(is_loopback), [Some(false); 2]);
        assert_eq!(["localhost@a.example", "localhost/other?"].map(is_loopback), [None; 2]);
    }
}
