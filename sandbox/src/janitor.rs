//! A process that tidies up if ecg is killed before it can.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::docker::engine;
use crate::{folder, role};

pub(crate) const ROLE: &str = "janitor";
const CHORE: &str = "ECG_SANDBOX_CHORE";

#[derive(Serialize, Deserialize)]
pub(crate) enum Chore {
    Folder(PathBuf),
    Containers { host: String, run: String },
}

/// Does its chore when its stdin closes, which only the end of this process causes. Dropping it dismisses it.
#[derive(Debug)]
pub(crate) struct Janitor(Child);

impl Janitor {
    pub fn hire(chore: &Chore) -> io::Result<Self> {
        let mut command = role::command(ROLE)?;
        command.env(CHORE, serde_json::to_string(chore)?);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn main() -> i32 {
    let Some(chore) = std::env::var(CHORE).ok().and_then(|text| serde_json::from_str(&text).ok()) else { return 2 };
    // First it removes what was left by runs that died together with their janitors.
    match chore {
        Chore::Folder(path) => {
            for path in folder::stale() {
                folder::remove(&path);
            }
            wait_for_the_end();
            // Workers that are still being ended may write a little more.
            for _ in 0..50 {
                if folder::remove(&path) {
                    break;
                }
                sleep(Duration::from_millis(100));
            }
        }
        Chore::Containers { host, run } => {
            let _ = engine::remove_dead_runs(&host);
            wait_for_the_end();
            let _ = engine::remove_run(&host, &run);
            // The engine finishes creating a container even if whoever asked for it has died.
            sleep(Duration::from_secs(2));
            let _ = engine::remove_run(&host, &run);
        }
    }
    0
}

fn wait_for_the_end() {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
}
