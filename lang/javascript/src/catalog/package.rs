//! What a package's own files say of its interface and its types.

use std::path::Path;

use serde_json::Value as Json;

use super::types::{Place, Types};
use crate::Layout;

#[derive(Default)]
pub struct Package {
    /// The modules that `exports` or `main` lead to.
    pub entries: Vec<String>,
    /// Whether it is published, and `entries` are all that it offers.
    is_closed: bool,
    /// Whether its compiler tells null from other types.
    pub is_strict: bool,
}

fn texts<'j>(json: &'j Json, found: &mut Vec<&'j str>) {
    match json {
        Json::String(text) => found.push(text),
        Json::Array(items) => items.iter().for_each(|it| texts(it, found)),
        Json::Object(fields) => fields.values().for_each(|it| texts(it, found)),
        _ => {}
    }
}

/// What a source file and the file that is built from it share: `cart/index` of `dist/esm/cart/index.js`.
fn stem(path: &Path) -> String {
    const FOLDERS: [&str; 9] = [".", "src", "source", "lib", "dist", "build", "out", "esm", "cjs"];
    let path = path.with_extension("");
    let parts = path.iter().map(|it| it.to_string_lossy()).skip_while(|it| FOLDERS.contains(&it.as_ref()));
    parts.collect::<Vec<_>>().join("/")
}

impl Package {
    pub fn of(layout: &Layout, module: &str) -> Self {
        let Some(entry) = layout.entry(module) else { return Self::default() };
        let read = |folder: &Path, name: &str| std::fs::read_to_string(folder.join(name)).ok();
        let manifest = |folder: &Path| serde_json::from_str::<Json>(&read(folder, "package.json")?).ok();
        let Some((folder, manifest)) = entry.file.ancestors().skip(1).find_map(|it| Some((it, manifest(it)?))) else {
            return Self::default();
        };
        let mut paths = Vec::new();
        texts(manifest.get("exports").or(manifest.get("main")).unwrap_or(&Json::Null), &mut paths);
        paths.retain(|it| !it.ends_with(".json") && !it.contains(".d."));
        let own = layout.own_files(module);
        let module_at = |path: &&str| {
            let wanted = stem(Path::new(path));
            let source = own.iter().find(|it| it.file.strip_prefix(folder).is_ok_and(|it| stem(it) == wanted))?;
            layout.module_at(&source.file, module)
        };
        let entries: Vec<_> = paths.iter().filter_map(module_at).collect();
        let is_published =
            manifest["private"] != true && ["exports", "files", "types"].iter().any(|it| manifest.get(it).is_some());
        let is_installed = folder.iter().any(|it| it == "node_modules");
        let settings = read(folder, "tsconfig.json").unwrap_or_default().replace(char::is_whitespace, "");
        let is_strict = ["\"strict\":true", "\"strictNullChecks\":true"].iter().any(|it| settings.contains(it))
            && !settings.contains("\"strictNullChecks\":false");
        Self { is_closed: is_published && !is_installed && entries.len() == paths.len(), entries, is_strict }
    }

    /// The names that its entries pass on, if `module` is behind them and they can all be read off.
    pub fn offered(&self, layout: &Layout, types: &Types, module: &str) -> Option<Vec<String>> {
        if !self.is_closed || self.entries.is_empty() || self.entries.iter().any(|it| it == module) {
            return None;
        }
        let mut names = Vec::new();
        for entry in &self.entries {
            let exports = types.exports(&Place::module(&layout.entry(entry)?.file));
            if exports.is_empty() || exports.iter().any(|it| it.name.starts_with('<')) {
                return None;
            }
            names.extend(exports.into_iter().map(|it| it.name));
        }
        Some(names)
    }
}
