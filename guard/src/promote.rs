//! Choosing the guards to write, and reporting what became of each package.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ecg_evidence::{Aspect, Effect, Evidence, Observation, Outcome, Symbol};
use ecg_lang::{Claim, Guard, Language};
use ecg_sandbox::Sandbox;
use serde::Serialize;

use crate::files::{self, Change};
use crate::trial::{Candidates, Trial};
use crate::{GuardError, Lock, Policy, locking, proposed, record};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Leave out the expected-failure marks, so that the guard of a bug or an open change fails.
    pub failing: bool,
    /// Write a patch here, and leave the project as it is.
    pub patch: Option<PathBuf>,
    /// The most runners at a time. There is always one.
    pub jobs: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Promotion {
    /// Those that were written or are in the patch.
    pub files: Vec<WrittenFile>,
    /// Ids of packages that gained a guard.
    pub promoted: Vec<String>,
    /// Ids of packages that had been promoted before and gained nothing.
    pub already: Vec<String>,
    /// A package may be both promoted and here, if only some of its cases were left out.
    pub skipped: Vec<Skipped>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct WrittenFile {
    /// Relative to the project.
    pub path: String,
    /// Tests added, counting each row of a table. None for a file that only supports them.
    pub tests: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Skipped {
    pub id: String,
    pub target: Symbol,
    pub reason: String,
}

impl Skipped {
    pub(crate) fn new(evidence: &Evidence, reason: impl Into<String>) -> Self {
        Self { id: evidence.id.clone(), target: evidence.target, reason: reason.into() }
    }
}

/// Writes guards for the evidence that survives, once they have run under the project's own runner.
pub fn promote(
    project: &Path,
    language: &dyn Language,
    sandbox: &Sandbox,
    evidence: &[Evidence],
    options: &Options,
) -> Result<Promotion, GuardError> {
    promote_under(&Policy::default(), project, language, sandbox, evidence, options)
}

/// Likewise, with the policy that names the guards' owners in the lock. The snapshot must hold any proposed code.
pub fn promote_under(
    policy: &Policy,
    project: &Path,
    language: &dyn Language,
    sandbox: &Sandbox,
    evidence: &[Evidence],
    options: &Options,
) -> Result<Promotion, GuardError> {
    let syntax = language.guards();
    let lock = Lock::read(project)?;
    let mut unlisted = Vec::new();
    let mut skipped = Vec::new();
    let mut already = BTreeSet::new();
    let mut candidates = Vec::new();
    let mut tests = Vec::new();
    for (path, packages) in by_file(language, evidence) {
        let existing = files::read(project, &path);
        let (mut guards, mut earlier) = (Vec::new(), Vec::new());
        for package in packages {
            if let Some(reason) = objection(package) {
                skipped.push(Skipped::new(package, reason));
                continue;
            }
            if let Some(file) = package.proposed_test() {
                if lock.retired.iter().any(|it| it.evidence == package.id)
                    && lock.guards.iter().all(|it| it.evidence != package.id)
                {
                    skipped.push(Skipped::new(package, "its guard was retired"));
                } else if let Some(change) =
                    proposed::change(project, file).filter(|_| lock.guards.iter().all(|it| it.evidence != package.id))
                {
                    tests.push((package, file, change));
                } else {
                    already.insert(&package.id);
                }
            }
            for guard in Guard::all(package) {
                if let Some(reason) = crate::retire::objection(&lock, syntax, &guard) {
                    skipped.push(Skipped::new(package, reason));
                    continue;
                }
                match (&existing, unfitness(&guard)) {
                    (Err(error), _) => skipped.push(Skipped::new(package, format!("cannot read {path}: {error}"))),
                    (Ok(Some(text)), _) if syntax.was_written(text, &guard) => earlier.push(guard),
                    (_, Some(harm)) => skipped.push(Skipped::new(package, harm)),
                    _ => guards.push(guard),
                }
            }
        }
        already.extend(earlier.iter().map(|guard| &guard.evidence.id));
        if let Ok(Some(text)) = &existing {
            unlisted.extend(locking::unlisted(syntax, &lock, &path, text, earlier));
        }
        candidates.extend(existing.map(|existing| Candidates { path, existing, guards }));
    }

    let read = |path: &str| files::read(project, path).ok().flatten();
    let paths = candidates.iter().filter(|it| !it.guards.is_empty()).map(|it| it.path.as_str());
    let paths = paths.chain(tests.iter().map(|(_, file, _)| file.path.as_str()));
    let wanted: Vec<Guard> = candidates.iter().flat_map(|file| file.guards.iter().copied()).collect();
    let support = [syntax.support(&Vec::from_iter(paths), &read), syntax.companions(&wanted, &read)].concat();
    let mut changes: Vec<_> = (support.iter())
        .map(|(path, text)| Change { path: path.clone(), before: read(path), after: text.clone() })
        .collect();
    let Options { failing, jobs, .. } = *options;
    let trial = Trial { language, sandbox, support: &support, failing, jobs, skipped: &mut skipped };
    let proven = trial.run(candidates)?;
    let (mut vetted, mut entries) = (Vec::new(), Vec::new());
    for (package, file, change) in tests {
        match proposed::entries(language, sandbox, policy, &support, (package, file))? {
            Ok(own) => {
                vetted.push((&package.id, own.len(), change));
                entries.extend(own);
            }
            Err(reason) => skipped.push(Skipped::new(package, reason)),
        }
    }
    if proven.is_empty() && vetted.is_empty() {
        changes.clear();
    }
    for rules in proven.iter().flat_map(|(file, _)| &file.guards).filter_map(|it| it.evidence.proposed_file()) {
        if changes.iter().all(|it| it.path != rules.path) {
            changes.extend(proposed::change(project, rules));
        }
    }
    let mut written: Vec<_> =
        changes.iter().map(|change| WrittenFile { path: change.path.clone(), tests: 0 }).collect();
    let mut promoted = BTreeSet::new();
    for (id, tests, change) in vetted {
        promoted.insert(id);
        written.push(WrittenFile { path: change.path.clone(), tests });
        changes.push(change);
    }
    for (file, draft) in proven {
        // What was added has moved the file's earlier tests.
        let prints = if unlisted.iter().any(|it| it.path == file.path) {
            syntax.fingerprints(&file.path, &draft.text)
        } else {
            Vec::new()
        };
        for it in unlisted.iter_mut().filter(|it| it.path == file.path) {
            it.print = prints.iter().find(|print| print.whole == it.print.whole).unwrap_or(&it.print).clone();
        }
        unlisted.extend(locking::written(syntax, &file.path, &file.guards, &draft));
        promoted.extend(file.guards.iter().map(|guard| &guard.evidence.id));
        written.push(WrittenFile { path: file.path.clone(), tests: file.guards.len() });
        changes.push(Change { path: file.path, before: file.existing, after: draft.text });
    }
    let overlay: Vec<_> = changes.iter().map(|change| (change.path.clone(), change.after.clone())).collect();
    entries.extend(record(language, sandbox, policy, &overlay, &unlisted, jobs)?);
    changes.extend(locking::changes(project, lock, entries)?);
    match &options.patch {
        Some(path) => files::write(path, &files::patch(project, &changes))?,
        None => files::apply(project, &changes)?,
    }
    skipped.sort();
    skipped.dedup();
    Ok(Promotion {
        files: written,
        already: already.difference(&promoted).copied().cloned().collect(),
        promoted: promoted.into_iter().cloned().collect(),
        skipped,
    })
}

/// In an order of their own, so that the order in which they were given changes no byte.
pub(crate) fn by_file<'a>(language: &dyn Language, evidence: &'a [Evidence]) -> BTreeMap<String, Vec<&'a Evidence>> {
    let mut sorted: Vec<_> = evidence.iter().collect();
    sorted.sort_by_key(|package| (package.target.as_str(), package.pins().is_none(), &package.id));
    sorted.dedup_by_key(|package| &package.id);
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for package in sorted {
        files.entry(language.guards().path(package.target.module())).or_default().push(package);
    }
    files
}

