//! A private copy of the project, without its history, secrets and caches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::SandboxError;
use crate::folder::RunFolder;
use crate::policy::MIB;

/// Larger files are left out, unless they are native code.
const FILE_LIMIT: u64 = 16 * MIB;
/// A browser's recording holds every picture and script of its pages.
const RECORDING_LIMIT: u64 = 256 * MIB;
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

/// What a snapshot is taken of.
#[derive(Clone, Debug)]
pub struct Source {
    /// The project, or a folder above it that is copied too.
    pub workspace: PathBuf,
    pub project: PathBuf,
    /// Folders that are mounted.
    pub leave_out: Vec<PathBuf>,
}

/// Removed on drop, or by its janitor if ecg is killed.
#[derive(Clone, Debug)]
pub struct Snapshot {
    folder: Arc<RunFolder>,
    /// The real folders, and their copies.
    workspace: PathBuf,
    project: PathBuf,
    top: PathBuf,
    root: PathBuf,
    files: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    has_parts: bool,
}

impl Snapshot {
    /// Copies `project`, but for the folders in `leave_out` and what the sandbox always hides.
    pub fn take(project: &Path, leave_out: &[PathBuf]) -> Result<Snapshot, SandboxError> {
        Self::of(&Source { workspace: project.into(), project: project.into(), leave_out: leave_out.into() })
    }

    pub fn of(source: &Source) -> Result<Snapshot, SandboxError> {
        let (mut snapshot, listing) = Self::surround(source)?;
        snapshot.fill(listing, &snapshot.project.clone())?;
        Ok(snapshot)
    }

    /// Another version of the project. `fill` writes it into an empty folder, and is given the files that a snapshot
    /// of the project itself holds, relative and sorted.
    pub fn stand_in<E: From<SandboxError>>(
        source: &Source,
        fill: impl FnOnce(&Path, &[PathBuf]) -> Result<(), E>,
    ) -> Result<Snapshot, E> {
        let (mut snapshot, today) = Self::surround(source)?;
        let draft = snapshot.folder.path().join("draft");
        let mut present: Vec<_> = today.files.into_iter().map(|(path, _)| path).chain(today.links).collect();
        present.sort();
        fs::create_dir(&draft).map_err(SandboxError::file("create", &draft))?;
        fill(&draft, &present)?;
        let mut listing = Listing::of(&draft, &[])?;
        // What is hidden today is as much out of this version's reach.
        listing.hidden.extend(today.hidden.into_iter().filter(|path| !draft.join(path).exists()));
        snapshot.fill(listing, &draft)?;
        crate::folder::remove(&draft);
        Ok(snapshot)
    }

    /// Copies what lies around the project, and lists the project itself.
    fn surround(source: &Source) -> Result<(Snapshot, Listing), SandboxError> {
        let real = |path: &Path| path.canonicalize().map_err(SandboxError::file("read the project", path));
        let (workspace, project) = (real(&source.workspace)?, real(&source.project)?);
        let folder = Arc::new(RunFolder::create()?);
        let top = folder.path().join("project");
        let inner = project.strip_prefix(&workspace).expect("a workspace holds its project");
        let root: PathBuf = top.join(inner).components().collect();
        let mut leave_out: Vec<_> = source.leave_out.iter().filter_map(|path| path.canonicalize().ok()).collect();
        leave_out.push(folder.path().to_owned());
        let listing = Listing::of(&project, &leave_out)?;
        let mut hidden = Vec::new();
        if workspace != project {
            leave_out.push(project.clone());
            let up: PathBuf = inner.iter().map(|_| "..").collect();
            let (_, around) = Listing::of(&workspace, &leave_out)?.copy(&workspace, &top, &|_| None)?;
            hidden.extend(around.into_iter().filter(|path| path != inner).map(|path| up.join(path)));
        }
        Ok((Snapshot { folder, workspace, project, top, root, files: Vec::new(), hidden, has_parts: false }, listing))
    }

    fn fill(&mut self, listing: Listing, from: &Path) -> Result<(), SandboxError> {
        let (files, hidden) = listing.copy(from, &self.root, &|real| self.copy_of(real))?;
        self.files = files;
        self.hidden.extend(hidden);
        Ok(())
    }

