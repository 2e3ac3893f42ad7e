//! What a promotion changes in the lock.

use std::path::Path;

use ecg_evidence::Kind;
use ecg_lang::{Draft, Fingerprint, Guard, Guards};

use crate::files::{self, Change};
use crate::{Entry, GuardError, Lock, Retirement, Written};

const ATTRIBUTES: &str = ".gitattributes";

/// The guards of a draft, each with its test.
pub(crate) fn written<'a>(syntax: &dyn Guards, path: &str, guards: &[Guard<'a>], draft: &Draft) -> Vec<Written<'a>> {
    let prints = syntax.fingerprints(path, &draft.text);
    let pair = |(guard, test): (&Guard<'a>, &ecg_lang::Test)| {
        let print = prints.iter().find(|print| print.name == test.name && print.row == test.row)?;
        Some(Written { guard: *guard, path: path.to_owned(), print: print.clone() })
    };
    guards.iter().zip(&draft.tests).filter_map(pair).collect()
}

/// Of guards that were written before, those that the lock lacks and that the file still holds as ecg writes them.
pub(crate) fn unlisted<'a>(
    syntax: &dyn Guards,
    lock: &Lock,
    path: &str,
    text: &str,
    mut guards: Vec<Guard<'a>>,
) -> Vec<Written<'a>> {
    let known = || lock.guards.iter().map(|it| &it.evidence).chain(lock.retired.iter().map(|it| &it.evidence));
    guards.retain(|guard| !known().any(|id| *id == guard.evidence.id));
    let Some(Ok(draft)) = (!guards.is_empty()).then(|| syntax.draft(None, &guards, false)) else { return Vec::new() };
    let there = syntax.fingerprints(path, text);
    let found = |print: &Fingerprint| there.iter().find(|it| it.whole == print.whole).cloned();
    let wanted = written(syntax, path, &guards, &draft);
    wanted.into_iter().filter_map(|it| Some(Written { print: found(&it.print)?, ..it })).collect()
}

/// The lock with these entries, and the attribute that lets git merge it.
pub(crate) fn changes(project: &Path, mut lock: Lock, entries: Vec<Entry>) -> Result<Vec<Change>, GuardError> {
    if entries.is_empty() {
        return Ok(Vec::new());
    }
    let is_replaced = |old: &&Entry| {
        old.kind == Kind::Change
            && entries.iter().any(|new| new.evidence == old.evidence && new.fingerprint != old.fingerprint)
    };
    let why = "the other side of this change is guarded now";
    lock.retired.extend(lock.guards.iter().filter(is_replaced).map(|old| Retirement::of(old, "ecg promote", why)));
    lock.guards.retain(|old| entries.iter().all(|new| new.key() != old.key()));
    lock.guards.extend(entries);

    let read = |path: &str| {
        files::read(project, path).map_err(|source| GuardError::Unwritable { path: project.join(path), source })
    };
    let mut changes = vec![lock.change(project)?];
    let before = read(ATTRIBUTES)?;
    let text = before.as_deref().unwrap_or_default();
    if !text.lines().any(|line| line.contains(Lock::FILE) && line.contains("merge")) {
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
        let after = format!("{text}{gap}{} merge=union{newline}", Lock::FILE);
        changes.push(Change { path: ATTRIBUTES.to_owned(), before, after });
    }
    Ok(changes)
}
