//! What a process gives up before it becomes a worker.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use landlock::{ABI, Access, AccessFs, RulesetAttr, RulesetCreatedAttr, RulesetStatus, Scope};
use landlock::{Ruleset, RulesetError, path_beneath_rules};
use rustix::process::{self, Resource, Rlimit};
use rustix::thread::{self, CapabilitySet, CapabilitySets};

use super::keeper::Plan;
use super::{START, seccomp};
use crate::Refusal;
use crate::error::Promise;
use crate::view::View;

pub(super) const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// What runtimes read to learn about themselves, their user and the machine.
const FACTS: [&str; 6] =
    ["/proc", "/sys/devices/system/cpu", "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf"];

const KERNEL: &str = "use Linux 5.13 or later with Landlock and seccomp turned on";
const FILES: Promise = Promise { to: "keep the host's files and programs out of reach", hint: KERNEL };
const NETWORK: Promise = Promise { to: "block the network and cap processes", hint: KERNEL };
const READ: Promise = Promise {
    to: "read the snapshot, the runtime and the environment",
    hint: "make them readable without privileges, or run ecg as their owner",
};

/// Returns the listener on which the keeper hears the system calls that it must judge.
pub(super) fn this_process(plan: &Plan) -> Result<OwnedFd, Refusal> {
    settle(plan).map_err(|error| START.broken(error))?;
    match restrict_files(plan).map_err(|error| FILES.broken(error))? {
        RulesetStatus::NotEnforced => Err(FILES.broken("this kernel does not enforce Landlock")),
        // Seccomp covers what the first versions of Landlock lack.
        _ => seccomp::install(plan).map_err(|error| NETWORK.broken(error)),
    }
}

fn settle(plan: &Plan) -> io::Result<()> {
    process::setsid()?;
    process::chdir(&plan.scratch)?;
    process::umask(0o022.into());
    // Descriptors that ecg inherited from its own parent would be ways out.
    // SAFETY: marking descriptors close-on-exec closes none.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let caps = [(Resource::Core, 0), (Resource::Nofile, plan.limits.open_files), (Resource::Fsize, plan.limits.disk)];
    for (resource, cap) in caps {
        let cap = Some(process::getrlimit(resource).maximum.map_or(cap, |most| most.min(cap)));
        process::setrlimit(resource, Rlimit { current: cap, maximum: cap })?;
    }
    // With no_new_privs, not even root regains a capability by executing a program.
    thread::set_no_new_privs(true)?;
    let none = CapabilitySet::empty();
    let mut kept = none;
    // A server refuses to run as root. Seccomp lets it become nobody and no other user, in the same group.
    if plan.helps_server && process::geteuid().is_root() {
        kept = thread::capabilities(None)?.permitted & CapabilitySet::SETUID;
        fs::set_permissions(&plan.run_folder, Permissions::from_mode(0o710))?;
    }
    Ok(thread::set_capabilities(None, CapabilitySets { effective: kept, permitted: kept, inheritable: none })?)
}

fn restrict_files(plan: &Plan) -> Result<RulesetStatus, RulesetError> {
    let all = AccessFs::from_all(ABI::V6);
    let read = AccessFs::ReadFile | AccessFs::ReadDir;
    let write = all & !(AccessFs::Execute | AccessFs::MakeChar | AccessFs::MakeBlock);
    // In a namespace, the root holds only what the policy shows, and /dev/shm is the worker's own.
    let private = |path| plan.namespaces.then_some(path);
    let restricted = (Ruleset::default().handle_access(all)?.scope(Scope::from_all(ABI::V6))?.create()?)
        .add_rules(path_beneath_rules(&plan.view.mounts, read))?
        .add_rules(path_beneath_rules(FACTS.into_iter().chain(private("/")), read))?
        .add_rules(path_beneath_rules(&plan.view.executable, AccessFs::Execute))?
        .add_rules(path_beneath_rules(DEVICES, AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::IoctlDev))?
        .add_rules(path_beneath_rules([&plan.scratch], write))?
        .add_rules(path_beneath_rules(private("/dev/shm"), write))?
        .restrict_self()?;
    Ok(restricted.ruleset)
}

/// The trial, from inside: what should be readable is, and the snapshot cannot be written.
pub(crate) fn check(view: &View, snapshot: &Path) -> Result<(), Refusal> {
    for path in view.mounts.iter().chain(&view.executable) {
        let opened = if path.is_dir() { fs::read_dir(path).map(drop) } else { File::open(path).map(drop) };
        opened.map_err(|error| READ.broken(format_args!("`{}`: {error}", path.display())))?;
    }
    match tempfile::tempfile_in(snapshot) {
        Ok(_) => Err(FILES.broken("the snapshot can be written to")),
        Err(_) => Ok(()),
    }
}
