//! From the command line's targets to modules.

use std::path::Path;

use ecg_evidence::{Selection, Siblings, nearest};
use globset::GlobSet;

use super::modules::{self, Module, below, is_props, is_test, within};
use super::{Layout, props};
use crate::environment::real;
use ecg_lang::select::{self, is_excluded};
use ecg_lang::workspace::{VENDORED, is_generated};
use ecg_lang::{LangError, usage};

/// Top-level files that set up or start a project, rather than offer anything.
const TOOLING: [&str; 8] = ["asgi", "dodo", "fabfile", "manage", "noxfile", "setup", "versioneer", "wsgi"];

pub fn select(layout: &Layout, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
    let allowed = |module: &Module| !is_excluded(&module.path, excluded);
    let mut chosen: Vec<Selection> = Vec::new();
    if targets.is_empty() {
        by_default(&layout.modules, &layout.files).filter(|m| allowed(m)).for_each(|m| add(&mut chosen, m, None));
    }
    for target in targets {
        let (place, symbol) = target.split_once(':').map_or((target.as_str(), None), |(a, b)| (a, Some(b)));
        let (named, inside) = find(layout, place)?;
        match (&named, symbol) {
            (Some(module), _) => add(&mut chosen, module, symbol),
            (None, Some(_)) => {
                return Err(usage(format!("`{place}` is a folder, not a module"), "name a module in it"));
            }
            (None, None) => {}
        }
        if symbol.is_none() {
            inside.iter().filter(|module| allowed(module)).for_each(|module| add(&mut chosen, module, None));
        }
    }
    let stating = layout.modules.iter().filter(|module| {
        let is_new = !module.name.is_empty() && !chosen.iter().any(|it| it.module == module.name);
        is_props(&module.path) && is_new && allowed(module) && !modules::is_aside(&module.path, &layout.files)
    });
    let stating: Vec<_> = stating.collect();
    let code = chosen.iter().filter(|it| !it.module.ends_with("_props"));
    let about: Vec<_> = code.map(|it| (it, layout.modules.iter().find(|own| own.name == it.module))).collect();
    // Rules are short, but are worth as much of the budget as the code that they run.
    let share = chosen.iter().map(|it| it.size).sum::<u64>() / stating.len().max(1) as u64;
    let named = (!targets.is_empty() && !targets.iter().any(|target| target == ".")).then_some(&about[..]);
    let rules: Vec<_> = stating.iter().filter_map(|it| props::selection(it, named, size(it) + share)).collect();
    chosen.splice(..0, rules);
    if chosen.is_empty() {
        return Err(usage(
            format!("there is no public Python module to work on in `{}`", layout.root.display()),
            "name a file or a module, or the project's folder with `-C DIR`; tests, scripts, generated code and excluded paths are left out",
        ));
    }
    let names: Siblings = chosen.iter().filter(|s| s.symbols.is_empty()).map(|s| s.module.clone()).collect();
    // Rules leave nothing to other modules: their guards cover the code that they run, wherever it is.
    for selection in chosen.iter_mut().filter(|it| !it.module.ends_with("_props")) {
        selection.siblings = names.without(&selection.module);
    }
    crate::facade::favour(layout, &mut chosen);
    Ok(chosen)
}

pub fn by_default<'a>(modules: &'a [Module], files: &'a [String]) -> impl Iterator<Item = &'a Module> {
    let is_library = |module: &&Module| {
        let (folder, file) = module.path.rsplit_once('/').unwrap_or(("", &module.path));
        let is_tooling = TOOLING.contains(&file.trim_end_matches(".py"))
            && (file.ends_with("sgi.py") || !modules::is_package(folder, files));
        !is_tooling && !modules::is_aside(&module.path, files) && is_offered(module, &module.path)
    };
    modules.iter().filter(is_library)
}

/// Whether a module comes with a folder or package that was named, judged by its path from there.
fn is_offered(module: &Module, rest: &str) -> bool {
    let hidden = |part: &str| {
        let is_made = matches!(part, "migrations" | "alembic" | "generated") || part.contains("_pb2");
        (part.starts_with('_') && part != "__init__.py") || is_made || VENDORED.contains(&part)
    };
    let is_written =
        || std::fs::read(&module.file).is_ok_and(|it| !it.is_empty() && !is_generated(&String::from_utf8_lossy(&it)));
    !module.name.is_empty() && !is_test(rest) && !is_props(rest) && !rest.split('/').any(hidden) && is_written()
}

