//! What the engine asks of a package.

use std::fs;

use ecg_evidence::{Mutant, Selection, Symbol, World};
use ecg_lang::{LangError, Needs, Outline, Package, ProbeMap, Project, Rewrite, SourceFile, Use};
use globset::GlobSet;

use super::files::files_under;
use super::{Layout, Runner, kinds};
use crate::environment::version_of;
use crate::manifest;
use crate::source::Source;

impl Layout {
    fn runtime(&self) -> String {
        self.node_version().map_or("Node (the image's)".to_owned(), |version| format!("Node {version}"))
    }

    fn digest(&self, module: &str) -> String {
        let mut hasher = blake3::Hasher::new();
        let mut add =
            |name: &str, bytes: &[u8]| _ = hasher.update(name.as_bytes()).update(blake3::hash(bytes).as_bytes());
        add("", self.runtime().as_bytes());
        self.packages().iter().for_each(|it| add(&it.name, it.version.as_bytes()));
        self.own_files(module).iter().for_each(|it| add(&it.path, it.text.as_bytes()));
        add("", &fs::read(self.snapshot.root().join("tsconfig.json")).unwrap_or_default());
        // A package of the workspace changes without a new version.
        for (name, _) in self.manifest.needs() {
            let Some(sibling) = self.installed(name).filter(|it| self.is_in_workspace(it)) else { continue };
            for path in files_under(&sibling).iter().filter(|it| kinds::is_code(it) && !kinds::is_test(it)) {
                add(path, &fs::read(sibling.join(path)).unwrap_or_default());
            }
        }
        hasher.finalize().to_hex()[..16].to_owned()
    }
}

impl Project for Layout {
    fn needs(&self) -> Needs {
        self.environment.needs()
    }

    fn is_code(&self, path: &str) -> bool {
        kinds::is_script(path)
    }

    fn select(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
        self.choose(targets, excluded)
    }

    fn tested(&self) -> Result<Vec<Selection>, LangError> {
        self.under_test()
    }

    fn world(&self, module: &str) -> World {
        let is_usual = self.own_path(module).is_some_and(|path| self.sources().iter().any(|it| it == path));
        let digest = self.digests.get(if is_usual { "" } else { module }.to_owned(), || self.digest(module));
        World { digest, runtime: self.runtime(), ..World::default() }
    }

    fn inputs(&self, selection: &Selection) -> Option<String> {
        let own = self.own_path(&selection.module).map(|path| self.snapshot.root().join(path));
        let digest = self.inputs.digest(self, selection, own.as_deref());
        Some(if own.is_some() { digest } else { digest + &self.world(&selection.module).digest })
    }

    fn files(&self, module: &str) -> Vec<SourceFile> {
        let file = |it: &std::sync::Arc<Source>| {
            let module = self.module_at(&it.file, module)?;
            Some(SourceFile { path: it.path.clone(), module, states_rules: kinds::is_props(&it.path) })
        };
        self.own_files(module).iter().filter_map(file).collect()
    }

    fn source(&self, path: &str) -> Option<String> {
        let (name, inner) = manifest::split(Some(path).filter(|it| kinds::is_script(it))?);
        let installed = || fs::read_to_string(self.installed(name)?.join(inner)).ok();
        fs::read_to_string(self.snapshot.root().join(path)).ok().or_else(installed)
    }

    fn outlines(&self, module: &str) -> Vec<(String, String, Outline)> {
        crate::outline::outlines(self, module)
    }

    fn probes(&self, module: &str, path: &str) -> ProbeMap {
        let files = self.own_files(module);
        files.iter().find(|it| it.path == path).map(|it| it.instrumented().probes.clone()).unwrap_or_default()
    }

    fn patch(&self, mutant: &Mutant) -> Option<String> {
        let path = &mutant.location.path;
        crate::instrument::patch(mutant, &Source::new(path, &self.snapshot.root().join(path), &self.source(path)?, 0))
    }

    fn rewrites(&self, targets: &[Selection]) -> Vec<Rewrite> {
        self.plans.get(self, targets).rewrites()
    }

    fn rewrite(&self, targets: &[Selection], rewrites: &[Rewrite]) -> Vec<(String, String)> {
        self.plans.get(self, targets).rewrite(rewrites)
    }

    fn packages(&self) -> Vec<Package> {
        let all = self.packages.get_or_init(|| {
            let mut installed = self.environment.visible_from(self.snapshot.project());
            installed.retain(|_, folder| !self.environment.is_own(folder));
            let package = |(name, folder): (&str, _)| Package {
                name: name.to_owned(),
                version: version_of(folder),
                modules: Vec::from_iter((!name.starts_with("@types/")).then(|| name.to_owned())),
            };
            installed.into_iter().map(package).collect()
        });
        all.clone()
    }

    fn uses(&self, symbols: &[Symbol]) -> Vec<Vec<Use>> {
        let source = |path: &String| Some(Source::new(path, path.as_ref(), &self.source(path)?, 0));
        crate::uses::uses(self.code.iter().filter_map(source), symbols)
    }

    fn describe(&self) -> Vec<(String, String)> {
        let mut missing: Vec<_> = ["dependencies", "devDependencies"]
            .iter()
            .filter_map(|key| self.manifest.0[key].as_object())
            .flatten()
            .map(|it| it.0.as_str())
            .collect();
        missing.retain(|name| self.installed(name).is_none());
        let install = crate::install::advice(self.snapshot.project(), self.snapshot.workspace());
        let runner = match self.runner() {
            Runner::Jest => "Jest",
            Runner::Vitest => "Vitest",
            Runner::Node => "node:test",
        };
        let facts = [
            ("runtime", self.runtime()),
            ("interpreter", self.node().display().to_string()),
            ("installed packages", format!("{} (from {})", self.packages().len(), self.environment.origin)),
            (
                "not installed",
                if missing.is_empty() { String::new() } else { format!("{}: run `{install}`", missing.join(", ")) },
            ),
            ("entry points", self.interface().entries.join(", ")),
            ("modules", self.sources().len().to_string()),
            ("test runner", runner.to_owned()),
        ];
        facts.into_iter().filter(|it| !it.1.is_empty()).map(|(label, fact)| (label.to_owned(), fact)).collect()
    }
}
