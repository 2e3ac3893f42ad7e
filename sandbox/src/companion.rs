//! A container from the user's image that shares a worker's loopback, and nothing else.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::worker::{Channel, Progress};

/// What a companion runs. Its root is read-only; its image's volumes, /tmp, /run and /scratch are throw-away.
#[derive(Clone, Debug, Default)]
pub struct Image {
    pub name: String,
    /// In place of the image's own, if there is one.
    pub command: Vec<String>,
    /// Added to the image's own.
    pub variables: BTreeMap<String, String>,
    /// Who it runs as if the image names nobody, or root. Otherwise that is user 65534.
    pub user: Option<String>,
    /// Further throw-away folders.
    pub writable: Vec<String>,
}

/// Ended on drop.
pub struct Companion {
    pub(crate) channel: Box<dyn Channel>,
    pub(crate) ending: Option<String>,
}

impl Companion {
    /// What it has printed since the last call, on either stream. One call takes a bounded amount.
    pub fn printed(&mut self) -> Vec<u8> {
        let mut bytes = Vec::new();
        while self.ending.is_none() && bytes.len() < 1 << 20 {
            match self.channel.exchange(&[], Some(&mut bytes), Instant::now()) {
                Progress::Moved(_) => {}
                Progress::TimedOut => break,
                Progress::Closed => self.ending = Some(self.channel.last_words()),
            }
        }
        bytes
    }

    /// Why it stopped, if `printed` found that it had.
    pub fn ending(&self) -> Option<&str> {
        self.ending.as_deref()
    }
}
