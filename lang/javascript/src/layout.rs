//! Which modules a package has, where they are imported from, and which files count as its own.

mod aliases;
mod entries;
mod files;
mod imports;
pub mod kinds;
mod links;
mod project;
mod resolve;
mod runner;
mod select;
mod workspace;

use std::collections::HashMap;
use std::fs;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ecg_sandbox::Snapshot;

use crate::environment::{Environment, MODULES};
use crate::manifest::{self, Manifest};
use crate::source::Source;
pub use files::files_under;
use imports::Imports;
pub use workspace::{packages, presence, root_of_workspace, workspace};

pub struct Layout {
    snapshot: Arc<Snapshot>,
    environment: Arc<Environment>,
    /// The package's place in the project.
    folder: String,
    manifest: Manifest,
    /// The path of every file of code, tests too. Sorted.
    code: Vec<String>,
    resolvers: resolve::Resolvers,
    preferred: OnceLock<Runner>,
    runner: OnceLock<Runner>,
    sources: OnceLock<Vec<String>>,
    aliases: OnceLock<Vec<aliases::Alias>>,
    interface: OnceLock<entries::Interface>,
    packages: OnceLock<Vec<ecg_lang::Package>>,
    lists: Memo<String, Arc<[Arc<Source>]>>,
    imports: Memo<PathBuf, Arc<Imports>>,
    systems: Memo<PathBuf, Format>,
    digests: Memo<String, String>,
    inputs: ecg_lang::inputs::Inputs,
    plans: crate::rewrite::Plans,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Format {
    Module,
    CommonJs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Jest,
    Vitest,
    Node,
}

impl Layout {
    /// `snapshot` is the part for the package in `folder`, and `environment` has furnished it.
    pub fn new(folder: &str, environment: Arc<Environment>, snapshot: Arc<Snapshot>) -> Self {
        let files = snapshot.files().iter().filter(|file| !file.iter().any(|part| part == MODULES));
        let mut code: Vec<_> = files.map(|it| text_of(it)).filter(|it| kinds::is_code(it)).map(str::to_owned).collect();
        code.sort();
        Self {
            manifest: Manifest::of(snapshot.root()),
            folder: folder.to_owned(),
            snapshot,
            environment,
            code,
            resolvers: resolve::Resolvers::new(),
            preferred: OnceLock::new(),
            runner: OnceLock::new(),
            sources: OnceLock::new(),
            aliases: OnceLock::new(),
            interface: OnceLock::new(),
            packages: OnceLock::new(),
            lists: Memo::new(),
            imports: Memo::new(),
            systems: Memo::new(),
            digests: Memo::new(),
            inputs: Default::default(),
            plans: Default::default(),
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn node(&self) -> &Path {
        &self.environment.node.program
    }

    /// As in `20.11.1`. Unknown when Node is an image's.
    pub fn node_version(&self) -> Option<&str> {
        self.environment.node.version.as_deref()
    }

    /// What the snapshot hides, relative to the package. A node_modules is not hidden, but linked.
    pub fn hidden(&self) -> Vec<&Path> {
        self.snapshot.hidden().iter().map(PathBuf::as_path).filter(|it| !it.ends_with(MODULES)).collect()
    }

    /// The file that importing `module` gives.
    pub fn entry(&self, module: &str) -> Option<Arc<Source>> {
        let file = self.file_of(module)?;
        self.own_files(module).iter().find(|it| it.file == file).cloned()
    }

    /// How a file must be run: by its extension, else by its syntax, else by its package's `type`. So TypeScript
    /// with `import` or `export` is a module, even where its compiler would make CommonJS of it.
    pub fn format(&self, file: &Path) -> Format {
        match file.extension().and_then(|it| it.to_str()).unwrap_or_default() {
            "mjs" | "mts" => Format::Module,
            "cjs" | "json" | "node" => Format::CommonJs,
            _ => self.imports(file).format.unwrap_or_else(|| self.system_at(file.parent().unwrap_or(file))),
        }
    }

    /// What Node takes the package's `.js` files for.
    pub fn system(&self) -> Format {
        self.system_at(self.snapshot.root())
    }

    fn system_at(&self, folder: &Path) -> Format {
        self.systems.get(folder.to_owned(), || {
            let package = folder.ancestors().find(|it| it.join(manifest::FILE).is_file());
            if package.is_some_and(|it| Manifest::of(it).is_module()) { Format::Module } else { Format::CommonJs }
        })
    }

    /// The path in the package of a module that is one of its files.
    pub fn own_path<'a>(&self, module: &'a str) -> Option<&'a str> {
        let path =
            if self.folder.is_empty() { module } else { module.strip_prefix(&self.folder)?.strip_prefix('/')? };
        self.has(path).then_some(path)
    }

