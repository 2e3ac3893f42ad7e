//! The first view: the packages, the most important first. It reads only their summaries.

use std::collections::BTreeSet;

use ecg_evidence::{Kind, Review, Summary};
use maud::{Markup, html};
use serde::Deserialize;

use super::actions::{Actions, key};
use super::{Query, Site, View, funnel, text};
use crate::commands::review;
use crate::failure::{Failure, Result};
use crate::terminal::{clip, count};

const PAGE: usize = 50;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Words that must all be in a package's id, oracle, target or summary.
    pub q: String,
    pub kind: String,
    /// A verdict, `accepted` or `all`. Empty for what waits for review.
    pub verdict: String,
    /// From 1.
    pub page: usize,
}

impl Filter {
    pub(super) fn query(&self) -> Query {
        let page = if self.page > 1 { self.page.to_string() } else { String::new() };
        let pairs = [("q", &self.q), ("kind", &self.kind), ("verdict", &self.verdict), ("page", &page)];
        pairs.into_iter().filter(|pair| !pair.1.is_empty()).map(|(name, value)| (name, value.clone())).collect()
    }

    fn admits(&self, it: &Summary) -> bool {
        let is_marked = |mark: &str| mark.is_empty() || marks(it).iter().any(|own| own == mark);
        let text = || [&it.id, &it.oracle, it.target.label(), &it.summary].join(" ").to_lowercase();
        is_marked(&self.kind)
            && is_marked(&self.verdict)
            && self.q.to_lowercase().split_whitespace().all(|word| text().contains(word))
    }
}

/// What the filters can choose it by.
fn marks(it: &Summary) -> Vec<String> {
    let accepted = (it.review == Some(Review::Accepted)).then(|| "accepted".to_owned());
    ["all".to_owned(), it.kind.to_string(), it.verdict.to_string()].into_iter().chain(accepted).collect()
}

pub fn render(site: &Site, filter: &Filter) -> Result<Markup> {
    let (all, unreadable) = site.context.store.summaries()?;
    let waiting = review::waiting(&all);
    let pool = if filter.verdict.is_empty() { waiting.clone() } else { all.iter().collect() };
    let found: Vec<&Summary> = pool.into_iter().filter(|it| filter.admits(it)).collect();
    let pages = found.len().div_ceil(PAGE).max(1);
    let page = filter.page.clamp(1, pages);
    let at = |page| site.href(&View::Queue(Filter { page, ..filter.clone() }));
    let everything = site.href(&View::Queue(Filter { verdict: "all".into(), page: 1, ..filter.clone() }));
    Ok(html! {
        (head(site, &all, waiting.len())?)
        @for error in unreadable.into_iter().take(3) { (text::failure(&Failure::from(error))) }
        @if !all.is_empty() {
            (filters(site, filter, &all))
            @if !found.is_empty() {
                ol.queue {
                    @for it in found.iter().skip((page - 1) * PAGE).take(PAGE) { (row(site, it, &waiting, &at(page))) }
                }
                nav.row.pages aria-label="Pages" {
                    @if page > 1 { a.button href=(at(page - 1)) rel="prev" { "Previous" } }
                    span.faint { (count(found.len(), "package")) @if pages > 1 { ", page " (page) " of " (pages) } }
                    @if page < pages { a.button href=(at(page + 1)) rel="next" { "Next" } }
                }
            } @else if waiting.is_empty() && filter.query().is_empty() {
                div.card.empty {
                    h2 { "Nothing waits for review" }
                    p { a.button.primary href=(site.href(&View::Promote)) { "Promote to guards" } }
                    p { a href=(everything) { "Show all " (count(all.len(), "package")) } }
                }
            } @else {
                div.card.empty {
                    h2 { "No package matches" }
                    @if filter.verdict != "all" { p { a href=(everything) { "Search all packages" } } }
                    p { a href=(site.href(&View::Queue(Filter::default()))) { "Clear the filters" } }
                }
            }
        }
    })
}

