//! A digest of the files that can change what a search of one module finds, worked out without running anything.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use ecg_evidence::Selection;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

/// What ecg itself writes into a project.
const WRITTEN: [&str; 3] = ["tests/guard", "test/guard", "ecg.lock"];

/// What code may use beside the files that it names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Nothing,
    /// Any file that is not code.
    Data,
    /// It loads code by a computed name.
    Everything,
}

/// What one file says of itself.
#[derive(Default)]
pub struct Links {
    pub module: String,
    pub files: Vec<PathBuf>,
    /// What it defines. A test or a page that holds one of these may give it examples.
    pub names: Vec<String>,
    pub reach: Reach,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Code,
    Test,
    Rules,
    Page,
    /// It bears on every module.
    Settings,
    Data,
}

pub trait Linked {
    /// The folder that holds all that the sandbox has of the workspace.
    fn top(&self) -> &Path;

    /// By a path from there.
    fn role(&self, path: &str) -> Role;

    fn links(&self, file: &Path) -> Links;

    /// The runtime and what is installed.
    fn environment(&self) -> String;
}

#[derive(Default)]
pub struct Inputs {
    survey: OnceLock<Survey>,
    graph: Mutex<Graph>,
}

/// Hashes are added up, so that their order does not matter.
#[derive(Default)]
struct Survey {
    common: u128,
    data: u128,
    everything: u128,
    /// Each with whether it makes values.
    rules: Vec<(PathBuf, bool)>,
    examples: Vec<(PathBuf, u128)>,
    /// By the hash of a word: the examples that hold it.
    mentions: OnceLock<FxHashMap<u64, u128>>,
}

#[derive(Default)]
struct Graph {
    numbers: HashMap<PathBuf, usize>,
    /// Read when first reached.
    nodes: Vec<(PathBuf, Option<Node>)>,
}

struct Node {
    module: String,
    next: Vec<usize>,
    hash: u128,
    reach: Reach,
}

impl Inputs {
    /// `start` is the module's file. With none, everything counts.
    pub fn digest(&self, project: &dyn Linked, selection: &Selection, start: Option<&Path>) -> String {
        let survey = self.survey.get_or_init(|| Survey::of(project));
        let mut graph = self.graph.lock().unwrap_or_else(PoisonError::into_inner);
        let (files, siblings) = start
            .and_then(|start| graph.closure(project, survey, selection, start))
            .unwrap_or_else(|| (survey.everything, selection.siblings.iter().cloned().collect()));
        let all = (survey.common, files, siblings, selection.siblings.is_empty());
        blake3::hash(format!("{all:?}").as_bytes()).to_hex().to_string()
    }
}

impl Graph {
    fn number(&mut self, file: &Path) -> usize {
        *self.numbers.entry(file.to_owned()).or_insert_with(|| {
            self.nodes.push((file.to_owned(), None));
            self.nodes.len() - 1
        })
    }

    fn node(&mut self, project: &dyn Linked, survey: &Survey, at: usize) -> &Node {
        let node = self.nodes[at].1.take().unwrap_or_else(|| {
            let file = self.nodes[at].0.clone();
            let Links { module, files, names, reach } = project.links(&file);
            let examples = names.iter().filter_map(|name| survey.mentions().get(&word_hash(name)).copied());
            let hash = examples.fold(file_hash(project.top(), &file), u128::wrapping_add);
            Node { module, next: files.iter().map(|it| self.number(it)).collect(), hash, reach }
        });
        self.nodes[at].1.insert(node)
    }

    /// The hash of what it can reach, and the siblings among that. Nothing if it can reach everything.
    fn closure(
        &mut self,
        project: &dyn Linked,
        survey: &Survey,
        selection: &Selection,
        start: &Path,
    ) -> Option<(u128, Vec<String>)> {
        let start = self.number(start);
        let mut pending = vec![start];
        for (file, makes_values) in &survey.rules {
            let rules = self.number(file);
            if *makes_values || self.node(project, survey, rules).next.contains(&start) {
                pending.push(rules);
            }
        }
        let (mut seen, mut sum, mut reach, mut siblings) = (FxHashSet::default(), 0, Reach::Nothing, Vec::new());
        while let Some(at) = pending.pop() {
            if !seen.insert(at) {
                continue;
            }
            let node = self.node(project, survey, at);
            (sum, reach) = (node.hash.wrapping_add(sum), node.reach.max(reach));
            if reach == Reach::Everything {
                return None;
            }
            siblings.extend(selection.siblings.contains(&node.module).then(|| node.module.clone()));
            pending.extend(&node.next);
        }
        siblings.sort();
        Some((sum.wrapping_add(if reach == Reach::Data { survey.data } else { 0 }), siblings))
    }
}

impl Survey {
    fn of(project: &dyn Linked) -> Self {
        let top = project.top();
        let mut survey = Self { common: number(blake3::hash(project.environment().as_bytes())), ..Self::default() };
        for file in files(top) {
            let hash = file_hash(top, &file);
            let add = |sum: &mut u128| *sum = sum.wrapping_add(hash);
            add(&mut survey.everything);
            let role = project.role(&file.strip_prefix(top).unwrap_or(&file).to_string_lossy());
            match role {
                Role::Code | Role::Test => {}
                Role::Rules => survey.rules.push((file.clone(), text(&file).contains("make_"))),
                Role::Settings => add(&mut survey.common),
                Role::Page | Role::Data => add(&mut survey.data),
            }
            if matches!(role, Role::Test | Role::Page) {
                survey.examples.push((file, hash));
            }
        }
        survey
    }

    fn mentions(&self) -> &FxHashMap<u64, u128> {
        self.mentions.get_or_init(|| {
            let mut mentions = FxHashMap::<u64, u128>::default();
            for (file, hash) in &self.examples {
                let text = text(file);
                let words = text.split(|it: char| !it.is_alphanumeric() && !"_$".contains(it));
                for word in words.map(word_hash).collect::<HashSet<_, FxBuildHasher>>() {
                    let sum = mentions.entry(word).or_default();
                    *sum = sum.wrapping_add(*hash);
                }
            }
            mentions
        })
    }
}

/// For a language whose files do not say what they can reach.
pub fn of_everything(top: &Path) -> u128 {
    files(top).map(|file| file_hash(top, &file)).fold(0, u128::wrapping_add)
}

fn files(top: &Path) -> impl Iterator<Item = PathBuf> {
    let mut walk = ignore::WalkBuilder::new(top);
    walk.standard_filters(false).filter_entry(|it| !WRITTEN.iter().any(|end| it.path().ends_with(end)));
    walk.build().flatten().map(ignore::DirEntry::into_path).filter(|it| it.is_file())
}

pub fn word_hash(word: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&FxBuildHasher, word)
}

fn text(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

fn file_hash(top: &Path, file: &Path) -> u128 {
    let mut hasher = blake3::Hasher::new();
    hasher.update(file.strip_prefix(top).unwrap_or(file).as_os_str().as_encoded_bytes()).update(b"\0");
    // What ecg cannot read, the sandbox cannot either.
    _ = File::open(file).and_then(|file| hasher.update_reader(file).map(drop));
    number(hasher.finalize())
}

fn number(hash: blake3::Hash) -> u128 {
    hash.as_bytes()[..16].iter().fold(0, |number, byte| number << 8 | u128::from(*byte))
}
