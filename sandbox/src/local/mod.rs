//! The local enforcer: Landlock and seccomp, inside namespaces where the machine allows them.
//!
//! Each worker has a keeper process, which confines it, holds it to its caps and ends it. Frames go straight
//! through pipes; the keeper is not in their path.

pub(crate) mod confine;
pub(crate) mod keeper;
mod namespaces;
mod referee;
pub(crate) mod seccomp;
mod server;
mod tree;

use std::io::{self, BufRead, BufReader, IoSlice, PipeReader, PipeWriter, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Child;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::error::Promise;
use crate::policy::SCRATCH;
use crate::sandbox::Backend;
use crate::view::View;
use crate::worker::{Channel, Ending, Progress};
use crate::{Command, Policy, Refusal, Worker, role};
use keeper::{Plan, Report};

const PIPE_SIZE: usize = 1 << 20;
const START_DEADLINE: Duration = Duration::from_secs(60);
/// How long a worker that closed its pipe gets to exit, so that we can report its status.
const EXIT_GRACE: Duration = Duration::from_secs(1);
const START: Promise =
    Promise { to: "start a process", hint: "check that /proc is mounted, and the limits that `ulimit -a` shows" };

struct Local {
    view: View,
    namespaces: bool,
    keepers: Mutex<Vec<Weak<Keeper>>>,
}

pub(crate) fn open(policy: &Policy, view: View, namespaces: bool) -> Result<Box<dyn Backend>, Refusal> {
    let local = Local { view, namespaces, keepers: Mutex::default() };
    local.start(policy, None)?;
    Ok(Box::new(local))
}

impl Local {
    /// With no command, the confined process checks its confinement and exits.
    fn start(&self, policy: &Policy, command: Option<&Command>) -> Result<Pipes, Refusal> {
        static WORKERS: AtomicU64 = AtomicU64::new(0);
        let run_folder = policy.snapshot.run_folder().to_owned();
        let scratch = match self.namespaces {
            true => PathBuf::from(SCRATCH),
            false => run_folder.join(format!("scratch-{}", WORKERS.fetch_add(1, Ordering::Relaxed))),
        };
        let plan = Plan {
            command: command.map(|command| policy.complete(command, &scratch)),
            view: self.view.clone(),
            namespaces: self.namespaces,
            helps_server: policy.has_server && !self.namespaces,
            limits: policy.limits,
            snapshot: policy.snapshot.root().to_owned(),
            run_folder,
            scratch,
        };
        let mut pipes = Pipes::to_new_keeper(&plan).map_err(|error| START.broken(error))?;
        match pipes.report(START_DEADLINE) {
            Some(Report::Started) => Ok(pipes),
            Some(Report::Refused(refusal)) => Err(refusal),
            _ => Err(START.broken("its keeper did not answer")),
        }
    }
}

impl Backend for Local {
    fn spawn(&self, policy: &Policy, command: &Command) -> Result<Worker, Refusal> {
        let pipes = self.start(policy, Some(command))?;
        let mut keepers = self.keepers.lock().expect("nothing panics under this lock");
        keepers.retain(|keeper| keeper.strong_count() > 0);
        keepers.push(Arc::downgrade(&pipes.keeper));
        Ok(Worker::new(Box::new(pipes), policy.limits.output))
    }

    fn shutdown(&self) {
        let keepers = self.keepers.lock().expect("nothing panics under this lock");
        let keepers: Vec<_> = keepers.iter().filter_map(Weak::upgrade).collect();
        keepers.iter().for_each(|keeper| keeper.dismiss());
        keepers.iter().for_each(|keeper| keeper.wait());
    }
}

struct Keeper {
    /// The keeper ends its worker when this closes. Unlike a parent-death signal, it is tied to no thread.
    lifeline: UnixStream,
    process: Mutex<Child>,
}

impl Keeper {
    fn dismiss(&self) {
        let _ = self.lifeline.shutdown(Shutdown::Write);
    }

    fn wait(&self) {
        let _ = self.process.lock().map(|mut process| process.wait());
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.dismiss();
        self.wait();
    }
}

struct Pipes {
    stdin: PipeWriter,
    stdout: PipeReader,
    reports: BufReader<UnixStream>,
    keeper: Arc<Keeper>,
}

impl Pipes {
    fn to_new_keeper(plan: &Plan) -> io::Result<Self> {
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (lifeline, their_lifeline) = UnixStream::pair()?;
        // A user who is over their quota of pipe buffers keeps the default size.
        let _ = rustix::pipe::fcntl_setpipe_size(&stdin, PIPE_SIZE);
        let _ = rustix::pipe::fcntl_setpipe_size(&stdout, PIPE_SIZE);
        rustix::io::ioctl_fionbio(&stdin, true)?;
        rustix::io::ioctl_fionbio(&stdout, true)?;
        let reports = BufReader::new(lifeline.try_clone()?);
        let process = (role::command(keeper::ROLE)?.env_clear().env(role::VARIABLE, keeper::ROLE))
            .stdin(their_stdin)
            .stdout(their_stdout)
            .stderr(OwnedFd::from(their_lifeline))
            .spawn()?;
        let keeper = Arc::new(Keeper { lifeline, process: Mutex::new(process) });
        (&keeper.lifeline).write_all((serde_json::to_string(plan)? + "\n").as_bytes())?;
        Ok(Self { stdin, stdout, reports, keeper })
    }

    fn report(&mut self, deadline: Duration) -> Option<Report> {
        let mut line = String::new();
        self.reports.get_ref().set_read_timeout(Some(deadline)).ok()?;
        self.reports.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }
}

impl Channel for Pipes {
    fn exchange(&mut self, outgoing: &[IoSlice<'_>], inbox: Option<&mut Vec<u8>>, until: Instant) -> Progress {
        let mut is_broken = false;
        if !outgoing.is_empty() {
            match rustix::io::writev(&self.stdin, outgoing) {
                Ok(written) => return Progress::Moved(written),
                Err(Errno::AGAIN | Errno::INTR) => {}
                Err(_) => is_broken = true,
            }
        }
        let mut fds = [PollFd::new(&self.stdout, PollFlags::IN), PollFd::new(&self.stdin, PollFlags::OUT)];
        let wanted = usize::from(inbox.is_none())..if outgoing.is_empty() { 1 } else { 2 };
        let left = Timespec::try_from(until.saturating_duration_since(Instant::now())).unwrap_or_default();
        if poll(&mut fds[wanted], Some(&left)) == Ok(0) {
            return Progress::TimedOut;
        }
        match inbox.filter(|_| !fds[0].revents().is_empty()) {
            Some(inbox) => {
                if inbox.len() == inbox.capacity() {
                    inbox.reserve(64 * 1024);
                }
                match rustix::io::read(&self.stdout, rustix::buffer::spare_capacity(inbox)) {
                    Ok(1..) | Err(Errno::AGAIN | Errno::INTR) => Progress::Moved(0),
                    _ => Progress::Closed,
                }
            }
            None if is_broken => Progress::Closed,
            None => Progress::Moved(0),
        }
    }

    fn last_words(&mut self) -> String {
        let report = self.report(EXIT_GRACE).or_else(|| {
            self.keeper.dismiss();
            self.report(START_DEADLINE)
        });
        match report {
            Some(Report::Ended(words)) => words,
            _ => Ending::Stopped.to_string(),
        }
    }
}
