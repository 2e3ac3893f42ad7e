//! Test names that state the behaviour.

use std::collections::BTreeSet;

use ecg_evidence::{
    Access, Action, Bug, Case, Change, Check, Expect, Oracle, Outcome, Pin, Reply, Shape, Side, Step, Subject, Symbol,
    Value,
};

use super::Idiom;
use super::claim::{self, asserted};
use super::words::{self, snake};
use crate::{Claim, Guard};

/// Leaves room for the rest of its line.
const LONGEST: usize = 80;
const DETAILS: usize = 6;
/// Every pin's name has one of these after its target.
pub const VERBS: [&str; 11] =
    ["builds", "holds", "keeps", "leaves", "raises", "rejects", "returns", "sets", "then", "updates", "yields"];

/// What each rule promises. `{}` stands for its partner.
const RULES: &[(&str, &str)] = &[
    ("read-back", "is_undone_by_{}"),
    ("write-back", "reads_what_{}_writes"),
    ("copy", "equals_its_copy"),
    ("deep-copy", "equals_its_deep_copy"),
    ("reload", "survives_pickling"),
    ("rebuild", "is_rebuilt_from_its_repr"),
    ("copy-works", "works_on_a_deep_copy"),
    ("valid-parses", "accepts_only_what_{}_reads"),
    ("equal-hash", "hashes_alike_when_equal"),
    ("equal-symmetric", "is_equal_both_ways_or_neither"),
    ("equal-unequal", "is_never_both_equal_and_unequal"),
    ("order-strict", "is_never_less_both_ways"),
    ("order-agrees", "agrees_with_the_other_comparisons"),
    ("in-place", "matches_its_plain_form"),
    ("reflected", "is_the_same_from_either_side"),
    ("atomic", "changes_nothing_when_it_fails"),
    ("half-change", "changes_nothing_when_it_fails"),
    ("argument-kept", "leaves_its_argument_alone"),
    ("argument-asked", "leaves_its_argument_alone"),
    ("default-kept", "starts_from_a_fresh_default"),
    ("read-only", "leaves_its_object_alone"),
    ("length", "keeps_length_in_step_with_items"),
    ("membership", "contains_each_item"),
    ("indexing", "keeps_indexing_in_step_with_items"),
    ("keys", "can_look_up_each_key"),
    ("position", "finds_each_item_in_its_place"),
    ("reversal", "reverses_its_items"),
    ("recursion-growth", "recursion_does_not_explode"),
    ("output-growth", "output_does_not_explode"),
];

/// What can be said of a test. Each phrase has the most telling wording first.
pub struct Title {
    subject: String,
    pub behaviour: Vec<String>,
    /// Said whenever there is room.
    conditions: [Vec<String>; 2],
    /// Said only to tell two tests apart.
    details: [Vec<String>; DETAILS],
}

impl Title {
    pub fn of(guard: &Guard, idiom: &Idiom) -> Self {
        let case = guard.claim.case();
        let own = focus(case, guard.evidence.target);
        // A pin asserts what its last step does, which may come after the target's.
        let at = if let Claim::Pin(_) = guard.claim { case.steps.len().saturating_sub(1) } else { own };
        let sequel = case.steps.get(at).filter(|_| at != own).map(|step| format!("_then_{}", words::verb(step)));
        let inputs = case.steps.get(at).map(inputs).unwrap_or_default();
        let positional: Vec<_> = inputs.iter().filter(|(name, _)| name.is_none()).map(|(_, value)| *value).collect();
        let mut edges = Vec::from_iter(positional.first().and_then(|value| words::edge(value)));
        if positional.len() > 1 && !positional.iter().all(|value| words::edge(value) == edges.first().cloned()) {
            // With several inputs, one at its edge is seldom what the test is about.
            edges.retain(|_| matches!(guard.claim, Claim::Bug(_)));
        }
        let behaviour = match guard.claim {
            Claim::Bug(bug) => vec![promise(bug)],
            Claim::Change(change, side) => {
                vec![of_change(change, side, idiom, &mut edges, positional.first().copied())]
            }
            Claim::Pin(_) if (idiom.is_written_rule)(guard.evidence.target) => vec!["holds".to_owned()],
            Claim::Pin(pin) => behaviour(pin, &mut edges, positional.first().copied()),
        };
        let earlier = case.steps.iter().take(at).rev();
        let is_event = |step: &&Step| !matches!(step.action, Action::Call(_) | Action::StandIn(_));
        let before =
            earlier.clone().filter(is_event).find(|step| step.signature != Some(guard.evidence.target) || at == own);
        let settings = earlier.clone().filter(|step| matches!(step.action, Action::Call(_))).find_map(keywords);
        let kinds: Vec<_> = positional.iter().take(3).map(|value| words::kind(value)).collect();
        let first = positional.first().and_then(|value| words::spelled(value));
        let phrase = |lead: &str, words: Option<String>| Vec::from_iter(words.map(|words| format!("{lead}_{words}")));
        Self {
            subject: (idiom.subject)(guard.evidence.target) + &sequel.unwrap_or_default(),
            behaviour,
            conditions: [phrase("for", edges.pop()), phrase("with", case.steps.get(at).and_then(keywords))],
            details: [
                phrase("after", before.map(words::verb)),
                phrase("using", settings),
                phrase("given", Some(given(&kinds))),
                phrase("of", first),
                phrase("from", case.steps.first().filter(|_| at > 0).and_then(|step| sample(step.values()))),
                phrase("like", sample(positional.iter().copied())),
            ],
        }
    }

