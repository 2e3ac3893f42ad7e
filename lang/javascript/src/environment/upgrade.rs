//! One package at another version, fetched into the cache with its own dependencies. No install script runs.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use ecg_evidence::nearest;
use ecg_lang::{LangError, usage};

use super::{Environment, MODULES, installed, version_of};

const MOST_LINES: usize = 6;
/// Git is refused because a dependency that comes from a repository is built even without scripts.
#[rustfmt::skip]
const INSTALL: [&str; 9] = [
    "install", "--ignore-scripts", "--git=false", "--no-audit", "--no-fund", "--no-save", "--no-bin-links",
    "--no-update-notifier", "--loglevel=error",
];

impl Environment {
    /// Whether any version of `NAME@VERSION` is installed.
    pub fn has(&self, wanted: &str) -> bool {
        parse(wanted).is_ok_and(|(name, _)| self.places.values().any(|place| place.contains_key(name)))
    }

    /// `wanted` is `NAME@VERSION`. `starting` is called if it has to be fetched, and is not yet in `cache`.
    pub fn upgraded(&self, wanted: &str, cache: &Path, starting: impl FnOnce()) -> Result<Self, LangError> {
        let (name, version) = parse(wanted)?;
        let current: Vec<_> = self.places.values().filter_map(|place| place.get(name)).collect();
        if current.is_empty() {
            let hint = match nearest(name, self.places.values().flat_map(|it| it.keys()).map(String::as_str)) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "give the name that it is installed by; `--env DIR` names the environment".to_owned(),
            };
            return Err(usage(format!("`{name}` is not installed, so there is nothing to upgrade"), hint));
        }
        let folder = cache.join(format!("npm-{}-{version}", name.replace('/', "+")));
        let is_installed = |version: &str| current.iter().all(|it| version_of(it) == version);
        let unchanged = || usage(format!("{name} {version} is installed already"), "name another version");
        if is_installed(version) {
            return Err(unchanged());
        }
        if !folder.is_dir() {
            starting();
            let hint = "check that this version exists and that the registry can be reached, or make the second \
                        environment yourself and compare with `--base-env OLD --env NEW`";
            self.fetch(&[format!("{name}@{version}")], &[], hint, cache, &folder)?;
        }
        let store = folder.join(MODULES).canonicalize().map_err(unwritable)?;
        let new = store.join(name);
        if is_installed(&version_of(&new)) {
            return Err(unchanged());
        }
        let mut upgraded = Self { origin: "--upgrade", ..self.clone() };
        for old in upgraded.places.values_mut().filter_map(|place| place.get_mut(name)) {
            upgraded.replaced.push((std::mem::replace(old, new.clone()), new.clone()));
        }
        upgraded.stores.insert(store);
        Ok(upgraded)
    }

    pub(super) fn fetch(
        &self,
        wanted: &[String],
        flags: &[String],
        hint: &str,
        cache: &Path,
        folder: &Path,
    ) -> Result<(), LangError> {
        let draft = tempfile::tempdir_in(cache).map_err(unwritable)?;
        let place = draft.path().join("new");
        installed::write(&place.join(crate::manifest::FILE), b"{}").map_err(unwritable)?;
        // Only where packages come from: other settings can make npm run a program.
        let settings = fs::read_to_string(self.top.join(".npmrc")).unwrap_or_default();
        let is_source = |line: &&str| line.starts_with("registry") || line.starts_with('@') || line.starts_with("//");
        let settings: Vec<_> = settings.lines().filter(is_source).collect();
        fs::write(place.join(".npmrc"), settings.join("\n")).map_err(unwritable)?;
        let beside = Some(self.node.program.with_file_name("npm")).filter(|npm| npm.is_absolute() && npm.is_file());
        let mut npm = Command::new(beside.unwrap_or_else(|| "npm".into()));
        npm.args(INSTALL).arg("--prefix").arg(&place).args(flags).args(wanted).current_dir("/").stdin(Stdio::null());
        let said = match npm.output() {
            Ok(output) if output.status.success() => {
                fs::remove_file(place.join(".npmrc")).map_err(unwritable)?;
                return keep(&place, folder);
            }
            Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
            Err(error) => format!("cannot run npm: {error}"),
        };
        let said: Vec<_> = said.lines().map(str::trim).filter(|line| !line.is_empty()).take(MOST_LINES).collect();
        Err(usage(format!("cannot get {}\n{}", wanted.join(", "), said.join("\n")), hint))
    }
}

/// Another run may have made the same one meanwhile.
pub(super) fn keep(draft: &Path, folder: &Path) -> Result<(), LangError> {
    fs::rename(draft, folder).or_else(|it| folder.is_dir().then_some(()).ok_or(it)).map_err(unwritable)
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.+".contains(letter))
}

pub(super) fn is_name(name: &str) -> bool {
    match name.strip_prefix('@') {
        Some(scoped) => scoped.split_once('/').is_some_and(|(scope, name)| is_word(scope) && is_word(name)),
        None => is_word(name),
    }
}

/// Nothing passes that npm could take for an option, a path or an address.
fn parse(wanted: &str) -> Result<(&str, &str), LangError> {
    let is_version = |it: &str| {
        let is_archive = [".tgz", ".tar", ".gz"].iter().any(|ending| it.ends_with(ending));
        is_word(it) && it.starts_with(|first: char| first.is_ascii_digit()) && !is_archive
    };
    let parts = wanted.rsplit_once('@').map(|(name, version)| (name, version.trim_start_matches('v')));
    parts.filter(|(name, version)| is_name(name) && is_version(version)).ok_or_else(|| {
        usage(format!("`{wanted}` is not a package and a version"), "write it as `--upgrade semver@7.6.0`")
    })
}

pub(super) fn unwritable(error: std::io::Error) -> LangError {
    usage(format!("cannot write an environment in the cache: {error}"), "check the space and the rights in `.ecg`")
}
