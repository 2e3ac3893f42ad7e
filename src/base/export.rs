//! Writes a commit's files into a folder. They come straight from git's objects, so no hook or filter runs.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use crate::failure::{Exit, Failure, Result};
use crate::git;

/// How the stored form begins of a file that only a filter can turn into its content.
const FILTERED: [&[u8]; 2] = [b"version https://git-lfs", b"\0GITCRYPT"];
const MOST_NAMED: usize = 3;

struct Export<'a> {
    project: &'a Path,
    revision: &'a str,
    /// The files that the sandbox holds of the project as it is now. Sorted.
    present: &'a [PathBuf],
    into: &'a Path,
    /// Each link and what it points to. They are made last, so that nothing is written through one.
    links: Vec<(PathBuf, PathBuf)>,
    ignored: Vec<PathBuf>,
    filtered: Vec<PathBuf>,
    notes: Vec<String>,
}

struct Entry {
    mode: String,
    id: String,
    /// From the project.
    path: PathBuf,
}

/// Returns what the user should know of the copy.
pub fn export(project: &Path, commit: &str, revision: &str, present: &[PathBuf], into: &Path) -> Result<Vec<String>> {
    let (links, ignored, filtered, notes) = Default::default();
    let mut export = Export { project, revision, present, into, links, ignored, filtered, notes };
    if export.tree(Path::new(""), commit)? == 0 {
        let failure = Failure::usage(format!("`{revision}` has no files in `{}`", project.display()));
        return Err(
            failure.hint("name a revision that has this folder, or give `-C` a folder that holds both its names")
        );
    }
    export.finish().map_err(unwritable)
}