    /// Keeps what is true of both.
    pub fn merge(mut self, other: Self) -> Self {
        let phrases = [&mut self.behaviour].into_iter().chain(&mut self.conditions).chain(&mut self.details);
        let others = [&other.behaviour].into_iter().chain(&other.conditions).chain(&other.details);
        phrases.zip(others).for_each(|(own, other)| own.retain(|wording| other.contains(wording)));
        self
    }
}

/// One name for each title, none of which is `taken`.
pub fn names(titles: &[Title], taken: &mut BTreeSet<String>) -> Vec<String> {
    let extend = |name: &mut String, phrase: &[String]| {
        if let Some(words) = phrase.first().filter(|words| name.len() + words.len() < LONGEST) {
            *name += &format!("_{words}");
        }
    };
    let mut names = Vec::new();
    for title in titles {
        let mut name = format!("{}_{}", title.subject, title.behaviour.first().map_or("returns_value", String::as_str));
        for phrase in &title.conditions {
            let said = phrase.first().and_then(|words| words.strip_prefix("with"));
            if !said.is_some_and(|keywords| name.ends_with(keywords)) {
                extend(&mut name, phrase);
            }
        }
        names.push(name);
    }
    for detail in 0..DETAILS {
        let before = names.clone();
        for (index, name) in names.iter_mut().enumerate() {
            let mut namesakes = titles.iter().zip(&before).filter(|(_, other)| *other == name);
            let own = &titles[index].details[detail];
            if taken.contains(name) || namesakes.any(|(other, _)| other.details[detail] != *own) {
                extend(name, own);
            }
        }
    }
    for name in &mut names {
        let mut choices = std::iter::once(name.clone()).chain((2..).map(|number| format!("{name}_{number}")));
        *name = choices.find(|choice| !taken.contains(choice)).unwrap_or_default();
        taken.insert(name.clone());
    }
    names
}

/// The step that the case is about.
fn focus(case: &Case, target: Symbol) -> usize {
    let own = case.steps.iter().rposition(|step| step.signature == Some(target));
    own.or_else(|| case.steps.iter().rposition(|step| !matches!(step.action, Action::Check(_)))).unwrap_or_default()
}

/// A step's arguments, less its receiver.
fn inputs(step: &Step) -> Vec<(Option<&str>, &Value)> {
    let receivers = usize::from(!matches!(step.action, Action::Call(_) | Action::StandIn(_)));
    step.arguments.iter().skip(receivers).map(|given| (given.name.map(|name| name.as_str()), &given.value)).collect()
}

