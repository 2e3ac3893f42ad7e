//! Exit statuses, and errors as people read them: what failed, why, and what to try.

use std::error::Error;

use ecg_converge::LabError;
use ecg_evidence::StoreError;
use ecg_guard::GuardError;
use ecg_lang::LangError;
use ecg_sandbox::SandboxError;

use crate::terminal::{BAD, PLAIN, STRONG, Text, WARY};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    /// Wrong usage or settings, or nothing to run.
    Usage = 2,
    /// We could not do our job.
    Broken = 3,
}

impl Exit {
    pub fn of_search(has_findings: bool, is_all_blocked: bool) -> Self {
        match () {
            () if has_findings => Self::Findings,
            () if crate::interrupt::happened() => Self::Broken,
            () if is_all_blocked => Self::Usage,
            () => Self::Clean,
        }
    }
}

#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub message: String,
    pub causes: Vec<String>,
    /// Lines shown as they are, such as the line of a file with a mark under it.
    pub excerpt: Vec<String>,
    pub hint: Option<String>,
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

impl Failure {
    pub fn new(exit: Exit, message: impl Into<String>) -> Self {
        Self { exit, message: message.into(), causes: Vec::new(), excerpt: Vec::new(), hint: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub fn of(exit: Exit, error: &dyn Error, hint: Option<String>) -> Self {
        let causes = std::iter::successors(error.source(), |&cause| cause.source()).map(ToString::to_string);
        Self { causes: causes.collect(), hint, ..Self::new(exit, error.to_string()) }
    }

    pub fn cause(mut self, cause: impl ToString) -> Self {
        self.causes.push(cause.to_string());
        self
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    /// `label` is "error" or "warning".
    pub fn text(&self, label: &str) -> Text {
        let mut text = Text::default();
        text.labelled(if label == "error" { BAD } else { WARY }, &format!("{label}: "), &self.message);
        for cause in &self.causes {
            text.labelled(PLAIN, "  cause: ", cause);
        }
        for line in &self.excerpt {
            text.line(PLAIN, line);
        }
        if let Some(hint) = &self.hint {
            text.gap().labelled(STRONG, "hint: ", hint);
        }
        text
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        let is_typo =
            matches!(error, StoreError::Unknown { .. } | StoreError::Ambiguous { .. } | StoreError::Refused { .. });
        Self::of(if is_typo { Exit::Usage } else { Exit::Broken }, &error, error.hint())
    }
}

impl From<SandboxError> for Failure {
    fn from(error: SandboxError) -> Self {
        let is_setting = matches!(error, SandboxError::ExposesProject(_) | SandboxError::BadVariable(_));
        Self::of(if is_setting { Exit::Usage } else { Exit::Broken }, &error, error.hint())
    }
}

impl From<LangError> for Failure {
    fn from(error: LangError) -> Self {
        match error {
            LangError::Sandbox(error) => error.into(),
            LangError::Usage { .. } | LangError::Blocked { .. } => Self::of(Exit::Usage, &error, error.hint()),
            _ => Self::of(Exit::Broken, &error, error.hint()),
        }
    }
}

impl From<LabError> for Failure {
    fn from(error: LabError) -> Self {
        match error {
            LabError::Lang(error) => error.into(),
            LabError::Store(error) => error.into(),
        }
    }
}

impl From<GuardError> for Failure {
    fn from(error: GuardError) -> Self {
        match error {
            GuardError::Lang(error) => error.into(),
            GuardError::Lock(_) | GuardError::NoSuchGuard(_) => Self::of(Exit::Usage, &error, error.hint()),
            _ => Self::of(Exit::Broken, &error, error.hint()),
        }
    }
}