/// The module that `place` names, and the public ones inside it.
fn find(layout: &Layout, place: &str) -> Result<(Option<Module>, Vec<Module>), LangError> {
    let by_name = |all: &[Module]| {
        let named = all.iter().find(|module| module.name == place);
        let depth = place.split('.').count();
        let inside = all.iter().filter(|module| module.name != place && within(&module.name, place)).filter(|module| {
            let rest: Vec<_> = module.name.split('.').skip(depth).collect();
            let file = if module.path.ends_with("/__init__.py") { "/__init__.py" } else { ".py" };
            is_offered(module, &format!("{}{file}", rest.join("/")))
        });
        let inside: Vec<_> = inside.cloned().collect();
        let named = named.filter(|module| inside.is_empty() || size(module) > 0).cloned();
        (named.is_some() || !inside.is_empty()).then_some((named, inside))
    };
    let path = real(&layout.root.join(place));
    let is_path = place.is_empty() || place.contains('/') || place.starts_with('.') || path.is_file();
    if !is_path && let Some(found) = by_name(&layout.modules) {
        return Ok(found);
    }
    let installed = if is_path { None } else { layout.installed_for(place) };
    if let Some(found) = installed.as_ref().and_then(|package| by_name(package)) {
        return Ok(found);
    }
    if path.exists() {
        return by_path(layout, place, &path);
    }

    let known = layout.modules.iter().chain(installed.iter().flat_map(|package| package.iter()));
    let mut candidates: Vec<String> = if is_path || place.ends_with(".py") {
        known.map(|module| module.path.clone()).collect()
    } else {
        known.map(|module| module.name.clone()).collect()
    };
    if let Some((module, symbol)) = place.rsplit_once('.')
        && candidates.iter().any(|name| name == module)
        && !candidates.iter().any(|name| name != module && within(name, module))
    {
        candidates = vec![format!("{module}:{symbol}")];
    } else if !is_path && installed.is_none() {
        candidates.extend(layout.import_folders().flat_map(modules::top_names));
    }
    let hint = match nearest(place, candidates.iter().map(String::as_str)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "a target is a path, a module or `module:symbol`; `--env DIR` names the environment".to_owned(),
    };
    Err(usage(format!("there is no file or Python module `{place}` in the project or its environment"), hint))
}

fn by_path(layout: &Layout, place: &str, path: &Path) -> Result<(Option<Module>, Vec<Module>), LangError> {
    let Some(relative) = path.strip_prefix(&layout.root).ok().and_then(Path::to_str) else {
        return Err(usage(format!("`{place}` is outside the project"), "name its project with `-C DIR`"));
    };
    if relative.is_empty() {
        return Ok((None, by_default(&layout.modules, &layout.files).cloned().collect()));
    }
    if path.is_dir() {
        let offered = |module: &&Module| below(&module.path, relative).is_some_and(|rest| is_offered(module, rest));
        return Ok((None, layout.modules.iter().filter(offered).cloned().collect()));
    }
    match layout.modules.iter().find(|module| module.path == relative) {
        Some(module) if module.name.is_empty() => Err(usage(
            format!("`{place}` cannot be imported by name, so no test could import it"),
            "use only letters, digits and `_` in its path, or name its own folder with `-C DIR`",
        )),
        Some(module) => Ok((Some(module.clone()), Vec::new())),
        None => Err(usage(
            format!("`{place}` is not among the project's Python modules"),
            "name a `.py` file outside hidden folders, or an installed module by its name",
        )),
    }
}

fn add(chosen: &mut Vec<Selection>, module: &Module, symbol: Option<&str>) {
    select::add(chosen, &module.name, symbol.unwrap_or_default(), || size(module));
}

fn size(module: &Module) -> u64 {
    module.file.metadata().map_or(0, |metadata| metadata.len())
}
