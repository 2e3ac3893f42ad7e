//! What differs in the source of two sides, and the probes that tell when a case gets there.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Location, Probe, Value};
use ecg_lang::{Definition, Outline, ProbeMap, Project, Statement};
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffOp, DiffTag};

use super::{NEW, OLD};

/// A definition that differs. Pairs hold the old side first.
pub struct Edit {
    pub module: String,
    pub name: String,
    pub is_function: bool,
    /// The first changed line of the new side.
    pub site: Option<Location>,
    pub patch: String,
    pub constants: Vec<Value>,
    /// The changed lines of the new side that lie in a function, with the probe that leads to each.
    pub lines: Vec<(u32, Probe)>,
    /// All those of the function, on the new side.
    pub probes: Vec<Probe>,
}

#[derive(Default)]
pub struct Edits {
    pub all: Vec<Edit>,
    /// For each side: the probes of changed functions, and of those that read a changed value. Each with the edits
    /// that it leads right to.
    pub probes: [FxHashMap<Probe, Vec<usize>>; 2],
    /// The modules that changed, and those that import them.
    pub affected: BTreeSet<String>,
}

struct File {
    module: String,
    text: String,
    outline: Outline,
}

struct Tree<'a> {
    project: &'a dyn Project,
    beside: &'a str,
    files: BTreeMap<String, File>,
    maps: BTreeMap<String, ProbeMap>,
}

type Placed<'a> = (&'a str, &'a Definition);

impl<'a> Tree<'a> {
    fn read(project: &'a dyn Project, beside: &'a str) -> Self {
        let file = |(path, module, outline): (String, String, Outline)| {
            let text = project.source(&path).unwrap_or_default();
            (path, File { module, text, outline })
        };
        Self { project, beside, files: project.outlines(beside).into_iter().map(file).collect(), maps: BTreeMap::new() }
    }

    fn definitions(&self) -> impl Iterator<Item = Placed<'_>> {
        self.files.iter().flat_map(|(path, file)| file.outline.definitions.iter().map(move |it| (path.as_str(), it)))
    }

    /// Those that the other side has nowhere, so that code which only moved is no edit.
    fn only(&self, other: &Self) -> Vec<(String, Definition)> {
        let theirs: BTreeSet<_> = other.definitions().map(|(path, it)| (path, &it.name, it.digest)).collect();
        let mine: BTreeSet<_> = self.definitions().map(|(path, it)| (path, &it.name)).collect();
        let left = theirs.iter().filter(|(path, name, _)| !mine.contains(&(*path, *name)));
        let moved: BTreeSet<_> = left.map(|(_, name, digest)| (*name, *digest)).collect();
        let is_own = |(path, it): &Placed| {
            !theirs.contains(&(*path, &it.name, it.digest)) && !moved.contains(&(&it.name, it.digest))
        };
        self.definitions().filter(is_own).map(|(path, it)| (path.to_owned(), it.clone())).collect()
    }

    fn map(&mut self, path: &str) -> &ProbeMap {
        self.maps.entry(path.to_owned()).or_insert_with(|| self.project.probes(self.beside, path))
    }

    /// The functions that use a name, or a value that is computed from it on import.
    fn readers(&self, name: &str) -> Vec<(String, Definition)> {
        let bare = |name: &str| name.rsplit('.').next().unwrap_or_default().to_owned();
        let mut names = BTreeSet::from([bare(name)]);
        let reads = |it: &Definition, names: &BTreeSet<String>| names.iter().any(|name| it.mentions.contains(name));
        for _ in 0..2 {
            let derived = self.definitions().filter(|(_, it)| !it.is_function && reads(it, &names));
            names.extend(derived.map(|(_, it)| bare(&it.name)).collect::<Vec<_>>());
        }
        let member = format!("{name}.");
        let functions = self.definitions().filter(|(_, it)| it.is_function);
        let readers = functions.filter(|(_, it)| reads(it, &names) || it.name.starts_with(&member));
        readers.map(|(path, it)| (path.to_owned(), it.clone())).collect()
    }
}

fn patch(trees: &[Tree; 2], pair: &[Option<(String, Definition)>; 2]) -> String {
    let [old, new] = [OLD, NEW].map(|side| {
        let Some((path, it)) = &pair[side] else { return (0, Vec::new()) };
        let lines = trees[side].files[path].text.lines().take(it.last_line as usize);
        (it.line as usize, lines.skip(it.line as usize - 1).collect::<Vec<_>>())
    });
    let name = |side: usize| pair[side].as_ref().or(pair[1 - side].as_ref()).map_or("", |it| it.0.as_str());
    let mut text = format!("--- a/{}\n+++ b/{}\n", name(OLD), name(NEW));
    for hunk in similar::group_diff_ops(similar::capture_diff_slices(Algorithm::Patience, &old.1, &new.1), 2) {
        let span = |start: usize, range: fn(&DiffOp) -> std::ops::Range<usize>| {
            let first = hunk.first().map_or(0, |it| range(it).start);
            format!("{},{}", start + first, hunk.last().map_or(0, |it| range(it).end) - first)
        };
        text += &format!("@@ -{} +{} @@\n", span(old.0, DiffOp::old_range), span(new.0, DiffOp::new_range));
        for change in hunk.iter().flat_map(|op| op.iter_changes(&old.1, &new.1)) {
            text += &format!("{}{}\n", change.tag(), change.value());
        }
    }
    text
}

