//! The VM as a [`Runtime`]. Each case runs in a process of its own and is cleaned up after, so every pass is fresh.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_evidence::{Catalog, Conditions, Mutant, Observation, Selection};
use ecg_lang::{
    Answer, Build, Death, Function, LangError, Loaded, Offer, Pass, Played, Runtime, Session, Snippet, Warm,
};
use ecg_sandbox::Sandbox;
use serde::de::DeserializeOwned;

use crate::codec::{Encoder, module_atom};
use crate::failure::{self, Report};
use crate::instrument::{self, Switching};
use crate::link::Request;
use crate::source::Source;
use crate::vm::{Pool, Unit, Vm};
use crate::{Layout, catalog};

/// For a question about the module, which may run its examples.
const ASK_DEADLINE: Duration = Duration::from_secs(20);

struct Beam<'a> {
    layout: &'a Layout,
    pool: &'a Pool,
    sandbox: &'a Sandbox,
    conditions: Conditions,
    build: Build,
    vm: Option<Vm>,
    until: Option<Instant>,
    selection: Selection,
    overlay: HashMap<String, String>,
    /// The files that are compiled anew for the module.
    units: Vec<(Arc<Source>, Unit)>,
    /// Whether this VM has been told of the module.
    is_loaded: bool,
}

pub fn start<'a>(
    layout: &'a Layout,
    pool: &'a Pool,
    sandbox: &'a Sandbox,
    conditions: &Conditions,
    build: Build,
) -> Result<Box<dyn Session + 'a>, LangError> {
    Ok(Box::new(Warm::new(Beam {
        layout,
        pool,
        sandbox,
        conditions: conditions.clone(),
        build,
        vm: Some(pool.take(sandbox, layout, conditions)?),
        until: None,
        selection: Selection::module(""),
        overlay: HashMap::new(),
        units: Vec::new(),
        is_loaded: false,
    })))
}

impl Drop for Beam<'_> {
    fn drop(&mut self) {
        if let Some(vm) = self.vm.take() {
            self.pool.give_back(self.sandbox, vm);
        }
    }
}

impl Beam<'_> {
    /// Works with a VM that holds the project.
    fn with_vm<T>(&mut self, work: impl FnOnce(&Self, &mut Vm) -> Result<T, LangError>) -> Result<T, LangError> {
        let mut vm = match self.vm.take().filter(|vm| !vm.link.is_gone) {
            Some(vm) => vm,
            None => {
                self.is_loaded = false;
                self.pool.take(self.sandbox, self.layout, &self.conditions)?
            }
        };
        vm.link.until = self.until;
        let done = vm.install(self.sandbox, self.layout).and_then(|()| work(self, &mut vm));
        self.vm = Some(vm);
        done
    }

    fn compile(&mut self, source: &Source, text: &str) -> Result<Unit, LangError> {
        self.with_vm(|this, vm| this.pool.unit(vm, this.sandbox, this.layout, source, text))
    }

    /// The module's units, with `changed` in place of its file's.
    fn hold(&self, vm: &mut Vm, changed: Option<&(String, Unit)>) -> Result<(), LangError> {
        let units = self.units.iter().map(|(source, unit)| match changed {
            Some((path, changed)) if *path == source.path => changed,
            _ => unit,
        });
        vm.hold(&units.collect::<Vec<_>>())
    }

    /// Gives the versions of the applications that the module's own depends on.
    fn import(&self, vm: &mut Vm) -> Result<BTreeMap<String, String>, LangError> {
        let request = Request::new("Ecg.Modules", "load", 1, |it| it.atom(&module_atom(&self.selection.module)));
        vm.link.call(&request)?.map_err(Death::on_import)
    }

    fn send<T: DeserializeOwned>(&mut self, request: &Request, changed: Option<&(String, Unit)>) -> Answer<T> {
        let answer = self.with_vm(|this, vm| {
            this.hold(vm, changed)?;
            if !this.is_loaded {
                this.import(vm)?;
            }
            vm.link.call(request)
        })?;
        self.is_loaded = true;
        Ok(answer)
    }

    fn ask(&mut self, module: &str, request: serde_json::Value) -> Result<serde_json::Value, LangError> {
        let request = Request::new("Ecg.Passes", "ask", 3, |it| {
            it.atom(&module_atom(module)).json(&request).integer(ASK_DEADLINE.as_millis() as i64)
        });
        self.send(&request, None)?.map_err(Death::unanswered)
    }

    /// The number that switches a mutant on, or else the unit that holds it.
    fn switch(&mut self, mutant: &Mutant) -> Result<(u32, Option<(String, Unit)>), LangError> {
        let unknown = || LangError::Worker(format!("no mutant {} was offered", mutant.id));
        let source = self.source_at(&mutant.location.path).ok_or_else(unknown)?;
        Ok(match instrument::switching(&source, &mutant.id).ok_or_else(unknown)? {
            Switching::Number(number) => (number, None),
            Switching::Text(text) => (0, Some((source.path.clone(), self.compile(&source, &text)?))),
        })
    }

    fn source_at(&self, path: &str) -> Option<Arc<Source>> {
        self.units.iter().map(|(source, _)| source).find(|source| source.path == path).cloned()
    }
}

