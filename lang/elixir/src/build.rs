//! Compiles the project and its dependencies in the sandbox. build/compile.ex is the other end.
//!
//! No Mix task runs, so neither Hex nor a socket is needed, and a file that does not compile costs only itself.

mod application;
mod cache;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use ecg_lang::LangError;
use ecg_sandbox::{Sandbox, WorkerError};
use serde::{Deserialize, Serialize};

use crate::environment::{archives, files_under};
use crate::{Layout, manifest};
use application::Application;
pub use cache::Cache;

const SCRIPT: &str =
    concat!(include_str!("build/channel.ex"), include_str!("build/compilers.ex"), include_str!("build/compile.ex"));
const START: &str = "application:ensure_all_started(elixir), \
                     'Elixir.Code':eval_string('Elixir.System':get_env(<<\"ECG_SCRIPT\">>)), \
                     'Elixir.Ecg.Compile':main(), halt().";
/// Between two compiled modules.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

/// The project and its dependencies, compiled as for `mix test`. To ecg a module is only bytes.
#[derive(Default)]
pub struct Compiled {
    /// By the module's atom, such as `Elixir.Shop.Cart`. With debug info and docs.
    pub beams: BTreeMap<String, Arc<[u8]>>,
    /// Each application's `.app` file, by its name. Each comes after those that it needs, and the project's is last.
    pub applications: Vec<(String, String)>,
    /// The project's config for tests, in the external term format: a keyword list for each application.
    pub config: Vec<u8>,
    /// The `ebin` folders that hold all this in the sandbox, each beside its `priv`.
    pub paths: Vec<PathBuf>,
    /// The files that do not compile, by their path in a `Location`, each with its error.
    pub broken: BTreeMap<String, String>,
}

/// The outcome of the one build of a run. A failure is kept too, with its hint.
#[derive(Default)]
pub struct Builds(Mutex<Option<Result<Arc<Compiled>, Refusal>>>);

type Refusal = (String, Option<String>);

/// What a build consists of, short of the code.
#[derive(Default, Serialize, Deserialize)]
struct Plan {
    /// Each with its key in the cache, and its `priv`, which may be relative to the workspace.
    applications: Vec<(String, String, PathBuf)>,
    config: Vec<u8>,
}

impl Compiled {
    /// Changes with any module, or with the config.
    pub fn fingerprint(&self) -> blake3::Hash {
        let mut hasher = blake3::Hasher::new();
        self.beams.values().for_each(|beam| _ = hasher.update(beam));
        hasher.update(&self.config).finalize()
    }

    /// An error if any file does not compile.
    pub fn whole(&self) -> Result<(), LangError> {
        self.broken.keys().next().map_or(Ok(()), |path| Err(self.fault(path, path)))
    }

    pub(crate) fn fault(&self, subject: &str, path: &str) -> LangError {
        let hint = Some("correct that: `MIX_ENV=test mix compile` shows the whole error".to_owned());
        LangError::Blocked { reason: format!("{subject} does not compile: {}", self.broken[path]), hint }
    }
}

impl Builds {
    pub fn get(&self, layout: &Layout, sandbox: &Sandbox) -> Result<Arc<Compiled>, LangError> {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = match kept.take() {
            Some(outcome) => outcome,
            None => build(layout, sandbox)?.map(Arc::new),
        };
        kept.insert(outcome).clone().map_err(|(reason, hint)| LangError::Blocked { reason, hint })
    }
}

fn build(layout: &Layout, sandbox: &Sandbox) -> Result<Result<Compiled, Refusal>, LangError> {
    let (snapshot, environment) = (layout.snapshot(), &layout.environment);
    let base = format!("{SCRIPT}{:?}{}", sandbox.policy().variables, contents(&layout.config_folder()));
    let own = manifest::neighbours(snapshot.root()).into_iter().chain([snapshot.root().to_owned()]);
    let all = own.chain(environment.fetched()).chain(environment.built().into_values());
    let key: String = [base.clone()].into_iter().chain(all.map(|it| fingerprint(layout, &it))).collect();
    let stored = || {
        let plan: Plan = serde_json::from_slice(&layout.cache.load(&key)?).ok()?;
        let code = plan.applications.iter().map(|it| layout.cache.load(&it.1).map(Application));
        Some((code.collect::<Option<Vec<_>>>()?, plan))
    };
    let (code, plan) = match stored() {
        Some(stored) => stored,
        None => match compile(layout, sandbox, &base)? {
            Err(refusal) => return Ok(Err(refusal)),
            Ok((code, plan)) => {
                layout.cache.prune();
                layout.cache.save(&key, &serde_json::to_vec(&plan).unwrap_or_default());
                (code, plan)
            }
        },
    };
    let mut compiled = Compiled { config: plan.config, ..Compiled::default() };
    for (application, (name, _, private)) in code.iter().zip(&plan.applications) {
        let laid = application.lay(name, &layout.library(), &snapshot.top().join(private), &mut compiled);
        laid.map_err(|error| LangError::Worker(format!("cannot lay out the compiled code: {error}")))?;
    }
    Ok(Ok(compiled))
}

