//! The project's packages, each with its language and its environment.

mod elixir;
mod http;
mod javascript;
mod python;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_lang::workspace::{Part, Workspace, survey};
use ecg_lang::{LangError, Language, Linux};
use ecg_sandbox::{Snapshot, Source};

use crate::config::Config;
use crate::failure::{Failure, Result};
use crate::terminal::{FAINT, Text};

/// The first is also that of a project in which none is seen.
const KINDS: [&dyn Kind; 3] = [&python::Kind, &javascript::Kind, &elixir::Kind];

/// A language, before any snapshot. `files` is a survey of `project`.
trait Kind {
    fn name(&self) -> &'static str;

    fn is_code(&self, path: &str) -> bool;

    /// How many files of source it has, and whether the project says that it is written in it.
    fn presence(&self, project: &Path, files: &[String]) -> (usize, bool);

    /// Whether `--env` means an environment of this language.
    fn is_environment(&self, path: &Path) -> bool;

    /// The folder above the project that must be in the snapshot too.
    fn workspace(&self, project: &Path) -> Option<PathBuf>;

    /// The folders of its packages.
    fn packages(&self, project: &Path, files: &[String]) -> Vec<String>;

    /// Folders that are never copied, even if the project is not taken to be in this language.
    fn installed(&self, _project: &Path, _files: &[String]) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The official image for its runtime.
    fn image(&self, top: &Path, project: &Path, named: Option<&Path>) -> String;

    fn open(&self, place: &Place, folders: &[String]) -> Result<Box<dyn Runtime>, LangError>;

    /// The steps of a GitHub workflow that install the runtime and the dependencies. `top` is that of the repository.
    fn workflow_steps(&self, project: &Path, folders: &[String], top: &Path) -> String;
}

/// A language's environments for all its packages.
trait Runtime {
    /// What the snapshot can leave out.
    fn mounted(&self) -> Vec<PathBuf>;

    /// Upgrades `NAME@VERSION` wherever it is installed. The inner error says that it is nowhere.
    fn upgrade(&mut self, wanted: &str, cache: &Path, starting: &dyn Fn()) -> Result<Result<(), LangError>, LangError>;

    /// Adds to a new snapshot what its packages need there.
    fn furnish(&self, _snapshot: &Snapshot) -> Result<(), LangError> {
        Ok(())
    }

    fn language(&self, folder: &str, snapshot: Arc<Snapshot>, config: &Config) -> Box<dyn Language>;

    /// Whether guards for services can be written for its runners.
    fn hosts_services(&self) -> bool {
        true
    }
}

/// Where to look for an environment.
struct Place<'a> {
    top: &'a Path,
    project: &'a Path,
    files: &'a [String],
    named: Option<&'a Path>,
    linux: &'a Linux<'a>,
}

pub struct Parts {
    project: PathBuf,
    /// The workspace around the project, or the project itself.
    top: PathBuf,
    installed: Vec<PathBuf>,
    runtimes: Vec<(Vec<String>, Box<dyn Runtime>)>,
    /// If there are services.
    host: Option<http::Host>,
    /// The one in the settings, or the default on a system that needs one.
    pub image: Option<String>,
}

impl Parts {
    pub fn find(context: &crate::workbench::Context, named: Option<&Path>, config: &Config) -> Result<Self> {
        let (project, files) = (&*context.project, survey(&context.project));
        let kinds = kinds(project, &files, named, &context.targets, config);
        let tops = kinds.iter().filter_map(|(kind, _)| kind.workspace(project));
        let top = tops.min_by_key(|top| top.iter().count()).unwrap_or_else(|| project.to_owned());
        let is_claimed = named.is_some_and(|path| KINDS.iter().any(|kind| kind.is_environment(path)));
        let cache = || context.store.cache_folder("environments").ok();
        let say = |note: &str| Text::default().line(FAINT, note).eprint();
        let mut image = config.image.clone();
        if image.is_none() && !cfg!(target_os = "linux") {
            let chosen = default_image(&kinds.iter().map(|it| it.0.image(&top, project, named)).collect::<Vec<_>>())?;
            say(&format!("image: {chosen} (`image` in ecg.ron names another)"));
            image = Some(chosen);
        }
        let linux = &Linux { image: image.as_deref(), cache: &cache, say: &say };
        let (mut runtimes, mut refusals) = (Vec::new(), Vec::new());
        for (kind, folders) in kinds {
            let named = named.filter(|path| !is_claimed || kind.is_environment(path));
            match kind.open(&Place { top: &top, project, files: &files, named, linux }, &folders) {
                Ok(runtime) => runtimes.push((folders, runtime)),
                Err(refusal) if named.is_some() => return Err(refusal.into()),
                Err(refusal) => refusals.push((kind.name(), refusal)),
            }
        }
        let place = Place {
            top: &top,
            project,
            files: &files,
            named: named.filter(|it| python::Kind.is_environment(it)),
            linux,
        };
        let mut has_services = !config.services.services.is_empty();
        if has_services && !cfg!(target_os = "linux") {
            say(
                "the services are left out: their worker is ecg itself, so ecg must run on Linux, as in a dev container",
            );
            has_services = false;
        }
        let host = has_services.then(|| http::host(&place, &mut runtimes)).transpose()?;
        if runtimes.is_empty() && host.is_none() {
            return Err(refusals.remove(0).1.into());
        }
        for (name, refusal) in refusals {
            let hint = refusal.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
            say(&format!("the project's {name} is left out: {refusal}{hint}"));
        }
        let installed = KINDS.iter().flat_map(|kind| kind.installed(project, &files)).collect();
        Ok(Self { project: project.to_owned(), top, installed, runtimes, host, image })
    }

