//! JavaScript's entry among the languages. Its packages share one environment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_javascript::{Environment, JavaScript, install};
use ecg_lang::workspace::survey;
use ecg_lang::{LangError, Language};
use ecg_sandbox::Snapshot;

use super::{Place, Runtime};
use crate::config::Config;

pub struct Kind;

impl super::Kind for Kind {
    fn name(&self) -> &'static str {
        "JavaScript"
    }

    fn is_code(&self, path: &str) -> bool {
        ecg_javascript::is_code(path)
    }

    fn presence(&self, project: &Path, files: &[String]) -> (usize, bool) {
        // A script inside a Python package is one of its assets, though a package.json beside it may bring tools.
        let marked = |name| files.iter().filter_map(move |file| file.strip_suffix(name)).filter(|it| it.ends_with('/'));
        let (around, own) = (Vec::from_iter(marked("__init__.py")), Vec::from_iter(marked("package.json")));
        let is_in = |folders: &[&str], file: &str| folders.iter().any(|folder| file.starts_with(folder));
        let files: Vec<_> = files.iter().filter(|file| is_in(&own, file) || !is_in(&around, file)).cloned().collect();
        ecg_javascript::presence(project, &files)
    }

    fn is_environment(&self, path: &Path) -> bool {
        Environment::is_at(path)
    }

    fn workspace(&self, project: &Path) -> Option<PathBuf> {
        ecg_javascript::workspace(project)
    }

    fn packages(&self, project: &Path, files: &[String]) -> Vec<String> {
        ecg_javascript::packages(project, files)
    }

    fn installed(&self, project: &Path, files: &[String]) -> Vec<PathBuf> {
        ecg_javascript::stores(project, files)
    }

    fn image(&self, _: &Path, project: &Path, _: Option<&Path>) -> String {
        format!("node:{}-slim", install::version(project).trim_end_matches("/*"))
    }

    fn open(&self, place: &Place, _: &[String]) -> Result<Box<dyn Runtime>, LangError> {
        let around = (place.top != place.project).then(|| survey(place.top));
        let files = around.as_deref().unwrap_or(place.files);
        let found = Environment::find(
            place.top,
            place.project,
            files,
            place.named,
            place.linux.image.is_some(),
            place.linux.cache,
        );
        Ok(Box::new(Arc::new(found?.for_linux(place.linux)?)))
    }

    fn workflow_steps(&self, project: &Path, folders: &[String], top: &Path) -> String {
        let commands = install::commands(project, folders, top);
        super::steps("actions/setup-node@v5", "node-version", &install::version(project), &commands)
    }
}

impl Runtime for Arc<Environment> {
    fn mounted(&self) -> Vec<PathBuf> {
        Environment::mounted(self)
    }

    fn upgrade(&mut self, wanted: &str, cache: &Path, starting: &dyn Fn()) -> Result<Result<(), LangError>, LangError> {
        match self.upgraded(wanted, cache, starting) {
            Err(refusal) if self.has(wanted) => Err(refusal),
            outcome => Ok(outcome.map(|upgraded| *self = Arc::new(upgraded))),
        }
    }

    fn furnish(&self, snapshot: &Snapshot) -> Result<(), LangError> {
        Environment::furnish(self, snapshot)
    }

    fn language(&self, folder: &str, snapshot: Arc<Snapshot>, _: &Config) -> Box<dyn Language> {
        Box::new(JavaScript::new(folder, self.clone(), snapshot))
    }
}
