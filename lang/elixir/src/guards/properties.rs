//! A user's rule that held, as a StreamData property.

use ecg_evidence::{Action, Case, Step, Value};
use ecg_lang::{Claim, Guard};

use super::literal::joined;
use super::titles::is_written_rule;
use super::writer::{Writer, indented};

/// With a seed of its own it draws what it drew when it was promoted, so it cannot turn CI red by chance.
const OPTIONS: &str = "initial_seed: 0, max_runs: 50";

/// Adds a check of generated inputs to the first guard of a rule's pins. Returns whether it did.
pub fn extend(writer: &mut Writer, guard: &Guard) -> bool {
    let (Claim::Pin(pin), Some(pins)) = (guard.claim, guard.evidence.pins()) else { return false };
    let is_rule = |case: &Case| case.invariant().is_some() || is_written_rule(guard.evidence.target);
    let held = pins.cases.iter().filter(|it| is_rule(&it.case) && it.observation.returned().is_some());
    let cases: Vec<_> = held.map(|it| &it.case).collect();
    if cases.first() != Some(&&pin.case) || !writer.layout.has_dependency("stream_data") {
        return false;
    }
    let Some((clauses, body)) = sequences(writer, &cases).or_else(|| calls(writer, &cases)) else { return false };
    writer.lines.push(format!("\ncheck all({clauses}, {OPTIONS}) do\n{}\nend", indented(&body)));
    true
}

/// An invariant, after the steps that were seen, in any order.
fn sequences(writer: &mut Writer, cases: &[&Case]) -> Option<(String, String)> {
    let rule = cases[0].invariant().filter(|_| writer.servers.len() == 1)?;
    let stands_alone = |step: &&Step| {
        step.values().next() == Some(&Value::Result(0))
            && !matches!(step.action, Action::Check(_))
            && !matches!(step.action, Action::Call(it) if it.as_str() == "GenServer:stop")
            && step.values().skip(1).all(|it| !it.any(&|it| matches!(it, Value::Result(_))))
    };
    let steps = cases.iter().flat_map(|case| &case.steps).filter(stands_alone);
    let mut steps: Vec<_> = steps.map(|step| format!("fn -> {} end", writer.expression(step))).collect();
    steps.sort();
    steps.dedup();
    let server = writer.result(0);
    let body = format!("step.()\n{}", writer.call(rule, &[server]));
    (!steps.is_empty()).then(|| (format!("step <- member_of([{}])", steps.join(", ")), body))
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
