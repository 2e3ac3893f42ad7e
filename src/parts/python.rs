//! Python's entry among the languages. Each package has its own environment.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_lang::{LangError, Language};
use ecg_python::{Environment, Python, install};
use ecg_sandbox::Snapshot;

use super::{Place, Runtime};
use crate::config::Config;

const MARKS: [&str; 7] =
    ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "manage.py", "conftest.py", "__init__.py"];
/// Where a project in any language may keep a script.
const ASIDE: [&str; 9] = ["scripts", "tools", "bin", "docs", "examples", "bench", "deps", "fixtures", "build.py"];

pub struct Kind;

impl super::Kind for Kind {
    fn name(&self) -> &'static str {
        "Python"
    }

    fn is_code(&self, path: &str) -> bool {
        path.ends_with(".py")
    }

    fn presence(&self, _: &Path, files: &[String]) -> (usize, bool) {
        let own = files.iter().filter(|file| !file.split('/').any(|part| ASIDE.contains(&part)));
        let sources = own.clone().filter(|file| self.is_code(file)).count();
        let is_mark = |name: &str| MARKS.contains(&name) || name.starts_with("test_") && self.is_code(name);
        (sources, sources > 0 && own.filter_map(|file| file.rsplit('/').next()).any(is_mark))
    }

    fn is_environment(&self, path: &Path) -> bool {
        path.is_file() || ["pyvenv.cfg", "bin/python3", "bin/python"].iter().any(|file| path.join(file).exists())
    }

    fn workspace(&self, project: &Path) -> Option<PathBuf> {
        ecg_python::workspace(project)
    }

    fn packages(&self, project: &Path, files: &[String]) -> Vec<String> {
        ecg_python::packages(project, files)
    }

    fn image(&self, top: &Path, project: &Path, named: Option<&Path>) -> String {
        Environment::image(top, project, named)
    }

    fn open(&self, place: &Place, folders: &[String]) -> Result<Box<dyn Runtime>, LangError> {
        let of = |folder: &String| {
            let found = Environment::for_linux(place.top, &place.project.join(folder), place.named, place.linux);
            Ok((folder.clone(), found?))
        };
        Ok(Box::new(Environments(folders.iter().map(of).collect::<Result<_, LangError>>()?)))
    }

    fn workflow_steps(&self, project: &Path, _: &[String], top: &Path) -> String {
        let commands = install::commands(project, top);
        super::steps("actions/setup-python@v6", "python-version", &install::version(project), &commands)
    }
}

struct Environments(Vec<(String, Environment)>);

impl Runtime for Environments {
    fn mounted(&self) -> Vec<PathBuf> {
        self.0.iter().flat_map(|(_, environment)| environment.needs().readable).collect()
    }

    fn upgrade(&mut self, wanted: &str, cache: &Path, starting: &dyn Fn()) -> Result<Result<(), LangError>, LangError> {
        let mut refusals = Vec::new();
        for (_, environment) in &mut self.0 {
            match environment.upgraded(wanted, cache, starting) {
                Ok(upgraded) => *environment = upgraded,
                Err(refusal) if environment.has(wanted) => return Err(refusal),
                Err(refusal) => refusals.push(refusal),
            }
        }
        Ok(if refusals.len() == self.0.len() { Err(refusals.remove(0)) } else { Ok(()) })
    }

    fn language(&self, folder: &str, snapshot: Arc<Snapshot>, config: &Config) -> Box<dyn Language> {
        let (_, environment) = self.0.iter().find(|it| it.0 == folder).expect("it was opened with this folder");
        Box::new(Python::new(snapshot.project(), environment.clone(), snapshot.clone()).set_up(config.setup.clone()))
    }
}
