//! Evidence laid over today's source: covered lines, mutants and findings, file by file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ecg_evidence::{Evidence, Fate, Lines, Location, Mutant, Verdict};
use ecg_lang::Project;

use crate::inject::source_paths;

pub struct Marked<'e> {
    pub path: String,
    pub text: String,
    /// A line in neither was not measured.
    pub covered: BTreeSet<u32>,
    pub missed: BTreeSet<u32>,
    /// By id, each with the package that killed it, or one that lists it as a survivor.
    pub mutants: BTreeMap<&'e str, (&'e Mutant, Fate, &'e Evidence)>,
    /// Open bugs and changes, each with its line.
    pub findings: Vec<(u32, &'e Evidence)>,
    pub pins: Vec<&'e Evidence>,
    /// Packages about a text that the file may no longer have. They leave no mark.
    pub stale: Vec<&'e Evidence>,
}

impl Marked<'_> {
    pub fn killed(&self) -> usize {
        self.mutants.values().filter(|(_, fate, _)| *fate == Fate::Killed).count()
    }

    pub fn has_evidence(&self) -> bool {
        !(self.pins.is_empty() && self.findings.is_empty() && self.stale.is_empty())
    }
}

/// The project's source files, or only the one at `wanted`. A path in evidence never leads to any other file.
pub fn mark<'e>(project: &dyn Project, evidence: &'e [Evidence], wanted: Option<&str>) -> Vec<Marked<'e>> {
    let mut about = HashMap::<&str, Vec<&Evidence>>::new();
    for package in evidence {
        paths(package).into_iter().for_each(|path| about.entry(path).or_default().push(package));
    }
    let file = |path: String| {
        let (text, packages) = (project.source(&path)?, about.get(path.as_str()).cloned().unwrap_or_default());
        Some(lay(project, path, text, packages))
    };
    source_paths(project).into_iter().filter(|path| wanted.is_none_or(|it| it == path)).filter_map(file).collect()
}

fn site(package: &Evidence) -> Option<&Location> {
    let of_bug = package.bug().and_then(|it| it.site.as_ref()).map(|it| &it.location);
    of_bug.or(package.change().and_then(|it| it.site.as_ref()))
}

fn paths(package: &Evidence) -> BTreeSet<&str> {
    match package.pins() {
        Some(pins) if matches!(package.verdict, Verdict::Confirmed | Verdict::Pending) => {
            let mutated = pins.killed.iter().chain(&pins.survivors).map(|it| it.location.path.as_str());
            mutated.chain(pins.lines.iter().map(|it| it.path.as_str())).collect()
        }
        _ if package.is_open_bug() || package.is_open_change() => site(package).iter().map(|it| &*it.path).collect(),
        _ => BTreeSet::new(),
    }
}

fn lay<'e>(project: &dyn Project, path: String, text: String, packages: Vec<&'e Evidence>) -> Marked<'e> {
    let digest = Lines::digest_of(&text);
    let lines_of = |package: &'e Evidence| package.pins()?.lines.iter().find(|it| it.path == path);
    // A world's digest changes with any file, but its pins say what this file held in it.
    let same = packages.iter().filter(|it| lines_of(it).is_some_and(|lines| lines.digest == digest));
    let worlds: BTreeSet<&str> = same.map(|it| it.world.digest.as_str()).collect();
    let is_fresh = |it: &&'e Evidence| match lines_of(it) {
        Some(lines) => lines.digest == digest,
        None => worlds.contains(&*it.world.digest) || project.world(it.target.module()).digest == it.world.digest,
    };
    let (fresh, stale): (Vec<_>, Vec<_>) = packages.iter().copied().partition(is_fresh);

    let measured = || fresh.iter().copied().filter_map(lines_of);
    let covered: BTreeSet<u32> = measured().flat_map(|it| it.covered.iter().copied()).collect();
    let missed = measured().map(|it| it.missed.clone()).reduce(|all, more| &all & &more).unwrap_or_default();
    let mut mutants = BTreeMap::new();
    let pins = || fresh.iter().filter_map(|package| Some((*package, package.pins()?)));
    for (package, pins) in pins() {
        for mutant in pins.survivors.iter().filter(|it| it.location.path == path) {
            let fate = pins.fates.get(&mutant.id).copied().unwrap_or(Fate::Survived);
            mutants.entry(mutant.id.as_str()).or_insert((mutant, fate, package));
        }
        let killed = pins.killed.iter().filter(|it| it.location.path == path);
        mutants.extend(killed.map(|it| (it.id.as_str(), (it, Fate::Killed, package))));
    }
    let findings = fresh.iter().filter_map(|it| Some((site(it)?.line, *it))).collect();
    let pins = pins().map(|(package, _)| package).collect();
    Marked { missed: &missed - &covered, path, text, covered, mutants, findings, pins, stale }
}
