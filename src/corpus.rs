//! Reads the recorded calls that `--corpus` names.

use std::fs;
use std::path::Path;

use ecg_converge::RecordedCall;

use crate::failure::{Failure, Result};

const MOST_MIB: u64 = 256;
const FORMAT: &str =
    r#"each line of a .jsonl file is one call: {"target": "shop.cart:total", "args": [], "kwargs": {}}"#;

/// The calls in the folder's files, in the order of their names.
pub fn read(folder: &Path) -> Result<Vec<RecordedCall>> {
    let unreadable = |path: &Path, error: std::io::Error| {
        Failure::usage(format!("cannot read the corpus at {}", path.display())).cause(error).hint(FORMAT)
    };
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<std::path::PathBuf> = entries.map_err(|error| unreadable(folder, error))?;
    files.retain(|file| file.extension().is_some_and(|end| end == "jsonl" || end == "ndjson"));
    files.sort();
    let mut calls = Vec::new();
    for file in files {
        let text = ecg_lang::text::read(&file, MOST_MIB).map_err(|error| unreadable(&file, error))?;
        let lines = text.lines().zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
            let bad = |why| Failure::usage(format!("{}:{number} is not a recorded call", file.display())).cause(why);
            calls.push(call(line).map_err(|why| bad(why).hint(FORMAT))?);
        }
    }
    if calls.is_empty() {
        return Err(Failure::usage(format!("there is no recorded call in {}", folder.display())).hint(FORMAT));
    }
    Ok(calls)
}

/// The reason never quotes the line, which may hold a secret.
fn call(line: &str) -> std::result::Result<RecordedCall, String> {
    let json: serde_json::Value = serde_json::from_str(line).map_err(|error| {
        let is_deep = error.to_string().starts_with("recursion limit");
        let why = if is_deep { "it nests over the limit of 127 levels" } else { "it is not JSON" };
        format!("{why}, at column {}", error.column())
    })?;
    if !json["target"].as_str().is_some_and(|target| target.contains(':')) {
        return Err("it needs a `target` of the form module:symbol".to_owned());
    }
    serde_json::from_value(json).map_err(|_| "`args` must be a list, and `kwargs` an object".to_owned())
}
