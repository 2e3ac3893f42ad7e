//! How two observations of one case differ, once what is no behaviour is left out.

use std::collections::BTreeSet;

use ecg_evidence::{
    Access, Action, Aspect, Case, Category, Check, Effect, Expect, Fact, Observation, Operation, Origin, Outcome,
    Subject, Symbol, Value,
};
use ecg_explore::{Doubt, Index};

use super::{NEW, OLD};

/// In a value with more parts than this, a view may have been left out for lack of room.
const FULLY_SEEN: usize = 250;

#[derive(Clone, Debug, PartialEq)]
pub struct Contrast {
    pub aspect: Aspect,
    /// How it differs, in words that hold no value.
    pub how: String,
    /// For each side, the facts that hold there and break on the other.
    pub facts: [Vec<Fact>; 2],
}

/// What there is to hold against a difference. Less is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grade {
    pub suspicion: Option<&'static str>,
    pub rank: u32,
}

/// A case that tests a rule as an ordinary one, whose last step gives the rule's answer.
pub fn plain(mut case: Case) -> Option<Case> {
    // How much work a call takes is no behaviour.
    if ecg_explore::template_of(&case).is_some_and(|it| it.oracle == ecg_evidence::Oracle::Growth) {
        return None;
    }
    for at in (0..case.steps.len()).rev() {
        let step = &mut case.steps[at];
        step.derivation = None;
        match step.action {
            Action::Check(Check::Equal) => step.action = Action::Operate(Operation::Equal),
            Action::Check(Check::True) => step.action = Action::Operate(Operation::Truth),
            Action::Check(Check::Assume | Check::Fits(_)) => case.remove(at),
            _ => {}
        }
    }
    (!case.steps.is_empty() && !case.is_scenario()).then_some(case)
}

pub fn never_ends(seen: &Observation) -> bool {
    matches!(seen.end(), Outcome::OutOfFuel { .. } | Outcome::Stalled)
}

fn ending(seen: &Observation) -> String {
    match seen.end() {
        Outcome::Raised(failure) => format!("raises {}", failure.class.name()),
        Outcome::OutOfFuel { .. } | Outcome::Stalled => "does not end".to_owned(),
        Outcome::Died(_) => "ends its process".to_owned(),
        _ => "returns".to_owned(),
    }
}

/// Where a program or a file lies differs between two sides by itself.
fn deeds(seen: &Observation) -> BTreeSet<String> {
    let deed = |effect: &Effect| match effect {
        Effect::Program(_) | Effect::AllowedProgram(_) => Some("starts a program".to_owned()),
        Effect::Write(_) => Some("writes outside its scratch folder".to_owned()),
        Effect::Process(_) => Some("acts on its own process".to_owned()),
        Effect::Network(_) | Effect::Stdin | Effect::Scratch | Effect::Warning => Some(effect.to_string()),
        _ => None,
    };
    let calls = (!seen.outside.is_empty()).then(|| "makes an outside call".to_owned());
    seen.effects.iter().filter_map(deed).chain(calls).collect()
}

/// A class that moved to another module is still the same.
fn unplaced(symbol: Symbol) -> Symbol {
    Symbol::new("", symbol.path())
}

fn unplace(value: &mut Value) {
    value.walk_mut(&mut |inner| match inner {
        Value::Named(symbol) => *symbol = unplaced(*symbol),
        Value::Make(step) => {
            if let Action::Call(symbol) = &mut step.action {
                *symbol = unplaced(*symbol);
            }
        }
        Value::Object(object) => {
            object.ancestors.iter_mut().chain([&mut object.class]).for_each(|it| *it = unplaced(*it));
        }
        _ => {}
    });
}

fn breaks(fact: &Fact, seen: &Observation) -> bool {
    if fact.holds(seen) {
        return false;
    }
    let (mut fact, mut seen) = (fact.clone(), seen.clone());
    match &mut fact.expect {
        Expect::Equal(value) => unplace(value),
        Expect::Instance(class) => *class = unplaced(*class),
        _ => {}
    }
    let results =
        seen.outcomes.iter_mut().filter_map(|it| if let Outcome::Returned(it) = it { Some(it) } else { None });
    results.chain(seen.after.iter_mut().map(|(_, value)| value)).for_each(unplace);
    !fact.holds(&seen)
}

