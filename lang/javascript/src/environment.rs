//! Node and the installed packages, found without running project or package code.

mod foreign;
mod installed;
mod node;
mod pnp;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ecg_lang::{LangError, Needs, usage};
use ecg_sandbox::Snapshot;

use crate::manifest::{self, Manifest};
pub use installed::find_package;
pub use node::wanted as wanted_version;

pub const MODULES: &str = "node_modules";

/// What stands for a stylesheet and for any other asset, in a folder of the snapshot's uppermost node_modules.
pub const STUBS: [(&str, &str); 2] = [
    (
        ".ecg/style.cjs",
        "const isName = (key) => typeof key === 'string' && !['__esModule', 'then', 'toJSON'].includes(key);\n\
         module.exports = new Proxy({}, { get: (target, key) => (key in target || !isName(key) ? target[key] : key) });\n",
    ),
    (".ecg/asset.cjs", "module.exports = 'asset';\n"),
];

/// One for all the packages of a project.
#[derive(Clone, Debug)]
pub struct Environment {
    pub(crate) node: node::Node,
    /// What led to the packages, for people.
    pub(crate) origin: &'static str,
    /// The real folder that the snapshot is a copy of.
    top: PathBuf,
    /// For each folder of the workspace, what its node_modules holds: a name, and the real folder that it means.
    places: BTreeMap<PathBuf, BTreeMap<String, PathBuf>>,
    /// The real node_modules folders.
    stores: BTreeSet<PathBuf>,
    /// Those that a Linux twin stands in for.
    originals: BTreeSet<PathBuf>,
    /// The folders of packages that `--upgrade` replaced, and what replaced them.
    pub(crate) replaced: Vec<(PathBuf, PathBuf)>,
}

impl Environment {
    /// Whether `--env` means a folder of this kind.
    pub fn is_at(folder: &Path) -> bool {
        store_of(folder).is_some()
    }

    /// `top` is the workspace around `project`, and `files` its survey. With `in_image`, Node is the image's.
    pub fn find(
        top: &Path,
        project: &Path,
        files: &[String],
        named: Option<&Path>,
        in_image: bool,
        cache: &dyn Fn() -> Option<PathBuf>,
    ) -> Result<Self, LangError> {
        let mut environment = Self {
            node: if in_image { node::Node::of_image() } else { node::find(top, project)? },
            origin: "the project's folder",
            top: top.to_owned(),
            places: BTreeMap::from([(PathBuf::new(), BTreeMap::new())]),
            stores: BTreeSet::new(),
            originals: BTreeSet::new(),
            replaced: Vec::new(),
        };
        let inner = project.strip_prefix(top).unwrap_or(Path::new(""));
        let mut folders: BTreeSet<PathBuf> = inner.ancestors().map(Path::to_owned).collect();
        folders.extend(files.iter().filter_map(|file| file.strip_suffix(manifest::FILE)).map(PathBuf::from));
        let above: Vec<_> = ecg_lang::workspace::folders_above(top).collect();
        above.iter().rev().for_each(|folder| environment.lay(Path::new(""), &folder.join(MODULES)));
        folders.iter().for_each(|folder| environment.lay(folder, &top.join(folder).join(MODULES)));
        environment.lay_map(cache)?;
        if let Some(named) = named {
            let store = store_of(named).ok_or_else(|| {
                let hint = "give `--env` a folder in which `npm install` has been run";
                usage(format!("`{}` holds no node_modules", named.display()), hint)
            })?;
            environment.lay_over(&store, inner, &folders);
            environment.origin = "--env";
        }
        Ok(environment)
    }

    /// What is mounted, and so need not be copied.
    pub fn mounted(&self) -> Vec<PathBuf> {
        self.stores.iter().chain(&self.originals).cloned().chain(pnp::FILES.map(|it| self.top.join(it))).collect()
    }

    pub fn needs(&self) -> Needs {
        let mut readable: BTreeSet<_> = self.stores.iter().chain(&self.node.libraries).cloned().collect();
        for folder in self.places.values().flat_map(BTreeMap::values).filter(|it| !self.is_own(it)) {
            if self.stores.iter().any(|store| folder.starts_with(store)) {
                continue;
            }
            match folder.ancestors().filter(|it| it.ends_with(MODULES)).last() {
                Some(store) => _ = readable.insert(store.to_owned()),
                // A linked package is somebody's checkout, with its history and secrets.
                None => readable.extend(installed::code_of(folder)),
            }
        }
        readable.retain(|path| !self.top.starts_with(path));
        // Vitest and tsx cannot read a file without esbuild, which is a program.
        let chains = [&["vitest", "vite", "esbuild"][..], &["tsx", "esbuild"]];
        let compilers = self.places.values().flat_map(|place| chains.map(|chain| installed::compiler(place, chain)));
        let compilers: BTreeSet<_> = compilers.flatten().collect();
        let programs = [self.node.program.clone()].into_iter().chain(compilers).collect();
        Needs { readable: readable.into_iter().collect(), programs, ..Needs::default() }
    }

