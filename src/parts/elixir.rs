//! Elixir's entry among the languages. Each application of an umbrella is a package.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_elixir::{Elixir, Environment, manifest};
use ecg_lang::{LangError, Language};
use ecg_sandbox::Snapshot;

use super::{Place, Runtime};
use crate::config::Config;

pub struct Kind;

impl super::Kind for Kind {
    fn name(&self) -> &'static str {
        "Elixir"
    }

    fn is_code(&self, path: &str) -> bool {
        manifest::is_code(path)
    }

    fn presence(&self, _: &Path, files: &[String]) -> (usize, bool) {
        manifest::presence(files)
    }

    fn is_environment(&self, path: &Path) -> bool {
        Environment::is_at(path)
    }

    fn workspace(&self, project: &Path) -> Option<PathBuf> {
        manifest::workspace(project)
    }

    fn packages(&self, project: &Path, files: &[String]) -> Vec<String> {
        manifest::packages(project, files)
    }

    fn image(&self, _: &Path, _: &Path, _: Option<&Path>) -> String {
        "elixir:slim".to_owned()
    }

    fn open(&self, place: &Place, folders: &[String]) -> Result<Box<dyn Runtime>, LangError> {
        let of = |folder: &String| {
            let (package, in_image) = (place.project.join(folder), place.linux.image.is_some());
            Ok((folder.clone(), Environment::find(place.top, &package, place.named, in_image, (place.linux.cache)())?))
        };
        Ok(Box::new(Environments(folders.iter().map(of).collect::<Result<_, LangError>>()?)))
    }

    fn workflow_steps(&self, project: &Path, folders: &[String], _: &Path) -> String {
        manifest::workflow_steps(project, folders)
    }
}

struct Environments(Vec<(String, Environment)>);

impl Runtime for Environments {
    fn mounted(&self) -> Vec<PathBuf> {
        self.0.iter().flat_map(|(_, environment)| environment.mounted()).collect()
    }

    fn upgrade(&mut self, wanted: &str, _: &Path, _: &dyn Fn()) -> Result<Result<(), LangError>, LangError> {
        Ok(Err(LangError::Usage {
            message: format!("ecg cannot fetch `{wanted}` for a Mix project, since Mix runs its code to do that"),
            hint: Some(
                "copy the project, upgrade it with `mix deps.update`, and name the copy with `--base-env`".into(),
            ),
        }))
    }

    fn hosts_services(&self) -> bool {
        false
    }

    fn language(&self, folder: &str, snapshot: Arc<Snapshot>, _: &Config) -> Box<dyn Language> {
        let (_, environment) = self.0.iter().find(|it| it.0 == folder).expect("it was opened with this folder");
        Box::new(Elixir::new(environment.clone(), snapshot))
    }
}
