//! The `.ecg/` folder: one folder for each evidence package, the search's corpus, and the journal.
//!
//! Every other file is written beside its place and renamed into it, so a kill leaves the old file or the new one.
//! Nothing is synced to disk: a run stores hundreds of packages within seconds.

mod bundle;
mod index;
mod join;
mod namesakes;
mod trim;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::bundle::Package;
pub use self::join::{Joined, Shard};
use crate::{Case, Evidence, FORMAT, Journal, Kind, Record, nearest};

const FOLDER: &str = ".ecg";
const PACKAGES: &str = ".ecg/evidence";
const RECORD: &str = "evidence.ron";
const IGNORE: &str = ".gitignore";
const JOURNAL: &str = ".ecg/journal.jsonl";
const LOCK: &str = "lock";
/// Room for values nested fifty deep, and little enough for a thread's stack.
const DEEPEST: usize = 512;

pub struct Store {
    project: PathBuf,
}

/// A file for people, kept in a package's folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Document {
    /// Relative to that folder.
    pub path: String,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Listing {
    /// The most believable first.
    pub evidence: Vec<Evidence>,
    /// One for each package that could not be read.
    pub unreadable: Vec<StoreError>,
}

/// Paths are relative to the project.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} `{}`", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("the evidence package `{PACKAGES}/{id}` is damaged")]
    Damaged { id: String, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("the evidence package `{PACKAGES}/{id}` has format {version}, and this ecg reads up to {FORMAT}")]
    Newer { id: String, version: u32 },
    #[error("there is no evidence `{id}`")]
    Unknown { id: String, nearest: Option<String> },
    #[error("`{prefix}` matches {} packages", matches.len())]
    Ambiguous { prefix: String, matches: Vec<String> },
    /// This path is as it was typed.
    #[error("cannot take `{}` as evidence", path.display())]
    Refused { path: PathBuf, source: io::Error },
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Corpus<Cases> {
    version: u32,
    cases: Cases,
}

impl StoreError {
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Io { .. } => format!("check who owns `{FOLDER}/`, and that the disk has room"),
            Self::Damaged { .. } => "`ecg run` writes it again if the finding still stands; or delete it".to_owned(),
            Self::Newer { .. } => "upgrade ecg; until then the package is left as it is".to_owned(),
            Self::Unknown { nearest: Some(id), .. } => format!("did you mean `{id}`?"),
            Self::Unknown { .. } => "`ecg list --all` shows every id".to_owned(),
            Self::Refused { .. } => {
                "evidence is a file from `ecg export`, a package's folder, or a `.ecg` folder".into()
            }
            Self::Ambiguous { matches, .. } => {
                format!("type more of one, such as {}", matches[..matches.len().min(4)].join(", "))
            }
        })
    }
}

impl Store {
    /// Creates nothing until the first write.
    pub fn open(project: &Path) -> Self {
        Self { project: project.to_owned() }
    }

    /// A package's folder, relative to the project.
    pub fn folder(id: &str) -> PathBuf {
        Path::new(PACKAGES).join(id)
    }

    /// The package with exactly this id.
    pub fn get(&self, id: &str) -> Result<Option<Evidence>, StoreError> {
        let Some(text) = self.document(id, RECORD)? else { return Ok(None) };
        let evidence = parse(id, &text)?;
        if evidence.id == id { Ok(Some(evidence)) } else { Err(damaged(id, format!("it holds `{}`", evidence.id))) }
    }

