//! Taking guards away, with a record of who did and why.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ecg_lang::{Fingerprint, Guard, Guards, Language};

use crate::files::{self, Change};
use crate::{Entry, GuardError, Lock, Retirement};

/// A file of guards as it is now.
pub(crate) struct File {
    pub text: String,
    pub tests: Vec<Fingerprint>,
}

/// The files that the lock names, by path. One that is missing is left out.
pub(crate) fn files_of(project: &Path, syntax: &dyn Guards, lock: &Lock) -> Result<BTreeMap<String, File>, GuardError> {
    let mut all = BTreeMap::new();
    for path in lock.guards.iter().map(Entry::path).collect::<BTreeSet<_>>() {
        // A lock may come from anyone, so it leads nowhere but into the project.
        if Path::new(path).components().all(|part| matches!(part, std::path::Component::Normal(_))) {
            let unusable = |error: std::io::Error| GuardError::Unusable { path: path.into(), why: error.to_string() };
            if let Some(text) = files::read(project, path).map_err(unusable)? {
                all.insert(path.to_owned(), File { tests: syntax.fingerprints(path, &text), text });
            }
        }
    }
    Ok(all)
}

/// The test's own name, without its file or its row.
pub(crate) fn name_of(entry: &Entry) -> &str {
    entry.test.split('[').next().and_then(|test| test.rsplit("::").next()).unwrap_or_default()
}

/// Where a guard is as it was written, under any name and in any of the files.
pub(crate) fn find<'a>(files: &'a BTreeMap<String, File>, entry: &Entry) -> Option<(&'a str, &'a Fingerprint)> {
    let tests = files.iter().flat_map(|(path, file)| file.tests.iter().map(move |test| (path.as_str(), test)));
    let same = tests.filter(|(_, test)| test.whole == entry.fingerprint);
    same.min_by_key(|(path, test)| (*path != entry.path(), test.name != name_of(entry)))
}

/// Removes the guards that an evidence id or a test id names. The id of a table names all its rows.
pub fn retire(
    project: &Path,
    language: &dyn Language,
    id: &str,
    who: &str,
    why: &str,
) -> Result<Vec<Entry>, GuardError> {
    let (syntax, mut lock) = (language.guards(), Lock::read(project)?);
    let files = files_of(project, syntax, &lock)?;
    let is_named = |entry: &Entry| {
        let now = find(&files, entry).map(|(path, test)| format!("{path}::{}", test.name));
        let is_table = entry.test.strip_prefix(id).is_some_and(|rest| rest.starts_with('['));
        entry.evidence == id || entry.test == id || is_table || now.is_some_and(|now| now == id)
    };
    let (retired, kept): (Vec<_>, Vec<_>) = std::mem::take(&mut lock.guards).into_iter().partition(is_named);
    if retired.is_empty() {
        return Err(GuardError::NoSuchGuard(id.to_owned()));
    }
    let mut places = BTreeMap::<_, BTreeSet<_>>::new();
    for entry in &retired {
        let (path, name) = (entry.path(), name_of(entry));
        let is_there = files.get(path).is_some_and(|file| file.tests.iter().any(|test| test.name == name));
        let is_shared = kept.iter().any(|other| (other.path(), name_of(other)) == (path, name));
        match find(&files, entry) {
            Some((path, test)) => _ = places.entry(path).or_default().insert((test.name.clone(), test.row)),
            None if is_there && !is_shared && !entry.test.ends_with(']') => {
                places.entry(path).or_default().insert((name.to_owned(), None));
            }
            // It was deleted, or is a row that can no longer be told from a person's own.
            None => {}
        }
    }
    let mut changes = Vec::new();
    for (path, tests) in places {
        let before = files[path].text.clone();
        let after = syntax.without(path, &before, &Vec::from_iter(tests));
        let after = after.map_err(|why| GuardError::Unusable { path: path.into(), why })?;
        changes.push(Change { path: path.to_owned(), before: Some(before), after });
    }
    lock.guards = kept;
    lock.retired.extend(retired.iter().map(|entry| Retirement::of(entry, who, why)));
    changes.push(lock.change(project)?);
    files::apply(project, &changes)?;
    Ok(retired)
}

/// Why a guard must not be written again: it was retired, or all of its package was.
pub(crate) fn objection(lock: &Lock, syntax: &dyn Guards, guard: &Guard) -> Option<String> {
    let id = &guard.evidence.id;
    let mut retired = lock.retired.iter().filter(|retirement| retirement.evidence == *id).peekable();
    retired.peek()?;
    let is_whole = lock.guards.iter().all(|entry| entry.evidence != *id);
    let path = syntax.path(guard.evidence.target.module());
    let prints =
        syntax.draft(None, &[*guard], false).map(|draft| syntax.fingerprints(&path, &draft.text)).unwrap_or_default();
    let Retirement { who, why, .. } =
        retired.find(|it| is_whole || prints.iter().any(|print| print.whole == it.fingerprint))?;
    Some(format!("{who} retired its guard: {why}"))
}
