//! Measuring anew the kills of guards whose test or code has changed.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::Kind;
use ecg_lang::{Language, TestEnd};
use ecg_sandbox::Sandbox;

use crate::check::{Arena, Sources, is_service};
use crate::{Entry, GuardError, Lock};

/// A guard that was edited, fails, or runs under other settings keeps its line, so that `check` still judges it.
/// `overlay` holds the files that are about to be written.
pub fn refresh(
    language: &dyn Language,
    sandbox: &Sandbox,
    overlay: &[(String, String)],
    lock: &mut Lock,
    jobs: usize,
) -> Result<(), GuardError> {
    let sources = Sources::of(language.project(), lock.guards.iter().map(|entry| entry.target));
    // Nothing that a service's guard reaches is measured, so only a new text can change its line.
    let may_change = |entry: &&Entry| entry.seal.setting.is_empty() || !is_service(language, entry.target);
    let idle: BTreeSet<_> = lock.guards.iter().filter(|it| !may_change(it)).map(|it| it.fingerprint.clone()).collect();
    let paths: BTreeSet<_> = lock.guards.iter().filter(may_change).map(|entry| entry.path().to_owned()).collect();
    let paths: Vec<_> = paths.into_iter().filter(|path| language.project().source(path).is_some()).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let mut arena = Arena::open(language, sandbox, &sources, paths, overlay)?;
    arena.jobs = jobs;
    let tests = (0..arena.tests().len()).filter_map(|at| Some((arena.print(at)?.whole, at)));
    let tests: BTreeMap<_, _> = tests.filter(|(print, _)| !idle.contains(print)).collect();
    arena.run(&Vec::from_iter(tests.values().copied().collect::<BTreeSet<_>>()))?;

    let (mut stale, mut settled) = (Vec::new(), BTreeSet::new());
    for entry in &mut lock.guards {
        let passes = |test: &usize| arena.runs.get(test).is_some_and(|run| run.end == TestEnd::Passed);
        let now = tests.get(&entry.fingerprint).copied().filter(passes).map(|it| (it, arena.seal(entry.target, &[it])));
        let is_rewritten = entry.seal.setting.is_empty();
        match now {
            Some((test, seal))
                if is_rewritten || seal.setting == entry.seal.setting && seal.reach != entry.seal.reach =>
            {
                entry.seal = seal;
                stale.push((entry, test));
            }
            _ => settled.extend(entry.kills.iter().cloned()),
        }
    }

    // Each first meets what it killed before. Then the rest of the mutants are shared out among the pins.
    let mut own = Vec::new();
    for (at, (entry, test)) in stale.iter_mut().enumerate() {
        let kills = std::mem::take(&mut entry.kills).into_iter().filter(|id| arena.code.mutants.contains_key(id));
        own.extend(kills.map(|id| (at, id, [*test])));
    }
    let attacks: Vec<_> = own.iter().map(|(_, id, test)| (id.as_str(), &test[..])).collect();
    for ((at, id, _), _) in own.iter().zip(arena.killers(&attacks, 1)?).filter(|(_, killers)| !killers.is_empty()) {
        stale[*at].0.kills.push(id.clone());
        settled.insert(id.clone());
    }
    stale.retain(|(entry, _)| entry.kind != Kind::Bug);
    stale.sort_by_key(|(entry, _)| entry.kills.len());
    let pins: Vec<_> = stale.iter().map(|(_, test)| *test).collect();
    let open = arena.code.mutants.values().filter(|it| !it.on_import && !settled.contains(&it.id));
    let open: Vec<_> = open.map(|it| it.id.clone()).collect();
    let attacks: Vec<_> = open.iter().map(|id| (id.as_str(), &pins[..])).collect();
    for (id, killers) in open.iter().zip(arena.killers(&attacks, 1)?) {
        if let Some((entry, _)) = stale.iter_mut().find(|(_, test)| killers.contains(test)) {
            entry.kills.push(id.clone());
        }
    }
    lock.guards.iter_mut().for_each(|entry| entry.kills.sort());
    Ok(())
}
