//! Several modules can reach one cause. The best of their packages stands, as it would after a merge of shards.

use std::collections::BTreeMap;
use std::sync::Mutex;

use ecg_evidence::{Evidence, StoreError};

use crate::Lab;
use crate::jobs::lock;

/// By id, the latest package of each module. One that has lost may win once its rival is replaced.
#[derive(Default)]
pub struct Rivals(Mutex<BTreeMap<String, BTreeMap<&'static str, Evidence>>>);

impl Lab<'_> {
    pub(crate) fn record_best(&self, evidence: Evidence) -> Result<(), StoreError> {
        let mut all = lock(&self.rivals.0);
        let rivals = all.entry(evidence.id.clone()).or_default();
        rivals.insert(evidence.target.module(), evidence);
        let best = rivals.values().min_by_key(|it| it.precedence()).expect("one was just added");
        // So may a bug that an earlier run found in another module. One that rests on proposed code gives way, or it
        // would hide this one from the run.
        let merit = |it: &Evidence| (it.verdict, it.bug().map(|bug| (bug.rank, bug.case.weight())), it.target);
        let stands = |it: Evidence| {
            let is_earlier = it.bug().is_some() && !rivals.contains_key(it.target.module());
            is_earlier && it.proposed_file().is_none() && !self.is_stale(&it) && merit(&it) < merit(best)
        };
        if self.store.get(&best.id).ok().flatten().is_some_and(stands) { Ok(()) } else { self.record(best.clone()) }
    }
}
