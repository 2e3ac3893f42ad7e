//! The mutants of a pin package, each with its fate and its diff.

use ecg_evidence::{Document, Fate, Mutant, Pins};

use super::document;
use super::markdown::printable;

fn entry(mutant: &Mutant, fate: Fate) -> String {
    let Mutant { id, location, function, .. } = mutant;
    let diff: String = mutant.diff().lines().map(|line| format!("  {}\n", printable(line))).collect();
    format!("{}\n{diff}", printable(&format!("{id}  {}:{} in {function}: {fate}", location.path, location.line)))
}

/// What counts against a pin is an edit that it lets through.
pub fn documents(pins: &Pins) -> [Document; 2] {
    let page = |path, entries: Vec<String>| {
        let text = match pins.mutants {
            _ if !entries.is_empty() => entries.join("\n"),
            Some(tally) => format!("Mutants killed: {} of {}.\n", tally.hit, tally.total),
            None => "Mutants were not measured.\n".to_owned(),
        };
        document(path, text)
    };
    let survivor = |it: &Mutant| entry(it, pins.fates.get(&it.id).copied().unwrap_or(Fate::Survived));
    [
        page("counterexamples/survivors.txt", pins.survivors.iter().map(survivor).collect()),
        page("traces/killed.txt", pins.killed.iter().map(|it| entry(it, Fate::Killed)).collect()),
    ]
}
