//! What tells pytest which tests to run, and how.

use std::collections::BTreeSet;

use super::spelling::digest;
use crate::Layout;
use ecg_lang::Project;

/// A digest of every conftest.py and of pytest's own settings, with `overlay` in the place of files.
pub fn settings(layout: &Layout, overlay: &[(String, String)]) -> String {
    let files = layout.snapshot().files().iter().map(|path| path.to_string_lossy().into_owned());
    let mut all = String::new();
    for path in files.chain(overlay.iter().map(|(path, _)| path.clone())).collect::<BTreeSet<_>>() {
        let is_shared = match path.rsplit('/').next().unwrap_or_default().trim_start_matches('.') {
            "conftest.py" | "pytest.ini" | "pytest.toml" => false,
            "pyproject.toml" | "tox.ini" | "setup.cfg" => true,
            _ => continue,
        };
        let text = overlay.iter().find(|(it, _)| *it == path).map(|(_, text)| text.clone());
        let text = text.or_else(|| layout.source(&path)).unwrap_or_default();
        all += &path;
        let mut is_ours = !is_shared;
        for line in text.lines() {
            if is_shared && line.starts_with('[') {
                is_ours = line.contains("pytest") || line.trim_end() == "[tool]";
            }
            if is_ours {
                all.extend([line, "\n"]);
            }
        }
    }
    digest(&all, 16)
}
