//! Shares of the time that is left. With no time limit, only counts bound the work, so it is repeatable.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub until: Option<Instant>,
    pub stop: &'a AtomicBool,
}

impl Budget<'_> {
    pub fn left(&self) -> Option<Duration> {
        self.until.map(|until| until.saturating_duration_since(Instant::now()))
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn lasts(&self) -> bool {
        self.affords(Duration::ZERO)
    }

    pub fn affords(&self, time: Duration) -> bool {
        !self.is_stopped() && self.left().is_none_or(|left| left > time)
    }

    /// How many jobs of this length it has time for.
    pub fn fits(&self, each: Duration) -> usize {
        self.left().map_or(usize::MAX, |left| left.div_duration_f64(each) as usize)
    }

    /// A fraction of what is left.
    pub fn share(&self, fraction: f64) -> Self {
        Self { until: self.left().map(|left| Instant::now() + left.mul_f64(fraction)), ..*self }
    }

    /// At least `time`, so long as that ends by `latest`.
    pub fn stretched(&self, time: Duration, latest: Option<Instant>) -> Self {
        Self { until: self.until.map(|until| until.max(Instant::now() + time)).min(latest), ..*self }
    }

    /// What is left once `time` is kept back.
    pub fn less(&self, time: Duration) -> Self {
        Self { until: self.left().map(|left| Instant::now() + left.saturating_sub(time)), ..*self }
    }
}
