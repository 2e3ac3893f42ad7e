//! A [`Session`] over a link: what each pass asks of the worker, and how a batch goes on after a death.

mod forks;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_evidence::{Case, Catalog, Conditions, Effect, Location, Mutant, Observation, Probe, Selection};
use ecg_sandbox::Sandbox;
use serde::Deserialize;

use super::codec::Encoder;
use super::instrument::Outermost;
use super::link::{self, Ask, Death, Link, Place, Request};
use super::report::{self, Report};
use super::source::Source;
use super::{Python, catalog, facade, mutate};
use ecg_lang::{
    Build, Digest, Function, LangError, Loaded, Played, Reached, Run, SWEEP_DEADLINE, Session, Snippet, Sweep, Switch,
    Trial,
};

pub struct PythonSession<'a> {
    python: &'a Python,
    sandbox: &'a Sandbox,
    conditions: Conditions,
    build: Build,
    /// Gone after a failure that leaves the worker's state unknown. The next request starts another.
    link: Option<Link>,
    until: Option<Instant>,
    selection: Selection,
    /// The project's files, by their path in the sandbox: their index and their path for people.
    own: HashMap<PathBuf, (u32, String)>,
    /// A fork would lose threads that the import started, so each request imports for itself.
    cold: bool,
    /// The fork in which the application is set up, which serves one module after another.
    ground: Option<Ground>,
    /// What the fork above the imported module is being kept for.
    kept: Option<Kept>,
    known: Reached,
    /// The name under which its compiled code is shared, and its texts.
    overlay: Option<(String, HashMap<String, String>)>,
    suggested: Option<String>,
    /// Where each offered mutant is: its file, its function there, and its edit in that.
    mutants: HashMap<String, (Arc<Source>, usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kept {
    Sweeps,
    Mutants,
}

#[derive(Deserialize)]
struct Imported {
    file: Option<PathBuf>,
    effects: Vec<Effect>,
    probes: Vec<Probe>,
    dependencies: BTreeMap<String, String>,
    threads: bool,
}

#[derive(Deserialize)]
struct Ground {
    /// The project's files that it has imported.
    files: Vec<PathBuf>,
    threads: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Differences {
    live: bool,
    marked: bool,
    found: Vec<(usize, Report)>,
}

fn request<'a>(
    name: &'static str,
    deadline: Duration,
    encode: impl FnOnce(&mut Encoder) -> &mut Encoder,
) -> Request<'a> {
    let mut arguments = Encoder::default();
    encode(&mut arguments);
    Request { place: Place::Fork, name, arguments: arguments.0, deadline, load: None }
}

impl<'a> PythonSession<'a> {
    pub fn start(
        python: &'a Python,
        sandbox: &'a Sandbox,
        conditions: &Conditions,
        build: Build,
    ) -> Result<Self, LangError> {
        Ok(Self {
            python,
            sandbox,
            conditions: conditions.clone(),
            build,
            link: Some(Link::start(sandbox, &python.layout, conditions)?),
            until: None,
            selection: Selection::module(""),
            own: HashMap::new(),
            cold: false,
            ground: None,
            kept: None,
            known: Reached::default(),
            overlay: None,
            suggested: None,
            mutants: HashMap::new(),
        })
    }

    fn source(&self, file: &str) -> Option<Arc<Source>> {
        self.python.sources.get(Path::new(file))
    }

    fn file_of(&self, path: &str) -> Option<&Path> {
        self.own.iter().find(|(_, own)| own.1 == path).map(|(file, _)| file.as_path())
    }

    fn observing(&mut self, cases: &[&Case], run: Run, tracing: bool) -> Result<Vec<Observation>, LangError> {
        let mut batch = |cases: &[&Case]| {
            let observe = request("observe", run.deadline, |encoder| {
                encoder.tuple(4).list(cases.iter(), |encoder, case| _ = encoder.sealed(case));
                encoder.int(i64::from(run.fuel)).flag(tracing).flag(run.outline)
            });
            let reports: Result<Vec<Report>, _> = if tracing { self.in_sweep(observe)? } else { self.fresh(observe)? };
            Ok(reports.map(|all| {
                all.into_iter().map(|report| report::observation(report, &|file| self.source(file))).collect()
            }))
        };
        let mut observations = Vec::new();
        for chunk in cases.chunks(if run.apart { 1 } else { 200 }) {
            observations.extend(ecg_lang::resuming(chunk, &mut batch, Death::observation)?);
        }
        Ok(observations)
    }
}

