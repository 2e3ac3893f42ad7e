//! A session that moves to the worker of whichever part holds the module that is loaded.

use std::time::{Duration, Instant};

use ecg_evidence::{Case, Catalog, Conditions, Mutant, Observation, Outcome, Probe, Selection};
use ecg_sandbox::Sandbox;

use super::{Part, Workspace};
use crate::{Build, Digest, Function, LangError, Loaded, Offer, Played, Reached, Run, Session, Snippet, Sweep, Trial};

pub struct Roaming<'a> {
    workspace: &'a Workspace,
    sandbox: &'a Sandbox,
    conditions: Conditions,
    build: Build,
    until: Option<Instant>,
    overlay: Vec<(String, String)>,
    suggested: Option<String>,
    current: Option<(&'a Part, Box<dyn Session + 'a>)>,
}

impl<'a> Roaming<'a> {
    pub fn new(workspace: &'a Workspace, sandbox: &'a Sandbox, conditions: &Conditions, build: Build) -> Self {
        let (until, overlay, suggested, current) = Default::default();
        Self { workspace, sandbox, conditions: conditions.clone(), build, until, overlay, suggested, current }
    }

    fn inner(&mut self) -> Result<(&'a Part, &mut (dyn Session + 'a)), LangError> {
        let (part, session) = self.current.as_mut().ok_or_else(|| LangError::Worker("no module is loaded".into()))?;
        Ok((part, &mut **session))
    }
}

impl Part {
    fn observation(&self, mut observation: Observation) -> Observation {
        for outcome in &mut observation.outcomes {
            let frames = match outcome {
                Outcome::Raised(failure) => &mut failure.frames,
                Outcome::OutOfFuel { frames, .. } => frames,
                _ => continue,
            };
            frames.iter_mut().for_each(|frame| self.place(&mut frame.location));
        }
        observation
    }
}

impl Session for Roaming<'_> {
    fn give_up_at(&mut self, until: Option<Instant>) {
        self.until = until;
        self.current.iter_mut().for_each(|(_, session)| session.give_up_at(until));
    }

    fn overlay(&mut self, files: Vec<(String, String)>) {
        self.current.iter_mut().for_each(|(part, session)| session.overlay(part.texts(&files, self.workspace)));
        self.overlay = files;
    }

    fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError> {
        let part = self.workspace.part(&selection.module);
        if self.current.as_ref().is_none_or(|(current, _)| !std::ptr::eq(*current, part)) {
            self.current = None;
            let mut session = part.language.start(self.sandbox, &self.conditions, self.build)?;
            session.give_up_at(self.until);
            session.overlay(part.texts(&self.overlay, self.workspace));
            session.suggest(self.suggested.as_deref());
            self.current = Some((part, session));
        }
        let loaded = self.inner()?.1.load(selection)?;
        Ok(Loaded { path: loaded.path.as_deref().map(|path| part.outward(path)), ..loaded })
    }

    fn suggest(&mut self, code: Option<&str>) {
        self.suggested = code.map(str::to_owned);
        self.current.iter_mut().for_each(|(_, session)| session.suggest(code));
    }

    fn catalog(&mut self, patience: Option<Duration>) -> Result<Catalog, LangError> {
        let (part, session) = self.inner()?;
        let mut catalog = session.catalog(patience)?;
        let defined = catalog.signatures.values_mut().filter_map(|signature| signature.location.as_mut());
        defined.chain(&mut catalog.exercised).chain(&mut catalog.recursive).for_each(|it| part.place(it));
        Ok(catalog)
    }

    fn offers(&mut self, sought: &[&str]) -> Result<Vec<Offer>, LangError> {
        self.inner()?.1.offers(sought)
    }

    fn snippet(&mut self, snippet: &Snippet) -> Result<Played, LangError> {
        self.inner()?.1.snippet(snippet)
    }

    fn begin(&mut self, known: &Reached) {
        self.current.iter_mut().for_each(|(_, session)| session.begin(known));
    }

    fn sweep(&mut self, cases: &[Case]) -> Result<Sweep, LangError> {
        self.inner()?.1.sweep(cases)
    }

    fn trace(&mut self, cases: &[&Case]) -> Result<Vec<Observation>, LangError> {
        let (part, session) = self.inner()?;
        Ok(session.trace(cases)?.into_iter().map(|seen| part.observation(seen)).collect())
    }

    fn observe(&mut self, cases: &[&Case], run: Run) -> Result<Vec<Observation>, LangError> {
        let (part, session) = self.inner()?;
        Ok(session.observe(cases, run)?.into_iter().map(|seen| part.observation(seen)).collect())
    }

    fn digest(&mut self, cases: &[&Case]) -> Result<Vec<Digest>, LangError> {
        self.inner()?.1.digest(cases)
    }

    fn glance(&mut self, cases: &[&Case], watched: &[Probe]) -> Result<Vec<Digest>, LangError> {
        self.inner()?.1.glance(cases, watched)
    }

    fn differ(
        &mut self,
        mutant: &Mutant,
        cases: &[(&Case, u32)],
        trial: Trial,
    ) -> Result<Vec<(usize, Observation)>, LangError> {
        let (part, session) = self.inner()?;
        let differing = session.differ(&part.mutant(mutant), cases, trial)?.into_iter();
        Ok(differing.map(|(at, seen)| (at, part.observation(seen))).collect())
    }

    fn functions(&mut self, path: &str) -> Vec<Function> {
        let Ok((part, session)) = self.inner() else { return Vec::new() };
        session.functions(part.inward(path)).into_iter().map(|function| part.function(function)).collect()
    }
}