/// The statements of each side that the other lacks.
fn changed(pair: &[Option<(String, Definition)>; 2]) -> [Vec<&Statement>; 2] {
    let all = pair.each_ref().map(|it| it.as_ref().map_or(&[][..], |(_, it)| &it.statements));
    let [old, new] = all.map(|all| all.iter().map(|it| it.digest).collect::<Vec<_>>());
    let mut changed = [Vec::new(), Vec::new()];
    for op in similar::capture_diff_slices(Algorithm::Myers, &old, &new).iter().filter(|op| op.tag() != DiffTag::Equal)
    {
        changed[OLD].extend(&all[OLD][op.old_range()]);
        changed[NEW].extend(&all[NEW][op.new_range()]);
    }
    // Only the nesting differs.
    if changed.iter().all(Vec::is_empty) { all.map(|all| all.iter().take(1).collect()) } else { changed }
}

impl Edits {
    /// Of the code that counts as the project for `module`.
    pub fn between(projects: [&dyn Project; 2], module: &str) -> Self {
        let mut trees = projects.map(|project| Tree::read(project, module));
        let (mut olds, news) = (trees[OLD].only(&trees[NEW]), trees[NEW].only(&trees[OLD]));
        let mut pairs: Vec<_> = news.into_iter().map(|new| [None, Some(new)]).collect();
        for same_file in [true, false] {
            for [old, new] in pairs.iter_mut().filter(|pair| pair[OLD].is_none()) {
                let Some((path, new)) = new else { continue };
                let matches = |it: &(String, Definition)| it.1.name == new.name && (it.0 == *path) == same_file;
                *old = olds.iter().position(matches).map(|at| olds.remove(at));
            }
        }
        pairs.extend(olds.into_iter().map(|old| [Some(old), None]));
        let mut edits = Self::default();
        pairs.iter().for_each(|pair| edits.add(&mut trees, pair));
        // Code that only moved is no edit, but the names around it may mean something else there.
        for side in [OLD, NEW] {
            let digests = |file: &File| file.outline.definitions.iter().map(|it| it.digest).collect::<Vec<_>>();
            let differs =
                |(path, file): &(&String, &File)| trees[1 - side].files.get(*path).map(digests) != Some(digests(file));
            edits.affected.extend(trees[side].files.iter().filter(differs).map(|(_, file)| file.module.clone()));
        }
        edits.spread(&trees[NEW]);
        edits
    }

    fn add(&mut self, trees: &mut [Tree; 2], pair: &[Option<(String, Definition)>; 2]) {
        let latest = if pair[NEW].is_some() { NEW } else { OLD };
        let Some((path, definition)) = &pair[latest] else { return };
        let (changed, at, mut lines, mut probes) = (changed(pair), self.all.len(), Vec::new(), Vec::new());
        for side in [OLD, NEW] {
            let Some((path, it)) = &pair[side] else { continue };
            let map = trees[side].map(path);
            let within = map.all.iter().filter(|(line, _)| (it.line..=it.last_line).contains(line));
            within.clone().for_each(|(_, probe)| _ = self.probes[side].entry(*probe).or_default());
            let is_changed = |line: u32| changed[side].iter().any(|it| it.line == line);
            let mut leading: Vec<(u32, Probe)> = map.leading.iter().copied().filter(|it| is_changed(it.0)).collect();
            if side == NEW && it.is_function {
                lines.clone_from(&leading);
                probes.extend(within.map(|(_, probe)| *probe));
            }
            // What is new is read only by code that changed too, which is the better place to look.
            let is_read = !it.is_function && pair.iter().all(Option::is_some);
            for (path, reader) in if is_read { trees[side].readers(&it.name) } else { Vec::new() } {
                let map = trees[side].map(&path);
                let within = map.all.iter().filter(|(line, _)| (reader.line..=reader.last_line).contains(line));
                within.for_each(|(_, probe)| _ = self.probes[side].entry(*probe).or_default());
                leading.extend(map.leading.iter().filter(|(line, _)| *line == reader.line));
            }
            leading.iter().for_each(|(_, probe)| self.probes[side].entry(*probe).or_default().push(at));
        }
        let line = changed[NEW].first().map_or(definition.line, |it| it.line);
        self.all.push(Edit {
            module: trees[latest].files[path].module.clone(),
            name: definition.name.clone(),
            is_function: definition.is_function,
            site: (latest == NEW).then(|| Location { path: path.clone(), line }),
            patch: patch(trees, pair),
            constants: changed.iter().flatten().flat_map(|it| it.constants.iter().take(40)).cloned().collect(),
            lines,
            probes,
        });
    }

    fn spread(&mut self, tree: &Tree) {
        loop {
            let imports_one = |file: &&File| file.outline.imports.iter().any(|it| self.affected.contains(it));
            let importing: Vec<String> = tree.files.values().filter(imports_one).map(|it| it.module.clone()).collect();
            let known = self.affected.len();
            self.affected.extend(importing);
            if self.affected.len() == known {
                return;
            }
        }
    }

    /// The edits that these probes lead right to, in the order in which they were reached.
    pub fn reached(&self, probes: [&[Probe]; 2]) -> Vec<usize> {
        let mut reached = Vec::new();
        for side in [OLD, NEW] {
            for edit in probes[side].iter().filter_map(|probe| self.probes[side].get(probe)).flatten() {
                if !reached.contains(edit) {
                    reached.push(*edit);
                }
            }
        }
        reached
    }
}
