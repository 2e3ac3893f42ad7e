//! The shared titles, in the words of Elixir.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Action, Case, Change, Oracle, Side, Step, Symbol, Value};
use ecg_lang::writing::title::{self, Title};
use ecg_lang::writing::{Idiom, words};
use ecg_lang::{Claim, Guard};

use super::literal;

pub const IDIOM: Idiom = Idiom {
    comment: "#",
    before_title: "test \"",
    assertion: "ExUnit.AssertionError:t",
    subject: |_| String::new(),
    is_written_rule,
    lacks_a_name,
};

const WORDS: [(&str, &str); 4] = [("none", "nil"), ("dict", "map"), ("mapping", "map"), ("text", "string")];

pub fn is_written_rule(target: Symbol) -> bool {
    target.module().ends_with("Props") && ["prop_", "invariant_"].iter().any(|it| target.path().starts_with(it))
}

pub fn lacks_a_name(change: &Change, side: Side) -> bool {
    let failure = change.observation(side).failure();
    failure.is_some_and(|it| it.frames.is_empty() && error_name(it.class) == "UndefinedFunctionError")
}

/// The module of an exception, or else `exit` or `throw`.
pub fn error_name(class: Symbol) -> &'static str {
    match class.path() {
        kind @ ("exit" | "throw") => kind,
        _ => class.module(),
    }
}

/// The title of a target's `describe`. A test's id gives a meaning to brackets and double colons.
pub fn group(target: Symbol) -> String {
    let plain = target.path().replace(|it: char| it.is_control() || "\"\\#[]".contains(it), "");
    plain.replace("::", ":").chars().take(100).collect()
}

/// The atom that a message or an answer starts with.
pub fn tag(value: &Value) -> Option<&'static str> {
    if let Value::Tuple(parts) = value { parts.first()?.as_atom() } else { value.as_atom() }
}

/// Such as `error_short`, for `{:error, :short}`.
fn tags(value: &Value) -> Option<String> {
    let parts = if let Value::Tuple(parts) = value { &parts[..] } else { std::slice::from_ref(value) };
    let tags = words::snake(&parts.iter().map_while(Value::as_atom).take(2).collect::<Vec<_>>().join(" "));
    (1..40).contains(&tags.len()).then_some(tags)
}

/// The case as titles should see it: a message is a member of its server.
fn worded(case: &Case) -> Case {
    let word = |step: &Step| {
        let name = match &step.action {
            Action::Method(name) => name.trim_end_matches("!named"),
            Action::Call(symbol) if ["GenServer", "Kernel", "Ecg"].contains(&symbol.module()) => {
                step.values().nth(1).and_then(tag).unwrap_or(symbol.path())
            }
            _ => return step.clone(),
        };
        Step { action: Action::Method(name.into()), ..step.clone() }
    };
    Case { steps: case.steps.iter().map(word).collect() }
}

fn title(guard: &Guard) -> Title {
    let raised = guard.claim.observation().failure().map(|it| error_name(it.class));
    let (mut title, behaviour) = match guard.claim {
        Claim::Pin(pin) => {
            let is_sent = pin.case.steps.last().is_some_and(super::servers::is_one_way);
            let pin = ecg_evidence::Pin { case: worded(&pin.case), ..pin.clone() };
            let behaviour = match pin.observation.returned() {
                Some(Value::Object(it)) if it.class.path() == "server" => Some("starts".to_owned()),
                Some(_) if is_sent => Some("is_handled".to_owned()),
                Some(value) if !is_written_rule(guard.evidence.target) => tags(value).map(|it| format!("returns_{it}")),
                _ => raised.map(|it| {
                    if it.starts_with(char::is_uppercase) { format!("raises_{it}") } else { format!("{it}s") }
                }),
            };
            (Title::of(&Guard { claim: Claim::Pin(&pin), ..*guard }, &IDIOM), behaviour)
        }
        Claim::Bug(bug) => {
            let behaviour = match bug.cause.oracle {
                Oracle::Crash => raised.map(|it| format!("avoids_{it}")),
                Oracle::Unsettled => Some("replies".to_owned()),
                Oracle::Leak => Some("leaves_no_process_behind".to_owned()),
                _ => None,
            };
            let bug = ecg_evidence::Bug { case: worded(&bug.case), ..bug.clone() };
            (Title::of(&Guard { claim: Claim::Bug(&bug), ..*guard }, &IDIOM), behaviour)
        }
        Claim::Change(..) => (Title::of(guard, &IDIOM), None),
    };
    title.behaviour.splice(..0, behaviour);
    title
}

/// One for each guard, without its group. With it, none is among `taken`.
pub fn titles(guards: &[Guard], mut taken: BTreeSet<String>) -> Vec<String> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    guards.iter().enumerate().for_each(|(at, it)| groups.entry(group(it.evidence.target)).or_default().push(at));
    let mut titles = vec![String::new(); guards.len()];
    for (group, places) in groups {
        let names = title::names(&Vec::from_iter(places.iter().map(|at| title(&guards[*at]))), &mut BTreeSet::new());
        for (at, name) in places.into_iter().zip(names) {
            let own = |word| WORDS.iter().find(|(it, _)| *it == word).map_or(word, |(_, own)| *own);
            let title = name.split('_').filter(|it| !it.is_empty()).map(own).collect::<Vec<_>>().join(" ");
            let title: String = literal::text(&title).replace(['"', '\\'], "").chars().take(120).collect();
            let mut choices = std::iter::once(title.clone()).chain((2..).map(|number| format!("{title} {number}")));
            titles[at] = choices.find(|choice| taken.insert(format!("{group} {choice}"))).unwrap_or_default();
        }
    }
    titles
}
