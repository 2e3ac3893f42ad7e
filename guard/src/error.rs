//! Why promotion could not do its job. A guard that does not hold is never one of these.

use std::io;
use std::path::PathBuf;

use ecg_lang::LangError;

#[derive(Debug, thiserror::Error)]
pub enum GuardError {
    #[error("cannot write `{}`", path.display())]
    Unwritable { path: PathBuf, source: io::Error },
    #[error("`{}` changed while its guards were being tried, so no guard was written", path.display())]
    Edited { path: PathBuf },
    #[error("cannot read `ecg.lock`: {0}")]
    Lock(String),
    #[error("`ecg.lock` has version {version}, and this ecg reads up to {known}")]
    NewerLock { version: u32, known: u32 },
    #[error("`{0}` names no guard in `ecg.lock`")]
    NoSuchGuard(String),
    #[error("cannot change `{}`: {why}", path.display())]
    Unusable { path: PathBuf, why: String },
    #[error(transparent)]
    Lang(#[from] LangError),
}

impl GuardError {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Unwritable { source, .. } if source.kind() == io::ErrorKind::StorageFull => {
                Some("make room on its disk, and run the command again".to_owned())
            }
            Self::NewerLock { .. } => Some("upgrade ecg; until then the guards are left as they are".to_owned()),
            Self::Unwritable { .. } => Some("check that its folder is one that you may write to".to_owned()),
            Self::Edited { .. } => Some("run the command again".to_owned()),
            Self::Lock(_) => Some("restore it from git; after a conflict, keep the lines of both sides".to_owned()),
            Self::NoSuchGuard(_) => Some("give a test's id or an evidence id, as a line there has it".to_owned()),
            Self::Unusable { .. } => None,
            Self::Lang(error) => error.hint(),
        }
    }
}
