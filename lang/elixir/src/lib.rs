//! Elixir: discovery, instrumentation, the worker, GenServers, and guards for ExUnit.

mod build;
mod catalog;
mod codec;
mod environment;
mod failure;
#[cfg(test)]
mod fuzz;
mod guards;
mod instrument;
mod layout;
mod link;
pub mod manifest;
mod outline;
mod rewrite;
mod session;
mod source;
mod suite;
mod tree;
mod uses;
mod vm;

use std::sync::Arc;

use ecg_evidence::{Conditions, Parameter, Signature};
use ecg_lang::{Build, Guards, LangError, Language, Project, Session, Suite, SuitePlan, Syntax};
use ecg_sandbox::{Sandbox, Snapshot};

pub use environment::Environment;
pub use layout::Layout;

pub struct Elixir {
    layout: Arc<Layout>,
    tests: guards::Tests,
    pool: vm::Pool,
}

impl Elixir {
    /// `snapshot` is the part for one Mix project.
    pub fn new(environment: Environment, snapshot: Arc<Snapshot>) -> Self {
        let layout = Arc::new(Layout::new(environment, snapshot));
        Self { tests: guards::Tests::new(Arc::clone(&layout)), layout, pool: vm::Pool::default() }
    }
}

impl Language for Elixir {
    fn project(&self) -> &dyn Project {
        &*self.layout
    }

    fn syntax(&self, _: &str) -> &dyn Syntax {
        &self.tests
    }

    fn guards(&self) -> &dyn Guards {
        &self.tests
    }

    fn maker(&self, signature: &Signature, parameter: &Parameter) -> String {
        catalog::maker(signature, parameter)
    }

    fn try_out(&self, sandbox: &Sandbox) -> Result<(), LangError> {
        self.start(sandbox, &Conditions::baseline(), Build::Plain)?;
        self.layout.compiled(sandbox)?.whole()
    }

    fn start<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        conditions: &Conditions,
        build: Build,
    ) -> Result<Box<dyn Session + 'a>, LangError> {
        session::start(&self.layout, &self.pool, sandbox, conditions, build)
    }

    fn suite<'a>(&'a self, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Box<dyn Suite + 'a>, LangError> {
        suite::open(&self.layout, sandbox, plan)
    }
}
