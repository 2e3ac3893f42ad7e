//! The process that stands between ecg and one worker. It has one thread, so it may fork freely.
//!
//! Its stdin and stdout are the worker's. Its stderr is a socket to ecg: a plan comes in, reports go out, and when
//! ecg's end closes, for whatever reason, the keeper ends the worker's whole tree and removes its scratch folder.

use std::fs;
use std::io::{self, BufRead, BufReader, IoSlice, IoSliceMut, PipeReader, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use rustix::process::{self, Pid, PidfdFlags, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::referee::Referee;
use super::{START, confine, namespaces, tree};
use crate::error::Promise;
use crate::view::View;
use crate::worker::{Ending, Tail};
use crate::{Command, Limits, Refusal, folder, role};

pub(crate) const ROLE: &str = "keeper";
/// Bytes a second that a process can fill, generously. The nearer to its cap a worker is, the sooner we look again.
const FASTEST_GROWTH: f64 = 8e9;
const SHORTEST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);
const WATCH: Promise = Promise { to: "cap memory and processes", hint: "use a kernel with CONFIG_PROC_CHILDREN" };
const RUN: Promise = Promise { to: "run the program", hint: "check the program, and allow a script's interpreter too" };

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    /// None for a trial.
    pub command: Option<Command>,
    pub view: View,
    pub namespaces: bool,
    /// A server without namespaces, which the keeper must help.
    pub helps_server: bool,
    pub limits: Limits,
    pub snapshot: PathBuf,
    pub run_folder: PathBuf,
    pub scratch: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started,
    Refused(Refusal),
    Ended(String),
}

pub(crate) fn main() -> i32 {
    // SAFETY: ignoring a signal runs no code. Reporting to an ecg that has died must not stop the clean-up.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let Ok(lifeline) = io::stderr().as_fd().try_clone_to_owned().map(UnixStream::from) else { return 2 };
    let mut line = String::new();
    let _ = BufReader::new(&lifeline).read_line(&mut line);
    let Ok(plan) = serde_json::from_str::<Plan>(&line) else { return 2 };
    let report = |report: Report| {
        let _ = serde_json::to_string(&report).map(|line| (&lifeline).write_all((line + "\n").as_bytes()));
    };
    let last = match start(&plan) {
        Ok(mut watch) => {
            report(Report::Started);
            let ending = watch.until_it_ends(&plan, &lifeline);
            tree::end_all();
            while watch.read_stderr() {}
            Report::Ended(watch.tail.followed_by(&ending))
        }
        Err(refusal) => {
            tree::end_all();
            Report::Refused(refusal)
        }
    };
    if !plan.namespaces {
        folder::remove(&plan.scratch);
    }
    report(last);
    0
}

/// Returns the child's id in the parent, and None in the child, which dies with its parent.
pub(super) fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: a keeper has one thread, so no lock can be held at this moment.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(process::set_parent_process_death_signal(Some(Signal::KILL)).map(|()| None)?),
        child => Ok(Pid::from_raw(child)),
    }
}

/// Lets go of the worker's pipes, so that ecg sees them close when the worker ends.
pub(super) fn release_pipes() {
    // SAFETY: nothing in a keeper uses its stdin or stdout.
    unsafe {
        libc::close(0);
        libc::close(1);
    }
}

fn start(plan: &Plan) -> Result<Watch, Refusal> {
    if plan.namespaces {
        namespaces::enter(plan)?;
    } else {
        fs::create_dir(&plan.scratch).map_err(|error| START.broken(error))?;
    }
    fs::metadata("/proc/thread-self/children").map_err(|error| WATCH.broken(error))?;
    fork_worker(plan).map_err(|error| START.broken(error))?
}

fn fork_worker(plan: &Plan) -> io::Result<Result<Watch, Refusal>> {
    process::set_child_subreaper(Some(process::getpid()))?;
    let (stderr, their_stderr) = io::pipe()?;
    let (mut news, their_news) = UnixStream::pair()?;
    let Some(worker) = fork()? else {
        let Err(refusal) = become_worker(plan, their_stderr.into(), &their_news);
        let _ = serde_json::to_writer(&their_news, &refusal);
        role::exit(127)
    };
    drop((their_stderr, their_news));
    release_pipes();
    // The child sends a byte with its seccomp listener, then a refusal if it has one. Executing closes the socket.
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    let mut text = vec![b' '];
    rustix::net::recvmsg(&news, &mut [IoSliceMut::new(&mut text)], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    news.read_to_end(&mut text)?;
    if !text.trim_ascii().is_empty() {
        return Ok(Err(serde_json::from_slice(&text)?));
    }
    let listener = attached.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    });
    let listener = listener.ok_or_else(|| io::Error::other("it died while it was being confined"))?;
    rustix::io::ioctl_fionbio(&stderr, true)?;
    let exit = process::pidfd_open(worker, PidfdFlags::empty())?;
    let referee = Referee::new(listener, plan);
    Ok(Ok(Watch { worker, exit, referee, stderr: Some(stderr), tail: Tail::default() }))
}

