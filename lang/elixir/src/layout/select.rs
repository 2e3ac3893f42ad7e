//! From the command line's targets to modules.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use ecg_evidence::{Selection, nearest};
use ecg_lang::select::{self, is_excluded};
use ecg_lang::workspace::is_generated;
use ecg_lang::{LangError, usage};
use globset::GlobSet;

use super::names::{atom, defined_with, has_line_with, mentioned};
use super::{Layout, is_props};
use crate::environment::read;
use crate::source::Source;

/// What a module without source counts for, when the budget is shared.
const USUAL_SIZE: u64 = 8000;

impl Layout {
    pub(super) fn choose(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
        let mut chosen: Vec<Selection> = Vec::new();
        for target in targets.iter().map(String::as_str).chain(targets.is_empty().then_some(".")) {
            let (place, symbol) = target.trim_start_matches(':').split_once(':').unwrap_or((target, ""));
            let modules = self.find(place.trim_start_matches(':').trim_start_matches("Elixir."), excluded)?;
            if modules.len() > 1 && !symbol.is_empty() {
                return Err(usage(format!("`{place}` holds several modules"), "name one, as in `Shop.Cart:total`"));
            }
            modules.iter().for_each(|it| self.add(&mut chosen, it, symbol));
        }
        let is_whole = targets.is_empty() || targets.iter().any(|it| it == ".");
        let mut stating = Vec::new();
        for (source, modules) in self.files.sources.iter().zip(&self.files.defined).skip(self.own) {
            let named = mentioned(&source.text);
            let about = chosen.iter().filter(|it| named.contains(&it.module));
            let size: u64 = about.map(|it| it.size).sum();
            if (is_whole || size > 0)
                && has_line_with(&source.text, &["def prop_", "def invariant_"])
                && !is_excluded(&source.path, excluded)
            {
                // Rules are short, but are worth as much of the budget as the code that they run.
                let new = modules.first().filter(|module| chosen.iter().all(|it| it.module != **module));
                stating.extend(new.map(|it| Selection { size: 1000 + size, ..Selection::module(it) }));
            }
        }
        let mut by_file: HashMap<u32, Vec<String>> = HashMap::new();
        let file = |it: &Selection| self.source_of(&it.module).map(|source| source.index);
        chosen
            .iter()
            .for_each(|it| file(it).into_iter().for_each(|at| by_file.entry(at).or_default().push(it.module.clone())));
        // Only the modules of one file could lay claim to each other's functions.
        for selection in &mut chosen {
            let beside = file(selection).map(|at| &by_file[&at]).into_iter().flatten();
            selection.siblings = beside.filter(|it| **it != selection.module).cloned().collect();
        }
        chosen.splice(..0, stating);
        if chosen.is_empty() {
            return Err(usage(
                format!("there is no Elixir module to work on in `{}`", self.snapshot.project().display()),
                "name a module, or the project's folder with `-C DIR`; tests, scripts, applications, Mix tasks, \
                 generated code and excluded paths are left out",
            ));
        }
        Ok(chosen)
    }

    fn add(&self, chosen: &mut Vec<Selection>, module: &str, symbol: &str) {
        select::add(chosen, module, symbol, || self.source_of(module).map_or(USUAL_SIZE, |it| it.text.len() as u64));
    }

    fn find(&self, place: &str, excluded: &GlobSet) -> Result<Vec<String>, LangError> {
        if self.files.places.contains_key(place) {
            return Ok(vec![place.to_owned()]);
        }
        let project = self.snapshot.project();
        let typed = project.join(place);
        let typed = typed.canonicalize().unwrap_or(typed);
        let Ok(path) = typed.strip_prefix(project) else {
            return Err(usage(format!("`{place}` is outside the project"), "name its project with `-C DIR`"));
        };
        let files = || self.files.sources.iter().zip(&self.files.defined);
        if let Some((_, modules)) = files().find(|it| Path::new(&it.0.path) == path) {
            return Ok(modules.clone());
        }
        let is_usual = |source: &Source| {
            !is_props(&source.path) && !is_excluded(&source.path, excluded) && is_worth_exploring(&source.text)
        };
        let inside = files().filter(|it| Path::new(&it.0.path).starts_with(path));
        if path.as_os_str().is_empty() || inside.clone().next().is_some() {
            return Ok(inside.filter(|it| is_usual(it.0)).flat_map(usual_modules).collect());
        }
        if self.is_installed(place) {
            return Ok(vec![place.to_owned()]);
        }
        let below = files().filter(|it| is_usual(it.0)).flat_map(usual_modules);
        let mut below: Vec<_> = below.filter(|it| it.starts_with(&format!("{place}."))).collect();
        if below.is_empty() {
            let installed = self.installed().sources.iter().zip(&self.installed().defined);
            let its = installed.filter(|it| Path::new(&it.0.path).starts_with(place) && is_usual(it.0));
            below.extend(its.flat_map(usual_modules));
        }
        if !below.is_empty() {
            return Ok(below);
        }
        let known = self.files.places.keys().chain(self.installed().places.keys());
        let hint = match nearest(place, known.map(String::as_str)) {
            _ if self.manifest.depends_on(place) => "run `mix deps.get`".to_owned(),
            Some(near) => format!("did you mean `{near}`?"),
            None => "a target is a path, a module such as `Shop.Cart`, or `Shop.Cart:total`".to_owned(),
        };
        Err(usage(format!("there is no Elixir file or module `{place}` in the project or its environment"), hint))
    }

    fn is_installed(&self, module: &str) -> bool {
        let is_erlang = |folder: &std::path::PathBuf| folder.join(format!("src/{module}.erl")).is_file();
        self.installed().places.contains_key(module)
            || self.environment.runtime.has(&atom(module))
            || self.environment.fetched().iter().any(is_erlang)
    }

    /// The project's modules, or if it holds only tests, the installed ones that they name.
    pub(super) fn under_test(&self) -> Result<Vec<Selection>, LangError> {
        let tests = if self.own == 0 { self.test_files() } else { Vec::new() };
        let mut named: BTreeSet<_> = tests.iter().flat_map(|it| mentioned(&read(it))).collect();
        named.retain(|it| !it.starts_with("ExUnit") && self.is_installed(it));
        self.choose(&Vec::from_iter(named), &GlobSet::empty())
    }
}

/// Of a file's modules, those that are not an application or a Mix task.
fn usual_modules((source, modules): (&Arc<Source>, &Vec<String>)) -> Vec<String> {
    let entries = defined_with(&source.text, &["use Application", "use Mix.Task"]);
    modules.iter().filter(|it| !entries.contains(it)).cloned().collect()
}

fn is_worth_exploring(text: &str) -> bool {
    (text.contains("def ") || text.contains("defdelegate ")) && !is_generated(text)
}
