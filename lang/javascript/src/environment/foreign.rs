//! A node_modules that was installed on macOS or Windows, and its Linux twin in the cache. The first is only read.
//!
//! Native code comes as one optional package for each system. The twin is the same tree, whichever manager laid it
//! out, with the Linux packages in place of the others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ecg_lang::paths::{entries, file_name};
use ecg_lang::{LangError, Linux, is_foreign_binary, usage};
use serde_json::Value;

use super::upgrade::{is_name, unwritable};
use super::{Environment, MODULES, find_package, installed};
use crate::manifest::Manifest;

const LOCKS: [&str; 4] = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock"];
/// Where pnpm, Bun and Yarn keep the real folders of packages.
const SHELVES: [&str; 3] = [".pnpm", ".bun", ".store"];
/// Docker runs images of the machine's own architecture.
const CPU: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };

/// Names, with the versions that a package asks for.
type Wanted = BTreeMap<String, String>;

impl Environment {
    /// Itself, or its twin if it lacks native packages for Linux.
    pub fn for_linux(mut self, linux: &Linux) -> Result<Self, LangError> {
        let mut packages = Vec::new();
        self.stores.iter().for_each(|store| gather(store, &mut packages));
        for package in packages.iter().filter(|it| has_foreign_addon(it)) {
            (linux.say)(&format!(
                "`{}` was compiled for another system by its install script, so it cannot be loaded; \
                 to build it, install on Linux and name that folder with `--env`",
                file_name(package)
            ));
        }
        let foreign: BTreeSet<_> = packages.iter().filter(|it| is_for_another_system(it)).cloned().collect();
        let names: BTreeSet<_> = foreign.iter().filter_map(|it| Manifest::of(it).name().map(str::to_owned)).collect();
        if names.is_empty() {
            return Ok(self);
        }
        let lack = |package: &PathBuf| Some((package.clone(), lacking(package, &names, linux.is_musl())?));
        let wanted: BTreeMap<_, _> = packages.iter().filter(|it| !foreign.contains(*it)).filter_map(lack).collect();
        if wanted.is_empty() {
            return Ok(self);
        }

        let cache = linux.folder()?;
        let changed = |package: &PathBuf| package.metadata().and_then(|it| it.modified()).ok();
        let folder = cache.join(named("linux", &(&packages, Vec::from_iter(packages.iter().map(changed)), &wanted)));
        let is_common = |it: &&Path| self.stores.iter().all(|store| store.starts_with(it) && store != it);
        let common = self.top.ancestors().find(is_common).unwrap_or(Path::new("/")).to_owned();
        let twin = Twin { stores: self.stores.clone(), common, folder, foreign };
        let fetched = |wanted: &Wanted| cache.join(named("npm-linux", wanted));
        if !twin.folder.is_dir() {
            (linux.say)("node_modules was installed for another system: fetching its native packages for Linux");
            let scratch = tempfile::tempdir_in(&cache).map_err(unwritable)?;
            let draft = scratch.path().join("new");
            twin.stores.iter().try_for_each(|store| twin.copy(store, &draft)).map_err(unwritable)?;
            for (package, wanted) in &wanted {
                self.fetch_for_linux(wanted, linux, &cache, &fetched(wanted))?;
                let (from, to) = (fetched(wanted).join(MODULES), twin.place(package, &draft).join(MODULES));
                wanted.keys().try_for_each(|it| installed::link(&from.join(it), &to.join(it))).map_err(unwritable)?;
            }
            super::upgrade::keep(&draft, &twin.folder)?;
        }
        for place in self.places.values_mut() {
            place.retain(|_, real| !twin.foreign.contains(real));
            place.values_mut().for_each(|real| *real = twin.place(real, &twin.folder));
        }
        self.stores = twin.stores.iter().map(|store| twin.place(store, &twin.folder)).collect();
        self.stores.extend(wanted.values().map(|it| fetched(it).join(MODULES)));
        Ok(Self { origin: "the Linux twin of node_modules", originals: twin.stores, ..self })
    }

    fn fetch_for_linux(&self, wanted: &Wanted, linux: &Linux, cache: &Path, folder: &Path) -> Result<(), LangError> {
        let packages: Vec<_> = wanted.iter().map(|(name, versions)| format!("{name}@{versions}")).collect();
        if !folder.is_dir() {
            let libc = if linux.is_musl() { "musl" } else { "glibc" };
            // Without force, npm refuses a package for another system than its own.
            let flags = ["--force".into(), "--os=linux".into(), format!("--cpu={CPU}"), format!("--libc={libc}")];
            let hint = "check that npm is installed and the registry can be reached, or install on Linux and name \
                        that folder with `--env`";
            self.fetch(&packages, &flags, hint, cache, folder)?;
        }
        let arrived = fs::read(folder.join(MODULES).join(".package-lock.json")).unwrap_or_default();
        let arrived: Value = serde_json::from_slice(&arrived).unwrap_or_default();
        for name in LOCKS {
            let lock = fs::read_to_string(self.top.join(name)).unwrap_or_default();
            let mut all = arrived["packages"].as_object().into_iter().flatten();
            if let Some((path, _)) = all.find(|(path, entry)| contradicts(&lock, path, entry)) {
                let _ = fs::remove_dir_all(folder);
                let message = format!("the registry's `{path}` does not have the checksum that {name} holds");
                return Err(usage(message, "check which registry npm uses, and who changed the lock file"));
            }
        }
        Ok(())
    }
}

