//! Injecting a regression: choose a mutant or edit a line, and see what the guards make of it.

use ecg_guard::inject::{Catch, Injection, Tried, Turn};
use ecg_guard::marks::{Marked, mark};
use maud::{Markup, html};
use serde::Deserialize;

use super::job::under_way;
use super::{Query, Site, View, source, text};
use crate::failure::{Exit, Failure, Result};
use crate::served::job::Job;
use crate::terminal::count;
use crate::terminal::inject::{changed_lines, headline};

/// Lines shown on each side of the one to edit.
const AROUND: u32 = 3;

/// The fields of this view's address and of its forms. An empty one is not given.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Asked {
    pub path: String,
    pub line: String,
    pub with: Option<String>,
    pub mutant: Option<String>,
}

impl Asked {
    pub fn query(&self) -> Query {
        let place = [("path", self.path.clone()), ("line", self.line.clone())];
        place.into_iter().chain(self.with.clone().map(|it| ("with", it))).collect()
    }
}

/// `outcome` is that of the injection which led here, if one did.
pub fn render(site: &Site, asked: &Asked, outcome: Markup) -> Result<Markup> {
    let evidence = site.context.store.list()?.evidence;
    let files = mark(site.language()?.project(), &evidence, None);
    let named = files.iter().find(|it| it.path == asked.path);
    let file = named.or_else(|| files.iter().find(|it| !it.mutants.is_empty())).or(files.first());
    let line = asked.line.parse::<u32>().ok().filter(|_| named.is_some());
    Ok(html! {
        h1 { "Inject a regression" }
        p.lead { "Break the code in a throw-away copy, and see which guards turn red. Your files do not change." }
        (outcome)
        @if named.is_none() && !asked.path.is_empty() {
            p.notice.wary { code { (text::line(&asked.path)) } " is not a source file of the project." }
        }
        @if let Some(file) = file {
            section.card {
                h2 { "Edit a line" }
                form.row method="get" action="/inject" {
                    input type="hidden" name="token" value=[site.token];
                    label.row.place { "File" select name="path" { @for it in &files {
                        option value=(it.path) selected[it.path == file.path] { (text::line(&it.path)) }
                    } } }
                    label.row { "Line" input.short type="number" name="line" min="1" value=[line]; }
                    button { "Show" }
                }
                @if let Some(line) = line { (editor(site, file, line, asked.with.as_deref())) }
            }
            (mutants(site, file, line))
        } @else { p.card.empty { "The project has no source file." } }
    })
}

fn editor(site: &Site, file: &Marked, line: u32, with: Option<&str>) -> Markup {
    let near: Vec<(&str, u32)> = file.text.lines().zip(1..).filter(|it| line.abs_diff(it.1) <= AROUND).collect();
    let Some((code, _)) = near.iter().find(|it| it.1 == line) else {
        return html! { p.notice.wary { "This file has " (count(file.text.lines().count(), "line")) "." } };
    };
    html! {
        div.source { @for (code, at) in &near {
            div.line.chosen[*at == line] {
                a.at href=(source::href(site, &file.path, *at)) tabindex="-1" { (at) }
                code { (source::code_line(code)) }
            }
        } }
        form.row method="post" action=(site.action("/inject")) {
            input type="hidden" name="path" value=(file.path);
            input type="hidden" name="line" value=(line);
            label for="with" { "Line " (line) " becomes" }
            input.mono #with name="with" spellcheck="false" autocapitalize="off" autocomplete="off"
                value=(with.unwrap_or(code.trim_start_matches('\u{feff}').trim()));
            button.primary { "Inject the edit" }
        }
    }
}

/// Those of the line, if it has any, or else those of the file.
fn mutants(site: &Site, file: &Marked, line: Option<u32>) -> Markup {
    let mut lines = source::by_line(file);
    if let Some(line) = line.filter(|it| lines.contains_key(it)) {
        lines.retain(|at, _| *at == line);
    }
    html! {
        section.card {
            h2 { "Or pick a mutant" }
            @if lines.is_empty() {
                p.faint { "No evidence lists mutants of this file as it is now. " code { "ecg run" } " finds them." }
            }
            @for (line, mutants) in &lines {
                h3 { a href=(source::href(site, &file.path, *line)) { (text::line(&file.path)) ":" (line) } }
                @for it in mutants { (source::mutant(site, it)) }
            }
        }
    }
}

pub fn progress(site: &Site, job: &Job) -> Markup {
    let state = job.state();
    match &state.outcome {
        None => html! {
            section.card data-live=(site.action("/inject/live")) { (under_way(site, job, &state, "inject", "/inject")) }
        },
        Some(Err(failure)) => text::failure(failure),
        Some(Ok(report)) => match Injection::deserialize(report) {
            Ok(injection) => outcome(site, &injection),
            Err(error) => text::failure(&Failure::new(Exit::Broken, "cannot read the result").cause(error)),
        },
    }
}

fn outcome(site: &Site, injection: &Injection) -> Markup {
    let ((word, facts), place) = (headline(injection), &injection.location);
    let is_caught = injection.result == Catch::Caught;
    let guards = |status: Turn| html! { ul.guards { @for it in injection.with(status) { (guard(site, it)) } } };
    html! {
        section.card #outcome {
            p.notice.good[is_caught].wary[!is_caught] role="status" { strong { (word) } " " (facts) }
            p { "In a copy of " a.mono href=(source::href(site, &place.path, place.line)) { (text::line(&place.path)) ":" (place.line) } }
            (source::change(changed_lines(injection)))
            @if !injection.reason.is_empty() { (text::code(&injection.reason)) }
            @if is_caught { (guards(Turn::TurnedRed)) }
            @for status in [Turn::AlreadyRed, Turn::NotRun, Turn::Green] {
                @if let number @ 1.. = injection.with(status).count() {
                    details { summary { (count(number, "guard")) " " (status.words()) } (guards(status)) }
                }
            }
        }
    }
}

fn guard(site: &Site, guard: &Tried) -> Markup {
    html! {
        li {
            span.badge.bad[guard.status == Turn::TurnedRed] { (guard.status.words()) } " "
            code { (text::line(&guard.test)) }
            // A fresh clone has the guards, but not their packages.
            @if let Some(id) = guard.evidence.as_ref().filter(|id| is_stored(site, id)) {
                " " a.mono href=(site.href(&View::Package(id.clone()))) { (text::line(id)) }
            }
            @if !guard.cause.is_empty() { (text::code(&guard.cause)) }
        }
    }
}

fn is_stored(site: &Site, id: &str) -> bool {
    site.context.project.join(ecg_evidence::Store::folder(id)).is_dir()
}
