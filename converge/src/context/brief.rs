//! All that is known of one target, in a page.

use ecg_evidence::{Evidence, Kind, Location, Signature, Verdict};
use ecg_lang::Outline;
use serde::Serialize;

use super::{ROOM, Risk, Sketch, clipped};
use crate::Lab;

const MOST_LISTED: usize = 15;
const MOST_EXAMPLES: usize = 3;
/// For a target that is no function, such as a class without a constructor of its own.
const FURTHER_LINES: u32 = 20;

#[derive(Serialize)]
pub struct Brief {
    #[serde(flatten)]
    pub risk: Risk,
    pub parameters: Vec<String>,
    pub docs: String,
    /// Each line after its number. A `!` marks one that no stored case reaches.
    pub source: Option<String>,
    /// Found by name, so a namesake's callers may be among them.
    pub callers: Vec<String>,
    pub more_callers: usize,
    /// Some pinned cases.
    pub examples: Vec<String>,
    pub evidence: Vec<Earlier>,
}

#[derive(Serialize)]
pub struct Earlier {
    id: String,
    kind: Kind,
    verdict: Verdict,
    summary: String,
    /// Its code has changed since.
    stale: bool,
}

pub fn brief(lab: &Lab, sketch: &Sketch, stored: &[Evidence], fixes: &dyn Fn(&str) -> usize) -> Brief {
    let signature = &sketch.signature;
    let module = signature.symbol.module();
    let outlines = if signature.location.is_some() { lab.language.project().outlines(module) } else { Vec::new() };
    let mut callers = callers(lab, signature, &outlines);
    let more_callers = callers.drain(MOST_LISTED.min(callers.len())..).count();
    let own = || stored.iter().filter(|it| it.target == signature.symbol);
    let pins = own().filter(|it| !lab.is_stale(it)).filter_map(Evidence::pins).flat_map(|pins| &pins.cases);
    let examples =
        pins.take(MOST_EXAMPLES).map(|pin| lab.language.syntax(module).statements(&pin.case, &pin.observation));
    let earlier = |it: &Evidence| Earlier {
        id: it.id.clone(),
        kind: it.kind(),
        verdict: it.verdict,
        summary: it.summary.clone(),
        stale: lab.is_stale(it),
    };
    let parameters = signature.parameters.iter().map(|it| format!("{}{}", it.name, if it.required { "" } else { "?" }));
    Brief {
        risk: Risk::of(lab, sketch, stored, fixes, MOST_LISTED),
        parameters: parameters.collect(),
        docs: clipped(&signature.doc, ROOM / 3),
        source: source(lab, sketch, &outlines),
        callers,
        more_callers,
        examples: examples.map(|it| clipped(&it, 400)).collect(),
        evidence: own().take(MOST_LISTED).map(earlier).collect(),
    }
}

fn source(lab: &Lab, sketch: &Sketch, outlines: &[(String, String, Outline)]) -> Option<String> {
    let Location { path, line } = sketch.signature.location.as_ref()?;
    let mut definitions = outlines.iter().filter(|it| it.0 == *path).flat_map(|it| &it.2.definitions);
    let own = definitions.rfind(|it| (it.line..=it.last_line).contains(line));
    let lines = own.filter(|it| it.is_function || it.line == *line && it.last_line > *line);
    let lines = lines.map_or(*line..=line + FURTHER_LINES, |it| it.line..=it.last_line);
    let numbered = |(line, text): (u32, &str)| {
        let is_missed = sketch.cases > 0 && sketch.unreached.contains(&Location { path: path.clone(), line });
        format!("{line}{} {text}\n", if is_missed { '!' } else { ' ' })
    };
    let text = lab.language.project().source(path)?;
    Some(clipped(
        &(1..).zip(text.lines()).filter(|it| lines.contains(&it.0)).map(numbered).collect::<String>(),
        2 * ROOM,
    ))
}

/// Those in its own file, and in files that import its module, come first.
fn callers(lab: &Lab, signature: &Signature, outlines: &[(String, String, Outline)]) -> Vec<String> {
    let (symbol, Some(home)) = (signature.symbol, &signature.location) else { return Vec::new() };
    // A member may be called by the name of its class, as a constructor is.
    let is_mentioned =
        |name: &&str| outlines.iter().flat_map(|it| &it.2.definitions).any(|it| it.mentions.contains(*name));
    let class = signature.owner.filter(|_| signature.receiver.is_none()).map(|owner| owner.name());
    let Some(name) = symbol.name().split('/').take(1).chain(class).find(is_mentioned) else { return Vec::new() };
    let mut found = Vec::new();
    for (path, _, outline) in outlines {
        let is_far = *path != home.path && !outline.imports.contains(symbol.module());
        for caller in outline.definitions.iter().filter(|it| it.mentions.contains(name)) {
            let lines = caller.line..=caller.last_line;
            if *path == home.path && lines.contains(&home.line) {
                continue;
            }
            let text = lab.language.project().source(path).unwrap_or_default();
            let has_name = |text: &str| text.match_indices(name).any(|(at, _)| is_word(text, at, name.len()));
            if let Some((line, text)) = (1..).zip(text.lines()).find(|it| lines.contains(&it.0) && has_name(it.1)) {
                found.push((is_far, format!("{path}:{line} in {}: {}", caller.name, clipped(text.trim(), 120))));
            }
        }
    }
    found.sort_by_key(|it| it.0);
    found.into_iter().map(|it| it.1).collect()
}

fn is_word(text: &str, at: usize, size: usize) -> bool {
    let is_letter = |it: char| it.is_alphanumeric() || it == '_';
    !text[..at].ends_with(is_letter) && !text[at + size..].starts_with(is_letter)
}
