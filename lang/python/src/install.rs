//! How a fresh machine gets a project's dependencies, going by the files that the project has.

use std::fs;
use std::path::Path;

pub(crate) const REQUIREMENTS: [&str; 7] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements-test.txt",
    "dev-requirements.txt",
    "test-requirements.txt",
    "requirements/dev.txt",
    "tests/requirements.txt",
];
const GROUPS: [&str; 4] = ["dev", "test", "tests", "testing"];

/// Shell commands that leave an environment which ecg finds by itself. `top` is the top of the repository.
pub fn commands(project: &Path, top: &Path) -> Vec<String> {
    let has = |name: &&str| project.join(name).is_file();
    // Guards without a conftest.py are unittest's.
    let needs_pytest = !has(&"tests/guard/__init__.py") || has(&"tests/guard/conftest.py");
    if project.ancestors().take_while(|it| it.starts_with(top)).any(|it| it.join("uv.lock").is_file()) {
        let commands = ["pipx install uv", "uv sync --locked --all-extras"].into_iter();
        return commands.chain(needs_pytest.then_some("uv pip install pytest")).map(Into::into).collect();
    }
    let mut commands = vec!["python -m venv .venv".to_owned()];
    let mut wanted: Vec<String> = REQUIREMENTS.into_iter().filter(has).map(|file| format!("-r {file}")).collect();
    let settings = fs::read_to_string(project.join("pyproject.toml")).ok();
    let settings = settings.and_then(|text| toml::from_str::<toml::Value>(&text).ok());
    let sets =
        |path: &[&str]| settings.as_ref().and_then(|top| path.iter().try_fold(top, |it, key| it.get(key))).is_some();
    if has(&"poetry.lock") {
        commands.extend(["pipx install poetry", "poetry install --all-extras"].map(String::from));
    } else if sets(&["project"]) || sets(&["build-system"]) || has(&"setup.py") {
        let extras: Vec<_> = GROUPS.into_iter().filter(|it| sets(&["project", "optional-dependencies", it])).collect();
        wanted.push(if extras.is_empty() { "-e .".to_owned() } else { format!("-e '.[{}]'", extras.join(",")) });
    }
    wanted.extend(GROUPS.iter().filter(|it| sets(&["dependency-groups", it])).map(|it| format!("--group {it}")));
    // One at a time, because a file with hashes allows nothing beside it that has none.
    commands.extend(
        wanted
            .iter()
            .map(String::as_str)
            .chain(needs_pytest.then_some("pytest"))
            .map(|it| format!(".venv/bin/pip install {it}")),
    );
    commands
}

/// The version that the project names, or else the newest.
pub fn version(project: &Path) -> String {
    let named = fs::read_to_string(project.join(".python-version")).unwrap_or_default();
    let is_plain = |it: &&str| it.starts_with('3') && it.chars().all(|it| it.is_ascii_digit() || it == '.');
    named.split_whitespace().next().filter(is_plain).unwrap_or("3.x").to_owned()
}
