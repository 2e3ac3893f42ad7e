//! Which runner a package's tests are for, and how they name its modules.

use std::path::Path;

use super::kinds::{self, EXTENSIONS, is_typescript};
use super::{Format, Layout, Runner, text_of};
use crate::environment::find_package;
use crate::manifest::Manifest;

/// How many files show how the project writes its imports.
const SAMPLE: usize = 20;

impl Layout {
    /// Takes `--runner`. Another language's runner changes nothing.
    pub fn prefer(&self, name: &str) {
        let known = [("jest", Runner::Jest), ("vitest", Runner::Vitest), ("node", Runner::Node)];
        known.into_iter().filter(|it| it.0 == name).for_each(|it| _ = self.preferred.set(it.1));
    }

    /// The package's own, unless `--runner` named another.
    pub fn runner(&self) -> Runner {
        self.preferred.get().copied().unwrap_or_else(|| self.own_runner())
    }

    /// The one that its settings name.
    pub fn own_runner(&self) -> Runner {
        *self.runner.get_or_init(|| {
            // Node alone may not read TypeScript.
            let is_typed = self.code.iter().any(|path| is_typescript(path));
            let fit = [("vitest", Runner::Vitest), ("ts-jest", Runner::Jest)];
            let installed = || fit.into_iter().find(|it| is_typed && self.installed(it.0).is_some()).map(|it| it.1);
            self.homes().find_map(named).or_else(|| self.imported()).or_else(installed).unwrap_or(Runner::Node)
        })
    }

    /// The real folder of a package that this one can import.
    pub fn installed(&self, name: &str) -> Option<std::path::PathBuf> {
        let snapshot = &self.snapshot;
        let mut folders = snapshot.root().ancestors().take_while(|it| it.starts_with(snapshot.top()));
        folders.find(|it| it.join("node_modules").join(name).is_dir()).and_then(|it| find_package(it, name))
    }

    fn imported(&self) -> Option<Runner> {
        self.code.iter().filter(|path| kinds::is_test(path)).take(SAMPLE).find_map(|path| {
            self.imports(&self.snapshot.root().join(path)).all.iter().find_map(|it| match it.1.as_str() {
                "vitest" => Some(Runner::Vitest),
                "@jest/globals" => Some(Runner::Jest),
                "node:test" => Some(Runner::Node),
                _ => None,
            })
        })
    }

    /// What a test at `from`, relative to the package, imports `module` by, under the package's runner and compiler.
    pub fn specifier(&self, module: &str, from: &str) -> String {
        let Some(path) = self.own_path(module) else { return module.to_owned() };
        let (mut there, mut here) = (path.split('/').peekable(), from.split('/').peekable());
        while there.next_if(|part| here.peek() == Some(part)).is_some() {
            here.next();
        }
        let up = Some("../".repeat(here.count().saturating_sub(1))).filter(|up| !up.is_empty());
        let whole = up.unwrap_or_else(|| "./".to_owned()) + &there.collect::<Vec<_>>().join("/");
        let stem = kinds::stem(&whole);
        match (self.ending(path), &whole[stem.len()..]) {
            (Ending::Source, _) | (_, ".js" | ".jsx" | ".mjs" | ".cjs") => whole.clone(),
            (_, ".mts") => format!("{stem}.mjs"),
            (_, ".cts") => format!("{stem}.cjs"),
            (Ending::Output, _) => format!("{stem}.js"),
            (Ending::None, _) => stem.to_owned(),
        }
    }

    /// How the project's TypeScript names its own files, its tests first.
    fn ending(&self, path: &str) -> Ending {
        let mut typed: Vec<_> = self.code.iter().filter(|it| is_typescript(it) && !kinds::is_aside(it)).collect();
        typed.retain(|it| !it.starts_with("tests/guard/"));
        typed.sort_by_key(|it| !kinds::is_test(it));
        let shown = typed.into_iter().take(SAMPLE).find_map(|path| {
            let file = self.snapshot.root().join(path);
            self.imports(&file).all.iter().filter(|it| it.1.starts_with('.')).find_map(|(_, specifier, by)| {
                self.resolve(&file, specifier, *by).ok()?.filter(|it| is_typescript(text_of(it)))?;
                Some(match kinds::is_script(specifier) {
                    true if is_typescript(specifier) => Ending::Source,
                    true => Ending::Output,
                    false => Ending::None,
                })
            })
        });
        shown.unwrap_or_else(|| {
            let settings = self.tsconfig(&self.snapshot.root().join(path));
            let system = settings.and_then(|it| it.compiler_options.module.clone()).unwrap_or_default();
            match self.runner() {
                Runner::Node if self.installed("tsx").is_none() => Ending::Source,
                _ if system.to_lowercase().starts_with("node") && self.system() == Format::Module => Ending::Output,
                _ => Ending::None,
            }
        })
    }
}

enum Ending {
    None,
    /// `.js` for a `.ts` file.
    Output,
    Source,
}

fn named(folder: &Path) -> Option<Runner> {
    let manifest = Manifest::of(folder);
    let script: Vec<_> = manifest.text("/scripts/test").unwrap_or_default().split([' ', '/', '&', ';']).collect();
    let words =
        [("vitest", Runner::Vitest), ("jest", Runner::Jest), ("jest.js", Runner::Jest), ("--test", Runner::Node)];
    let is_set_up = |tool: &str| {
        let mut files = EXTENSIONS.iter().chain(&[".json"]).map(|it| folder.join(format!("{tool}.config{it}")));
        manifest.0.get(tool).is_some() || files.any(|file| file.is_file())
    };
    (words.iter().find(|it| script.contains(&it.0)))
        .or_else(|| words[..2].iter().find(|it| is_set_up(it.0)))
        .or_else(|| words[..2].iter().find(|it| manifest.depends_on(it.0)))
        .map(|it| it.1)
}