    /// Adds a file to the copy, unless the project has one there. `path` is relative to the project.
    pub fn add(&mut self, path: &Path, text: &str) -> Result<(), SandboxError> {
        let Err(at) = self.files.binary_search_by(|file| file.as_path().cmp(path)) else { return Ok(()) };
        let copy = self.root.join(path);
        let write = || {
            if !path.components().all(|part| matches!(part, std::path::Component::Normal(_))) {
                return Err(io::Error::other("it is outside the project"));
            }
            fs::create_dir_all(copy.parent().unwrap_or(&self.root))?;
            for folder in path.ancestors().skip(1) {
                fs::set_permissions(self.root.join(folder), Permissions::from_mode(0o755))?;
            }
            fs::write(&copy, text)?;
            fs::set_permissions(&copy, Permissions::from_mode(0o644))
        };
        write().map_err(SandboxError::file("write", &copy))?;
        self.files.insert(at, path.to_owned());
        Ok(())
    }

    /// The same copy, as the package in `folder` sees it. The files of the `others` inside it are not its own.
    pub fn part(&self, folder: &str, others: &[String]) -> Snapshot {
        let inner: Vec<_> =
            others.iter().filter(|other| *other != folder && Path::new(other).starts_with(folder)).collect();
        let own = self.files.iter().filter(|file| !inner.iter().any(|other| file.starts_with(other)));
        let up: PathBuf = Path::new(folder).iter().map(|_| "..").collect();
        let from_there = |path: &PathBuf| path.strip_prefix(folder).map_or_else(|_| up.join(path), Path::to_owned);
        Snapshot {
            project: self.project.join(folder).components().collect(),
            root: self.root.join(folder).components().collect(),
            files: own.filter_map(|file| file.strip_prefix(folder).ok()).map(Path::to_owned).collect(),
            hidden: self.hidden.iter().map(from_there).collect(),
            has_parts: !inner.is_empty(),
            ..self.clone()
        }
    }

    /// Whether packages inside it were taken out.
    pub fn has_parts(&self) -> bool {
        self.has_parts
    }

    /// The real folder that was copied: the project, or one above it.
    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The copy of the workspace.
    pub fn top(&self) -> &Path {
        &self.top
    }

    /// Where the copy of a real path would be.
    pub fn copy_of(&self, real: &Path) -> Option<PathBuf> {
        Some(self.top.join(real.strip_prefix(&self.workspace).ok()?).components().collect())
    }

    /// The copy of the project, at the same absolute path on the host and in the sandbox.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Relative and sorted.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Paths, relative to the project, that exist but were left out. A folder stands for all it holds.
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
        listing.trim(TOTAL_LIMIT);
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

    /// Returns the files that were copied and the paths that were not. `around` gives the copy of a path outside.
    fn copy(
        self,
        project: &Path,
        root: &Path,
        around: &dyn Fn(&Path) -> Option<PathBuf>,
    ) -> Result<(Vec<PathBuf>, Vec<PathBuf>), SandboxError> {
        let Self { folders, files, links, mut hidden } = self;
        // Workers may run as another user, whatever our umask. No file is executable until a policy allows it.
        for folder in &folders {
            let copy = root.join(folder);
            (fs::create_dir_all(&copy).and_then(|()| fs::set_permissions(&copy, Permissions::from_mode(0o755))))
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
            let copy_of =
                |real: PathBuf| real.strip_prefix(project).map(|it| root.join(it)).ok().or_else(|| around(&real));
            let Some(target) = real.and_then(copy_of).filter(|target| target.exists()) else {
                hidden.push(link);
                continue;
            };
            let copy = root.join(&link);
            symlink(&target, &copy).map_err(SandboxError::file("create", &copy))?;
            if target.is_file() {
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
    // Its rows are the user's, whatever the settings call it.
    let is_database = || {
        let mut head = [0; 16];
        File::open(path).and_then(|mut file| io::Read::read_exact(&mut file, &mut head)).is_ok()
            && &head == b"SQLite format 3\0"
    };
    let is_journal = name.contains('.') && ["-wal", "-shm", "-journal"].iter().any(|suffix| name.ends_with(suffix));
    is_secret(name)
        || is_journal
        || (size >= 512 && size.is_multiple_of(512) && is_database())
        || (size > if name.ends_with(".har") { RECORDING_LIMIT } else { FILE_LIMIT } && !is_native_library(name))
        || (name.ends_with(".pem") && holds_key())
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
