//! Text from the project, as markup in which it stays text. Control and direction characters are made visible.

use ecg_converge::archive::{lines, printable};
use ecg_evidence::{Symbol, Verdict};
use maud::{Markup, html};

use crate::failure::Failure;

/// A page shows no more of one text. The package's folder has it all.
const MOST_LETTERS: usize = 100_000;

pub fn bounded(text: &str) -> String {
    match text.char_indices().nth(MOST_LETTERS) {
        Some((at, _)) => format!("{} … (cut here: it is too long for this page)", &text[..at]),
        None => text.to_owned(),
    }
}

/// One line.
pub fn line(text: &str) -> String {
    printable(&bounded(text))
}

/// A sentence, in which pairs of backticks mark code.
pub fn prose(text: &str) -> Markup {
    let text = line(text);
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in text.split('`').enumerate() {
                @if index % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

/// A target's name, which a narrow screen may break between its parts.
pub fn target(target: Symbol) -> Markup {
    html! { @for part in line(target.label()).split_inclusive([':', '.', '/']) { (part) wbr; } }
}

/// A summary that stands under its target's name need not repeat it.
pub fn after(target: Symbol, summary: &str) -> &str {
    summary.strip_prefix(target.label()).and_then(|rest| rest.strip_prefix(' ')).unwrap_or(summary)
}

/// Lines of code or of a log.
pub fn code(text: &str) -> Markup {
    html! { pre tabindex="0" { code { (lines(&bounded(text)).trim_end()) } } }
}

pub fn verdict(verdict: Verdict) -> Markup {
    html! { span.badge.wary[matches!(verdict, Verdict::Suspect | Verdict::Flaky)].good[verdict == Verdict::Fixed] { (verdict) } }
}

/// What failed, why, and what to try.
pub fn failure(failure: &Failure) -> Markup {
    html! {
        div.notice.bad role="alert" {
            p { strong { (prose(&failure.message)) } }
            @for cause in &failure.causes { p { (prose(cause)) } }
            @if !failure.excerpt.is_empty() { (code(&failure.excerpt.join("\n"))) }
            @if let Some(hint) = &failure.hint { p { (prose(hint)) } }
        }
    }
}
