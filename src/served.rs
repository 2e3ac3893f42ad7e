//! A command that `ecg mcp` or `ecg serve` runs as a process of its own, with the hidden flag `--served`. Both
//! ends are here.
//!
//! It winds up when its stdin closes, so cancelling it and the death of the server are the same to it.
//! Its news and its failure are marked lines on stderr.

pub mod job;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use ecg_evidence::{Evidence, Kind, Verdict};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::failure::{Exit, Failure, Result};
use crate::workbench::Context;

const NEWS: &str = "served news: ";
const FAILURE: &str = "served failure: ";
/// How long it gets to store what it found.
const GRACE: Duration = Duration::from_secs(5);
const MOST_NOTES: usize = 12;

static IS_SERVED: AtomicBool = AtomicBool::new(false);

/// What to run.
#[derive(Default)]
pub struct Errand {
    /// The command and its own flags.
    pub words: Vec<String>,
    /// Its targets or ids, which are never read as flags.
    pub named: Vec<String>,
    pub budget: Option<Duration>,
    /// Holds files that the command reads or writes, for as long as the errand is kept.
    pub folder: Option<tempfile::TempDir>,
}

#[derive(Serialize, Deserialize)]
pub enum News {
    Doing(String),
    Counts(Counts),
    Found(Found),
    /// A part of the command's result, in a form of its own.
    Part(Value),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub modules: usize,
    pub finished: usize,
    pub cases: u64,
    /// `None` until a search has measured them.
    pub branches: Option<usize>,
}

/// A package, as it stood when it was stored.
#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub id: String,
    pub kind: Kind,
    pub verdict: Verdict,
    pub target: String,
    pub summary: String,
    pub is_open: bool,
}

impl From<&Evidence> for Found {
    fn from(it: &Evidence) -> Self {
        Self {
            id: it.id.clone(),
            kind: it.kind(),
            verdict: it.verdict,
            target: it.target.label().to_owned(),
            summary: it.summary.clone(),
            is_open: it.is_open_bug() || it.is_open_change(),
        }
    }
}

pub fn begin() {
    IS_SERVED.store(true, Ordering::Relaxed);
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        crate::interrupt::STOP.store(true, Ordering::SeqCst);
    });
}

/// Does nothing unless this process is served.
pub fn tell(news: impl FnOnce() -> News) {
    write(NEWS, || json!(news()));
}

pub fn failure(it: &Failure) {
    write(FAILURE, || json!((&it.message, &it.causes, &it.excerpt, &it.hint)));
}

fn write(mark: &str, what: impl FnOnce() -> Value) {
    if IS_SERVED.load(Ordering::Relaxed) {
        let _ = io::stderr().write_all(format!("{mark}{}\n", what()).as_bytes());
    }
}

impl Errand {
    pub fn new(command: &str, named: Vec<String>) -> Self {
        Self { words: vec![command.to_owned()], named, ..Self::default() }
    }

    /// The command's JSON, with what else it had to say under `notes`.
    pub fn run(&self, context: &Context, stop: &AtomicBool, hear: &(dyn Fn(News) + Sync)) -> Result<Value> {
        let name = &self.words[0];
        let broken = |error: io::Error| Failure::new(Exit::Broken, format!("cannot run `ecg {name}`")).cause(error);
        let mut child = self.command(context).and_then(|mut command| command.spawn()).map_err(broken)?;
        let (mut stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");

        let (mut output, mut notes, mut failure) = (Vec::new(), Vec::new(), None);
        thread::scope(|scope| {
            scope.spawn(|| {
                for line in BufReader::new(stderr).split(b'\n').map_while(io::Result::ok) {
                    let line = String::from_utf8_lossy(&line);
                    if let Some(news) = line.strip_prefix(NEWS) {
                        serde_json::from_str(news).into_iter().for_each(hear);
                    } else if let Some(parts) = line.strip_prefix(FAILURE) {
                        failure = serde_json::from_str(parts).ok();
                    } else if notes.len() < MOST_NOTES && !line.is_empty() && !line.starts_with("sandbox: ") {
                        notes.push(line.into_owned());
                    }
                }
            });
            let reading = scope.spawn(|| stdout.read_to_end(&mut output));
            let mut stopped = None;
            while !reading.is_finished() {
                if stop.load(Ordering::SeqCst) {
                    child.stdin = None;
                    if stopped.get_or_insert_with(Instant::now).elapsed() > GRACE {
                        let _ = child.kill();
                    }
                }
                thread::sleep(Duration::from_millis(10));
            }
        });
        let status = child.wait().map_err(broken)?;
        if let Some((message, causes, excerpt, hint)) = failure {
            return Err(Failure { exit: Exit::Usage, message, causes, excerpt, hint });
        }
        let mut report = serde_json::from_slice(&output).ok().filter(Value::is_object).ok_or_else(|| {
            let failure = Failure::new(Exit::Broken, format!("`ecg {name}` ended with no report ({status})"));
            Failure { causes: notes.clone(), ..failure.hint("`ecg list --all` shows what it stored before that") }
        })?;
        report["notes"] = json!(notes);
        Ok(report)
    }

    fn command(&self, context: &Context) -> io::Result<Command> {
        let flags = &context.flags;
        let mut command = Command::new(std::env::current_exe()?);
        command.args(&self.words).args(["--served", "--json", "-C"]).arg(&context.project);
        match self.budget {
            Some(budget) => command.arg(format!("--budget={}ms", budget.as_millis().max(1))),
            None => command.args(flags.cases.map(|cases| format!("--cases={cases}"))),
        };
        command.arg(format!("--sandbox={:?}", flags.sandbox).to_lowercase());
        command.arg(format!("--seed={}", flags.seed));
        command.args(flags.jobs.map(|jobs| format!("--jobs={jobs}")));
        if let Some(environment) = context.environment() {
            command.arg("--env").arg(std::path::absolute(environment)?);
        }
        command.arg("--").args(&self.named).current_dir(&context.project).env("NO_COLOR", "1");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }
}
