//! One package: first what is needed to decide on it, then all that backs it.

use ecg_converge::archive::{self, REPRODUCE};
use ecg_evidence::{Body, Case, Evidence, Fate, Kind, Location, Observation, Pins, Review, Store, Summary};
use ecg_guard::inject::source_paths;
use ecg_lang::{Language, Syntax};
use maud::{Markup, html};

use super::actions::{Actions, key};
use super::document::{self, Block, Sections};
use super::{Filter, Site, View, diff, queue, text, timeline};
use crate::commands::review;
use crate::failure::Result;
use crate::terminal::{card, count};

/// So that the failing line is on the first screen.
const LINES_ABOVE: usize = 4;
const MOST_CASES: usize = 20;
const MOST_SURVIVORS: usize = 30;

pub fn render(site: &Site, id: &str) -> Result<Markup> {
    let evidence = site.context.store.find(id)?;
    let all = site.context.store.summaries()?.0;
    describe(site, &evidence, &review::waiting(&all))
}

/// `order` is the queue in which it has its neighbours.
pub(super) fn describe(site: &Site, evidence: &Evidence, order: &[&Summary]) -> Result<Markup> {
    let mut claim = Sections::of(&archive::hypothesis(evidence));
    let mut proof = Sections::of(&site.context.store.document(&evidence.id, REPRODUCE)?.unwrap_or_default());
    // Without the project's runtime, the stored documents still tell most of it.
    let language = site.language();
    let syntax = language.as_ref().ok().map(|it| it.syntax(evidence.target.module()));
    let aside = html! {
        section.card { (claim.show("What is at risk")) (claim.show("How much it covers")) }
        section.card { (proof.show("Stability")) (proof.show("Dependencies")) h2 { "This package" } (folder(site, evidence)) }
    };
    let standing = claim.take("");
    // A proposed test is its own guard, and a flaky pin has none.
    let has_cases = evidence.proposed_test().is_none() && !runs(evidence).is_empty();
    Ok(html! {
        p.row {
            span class={ "badge " (evidence.kind()) } { (evidence.kind()) }
            (text::verdict(evidence.verdict))
            @if evidence.review == Some(Review::Accepted) { span.badge.good { "accepted" } }
            @if evidence.imported { span.badge.wary { "imported" } }
            @if evidence.has_proposed_code() { span.badge.wary { "proposed" } }
            span.faint { @if evidence.pins().is_none() { (evidence.oracle()) " · " } (evidence.id) }
        }
        h1 { (text::target(evidence.target)) }
        p.summary { (text::prose(text::after(evidence.target, &evidence.summary))) }
        (bar(site, evidence, order))
        @if let Err(failure) = &language { (text::failure(failure)) }
        div.package {
            div {
                @if evidence.proposed_file().is_some() { section.card { (claim.show("The proposed code")) } }
                @if has_cases {
                    section.card {
                        (rule(&mut claim))
                        @if let Some(syntax) = syntax { (finding(syntax, evidence, &mut proof)) }
                    }
                }
                (place(site, evidence, &mut proof))
                (sequences(site, evidence)?)
                (machine(site, evidence)?)
                @if evidence.pins().is_none() { @if let Some(syntax) = syntax { (steps(syntax, evidence)) } }
                @if let Ok(language) = language { (guard(language, evidence, has_cases, &mut proof)) }
                (claim.rest()) (proof.rest())
                @if let Some(pins) = evidence.pins() {
                    (survivors(site, pins))
                    @if let Some(syntax) = syntax { (steps(syntax, evidence)) }
                }
            }
            div { section.card.standing { h2 { "Where it stands" } (document::render(&standing)) } (aside) }
        }
    })
}

fn bar(site: &Site, evidence: &Evidence, order: &[&Summary]) -> Markup {
    let at = order.iter().position(|it| it.id == evidence.id);
    let home = site.href(&View::Queue(Filter::default()));
    let href = |it: Option<&&Summary>| it.map_or(home.clone(), |it| site.href(&View::Package(it.id.clone())));
    let later = &order[at.map_or(0, |at| at + 1)..];
    let (next, previous) = (href(later.first()), href(at.and_then(|at| order.get(at.checked_sub(1)?))));
    let here = site.href(&View::Package(evidence.id.clone()));
    let actions = Actions { site, id: &evidence.id, next: if evidence.review.is_some() { &here } else { &next } };
    let past_module = href(later.iter().find(|it| !review::goes_with(it, evidence.target.module())));
    html! {
        div.row.actions.bar {
            @if site.is_live() {
                @if evidence.review.is_some() { (actions.undo()) } @else { (actions.accept()) (actions.reject()) }
                @if let Some(at) = at { (queue::module(&Actions { next: &past_module, ..actions }, order[at], order)) }
                (actions.replay())
            }
            span.row.tools {
                @if let Some(at) = at { span.faint { (at + 1) " of " (order.len()) } }
                a.button href=(previous) data-key="k" { "Back" (key("k")) }
                a.button href=(next) data-key="s j" { @if site.is_live() { "Skip" (key("s")) } @else { "Next" (key("j")) } }
            }
        }
    }
}

