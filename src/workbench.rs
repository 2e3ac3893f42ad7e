//! Wires the parts together: the project, its language, a sandbox and the engine.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_converge::proposal::Overlay;
use ecg_converge::{Lab, Limit, Settings};
use ecg_evidence::{Events, Store};
use ecg_lang::{LangError, Language};
use ecg_sandbox::{Enforcer, Policy, Sandbox, Snapshot, Source};

use crate::args::Flags;
use crate::config::Config;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::parts::Parts;
use crate::terminal::{FAINT, Text};

/// What every command has. Making it runs nothing and writes nothing.
pub struct Context {
    pub flags: Flags,
    /// What the command names, which may call for a language that the project does not.
    pub targets: Vec<String>,
    pub started: Instant,
    pub project: PathBuf,
    pub store: Store,
}

/// What a command needs to run the project's code, short of the sandbox itself.
pub struct Workbench<'a> {
    context: &'a Context,
    pub config: Config,
    pub language: Box<dyn Language>,
    pub policy: Policy,
    /// What the snapshot took to make. Removing it takes up to twice as long.
    copying: Duration,
}

impl Context {
    pub fn new(flags: Flags, targets: Vec<String>, started: Instant) -> Result<Self> {
        // The parser cannot see this when one comes before the command and one after.
        if flags.budget.is_some() && flags.cases.is_some() {
            let hint = "`--budget` bounds the time, and `--cases` makes a run repeatable: choose one";
            return Err(Failure::usage("`--budget` and `--cases` cannot be used together").hint(hint));
        }
        let named = flags.project.as_deref().unwrap_or(Path::new("."));
        let project = named.read_dir().and_then(|_| named.canonicalize()).map_err(|error| {
            let failure = Failure::usage(format!("cannot open the project `{}`", named.display()));
            failure.cause(error).hint("`-C` takes the project's folder")
        })?;
        Ok(Self { store: Store::open(&project), flags, targets, started, project })
    }

    /// A command to type next, which finds the same project, environment and sandbox.
    pub fn command(&self, rest: &str) -> String {
        let mut words = vec!["ecg".to_owned()];
        for (flag, path) in [("-C", &self.flags.project), ("--env", &self.flags.env)] {
            words.extend(path.iter().map(|path| format!("{flag} {}", quoted(&path.to_string_lossy()))));
        }
        words.push(rest.to_owned());
        words.join(" ")
    }

