//! Where each tool keeps its environments. No tool is run: they are slow, and some run the project's plug-ins.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use ecg_lang::paths::{entries, file_name};
use sha2::{Digest, Sha256};

use super::{pyproject, setting};

/// The project's environment, and what led to it.
pub fn environment(top: &Path, project: &Path) -> Option<(PathBuf, &'static str)> {
    let is_virtual = |folder: &PathBuf| folder.join("pyvenv.cfg").is_file();
    let from = |origin| move |folder| (folder, origin);
    let workspace = || project.ancestors().find(|folder| folder.join("uv.lock").is_file());
    let local = |project: &Path| {
        let mut folders = [".venv", "venv", "env", ".env", ".conda"].map(|name| project.join(name)).into_iter();
        folders.find(|folder| is_virtual(folder) || folder.join("conda-meta").is_dir())
    };
    let uv = || Some(workspace()?.join(variable("UV_PROJECT_ENVIRONMENT").unwrap_or(".venv".into())));
    let shared = || project.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).find_map(local);
    // One environment is active, but each package of a workspace may have its own.
    (local(project).filter(|_| top != project).map(from("the package's folder")))
        .or_else(|| variable("VIRTUAL_ENV").map(from("VIRTUAL_ENV")))
        .or_else(|| local(project).map(from("the project's folder")))
        .or_else(|| uv().filter(is_virtual).map(from("uv")))
        .or_else(|| poetry(project).map(from("Poetry")))
        .or_else(|| shared().map(from("the workspace's folder")))
        .or_else(|| conda(project).map(from("conda")))
}

fn poetry(project: &Path) -> Option<PathBuf> {
    let settings = pyproject(project)?;
    let name = setting(&settings, "project.name").or_else(|| setting(&settings, "tool.poetry.name"));
    let stem = poetry_stem(name.and_then(|name| name.as_str()).unwrap_or("non-package-mode"), project);
    let home = env::home_dir().unwrap_or_default();
    let caches = [
        variable("POETRY_CACHE_DIR"),
        Some(variable("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache")).join("pypoetry")),
        Some(home.join("Library/Caches/pypoetry")),
    ];
    let stores = caches.into_iter().flatten().map(|cache| cache.join("virtualenvs"));
    variable("POETRY_VIRTUALENVS_PATH").into_iter().chain(stores).find_map(|store| {
        let chosen = fs::read_to_string(store.join("envs.toml")).ok().and_then(|text| {
            let minor = toml::from_str::<toml::Value>(&text).ok()?.get(&stem)?.get("minor")?.as_str()?.to_owned();
            Some(store.join(format!("{stem}-py{minor}"))).filter(|folder| folder.is_dir())
        });
        chosen.or_else(|| entries(&store).into_iter().rfind(|folder| file_name(folder).starts_with(&stem)))
    })
}

/// As Poetry's `EnvManager.generate_env_name` has it, from the normalised name of the package.
fn poetry_stem(name: &str, project: &Path) -> String {
    let name: String = name.to_lowercase().replace(['_', '.'], "-").replace(' ', "_").chars().take(42).collect();
    let hash = base64::engine::general_purpose::URL_SAFE.encode(Sha256::digest(project.as_os_str().as_encoded_bytes()));
    format!("{name}-{}", &hash[..8])
}

/// The environment that the project's file names, else the active one.
fn conda(project: &Path) -> Option<PathBuf> {
    let named = || {
        let mut files = ["environment.yml", "environment.yaml"].into_iter();
        let text = files.find_map(|file| fs::read_to_string(project.join(file)).ok())?;
        let name = text.lines().find_map(|line| line.strip_prefix("name:"))?.trim().trim_matches(['"', '\'']);
        let known = fs::read_to_string(env::home_dir()?.join(".conda/environments.txt")).ok()?;
        known.lines().map(PathBuf::from).find(|folder| file_name(folder) == name)
    };
    named().into_iter().chain(variable("CONDA_PREFIX")).find(|folder| folder.join("bin/python3").is_file())
}

/// `python3` as a shell in the project's folder would find it.
pub fn on_path(project: &Path) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let programs = env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join("python3"));
    programs.filter(|program| program.is_file()).find_map(|program| match program.ancestors().nth(2) {
        Some(root) if program.ends_with("shims/python3") && root.join("versions").is_dir() => pyenv(root, project),
        _ => Some(program),
    })
}

/// What pyenv's shim would run. `None` is its `system`: the next on PATH.
fn pyenv(root: &Path, project: &Path) -> Option<PathBuf> {
    let files = project.ancestors().map(|folder| folder.join(".python-version")).chain([root.join("version")]);
    let from_files = || files.into_iter().find_map(|file| fs::read_to_string(file).ok());
    let wanted = env::var("PYENV_VERSION").ok().filter(|text| !text.is_empty()).or_else(from_files)?;
    let installed = entries(&root.join("versions"));
    wanted.split([':', '\n', ' ']).map(str::trim).take_while(|version| *version != "system").find_map(|version| {
        let patch = |folder: &&PathBuf| match file_name(folder).strip_prefix(version)? {
            "" => Some(vec![u32::MAX]),
            rest => rest.strip_prefix('.')?.split('.').map(|part| part.parse().ok()).collect(),
        };
        let newest = installed.iter().filter(|folder| patch(folder).is_some()).max_by_key(patch)?;
        Some(newest.join("bin/python3")).filter(|program| program.is_file())
    })
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