fn become_worker(plan: &Plan, stderr: OwnedFd, news: &UnixStream) -> Result<std::convert::Infallible, Refusal> {
    let listener = confine::this_process(plan)?;
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    let fds = [listener.as_fd()];
    attached.push(SendAncillaryMessage::ScmRights(&fds));
    rustix::net::sendmsg(news, &[IoSlice::new(b" ")], &mut attached, SendFlags::empty())
        .map_err(|error| START.broken(error))?;
    let Some(command) = &plan.command else {
        confine::check(&plan.view, &plan.snapshot)?;
        role::exit(0)
    };
    Err(execute(std::process::Command::new(&command.program).stderr(stderr), command))
}

/// Becomes the command, or says why not.
pub(crate) fn execute(process: &mut std::process::Command, command: &Command) -> Refusal {
    let error = process.args(&command.args).env_clear().envs(&command.variables).exec();
    RUN.broken(format_args!("`{}`: {error}", command.program.display()))
}

/// A running worker.
struct Watch {
    worker: Pid,
    /// Readable once the worker has exited.
    exit: OwnedFd,
    referee: Referee,
    /// None once it has closed.
    stderr: Option<PipeReader>,
    tail: Tail,
}

impl Watch {
    fn until_it_ends(&mut self, plan: &Plan, lifeline: &UnixStream) -> Ending {
        let mut next_look = Instant::now() + SHORTEST_PAUSE;
        loop {
            let pause = Timespec::try_from(next_look.saturating_duration_since(Instant::now())).unwrap_or_default();
            let stderr = self.stderr.as_ref().map_or(self.exit.as_fd(), AsFd::as_fd);
            let mut fds = [lifeline.as_fd(), self.exit.as_fd(), self.referee.as_fd(), stderr]
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
            let _ = poll(&mut fds, Some(&pause));
            let is_asked = fds[2].revents().contains(PollFlags::IN);
            let [is_dismissed, has_exited, _, has_written] = fds.map(|fd| !fd.revents().is_empty());
            if is_dismissed {
                return Ending::Stopped;
            }
            if is_asked {
                self.referee.answer();
            }
            if has_written {
                self.read_stderr();
            }
            if has_exited || Instant::now() >= next_look {
                match self.look(plan) {
                    Ok(pause) => next_look = Instant::now() + pause,
                    Err(ending) => return ending,
                }
            }
        }
    }

    /// Collects the dead and applies the caps. Returns how long the next look can wait.
    fn look(&mut self, plan: &Plan) -> Result<Duration, Ending> {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if pid == self.worker {
                let exited = || Ending::Exited(status.exit_status().unwrap_or_default());
                return Err(status.terminating_signal().map_or_else(exited, Ending::Signalled));
            }
        }
        let Limits { memory, disk, .. } = plan.limits;
        // In a namespace the scratch folder is a file system of that size.
        if !plan.namespaces && folder::size(&plan.scratch) + tree::unlinked_bytes() > disk + disk / 8 {
            return Err(Ending::DiskCap(disk));
        }
        let (used, largest) = tree::memory(memory);
        // As the kernel does in a container: only the largest process dies, so a parent can outlive its child.
        match largest.filter(|_| used > memory) {
            Some(largest) if largest == self.worker => return Err(Ending::MemoryCap(memory)),
            Some(largest) => drop(process::kill_process(largest, Signal::KILL)),
            None => {}
        }
        let until_full = Duration::from_secs_f64(memory.saturating_sub(used) as f64 / FASTEST_GROWTH);
        Ok(until_full.clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }

    /// Says whether there was anything to read.
    fn read_stderr(&mut self) -> bool {
        let mut bytes = [0; 64 * 1024];
        match self.stderr.as_mut().map(|stderr| stderr.read(&mut bytes)) {
            Some(Ok(0)) => self.stderr = None,
            Some(Ok(count)) => {
                self.tail.push(&bytes[..count]);
                return true;
            }
            _ => {}
        }
        false
    }
}
