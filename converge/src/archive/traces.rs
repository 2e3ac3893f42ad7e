//! traces/ and counterexamples/: what ran and what happened, as plain text.

use ecg_evidence::{Bug, Case, Document, Frame, Observation, Outcome, Pins};
use ecg_lang::Syntax;

use super::markdown::{lines, printable};
use super::{document, mutants, traffic};

pub fn of_bug(syntax: &dyn Syntax, bug: &Bug) -> Vec<Document> {
    let original = syntax.statements(&bug.original, &Observation::default());
    let documents = vec![
        document("traces/smallest.txt", trace(syntax, &bug.case, &bug.observation)),
        document("counterexamples/smallest.txt", lines(&syntax.reproduction(bug))),
        document("counterexamples/original.txt", lines(&original)),
    ];
    documents.into_iter().chain(traffic::documents("", &bug.case, &bug.observation)).collect()
}

pub fn of_pins(syntax: &dyn Syntax, pins: &Pins) -> Vec<Document> {
    let cases = pins.cases.iter().enumerate().map(|(index, pin)| {
        let kills = pins.mutants.map_or("not measured".to_owned(), |_| pin.kills.len().to_string());
        format!("case {} (mutants killed: {kills})\n\n{}", index + 1, trace(syntax, &pin.case, &pin.observation))
    });
    [document("traces/cases.txt", cases.collect::<Vec<_>>().join("\n"))]
        .into_iter()
        .chain(mutants::documents(pins))
        .collect()
}

pub fn trace(syntax: &dyn Syntax, case: &Case, observation: &Observation) -> String {
    let mut trace = Vec::new();
    for (number, (what, details)) in (1..).zip(steps(syntax, observation)) {
        trace.push(format!("step {number} {what}"));
        trace.extend(details.iter().map(|line| format!("  {line}")));
    }
    let trace: String = trace.iter().chain(&aftermath(syntax, observation)).map(|it| printable(it) + "\n").collect();
    format!("{}\n{trace}", lines(&syntax.statements(case, observation)))
}

/// For each step that began: how it ended, and lines with its state and frames.
pub fn steps(syntax: &dyn Syntax, observation: &Observation) -> Vec<(String, Vec<String>)> {
    let (mut steps, answers) = (Vec::new(), crate::service::facts::responses(observation));
    for (index, outcome) in observation.outcomes.iter().enumerate() {
        let (what, frames): (String, &[Frame]) = match outcome {
            Outcome::Returned(_) if index < answers.len() => (traffic::answer(&answers[index]), &[]),
            Outcome::Returned(value) => (format!("returned {}", syntax.value(value)), &[]),
            Outcome::Raised(failure) => {
                let class = failure.lineage.first().map_or(failure.class.name(), String::as_str);
                (format!("raised {class}: {}", failure.message), &failure.frames)
            }
            Outcome::Broken(values) => {
                let values: Vec<String> = values.iter().map(|value| syntax.value(value)).collect();
                (format!("broke its check, on {}", values.join(" and ")), &[])
            }
            Outcome::Discarded => ("did not apply".to_owned(), &[]),
            Outcome::OutOfFuel { frames, yielding: true } => ("kept giving items".to_owned(), frames),
            Outcome::OutOfFuel { frames, .. } => ("ran out of fuel".to_owned(), frames),
            Outcome::Stalled => ("passed its deadline".to_owned(), &[]),
            Outcome::Died(how) => (format!("ended its process: {how}"), &[]),
        };
        let mut details = Vec::from_iter(observation.states.get(index).map(|it| format!("the server's state: {it}")));
        for Frame { location, function, statement } in frames {
            details.push(format!("at {}:{} in {function}", location.path, location.line));
            details.extend(statement.lines().map(|line| format!("  {line}")));
        }
        steps.push((what, details));
    }
    steps
}

/// What the case left behind, and what it did to its surroundings.
pub fn aftermath(syntax: &dyn Syntax, observation: &Observation) -> Vec<String> {
    let mut trace = Vec::new();
    let left = |(index, value): &(usize, _)| format!("argument {} was left as {}", index + 1, syntax.value(value));
    trace.extend(observation.after.iter().map(left));
    for rows in observation.rows.iter().filter(|rows| rows.changed()) {
        trace.push(format!("the rows of {} were left as {}", rows.model.name(), syntax.value(&rows.value())));
    }
    trace.extend(observation.outside.iter().map(|call| format!("a stand-in took {}", syntax.value(&call.sent))));
    trace.extend(observation.effects.iter().map(|effect| format!("the case {effect}")));
    trace
}
