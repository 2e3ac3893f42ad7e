//! A private copy of the project, without its history, secrets and caches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::SandboxError;
use crate::folder::RunFolder;
use crate::policy::MIB;

/// Larger files are left out, unless they are native code.
const FILE_LIMIT: u64 = 16 * MIB;
/// Past this, the heaviest folders lose their largest files.
const TOTAL_LIMIT: u64 = 512 * MIB;
/// Creating a file costs about as much as copying this many bytes.
const LEAST_WEIGHT: u64 = 16 * 1024;

#[rustfmt::skip]
const HIDDEN_NAMES: &[&str] = &[
    ".git", ".hg", ".svn", ".bzr", ".jj", "_darcs", ".ecg",
    "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".cache",
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".terraform", ".direnv", ".secrets",
    ".envrc", ".flaskenv", ".netrc", "_netrc", ".pypirc", ".npmrc", ".yarnrc.yml", ".pgpass", ".htpasswd",
    ".git-credentials", ".vault-token", ".s3cfg", ".boto",
];
const KEY_STEMS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const KEY_EXTENSIONS: &[&str] = &["env", "key", "p12", "pfx", "jks", "keystore", "ppk", "kdbx", "tfstate", "tfvars"];
const SECRET_STEMS: &[&str] = &["credentials", "secrets", "client_secret", "service-account", "service_account"];
const SETTINGS_EXTENSIONS: &[&str] = &["", "json", "yaml", "yml", "toml", "ini", "cfg", "txt", "csv"];
const TEMPLATE_WORDS: &[&str] = &["example", "sample", "template", "dist"];
/// A folder that holds one of these is a cache or an environment.
const FOLDER_TAGS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];

/// Removed on drop, or by its janitor if ecg is killed.
#[derive(Debug)]
pub struct Snapshot {
    folder: RunFolder,
    project: PathBuf,
    root: PathBuf,
    files: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl Snapshot {
    /// Copies `project`, but for the folders in `leave_out` and what the sandbox always hides.
    pub fn take(project: &Path, leave_out: &[PathBuf]) -> Result<Snapshot, SandboxError> {
        let project = project.canonicalize().map_err(SandboxError::file("read the project", project))?;
        let folder = RunFolder::create()?;
        let root = folder.path().join("project");
        let mut leave_out: Vec<_> = leave_out.iter().filter_map(|path| path.canonicalize().ok()).collect();
        leave_out.push(folder.path().to_owned());
        let mut listing = Listing::of(&project, &leave_out)?;
        listing.trim(TOTAL_LIMIT);
        let (files, hidden) = listing.copy(&project, &root)?;
        Ok(Snapshot { folder, project, root, files, hidden })
    }

    /// Another version of `project`. `fill` writes it into an empty folder, and is given the files that a snapshot
    /// of the project itself holds, relative and sorted.
    pub fn stand_in<E: From<SandboxError>>(
        project: &Path,
        leave_out: &[PathBuf],
        fill: impl FnOnce(&Path, &[PathBuf]) -> Result<(), E>,
    ) -> Result<Snapshot, E> {
        let project = project.canonicalize().map_err(SandboxError::file("read the project", project))?;
        let folder = RunFolder::create()?;
        let (draft, root) = (folder.path().join("draft"), folder.path().join("project"));
        let mut leave_out: Vec<_> = leave_out.iter().filter_map(|path| path.canonicalize().ok()).collect();
        leave_out.push(folder.path().to_owned());
        let mut today = Listing::of(&project, &leave_out)?;
        today.trim(TOTAL_LIMIT);
        let mut present: Vec<_> = today.files.into_iter().map(|(path, _)| path).chain(today.links).collect();
        present.sort();
        fs::create_dir(&draft).map_err(SandboxError::file("create", &draft))?;
        fill(&draft, &present)?;
        let mut listing = Listing::of(&draft, &[])?;
        listing.trim(TOTAL_LIMIT);
        // What is hidden today is as much out of this version's reach.
        listing.hidden.extend(today.hidden.into_iter().filter(|path| !draft.join(path).exists()));
        let (files, hidden) = listing.copy(&draft, &root)?;
        crate::folder::remove(&draft);
        Ok(Snapshot { folder, project, root, files, hidden })
    }

    /// The same absolute path on the host and in the sandbox.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Relative and sorted.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Relative, sorted paths that exist in the project but were left out. A folder stands for all it holds.
    pub fn hidden(&self) -> &[PathBuf] {
        &self.hidden
    }

    /// The folder that this is a copy of.
    pub fn project(&self) -> &Path {
        &self.project
    }

    pub(crate) fn run_folder(&self) -> &Path {
        self.folder.path()
    }
}

/// The project's entries by their fate, as relative paths.
#[derive(Default)]
struct Listing {
    /// Each after its parent.
    folders: Vec<PathBuf>,
    /// With their weights.
    files: Vec<(PathBuf, u64)>,
    links: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
}

impl Listing {
    fn of(project: &Path, leave_out: &[PathBuf]) -> Result<Self, SandboxError> {
        let mut listing = Self::default();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            let entries = match fs::read_dir(project.join(&folder)) {
                Ok(entries) => entries,
                Err(error) if folder.as_os_str().is_empty() => {
                    return Err(SandboxError::file("read the project", project)(error));
                }
                Err(_) => {
                    listing.hidden.push(folder);
                    continue;
                }
            };
            for entry in entries.flatten() {
                let (path, relative) = (entry.path(), folder.join(entry.file_name()));
                let name = entry.file_name().to_string_lossy().to_lowercase();
                match entry.metadata() {
                    _ if HIDDEN_NAMES.contains(&name.as_str()) || leave_out.contains(&path) => {
                        listing.hidden.push(relative)
                    }
                    Ok(meta) if meta.is_dir() && !is_hidden_folder(&name, &path) => pending.push(relative),
                    Ok(meta) if meta.is_symlink() && !is_secret(&name) => listing.links.push(relative),
                    Ok(meta) if meta.is_file() && !is_hidden_file(&name, &path, meta.len()) => {
                        listing.files.push((relative, meta.len().max(LEAST_WEIGHT)))
                    }
                    _ => listing.hidden.push(relative),
                }
            }
            listing.folders.push(folder);
        }
        Ok(listing)
    }