    /// Gives the snapshot a node_modules of links wherever the project has one. A link to a package of the workspace
    /// is relative, so that it also holds in a copy of the snapshot.
    pub fn furnish(&self, snapshot: &Snapshot) -> Result<(), LangError> {
        let furnish = || -> io::Result<()> {
            for (place, packages) in self.places.iter().filter(|(place, _)| is_plain(snapshot.top(), place)) {
                let store = snapshot.top().join(place).join(MODULES);
                // An older revision may have one of its own.
                let _ = fs::remove_file(&store).or_else(|_| fs::remove_dir_all(&store));
                for (name, real) in packages {
                    let up: PathBuf = place.join(name).iter().map(|_| "..").collect();
                    let own = real.strip_prefix(&self.top).ok().filter(|_| self.is_own(real));
                    installed::link(&own.map_or(real.clone(), |inner| up.join(inner)), &store.join(name))?;
                }
            }
            for (name, text) in STUBS {
                installed::write(&snapshot.top().join(MODULES).join(name), text.as_bytes())?;
            }
            Ok(())
        };
        furnish().map_err(|error| usage(format!("cannot link node_modules: {error}"), "check the space in TMPDIR"))
    }

    /// What code in a real folder can import by name.
    pub(crate) fn visible_from(&self, folder: &Path) -> BTreeMap<&str, &Path> {
        let around = self.places.iter().filter(|(place, _)| folder.starts_with(self.top.join(place)));
        let all = around.flat_map(|(_, packages)| packages).filter(|(name, _)| !name.starts_with('.'));
        all.map(|(name, real)| (name.as_str(), real.as_path())).collect()
    }

    /// Whether a real path is in the snapshot.
    pub(crate) fn is_own(&self, real: &Path) -> bool {
        real.strip_prefix(&self.top).is_ok_and(|inner| !inner.iter().any(|part| part == MODULES))
            && !self.stores.iter().any(|store| real.starts_with(store))
    }

    fn lay(&mut self, place: &Path, store: &Path) {
        let Ok(store) = store.canonicalize() else { return };
        self.places.entry(place.to_owned()).or_default().extend(installed::packages(&store));
        self.stores.insert(store);
    }

    /// Puts the packages of `--env` in place of the project's. It may be another checkout of the project.
    fn lay_over(&mut self, store: &Path, project: &Path, folders: &BTreeSet<PathBuf>) {
        let home = store.parent().unwrap_or(store);
        for (name, real) in installed::packages(store) {
            let places = self.places.iter_mut();
            let having = places.filter(|(place, has)| place.as_os_str().is_empty() || has.contains_key(&name));
            having.for_each(|(_, has)| _ = has.insert(name.clone(), real.clone()));
        }
        self.stores.insert(store.to_owned());
        for folder in folders {
            if let Some(inner) = folder.strip_prefix(project).ok().filter(|it| !it.as_os_str().is_empty()) {
                self.lay(folder, &home.join(inner).join(MODULES));
            }
        }
        for real in self.places.values_mut().flat_map(BTreeMap::values_mut) {
            let twin = real.strip_prefix(home).map(|inner| project.join(inner));
            if let Some(twin) = twin.ok().filter(|twin| folders.contains(twin)) {
                *real = self.top.join(twin);
            }
        }
    }
}

/// The node_modules folders that belong to the packages in a survey.
pub fn stores(project: &Path, files: &[String]) -> Vec<PathBuf> {
    let folders = files.iter().filter_map(|file| file.strip_suffix(manifest::FILE));
    folders.chain([""]).map(|folder| project.join(folder).join(MODULES)).collect()
}

pub(crate) fn version_of(package: &Path) -> String {
    Manifest::of(package).text("/version").unwrap_or_default().to_owned()
}

fn store_of(folder: &Path) -> Option<PathBuf> {
    let store = if folder.ends_with(MODULES) { folder.to_owned() } else { folder.join(MODULES) };
    store.canonicalize().ok().filter(|store| store.is_dir())
}

/// Whether it is a folder that no link leads to.
fn is_plain(top: &Path, place: &Path) -> bool {
    place.ancestors().all(|it| top.join(it).symlink_metadata().is_ok_and(|meta| meta.is_dir()))
}