/// For the report, which holds only `shown` and is searched by its script.
pub(super) fn fixed(site: &Site, all: &[Summary], shown: &[&Summary]) -> Result<Markup> {
    Ok(html! {
        (head(site, all, review::waiting(all).len())?)
        @if !all.is_empty() {
            (filters(site, &Filter::default(), all))
            ol.queue { @for it in shown { (row(site, it, &[], "")) } }
            p.empty #no-match hidden { "No package matches." }
        }
    })
}

fn head(site: &Site, all: &[Summary], waiting: usize) -> Result<Markup> {
    Ok(html! {
        h1 { "Queue" }
        @if all.is_empty() {
            div.card.empty {
                h2 { "There is no evidence yet" }
                p { "A run searches your code in a sandbox. It brings the bugs that it finds, and pins of what the code does today." }
                @if site.is_live() { p { a.button.primary href=(site.href(&View::Run)) { "Start a run" } } }
                p.faint { "In a terminal: " code { (text::line(&site.command("run"))) } }
            }
        } @else {
            p.lead {
                (count(waiting, "package")) " to review, the most important first. "
                span.keys { (key("j")) " and " (key("k")) " choose one, and " (key("Enter")) " opens it." }
            }
            (funnel::render(site, all)?)
        }
    })
}

fn filters(site: &Site, filter: &Filter, all: &[Summary]) -> Markup {
    let verdicts: BTreeSet<_> = all.iter().map(|it| it.verdict).collect();
    let verdicts = verdicts.iter().map(ToString::to_string).chain(["accepted".to_owned()]);
    html! {
        form.row.filters.sifts[!site.is_live()] role="search" action="/" {
            @if let Some(token) = site.token { input type="hidden" name="token" value=(token); }
            input type="search" name="q" value=(filter.q) aria-label="Search" placeholder="Search by target, error or id" data-key="/";
            select name="kind" aria-label="Kind" {
                option value="" { "every kind" }
                @for kind in [Kind::Bug, Kind::Change, Kind::Pin].map(|it| it.to_string()) {
                    option value=(kind) selected[kind == filter.kind] { (kind) "s" }
                }
            }
            select name="verdict" aria-label="Verdict" {
                @if site.is_live() { option value="" { "to review" } }
                option value="all" selected[filter.verdict == "all"] { "every verdict" }
                @for verdict in verdicts { option selected[verdict == filter.verdict] { (verdict) } }
            }
            @if site.is_live() { button { "Search" } }
        }
    }
}

fn row(site: &Site, it: &Summary, waiting: &[&Summary], here: &str) -> Markup {
    let actions = Actions { site, id: &it.id, next: here };
    html! {
        li data-row=(marks(it).join(" ")) {
            span class={ "badge " (it.kind) } { (it.kind) }
            div {
                a.mono href=(site.href(&View::Package(it.id.clone()))) { (clip(it.target.label(), 200)) }
                p { (text::prose(&clip(text::after(it.target, &it.summary), 240))) }
            }
            div.about {
                @if it.review == Some(Review::Accepted) { span.badge.good { "accepted" } " " }
                @if it.imported { span.badge { "imported" } " " }
                @if it.is_waiting() { span.badge.wary { "proposed" } " " }
                (text::verdict(it.verdict))
                p.faint { @if it.kind != Kind::Pin { (text::line(&it.oracle)) " · " } (it.id) }
            }
            @if site.is_live() {
                div.row.actions {
                    @if it.review.is_some() { (actions.undo()) } @else {
                        // What came from elsewhere has to be read before it is accepted.
                        @if !it.needs_acceptance() && !it.imported { (actions.accept()) }
                        (actions.reject())
                        (module(&actions, it, waiting))
                    }
                    (actions.replay())
                }
            }
        }
    }
}

/// The offer to accept all the pins of its module.
pub(super) fn module(actions: &Actions, it: &Summary, waiting: &[&Summary]) -> Markup {
    let module = it.target.module();
    let ids: Vec<&str> = waiting.iter().filter(|it| review::goes_with(it, module)).map(|it| it.id.as_str()).collect();
    html! { @if review::goes_with(it, module) { (actions.accept_module(module, &ids)) } }
}
