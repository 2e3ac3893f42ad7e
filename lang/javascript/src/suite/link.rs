//! One sandboxed view of the package, with its test runner inside. worker/suite.cjs is the other end.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ecg_lang::LangError;
use ecg_sandbox::{Command, Sandbox, Worker, WorkerError};
use rust_embed::Embed;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Layout;

#[derive(Embed)]
#[folder = "src/worker"]
#[include = "*.cjs"]
struct Files;

/// For making the view, and for a runner to start and read its config.
pub const START_UP: Duration = Duration::from_secs(120);

#[derive(Deserialize)]
enum Message<P, T> {
    /// A piece of the answer, which is kept even if the runner then dies.
    Part(P),
    Done(T),
    /// The runner has started, so the request's own deadline begins.
    Started,
    Starting,
    Died(String),
    Stopped,
}

#[derive(Debug)]
pub enum Death {
    Stalled,
    Ended(String),
}

pub struct Link {
    worker: Worker,
}

impl Link {
    pub fn start(sandbox: &Sandbox, layout: &Layout, settings: &Value) -> Result<Self, LangError> {
        let command = Command {
            program: layout.node().to_owned(),
            args: ["--v8-pool-size=1", "-e", include_str!("../worker/suite_boot.cjs")].map(String::from).into(),
            variables: BTreeMap::new(),
        };
        let text = |name: &str| Some(String::from_utf8_lossy(&Files::get(name)?.data).into_owned());
        let files: BTreeMap<_, _> = Files::iter().filter_map(|name| Some((name.to_string(), text(&name)?))).collect();
        let mut link = Self { worker: sandbox.spawn(&command)? };
        link.send(&json!({"files": files, "settings": settings}))?;
        Ok(link)
    }

    fn send(&mut self, request: &Value) -> Result<(), LangError> {
        self.worker.send(request.to_string().as_bytes()).map_err(LangError::from)
    }

    /// `patience` is the longest silence, after which the runner is ended. The next request starts another.
    pub fn call<P: DeserializeOwned, T: DeserializeOwned>(
        &mut self,
        request: &Value,
        patience: Duration,
        until: Option<Instant>,
    ) -> Result<(Vec<P>, Result<T, Death>), LangError> {
        self.send(request)?;
        let (mut parts, mut wait) = (Vec::new(), patience);
        loop {
            let left = until.map_or(wait, |until| until.saturating_duration_since(Instant::now()));
            let frame = match self.worker.receive(wait.min(left)) {
                Err(WorkerError::TimedOut) if left < wait => return Err(LangError::OutOfTime),
                Err(WorkerError::TimedOut) => return self.stop().map(|()| (parts, Err(Death::Stalled))),
                Err(WorkerError::Ended { stderr }) if stderr.contains("hit the ") => {
                    let why = stderr.lines().last().unwrap_or_default().to_owned();
                    return Ok((parts, Err(Death::Ended(why))));
                }
                frame => frame?,
            };
            match serde_json::from_slice(&frame).map_err(|error| LangError::Worker(error.to_string()))? {
                Message::Part(part) => parts.push(part),
                Message::Done(answer) => return Ok((parts, Ok(answer))),
                Message::Starting => wait = START_UP,
                Message::Started => wait = patience,
                Message::Died(why) => return Ok((parts, Err(Death::Ended(why)))),
                Message::Stopped => {}
            }
        }
    }

    /// Ends the runner, and drops what it said too late.
    pub fn stop(&mut self) -> Result<(), LangError> {
        self.send(&json!({"step": "stop"}))?;
        while self.worker.receive(START_UP)? != br#""Stopped""# {}
        Ok(())
    }
}
