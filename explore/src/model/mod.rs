//! An optional model: what it is asked, the cache of its answers, and the cap on what it may cost.
//!
//! Nothing here trusts an answer. It is text, to be judged in the sandbox like any other proposal.

mod client;
mod endpoint;
mod prompt;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use ecg_evidence::{Store, StoreError};
use rustc_hash::FxBuildHasher;
use serde_json::{Value as Json, json};

use client::{Answer, Client};
pub use endpoint::{Address, Endpoint, Key};
pub use prompt::{Subject, Wish, code_in};

/// After so many failures in a row, only the cache answers.
const MOST_FAULTS: usize = 3;

pub struct Model<'a> {
    client: Client<'a>,
    endpoint: &'a Endpoint,
    store: &'a Store,
    /// Cached answers count too, so that a rerun stops at the same question.
    charged: u64,
    faults_in_a_row: usize,
    pub cost: Cost,
}

#[derive(Clone, Debug, Default)]
pub struct Cost {
    /// Questions that went to the endpoint.
    pub sent: usize,
    pub cached: usize,
    /// As the endpoint counts them, or an estimate where it does not.
    pub tokens: u64,
    pub seconds: f64,
    /// How often each thing went wrong, worded to follow "the endpoint".
    pub faults: BTreeMap<String, usize>,
    pub reached_cap: bool,
    pub gave_up: bool,
}

impl<'a> Model<'a> {
    pub fn new(endpoint: &'a Endpoint, store: &'a Store, until: Option<Instant>, stop: &'a AtomicBool) -> Self {
        let client = Client::new(endpoint, until, stop);
        Self { client, endpoint, store, charged: 0, faults_in_a_row: 0, cost: Cost::default() }
    }

    /// `None` if the cap leaves no room or the endpoint fails, which `cost` then tells.
    pub fn ask(&mut self, prompt: &str) -> Result<Option<String>, StoreError> {
        let Endpoint { address, name, tokens: cap, answer_tokens, .. } = self.endpoint;
        let prompt = self.endpoint.without_key(prompt);
        let most = estimate(&prompt) + answer_tokens;
        if self.charged.saturating_add(most) > *cap {
            self.cost.reached_cap = true;
            return Ok(None);
        }
        let question = json!({"url": address.as_str(), "name": name, "answer_tokens": answer_tokens, "prompt": prompt});
        let file = format!("model/{:016x}.json", FxBuildHasher.hash_one(question.to_string()));
        if let Some((text, tokens)) = self.recall(&file, &question) {
            self.charged = self.charged.saturating_add(tokens);
            self.cost.cached += 1;
            return Ok(Some(text));
        }
        if self.cost.gave_up {
            return Ok(None);
        }
        let began = Instant::now();
        let answer = self.client.ask(&prompt);
        self.cost.sent += 1;
        self.cost.seconds += began.elapsed().as_secs_f64();
        match answer {
            Ok(Answer { text, tokens }) => {
                let tokens = tokens.unwrap_or_else(|| estimate(&prompt) + estimate(&text));
                self.charged = self.charged.saturating_add(tokens);
                self.cost.tokens = self.cost.tokens.saturating_add(tokens);
                self.faults_in_a_row = 0;
                self.store
                    .cache(&file, &json!({"question": question, "answer": text, "tokens": tokens}).to_string())?;
                Ok(Some(text))
            }
            Err(fault) => {
                // Work whose answer was lost may be billed all the same.
                self.charged += if fault.may_have_worked() { most } else { 0 };
                self.faults_in_a_row += 1;
                self.cost.gave_up = fault.is_lasting() || self.faults_in_a_row >= MOST_FAULTS;
                *self.cost.faults.entry(fault.to_string()).or_default() += 1;
                Ok(None)
            }
        }
    }

    fn recall(&self, file: &str, question: &Json) -> Option<(String, u64)> {
        let kept: Json = serde_json::from_str(&self.store.cached(file)?).ok()?;
        (kept["question"] == *question).then_some((kept["answer"].as_str()?.to_owned(), kept["tokens"].as_u64()?))
    }
}

/// On the high side for code, since each model counts in its own way.
fn estimate(text: &str) -> u64 {
    text.len() as u64 / 2 + 40
}
