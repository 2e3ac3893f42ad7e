//! What a database server needs where there are no namespaces: a socket in the scratch folder, and a little shared
//! memory. The keeper does both in the caller's place, so that nothing of the host's can be named.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use libc::*;
use rustix::fs::{Mode, OFlags};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

pub(super) const CALLS: [i64; 5] = [SYS_connect, SYS_bind, SYS_shmget, SYS_shmat, SYS_shmctl];
/// A server keeps its data in mapped memory, but uses segments while it makes its files.
const MOST_BYTES: u64 = 32 << 20;
const MOST_SEGMENTS: usize = 64;
/// _IOW('!', 3, struct seccomp_notif_addfd)
const ADD_DESCRIPTOR: c_ulong = 0x4018_2103;

#[derive(Default)]
pub(super) struct Server {
    segments: Vec<c_int>,
    bytes: u64,
}

impl Server {
    /// The call's result, or none if the kernel is to go on with it.
    pub fn judge(&mut self, call: &seccomp_notif, listener: BorrowedFd, scratch: &Path) -> io::Result<Option<i64>> {
        let number = i64::from(call.data.nr);
        if number == SYS_connect {
            connect(call, listener, scratch).map(|()| Some(0))
        } else if number == SYS_bind {
            // Landlock decides where a socket's file may be made.
            address(call).map(|_| None)
        } else if number == SYS_shmget {
            self.segment(call).map(|id| Some(id.into()))
        } else if self.segments.contains(&(call.data.args[0] as c_int)) {
            Ok(None)
        } else {
            Err(io::Error::from_raw_os_error(EINVAL))
        }
    }

    /// It has no key, and is marked as removed at once, so it lasts only as long as the keeper holds it.
    fn segment(&mut self, call: &seccomp_notif) -> io::Result<c_int> {
        let [_, size, flags, ..] = call.data.args;
        if flags as c_int & IPC_CREAT == 0 {
            return Err(io::Error::from_raw_os_error(ENOENT));
        }
        if size > MOST_BYTES - self.bytes || self.segments.len() >= MOST_SEGMENTS {
            return Err(io::Error::from_raw_os_error(EPERM));
        }
        self.bytes += size;
        let owner = fs::metadata(format!("/proc/{}", call.pid))?.uid();
        // SAFETY: all zeroes is a valid `shmid_ds`, which outlives the call. The mapping is never read.
        unsafe {
            let id = shmget(IPC_PRIVATE, size as usize, IPC_CREAT | 0o600);
            if id < 0 {
                return Err(io::Error::last_os_error());
            }
            let mut terms: shmid_ds = std::mem::zeroed();
            (terms.shm_perm.uid, terms.shm_perm.mode) = (owner, 0o600);
            let is_held =
                shmat(id, std::ptr::null(), SHM_RDONLY) as isize != -1 && shmctl(id, IPC_SET, &mut terms) == 0;
            let error = io::Error::last_os_error();
            shmctl(id, IPC_RMID, std::ptr::null_mut());
            self.segments.extend(is_held.then_some(id));
            if is_held { Ok(id) } else { Err(error) }
        }
    }
}

/// The path in a call's address. An abstract name has none, and belongs to the host.
fn address(call: &seccomp_notif) -> io::Result<PathBuf> {
    let mut bytes = [0; size_of::<sockaddr_un>()];
    let length = bytes.len().min(call.data.args[2] as u32 as usize);
    File::open(format!("/proc/{}/mem", call.pid))?.read_exact_at(&mut bytes[..length], call.data.args[1])?;
    let path = bytes[size_of::<sa_family_t>()..].split(|byte| *byte == 0).next().unwrap_or_default();
    if path.is_empty() {
        return Err(io::Error::from_raw_os_error(EPERM));
    }
    Ok(Path::new(&format!("/proc/{}/cwd", call.pid)).join(OsStr::from_bytes(path)))
}

/// The caller could change the path after it was checked, so it is given a socket that is connected already.
fn connect(call: &seccomp_notif, listener: BorrowedFd, scratch: &Path) -> io::Result<()> {
    let file = rustix::fs::open(address(call)?, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    let pinned = format!("/proc/self/fd/{}", file.as_raw_fd());
    if !fs::read_link(&pinned)?.starts_with(scratch) {
        return Err(io::Error::from_raw_os_error(EPERM));
    }
    let theirs = call.data.args[0] as u32;
    let facts = fs::read_to_string(format!("/proc/{}/fdinfo/{theirs}", call.pid))?;
    let flags = facts.lines().find_map(|line| c_int::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
    let flags = flags.unwrap_or(O_CLOEXEC);
    // The keeper must never wait for its worker.
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::NONBLOCK, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(pinned)?)?;
    rustix::io::ioctl_fionbio(&socket, flags & O_NONBLOCK != 0)?;
    let replacement = seccomp_notif_addfd {
        id: call.id,
        flags: SECCOMP_ADDFD_FLAG_SETFD as u32,
        srcfd: socket.as_raw_fd() as u32,
        newfd: theirs,
        newfd_flags: (flags & O_CLOEXEC) as u32,
    };
    // SAFETY: the structure outlives the call.
    let result = unsafe { ioctl(listener.as_raw_fd(), ADD_DESCRIPTOR as _, &replacement) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
