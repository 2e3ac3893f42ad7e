//! `run_snippet` and `run_command`.

use std::time::Duration;

use ecg_converge::context::command;
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::desk;
use super::tool::{Call, Tool};
use crate::failure::{Failure, Result};

const MOST_MILLISECONDS: u64 = 60_000;
/// The first call may have to compile the project.
const CALL_SECONDS: u64 = 180;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Snippet {
    /// Statements in the project's language. The last expression is the value.
    code: String,
    /// A module or `module:symbol`. It chooses the language, and where code has to import names, its module's are in scope.
    target: Option<String>,
    /// Default: 2000.
    timeout_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Command {
    /// A program and its arguments. There is no shell.
    command: Vec<String>,
    /// Default: 20000.
    timeout_ms: Option<u64>,
}

pub fn tools() -> Vec<Tool> {
    let snippet_does = "Run code in the sandbox, on the project as it is now: its stdout, last value and error. Each call \
                        starts from a fresh import, with a virtual clock, and stores nothing.";
    let command_does =
        "Run the runtime, or a program that ecg.ron allows, in a read-only copy of the project with no network.";
    [Tool::new("run_snippet", snippet_does, snippet), Tool::new("run_command", command_does, command)]
        .map(|tool| tool.taking(CALL_SECONDS))
        .into()
}

fn limit(call: &Call, milliseconds: u64) -> Result<Duration> {
    if !(1..=MOST_MILLISECONDS).contains(&milliseconds) {
        return Err(Failure::usage(format!("`timeout_ms` must be from 1 to {MOST_MILLISECONDS}")));
    }
    Ok(Duration::from_millis(milliseconds).min(call.time))
}

fn snippet(call: &Call, Snippet { code, target, timeout_ms }: Snippet) -> Result<Value> {
    let limit = limit(call, timeout_ms.unwrap_or(2000))?;
    target.iter().try_for_each(|target| call.inside(target))?;
    desk::at(call, move |desk, _| {
        let modules = desk.select(target.as_slice())?;
        Ok(json!(desk.snippets.run(&modules, target.is_some(), &code, limit)?))
    })
}

fn command(call: &Call, Command { command, timeout_ms }: Command) -> Result<Value> {
    let limit = limit(call, timeout_ms.unwrap_or(20_000))?;
    let policy = desk::at(call, |desk, _| Ok(desk.bench.policy.clone()))?;
    Ok(json!(command::run(call.session.context.flags.sandbox, &policy, &command, limit, call.stop)?))
}
