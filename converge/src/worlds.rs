//! One job's workers: an instrumented one for the search, and plain ones under other conditions.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use ecg_evidence::{Conditions, Selection};
use ecg_lang::{Build, LangError, Loaded, Session};

use crate::Lab;

/// How many plain workers stay warm. Further worlds get a worker for one use.
pub const WARM: u32 = 3;

const DEAR: Duration = Duration::from_millis(250);

pub struct Worlds<'a> {
    pub lab: &'a Lab<'a>,
    pub probed: Box<dyn Session + 'a>,
    /// Each with whether it holds the current module.
    plain: Vec<(u32, Box<dyn Session + 'a>, bool)>,
    /// With a digest of the texts that it holds in the place of files.
    overlaid: Option<(u64, Box<dyn Session + 'a>)>,
    selection: Selection,
    until: Option<Instant>,
    /// What the last new world took to start and load.
    pub cost: Duration,
    /// Whether a world has been slow to start, or has served several modules. Then more stay warm.
    is_dear: bool,
}

/// The conditions of the plain world with this number. The first two lie on either side of the baseline's clock.
pub fn conditions(world: u32) -> Conditions {
    Conditions { held: true, ..Conditions::varied(world + 2) }
}

impl<'a> Worlds<'a> {
    pub fn start(lab: &'a Lab<'a>, until: Option<Instant>) -> Result<Self, LangError> {
        let mut probed = lab.language.start(lab.sandbox, &Conditions::baseline(), Build::Instrumented)?;
        probed.give_up_at(until);
        Ok(Self {
            lab,
            probed,
            plain: Vec::new(),
            overlaid: None,
            selection: Selection::module(""),
            until,
            cost: Duration::ZERO,
            is_dear: false,
        })
    }

    /// For every world, and those still to start.
    pub fn give_up_at(&mut self, until: Option<Instant>) {
        self.until = until;
        self.probed.give_up_at(until);
        self.plain.iter_mut().for_each(|(_, session, _)| session.give_up_at(until));
        self.overlaid.iter_mut().for_each(|(_, session)| session.give_up_at(until));
    }

    /// How code about the selected module is written.
    pub fn syntax(&self) -> &'a dyn ecg_lang::Syntax {
        self.lab.language.syntax(&self.selection.module)
    }

    /// Says which module the plain worlds are to hold.
    pub fn select(&mut self, selection: &Selection) {
        self.is_dear |= !self.selection.module.is_empty() && self.selection.module != selection.module;
        self.selection = selection.clone();
        self.plain.iter_mut().for_each(|(.., loaded)| *loaded = false);
    }

    pub fn load(&mut self, selection: &Selection) -> Result<Loaded, LangError> {
        self.select(selection);
        let started = Instant::now();
        let loaded = self.probed.load(selection);
        self.cost = started.elapsed();
        loaded
    }

    /// A plain world for one use.
    pub fn under(&self, conditions: &Conditions) -> Result<Box<dyn Session + 'a>, LangError> {
        let mut session = self.lab.language.start(self.lab.sandbox, conditions, Build::Plain)?;
        session.give_up_at(self.until);
        session.load(&self.selection)?;
        Ok(session)
    }

    /// The first plain world, with texts in the place of files. It stays warm for modules that want the same texts.
    pub fn overlaid(
        &mut self,
        selection: &Selection,
        files: Vec<(String, String)>,
    ) -> Result<&mut dyn Session, LangError> {
        let digest = rustc_hash::FxBuildHasher.hash_one(&files);
        let mut session = match self.overlaid.take().filter(|(held, _)| *held == digest) {
            Some((_, session)) => session,
            None => {
                let mut session = self.lab.language.start(self.lab.sandbox, &conditions(0), Build::Plain)?;
                session.give_up_at(self.until);
                session.overlay(files);
                session
            }
        };
        session.load(selection)?;
        Ok(&mut *self.overlaid.insert((digest, session)).1)
    }

    pub fn plain(&mut self, world: u32) -> Result<&mut dyn Session, LangError> {
        let started = Instant::now();
        let warm = if self.is_dear { 2 * WARM } else { WARM };
        self.plain.retain(|(number, ..)| *number < warm || *number == world);
        let at = match self.plain.iter().position(|(number, ..)| *number == world) {
            Some(at) => at,
            None => {
                let mut session = self.lab.language.start(self.lab.sandbox, &conditions(world), Build::Plain)?;
                session.give_up_at(self.until);
                self.plain.push((world, session, false));
                self.plain.len() - 1
            }
        };
        let (_, session, loaded) = &mut self.plain[at];
        if !*loaded {
            session.load(&self.selection)?;
            (*loaded, self.cost) = (true, started.elapsed());
            self.is_dear |= self.cost > DEAR;
        }
        Ok(&mut **session)
    }
}
