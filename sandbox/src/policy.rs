//! What sandboxed code may do. Every enforcer reads the same policy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{SandboxError, Snapshot};

pub(crate) const MIB: u64 = 1 << 20;
/// The user that workers see wherever the enforcer can choose one.
pub(crate) const USER: &str = "ecg";
pub(crate) const NOBODY: u32 = 65534;
/// The scratch folder, wherever a worker has a file system of its own.
pub(crate) const SCRATCH: &str = "/scratch";
pub(crate) const HOSTS: &str = "127.0.0.1 localhost ecg\n::1 localhost\n";

/// Numeric libraries start a thread for each core of the host unless told otherwise.
const THREAD_COUNTS: [&str; 7] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
];

/// Caps on each worker, with all its children.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// Bytes in use, not address space.
    pub memory: u64,
    /// Processes and threads.
    pub processes: u32,
    /// Bytes in the scratch folder.
    pub disk: u64,
    /// Bytes in one frame from the worker.
    pub output: u64,
    /// For each process.
    pub open_files: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { memory: 1024 * MIB, processes: 64, disk: 256 * MIB, output: 64 * MIB, open_files: 1024 }
    }
}

impl Limits {
    /// The size of /dev/shm, where named semaphores live.
    pub(crate) fn shared_memory(&self) -> u64 {
        self.disk.min(16 * MIB)
    }
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub snapshot: Arc<Snapshot>,
    /// The runtime, the environment and data: read-only, at their own paths. System libraries are added.
    pub readable: Vec<PathBuf>,
    /// The only programs that may be executed. A script needs its interpreter here too.
    pub programs: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
    pub limits: Limits,
    /// A Docker image to use in place of the host's system libraries. `programs` may then be paths in it.
    pub image: Option<String>,
    /// Whether a worker may run a database server for itself, on a socket in its scratch folder.
    pub has_server: bool,
}

impl Policy {
    /// A policy that allows nothing but reading the snapshot.
    pub fn new(snapshot: Arc<Snapshot>) -> Self {
        Self {
            snapshot,
            readable: Vec::new(),
            programs: Vec::new(),
            variables: BTreeMap::new(),
            limits: Limits::default(),
            image: None,
            has_server: false,
        }
    }

    pub(crate) fn admit(&self, command: &Command) -> Result<(), SandboxError> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let program = real(&command.program);
        if !self.programs.iter().any(|allowed| real(allowed) == program) {
            return Err(SandboxError::NotAllowed(command.program.clone()));
        }
        let mut variables = self.variables.iter().chain(&command.variables);
        match variables.find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
            Some((name, _)) => Err(SandboxError::BadVariable(name.clone())),
            None => Ok(()),
        }
    }

    /// The command with every variable that its process gets.
    pub(crate) fn complete(&self, command: &Command, scratch: &Path) -> Command {
        let mut folders = Vec::new();
        for folder in self.programs.iter().filter_map(|program| program.parent()?.to_str()) {
            if !folder.is_empty() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        let path = folders.join(":");
        let scratch = scratch.to_string_lossy();
        let defaults = [("USER", USER), ("PATH", &path), ("LANG", "C.UTF-8")];
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        let variables = (defaults.into_iter().chain(THREAD_COUNTS.map(|name| (name, "1"))).map(owned))
            .chain(self.variables.clone())
            .chain(command.variables.clone())
            .chain([("HOME", &*scratch), ("TMPDIR", &*scratch)].map(owned))
            .collect();
        Command { variables, ..command.clone() }
    }
}

/// What a worker runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Command {
    pub program: PathBuf,
    pub args: Vec<String>,
    /// Added to the policy's variables. HOME and TMPDIR always name the scratch folder.
    pub variables: BTreeMap<String, String>,
}

/// The files under /etc that give a worker a name, a home and a `localhost`.
pub(crate) fn identity_files(uid: u32) -> [(&'static str, String); 4] {
    [
        ("etc/passwd", format!("{USER}:x:{uid}:{uid}::{SCRATCH}:/bin/false\n")),
        ("etc/group", format!("{USER}:x:{uid}:\n")),
        ("etc/hosts", HOSTS.into()),
        // No name server can be reached, but the attempt then shows in the kernel's counters.
        ("etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
    ]
}
