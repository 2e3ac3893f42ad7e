//! The GitHub workflow that `init --ci` writes.

use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};

const FILE: &str = ".github/workflows/ecg.yml";

/// Its path from the project, which may be a folder of its repository, and its text.
pub fn draft(project: &Path) -> Result<(PathBuf, String)> {
    let prefix = super::prefix(project);
    // YAML, expressions and the patterns of actions would each need their own escapes.
    if !prefix.chars().all(|letter| letter.is_alphanumeric() || "/-_. ".contains(letter)) {
        let hint = "run `ecg init --ci` at the top of the repository, then set the workflow's `working-directory`";
        return Err(Failure::usage(format!("a workflow cannot name the folder `{prefix}` plainly")).hint(hint));
    }
    let depth = prefix.matches('/').count();
    let top = project.ancestors().nth(depth).unwrap_or(project);
    let set_up = include_str!("set_up.yml").to_owned() + &crate::parts::workflow_steps(project, top)?;
    let text = include_str!("workflow.yml")
        .replace("@SET_UP@\n", &set_up)
        .replace("@RUST@", env!("CARGO_PKG_RUST_VERSION"))
        .replace("@FOLDER@", prefix.strip_suffix('/').unwrap_or("."))
        .replace("@PREFIX@", &prefix);
    Ok((Path::new(&"../".repeat(depth)).join(FILE), text))
}