/// A few words from the first literals among these values.
fn sample<'a>(values: impl Iterator<Item = &'a Value>) -> Option<String> {
    let mut parts = Vec::new();
    for value in values {
        value.walk(&mut |inner| match inner {
            Value::Text(text) if !text.is_empty() => parts.push(text.clone()),
            Value::Int(number) => parts.push(number.to_string().replace('-', "minus ")),
            _ => parts.extend(words::edge(inner)),
        });
    }
    let words = snake(&parts.join(" "));
    let words: Vec<_> = words.split('_').filter(|word| (1..=12).contains(&word.len())).take(4).collect();
    (!words.is_empty()).then(|| words.join("_"))
}

fn given(kinds: &[String]) -> String {
    match kinds {
        [] => "nothing".to_owned(),
        [a, b] if a == b => format!("{a}_twice"),
        [_, _, _] => "three_arguments".to_owned(),
        _ => kinds.join("_and_"),
    }
}

fn keywords(step: &Step) -> Option<String> {
    let names = step.arguments.iter().filter_map(|argument| argument.name).map(|name| snake(&name));
    let names: Vec<_> = names.filter(|name| !name.is_empty()).take(3).collect();
    let (last, others) = names.split_last()?;
    Some(if others.is_empty() { last.clone() } else { format!("{}_and_{last}", others.join("_")) })
}

fn promise(bug: &Bug) -> String {
    match (bug.cause.oracle, bug.observation.failure()) {
        (Oracle::Crash, Some(failure)) => format!("avoids_{}", snake(failure.class.name())),
        (Oracle::Hang, _) => "finishes".to_owned(),
        (Oracle::ReturnType, _) if states_a_range(&bug.case) => "keeps_to_its_stated_range".to_owned(),
        (Oracle::ReturnType, _) => "gives_its_declared_type".to_owned(),
        (Oracle::Property, _) => "is_not_broken".to_owned(),
        (Oracle::Invariant, _) => format!("holds_{}", snake(&bug.cause.statement)),
        (oracle, _) => {
            let rule = bug.case.derivation().map(|derivation| derivation.rule);
            let partner = rule.and_then(|rule| rule.partner).map_or(String::new(), |partner| snake(partner.name()));
            let known = rule.and_then(|rule| RULES.iter().find(|(name, _)| rule.name == *name));
            known.map_or(broadly(oracle), |(_, words)| words).replace("{}", &partner)
        }
    }
}

fn of_change(change: &Change, side: Side, idiom: &Idiom, edges: &mut Vec<String>, input: Option<&Value>) -> String {
    let pin = claim::side_as_pin(change, side, idiom);
    let words = match (pin.observation.end(), claim::warning(change, side)) {
        _ if (idiom.lacks_a_name)(change, side) => "is_missing".to_owned(),
        _ if pin.observation.hangs() => "never_ends".to_owned(),
        (_, Some(warns)) => if warns { "warns" } else { "gives_no_warning" }.to_owned(),
        (Outcome::Broken(_), _) => "breaks_its_rule".to_owned(),
        (Outcome::Returned(_), _) if pin.case.derivation().is_some() => "keeps_its_rule".to_owned(),
        _ => behaviour(&pin, edges, input).into_iter().next().unwrap_or_else(|| "runs".to_owned()),
    };
    format!("{}_{words}", if side == Side::Old { "still" } else { "now" })
}

fn states_a_range(case: &Case) -> bool {
    let Some(Action::Check(Check::Fits(shape))) = case.steps.last().map(|step| &step.action) else { return false };
    match **shape {
        Shape::Int { min, max } => min.or(max).is_some(),
        Shape::Float { min, max } => min.or(max).is_some(),
        _ => false,
    }
}

/// For a rule that has no words of its own.
fn broadly(oracle: Oracle) -> &'static str {
    match oracle {
        Oracle::Reference => "matches_the_built_in",
        Oracle::RoundTrip => "survives_a_round_trip",
        Oracle::Idempotence => "leaves_its_own_result_alone",
        Oracle::Purity => "changes_nothing",
        Oracle::Docs => "gives_what_its_docs_show",
        _ => "agrees_with_itself",
    }
}

