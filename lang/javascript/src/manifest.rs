//! A package.json.

use std::fs;
use std::path::Path;

use serde_json::Value;

pub const FILE: &str = "package.json";
const NEEDS: [&str; 4] = ["dependencies", "devDependencies", "peerDependencies", "optionalDependencies"];

/// One that is missing or malformed says nothing.
#[derive(Clone, Debug, Default)]
pub struct Manifest(pub Value);

impl Manifest {
    pub fn of(folder: &Path) -> Self {
        let text = fs::read_to_string(folder.join(FILE)).unwrap_or_default();
        Self(serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default())
    }

    /// By a JSON pointer.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str()
    }

    pub fn name(&self) -> Option<&str> {
        self.text("/name")
    }

    pub fn is_module(&self) -> bool {
        self.text("/type") == Some("module")
    }

    /// Not one that only sets the `type` of its folder.
    pub fn is_package(&self) -> bool {
        NEEDS.iter().chain(&["name", "scripts", "workspaces"]).any(|key| self.0.get(key).is_some())
    }

    /// Each dependency of any kind, with the range that it asks for.
    pub fn needs(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = NEEDS.iter().filter_map(|key| self.0.get(key)?.as_object()).flatten();
        all.map(|(name, range)| (name.as_str(), range.as_str().unwrap_or_default()))
    }

    pub fn depends_on(&self, package: &str) -> bool {
        self.needs().any(|(name, _)| name == package)
    }

    /// What can be imported from it: each subpath, as in `exports`, with the files that it may mean.
    pub fn entries(&self) -> Vec<(&str, Vec<&str>)> {
        match &self.0["exports"] {
            Value::Object(map) if map.keys().any(|key| key.starts_with('.')) => {
                map.iter().map(|(subpath, files)| (subpath.as_str(), leaves(files))).collect()
            }
            Value::Null => {
                vec![(".", ["/source", "/main", "/module"].iter().filter_map(|key| self.text(key)).collect())]
            }
            files => vec![(".", leaves(files))],
        }
    }
}

fn leaves(value: &Value) -> Vec<&str> {
    match value {
        Value::String(file) => vec![file],
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(map) => map.values().flat_map(leaves).collect(),
        _ => Vec::new(),
    }
}

/// A bare specifier's package, and what follows it without the slash.
pub fn split(specifier: &str) -> (&str, &str) {
    let end = specifier.match_indices('/').nth(usize::from(specifier.starts_with('@')));
    end.map_or((specifier, ""), |(at, _)| (&specifier[..at], &specifier[at + 1..]))
}
