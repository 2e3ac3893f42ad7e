//! Proposed code that a person accepted goes into the project as it was read.

use std::path::Path;

use ecg_evidence::{Evidence, ProposedFile};
use ecg_lang::{LangError, Language, TestEnd};
use ecg_sandbox::Sandbox;

use crate::check::{Arena, Sources};
use crate::files::{self, Change};
use crate::{Entry, Policy};

/// Nothing if the project has the file: it may have been edited since.
pub(crate) fn change(project: &Path, file: &ProposedFile) -> Option<Change> {
    let is_absent = matches!(files::read(project, &file.path), Ok(None));
    is_absent.then(|| Change { path: file.path.clone(), before: None, after: file.text.clone() })
}

/// Runs a file of tests, and makes the lock's entry for each. The inner error says why it is no guard.
pub(crate) fn entries(
    language: &dyn Language,
    sandbox: &Sandbox,
    policy: &Policy,
    overlay: &[(String, String)],
    (evidence, file): (&Evidence, &ProposedFile),
) -> Result<Result<Vec<Entry>, String>, LangError> {
    let sources = Sources::of(language.project(), [evidence.target].into_iter());
    let mut arena = Arena::open(language, sandbox, &sources, vec![file.path.clone()], overlay)?;
    let tests = Vec::from_iter(0..arena.tests().len());
    if let Some((_, reason)) = arena.broken().first() {
        return Ok(Err(format!("it cannot be collected: {reason}")));
    }
    arena.run(&tests)?;
    if tests.is_empty() || arena.runs.values().any(|run| run.end != TestEnd::Passed) {
        return Ok(Err("its tests do not all pass under the project's runner".to_owned()));
    }
    let killed = evidence.pins().into_iter().flat_map(|pins| &pins.killed).map(|it| it.id.as_str());
    let attacks: Vec<_> = killed.filter(|id| arena.code.mutants.contains_key(*id)).map(|id| (id, &tests[..])).collect();
    let killers = arena.killers(&attacks, tests.len())?;
    let entry = |&test: &usize| {
        let Some(print) = arena.print(test) else {
            return Err(format!("`guard check` could not tell whether {} was edited", arena.tests()[test].id));
        };
        let mut entry = Entry::new(&arena.tests()[test].id, evidence);
        entry.owner = sources.path(entry.target).and_then(|path| policy.owner(path)).or(policy.owner(&file.path));
        entry.seal = arena.seal(entry.target, &[test]);
        (entry.fingerprint, entry.claims) = (print.whole, print.claims);
        let own = attacks.iter().zip(&killers).filter(|(_, killers)| killers.contains(&test));
        entry.kills = own.map(|((id, _), _)| (*id).to_owned()).collect();
        Ok(entry)
    };
    Ok(tests.iter().map(entry).collect())
}
