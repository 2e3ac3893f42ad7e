//! Which model a run may ask, on whose word, and what the run says of it.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::OnceLock;
use std::time::Duration;

use ecg_converge::consult::{Address, Consulted, Endpoint, Key};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::failure::{Failure, Result};
use crate::terminal::{FAINT, PLAIN, Text, count};
use crate::workbench::quoted;

const KEY: &str = "ECG_MODEL_KEY";
const TRUST: &str = "ECG_MODEL_TRUST";

static TAKEN: OnceLock<String> = OnceLock::new();

#[derive(clap::Args)]
#[command(next_help_heading = "Model options")]
pub struct ModelFlags {
    /// Also ask the model at this OpenAI-compatible endpoint, which is sent source code; `none` asks none
    #[arg(long, value_name = "URL")]
    model: Option<String>,
    /// The model, where the endpoint has several
    #[arg(long, value_name = "NAME")]
    model_name: Option<String>,
    /// The most tokens that the model may cost [default: 20000]
    #[arg(long, value_name = "N")]
    model_tokens: Option<NonZeroU64>,
}

/// As ecg.ron has it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    url: String,
    name: Option<String>,
    tokens: Option<NonZeroU64>,
    answer_tokens: Option<NonZeroU32>,
    seconds: Option<NonZeroU32>,
}

/// Moves the key out of the environment, so that no program that ecg starts inherits it.
///
/// # Safety
///
/// No other thread may be running.
pub unsafe fn take_key() {
    if let Some(key) = std::env::var_os(KEY) {
        let _ = TAKEN.set(key.to_string_lossy().into_owned());
        // SAFETY: no other thread reads the environment.
        unsafe { std::env::remove_var(KEY) };
    }
}

impl ModelFlags {
    /// Anyone may have written ecg.ron. On its word alone no source leaves the machine, and the key goes nowhere.
    pub fn endpoint(&self, written: Option<&Named>) -> Result<Option<Endpoint>> {
        let (url, origin) = match (self.model.as_deref(), written) {
            (None, None) if self.model_name.is_some() || self.model_tokens.is_some() => {
                return Err(Failure::usage("no model's endpoint is named").hint("add `--model URL`"));
            }
            (Some("none"), _) | (None, None) => return Ok(None),
            (Some(url), _) => (url, "`--model`"),
            (None, Some(named)) => (named.url.as_str(), "`model.url` in ecg.ron"),
        };
        // The URL is not repeated, since it may hold a password.
        let address: Address = url.parse().map_err(|why| {
            let hint = format!("an endpoint looks like http://localhost:8080/v1, and its key goes in {KEY}");
            Failure::usage(format!("{origin} is no endpoint")).cause(why).hint(hint)
        })?;
        let is_same = |url: &str| url.parse().is_ok_and(|other: Address| other == address);
        let is_trusted = self.model.is_some() || std::env::var(TRUST).is_ok_and(|url| is_same(&url));
        let key = TAKEN.get().filter(|key| !key.trim().is_empty());
        if !is_trusted && (!address.is_loopback || key.is_some()) {
            let (url, kept) = (address.as_str(), if address.is_loopback { "no key" } else { "nothing" });
            Failure::usage(format!("only ecg.ron names the model at {url}, so {kept} is sent there"))
                .hint(format!("if you trust it, add `--model {}`, or set {TRUST} to that URL", quoted(url)))
                .text("warning")
                .gap()
                .eprint();
            if !address.is_loopback {
                return Ok(None);
            }
        }
        let key = key.filter(|_| is_trusted);
        if key.is_some() && !address.is_loopback && !address.is_encrypted {
            let message = format!("the key would go to {} unencrypted", address.as_str());
            return Err(Failure::usage(message).hint(format!("use https, or unset {KEY}")));
        }
        let unfit = || Failure::usage(format!("{KEY} holds a space, or what is not ASCII")).hint("give the key alone");
        let named = written.filter(|named| is_same(&named.url)).cloned().unwrap_or_default();
        let endpoint = Endpoint {
            key: key.map(|key| Key::new(key).ok_or_else(unfit)).transpose()?,
            name: self.model_name.clone().or(named.name),
            tokens: self.model_tokens.or(named.tokens).map_or(20_000, NonZeroU64::get),
            answer_tokens: named.answer_tokens.map_or(400, NonZeroU32::get).into(),
            patience: Duration::from_secs(named.seconds.map_or(60, NonZeroU32::get).into()),
            address,
        };
        let name = endpoint.name.as_ref().map(|name| format!("{name} at ")).unwrap_or_default();
        let line = format!("model: {name}{}, for up to {}", endpoint.address.as_str(), count(endpoint.tokens, "token"));
        Text::default().line(FAINT, &line).eprint();
        Ok(Some(endpoint))
    }
}

pub fn json(consulted: &Consulted) -> Json {
    let Consulted { cost, suggestions, unasked } = consulted;
    json!({
        "sent": cost.sent, "cached": cost.cached, "unasked": unasked, "tokens": cost.tokens, "seconds": cost.seconds,
        "reached_cap": cost.reached_cap, "faults": cost.faults, "added": consulted.added(), "suggestions": suggestions,
    })
}

pub fn summarise(text: &mut Text, consulted: &Consulted) {
    let Consulted { cost, suggestions, unasked } = consulted;
    let added = consulted.added();
    let branches = if added.branches == 1 { "1 branch".to_owned() } else { format!("{} branches", added.branches) };
    let mut words = format!(
        "{} sent and {} answered from the cache, for {} and {:.1} s. Kept {} of {}, which added {branches}, {} and {}.",
        count(cost.sent, "question"),
        cost.cached,
        count(cost.tokens, "token"),
        cost.seconds,
        suggestions.iter().filter(|it| it.turned_away.is_none()).count(),
        count(suggestions.len(), "answer"),
        count(added.kills, "kill"),
        count(added.bugs, "bug"),
    );
    for (fault, times) in &cost.faults {
        let times = if *times > 1 { format!(", {times} times") } else { String::new() };
        words += &format!(" The endpoint {fault}{times}.");
    }
    if *unasked > 0 {
        let why = match () {
            () if cost.gave_up => "the endpoint was given up",
            () if cost.reached_cap => "`--model-tokens` left no room",
            () => "the time ran out",
        };
        words += &format!(" {} went unasked: {why}.", count(*unasked, "question"));
    }
    text.labelled(PLAIN, "Model: ", &words);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_beyond_loopback_needs_the_users_word() {
        let url = "https://models.invalid/v1";
        let named = Named { url: url.to_owned(), tokens: NonZeroU64::new(7), ..Named::default() };
        let cap = |model: Option<&str>| {
            let flags = ModelFlags { model: model.map(str::to_owned), model_name: None, model_tokens: None };
            flags.endpoint(Some(&named)).unwrap().map(|endpoint| endpoint.tokens)
        };
        let said = [None, Some("none"), Some(url), Some("https://other.invalid/v1")];
        assert_eq!(said.map(cap), [None, None, Some(7), Some(20_000)]);
    }
}
