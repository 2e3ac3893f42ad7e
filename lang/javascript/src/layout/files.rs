//! Which files count as the project for a module, and which came with it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_lang::paths::{entries, file_name};
use ignore::gitignore::Gitignore;

use super::kinds::{self, is_props, is_test};
use super::{Layout, read, text_of};
use crate::environment::MODULES;
use crate::manifest::{self, Manifest};
use crate::source::Source;

impl Layout {
    /// The code that counts as the project for `module`, without tests. `Source::index` is the place in this list.
    /// Props files come last. Of an installed package, only the build that the module loads counts.
    pub fn own_files(&self, module: &str) -> Arc<[Arc<Source>]> {
        let package = self.package_of(module);
        let name = package.as_ref().map_or("", |(name, _)| name);
        let home = package.as_ref().map_or(self.snapshot.root(), |(_, folder)| folder);
        let list = |files: BTreeSet<PathBuf>| {
            let props = self.code.iter().filter(|path| is_props(path) && !kinds::is_aside(path));
            let props = props.map(|path| (path.clone(), self.snapshot.root().join(path)));
            let path = |file: &Path| Some(text_of(&Path::new(name).join(file.strip_prefix(home).ok()?)).to_owned());
            let own = files.into_iter().filter_map(|file| Some((path(&file)?, file)));
            let all = own.filter(|(path, _)| !is_props(path) || kinds::is_aside(path)).chain(props).zip(0..);
            all.map(|((path, file), index)| Arc::new(Source::new(&path, &file, &read(&file), index))).collect()
        };
        let usual = self.lists.get(name.to_owned(), || match package {
            Some(_) => list(self.reach(self.file_of(name), home)),
            None => list(self.sources().iter().map(|path| home.join(path)).collect()),
        });
        match self.file_of(module).filter(|file| usual.iter().all(|it| it.file != *file)) {
            None => usual,
            Some(file) => self.lists.get(format!("+{module}"), || {
                let usual = usual.iter().filter(|_| package.is_none()).map(|it| it.file.clone());
                list(self.reach(Some(file), home).into_iter().chain(usual).collect())
            }),
        }
    }

    /// The files in `home` that importing one of them may load.
    fn reach(&self, start: Option<PathBuf>, home: &Path) -> BTreeSet<PathBuf> {
        let (mut reached, mut pending) = (BTreeSet::new(), Vec::from_iter(start));
        while let Some(file) = pending.pop() {
            let is_inside = file.strip_prefix(home).is_ok_and(|inner| !inner.iter().any(|part| part == MODULES));
            if !is_inside || !kinds::is_code(text_of(&file)) || !reached.insert(file.clone()) {
                continue;
            }
            let imports = self.imports(&file);
            pending.extend(imports.all.iter().filter_map(|(_, it, by)| self.resolve(&file, it, *by).ok()?));
            if let Some(folder) = file.parent().filter(|_| imports.is_dynamic) {
                let beside = files_under(folder).into_iter().filter(|it| kinds::is_source(it));
                pending.extend(beside.map(|it| folder.join(it)).filter(|it| !reached.contains(it)));
            }
        }
        reached
    }

    /// The paths of the package's modules that people wrote for it to run.
    pub(super) fn sources(&self) -> &[String] {
        self.sources.get_or_init(|| {
            let root = self.snapshot.root();
            let ignored: Vec<_> = self.homes().map(|home| Gitignore::new(home.join(".gitignore")).0).collect();
            let output = self.tsconfig(&root.join("index.ts")).and_then(|it| it.compiler_options.out_dir.clone());
            let output = output.map(|it| root.join(it)).filter(|it| !root.starts_with(it));
            let is_written = |path: &&String| {
                let file = root.join(path);
                let stem = kinds::stem(path);
                // A compiler that mirrors src/ into the package's own folder leaves declarations beside its output.
                let is_declared =
                    || [".d.ts", ".d.mts", ".d.cts"].iter().any(|it| root.join(format!("{stem}{it}")).is_file());
                let has_source = |it: &&str| {
                    self.has(&format!("{stem}{it}")) || self.has(&format!("src/{stem}{it}")) && is_declared()
                };
                let is_built = output.as_ref().is_some_and(|it| file.starts_with(it))
                    || !kinds::is_typescript(path) && [".ts", ".tsx", ".mts", ".cts"].iter().any(has_source)
                    || ignored.iter().any(|it| it.matched_path_or_any_parents(&file, false).is_ignore());
                !is_built && !kinds::is_made(&read(&file))
            };
            self.code.iter().filter(|path| kinds::is_source(path)).filter(is_written).cloned().collect()
        })
    }

