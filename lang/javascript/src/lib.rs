//! JavaScript and TypeScript: discovery, instrumentation, the worker, and guards for Jest, Vitest and node:test.

mod catalog;
mod codec;
mod compile;
mod environment;
mod failure;
#[cfg(test)]
mod fuzz;
mod guards;
pub mod install;
mod instrument;
mod layout;
mod link;
mod manifest;
mod names;
mod outline;
mod places;
mod privacy;
mod report;
mod rewrite;
pub mod served;
mod session;
mod snippet;
mod source;
mod suite;
mod supply;
mod uses;

use std::sync::Arc;

use ecg_evidence::{Conditions, Parameter, Signature};
use ecg_lang::{Build, Guards, LangError, Language, Project, Session, Suite, SuitePlan, Syntax};
use ecg_sandbox::{Sandbox, Snapshot};

pub use environment::{Environment, stores};
pub use instrument::{mutated, patch};
pub use layout::kinds::is_code;
pub use layout::{Layout, Runner, packages, presence, workspace};
pub use outline::outline;
pub use rewrite::Plan;
pub use source::Source;
pub use uses::uses;

pub struct JavaScript {
    layout: Arc<Layout>,
    tests: guards::Tests,
}

impl JavaScript {
    /// `snapshot` is the part for the package in `folder`, and `environment` has furnished it.
    pub fn new(folder: &str, environment: Arc<Environment>, snapshot: Arc<Snapshot>) -> Self {
        let layout = Arc::new(Layout::new(folder, environment, snapshot));
        Self { tests: guards::Tests::new(Arc::clone(&layout)), layout }
    }
}

impl Language for JavaScript {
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

    fn start<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        conditions: &Conditions,
        build: Build,
    ) -> Result<Box<dyn Session + 'a>, LangError> {
        session::start(&self.layout, sandbox, conditions, build)
    }

    fn suite<'a>(&'a self, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Box<dyn Suite + 'a>, LangError> {
        Ok(Box::new(suite::NodeSuite::open(&self.layout, sandbox, plan)?))
    }
}
