//! Judges the system calls that neither Landlock nor a plain filter can.
//!
//! Forks are counted here because RLIMIT_NPROC spares root and counts a user's other processes. Without namespaces,
//! signals and changes to a file's mode, owner or times are checked too: Landlock does not cover them, or only lately.

use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::*;
use rustix::fs::{Mode, OFlags};

use super::keeper::Plan;
use super::server::{self, Server};
use super::tree;

/// _IOW('!', 4, u64), from Linux 6.6: run the keeper on the core of the caller that waits for it.
const SET_FLAGS: c_ulong = 0x4008_2104;
const SYNC_WAKE_UP: c_ulong = 1;

/// What a call acts on. Numbers are positions of its arguments.
#[derive(Clone, Copy)]
enum Subject {
    NewProcess,
    /// The first argument is a process or thread, or a negated process group.
    Process,
    /// The first argument says what kind of id the second is.
    Priority,
    Descriptor,
    Path {
        follows: bool,
    },
    /// A folder's descriptor, then a path.
    PathAt {
        flags: Option<usize>,
    },
}

const SUBJECTS: &[(i64, Subject)] = &[
    (SYS_clone, Subject::NewProcess),
    (SYS_kill, Subject::Process),
    (SYS_tkill, Subject::Process),
    (SYS_tgkill, Subject::Process),
    (SYS_rt_sigqueueinfo, Subject::Process),
    (SYS_rt_tgsigqueueinfo, Subject::Process),
    (SYS_pidfd_open, Subject::Process),
    (SYS_prlimit64, Subject::Process),
    (SYS_sched_setaffinity, Subject::Process),
    (SYS_sched_setscheduler, Subject::Process),
    (SYS_sched_setparam, Subject::Process),
    (SYS_sched_setattr, Subject::Process),
    (SYS_setpriority, Subject::Priority),
    (SYS_fchmod, Subject::Descriptor),
    (SYS_fchown, Subject::Descriptor),
    (SYS_fsetxattr, Subject::Descriptor),
    (SYS_fremovexattr, Subject::Descriptor),
    (SYS_truncate, Subject::Path { follows: true }),
    (SYS_setxattr, Subject::Path { follows: true }),
    (SYS_removexattr, Subject::Path { follows: true }),
    (SYS_lsetxattr, Subject::Path { follows: false }),
    (SYS_lremovexattr, Subject::Path { follows: false }),
    (SYS_fchmodat, Subject::PathAt { flags: None }),
    (SYS_fchownat, Subject::PathAt { flags: Some(4) }),
    (SYS_utimensat, Subject::PathAt { flags: Some(3) }),
];

#[cfg(target_arch = "x86_64")]
const LEGACY_SUBJECTS: &[(i64, Subject)] = &[
    (SYS_fork, Subject::NewProcess),
    (SYS_vfork, Subject::NewProcess),
    (SYS_chmod, Subject::Path { follows: true }),
    (SYS_chown, Subject::Path { follows: true }),
    (SYS_lchown, Subject::Path { follows: false }),
    (SYS_utime, Subject::Path { follows: true }),
    (SYS_utimes, Subject::Path { follows: true }),
    (SYS_futimesat, Subject::PathAt { flags: None }),
];
#[cfg(not(target_arch = "x86_64"))]
const LEGACY_SUBJECTS: &[(i64, Subject)] = &[];

fn subjects() -> impl Iterator<Item = (i64, Subject)> {
    SUBJECTS.iter().chain(LEGACY_SUBJECTS).copied()
}

/// The calls to send to the referee.
pub(super) fn calls(namespaces: bool) -> impl Iterator<Item = i64> {
    subjects().filter(move |(_, subject)| !namespaces || matches!(subject, Subject::NewProcess)).map(|(call, _)| call)
}

pub(super) struct Referee {
    listener: OwnedFd,
    scratch: PathBuf,
    cap: usize,
    /// The last count of processes and threads, plus the forks allowed since. Counting is slow, so we wait until
    /// this reaches the cap.
    at_most: usize,
    server: Server,
}

impl AsFd for Referee {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl Referee {
    pub fn new(listener: OwnedFd, plan: &Plan) -> Self {
        // SAFETY: the argument is a plain number. Older kernels refuse it, and are only slower.
        unsafe { ioctl(listener.as_raw_fd(), SET_FLAGS as _, SYNC_WAKE_UP) };
        Self {
            listener,
            scratch: plan.scratch.clone(),
            cap: plan.limits.processes as usize,
            at_most: 1,
            server: Server::default(),
        }
    }

