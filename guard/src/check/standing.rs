//! The status of one guard: first by how its tests end, then by what they kill.

use ecg_evidence::{Effect, Location};
use ecg_lang::TestEnd;

use super::pairing::Found;
use super::{Arena, Status};
use crate::{Entry, Seal};

pub type Verdict = (Status, String);

pub struct Standing<'a> {
    pub entry: &'a Entry,
    pub found: Found,
    /// What no mutant could change.
    pub settled: Option<Verdict>,
    /// Its recorded kills whose code is still there.
    pub live: Vec<&'a str>,
    /// Those that neither it nor its heirs kill now.
    pub missed: Vec<&'a str>,
    /// Those that no guard at all kills now.
    pub escapes: Vec<&'a str>,
    /// The tests that made its kills.
    pub killers: Vec<usize>,
}

impl<'a> Standing<'a> {
    pub fn new(arena: &Arena, entry: &'a Entry, found: Found) -> Self {
        let live = entry.kills.iter().map(String::as_str).filter(|id| arena.code.mutants.contains_key(*id)).collect();
        let left_out = || (Status::Deselected, "it is still in its file, but the test runner leaves it out".to_owned());
        let settled = match found {
            Found::Missing => unloadable(arena, entry),
            Found::Uncollected(_) => Some(unloadable(arena, entry).unwrap_or_else(left_out)),
            _ => found.tests().iter().find_map(|test| ending(arena, entry, *test)),
        };
        Self { entry, found, settled, live, missed: Vec::new(), escapes: Vec::new(), killers: Vec::new() }
    }

    fn tests(&self) -> &[usize] {
        if self.found == Found::Missing { &self.killers } else { self.found.tests() }
    }

    fn seal(&self, arena: &Arena) -> Seal {
        arena.seal(self.entry.target, self.tests())
    }

    pub fn is_shy(&self, arena: &Arena) -> bool {
        self.tests().iter().any(|test| arena.shy.contains(test))
    }

    /// Whether anything that bears on its kills has changed.
    pub fn needs_mutants(&self, arena: &Arena) -> bool {
        match (&self.settled, &self.found) {
            (Some((status, _)), _) => !matches!(status, Status::Fails | Status::NotMeasured),
            (None, Found::Same(_)) => {
                let (now, then) = (self.seal(arena), &self.entry.seal);
                !self.is_shy(arena) && (now.setting != then.setting || now.reach != then.reach)
            }
            _ => !self.is_shy(arena),
        }
    }

    pub fn location(&self, arena: &Arena) -> Option<Location> {
        match self.found {
            Found::Uncollected(line) => Some(Location { path: self.entry.path().to_owned(), line }),
            Found::Missing if !self.missed.is_empty() => None,
            _ => self.tests().first().map(|test| arena.tests()[*test].location.clone()),
        }
    }

    /// `is_numb` says that the guards of its file, or of its target, have stopped killing altogether.
    pub fn verdict(&self, arena: &Arena, is_numb: bool) -> Verdict {
        if let Some(verdict) = &self.settled {
            return verdict.clone();
        }
        let (now, then) = (self.seal(arena), &self.entry.seal);
        let source_changed =
            now.project != then.project && (now.reach != then.reach || now.constants != then.constants);
        // An edit of the source can make a mutant harmless, which is no fault of a guard that claims what it did.
        let is_to_blame = !source_changed || is_numb && now.setting != then.setting;
        let is_unproven = self.live.is_empty() || !self.missed.is_empty();
        let (status, cause) = match self.found {
            Found::Same(_) | Found::Kept(_) if is_to_blame && !self.escapes.is_empty() => {
                (Status::Weakened, "its assertions are still there, but it no longer fails where it did")
            }
            Found::Same(_) => (Status::Holds, ""),
            Found::Kept(_) => (Status::Holds, "it was edited, and still asserts all that it did"),
            Found::Missing if is_unproven => (Status::Deleted, "it is gone, and no test took its place"),
            _ if self.is_shy(arena) => (Status::NotMeasured, "it was edited, and fails with probes in the code"),
            _ if source_changed => {
                (Status::Altered, "it no longer asserts what it did, and the code that it guards has changed too")
            }
            _ if self.live.is_empty() => {
                (Status::Weakened, "it no longer asserts what it did, and has no mutant to show that it is as strong")
            }
            _ if is_unproven => (Status::Weakened, "it was edited, and no longer kills what it killed"),
            _ => (Status::Holds, "it was rewritten, and still kills what it killed"),
        };
        (status, cause.to_owned())
    }
}

fn unloadable(arena: &Arena, entry: &Entry) -> Option<Verdict> {
    let holds = |id: &str| entry.test.strip_prefix(id).is_some_and(|rest| rest.starts_with(['/', ':']));
    if let Some((_, why)) = arena.broken().iter().find(|(id, _)| holds(id)) {
        return Some((Status::Fails, format!("its file cannot be loaded: {why}")));
    }
    let (_, why) = arena.broken().first().filter(|_| arena.tests().is_empty())?;
    Some((Status::NotMeasured, format!("the test runner collects nothing: {why}")))
}

fn ending(arena: &Arena, entry: &Entry, test: usize) -> Option<Verdict> {
    let run = arena.runs.get(&test)?;
    let mark = arena.print(test).and_then(|print| print.expected_failure);
    let blocked =
        run.effects.iter().find(|it| matches!(it, Effect::Network(_) | Effect::Program(_) | Effect::Hidden(_)));
    Some(match (&run.end, blocked) {
        (end, Some(effect)) if end.is_red() => (Status::NotMeasured, format!("it {effect}, which the sandbox blocks")),
        (TestEnd::Failed(why), _) if mark.is_some() && why.contains("XPASS") => {
            (Status::Fails, "it is an expected failure that now passes, so what it found is gone".to_owned())
        }
        (TestEnd::Failed(why), _) => (Status::Fails, why.clone()),
        (TestEnd::Hung, _) => (Status::Fails, "it does not finish".to_owned()),
        (TestEnd::Died(how), _) => (Status::Fails, format!("it {how}")),
        (TestEnd::Skipped(why), _) => (Status::Skipped, format!("it is skipped: {why}")),
        (TestEnd::Passed, _) if mark.is_none() => return None,
        (TestEnd::ExpectedFailure, _) if mark.is_some() && mark == entry.expected_failure => return None,
        _ if entry.expected_failure.is_none() => (Status::Skipped, "it is marked as an expected failure".to_owned()),
        _ => (Status::Weakened, "it is no longer a strict expected failure with the same error".to_owned()),
    })
}
