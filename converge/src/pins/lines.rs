//! The lines that pins run, worked out from the probes that they reach.
//!
//! Probes stand only where code branches. One that was not reached shows that its statements did not run. One that
//! was shows it for those up to the first place where the case may have left.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Lines, Pins, Probe};
use ecg_lang::ProbeMap;

use super::pool::{Candidate, Pool, Vetted};

impl Pool<'_> {
    /// `targets` must list what they killed.
    pub fn add_lines(&self, targets: &mut [Pins], chosen: &[&Candidate]) {
        let (project, on_import) = (self.module.lab.language.project(), &self.module.loaded.probes);
        let paths: BTreeSet<&String> = self.module.functions.iter().map(|it| &it.location.path).collect();
        let reached: BTreeSet<Probe> = chosen.iter().flat_map(|it| &it.probes).chain(on_import).copied().collect();
        for path in paths.into_iter().filter(|_| !chosen.is_empty()) {
            let Some(text) = project.source(path) else { continue };
            let file = File::new(project.probes(&self.module.selection.module, path));
            let shared = Lines {
                path: path.clone(),
                digest: Lines::digest_of(&text),
                covered: file.covered(&|probe| on_import.contains(&probe), &[]),
                missed: file.missed(&reached),
            };
            for (target, pins) in targets.iter_mut().enumerate().filter(|(_, pins)| !pins.cases.is_empty()) {
                let mut lines = shared.clone();
                for case in chosen.iter().filter(|it| it.target == target) {
                    let Vetted::Steady(seen, _) = &case.vetted else { continue };
                    let frames = seen.failure().into_iter().flat_map(|it| &it.frames).map(|it| &it.location);
                    let raised: Vec<u32> = frames.filter(|it| it.path == *path).map(|it| it.line).collect();
                    lines.covered.extend(file.covered(&|probe| case.reaches(probe), &raised));
                }
                let killed = pins.killed.iter().filter(|it| it.location.path == *path && !it.on_import);
                let is_entered = |line: &u32| file.leading.contains_key(line) && !shared.missed.contains(line);
                lines.covered.extend(killed.map(|it| it.location.line).filter(is_entered));
                pins.lines.push(lines);
            }
        }
    }
}

#[derive(Default)]
struct File {
    /// By line: the probes that lead to its statements, and those that stand on it.
    leading: BTreeMap<u32, Vec<Probe>>,
    standing: BTreeMap<u32, Vec<Probe>>,
    /// By probe: the lines that it leads to.
    blocks: BTreeMap<Probe, BTreeSet<u32>>,
}

impl File {
    fn new(map: ProbeMap) -> Self {
        let mut file = Self::default();
        for (line, probe) in map.leading {
            file.leading.entry(line).or_default().push(probe);
            file.blocks.entry(probe).or_default().insert(line);
        }
        map.all.into_iter().for_each(|(line, probe)| file.standing.entry(line).or_default().push(probe));
        file
    }

    fn missed(&self, reached: &BTreeSet<Probe>) -> BTreeSet<u32> {
        let missed = self.leading.iter().filter(|(_, probes)| !probes.iter().any(|it| reached.contains(it)));
        missed.map(|(line, _)| *line).collect()
    }

    /// By one case, whose error passed through the lines `raised`.
    fn covered(&self, reaches: &dyn Fn(Probe) -> bool, raised: &[u32]) -> BTreeSet<u32> {
        let mut covered = BTreeSet::new();
        for (probe, lines) in self.blocks.iter().filter(|(probe, _)| reaches(**probe)) {
            let lines = Vec::from_iter(lines.iter().copied());
            let is_inner = |other: &Probe| other != probe && reaches(*other);
            let may_leave = |from: u32, to: u32| {
                raised.iter().any(|line| (from..to).contains(line))
                    || self.leading.range(from..to).flat_map(|(_, probes)| probes).any(is_inner)
            };
            let is_seen =
                |line: &u32| raised.contains(line) || self.standing.get(line).is_some_and(|it| it.iter().any(is_inner));
            let seen = lines.iter().rposition(is_seen).unwrap_or(0);
            let after = lines[seen..].windows(2).take_while(|pair| !may_leave(pair[0], pair[1])).count();
            covered.extend(&lines[..=seen + after]);
        }
        covered
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_after_a_place_where_the_case_may_have_left_is_not_claimed() {
        // Lines 1, 2, 4 and 5 are a function's body, and 3 is the body of the loop on line 2.
        let leading = vec![(1, 1), (2, 1), (3, 2), (4, 1), (5, 1)];
        let file = File::new(ProbeMap { all: vec![(1, 1), (2, 2)], leading });
        assert_eq!(file.covered(&|probe| probe == 1, &[]), [1, 2, 4, 5].into());
        assert_eq!(file.covered(&|probe| probe == 1, &[1]), [1].into());
        assert_eq!(file.covered(&|_| true, &[]), [1, 2, 3].into());
        assert_eq!(file.covered(&|_| true, &[4]), [1, 2, 3, 4].into());
        assert_eq!(file.missed(&[1].into()), [3].into());
    }
}
