//! Node as a [`Runtime`]: each pass as a request, and a worker that holds the module again after a death.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_evidence::{Catalog, Conditions, Effect, Observation, Probe, Selection};
use ecg_lang::{Answer, Build, Death, Function, IMPORT_DEADLINE, LangError, Loaded, Offer, Pass, Runtime};
use ecg_lang::{Played, Session, Snippet, Switch, Warm};
use ecg_sandbox::Sandbox;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::Layout;
use crate::catalog::{self, Ask};
use crate::codec::Encoder;
use crate::link::{Link, Request};
use crate::report::{self, Report};
use crate::source::Source;
use crate::supply::Supply;

struct Node<'a> {
    sandbox: &'a Sandbox,
    conditions: Conditions,
    build: Build,
    supply: Supply<'a>,
    /// Gone after a failure that leaves the worker's state unknown. The next request starts another.
    link: Option<Link>,
    until: Option<Instant>,
    selection: Selection,
    /// Whether the worker's thread holds the module.
    is_loaded: bool,
    /// Whether the code that the worker has compiled is out of date.
    has_other_code: bool,
    /// Set by a death that did not name its case, until one does.
    is_careful: bool,
    /// What switches each offered mutant on.
    switches: HashMap<String, u32>,
}

#[derive(Deserialize)]
struct Imported {
    effects: Vec<Effect>,
    probes: Vec<Probe>,
    dependencies: BTreeMap<String, String>,
}

pub fn start<'a>(
    layout: &'a Layout,
    sandbox: &'a Sandbox,
    conditions: &Conditions,
    build: Build,
) -> Result<Box<dyn Session + 'a>, LangError> {
    Ok(Box::new(Warm::new(Node {
        sandbox,
        conditions: conditions.clone(),
        build,
        supply: Supply { layout, build, module: String::new(), own: HashMap::new(), overlay: HashMap::new() },
        link: Some(Link::start(sandbox, layout, conditions)?),
        until: None,
        selection: Selection::module(""),
        is_loaded: false,
        has_other_code: false,
        is_careful: false,
        switches: HashMap::new(),
    })))
}

impl Node<'_> {
    fn send<T: DeserializeOwned>(&mut self, request: &Request) -> Answer<T> {
        let mut link = match self.link.take() {
            Some(link) => link,
            None => Link::start(self.sandbox, self.supply.layout, &self.conditions)?,
        };
        (link.until, link.is_careful) = (self.until, self.is_careful);
        let answer = link.call(request, &mut |question| self.supply.respond(question));
        let is_sound = !link.is_gone && matches!(answer, Ok(_) | Err(LangError::Blocked { .. }));
        self.is_loaded &= is_sound && !matches!(answer, Ok(Err(_)));
        if link.is_gone {
            self.is_careful = !link.knows_the_case;
        }
        self.link = is_sound.then_some(link);
        answer
    }

    fn import(&mut self) -> Result<Imported, LangError> {
        let given = (self.supply.module.clone(), std::mem::take(&mut self.has_other_code));
        let load = Request::new("load", IMPORT_DEADLINE, |encoder| encoder.json(&given.0).raw(",").json(&given.1));
        self.is_loaded = false;
        let imported = self.send(&load)?.map_err(Death::on_import)?;
        self.is_loaded = true;
        Ok(imported)
    }

    /// Sends a request to a worker that holds the module.
    fn loaded<T: DeserializeOwned>(&mut self, request: &Request) -> Answer<T> {
        if !self.is_loaded {
            self.import()?;
        }
        let was_careful = self.is_careful;
        match self.send(request)? {
            // Its thread had worn out, and made way before any case ran.
            Err(death) if death.why == "retired" => self.loaded(request),
            Err(_) if self.is_careful && !was_careful => {
                let answer = self.loaded(request);
                self.is_careful = false;
                answer
            }
            answer => Ok(answer),
        }
    }
}

impl Ask for Node<'_> {
    fn ask(
        &mut self,
        file: &str,
        request: serde_json::Value,
        deadline: Duration,
    ) -> Result<serde_json::Value, LangError> {
        let ask = Request::new("ask", deadline, |encoder| encoder.json(file).raw(",").json(&request));
        self.loaded(&Request { fresh: true, ..ask })?.map_err(Death::unanswered)
    }
}

