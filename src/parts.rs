//! The project's packages, each with its language and its environment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_lang::Language;
use ecg_lang::workspace::{Part, Workspace, survey};
use ecg_python::{self as python, Environment, Python};
use ecg_sandbox::{Snapshot, Source};

use crate::config::Config;
use crate::failure::Result;

pub struct Parts {
    project: PathBuf,
    /// The workspace around the project, or the project itself.
    top: PathBuf,
    environments: Vec<(String, Environment)>,
}

impl Parts {
    pub fn find(project: &Path, named: Option<&Path>, config: &Config) -> Result<Self> {
        let top = python::workspace(project).unwrap_or_else(|| project.to_owned());
        let mut folders = python::packages(project, &survey(project));
        let is_excluded = |folder: &String| Path::new(folder).ancestors().any(|it| config.excluded_paths.is_match(it));
        folders.retain(|folder| folder.is_empty() || !is_excluded(folder));
        if folders.is_empty() {
            folders.push(String::new());
        }
        let mut environments = Vec::new();
        for folder in folders {
            let environment = Environment::within(&top, &project.join(&folder), named, config.image.is_some())?;
            environments.push((folder, environment));
        }
        Ok(Self { project: project.to_owned(), top, environments })
    }

    /// Upgrades `NAME@VERSION` wherever it is installed.
    pub fn upgrade(&mut self, wanted: &str, cache: &Path, starting: impl Fn()) -> Result<()> {
        let mut refusals = Vec::new();
        for (_, environment) in &mut self.environments {
            match environment.upgraded(wanted, cache, &starting) {
                Ok(upgraded) => *environment = upgraded,
                Err(refusal) if environment.has(wanted) => return Err(refusal.into()),
                Err(refusal) => refusals.push(refusal),
            }
        }
        if refusals.len() == self.environments.len() { Err(refusals.remove(0).into()) } else { Ok(()) }
    }

    /// What to take a snapshot of.
    pub fn source(&self) -> Source {
        let leave_out = self.environments.iter().flat_map(|(_, environment)| environment.needs().readable).collect();
        Source { workspace: self.top.clone(), project: self.project.clone(), leave_out }
    }

    pub fn language(self, snapshot: &Snapshot, config: &Config) -> Box<dyn Language> {
        let folders: Vec<_> = self.environments.iter().map(|(folder, _)| folder.clone()).collect();
        let part = |(folder, environment): (String, Environment)| {
            let snapshot = Arc::new(snapshot.part(&folder, &folders));
            let language =
                Box::new(Python::new(snapshot.project(), environment, snapshot.clone()).set_up(config.setup.clone()));
            Part { folder, snapshot, language }
        };
        Workspace::of(self.environments.into_iter().map(part).collect())
    }
}
