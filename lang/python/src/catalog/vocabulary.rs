//! How often each test file holds each word, so that a large suite is read once and not for every module.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use ecg_lang::inputs::word_hash;

/// A module's name, and its file.
type Named = (String, PathBuf);

/// By file: the hashes of its words in order, each with its count.
#[derive(Default)]
pub struct Vocabulary(Mutex<HashMap<PathBuf, Vec<(u64, u32)>>>);

impl Vocabulary {
    /// Each file, after how often it holds any of the names. `read` gives the hashes of a file's words.
    pub fn counts(&self, files: Vec<Named>, names: &[&str], read: impl Fn(&Path) -> Vec<u64>) -> Vec<(u32, Named)> {
        let names: Vec<u64> = names.iter().map(|name| word_hash(name)).collect();
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let count = |named: Named| {
            let words = known.entry(named.1.clone()).or_insert_with(|| {
                let mut words = read(&named.1);
                words.sort_unstable();
                words.chunk_by(u64::eq).map(|same| (same[0], same.len() as u32)).collect()
            });
            let found = names.iter().filter_map(|name| words.binary_search_by_key(name, |it| it.0).ok());
            (found.map(|at| words[at].1).sum(), named)
        };
        files.into_iter().map(count).collect()
    }
}
