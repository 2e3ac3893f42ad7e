//! Starting a run, and watching it.

use ecg_evidence::{Selection, Verdict};
use maud::{Markup, html};
use serde_json::Value;

use super::job::{items, live, notes, under_way, word};
use super::{Filter, Site, View, plot, text};
use crate::failure::Result;
use crate::served::job::{Job, State};
use crate::terminal::count;

const MOST_ROWS: usize = 100;
const MOST_MODULES: usize = 1000;

pub fn render(site: &Site, job: Option<&Job>) -> Markup {
    html! {
        h1 { "Run" }
        p.lead { "Explore the code in the sandbox, then try to refute what was found." }
        @match job { Some(job) => (status(site, job)), None => (form(site, None)) }
    }
}

pub fn status(site: &Site, job: &Job) -> Markup {
    let state = job.state();
    let named = &job.errand.named;
    html! {
        div #run data-live=[live(site, &state, "/run/live")] {
            section.card {
                h2 {
                    @match &named[..] {
                        [] => "The whole project",
                        named if named.len() > 3 => (count(named.len(), "target")),
                        named => (text::line(&named.join(", "))),
                    }
                }
                @match &state.outcome {
                    None => (under_way(site, job, &state, "run", "/run")),
                    Some(Err(failure)) => (text::failure(failure)),
                    Some(Ok(report)) => (ending(site, job, &state, report)),
                }
                @if state.counts.modules > 0 {
                    (figures(&state))
                    (plot::render(&state, job.elapsed(&state)))
                }
            }
            (findings(site, &state))
            @if let Some(Ok(report)) = &state.outcome { (blocked(report)) }
            @if state.outcome.is_some() { (form(site, Some(job))) }
        }
    }
}

fn ending(site: &Site, job: &Job, state: &State, report: &Value) -> Markup {
    let targets = items(report, "targets");
    let explored = targets.iter().filter(|it| it["status"] == "explored").count();
    let pins: u64 = targets.iter().filter_map(|it| it["pins"].as_u64()).sum();
    let is_cut_short = report["interrupted"] == true;
    let facts = [count(state.findings(), "open finding"), count(pins, "pin"), count(explored, "target") + " explored"];
    html! {
        div.row.under-way {
            span role="status" {
                strong { @if is_cut_short { "Cancelled" } @else if explored == 0 { "Nothing could run" } @else { "Finished" } }
                (format!(" after {:.1} s: {}.", job.elapsed(state).as_secs_f64(), facts.join(", ")))
                @if is_cut_short { " What it found is kept." }
            }
            a.button.primary href=(site.href(&View::Queue(Filter::default()))) { "Review the queue" }
        }
        (notes(report))
    }
}

fn figures(state: &State) -> Markup {
    let counts = state.counts;
    html! {
        div.tallies {
            span { (count(counts.cases, "case")) }
            span { (counts.finished) " of " (count(counts.modules, "module")) " done" }
            span { @match counts.branches { Some(reached) => { "branches reached: " (reached) }, None => "branches not measured" } }
        }
    }
}

fn findings(site: &Site, state: &State) -> Markup {
    let is_undecided = |verdict| matches!(verdict, Verdict::Pending | Verdict::Suspect);
    let mut found: Vec<_> = state.found.iter().filter(|it| it.is_open || is_undecided(it.verdict)).collect();
    found.sort_by_key(|it| !it.is_open);
    html! {
        @if !found.is_empty() {
            section.card #findings {
                h2 { "Findings" }
                ul.found {
                    @for it in found.iter().take(MOST_ROWS) {
                        li {
                            a.mono href=(site.href(&View::Package(it.id.clone()))) { (text::line(&it.target)) }
                            " " (text::verdict(it.verdict))
                            div { (text::prose(&it.summary)) }
                        }
                    }
                }
                @if found.len() > MOST_ROWS { p.faint { "The queue has the other " (found.len() - MOST_ROWS) "." } }
            }
        }
    }
}

fn blocked(report: &Value) -> Markup {
    let blocked: Vec<&Value> = items(report, "targets").iter().filter(|it| it["status"] == "blocked").collect();
    html! {
        @if !blocked.is_empty() {
            details.card open[blocked.len() <= 3] {
                summary { (count(blocked.len(), "target")) " blocked" }
                ul.found {
                    @for it in blocked.iter().take(MOST_ROWS) {
                        li {
                            code { (text::line(word(it, "target"))) } ": " (text::prose(word(it, "reason")))
                            @if let Some(hint) = it["hint"].as_str() { (text::code(hint)) }
                        }
                    }
                }
                @if blocked.len() > MOST_ROWS { p.faint { code { "ecg run --json" } " lists them all." } }
            }
        }
    }
}

fn modules(site: &Site) -> Result<Vec<Selection>> {
    let bench = site.bench()?;
    let mut modules = bench.language.project().select(&[], &bench.config.excluded_paths)?;
    modules.sort_by(|a, b| a.module.cmp(&b.module));
    Ok(modules)
}

/// It starts with the choices of the `last` run.
fn form(site: &Site, last: Option<&Job>) -> Markup {
    let (flags, modules) = (&site.context.flags, modules(site));
    let offered = modules.as_ref().map_or(&[][..], |all| &all[..all.len().min(MOST_MODULES)]);
    let named = last.map_or(&[][..], |job| &job.errand.named);
    let typed = named.iter().filter(|name| offered.iter().all(|it| it.module != **name)).map(String::as_str);
    let budget = last.and_then(|job| job.errand.budget).or(flags.budget);
    let usual = flags.cases.map_or("30s".to_owned(), |cases| count(cases.get(), "case"));
    html! {
        form.card.start method="post" action=(site.action("/run")) {
            h2 { @if last.is_some() { "Run again" } @else { "Choose targets" } }
            @if let Err(failure) = &modules { (text::failure(failure)) }
            @if !offered.is_empty() {
                fieldset {
                    legend { "Modules (none means all)" }
                    div.choices {
                        @for it in offered {
                            label {
                                input type="checkbox" name="module" value=(it.module) checked[named.contains(&it.module)];
                                " " code { (text::line(&it.module)) }
                            }
                        }
                    }
                }
            }
            div.row.fields {
                label.wide {
                    "Other targets"
                    input name="targets" value=(shlex::try_join(typed).unwrap_or_default()) spellcheck="false"
                        placeholder="a path, a package or module:symbol" autocomplete="off";
                }
                label {
                    "Budget"
                    input name="budget" size="12" placeholder=(usual) autocomplete="off"
                        value=[budget.map(humantime::format_duration)];
                }
                button.primary { "Start" }
            }
        }
    }
}
