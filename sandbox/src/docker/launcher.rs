//! The first process in a pull-free container: ecg's own executable, which the host's libraries can run.
//!
//! It checks from inside that the container works, which is the trial, and says so in a frame. Then it takes a
//! command in a frame and becomes it, so the trial's container is also the first worker's.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bollard::models::ContainerCreateBody;
use landlock::{AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, path_beneath_rules};
use serde::{Deserialize, Serialize};

use super::Share;
use super::container::START;
use crate::error::Promise;
use crate::local::{confine, keeper};
use crate::view::View;
use crate::{Command, Refusal, Worker, role};

pub(crate) const ROLE: &str = "launcher";
const PATH: &str = "/.ecg/launcher";
const PLAN: &str = "ECG_SANDBOX_PLAN";
const READY_DEADLINE: Duration = Duration::from_secs(60);
const SAME_SYSTEM: Promise =
    Promise { to: "use this machine's libraries", hint: "name an `image` in ecg.ron that holds the project's runtime" };

#[derive(Serialize, Deserialize)]
struct Plan {
    view: View,
    snapshot: PathBuf,
    /// Tells this machine's files from those that a remote engine finds at the same paths.
    stamps: Vec<Option<(u64, i64)>>,
}

fn stamps(view: &View) -> Vec<Option<(u64, i64)>> {
    view.executable.iter().map(|path| fs::metadata(path).ok().map(|meta| (meta.len(), meta.mtime()))).collect()
}

/// Puts this executable beside the snapshot, where an upgrade or a rebuild cannot replace it during the run.
pub(super) fn share(run_folder: &Path) -> io::Result<Share> {
    let source = run_folder.join(ROLE);
    if !source.exists() && std::env::current_exe().and_then(|path| fs::hard_link(path, &source)).is_err() {
        fs::copy(role::EXECUTABLE, &source)?;
    }
    Ok(Share { source, target: PATH.into() })
}

/// Makes a container start the launcher.
pub(super) fn configure(body: &mut ContainerCreateBody, view: &View, snapshot: &Path) -> Result<(), Refusal> {
    let plan = Plan { view: view.clone(), snapshot: snapshot.to_owned(), stamps: stamps(view) };
    let plan = serde_json::to_string(&plan).map_err(|error| START.broken(error))?;
    body.entrypoint = Some(vec![PATH.into()]);
    body.env = Some(vec![format!("{}={ROLE}", role::VARIABLE), format!("{PLAN}={plan}")]);
    Ok(())
}

pub(super) fn await_ready(worker: &mut Worker) -> Result<(), Refusal> {
    let verdict = worker.receive(READY_DEADLINE).map_err(|error| SAME_SYSTEM.broken(error))?;
    serde_json::from_slice(&verdict).map_err(|error| START.broken(error))?
}

pub(super) fn launch(worker: &mut Worker, command: &Command) -> Result<(), Refusal> {
    let command = serde_json::to_vec(command).map_err(|error| START.broken(error))?;
    worker.send(&command).map_err(|error| START.broken(error))
}

pub(crate) fn main() -> i32 {
    match next_command() {
        Ok(command) => eprintln!("{}", keeper::execute(&mut std::process::Command::new(&command.program), &command)),
        Err(error) => eprintln!("{error}"),
    }
    127
}

fn next_command() -> io::Result<Command> {
    let verdict = prepare(&serde_json::from_str(&std::env::var(PLAN).unwrap_or_default())?);
    let frame = serde_json::to_vec(&verdict)?;
    io::stdout().write_all(&[&(frame.len() as u32).to_le_bytes(), &frame[..]].concat())?;
    io::stdout().flush()?;
    verdict.map_err(|refusal| io::Error::other(refusal.to_string()))?;
    // Unbuffered: what follows this frame is the worker's.
    let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut header = [0; 4];
    stdin.read_exact(&mut header)?;
    let mut frame = vec![0; u32::from_le_bytes(header) as usize];
    stdin.read_exact(&mut frame)?;
    Ok(serde_json::from_slice(&frame)?)
}

fn prepare(plan: &Plan) -> Result<(), Refusal> {
    confine::check(&plan.view, &plan.snapshot)?;
    if stamps(&plan.view) != plan.stamps {
        return Err(SAME_SYSTEM.broken("the engine runs on another system"));
    }
    restrict_programs(&plan.view).map_err(|error| START.broken(error))
}

/// The system's programs are not mounted. Where the kernel has Landlock, this also stops those in readable folders.
fn restrict_programs(view: &View) -> Result<(), RulesetError> {
    // Any ruleset forbids moving files between folders, unless it grants that.
    (Ruleset::default().handle_access(AccessFs::Execute | AccessFs::Refer)?.create()?)
        .add_rules(path_beneath_rules(&view.executable, AccessFs::Execute))?
        .add_rules(path_beneath_rules(["/"], AccessFs::Refer))?
        .restrict_self()
        .map(drop)
}
