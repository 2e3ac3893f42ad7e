//! Stores evidence with the documents that explain it, and keeps people's decisions about it.
//!
//! Only the hypothesis mentions the verdict, and it is written from the evidence alone. So a review needs no
//! language, and leaves no document stale.

mod change;
mod flake;
mod hypothesis;
mod import;
mod machine;
mod markdown;
mod mutants;
mod reproduce;
mod traces;
mod traffic;

use ecg_evidence::{Body, Change, Document, Evidence, Fact, PromotionRequest, Review, Store, StoreError, Verdict};
use ecg_lang::Language;

pub use crate::wording::ending;
pub use change::sides;
pub use hypothesis::render as hypothesis;
pub use import::{Origin, admit, has_module};
pub use markdown::{Page, code, lines, printable};
pub use traces::{aftermath, steps};

pub const HYPOTHESIS: &str = "hypothesis.md";
pub const REPRODUCE: &str = "reproduce.md";

/// Stores a package with its documents, keeping an earlier review. Returns what it stored.
pub fn record(store: &Store, language: &dyn Language, evidence: Evidence) -> Result<Evidence, StoreError> {
    let placed = Evidence { id: store.free_id(&evidence), ..evidence.clone() };
    // Rendered before the store is locked, so that jobs do not wait for each other's rendering.
    let mut documents = documents(language, &placed);
    let stored = store.update(&placed.id.clone(), |earlier| {
        let mut evidence = placed;
        if earlier.as_ref().is_some_and(|it| it.is_namesake_of(&evidence)) {
            return Err(StoreError::Ambiguous { prefix: evidence.id, matches: Vec::new() });
        }
        if let Some(earlier) = earlier.as_ref().filter(|it| it.target == evidence.target) {
            evidence.proposed = evidence.proposed.or_else(|| earlier.proposed.clone());
            evidence.requested.clone_from(&earlier.requested);
        }
        evidence.imported |= earlier.as_ref().is_some_and(|it| it.imported);
        let review = match earlier {
            Some(earlier) if earlier.review == Some(Review::Accepted) && !asserts_the_same(&earlier, &evidence) => None,
            Some(earlier) => earlier.review,
            None => evidence.review.clone(),
        };
        evidence.imported &= review != Some(Review::Accepted) || evidence.world.is_elsewhere();
        let evidence = reviewed(evidence, review);
        documents.push(document(HYPOTHESIS, hypothesis::render(&evidence)));
        Ok((evidence, documents))
    });
    // Another job took the id meanwhile.
    if matches!(stored, Err(StoreError::Ambiguous { .. })) { record(store, language, evidence) } else { stored }
}

/// All but the hypothesis.
fn documents(language: &dyn Language, evidence: &Evidence) -> Vec<Document> {
    let mut documents = match &evidence.body {
        Body::Bug(bug) => traces::of_bug(language.syntax(evidence.target.module()), bug),
        Body::Change(changed) => change::documents(language.syntax(evidence.target.module()), changed),
        Body::Pin(pins) => traces::of_pins(language.syntax(evidence.target.module()), pins),
    };
    documents.push(document(REPRODUCE, reproduce::render(language, evidence)));
    documents
}

/// Records a person's decision, in place of any earlier one. A rejection's `overruled` is filled in here.
pub fn review(store: &Store, id: &str, review: Option<Review>) -> Result<Evidence, StoreError> {
    let id = store.find(id)?.id;
    amend(store, &id, |earlier| reviewed(earlier, review))
}

/// Likewise, but only if `applies` holds of the package while nobody else can change it.
pub fn review_if(
    store: &Store,
    id: &str,
    review: Option<Review>,
    applies: impl FnOnce(&Evidence) -> bool,
) -> Result<Option<Evidence>, StoreError> {
    let mut applied = false;
    let evidence = amend(store, id, |earlier| {
        applied = applies(&earlier);
        if applied { reviewed(earlier, review) } else { earlier }
    })?;
    Ok(applied.then_some(evidence))
}