    pub fn jobs(&self) -> usize {
        self.flags.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    pub fn environment(&self) -> Option<PathBuf> {
        self.flags.env.as_deref().map(|typed| self.typed_path(typed))
    }

    /// A path is taken from where it was typed, or else from the project.
    pub fn typed_path(&self, typed: &Path) -> PathBuf {
        let in_project = self.project.join(typed);
        if !typed.exists() && in_project.exists() { in_project } else { typed.to_owned() }
    }
}

impl<'a> Workbench<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        Self::in_environment(context, context.environment().as_deref())
    }

    pub fn in_environment(context: &'a Context, environment: Option<&Path>) -> Result<Self> {
        Self::of(context, environment, |source| Ok(Snapshot::of(source)?))
    }

    pub fn of(
        context: &'a Context,
        environment: Option<&Path>,
        snapshot: impl FnOnce(&Source) -> Result<Snapshot>,
    ) -> Result<Self> {
        let config = Config::load(&context.project)?;
        let parts = Parts::find(context, environment, &config)?;
        Self::assemble(context, config, parts, snapshot)
    }

    /// The same project after an upgrade, given as `NAME@VERSION`, which is made in the cache.
    pub fn upgraded(context: &'a Context, wanted: &str) -> Result<Self> {
        let config = Config::load(&context.project)?;
        let mut parts = Parts::find(context, context.environment().as_deref(), &config)?;
        let starting = || Text::default().line(FAINT, &format!("fetching {wanted}")).eprint();
        parts.upgrade(wanted, &context.store.cache_folder("environments")?, starting)?;
        Self::assemble(context, config, parts, |source| Ok(Snapshot::of(source)?))
    }

    fn assemble(
        context: &'a Context,
        config: Config,
        parts: Parts,
        snapshot: impl FnOnce(&Source) -> Result<Snapshot>,
    ) -> Result<Self> {
        let began = Instant::now();
        let snapshot = Arc::new(snapshot(&parts.source())?);
        let copying = began.elapsed();
        let image = parts.image.clone();
        let language = parts.language(&snapshot, &config)?;
        let needs = language.project().needs();
        needs.notes.iter().for_each(|note| Text::default().line(FAINT, note).eprint());
        // One worker holds all the services.
        let mut limits = config.limits;
        limits.processes = limits.processes.saturating_mul(config.services.services.len() as u32 + 1);
        let policy = Policy {
            readable: [needs.readable, config.data.clone()].concat(),
            programs: [needs.programs, config.programs.clone()].concat(),
            variables: needs.variables.into_iter().chain(config.variables.clone()).collect(),
            has_server: needs.has_server,
            limits,
            image,
            ..Policy::new(snapshot)
        };
        Ok(Self { context, config, language, policy, copying })
    }

    /// Opens the sandbox and says which it is. From here on, Ctrl-C winds the work up.
    pub fn sandbox(&self) -> Result<Sandbox> {
        interrupt::listen()?;
        let sandbox = Sandbox::open(self.context.flags.sandbox, self.policy.clone())?;
        Text::default().line(FAINT, &format!("sandbox: {}", sandbox.describe())).eprint();
        Ok(sandbox)
    }

    /// For a further side of one command, which has said what its sandbox is.
    pub fn sandbox_again(&self) -> Result<Sandbox> {
        Ok(Sandbox::open(self.context.flags.sandbox, self.policy.clone())?)
    }

    /// `usual` is the budget when the command line sets no limit.
    pub fn lab<'b>(&'b self, sandbox: &'b Sandbox, events: Events<'b>, usual: Option<Duration>) -> Lab<'b> {
        let flags = &self.context.flags;
        let limit = match (flags.cases, self.deadline(sandbox, usual)) {
            (Some(cases), _) => Limit::Cases(cases.get()),
            (None, deadline) => deadline.map_or(Limit::None, Limit::Until),
        };
        let settings = Settings {
            seed: flags.seed,
            jobs: self.context.jobs(),
            limit,
            excluded_symbols: self.config.excluded_symbols.clone(),
            excluded_mutants: self.config.excluded_mutants.clone(),
            recorded: Vec::new(),
        };
        Lab {
            language: &*self.language,
            sandbox,
            store: &self.context.store,
            events,
            settings,
            stop: &interrupt::STOP,
            overlay: Some(self),
            rivals: Default::default(),
        }
    }

    /// When the work must end for the whole command to keep to its budget.
    pub fn deadline(&self, sandbox: &Sandbox, usual: Option<Duration>) -> Option<Instant> {
        let flags = &self.context.flags;
        let budget = flags.budget.or(usual).filter(|_| flags.cases.is_none())?;
        let teardown = Duration::from_millis(match sandbox.enforcer() {
            Enforcer::Docker => 600,
            Enforcer::Local => 80,
        });
        let removal = (self.copying * 2).min(budget / 8);
        Some(self.context.started + budget.saturating_sub(teardown + removal + budget / 100))
    }
}

impl Overlay for Workbench<'_> {
    fn lay(&self, files: &[(String, String)]) -> std::result::Result<(Box<dyn Language>, Sandbox), LangError> {
        let snapshot = |source: &Source| {
            let mut snapshot = Snapshot::of(source)?;
            files.iter().try_for_each(|(path, text)| snapshot.add(Path::new(path), text))?;
            Ok(snapshot)
        };
        let open = || {
            let bench = Workbench::of(self.context, self.context.environment().as_deref(), snapshot)?;
            let sandbox = bench.sandbox_again()?;
            Ok((bench.language, sandbox))
        };
        open()
            .map_err(|failure: Failure| LangError::Worker([vec![failure.message], failure.causes].concat().join(": ")))
    }
}

/// One word for a shell.
pub fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}
