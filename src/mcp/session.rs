//! What every call goes through: its size, the budget, the heartbeat and the audit log.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::JsonObject;
use serde_json::{Value, json};

use super::Options;
use super::allowance::Allowance;
use super::audit::Audit;
use super::leases::Leases;
use super::tool::{Call, Tool};
use crate::failure::{Exit, Failure, Result};
use crate::terminal::clip;
use crate::workbench::Context;

const USUAL_BUDGET: Duration = Duration::from_secs(3600);
const SHORT_CALL: Duration = Duration::from_secs(30);
const MOST_SECONDS: u64 = 600;
const MOST_BYTES: usize = 64 << 10;

pub struct Session {
    pub context: Context,
    pub name: Option<String>,
    pub leases: Leases,
    pub allowance: Allowance,
    pub tools: Vec<Tool>,
    audit: Audit,
    calls: AtomicU64,
}

/// What a running call shares with the protocol's side.
#[derive(Default)]
pub struct Watch {
    pub stop: AtomicBool,
    pub is_cancelled: AtomicBool,
    /// The time that it was granted, and what it is doing.
    pub state: Mutex<(Option<Duration>, String)>,
}

impl Session {
    pub fn open(context: &Context, options: &Options) -> Result<Self> {
        // The store makes `.ecg/`, so that git ignores it.
        let folder = context.store.cache_folder("")?.with_file_name("agents");
        std::fs::create_dir_all(&folder).map_err(|error| {
            Failure::new(Exit::Broken, "cannot create `.ecg/agents/`").cause(error).hint("check who owns `.ecg/`")
        })?;
        Ok(Self {
            context: Context::new(context.flags.clone(), Vec::new(), context.started)?,
            name: options.name.clone(),
            leases: Leases::within(&folder, options.lease)?,
            allowance: Allowance::new(options.calls.get(), context.flags.budget.unwrap_or(USUAL_BUDGET)),
            tools: super::tools(),
            audit: Audit::within(&folder),
            calls: AtomicU64::new(1),
        })
    }

    pub fn call(&self, agent: &str, name: &str, arguments: JsonObject, watch: &Watch) -> Result<Value> {
        self.leases.heartbeat();
        let (started, number) = (Instant::now(), self.calls.fetch_add(1, Ordering::Relaxed));
        let entry = |event: &str, mut entry: Value| {
            (entry["event"], entry["call"]) = (json!(event), json!(number));
            (entry["agent"], entry["tool"]) = (json!(agent), json!(clip(name, 64)));
            self.audit.record(entry)
        };
        let bytes = json!(arguments).to_string().len();
        entry("called", json!({ "bytes": bytes, "arguments": (bytes <= MOST_BYTES).then_some(&arguments) }))?;

        let found = self.find(name, bytes, &arguments);
        let outcome = self.allowance.take(found.as_ref().map_or(Duration::ZERO, |it| it.1)).and_then(|time| {
            let state = || watch.state.lock().unwrap_or_else(PoisonError::into_inner);
            state().0 = Some(time);
            let call = Call { session: self, agent, started, time, stop: &watch.stop, say: &|doing| state().1 = doing };
            let outcome = found.and_then(|(tool, _)| {
                catch_unwind(AssertUnwindSafe(|| (tool.run)(&call, arguments)))
                    .unwrap_or_else(|_| Err(Failure::new(Exit::Broken, "ecg crashed; the server's stderr says where")))
            });
            self.allowance.settle(time, started.elapsed());
            outcome
        });

        let event = match &outcome {
            _ if watch.is_cancelled.load(Ordering::SeqCst) => "cancelled",
            Ok(_) => "answered",
            Err(_) => "failed",
        };
        let said = outcome.as_ref().map_or_else(|failure| failure.message.clone(), Value::to_string);
        let said = &said[..said.floor_char_boundary(1000)];
        entry(event, json!({ "milliseconds": started.elapsed().as_millis() as u64, "said": said }))?;
        self.leases.heartbeat();
        outcome
    }

    /// The tool, and the time that the call wants.
    fn find(&self, name: &str, bytes: usize, arguments: &JsonObject) -> Result<(&Tool, Duration)> {
        let tool = self.tools.iter().find(|tool| tool.listed.name == name).ok_or_else(|| {
            let names: Vec<_> = self.tools.iter().map(|tool| &*tool.listed.name).collect();
            let hint = format!("only a person can accept, reject, promote or retire. The tools: {}", names.join(", "));
            Failure::usage(format!("there is no tool `{}`", clip(name, 64))).hint(hint)
        })?;
        if bytes > MOST_BYTES {
            let failure = Failure::usage(format!("the call is too large: {bytes} bytes, and the most is {MOST_BYTES}"));
            return Err(failure.hint("send one small hypothesis at a time"));
        }
        let time = match (tool.usual, arguments.get("seconds").filter(|it| !it.is_null())) {
            (Some(_), Some(seconds)) => {
                seconds.as_u64().filter(|it| (1..=MOST_SECONDS).contains(it)).map(Duration::from_secs).ok_or_else(
                    || Failure::usage(format!("`seconds` must be a whole number from 1 to {MOST_SECONDS}")),
                )?
            }
            (usual, _) => usual.unwrap_or(SHORT_CALL),
        };
        Ok((tool, time))
    }
}