    /// The package that a person meant: by its id, the start of its id or of its hash, or its folder.
    pub fn find(&self, typed: &str) -> Result<Evidence, StoreError> {
        let prefix = Path::new(typed).file_name().and_then(|name| name.to_str()).unwrap_or(typed);
        let is_name = !prefix.is_empty() && !prefix.contains(['.', '/']);
        if is_name
            && self.project.join(Self::folder(prefix)).is_dir()
            && let Some(evidence) = self.get(prefix)?
        {
            return Ok(evidence);
        }
        let ids = self.ids()?;
        let starts =
            |id: &&String| id.starts_with(prefix) || id.split_once('-').is_some_and(|id| id.1.starts_with(prefix));
        let matches: Vec<String> = match ids.iter().find(|id| *id == prefix) {
            Some(id) => vec![id.clone()],
            None => ids.iter().filter(starts).filter(|_| !prefix.is_empty()).cloned().collect(),
        };
        let found = match matches.as_slice() {
            [] => None,
            [id] => self.get(id)?,
            _ => return Err(StoreError::Ambiguous { prefix: prefix.to_owned(), matches }),
        };
        found.ok_or_else(|| StoreError::Unknown {
            id: typed.to_owned(),
            nearest: nearest(prefix, ids.iter().map(String::as_str)).map(str::to_owned),
        })
    }

    pub fn list(&self) -> Result<Listing, StoreError> {
        self.list_starting("")
    }

    /// Reads no package of another kind, so bugs are quick to list among hundreds of pins.
    pub fn list_of(&self, kind: Kind) -> Result<Listing, StoreError> {
        self.list_starting(&format!("{kind}-"))
    }

    fn list_starting(&self, prefix: &str) -> Result<Listing, StoreError> {
        let mut listing = Listing::default();
        let mut ids = self.ids()?;
        ids.retain(|id| id.starts_with(prefix));
        for read in index::in_parallel(&ids, |id| self.get(id)) {
            match read {
                Ok(evidence) => listing.evidence.extend(evidence),
                Err(error) => listing.unreadable.push(error),
            }
        }
        // The ids are sorted already, and this sort keeps their order among equals.
        listing.evidence.sort_by_key(|found| (found.verdict, found.kind(), found.rank()));
        Ok(listing)
    }

    /// The text of a file in a package's folder.
    pub fn document(&self, id: &str, name: &str) -> Result<Option<String>, StoreError> {
        let path = Self::folder(id).join(name);
        match fs::read_to_string(self.project.join(&path)) {
            Ok(text) => Ok(Some(text)),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(damaged(id, error)),
            Err(source) => Err(StoreError::Io { action: "read", path, source }),
        }
    }

    /// Replaces a package with what `change` makes of it, while no other thread or process can. Files that
    /// `change` does not name stay. A damaged package counts as absent, and its record is kept beside the new one.
    pub fn update(
        &self,
        id: &str,
        change: impl FnOnce(Option<Evidence>) -> Result<(Evidence, Vec<Document>), StoreError>,
    ) -> Result<Evidence, StoreError> {
        let _lock = self.lock()?;
        let folder = Self::folder(id);
        let record = folder.join(RECORD);
        let earlier = match self.get(id) {
            Err(StoreError::Damaged { .. }) => {
                self.io("keep", &record, |path| fs::copy(path, path.with_extension("ron.damaged")))?;
                None
            }
            earlier => earlier?,
        };
        let (evidence, documents) = change(earlier)?;
        let text = self.io("write", &record, |_| to_ron(&evidence))?;
        for document in documents {
            self.write(&folder.join(document.path), &document.text)?;
        }
        // Last, because a folder becomes a package when it has a record.
        if self.write(&record, &text)? {
            self.index(&evidence);
        }
        Ok(evidence)
    }

    /// Removes a package if it is there, unless a newer ecg wrote it.
    pub fn remove(&self, id: &str) -> Result<(), StoreError> {
        if !self.project.join(Self::folder(id)).exists() {
            return Ok(());
        }
        let _lock = self.lock()?;
        if let Err(newer @ StoreError::Newer { .. }) = self.get(id) {
            return Err(newer);
        }
        self.io("remove", &Self::folder(id), |folder| {
            let removed = fs::remove_file(folder.join(RECORD)).or_else(absent_is_fine);
            removed.and_then(|()| fs::remove_dir_all(folder)).or_else(absent_is_fine)
        })
    }

