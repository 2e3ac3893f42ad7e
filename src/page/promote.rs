//! Writing guards, or a patch that adds them.

use ecg_evidence::Kind;
use maud::{Markup, html};
use serde_json::Value;

use super::job::{items, live, notes, under_way, word};
use super::{Site, View, text};
use crate::failure::Result;
use crate::served::job::Job;
use crate::terminal::count;

const MOST_ROWS: usize = 100;

pub fn render(site: &Site, job: Option<&Job>) -> Result<Markup> {
    let mut ready = site.context.store.summaries()?.0;
    ready.retain(|it| it.survives() || it.proves_a_fix());
    let accepted = ready.iter().filter(|it| it.survives() && it.is_accepted()).count();
    let kinds =
        [Kind::Bug, Kind::Change, Kind::Pin].map(|kind| (kind, ready.iter().filter(|it| it.kind == kind).count()));
    Ok(html! {
        h1 { "Promote" }
        p.lead { "Write evidence as plain tests. Each runs under the project's own runner, in the sandbox, first." }
        @if let Some(job) = job { (status(site, job)) }
        @if ready.is_empty() {
            p.card.empty { "Nothing is confirmed or accepted yet. " a href=(site.href(&View::Run)) { "Start a run" } "." }
        } @else {
            form.card.start method="post" action=(site.action("/promote")) {
                h2 { "Choose packages" }
                fieldset.stack {
                    legend { "Which" }
                    label {
                        input type="radio" name="which" value="accepted" checked[accepted > 0] disabled[accepted == 0];
                        " Only those that a person accepted (" (accepted) ")"
                    }
                    label {
                        input type="radio" name="which" value="all" checked[accepted == 0];
                        " All that are confirmed or accepted (" (ready.len()) ")"
                    }
                }
                p {
                    label {
                        input type="checkbox" name="failing";
                        " Let the guard of an open bug fail, in place of an expected failure"
                    }
                }
                div.row.fields {
                    label {
                        "Kind"
                        select name="kind" {
                            option value="" { "every kind" }
                            @for (kind, _) in kinds.iter().filter(|it| it.1 > 0) { option value=(kind) { (kind) "s" } }
                        }
                    }
                    button.primary { "Write the guards" }
                    button name="patch" value="1" { "Make a patch" }
                }
            }
        }
    })
}

pub fn status(site: &Site, job: &Job) -> Markup {
    let state = job.state();
    html! {
        section.card #promotion data-live=[live(site, &state, "/promote/live")] {
            @match &state.outcome {
                None => (under_way(site, job, &state, "promote", "/promote")),
                Some(Err(failure)) => (text::failure(failure)),
                Some(Ok(report)) => (written(site, report)),
            }
        }
    }
}

fn written(site: &Site, report: &Value) -> Markup {
    let (files, already) = (items(report, "files"), items(report, "already").len());
    let tests_in = |file: &Value| file["tests"].as_u64().unwrap_or(0);
    let tests: u64 = files.iter().map(tests_in).sum();
    let is_patch = report["patch"].is_string();
    html! {
        div.row.under-way {
            span role="status" {
                strong {
                    @if tests == 0 { "No guard was written." }
                    @else { @if is_patch { "The patch adds " } @else { "Wrote " } (count(tests, "guard")) "." }
                }
                @if already > 0 { " " (count(already, "package")) " had been promoted before." }
                @if is_patch && tests > 0 { " Add it with " code { "git apply guards.patch" } "." }
            }
            @if is_patch && tests > 0 { a.button.primary href=(site.action("/patch")) download { "Download the patch" } }
        }
        @if !files.is_empty() {
            table {
                thead { tr { th scope="col" { "File" } th.number scope="col" { "Tests" } } }
                tbody {
                    @for file in files {
                        tr {
                            td { code { (text::line(word(file, "path"))) } }
                            td.number { @match tests_in(file) { 0 => "support", tests => (tests) } }
                        }
                    }
                }
            }
        }
        @for (title, packages) in [("Left out", items(report, "skipped")), ("Waits for review", items(report, "waiting"))] {
            @if !packages.is_empty() {
                h2 { (title) " (" (packages.len()) ")" }
                ul.found {
                    @for it in packages.iter().take(MOST_ROWS) {
                        li {
                            a.mono href=(site.href(&View::Package(word(it, "id").to_owned()))) { (text::line(word(it, "target"))) }
                            div { (text::prose(word(it, "reason"))) }
                        }
                    }
                }
            }
        }
        (notes(report))
    }
}
