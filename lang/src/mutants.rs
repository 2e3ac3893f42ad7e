//! How mutants are named, and how many of those that act on import are offered.

use std::collections::HashMap;

use ecg_evidence::Mutant;

/// The function that stands for the code which an import runs.
pub const IMPORT: &str = "<module>";
/// Each costs an import, and one table could give thousands.
pub const MOST_IN_STATEMENT: usize = 4;
pub const MOST_IN_FILE: usize = 48;

/// Gives ids that outlast edits elsewhere, and tells equal mutants of one function apart by their order.
#[derive(Default)]
pub struct MutantIds(HashMap<String, u32>);

impl MutantIds {
    pub fn identify(&mut self, mutant: Mutant) -> Mutant {
        let key = format!("{}\0{}\0{}\0{}", mutant.location.path, mutant.function, mutant.before, mutant.after);
        let repeat = self.0.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        Mutant { id: blake3::hash(format!("{key}\0{repeat}").as_bytes()).to_hex()[..8].to_owned(), ..mutant }
    }
}

/// Keeps `most` of the items from `start` on, evenly spread.
pub fn thin<T>(items: &mut Vec<T>, start: usize, most: usize) {
    let tail = items.split_off(start);
    let stride = tail.len().div_ceil(most).max(1);
    items.extend(tail.into_iter().step_by(stride));
}
