//! Finds the programs that services need, without running any.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use ecg_lang::{LangError, Needs};

use crate::Http;
use crate::settings::{Kind, Service};

/// They start their scripts through the shell.
const SCRIPT_RUNNERS: [&str; 4] = ["npm", "npx", "pnpm", "yarn"];
const SHELL: &str = "/bin/sh";

/// The project's runtimes and their environments come before the machine's PATH.
pub fn program(http: &Http, name: &str) -> Option<PathBuf> {
    let runtime = |name: &str| http.runtimes.programs.iter().find(|it| it.ends_with(name)).cloned();
    if let Some(found) = runtime(name).or_else(|| runtime("python3").filter(|_| name == "python")) {
        return Some(found);
    }
    // The system's folders keep their place in PATH.
    let own = folders(http).into_iter().filter(|folder| !["/usr/bin", "/bin"].iter().any(|it| folder == Path::new(it)));
    let path = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::split_paths(&path).filter(|folder| folder.is_absolute() && !folder.ends_with("shims"));
    let all = own.chain([http.snapshot.project().join("node_modules/.bin")]).chain(path).chain(postgres_folders());
    all.map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Those of the runtimes.
pub(super) fn folders(http: &Http) -> Vec<PathBuf> {
    let parents = http.runtimes.programs.iter().filter_map(|program| program.parent());
    parents.filter(|folder| folder.is_absolute()).map(Path::to_owned).collect()
}

/// Where the distributions put its programs, the newest first.
fn postgres_folders() -> Vec<PathBuf> {
    let entries = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let others = entries("/usr").filter(|folder| folder.to_string_lossy().contains("pgsql-"));
    let mut versions: Vec<_> = entries("/usr/lib/postgresql").chain(others).map(|it| it.join("bin")).collect();
    versions.sort_by_key(|folder| std::cmp::Reverse((folder.as_os_str().len(), folder.clone())));
    versions
}

/// The words that take the place of the first in a service's command. The first of them is a native program.
pub(super) fn head(http: &Http, service: &Service) -> Result<Vec<String>, LangError> {
    let (name, hint) = match (service.command.first(), service.kind) {
        (Some(name), _) => (name.as_str(), "install it in the project's environment, and name that with `--env`"),
        (None, Kind::Postgres) => ("initdb", "install PostgreSQL's server, or give the service an `image`"),
        (None, _) => ("redis-server", "install Redis, or give the service an `image`"),
    };
    let missing = |name: &str| LangError::Blocked {
        reason: format!("`{}` needs the program `{name}`, which is not there", service.name),
        hint: Some(hint.into()),
    };
    let folder = Path::new(service.folder.as_deref().unwrap_or_default());
    let within = |root: &Path| Some(root.join(folder).join(name).components().collect::<PathBuf>());
    let copied = within(http.snapshot.root()).filter(|file| name.contains('/') && file.is_file());
    let file = match &copied {
        Some(file) => Some(file.clone()),
        None if name.contains('/') => within(http.snapshot.project()).filter(|file| file.is_file()),
        None => program(http, name),
    };
    let mut file = file.ok_or_else(|| missing(name))?;
    if service.command.is_empty() && service.kind == Kind::Postgres {
        file = file.canonicalize().unwrap_or(file).with_file_name("postgres");
    }
    let Some(mut words) = shebang(&file) else { return Ok(vec![file.display().to_string()]) };
    if words[0].ends_with("/env") && words.len() > 1 {
        words.retain(|word| word != "-S");
        words.remove(0);
        words[0] = program(http, &words[0]).ok_or_else(|| missing(&words[0]))?.display().to_string();
    } else if !Path::new(&words[0]).is_file() {
        return Err(missing(&words[0]));
    }
    // A script of the project runs from the writable copy.
    words.push(if copied.is_some() { name.into() } else { file.canonicalize().unwrap_or(file).display().to_string() });
    Ok(words)
}

fn shebang(file: &Path) -> Option<Vec<String>> {
    let mut line = String::new();
    BufReader::new(File::open(file).ok()?.take(512)).read_line(&mut line).ok()?;
    let words: Vec<_> = line.strip_prefix("#!")?.split_whitespace().map(String::from).collect();
    (words.first()? != "-S").then_some(words)
}

/// A program that is missing is reported when the services start, so that other targets still run.
pub(super) fn allow(http: &Http, service: &Service, needs: &mut Needs) {
    let Ok(words) = head(http, service) else { return };
    let program = PathBuf::from(&words[0]);
    let mut programs = vec![program.clone()];
    let script = words[1..].last().map(PathBuf::from).filter(|file| file.is_absolute() && file.is_file());
    if let Some(script) = script.filter(|file| !needs.readable.iter().any(|folder| file.starts_with(folder))) {
        let store = script.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        needs.readable.push(store.unwrap_or(&script).to_owned());
    }
    if service.command.first().is_some_and(|name| SCRIPT_RUNNERS.contains(&name.as_str())) {
        programs.extend([SHELL, "/usr/bin/env"].map(PathBuf::from));
    }
    if service.command.is_empty() {
        if service.kind == Kind::Postgres {
            // initdb starts the server through the shell, which can itself start only what is allowed.
            programs.extend([program.with_file_name("initdb"), SHELL.into()]);
        }
        // The system's own libraries and data are always there.
        if !program.starts_with("/usr") {
            let beside = ["../lib", "../share"].map(|part| program.with_file_name(part).canonicalize());
            needs.readable.extend(beside.into_iter().flatten());
        }
    }
    programs.retain(|program| program.is_file() && !needs.programs.contains(program));
    needs.programs.extend(programs);
}
