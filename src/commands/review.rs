//! Decisions: `accept` and `reject`, and what every front end shares.

use ecg_converge::archive;
use ecg_evidence::{Evidence, Kind, Record, Review, Summary, Verdict};

use super::Entry;
use crate::failure::{Exit, Result};
use crate::terminal::{self, Text};
use crate::workbench::Context;

/// What nobody has decided on, the most important first.
pub fn queue(context: &Context) -> Result<Vec<Summary>> {
    Ok(waiting(&super::summaries(context)?).into_iter().cloned().collect())
}

pub fn waiting(packages: &[Summary]) -> Vec<&Summary> {
    let mut queue: Vec<&Summary> = packages.iter().filter(|it| it.awaits_review()).collect();
    // A suspect bug matters more than a pin, but less than anything that is known to be wrong.
    queue.sort_by_key(|it| (it.kind == Kind::Pin).then_some(it.target.as_str()));
    queue
}

/// Whether accepting that module's pins would accept this package.
pub fn goes_with(it: &Summary, module: &str) -> bool {
    it.kind == Kind::Pin
        && it.awaits_review()
        && !it.has_proposed_code()
        && !it.imported
        && it.target.module() == module
}

/// Accepts the pins of a module that nobody has decided on, and returns their ids. Code that came from an agent, a
/// model or another checkout has to be read, so it stays in the queue.
pub fn accept_module(context: &Context, module: &str) -> Result<Vec<String>> {
    let mut accepted = Vec::new();
    for pin in context.store.summaries()?.0 {
        let is_due = |it: &Summary| goes_with(it, module);
        if is_due(&pin) && record_if(context, &pin.id, Some(Review::Accepted), |now| is_due(&now.into()))?.is_some() {
            accepted.push(pin.id);
        }
    }
    Ok(accepted)
}

/// `None` takes a decision back.
pub fn record(context: &Context, id: &str, review: Option<Review>) -> Result<Evidence> {
    Ok(journalled(context, archive::review(&context.store, id, review)?))
}

/// Likewise, but only if `applies` holds of the package at that moment. Otherwise nothing changes.
pub fn record_if(
    context: &Context,
    id: &str,
    review: Option<Review>,
    applies: impl FnOnce(&Evidence) -> bool,
) -> Result<Option<Evidence>> {
    Ok(archive::review_if(&context.store, id, review, applies)?.map(|evidence| journalled(context, evidence)))
}

fn journalled(context: &Context, evidence: Evidence) -> Evidence {
    let id = evidence.id.clone();
    let record = match &evidence.review {
        Some(review) => Record::Reviewed { id, accepted: *review == Review::Accepted },
        None => Record::Unreviewed { id },
    };
    super::journal::record(context, [record]);
    if evidence.pins().is_none() && evidence.survives() {
        super::journal::found(context, [&evidence]);
    }
    evidence
}

pub fn decide(context: &Context, id: &str, review: Review) -> Result<Exit> {
    let evidence = record(context, id, Some(review))?;
    if context.flags.json {
        terminal::print_json(&Entry::from(&evidence))?;
        return Ok(Exit::Clean);
    }
    let (id, mut text) = (&evidence.id, Text::default());
    match evidence.verdict {
        Verdict::Rejected => {
            text.paragraph(&format!("Rejected {id}. Later runs leave it out, and accepting it undoes this."))
        }
        Verdict::Pending => text
            .paragraph(&format!("Accepted {id}. It has yet to be replayed."))
            .next(&context.command(&format!("converge {id}"))),
        _ if evidence.survives() && evidence.change().is_some() => text
            .paragraph(&format!("Accepted {id}. The new behaviour is meant, so its guard asserts that."))
            .next(&context.command(&format!("promote {id}"))),
        _ if evidence.survives() => {
            text.paragraph(&format!("Accepted {id}.")).next(&context.command(&format!("promote {id}")))
        }
        verdict => text.paragraph(&format!("Accepted {id}, but it cannot become a guard while it is {verdict}.")),
    };
    text.print();
    Ok(Exit::Clean)
}
