//! Whether the guards still pass, and still kill what they killed.

mod arena;
mod code;
mod crew;
mod pairing;
mod report;
mod standing;

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Mutant, Symbol};
use ecg_lang::{LangError, Language};
use ecg_sandbox::Sandbox;

use crate::{Entry, GuardError, Lock, Policy, Retirement};
pub(crate) use arena::Arena;
pub(crate) use code::Sources;
use pairing::{Found, Pairing};
pub use report::{Check, Checked, Lapsed, Score, Status};
use standing::Standing;

/// Fewer mutants than this could all be made harmless by one edit of the source.
const TELLING: usize = 4;

pub struct Request<'a> {
    pub lock: &'a Lock,
    /// The lock of another revision. Its guards are asked for too, unless `lock` retires them.
    pub base: Option<&'a Lock>,
    pub policy: &'a Policy,
    /// Whether a mutant in a module counts towards no score.
    pub is_excluded: &'a dyn Fn(&str, &Mutant) -> bool,
    pub jobs: usize,
}

impl Request<'_> {
    fn wanted(&self) -> (Vec<Entry>, Vec<Retirement>) {
        let Some(base) = self.base else { return (self.lock.guards.clone(), self.lock.retired.clone()) };
        let retired: Vec<_> = self.lock.retired.iter().filter(|it| !base.retired.contains(it)).cloned().collect();
        let known: BTreeSet<_> = base.guards.iter().map(Entry::key).collect();
        let kept = base.guards.iter().filter(|entry| !retired.iter().any(|it| it.covers(entry)));
        let added = self.lock.guards.iter().filter(|entry| !known.contains(&entry.key()));
        (kept.chain(added).cloned().collect(), retired)
    }
}

pub fn check(language: &dyn Language, sandbox: &Sandbox, request: &Request) -> Result<Check, GuardError> {
    let (entries, retired) = request.wanted();
    let mut check = Check { retired, ..Check::default() };
    let sources = Sources::of(language.project(), entries.iter().map(|entry| entry.target).chain(["".into()]));
    let mut arena = open(language, sandbox, &sources, &entries)?;
    arena.jobs = request.jobs;
    let Pairing { found, heirs } = pairing::pair(&arena, &entries);
    let guards: BTreeSet<_> = found.iter().flat_map(Found::tests).chain(&heirs).copied().collect();
    let guards = Vec::from_iter(guards);
    let served = entries.iter().zip(&found).filter(|(entry, _)| is_service(language, entry.target));
    let served: BTreeSet<_> = served.flat_map(|(_, found)| found.tests()).collect();
    let (apart, together): (Vec<usize>, Vec<usize>) = guards.iter().partition(|test| served.contains(test));
    arena.run_apart(&apart)?;
    arena.run(&together)?;
    arena.confirm_failures()?;

    let mut standings: Vec<_> = entries.iter().zip(found).map(|(it, found)| Standing::new(&arena, it, found)).collect();
    attack(&mut arena, &mut standings, &heirs, &guards)?;
    // A hook can numb the guards of a whole file, and a fixture that fakes one target only the guards of that.
    let groups = |entry: &Entry| [entry.path().to_owned(), entry.target.as_str().to_owned()];
    let mut tallies = BTreeMap::<String, (usize, usize)>::new();
    for standing in &standings {
        for group in groups(standing.entry) {
            let tally = tallies.entry(group).or_default();
            *tally = (tally.0 + standing.live.len(), tally.1 + standing.escapes.len());
        }
    }
    let mut killed = BTreeSet::new();
    for standing in &standings {
        let Entry { test, evidence, target, owner, kills, .. } = standing.entry.clone();
        let own = groups(standing.entry).map(|group| tallies[&group]);
        let is_numb = own.iter().any(|(live, escaped)| *live >= TELLING && escaped == live);
        let (status, cause) = standing.verdict(&arena, is_numb);
        for mutant in kills {
            let cause = match (standing.live.contains(&mutant.as_str()), standing.escapes.contains(&mutant.as_str())) {
                (false, _) => "its code is gone",
                (_, true) if status == Status::Holds => "the code around it changed, and no guard can tell it now",
                _ => {
                    killed.extend((status == Status::Holds).then_some(mutant));
                    continue;
                }
            };
            check.lapsed.push(Lapsed { mutant, test: test.clone(), target, cause: cause.to_owned() });
        }
        let escapes = standing.escapes.iter().filter(|_| status != Status::Holds);
        let escapes = escapes.map(|id| arena.code.mutants[*id].clone()).collect();
        let critical = sources.path(target).is_some_and(|path| request.policy.is_critical(path));
        let location = standing.location(&arena);
        check.results.push(Checked { test, evidence, target, owner, critical, location, status, cause, escapes });
    }
    let mut listed = BTreeSet::new();
    check.lapsed.retain(|it| listed.insert(it.mutant.clone()));
    // A guard that fails kills nothing, so a score would only repeat the bad news.
    if check.results.iter().all(|it| !matches!(it.status, Status::Fails | Status::NotMeasured)) {
        check.scores = scores(&mut arena, &sources, request, &guards, &killed)?;
    }
    check.mutants_run = arena.mutants_run;
    Ok(check)
}

