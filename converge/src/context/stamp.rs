//! Whether a snapshot still shows the project as it is.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ecg_sandbox::Snapshot;

/// The clock that stamps files lags the real one by a tick.
const LAG: Duration = Duration::from_millis(12);

/// When it last changed, its size and its inode. A folder changes when an entry comes or goes.
type Mark = Option<(SystemTime, u64, u64)>;

pub struct Stamp {
    /// By real path.
    marks: Vec<(PathBuf, Mark)>,
    /// Something changed while it was being copied.
    is_blurred: bool,
}

impl Stamp {
    /// `began` is a time before the snapshot was taken.
    pub fn of(snapshot: &Snapshot, began: SystemTime) -> Self {
        let (mut marks, mut pending) =
            (Vec::new(), vec![(snapshot.workspace().to_owned(), Some(snapshot.top().to_owned()))]);
        while let Some((real, folder)) = pending.pop() {
            for entry in folder.and_then(|it| fs::read_dir(it).ok()).into_iter().flatten().flatten() {
                let is_folder = entry.file_type().is_ok_and(|it| it.is_dir());
                pending.push((real.join(entry.file_name()), is_folder.then(|| entry.path())));
            }
            marks.push((real.clone(), mark(&real)));
        }
        let copying = began - LAG..SystemTime::now();
        Self { is_blurred: marks.iter().filter_map(|it| it.1).any(|it| copying.contains(&it.0)), marks }
    }

    pub fn is_current(&self) -> bool {
        !self.is_blurred && self.marks.iter().all(|(path, old)| mark(path) == *old)
    }
}

fn mark(path: &Path) -> Mark {
    let it = fs::symlink_metadata(path).ok()?;
    Some((UNIX_EPOCH + Duration::new(it.ctime().max(0) as u64, it.ctime_nsec() as u32), it.len(), it.ino()))
}
