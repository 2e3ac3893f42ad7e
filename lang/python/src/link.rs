//! One worker process and the stack of forks inside it. serve.py is the other end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ecg_evidence::Conditions;
use ecg_sandbox::{Command, Sandbox, Worker, WorkerError};
use rust_embed::Embed;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::application::remedy;
use super::codec::Encoder;
use super::layout::Layout;
pub use ecg_lang::Death;
use ecg_lang::{LangError, Project};

/// A debug build reads these from the source folder, so a change to them needs no new build.
#[derive(Embed)]
#[folder = "src/worker"]
#[include = "*.py"]
#[exclude = "boot.py"]
#[exclude = "served/*"]
struct Files;

/// The worker stops a stuck case itself. This only guards against a stuck worker.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

pub trait Ask {
    /// Runs `handle(request)` of a worker module in a fresh fork.
    fn ask(
        &mut self,
        module: &str,
        request: serde_json::Value,
        deadline: Duration,
    ) -> Result<serde_json::Value, LangError>;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    Here = 0,
    Fork = 1,
    /// In a fork that then takes the following requests.
    Stay = 2,
}

pub struct Request<'a> {
    pub place: Place,
    pub name: &'static str,
    /// An encoded tuple.
    pub arguments: Vec<u8>,
    /// For each case.
    pub deadline: Duration,
    /// The encoded arguments of a `load` to do first.
    pub load: Option<&'a [u8]>,
}

#[derive(Deserialize)]
enum Message<T> {
    Done(T),
    /// A piece of the answer, which is kept even if the process then dies.
    Part(serde_json::Value),
    Died(Died),
    Unloadable(String),
    /// The variables that an import needs.
    Lacking(Vec<String>),
    Broken(String),
    Source(Wanted),
    /// Asks for the compiled form of a file, by its path and its build.
    Code(Key),
    /// The next frame is one.
    Compiled(Key),
}

#[derive(Deserialize)]
struct Died {
    #[serde(flatten)]
    death: Death,
    depth: u8,
}

/// A file that the worker is about to compile.
#[derive(Deserialize)]
pub struct Wanted {
    pub path: String,
    pub text: String,
    pub build: String,
}

type Key = (String, String);

/// Compiled code, which one worker makes for all the others. To ecg it is only bytes.
#[derive(Clone, Default)]
pub struct Compiled(Arc<Mutex<HashMap<Key, Arc<[u8]>>>>);

impl Compiled {
    fn get(&self, key: &Key) -> Option<Arc<[u8]>> {
        self.0.lock().expect("no panic holds this lock").get(key).cloned()
    }
}

pub struct Link {
    worker: Worker,
    compiled: Compiled,
    /// How many forks stand between the first process and the one that reads.
    pub depth: u8,
    /// When to give up waiting.
    pub until: Option<Instant>,
    pub parts: Vec<serde_json::Value>,
}

