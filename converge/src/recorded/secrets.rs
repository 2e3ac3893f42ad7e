//! Replaces the values under keys that look secret, so that none reaches the store or a guard.

use serde_json::Value as Json;

const REPLACEMENT: &str = "redacted";
/// Anywhere in a key, whatever its case and punctuation.
#[rustfmt::skip]
const PARTS: &[&str] = &[
    "password", "passwd", "passphrase", "secret", "token", "apikey", "accesskey", "privatekey", "authorization",
    "credential", "cookie", "sessionid", "signature", "cardnumber", "accountnumber",
];
/// As a whole word of a key.
const WORDS: &[&str] =
    &["auth", "cvc", "cvv", "dsn", "iban", "jwt", "key", "otp", "pan", "pass", "pin", "pwd", "session", "ssn"];
/// A shorter secret could be part of any text by chance.
const SHORTEST_ECHO: usize = 6;

fn is_secret(key: &str) -> bool {
    let mut spaced = String::new();
    for (letter, before) in key.chars().zip(" ".chars().chain(key.chars())) {
        spaced.extend((letter.is_uppercase() && before.is_lowercase()).then_some(' '));
        spaced.push(if letter.is_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
    }
    // By itself, `key` is what any map has.
    let has_word = spaced.trim() != "key" && spaced.split(' ').any(|word| WORDS.contains(&word));
    has_word || PARTS.iter().any(|part| spaced.replace(' ', "").contains(part))
}

/// Takes a call's arguments, each with the name of its parameter.
pub fn replace(arguments: &mut [(&str, Json)]) {
    let mut found = Vec::new();
    arguments.iter_mut().for_each(|(name, json)| hide(json, is_secret(name), &mut found));
    found.retain(|secret| secret.len() >= SHORTEST_ECHO);
    found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    arguments.iter_mut().for_each(|(_, json)| hide_echoes(json, &found));
}

fn hide(json: &mut Json, secret: bool, found: &mut Vec<String>) {
    match json {
        Json::String(text) if secret => found.push(std::mem::replace(text, REPLACEMENT.to_owned())),
        Json::Number(number) if secret => {
            found.push(number.to_string());
            *json = if number.is_f64() { 1.0.into() } else { 1.into() };
        }
        Json::String(text) => hide_within(text, found),
        Json::Array(items) => match &mut items[..] {
            // A header, as a pair.
            [Json::String(key), item] if !secret && key.len() < 40 && is_secret(key) && !key.contains(['=', '{']) => {
                hide(item, true, found);
            }
            items => items.iter_mut().for_each(|item| hide(item, secret, found)),
        },
        Json::Object(fields) => fields.iter_mut().for_each(|(key, item)| hide(item, secret || is_secret(key), found)),
        _ => {}
    }
}

/// Text has keys of its own if it is JSON, a query or a form.
fn hide_within(text: &mut String, found: &mut Vec<String>) {
    if let Ok(mut inner @ (Json::Object(_) | Json::Array(_))) = serde_json::from_str(text) {
        let before = found.len();
        hide(&mut inner, false, found);
        if found.len() > before {
            *text = inner.to_string();
        }
        return;
    }
    const BREAKS: [char; 5] = ['?', '&', ';', ' ', '\n'];
    let hidden = text.split_inclusive(BREAKS).map(|part| match part.trim_end_matches(BREAKS).split_once('=') {
        Some((key, secret)) if is_secret(key) && !secret.is_empty() => {
            found.push(secret.to_owned());
            format!("{key}={REPLACEMENT}{}", &part[key.len() + 1 + secret.len()..])
        }
        _ => part.to_owned(),
    });
    *text = hidden.collect();
}

/// The same secret under another key, such as in a URL.
fn hide_echoes(json: &mut Json, secrets: &[String]) {
    match json {
        Json::String(text) => secrets.iter().for_each(|secret| *text = text.replace(secret, REPLACEMENT)),
        Json::Array(items) => items.iter_mut().for_each(|item| hide_echoes(item, secrets)),
        Json::Object(fields) => fields.values_mut().for_each(|item| hide_echoes(item, secrets)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_go_wherever_they_are_and_the_rest_stays() {
        let event = json!({
            "apiKey": "sk_live_1", "card": {"cvv": 123, "brand": "visa"}, "author": "Ada", "key": "shipping",
            "headers": [["X-Auth-Token", "abc"], ["Accept", "*/*"]], "note": "paid with sk_live_1",
            "body": "{\"password\":\"pw\"}", "url": "/pay?token=t1&page=2",
        });
        let mut arguments = [("event", event), ("password", json!(["hunter2"]))];
        replace(&mut arguments);
        let expected = json!({
            "apiKey": "redacted", "card": {"cvv": 1, "brand": "visa"}, "author": "Ada", "key": "shipping",
            "headers": [["X-Auth-Token", "redacted"], ["Accept", "*/*"]], "note": "paid with redacted",
            "body": "{\"password\":\"redacted\"}", "url": "/pay?token=redacted&page=2",
        });
        assert_eq!(arguments, [("event", expected), ("password", json!(["redacted"]))]);
    }
}
