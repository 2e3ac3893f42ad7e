//! `claim`, `release` and `status`.

use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::leases::{Lease, names};
use super::tool::{Call, Tool, page};
use crate::failure::{Failure, Result};
use crate::workbench::Workbench;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Claim {
    /// A path, a module or `module:symbol`.
    target: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Release {
    /// As it was claimed. With none, all that you hold.
    target: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Status {
    /// The `next` of the page before.
    cursor: Option<usize>,
}

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("claim", "Take a lease on a target, so that no other agent works on it. Any call renews it.", claim),
        Tool::new("release", "Give up a lease.", release),
        Tool::new("status", "What is left of your budget, and who holds which target. Also a heartbeat.", status),
    ]
}

fn claim(call: &Call, Claim { target }: Claim) -> Result<Value> {
    let (targets, leases) = (resolve(call, target)?, &call.session.leases);
    leases.claim(call.agent, &targets)?;
    Ok(json!({ "claimed": page(&targets, None), "lapses_after_quiet_seconds": leases.term.as_secs() }))
}

fn release(call: &Call, Release { target }: Release) -> Result<Value> {
    let targets = target.map(|target| resolve(call, target)).transpose()?;
    Ok(json!({ "released": call.session.leases.release(targets.as_deref())?.len() }))
}

fn status(call: &Call, Status { cursor }: Status) -> Result<Value> {
    let leases = &call.session.leases;
    let entry = |it: &Lease| json!({ "target": it.target, "agent": it.agent, "yours": leases.owns(it) });
    let held: Vec<_> = leases.all()?.iter().map(entry).collect();
    Ok(json!({ "agent": call.agent, "left": call.session.allowance.json(call.time), "leases": page(&held, cursor) }))
}

/// The modules or symbols that a name stands for.
pub fn resolve(call: &Call, target: String) -> Result<Vec<String>> {
    let context = call.context(&[target])?;
    let bench = Workbench::new(&context)?;
    let modules = bench.language.project().select(&context.targets, &bench.config.excluded_paths)?;
    if modules.is_empty() {
        return Err(
            Failure::usage(format!("`{}` holds no target", context.targets[0])).hint("`list_targets` names them")
        );
    }
    Ok(names(&modules))
}
