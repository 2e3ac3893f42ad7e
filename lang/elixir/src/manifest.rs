//! What can be read from a mix.exs without running it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ecg_lang::workspace::folders_above;

use crate::environment::{read, wanted};

pub const FILE: &str = "mix.exs";
/// Folders whose code is not the project's own.
const ASIDE: [&str; 7] = ["deps", "_build", "test", "priv", "config", "fixtures", "templates"];

pub struct Manifest(String);

impl Manifest {
    pub fn of(folder: &Path) -> Self {
        let text = read(&folder.join(FILE));
        Self(text.lines().filter(|it| !it.trim_start().starts_with('#')).collect::<Vec<_>>().join("\n"))
    }

    /// What follows each `key:`.
    fn after(&self, key: &str) -> Vec<&str> {
        let is_whole = |at: usize| !self.0[..at].ends_with(|it: char| it.is_alphanumeric() || it == '_');
        let found = self.0.match_indices(key).filter(|(at, _)| is_whole(*at));
        found.filter_map(|(at, _)| Some(self.0[at + key.len()..].strip_prefix(':')?.trim_start())).collect()
    }

    fn texts(&self, key: &str) -> impl Iterator<Item = &str> {
        self.after(key).into_iter().filter_map(|it| it.strip_prefix('"')?.split('"').next())
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.texts(key).next()
    }

    pub fn version(&self) -> Option<String> {
        let attribute = || self.0.split_once("@version \"")?.1.split('"').next();
        self.text("version").or_else(attribute).map(str::to_owned)
    }

    pub fn depends_on(&self, name: &str) -> bool {
        self.0.contains(&format!("{{:{name},"))
    }

    /// The folders that `elixirc_paths` may name, in any environment.
    pub fn source_folders(&self) -> BTreeSet<&str> {
        let lines = self.0.match_indices("elixirc_paths").filter_map(|(at, _)| {
            let rest = &self.0[at..];
            let line = rest.lines().next()?;
            // A list may go on for several lines.
            if line.ends_with('[') { rest.split(']').next() } else { Some(line) }
        });
        let words = lines.flat_map(|it| it.split(|it: char| !it.is_alphanumeric() && !"_-./".contains(it)));
        words.filter(|it| !it.is_empty()).map(|it| it.trim_start_matches("./")).chain(["lib"]).collect()
    }

    /// The real folders of the dependencies that it names by path, or as siblings in an umbrella.
    fn neighbours(&self, folder: &Path) -> Vec<PathBuf> {
        let entries = self.0.split("{:").skip(1).filter_map(|it| it.split('}').next()?.split_once(','));
        let siblings = entries.filter(|it| it.1.contains("in_umbrella: true")).map(|it| format!("../{}", it.0));
        let paths = self.texts("path").map(str::to_owned).chain(siblings);
        paths.filter_map(|it| folder.join(it).canonicalize().ok()).filter(|it| it.join(FILE).is_file()).collect()
    }
}

/// The folders of the projects that one needs by path, directly or not.
pub(crate) fn neighbours(project: &Path) -> BTreeSet<PathBuf> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![project.to_owned()]);
    while let Some(folder) = pending.pop() {
        pending.extend(Manifest::of(&folder).neighbours(&folder).into_iter().filter(|it| found.insert(it.clone())));
    }
    found
}

pub fn is_code(path: &str) -> bool {
    path.ends_with(".ex") || path.ends_with(".exs")
}

pub(crate) fn is_aside(path: &str) -> bool {
    let is_under_lib = |at| path.split('/').take(at).any(|it| it == "lib");
    path.split('/').enumerate().any(|(at, it)| ASIDE.contains(&it) && !is_under_lib(at))
}

/// How many files of source a survey has, and whether any Mix project.
pub fn presence(files: &[String]) -> (usize, bool) {
    let own = || files.iter().filter(|it| !is_aside(it));
    let is_near = |it: &&String| !it.split('/').any(|part| ["examples", "bench", "docs"].contains(&part));
    (own().filter(|it| it.ends_with(".ex")).count(), own().filter(is_near).any(|it| Path::new(it).ends_with(FILE)))
}

/// The folders of the Mix projects. An umbrella stands for its applications, and any other holds those inside it.
pub fn packages(project: &Path, files: &[String]) -> Vec<String> {
    let manifests = files.iter().filter(|it| Path::new(it).ends_with(FILE) && !is_aside(it));
    let mut all: Vec<_> = manifests.filter_map(|it| Path::new(it).parent()).collect();
    all.retain(|it| Manifest::of(&project.join(it)).after("apps_path").is_empty());
    let outermost = all.iter().filter(|it| !all.iter().any(|other| other != *it && it.starts_with(other)));
    outermost.map(|it| it.display().to_string()).collect()
}

/// The folder above a project that holds its umbrella, and what it needs by path.
pub fn workspace(project: &Path) -> Option<PathBuf> {
    let manifest = Manifest::of(project);
    let config = manifest.text("config_path").and_then(|it| project.join(it).canonicalize().ok());
    let outside: Vec<_> = neighbours(project).into_iter().chain(config).filter(|it| !it.starts_with(project)).collect();
    let holds_all = |folder: &&Path| !outside.is_empty() && outside.iter().all(|it| it.starts_with(folder));
    folders_above(project).find(holds_all).map(Path::to_owned)
}

/// The steps of a GitHub workflow that install the runtime, and the dependencies of the projects in `folders`.
pub fn workflow_steps(project: &Path, folders: &[String]) -> String {
    let is_plain = |it: &str| it.chars().all(|letter| letter.is_alphanumeric() || "/-_.".contains(letter));
    let version = |tool, usual: &str| wanted(project, tool).filter(|it| is_plain(it)).unwrap_or(usual.to_owned());
    let (elixir, otp) = (version("elixir", "1.18"), version("erlang", "27"));
    let mut steps = format!(
        "      - uses: erlef/setup-beam@v1\n        with:\n          elixir-version: \"{elixir}\"\n          \
         otp-version: \"{otp}\"\n"
    );
    let whole = [".".to_owned()];
    let folders = if project.join(FILE).is_file() { &whole[..] } else { folders };
    for folder in folders.iter().filter(|it| is_plain(it) && project.join(it).join(FILE).is_file()) {
        steps += &format!(
            "      - name: Install the project's dependencies\n        run: |\n          \
             (cd {folder} && mix deps.get && MIX_ENV=test mix deps.compile)\n"
        );
    }
    steps
}
