//! The shared titles, in the words of JavaScript.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Change, Lapse, Origin, Outcome, Side, Subject, Symbol, Value};
use ecg_lang::writing::title::{self, Title};
use ecg_lang::writing::{Idiom, words};
use ecg_lang::{Claim, Guard};

use super::declared::is_undefined;
use super::literal;
use super::manner::stem;

pub const IDIOM: Idiom =
    Idiom { comment: "//", before_title: "(\"", assertion: "globalThis:Error", subject, is_written_rule, lacks_a_name };

const WORDS: [(&str, &str); 8] = [
    ("raises", "throws"),
    ("none", "null"),
    ("nan", "NaN"),
    ("dict", "object"),
    ("mapping", "object"),
    ("list", "array"),
    ("tuple", "array"),
    ("text", "string"),
];

/// What people call it: a default export goes by its module.
fn subject(target: Symbol) -> String {
    let path = target.path().trim_end_matches(".new");
    let path = match path.strip_prefix("default") {
        Some(rest) if rest.is_empty() || rest.starts_with('.') => {
            literal::camel(stem(target.module()).rsplit('/').next().unwrap_or_default()) + rest
        }
        _ => path.to_owned(),
    };
    // A test's id gives a meaning to brackets and colons.
    path.replace(|it: char| !it.is_alphanumeric() && !"._$".contains(it), "")
}

pub fn name_of(class: Symbol) -> String {
    subject(class).rsplit('.').next().unwrap_or_default().to_owned()
}

pub fn is_written_rule(target: Symbol) -> bool {
    stem(target.module()).ends_with(".props") && ["prop", "invariant"].iter().any(|it| target.path().starts_with(it))
}

pub fn lacks_a_name(change: &Change, side: Side) -> bool {
    let seen = change.observation(side);
    let step = change.case.steps.get(seen.outcomes.len().saturating_sub(1));
    step.is_some_and(|step| matches!(step.action, Action::Call(_)))
        && seen.failure().is_some_and(|it| it.frames.is_empty() && it.origin == Origin::Caller)
}

/// One for each guard, none of which is among `existing`.
pub fn titles(guards: &[Guard], existing: &BTreeSet<String>) -> Vec<String> {
    let title = |guard: &Guard| {
        let mut title = Title::of(guard, &IDIOM);
        if let Claim::Pin(pin) = guard.claim
            && pin.observation.returned().is_some_and(is_undefined)
            && pin.facts.iter().any(|fact| matches!(fact.subject, Subject::Argument(_)))
        {
            // A call that gives nothing is named by what it does, as in other languages.
            let mut pin = pin.clone();
            pin.observation.outcomes.pop();
            pin.observation.outcomes.push(Outcome::Returned(Value::Null));
            title = Title::of(&Guard { claim: Claim::Pin(&pin), ..*guard }, &IDIOM);
        }
        if let Claim::Bug(bug) = guard.claim
            && let Some(lapse) = bug.observation.lapse().filter(|it| it.oracle() == bug.cause.oracle)
        {
            title.behaviour = vec![match lapse {
                Lapse::Unhandled(_) => "leaves_no_error_unhandled".to_owned(),
                Lapse::Unsettled => "settles".to_owned(),
                Lapse::Leaked => "leaves_nothing_running".to_owned(),
                Lapse::Polluted(_) => "leaves_prototypes_alone".to_owned(),
                Lapse::Nonsense(word) => format!("keeps_{word}_out_of_its_result"),
            }];
        }
        title
    };
    let names = title::names(&guards.iter().map(title).collect::<Vec<_>>(), &mut BTreeSet::new());
    let mut taken = existing.clone();
    let reword = |(guard, name): (&Guard, String)| {
        let subject = subject(guard.evidence.target);
        let mut rest = name[subject.len()..].to_owned();
        if let Some(failure) = guard.claim.observation().failure() {
            for verb in ["raises", "avoids"] {
                rest = rest.replace(
                    &format!("{verb}_{}", words::snake(failure.class.name())),
                    &format!("{verb}_{}", name_of(failure.class)),
                );
            }
        }
        let words = rest.split('_').map(|word| WORDS.iter().find(|(it, _)| *it == word).map_or(word, |(_, own)| own));
        let title = subject + &words.collect::<Vec<_>>().join(" ");
        let mut choices = std::iter::once(title.clone()).chain((2..).map(|number| format!("{title} {number}")));
        choices.find(|choice| taken.insert(choice.clone())).unwrap_or_default()
    };
    guards.iter().zip(names).map(reword).collect()
}
