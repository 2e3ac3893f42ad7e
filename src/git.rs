//! Reads the project's history through the `git` program. Nothing here writes to the index or the working tree.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::failure::{Exit, Failure, Result};

/// Lines of each file as it is now, by its path from the project.
pub type Changes = BTreeMap<String, Vec<RangeInclusive<u32>>>;

/// The repository that holds a project, which may be one of its folders.
pub struct Repository<'a> {
    project: &'a Path,
}

impl<'a> Repository<'a> {
    pub fn open(project: &'a Path) -> Result<Self> {
        let repository = Self { project };
        repository.ask(&["rev-parse", "--show-toplevel"])?.map_err(|said| {
            let failure = Failure::usage(format!("`{}` is not in a git repository", project.display()));
            failure.cause(said).hint("`--base` compares with a commit: run it in a clone of the project")
        })?;
        Ok(repository)
    }

    /// The id of the commit that a user's name stands for.
    pub fn commit(&self, revision: &str) -> Result<String> {
        let name = format!("{revision}^{{commit}}");
        if let Ok(id) = self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &name])? {
            return Ok(id.trim().to_owned());
        }
        let failure = Failure::usage(format!("there is no revision `{revision}` in this repository"));
        Err(if self.read(&["rev-parse", "--is-shallow-repository"])?.trim() == "true" {
            failure.cause("the clone is shallow").hint("`git fetch --unshallow` gets the rest of the history")
        } else {
            failure.hint("name a branch, a tag or a commit; `git fetch` gets those of a remote")
        })
    }

    /// What differs from a commit: committed, staged, unstaged and untracked work alike.
    pub fn changes(&self, commit: &str) -> Result<Changes> {
        // Unlike `diff`, this never refreshes the index.
        let options = "diff-index -p -U0 -M --relative --no-prefix --no-color --no-ext-diff --no-textconv";
        let mut changes = hunks(&self.read(&[&options.split(' ').collect::<Vec<_>>()[..], &[commit, "--"]].concat())?);
        let untracked = self.read(&["ls-files", "-z", "--others", "--exclude-standard"])?;
        changes.extend(untracked.split_terminator('\0').map(|path| (path.to_owned(), vec![1..=u32::MAX])));
        Ok(changes)
    }

    pub fn read(&self, arguments: &[&str]) -> Result<String> {
        self.ask(arguments)?.map_err(|said| failed(arguments[0], &said))
    }

    /// What git printed, or its complaint.
    fn ask(&self, arguments: &[&str]) -> Result<std::result::Result<String, String>> {
        let output = command(self.project).args(arguments).output().map_err(missing)?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr).trim().to_owned()) })
    }
}

/// Git, in a folder, with nothing to refresh and no monitor to start.
pub fn command(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "-c", "core.quotePath=false", "-c", "core.fsmonitor=false"]);
    command.current_dir(folder).stdin(Stdio::null());
    command
}

pub fn missing(error: std::io::Error) -> Failure {
    Failure::new(Exit::Broken, "cannot run `git`").cause(error).hint("`--base` needs git on PATH")
}

pub fn failed(subcommand: &str, said: &str) -> Failure {
    let failure = Failure::new(Exit::Broken, format!("`git {subcommand}` failed"));
    failure.cause(said).hint("`git status` may say what is wrong with the repository")
}

fn hunks(patch: &str) -> Changes {
    let (mut changes, mut path, mut in_header) = (Changes::new(), String::new(), false);
    for line in patch.lines() {
        if line.starts_with("diff --git ") {
            in_header = true;
        } else if let Some(name) = line.strip_prefix("+++ ").filter(|_| in_header) {
            // Git ends a name that holds a space with a tab, and quotes one that holds a quote.
            let name = name.trim_end_matches('\t');
            path = serde_json::from_str(name).unwrap_or_else(|_| name.to_owned());
        } else if let Some(lines) = line.strip_prefix("@@ ").and_then(new_lines) {
            in_header = false;
            changes.entry(path.clone()).or_default().push(lines);
        }
    }
    changes.remove("/dev/null");
    changes
}

/// Lines that were only removed count as a change to the line before them.
fn new_lines(header: &str) -> Option<RangeInclusive<u32>> {
    let new = header.split(' ').nth(1)?.strip_prefix('+')?;
    let (first, count) = new.split_once(',').unwrap_or((new, "1"));
    let (first, count): (u32, u32) = (first.parse().ok()?, count.parse().ok()?);
    Some(first..=first + count.saturating_sub(1))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_line_of_content_is_never_taken_for_a_header() {
        let patch = "diff --git a b a b\n--- a b\t\n+++ a b\t\n@@ -1,0 +2,2 @@\n+++ other\n+x\n@@ -9 +10,0 @@ f\n-y\n\
                     diff --git gone gone\n--- gone\n+++ /dev/null\n@@ -1 +0,0 @@\n-z\n";
        assert_eq!(super::hunks(patch), [("a b".to_owned(), vec![2..=3, 10..=10])].into());
    }
}
