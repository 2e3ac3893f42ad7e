//! One worker process. worker/boot.cjs and worker/serve.cjs are the other end.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ecg_evidence::Conditions;
use ecg_lang::{Answer, Death, LangError, Project};
use ecg_sandbox::{Command, Sandbox, Worker, WorkerError};
use rust_embed::Embed;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::Layout;
use crate::codec::Encoder;

/// A debug build reads these from the source folder, so a change to them needs no new build.
#[derive(Embed)]
#[folder = "src/worker"]
#[include = "*.cjs"]
struct Files;

/// The worker stops a stuck case itself. This only guards against a stuck worker.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

pub struct Request {
    /// A key of `HANDLERS` in serve.cjs.
    pub name: &'static str,
    /// Whether the project is imported again first.
    pub fresh: bool,
    /// For each case.
    pub deadline: Duration,
    /// An encoded list.
    pub arguments: Vec<u8>,
}

#[derive(Deserialize)]
enum Message<T> {
    Ready(()),
    Done(T),
    /// The case that is about to run, if the worker was told to say so.
    At(usize),
    /// Its thread is gone, and another that holds no module has taken its place.
    Died(Death),
    /// The whole process is going.
    Gone(Death),
    Unloadable {
        reason: String,
        hint: Option<String>,
    },
    Broken(String),
    Asks(serde_json::Value),
}

pub struct Link {
    worker: Worker,
    /// An end before this is ecg's own failure.
    has_started: bool,
    /// When to give up waiting.
    pub until: Option<Instant>,
    /// Whether the worker names each case before it runs, which is slow.
    pub is_careful: bool,
    /// Whether the process has ended. Unless it was careful or said so, the case that ended it is not known.
    pub is_gone: bool,
    pub knows_the_case: bool,
}

impl Request {
    pub fn new(name: &'static str, deadline: Duration, encode: impl FnOnce(&mut Encoder) -> &mut Encoder) -> Self {
        let mut arguments = Encoder::default();
        encode(arguments.raw("[")).raw("]");
        Self { name, fresh: false, deadline, arguments: arguments.0 }
    }
}

impl Link {
    pub fn start(sandbox: &Sandbox, layout: &Layout, conditions: &Conditions) -> Result<Self, LangError> {
        let text = |file: &str| Files::get(file).map(|it| String::from_utf8_lossy(&it.data).into_owned());
        let mut sources: BTreeMap<_, _> = Files::iter().map(|file| (file.to_string(), text(&file))).collect();
        let boot = sources.remove("boot.cjs").flatten().unwrap_or_default();
        let (needs, policy) = (layout.needs(), sandbox.policy());
        let mut variables = needs.variables.clone();
        variables.insert("TZ".to_owned(), conditions.zone.clone());
        let args = ["--no-warnings", "--experimental-vm-modules", "-e", &boot].map(String::from).into();
        let mut worker = sandbox.spawn(&Command { program: layout.node().to_owned(), args, variables })?;
        let lossy = |paths: &[PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let allowed: Vec<_> = policy.programs.iter().filter(|path| !needs.programs.contains(path)).cloned().collect();
        let settings = json!({
            "memory": policy.limits.memory,
            "snapshot": layout.snapshot().root().display().to_string(),
            "hidden": lossy(layout.snapshot().hidden()),
            "workspace": layout.snapshot().top().display().to_string(),
            "readable": lossy(&policy.readable),
            "programs": lossy(&allowed),
            "conditions": conditions,
            "granted": policy.variables.keys().chain(needs.variables.keys()).collect::<Vec<_>>(),
        });
        worker.send(json!({ "sources": sources, "settings": settings }).to_string().as_bytes())?;
        Ok(Self { worker, has_started: false, until: None, is_careful: false, is_gone: false, knows_the_case: false })
    }

    /// `respond` answers what the worker asks meanwhile.
    pub fn call<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        respond: &mut dyn FnMut(serde_json::Value) -> serde_json::Value,
    ) -> Answer<T> {
        let mut frame = Encoder::default();
        let head = (request.name, request.deadline.as_millis(), request.fresh, self.is_careful);
        frame.raw("[").json(&head).raw(",").0.extend_from_slice(&request.arguments);
        self.worker.send(&frame.raw("]").0)?;
        let mut case = 0;
        loop {
            let patience = self.until.map_or(LONGEST_SILENCE, |until| until.saturating_duration_since(Instant::now()));
            let reply = match self.worker.receive(patience) {
                Err(WorkerError::TimedOut) if self.until.is_some() => return Err(LangError::OutOfTime),
                Err(WorkerError::Ended { stderr }) if self.has_started => {
                    (self.is_gone, self.knows_the_case) = (true, self.is_careful);
                    return Ok(Err(Death { why: why_it_ended(&stderr), case }));
                }
                reply => reply?,
            };
            match serde_json::from_slice(&reply).map_err(|error| LangError::Worker(error.to_string()))? {
                Message::Ready(()) => self.has_started = true,
                Message::Done(answer) => return Ok(Ok(answer)),
                Message::At(next) => case = next,
                Message::Asks(question) => {
                    self.worker.send(respond(question).to_string().as_bytes())?;
                }
                Message::Died(death) => return Ok(Err(death)),
                Message::Gone(death) => {
                    (self.is_gone, self.knows_the_case) = (true, true);
                    return Ok(Err(death));
                }
                Message::Unloadable { reason, hint } => return Err(LangError::Blocked { reason, hint }),
                Message::Broken(trace) => return Err(LangError::Worker(trace)),
            }
        }
    }
}

fn why_it_ended(last_words: &str) -> String {
    if ["memory cap", "out of memory", "invalid size", "invalid array length"].iter().any(|it| last_words.contains(it))
    {
        "was killed, most likely at the memory cap".to_owned()
    } else {
        format!("ended its process ({})", last_words.lines().last().unwrap_or_default())
    }
}
