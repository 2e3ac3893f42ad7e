//! Following intended changes. It needs the guards and the lock, and no evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ecg_evidence::Kind;
use ecg_lang::{Course, Followed, Guarded, Language, Liberty};
use ecg_sandbox::Sandbox;
use serde::Serialize;

use crate::files::{self, Change};
use crate::retire::{File, files_of, find, name_of};
pub use crate::sync_kills::refresh;
use crate::{Entry, GuardError, Lock, Retirement};

/// What could be done to the guards. Making it writes nothing.
pub struct Plan {
    lock: Lock,
    /// For each entry of the lock: its file and its test today.
    places: Vec<(String, String)>,
    pub files: Vec<Proposal>,
}

/// For one file that does not hold as it is.
pub struct Proposal {
    pub path: String,
    before: String,
    followed: Followed,
    /// Of the pins that changed and the guards whose target is gone. Empty if nothing needs consent.
    pub diff: String,
    pub accepted: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Synced {
    /// A test without its row, or a whole file.
    pub test: String,
    pub evidence: Option<String>,
    pub outcome: Outcome,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Fixed,
    Repinned,
    Retired,
    /// Its change was not accepted.
    Waiting,
    Left,
}

impl Plan {
    pub fn make(project: &Path, language: &dyn Language, sandbox: &Sandbox, lock: Lock) -> Result<Self, GuardError> {
        let files = files_of(project, language.guards(), &lock)?;
        let place = |entry: &Entry| match find(&files, entry) {
            Some((path, test)) => (path.to_owned(), test.name.clone()),
            None => (entry.path().to_owned(), name_of(entry).to_owned()),
        };
        let places: Vec<_> = lock.guards.iter().map(place).collect();
        let mut plan = Self { lock, places, files: Vec::new() };
        let guarded: Vec<_> = files.iter().map(|(path, file)| plan.guarded(path, file)).collect();
        let all = if guarded.is_empty() { Vec::new() } else { language.guards().follow(sandbox, &guarded)? };
        for (Guarded { path, text, .. }, followed) in guarded.into_iter().zip(all) {
            let change =
                Change { path: path.clone(), before: Some(followed.only_fixed.clone()), after: followed.text.clone() };
            let diff =
                if followed.only_fixed == followed.text { String::new() } else { files::patch(project, &[change]) };
            if !followed.courses.is_empty() {
                plan.files.push(Proposal { path, before: text, followed, diff, accepted: false });
            }
        }
        Ok(plan)
    }

    fn entries(&self, path: &str, name: &str) -> Vec<&Entry> {
        let all = self.lock.guards.iter().zip(&self.places);
        all.filter(|(_, place)| place.0 == path && place.1 == name).map(|(entry, _)| entry).collect()
    }

    fn guarded(&self, path: &str, file: &File) -> Guarded {
        let (mut tests, mut modules) = (BTreeMap::new(), BTreeSet::new());
        for rows in file.tests.chunk_by(|a, b| a.name == b.name) {
            let entries = self.entries(path, &rows[0].name);
            let Some(first) = entries.first() else { continue };
            let is_as_written = rows.iter().all(|row| {
                let has_its_mark = |entry: &Entry| [&None, &entry.expected_failure].contains(&&row.expected_failure);
                entries.iter().any(|entry| entry.fingerprint == row.whole && has_its_mark(entry))
            });
            let liberty = match first.kind {
                _ if !is_as_written => Liberty::None,
                Kind::Bug => Liberty::Unmark,
                Kind::Change | Kind::Pin => Liberty::Repin,
            };
            tests.insert(rows[0].name.clone(), liberty);
            modules.insert(first.target.module().to_owned());
        }
        Guarded { path: path.to_owned(), text: file.text.clone(), modules: modules.into_iter().collect(), tests }
    }

    /// What becomes of each test, given what has been accepted.
    pub fn outcomes(&self) -> Vec<Synced> {
        let mut all = Vec::new();
        for file in &self.files {
            for (name, course) in &file.followed.courses {
                let (outcome, reason) = match (course, file.accepted) {
                    (Course::Fixed, _) => (Outcome::Fixed, "it passes, so it is now a plain test"),
                    (Course::Repinned, true) => (Outcome::Repinned, "it expects the new behaviour"),
                    (Course::Repinned, false) => (Outcome::Waiting, "its behaviour changed"),
                    (Course::Gone(reason), true) => (Outcome::Retired, reason.as_str()),
                    (Course::Gone(reason), false) => (Outcome::Waiting, reason.as_str()),
                    (Course::Left(reason), _) => (Outcome::Left, reason.as_str()),
                };
                let test = if name.is_empty() { file.path.clone() } else { format!("{}::{name}", file.path) };
                let evidence = self.entries(&file.path, name).first().map(|entry| entry.evidence.clone());
                all.push(Synced { test, evidence, outcome, reason: reason.to_owned() });
            }
        }
        all
    }

    /// The new text of each file, and the lock that goes with them. Its kills are yet to be measured.
    pub fn settle(&self, language: &dyn Language, who: &str) -> (Vec<(String, String)>, Lock) {
        let (mut texts, mut lock) = (Vec::new(), self.lock.clone());
        for file in &self.files {
            let Followed { text, only_fixed, courses, split, ids } = &file.followed;
            let text = if file.accepted { text } else { only_fixed };
            if *text == file.before {
                continue;
            }
            texts.push((file.path.clone(), text.clone()));
            let prints = language.guards().fingerprints(&file.path, text);
            for (name, course) in courses {
                let why = match course {
                    Course::Fixed => "",
                    Course::Repinned if file.accepted => "its pin follows a change that was accepted",
                    Course::Gone(reason) if file.accepted => reason,
                    _ => continue,
                };
                let old = self.entries(&file.path, name);
                let new: Vec<_> = prints.iter().filter(|it| split.get(&it.name).unwrap_or(&it.name) == name).collect();
                lock.guards.retain(|entry| !old.contains(&entry));
                // So that a check against an earlier revision shows it for review, and does not take it for tampering.
                let replaced = old.iter().filter(|entry| new.iter().all(|print| print.whole != entry.fingerprint));
                lock.retired.extend(replaced.map(|entry| Retirement::of(entry, who, why)));
                for print in new {
                    let same = old.iter().find(|entry| entry.fingerprint == print.whole);
                    let Some(model) = same.or(old.first()) else { continue };
                    let id = ids.get(&(print.name.clone(), print.row)).filter(|_| same.is_none());
                    let test = id.unwrap_or(&model.test).clone();
                    let entry = Entry {
                        test,
                        reviewed: model.reviewed || same.is_none(),
                        fingerprint: print.whole.clone(),
                        claims: print.claims.clone(),
                        expected_failure: print.expected_failure.clone(),
                        seal: Default::default(),
                        ..(*model).clone()
                    };
                    // Behaviour may go back to what it once was.
                    lock.retired.retain(|retirement| !retirement.covers(&entry));
                    lock.guards.push(entry);
                }
            }
        }
        (texts, lock)
    }

    /// Writes what `settle` gave, unless one of the files has changed meanwhile.
    pub fn write(&self, project: &Path, texts: &[(String, String)], lock: &Lock) -> Result<(), GuardError> {
        let change = |(path, after): &(String, String)| {
            let before = self.files.iter().find(|file| file.path == *path).map(|file| file.before.clone());
            Change { path: path.clone(), before, after: after.clone() }
        };
        files::apply(project, &Vec::from_iter(texts.iter().map(change).chain([lock.change(project)?])))
    }
}