pub(crate) fn objection(package: &Evidence) -> Option<String> {
    if !package.proves_a_fix() && !package.survives() {
        return Some(format!(
            "its verdict is {}, and only confirmed or accepted evidence is promoted",
            package.verdict
        ));
    }
    if package.needs_acceptance() {
        return Some("its code was proposed, and no person has accepted it".to_owned());
    }
    if package.world.is_elsewhere() {
        return Some("it was merged in, and could not be replayed here".to_owned());
    }
    if package.imported && !package.is_accepted() {
        return Some("it was imported, and no person here has accepted its cases as they are now".to_owned());
    }
    let is_empty = package.pins().is_some_and(|pins| pins.cases.is_empty()) && package.proposed_test().is_none();
    is_empty.then(|| "it holds no case".to_owned())
}

pub(crate) fn unfitness(guard: &Guard) -> Option<String> {
    let on_import = guard.evidence.world.harm.as_ref();
    let on_import =
        on_import.map(|it| format!("importing its module {it}, which a guard must not do outside the sandbox"));
    on_import.or_else(|| guard.claim.observations().find_map(harm)).or_else(|| emptiness(guard))
}

/// Why a change has nothing that a test could hold on to.
fn emptiness(guard: &Guard) -> Option<String> {
    let Claim::Change(change, side) = guard.claim else { return None };
    let warns = |seen: &Observation| seen.effects.contains(&Effect::Warning);
    let is_unseen = change.aspect == Aspect::Effect && warns(&change.before) == warns(&change.after);
    let reason = match change.observation(side).end() {
        Outcome::Discarded => "its case cannot be built on the side that the guard would assert",
        _ if is_unseen && change.facts(side).is_empty() => "only a side effect differs, which a guard cannot assert",
        _ => return None,
    };
    Some(reason.to_owned())
}

/// Guards run outside the sandbox.
fn harm(observation: &Observation) -> Option<String> {
    if observation.effects.contains(&Effect::Race) {
        return Some(format!("a case {}, so its guard would be flaky", Effect::Race));
    }
    let mut hosts = observation.traffic.iter().flat_map(|it| &it.responses).flat_map(|it| &it.blocked);
    if let Some(host) = hosts.next() {
        return Some(format!("a case tries to reach {host}, which a guard must not do outside the sandbox"));
    }
    let harm = match (observation.blocked(), observation.end()) {
        (Some(effect), _) => effect.to_string(),
        (_, Outcome::Died(how)) => format!("ends its process ({how})"),
        (_, Outcome::Raised(failure)) if failure.category == ecg_evidence::Category::Memory => {
            "runs out of memory".to_owned()
        }
        _ => return None,
    };
    Some(format!("a case {harm}, which a guard must not do outside the sandbox"))
}
