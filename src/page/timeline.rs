//! A case step by step: what each did, and how it ended.

use ecg_converge::archive;
use ecg_evidence::{Action, Case, Check, Observation, Outcome, Step};
use ecg_lang::Syntax;
use maud::{Markup, html};

use super::text;
use crate::terminal::clip;

const LONGEST_OUTCOME: usize = 400;

pub fn render(syntax: &dyn Syntax, case: &Case, seen: &Observation) -> Markup {
    let told = archive::steps(syntax, seen);
    html! {
        ol.timeline {
            @for (at, step) in case.steps.iter().enumerate() {
                @let has_failed = seen.outcomes.get(at).is_some_and(|it| !matches!(it, Outcome::Returned(_)));
                li.failed[has_failed] {
                    strong.mono { (text::line(&name(step))) } " "
                    @if let Some((outcome, details)) = told.get(at) {
                        span.mono { (clip(outcome, LONGEST_OUTCOME)) }
                        @if !details.is_empty() { (text::code(&details.join("\n"))) }
                    } @else { span.faint { "was not reached" } }
                }
            }
        }
        @for line in archive::aftermath(syntax, seen) { p.mono { (clip(&line, LONGEST_OUTCOME)) } }
    }
}

fn name(step: &Step) -> String {
    match &step.action {
        Action::Call(symbol) => symbol.operation().map_or(symbol.path(), |_| symbol.label()).to_owned(),
        Action::Method(name) | Action::Read(name) => format!(".{name}"),
        Action::Write(name) => format!("set .{name}"),
        Action::Invoke => "a call of the result".to_owned(),
        Action::Operate(operation) => format!("{operation:?}").to_lowercase(),
        Action::Check(Check::Invariant(rule)) => rule.name().to_owned(),
        Action::Check(Check::Assume) => "an assumption".to_owned(),
        Action::Check(_) => "an assertion".to_owned(),
        Action::StandIn(class) => format!("a stand-in for {}", class.name()),
        Action::File => "a file".to_owned(),
        Action::Hold | Action::Amend => "a value".to_owned(),
    }
}
