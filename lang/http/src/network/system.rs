//! ecg's side of the running services: it orders the worker about, and holds the containers of images.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_evidence::{Case, Name, Observation, Response};
use ecg_lang::{Api, Build, LangError, System};
use ecg_sandbox::{Command, Companion, Enforcer, Sandbox, Worker, WorkerError};
use serde::de::DeserializeOwned;

use super::images;
use super::plan::{Launch, Plan};
use super::protocol::{self, Batch, Order, ROLE, Readiness};
use super::worker::{last_lines, patience};
use crate::Http;
use crate::settings::Kind;

/// For an order with no deadline. The worker bounds each wait of its own.
const LONGEST: Duration = Duration::from_secs(3600);
/// For the worker to hand in what it has, once time is up.
const GRACE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Not started, or not wholly.
    Down,
    Fresh,
    Used,
    /// The next case needs a reset.
    Spent,
}

pub struct Running<'a> {
    http: &'a Http,
    sandbox: &'a Sandbox,
    plan: Plan,
    launches: Vec<Launch>,
    /// By the service's place, each with the end of what it has printed.
    companions: BTreeMap<usize, (Companion, Vec<u8>)>,
    worker: Option<Worker>,
    /// Whether an answer is still to come for an order that was given up.
    is_owed: bool,
    until: Option<Instant>,
    state: State,
    was_ready: bool,
    api: Option<Arc<dyn Api>>,
}

fn blocked(reason: String, hint: &str) -> LangError {
    LangError::Blocked { reason, hint: Some(hint.into()) }
}

impl<'a> Running<'a> {
    pub fn new(http: &'a Http, sandbox: &'a Sandbox, build: Build) -> Result<Self, LangError> {
        if !sandbox.has_loopback() {
            let reason = "services need a private network, and without namespaces the local sandbox has none";
            return Err(blocked(reason.into(), "start Docker, or allow unprivileged user namespaces"));
        }
        let imaged = http.settings.services.iter().find(|service| service.image.is_some());
        if let Some(service) = imaged.filter(|_| sandbox.enforcer() != Enforcer::Docker) {
            let reason = format!("`{}` has an image, which only Docker runs", service.name);
            return Err(blocked(reason, "start Docker and use `--sandbox docker`, or give it a command"));
        }
        Ok(Self {
            http,
            sandbox,
            plan: Plan::of(http, build)?,
            launches: Vec::new(),
            companions: BTreeMap::new(),
            worker: None,
            is_owed: false,
            until: None,
            state: State::Down,
            was_ready: false,
            api: None,
        })
    }

    fn left(&self) -> Option<Duration> {
        self.until.map(|until| until.saturating_duration_since(Instant::now()))
    }

    fn ask<T: DeserializeOwned>(&mut self, order: &Order) -> Result<T, LangError> {
        if self.left() == Some(Duration::ZERO) {
            return Err(LangError::OutOfTime);
        }
        self.ask_within(order, self.left().map_or(LONGEST, |left| left + GRACE))
    }

    fn ask_within<T: DeserializeOwned>(&mut self, order: &Order, wait: Duration) -> Result<T, LangError> {
        let garbled = |error: serde_json::Error| LangError::Worker(error.to_string());
        let frame = serde_json::to_vec(order).map_err(garbled)?;
        let worker = self.worker.as_mut().ok_or_else(|| LangError::Worker("it has ended".into()))?;
        let until = Instant::now() + wait;
        let stale = if self.is_owed { worker.receive(wait).map(drop) } else { Ok(()) };
        let sent = stale.and_then(|()| worker.send(&frame));
        let answer = sent.and_then(|()| worker.receive(until.saturating_duration_since(Instant::now())));
        self.is_owed = matches!(answer, Err(WorkerError::TimedOut));
        match answer {
            Ok(frame) => protocol::decode::<Result<T, String>>(&frame)
                .map_err(garbled)?
                .map_err(|reason| blocked(reason, "check what ecg.ron says of it")),
            Err(WorkerError::TimedOut) => Err(LangError::OutOfTime),
            Err(error) => {
                (self.worker, self.state, self.api) = (None, State::Down, None);
                self.companions.clear();
                Err(error.into())
            }
        }
    }

