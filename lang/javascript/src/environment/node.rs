//! Which Node runs the project. No version manager is run: some would fetch one, or run the project's hooks.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use ecg_lang::paths::{entries, file_name};
use ecg_lang::{LangError, usage};

use crate::manifest::Manifest;

const OLDEST: u32 = 20;
/// Where asdf, mise, nodenv and Volta keep their versions, from the folder above their shims.
const SHELVES: [&str; 4] = ["installs/nodejs", "installs/node", "versions", "tools/image/node"];

#[derive(Clone, Debug)]
pub struct Node {
    pub program: PathBuf,
    /// Unknown when it is an image's.
    pub version: Option<String>,
    /// Where a build that is not static keeps its libraries.
    pub libraries: Vec<PathBuf>,
}

impl Node {
    pub fn of_image() -> Self {
        Self { program: "node".into(), version: None, libraries: Vec::new() }
    }

    fn at(program: &Path) -> Option<Self> {
        let program = program.canonicalize().ok()?;
        let said = Command::new(&program).arg("--version").env_clear().current_dir("/").stdin(Stdio::null()).output();
        let version = String::from_utf8(said.ok()?.stdout).ok()?.trim().strip_prefix('v')?.to_owned();
        let folder = program.ancestors().nth(2).map(|prefix| prefix.join("lib"));
        let is_shared = |folder: &PathBuf| entries(folder).iter().any(|it| file_name(it).starts_with("libnode."));
        Some(Self { version: Some(version), libraries: Vec::from_iter(folder.filter(is_shared)), program })
    }
}

/// The first on PATH that is new enough. A program inside the workspace is the project's code.
pub fn find(top: &Path, project: &Path) -> Result<Node, LangError> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_home = env::home_dir().is_some_and(|home| home.starts_with(top));
    let is_foreign = |program: &PathBuf| program.canonicalize().is_ok_and(|real| is_home || !real.starts_with(top));
    let folders = env::split_paths(&path).filter(|it| it.is_absolute() && it.join("node").is_file());
    let mut old = None;
    for node in folders.filter_map(|it| behind(&it, project)).filter(is_foreign).filter_map(|it| Node::at(&it)) {
        let version = node.version.clone().unwrap_or_default();
        if numbers(&version).first() >= Some(&OLDEST) {
            return Ok(node);
        }
        old.get_or_insert(format!("`{}` is Node {version}, and ecg needs {OLDEST} or later", node.program.display()));
    }
    let hint = format!("put Node {OLDEST} or later on PATH, or set `image` in ecg.ron to one that has it");
    Err(usage(old.unwrap_or_else(|| "there is no `node` on PATH".to_owned()), hint))
}

/// The program in a folder of PATH, or what a shim there would run. `None` leaves it to the next folder.
fn behind(folder: &Path, project: &Path) -> Option<PathBuf> {
    let root = folder.parent()?;
    if !folder.ends_with("shims") && !root.join(SHELVES[3]).is_dir() {
        return Some(folder.join("node"));
    }
    let wanted = wanted(project).or_else(|| first_word(&root.join("version")));
    if wanted.as_deref() == Some("system") {
        return None;
    }
    let mut versions: Vec<_> = SHELVES.iter().flat_map(|shelf| entries(&root.join(shelf))).collect();
    versions.retain(|version| version.join("bin/node").is_file());
    let wanted = numbers(&wanted.unwrap_or_default());
    let rank = |version: &PathBuf| (numbers(file_name(version)).starts_with(&wanted), numbers(file_name(version)));
    Some(versions.into_iter().max_by_key(rank)?.join("bin/node"))
}

/// The version that the project's files name.
pub fn wanted(project: &Path) -> Option<String> {
    project.ancestors().find_map(|folder| {
        let listed = |file: &str| {
            let text = fs::read_to_string(folder.join(file)).ok()?;
            text.lines().find_map(|line| {
                let mut words = line.split([' ', '\t', '=', '"', '\'']).filter(|word| !word.is_empty());
                words.next().filter(|tool| matches!(*tool, "node" | "nodejs")).and(words.next()).map(str::to_owned)
            })
        };
        ([".node-version", ".nvmrc"].iter().find_map(|file| first_word(&folder.join(file))))
            .or_else(|| [".tool-versions", "mise.toml", ".mise.toml"].into_iter().find_map(listed))
            .or_else(|| Manifest::of(folder).text("/volta/node").map(str::to_owned))
    })
}

fn first_word(file: &Path) -> Option<String> {
    fs::read_to_string(file).ok()?.split_whitespace().next().map(str::to_owned)
}

fn numbers(version: &str) -> Vec<u32> {
    version.trim_start_matches('v').split('.').map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shim_means_the_version_that_the_project_names_or_else_the_newest() {
        let root = tempfile::tempdir().unwrap();
        let program = |version: &str| root.path().join(format!("installs/nodejs/{version}/bin/node"));
        for version in ["20.9.0", "20.11.1", "22.1.0"] {
            super::super::installed::write(&program(version), b"").unwrap();
        }
        let shims = root.path().join("shims");
        assert_eq!(behind(&shims, root.path()), Some(program("22.1.0")));
        fs::write(root.path().join(".tool-versions"), "python 3.12\nnodejs 20\n").unwrap();
        assert_eq!(behind(&shims, root.path()), Some(program("20.11.1")));
        fs::write(root.path().join(".node-version"), "system\n").unwrap();
        assert_eq!(behind(&shims, root.path()), None);
    }
}
