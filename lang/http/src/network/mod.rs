//! Runs the services on a private network: ecg's own executable supervises them from inside one sandbox worker.

mod images;
mod plan;
mod programs;
mod protocol;
mod system;
mod worker;

use ecg_lang::{Build, LangError, Needs, Services, System};
use ecg_sandbox::Sandbox;

use crate::Http;
pub use programs::program;

/// What the sandbox must hold for the services. Any of its workers can then start them, a runner of guards too.
pub fn needs(http: &Http) -> Needs {
    let mut needs = http.runtimes.clone();
    for service in http.settings.services.iter().filter(|service| service.image.is_none()) {
        programs::allow(http, service, &mut needs);
    }
    if let Ok(own) = std::env::current_exe() {
        needs.readable.push(own.clone());
        needs.programs.push(own);
    }
    needs
}

impl Services for Http {
    fn start<'a>(&'a self, sandbox: &'a Sandbox, build: Build) -> Result<Box<dyn System + 'a>, LangError> {
        Ok(Box::new(system::Running::new(self, sandbox, build)?))
    }
}
