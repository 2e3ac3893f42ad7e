//! Finding each guard of the lock among the tests, whatever they are called now.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ecg_lang::Fingerprint;

use super::Arena;
use crate::Entry;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Found {
    /// The very test, perhaps renamed, moved or reformatted.
    Same(usize),
    /// Tests that between them make all of its claims.
    Kept(Vec<usize>),
    /// Only its id is left.
    Edited(usize),
    /// It is in its file, on this line, but the runner does not collect it.
    Uncollected(u32),
    Missing,
}

pub struct Pairing {
    /// One for each entry.
    pub found: Vec<Found>,
    /// The tests among the guards that are new or edited. Only they can stand in for a guard that lost a claim.
    pub heirs: Vec<usize>,
}

impl Found {
    pub fn tests(&self) -> &[usize] {
        match self {
            Self::Same(test) | Self::Edited(test) => std::slice::from_ref(test),
            Self::Kept(tests) => tests,
            Self::Uncollected(_) | Self::Missing => &[],
        }
    }

    pub fn is_intact(&self) -> bool {
        matches!(self, Self::Same(_) | Self::Kept(_))
    }
}

pub fn pair(arena: &Arena, entries: &[Entry]) -> Pairing {
    let by_id: BTreeMap<&str, usize> = arena.tests().iter().map(|test| test.id.as_str()).zip(0..).collect();
    let named = |entry: &Entry| by_id.get(entry.test.as_str()).copied();
    let in_place = |entry: &Entry| {
        let same = named(entry).filter(|test| arena.print(*test).is_some_and(|it| it.whole == entry.fingerprint));
        same.map_or(Found::Missing, Found::Same)
    };
    let mut found: Vec<_> = entries.iter().map(in_place).collect();

    let folders: BTreeSet<_> = entries.iter().filter_map(|entry| Path::new(entry.path()).parent()).collect();
    let is_near = |test: usize| folders.iter().any(|it| Path::new(&arena.tests()[test].location.path).starts_with(it));
    let taken: BTreeSet<_> = found.iter().flat_map(Found::tests).copied().collect();
    let is_complete = !found.contains(&Found::Missing);
    let free = (0..arena.tests().len()).filter(|test| !taken.contains(test) && (is_near(*test) || !is_complete));
    let mut free: Vec<(usize, Option<Fingerprint>)> = free.map(|test| (test, arena.print(test))).collect();
    free.sort_by_key(|(test, _)| !is_near(*test));

    for (entry, found) in entries.iter().zip(&mut found).filter(|(_, found)| **found == Found::Missing) {
        let same = free.iter().position(|(_, it)| it.as_ref().is_some_and(|it| it.whole == entry.fingerprint));
        if let Some(at) = same {
            *found = Found::Same(free.remove(at).0);
        }
    }
    for (entry, found) in entries.iter().zip(&mut found).filter(|(_, found)| **found == Found::Missing) {
        *found = match (upholders(entry, &free, named(entry)), uncollected(arena, entry), named(entry)) {
            (Some(tests), _, _) => Found::Kept(tests),
            (_, Some(line), _) => Found::Uncollected(line),
            (_, _, Some(test)) if free.iter().any(|(it, _)| *it == test) => Found::Edited(test),
            _ => Found::Missing,
        };
    }
    Pairing { found, heirs: free.into_iter().map(|(test, _)| test).filter(|test| is_near(*test)).collect() }
}

/// One test if one will do, and its namesake before any other.
fn upholders(entry: &Entry, free: &[(usize, Option<Fingerprint>)], namesake: Option<usize>) -> Option<Vec<usize>> {
    let mut free: Vec<_> = free.iter().filter_map(|(test, print)| Some((*test, print.as_ref()?))).collect();
    let count = |print: &Fingerprint| entry.claims.iter().filter(|claim| print.upholds(claim)).count();
    free.sort_by_cached_key(|(test, print)| (std::cmp::Reverse(count(print)), Some(*test) != namesake));
    let upholder = |claim: &String| Some(free.iter().find(|(_, print)| print.upholds(claim))?.0);
    let tests: BTreeSet<_> = entry.claims.iter().map(upholder).collect::<Option<_>>()?;
    (!tests.is_empty()).then(|| tests.into_iter().collect())
}

fn uncollected(arena: &Arena, entry: &Entry) -> Option<u32> {
    let upholds = |print: &Fingerprint| !entry.claims.is_empty() && entry.claims.iter().all(|it| print.upholds(it));
    let is_collected = |print: &Fingerprint| {
        let is_there = |at: &ecg_evidence::Location| at.path == entry.path() && print.lines.contains(&at.line);
        arena.tests().iter().any(|test| is_there(&test.location) && test.row == print.row)
    };
    let prints = arena.prints_in(entry.path());
    let print = prints.iter().find(|it| (it.whole == entry.fingerprint || upholds(it)) && !is_collected(it))?;
    Some(*print.lines.start())
}
