//! Ctrl-C: the first asks the work to wind up, and the second ends the process.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::failure::{Exit, Failure, Result};
use crate::terminal::{PLAIN, Text};

/// What shells report for a process that SIGINT ended.
const INTERRUPTED: i32 = 130;
/// `timeout` and CI runners signal a process and then its group, so one request can arrive twice.
const ECHO: Duration = Duration::from_millis(200);

pub static STOP: AtomicBool = AtomicBool::new(false);

/// Also takes SIGTERM and SIGHUP, which is how CI cancels a job.
pub fn listen() -> Result<()> {
    static IS_LISTENING: AtomicBool = AtomicBool::new(false);
    if IS_LISTENING.swap(true, Ordering::SeqCst) {
        return Ok(());
    }
    let mut first = None;
    let on_signal = move || {
        let since = first.get_or_insert_with(Instant::now).elapsed();
        if STOP.swap(true, Ordering::SeqCst) {
            if since < ECHO {
                return;
            }
            // The sandbox cleans up after a process that has gone, as it does after a kill.
            std::process::exit(INTERRUPTED);
        }
        Text::default()
            .line(PLAIN, "")
            .line(PLAIN, "Stopping, and keeping what was found. Ctrl-C again ends at once.")
            .eprint();
    };
    ctrlc::set_handler(on_signal).map_err(|error| Failure::new(Exit::Broken, "cannot listen for Ctrl-C").cause(error))
}

pub fn happened() -> bool {
    STOP.load(Ordering::SeqCst)
}