impl Export<'_> {
    /// `within` is the project or one of its submodules. Returns how many entries the commit has there.
    fn tree(&mut self, within: &Path, commit: &str) -> Result<usize> {
        let entries: Vec<Entry> = (self.list(within, &["ls-tree", "-r", "-z", commit])?.iter())
            .filter_map(|line| {
                let (facts, path) = line.split_at(line.iter().position(|&byte| byte == b'\t')?);
                let [mode, _, id] = str::from_utf8(facts).ok()?.split(' ').collect::<Vec<_>>()[..] else { return None };
                Some(Entry {
                    mode: mode.to_owned(),
                    id: id.to_owned(),
                    path: within.join(OsStr::from_bytes(&path[1..])),
                })
            })
            .filter(|entry| entry.path.components().all(|part| matches!(part, Component::Normal(_))))
            .collect();
        let count = entries.len();
        let (submodules, files): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.mode == "160000");
        self.files(within, &files)?;
        submodules.iter().try_for_each(|submodule| self.submodule(submodule))?;
        let ignored =
            self.list(within, &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])?;
        for ignored in ignored.iter().map(|path| within.join(OsStr::from_bytes(path))) {
            let from = &self.present[self.present.partition_point(|path| *path < ignored)..];
            self.ignored.extend(from.iter().take_while(|path| path.starts_with(&ignored)).cloned());
        }
        Ok(count)
    }

    fn submodule(&mut self, Entry { id, path, .. }: &Entry) -> Result<()> {
        let name = path.display();
        fs::create_dir_all(self.into.join(path)).map_err(unwritable)?;
        if !self.project.join(path).join(".git").exists() {
            let advice = "`git submodule update --init` gets it";
            self.notes.push(format!("the submodule {name} is not checked out, so the base lacks it: {advice}"));
            return Ok(());
        }
        if self.list(path, &["cat-file", "-e", id]).is_err() {
            let message = format!("the submodule `{name}` lacks the commit that `{}` uses", self.revision);
            return Err(Failure::usage(message).hint(format!("run `git fetch origin {id}` in `{name}`")));
        }
        self.tree(path, id).map(drop)
    }

    fn files(&mut self, within: &Path, entries: &[Entry]) -> Result<()> {
        let mut command = self.git(within);
        command.args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().map_err(git::missing)?;
        let (mut asking, answers) = child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let written = std::thread::scope(|scope| {
            scope.spawn(move || entries.iter().try_for_each(|entry| writeln!(asking, "{}", entry.id)));
            let mut answers = BufReader::new(answers);
            entries.iter().try_for_each(|entry| self.file(entry, &mut answers))
        });
        let _ = child.wait();
        written
    }

    fn file(&mut self, entry: &Entry, answers: &mut impl BufRead) -> Result<()> {
        let mut header = String::new();
        let size = answers.read_line(&mut header).ok().and_then(|_| header.split(' ').nth(2)?.trim().parse().ok());
        let size: u64 = size.ok_or_else(|| {
            let message = format!("git does not have `{}` as it is in `{}`", entry.path.display(), self.revision);
            Failure::usage(message).hint("the clone may be partial: `git fetch --refetch --no-filter` completes it")
        })?;
        let mut write = || {
            let (mut content, mut start) = (answers.by_ref().take(size), Vec::new());
            content.by_ref().take(4096).read_to_end(&mut start)?;
            let place = self.place(&entry.path)?;
            if entry.mode == "120000" {
                self.links.push((place, OsStr::from_bytes(&start).into()));
            } else if FILTERED.iter().any(|mark| start.starts_with(mark)) && self.present.contains(&entry.path) {
                self.filtered.push(entry.path.clone());
            } else {
                io::copy(&mut start.as_slice().chain(&mut content), &mut File::create(place)?)?;
            }
            io::copy(&mut content, &mut io::sink())?;
            answers.read_exact(&mut [0])
        };
        write().map_err(unwritable)
    }

    fn finish(mut self) -> io::Result<Vec<String>> {
        let supplies = [("git ignores", &self.ignored), ("git keeps behind a filter", &self.filtered)];
        for (why, paths) in supplies {
            let mut supplied = Vec::new();
            for path in paths.iter().filter(|path| !self.into.join(path).exists()) {
                // The base may have a file where this needs a folder.
                if self.place(path).and_then(|place| fs::copy(self.project.join(path), place)).is_ok() {
                    supplied.push(path.display().to_string());
                }
            }
            let more = supplied.len().saturating_sub(MOST_NAMED);
            supplied.truncate(MOST_NAMED);
            supplied.extend((more > 0).then(|| format!("and {more} more")));
            if !supplied.is_empty() {
                self.notes.push(format!("the base gets today's copy of what {why}: {}", supplied.join(", ")));
            }
        }
        for (place, target) in self.links.iter().filter(|(place, _)| place.symlink_metadata().is_err()) {
            let inside = target.strip_prefix(self.project).map(|inside| self.into.join(inside));
            std::os::unix::fs::symlink(inside.as_ref().unwrap_or(target), place)?;
        }
        Ok(self.notes)
    }

    fn place(&self, path: &Path) -> io::Result<PathBuf> {
        let place = self.into.join(path);
        fs::create_dir_all(place.parent().unwrap_or(self.into))?;
        Ok(place)
    }

    fn git(&self, within: &Path) -> Command {
        let mut command = git::command(&self.project.join(within));
        if !within.as_os_str().is_empty() {
            // In a hook, these name the outer repository.
            command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
        }
        command
    }

    fn list(&self, within: &Path, arguments: &[&str]) -> Result<Vec<Vec<u8>>> {
        let output = self.git(within).args(arguments).output().map_err(git::missing)?;
        if !output.status.success() {
            return Err(git::failed(arguments[0], String::from_utf8_lossy(&output.stderr).trim()));
        }
        Ok(output.stdout.split(|&byte| byte == 0).filter(|line| !line.is_empty()).map(Vec::from).collect())
    }
}

fn unwritable(error: io::Error) -> Failure {
    let hint = "free some space in the temporary folder, or set TMPDIR to another";
    Failure::new(Exit::Broken, "cannot write a copy of the base").cause(error).hint(hint)
}