/// Its guards start it in a process of its own, where no probe is seen and no mutant acts.
pub(crate) fn is_service(language: &dyn Language, target: Symbol) -> bool {
    language.services(target.module()).is_some()
}

/// Collects as the project's settings say. Files that the very same settings left out at promotion are named too.
fn open<'a>(
    language: &'a dyn Language,
    sandbox: &'a Sandbox,
    sources: &Sources,
    entries: &[Entry],
) -> Result<Arena<'a>, LangError> {
    let arena = Arena::open(language, sandbox, sources, Vec::new(), &[])?;
    let collected: BTreeSet<_> = arena.tests().iter().map(|test| test.location.path.as_str()).collect();
    let was_left_out = |entry: &&Entry| {
        !collected.contains(entry.path())
            && arena.broken().iter().all(|(id, _)| id != entry.path())
            && arena.prints_in(entry.path()).first().is_some_and(|it| arena.setting(Some(it)) == entry.seal.setting)
    };
    let left_out: BTreeSet<_> = entries.iter().filter(was_left_out).map(Entry::path).collect();
    if left_out.is_empty() {
        return Ok(arena);
    }
    let is_there = |path: &&&str| language.project().source(path).is_some();
    let paths = collected.union(&left_out).filter(is_there).map(|path| (*path).to_owned()).collect();
    drop(arena);
    Arena::open(language, sandbox, sources, paths, &[])
}

/// Each guard meets the mutants that it killed, and all guards meet those that it misses.
fn attack(arena: &mut Arena, standings: &mut [Standing], heirs: &[usize], guards: &[usize]) -> Result<(), LangError> {
    let mut own = Vec::new();
    for (at, standing) in standings.iter().enumerate().filter(|(_, it)| it.needs_mutants(arena)) {
        let mut tests = standing.found.tests().to_vec();
        if !standing.found.is_intact() {
            tests.extend(heirs.iter().filter(|heir| !standing.found.tests().contains(heir)));
        }
        own.extend(standing.live.iter().map(|id| (at, *id, tests.clone())));
    }
    let attacks: Vec<_> = own.iter().map(|(_, id, tests)| (*id, tests.as_slice())).collect();
    for ((at, id, _), killers) in own.iter().zip(arena.killers(&attacks, 1)?) {
        standings[*at].missed.extend(killers.is_empty().then_some(*id));
        standings[*at].killers.extend(killers);
    }
    let missed: BTreeSet<&str> = standings.iter().flat_map(|it| &it.missed).copied().collect();
    let escapes = survivors(arena, missed, guards)?;
    standings
        .iter_mut()
        .for_each(|it| it.escapes = it.missed.iter().copied().filter(|id| escapes.contains(id)).collect());
    Ok(())
}

fn survivors<'a>(arena: &mut Arena, ids: BTreeSet<&'a str>, guards: &[usize]) -> Result<BTreeSet<&'a str>, LangError> {
    let killers = arena.killers(&ids.iter().map(|id| (*id, guards)).collect::<Vec<_>>(), 1)?;
    Ok(ids.into_iter().zip(killers).filter(|(_, killers)| killers.is_empty()).map(|(id, _)| id).collect())
}

fn scores(
    arena: &mut Arena,
    sources: &Sources,
    request: &Request,
    guards: &[usize],
    killed: &BTreeSet<String>,
) -> Result<Vec<Score>, LangError> {
    let mut scores = Vec::new();
    for (path, file) in sources.all() {
        let Some(least) = request.policy.least_score(path) else { continue };
        let counts = |it: &&Mutant| it.location.path == path && !(request.is_excluded)(&file.module, it);
        let mutants: Vec<_> = arena.code.mutants.values().filter(counts).cloned().collect();
        let open = mutants.iter().map(|it| it.id.as_str()).filter(|id| !killed.contains(*id)).collect();
        let left = survivors(arena, open, guards)?;
        let mut survivors: Vec<_> = mutants.iter().filter(|it| left.contains(it.id.as_str())).cloned().collect();
        survivors.sort_by_key(|it| it.location.line);
        let (total, path) = (mutants.len(), path.to_owned());
        scores.extend((total > 0).then(|| Score { path, killed: total - survivors.len(), total, least, survivors }));
    }
    Ok(scores)
}