/// Takes the input's edge out of `edges` if the wording already says it.
fn behaviour(pin: &Pin, edges: &mut Vec<String>, input: Option<&Value>) -> Vec<String> {
    let facts = asserted(pin);
    let Some(step) = pin.case.steps.last() else { return Vec::new() };
    if let Some(Expect::Raises(class)) = facts.iter().map(|fact| &fact.expect).find(|e| matches!(e, Expect::Raises(_)))
    {
        // With a setting beside it, or a method that is only missing, the input is not what is turned away.
        let is_to_blame = keywords(step).is_none() && class.name() != "NotImplementedError";
        let rejected = edges.pop().filter(|_| is_to_blame).map(|edge| format!("rejects_{edge}"));
        return rejected.into_iter().chain([format!("raises_{}", snake(class.name()))]).collect();
    }
    let last = pin.case.steps.len() - 1;
    let result = facts.iter().find(|fact| fact.subject == Subject::Result(last));
    let left =
        facts.iter().find_map(|fact| if let Subject::Argument(at) = fact.subject { Some((at, fact)) } else { None });
    let Outcome::Returned(returned) = pin.observation.end() else { return Vec::new() };
    if let Some(wording) = of_outside_calls(pin, returned) {
        return vec![wording.to_owned()];
    }
    let written = facts.iter().filter(|fact| pin.observation.is_written(fact)).find_map(|fact| match fact.subject {
        Subject::Rows(model) => pin.observation.rows_of(model),
        _ => None,
    });
    if let Some(rows) = written {
        return vec![format!("{}_{}", rows.verb(), words::row(rows))];
    }
    if let Some((at, fact)) = left.filter(|_| result.is_none() || *returned == Value::Null) {
        let given = step.arguments.get(at).map(|argument| &argument.value);
        let verb = match (&fact.expect, given) {
            (Expect::Equal(after), Some(given)) if after == given => "keeps",
            // Only a call that gives nothing back is sure to be there for its effect.
            (_, given) if *returned != Value::Null || matches!(given, Some(Value::Make(_))) => "leaves",
            _ => "updates",
        };
        let part = fact.path.first().map(words::access).or(given.map(words::noun));
        // Of several parts, there is no telling which one changed.
        let is_alone =
            facts.iter().all(|other| other.subject != fact.subject || other.path.first() == fact.path.first());
        return part
            .filter(|_| is_alone)
            .into_iter()
            .chain(["state".to_owned()])
            .map(|part| format!("{verb}_{part}"))
            .collect();
    }
    let is_constructor = matches!(step.action, Action::Call(class) if words::is_constructor(class));
    let mut wordings = Vec::new();
    match (result.map(|fact| (fact.path.first(), &fact.expect)), is_constructor) {
        (Some((Some(Access::Drain | Access::First(_)), expect)), _) => {
            wordings.extend((*expect == Expect::Equal(Value::List(Vec::new()))).then(|| "yields_nothing".to_owned()));
            wordings.push("yields_items".to_owned());
        }
        (Some((Some(access @ Access::Attribute(_)), _)), true) => {
            wordings.push(format!("sets_{}", words::access(access)))
        }
        (Some((None, Expect::Callable)), _) => wordings.push("returns_function".to_owned()),
        _ => {}
    }
    if is_constructor {
        wordings.push("builds_instance".to_owned());
    } else {
        let is_same = input == Some(returned)
            && edges.is_empty()
            && returned.as_number().is_none()
            && !matches!(returned, Value::Bool(_));
        let exact =
            words::edge(returned).or_else(|| words::spelled(returned).filter(|_| returned.as_number().is_none()));
        let number = returned.as_number().map(|_| "number".to_owned());
        let all = [is_same.then(|| "its_input".to_owned()), exact, Some(words::kind(returned)), number];
        wordings.extend(
            all.into_iter().flatten().filter(|words| !words.is_empty()).map(|words| format!("returns_{words}")),
        );
    }
    wordings
}

/// For a test's name, where its outside calls are what it is about.
fn of_outside_calls(pin: &Pin, returned: &Value) -> Option<&'static str> {
    let mishap = (0..pin.observation.outside.len()).find_map(|call| match pin.case.reply(call) {
        Reply::Fails => Some("handles_failure"),
        Reply::TimesOut => Some("handles_timeout"),
        reply => (!reply.is_success()).then_some("handles_error_status"),
    });
    let last = pin.observation.outside.last().filter(|_| *returned == Value::Null);
    mishap.or(last.map(|call| if call.is_request { "sends_request" } else { "sends_message" }))
}