struct Twin {
    stores: BTreeSet<PathBuf>,
    /// Around all the stores. Packages find each other by their places below it.
    common: PathBuf,
    folder: PathBuf,
    foreign: BTreeSet<PathBuf>,
}

impl Twin {
    /// What stands for a real path under `root`. One outside the stores stands for itself.
    fn place(&self, real: &Path, root: &Path) -> PathBuf {
        let inner = real.strip_prefix(&self.common).ok().filter(|_| self.stores.iter().any(|it| real.starts_with(it)));
        inner.map_or_else(|| real.to_owned(), |inner| root.join(inner))
    }

    fn copy(&self, folder: &Path, draft: &Path) -> io::Result<()> {
        let here = self.place(folder, draft);
        installed::make_folder(&here)?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (path, kind, place) = (entry.path(), entry.file_type()?, here.join(entry.file_name()));
            if kind.is_symlink() {
                let real = path.canonicalize().ok().filter(|real| !self.foreign.contains(real));
                real.map_or(Ok(()), |real| installed::link(&self.place(&real, &self.folder), &place))?;
            } else if kind.is_file() {
                fs::hard_link(&path, &place).or_else(|_| fs::copy(&path, &place).map(drop))?;
            } else if kind.is_dir() && !self.foreign.contains(&path) && !self.stores.contains(&path) {
                self.copy(&path, draft)?;
            }
        }
        Ok(())
    }
}

/// The real folder of every package under a node_modules or a scope.
fn gather(store: &Path, packages: &mut Vec<PathBuf>) {
    let folders = fs::read_dir(store).into_iter().flatten().flatten();
    let folders = folders.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path());
    for folder in BTreeSet::from_iter(folders) {
        match file_name(&folder) {
            name if name.starts_with('@') => gather(&folder, packages),
            name if SHELVES.contains(&name) => {
                entries(&folder).iter().for_each(|it| gather(&it.join(MODULES), packages))
            }
            name if name.starts_with('.') => {}
            _ => {
                gather(&folder.join(MODULES), packages);
                packages.push(folder);
            }
        }
    }
}

fn has_foreign_addon(package: &Path) -> bool {
    let is_addon = |file: &&PathBuf| file_name(file).ends_with(".node");
    entries(&package.join("build/Release")).iter().filter(is_addon).any(|it| is_foreign_binary(it))
}

/// The name spares most packages the reading of their manifest.
fn is_for_another_system(package: &Path) -> bool {
    ["darwin", "win32", "windows"].iter().any(|system| file_name(package).contains(system))
        && Manifest::of(package).0["os"]
            .as_array()
            .is_some_and(|all| all.iter().all(|it| it == "darwin" || it == "win32"))
}

/// The Linux packages that one lacks, if it has one of the `foreign` ones in their place.
fn lacking(package: &Path, foreign: &BTreeSet<String>, is_musl: bool) -> Option<Wanted> {
    let manifest = Manifest::of(package);
    let optional = manifest.0["optionalDependencies"].as_object()?;
    optional.keys().find(|name| foreign.contains(*name))?;
    let fits = |name: &str| name.contains("linux") && name.split(['-', '/', '_']).any(|part| part == CPU);
    let is_range = |it: &&str| it.chars().all(|letter| letter.is_ascii_alphanumeric() || "^~.-+".contains(letter));
    let fitting = optional.iter().filter(|(name, _)| is_name(name) && fits(name));
    let mut wanted: Wanted =
        fitting.filter_map(|(name, it)| Some((name.clone(), it.as_str().filter(is_range)?.to_owned()))).collect();
    // A static program has one package for both C libraries.
    let takes_musl = is_musl && wanted.keys().any(|name| name.contains("musl"));
    wanted.retain(|name, _| name.contains("musl") == takes_musl && find_package(package, name).is_none());
    (!wanted.is_empty()).then_some(wanted)
}

/// Whether a lock file knows this version of a package that npm installed, but not its checksum.
fn contradicts(lock: &str, path: &str, entry: &Value) -> bool {
    let (Some(version), Some(checksum)) = (entry["version"].as_str(), entry["integrity"].as_str()) else {
        return false;
    };
    let name = path.rsplit("node_modules/").next().unwrap_or(path);
    let archive = format!("{name}/-/{}-{version}.tgz", file_name(Path::new(name)));
    let is_known =
        [archive, format!("{name}@{version}'"), format!("{name}@{version}:")].iter().any(|it| lock.contains(it));
    is_known && checksum.starts_with("sha512-") && lock.contains("sha512-") && !lock.contains(checksum)
}

fn named(kind: &str, content: &impl std::fmt::Debug) -> String {
    format!("{kind}-{}", &blake3::hash(format!("{content:?}").as_bytes()).to_hex()[..12])
}
