//! An identity's credentials, and keeping them out of evidence.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Instant;

use ecg_evidence::{Response, Symbol};
use serde_json::Value as Json;

use super::request::{fill, plain, pointers};
use crate::settings::Identity;

/// A shorter text would be found by chance.
const SHORTEST_SECRET: usize = 8;
const SECRETS_KEPT: usize = 16;

#[derive(Clone, Default)]
pub struct Credentials {
    pub headers: Vec<(String, String)>,
    pub cookies: BTreeMap<String, String>,
    /// The body of the login's answer.
    pub answer: Json,
}

pub struct Session {
    pub identity: Identity,
    pub credentials: Option<Credentials>,
    /// Whether it logged out or lost its role in this case, so that a 401 is an answer like any other.
    pub has_turned: bool,
    pub has_worked: bool,
    /// When each operation last answered 401 even to new credentials.
    pub refusals: HashMap<Symbol, Instant>,
    /// The latest last. Old ones may still be in a log.
    secrets: VecDeque<String>,
}

impl Credentials {
    pub fn learn(&mut self, response: &Response) {
        for (_, cookie) in response.headers.iter().filter(|(name, _)| name == "set-cookie") {
            let Some((name, value)) = cookie.split(';').next().and_then(|it| it.split_once('=')) else { continue };
            match value.trim() {
                "" | "\"\"" => self.cookies.remove(name.trim()),
                value => self.cookies.insert(name.trim().into(), value.into()),
            };
        }
        self.answer = serde_json::from_str(&response.text).unwrap_or_else(|_| response.text.trim().into());
    }
}

impl Session {
    pub fn new(identity: Identity) -> Self {
        let (refusals, secrets) = Default::default();
        Self { identity, credentials: None, has_turned: false, has_worked: false, refusals, secrets }
    }

    /// Takes what the login gave.
    pub fn open(&mut self, mut credentials: Credentials) -> Result<(), String> {
        let mut secrets: Vec<String> = credentials.cookies.values().cloned().collect();
        for (name, template) in &self.identity.headers {
            let value = fill(template, &credentials.answer)?;
            if is_credential(name) {
                secrets.extend(
                    value
                        .split([' ', ';'])
                        .map(|it| it.split_once('=').filter(|it| it.1.len() > 1).map_or(it, |it| it.1).into()),
                );
            }
            // Ids and names are the service's data, which cases must be able to compare.
            let is_data =
                |pointer: &&str| ["id", "name", "email"].iter().any(|it| pointer.to_lowercase().ends_with(it));
            let picked = pointers(template).filter(|it| !is_data(it));
            secrets.extend(picked.filter_map(|it| credentials.answer.pointer(it)).map(plain));
            credentials.headers.push((name.clone(), value));
        }
        let others = credentials.answer.as_object().into_iter().flatten();
        secrets.extend(others.filter(|(name, _)| name.to_lowercase().ends_with("token")).map(|it| plain(it.1)));
        for secret in secrets.into_iter().filter(|it| it.len() >= SHORTEST_SECRET) {
            self.secrets.retain(|it| *it != secret);
            self.secrets.push_back(secret);
        }
        self.secrets.drain(..self.secrets.len().saturating_sub(SECRETS_KEPT));
        (self.credentials, self.has_worked) = (Some(credentials), true);
        Ok(())
    }

    pub fn redact(&self, text: &mut String) {
        for secret in &self.secrets {
            if text.contains(secret.as_str()) {
                *text = text.replace(secret.as_str(), &mask(secret));
            }
        }
    }
}

fn is_credential(header: &str) -> bool {
    let header = header.to_ascii_lowercase();
    ["auth", "cookie", "key", "secret", "session", "token"].iter().any(|word| header.contains(word))
}

/// It keeps its length and punctuation, so that it still fits most schemas.
fn mask(secret: &str) -> String {
    secret.replace(char::is_alphanumeric, "0")
}

/// Hides a header's value if it hands out a credential, whoever that is for.
pub fn redact_header(name: &str, value: &mut String) {
    if name == "set-cookie" {
        *value = format!("{}=hidden", value.split('=').next().unwrap_or_default());
    } else if name == "authorization" || name.ends_with("token") || name.ends_with("api-key") {
        *value = "hidden".into();
    }
}
