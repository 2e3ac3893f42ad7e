//! Whether a project needs PostgreSQL, and where this machine has it. The worker starts the server.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ecg_lang::paths::entries;
use regex::Regex;

use crate::layout::Layout;
use ecg_lang::Needs;

const DRIVERS: [&str; 3] = ["psycopg", "asyncpg", "pg8000"];

pub fn is_wanted(layout: &Layout, settings: Option<&str>, variables: &BTreeMap<String, String>) -> bool {
    if !layout.distributions().iter().any(|name| DRIVERS.iter().any(|driver| name.starts_with(driver))) {
        return false;
    }
    let named = Regex::new(r"postgres(ql)?(\+\w+)?://|\.(postgres|postgis)|PostgresDsn").expect("a valid pattern");
    let mut files = layout.own_files("").into_iter().chain(settings.into_iter().flat_map(|it| layout.own_files(it)));
    variables.values().any(|value| named.is_match(value))
        || files.any(|(_, file)| fs::read_to_string(file).is_ok_and(|text| named.is_match(&text)))
}

/// The folder of its programs: on PATH, or the newest where the distributions put it.
pub fn installed() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut versions: Vec<_> = entries(Path::new("/usr/lib/postgresql")).into_iter().collect();
    versions.extend(entries(Path::new("/usr")).into_iter().filter(|it| it.to_string_lossy().contains("pgsql-")));
    versions.sort_by_key(|folder| std::cmp::Reverse((folder.as_os_str().len(), folder.clone())));
    let folders = std::env::split_paths(&path).chain(versions.into_iter().map(|folder| folder.join("bin")));
    let mut servers = folders.filter_map(|folder| folder.join("postgres").canonicalize().ok());
    servers.find_map(|server| Some(server.parent().filter(|folder| folder.join("initdb").is_file())?.to_owned()))
}

pub fn add(folder: &Path, needs: &mut Needs) {
    needs.has_server = true;
    needs.programs.extend(["postgres", "initdb"].map(|name| folder.join(name)));
    // initdb starts the server through the shell, which can itself start only what is allowed.
    needs.programs.push("/bin/sh".into());
    // The system's own libraries and data are always there.
    if !folder.starts_with("/usr/lib") && folder != Path::new("/usr/bin") {
        needs.readable.extend(["../lib", "../share"].iter().filter_map(|part| folder.join(part).canonicalize().ok()));
    }
}