/// Records a request for promotion, or that there is none any more.
pub fn request(store: &Store, id: &str, requested: Option<PromotionRequest>) -> Result<Evidence, StoreError> {
    amend(store, id, |earlier| Evidence { requested, ..earlier })
}

fn amend(store: &Store, id: &str, change: impl FnOnce(Evidence) -> Evidence) -> Result<Evidence, StoreError> {
    store.update(id, |earlier| {
        let evidence = change(earlier.ok_or_else(|| StoreError::Unknown { id: id.to_owned(), nearest: None })?);
        let hypothesis = document(HYPOTHESIS, hypothesis::render(&evidence));
        Ok((evidence, vec![hypothesis]))
    })
}

/// Stores a new verdict, and keeps the documents that quote source which is gone.
pub(crate) fn restate(store: &Store, evidence: Evidence) -> Result<Evidence, StoreError> {
    store.update(&evidence.id.clone(), |earlier| {
        let evidence = reviewed(evidence, earlier.and_then(|it| it.review));
        let hypothesis = document(HYPOTHESIS, hypothesis::render(&evidence));
        Ok((evidence, vec![hypothesis]))
    })
}

fn reviewed(mut evidence: Evidence, mut review: Option<Review>) -> Evidence {
    if let (Verdict::Rejected, Some(Review::Rejected { overruled, .. })) = (evidence.verdict, &evidence.review) {
        evidence.verdict = *overruled;
    }
    if let Some(Review::Rejected { overruled, .. }) = &mut review {
        *overruled = std::mem::replace(&mut evidence.verdict, Verdict::Rejected);
    }
    Evidence { review, ..evidence }
}

/// A person accepts a bug by its cause, but a pin by what it asserts, and a change until its case does a third thing.
fn asserts_the_same(earlier: &Evidence, later: &Evidence) -> bool {
    // An imported case is accepted as it was read.
    if later.imported && earlier.bug().map(|bug| &bug.case) != later.bug().map(|bug| &bug.case) {
        return false;
    }
    // Proposed code is accepted as it was read.
    if let Some(file) = later.proposed_file() {
        let is_as_read = earlier.proposed_file().is_some_and(|read| read.text == file.text);
        if !is_as_read || !later.imported {
            return is_as_read;
        }
    }
    if let (Some(earlier), Some(later)) = (earlier.change(), later.change()) {
        let returns = |change: &Change| change.after.returned().is_some();
        let holds = if later.after.traffic.is_some() { crate::service::facts::holds } else { Fact::holds };
        let holds = returns(earlier) == returns(later) && earlier.new_facts.iter().all(|it| holds(it, &later.after));
        return earlier.case != later.case || holds;
    }
    let (Some(earlier), Some(later)) = (earlier.pins(), later.pins()) else { return true };
    earlier.cases.len() == later.cases.len()
        && later.cases.iter().all(|new| earlier.cases.iter().any(|old| old.case == new.case && old.facts == new.facts))
}

/// Both documents as one, without what points into the package's folder.
pub fn bug_report(hypothesis: &str, reproduce: &str) -> String {
    let steps = reproduce.split_once('\n').map_or("", |(_title, rest)| rest);
    let (mut report, mut fence) = (String::new(), None);
    for line in hypothesis.lines().chain(steps.lines()) {
        match fence {
            Some(ticks) if line == ticks => fence = None,
            Some(_) => {}
            None if line.starts_with("```") => fence = line.split(|letter| letter != '`').next(),
            None if line.starts_with("traces/") || line.starts_with("counterexamples/") => continue,
            None if line.is_empty() && report.ends_with("\n\n") => continue,
            None => {}
        }
        report.extend([line, "\n"]);
    }
    markdown::lines(&report)
}

fn document(path: &str, text: String) -> Document {
    Document { path: path.to_owned(), text }
}
