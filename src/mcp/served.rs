//! A command that the server runs as a process of its own, with the hidden flag `--served`. Both ends are here.
//!
//! It winds up when its stdin closes, so cancelling a call and the death of the server are the same to it.
//! Its progress and its failure are marked lines on stderr.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::tool::Call;
use crate::failure::{Exit, Failure, Result};

const PROGRESS: &str = "served progress: ";
const FAILURE: &str = "served failure: ";
/// How long it gets to store what it found.
const GRACE: Duration = Duration::from_secs(5);
const MOST_NOTES: usize = 12;

static IS_SERVED: AtomicBool = AtomicBool::new(false);

pub fn begin() {
    IS_SERVED.store(true, Ordering::Relaxed);
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        crate::interrupt::STOP.store(true, Ordering::SeqCst);
    });
}

pub fn progress(doing: &str) {
    tell(PROGRESS, || json!(doing));
}

pub fn failure(it: &Failure) {
    tell(FAILURE, || json!((&it.message, &it.causes, &it.excerpt, &it.hint)));
}

fn tell(mark: &str, what: impl FnOnce() -> Value) {
    if IS_SERVED.load(Ordering::Relaxed) {
        let _ = io::stderr().write_all(format!("{mark}{}\n", what()).as_bytes());
    }
}

/// The command's JSON, with what else it had to say under `notes`.
pub(super) fn run(call: &Call, words: &[String], named: &[String]) -> Result<Value> {
    let broken = |error: io::Error| Failure::new(Exit::Broken, format!("cannot run `ecg {}`", words[0])).cause(error);
    let context = &call.session.context;
    let mut command = Command::new(std::env::current_exe().map_err(broken)?);
    let left = call.time.saturating_sub(call.started.elapsed()).as_millis().max(1);
    command.args(words).args(["--served", "--json", &format!("--budget={left}ms"), "-C"]).arg(&context.project);
    command.arg(format!("--sandbox={:?}", context.flags.sandbox).to_lowercase());
    command.arg(format!("--seed={}", context.flags.seed));
    command.args(context.flags.jobs.map(|jobs| format!("--jobs={jobs}")));
    if let Some(environment) = context.environment() {
        command.arg("--env").arg(std::path::absolute(environment).map_err(broken)?);
    }
    command.arg("--").args(named).current_dir(&context.project).env("NO_COLOR", "1");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(broken)?;
    let (mut stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");

    let (mut output, mut notes, mut failure) = (Vec::new(), Vec::new(), None);
    thread::scope(|scope| {
        scope.spawn(|| {
            for line in BufReader::new(stderr).lines().map_while(io::Result::ok) {
                if let Some(doing) = line.strip_prefix(PROGRESS) {
                    (call.say)(serde_json::from_str(doing).unwrap_or_default());
                } else if let Some(parts) = line.strip_prefix(FAILURE) {
                    failure = serde_json::from_str(parts).ok();
                } else if notes.len() < MOST_NOTES && !line.is_empty() && !line.starts_with("sandbox: ") {
                    notes.push(line);
                }
            }
        });
        let reading = scope.spawn(|| stdout.read_to_end(&mut output));
        let mut stopped = None;
        while !reading.is_finished() {
            if call.stop.load(Ordering::SeqCst) {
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
    let mut report: Value = serde_json::from_slice(&output).map_err(|_| {
        let failure = Failure::new(Exit::Broken, format!("`ecg {}` ended with no report ({status})", words[0]));
        Failure { causes: notes.clone(), ..failure.hint("`list_evidence` shows what it stored before that") }
    })?;
    report["notes"] = json!(notes);
    Ok(report)
}
