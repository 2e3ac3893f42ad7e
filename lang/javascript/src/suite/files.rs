//! The files of one suite: which are under test, and the texts that take the place of others in the view.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;

use ecg_lang::{Build, Function, SuitePlan};

use oxc::span::SourceType;

use super::marks;
use crate::Layout;
use crate::source::Source;

#[derive(Default)]
pub struct Files {
    /// Each with the symbols that are wanted of it. With none, all of the file.
    targets: Vec<(Arc<Source>, Vec<String>)>,
    /// By the path in the package, or by the absolute path of an installed file.
    pub overlay: BTreeMap<String, String>,
}

fn name(layout: &Layout, source: &Source) -> String {
    let inside = source.file.strip_prefix(layout.snapshot().root()).ok();
    inside.filter(|_| !is_installed(source)).unwrap_or(&source.file).to_string_lossy().into_owned()
}

fn is_installed(source: &Source) -> bool {
    source.file.iter().any(|part| part == "node_modules")
}

impl Files {
    pub fn new(layout: &Layout, plan: &SuitePlan) -> Self {
        let mut files = Self::default();
        let mut overlay: BTreeMap<String, String> = plan.overlay.iter().cloned().collect();
        for target in &plan.targets {
            let Some(entry) = layout.entry(&target.module) else { continue };
            let own = layout.own_files(&target.module);
            for source in own.iter().filter(|source| is_installed(&entry) || source.file == entry.file) {
                if is_installed(source) {
                    files.overlay.extend(overlay.remove(&source.path).map(|text| (name(layout, source), text)));
                }
                if plan.build == Build::Instrumented {
                    let text = overlay.get(&source.path).or(files.overlay.get(&name(layout, source))).cloned();
                    files.add(source, text, &target.symbols);
                }
            }
        }
        files.overlay.extend(overlay);
        if plan.build == Build::Instrumented {
            files.instrument(layout);
        }
        files
    }

    fn add(&mut self, source: &Arc<Source>, text: Option<String>, symbols: &[String]) {
        if self.targets.iter().any(|(it, _)| it.file == source.file) {
            return;
        }
        let is_taken = |index: &u32| self.targets.iter().any(|(it, _)| it.index == *index);
        let index = (source.index..).find(|index| !is_taken(index)).unwrap_or_default();
        let source = match text {
            None if index == source.index => source.clone(),
            text => Arc::new(Source::new(&source.path, &source.file, text.as_ref().unwrap_or(&source.text), index)),
        };
        self.targets.push((source, symbols.to_vec()));
    }

    fn instrument(&mut self, layout: &Layout) {
        for path in self.code(layout).into_iter().filter(|path| may_assert(path)) {
            if let Some(source) = self.source(layout, &path) {
                self.overlay.insert(path, marks::marked(&source));
            }
        }
        for (source, _) in &self.targets {
            self.overlay.insert(name(layout, source), source.instrumented().full.clone());
        }
    }

    /// The paths of the package's own code in the view.
    pub fn code(&self, layout: &Layout) -> BTreeSet<String> {
        let on_disk = layout.snapshot().files().iter().map(|path| path.to_string_lossy().into_owned());
        let is_code = |path: &String| SourceType::from_path(path).is_ok_and(|it| !it.is_typescript_definition());
        on_disk
            .chain(self.overlay.keys().cloned())
            .filter(|path| is_code(path) && !path.contains("node_modules/"))
            .collect()
    }

    /// A file of the package as the runner sees it. No line of it has moved.
    pub fn source(&self, layout: &Layout, path: &str) -> Option<Source> {
        let file = layout.snapshot().root().join(path);
        let text = self.overlay.get(path).cloned().or_else(|| fs::read_to_string(&file).ok())?;
        Some(Source::new(path, &file, &text, 0))
    }

    pub fn functions(&self) -> Vec<Function> {
        let mut functions = Vec::new();
        for (source, symbols) in &self.targets {
            let names = |function: &Function, symbol: &String| {
                let prefix = format!("{symbol}.");
                symbol == "default"
                    || function.mutants.iter().any(|it| format!("{}.", it.function).starts_with(&prefix))
            };
            let is_wanted = |it: &&Function| symbols.is_empty() || symbols.iter().any(|symbol| names(it, symbol));
            functions.extend(source.instrumented().functions.iter().filter(is_wanted).cloned());
        }
        functions
    }

    /// What switches a mutant on.
    pub fn switch(&self, path: &str, id: &str) -> Option<u32> {
        self.targets.iter().find(|(source, _)| source.path == path)?.0.instrumented().switch(id)
    }
}

/// Tests, and the helpers that lie among them.
fn may_assert(path: &str) -> bool {
    let is_about_tests = |word: &str| matches!(word, "test" | "tests" | "testing" | "spec" | "specs" | "guard");
    path.split(['/', '.', '_', '-']).any(is_about_tests)
}
