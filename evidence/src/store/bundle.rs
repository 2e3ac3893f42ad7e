//! A package apart from a store: read from a folder or a `.tar.gz` that anyone may have made, or written as one.
//!
//! Nothing is ever unpacked. Files are read into memory, within limits, and only the store writes them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use tar::{Archive, Builder, EntryType, Header};

use super::{Document, RECORD, Store, StoreError, parse, to_ron};
use crate::Evidence;

const MOST_BYTES: u64 = 32 << 20;
const MOST_FILES: usize = 256;
const LONGEST_NAME: usize = 120;
pub(super) const FOLDERS: [&str; 2] = ["traces", "counterexamples"];

pub struct Package {
    pub evidence: Evidence,
    /// Sorted by path.
    pub documents: Vec<Document>,
}

/// The texts of one package, by their paths within it.
#[derive(Default)]
struct Files {
    texts: BTreeMap<String, String>,
    bytes: u64,
}

impl Store {
    pub fn package(&self, id: &str) -> Result<Package, StoreError> {
        Package::of_folder(&self.project.join(Self::folder(id)))
    }
}

impl Package {
    pub fn is_folder(path: &Path) -> bool {
        path.join(RECORD).symlink_metadata().is_ok()
    }

    pub fn of_folder(folder: &Path) -> Result<Self, StoreError> {
        let mut files = Files::default();
        files.add_folder(folder, "").and_then(|()| files.package()).map_err(|source| refused(folder, source))
    }

    pub fn of_bundle(path: &Path) -> Result<Self, StoreError> {
        let mut files = Files::default();
        files.add_bundle(path).and_then(|()| files.package()).map_err(|source| refused(path, source))
    }

    /// The same package gives the same bytes.
    pub fn bundle(&self) -> Result<Vec<u8>, StoreError> {
        let id = &self.evidence.id;
        let pack = || {
            let mut archive = Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
            let record = Document { path: RECORD.to_owned(), text: to_ron(&self.evidence)? };
            for Document { path, text } in [&record].into_iter().chain(&self.documents) {
                let mut header = Header::new_gnu();
                header.set_size(text.len() as u64);
                header.set_mode(0o644);
                header.set_mtime(0);
                archive.append_data(&mut header, format!("{id}/{path}"), text.as_bytes())?;
            }
            archive.into_inner()?.finish()
        };
        pack().map_err(|source| StoreError::Io { action: "pack", path: Store::folder(id), source })
    }
}

impl Files {
    fn add_bundle(&mut self, path: &Path) -> io::Result<()> {
        // The outer limit also bounds what the archive's own headers can claim.
        let mut archive = Archive::new(GzDecoder::new(File::open(path)?).take(2 * MOST_BYTES));
        let mut top = None;
        let not_ours = |error| bad(format!("it is not a whole file from `ecg export` ({error})"));
        for entry in archive.entries()? {
            let entry = entry.map_err(not_ours)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            let (folder, within) = name.split_once('/').unwrap_or((&name, ""));
            if !is_plain(folder) || top.get_or_insert_with(|| folder.to_owned()) != folder {
                return Err(bad(format!("`{name}` is outside the package's folder")));
            }
            match entry.header().entry_type() {
                EntryType::Directory => {}
                EntryType::Regular => self.add(within, entry)?,
                _ => return Err(bad(format!("`{name}` is a link, or no plain file"))),
            }
        }
        // The checksum comes last.
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(not_ours)
    }

    fn add_folder(&mut self, folder: &Path, prefix: &str) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
            match () {
                // Drafts and damaged records are the store's own leavings.
                () if name.starts_with('.') || name.ends_with(".damaged") => {}
                () if kind.is_file() => self.add(&format!("{prefix}{name}"), File::open(entry.path())?)?,
                () if kind.is_dir() && prefix.is_empty() => self.add_folder(&entry.path(), &format!("{name}/"))?,
                () => return Err(bad(format!("`{prefix}{name}` is a link, or no plain file"))),
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &str, file: impl Read) -> io::Result<()> {
        let is_in_place = match path.split_once('/') {
            Some((folder, name)) => FOLDERS.contains(&folder) && is_plain(name),
            None => path == RECORD || is_plain(path) && path.ends_with(".md"),
        };
        if !is_in_place {
            return Err(bad(format!("`{path}` has no place in a package")));
        }
        let mut bytes = Vec::new();
        self.bytes += file.take(MOST_BYTES + 1 - self.bytes).read_to_end(&mut bytes)? as u64;
        if self.bytes > MOST_BYTES || self.texts.len() == MOST_FILES {
            return Err(bad(format!("a package has at most {} MiB in {MOST_FILES} files", MOST_BYTES >> 20)));
        }
        let text = String::from_utf8(bytes).map_err(|_| bad(format!("`{path}` is not text")))?;
        self.texts.insert(path.to_owned(), text).map_or(Ok(()), |_| Err(bad(format!("`{path}` is in it twice"))))
    }

    fn package(mut self) -> io::Result<Package> {
        let record = self.texts.remove(RECORD).ok_or_else(|| bad(format!("it has no {RECORD}")))?;
        let evidence = parse("", &record).map_err(|error| match error {
            StoreError::Newer { version, .. } => bad(format!("it has format {version}, which takes a newer ecg")),
            StoreError::Damaged { source, .. } => bad(format!("its {RECORD} is damaged: {source}")),
            other => io::Error::other(other),
        })?;
        check(&evidence)?;
        Ok(Package {
            evidence,
            documents: self.texts.into_iter().map(|(path, text)| Document { path, text }).collect(),
        })
    }
}

/// What a record says that would become a path here.
fn check(evidence: &Evidence) -> io::Result<()> {
    let hash = evidence.id.strip_prefix(&format!("{}-", evidence.kind())).unwrap_or_default();
    if hash.len() != 8 || !hash.bytes().all(|digit| matches!(digit, b'0'..=b'9' | b'a'..=b'f')) {
        return Err(bad(format!("`{}` is not the id of a {}", evidence.id, evidence.kind())));
    }
    let site = evidence.bug().and_then(|bug| Some(&bug.site.as_ref()?.location));
    let site = site.or_else(|| evidence.change()?.site.as_ref()).map(|site| site.path.as_str());
    let proposed = evidence.proposed_file().map(|file| file.path.as_str());
    let leaves = |path: &&str| path.starts_with('/') || path.split('/').any(|part| part == "..");
    // A frame may lie in an installed package, and is only ever looked up in the snapshot.
    let climbing = site.filter(|path| leaves(&path.trim_start_matches('/')));
    let is_hidden = |path: &&str| path.split('/').any(|part| part.starts_with('.'));
    let outside = [evidence.target.module()].into_iter().chain(proposed).find(leaves);
    match outside.or(climbing).or(proposed.filter(is_hidden)) {
        Some(path) => Err(bad(format!("it names `{path}`, which is outside the project's source"))),
        None => Ok(()),
    }
}

fn is_plain(name: &str) -> bool {
    let is_allowed = |letter: char| letter.is_alphanumeric() || "._- ".contains(letter);
    (1..=LONGEST_NAME).contains(&name.len()) && !name.starts_with('.') && name.chars().all(is_allowed)
}

fn bad(why: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

fn refused(path: &Path, source: io::Error) -> StoreError {
    StoreError::Refused { path: path.to_owned(), source }
}
