//! One VM. worker/boot.ex is the other end.
//!
//! A request names a function of the worker and its arguments. Each of the worker's files is compiled by itself, once,
//! so none may need another's macros or structs.

use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_evidence::Conditions;
use ecg_lang::{Answer, Death, LangError};
use ecg_sandbox::{Sandbox, Worker, WorkerError};
use rust_embed::Embed;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use crate::Layout;
use crate::build::Compiled;
use crate::codec::{Encoder, module_atom};

type Reading<'a, T> = dyn Fn(&[u8]) -> Result<Message<T>, LangError> + 'a;

/// A debug build reads these from the source folder, so a change to them needs no new build.
#[derive(Embed)]
#[folder = "src/worker"]
#[include = "*.ex"]
struct Files;

/// The worker stops a stuck case itself. This only guards against a stuck worker.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);

/// Reads one frame, which holds worker/boot.ex as text or compiled, and hands over to that.
const FIRST_WORDS: &str = "Port = open_port({fd, 0, 1}, [binary, eof]), \
    Read = fun Again(<<Size:32/little, Frame:Size/binary>>) -> binary_to_term(Frame); \
        Again(Part) -> receive {Port, {data, More}} -> Again(<<Part/binary, More/binary>>); {Port, eof} -> halt() end end, \
    case Read(<<>>) of \
        {text, Text} -> application:ensure_all_started(elixir), 'Elixir.Code':compile_string(Text); \
        {beams, Beams} -> [code:load_binary(Name, \"\", Beam) || {Name, Beam} <- binary_to_term(Beams)] end, \
    'Elixir.Ecg.Boot':serve(Port).";

#[derive(Deserialize)]
enum Message<T> {
    Done(T),
    /// From `Ecg.Boot.tell/1`.
    Told(serde_json::Value),
    /// The case that is about to run, if the worker was told to say so.
    At(usize),
    Died(Death),
    Unloadable {
        reason: String,
        hint: Option<String>,
    },
    Broken(String),
}

pub struct Request(Vec<u8>);

impl Request {
    /// `encode` writes the function's `arity` arguments.
    pub fn new(module: &str, function: &str, arity: usize, encode: impl FnOnce(&mut Encoder) -> &mut Encoder) -> Self {
        let mut encoder = Encoder::default();
        encode(encoder.tuple(3).atom(&module_atom(module)).atom(function).tuple(arity));
        Self(encoder.0)
    }
}

pub struct Link {
    worker: Worker,
    /// When waiting ends in `OutOfTime`.
    pub until: Option<Instant>,
    /// Whether the VM has ended, or is in the middle of a request that nobody waits for.
    pub is_gone: bool,
}

impl Link {
    /// A VM that can load the worker's modules, and none of the project's yet. What it prints goes nowhere.
    pub fn start(sandbox: &Sandbox, layout: &Layout, conditions: &Conditions) -> Result<Self, LangError> {
        let bundles = bundles(sandbox, layout)?;
        let mut link = Self::spawn(sandbox, layout, conditions, "beams", &bundles[0])?;
        link.settle(&bundles)?;
        Ok(link)
    }

    fn spawn(
        sandbox: &Sandbox,
        layout: &Layout,
        conditions: &Conditions,
        form: &str,
        boot: &[u8],
    ) -> Result<Self, LangError> {
        let mut command = layout.command(FIRST_WORDS, conditions);
        // Finding the processes that a case left takes time in proportion to the size of their table.
        command.args.splice(0..0, ["+P", "16384"].map(String::from));
        let mut worker = sandbox.spawn(&command)?;
        worker.send(&Encoder::default().tagged(form, 1).binary(boot).0)?;
        // The first frame is read alone, so the next waits for a sign of life.
        worker.receive(LONGEST_SILENCE)?;
        Ok(Self { worker, until: None, is_gone: false })
    }

    fn settle(&mut self, bundles: &[Arc<[u8]>]) -> Result<(), LangError> {
        self.order(&Request::new("Ecg.Boot", "settle", 1, |it| it.list(bundles, |it, bundle| it.binary(bundle))))
    }

    /// Puts the project's modules where the VM finds them, and loads its applications and config without starting any.
    /// If `watched`, their side effects go through worker/shims.ex.
    pub fn install(&mut self, compiled: &Compiled, watched: bool) -> Result<(), LangError> {
        self.order(&Request::new("Ecg.Modules", "install", 4, |it| {
            it.list(&compiled.paths, |it, path| it.binary(&*path.to_string_lossy()));
            it.list(&compiled.applications, |it, (name, _)| it.atom(name));
            it.binary(&compiled.config).flag(watched)
        }))
    }

    /// Runs `handle/1` of a worker's module, in the process that serves every request. It is given the request as a JSON
    /// decoder would give it. In its answer atoms become text, and tuples lists.
    pub fn ask(&mut self, module: &str, request: serde_json::Value) -> Result<serde_json::Value, LangError> {
        self.call(&Request::new(module, "handle", 1, |it| it.json(&request)))?.map_err(Death::unanswered)
    }