impl Ask for PythonSession<'_> {
    fn ask(
        &mut self,
        module: &str,
        request: serde_json::Value,
        deadline: Duration,
    ) -> Result<serde_json::Value, LangError> {
        link::answered(self.fresh(link::asking(module, &request, deadline))?)
    }
}

impl Session for PythonSession<'_> {
    fn give_up_at(&mut self, until: Option<Instant>) {
        self.until = until;
    }

    fn overlay(&mut self, files: Vec<(String, String)>) {
        let name = blake3::hash(format!("{files:?}").as_bytes()).to_hex().to_string();
        self.overlay = Some((name, files.into_iter().collect()));
        self.ground = None;
    }

    fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError> {
        let files = self.python.layout.own_files(&selection.module).into_iter().zip(0..);
        let own = files.map(|((path, file), index)| (file, (index, path))).collect();
        if self.own != own {
            (self.own, self.ground) = (own, None);
        }
        self.selection = selection.clone();
        self.mutants.clear();
        let Imported { file, effects, probes, dependencies, threads } = self.import()?;
        self.cold = threads;
        let path = file.and_then(|file| self.own.get(&file)).map(|own| own.1.clone());
        Ok(Loaded { path, effects, probes, dependencies })
    }

    fn suggest(&mut self, code: Option<&str>) {
        self.suggested = code.map(str::to_owned);
    }

    fn catalog(&mut self, patience: Option<Duration>) -> Result<Catalog, LangError> {
        let (python, selection) = (self.python, self.selection.clone());
        let suggested = self.suggested.clone();
        let catalog = catalog::catalog(self, &python.layout, &python.sources, &selection, patience, suggested)?;
        Ok(Catalog { backstage: facade::backstage(&python.layout, &python.sources, &selection, &catalog), ..catalog })
    }

    fn offers(&mut self, sought: &[&str]) -> Result<Vec<ecg_lang::Offer>, LangError> {
        let (python, module) = (self.python, self.selection.module.clone());
        super::interface::offers(self, &python.sources, &module, sought)
    }

    fn snippet(&mut self, snippet: &Snippet) -> Result<Played, LangError> {
        let request = serde_json::json!([self.selection.module, snippet]);
        Ok(self.fresh(link::asking("snippet", &request, snippet.deadline()))?.unwrap_or_else(Played::from))
    }

    fn begin(&mut self, known: &Reached) {
        self.known = known.clone();
        self.kept = None;
    }

    fn sweep(&mut self, cases: &[Case]) -> Result<Sweep, LangError> {
        ecg_lang::sweeping(cases, |cases| {
            self.in_sweep(request("sweep", SWEEP_DEADLINE, |encoder| encoder.tuple(2).batch(cases)))
        })
    }

    fn trace(&mut self, cases: &[&Case]) -> Result<Vec<Observation>, LangError> {
        self.observing(cases, Run::OUTLINE, true)
    }

    fn observe(&mut self, cases: &[&Case], run: Run) -> Result<Vec<Observation>, LangError> {
        self.observing(cases, run, false)
    }

    fn digest(&mut self, cases: &[&Case]) -> Result<Vec<Digest>, LangError> {
        let batch = |cases: &[&Case]| {
            self.fresh(request("digest", SWEEP_DEADLINE, |encoder| {
                encoder.tuple(1).list(cases.iter(), |encoder, case| _ = encoder.sealed(case))
            }))
        };
        ecg_lang::resuming(cases, batch, |_| Digest::failed())
    }

    fn glance(&mut self, cases: &[&Case], watched: &[Probe]) -> Result<Vec<Digest>, LangError> {
        ecg_lang::glancing(cases, |cases| {
            self.fresh(request("glance", SWEEP_DEADLINE, |encoder| {
                encoder.tuple(2).list(cases.iter(), |encoder, case| _ = encoder.sealed(case));
                encoder.list(watched.iter(), |encoder, probe| _ = encoder.int(i64::from(*probe)))
            }))
        })
    }

    fn differ(
        &mut self,
        mutant: &Mutant,
        cases: &[(&Case, u32)],
        trial: Trial,
    ) -> Result<Vec<(usize, Observation)>, LangError> {
        let unknown = || LangError::Worker(format!("no mutant {} was offered", mutant.id));
        let (source, function, edit) = self.mutants.get(&mutant.id).cloned().ok_or_else(unknown)?;
        let function = &source.probed().functions[function];
        let (edit, file) = (&function.edits[edit].0, self.file_of(&source.path).ok_or_else(unknown)?.to_owned());
        let differ = request("differ", Run::TOGETHER.deadline, |encoder| {
            if trial.switch == Switch::Import {
                encoder.tuple(4).none();
            } else {
                encoder.tuple(4).tuple(4).text(&file.to_string_lossy()).text(&function.name);
                encoder.int(source.line(function.range.start()).into());
                encoder.text(&mutate::function_text(function, edit, &source));
            }
            encoder
                .list(cases.iter(), |encoder, (case, digest)| _ = encoder.tuple(2).sealed(case).int((*digest).into()));
            encoder.int(trial.most.min(cases.len()) as i64).flag(trial.observe)
        });
        let reused = trial.switch == Switch::Shared && self.kept == Some(Kept::Mutants);
        let answer: Result<Differences, Death> = match trial.switch {
            Switch::Shared => self.kept(Kept::Mutants, differ)?,
            Switch::Fresh => self.fresh(differ)?,
            Switch::Import => {
                let load = self.load_arguments(Some((&file, &mutate::file_text(edit, &source))));
                let is_later = self.ground.as_ref().is_some_and(|ground| !ground.files.contains(&file));
                match self.send(if is_later { self.base() } else { 0 }, &Request { load: Some(&load), ..differ }) {
                    Err(LangError::Blocked { reason, .. }) => return Ok(ecg_lang::unloadable(reason)),
                    answer => answer?,
                }
            }
        };
        match answer {
            Err(death) => Ok(vec![(death.case.min(cases.len().saturating_sub(1)), death.observation())]),
            Ok(Differences { live: false, .. }) => {
                self.differ(mutant, cases, Trial { switch: Switch::Import, ..trial })
            }
            Ok(Differences { marked, found, .. }) => {
                if marked {
                    self.kept = None;
                }
                if marked && reused {
                    return self.differ(mutant, cases, Trial { switch: Switch::Fresh, ..trial });
                }
                Ok(found
                    .into_iter()
                    .map(|(at, report)| (at, report::observation(report, &|file| self.source(file))))
                    .collect())
            }
        }
    }

    fn functions(&mut self, path: &str) -> Vec<Function> {
        // An inherited method may lie in another module of the run, which pins it. Rules cover whatever they call.
        let is_rules = super::layout::is_props(&format!("{}.py", self.selection.module));
        let module = self.python.layout.module_at(path, &self.selection.module);
        if !is_rules && module.is_some_and(|module| self.selection.siblings.contains(&module)) {
            return Vec::new();
        }
        let Some(source) = self.file_of(path).and_then(|file| self.python.sources.get(file)) else { return Vec::new() };
        let mut functions = Vec::new();
        for (at, function) in source.probed().functions.iter().enumerate() {
            let function = described(function, &source);
            let places = function.mutants.iter().zip(0..);
            self.mutants.extend(places.map(|(mutant, edit)| (mutant.id.clone(), (source.clone(), at, edit))));
            functions.push(function);
        }
        functions
    }
}

pub(super) fn described(function: &Outermost, source: &Source) -> Function {
    Function {
        location: Location { path: source.path.clone(), line: function.line },
        last_line: source.line(function.range.end()),
        entry: function.entry,
        branches: function.branches.clone(),
        mutants: mutate::mutants(function, source),
        left_out: function.left_out,
    }
}
