//! One change, as it is announced: the case, before and after, and the edit behind it.

use ecg_converge::archive;
use ecg_evidence::Evidence;
use ecg_lang::Language;

use super::finding::{self, code};
use super::{BAD, FAINT, GOOD, PLAIN, STRONG, Text, WARY, count, width};

/// The package has the rest of a longer edit.
const MOST_LINES: usize = 12;

pub fn describe(text: &mut Text, language: &dyn Language, evidence: &Evidence) {
    let Some(change) = evidence.change() else { return };
    text.parts(&[
        (WARY, &evidence.id),
        (PLAIN, "  "),
        (STRONG, change.aspect.name()),
        (PLAIN, " of "),
        (STRONG, evidence.target.label()),
    ]);
    finding::case(text, &language.syntax(evidence.target.module()).statements(&change.case, change.furthest()));
    let [before, after] =
        from_the_difference(archive::sides(language.syntax(evidence.target.module()), change), width());
    text.labelled(FAINT, "  before    ", &code(&before)).labelled(FAINT, "  after     ", &code(&after));
    if let Some(site) = &change.site {
        text.parts(&[(FAINT, "  at        "), (PLAIN, &format!("{}:{}", site.path, site.line))]);
    }
    let lines = edited(&change.source_change);
    for (index, line) in lines.iter().take(MOST_LINES).enumerate() {
        let style = match line.as_bytes().first() {
            Some(b'-') => BAD,
            Some(b'+') => GOOD,
            _ => FAINT,
        };
        let label = if index == 0 && change.site.is_none() { "  edit      " } else { "            " };
        text.parts(&[(FAINT, label), (style, &code(line))]);
    }
    if lines.len() > MOST_LINES {
        text.line(FAINT, &format!("            ({})", count(lines.len() - MOST_LINES, "more line")));
    }
    text.gap();
}

/// The edited lines of a unified diff, each with its neighbours.
fn edited(diff: &str) -> Vec<&str> {
    let is_header = |line: &&str| ["--- ", "+++ ", "diff "].iter().any(|start| line.starts_with(start));
    let lines: Vec<&str> = diff.lines().skip_while(is_header).collect();
    let is_near = |at: &usize| {
        lines[at.saturating_sub(1)..].iter().take(2 + usize::from(*at > 0)).any(|line| line.starts_with(['-', '+']))
    };
    let shown = (0..lines.len()).filter(is_near).map(|at| lines[at]);
    shown.filter(|line| !line.starts_with("@@") && !line.trim().is_empty()).collect()
}

/// Leaves out the middle of a long common start, which would push the difference out of sight.
fn from_the_difference(sides: [String; 2], room: usize) -> [String; 2] {
    let common = sides[0].chars().zip(sides[1].chars()).take_while(|(old, new)| old == new).count();
    if common <= room {
        return sides;
    }
    let kept = room / 3;
    sides.map(|side| side.chars().take(kept).chain("...".chars()).chain(side.chars().skip(common - kept)).collect())
}
