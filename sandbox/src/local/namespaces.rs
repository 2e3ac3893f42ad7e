//! Gives a worker its own users, processes, network and file system.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::net::{AddressFamily, SocketType};
use rustix::process::{self, WaitOptions};
use rustix::thread::UnshareFlags;

use super::confine::DEVICES;
use super::keeper::{self, Plan};
use crate::error::Promise;
use crate::policy::{NOBODY, USER, identity_files};
use crate::{Refusal, role};

const HINT: &str = "allow unprivileged user namespaces";
const ISOLATE: Promise = Promise { to: "create namespaces", hint: HINT };
const MOUNT: Promise = Promise { to: "mount a private file system", hint: HINT };

/// Returns in a child that is process 1 of the new namespaces: when it exits, the kernel ends all the others.
pub(super) fn enter(plan: &Plan) -> Result<(), Refusal> {
    unshare().map_err(|error| ISOLATE.broken(error))?;
    if let Some(child) = keeper::fork().map_err(|error| ISOLATE.broken(error))? {
        keeper::release_pipes();
        let _ = process::waitpid(Some(child), WaitOptions::empty());
        role::exit(0)
    }
    build_root(plan).map_err(|error| MOUNT.broken(error))
}

fn unshare() -> io::Result<()> {
    use UnshareFlags as New;
    let (uid, gid) = (process::geteuid().as_raw(), process::getegid().as_raw());
    let all = New::NEWUSER | New::NEWNS | New::NEWPID | New::NEWNET | New::NEWIPC | New::NEWUTS;
    // SAFETY: the table of file descriptors is not among what is unshared.
    unsafe { rustix::thread::unshare_unsafe(all)? };
    fs::write("/proc/self/setgroups", "deny")?;
    fs::write("/proc/self/uid_map", format!("{NOBODY} {uid} 1"))?;
    fs::write("/proc/self/gid_map", format!("{NOBODY} {gid} 1"))?;
    rustix::system::sethostname(USER.as_bytes())?;
    raise_loopback()
}

fn raise_loopback() -> io::Result<()> {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and it outlives the call that reads it.
    let result = unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn build_root(plan: &Plan) -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    // If ecg has just been killed, its janitor may remove the run's folder, and no path from here on makes it again.
    let place = plan.run_folder.join("root");
    fs::create_dir(&place).or_else(|error| if place.is_dir() { Ok(()) } else { Err(error) })?;
    tmpfs(&place, "mode=755")?;
    process::chdir(&place)?;
    let root = Path::new(".");
    let inside = |path: &Path| root.join(path.strip_prefix("/").unwrap_or(path));
    for path in plan.view.mounts.iter().map(AsRef::as_ref).chain(DEVICES.map(Path::new)) {
        let target = inside(path);
        make_parent(&target)?;
        if path.is_dir() {
            fs::create_dir_all(&target)?;
        } else {
            File::create(&target)?;
        }
        mount::mount_bind_recursive(path, &target)?;
    }
    let streams = [("fd", ""), ("stdin", "/0"), ("stdout", "/1"), ("stderr", "/2")];
    for (name, fd) in streams {
        symlink(format!("/proc/self/fd{fd}"), root.join("dev").join(name))?;
    }
    for (link, target) in &plan.view.links {
        make_parent(&inside(link))?;
        symlink(target, inside(link))?;
    }
    fs::create_dir_all(root.join("etc"))?;
    // A policy may show the host's own file at one of these paths, and that must not be written to.
    for (path, text) in identity_files(NOBODY).iter().filter(|(path, _)| !root.join(path).exists()) {
        fs::write(root.join(path), text)?;
    }
    let (scratch, shared, proc) = (inside(&plan.scratch), root.join("dev/shm"), root.join("proc"));
    for folder in [&scratch, &shared, &proc, &root.join("tmp")] {
        fs::create_dir_all(folder)?;
    }
    mount::mount("proc", &proc, "proc", MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC, None)?;
    make_read_only(root)?;
    let sized = |bytes: u64| format!("mode=700,size={},nr_inodes={}", bytes.max(1), bytes / 4096 + 16);
    tmpfs(&scratch, &sized(plan.limits.disk))?;
    // With TMPDIR=/dev/shm the snapshot lives there, and must not be covered.
    if !plan.view.mounts.iter().any(|path| path.starts_with("/dev/shm")) {
        tmpfs(&shared, &sized(plan.limits.shared_memory()))?;
    }
    process::pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    Ok(process::chdir("/")?)
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

fn tmpfs(at: &Path, options: &str) -> io::Result<()> {
    Ok(mount::mount("tmpfs", at, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, &*CString::new(options)?)?)
}

/// Reaches the mounts below `root` too, which a remount would not.
fn make_read_only(root: &Path) -> io::Result<()> {
    let path = CString::new(root.as_os_str().as_bytes())?;
    let attr_set = libc::MOUNT_ATTR_RDONLY | libc::MOUNT_ATTR_NOSUID;
    let change = libc::mount_attr { attr_set, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: both pointers outlive the call, and the size is the structure's own.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), libc::AT_RECURSIVE, &change, size)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