fn rule(claim: &mut Sections) -> Markup {
    let mut rule = claim.take("The rule that broke");
    rule.extend(claim.take("The rule"));
    // The place has a card of its own.
    rule.truncate(1);
    let ground = claim.take("Why it should hold");
    html! {
        dl.facts.rule {
            @for (name, blocks) in [("Rule", rule), ("Ground", ground)].iter().filter(|it| !it.1.is_empty()) {
                dt { (name) } dd { (document::render(blocks)) }
            }
        }
    }
}

/// The smallest case, and its two results.
fn finding(syntax: &dyn Syntax, evidence: &Evidence, proof: &mut Sections) -> Markup {
    let (case, seen, sides) = match &evidence.body {
        Body::Bug(bug) => {
            let actual = bug.actual.strip_prefix("it gives ").unwrap_or(&bug.actual);
            (&bug.case, &bug.observation, diff::side_by_side(["Expected", "Actual"], [&bug.expected, actual]))
        }
        Body::Change(change) => {
            let ([old, new], before) = (archive::sides(syntax, change), format!("Before, in {}", change.base));
            (&change.case, change.furthest(), diff::side_by_side([&before, "After"], [&old, &new]))
        }
        Body::Pin(_) => return html! {},
    };
    let mut program = proof.take("The smallest case");
    program.retain(|block| !matches!(block, Block::List(_)));
    html! {
        h2 { "The smallest case" }
        (text::code(&syntax.statements(case, seen)))
        (sides)
        @if !program.is_empty() { details { summary { "As a program to paste" } (document::render(&program)) } }
    }
}

fn place(site: &Site, evidence: &Evidence, proof: &mut Sections) -> Markup {
    let of_bug = evidence.bug().and_then(|bug| Some(&bug.site.as_ref()?.location));
    let (location, mut blocks) = (of_bug.or_else(|| evidence.change()?.site.as_ref()), proof.take("Where"));
    for block in &mut blocks {
        if let (Block::Code { text, .. }, Some(_)) = (block, of_bug) {
            let above = text.lines().position(|line| line.starts_with('>')).unwrap_or_default();
            *text = text.split_inclusive('\n').skip(above.saturating_sub(LINES_ABOVE)).collect();
        }
    }
    // A rule's file and installed code have no view.
    let is_source = |path: &str| site.language().is_ok_and(|it| source_paths(it.project()).contains(path));
    let has_view = |it: &&Location| site.holds(&View::File(it.path.clone())) && is_source(&it.path);
    html! {
        @if !blocks.is_empty() {
            section.card {
                h2 { "Where" }
                (document::render(&blocks))
                @if let Some(location) = location.filter(has_view) { p { (source(site, location)) } }
            }
        }
    }
}

fn source(site: &Site, Location { path, line }: &Location) -> Markup {
    let name = text::line(&format!("{path}:{line}"));
    html! {
        @if site.holds(&View::File(path.clone())) { a.mono href=(super::source::href(site, path, *line)) { (name) } }
        @else { code { (name) } }
    }
}

/// Each run of a case that the package holds, under its name.
fn runs(evidence: &Evidence) -> Vec<(String, &Case, &Observation)> {
    match &evidence.body {
        Body::Bug(bug) => vec![(String::new(), &bug.case, &bug.observation)],
        Body::Change(it) => vec![("Before".into(), &it.case, &it.before), ("After".into(), &it.case, &it.after)],
        Body::Pin(pins) => (1..)
            .zip(&pins.cases)
            .map(|(number, pin)| (format!("Case {number}"), &pin.case, &pin.observation))
            .collect(),
    }
}

