//! Which modules a Mix project has, and which files count as its own.

pub mod names;
mod project;
mod select;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ecg_evidence::Conditions;
use ecg_lang::paths::file_name;
use ecg_lang::{LangError, Package};
use ecg_sandbox::{Command, Sandbox, Snapshot};

pub use crate::build::Compiled;
use crate::build::{Builds, Cache};
use crate::environment::{Environment, files_under, read};
use crate::manifest::{self, Manifest};
use crate::source::Source;

/// Each file with probes is compiled again, so only this many of the nearest get them.
const MOST_PROBED: usize = 24;

pub struct Layout {
    snapshot: Arc<Snapshot>,
    pub(crate) environment: Environment,
    manifest: Manifest,
    /// The project's own files, then its props files.
    files: Shelf,
    own: usize,
    /// The source of the fetched dependencies.
    installed: OnceLock<Shelf>,
    packages: OnceLock<Vec<Package>>,
    digest: OnceLock<String>,
    everything: OnceLock<u128>,
    pub(crate) cache: Cache,
    builds: Builds,
}

/// Files that can lead to each other.
struct Shelf {
    sources: Vec<Arc<Source>>,
    /// For each file, the modules that it defines.
    defined: Vec<Vec<String>>,
    places: BTreeMap<String, usize>,
    mentions: Vec<OnceLock<BTreeSet<usize>>>,
}

impl Shelf {
    fn of(home: &Path, paths: &[&str], first: usize) -> Self {
        let source = |(path, index): (&&str, usize)| {
            let file = home.join(path);
            Arc::new(Source::new(path, &file, &read(&file), index as u32))
        };
        let sources: Vec<_> = paths.iter().zip(first..).map(source).collect();
        let defined: Vec<_> = sources.iter().map(|it| names::defined(&it.text)).collect();
        let places = defined.iter().enumerate().rev().flat_map(|(at, all)| all.iter().map(move |it| (it.clone(), at)));
        Self { places: places.collect(), mentions: vec![OnceLock::new(); sources.len()], sources, defined }
    }

    fn mentions(&self, at: usize) -> &BTreeSet<usize> {
        let places = || names::mentioned(&self.sources[at].text).into_iter().filter_map(|it| self.places.get(&it));
        self.mentions[at].get_or_init(|| places().copied().collect())
    }

    /// The nearest first.
    fn reach(&self, module: &str) -> Vec<&Arc<Source>> {
        let mut order = Vec::from_iter(self.places.get(module).copied());
        let (mut seen, mut next) = (BTreeSet::from_iter(order.clone()), 0);
        while let Some(at) = order.get(next) {
            order.extend(self.mentions(*at).iter().filter(|it| seen.insert(**it)));
            next += 1;
        }
        order.into_iter().map(|at| &self.sources[at]).collect()
    }
}

