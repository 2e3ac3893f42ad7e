//! Ctrl-C: the first asks the work to wind up, and the second ends the process.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::failure::{Exit, Failure, Result};
use crate::terminal::{PLAIN, Text};

/// What shells report for a process that SIGINT ended.
const INTERRUPTED: i32 = 130;

pub static STOP: AtomicBool = AtomicBool::new(false);

/// Also takes SIGTERM and SIGHUP, which is how CI cancels a job.
pub fn listen() -> Result<()> {
    let on_signal = || {
        if STOP.swap(true, Ordering::SeqCst) {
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
