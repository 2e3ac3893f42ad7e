//! How a fresh machine gets a project's dependencies, going by the files that the project has.

use std::path::Path;

use crate::environment::wanted_version;

/// A lock file, the command that installs from it, and the one that insists on it.
const MANAGERS: [(&str, &str, &str); 5] = [
    ("pnpm-lock.yaml", "pnpm install", "corepack pnpm install --frozen-lockfile"),
    (".yarnrc.yml", "yarn install", "corepack yarn install --immutable"),
    ("yarn.lock", "yarn install", "corepack yarn install --frozen-lockfile"),
    ("package-lock.json", "npm install", "npm ci"),
    ("npm-shrinkwrap.json", "npm install", "npm ci"),
];

fn manager(package: &Path, top: &Path) -> (&'static str, &'static str) {
    let mut folders = package.ancestors().take_while(|it| it.starts_with(top));
    let found = folders.find_map(|folder| MANAGERS.iter().find(|it| folder.join(it.0).is_file()));
    found.map_or(("npm install", "npm install"), |it| (it.1, it.2))
}

/// What a person types.
pub fn advice(package: &Path, top: &Path) -> &'static str {
    manager(package, top).0
}

/// Shell commands for the packages in `folders`. `top` is the top of the repository.
pub fn commands(project: &Path, folders: &[String], top: &Path) -> Vec<String> {
    let is_plain = |it: &str| it.chars().all(|letter| letter.is_alphanumeric() || "/-_.@".contains(letter));
    let mut commands = Vec::new();
    for folder in folders.iter().filter(|it| is_plain(it) && project.join(it).join(crate::manifest::FILE).is_file()) {
        let package = project.join(folder);
        let home = crate::layout::root_of_workspace(&package).filter(|it| it.starts_with(top)).unwrap_or(&package);
        let way = match (home.strip_prefix(project), project.strip_prefix(home)) {
            (Ok(inner), _) => inner.display().to_string(),
            (_, up) => "../".repeat(up.map_or(0, |it| it.iter().count())),
        };
        let command = manager(home, top).1;
        let command = if way.is_empty() { command.to_owned() } else { format!("(cd {way} && {command})") };
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    commands
}

/// The version that the project names, or else the newest with long-term support.
pub fn version(project: &Path) -> String {
    let named = wanted_version(project).unwrap_or_default();
    let named = named.trim_start_matches('v');
    let is_plain = !named.is_empty() && named.chars().all(|it| it.is_ascii_digit() || it == '.');
    if is_plain { named } else { "lts/*" }.to_owned()
}