    /// The module that a path in the package is.
    pub fn module_of(&self, path: &str) -> String {
        text_of(&Path::new(&self.folder).join(path)).to_owned()
    }

    /// A file's path as in a `Location`, if it is in the workspace or installed.
    pub fn path_of(&self, file: &Path) -> Option<String> {
        let installed = text_of(file).rsplit_once("/node_modules/").map(|it| it.1);
        let own = [self.snapshot.root(), self.snapshot.top()].into_iter().find_map(|it| file.strip_prefix(it).ok());
        installed.or(own.map(text_of)).map(str::to_owned)
    }

    fn inner_path(&self, file: &Path) -> Option<String> {
        Some(text_of(file.strip_prefix(self.snapshot.root()).ok()?)).filter(|it| self.has(it)).map(str::to_owned)
    }

    fn has(&self, path: &str) -> bool {
        self.code.binary_search_by(|it| it.as_str().cmp(path)).is_ok()
    }

    fn file_of(&self, module: &str) -> Option<PathBuf> {
        if let Some(path) = self.own_path(module) {
            return Some(self.snapshot.root().join(path));
        }
        let (_, folder) = self.package_of(module)?;
        let mut ways = [Format::CommonJs, Format::Module];
        if self.system() == Format::Module {
            ways.reverse();
        }
        let from = self.snapshot.root().join(MODULES).join("index.js");
        let by = |specifier: &str| ways.iter().find_map(|by| self.resolve(&from, specifier, *by).ok()?);
        // A file that `exports` hides can still be named.
        let inner = Some(manifest::split(module).1).filter(|it| !it.is_empty());
        let found = by(module).or_else(|| by(text_of(&folder.join(inner?))));
        found.filter(|file| file.starts_with(&folder) && kinds::is_code(text_of(file)))
    }

    /// The name and the folder of the installed package that a module is in. Another of the project's is not one.
    pub fn package_of(&self, module: &str) -> Option<(String, PathBuf)> {
        if module.is_empty() || module.starts_with(['.', '/']) || self.own_path(module).is_some() {
            return None;
        }
        let (name, _) = manifest::split(module);
        let project = self.snapshot.root().ancestors().nth(Path::new(&self.folder).iter().count())?;
        let folder = self.installed(name).filter(|it| !(it.starts_with(project) && self.is_in_workspace(it)))?;
        Some((name.to_owned(), folder))
    }

    /// The package's folder and those around it in the workspace, which may hold its settings.
    pub fn homes(&self) -> impl Iterator<Item = &Path> {
        self.snapshot.root().ancestors().take_while(|it| it.starts_with(self.snapshot.top()))
    }

    fn imports(&self, file: &Path) -> Arc<Imports> {
        self.imports.get(file.to_owned(), || Arc::new(Imports::of(file, &read(file))))
    }
}

/// Answers that are worked out once. No lock is held meanwhile, so one may need another.
pub(crate) struct Memo<K, V>(Mutex<HashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = known().get(&key) {
            return value.clone();
        }
        let value = work();
        known().entry(key).or_insert(value).clone()
    }
}

pub(crate) fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

pub(crate) fn text_of(path: &Path) -> &str {
    path.to_str().unwrap_or_default()
}
