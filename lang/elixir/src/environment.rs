//! The runtime and the fetched dependencies, found without running project code.

mod runtime;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use ecg_lang::paths::{entries, file_name};
use ecg_lang::{LangError, Needs, Package, is_foreign_binary, usage};

use crate::manifest::{self, Manifest};
pub use runtime::{Runtime, wanted};

/// That of one Mix project. All its paths are real ones.
#[derive(Clone, Debug)]
pub struct Environment {
    pub(crate) runtime: Runtime,
    /// Where `mix deps.get` has put dependencies.
    pub(crate) deps: PathBuf,
    /// The user's own `_build`.
    pub(crate) build: PathBuf,
    pub(crate) cache: Option<PathBuf>,
}

impl Environment {
    /// Whether `--env` means a folder of this kind: another checkout, with its dependencies.
    pub fn is_at(folder: &Path) -> bool {
        folder.join(manifest::FILE).is_file() && folder.join("deps").is_dir()
    }

    /// `top` is the workspace around `package`. With `in_image`, the runtime is the image's.
    pub fn find(
        top: &Path,
        package: &Path,
        named: Option<&Path>,
        in_image: bool,
        cache: Option<PathBuf>,
    ) -> Result<Self, LangError> {
        let runtime = if in_image { Runtime::of_image() } else { Runtime::find(top, package)? };
        if let Some(named) = named.filter(|it| !Self::is_at(it)) {
            let hint = "give `--env` a Mix project in which `mix deps.get` has been run";
            return Err(usage(format!("`{}` holds no mix.exs and deps/", named.display()), hint));
        }
        let manifest = Manifest::of(package);
        let place = |key, usual| {
            let path = named.map_or_else(|| package.join(manifest.text(key).unwrap_or(usual)), |it| it.join(usual));
            path.canonicalize().unwrap_or(path)
        };
        Ok(Self { runtime, deps: place("deps_path", "deps"), build: place("build_path", "_build"), cache })
    }

    /// What is mounted or of no use, and so need not be copied.
    pub fn mounted(&self) -> Vec<PathBuf> {
        vec![self.deps.clone(), self.build.clone()]
    }

    pub(crate) fn fetched(&self) -> Vec<PathBuf> {
        entries(&self.deps).into_iter().filter(|it| it.is_dir() && !file_name(it).starts_with('.')).collect()
    }

    /// The user's builds of the fetched dependencies, by name. That for tests is preferred.
    pub(crate) fn built(&self) -> BTreeMap<String, PathBuf> {
        let of = |folder: &PathBuf| {
            let name = file_name(folder);
            let mut builds = ["test", "dev"].iter().map(|it| self.build.join(it).join("lib").join(name));
            Some((name.to_owned(), builds.find(|it| it.join(format!("ebin/{name}.app")).is_file())?))
        };
        self.fetched().iter().filter_map(of).collect()
    }

    pub fn needs(&self) -> Needs {
        let deps = Some(self.deps.clone()).filter(|it| it.is_dir());
        let readable = self.runtime.folders().into_iter().chain(deps).chain(self.built().into_values());
        let is_foreign = |build: &Path| entries(&build.join("priv")).iter().any(|it| is_foreign_binary(it));
        let notes = self.built().into_iter().filter(|(_, build)| is_foreign(build)).map(|(name, _)| {
            format!(
                "the native code of `{name}` was compiled for another system, so it cannot be loaded; \
                 run `mix deps.compile` in a copy on Linux, and name that with `--env`"
            )
        });
        let (readable, programs) = (readable.chain(archives()).collect(), self.runtime.programs());
        Needs { readable, programs, notes: notes.collect(), ..Needs::default() }
    }

    pub(crate) fn packages(&self) -> Vec<Package> {
        let package = |folder: &PathBuf| {
            let name = file_name(folder);
            let quoted = |file: &str, key: &str| {
                let text = read(&folder.join(file));
                Some(text.split_once(key)?.1.split('"').nth(1)?.to_owned())
            };
            let version = quoted("hex_metadata.config", "{<<\"version\">>")
                .or_else(|| Manifest::of(folder).version())
                .or_else(|| quoted(&format!("src/{name}.app.src"), "{vsn"));
            let files = files_under(&folder.join("lib")).into_iter().filter(|it| it.extension() == Some("ex".as_ref()));
            let defined = files.flat_map(|it| crate::layout::names::defined(&read(&it)));
            let mut modules: Vec<_> = defined.map(|it| it.split('.').next().unwrap_or_default().to_owned()).collect();
            modules.sort();
            modules.dedup();
            Package { name: name.to_owned(), version: version.unwrap_or_default(), modules }
        };
        self.fetched().iter().map(package).collect()
    }
}

/// Mix's archives, which a mix.exs may call.
pub(crate) fn archives() -> Option<PathBuf> {
    let named = |name| std::env::var_os(name).map(PathBuf::from);
    let home = || named("MIX_HOME").or_else(|| Some(std::env::home_dir()?.join(".mix")));
    named("MIX_ARCHIVES").or_else(|| Some(home()?.join("archives"))).filter(|it| it.is_absolute() && it.is_dir())
}

/// Sorted, without what is hidden, built or fetched.
pub(crate) fn files_under(folder: &Path) -> Vec<PathBuf> {
    let (mut files, mut pending) = (Vec::new(), entries(folder));
    while let Some(path) = pending.pop() {
        let is_aside = path.parent() == Some(folder) && ["deps", "_build"].contains(&file_name(&path));
        match fs::symlink_metadata(&path) {
            _ if is_aside || file_name(&path).starts_with('.') || path.ends_with("node_modules") => {}
            Ok(meta) if meta.is_dir() => pending.extend(entries(&path)),
            Ok(_) => files.push(path),
            Err(_) => {}
        }
    }
    files.sort();
    files
}

pub(crate) fn read(file: &Path) -> String {
    ecg_lang::text::decode(&fs::read(file).unwrap_or_default()).0.into_owned()
}
