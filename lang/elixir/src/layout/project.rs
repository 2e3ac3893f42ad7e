//! What the engine asks of a Mix project.

use std::fs;

use ecg_evidence::{Mutant, Selection, Symbol, World};
use ecg_lang::paths::file_name;
use ecg_lang::{LangError, Needs, Outline, Package, ProbeMap, Project, Rewrite, SourceFile, Use};
use globset::GlobSet;

use super::{Layout, is_props};
use crate::environment::files_under;
use crate::manifest;
use crate::outline::outline;
use crate::rewrite::Plan;
use crate::source::Source;

impl Layout {
    fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        let mut add =
            |name: &str, bytes: &[u8]| _ = hasher.update(name.as_bytes()).update(blake3::hash(bytes).as_bytes());
        add("", self.environment.runtime.name.as_bytes());
        self.packages().iter().for_each(|it| add(&it.name, it.version.as_bytes()));
        self.files.sources.iter().for_each(|it| add(&it.path, it.text.as_bytes()));
        // A neighbour changes without a new version.
        let neighbours = manifest::neighbours(self.snapshot.root()).into_iter().map(|it| it.join("lib"));
        for file in neighbours.chain([self.config_folder()]).flat_map(|it| files_under(&it)) {
            add(file_name(&file), &fs::read(&file).unwrap_or_default());
        }
        hasher.finalize().to_hex()[..16].to_owned()
    }

    pub(crate) fn config_folder(&self) -> std::path::PathBuf {
        let file = self.snapshot.root().join(self.manifest.text("config_path").unwrap_or("config/config.exs"));
        file.with_file_name("")
    }
}

impl Project for Layout {
    fn needs(&self) -> Needs {
        self.environment.needs()
    }

    fn is_code(&self, path: &str) -> bool {
        manifest::is_code(path)
    }

    fn select(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
        self.choose(targets, excluded)
    }

    fn tested(&self) -> Result<Vec<Selection>, LangError> {
        self.under_test()
    }

    fn world(&self, _: &str) -> World {
        let digest = self.digest.get_or_init(|| self.digest()).clone();
        World { digest, runtime: self.environment.runtime.name.clone(), ..World::default() }
    }

    /// Protocols, macros and the application's settings reach modules that no file names.
    fn inputs(&self, selection: &Selection) -> Option<String> {
        let files = self.everything.get_or_init(|| ecg_lang::inputs::of_everything(self.snapshot.top()));
        Some(format!("{files:x}{}{:?}", self.world(&selection.module).digest, selection.siblings))
    }

    fn files(&self, module: &str) -> Vec<SourceFile> {
        let shelf = self.shelf(module);
        let is_own = std::ptr::eq(shelf, &self.files);
        let near = if is_own { Vec::new() } else { self.reached_from(module) };
        let mut files = Vec::new();
        for (source, modules) in shelf.sources.iter().zip(&shelf.defined) {
            if is_own || near.iter().any(|it| it.index == source.index) {
                let (path, states_rules) = (&source.path, is_props(&source.path));
                files.extend(modules.iter().map(|it| SourceFile {
                    path: path.clone(),
                    module: it.clone(),
                    states_rules,
                }));
            }
        }
        files
    }

    fn source(&self, path: &str) -> Option<String> {
        let homes = [self.snapshot.root(), &self.environment.deps];
        homes.iter().filter(|_| manifest::is_code(path)).find_map(|it| fs::read_to_string(it.join(path)).ok())
    }

    fn outlines(&self, module: &str) -> Vec<(String, String, Outline)> {
        let mut files = self.files(module);
        files.dedup_by(|a, b| a.path == b.path);
        let outlined = |it: SourceFile| Some((it.path.clone(), it.module, outline(&*self.source_at(&it.path)?)));
        files.into_iter().filter_map(outlined).collect()
    }

    fn probes(&self, _: &str, path: &str) -> ProbeMap {
        self.source_at(path).map(|it| it.instrumented().probes.clone()).unwrap_or_default()
    }

    fn patch(&self, mutant: &Mutant) -> Option<String> {
        crate::instrument::patch(mutant, &*self.source_at(&mutant.location.path)?)
    }

    fn rewrites(&self, targets: &[Selection]) -> Vec<Rewrite> {
        Plan::of(self, targets).rewrites()
    }

    fn rewrite(&self, targets: &[Selection], rewrites: &[Rewrite]) -> Vec<(String, String)> {
        Plan::of(self, targets).rewrite(rewrites)
    }

    fn packages(&self) -> Vec<Package> {
        self.packages.get_or_init(|| self.environment.packages()).clone()
    }

    fn uses(&self, symbols: &[Symbol]) -> Vec<Vec<Use>> {
        let paths = self.snapshot.files().iter().filter_map(|it| it.to_str());
        let source = |path: &str| Some(Source::new(path, path.as_ref(), &self.source(path)?, 0));
        crate::uses::uses(paths.filter_map(source), symbols)
    }

    fn describe(&self) -> Vec<(String, String)> {
        let modules: usize = self.files.defined[..self.own].iter().map(Vec::len).sum();
        let facts = [
            ("runtime", self.environment.runtime.name.clone()),
            ("interpreter", self.environment.runtime.programs()[0].display().to_string()),
            ("fetched dependencies", self.environment.fetched().len().to_string()),
            ("modules", modules.to_string()),
            ("test runner", "ExUnit".to_owned()),
        ];
        facts.map(|(label, fact)| (label.to_owned(), fact)).into()
    }
}
