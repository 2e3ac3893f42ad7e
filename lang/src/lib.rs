//! What languages share. Each is a crate in a folder beside this one, behind [`Language`]: discover, instrument, mutate, render and run tests.
//!
//! This crate knows nothing of search or verdicts.

mod batch;
pub mod catalog;
pub mod codec;
pub mod edit;
mod error;
mod follow;
mod guards;
pub mod inputs;
mod interface;
mod linux;
pub mod mutants;
mod outline;
pub mod paths;
mod project;
mod report;
mod rewrite;
pub mod select;
mod service;
mod session;
mod snippet;
mod suite;
pub mod testing;
pub mod text;
pub mod user_cache;
mod warm;
pub mod workspace;
pub mod writing;

pub use batch::*;
pub use error::{LangError, usage};
pub use follow::*;
pub use guards::*;
pub use interface::*;
pub use linux::{Linux, is_foreign_binary};
pub use outline::*;
pub use project::*;
pub use report::{RawFrame, Report};
pub use rewrite::{RENAMED, Rewrite, reword};
pub use service::*;
pub use session::*;
pub use snippet::{Played, Snippet};
pub use suite::*;
pub use warm::*;

use ecg_evidence::{Conditions, Parameter, Signature};
use ecg_sandbox::Sandbox;

pub trait Language: Sync {
    fn project(&self) -> &dyn Project;

    /// How code about `module` is written.
    fn syntax(&self, module: &str) -> &dyn Syntax;

    fn guards(&self) -> &dyn Guards;

    /// What a user could write to supply values for a parameter.
    fn maker(&self, signature: &Signature, parameter: &Parameter) -> String;

    /// If `module` is a running service, which has no session. The empty name stands for any.
    fn services(&self, _module: &str) -> Option<&dyn Services> {
        None
    }

    /// Whether its workers start.
    fn try_out(&self, sandbox: &Sandbox) -> Result<(), LangError> {
        self.start(sandbox, &Conditions::baseline(), Build::Plain).map(drop)
    }

    /// Starts a worker. It holds no module yet.
    fn start<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        conditions: &Conditions,
        build: Build,
    ) -> Result<Box<dyn Session + 'a>, LangError>;

    /// Starts a worker, and has it collect the project's own tests.
    fn suite<'a>(&'a self, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Box<dyn Suite + 'a>, LangError>;
}
