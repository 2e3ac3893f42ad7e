//! An errand that runs in the background, and all that it has told so far.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ecg_evidence::Kind;
use serde_json::Value;

use super::{Counts, Errand, Found, News};
use crate::failure::Result;
use crate::workbench::Context;

pub struct Job {
    pub errand: Errand,
    started: Instant,
    stop: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub doing: String,
    pub counts: Counts,
    /// Bugs and changes, in the order in which they were first stored.
    pub found: Vec<Found>,
    /// One for each moment at which a figure changed.
    pub samples: Vec<Sample>,
    pub parts: Vec<Value>,
    /// The command's JSON, once it has ended.
    pub outcome: Option<Result<Value>>,
    took: Option<Duration>,
}

#[derive(Clone, Copy)]
pub struct Sample {
    pub at: Duration,
    pub branches: usize,
    pub findings: usize,
}

impl Job {
    pub fn new(errand: Errand) -> Self {
        Self { errand, started: Instant::now(), stop: AtomicBool::new(false), state: Mutex::default() }
    }

    /// Blocks until the command has ended.
    pub fn run(&self, context: &Context) {
        let outcome = self.errand.run(context, &self.stop, &|news| self.hear(news));
        let mut state = self.state();
        (state.outcome, state.took) = (Some(outcome), Some(self.started.elapsed()));
    }

    /// The job waits while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_running(&self) -> bool {
        self.state().outcome.is_none()
    }

    pub fn elapsed(&self, state: &State) -> Duration {
        state.took.unwrap_or_else(|| self.started.elapsed())
    }

    /// Asks it to wind up, and to keep what it has found.
    pub fn cancel(&self) {
        if self.is_running() {
            self.stop.store(true, Ordering::SeqCst);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.stop.load(Ordering::SeqCst)
    }

    fn hear(&self, news: News) {
        let mut state = self.state();
        match news {
            News::Doing(doing) => state.doing = doing,
            News::Counts(counts) => state.counts = counts,
            News::Part(part) => state.parts.push(part),
            News::Found(found) if found.kind == Kind::Pin => {}
            News::Found(found) => match state.found.iter_mut().find(|it| it.id == found.id) {
                Some(earlier) => *earlier = found,
                None => state.found.push(found),
            },
        }
        let (branches, findings) = (state.counts.branches.unwrap_or(0), state.findings());
        if state.samples.last().map_or((0, 0), |it| (it.branches, it.findings)) != (branches, findings) {
            state.samples.push(Sample { at: self.started.elapsed(), branches, findings });
        }
    }
}

impl State {
    /// The open bugs and changes.
    pub fn findings(&self) -> usize {
        self.found.iter().filter(|it| it.is_open).count()
    }
}
