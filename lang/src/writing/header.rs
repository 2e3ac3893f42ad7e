//! What a guard file says of itself. Its list of evidence is also the record of what was ever written to it.

use ecg_evidence::{Review, Side};

use super::Idiom;
use super::title::VERBS;
use crate::{Claim, Guard};

pub const INTRODUCTION: &str = "Evidence, with a mark for each case so that ecg never writes it a second time:";

/// What a file says first, for its language to wrap as a comment.
pub fn preamble(module: &str) -> String {
    format!(
        "Guards for {module}.\n\n\
         They record observed behaviour, not a specification: a failure means that\n\
         something changed. Written by ecg, which keeps what you edit or delete.\n"
    )
}

/// A line or more for each package.
pub fn entries(guards: &[Guard], width: usize, idiom: &Idiom) -> String {
    let comment = idiom.comment;
    let mut text = String::new();
    for package in guards.chunk_by(|a, b| a.evidence.id == b.evidence.id) {
        let evidence = package[0].evidence;
        let review = if evidence.review == Some(Review::Accepted) { "reviewed" } else { "not reviewed" };
        let mut line = format!("{comment}   {} {} ({review})", evidence.id, evidence.target.path().escape_debug());
        for mark in package.iter().filter_map(Guard::mark) {
            if line.len() + mark.len() >= width {
                text += &std::mem::replace(&mut line, format!("{comment}   {}", evidence.id));
                text.push('\n');
            }
            line += &format!(" {mark}");
        }
        text += &format!("{line}\n");
        if let Claim::Change(_, side) = package[0].claim {
            text += &format!("{comment}   {}\n", stance(&evidence.id, side));
        }
        if let Some(label) = evidence.bug().and_then(|bug| bug.label.as_ref()) {
            text += &format!("{comment}   {} label: {}\n", evidence.id, label.escape_debug());
        }
    }
    text
}

fn stance(id: &str, side: Side) -> String {
    match side {
        Side::Old => format!("{id} asserts the old behaviour, right or wrong"),
        Side::New => format!("{id} asserts the new behaviour, which a person accepted"),
    }
}

/// The words of a line of the list, starting with its id.
fn entry(line: &str) -> Option<Vec<&str>> {
    let words: Vec<_> = line.strip_prefix('#').or_else(|| line.strip_prefix("//"))?.split_whitespace().collect();
    let (kind, hash) = words.first()?.split_once('-')?;
    let is_id = kind.bytes().all(|b| b.is_ascii_lowercase())
        && matches!(hash.len(), 8 | 16)
        && hash.bytes().all(|b| b.is_ascii_hexdigit());
    is_id.then_some(words)
}

/// The text without the lines that list this package.
pub fn without(text: &str, id: &str) -> String {
    text.split_inclusive('\n').filter(|line| entry(line).is_none_or(|words| words[0] != id)).collect()
}

/// Where the list ends, if the file still has one.
pub fn end_of_entries(text: &str) -> Option<usize> {
    let mut end = None;
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        offset += line.len();
        if (entry(line).is_some() || line.trim_end().ends_with(INTRODUCTION)) && line.ends_with('\n') {
            end = Some(offset);
        } else if end.is_some() {
            break;
        }
    }
    end
}

pub fn was_written(text: &str, guard: &Guard, idiom: &Idiom) -> bool {
    let id = guard.evidence.id.as_str();
    if let Claim::Change(_, side) = guard.claim
        && text.contains(&stance(id, side.other()))
    {
        return text.contains(&stance(id, side));
    }
    let Some(mark) = guard.mark() else { return text.contains(id) };
    let own: Vec<_> = text.lines().filter_map(entry).filter(|words| words[0] == id).collect();
    if own.is_empty() && !text.contains(INTRODUCTION) {
        // Somebody removed the list, so only the names of the tests can tell.
        let start = format!("{}{}", idiom.before_title, (idiom.subject)(guard.evidence.target));
        return VERBS.iter().any(|verb| ['_', ' '].iter().any(|gap| text.contains(&format!("{start}{gap}{verb}"))));
    }
    own.iter().any(|words| words.contains(&mark.as_str()))
}