    /// Upgrades `NAME@VERSION` wherever it is installed.
    pub fn upgrade(&mut self, wanted: &str, cache: &Path, starting: impl Fn()) -> Result<()> {
        let mut refusals = Vec::new();
        for (_, runtime) in &mut self.runtimes {
            refusals.extend(runtime.upgrade(wanted, cache, &starting)?.err());
        }
        match refusals.len() {
            _ if self.runtimes.is_empty() => Err(Failure::usage("the project has no packages to upgrade")),
            all if all == self.runtimes.len() => Err(refusals.remove(0).into()),
            _ => Ok(()),
        }
    }

    /// What to take a snapshot of.
    pub fn source(&self) -> Source {
        let mounted = self.runtimes.iter().flat_map(|(_, runtime)| runtime.mounted());
        let leave_out = mounted.chain(self.installed.iter().cloned()).collect();
        Source { workspace: self.top.clone(), project: self.project.clone(), leave_out }
    }

    pub fn language(self, snapshot: &Snapshot, config: &Config) -> Result<Box<dyn Language>> {
        let mut parts = Vec::new();
        for (folders, runtime) in &self.runtimes {
            runtime.furnish(snapshot)?;
            for folder in folders {
                let snapshot = Arc::new(snapshot.part(folder, folders));
                let language = runtime.language(folder, snapshot.clone(), config);
                parts.push(Part { folder: folder.clone(), snapshot, language });
            }
        }
        if let Some(host) = &self.host {
            let runtime = match host {
                http::Host::Own(at) => &self.runtimes[*at].1,
                http::Host::Absent(runtime) => runtime,
            };
            let host = runtime.language("", Arc::new(snapshot.clone()), config);
            parts.push(http::part(&parts, host, snapshot, config));
        }
        Ok(Workspace::of(parts))
    }
}

/// For a system whose own runtime cannot run in a container. `images` has one for each of the project's languages.
fn default_image(images: &[String]) -> Result<String> {
    match images {
        [only] => Ok(only.clone()),
        _ => Err(Failure::usage(
            "on this system ecg needs a Docker image, and no official one has all of the project's languages",
        )
        .hint(format!(
            "put `image: \"NAME\"` in ecg.ron, for an image with the runtimes of {}; or run ecg with `-C` in a \
                 folder that has one language",
            images.join(" and ")
        ))),
    }
}

/// The steps of a GitHub workflow that install what each of the project's languages needs.
pub fn workflow_steps(project: &Path, top: &Path) -> Result<String> {
    let kinds = kinds(project, &survey(project), None, &[], &Config::load(project)?);
    Ok(kinds.iter().map(|(kind, folders)| kind.workflow_steps(project, folders, top)).collect())
}

/// One step that sets a runtime up, and one that runs commands.
fn steps(action: &str, key: &str, version: &str, commands: &[String]) -> String {
    let mut steps = format!("      - uses: {action}\n        with:\n          {key}: \"{version}\"\n");
    if !commands.is_empty() {
        steps += "      - name: Install the project's dependencies\n        run: |\n";
        steps.extend(commands.iter().map(|command| format!("          {command}\n")));
    }
    steps
}

/// The project's languages, each with the folders of its packages. A stray file does not make one.
fn kinds(
    project: &Path,
    files: &[String],
    named: Option<&Path>,
    targets: &[String],
    config: &Config,
) -> Vec<(&'static dyn Kind, Vec<String>)> {
    let is_excluded = |path: &String| Path::new(path).ancestors().any(|it| config.excluded_paths.is_match(it));
    let kept: Vec<_> = files.iter().filter(|file| !is_excluded(file)).cloned().collect();
    let seen = KINDS.map(|kind| kind.presence(project, &kept));
    let all: usize = seen.iter().map(|(sources, _)| sources).sum();
    let is_any_declared = seen.iter().any(|(_, is_declared)| *is_declared);
    let is_asked_for = |kind: &dyn Kind| {
        let mut paths = targets.iter().filter_map(|target| target.split(':').next());
        named.is_some_and(|path| kind.is_environment(path))
            || paths.any(|it| kind.is_code(it) && project.join(it).is_file())
    };
    let is_present = |at: &usize| {
        let (sources, is_declared) = seen[*at];
        // Only in the first language is it usual for a project to have no manifest.
        let is_main = if *at == 0 { sources > 0 && sources * 2 >= all } else { sources * 2 > all && !is_any_declared };
        is_declared || is_main || is_asked_for(KINDS[*at])
    };
    let mut kinds: Vec<_> = (0..KINDS.len()).filter(is_present).map(|at| KINDS[at]).collect();
    if kinds.is_empty() {
        let has_code = KINDS.iter().find(|kind| files.iter().any(|file| kind.is_code(file)));
        kinds.push(*has_code.or_else(|| KINDS.iter().find(|kind| kind.is_environment(project))).unwrap_or(&KINDS[0]));
    }
    let with_folders = |kind: &'static dyn Kind| {
        let mut folders = kind.packages(project, files);
        folders.retain(|folder| folder.is_empty() || !is_excluded(folder));
        (kind, if folders.is_empty() { vec![String::new()] } else { folders })
    };
    kinds.into_iter().map(with_folders).collect()
}
