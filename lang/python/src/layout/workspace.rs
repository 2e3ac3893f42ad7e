//! The packages inside a project, and the workspace around it.

use std::fs;
use std::path::{Path, PathBuf};

use super::modules::{self, below, is_aside, is_package, is_test};
use crate::environment::{pyproject, setting};
use ecg_lang::paths::file_name;
use ecg_lang::workspace::folders_above;

/// Where a package can name the others that it needs.
const MANIFESTS: [&str; 6] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "pytest.ini", "tox.ini"];

fn is_distribution(folder: &Path) -> bool {
    let declares = |settings| ["project", "tool.poetry"].iter().any(|key| setting(&settings, key).is_some());
    let text = |name| fs::read_to_string(folder.join(name)).unwrap_or_default();
    pyproject(folder).is_some_and(declares)
        || text("setup.py").contains("setup(")
        || text("setup.cfg").contains("[metadata]")
}

/// The folders that have an environment, a runner and guards of their own. The project itself is one if it has code
/// outside the others.
pub fn packages(project: &Path, files: &[String]) -> Vec<String> {
    let has = |folder: &str, name: &str| project.join(folder).join(name).is_file();
    let is_marked = |folder: &str| MANIFESTS.iter().chain(&["manage.py"]).any(|name| has(folder, name));
    let mut folders: Vec<_> = files.iter().filter_map(|file| Some(file.rsplit_once('/')?.0)).collect();
    folders.sort_unstable();
    folders.dedup();
    folders.retain(|folder| {
        let mut outer = Path::new(folder).ancestors().skip(1).filter_map(Path::to_str);
        let inside = format!("{folder}/");
        let stands_alone = || has(folder, "manage.py") && !outer.clone().any(is_marked);
        !is_test(&inside)
            && !is_aside(&inside, files)
            && (is_distribution(&project.join(folder)) || stands_alone())
            && !outer.any(|outer| is_package(outer, files))
    });
    let holder = |file: &String| folders.iter().rfind(|folder| below(file, folder).is_some()).copied().unwrap_or("");
    let mut holders: Vec<_> = files.iter().filter(|file| file.ends_with(".py")).map(holder).collect();
    holders.sort_unstable();
    holders.dedup();
    holders.into_iter().map(str::to_owned).collect()
}

/// The folder above that holds the project as one of its packages, or else all that the project reaches by path.
pub fn workspace(project: &Path) -> Option<PathBuf> {
    let lists_it = |folder: &&Path| {
        let Some(settings) = pyproject(folder) else { return false };
        let keys =
            ["tool.uv.workspace.members", "tool.rye.workspace.members", "tool.hatch.envs.default.workspace.members"];
        let members = keys.iter().filter_map(|key| setting(&settings, key)?.as_array()).flatten();
        let mut patterns =
            members.filter_map(|member| globset::Glob::new(member.as_str()?.trim_start_matches("./")).ok());
        patterns
            .any(|pattern| project.strip_prefix(folder).is_ok_and(|inner| pattern.compile_matcher().is_match(inner)))
    };
    let manifests = manifests(project);
    let climbs = (1..8).take_while(|steps| manifests.contains(&"../".repeat(*steps))).count();
    let reached = || folders_above(project).take(climbs).last();
    folders_above(project).find(lists_it).or_else(reached).map(Path::to_owned)
}

fn manifests(folder: &Path) -> String {
    let texts = MANIFESTS.iter().filter_map(|name| fs::read_to_string(folder.join(name)).ok());
    let texts: Vec<_> = texts.collect();
    texts
        .iter()
        .flat_map(|text| text.lines())
        .filter(|line| !line.trim_start().starts_with('#'))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The folders to import from of the workspace's other packages that `home` depends on, directly or not.
pub fn siblings(top: &Path, home: &Path) -> Vec<PathBuf> {
    let files = ecg_lang::workspace::survey(top);
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    let mut others = packages(top, &files);
    others.retain(|folder| !folder.is_empty() && top.join(folder) != home);
    let (mut pending, mut roots) = (vec![home.to_owned()], Vec::new());
    while let Some(needing) = pending.pop() {
        let text = plain(&manifests(&needing));
        let words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric() && letter != '-').collect();
        let is_needed = |folder: &mut String| {
            let folder = top.join(folder);
            let named = pyproject(&folder).and_then(|it| Some(setting(&it, "project.name")?.as_str()?.to_owned()));
            named
                .iter()
                .map(String::as_str)
                .chain([file_name(&folder)])
                .any(|name| words.contains(&plain(name).as_str()))
        };
        for folder in others.extract_if(.., is_needed) {
            let inside: Vec<_> = files.iter().filter_map(|file| below(file, &folder)).map(str::to_owned).collect();
            let base = top.join(&folder);
            let first = modules::roots(&base, &inside, std::iter::empty()).remove(0);
            roots.push(base.join(first).components().collect());
            pending.push(base);
        }
    }
    roots
}