impl Runtime for Node<'_> {
    type Report = Report;

    fn run<T: DeserializeOwned>(&mut self, pass: Pass, mut fresh: bool, deadline: Duration) -> Answer<T> {
        let request = match pass {
            Pass::Begin(known) => {
                Request::new("begin", deadline, |it| it.json(&known.returning).raw(",").json(&known.failing))
            }
            Pass::Sweep(cases) => Request::new("sweep", deadline, |it| it.batch(cases)),
            Pass::Observe { cases, run, tracing } => Request::new("observe", deadline, |it| {
                it.list(cases.iter().copied(), Encoder::case).raw(&format!(",{},{tracing},{}", run.fuel, run.outline))
            }),
            Pass::Digest(cases) => Request::new("digest", deadline, |it| it.list(cases.iter().copied(), Encoder::case)),
            Pass::Glance { cases, watched } => Request::new("glance", deadline, |it| {
                it.list(cases.iter().copied(), Encoder::case).raw(",").json(watched)
            }),
            Pass::Differ { mutant, cases, trial } => {
                let unknown = || LangError::Worker(format!("no mutant {} was offered", mutant.id));
                let switch = self.switches.get(&mutant.id).ok_or_else(unknown)?;
                let is_on_import = trial.switch == Switch::Import;
                fresh &= !is_on_import;
                Request::new("differ", deadline, |it| {
                    it.raw(&format!("{switch},{is_on_import},")).list(cases, |it, (case, digest)| {
                        it.raw("[").case(case);
                        it.raw(",").json(digest).raw("]");
                    });
                    let is_shared = trial.switch == Switch::Shared;
                    it.raw(&format!(",{},{},{is_shared}", trial.most.min(cases.len()), trial.observe))
                })
            }
        };
        self.loaded(&Request { fresh, ..request })
    }

    fn observation(&self, report: Report) -> Observation {
        report::observation(report, &|file| self.supply.own.get(Path::new(file)).cloned())
    }

    fn give_up_at(&mut self, until: Option<Instant>) {
        self.until = until;
    }

    fn overlay(&mut self, files: Vec<(String, String)>) {
        (self.supply.overlay, self.has_other_code) = (files.into_iter().collect(), true);
    }

    fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError> {
        let (layout, supply) = (self.supply.layout, &mut self.supply);
        let files = layout.own_files(&selection.module);
        let is_known = |source: &Arc<Source>| supply.own.get(&source.file).is_some_and(|it| it.index == source.index);
        if supply.build != self.build || files.len() != supply.own.len() || !files.iter().all(is_known) {
            supply.own = files.iter().map(|source| (source.file.clone(), source.clone())).collect();
            (supply.build, self.has_other_code) = (self.build, true);
        }
        (supply.module, self.selection) = (selection.module.clone(), selection.clone());
        self.switches.clear();
        let Imported { effects, probes, dependencies } = match self.import() {
            // It ran the text of one of its functions where there are no probes.
            Err(LangError::Blocked { reason, .. }) if reason.contains("__ecg") && self.build == Build::Instrumented => {
                (self.supply.build, self.has_other_code) = (Build::Plain, true);
                self.import()?
            }
            imported => imported?,
        };
        let own = layout.entry(&selection.module).and_then(|entry| self.supply.own.get(&entry.file));
        Ok(Loaded { path: own.map(|source| source.path.clone()), effects, probes, dependencies })
    }

    fn catalog(&mut self, patience: Option<Duration>, suggested: Option<String>) -> Result<Catalog, LangError> {
        let (layout, selection) = (self.supply.layout, self.selection.clone());
        catalog::catalog(self, layout, &selection, patience, suggested)
    }

    fn offers(&mut self, sought: &[&str]) -> Result<Vec<Offer>, LangError> {
        let (layout, module) = (self.supply.layout, self.selection.module.clone());
        catalog::offers(self, layout, &module, sought)
    }

    fn snippet(&mut self, snippet: &Snippet) -> Answer<Played> {
        let code = crate::snippet::body(snippet.code);
        let request = Snippet { code: &code, ..*snippet };
        let ask = Request::new("ask", snippet.deadline(), |it| it.json("snippet").raw(",").json(&request));
        self.loaded(&Request { fresh: true, ..ask })
    }

    fn functions(&mut self, path: &str) -> Vec<Function> {
        let Supply { layout, module, own, build, .. } = &self.supply;
        let Some(source) = own.values().find(|source| source.path == path) else { return Vec::new() };
        // An inherited method may lie in another module of the run, which pins it. Rules cover whatever they call.
        let is_anothers =
            layout.module_at(&source.file, module).is_some_and(|it| self.selection.siblings.contains(&it));
        if *build != self.build || is_anothers && !module.contains(".props.") {
            return Vec::new();
        }
        let instrumented = source.instrumented();
        let mutants = instrumented.functions.iter().flat_map(|function| &function.mutants);
        self.switches.extend(mutants.filter_map(|it| Some((it.id.clone(), instrumented.switch(&it.id)?))));
        instrumented.functions.clone()
    }
}