/// Whether the fact looks at an object in a way that `seen` does not offer, and whether that is sure to break it.
fn lacks_view(fact: &Fact, seen: &Observation) -> Option<bool> {
    let root = match fact.subject {
        Subject::Result(step) => match seen.outcomes.get(step)? {
            Outcome::Returned(value) => value,
            _ => return None,
        },
        Subject::Sent => return None,
        Subject::Argument(at) => &seen.after.iter().find(|it| it.0 == at)?.1,
        Subject::Rows(_) => return None,
    };
    let mut value = root;
    for access in &fact.path {
        value = match (access, value) {
            (Access::Drain | Access::First(_), Value::Object(object)) => {
                &object.views.iter().find(|it| it.0 == *access)?.1
            }
            (_, Value::Object(object)) => match object.views.iter().find(|it| it.0 == *access) {
                Some((_, inner)) => inner,
                None => {
                    let mut parts = 0;
                    root.walk(&mut |_| parts += 1);
                    // Any other view is missing too where a built-in ancestor gives it.
                    let is_attribute = matches!(access, Access::Attribute(_));
                    return Some(is_attribute && parts < FULLY_SEEN && !object.views.is_empty());
                }
            },
            (Access::Index(at), Value::List(items) | Value::Tuple(items)) => items.get(*at)?,
            (Access::Key(key), Value::Map(pairs)) => &pairs.iter().find(|it| it.0 == *key)?.1,
            _ => return None,
        };
    }
    // An object that passes for plain data may well equal it.
    let passes = matches!(value, Value::Object(it) if it.is_data() && (!fact.path.is_empty() || !it.views.is_empty()));
    (passes && matches!(fact.expect, Expect::Equal(_))).then_some(false)
}

/// An object may claim to equal the plain value whose place it took. Its length tells the two apart.
fn length_against_object(fact: &Fact, other: &Observation) -> Option<Fact> {
    let (Subject::Result(step), Expect::Equal(value), []) = (fact.subject, &fact.expect, &fact.path[..]) else {
        return None;
    };
    let length = match value {
        Value::Text(text) => text.chars().count(),
        Value::List(items) | Value::Tuple(items) => items.len(),
        _ => return None,
    };
    let is_object = matches!(other.outcomes.get(step), Some(Outcome::Returned(Value::Object(it))) if !it.is_data());
    let fact = Fact { path: vec![Access::Length], expect: Expect::Equal(Value::Int(length as i64)), ..fact.clone() };
    (is_object && !fact.holds(other)).then_some(fact)
}

/// `seen` holds, for each side, what one or more worlds showed. A fact must hold in all of one and in none of the other.
pub fn contrast(case: &Case, seen: [&[Observation]; 2]) -> Option<Contrast> {
    let [before, after] = seen.map(|all| &all[0]);
    let is_void = |it: &Observation| {
        *it.end() == Outcome::Discarded || it.effects.iter().any(|it| matches!(it, Effect::Hidden(_)))
    };
    let is_steady = |all: &[Observation]| all.iter().all(|it| !is_void(it) && ending(it) == ending(&all[0]));
    if !seen.into_iter().all(is_steady) {
        return None;
    }
    let is_blocked = before.blocked().or(after.blocked()).is_some();
    let is_hash = |fact: &Fact| {
        matches!((fact.subject, &fact.expect), (Subject::Result(at), Expect::Equal(_))
            if case.steps.get(at).is_some_and(|it| it.action == Action::Operate(Operation::Hash)))
    };
    let facts = [OLD, NEW].map(|side| {
        let (own, other) = (seen[side], seen[1 - side]);
        let mut facts = if is_blocked { Vec::new() } else { own[0].facts() };
        facts.retain(|fact| !fact.holds(&other[0]) && (!is_hash(fact) || other[0].returned().is_none()));
        for world in own {
            facts = facts.into_iter().flat_map(|fact| fact.remainder(world)).collect();
        }
        // A view that is new adds to the interface, and changes nothing that was there.
        facts.retain(|fact| lacks_view(fact, &other[0]).is_none_or(|is_sure| is_sure && side == OLD));
        facts.sort_by_key(|fact| lacks_view(fact, &other[0]).is_some());
        facts.into_iter().filter(|fact| other.iter().all(|it| breaks(fact, it))).take(6).collect::<Vec<_>>()
    });
    let facts = [OLD, NEW].map(|side| {
        let lengths = facts[side].iter().filter_map(|fact| length_against_object(fact, &seen[1 - side][0]));
        facts[side].iter().cloned().chain(lengths).collect::<Vec<_>>()
    });
    let Some(first) = facts.iter().flatten().next() else {
        let [old, new] = [before, after].map(deeds);
        let is_steady = seen.iter().all(|all| all.iter().all(|it| deeds(it) == deeds(&all[0])));
        let gained = new.difference(&old).map(|deed| format!("now {deed}"));
        let how = gained.chain(old.difference(&new).map(|deed| format!("no longer {deed}"))).next()?;
        let ends = !never_ends(before) && !never_ends(after);
        return (is_steady && ends).then_some(Contrast { aspect: Aspect::Effect, how, facts });
    };
    let has_receiver = case.steps.last().is_some_and(|it| !matches!(it.action, Action::Call(_)));
    let (aspect, how) = match first.subject {
        _ if ending(before) != ending(after) => (Aspect::Error, format!("{} -> {}", ending(before), ending(after))),
        _ if lacks_view(first, after).is_some() => (Aspect::State, "shows less".to_owned()),
        Subject::Sent => (Aspect::Effect, "sends something else".to_owned()),
        Subject::Result(_) => (Aspect::Result, String::new()),
        Subject::Argument(0) if has_receiver => (Aspect::State, String::new()),
        Subject::Argument(_) => (Aspect::Argument, String::new()),
        Subject::Rows(model) => (Aspect::Rows, model.name().to_owned()),
    };
    Some(Contrast { aspect, how, facts })
}

