//! Work on several threads, and the queue of modules that they share.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::thread::ScopedJoinHandle;

use ecg_evidence::{ModuleReport, TargetReport};
use ecg_lang::LangError;

use crate::LabError;
use crate::budget::Budget;

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no panic holds this lock")
}

pub fn joined<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|it| std::panic::resume_unwind(it))
}

/// Runs both at the same time. The second stays on this thread.
pub fn beside<A: Send, B>(other: impl FnOnce() -> A + Send, own: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (thread, own) = (scope.spawn(other), own());
        (joined(thread), own)
    })
}

pub fn in_parallel<T: Send>(jobs: usize, work: impl Fn() -> Result<T, LabError> + Sync) -> Result<Vec<T>, LabError> {
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs).map(|_| scope.spawn(&work)).collect();
        threads.into_iter().map(joined).collect()
    })
}

/// Tasks that share a budget by weight.
pub struct Queue<T> {
    /// With the weight of all that wait.
    waiting: Mutex<(VecDeque<(T, f64)>, f64)>,
    pub jobs: usize,
}

impl<T> Queue<T> {
    pub fn new(tasks: impl IntoIterator<Item = (T, f64)>, jobs: usize) -> Self {
        let tasks = VecDeque::from_iter(tasks);
        let (jobs, weight) = (jobs.clamp(1, tasks.len().max(1)), tasks.iter().map(|it| it.1).sum());
        Self { waiting: Mutex::new((tasks, weight)), jobs }
    }

    /// The next task, and its fraction of the time that is left. Some is kept back while others have no job.
    pub fn next(&self) -> Option<(T, f64)> {
        let (tasks, waiting) = &mut *lock(&self.waiting);
        let (task, weight) = tasks.pop_front()?;
        let fraction = if tasks.len() < self.jobs { 1.0 } else { (weight * self.jobs as f64 / *waiting).min(0.8) };
        *waiting -= weight;
        Some((task, fraction))
    }
}

/// What stopped the work on one module as its report, unless it stops all work.
pub fn blocked(module: &str, error: LabError, whole: Budget) -> Result<ModuleReport, LabError> {
    let LabError::Lang(error @ (LangError::Blocked { .. } | LangError::OutOfTime | LangError::Worker(_))) = error
    else {
        return Err(error);
    };
    let (reason, hint) = match whole.is_stopped() {
        true => ("the run was interrupted".to_owned(), None),
        false => (error.to_string(), error.hint()),
    };
    let targets = vec![TargetReport::blocked(module, reason, hint)];
    Ok(ModuleReport { module: module.to_owned(), targets, ..ModuleReport::default() })
}

/// Likewise for the services of one system.
pub fn all_blocked<'m>(
    modules: impl Iterator<Item = &'m str>,
    error: LabError,
    whole: Budget,
) -> Result<Vec<ModuleReport>, LabError> {
    let model = blocked("", error, whole)?;
    let named = |module: &str| {
        let targets = model.targets.iter().map(|it| TargetReport { target: module.to_owned(), ..it.clone() }).collect();
        ModuleReport { module: module.to_owned(), targets, ..ModuleReport::default() }
    };
    Ok(modules.map(named).collect())
}
