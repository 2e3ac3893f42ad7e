//! From the command line's targets to modules.

use std::collections::BTreeSet;
use std::path::Path;

use ecg_evidence::{Selection, Siblings, nearest};
use ecg_lang::select::{self, is_excluded};
use ecg_lang::{LangError, usage};
use globset::GlobSet;

use super::imports::words;
use super::kinds::{self, is_props};
use super::{Layout, read, text_of};
use crate::manifest::{self, Manifest};

/// How many times its own size a module of the interface counts for, when the budget is shared.
const PROMINENCE: u64 = 10;

impl Layout {
    pub(super) fn choose(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
        let allowed = |module: &String| self.own_path(module).is_none_or(|path| !is_excluded(path, excluded));
        let mut chosen: Vec<Selection> = Vec::new();
        for target in targets.iter().map(String::as_str).chain(targets.is_empty().then_some(".")) {
            let (place, symbol) = target.split_once(':').unwrap_or((target, ""));
            match self.find(place)? {
                Found::Module(module) => self.add(&mut chosen, module, symbol),
                Found::Several(_) if !symbol.is_empty() => {
                    return Err(usage(format!("`{place}` is a folder, not a module"), "name a module in it"));
                }
                Found::Several(all) => all.into_iter().filter(allowed).for_each(|it| self.add(&mut chosen, it, "")),
            }
        }
        let code = chosen.iter().filter(|it| it.symbols.is_empty() && !is_props(&it.module));
        let whole: Siblings = code.map(|it| it.module.clone()).collect();
        let offered = &self.interface().offered;
        for selection in chosen.iter_mut().filter(|it| !is_props(&it.module)) {
            selection.siblings = whole.without(&selection.module);
            if self.own_path(&selection.module).is_some_and(|path| offered.contains(path)) {
                selection.size = selection.size.max(4000) * PROMINENCE;
            }
        }
        let entries = self.entry_points();
        chosen.sort_by_key(|it| (!entries.contains(&it.module), self.is_internal(&it.module)));

        let is_whole = targets.is_empty() || targets.iter().any(|it| it == ".");
        let mut stating = self.props("");
        stating.retain(|module| allowed(module) && chosen.iter().all(|it| it.module != *module));
        // Rules are short, but are worth as much of the budget as the code that they run.
        let size = 1000 + chosen.iter().map(|it| it.size).sum::<u64>() / stating.len().max(1) as u64;
        stating.retain(|module| self.has_rules(module, (!is_whole).then_some(&chosen[..])));
        chosen.splice(..0, stating.iter().map(|module| Selection { size, ..Selection::module(module) }));
        if chosen.is_empty() {
            return Err(usage(
                format!("there is no JavaScript module to work on in `{}`", self.snapshot.project().display()),
                "name a file or an installed package, or the project's folder with `-C DIR`; tests, settings, build \
                 output, generated code and excluded paths are left out",
            ));
        }
        Ok(chosen)
    }

    /// Whether a props file states rules, about any of the chosen code if that is given.
    fn has_rules(&self, module: &str, about: Option<&[Selection]>) -> bool {
        let Some(file) = self.file_of(module) else { return false };
        let text = read(&file);
        let imports = self.imports(&file);
        let imported: Vec<_> =
            imports.all.iter().filter_map(|(_, it, by)| self.resolve(&file, it, *by).ok()?).collect();
        let is_spoken_of = |chosen: &Selection| {
            let mut names = chosen.symbols.iter().filter_map(|path| path.split('.').next());
            self.file_of(&chosen.module).is_some_and(|file| imported.contains(&file))
                && (chosen.symbols.is_empty() || names.any(|name| words(&text).any(|word| word == name)))
        };
        words(&text).any(|word| word.starts_with("prop_") || word.starts_with("invariant_"))
            && about.is_none_or(|chosen| chosen.iter().any(is_spoken_of))
    }

