//! `accept` and `reject`.

use ecg_converge::archive;
use ecg_evidence::{Evidence, Record, Review, Verdict};

use super::Entry;
use crate::failure::{Exit, Result};
use crate::terminal::{self, Text};
use crate::workbench::Context;

/// `None` takes a decision back.
pub fn record(context: &Context, id: &str, review: Option<Review>) -> Result<Evidence> {
    let evidence = archive::review(&context.store, id, review)?;
    let id = evidence.id.clone();
    let record = match &evidence.review {
        Some(review) => Record::Reviewed { id, accepted: *review == Review::Accepted },
        None => Record::Unreviewed { id },
    };
    super::report::record(context, [record]);
    super::report::found(context, Some(&evidence).filter(|it| it.pins().is_none()));
    Ok(evidence)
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
