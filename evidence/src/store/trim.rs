//! Keeps the corpus and the caches within their limits. All of it only saves time, so a failure to remove is no error.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};

use super::{FOLDER, Store, corpus_path};

/// For the corpus, and again for the cached texts.
const MOST_BYTES: u64 = 256 << 20;
const MOST_ENVIRONMENTS: usize = 12;

impl Store {
    /// Drops the corpus of every other module.
    pub fn keep_corpus_of<'m>(&self, modules: impl Iterator<Item = &'m str>) {
        let kept: HashSet<PathBuf> = modules.map(|module| self.project.join(corpus_path(module))).collect();
        let all = newest_first(&self.project.join(FOLDER).join("corpus"));
        all.iter().filter(|(path, _)| !kept.contains(path)).for_each(|(path, _)| _ = fs::remove_file(path));
    }

    /// Drops what was written longest ago.
    pub fn trim(&self) {
        let folder = self.project.join(FOLDER);
        for name in ["corpus", "cache"] {
            trim_files(&folder.join(name), MOST_BYTES);
        }
        let environments = newest_first(&folder.join("cache/environments"));
        environments.iter().skip(MOST_ENVIRONMENTS).for_each(|(path, _)| _ = fs::remove_dir_all(path));
    }
}

/// Without drafts, which another process may be writing.
fn newest_first(folder: &Path) -> Vec<(PathBuf, Metadata)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let entries = entries.filter(|it| !it.file_name().to_string_lossy().starts_with('.'));
    let mut all: Vec<_> = entries.filter_map(|it| Some((it.path(), it.metadata().ok()?))).collect();
    all.sort_by_key(|(_, metadata)| Reverse(metadata.modified().ok()));
    all
}

fn trim_files(folder: &Path, most: u64) {
    let mut total = 0;
    for (path, metadata) in newest_first(folder).iter().filter(|(_, metadata)| metadata.is_file()) {
        total += metadata.len();
        if total > most {
            _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn the_oldest_files_go_first() {
        let folder = tempfile::tempdir().unwrap();
        for (name, age) in [("old", 300), ("new", 100), ("middle", 200)] {
            let file = fs::File::create(folder.path().join(name)).unwrap();
            file.set_len(10).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
        }
        trim_files(folder.path(), 25);
        assert_eq!(["old", "middle", "new"].map(|name| folder.path().join(name).exists()), [false, true, true]);
    }
}
