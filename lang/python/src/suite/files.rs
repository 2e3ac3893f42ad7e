//! The files of one suite: which are under test, and the text that the worker compiles for each.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::sync::Arc;

use super::assertions;
use crate::Layout;
use crate::source::Source;
use ecg_lang::{Build, SuitePlan};

/// The worker names a file of the project by its relative path, and an installed one by its absolute path.
pub struct Files {
    pub targets: BTreeMap<String, Target>,
    pub overlay: HashMap<String, String>,
    /// Every file that the worker asks about.
    pub own: Vec<String>,
    /// Tells this suite's compiled code from that of others.
    pub build: String,
    instrumented: bool,
}

pub struct Target {
    pub source: Arc<Source>,
    /// With none, all of the file.
    pub symbols: Vec<String>,
}

/// As the interpreter would decode it.
pub fn decoded(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

impl Files {
    pub fn new(layout: &Layout, plan: &SuitePlan) -> Self {
        let instrumented = plan.build == Build::Instrumented;
        let overlay: HashMap<_, _> =
            plan.overlay.iter().map(|(path, text)| (layout.suite_name(path), decoded(text))).collect();
        let mut targets = BTreeMap::new();
        for (path, symbols) in layout.files_of(&plan.targets).into_iter().filter(|_| instrumented) {
            let name = layout.suite_name(&path);
            let on_disk = || fs::read_to_string(layout.snapshot().root().join(&name)).ok().map(|text| decoded(&text));
            if let Some(text) = overlay.get(&name).cloned().or_else(on_disk) {
                let source = Arc::new(Source::parse(&path, text, targets.len() as u32));
                targets.insert(name, Target { source, symbols });
            }
        }
        let mut own: Vec<String> = layout.code_files().map(str::to_owned).collect();
        own.extend(targets.keys().chain(overlay.keys()).cloned());
        let digest = blake3::hash(format!("{instrumented} {:?} {:?}", targets.keys(), plan.overlay).as_bytes());
        Self { targets, overlay, own, build: digest.to_hex()[..16].to_owned(), instrumented }
    }

    pub fn to_compile(&self, name: &str, text: String) -> String {
        if let Some(target) = self.targets.get(name) {
            return target.source.probed().text.clone();
        }
        let text = self.overlay.get(name).map_or(text, |text| format!("{text}\n"));
        if self.instrumented { assertions::marked(&Source::parse(name, text, 0)) } else { text }
    }
}