    fn add(&self, chosen: &mut Vec<Selection>, module: String, symbol: &str) {
        select::add(chosen, &module, symbol, || match self.own_path(&module) {
            Some(path) => self.snapshot.root().join(path).metadata().map_or(0, |it| it.len()),
            None => self.own_files(&module).iter().map(|it| it.text.len() as u64).sum(),
        });
    }

    fn find(&self, place: &str) -> Result<Found, LangError> {
        if self.own_path(place).is_some() {
            return Ok(Found::Module(place.to_owned()));
        }
        let project = self.snapshot.project();
        let typed = project.join(place);
        let typed = typed.canonicalize().unwrap_or(typed);
        let Ok(path) = typed.strip_prefix(project).map(text_of) else {
            return Err(usage(format!("`{place}` is outside the project"), "name its project with `-C DIR`"));
        };
        let mut spellings = [""].iter().chain(&kinds::EXTENSIONS).map(|ending| format!("{path}{ending}"));
        if let Some(path) = spellings.find(|path| self.has(path)) {
            return Ok(Found::Module(self.module_of(&path)));
        }
        let is_own_name = self.manifest.name() == Some(place);
        let below = |all: &[String], is_source: fn(&str) -> bool| -> Vec<String> {
            let is_below = |it: &&String| Path::new(it).strip_prefix(path).is_ok_and(|it| is_source(text_of(it)));
            all.iter().filter(is_below).map(|it| self.module_of(it)).collect()
        };
        // A folder that is named counts as source, whatever it is called.
        let mut inside = below(self.sources(), |_| true);
        if inside.is_empty() && !path.is_empty() {
            inside = below(&self.code, kinds::is_source);
        }
        if path.is_empty() || !inside.is_empty() {
            return Ok(Found::Several(inside));
        }
        if self.file_of(place).is_some() {
            return Ok(Found::Module(place.to_owned()));
        }
        if let Some((name, folder)) = self.package_of(place).filter(|(name, _)| name == place) {
            let manifest = Manifest::of(&folder);
            let subpaths = manifest.entries().into_iter().map(|it| format!("{name}{}", it.0.trim_start_matches('.')));
            let all: Vec<_> = subpaths.filter(|it| self.file_of(it).is_some()).collect();
            let hint = "name one of its files, as in `package/lib/file.js`";
            let failure = || usage(format!("`{name}` has no entry point that Node can import"), hint);
            return if all.is_empty() { Err(failure()) } else { Ok(Found::Several(all)) };
        }
        if is_own_name {
            return self.find(".");
        }
        let (name, _) = manifest::split(place);
        let installed = self.environment.visible_from(project).into_keys();
        let hint = match nearest(place, self.code.iter().map(String::as_str).chain(installed)) {
            _ if self.manifest.depends_on(name) && self.installed(name).is_none() => {
                format!("run `{}`", crate::install::advice(project, self.snapshot.workspace()))
            }
            Some(near) => format!("did you mean `{near}`?"),
            None => "a target is a path, a package or `module:symbol`; `--env DIR` names the environment".to_owned(),
        };
        Err(usage(format!("there is no JavaScript file or package `{place}` in the project or its environment"), hint))
    }

    /// The project's modules, or if it holds only tests, the packages that they import.
    pub(super) fn under_test(&self) -> Result<Vec<Selection>, LangError> {
        let is_tool = |it: &str| ["vitest", "jest", "@jest/globals", "chai", "sinon", "expect"].contains(&it);
        let mut imported = BTreeSet::new();
        for path in self.code.iter().filter(|path| self.sources().is_empty() && kinds::is_test(path)) {
            let imports = self.imports(&self.snapshot.root().join(path));
            let named = imports.all.iter().map(|it| &it.1);
            imported.extend(named.filter(|it| !is_tool(it) && self.file_of(it).is_some()).cloned());
        }
        self.choose(&Vec::from_iter(imported), &GlobSet::empty())
    }
}

enum Found {
    Module(String),
    Several(Vec<String>),
}