    /// Starts every service on fresh data.
    fn bring_up(&mut self) -> Result<(), LangError> {
        self.state = State::Down;
        if self.worker.is_none() {
            let program = std::env::current_exe().map_err(|error| LangError::Worker(error.to_string()))?;
            let command = Command { program, variables: [(ROLE.into(), "1".into())].into(), ..Command::default() };
            self.worker = Some(self.sandbox.spawn(&command)?);
            let launches = self.ask_within(&Order::Open(Box::new(self.plan.clone())), LONGEST);
            self.launches = launches.inspect_err(|_| self.worker = None)?;
        }
        let services = &self.http.settings.services;
        self.companions.retain(|&at, (it, _)| services[at].kind != Kind::Http && it.ending().is_none());
        self.ask::<()>(&Order::Clear)?;
        for wave in self.plan.waves() {
            wave.iter().try_for_each(|&at| self.start(at))?;
            for at in wave {
                self.await_ready(at)?;
                self.ask::<()>(&Order::Seed(at))?;
            }
        }
        self.ask::<()>(&Order::Mark)?;
        (self.state, self.was_ready) = (State::Fresh, true);
        Ok(())
    }

    fn start(&mut self, at: usize) -> Result<(), LangError> {
        self.ask::<()>(&Order::Start(at))?;
        let service = &self.http.settings.services[at];
        if let (Some(name), Some(worker), false) = (&service.image, &self.worker, self.companions.contains_key(&at)) {
            let image = images::of(service, name, &self.launches[at], self.plan.ports[&service.name]);
            let companion = self.sandbox.accompany(worker, &image).map_err(|error| {
                let hint = format!("check that `docker run {name}` works");
                blocked(format!("the image of `{}` does not start: {error}", service.name), &hint)
            })?;
            self.companions.insert(at, (companion, Vec::new()));
        }
        Ok(())
    }

    fn await_ready(&mut self, at: usize) -> Result<(), LangError> {
        let service = &self.http.settings.services[at];
        let (began, port, mut answer) = (Instant::now(), self.plan.ports[&service.name], None);
        let (what, hint) = loop {
            match self.ask(&Order::Await(at)) {
                Ok(Readiness::Ready) => return Ok(()),
                Ok(Readiness::Waiting(status)) => answer = status,
                Ok(Readiness::Ended(how)) => break (format!("ended before it was ready ({how})"), CHECK),
                Err(LangError::OutOfTime) if !self.was_ready => {
                    let hint = "give it a larger `--budget`, or check its `port` and `ready` in ecg.ron";
                    break (format!("was not ready on port {port} when the time ran out"), hint);
                }
                Err(error) => return Err(error),
            }
            self.listen();
            if let Some(how) = self.companions.get(&at).and_then(|(companion, _)| companion.ending()) {
                break (format!("ended before it was ready ({how})"), CHECK);
            }
            if began.elapsed() > patience(service) {
                let hint = "check its `port` and `ready` in ecg.ron, or raise its `ready_seconds`";
                break (format!("was not ready on port {port} after {} s", patience(service).as_secs()), hint);
            }
        };
        const CHECK: &str = "check its `command` and `variables` in ecg.ron; the sandbox has no outside network";
        let log = match self.companions.get(&at) {
            Some((_, printed)) => String::from_utf8_lossy(printed).into_owned(),
            None => self.ask_within(&Order::Log(at), Duration::from_secs(6))?,
        };
        let hint = match () {
            () if self.was_ready && log.contains("already in use") => "let it take its port again, with SO_REUSEADDR",
            () if log.contains("No space left") => "raise `disk` under `limits` in ecg.ron",
            () => hint,
        };
        let answer = answer.map(|status| format!(": it answers {status}")).unwrap_or_default();
        Err(blocked(format!("`{}` {what}{answer}. {}", service.name, last_lines(&log)), hint))
    }

    /// Takes what the containers have printed, so that none has to wait for a reader.
    fn listen(&mut self) {
        for (companion, printed) in self.companions.values_mut() {
            printed.extend(companion.printed());
            printed.drain(..printed.len().saturating_sub(super::worker::LOG_LIMIT));
        }
    }

