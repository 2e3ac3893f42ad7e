//! One question to an OpenAI-compatible endpoint, and each way in which that fails.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};
use ureq::Agent;

use super::{Endpoint, Key};

const LARGEST_REPLY: u64 = 1 << 20;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const TICK: Duration = Duration::from_millis(10);

pub struct Client<'a> {
    agent: Agent,
    endpoint: &'a Endpoint,
    until: Option<Instant>,
    stop: &'a AtomicBool,
    /// Such a model has another name for the limit on an answer, and refuses a temperature.
    is_reasoning: bool,
}

pub struct Answer {
    pub text: String,
    pub tokens: Option<u64>,
}

pub enum Fault {
    Unreachable(String),
    Slow,
    /// The command's own time ended first.
    Abandoned,
    /// With the endpoint's own words, which may be none.
    Refused(u16, String),
    Nonsense,
}

struct Reply {
    status: u16,
    retry_after: Option<Duration>,
    body: Json,
}

impl<'a> Client<'a> {
    pub fn new(endpoint: &'a Endpoint, until: Option<Instant>, stop: &'a AtomicBool) -> Self {
        // A redirect would take the source, and perhaps the key, where the user did not send them.
        let config = Agent::config_builder().max_redirects(0).http_status_as_error(false);
        let config = config.timeout_global(Some(endpoint.patience)).max_idle_connections(0);
        let config = if endpoint.address.is_loopback { config.proxy(None) } else { config };
        Self { agent: config.build().new_agent(), endpoint, until, stop, is_reasoning: false }
    }

    pub fn ask(&mut self, prompt: &str) -> Result<Answer, Fault> {
        let mut reply = self.send(prompt)?;
        if reply.status == 400 && !self.is_reasoning && reply.complaint().contains("max_completion_tokens") {
            self.is_reasoning = true;
            reply = self.send(prompt)?;
        }
        let wait = reply.retry_after.unwrap_or(Duration::from_secs(1));
        if matches!(reply.status, 429 | 503) && wait <= LONGEST_WAIT {
            let began = Instant::now();
            self.wait_until(|| began.elapsed() >= wait)?;
            reply = self.send(prompt)?;
        }
        if reply.status != 200 {
            // What an endpoint says of a key that it refuses often quotes a part of it.
            let words = if matches!(reply.status, 401 | 403) { "" } else { reply.complaint() };
            return Err(Fault::Refused(reply.status, self.endpoint.without_key(words).chars().take(160).collect()));
        }
        let text = reply.body["choices"][0]["message"]["content"].as_str().ok_or(Fault::Nonsense)?;
        let tokens = reply.body["usage"]["total_tokens"].as_u64().filter(|tokens| *tokens > 0);
        Ok(Answer { text: self.endpoint.without_key(text), tokens })
    }

    fn send(&self, prompt: &str) -> Result<Reply, Fault> {
        let Endpoint { address, name, key, answer_tokens, .. } = self.endpoint;
        let mut body = match self.is_reasoning {
            true => json!({"max_completion_tokens": answer_tokens}),
            false => json!({"max_tokens": answer_tokens, "temperature": 0}),
        };
        body["messages"] = json!([{"role": "user", "content": prompt}]);
        if let Some(name) = name {
            body["model"] = json!(name);
        }
        let mut request = self.agent.post(format!("{}/chat/completions", address.as_str()));
        if let Some(Key(key)) = key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        // In a thread, so that neither Ctrl-C nor the budget waits for the endpoint.
        let thread = std::thread::spawn(move || {
            let mut response = request.content_type("application/json").send(body.to_string())?;
            let seconds = response.headers().get("Retry-After").and_then(|it| it.to_str().ok()?.parse().ok());
            let bytes = response.body_mut().with_config().limit(LARGEST_REPLY).read_to_vec()?;
            let body = serde_json::from_slice(&bytes).unwrap_or_default();
            Ok(Reply { status: response.status().as_u16(), retry_after: seconds.map(Duration::from_secs), body })
        });
        self.wait_until(|| thread.is_finished())?;
        thread.join().map_err(|_| Fault::Nonsense)?.map_err(|error| match error {
            ureq::Error::Timeout(_) => Fault::Slow,
            ureq::Error::Protocol(_) | ureq::Error::BodyExceedsLimit(_) => Fault::Nonsense,
            ureq::Error::Io(error) => Fault::Unreachable(error.to_string()),
            other => Fault::Unreachable(other.to_string()),
        })
    }

    fn wait_until(&self, is_done: impl Fn() -> bool) -> Result<(), Fault> {
        while !is_done() {
            if self.stop.load(Ordering::Relaxed) || self.until.is_some_and(|until| Instant::now() >= until) {
                return Err(Fault::Abandoned);
            }
            std::thread::sleep(TICK);
        }
        Ok(())
    }
}

impl Reply {
    fn complaint(&self) -> &str {
        self.body["error"]["message"].as_str().or(self.body["error"].as_str()).unwrap_or_default()
    }
}

impl Fault {
    /// Whether another question would fare no better.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::Refused(300..=399 | 401..=405, _))
    }

    pub fn may_have_worked(&self) -> bool {
        matches!(self, Self::Slow | Self::Abandoned | Self::Nonsense)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unreachable(why) => write!(f, "could not be reached: {why}"),
            Self::Slow => write!(f, "did not answer in time"),
            Self::Abandoned => write!(f, "had not answered when the run ended"),
            Self::Nonsense => write!(f, "answered with no chat completion"),
            Self::Refused(429, _) => write!(f, "limited the rate (429)"),
            Self::Refused(status @ 300..=399, _) => write!(f, "redirected ({status}), which is never followed"),
            Self::Refused(status @ (401 | 403), _) => write!(f, "wants a key that it accepts ({status})"),
            Self::Refused(status, words) if words.is_empty() => write!(f, "answered with status {status}"),
            Self::Refused(status, words) => write!(f, "answered with status {status}: {words}"),
        }
    }
}
