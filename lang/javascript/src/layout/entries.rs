//! A package that names its entry points has said what its interface is. The rest is internal.

use std::collections::BTreeSet;

use globset::Glob;

use super::Layout;
use super::kinds::{self, EXTENSIONS};

#[rustfmt::skip]
const OUTPUT: &[&str] = &["dist", "build", "out", "lib", "esm", "cjs", "es", "commonjs", "module", "types", "src"];

#[derive(Default)]
pub struct Interface {
    /// Paths in the package.
    pub entries: Vec<String>,
    /// With the files whose exports those pass on.
    pub offered: BTreeSet<String>,
}

/// The files that one named in a package.json may be, or be built from, the likeliest first.
pub fn sources_of(named: &str) -> Vec<String> {
    let stem = kinds::stem(named.trim_start_matches("./")).trim_end_matches(".d").trim_end_matches('/');
    let inner: Vec<_> = stem.split('/').skip_while(|part| OUTPUT.contains(part)).collect();
    let inner = inner.join("/");
    let places = [stem.to_owned(), format!("src/{inner}"), format!("source/{inner}"), format!("lib/{inner}"), inner];
    let stems = places.iter().flat_map(|it| [it.clone(), format!("{}/index", it.trim_end_matches('/'))]);
    let files = stems.flat_map(|stem| EXTENSIONS.map(|it| format!("{}{it}", stem.trim_start_matches('/'))));
    [named.trim_start_matches("./").to_owned()].into_iter().chain(files).collect()
}

impl Layout {
    /// The modules that the package's `exports` or `main` stand for.
    pub fn entry_points(&self) -> Vec<String> {
        self.interface().entries.iter().map(|path| self.module_of(path)).collect()
    }

    /// Whether the package has entry points, and none is this module or passes its exports on.
    pub fn is_internal(&self, module: &str) -> bool {
        let Some(path) = self.own_path(module) else { return false };
        let offered = &self.interface().offered;
        !offered.is_empty() && !offered.contains(path) && !kinds::is_props(path)
    }

    pub(super) fn interface(&self) -> &Interface {
        self.interface.get_or_init(|| {
            let sources = self.sources();
            let matching = |file: String| -> Vec<&String> {
                let glob = file.contains('*').then(|| Glob::new(&file).ok()).flatten().map(|it| it.compile_matcher());
                sources
                    .iter()
                    .filter(|it| **it == file || glob.as_ref().is_some_and(|glob| glob.is_match(it)))
                    .collect()
            };
            let mut interface = Interface::default();
            for named in self.manifest.entries().into_iter().flat_map(|(_, files)| files) {
                for path in sources_of(named).into_iter().map(matching).find(|it| !it.is_empty()).unwrap_or_default() {
                    if interface.offered.insert(path.clone()) {
                        interface.entries.push(path.clone());
                    }
                }
            }
            let mut pending = interface.entries.clone();
            while let Some(path) = pending.pop() {
                let file = self.snapshot.root().join(path);
                for (specifier, by) in &self.imports(&file).passed_on {
                    let home = self.resolve(&file, specifier, *by).ok().flatten().and_then(|it| self.inner_path(&it));
                    pending.extend(home.filter(|home| interface.offered.insert(home.clone())));
                }
            }
            interface
        })
    }
}
