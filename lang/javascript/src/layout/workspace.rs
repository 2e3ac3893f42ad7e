//! The packages inside a project, and the workspace around it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ecg_lang::workspace::folders_above;

use super::kinds::{is_aside, is_code, is_source, is_test};
use crate::manifest::{self, Manifest};

fn folders<'a>(project: &Path, files: &'a [String]) -> Vec<&'a str> {
    let all = files.iter().filter(|file| !is_test(file) && !is_aside(file));
    let all = all.filter_map(|file| file.strip_suffix(manifest::FILE)?.strip_suffix('/'));
    all.filter(|folder| Manifest::of(&project.join(folder)).is_package()).collect()
}

/// Each file of code, as its innermost package's folder and its path there.
fn held<'a>(project: &Path, files: &'a [String]) -> Vec<(&'a str, &'a str)> {
    let folders = folders(project, files);
    let has_top = folders.is_empty() || project.join(manifest::FILE).is_file();
    let holder = |file: &'a String| {
        let inside = folders.iter().filter_map(|it| Some((*it, file.strip_prefix(it)?.strip_prefix('/')?)));
        inside.max_by_key(|(folder, _)| folder.len()).or(has_top.then_some(("", file.as_str())))
    };
    files.iter().filter(|file| is_code(file)).filter_map(holder).collect()
}

/// The folders that have a runner and guards of their own. The project itself is one if it has code outside the others.
pub fn packages(project: &Path, files: &[String]) -> Vec<String> {
    let own = held(project, files).into_iter().filter(|(_, path)| is_source(path) || is_test(path));
    own.map(|(folder, _)| folder.to_owned()).collect::<BTreeSet<_>>().into_iter().collect()
}

/// How many modules of source the project has, and whether a package.json stands for any.
pub fn presence(project: &Path, files: &[String]) -> (usize, bool) {
    let sources: Vec<_> = held(project, files).into_iter().filter(|(_, path)| is_source(path)).collect();
    (sources.len(), sources.first().is_some_and(|(folder, _)| project.join(folder).join(manifest::FILE).is_file()))
}

/// The folder above a package that installs for it and for its siblings.
pub fn root_of_workspace(package: &Path) -> Option<&Path> {
    let is_root = |folder: &&Path| {
        ["pnpm-workspace.yaml", "lerna.json", "nx.json"].iter().any(|file| folder.join(file).is_file())
            || Manifest::of(folder).0.get("workspaces").is_some()
    };
    Some(package).filter(is_root).or_else(|| folders_above(package).find(is_root))
}

/// The folder above that holds the project as one of its packages, or else all that its settings reach by path.
pub fn workspace(project: &Path) -> Option<PathBuf> {
    let read = |name| fs::read_to_string(project.join(name)).unwrap_or_default();
    let manifest = Manifest::of(project);
    let paths = manifest.needs().map(|(_, range)| range).collect::<String>() + &read("tsconfig.json");
    let climbs = (1..8).take_while(|steps| paths.contains(&"../".repeat(*steps))).count();
    root_of_workspace(project).or_else(|| folders_above(project).take(climbs).last()).map(Path::to_owned)
}
