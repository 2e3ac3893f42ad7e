//! `explore`, `diff` and `converge`: the commands themselves, with their reports cut short.

use std::sync::atomic::{AtomicU64, Ordering};

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::evidence::brief;
use super::tool::{Call, Tool, reworded};
use crate::failure::Result;
use crate::served::{Errand, News};
use crate::terminal::count;
use crate::workbench::Workbench;

const MOST: usize = 10;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Explore {
    /// Each a path, a module or `module:symbol`. With none, the whole project.
    #[serde(default)]
    targets: Vec<String>,
    /// False leaves what is found pending, for `converge`. Default: true.
    converge: Option<bool>,
    /// The most time to take. Default: 20.
    #[serde(rename = "seconds")]
    _seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Diff {
    /// A git branch, tag or commit. `HEAD` compares the uncommitted edits.
    base: String,
    /// Each a path, a module or `module:symbol`. With none, what changed.
    #[serde(default)]
    targets: Vec<String>,
    /// The most time to take. Default: 20.
    #[serde(rename = "seconds")]
    _seconds: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Converge {
    /// Evidence ids. With none, whatever is pending or was gathered on code that has changed.
    #[serde(default)]
    ids: Vec<String>,
    /// The most time to take. Default: 20.
    #[serde(rename = "seconds")]
    _seconds: Option<u64>,
}

pub fn tools() -> Vec<Tool> {
    let tools = [
        Tool::new(
            "explore",
            "Run ecg's own search on targets, and converge what it finds. Do this before you guess.",
            explore,
        ),
        Tool::new("diff", "Find inputs for which the code behaves differently than at a git revision.", diff),
        Tool::new("converge", "Try to refute evidence on the code as it is now, and give it a verdict.", converge),
    ];
    tools.map(|tool| tool.taking(20)).into()
}

fn explore(call: &Call, asked: Explore) -> Result<Value> {
    admit(call, &asked.targets)?;
    let command = if asked.converge == Some(false) { "explore" } else { "run" };
    shorten(call, serve(call, Errand::new(command, asked.targets))?)
}

fn diff(call: &Call, asked: Diff) -> Result<Value> {
    admit(call, &asked.targets)?;
    let mut errand = Errand::new("diff", asked.targets);
    errand.words.push(format!("--base={}", asked.base));
    shorten(call, serve(call, errand)?)
}

fn converge(call: &Call, asked: Converge) -> Result<Value> {
    let named = asked.ids.iter().map(|id| super::evidence::find(call, id)).collect::<Result<Vec<_>>>()?;
    match named.as_slice() {
        [] => admit(call, &[])?,
        named => call.session.leases.check(&named.iter().map(|it| it.target.to_string()).collect::<Vec<_>>())?,
    }
    let ids: Vec<String> = named.into_iter().map(|it| it.id).collect();
    let mut answer = shorten(call, serve(call, Errand::new("converge", ids.clone()))?)?;
    if !ids.is_empty() {
        let now = ids.iter().filter_map(|id| call.session.context.store.get(id).ok().flatten());
        answer["evidence"] = now.map(|it| brief(&it)).collect();
    }
    Ok(answer)
}

fn serve(call: &Call, errand: Errand) -> Result<Value> {
    let errand = Errand { budget: Some(call.time.saturating_sub(call.started.elapsed())), ..errand };
    let cases = AtomicU64::new(0);
    errand.run(&call.session.context, call.stop, &|news| match news {
        News::Counts(counts) => cases.store(counts.cases, Ordering::Relaxed),
        News::Doing(doing) => (call.say)(format!("{doing}, after {}", count(cases.load(Ordering::Relaxed), "case"))),
        News::Found(_) | News::Part(_) => {}
    })
}

fn admit(call: &Call, targets: &[String]) -> Result<()> {
    let (context, leases) = (call.context(targets)?, &call.session.leases);
    // Resolving the names costs a snapshot, which an agent on its own can do without.
    if leases.all()?.iter().any(|lease| !leases.owns(lease)) {
        call.select(&context, &Workbench::new(&context)?)?;
    }
    Ok(())
}

fn shorten(call: &Call, mut report: Value) -> Result<Value> {
    let mut list = |key: &str| report[key].as_array_mut().map(std::mem::take).unwrap_or_default();
    let (found, targets, modules) = ([list("bugs"), list("changes")].concat(), list("targets"), list("modules"));
    let (explored, blocked): (Vec<_>, Vec<_>) = targets.iter().partition(|it| it["status"] == "explored");
    let sum = |key: &str, part: &str| modules.iter().filter_map(|it| it[key][part].as_u64()).reduce(|a, b| a + b);
    let tally = |key| sum(key, "total").map(|total| json!({ "hit": sum(key, "hit"), "total": total }));
    let mut evidence = Vec::new();
    for id in found.iter().take(MOST).filter_map(|it| it["id"].as_str()) {
        evidence.extend(call.session.context.store.get(id)?.as_ref().map(brief));
    }
    let why = |it: &&Value| json!({ "target": it["target"], "reason": it["reason"], "hint": it["hint"].as_str().map(reworded) });
    let mut answer = json!({
        "evidence": evidence,
        "findings": found.len(),
        "explored": explored.len(),
        "pins": explored.iter().filter_map(|it| it["pins"].as_u64()).sum::<u64>(),
        "branches": tally("branches"),
        "mutants": tally("mutants"),
        "blocked": { "total": blocked.len(), "first": blocked.iter().take(MOST / 2).map(why).collect::<Vec<_>>() },
    });
    for key in ["cases", "interrupted", "notes", "model", "fixed", "broken", "added", "unreached"] {
        match report[key].take() {
            Value::Null | Value::Bool(false) => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Array(items) => {
                answer[key] = json!({ "total": items.len(), "first": &items[..items.len().min(MOST)] })
            }
            other => answer[key] = other,
        }
    }
    if answer["interrupted"] == true {
        answer["hint"] = json!("it was stopped early, so these figures are partial: give it more `seconds`");
    }
    Ok(answer)
}