    /// Their logs reach ecg by another way, so each case must go by itself.
    fn add_logs(&mut self, observation: &mut Observation) -> Result<(), LangError> {
        let logs = self.companions.iter().filter(|(_, (_, printed))| !printed.is_empty());
        let logs: Vec<_> =
            logs.map(|(&at, (_, printed))| (at, String::from_utf8_lossy(printed).into_owned())).collect();
        for (at, log) in logs {
            let log = self.ask_within(&Order::Redact(log), LONGEST)?;
            let name = Name::from(self.http.settings.services[at].name.as_str());
            observation.traffic.get_or_insert_default().logs.push((name, log));
        }
        Ok(())
    }

    /// Says whether further cases can follow.
    fn run_some(&mut self, cases: &[&Case], with_logs: bool, all: &mut Vec<Observation>) -> Result<bool, LangError> {
        if matches!(self.state, State::Down | State::Spent) {
            self.reset()?;
        }
        self.api()?;
        let is_alone = with_logs && !self.companions.is_empty();
        let cases: Vec<_> = cases.iter().take(if is_alone { 1 } else { cases.len() }).map(|&it| it.clone()).collect();
        let sent = cases.len();
        self.listen();
        self.companions.values_mut().for_each(|(_, printed)| printed.clear());
        self.state = State::Used;
        let mut batch: Batch = self.ask(&Order::Run { cases, with_logs, within: self.left() })?;
        self.listen();
        if let Some(observation) = batch.observations.first_mut().filter(|_| is_alone) {
            self.add_logs(observation)?;
        }
        if batch.lost_image || self.companions.values().any(|(companion, _)| companion.ending().is_some()) {
            self.state = State::Down;
        } else if batch.is_spent {
            self.state = State::Spent;
        }
        let goes_on =
            self.state != State::Down && (batch.is_spent || batch.is_full || batch.observations.len() == sent);
        all.extend(batch.observations.into_iter().zip(batch.probes).map(|(it, probes)| Observation { probes, ..it }));
        Ok(goes_on)
    }
}

impl System for Running<'_> {
    fn give_up_at(&mut self, until: Option<Instant>) {
        self.until = until;
    }

    fn api(&mut self) -> Result<Arc<dyn Api>, LangError> {
        if let Some(api) = &self.api {
            return Ok(api.clone());
        }
        if self.state == State::Down {
            self.bring_up()?;
        }
        let http = self.http;
        let schemas = http.schemas(&mut |service, path| {
            let at = http.settings.services.iter().position(|it| it.name == service.name).unwrap_or_default();
            let response: Response = self.ask(&Order::Fetch(at, path.into()))?;
            let what = match response.status {
                _ if response.is_cut => "an answer with no end".into(),
                200..300 => return Ok(response.text),
                0 => response.text,
                status => format!("status {status}"),
            };
            let hint = "name the path at which it serves its schema in `openapi`, or a file of the project";
            Err(blocked(format!("`{}` gives no schema at `{path}`: {what}", service.name), hint))
        })?;
        // Logging in may change data.
        if !http.settings.identities.is_empty() {
            self.state = State::Used;
        }
        self.ask::<()>(&Order::Routes(schemas.routes.clone()))?;
        Ok(self.api.insert(Arc::new(schemas)).clone())
    }

    fn reset(&mut self) -> Result<(), LangError> {
        match self.state {
            State::Fresh => Ok(()),
            State::Used | State::Spent if self.plan.resets_in_place() => {
                self.state = State::Spent;
                if !self.ask::<bool>(&Order::Restore)? {
                    return self.bring_up();
                }
                self.state = State::Fresh;
                Ok(())
            }
            _ => self.bring_up(),
        }
    }

    fn run(&mut self, cases: &[&Case], with_logs: bool) -> Result<Vec<Observation>, LangError> {
        let mut all = Vec::new();
        while all.len() < cases.len() {
            match self.run_some(&cases[all.len()..], with_logs, &mut all) {
                Ok(true) => {}
                Ok(false) | Err(LangError::OutOfTime) if !all.is_empty() => break,
                Ok(false) => return Err(LangError::OutOfTime),
                Err(error) => return Err(error),
            }
        }
        Ok(all)
    }
}
