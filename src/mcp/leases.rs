//! Which agent holds which target, across processes.
//!
//! Each server keeps a file locked while it lives, and touches it as a heartbeat. The kernel drops the lock when the
//! process dies, so its leases lapse at once. Those of an agent that has gone quiet lapse by the file's age.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ecg_evidence::{Selection, Symbol};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::failure::{Exit, Failure, Result};

const TABLE: &str = "leases.json";
const HOLDER: &str = "holder-";

pub struct Leases {
    folder: PathBuf,
    own: NamedTempFile,
    pub term: Duration,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    /// A module, or `module:symbol`.
    pub target: String,
    pub agent: String,
    holder: String,
    term: Duration,
}

impl Leases {
    pub fn within(folder: &Path, term: Duration) -> Result<Self> {
        let join = || {
            let _lock = lock(folder)?;
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                if entry.file_name().to_string_lossy().starts_with(HOLDER) && quiet_for(&entry.path()).is_none() {
                    let _ = fs::remove_file(entry.path());
                }
            }
            let own = NamedTempFile::with_prefix_in(HOLDER, folder)?;
            own.as_file().lock().map(|()| own)
        };
        Ok(Self { own: join().map_err(broken)?, folder: folder.to_owned(), term })
    }

    pub fn heartbeat(&self) {
        // If this fails the leases lapse, which is the safe way to be wrong.
        let _ = self.own.as_file().set_modified(SystemTime::now());
    }

    /// All of the targets, or none.
    pub fn claim(&self, agent: &str, targets: &[String]) -> Result<()> {
        self.change(|leases| {
            self.refuse_held(leases, targets)?;
            leases.retain(|it| !targets.contains(&it.target));
            let lease = |target: &String| Lease {
                target: target.clone(),
                agent: agent.to_owned(),
                holder: self.holder(),
                term: self.term,
            };
            leases.extend(targets.iter().map(lease));
            Ok(())
        })
    }

    /// Those of its own leases that touch the targets, or all of them.
    pub fn release(&self, targets: Option<&[String]>) -> Result<Vec<String>> {
        let is_named = |it: &Lease| targets.is_none_or(|all| all.iter().any(|target| overlap(target, &it.target)));
        self.change(|leases| {
            Ok(leases.extract_if(.., |it| self.owns(it) && is_named(it)).map(|it| it.target).collect())
        })
    }

    /// Fails if another agent holds one of the targets.
    pub fn check(&self, targets: &[String]) -> Result<()> {
        self.change(|leases| self.refuse_held(leases, targets))
    }

    pub fn all(&self) -> Result<Vec<Lease>> {
        self.change(|leases| Ok(leases.clone()))
    }

    pub fn owns(&self, lease: &Lease) -> bool {
        lease.holder == self.holder()
    }

    fn holder(&self) -> String {
        self.own.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn refuse_held(&self, leases: &[Lease], targets: &[String]) -> Result<()> {
        let held = leases.iter().find(|it| !self.owns(it) && targets.iter().any(|target| overlap(target, &it.target)));
        held.map_or(Ok(()), |Lease { target, agent, .. }| {
            let hint = "work on another target; `status` lists the leases";
            Err(Failure::usage(format!("`{target}` is held by another agent, {agent}")).hint(hint))
        })
    }

    /// Drops the leases that have lapsed and edits the rest, while no other process can.
    fn change<T>(&self, edit: impl FnOnce(&mut Vec<Lease>) -> Result<T>) -> Result<T> {
        let _lock = lock(&self.folder).map_err(broken)?;
        let path = self.folder.join(TABLE);
        let before: Vec<Lease> = match fs::read(&path) {
            Ok(bytes) => serde_json::from_slice(&bytes).unwrap_or_default(),
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(broken(error)),
        };
        let mut leases = before.clone();
        leases.retain(|it| quiet_for(&self.folder.join(&it.holder)).is_some_and(|quiet| quiet < it.term));
        let outcome = edit(&mut leases)?;
        if leases != before {
            let draft = path.with_extension("draft");
            let write = || fs::write(&draft, serde_json::to_vec(&leases)?).and_then(|()| fs::rename(&draft, &path));
            write().map_err(broken)?;
        }
        Ok(outcome)
    }
}

/// What a lease on these modules is called, however they were named.
pub fn names(modules: &[Selection]) -> Vec<String> {
    let of = |Selection { module, symbols, .. }: &Selection| match symbols.as_slice() {
        [] => vec![module.clone()],
        symbols => symbols.iter().map(|symbol| format!("{module}:{symbol}")).collect(),
    };
    modules.iter().flat_map(of).collect()
}

/// A module covers its symbols, and a class its members.
pub fn overlap(one: &str, other: &str) -> bool {
    let (one, other) = (Symbol::from(one), Symbol::from(other));
    let covers = |outer: &str, inner: &str| {
        outer.is_empty() || inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    one.module() == other.module() && (covers(one.path(), other.path()) || covers(other.path(), one.path()))
}

/// The time since a holder's last heartbeat, or nothing if it is dead.
fn quiet_for(holder: &Path) -> Option<Duration> {
    let file = File::open(holder).ok()?;
    let beat = file.metadata().and_then(|it| it.modified()).ok()?;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then(|| beat.elapsed().unwrap_or_default())
}

fn lock(folder: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(folder.join("lock"))?;
    file.lock().map(|()| file)
}

fn broken(error: io::Error) -> Failure {
    let hint = "check who owns `.ecg/agents/`, and that the disk has room";
    Failure::new(Exit::Broken, "cannot keep the leases").cause(error).hint(hint)
}
