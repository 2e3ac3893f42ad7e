//! One process of a service, with its children and its log.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

/// The bytes that are kept of what a service prints during one case.
pub const LOG_LIMIT: usize = 16 * 1024;
pub const PAUSE: Duration = Duration::from_millis(4);
const SHOWN_LINES: usize = 20;
const LARGEST_FILE: u64 = 1 << 20;

/// A file rather than a pipe: printing then wakes nobody, and all of it is there when a case ends.
#[derive(Clone)]
pub struct Log(Arc<File>);

impl Log {
    pub fn create(path: &Path) -> io::Result<Self> {
        let log = Self(Arc::new(File::options().create(true).read(true).append(true).open(path)?));
        let watched = log.clone();
        tokio::spawn(async move {
            loop {
                sleep(Duration::from_millis(50)).await;
                if watched.size() > LARGEST_FILE {
                    watched.note(&watched.take());
                }
            }
        });
        Ok(log)
    }

    pub fn file(&self) -> Arc<File> {
        self.0.clone()
    }

    fn size(&self) -> u64 {
        self.0.metadata().map_or(0, |meta| meta.len())
    }

    pub fn note(&self, text: &str) {
        let _ = io::Write::write_all(&mut &*self.0, text.as_bytes());
    }

    /// The end of what was printed since the last call.
    pub fn take(&self) -> String {
        let size = self.size();
        let from = size.saturating_sub(LOG_LIMIT as u64);
        let mut bytes = vec![0; (size - from) as usize];
        let _ = self.0.read_exact_at(&mut bytes, from).and_then(|()| self.0.set_len(0));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// A log as an error shows it.
pub fn last_lines(log: &str) -> String {
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    let plain = |line: &str| line.chars().filter(|it| !it.is_control()).take(300).collect::<String>();
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter().map(|line| format!("\n  {}", plain(line)));
    if lines.is_empty() { "It printed nothing.".into() } else { format!("Its log ends:{}", last.collect::<String>()) }
}

pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command, log: &Log) -> io::Result<Self> {
        command.stdin(Stdio::null()).stdout(log.0.try_clone()?).stderr(log.0.try_clone()?).process_group(0);
        command.spawn().map(Self)
    }

    /// How it ended, if it has.
    pub fn ending(&mut self) -> Option<String> {
        self.0.try_wait().ok()?.map(|status| status.to_string().replace(':', ""))
    }

    /// Waits for its end, and says whether all went well.
    pub async fn succeeds(&mut self) -> bool {
        while self.ending().is_none() {
            sleep(PAUSE).await;
        }
        self.0.wait().is_ok_and(|status| status.success())
    }

    /// Gives it some time to end by itself.
    pub async fn ends_within(&mut self, time: Duration) -> bool {
        let began = Instant::now();
        while self.ending().is_none() && began.elapsed() < time {
            sleep(PAUSE).await;
        }
        self.ending().is_some()
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: sending a signal touches no memory. The group is the one that it was started in.
        unsafe { libc::kill(-(self.0.id() as i32), signal) };
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(libc::SIGKILL);
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
