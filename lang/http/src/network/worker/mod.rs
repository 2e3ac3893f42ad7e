//! Inside the sandbox: takes orders, and plays cases against the services that it has started.

mod files;
mod postgres;
mod process;
mod redis;
mod supervisor;

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use ecg_evidence::{Action, Case, Observation};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, BufReader};
use tokio::time::{Instant, timeout_at};

use super::protocol::{self, Batch, Order, ROLE};
use crate::schema::Routes;
use crate::wire::{self, Player, Proxies};
pub use process::{LOG_LIMIT, last_lines};
use supervisor::Supervisor;
pub use supervisor::patience;

const FETCH_DEADLINE: Duration = Duration::from_secs(20);
/// Past this, the observations so far are handed in, well within the sandbox's cap on a message.
const MOST_TEXT: usize = 8 << 20;

/// As with the sandbox's own roles, a constructor takes over before `main`.
#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = play;

extern "C" fn play() {
    if std::env::var_os(ROLE).is_none() {
        return;
    }
    // SAFETY: ignoring a signal runs no code.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    // Dropping the runtime would wait for its reader of stdin.
    if let Err(error) = runtime.and_then(|runtime| std::mem::ManuallyDrop::new(runtime).block_on(serve())) {
        eprintln!("{error}");
    }
    // SAFETY: `_exit` has no preconditions. The sandbox ends the services with their worker.
    unsafe { libc::_exit(1) }
}

async fn next_order(input: &mut (impl AsyncRead + Unpin)) -> io::Result<Order> {
    let mut frame = vec![0; input.read_u32_le().await? as usize];
    input.read_exact(&mut frame).await?;
    Ok(protocol::decode(&frame)?)
}

fn answer<T: Serialize>(outcome: Result<T, String>) -> io::Result<()> {
    let frame = serde_json::to_vec(&outcome)?;
    let mut output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    output.write_all(&[&(frame.len() as u32).to_le_bytes(), &frame[..]].concat())
}

async fn serve() -> io::Result<()> {
    let mut input = BufReader::new(tokio::io::stdin());
    let Order::Open(plan) = next_order(&mut input).await? else { return Err(io::Error::other("no plan came")) };
    let proxies = Proxies::new(&plan.settings);
    let mut player = Player::new(&plan.settings, Routes::default(), plan.ports.clone(), proxies.clone());
    let mut supervisor = Supervisor::new((*plan).clone(), &proxies)?;
    answer(Ok(supervisor.launches()))?;
    loop {
        match next_order(&mut input).await? {
            Order::Open(_) => Err(io::Error::other("a second plan came")),
            Order::Clear => {
                player.forget();
                answer(supervisor.clear().await)
            }
            Order::Start(at) => answer(supervisor.start(at).await),
            Order::Await(at) => answer(Ok(supervisor.readiness(at).await)),
            Order::Seed(at) => answer(supervisor.seed(at).await),
            Order::Log(at) => answer(Ok(supervisor.log(at))),
            Order::Redact(text) => answer(Ok(player.redact(&text))),
            Order::Mark => answer(supervisor.mark().await),
            Order::Restore => answer(restore(&mut supervisor, &mut player).await),
            Order::Fetch(at, path) => answer(Ok(wire::fetch(supervisor.port(at), &path, FETCH_DEADLINE).await)),
            Order::Routes(routes) => {
                player.set_routes(routes);
                answer(player.log_in_all().await)
            }
            Order::Run { cases, with_logs, within } => {
                let until = Instant::now() + within.unwrap_or(Duration::from_secs(3000));
                answer(run(&mut supervisor, &mut player, &cases, with_logs, until).await)
            }
        }?;
    }
}

async fn restore(supervisor: &mut Supervisor, player: &mut Player) -> Result<bool, String> {
    if !supervisor.restore().await {
        return Ok(false);
    }
    player.forget();
    for service in &supervisor.plan.settings.services {
        let Some(mut request) = service.reset.clone() else { continue };
        request.service.get_or_insert_with(|| service.name.clone());
        match player.ask(&request).await.status {
            200..=399 => {}
            // A case may have left it in a state that only a restart ends.
            0 | 401 | 403 | 429 | 500.. => return Ok(false),
            status => return Err(format!("`{}` answers {status} to its reset, `{}`", service.name, request.send)),
        }
        player.forget();
    }
    Ok(true)
}

async fn run(
    supervisor: &mut Supervisor,
    player: &mut Player,
    cases: &[Case],
    with_logs: bool,
    until: Instant,
) -> Result<Batch, String> {
    let (mut batch, mut text) = (Batch::default(), 0);
    match timeout_at(until, supervisor.revive()).await {
        Ok(revived) if revived.clone()? => player.forget(),
        Ok(_) => {}
        Err(_) => return Ok(batch),
    }
    // What a start or a reset reaches is no case's doing.
    supervisor.hits.news();
    for case in cases {
        if with_logs {
            supervisor.logs();
        }
        let Ok(mut observation) = timeout_at(until, player.play(case, supervisor)).await else {
            // Its requests may still be at work.
            batch.is_spent = true;
            break;
        };
        for service in unanswered(case, &observation) {
            batch.lost_image |= supervisor.end_if_deaf(service).await;
        }
        let has_died = batch.lost_image || !supervisor.all_run();
        let traffic = observation.traffic.get_or_insert_default();
        if with_logs || has_died {
            traffic.logs.extend(supervisor.logs().into_iter().map(|(name, log)| (name, player.redact(&log))));
        }
        text += traffic.responses.iter().map(|response| response.text.len()).sum::<usize>();
        batch.probes.push(supervisor.hits.news());
        batch.observations.push(observation);
        batch.is_spent = player.is_spent();
        if has_died || batch.is_spent || text > MOST_TEXT || Instant::now() >= until {
            batch.is_full = text > MOST_TEXT && !has_died;
            break;
        }
    }
    Ok(batch)
}

/// The services that left a request without an answer.
fn unanswered(case: &Case, observation: &Observation) -> std::collections::BTreeSet<&'static str> {
    let responses = observation.traffic.iter().flat_map(|traffic| &traffic.responses);
    let silent = case.steps.iter().zip(responses).filter(|(_, response)| response.status == 0);
    silent
        .filter_map(|(step, _)| if let Action::Call(symbol) = &step.action { Some(symbol.module()) } else { None })
        .collect()
}
