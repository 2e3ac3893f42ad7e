//! Brings a VM to where `mix test` is before its first test, with the code under test in place.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use ecg_evidence::{Mutant, Probe};
use ecg_lang::{Build, Function, LangError};
use serde_json::{Value, json};

use super::{ExUnit, marks, request};
use crate::instrument::is_doubtful;
use crate::link::Link;
use crate::source::Source;
use crate::vm::Unit;

const START_UP: Duration = Duration::from_secs(180);

impl ExUnit<'_> {
    pub(super) fn link(&mut self) -> &mut Link {
        let link = &mut self.vm.as_mut().expect("a VM was started").link;
        link.until = self.until;
        link
    }

    /// A file of the project as the plan has it.
    pub(super) fn read(&self, path: &str) -> Source {
        let file = self.layout.snapshot().root().join(path);
        let overlaid = self.plan.overlay.iter().find(|(it, _)| it == path).map(|(_, text)| text.clone());
        Source::new(path, &file, &overlaid.unwrap_or_else(|| fs::read_to_string(&file).unwrap_or_default()), 0)
    }

    /// With those that the plan adds.
    pub(super) fn paths(&self) -> BTreeSet<&str> {
        let own = self.layout.snapshot().files().iter().filter_map(|it| it.to_str());
        own.chain(self.plan.overlay.iter().map(|(path, _)| path.as_str())).collect()
    }

    /// None if the text does not compile.
    pub(super) fn compile(&mut self, source: &Source, text: &str) -> Result<Option<Unit>, LangError> {
        self.link();
        let vm = self.vm.as_mut().expect("a VM was started");
        match self.pool.unit(vm, self.sandbox, self.layout, source, text) {
            Err(LangError::Blocked { .. }) if !vm.link.is_gone => Ok(None),
            unit => unit.map(Some),
        }
    }

    pub(super) fn hold(&mut self, changed: Option<(&str, &Unit)>) -> Result<(), LangError> {
        let units: Vec<&Unit> = self
            .units
            .iter()
            .map(|(source, unit)| changed.filter(|it| it.0 == source.path).map_or(unit, |it| it.1))
            .collect();
        self.vm.as_mut().expect("a VM was started").hold(&units)
    }

    /// Compiles the targets with probes, the overlay's files, and helpers with marks on their assertions.
    fn compile_units(&mut self) -> Result<Result<(), String>, LangError> {
        let (layout, is_probed) = (self.layout, self.plan.build == Build::Instrumented);
        let mut sources: BTreeMap<String, Arc<Source>> = BTreeMap::new();
        for (path, text) in self.plan.overlay.iter().filter(|(path, _)| path.ends_with(".ex")) {
            let old = layout.source_at(path);
            let source = old.map_or_else(|| self.read(path), |old| Source::new(path, &old.file, text, old.index));
            sources.insert(path.clone(), Arc::new(source));
        }
        let overlaid: BTreeSet<String> = sources.keys().cloned().collect();
        let targets = self.plan.targets.iter().filter(|_| is_probed).filter_map(|it| layout.source_of(&it.module));
        let targets: BTreeMap<_, _> = targets.map(|it| (it.path.clone(), it)).collect();
        let is_helper = |path: &&str| is_probed && path.ends_with(".ex") && super::collect::root_of(path).is_some();
        let helpers = self.paths().into_iter().filter(is_helper).map(|it| (it.to_owned(), Arc::new(self.read(it))));
        for (path, source) in targets.clone().into_iter().chain(helpers) {
            sources.entry(path).or_insert(source);
        }
        for (path, source) in sources {
            let is_target = targets.contains_key(&path);
            let text = match is_target {
                true => Some(source.instrumented().text.clone()),
                false => marks::marked(&source, false).filter(|_| !overlaid.contains(&path)),
            };
            // A macro may take apart the code that it is given. Such a file runs as it is.
            let mut unit = text.map_or(Ok(None), |text| self.compile(&source, &text))?;
            self.probed.extend((is_target && unit.is_some()).then(|| source.clone()));
            if unit.is_none() && overlaid.contains(&path) {
                unit = self.compile(&source, &source.text)?;
                if unit.is_none() {
                    return Ok(Err(format!("{path} does not compile")));
                }
            }
            self.units.extend(unit.map(|unit| (source, unit)));
        }
        Ok(Ok(()))
    }

    fn settings(&self) -> Result<Value, LangError> {
        let (snapshot, is_probed) = (self.layout.snapshot(), self.plan.build == Build::Instrumented);
        let scripts = self.plan.overlay.iter().filter(|(path, _)| !path.ends_with(".ex"));
        let mut overlay: BTreeMap<&str, String> = scripts.map(|(path, text)| (path.as_str(), text.clone())).collect();
        for path in self.paths().into_iter().filter(|it| is_probed && it.ends_with(".exs")) {
            if super::collect::root_of(path).is_some() && !super::collect::is_guard(path) {
                overlay.extend(marks::marked(&self.read(path), path.ends_with("_test.exs")).map(|text| (path, text)));
            }
        }
        // The project's application needs all that must start. An umbrella has one in each of its folders.
        let compiled = self.layout.compiled(self.sandbox)?;
        let names = || compiled.applications.iter().map(|it| it.0.as_str());
        let mut own: Vec<&str> = names().filter(|it| snapshot.root().join("apps").join(it).is_dir()).collect();
        if own.is_empty() {
            own.extend(names().next_back());
        }
        Ok(json!({
            "snapshot": snapshot.root(),
            "name": snapshot.project().file_name().map_or("project".into(), |name| name.to_string_lossy()),
            "overlay": overlay,
            "roots": BTreeSet::from_iter(self.files.iter().map(|file| &file.root)),
            "applications": own,
            "seed": self.plan.conditions.random_seed,
            "probed": is_probed,
        }))
    }

    /// Starts a VM that holds no tests yet. Gives the probes that starting reached, or why the project does not start.
    pub(super) fn start(&mut self) -> Result<Result<Vec<Probe>, String>, LangError> {
        let mut vm = self.pool.take(self.sandbox, self.layout, &self.plan.conditions)?;
        vm.link.until = self.until;
        vm.install(self.sandbox, self.layout)?;
        self.vm = Some(vm);
        self.files.iter_mut().for_each(|file| file.is_loaded = false);
        let compiled = if self.units.is_empty() { self.compile_units()? } else { Ok(()) };
        self.hold(None)?;
        let prepare = request("prepare", &self.settings()?);
        let started = self.link().follow::<Result<Vec<Probe>, String>>(&prepare, START_UP, &mut drop)?;
        let started = compiled.and(started.unwrap_or_else(|death| Err(format!("it {} while starting", death.why))));
        if started.is_err() {
            self.vm = None;
        }
        Ok(started)
    }

    /// Of the targets' files. Where a target names symbols, only those have mutants.
    pub(super) fn wanted_functions(&mut self) -> Vec<Function> {
        let targets = self.plan.targets.clone();
        let mut symbols: BTreeMap<String, Vec<&[String]>> = BTreeMap::new();
        for target in &targets {
            if let Some(source) = self.layout.source_of(&target.module) {
                symbols.entry(source.path.clone()).or_default().push(&target.symbols);
            }
        }
        let mut all = Vec::new();
        for source in self.probed.clone() {
            let is_named = |mutant: &Mutant, name: &String| {
                mutant.function.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            for mut function in source.instrumented().functions.iter().cloned() {
                function.mutants.retain(|mutant| {
                    symbols[&source.path].iter().any(|it| it.is_empty() || it.iter().any(|it| is_named(mutant, it)))
                });
                function.mutants.retain(|it| !is_doubtful(&source, it) || !matches!(self.switch(it), Ok(None)));
                all.push(function);
            }
        }
        all
    }
}
