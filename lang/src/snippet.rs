//! A piece of code that someone wants to see run, and what came of it.

use std::time::Duration;

use ecg_evidence::Effect;
use serde::{Deserialize, Serialize};

use crate::Death;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Snippet<'a> {
    pub code: &'a str,
    pub milliseconds: u64,
    /// Whether the loaded module's names are in scope, in a language whose code has to import them.
    pub opens: bool,
    /// A worker keeps no more characters of each text than this.
    pub room: usize,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Played {
    pub stdout: String,
    pub stderr: String,
    /// Of its last expression, as the language shows it.
    pub value: Option<String>,
    pub error: Option<String>,
    pub timed_out: bool,
    pub effects: Vec<Effect>,
}

impl Snippet<'_> {
    /// When its process is ended. The worker tries to stop it sooner, which keeps what it printed.
    pub fn deadline(&self) -> Duration {
        Duration::from_millis(self.milliseconds + 300)
    }
}

impl From<Death> for Played {
    fn from(death: Death) -> Self {
        let timed_out = death.stalled() || death.why == "waits without end";
        Self { timed_out, error: (!timed_out).then(|| format!("it {}", death.why)), ..Self::default() }
    }
}
