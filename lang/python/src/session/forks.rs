//! Which fork each request runs in.

use std::path::Path;

use ecg_evidence::{Probe, Selection};
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Imported, Kept, PythonSession, request};
use crate::codec::Encoder;
use crate::instrument::{Mode, instrument};
use crate::link::{Death, Link, Place, Request, Wanted};
use crate::source::Source;
use ecg_lang::{Build, IMPORT_DEADLINE, LangError};

impl PythonSession<'_> {
    /// Sends a request to the process at `depth`.
    pub(super) fn send<T: DeserializeOwned>(
        &mut self,
        depth: u8,
        request: &Request,
    ) -> Result<Result<T, Death>, LangError> {
        let mut link = match self.link.take() {
            Some(link) => link,
            None => Link::start(self.sandbox, &self.python.layout, &self.conditions)?,
        };
        link.until = self.until;
        link.leave_to(depth)?;
        let answer = link.call(request, &|Wanted { path, text, build }| {
            let Some((index, label)) = self.own.get(Path::new(&path)) else { return String::new() };
            let overlaid = self.overlay.as_ref().and_then(|(_, texts)| texts.get(label));
            let source = self.python.sources.add(Path::new(&path), || Source::parse(label, text, *index));
            match build.as_str() {
                "probed" => source.probed().text.clone(),
                "traced" => instrument(&source, Mode::Traced).text,
                _ => overlaid.cloned().unwrap_or_default(),
            }
        });
        if request.place != Place::Here || !matches!(answer, Ok(Ok(_))) {
            self.kept = None;
        }
        if matches!(answer, Ok(_) | Err(LangError::Blocked { .. })) {
            self.link = Some(link);
        }
        if depth == 0 || self.link.as_ref().is_none_or(|link| link.depth == 0) {
            self.ground.take_if(|ground| !ground.threads);
        }
        answer
    }

    /// The depth of the process whose forks import a module.
    pub(super) fn base(&self) -> u8 {
        self.ground.as_ref().is_some_and(|ground| !ground.threads).into()
    }

    /// Sets the application up, unless that is done, and gives `base`.
    pub(super) fn grounded(&mut self) -> Result<u8, LangError> {
        if self.ground.is_none() && self.python.layout.application().has_setup() {
            self.ground = Some(self.importing(0, "ground")?);
        }
        Ok(self.base())
    }

    pub(super) fn load_arguments(&self, mutated: Option<(&Path, &str)>) -> Vec<u8> {
        let Selection { module, symbols, .. } = &self.selection;
        let named: Vec<String> =
            symbols.iter().map(|path| format!("{module}:{path}")).chain([module.clone()]).collect();
        let mut encoder = Encoder::default();
        encoder.tuple(6).text(module).texts(self.own.keys().map(|file| file.to_string_lossy())).texts(named.iter());
        let plain = self.overlay.as_ref().map_or("plain", |(name, _)| name);
        encoder.text(if self.build == Build::Plain { plain } else { "probed" });
        match mutated {
            Some((file, text)) => encoder.tuple(2).text(&file.to_string_lossy()).text(text),
            None => encoder.none(),
        };
        encoder.flag(self.build == Build::Instrumented && mutated.is_none());
        encoder.0
    }

    pub(super) fn import(&mut self) -> Result<Imported, LangError> {
        let base = self.grounded()?;
        self.importing(base, "load")
    }

    pub(super) fn importing<T: DeserializeOwned>(&mut self, depth: u8, name: &'static str) -> Result<T, LangError> {
        let arguments = self.load_arguments(None);
        let load = Request { place: Place::Stay, name, arguments, deadline: IMPORT_DEADLINE, load: None };
        self.send(depth, &load)?.map_err(Death::on_import)
    }

    /// Sends a request to a fork of the freshly imported module.
    pub(super) fn fresh<T: DeserializeOwned>(&mut self, request: Request) -> Result<Result<T, Death>, LangError> {
        if self.cold {
            let load = self.load_arguments(None);
            let base = self.grounded()?;
            return self.send(base, &Request { load: Some(&load), ..request });
        }
        if self.link.as_ref().is_none_or(|link| link.depth <= self.base()) {
            self.import()?;
        }
        self.send(self.base() + 1, &request)
    }

    /// Sends a request to the fork that is kept for `purpose`, or starts one with it.
    pub(super) fn kept<T: DeserializeOwned>(
        &mut self,
        purpose: Kept,
        request: Request,
    ) -> Result<Result<T, Death>, LangError> {
        if self.kept == Some(purpose) {
            return self.send(self.base() + if self.cold { 1 } else { 2 }, &Request { place: Place::Here, ..request });
        }
        let answer = self.fresh(Request { place: Place::Stay, ..request })?;
        self.kept = answer.is_ok().then_some(purpose);
        Ok(answer)
    }

    pub(super) fn in_sweep<T: DeserializeOwned>(&mut self, wanted: Request) -> Result<Result<T, Death>, LangError> {
        if self.kept != Some(Kept::Sweeps) {
            let probes = |encoder: &mut Encoder, probes: &[Probe]| {
                encoder.list(probes.iter(), |encoder, probe| _ = encoder.int(i64::from(*probe)));
            };
            let begin = request("begin", IMPORT_DEADLINE, |encoder| {
                probes(encoder.tuple(2), &self.known.returning);
                probes(encoder, &self.known.failing);
                encoder
            });
            if let Err(death) = self.kept::<IgnoredAny>(Kept::Sweeps, begin)? {
                return Ok(Err(death));
            }
        }
        self.kept(Kept::Sweeps, wanted)
    }
}
