//! A user's rule that held, as a StreamData property.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Case, Step, Symbol, Value};
use ecg_lang::{Claim, Guard};

use super::literal::{self, joined};
use super::titles::is_written_rule;
use super::writer::{Writer, indented};

/// With a seed of its own it draws what it drew when it was promoted, so it cannot turn CI red by chance.
const OPTIONS: &str = "initial_seed: 0, max_runs: 50";

/// Adds a check of generated inputs to the first guard of a rule's pins. Returns whether it did.
pub fn extend(writer: &mut Writer, guard: &Guard) -> bool {
    let (Claim::Pin(pin), Some(pins)) = (guard.claim, guard.evidence.pins()) else { return false };
    let held = pins.cases.iter().filter(|it| it.observation.returned().is_some());
    let cases: Vec<_> = held.map(|it| &it.case).collect();
    let is_first = is_written_rule(guard.evidence.target) && cases.first() == Some(&&pin.case);
    if !is_first || !writer.layout.has_dependency("stream_data") {
        return false;
    }
    let check = match pin.case.invariant() {
        Some(rule) => sequences(writer, rule, &cases),
        None => calls(writer, &cases),
    };
    let Some((clauses, body)) = check else { return false };
    writer.lines.push(format!("\ncheck all({clauses}, {OPTIONS}) do\n{}\nend", indented(&body)));
    true
}

/// An invariant of a server, after the calls that were seen, in any order.
fn sequences(writer: &mut Writer, rule: Symbol, cases: &[&Case]) -> Option<(String, String)> {
    let (start, &[(0, module)]) = (cases[0].steps.first()?, &writer.servers[..]) else { return None };
    let stands_alone = |step: &&Step| {
        matches!(step.action, Action::Method(_))
            && step.values().next() == Some(&Value::Result(0))
            && step.values().skip(1).all(|it| !it.any(&|it| matches!(it, Value::Result(_) | Value::Make(_))))
    };
    let steps = cases.iter().flat_map(|it| &it.steps).filter(stands_alone);
    let server = writer.result(0);
    let as_function = |step: &Step| {
        let is_named = matches!(step.action, Action::Method(name) if name.ends_with("!named"));
        format!("fn {} -> {} end", if is_named { "_" } else { &server }, writer.expression(step))
    };
    let steps: BTreeSet<_> = steps.map(as_function).collect();
    if steps.is_empty() {
        return None;
    }
    writer.running.retain(|it| *it != module);
    let (restart, id) = (writer.start(start), literal::module(start.signature?.module()));
    let check = writer.call(rule, std::slice::from_ref(&server));
    writer.lines.push(format!("\ncalls = [\n{}\n]", indented(&Vec::from_iter(steps).join(",\n"))));
    Some((
        "steps <- list_of(member_of(calls), max_length: 8)".to_owned(),
        format!(
            "stop_supervised({id})\n{server} = {restart}\n\nfor step <- steps do\n  step.({server})\n  {check}\nend"
        ),
    ))
}

/// A `prop_*` function, on arguments like those that were seen.
fn calls(writer: &mut Writer, cases: &[&Case]) -> Option<(String, String)> {
    let steps: Vec<_> = cases.iter().filter(|it| it.steps.len() == 1).map(|it| &it.steps[0]).collect();
    let first = steps.first().filter(|it| !it.arguments.is_empty())?;
    let Action::Call(rule) = first.action else { return None };
    let names: Vec<_> = first.values().map(|_| writer.fresh("value")).collect();
    let clause = |(at, name): (usize, &String)| {
        let seen: Vec<_> = steps.iter().filter_map(|step| step.values().nth(at)).collect();
        format!("{name} <- {}", generator(writer, &seen))
    };
    let clauses = joined(names.iter().enumerate().map(clause));
    Some((clauses, writer.call(rule, &names)))
}

/// It stays within what was seen, which is all that is known to be valid.
fn generator(writer: &mut Writer, seen: &[&Value]) -> String {
    let integers = seen.iter().map(|it| if let Value::Int(number) = it { Some(*number) } else { None });
    let integers: Vec<_> = integers.collect::<Option<_>>().unwrap_or_default();
    if let (Some(min), Some(max)) = (integers.iter().min(), integers.iter().max()) {
        return format!("integer({min}..{max})");
    }
    let items: Vec<_> = seen.iter().flat_map(|it| it.children()).collect();
    if seen.iter().all(|it| matches!(it, Value::List(_))) && !items.is_empty() {
        let least = seen.iter().map(|it| it.children().len()).min().unwrap_or_default();
        return format!("list_of({}, min_length: {least})", generator(writer, &items));
    }
    let mut choices: Vec<_> = seen.iter().map(|it| writer.value(it)).collect();
    choices.sort();
    choices.dedup();
    format!("member_of([{}])", choices.join(", "))
}
