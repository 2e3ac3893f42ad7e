//! The protocol's side: stdio, progress and cancelling. Nothing else may write to stdout.

use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ProtocolVersion, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

use super::session::{Session, Watch};
use super::{GUIDE, Options};
use crate::failure::{Exit, Failure, Result};
use crate::terminal::clip;
use crate::workbench::Context;

const TICK: Duration = Duration::from_millis(100);
const BETWEEN_REPORTS: Duration = Duration::from_millis(500);
/// How long calls get to wind up once the client has gone.
const FAREWELL: Duration = Duration::from_secs(3);

struct Server(Arc<Session>);

/// Stops a call whose answer nobody waits for any more.
struct Waiting(Arc<Watch>);

pub fn serve(context: &Context, options: &Options) -> Result<Exit> {
    let session = Arc::new(Session::open(context, options)?);
    let broken = |error: &dyn std::error::Error| {
        let hint = "an MCP client starts it and speaks on stdin; `ecg init --agent` sets one up";
        Failure::new(Exit::Broken, "cannot serve the agent").cause(error).hint(hint)
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(crate::STACK).build();
    let runtime = runtime.map_err(|error| broken(&error))?;
    let served = runtime.block_on(async {
        match Server(session.clone()).serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| broken(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(broken(&error)),
        }
    });
    runtime.shutdown_timeout(FAREWELL);
    served.map(|()| Exit::Clean)
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ecg", env!("CARGO_PKG_VERSION")))
            .with_instructions(GUIDE)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        request: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut list = ListToolsResult::with_all_items(self.0.tools.iter().map(|tool| tool.listed.clone()).collect());
        if request.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
            (list.ttl_ms, list.cache_scope) = (Some(0), Some(rmcp::model::CacheScope::Private));
        }
        Ok(list)
    }

    async fn call_tool(
        &self,
        asked: CallToolRequestParams,
        request: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let agent = self.0.name.clone().or_else(|| request.client_info().map(|client| client.name));
        let agent = clip(agent.as_deref().filter(|name| !name.trim().is_empty()).unwrap_or("agent"), 60);
        let Waiting(watch) = &Waiting(Arc::default());
        let (session, shared) = (self.0.clone(), watch.clone());
        let work = move || session.call(&agent, &asked.name, asked.arguments.unwrap_or_default(), &shared);
        let mut work = tokio::task::spawn_blocking(work);
        let (started, mut reported) = (Instant::now(), Instant::now());
        let outcome = loop {
            if let Ok(outcome) = tokio::time::timeout(TICK, &mut work).await {
                break outcome.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
            }
            self.0.leases.heartbeat();
            let (time, doing) = watch.state.lock().unwrap_or_else(PoisonError::into_inner).clone();
            if request.ct.is_cancelled() {
                watch.cancel();
            } else if time.is_some_and(|time| started.elapsed() > time + BETWEEN_REPORTS) {
                watch.stop.store(true, Ordering::SeqCst);
            }
            if let Some((token, time)) = request.meta.get_progress_token().zip(time)
                && !request.ct.is_cancelled()
                && reported.elapsed() >= BETWEEN_REPORTS
            {
                reported = Instant::now();
                let progress = ProgressNotificationParam::new(token, started.elapsed().as_secs_f64())
                    .with_total(time.max(started.elapsed()).as_secs_f64())
                    .with_message(if doing.is_empty() { "starting" } else { &doing });
                // A client that has gone cancels the call by itself.
                let _ = request.peer.notify_progress(progress).await;
            }
        };
        Ok(CallToolResponse::from(match outcome {
            Ok(answer) => CallToolResult::structured(answer),
            Err(Failure { message, causes, excerpt, hint, .. }) => {
                let causes: Vec<_> = causes.iter().chain(&excerpt).map(|cause| clip(cause, 1000)).collect();
                CallToolResult::structured_error(
                    json!({ "error": clip(&message, 1000), "causes": causes, "hint": hint.as_deref().map(super::tool::reworded) }),
                )
            }
        }))
    }
}

impl Watch {
    fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::SeqCst);
        self.stop.store(true, Ordering::SeqCst);
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.cancel();
    }
}