/// How many of its steps a case needs to show a difference.
pub fn needed(contrast: &Contrast, seen: [&Observation; 2]) -> usize {
    let step = |fact: &Fact| if let Subject::Result(at) = fact.subject { Some(at + 1) } else { None };
    let ran = seen
        .map(|it| if matches!(it.end(), Outcome::Stalled | Outcome::Died(_)) { usize::MAX } else { it.outcomes.len() });
    contrast.facts.iter().flatten().filter_map(step).chain([ran[OLD].max(ran[NEW])]).min().unwrap_or(usize::MAX)
}

/// Whether one side has no such call at all. That is a matter of the interface.
pub fn is_unknown_call(indexes: [&Index; 2], case: &Case, seen: [&Observation; 2]) -> bool {
    [OLD, NEW].into_iter().any(|side| {
        let refused = seen[side].failure().filter(|it| it.category == Category::Type && it.frames.is_empty());
        let step = refused.and_then(|_| case.steps.get(seen[side].outcomes.len() - 1));
        step.filter(|step| step.signature.is_some()).is_some_and(|step| {
            let shape = |index: &Index| {
                let parameters = &index.signature_of(step)?.parameters;
                Some(parameters.iter().map(|it| (it.name, it.passing, it.required)).collect::<Vec<_>>())
            };
            shape(indexes[OLD]) != shape(indexes[NEW]) && !(side == NEW && matches!(step.action, Action::Operate(_)))
        })
    })
}

pub fn grade(indexes: [&Index; 2], case: &Case, seen: [&Observation; 2], contrast: &Contrast) -> Grade {
    let doubts = indexes.into_iter().filter(|it| it.knows(case)).filter_map(|it| Doubt::of(it, case));
    let doubt = doubts.min();
    let failures = seen.map(Observation::failure);
    let is_misuse = failures.iter().flatten().any(|it| it.category == Category::Type)
        && doubt.is_some_and(|it| it.basis == ecg_evidence::Basis::Guessed)
        && !indexes.iter().any(|it| it.suggests_its_types(case));
    let by_accident = failures.iter().all(|it| it.is_some_and(|it| it.origin != Origin::Raise));
    let is_the_machines =
        failures.iter().flatten().any(|it| matches!(it.category, Category::Memory | Category::Recursion))
            || seen.iter().any(|it| never_ends(it) || matches!(it.end(), Outcome::Died(_)));
    let suspicion = match doubt {
        None => Some("its input is outside the declared types"),
        Some(doubt) if doubt.defiant || is_misuse => Some("nothing suggests that a user would pass such an input"),
        _ if by_accident => Some("both sides fail by accident, only with different errors"),
        _ if is_the_machines && !ecg_explore::is_small(case) => Some("it needs a large input, and may only be slow"),
        _ if seen.iter().any(|it| it.effects.contains(&Effect::Random)) => Some("it uses randomness"),
        _ => None,
    };
    let doubt = doubt.unwrap_or(Doubt::MOST);
    let rank = 20 * doubt.basis as u32
        + 100 * u32::from(doubt.odd)
        + 150 * u32::from(failures.iter().all(Option::is_some))
        + 300 * u32::from(contrast.facts[OLD].is_empty());
    Grade { suspicion, rank }
}

pub fn summary(syntax: &dyn ecg_lang::Syntax, contrast: &Contrast, seen: [&Observation; 2]) -> String {
    let said = |side: usize| match seen[side].end() {
        Outcome::Returned(value) => {
            let text = syntax.value(value);
            if text.chars().count() <= 30 { format!("returns {text}") } else { "returns a value".to_owned() }
        }
        _ => ending(seen[side]),
    };
    let (old, new) = (said(OLD), said(NEW));
    let past = old.replacen("returns", "returned", 1).replacen("raises", "raised", 1);
    let past = past.replacen("does not end", "did not end", 1).replacen("ends its", "ended its", 1);
    match contrast.aspect {
        Aspect::Effect => contrast.how.clone(),
        Aspect::Rows => format!("leaves other rows of {}", contrast.how),
        Aspect::Argument => "leaves an argument in another state".to_owned(),
        Aspect::State if contrast.how.is_empty() => "leaves its object in another state".to_owned(),
        Aspect::State => "has an object that no longer shows all that it did".to_owned(),
        _ if old == new => "returns something else".to_owned(),
        _ => format!("{new}, where it {past}"),
    }
}
