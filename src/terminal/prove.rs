//! What `prove` found, for people.

use ecg_converge::prove::{Answer, Runner};
use ecg_lang::Language;

use super::{BAD, FAINT, GOOD, Text, WARY, clip, count, finding, width};

/// A proof's lines are those of the `old` source.
pub fn describe(text: &mut Text, old: &dyn Language, new: &dyn Language, answer: &Answer) {
    for proof in &answer.proofs {
        let label = proof.evidence.bug().and_then(|bug| bug.label.as_deref());
        let guard = match &proof.runner {
            Runner::RedThenGreen => "Its guard is red before the fix and green after it.".to_owned(),
            Runner::NotMeasured(why) | Runner::Unfit(why) => format!("Its guard was not tried: {why}."),
        };
        text.labelled(GOOD, "fixed: ", &label.map_or(guard.clone(), |it| format!("{}. {guard}", clip(it, width()))));
        finding::describe(text, old, &proof.evidence);
    }
    for variant in &answer.variants {
        if variant.is_open_bug() {
            text.labelled(BAD, "missed: ", "This still fails, close to what was fixed.");
            finding::describe(text, new, variant);
        } else {
            let line = format!("{} in {} {}", variant.id, variant.target, variant.summary);
            text.labelled(FAINT, &format!("{} variant: ", variant.verdict), &line).gap();
        }
    }
    for (target, why) in &answer.dropped {
        text.labelled(WARY, "not proven: ", &format!("a case of {target}: {}", clip(why, 3 * width()))).gap();
    }
    for blocked in answer.blocked.iter().take(5) {
        let reason = clip(blocked.reason.as_deref().unwrap_or_default(), 3 * width());
        text.labelled(WARY, "not searched: ", &format!("{}: {reason}", blocked.target)).gap();
    }
    if let Some(more) = answer.blocked.len().checked_sub(5).filter(|more| *more > 0) {
        text.labelled(WARY, "not searched: ", &count(more, "more module")).gap();
    }
}
