//! The guard of a change: one side's behaviour, in a test whose file loads on both sides.

use std::collections::BTreeMap;

use ecg_evidence::{Action, Aspect, Change, Effect, Expect, Fact, Observation, Outcome, Pin, Side, Subject, Symbol};

use super::function::asserted;
use super::imports::{self, Import, Imports};
use super::script::Script;
use super::style::Style;
use super::support::Helper;
use super::writer::{Purpose, Writer};

/// Each of them tells the sides apart, so more would only lengthen the test.
const MOST_FACTS: usize = 4;

/// One side as a pin, which ends where that side did.
pub fn pin(change: &Change, side: Side) -> Pin {
    let (mut case, observation) = (change.case.clone(), change.observation(side).clone());
    // A case that stalled does not say in which step.
    if case.invariant().is_none() && *observation.end() != Outcome::Stalled {
        case.steps.truncate(observation.outcomes.len().max(1));
    }
    let is_error = |fact: &&Fact| matches!(fact.expect, Expect::Raises(_));
    let mut facts: Vec<Fact> = change.facts(side).iter().filter(|it| !is_error(it)).take(MOST_FACTS).cloned().collect();
    let last = Subject::Result(observation.outcomes.len().saturating_sub(1));
    match error(&observation) {
        Some(class) => facts.push(Fact { subject: last, path: Vec::new(), expect: Expect::Raises(class) }),
        // The other side fails, or acts otherwise. The result is not known to be steady, but its class is.
        None if facts.is_empty() => {
            let is_class = |fact: &Fact| {
                fact.subject == last && fact.path.is_empty() && matches!(fact.expect, Expect::Instance(_))
            };
            facts.extend(observation.facts().into_iter().find(is_class));
        }
        None => {}
    }
    Pin { case, observation, facts, kills: Vec::new() }
}

fn error(seen: &Observation) -> Option<Symbol> {
    match seen.end() {
        Outcome::Raised(failure) => Some(failure.class),
        Outcome::Broken(_) => Some("builtins:AssertionError".into()),
        _ => None,
    }
}

/// Whether the case ended for want of a name that a test would import.
pub fn lacks_a_name(change: &Change, side: Side) -> bool {
    let seen = change.observation(side);
    let step = change.case.steps.get(seen.outcomes.len().saturating_sub(1));
    let is_member =
        step.is_some_and(|step| matches!(step.action, Action::Method(_) | Action::Write(_) | Action::Operate(_)));
    seen.failure().is_some_and(|failure| {
        let is = |class: &str| failure.lineage.iter().any(|name| name == class);
        failure.frames.is_empty() && (is("ImportError") || is("AttributeError") && !is_member)
    })
}

/// Whether this side gives a warning, if that is the change.
pub fn warning(change: &Change, side: Side) -> Option<bool> {
    let warns = |side| change.observation(side).effects.contains(&Effect::Warning);
    (change.aspect == Aspect::Effect && warns(side) != warns(side.other())).then(|| warns(side))
}

pub fn body(writer: &mut Writer, change: &Change, side: Side, style: &Style) {
    let (start, outer) = (writer.lines.len(), writer.imports.clone());
    let (pin, pytest) = (pin(change, side), writer.imports.module("pytest"));
    let is_lacking = lacks_a_name(change, side);
    // An invariant is checked after every step, so its error belongs to no one line.
    let spread = error(&pin.observation).filter(|_| pin.case.invariant().is_some());
    let is_bare = is_lacking || spread.is_some() || pin.observation.hangs() || pin.facts.is_empty();
    let facts = if is_bare { Vec::new() } else { asserted(&pin) };
    // Only the side that ended knows which results must be awaited or consumed.
    let observation = change.observation(if *pin.observation.end() == Outcome::Stalled { side.other() } else { side });
    let script = Script { case: &pin.case, observation, facts: &facts };
    writer.script(script);
    if let Some(class) = spread {
        let class = writer.imports.symbol(class);
        writer.enclose(start, &format!("with {pytest}.raises({class}):"));
    }
    if warning(change, side) == Some(true) {
        writer.enclose(start, &format!("with {pytest}.warns(Warning):"));
    }
    if pin.observation.hangs() {
        let error = if script.is_endless() { "(AssertionError, TimeoutError)" } else { "TimeoutError" };
        let limit = writer.helper(Helper::TimeLimit);
        writer.enclose(start, &format!("with {pytest}.raises({error}), {limit}():"));
    } else if change.observation(side.other()).hangs() {
        let limit = writer.helper(Helper::TimeLimit);
        writer.lines.push("return".to_owned());
        writer.enclose(start, &format!("with {limit}():"));
        // The limit lets errors pass.
        writer.lines.push(format!("{pytest}.fail(\"it raises an error\")"));
    }
    let own = take_one_sided(writer, change, &outer);
    if !own.is_empty() {
        writer.lines.insert(start, imports::render(&own, style));
    }
    if is_lacking {
        writer.enclose(start, &format!("with {pytest}.raises((AttributeError, ImportError)):"));
    }
}

/// Takes out of the file's imports those that came since `outer`, and that one side may lack.
fn take_one_sided(writer: &mut Writer, change: &Change, outer: &Imports) -> BTreeMap<Import, String> {
    let mut shared = Imports::default();
    let is_doubtful = |side| lacks_a_name(change, side) || *change.observation(side).end() == Outcome::Discarded;
    if !is_doubtful(Side::Old) && !is_doubtful(Side::New) {
        let mut case = change.case.clone();
        case.steps.truncate(change.before.outcomes.len().min(change.after.outcomes.len()));
        let script = Script { case: &case, observation: &Observation::default(), facts: &[] };
        Writer::new(&mut shared, writer.parameters, Purpose::Display).script(script);
    }
    let is_safe = |import: &Import| {
        outer.locals.contains_key(import)
            || shared.locals.contains_key(import)
            || imports::is_standard(&import.0)
            || import.0 == "pytest"
    };
    let (safe, own): (_, BTreeMap<_, _>) =
        std::mem::take(&mut writer.imports.locals).into_iter().partition(|(it, _)| is_safe(it));
    writer.imports.locals = safe;
    writer.imports.bound.retain(|name| !own.values().any(|local| local == name));
    own
}