    /// The cases that earlier searches of a module kept. It only saves time, so one that cannot be read is empty.
    pub fn corpus(&self, module: &str) -> Vec<Case> {
        let text = fs::read_to_string(self.project.join(corpus_path(module))).unwrap_or_default();
        let corpus = from_ron::<Corpus<Vec<Case>>>(&text).ok();
        corpus.filter(|corpus| corpus.version == FORMAT).map(|corpus| corpus.cases).unwrap_or_default()
    }

    /// When a module was last searched.
    pub fn corpus_saved(&self, module: &str) -> Option<SystemTime> {
        fs::metadata(self.project.join(corpus_path(module))).and_then(|file| file.modified()).ok()
    }

    pub fn save_corpus(&self, module: &str, cases: &[Case]) -> Result<(), StoreError> {
        let _lock = self.lock()?;
        self.write_corpus(&corpus_path(module), cases)
    }

    /// Only under the lock. One from a newer ecg stays, but its module has had its turn.
    fn write_corpus(&self, path: &Path, cases: &[impl Serialize]) -> Result<(), StoreError> {
        let before = fs::read_to_string(self.project.join(path)).unwrap_or_default();
        let is_ours = before.starts_with(&format!("(version:{FORMAT},"));
        if !is_ours && from_ron::<Versioned>(&before).is_ok_and(|it| it.version > FORMAT) {
            return self.io("touch", path, |path| File::open(path)?.set_modified(SystemTime::now()));
        }
        let corpus = Corpus { version: FORMAT, cases };
        let text = self.io("write", path, |_| ron_options().to_string(&corpus).map_err(io::Error::other))?;
        self.write(path, &text).map(drop)
    }

    /// A text that only saves time, so one that cannot be read is absent.
    pub fn cached(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.project.join(FOLDER).join("cache").join(name)).ok()
    }

    pub fn cache(&self, name: &str, text: &str) -> Result<(), StoreError> {
        let _lock = self.lock()?;
        self.write(&Path::new(FOLDER).join("cache").join(name), text).map(drop)
    }

    /// A folder in the cache, for what is not a text.
    pub fn cache_folder(&self, name: &str) -> Result<PathBuf, StoreError> {
        let _lock = self.lock()?;
        self.io("create", &Path::new(FOLDER).join("cache").join(name), |path| {
            fs::create_dir_all(path).map(|()| path.into())
        })
    }

    pub fn journal(&self, record: Record) -> Result<(), StoreError> {
        let _lock = self.lock()?;
        let line = self.io("write", Path::new(JOURNAL), |_| Ok(record.line()?))?;
        self.append(Path::new(JOURNAL), &line)
    }

    pub fn read_journal(&self) -> Result<Journal, StoreError> {
        self.journal_bytes().map(|bytes| Journal::parse(&bytes))
    }

    fn journal_bytes(&self) -> Result<Vec<u8>, StoreError> {
        let read = |path: &Path| fs::read(path).or_else(|error| absent_is_fine(error).map(|()| Vec::new()));
        self.io("read", Path::new(JOURNAL), read)
    }

    /// Removes the corpus and the caches, and never evidence or the journal. Returns the bytes freed.
    pub fn clean(&self) -> Result<u64, StoreError> {
        if !self.project.join(FOLDER).exists() {
            return Ok(0);
        }
        let _lock = self.lock()?;
        let mut freed = 0;
        for name in ["corpus", "cache"] {
            freed += self.io("remove", &Path::new(FOLDER).join(name), |path| {
                let size = size_of(path);
                fs::remove_dir_all(path).or_else(absent_is_fine).map(|()| size)
            })?;
        }
        Ok(freed)
    }

    fn ids(&self) -> Result<Vec<String>, StoreError> {
        let mut ids: Vec<String> = self.io("read", Path::new(PACKAGES), |path| match fs::read_dir(path) {
            Ok(entries) => entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect(),
            Err(error) => absent_is_fine(error).map(|()| Vec::new()),
        })?;
        ids.sort();
        Ok(ids)
    }

    /// Held until dropped. Every write takes it, so this is where the folder comes to be.
    fn lock(&self) -> Result<File, StoreError> {
        let folder = Path::new(FOLDER);
        self.io("create", folder, |path| fs::create_dir_all(path))?;
        let lock = self.io("lock", &folder.join(LOCK), |path| {
            let file = File::options().create(true).append(true).open(path)?;
            file.lock().map(|()| file)
        })?;
        if !self.project.join(folder).join(IGNORE).exists() {
            self.write(&folder.join(IGNORE), "*\n")?;
        }
        Ok(lock)
    }

    /// Only under the lock, which is why one draft name will do. The next write reuses a draft that a kill left.
    /// Says whether the file changed.
    fn write(&self, path: &Path, text: &str) -> Result<bool, StoreError> {
        self.io("write", path, |path| {
            if fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes()) {
                return Ok(false);
            }
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let draft = path.with_file_name(".draft");
            File::create(&draft)?.write_all(text.as_bytes())?;
            fs::rename(draft, path).map(|()| true)
        })
    }

    /// Only under the lock.
    fn append(&self, path: &Path, lines: &str) -> Result<(), StoreError> {
        self.io("write", path, |path| {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = File::options().create(true).read(true).append(true).open(path)?;
            let mut last = [b'\n'];
            file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
            // A line that a kill tore must not take this one with it.
            let gap = if last == [b'\n'] { "" } else { "\n" };
            file.write_all(format!("{gap}{lines}").as_bytes())
        })
    }

    fn io<T>(
        &self,
        action: &'static str,
        path: &Path,
        work: impl FnOnce(&Path) -> io::Result<T>,
    ) -> Result<T, StoreError> {
        work(&self.project.join(path)).map_err(|source| StoreError::Io { action, path: path.to_owned(), source })
    }
}

