//! Summaries of all packages, without reading them all.
//!
//! The index is a cache with a line for each write, of which the last for an id counts. A line is believed only while
//! its record has the same inode, size and times, so whatever else touches the store is noticed.

use std::collections::HashMap;
use std::fs;
use std::num::NonZeroUsize;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::thread;

use serde::{Deserialize, Serialize};

use super::{FOLDER, RECORD, Store, StoreError};
use crate::{Evidence, FORMAT, Summary};

/// Fewer outdated or missing lines than this cost less than writing the index again.
const SLACK: usize = 64;
/// A thread is not worth starting for fewer packages.
const LEAST_SHARE: usize = 128;

type Stamp = (u64, u64, [i64; 4]);

#[derive(Serialize, Deserialize)]
struct Line(Stamp, Summary);

enum Looked {
    Indexed,
    Read(Box<Line>),
    Absent,
    Unreadable(StoreError),
}

impl Store {
    /// In the order of [`Store::list`], with an error for each package that could not be read.
    pub fn summaries(&self) -> Result<(Vec<Summary>, Vec<StoreError>), StoreError> {
        let ids = self.ids()?;
        let text = self.cached(&name()).unwrap_or_default();
        let written: Vec<&str> = text.lines().collect();
        let parsed = in_parallel(&written, |line| serde_json::from_str::<Line>(line).ok());
        let mut index: HashMap<_, _> = parsed.into_iter().flatten().map(|line| (line.1.id.clone(), line)).collect();
        let looked = in_parallel(&ids, |id| self.look(id, index.get(id)));

        let (mut lines, mut unreadable, mut read) = (Vec::with_capacity(ids.len()), Vec::new(), 0);
        for (id, looked) in ids.iter().zip(looked) {
            match looked {
                Looked::Indexed => lines.extend(index.remove(id)),
                Looked::Read(line) => {
                    read += 1;
                    lines.push(*line);
                }
                Looked::Absent => {}
                Looked::Unreadable(error) => unreadable.push(error),
            }
        }
        if read >= SLACK || written.len() >= lines.len() + lines.len() / 4 + SLACK {
            // A line that another process adds meanwhile is lost, and a store may be read-only. Both only cost time.
            _ = self.cache(&name(), &lines.iter().filter_map(Line::text).collect::<String>());
        }
        let mut summaries: Vec<Summary> = lines.into_iter().map(|line| line.1).collect();
        summaries.sort_by_key(|it| (it.verdict, it.kind, it.rank));
        Ok((summaries, unreadable))
    }

    /// Only under the lock, right after the record was written.
    pub(super) fn index(&self, evidence: &Evidence) {
        if let Some(line) = self.stamp(&evidence.id).and_then(|stamp| Line(stamp, Summary::from(evidence)).text()) {
            _ = self.append(&Path::new(FOLDER).join("cache").join(name()), &line);
        }
    }

    fn look(&self, id: &str, indexed: Option<&Line>) -> Looked {
        // Taken before the record is read, so a write in between leaves a line that is not believed.
        let stamp = self.stamp(id);
        if indexed.is_some_and(|line| Some(line.0) == stamp) {
            return Looked::Indexed;
        }
        match self.get(id) {
            Ok(Some(evidence)) => Looked::Read(Box::new(Line(stamp.unwrap_or_default(), Summary::from(&evidence)))),
            Ok(None) => Looked::Absent,
            Err(error) => Looked::Unreadable(error),
        }
    }

    fn stamp(&self, id: &str) -> Option<Stamp> {
        let file = fs::metadata(self.project.join(Self::folder(id)).join(RECORD)).ok()?;
        Some((file.ino(), file.len(), [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()]))
    }
}

impl Line {
    fn text(&self) -> Option<String> {
        serde_json::to_string(self).ok().map(|line| line + "\n")
    }
}

fn name() -> String {
    format!("summaries-{FORMAT}.jsonl")
}

pub(super) fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    crate::map_in_parallel(cores.min(items.len() / LEAST_SHARE), items, work)
}
