//! Bytes that are dear to make, kept in memory and on disk.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use ecg_lang::LangError;
use ecg_lang::paths::entries;

/// An entry that no run has used for this long is removed.
const SHELF_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);

type Slot = Arc<Mutex<Option<Arc<[u8]>>>>;

pub struct Cache {
    folder: Option<PathBuf>,
    runtime: String,
    slots: Mutex<HashMap<String, Slot>>,
}

impl Cache {
    pub fn new(folder: Option<PathBuf>, runtime: &str) -> Self {
        // An image's runtime can change unseen.
        let folder = folder.filter(|_| runtime.contains("OTP")).map(|it| it.join("elixir"));
        Self { folder, runtime: runtime.to_owned(), slots: Mutex::default() }
    }

    fn file(&self, key: &str, is_shared: bool) -> Option<PathBuf> {
        let users = ecg_lang::user_cache::folder().map(|it| it.join("elixir"));
        let own = self.folder.clone()?;
        let folder = users.filter(|it| is_shared && fs::create_dir_all(it).is_ok()).unwrap_or(own);
        Some(folder.join(&blake3::hash(format!("{}\0{key}", self.runtime).as_bytes()).to_hex()[..32]))
    }

    pub fn get(
        &self,
        key: &str,
        is_shared: bool,
        make: &mut dyn FnMut() -> Result<Vec<u8>, LangError>,
    ) -> Result<Arc<[u8]>, LangError> {
        let slot = self.slots.lock().unwrap_or_else(PoisonError::into_inner).entry(key.to_owned()).or_default().clone();
        let mut slot = slot.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bytes) = &*slot {
            return Ok(bytes.clone());
        }
        let file = self.file(key, is_shared);
        let bytes = match file.as_deref().and_then(load) {
            Some(bytes) => bytes,
            None => make().inspect(|bytes| {
                file.iter().for_each(|it| _ = save(it, bytes));
                file.iter().filter(|_| is_shared).filter_map(|it| it.parent()).for_each(prune);
            })?,
        };
        Ok(slot.insert(bytes.into()).clone())
    }

    pub fn load(&self, key: &str) -> Option<Vec<u8>> {
        load(&self.file(key, false)?)
    }

    /// A cache that cannot be written costs only time.
    pub fn save(&self, key: &str, bytes: &[u8]) {
        self.file(key, false).iter().for_each(|it| _ = save(it, bytes));
    }

    pub fn prune(&self) {
        self.folder.iter().for_each(|it| prune(it));
    }
}

fn load(file: &Path) -> Option<Vec<u8>> {
    let _ = File::open(file).ok()?.set_modified(SystemTime::now());
    fs::read(file).ok()
}

fn save(file: &Path, bytes: &[u8]) -> Option<()> {
    fs::create_dir_all(file.parent()?).ok()?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent()?).ok()?;
    draft.write_all(bytes).ok()?;
    draft.persist(file).ok().map(drop)
}

fn prune(folder: &Path) {
    let age = |file: &PathBuf| file.metadata().ok()?.modified().ok()?.elapsed().ok();
    entries(folder).iter().filter(|it| age(it) > Some(SHELF_LIFE)).for_each(|it| _ = fs::remove_file(it));
}
