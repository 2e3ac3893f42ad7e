//! Python: discovery, instrumentation, the worker, and guards for pytest.

mod advice;
mod application;
mod catalog;
mod changes;
mod codec;
mod environment;
mod facade;
mod failure;
#[cfg(test)]
mod fuzz;
mod guards;
pub mod install;
mod instrument;
mod interface;
mod layout;
mod link;
mod mutate;
mod report;
mod rewrite;
pub mod served;
mod session;
mod source;
mod suite;
mod tables;
mod uses;

use std::path::Path;
use std::sync::Arc;

use ecg_evidence::{Conditions, Parameter, Signature};
use ecg_sandbox::{Sandbox, Snapshot};

pub use application::{Application, Django, Setup};
pub use environment::Environment;
pub use layout::{Layout, packages, workspace};

use ecg_lang::{Build, Guards, LangError, Language, Project, Session, Suite, SuitePlan, Syntax};

pub struct Python {
    layout: Arc<Layout>,
    sources: source::Sources,
    pytest: guards::Pytest,
}

impl Python {
    pub fn new(project: &Path, environment: Environment, snapshot: Arc<Snapshot>) -> Self {
        let layout = Arc::new(Layout::new(project, environment, snapshot));
        Self { pytest: guards::Pytest::new(layout.clone()), layout, sources: source::Sources::default() }
    }

    pub fn set_up(self, setup: Setup) -> Self {
        self.layout.set_up(setup);
        self
    }
}

impl Language for Python {
    fn project(&self) -> &dyn Project {
        &*self.layout
    }

    fn syntax(&self, _: &str) -> &dyn Syntax {
        &self.pytest
    }

    fn guards(&self) -> &dyn Guards {
        &self.pytest
    }

    fn maker(&self, signature: &Signature, parameter: &Parameter) -> String {
        advice::maker(signature, parameter)
    }

    fn start<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        conditions: &Conditions,
        build: Build,
    ) -> Result<Box<dyn Session + 'a>, LangError> {
        Ok(Box::new(session::PythonSession::start(self, sandbox, conditions, build)?))
    }

    fn suite<'a>(&'a self, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Box<dyn Suite + 'a>, LangError> {
        Ok(Box::new(suite::PythonSuite::open(&self.layout, sandbox, plan)?))
    }
}
