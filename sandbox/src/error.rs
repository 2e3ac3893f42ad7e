//! What can go wrong, and what to try.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// We could not provide a sandbox or start a worker in it.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot {action} `{}`", path.display())]
    File { action: &'static str, path: PathBuf, source: io::Error },
    #[error("`{}` cannot be made readable in the sandbox: it holds the project, whose secrets stay hidden", .0.display())]
    ExposesProject(PathBuf),
    #[error("`{}` is not on the sandbox's list of programs", .0.display())]
    NotAllowed(PathBuf),
    #[error("`{0}` cannot be set in the sandbox: a variable's name holds no `=`, and neither part a NUL")]
    BadVariable(String),
    #[error("no sandbox can keep its promises here{}", .0.iter().map(|(name, why)| format!("\n  {name}: {why}")).collect::<String>())]
    Unavailable(Vec<(String, Refusal)>),
    #[error("cannot start a worker: {0}")]
    Spawn(Refusal),
    #[error("the sandbox has been shut down")]
    ShutDown,
    #[error("the container engine stopped answering")]
    EngineLost,
}

impl SandboxError {
    /// The next step for the user.
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::File { source, .. } if source.kind() == io::ErrorKind::StorageFull => {
                Some(format!("make room in `{}`, or name another folder in TMPDIR", std::env::temp_dir().display()))
            }
            Self::File { path, .. } => {
                Some(format!("check that `{}` exists, who owns it, and that its disk has room", path.display()))
            }
            Self::ExposesProject(_) => Some("name only the folder that is needed, not one above the project".into()),
            Self::Unavailable(refusals) => {
                let mut hints: Vec<_> = refusals.iter().map(|(_, refusal)| refusal.hint.as_str()).collect();
                hints.dedup();
                Some(hints.join("; or "))
            }
            Self::Spawn(refusal) => Some(refusal.hint.clone()),
            Self::EngineLost => {
                Some("start it again, or use `--sandbox local`, and repeat the command; what was stored is kept".into())
            }
            Self::NotAllowed(_) | Self::BadVariable(_) | Self::ShutDown => None,
        }
    }

    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::File { action, path: path.to_owned(), source }
    }
}

/// Why an enforcer cannot do its job here.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// What it cannot provide, worded to follow "cannot".
    pub promise: String,
    pub cause: String,
    pub hint: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {}: {}", self.promise, self.cause)
    }
}

/// One part of setting a sandbox up, with what to try when it fails.
#[derive(Clone, Copy)]
pub(crate) struct Promise {
    pub to: &'static str,
    pub hint: &'static str,
}

impl Promise {
    pub fn broken(self, cause: impl fmt::Display) -> Refusal {
        Refusal { promise: self.to.into(), cause: cause.to_string(), hint: self.hint.into() }
    }
}

/// An error and its sources on one line. A client's outermost error often says nothing by itself.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// A worker gave no frame, or took none.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WorkerError {
    /// After `receive` the worker lives on and can be waited for again. After `send` it has been ended.
    #[error("the worker did not answer in time")]
    TimedOut,
    /// `stderr` is the end of what it wrote there, then a line with its exit status or the cap that it hit.
    #[error("the worker ended: {stderr}")]
    Ended { stderr: String },
    /// The worker has been ended, because nothing that follows in its stream can be trusted.
    #[error("a message of {size} bytes is over the output cap of {limit} bytes")]
    Oversized { size: u64, limit: u64 },
    /// Nothing is known of the worker, so this says nothing of the code that it ran.
    #[error("the container engine stopped answering")]
    EngineLost,
}
