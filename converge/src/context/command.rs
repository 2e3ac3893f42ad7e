//! Runs an allowed program in a sandbox of its own. The worker, which starts it and reports, is ecg itself.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use ecg_lang::LangError;
use ecg_sandbox::{Choice, Command, Policy, Sandbox, WorkerError};
use serde::{Deserialize, Serialize};

use super::{ROOM, Ran};

const ROLE: &str = "ECG_COMMAND_ROLE";
/// For the worker to start and to report.
const GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Order {
    program: PathBuf,
    arguments: Vec<String>,
    folder: PathBuf,
    limit: Duration,
}

/// The first word is one of the policy's programs, by path or by name, with or without its version. It runs in the read-only snapshot.
pub fn run(
    choice: Choice,
    policy: &Policy,
    words: &[String],
    limit: Duration,
    stop: &AtomicBool,
) -> Result<Ran, LangError> {
    let (name, arguments) = words.split_first().map_or(("", words), |(name, rest)| (name, rest));
    let is_exact = |it: &&PathBuf| *it == Path::new(name) || it.file_name().is_some_and(|it| it == name);
    let is_versioned = |it: &&PathBuf| {
        let version = it.file_name().and_then(|it| it.to_str()?.strip_prefix(name));
        version.is_some_and(|it| it.chars().all(|it| it.is_ascii_digit() || it == '.'))
    };
    let program = policy
        .programs
        .iter()
        .find(is_exact)
        .or_else(|| policy.programs.iter().find(is_versioned))
        .ok_or_else(|| refusal(policy, name))?
        .clone();
    let order = Order { program, arguments: arguments.to_vec(), folder: policy.snapshot.root().to_owned(), limit };
    let own = std::env::current_exe().map_err(failed)?;
    let mut policy = policy.clone();
    policy.readable.push(own.clone());
    policy.programs.push(own.clone());
    let sandbox = Sandbox::open(choice, policy)?;
    let command = Command { program: own, variables: [(ROLE.into(), "1".into())].into(), ..Command::default() };
    let mut worker = sandbox.spawn(&command)?;
    worker.send(&serde_json::to_vec(&order).map_err(failed)?).map_err(failed)?;
    let until = Instant::now() + limit + GRACE;
    let ran = loop {
        match worker.receive(Duration::from_millis(50)) {
            Ok(report) => break serde_json::from_slice(&report).map_err(failed)?,
            Err(WorkerError::TimedOut) if stop.load(Ordering::Relaxed) => return Err(LangError::OutOfTime),
            Err(WorkerError::TimedOut) if Instant::now() < until => {}
            Err(WorkerError::TimedOut) => break Ran { timed_out: true, ..Ran::default() },
            Err(error @ WorkerError::EngineLost) => return Err(error.into()),
            Err(error) => break Ran { error: Some(error.to_string()), ..Ran::default() },
        }
    };
    Ok(ran.tidied(&sandbox, limit))
}

fn failed(error: impl ToString) -> LangError {
    LangError::Worker(error.to_string())
}

fn refusal(policy: &Policy, name: &str) -> LangError {
    let names: BTreeSet<_> = policy.programs.iter().filter_map(|it| it.file_name()?.to_str()).collect();
    let names = names.into_iter().collect::<Vec<_>>().join(", ");
    LangError::Usage {
        message: format!("`{name}` is not on the sandbox's list of programs"),
        hint: Some(format!("use one of these: {names}. A person can add others to `sandbox.programs` in ecg.ron")),
    }
}

/// If this process was started as the worker, does its work and ends.
pub fn play() {
    if std::env::var_os(ROLE).is_some() {
        std::process::exit(serve().inspect_err(|error| eprintln!("{error}")).is_err().into());
    }
}

fn serve() -> io::Result<()> {
    let mut size = [0; 4];
    io::stdin().read_exact(&mut size)?;
    let order: Order = serde_json::from_reader(io::stdin().take(u32::from_le_bytes(size).into()))?;
    let unstarted = |error| Ran { error: Some(format!("it cannot be run: {error}")), ..Ran::default() };
    let report = serde_json::to_vec(&carry_out(&order).unwrap_or_else(unstarted))?;
    io::stdout().write_all(&[&(report.len() as u32).to_le_bytes()[..], &report].concat())?;
    io::stdout().flush()
}

fn carry_out(order: &Order) -> io::Result<Ran> {
    // A pipe would stay open for as long as any child of the program lives.
    let [out, err] = [".stdout", ".stderr"].map(|name| std::env::temp_dir().join(name));
    let mut command = std::process::Command::new(&order.program);
    command.args(&order.arguments).current_dir(&order.folder).env_remove(ROLE).stdin(Stdio::null());
    let mut child = command.stdout(File::create(&out)?).stderr(File::create(&err)?).spawn()?;
    let until = Instant::now() + order.limit;
    while child.try_wait()?.is_none() && Instant::now() < until {
        std::thread::sleep(Duration::from_millis(2));
    }
    // One that is still running ends with its worker.
    let ending = child.try_wait()?;
    let start = |path: &Path| {
        let mut bytes = Vec::new();
        File::open(path)?.take(4 * ROOM as u64 + 4).read_to_end(&mut bytes)?;
        io::Result::Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    Ok(Ran {
        stdout: start(&out)?,
        stderr: start(&err)?,
        status: ending.and_then(|it| it.code()),
        error: ending.filter(|it| it.code().is_none()).map(|it| format!("it was ended by {it}")),
        timed_out: ending.is_none(),
        ..Ran::default()
    })
}