impl Layout {
    /// `snapshot` is the part for one Mix project, or for a bare folder of source.
    pub fn new(environment: Environment, snapshot: Arc<Snapshot>) -> Self {
        let manifest = Manifest::of(snapshot.root());
        let all = || snapshot.files().iter().filter_map(|it| it.to_str());
        let (folders, is_bare) = (manifest.source_folders(), !snapshot.root().join(manifest::FILE).is_file());
        let is_compiled = |path: &str| is_bare || folders.iter().any(|it| Path::new(path).starts_with(it));
        let mut paths: Vec<_> = all().filter(|it| it.ends_with(".ex") && !manifest::is_aside(it)).collect();
        paths.retain(|it| is_compiled(it) && !it.starts_with('.'));
        let own = paths.len();
        paths.extend(all().filter(|it| is_props(it) && !it.starts_with("deps/")));
        Self {
            files: Shelf::of(snapshot.root(), &paths, 0),
            cache: Cache::new(environment.cache.clone(), &environment.runtime.name),
            own,
            manifest,
            snapshot,
            environment,
            installed: OnceLock::new(),
            packages: OnceLock::new(),
            digest: OnceLock::new(),
            everything: OnceLock::new(),
            builds: Builds::default(),
        }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Starts a VM with Elixir on its path, which evaluates this Erlang expression. It reads no input by itself.
    pub fn command(&self, eval: &str, conditions: &Conditions) -> Command {
        let mut command = self.environment.runtime.command(eval, 1);
        command.variables.insert("TZ".to_owned(), conditions.zone.clone());
        command
    }

    /// Where the compiled applications are laid out, in the snapshot.
    pub(crate) fn library(&self) -> PathBuf {
        self.snapshot.root().join(".ecg/lib")
    }

    /// Compiles in the sandbox on first use, or takes it from the cache.
    pub fn compiled(&self, sandbox: &Sandbox) -> Result<Arc<Compiled>, LangError> {
        self.builds.get(self, sandbox)
    }

    /// The same, unless `module` or code that it may lead to does not compile.
    pub fn compiled_for(&self, sandbox: &Sandbox, module: &str) -> Result<Arc<Compiled>, LangError> {
        let compiled = self.compiled(sandbox)?;
        let reached = if compiled.broken.is_empty() { Vec::new() } else { self.files.reach(module) };
        match reached.iter().map(|it| &it.path).enumerate().find(|it| compiled.broken.contains_key(it.1)) {
            None => Ok(compiled),
            Some((0, path)) => Err(compiled.fault(path, path)),
            Some((_, path)) => Err(compiled.fault(&format!("it needs {path}, which"), path)),
        }
    }

    /// Bytes that `make` gives once for all workers, and that later runs with this runtime find again.
    pub fn cached(
        &self,
        key: &str,
        make: &mut dyn FnMut() -> Result<Vec<u8>, LangError>,
    ) -> Result<Arc<[u8]>, LangError> {
        self.cache.get(key, false, make)
    }

    /// The same for all of the user's projects. Only for bytes from a VM that has run no project code.
    pub fn cached_for_all(
        &self,
        key: &str,
        make: &mut dyn FnMut() -> Result<Vec<u8>, LangError>,
    ) -> Result<Arc<[u8]>, LangError> {
        self.cache.get(key, true, make)
    }

    fn installed(&self) -> &Shelf {
        self.installed.get_or_init(|| {
            let home = &self.environment.deps;
            let files: Vec<_> = self.environment.fetched().iter().flat_map(|it| files_under(&it.join("lib"))).collect();
            let paths = files.iter().filter_map(|it| it.strip_prefix(home).ok()?.to_str());
            Shelf::of(home, &Vec::from_iter(paths.filter(|it| it.ends_with(".ex"))), self.files.sources.len())
        })
    }

    fn shelf(&self, module: &str) -> &Shelf {
        let is_installed = !module.is_empty() && !self.files.places.contains_key(module);
        if is_installed && self.installed().places.contains_key(module) { self.installed() } else { &self.files }
    }

    /// The file that defines `module`. An installed one may have none.
    pub fn source_of(&self, module: &str) -> Option<Arc<Source>> {
        let shelf = self.shelf(module);
        shelf.places.get(module).map(|at| shelf.sources[*at].clone())
    }

    /// By its path in a `Location`: one of the project's files, a props file, or a dependency's.
    pub fn source_at(&self, path: &str) -> Option<Arc<Source>> {
        let on = |shelf: &Shelf| shelf.sources.iter().find(|it| it.path == path).cloned();
        on(&self.files).or_else(|| on(self.installed()))
    }

    /// The code that counts as the project, without tests. `Source::index` is the place in this list. Props files and
    /// those of dependencies have higher ones.
    pub fn own_files(&self) -> &[Arc<Source>] {
        &self.files.sources[..self.own]
    }

    /// The file of `module` and the ones that it may lead to, the nearest first. Only they need probes.
    pub fn reached_from(&self, module: &str) -> Vec<Arc<Source>> {
        let reached = self.shelf(module).reach(module);
        let package = |source: &Source| source.path.split('/').next().map(str::to_owned);
        let is_own = |source: &Source| (source.index as usize) < self.files.sources.len();
        let near = reached.iter().filter(|it| is_own(it) || package(it) == package(reached[0]));
        near.take(MOST_PROBED).map(|it| Arc::clone(it)).collect()
    }

    /// The `*_props.exs` files that may state rules or supply values for `module`.
    pub fn props(&self, module: &str) -> Vec<Arc<Source>> {
        let place = self.files.places.get(module);
        let concerns = |at: &usize| {
            let text = &self.files.sources[*at].text;
            let is_named = place.map_or_else(|| text.contains(module), |it| self.files.mentions(*at).contains(it));
            is_named || names::has_line_with(text, &["def make_"])
        };
        (self.own..self.files.sources.len()).filter(concerns).map(|at| self.files.sources[at].clone()).collect()
    }

    fn beside(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let own = self.snapshot.files().iter().filter(|it| it.to_str().is_some_and(&is_wanted));
        own.map(|it| self.snapshot.root().join(it)).collect()
    }

    /// Without guards.
    pub fn test_files(&self) -> Vec<PathBuf> {
        self.beside(|it| it.ends_with("_test.exs") && !it.starts_with("test/guard/") && !it.starts_with("deps/"))
    }

    /// The uppermost first.
    pub fn documents(&self) -> Vec<PathBuf> {
        let mut pages = self.beside(|path| {
            let name = file_name(Path::new(path)).to_lowercase();
            let is_about_the_project = ["change", "licen", "contributing"].iter().any(|it| name.starts_with(it));
            [".md", ".livemd", ".cheatmd"].iter().any(|it| name.ends_with(it))
                && !is_about_the_project
                && !path.starts_with('.')
        });
        pages.sort_by_key(|it| it.iter().count());
        pages
    }

    pub fn has_dependency(&self, name: &str) -> bool {
        self.manifest.depends_on(name)
    }
}

pub fn is_props(path: &str) -> bool {
    path.ends_with("_props.exs")
}
