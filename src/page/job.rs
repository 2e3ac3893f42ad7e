//! What the views of a running command share.

use maud::{Markup, html};
use serde_json::Value;

use super::{Site, text};
use crate::served::job::{Job, State};

/// What it is doing, and a button that cancels the job of this `name` and leads to `next`.
pub fn under_way(site: &Site, job: &Job, state: &State, name: &str, next: &str) -> Markup {
    let doing = if state.doing.is_empty() { "starting" } else { &state.doing };
    html! {
        form.row.under-way method="post" action=(site.action("/cancel")) {
            input type="hidden" name="job" value=(name);
            input type="hidden" name="next" value=(next);
            span {
                strong { @if job.is_cancelled() { "Stopping" } @else { "Running" } }
                span.faint { " · " (job.elapsed(state).as_secs()) " s · " (text::line(doing)) }
            }
            button disabled[job.is_cancelled()] { "Cancel" }
            noscript { "Reload to see how far it is." }
        }
    }
}

/// The address of the live part, until the job ends.
pub fn live(site: &Site, state: &State, path: &str) -> Option<String> {
    state.outcome.is_none().then(|| site.action(path))
}

pub fn items<'a>(report: &'a Value, key: &str) -> &'a [Value] {
    report[key].as_array().map_or(&[], Vec::as_slice)
}

pub fn word<'a>(item: &'a Value, key: &str) -> &'a str {
    item[key].as_str().unwrap_or_default()
}

/// What the command wrote to its terminal besides its report.
pub fn notes(report: &Value) -> Markup {
    let notes: Vec<&str> = items(report, "notes").iter().filter_map(Value::as_str).collect();
    html! { @if !notes.is_empty() { details { summary { "Notes" } (text::code(&notes.join("\n"))) } } }
}
