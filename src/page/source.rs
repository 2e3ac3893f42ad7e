//! The source files, with their covered lines, mutants and findings.

use std::collections::BTreeMap;

use ecg_evidence::{Evidence, Fate, Mutant};
use ecg_guard::marks::{Marked, mark};
use maud::{Markup, html};

use super::{Site, View, text};
use crate::failure::{Failure, Result};
use crate::terminal::count;

/// A page shows no more of one file.
const MOST_LINES: usize = 20_000;
/// Bytes of source and mutants in one report.
const MOST_REPORTED: usize = 2 << 20;

pub type Fared<'e> = (&'e Mutant, Fate, &'e Evidence);

pub fn files(site: &Site) -> Result<Markup> {
    let evidence = site.context.store.list()?.evidence;
    Ok(list(site, &mark(site.language()?.project(), &evidence, None)))
}

pub fn file(site: &Site, path: &str) -> Result<Markup> {
    let evidence = site.context.store.list()?.evidence;
    Ok(listing(site, &marked(site, &evidence, path)?))
}

/// All files. The report holds those that have evidence, as far as it has room.
pub fn choose<'e>(site: &Site, evidence: &'e [Evidence]) -> Result<Vec<Marked<'e>>> {
    let (files, mut room) = (mark(site.language()?.project(), evidence, None), MOST_REPORTED);
    let fits =
        |it: &&Marked| room.checked_sub(it.text.len() + 100 * it.mutants.len()).map(|left| room = left).is_some();
    site.hold(files.iter().filter(|it| it.has_evidence()).filter(fits).map(|it| View::File(it.path.clone())));
    Ok(files)
}

fn marked<'e>(site: &Site, evidence: &'e [Evidence], path: &str) -> Result<Marked<'e>> {
    mark(site.language()?.project(), evidence, Some(path)).pop().ok_or_else(|| {
        Failure::usage(format!("`{path}` is not a source file of the project")).hint("Source lists those that are")
    })
}

pub fn list(site: &Site, files: &[Marked]) -> Markup {
    let (known, rest): (Vec<_>, Vec<_>) = files.iter().partition(|it| it.has_evidence());
    let link = |file: &Marked| link(site, &View::File(file.path.clone()), &file.path);
    html! {
        h1 { "Source" }
        p.lead { "The lines that the pins run, and the mutants that they kill in the functions that they enter." }
        @if known.is_empty() {
            p.card.empty { "No source file of the project has evidence yet. " code { "ecg run" } " gathers it." }
        } @else {
            div.card { table.files {
                thead { tr { th { "File" } th.number { "Lines covered" } th.number { "Mutants killed" } th.number { "Findings" } } }
                tbody { @for file in known {
                    tr {
                        th scope="row" { (link(file)) @if !file.stale.is_empty() { " " span.badge.wary { "out of date" } } }
                        td.number { (share(file.covered.len(), file.covered.len() + file.missed.len(), "Lines covered")) }
                        td.number { (share(file.killed(), file.mutants.len(), "Mutants killed")) }
                        td.number { @if file.findings.is_empty() { span.faint { "–" } } @else { span.badge.bad { (file.findings.len()) } } }
                    }
                } }
            } }
        }
        @if !rest.is_empty() {
            details.card {
                summary { (count(rest.len(), "file")) " with no evidence" }
                ul { @for file in rest {
                    li { (link(file)) }
                } }
            }
        }
    }
}

fn share(part: usize, all: usize, label: &str) -> Markup {
    html! {
        @if all == 0 { span.faint { "not measured" } } @else {
            (part) " of " (all) progress value=(part) max=(all) aria-label=(label) {}
        }
    }
}

pub fn listing(site: &Site, file: &Marked) -> Markup {
    let (mutants, length) = (by_line(file), file.text.lines().count());
    let packages = |packages: &[&Evidence]| {
        html! {
            ul { @for it in packages { li { (package(site, it)) " " code { (text::line(it.target.label())) } } } }
        }
    };
    html! {
        h1.mono { (text::line(&file.path)) }
        p.legend {
            @if file.covered.is_empty() && file.missed.is_empty() { span.faint { "Lines covered: not measured" } } @else {
                span { b.good aria-hidden="true" { "✓ " } (count(file.covered.len(), "line")) " covered" }
                span { b.bad aria-hidden="true" { "✗ " } (file.missed.len()) " not reached by this module's pins" }
                span.faint { "A line with no mark was not measured." }
            }
            @if file.mutants.is_empty() { span.faint { "Mutants killed: not measured" } }
            @else { span { (file.killed()) " of " (count(file.mutants.len(), "mutant")) " killed" } }
        }
        @if !file.stale.is_empty() {
            details.notice.wary {
                summary {
                    "The source has changed, or the environment is another, since the evidence in "
                    (count(file.stale.len(), "package")) ", so that leaves no marks here. "
                    "Give the same " code { "--env" } " as then, or measure again with " code { "ecg run" } "."
                }
                (packages(&file.stale))
            }
        }
        div.source { @for (code, line) in file.text.lines().take(MOST_LINES).zip(1..) {
            (row(site, file, line, code, mutants.get(&line).map_or(&[], Vec::as_slice)))
        } }
        @if length > MOST_LINES { p.notice { "Only the first " (count(MOST_LINES, "line")) " of " (length) " are shown." } }
        @if !file.pins.is_empty() { h2 { "Pins" } (packages(&file.pins)) }
    }
}

