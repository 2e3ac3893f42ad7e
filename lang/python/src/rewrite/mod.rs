//! Harmless rewrites, as edits of source text. Whatever might be seen from outside is left as it is.

mod locals;
mod messages;
mod order;
mod private;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ecg_evidence::Selection;
use ecg_lang::paths::entries;
use ruff_python_ast::Stmt;
use ruff_text_size::TextRange;

use super::Layout;
use super::source::statements;
use ecg_lang::{RENAMED as SUFFIX, Rewrite};
use survey::Survey;

const LARGEST_NEIGHBOUR: u64 = 20 << 20;

type Edits = Vec<(TextRange, String)>;

struct File {
    path: String,
    text: String,
    body: Vec<Stmt>,
}

/// Every rewrite that a package allows, worked out once.
pub struct Plan {
    /// Each file's path, its text, and the edits of each rewrite.
    files: Vec<(String, String, BTreeMap<Rewrite, Edits>)>,
    /// What all of them together give, which every module asks for.
    whole: OnceLock<Vec<(String, String)>>,
}

/// By the files that count as the project, and the symbols that are named.
#[derive(Default)]
pub struct Plans(Mutex<BTreeMap<BTreeSet<String>, Arc<Plan>>>);

impl Plans {
    pub fn get(&self, layout: &Layout, targets: &[Selection]) -> Arc<Plan> {
        let files = targets.iter().flat_map(|it| layout.own_files(&it.module)).map(|(path, _)| path);
        let key = files.chain(targets.iter().flat_map(|it| it.symbols.clone())).collect();
        let mut plans = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        plans.entry(key).or_insert_with(|| Arc::new(Plan::of(layout, targets))).clone()
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty())
}

fn apply(text: &str, edits: Edits) -> String {
    ecg_lang::edit::edited(text, edits.into_iter().map(|(range, new)| (range.into(), new)))
}

/// Extensions, templates and settings beside the source, which may name what is private.
fn neighbours<'a>(files: impl Iterator<Item = &'a PathBuf>) -> Vec<PathBuf> {
    let is_package = |folder: &&Path| folder.join("__init__.py").is_file();
    let folders: BTreeSet<&Path> = files.filter_map(|file| file.parent()).filter(is_package).collect();
    let counts = |path: &PathBuf| {
        !path.extension().is_some_and(|it| it == "py" || it == "pyi" || it == "pyc")
            && path.metadata().is_ok_and(|it| it.is_file() && it.len() < LARGEST_NEIGHBOUR)
    };
    folders.into_iter().flat_map(entries).filter(counts).collect()
}

impl Plan {
    fn of(layout: &Layout, targets: &[Selection]) -> Self {
        let own: BTreeMap<String, PathBuf> = targets.iter().flat_map(|it| layout.own_files(&it.module)).collect();
        let pages: BTreeSet<PathBuf> = targets.iter().flat_map(|it| layout.documents(&it.module)).collect();
        let lossy = |path: &PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
        let mut outside: Vec<String> = pages.iter().chain(&neighbours(own.values())).map(lossy).collect();
        outside.extend(["pyproject.toml", "setup.cfg"].map(|name| lossy(&layout.snapshot().root().join(name))));
        outside.extend(targets.iter().flat_map(|it| it.symbols.clone()));
        let mut files = Vec::new();
        for (path, file) in &own {
            let text = fs::read_to_string(file).map(|text| text.trim_start_matches('\u{feff}').to_owned());
            match text.ok().and_then(|text| Some((statements(&text)?, text))) {
                Some((body, text)) => files.push(File { path: path.clone(), text, body }),
                None => outside.push(lossy(file)),
            }
        }
        let packages = own.keys().flat_map(|path| path.trim_end_matches(".py").split('/'));
        let tops = own.keys().filter_map(|path| targets.iter().find_map(|it| layout.module_at(path, &it.module)));
        let tops = tops.map(|name| name.split('.').next().unwrap_or_default().to_owned()).collect();
        outside.extend(packages.map(str::to_owned));
        Self::of_files(&files, &tops, &outside)
    }

    /// `tops` are the project's top-level modules. `outside` is text that will not be rewritten with the files.
    fn of_files(files: &[File], tops: &BTreeSet<String>, outside: &[String]) -> Self {
        let survey = Survey::of(files, tops);
        let names = private::renamable(&survey, outside);
        let reads_messages = files.iter().any(messages::are_read);
        let plan = |(at, file): (usize, &File)| {
            let mut edits: BTreeMap<Rewrite, Edits> = BTreeMap::new();
            for (name, range) in survey.places[at].iter().filter(|(name, _)| names.contains(name)) {
                let rewrite = Rewrite::PrivateName((*name).to_owned());
                edits.entry(rewrite).or_default().push((*range, format!("{name}{SUFFIX}")));
            }
            edits.insert(Rewrite::Locals, locals::edits(file, &survey));
            if !reads_messages {
                edits.insert(Rewrite::ErrorWording, messages::edits(file, &survey, outside));
            }
            edits.insert(Rewrite::DefinitionOrder, order::edits(&file.text, &file.body));
            edits.retain(|_, edits| !edits.is_empty());
            (file.path.clone(), file.text.clone(), edits)
        };
        Self { files: files.iter().enumerate().map(plan).collect(), whole: OnceLock::new() }
    }

    pub fn rewrites(&self) -> Vec<Rewrite> {
        let all: BTreeSet<&Rewrite> = self.files.iter().flat_map(|(.., edits)| edits.keys()).collect();
        all.into_iter().cloned().collect()
    }

    /// The files that change.
    pub fn rewrite(&self, rewrites: &[Rewrite]) -> Vec<(String, String)> {
        let applied = || self.applied(&rewrites.iter().collect());
        if rewrites == self.rewrites() { self.whole.get_or_init(applied).clone() } else { applied() }
    }

    fn applied(&self, rewrites: &BTreeSet<&Rewrite>) -> Vec<(String, String)> {
        let file = |(path, text, edits): &(String, String, BTreeMap<Rewrite, Edits>)| {
            let (moves, in_place): (Vec<_>, Vec<_>) =
                edits.iter().filter(|(it, _)| rewrites.contains(it)).partition(|it| *it.0 == Rewrite::DefinitionOrder);
            let mut new = apply(text, in_place.into_iter().flat_map(|(_, edits)| edits.clone()).collect());
            if !moves.is_empty() {
                // The other edits have shifted the definitions.
                new = apply(&new, order::edits(&new, &statements(&new).unwrap_or_default()));
            }
            (new != *text).then(|| (path.clone(), new))
        };
        self.files.iter().filter_map(file).collect()
    }
}
