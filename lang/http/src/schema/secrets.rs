//! Keeps a recording's credentials out of cases, and so out of evidence and guards.

use serde_json::Value as Json;

use super::value::{fields, items};

pub const STAND_IN: &str = "example";
/// A shorter secret would be found in harmless text.
const SHORTEST: usize = 6;
const PARTS: [&str; 15] = [
    "passw",
    "passphrase",
    "secret",
    "token",
    "session",
    "cookie",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "authentic",
    "csrf",
    "xsrf",
    "signature",
    "authorization",
];
const WORDS: [&str; 11] = ["auth", "key", "pass", "pwd", "pin", "otp", "jwt", "sid", "sig", "cvv", "cvc"];

/// The texts that were seen in the place of a credential.
#[derive(Default)]
pub struct Secrets(std::collections::BTreeSet<String>);

pub fn is_secret(name: &str) -> bool {
    let lower = name.to_lowercase();
    let joined = lower.replace(['-', '_'], "");
    let humps: String = name.chars().flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain([it])).collect();
    let has_word =
        [lower, humps.to_lowercase()].iter().any(|it| it.split(['-', '_', '.']).any(|it| WORDS.contains(&it)));
    !joined.contains("idempoten") && (has_word || PARTS.iter().any(|part| joined.contains(part)))
}

impl Secrets {
    /// From a request or a response.
    pub fn learn(&mut self, message: &Json, body: &Json) {
        items(&message["cookies"]).iter().for_each(|cookie| self.add(&cookie["value"]));
        for pair in items(&message["headers"]).iter().chain(items(&message["queryString"])) {
            let (name, value) = (pair["name"].as_str().unwrap_or_default(), pair["value"].as_str().unwrap_or_default());
            let cookies = value.split(';').filter_map(|it| Some(it.split_once('=')?.1));
            let values: Vec<_> = match name.to_lowercase().as_str() {
                "cookie" => cookies.collect(),
                "set-cookie" => cookies.take(1).collect(),
                _ if is_secret(name) => value.rsplit(' ').take(1).collect(),
                _ => continue,
            };
            values.into_iter().for_each(|it| self.add(&it.into()));
        }
        self.learn_fields(body);
    }

    fn learn_fields(&mut self, json: &Json) {
        items(json).iter().for_each(|it| self.learn_fields(it));
        for (name, value) in fields(json) {
            if is_secret(name) {
                self.add(value);
            }
            self.learn_fields(value);
        }
    }

    fn add(&mut self, value: &Json) {
        self.0.extend(value.as_str().filter(|it| it.len() >= SHORTEST).map(str::to_owned));
    }

    pub fn is_in(&self, text: &str) -> bool {
        let is_signed_token = text.contains("eyJ") && text.matches('.').count() >= 2;
        let mut parameters = text.split(['?', '&', '#']).skip(1).filter_map(|it| it.split_once('='));
        is_signed_token
            || parameters.any(|(name, _)| is_secret(name))
            || self.0.iter().any(|secret| text.contains(secret))
    }

    /// `is_named` says that the value's own name marks it as a credential.
    pub fn replace(&self, json: &mut Json, is_named: bool) {
        match json {
            Json::String(text) if is_named || self.is_in(text) => *text = STAND_IN.into(),
            Json::Number(_) if is_named => *json = 1.into(),
            Json::Array(all) => all.iter_mut().for_each(|it| self.replace(it, is_named)),
            Json::Object(all) => {
                all.retain(|name, _| !self.is_in(name));
                all.iter_mut().for_each(|(name, it)| self.replace(it, is_named || is_secret(name)));
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_told_in_any_spelling_and_inside_addresses() {
        assert!(["X-Authentication", "X-AuthUser", "pinCode", "accesskey", "PWD"].into_iter().all(is_secret));
        assert!(!["author", "shipping", "idempotencyKey"].into_iter().any(is_secret));
        assert!(Secrets::default().is_in("/a?token=b") && !Secrets::default().is_in("/a?page=2"));
    }
}
