//! The commands that the page has started. Each has a name, and a later one of that name takes its place.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::failure::{Exit, Failure, Result};
use crate::served::Errand;
use crate::served::job::Job;
use crate::workbench::Context;

const MOST_AT_ONCE: usize = 4;
const MOST_KEPT: usize = 200;

pub struct Jobs {
    context: Arc<Context>,
    by_name: Mutex<BTreeMap<String, Arc<Job>>>,
}

impl Jobs {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context, by_name: Mutex::default() }
    }

    pub fn start(&self, name: &str, errand: Errand) -> Result<()> {
        let mut jobs = self.all();
        if crate::interrupt::happened() {
            return Err(Failure::usage("`ecg serve` is stopping").hint("start it again"));
        }
        let hint = "wait until it ends, or cancel it";
        if jobs.get(name).is_some_and(|job| job.is_running()) {
            return Err(Failure::usage(format!("`ecg {name}` is running already")).hint(hint));
        }
        if jobs.values().filter(|job| job.is_running()).count() >= MOST_AT_ONCE {
            return Err(Failure::usage(format!("{MOST_AT_ONCE} commands are running already")).hint("wait for one"));
        }
        if jobs.len() >= MOST_KEPT {
            jobs.retain(|_, job| job.is_running());
        }
        let (job, context) = (Arc::new(Job::new(errand)), self.context.clone());
        let started = job.clone();
        let thread = thread::Builder::new().spawn(move || started.run(&context));
        thread.map_err(|error| Failure::new(Exit::Broken, format!("cannot start `ecg {name}`")).cause(error))?;
        jobs.insert(name.to_owned(), job);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<Arc<Job>> {
        self.all().get(name).cloned()
    }

    /// Cancels them all, and waits until their processes have gone.
    pub fn end(&self) {
        let jobs = std::mem::take(&mut *self.all());
        jobs.values().for_each(|job| job.cancel());
        while jobs.values().any(|job| Arc::strong_count(job) > 1 && job.is_running()) {
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn all(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Job>>> {
        self.by_name.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
