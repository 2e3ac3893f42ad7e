//! Measures and ends the keeper's descendants. It is their subreaper, so none can leave the tree.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

pub(super) struct Member {
    pub pid: Pid,
    pub threads: Vec<i32>,
}

pub(super) fn members() -> Vec<Member> {
    let mut members = vec![Member { pid: process::getpid(), threads: Vec::new() }];
    let mut next = 0;
    while let Some(pid) = members.get(next).map(|member| member.pid) {
        for task in fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten() {
            members[next].threads.extend(task.file_name().to_str().and_then(|name| name.parse::<i32>().ok()));
            let children = fs::read_to_string(task.path().join("children")).unwrap_or_default();
            let children = children.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
            members.extend(children.map(|pid| Member { pid, threads: Vec::new() }));
        }
        next += 1;
    }
    members.split_off(1)
}

/// Returns once no descendant is left. Forks wait for the keeper's answer, so the tree cannot grow meanwhile.
pub(super) fn end_all() {
    loop {
        for member in members() {
            let _ = process::kill_process(member.pid, Signal::KILL);
        }
        loop {
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some(_)) => {}
                Ok(None) | Err(Errno::INTR) => break,
                Err(_) => return,
            }
        }
        std::thread::sleep(std::time::Duration::from_micros(300));
    }
}

/// The bytes of memory in use, and the process that uses most. Under `cap` it may be an overestimate.
pub(super) fn memory(cap: u64) -> (u64, Option<Pid>) {
    let members = members();
    let measure = |file: &str, fields: &[&str]| {
        let sizes = members.iter().map(|member| (kilobytes(member.pid, file, fields) * 1024, member.pid));
        let sizes: Vec<_> = sizes.collect();
        (sizes.iter().map(|(size, _)| size).sum(), sizes.iter().max_by_key(|(size, _)| size).map(|&(_, pid)| pid))
    };
    // The quick figure counts a page once for each fork that shares it. The exact one walks page tables.
    let quick = measure("status", &["RssAnon:", "RssShmem:", "VmSwap:"]);
    if quick.0 <= cap { quick } else { measure("smaps_rollup", &["Pss_Anon:", "Pss_Shmem:", "SwapPss:"]) }
}

fn kilobytes(pid: Pid, file: &str, fields: &[&str]) -> u64 {
    // A process chooses its own name, which need not be UTF-8.
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    (String::from_utf8_lossy(&bytes).lines())
        .filter_map(|line| fields.iter().find_map(|field| line.strip_prefix(field)))
        .filter_map(|rest| rest.split_whitespace().next()?.parse::<u64>().ok())
        .sum()
}

/// The bytes in files that are open but have no name, as temp files often are.
pub(super) fn unlinked_bytes() -> u64 {
    let open = |member: Member| fs::read_dir(format!("/proc/{}/fd", member.pid)).into_iter().flatten().flatten();
    let files: HashMap<_, _> = (members().into_iter().flat_map(open))
        .filter_map(|fd| fs::metadata(fd.path()).ok())
        .filter(|meta| meta.is_file() && meta.nlink() == 0)
        .map(|meta| ((meta.dev(), meta.ino()), meta.blocks() * 512))
        .collect();
    files.values().sum()
}
