//! Cases for services as curl commands, and as tests that start the services themselves.
//!
//! This writes the tests. The language that hosts them runs them, takes their fingerprints and removes them.

mod assertion;
mod curl;
mod dialect;
mod file;
mod harm;
mod invariant;
mod request;
mod script;
mod title;

use std::path::Path;
use std::sync::Arc;

use ecg_lang::writing::header;
use ecg_lang::{Draft, DraftResult, Fingerprint, Followed, Guard, Guarded, Guards, LangError, Language};
use ecg_sandbox::{Sandbox, Snapshot};

use crate::schema::Routes;
use crate::settings::Settings;
use dialect::{Dialect, Runner};

pub struct ServiceGuards {
    settings: Settings,
    routes: Routes,
    snapshot: Arc<Snapshot>,
    host: Box<dyn Language>,
}

impl ServiceGuards {
    /// `host` is the language whose runner gets the guards. `routes` may lack what only a running service can tell.
    pub fn new(settings: Settings, routes: Routes, snapshot: Arc<Snapshot>, host: Box<dyn Language>) -> Self {
        Self { settings, routes, snapshot, host }
    }

    fn host(&self) -> &dyn Guards {
        self.host.guards()
    }

    fn dialect(&self) -> Dialect {
        let path = self.path("any");
        if path.ends_with(".py") {
            return Dialect::Python;
        }
        let command = self.command(&path);
        let runners = [("npx jest", Runner::Jest), ("npx vitest", Runner::Vitest)];
        let runner = runners.into_iter().find(|it| command.contains(it.0)).map_or(Runner::Node, |it| it.1);
        let manifest = std::fs::read(self.snapshot.root().join("package.json")).unwrap_or_default();
        let is_module = serde_json::from_slice::<serde_json::Value>(&manifest).is_ok_and(|it| it["type"] == "module");
        let has_imports = is_module || runner == Runner::Vitest || path.ends_with(".mjs") || path.ends_with(".ts");
        Dialect::JavaScript { runner, has_imports }
    }

    /// What the support file needs of ecg.ron.
    fn description(&self, folder: &str) -> String {
        fn prune(value: &mut serde_json::Value) {
            use serde_json::Value::{Array, Null, Object};
            match value {
                Array(items) => items.iter_mut().for_each(prune),
                Object(fields) => {
                    fields.values_mut().for_each(prune);
                    fields.retain(|_, it| ![Null, Array(Vec::new()), Object(Default::default())].contains(it));
                }
                _ => {}
            }
        }
        let mut all = serde_json::json!({
            "about": "A copy of ecg.ron for the guards. `ecg promote` writes it again, so make changes there.",
            "project": vec![".."; Path::new(folder).iter().count()].join("/"),
            "services": self.settings.services,
            "identities": self.settings.identities,
            "outside": self.settings.outside,
        });
        prune(&mut all);
        format!("{all:#}\n")
    }
}

impl Guards for ServiceGuards {
    fn prefer(&self, runner: &str) {
        self.host().prefer(runner);
    }

    fn command(&self, path: &str) -> String {
        self.host().command(path)
    }

    fn path(&self, module: &str) -> String {
        self.host().path(&format!("{}_service", module.replace(|it: char| !it.is_ascii_alphanumeric(), "_")))
    }

    fn was_written(&self, text: &str, guard: &Guard) -> bool {
        header::was_written(text, guard, &self.dialect().idiom())
    }

    fn draft(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        harm::objection(&self.settings).map_or(Ok(()), Err)?;
        Ok(self.add(existing, guards, failing))
    }

    fn format(&self, sandbox: &Sandbox, files: Vec<(&str, &mut String)>) -> Result<(), LangError> {
        self.host().format(sandbox, files)
    }

    fn without(&self, path: &str, text: &str, tests: &[(String, Option<usize>)]) -> Result<String, String> {
        self.host().without(path, text, tests)
    }

    fn follow(&self, sandbox: &Sandbox, files: &[Guarded]) -> Result<Vec<Followed>, LangError> {
        self.host().follow(sandbox, files)
    }

    fn support(&self, paths: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        self.host().support(paths, read)
    }

    fn companions(&self, guards: &[Guard], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        if guards.is_empty() {
            return Vec::new();
        }
        let path = self.path("any");
        let folder = path.rsplit_once('/').map_or(".", |(folder, _)| folder);
        let (name, source) = self.dialect().support();
        let (support, described) = (format!("{folder}/{name}"), format!("{folder}/services.json"));
        let description = self.description(folder);
        let mut files = Vec::from_iter(read(&support).is_none().then(|| (support, source.to_owned())));
        files.extend((read(&described).as_ref() != Some(&description)).then_some((described, description)));
        files
    }

    fn fingerprints(&self, path: &str, text: &str) -> Vec<Fingerprint> {
        self.host().fingerprints(path, text)
    }

    fn settings(&self, overlay: &[(String, String)]) -> String {
        self.host().settings(overlay)
    }

    fn run(
        &self,
        sandbox: &Sandbox,
        drafts: &[(String, Draft)],
        support: &[(String, String)],
    ) -> Result<Vec<DraftResult>, LangError> {
        self.host().run(sandbox, drafts, support)
    }
}
