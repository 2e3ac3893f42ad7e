//! An agent's budget of calls and of time.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use crate::failure::{Failure, Result};

/// Less than this would be spent on starting a sandbox.
const LEAST: Duration = Duration::from_secs(1);

pub struct Allowance(Mutex<Left>);

struct Left {
    calls: u32,
    time: Duration,
}

impl Allowance {
    pub fn new(calls: u32, time: Duration) -> Self {
        Self(Mutex::new(Left { calls, time }))
    }

    /// Takes one call, and sets time aside for it, so that calls side by side cannot overspend together.
    pub fn take(&self, wanted: Duration) -> Result<Duration> {
        let mut left = self.left();
        let spent = |what: &str, flag: &str| {
            let hint = format!("stop, and report what you found; a person can allow more with `ecg mcp {flag}`");
            Failure::usage(format!("the budget of {what} is used up")).hint(hint)
        };
        left.calls = left.calls.checked_sub(1).ok_or_else(|| spent("calls", "--calls"))?;
        if left.time < LEAST {
            return Err(spent("time", "--budget").cause("calls that are still running hold their share"));
        }
        let granted = wanted.min(left.time);
        left.time -= granted;
        Ok(granted)
    }

    pub fn settle(&self, granted: Duration, spent: Duration) {
        let mut left = self.left();
        left.time = (left.time + granted).saturating_sub(spent);
    }

    /// `held` is the share of the call that asks.
    pub fn json(&self, held: Duration) -> Value {
        let left = self.left();
        json!({ "calls": left.calls, "seconds": (left.time + held).as_secs() })
    }

    fn left(&self) -> MutexGuard<'_, Left> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