fn encode<'a>(it: &'a mut Encoder, pass: Pass, switch: u32) -> &'a mut Encoder {
    let number = |it: &mut Encoder, numbers: &[u32]| _ = it.list(numbers, |it, number| it.integer(*number));
    match pass {
        Pass::Begin(known) => {
            number(it.tagged("begin", 2), &known.returning);
            number(it, &known.failing);
        }
        Pass::Sweep(cases) => _ = it.tagged("sweep", 1).batch(cases),
        Pass::Observe { cases, run, tracing } => {
            it.tagged("observe", 4).list(cases.iter().copied(), Encoder::case);
            it.integer(run.fuel).flag(tracing).flag(run.outline);
        }
        Pass::Digest(cases) => _ = it.tagged("digest", 1).list(cases.iter().copied(), Encoder::case),
        Pass::Glance { cases, watched } => {
            number(it.tagged("glance", 2).list(cases.iter().copied(), Encoder::case), watched);
        }
        Pass::Differ { cases, trial, .. } => {
            it.tagged("differ", 4).list(cases, |it, (case, digest)| it.tuple(2).case(case).integer(*digest));
            it.integer(switch).integer(trial.most.min(cases.len()) as i64).flag(trial.observe);
        }
    }
    it
}

impl Runtime for Beam<'_> {
    type Report = Report;

    fn run<T: DeserializeOwned>(&mut self, pass: Pass, _fresh: bool, deadline: Duration) -> Answer<T> {
        let (switch, changed) = match pass {
            Pass::Differ { mutant, .. } => self.switch(mutant)?,
            _ => (0, None),
        };
        let mut attempt = |is_careful: bool| {
            let request = Request::new("Ecg.Passes", "run", 3, |it| {
                encode(it, pass, switch).integer(deadline.as_millis() as i64).flag(is_careful)
            });
            let answer = self.send(&request, changed.as_ref())?;
            Ok::<_, LangError>((answer, self.vm.as_ref().is_none_or(|vm| vm.link.is_gone)))
        };
        match attempt(false)? {
            // The VM ended without saying in which case, so the next one names each before it runs.
            (Err(_), true) => Ok(attempt(true)?.0),
            (answer, _) => Ok(answer),
        }
    }

    fn observation(&self, report: Report) -> Observation {
        failure::observation(report, self.layout, &self.selection.module)
    }

    fn admits(&mut self, mutant: &Mutant) -> Result<bool, LangError> {
        match self.switch(mutant) {
            Err(LangError::Blocked { .. }) => Ok(false),
            switch => switch.map(|_| true),
        }
    }

    fn give_up_at(&mut self, until: Option<Instant>) {
        self.until = until;
    }

    fn overlay(&mut self, files: Vec<(String, String)>) {
        self.overlay = files.into_iter().collect();
    }

    fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError> {
        let (layout, module) = (self.layout, &selection.module);
        (self.selection, self.is_loaded) = (selection.clone(), false);
        self.units.clear();
        layout.compiled_for(self.sandbox, module)?;
        let props = layout.props(module);
        let mut sources = match self.build {
            Build::Instrumented => layout.reached_from(module),
            Build::Plain => {
                layout.own_files().iter().filter(|it| self.overlay.contains_key(&it.path)).cloned().collect()
            }
        };
        sources.retain(|source| props.iter().all(|it| it.path != source.path));
        for source in sources {
            let overlaid = self.overlay.get(&source.path).cloned();
            match self.compile(&source, overlaid.as_ref().unwrap_or_else(|| &source.instrumented().text)) {
                // A macro may take apart the code that it is given. Such a file runs as it is, without probes.
                Err(LangError::Blocked { .. }) if overlaid.is_none() => {}
                unit => self.units.push((source, unit?)),
            }
        }
        for source in props {
            let unit = self.compile(&source, &source.text)?;
            self.units.push((source, unit));
        }
        let dependencies = self.with_vm(|this, vm| this.hold(vm, None).and_then(|()| this.import(vm)))?;
        self.is_loaded = true;
        Ok(Loaded { path: layout.source_of(module).map(|it| it.path.clone()), dependencies, ..Loaded::default() })
    }

    fn catalog(&mut self, _patience: Option<Duration>, suggested: Option<String>) -> Result<Catalog, LangError> {
        let (layout, selection) = (self.layout, self.selection.clone());
        catalog::catalog(&mut |module, request| self.ask(module, request), layout, &selection, suggested)
    }

    fn offers(&mut self, sought: &[&str]) -> Result<Vec<Offer>, LangError> {
        let (layout, module) = (self.layout, self.selection.module.clone());
        catalog::offers(&mut |module, request| self.ask(module, request), layout, &module, sought)
    }

    fn snippet(&mut self, snippet: &Snippet) -> Answer<Played> {
        self.send(&Request::new("Ecg.Snippet", "run", 1, |it| it.json(&serde_json::json!(snippet))), None)
    }

    fn functions(&mut self, path: &str) -> Vec<Function> {
        let probed = self.source_at(path).filter(|_| self.build == Build::Instrumented && !path.ends_with(".exs"));
        let Some(source) = probed else { return Vec::new() };
        let instrumented = source.instrumented();
        // Another module of the run pins its own functions, even in the same file.
        let is_own = |module: &String| *module == self.selection.module || !self.selection.siblings.contains(module);
        let all = instrumented.functions.iter().zip(&instrumented.modules);
        let mut own: Vec<Function> = all.filter(|it| is_own(it.1)).map(|it| it.0.clone()).collect();
        for function in &mut own {
            function.mutants.retain(|it| !instrument::is_doubtful(&source, it) || self.admits(it).unwrap_or(true));
        }
        own
    }
}
