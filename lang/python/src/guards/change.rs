//! The guard of a change: one side's behaviour, in a test whose file loads on both sides.

use std::collections::BTreeMap;

use ecg_evidence::{Action, Change, Observation, Outcome, Side};

use super::IDIOM;
use super::Script;
use super::imports::{self, Import, Imports};
use super::style::Style;
use super::support::Helper;
use super::writer::{Purpose, Writer};
use ecg_lang::writing::claim::{asserted, error, side_as_pin, warning};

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

pub fn body(writer: &mut Writer, change: &Change, side: Side, style: &Style) {
    let (start, outer) = (writer.lines.len(), writer.imports.clone());
    let (pin, pytest) = (side_as_pin(change, side, &IDIOM), writer.imports.module("pytest"));
    let is_lacking = lacks_a_name(change, side);
    // An invariant is checked after every step, so its error belongs to no one line.
    let spread = error(&pin.observation, &IDIOM).filter(|_| pin.case.invariant().is_some());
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
