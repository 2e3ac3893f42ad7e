//! How commands record what `report` is computed from.

use std::collections::BTreeSet;

use ecg_evidence::{Evidence, Record};
use ecg_guard::{Check, Checked, Status};

use crate::failure::Failure;
use crate::workbench::Context;

/// The work is done by now, so a journal that cannot be written costs only a warning.
pub fn record(context: &Context, records: impl IntoIterator<Item = Record>) {
    if let Err(error) = records.into_iter().try_for_each(|record| context.store.journal(record)) {
        Failure::from(error).text("warning").gap().eprint();
    }
}

/// Records the bugs and changes that stand, but for those that the journal has.
pub fn found<'a>(context: &Context, evidence: impl IntoIterator<Item = &'a Evidence>) {
    let records = context.store.read_journal().unwrap_or_default().records.into_iter();
    let known: BTreeSet<String> =
        records.filter_map(|it| if let Record::Found { id, .. } = it.record { Some(id) } else { None }).collect();
    let found = |it: &Evidence| Record::Found { id: it.id.clone(), kind: it.kind(), target: it.target };
    record(context, evidence.into_iter().filter(|it| it.survives() && !known.contains(&it.id)).map(found));
}

pub fn checked(context: &Context, check: &Check) {
    let those = |test: fn(&Checked) -> bool| {
        let ids: BTreeSet<_> = check.results.iter().filter(|it| test(it)).map(|it| it.evidence.clone()).collect();
        Vec::from_iter(ids)
    };
    // This is how guards that came as a patch, or from another clone, become known.
    guarded(context, &those(|it| it.status != Status::Deleted));
    let edited = those(|it| match it.status {
        Status::Holds => !it.cause.is_empty(),
        status => matches!(status, Status::Skipped | Status::Weakened | Status::Altered),
    });
    let is_measured = check.results.iter().any(|it| it.status != Status::NotMeasured);
    record(context, is_measured.then(|| Record::Checked { failed: those(|it| it.status == Status::Fails), edited }));
}

/// Records that these packages have guards, but for those that the journal knows to.
pub fn guarded<'a>(context: &Context, ids: impl IntoIterator<Item = &'a String>) {
    let mut known = BTreeSet::new();
    for recorded in context.store.read_journal().unwrap_or_default().records {
        match recorded.record {
            Record::Guarded { ids } => known.extend(ids),
            Record::Retired { ids } => ids.iter().for_each(|id| _ = known.remove(id)),
            _ => {}
        }
    }
    let ids: Vec<String> = ids.into_iter().filter(|id| known.insert((*id).clone())).cloned().collect();
    record(context, (!ids.is_empty()).then_some(Record::Guarded { ids }));
}
