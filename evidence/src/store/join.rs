//! Takes in what another store holds. Each join gives the same in any order, and nothing new a second time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Corpus, FOLDER, JOURNAL, Package, Store, StoreError, absent_is_fine, from_ron, ron_options, to_ron};
use crate::{Case, Evidence, FORMAT, Journal, Review, Verdict};

const MOST_BYTES: u64 = 256 << 20;
const MARK: &str = "shard";

/// A `.ecg` folder of any name, which is only read.
pub struct Shard(PathBuf);

/// What a join added, and what it could not read.
#[derive(Debug, Default)]
pub struct Joined {
    pub cases: usize,
    pub records: usize,
    pub torn_records: usize,
    pub refused: Vec<StoreError>,
}

impl Shard {
    /// Of a store's folder, or of its project's.
    pub fn at(path: &Path) -> Option<Self> {
        let is_store = |folder: &PathBuf| {
            ["evidence", "corpus"].iter().any(|name| folder.join(name).is_dir())
                || ["journal.jsonl", MARK].iter().any(|name| folder.join(name).is_file())
        };
        let own = path.join(FOLDER);
        let is_named = path.is_dir() && path.ends_with(FOLDER);
        if own.is_dir() { Some(own) } else { Some(path.to_owned()).filter(|it| is_named || is_store(it)) }.map(Self)
    }

    pub fn is(&self, store: &Store) -> bool {
        self.0.canonicalize().is_ok_and(|ours| store.project.join(FOLDER).canonicalize().is_ok_and(|it| it == ours))
    }

    /// The folders of its packages.
    pub fn packages(&self) -> Result<Vec<PathBuf>, StoreError> {
        let mut folders = self.entries("evidence")?;
        folders.retain(|folder| Package::is_folder(folder));
        Ok(folders)
    }

    fn entries(&self, name: &str) -> Result<Vec<PathBuf>, StoreError> {
        let path = self.0.join(name);
        let entries = fs::read_dir(&path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let entries = entries.or_else(|error| absent_is_fine(error).map(|()| BTreeSet::new()));
        entries.map(Vec::from_iter).map_err(|source| StoreError::Refused { path, source })
    }
}

impl Evidence {
    /// Of two packages with one id, the lesser is kept. No two that differ are equal in this.
    pub fn precedence(&self) -> impl Ord + use<> {
        let decision = match self.review {
            Some(Review::Rejected { .. }) => 0,
            Some(Review::Accepted) => 1,
            None => 2,
        };
        let is_gone = matches!(self.verdict, Verdict::Fixed | Verdict::Unreproducible) && !self.proves_a_fix();
        let strength = self.pins().map(|pins| (pins.mutants.map(|tally| tally.hit), pins.branches.hit));
        let case = self.bug().map(|bug| &bug.case).or(self.change().map(|change| &change.case));
        // Whatever is known to be wrong says more than what has yet to be judged.
        let belief = (is_gone, self.imported, self.has_proposed_code(), self.verdict == Verdict::Pending, self.verdict);
        let merit = (self.rank(), std::cmp::Reverse(strength), case.map(Case::weight));
        (decision, belief, merit, self.target, self.world.is_elsewhere(), to_ron(self).unwrap_or_default())
    }
}

impl Store {
    /// A shard that finds nothing still leaves a store to merge.
    pub fn mark_as_shard(&self) -> Result<(), StoreError> {
        let _lock = self.lock()?;
        self.write(&Path::new(FOLDER).join(MARK), "").map(drop)
    }

    /// Stores a package in place of the one with its id, if that has no decision here and comes later in precedence.
    /// What was judged in the present `world` gives way to nothing from another. Returns the package that stays, if any.
    pub fn offer(&self, package: Package, world: Option<&str>) -> Result<Option<Evidence>, StoreError> {
        let Package { evidence, documents } = package;
        let (id, mut stays) = (evidence.id.clone(), false);
        let is_outdated = evidence.world.digest_elsewhere() != world;
        let is_settled = |own: &Evidence| {
            own.review.is_some() && !own.world.is_elsewhere() || is_outdated && Some(&*own.world.digest) == world
        };
        let stored = self.update(&id, |earlier| match earlier {
            Some(own) if is_settled(&own) || own.precedence() <= evidence.precedence() => {
                stays = true;
                Ok((own, Vec::new()))
            }
            _ => {
                for name in super::bundle::FOLDERS {
                    let folder = Self::folder(&id).join(name);
                    self.io("remove", &folder, |path| fs::remove_dir_all(path).or_else(absent_is_fine))?;
                }
                Ok((evidence, documents))
            }
        })?;
        Ok(stays.then_some(stored))
    }

    /// Joins the corpus and the journal.
    pub fn join(&self, shard: &Shard, joined: &mut Joined) -> Result<(), StoreError> {
        let is_corpus = |name: &&str| {
            name.strip_suffix(".ron").is_some_and(|it| it.len() == 16 && it.bytes().all(|it| it.is_ascii_hexdigit()))
        };
        for path in shard.entries("corpus")? {
            let Some(name) = path.file_name().and_then(|name| name.to_str()).filter(is_corpus) else { continue };
            match read(&path).and_then(|text| cases(&text)) {
                Ok(theirs) => joined.cases += self.join_corpus(&Path::new(FOLDER).join("corpus").join(name), theirs)?,
                Err(source) => joined.refused.push(StoreError::Refused { path, source }),
            }
        }
        let path = shard.0.join("journal.jsonl");
        let theirs = match read(&path).or_else(|error| absent_is_fine(error).map(|()| String::new())) {
            Ok(theirs) => theirs,
            Err(source) => {
                joined.refused.push(StoreError::Refused { path, source });
                return Ok(());
            }
        };
        let _lock = self.lock()?;
        let (text, added, torn) = Journal::join(&String::from_utf8_lossy(&self.journal_bytes()?), &theirs);
        (joined.records, joined.torn_records) = (joined.records + added, joined.torn_records + torn);
        if added > 0 {
            self.write(Path::new(JOURNAL), &text)?;
        }
        Ok(())
    }

    fn join_corpus(&self, path: &Path, theirs: Vec<Case>) -> Result<usize, StoreError> {
        let _lock = self.lock()?;
        let own = read(&self.project.join(path)).and_then(|text| cases(&text)).unwrap_or_default();
        let keyed = |case: Case| ((case.weight(), ron_options().to_string(&case).unwrap_or_default()), case);
        let mut all: BTreeMap<_, _> = own.into_iter().map(keyed).collect();
        let before = all.len();
        all.extend(theirs.into_iter().map(keyed));
        self.write_corpus(path, &all.values().collect::<Vec<_>>())?;
        Ok(all.len() - before)
    }
}

fn read(path: &Path) -> io::Result<String> {
    let file = path.symlink_metadata()?;
    if !file.is_file() || file.len() > MOST_BYTES {
        return Err(io::Error::other(format!("it is a link, or no plain file of at most {} MiB", MOST_BYTES >> 20)));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn cases(text: &str) -> io::Result<Vec<Case>> {
    match from_ron::<Corpus<Vec<Case>>>(text).map_err(io::Error::other)? {
        Corpus { version: FORMAT, cases } => Ok(cases),
        Corpus { version, .. } => Err(io::Error::other(format!("it has format {version}"))),
    }
}