fn compile(
    layout: &Layout,
    sandbox: &Sandbox,
    base: &str,
) -> Result<Result<(Vec<Application>, Plan), Refusal>, LangError> {
    let (snapshot, environment) = (layout.snapshot(), &layout.environment);
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut command = environment.runtime.command(START, cores.min(4));
    let archives = archives().unwrap_or_default();
    let places = [("ROOT", snapshot.root()), ("DEPS", &environment.deps), ("BUILD", &environment.build)];
    let places = places.into_iter().chain([("ARCHIVES", &*archives)]);
    command.variables.extend(places.map(|(name, path)| (format!("ECG_{name}"), path.display().to_string())));
    command.variables.insert("ECG_SCRIPT".to_owned(), SCRIPT.to_owned());
    let mut worker = sandbox.spawn(&command)?;
    let (mut code, mut plan) = (Vec::<Application>::new(), Plan::default());
    let stopped = |why: String| {
        let hint = "check that `MIX_ENV=test mix compile` works without the network and other programs";
        Ok(Err((format!("the project does not compile: {why}"), Some(hint.to_owned()))))
    };
    loop {
        let frame = match worker.receive(LONGEST_SILENCE) {
            Ok(frame) => frame,
            Err(WorkerError::Ended { stderr }) => {
                let last: Vec<_> = stderr.lines().rev().filter(|it| !it.trim().is_empty()).take(3).collect();
                return stopped(format!("the compiler ended ({})", Vec::from_iter(last.into_iter().rev()).join("; ")));
            }
            Err(error @ WorkerError::EngineLost) => return Err(error.into()),
            Err(error) => return stopped(error.to_string()),
        };
        let mut fields = frame.splitn(3, |it| *it == 0);
        let [kind, name, rest] = [(); 3].map(|()| fields.next().unwrap_or_default());
        let text = |bytes| String::from_utf8_lossy(bytes).replace(&format!("{}/", snapshot.root().display()), "");
        match (kind, code.last_mut(), plan.applications.last()) {
            (b"application", ..) => {
                // Its folder, its `priv`, and the applications that it needs.
                let rest = String::from_utf8_lossy(rest);
                let mut fields = rest.split('\0');
                let [folder, private] = [(); 2].map(|()| Path::new(fields.next().unwrap_or_default()));
                let is_known = [snapshot.top(), &environment.deps, &environment.build].map(|it| folder.starts_with(it));
                if !is_known.contains(&true) {
                    return stopped(format!("`{}` is outside the project's workspace", folder.display()));
                }
                let needed = fields.filter_map(|name| Some(&*plan.applications.iter().find(|it| it.0 == name)?.1));
                let key = format!("{base}{}{}{}", text(name), fingerprint(layout, folder), String::from_iter(needed));
                let key = blake3::hash(key.as_bytes()).to_hex().to_string();
                let stored = layout.cache.load(&key).unwrap_or_default();
                worker.send(&stored).map_err(|error| LangError::Worker(error.to_string()))?;
                code.push(Application(stored));
                let private = private.strip_prefix(snapshot.top()).unwrap_or(private);
                plan.applications.push((text(name), key, private.to_owned()));
            }
            (b"file", Some(application), _) => application.add(name, rest),
            (b"broken", Some(application), _) => application.add(name, text(rest).as_bytes()),
            (b"keep", Some(application), Some((_, key, _))) => layout.cache.save(key, &application.0),
            (b"config", ..) => return Ok(Ok((code, Plan { config: rest.to_owned(), ..plan }))),
            (b"refused", ..) => return Ok(Err((text(name), Some(text(rest))))),
            _ => {}
        }
    }
}

/// Changes when what a folder's code is compiled from does. What is not in the snapshot is judged by its times.
fn fingerprint(layout: &Layout, folder: &Path) -> String {
    if folder.starts_with(layout.snapshot().top()) {
        return contents(folder);
    }
    let stamp = |file: PathBuf| Some((file.metadata().ok().map(|it| (it.len(), it.modified().ok()))?, file));
    let stamps: Vec<_> = files_under(folder).into_iter().filter_map(stamp).collect();
    blake3::hash(format!("{stamps:?}").as_bytes()).to_hex().to_string()
}

/// Any file may be read while compiling, but for tests and ecg's own.
fn contents(folder: &Path) -> String {
    let mut hasher = blake3::Hasher::new();
    for file in files_under(folder) {
        let path = file.strip_prefix(folder).unwrap_or(&file).to_string_lossy();
        if !["_test.exs", "_props.exs", "test_helper.exs", "ecg.lock", "ecg.ron"].iter().any(|it| path.ends_with(it))
            && !path.starts_with("test/guard/")
        {
            hasher.update(path.as_bytes()).update(blake3::hash(&fs::read(&file).unwrap_or_default()).as_bytes());
        }
    }
    hasher.finalize().to_hex().to_string()
}
