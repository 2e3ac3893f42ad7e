//! `ecg serve`: the page, on loopback. It holds no logic of its own: it calls what the commands call.

mod door;
mod evidence;
mod inject;
mod jobs;
mod request;
mod work;

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};

use self::jobs::Jobs;
use self::request::{blocking, missing};
use crate::failure::{Exit, Failure, Result};
use crate::interrupt;
use crate::terminal::{self, FAINT, Text};
use crate::workbench::Context;

const USUAL_PORT: u16 = 7340;
const MOST_BODY_BYTES: usize = 1 << 20;
/// How long requests get to end once the server stops.
const FAREWELL: Duration = Duration::from_secs(2);

struct Server {
    context: Arc<Context>,
    token: String,
    jobs: Jobs,
}

fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/", get(blocking(evidence::queue)))
        .route("/package/{id}", get(blocking(evidence::package)))
        .route("/package/{id}/export", get(blocking(evidence::export)))
        .route("/package/{id}/markdown", get(blocking(evidence::markdown)))
        .route("/figures", get(blocking(evidence::figures)))
        .route("/decide", post(blocking(evidence::decide)))
        .route("/run", get(blocking(work::run)).post(blocking(work::start_run)))
        .route("/run/live", get(blocking(work::live_run)))
        .route("/replay", post(blocking(work::start_replay)))
        .route("/replay/live", get(blocking(work::live_replay)))
        .route("/promote", get(blocking(work::promote)).post(blocking(work::start_promote)))
        .route("/promote/live", get(blocking(work::live_promote)))
        .route("/files", get(blocking(inject::files)))
        .route("/file", get(blocking(inject::file)))
        .route("/inject", get(blocking(inject::view)).post(blocking(inject::start)))
        .route("/inject/live", get(blocking(inject::live)))
        .route("/patch", get(blocking(work::patch)))
        .route("/cancel", post(blocking(work::cancel)))
        .fallback(missing)
        .method_not_allowed_fallback(missing)
}

pub fn serve(context: &Context, port: Option<u16>) -> Result<Exit> {
    let broken = |error: io::Error| Failure::new(Exit::Broken, "cannot serve the page").cause(error);
    let listener = listen(port)?;
    let address = listener.local_addr().map_err(broken)?;
    let context = Arc::new(Context::new(context.flags.clone(), Vec::new(), Instant::now())?);
    let server = Arc::new(Server { jobs: Jobs::new(context.clone()), context, token: door::new_token()? });
    let app = routes().layer(DefaultBodyLimit::max(MOST_BODY_BYTES));
    let app = app.layer(from_fn_with_state(server.clone(), door::admit)).with_state(server.clone());

    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime =
        runtime.enable_all().max_blocking_threads(16).thread_stack_size(crate::STACK).build().map_err(broken)?;
    interrupt::listen()?;
    runtime.block_on(async {
        listener.set_nonblocking(true).map_err(broken)?;
        tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).map_err(broken)?, app).into_future());
        terminal::print_own(&format!("http://{address}/?token={}\n", server.token));
        terminal::delivered()?;
        Text::default().line(FAINT, "Open that address in a browser, and keep it to yourself. Ctrl-C stops.").eprint();
        while !interrupt::happened() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok::<_, Failure>(())
    })?;
    runtime.shutdown_timeout(FAREWELL);
    server.jobs.end();
    Ok(Exit::Clean)
}

fn listen(port: Option<u16>) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    port.map_or_else(|| bind(USUAL_PORT).or_else(|_| bind(0)), bind).map_err(|error| {
        let failure = Failure::usage(format!("cannot listen on port {}", port.unwrap_or(USUAL_PORT)));
        failure.cause(error).hint("name another with `--port`; `--port 0` picks a free one")
    })
}