    pub fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Answer<T> {
        self.follow(request, LONGEST_SILENCE, &mut drop)
    }

    /// Like `call`, and hears what `Ecg.Boot.tell/1` says meanwhile. A longer `silence` is a stall, and the VM is gone.
    pub fn follow<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        silence: Duration,
        hear: &mut dyn FnMut(serde_json::Value),
    ) -> Answer<T> {
        let answer = self.exchange(request, silence, hear, &|reply| {
            serde_json::from_slice(reply).map_err(|error| LangError::Worker(error.to_string()))
        });
        self.is_gone |= matches!(answer, Err(LangError::Worker(_)));
        answer
    }

    /// For a request whose answer says nothing.
    pub fn order(&mut self, request: &Request) -> Result<(), LangError> {
        self.call::<IgnoredAny>(request)?.map(drop).map_err(|death| LangError::Worker(format!("it {}", death.why)))
    }

    /// For a function that returns `{:bytes, binary}`.
    pub fn fetch(&mut self, request: &Request) -> Answer<Vec<u8>> {
        self.exchange(request, LONGEST_SILENCE, &mut drop, &|reply| match reply.split_first() {
            Some((0, bytes)) => Ok(Message::Done(bytes.to_vec())),
            _ => serde_json::from_slice(reply).map_err(|error| LangError::Worker(error.to_string())),
        })
    }

    fn exchange<T>(
        &mut self,
        request: &Request,
        silence: Duration,
        hear: &mut dyn FnMut(serde_json::Value),
        read: &Reading<T>,
    ) -> Answer<T> {
        self.is_gone = true;
        self.worker.send(&request.0)?;
        let mut case = 0;
        let answer = loop {
            let left = self.until.map(|until| until.saturating_duration_since(Instant::now()));
            let left = left.filter(|left| *left < silence);
            let reply = match self.worker.receive(left.unwrap_or(silence)) {
                Err(WorkerError::TimedOut) if left.is_some() => return Err(LangError::OutOfTime),
                Err(WorkerError::TimedOut) => return Ok(Err(Death { why: "stalled".to_owned(), case })),
                Err(WorkerError::Ended { stderr }) => return Ok(Err(Death { why: why_it_ended(&stderr), case })),
                reply => reply?,
            };
            match read(&reply)? {
                Message::Told(news) => hear(news),
                Message::At(next) => case = next,
                Message::Done(answer) => break Ok(Ok(answer)),
                Message::Died(death) => break Ok(Err(death)),
                Message::Unloadable { reason, hint } => break Err(LangError::Blocked { reason, hint }),
                Message::Broken(trace) => return Err(LangError::Worker(trace)),
            }
        };
        self.is_gone = false;
        answer
    }
}

/// The worker's files, compiled, with boot.ex first. The last is the standard library's modules that are watched.
fn bundles(sandbox: &Sandbox, layout: &Layout) -> Result<Vec<Arc<[u8]>>, LangError> {
    let mut files: Vec<_> = Files::iter().filter_map(|name| Some((Files::get(&name)?.data, name))).collect();
    files.sort_by_key(|(_, name)| (name != "boot.ex", name.clone()));
    let mut builder: Option<Link> = None;
    let mut build = |first: Option<&Request>, request: &Request| {
        let link = match &mut builder {
            Some(link) => link,
            none => none.insert(Link::spawn(sandbox, layout, &Conditions::baseline(), "text", &files[0].0)?),
        };
        first.map_or(Ok(()), |first| link.order(first))?;
        link.fetch(request)?.map_err(|death| LangError::Worker(format!("it {} while it was compiled", death.why)))
    };
    let (mut bundles, mut watching) = (Vec::new(), blake3::Hasher::new());
    for (text, name) in &files {
        let compile = || Request::new("Ecg.Boot", "compile", 2, |it| it.binary(name.as_bytes()).binary(text));
        bundles
            .push(layout.cached_for_all(&format!("worker-{}", blake3::hash(text)), &mut || build(None, &compile()))?);
        if ["redirect.ex", "shims.ex"].contains(&&**name) {
            watching.update(text);
        }
    }
    let library = layout.cached_for_all(&format!("worker-library-{}", watching.finalize()), &mut || {
        let settle = Request::new("Ecg.Boot", "settle", 1, |it| it.list(&bundles, |it, bundle| it.binary(bundle)));
        build(Some(&settle), &Request::new("Ecg.Redirect", "library", 0, |it| it))
    })?;
    bundles.push(library);
    Ok(bundles)
}

fn why_it_ended(last_words: &str) -> String {
    if ["memory cap", "Cannot allocate", "Cannot reallocate"].iter().any(|it| last_words.contains(it)) {
        "was killed, most likely at the memory cap".to_owned()
    } else if last_words.contains("atom_tab") {
        "used up the VM's atoms".to_owned()
    } else {
        format!("ended its VM ({})", last_words.lines().last().unwrap_or_default())
    }
}