impl Link {
    pub fn start(sandbox: &Sandbox, layout: &Layout, conditions: &Conditions) -> Result<Self, LangError> {
        let variables = [("PYTHONHASHSEED", conditions.hash_seed.to_string()), ("TZ", conditions.zone.clone())];
        let needs = layout.needs();
        let command = Command {
            program: layout.interpreter().to_owned(),
            args: ["-B", "-X", "utf8", "-c", include_str!("worker/boot.py")].map(String::from).into(),
            variables: needs
                .variables
                .clone()
                .into_iter()
                .chain(variables.map(|(name, value)| (name.to_owned(), value)))
                .collect(),
        };
        let mut worker = sandbox.spawn(&command)?;
        let policy = sandbox.policy();
        let lossy =
            |paths: &[std::path::PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
        let runtime = needs.programs;
        let allowed: Vec<_> = policy.programs.iter().filter(|path| !runtime.contains(path)).cloned().collect();
        let settings = json!({
            "search_path": lossy(&layout.search_path()),
            "snapshot": layout.snapshot().root().display().to_string(),
            "hidden": lossy(layout.snapshot().hidden()),
            "workspace": layout.snapshot().top().display().to_string(),
            "readable": lossy(&policy.readable),
            "programs": lossy(&allowed),
            "conditions": conditions,
        "application": layout.application(),
            "granted": policy.variables.keys().chain(needs.variables.keys()).collect::<Vec<_>>(),
        });
        let mut first = Encoder::default();
        first.tuple(2).raw(b"{");
        for (file, source) in Files::iter().filter_map(|file| Files::get(&file).map(|source| (file, source))) {
            let name = format!("_ecg.{}", file.trim_end_matches(".py")).replace(".__init__", "");
            match layout.compiled.get(&(name.clone(), "worker".to_owned())) {
                Some(code) => first.text(&name).bytes(&code),
                None => first.text(&name).text(&String::from_utf8_lossy(&source.data)),
            };
        }
        worker.send(&first.raw(b"0").text(&settings.to_string()).0)?;
        Ok(Self { worker, compiled: layout.compiled.clone(), depth: 0, until: None, parts: Vec::new() })
    }

    /// Ends forks until the process at `depth` reads again.
    pub fn leave_to(&mut self, depth: u8) -> Result<(), LangError> {
        const LEAVE: u8 = 3;
        while self.depth > depth {
            self.worker.send(&[self.depth, LEAVE])?;
            self.depth -= 1;
        }
        Ok(())
    }

    /// `instrument` gives the text to compile for a file, or nothing to leave it as it is.
    pub fn call<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        instrument: &dyn Fn(Wanted) -> String,
    ) -> Result<Result<T, Death>, LangError> {
        let mut frame = Encoder(vec![self.depth, request.place as u8]);
        frame.tuple(4).int(request.deadline.as_millis() as i64).raw(request.load.unwrap_or(b"N"));
        self.worker.send(&frame.text(request.name).raw(&request.arguments).0)?;
        self.depth += u8::from(request.place == Place::Stay);
        loop {
            let patience = self.until.map_or(LONGEST_SILENCE, |until| until.saturating_duration_since(Instant::now()));
            let reply = match self.worker.receive(patience) {
                Err(WorkerError::TimedOut) if self.until.is_some() => return Err(LangError::OutOfTime),
                reply => reply?,
            };
            match serde_json::from_slice(&reply).map_err(|error| LangError::Worker(error.to_string()))? {
                Message::Done(answer) => return Ok(Ok(answer)),
                Message::Part(part) => self.parts.push(part),
                Message::Source(wanted) => self.worker.send(instrument(wanted).as_bytes())?,
                Message::Code(key) => self.worker.send(&self.compiled.get(&key).unwrap_or_default())?,
                Message::Compiled(key) => {
                    let code = self.worker.receive(LONGEST_SILENCE)?;
                    self.compiled.0.lock().expect("no panic holds this lock").insert(key, code.into());
                }
                Message::Died(Died { death, depth }) => {
                    self.depth = depth;
                    return Ok(Err(death));
                }
                Message::Unloadable(reason) => return Err(remedy::blocked(reason)),
                Message::Lacking(variables) => return Err(remedy::lacking(variables)),
                Message::Broken(trace) => return Err(LangError::Worker(trace)),
            }
        }
    }
}

pub fn asking<'a>(module: &str, request: &serde_json::Value, deadline: Duration) -> Request<'a> {
    let mut arguments = Encoder::default();
    arguments.tuple(2).text(module).text(&request.to_string());
    Request { place: Place::Fork, name: "ask", arguments: arguments.0, deadline, load: None }
}

pub fn answered(answer: Result<serde_json::Value, Death>) -> Result<serde_json::Value, LangError> {
    answer.map_err(Death::unanswered)
}

impl Ask for Link {
    fn ask(
        &mut self,
        module: &str,
        request: serde_json::Value,
        deadline: Duration,
    ) -> Result<serde_json::Value, LangError> {
        answered(self.call(&asking(module, &request, deadline), &|_| String::new())?)
    }
}
