//! The same work on each of many items.

use rayon::prelude::*;

/// As much as a main thread has, since values nest.
const STACK: usize = 8 << 20;

/// The results are in the items' order. With one job, or where no thread can be started, this thread does it all.
pub fn map_in_parallel<T: Sync, U: Send>(jobs: usize, items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let threads = jobs.min(items.len());
    let pool = (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK).build());
    match pool {
        Some(Ok(pool)) => pool.install(|| items.par_iter().with_max_len(1).map(&work).collect()),
        _ => items.iter().map(work).collect(),
    }
}
