//! `list_evidence` and `read_evidence`.

use ecg_converge::archive::{HYPOTHESIS, REPRODUCE};
use ecg_evidence::{Evidence, Verdict};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::leases::overlap;
use super::tool::{Call, Tool, page, page_of_text};
use crate::commands::Entry;
use crate::failure::Result;
use crate::terminal::clip;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// Only that of this path, module or `module:symbol`. A property is a target of its own: give none to see those.
    target: Option<String>,
    /// Also what is suspect, expected, flaky, rejected or fixed.
    #[serde(default)]
    all: bool,
    /// The `next` of the page before.
    cursor: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Read {
    /// An evidence id, or any start of it that is unique.
    id: String,
    /// The `next` of the page before.
    cursor: Option<usize>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "list_evidence",
            "List bugs, changes and pins, the most believable first. `set_aside` counts those that only `all` shows.",
            list,
        ),
        Tool::new("read_evidence", "Read one bug, change or pin: its rule, its verdict and its smallest case.", read),
    ]
}

fn list(call: &Call, asked: List) -> Result<Value> {
    let mut listing = call.session.context.store.list()?;
    if let Some(target) = asked.target {
        // Evidence outlives its module, so a name that it has needs no resolving.
        let is_known = listing.evidence.iter().any(|it| overlap(&target, it.target.as_str()));
        let targets = if is_known { vec![target] } else { super::claim::resolve(call, target)? };
        listing.evidence.retain(|it| targets.iter().any(|target| overlap(target, it.target.as_str())));
    }
    let is_shown = |it: &&Evidence| asked.all || it.proves_a_fix() || it.survives() || it.verdict == Verdict::Pending;
    let shown: Vec<_> = listing.evidence.iter().filter(is_shown).map(brief).collect();
    let mut answer = page(&shown, asked.cursor);
    answer["set_aside"] = json!(listing.evidence.len() - shown.len());
    if !listing.unreadable.is_empty() {
        answer["unreadable"] = json!(listing.unreadable.len());
    }
    Ok(answer)
}

fn read(call: &Call, asked: Read) -> Result<Value> {
    let evidence = find(call, &asked.id)?;
    let mut documents = Vec::new();
    for name in [HYPOTHESIS, REPRODUCE] {
        documents.extend(call.session.context.store.document(&evidence.id, name)?);
    }
    let (whole, mut answer) = (documents.join("\n"), brief(&evidence));
    let (text, next) = page_of_text(&whole, asked.cursor);
    (answer["text"], answer["next"]) = (json!(text), json!(next));
    Ok(answer)
}

pub fn find(call: &Call, id: &str) -> Result<Evidence> {
    call.inside(id)?;
    Ok(call.session.context.store.find(id)?)
}

/// A package as `list --json` has it, without what is empty or long.
pub fn brief(evidence: &Evidence) -> Value {
    let mut entry = json!(Entry::from(evidence));
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|name, value| !value.is_null() && name != "path");
    }
    (entry["summary"], entry["reason"]) = (json!(clip(&evidence.summary, 300)), json!(clip(&evidence.reason, 300)));
    entry
}
