//! Why a language could not do its job. A fault in the code under test is never one of these.

use ecg_sandbox::{SandboxError, WorkerError};

#[derive(Debug, thiserror::Error)]
pub enum LangError {
    /// The user named something that is not there, or the project lacks something.
    #[error("{message}")]
    Usage { message: String, hint: Option<String> },
    /// This module cannot be worked on. Others can.
    #[error("{reason}")]
    Blocked { reason: String, hint: Option<String> },
    #[error("the budget ran out")]
    OutOfTime,
    #[error("the worker failed: {0}")]
    Worker(String),
    #[error(transparent)]
    Sandbox(#[from] SandboxError),
}

pub fn usage(message: String, hint: impl Into<String>) -> LangError {
    LangError::Usage { message, hint: Some(hint.into()) }
}

/// A failed worker costs its module. A lost engine ends the command.
impl From<WorkerError> for LangError {
    fn from(error: WorkerError) -> Self {
        match error {
            WorkerError::EngineLost => SandboxError::EngineLost.into(),
            error => Self::Worker(error.to_string()),
        }
    }
}

impl LangError {
    pub fn hint(&self) -> Option<String> {
        match self {
            Self::Usage { hint, .. } | Self::Blocked { hint, .. } => hint.clone(),
            Self::OutOfTime => Some("give it a larger `--budget`".to_owned()),
            Self::Worker(_) => Some("`ecg doctor` checks the runtime and the sandbox".to_owned()),
            Self::Sandbox(error) => error.hint(),
        }
    }
}
