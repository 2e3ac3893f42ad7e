//! Test names that state the behaviour.

use ecg_evidence::{Expectation, Oracle, Trouble, Turn};
use ecg_lang::writing::words::snake;
use ecg_lang::{Claim, Guard};

use super::request::Conversation;

pub fn words(text: &str) -> Vec<String> {
    let parts = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    parts.map(|it| if it.contains(char::is_lowercase) { snake(it) } else { it.to_lowercase() }).collect()
}

/// In plain words, starting with the operation.
pub fn title(guard: &Guard, talk: &Conversation) -> String {
    let sending = |step: usize| talk.requests.iter().find(|it| it.at == step).map(|it| &it.sending);
    let behaviour = match talk.expectation {
        Some(Expectation::NoServerError(_)) => "answers without a server error".to_owned(),
        Some(Expectation::Fits(..)) => "answers as documented".to_owned(),
        Some(Expectation::Succeeds(_)) => "succeeds".to_owned(),
        Some(Expectation::Refused(step)) => match sending(*step).map(|it| (it.after, it.identity)) {
            Some((Some(Turn::Logout), _)) => "is refused after a logout".to_owned(),
            Some((Some(Turn::Demotion), _)) => "is refused after a demotion".to_owned(),
            Some((_, Some(_))) => "is refused to another user".to_owned(),
            _ => "is refused without a login".to_owned(),
        },
        Some(Expectation::Gone(_)) => "leaves nothing of what was deleted".to_owned(),
        Some(Expectation::Same(..))
            if guard.evidence.bug().is_some_and(|it| it.cause.oracle == Oracle::Idempotence) =>
        {
            "takes effect once when repeated".to_owned()
        }
        Some(Expectation::Same(..)) => "changes nothing".to_owned(),
        Some(Expectation::Holds { name, .. }) => format!("upholds that {}", words(name).join(" ")),
        None => {
            let responses = guard.claim.observation().traffic.iter().flat_map(|it| &it.responses);
            let status = responses.last().map_or(0, |it| it.status);
            if let Claim::Change(..) = guard.claim {
                format!("still returns {status}")
            } else {
                format!("returns {status}")
            }
        }
    };
    let condition = talk.requests.iter().find_map(|it| match it.sending.fault.map(|fault| fault.trouble) {
        Some(Trouble::LoseAnswer) => Some(" after a lost answer"),
        Some(Trouble::Duplicate) => Some(" after a duplicated call"),
        Some(Trouble::Delay(_)) => Some(" after a slow call"),
        Some(Trouble::Drop | Trouble::Fail) => Some(" after a failed call"),
        None if it.sending.together => Some(" in a race"),
        None => it.sending.restart.map(|_| " after a restart"),
    });
    // A test's id gives a meaning to brackets and colons.
    let subject = guard.evidence.target.path().replace(['[', ']', ':', '>'], " ");
    format!("{subject} {behaviour}{}", condition.unwrap_or_default())
}
