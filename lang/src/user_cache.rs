//! The cache that all of a user's projects share.

use std::fs;
use std::path::PathBuf;

pub fn folder() -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    named.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|it| it.join("ecg"))
}

/// Returns the bytes freed.
pub fn clear() -> u64 {
    let Some(folder) = folder() else { return 0 };
    let entries = ignore::WalkBuilder::new(&folder).standard_filters(false).build().flatten();
    let size = entries.filter_map(|it| it.metadata().ok()).filter(fs::Metadata::is_file).map(|it| it.len()).sum();
    fs::remove_dir_all(folder).map_or(0, |()| size)
}