    /// Keeps the files within `budget`. Data sits in heavy folders and source in light ones, so those go first.
    fn trim(&mut self, mut budget: u64) {
        let mut weights = BTreeMap::<_, u64>::new();
        for (path, weight) in &self.files {
            *weights.entry(path.parent().map(Path::to_owned)).or_default() += weight;
        }
        self.files
            .sort_by_cached_key(|(path, weight)| (weights[&path.parent().map(Path::to_owned)], *weight, path.clone()));
        self.files.retain(|(path, weight)| {
            let left = budget.checked_sub(*weight);
            match left {
                Some(left) => budget = left,
                None => self.hidden.push(path.clone()),
            }
            left.is_some()
        });
    }

    /// Returns the files that were copied and the paths that were not.
    fn copy(self, project: &Path, root: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>), SandboxError> {
        let Self { folders, files, links, mut hidden } = self;
        // Workers may run as another user, whatever our umask. No file is executable until a policy allows it.
        for folder in &folders {
            let copy = root.join(folder);
            (fs::create_dir(&copy).and_then(|()| fs::set_permissions(&copy, Permissions::from_mode(0o755))))
                .map_err(SandboxError::file("create", &copy))?;
        }
        let mut copied = BTreeSet::new();
        for (file, _) in files {
            let Ok(mut source) = File::open(project.join(&file)) else {
                hidden.push(file);
                continue;
            };
            let copy = root.join(&file);
            let written = File::create(&copy).and_then(|mut target| {
                io::copy(&mut source, &mut target)?;
                target.set_permissions(Permissions::from_mode(0o644))
            });
            written.map_err(SandboxError::file("write", &copy))?;
            copied.insert(file);
        }
        for link in links {
            let real = project.join(&link).canonicalize().ok();
            let target = real.as_deref().and_then(|real| real.strip_prefix(project).ok());
            let Some(target) = target.filter(|target| root.join(target).exists()) else {
                hidden.push(link);
                continue;
            };
            let copy = root.join(&link);
            symlink(root.join(target), &copy).map_err(SandboxError::file("create", &copy))?;
            if copied.contains(target) {
                copied.insert(link);
            }
        }
        hidden.sort();
        Ok((copied.into_iter().collect(), hidden))
    }
}

fn is_hidden_folder(name: &str, path: &Path) -> bool {
    name == ".env" || FOLDER_TAGS.iter().any(|tag| path.join(tag).exists())
}

fn is_hidden_file(name: &str, path: &Path, size: u64) -> bool {
    // A PEM file may as well be a bundle of public certificates that the code needs.
    let holds_key = || fs::read(path).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("PRIVATE KEY"));
    is_secret(name) || (size > FILE_LIMIT && !is_native_library(name)) || (name.ends_with(".pem") && holds_key())
}

fn is_secret(name: &str) -> bool {
    let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
    let is_template = name.split(['.', '-', '_']).any(|word| TEMPLATE_WORDS.contains(&word));
    let is_variables = [".env.", ".env-", ".env_"].iter().any(|prefix| name.starts_with(prefix)) || extension == "env";
    if is_variables {
        return !is_template;
    }
    KEY_EXTENSIONS.contains(&extension)
        || (extension.is_empty() && KEY_STEMS.iter().any(|key| stem.starts_with(key)))
        || (SECRET_STEMS.contains(&stem.trim_start_matches('.')) && SETTINGS_EXTENSIONS.contains(&extension))
}

pub(crate) fn is_native_library(name: &str) -> bool {
    [".so", ".node", ".dylib"].iter().any(|suffix| name.ends_with(suffix)) || name.contains(".so.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn over_the_total_limit_data_goes_before_source() {
        let files = [("data/a", 10), ("data/b", 10), ("data/c", 10), ("src/large", 15)];
        let mut listing = Listing { files: files.map(|(path, size)| (path.into(), size)).into(), ..Listing::default() };
        listing.trim(30);
        assert_eq!(listing.hidden, [Path::new("data/b"), Path::new("data/c")]);
    }
}