/// Named by a hash, because a module's name may hold anything and file systems may ignore case.
fn corpus_path(module: &str) -> PathBuf {
    Path::new(FOLDER).join("corpus").join(format!("{}.ron", &blake3::hash(module.as_bytes()).to_hex()[..16]))
}

fn parse(id: &str, record: &str) -> Result<Evidence, StoreError> {
    let parsed = from_ron::<Evidence>(record);
    // A newer format may not parse at all, but it still says which it is.
    let version = match &parsed {
        Ok(evidence) => evidence.version,
        Err(_) => from_ron::<Versioned>(record).map_or(FORMAT, |head| head.version),
    };
    if version > FORMAT {
        return Err(StoreError::Newer { id: id.to_owned(), version });
    }
    parsed.map_err(|error| damaged(id, error))
}

fn ron_options() -> ron::Options {
    ron::Options::default().with_recursion_limit(DEEPEST)
}

fn from_ron<T: DeserializeOwned>(text: &str) -> ron::error::SpannedResult<T> {
    ron_options().from_str(text)
}

fn to_ron(evidence: &Evidence) -> io::Result<String> {
    let layout = ron::ser::PrettyConfig::new().depth_limit(4).new_line("\n").indentor("  ");
    ron_options().to_string_pretty(evidence, layout).map(|text| text + "\n").map_err(io::Error::other)
}

fn damaged(id: &str, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> StoreError {
    StoreError::Damaged { id: id.to_owned(), source: source.into() }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn absent_is_fine(error: io::Error) -> io::Result<()> {
    if is_absent(&error) { Ok(()) } else { Err(error) }
}

fn size_of(path: &Path) -> u64 {
    let size = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => size_of(&entry.path()),
        metadata => metadata.map_or(0, |metadata| metadata.len()),
    };
    fs::read_dir(path).into_iter().flatten().flatten().map(size).sum()
}