fn steps(syntax: &dyn Syntax, evidence: &Evidence) -> Markup {
    let runs = runs(evidence);
    html! {
        @if !runs.is_empty() {
            section.card {
                h2 { "Step by step" }
                @for (name, case, seen) in runs.iter().take(MOST_CASES) {
                    @if evidence.pins().is_some() {
                        details {
                            summary { (name) span.faint { ", " (count(case.steps.len(), "step")) } }
                            (text::code(&syntax.statements(case, seen)))
                            (timeline::render(syntax, case, seen))
                        }
                    } @else {
                        @if !name.is_empty() { h3 { (name) } }
                        (timeline::render(syntax, case, seen))
                    }
                }
                (more(runs.len(), MOST_CASES, "traces/cases.txt"))
            }
        }
    }
}

/// What passed between services, and what they logged.
fn sequences(site: &Site, evidence: &Evidence) -> Result<Markup> {
    let mut cards = Vec::new();
    for (name, _, seen) in runs(evidence).into_iter().filter(|_| evidence.pins().is_none()) {
        let Some(traffic) = &seen.traffic else { continue };
        let side = name.to_lowercase();
        let path = if side.is_empty() { "traces/sequence.md".to_owned() } else { format!("traces/{side}-sequence.md") };
        let diagram = Sections::of(&site.context.store.document(&evidence.id, &path)?.unwrap_or_default()).take("");
        cards.push(html! {
            section.card {
                h2 { "The requests " (side) }
                (document::render(&diagram))
                @for (service, log) in traffic.logs.iter().filter(|it| !it.1.trim().is_empty()) {
                    details { summary { "The log of " (text::line(service)) } (text::code(log)) }
                }
            }
        });
    }
    Ok(html! { @for card in cards { (card) } })
}

/// A bug in a server is shown with the state machine that one of the server's pins holds.
fn machine(site: &Site, evidence: &Evidence) -> Result<Markup> {
    let of_server = evidence.bug().filter(|bug| !bug.observation.states.is_empty());
    // The target may be an invariant in another module, but the first step is the server's.
    let Some(server) = of_server.and_then(|bug| bug.case.steps.iter().find_map(|step| step.signature)) else {
        return Ok(html! {});
    };
    let store = &site.context.store;
    let pins = store.summaries()?.0.into_iter();
    let pins = pins.filter(|it| it.kind == Kind::Pin && it.target.module() == server.module());
    let has_machine = |it: &Evidence| it.pins().is_some_and(|pins| !pins.machine.is_empty());
    let pin = pins.filter_map(|it| store.get(&it.id).ok()?).find(has_machine);
    Ok(html! {
        @if let Some(pin) = pin {
            section.card { (Sections::of(&archive::hypothesis(&pin)).show("The state machine that was found")) }
        }
    })
}

fn guard(language: &dyn Language, evidence: &Evidence, has_cases: bool, proof: &mut Sections) -> Markup {
    proof.take("The cases, as tests");
    html! {
        @if has_cases {
            section.card {
                h2 { "The guard that would be written" }
                @match card::guard(language, evidence) {
                    Ok(lines) => {
                        p.faint { "In " code { (text::line(&language.guards().path(evidence.target.module()))) } }
                        (text::code(&textwrap::dedent(&lines.join("\n"))))
                    }
                    Err(reason) => p { "None: " (text::prose(&reason)) },
                }
            }
        }
    }
}

fn survivors(site: &Site, pins: &Pins) -> Markup {
    html! {
        @if !pins.survivors.is_empty() {
            section.card {
                h2 { "Edits that these cases would not notice" }
                @for mutant in pins.survivors.iter().take(MOST_SURVIVORS) {
                    p { (source(site, &mutant.location)) " " span.faint { (pins.fates.get(&mutant.id).unwrap_or(&Fate::Survived)) } }
                    (document::code("diff", &mutant.diff()))
                }
                (more(pins.survivors.len(), MOST_SURVIVORS, "counterexamples/survivors.txt"))
            }
        }
    }
}

fn more(all: usize, shown: usize, file: &str) -> Markup {
    html! { @if all > shown { p.faint { (all - shown) " more are in the package's " code { (file) } "." } } }
}

fn folder(site: &Site, evidence: &Evidence) -> Markup {
    let path = |end: &str| site.action(&format!("/package/{}/{end}", evidence.id));
    html! {
        p { code { (Store::folder(&evidence.id).display()) } }
        @if site.is_live() {
            p.row { a.button href=(path("export")) download { "Export" } a.button href=(path("markdown")) { "As Markdown" } }
        }
    }
}