    /// Judges one waiting call. Its caller may have died meanwhile, and then there is nothing to do.
    pub fn answer(&mut self) {
        // SAFETY: the kernel requires a zeroed structure, and fills it in.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        if unsafe { ioctl(self.listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_RECV, &mut call) } != 0 {
            return;
        }
        let verdict = match server::CALLS.contains(&call.data.nr.into()) {
            true => self.server.judge(&call, self.listener.as_fd(), &self.scratch),
            false => self.judge(&call).map(|()| None),
        };
        let (val, error, flags) = match verdict {
            Ok(None) => (0, 0, SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            Ok(Some(result)) => (result, 0, 0),
            Err(error) => (0, -error.raw_os_error().unwrap_or(EPERM), 0),
        };
        let answer = seccomp_notif_resp { id: call.id, val, error, flags };
        // SAFETY: the answer outlives the call.
        unsafe { ioctl(self.listener.as_raw_fd(), SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    }

    fn judge(&mut self, call: &seccomp_notif) -> io::Result<()> {
        let (caller, args) = (call.pid, call.data.args);
        match subjects().find(|&(number, _)| number == i64::from(call.data.nr)).map(|(_, subject)| subject) {
            Some(Subject::NewProcess) => self.count_fork(),
            Some(Subject::Process) => own_process(args[0] as i32),
            Some(Subject::Priority) if args[0] != PRIO_USER as u64 => own_process(args[1] as i32),
            Some(Subject::Descriptor) => self.own_file(caller, args[0] as i32, 0, true),
            Some(Subject::Path { follows }) => self.own_file(caller, AT_FDCWD, args[0], follows),
            Some(Subject::PathAt { flags }) => {
                let follows = flags.is_none_or(|flags| args[flags] as i32 & AT_SYMLINK_NOFOLLOW == 0);
                self.own_file(caller, args[0] as i32, args[1], follows)
            }
            Some(Subject::Priority) | None => refuse(EPERM),
        }
    }

    fn count_fork(&mut self) -> io::Result<()> {
        if self.at_most >= self.cap {
            self.at_most = tree::members().iter().map(|member| member.threads.len()).sum();
        }
        if self.at_most >= self.cap {
            return refuse(EAGAIN);
        }
        self.at_most += 1;
        Ok(())
    }

    /// Passes if the file is in the scratch folder. `address` is where the caller holds its path, if it gave one.
    fn own_file(&self, caller: u32, folder: i32, address: u64, follows: bool) -> io::Result<()> {
        let process = PathBuf::from(format!("/proc/{caller}"));
        let start = process.join(if folder == AT_FDCWD { "cwd".into() } else { format!("fd/{folder}") });
        let mut bytes = [0; PATH_MAX as usize + 1];
        if address != 0 {
            File::open(process.join("mem"))?.read_at(&mut bytes[..PATH_MAX as usize], address)?;
        }
        let given = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_bytes()));
        let (path, follows) = match given.strip_prefix("/proc/self") {
            Ok(rest) => (process.join(rest), follows),
            Err(_) if given.as_os_str().is_empty() => (start, true),
            Err(_) => (start.join(given), follows),
        };
        let last = if follows { OFlags::empty() } else { OFlags::NOFOLLOW };
        let file = rustix::fs::open(&path, OFlags::PATH | OFlags::CLOEXEC | last, Mode::empty())?;
        let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
        if real.starts_with(&self.scratch) { Ok(()) } else { refuse(EPERM) }
    }
}

/// Passes if `id` names the caller, or a process, thread or group in the worker's tree.
fn own_process(id: i32) -> io::Result<()> {
    let group = |member: &tree::Member| rustix::process::getpgid(Some(member.pid)).map(|group| -group.as_raw_pid());
    if id == 0 || tree::members().iter().any(|member| member.threads.contains(&id) || group(member) == Ok(id)) {
        return Ok(());
    }
    // As in a namespace, where other processes do not exist.
    refuse(ESRCH)
}

fn refuse(errno: c_int) -> io::Result<()> {
    Err(io::Error::from_raw_os_error(errno))
}
