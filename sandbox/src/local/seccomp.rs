//! The system calls that a worker may not make, and those that its keeper judges one by one.

use std::collections::BTreeMap;
use std::error::Error;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::*;
use seccompiler::{BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp};
use seccompiler::{SeccompCondition, SeccompFilter, SeccompRule};

use super::keeper::Plan;
use super::{referee, server};
use crate::policy::NOBODY;

type Outcome<T> = Result<T, Box<dyn Error>>;
/// A call with no rules always matches.
type Rules = BTreeMap<i64, Vec<SeccompRule>>;

/// Ways to reach the kernel's wider surface, other processes or the user's key ring.
#[rustfmt::skip]
const ALWAYS_DENIED: &[i64] = &[
    SYS_unshare, SYS_setns, SYS_mount, SYS_ptrace, SYS_process_vm_writev, SYS_bpf, SYS_perf_event_open,
    SYS_userfaultfd, SYS_keyctl, SYS_add_key, SYS_request_key, SYS_syslog,
];
/// Without namespaces, these name things that are shared with the host.
#[rustfmt::skip]
const DENIED_ON_HOST: &[i64] = &[
    SYS_socket, SYS_shmget, SYS_shmat, SYS_shmctl, SYS_semget, SYS_semop, SYS_semtimedop, SYS_semctl, SYS_msgget,
    SYS_msgsnd, SYS_msgrcv, SYS_msgctl, SYS_mq_open, SYS_mq_unlink, SYS_ioprio_set,
];
/// Newer forms of calls whose arguments a filter cannot see. Libraries fall back to the old ones on ENOSYS.
/// The numbers are fchmodat2, setxattrat, removexattrat and file_setattr, the same on every architecture.
const UNIMPLEMENTED: &[i64] = &[SYS_clone3, SYS_io_uring_setup, 452, 463, 466, 469];

/// Returns the listener for the calls that the referee judges.
pub(super) fn install(plan: &Plan) -> Outcome<OwnedFd> {
    let namespaces = plan.namespaces;
    let mut denied = namespace_rules()?;
    denied.extend(always(ALWAYS_DENIED.iter().copied()));
    if namespaces {
        // Other families, such as vsock, are not bound by a network namespace.
        let families = [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|family| argument(0, SeccompCmpOp::Ne, family));
        denied.insert(SYS_socket, vec![SeccompRule::new(families.into_iter().collect::<Outcome<_>>()?)?]);
    } else {
        denied.extend(always(DENIED_ON_HOST.iter().copied()));
        // A datagram socket can send to any address, even if it was made as one of a pair.
        let of_type = |kind| Ok(SeccompRule::new(vec![argument(1, SeccompCmpOp::MaskedEq(0xf), kind)?])?);
        denied.insert(SYS_socketpair, [SOCK_DGRAM, SOCK_RAW].into_iter().map(of_type).collect::<Outcome<_>>()?);
    }
    if plan.helps_server {
        denied.retain(|call, _| !server::CALLS.contains(call));
        let unless = |index, comparison, value| Ok(SeccompRule::new(vec![argument(index, comparison, value)?])?);
        let other_types = (0..16).filter(|kind| *kind != SOCK_STREAM);
        let others = other_types.map(|kind| unless(1, SeccompCmpOp::MaskedEq(0xf), kind));
        denied.insert(SYS_socket, others.chain([unless(0, SeccompCmpOp::Ne, AF_UNIX)]).collect::<Outcome<_>>()?);
        denied.insert(SYS_setuid, vec![unless(0, SeccompCmpOp::Ne, NOBODY as c_int)?]);
        denied.extend(always([SYS_setreuid, SYS_setresuid, SYS_setfsuid].into_iter()));
    }
    seccompiler::apply_filter(&compile(denied, SeccompAction::Errno(EPERM as u32))?)?;
    seccompiler::apply_filter(&compile(always(UNIMPLEMENTED.iter().copied()), SeccompAction::Errno(ENOSYS as u32))?)?;
    listen(always(referee::calls(namespaces).chain(server::CALLS.into_iter().filter(|_| plan.helps_server))))
}

/// Applies to the calling thread and all that it starts.
pub(crate) fn forbid_namespaces() -> Outcome<()> {
    Ok(seccompiler::apply_filter(&compile(namespace_rules()?, SeccompAction::Errno(EPERM as u32))?)?)
}

fn namespace_rules() -> Outcome<Rules> {
    let new_user = argument(0, SeccompCmpOp::MaskedEq(CLONE_NEWUSER as u64), CLONE_NEWUSER)?;
    Ok([(SYS_unshare, Vec::new()), (SYS_clone, vec![SeccompRule::new(vec![new_user])?])].into())
}

fn always(calls: impl Iterator<Item = i64>) -> Rules {
    calls.map(|call| (call, Vec::new())).collect()
}

fn argument(index: u8, comparison: SeccompCmpOp, value: c_int) -> Outcome<SeccompCondition> {
    Ok(SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison, value as u64)?)
}

fn compile(rules: Rules, action: SeccompAction) -> Outcome<BpfProgram> {
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, action, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

fn listen(rules: Rules) -> Outcome<OwnedFd> {
    // seccompiler has no action for a listener, so another one holds its place.
    let mut program = compile(rules, SeccompAction::Trace(0))?;
    for step in &mut program {
        if u32::from(step.code) == BPF_RET | BPF_K && step.k == SECCOMP_RET_TRACE {
            step.k = SECCOMP_RET_USER_NOTIF;
        }
    }
    let filter = sock_fprog { len: program.len().try_into()?, filter: program.as_mut_ptr().cast() };
    // The second flag (Linux 5.19) keeps a signal from interrupting a call that is being judged.
    for flags in [SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0] {
        // SAFETY: the filter points into `program`, which outlives the call. The descriptor returned is new.
        unsafe {
            let fd = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER | flags, &filter);
            if fd >= 0 {
                return Ok(OwnedFd::from_raw_fd(fd as c_int));
            }
        }
    }
    Err(std::io::Error::last_os_error().into())
}