/// Survivors first.
pub fn by_line<'e>(file: &Marked<'e>) -> BTreeMap<u32, Vec<Fared<'e>>> {
    let mut lines = BTreeMap::<_, Vec<Fared>>::new();
    file.mutants.values().for_each(|it| lines.entry(it.0.location.line).or_default().push(*it));
    lines.values_mut().for_each(|all| all.sort_by_key(|it| (it.1 == Fate::Killed, &it.0.after)));
    lines
}

/// The address of a line.
pub fn href(site: &Site, path: &str, line: u32) -> String {
    let page = if site.is_live() { site.href(&View::File(path.to_owned())) } else { String::new() };
    format!("{page}#{}", anchor(site, path, line))
}

fn anchor(site: &Site, path: &str, line: u32) -> String {
    if site.is_live() { format!("L{line}") } else { format!("{}:L{line}", View::File(path.to_owned()).anchor()) }
}

fn row(site: &Site, file: &Marked, line: u32, code: &str, mutants: &[Fared]) -> Markup {
    let (is_covered, is_missed) = (file.covered.contains(&line), file.missed.contains(&line));
    let (id, alive) = (anchor(site, &file.path, line), mutants.iter().filter(|it| it.1 != Fate::Killed).count());
    let edit = || View::Inject(vec![("path", file.path.clone()), ("line", line.to_string())]);
    html! {
        div.line.covered[is_covered].missed[is_missed] id=(id) {
            // Tab goes from one set of mutants to the next, and not through every line.
            a.at href={ "#" (id) } tabindex="-1" { (line) }
            @if is_covered { b role="img" aria-label="covered" { "✓" } }
            @else if is_missed { b role="img" aria-label="not reached" { "✗" } }
            code { (code_line(code)) }
            @if site.is_live() && !code.trim().is_empty() { a.edit href=(site.href(&edit())) tabindex="-1" { "edit" } }
            @for (_, finding) in file.findings.iter().filter(|it| it.0 == line) {
                p.finding { (package(site, finding)) " " (text::prose(&finding.summary)) }
            }
            @if !mutants.is_empty() {
                details {
                    summary.badge.wary[alive > 0] {
                        @if alive > 0 { (alive) " survived" } @else { (mutants.len()) " killed" }
                    }
                    @for it in mutants { (mutant(site, it)) }
                }
            }
        }
    }
}

pub fn code_line(code: &str) -> String {
    text::line(&code.trim_start_matches('\u{feff}').replace('\t', "    "))
}

fn package(site: &Site, evidence: &Evidence) -> Markup {
    link(site, &View::Package(evidence.id.clone()), &evidence.id)
}

fn link(site: &Site, view: &View, name: &str) -> Markup {
    html! { @if site.holds(view) { a.mono href=(site.href(view)) { (text::line(name)) } } @else { code { (text::line(name)) } } }
}

pub fn mutant(site: &Site, (mutant, fate, evidence): &Fared) -> Markup {
    html! {
        div.mutant {
            (change([format!("- {}", mutant.before), format!("+ {}", mutant.after)].iter().map(String::as_str)))
            div.row {
                @if *fate == Fate::Killed { span.badge.good { "killed" } span.faint { "by " (package(site, evidence)) } }
                @else {
                    span.badge.wary { "survived" }
                    @if *fate != Fate::Survived { span.faint { (fate) } }
                }
                span.faint { "mutant " code { (text::line(&mutant.id)) } }
                @if site.is_live() {
                    form method="post" action=(site.action("/inject")) {
                        input type="hidden" name="path" value=(mutant.location.path);
                        input type="hidden" name="line" value=(mutant.location.line);
                        button name="mutant" value=(mutant.id) { "Inject this" }
                    }
                }
            }
        }
    }
}

/// Lines that begin with their signs.
pub fn change<'a>(lines: impl Iterator<Item = &'a str>) -> Markup {
    html! { pre.edited { @for line in lines {
        @if line.starts_with('-') { del { (code_line(line)) } } @else { ins { (code_line(line)) } }
    } } }
}
