//! Files that are no source, but that the source may read.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::Lab;

/// Whether a file differs whose name, or whose folder's name, stands in quotes in the source beside `module`.
pub fn differs(labs: [&Lab; 2], module: &str) -> bool {
    let snapshots = labs.map(|lab| &lab.sandbox.policy().snapshot);
    let project = labs[super::NEW].language.project();
    let sources = project.files(module);
    let text: String = sources.iter().filter_map(|it| project.source(&it.path)).collect();
    let is_quoted = |name: &str| {
        let ends = text.match_indices(name).map(|(at, _)| (&text[..at], &text[at + name.len()..]));
        ends.into_iter()
            .any(|(before, after)| before.ends_with(['"', '\'', '/']) && after.starts_with(['"', '\'', '/']))
    };
    let is_read = |file: &Path| {
        let names = file.iter().rev().take(2).filter_map(|it| it.to_str());
        // Code of any kind is compared as code, or is a test.
        sources.iter().all(|it| Path::new(&it.path).extension() != file.extension()) && names.into_iter().any(is_quoted)
    };
    let files: BTreeSet<_> = snapshots.iter().flat_map(|it| it.files()).collect();
    files.into_iter().any(|file| {
        let [old, new] = snapshots.map(|it| fs::read(it.root().join(file)).ok());
        old != new && is_read(file)
    })
}