    /// The module that a file of `own_files(beside)` is.
    pub fn module_at(&self, file: &Path, beside: &str) -> Option<String> {
        if let Some(path) = self.inner_path(file) {
            return Some(self.module_of(&path));
        }
        let (name, folder) = self.package_of(beside)?;
        let inner = text_of(file.strip_prefix(folder).ok()?);
        let known = [beside, &name].into_iter().find(|module| self.file_of(module).as_deref() == Some(file));
        Some(known.map_or_else(|| format!("{name}/{inner}"), str::to_owned))
    }

    /// The `.d.ts` file that describes `module`.
    pub fn declarations(&self, module: &str) -> Option<PathBuf> {
        let (file, root) = (self.file_of(module)?, self.snapshot.root());
        let stem = kinds::stem(text_of(&file));
        let beside = || {
            [".d.ts", ".d.mts", ".d.cts"].iter().map(|it| PathBuf::from(format!("{stem}{it}"))).find(|it| it.is_file())
        };
        let found = match self.own_path(module) {
            None => self
                .resolve_types(&root.join("index.ts"), module)
                .filter(|it| kinds::is_declaration(text_of(it)))
                .or_else(beside),
            Some(path) if kinds::is_typescript(path) => None,
            Some(path) => beside().or_else(|| {
                let keys = ["/types", "/typings", "/exports/types", "/exports/./types"];
                let named = keys.iter().find_map(|key| self.manifest.text(key)).unwrap_or("index.d.ts");
                self.interface().entries.first().is_some_and(|it| it == path).then(|| root.join(named))
            }),
        };
        found.filter(|it| it.is_file())
    }

    /// The READMEs and other pages that came with `module`, the uppermost first.
    pub fn documents(&self, module: &str) -> Vec<PathBuf> {
        let is_page = |path: &str| {
            let name = file_name(Path::new(path)).to_lowercase();
            let is_about_the_project = ["change", "history", "licen", "contributing", "security", "code_of", "release"];
            let is_text = [".md", ".mdx", ".markdown"].iter().any(|it| name.ends_with(it)) || name == "readme";
            is_text && !path.starts_with('.') && !is_about_the_project.iter().any(|it| name.starts_with(it))
        };
        let mut pages = self.beside(module, is_page);
        pages.sort_by_key(|it| (it.iter().count(), !file_name(it).to_lowercase().starts_with("readme")));
        pages
    }

    /// The tests that came with `module`, without guards.
    pub fn test_files(&self, module: &str) -> Vec<PathBuf> {
        self.beside(module, |it| kinds::is_code(it) && is_test(it) && !is_props(it) && !it.starts_with("tests/guard/"))
    }

    /// The `*.props.*` modules that may supply values for `module`.
    pub fn props(&self, _module: &str) -> Vec<String> {
        self.code.iter().filter(|it| is_props(it) && !kinds::is_aside(it)).map(|it| self.module_of(it)).collect()
    }

    fn beside(&self, module: &str, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        match self.package_of(module) {
            Some((_, folder)) => {
                files_under(&folder).iter().filter(|it| is_wanted(it)).map(|it| folder.join(it)).collect()
            }
            None => {
                let own = self.snapshot.files().iter().filter(|it| is_wanted(text_of(it)));
                own.map(|it| self.snapshot.root().join(it)).collect()
            }
        }
    }

    /// The name and version of the installed package that a file is in.
    pub fn dependency(&self, file: &Path) -> Option<(String, String)> {
        let (store, inner) = text_of(file).rsplit_once("/node_modules/")?;
        let (name, _) = manifest::split(inner);
        let manifest = Manifest::of(&Path::new(store).join(MODULES).join(name));
        Some((name.to_owned(), manifest.text("/version")?.to_owned()))
    }
}

/// Relative and sorted, without what is hidden or installed.
pub fn files_under(folder: &Path) -> Vec<String> {
    let (mut files, mut pending) = (Vec::new(), entries(folder));
    while let Some(path) = pending.pop() {
        match fs::symlink_metadata(&path) {
            _ if file_name(&path).starts_with('.') || path.ends_with(MODULES) => {}
            Ok(meta) if meta.is_dir() => pending.extend(entries(&path)),
            Ok(meta) if meta.is_file() => files.extend(path.strip_prefix(folder).map(|it| text_of(it).to_owned())),
            _ => {}
        }
    }
    files.sort();
    files
}
