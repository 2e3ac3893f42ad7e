//! The code that a project's own tests are about.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use ecg_evidence::Selection;
use globset::GlobSet;
use ruff_python_ast::Stmt;

use super::modules::{is_props, is_test, within};
use super::{Layout, select};
use crate::source::Source;
use ecg_lang::LangError;

/// Packages that tests are written with.
#[rustfmt::skip]
const TOOLS: &[&str] = &[
    "pytest", "_pytest", "hypothesis", "mock", "freezegun", "time_machine", "faker", "factory", "responses", "syrupy",
    "parameterized", "typing_extensions", "setuptools", "pkg_resources", "py",
];

impl Layout {
    pub(super) fn under_test(&self) -> Result<Vec<Selection>, LangError> {
        let mut names: BTreeSet<String> = BTreeSet::new();
        if select::by_default(&self.modules, &self.files).next().is_none() {
            for test in self.modules.iter().filter(|module| is_test(&module.path)) {
                for stmt in Source::parse(&test.path, fs::read_to_string(&test.file).unwrap_or_default(), 0).body {
                    match stmt {
                        Stmt::Import(import) => names.extend(import.names.iter().map(|alias| alias.name.to_string())),
                        Stmt::ImportFrom(import) if import.level == 0 => {
                            names.extend(import.module.map(|name| name.to_string()));
                        }
                        _ => {}
                    }
                }
            }
        }
        let tops = names.iter().filter_map(|name| name.split('.').next());
        let is_tested =
            |top: &&str| !TOOLS.contains(top) && !top.starts_with("pytest_") && self.installed_for(top).is_some();
        let tops: BTreeSet<String> = tops.filter(is_tested).map(str::to_owned).collect();
        let mut chosen = select::select(self, &Vec::from_iter(tops), &GlobSet::empty())?;
        chosen.retain(|selection| !selection.module.ends_with("_props"));
        Ok(chosen)
    }

    /// The files of these modules, and the private ones of their packages, each with the symbols that were named.
    pub(crate) fn files_of(&self, targets: &[Selection]) -> BTreeMap<String, Vec<String>> {
        let mut files = BTreeMap::new();
        for target in targets {
            let installed = self.installed_for(&target.module);
            let top = target.module.split('.').next().unwrap_or_default();
            for module in installed.as_deref().unwrap_or(&self.modules).iter().filter(|it| !is_props(&it.path)) {
                // An empty `__init__.py` is never selected, so then the package's other modules stand for it.
                let is_behind = |(package, _): (&str, &str)| {
                    package == target.module || !target.siblings.is_empty() && within(&target.module, package)
                };
                let is_private = within(&module.name, top)
                    && module.name.split_once("._").is_some_and(is_behind)
                    && !module.name.ends_with("__main__")
                    && !is_test(&module.path);
                if module.name == target.module || is_private && target.symbols.is_empty() {
                    files.insert(module.path.clone(), target.symbols.clone());
                }
            }
        }
        files
    }

    /// A `Location` path as it is if it belongs to the project, or else where it is installed.
    pub(crate) fn suite_name(&self, path: &str) -> String {
        let installed = self.import_folders().map(|base| base.join(path)).find(|file| file.is_file());
        let installed = installed.filter(|_| !self.snapshot.root().join(path).exists());
        installed.map_or(path.to_owned(), |file| file.display().to_string())
    }

    pub(crate) fn code_files(&self) -> impl Iterator<Item = &str> {
        self.modules.iter().map(|module| module.path.as_str())
    }

    /// Whether a runner with no settings would look for tests in a file.
    pub(crate) fn is_test_module(&self, path: &str) -> bool {
        let file = path.rsplit('/').next().unwrap_or(path);
        (file.starts_with("test") || is_test(file) && file != "conftest.py")
            && !super::modules::is_aside(path, &self.files)
    }
}
