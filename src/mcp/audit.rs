//! `.ecg/agents/audit.jsonl`: a line when a call starts, and another when it ends.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::failure::{Exit, Failure, Result};

pub struct Audit(PathBuf);

impl Audit {
    pub fn within(folder: &Path) -> Self {
        Self(folder.join("audit.jsonl"))
    }

    pub fn record(&self, mut entry: Value) -> Result<()> {
        entry["version"] = json!(1);
        entry["at"] = json!(humantime::format_rfc3339_millis(SystemTime::now()).to_string());
        entry["process"] = json!(std::process::id());
        let append = || {
            let mut file = File::options().create(true).append(true).open(&self.0)?;
            file.lock()?;
            file.write_all(format!("{entry}\n").as_bytes())
        };
        append().map_err(|error| {
            let hint =
                "no tool runs unrecorded: check `.ecg/agents/` and the room on its disk, then start the server again";
            Failure::new(Exit::Broken, "cannot write the audit log").cause(error).hint(hint)
        })
    }
}
