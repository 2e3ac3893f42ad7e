//! What every language does on its way from the command line's targets to modules.

use std::path::Path;

use ecg_evidence::Selection;
use globset::GlobSet;

/// Chooses one symbol of a module, or with an empty `symbol` all of it, which then stays whole. `size` is asked only
/// for a module that is new.
pub fn add(chosen: &mut Vec<Selection>, module: &str, symbol: &str, size: impl FnOnce() -> u64) {
    let symbols = Vec::from_iter((!symbol.is_empty()).then(|| symbol.to_owned()));
    match chosen.iter_mut().find(|selection| selection.module == module) {
        Some(selection) if symbols.is_empty() => selection.symbols.clear(),
        Some(selection) if selection.symbols.is_empty() => {}
        Some(selection) => selection.symbols.extend(symbols),
        None => chosen.push(Selection { symbols, size: size(), ..Selection::module(module) }),
    }
}

/// Whether a file, or a folder that holds it, is excluded.
pub fn is_excluded(path: &str, excluded: &GlobSet) -> bool {
    Path::new(path).ancestors().any(|it| excluded.is_match(it))
}
