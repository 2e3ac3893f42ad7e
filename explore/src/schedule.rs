//! How long a search goes on, and who gets the next turn.

use std::time::{Duration, Instant};

/// When a search ends.
#[derive(Clone, Copy, Debug)]
pub enum Effort {
    /// Exactly this many cases for each target. Nothing may then depend on the time.
    Cases(u64),
    /// Or earlier, when there is no more news.
    Until(Instant),
}

/// How much has been spent on something, and how much of that since it last gave news.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    pub cases: u64,
    pub idle_cases: u64,
    pub time: Duration,
    pub idle_time: Duration,
}

impl Spent {
    pub fn add(&mut self, cases: u64, time: Duration) {
        self.cases += cases;
        self.idle_cases += cases;
        self.time += time;
        self.idle_time += time;
    }

    pub fn news(&mut self) {
        (self.idle_cases, self.idle_time) = (0, Duration::ZERO);
    }

    /// Lower goes first. `open` branches, which no case has taken yet, earn more patience.
    pub fn turn(&self, open: usize) -> f64 {
        (self.idle_time + self.time / 8).as_secs_f64() / (1.0 + (open as f64).sqrt())
    }

    pub fn is_exhausted(&self, open: usize, targets: usize) -> bool {
        let patience = if open == 0 { 15_000 } else { 400_000 } * (targets as f64).sqrt() as u64;
        self.idle_cases > patience.max(2 * (self.cases - self.idle_cases))
    }

    /// Long enough to be worth a fresh process, and short enough that every target gets an early turn.
    pub fn slice(&self) -> Duration {
        (self.time / 2).clamp(Duration::from_millis(12), Duration::from_millis(150))
    }
}

/// Batches grow while they are quick and give no news, because a round trip costs as much as fifty cases.
#[derive(Clone, Copy, Debug)]
pub struct BatchSize(pub usize);

impl BatchSize {
    pub const FIRST: Self = Self(24);

    /// `took` is `None` when nothing may depend on the time.
    pub fn adapt(&mut self, ran: usize, news: bool, took: Option<Duration>) {
        let wanted = if ran < self.0 {
            ran * 2
        } else if news {
            self.0.min(192) + 16
        } else {
            self.0 * 2
        };
        let affordable = took.map_or(usize::MAX, |took| (ran as f64 * 0.02 / took.as_secs_f64().max(1e-6)) as usize);
        self.0 = wanted.max(16).min(affordable).clamp(2, 4096);
    }
}
