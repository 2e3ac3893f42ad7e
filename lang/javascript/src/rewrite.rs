//! Harmless rewrites, as edits of source text. Whatever might be seen from outside is left as it is.

mod survey;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use ecg_evidence::Selection;
use ecg_lang::edit::edited;
use ecg_lang::{RENAMED, Rewrite, reword};
use oxc::span::Span;

use crate::instrument::range;
use crate::layout::Layout;
use crate::source::Source;
use survey::Survey;

/// Public by convention, in spite of the underscore.
#[rustfmt::skip]
const CONVENTIONS: &[&str] = &[
    "_id", "_read", "_write", "_writev", "_transform", "_flush", "_final", "_destroy", "_construct", "_events",
    "_readableState", "_writableState",
];
/// Any wording would keep these.
#[rustfmt::skip]
const TYPES: &[&str] = &[
    "string", "number", "boolean", "object", "function", "array", "null", "undefined", "Array", "Object", "Date", "Buffer",
];

type Edits = BTreeMap<Rewrite, Vec<(Range<usize>, String)>>;

/// Every rewrite that a package allows, worked out once.
pub struct Plan(Vec<(Arc<Source>, Edits)>);

/// By the files that count as the project, and the symbols that are named.
#[derive(Default)]
pub struct Plans(Mutex<BTreeMap<BTreeSet<String>, Arc<Plan>>>);

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && !"_$".contains(it))
}

impl Plans {
    pub fn get(&self, layout: &Layout, targets: &[Selection]) -> Arc<Plan> {
        let mut files = BTreeMap::new();
        for target in targets {
            files.extend(layout.own_files(&target.module).iter().map(|it| (it.path.clone(), it.clone())));
        }
        let symbols = || targets.iter().flat_map(|it| it.symbols.clone());
        let mut plans = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let plan = plans.entry(files.keys().cloned().chain(symbols()).collect()).or_insert_with(|| {
            let pages: BTreeSet<PathBuf> = targets.iter().flat_map(|it| layout.documents(&it.module)).collect();
            let outside: Vec<String> = pages.iter().flat_map(std::fs::read_to_string).chain(symbols()).collect();
            Arc::new(Plan::of(files.into_values().collect(), &outside))
        });
        plan.clone()
    }
}

/// The names with an underscore that only the project's own code can know.
fn renamable<'s>(surveys: &'s [Survey], outside: &'s [String]) -> HashSet<&'s str> {
    let all = |part: fn(&Survey) -> &HashSet<String>| -> HashSet<&str> {
        surveys.iter().flat_map(part).map(String::as_str).collect()
    };
    if surveys.iter().any(|it| it.builds_names || it.evaluates) {
        return HashSet::new();
    }
    let (mut kept, read, classes) = (all(|it| &it.kept), all(|it| &it.read), all(|it| &it.classes));
    kept.extend(CONVENTIONS);
    kept.extend(outside.iter().flat_map(|text| words(text)));
    // A base from elsewhere may call a member, or keep its own state under the same name.
    let inherited = surveys.iter().flat_map(|it| &it.inherited).filter(|(base, _)| !classes.contains(base.as_str()));
    kept.extend(inherited.map(|(_, name)| name.as_str()));
    if surveys.iter().any(|it| it.lists_state) {
        kept.extend(all(|it| &it.fields));
    }
    // A member that the project never reads is there for someone else.
    all(|it| &it.defined).into_iter().filter(|name| read.contains(name) && !kept.contains(name)).collect()
}

impl Plan {
    /// `outside` is text that will not be rewritten with the files.
    pub fn of(files: Vec<Arc<Source>>, outside: &[String]) -> Self {
        let surveys: Vec<Survey> = files.iter().map(|it| Survey::of(it)).collect();
        let names = renamable(&surveys, outside);
        let reads_messages = surveys.iter().any(|it| it.reads_messages);
        let is_documented =
            |text: &str| text.trim().len() >= 12 && outside.iter().any(|page| page.contains(text.trim()));
        let plan = |(source, survey): (Arc<Source>, &Survey)| {
            let text = |span: &Span| &source.text[range(*span)];
            let renamed = |span: &Span| (range(*span), format!("{}{RENAMED}", text(span)));
            let mut edits = Edits::new();
            let is_private = |name: &str| names.contains(name) || name.starts_with('#') && !survey.evaluates;
            for place in survey.places.iter().filter(|it| is_private(text(it)) && !source.text.contains(RENAMED)) {
                edits.entry(Rewrite::PrivateName(text(place).to_owned())).or_default().push(renamed(place));
            }
            if !survey.evaluates && !source.text.contains(RENAMED) {
                edits.insert(Rewrite::Locals, survey.locals().map(renamed).collect());
            }
            // A single word is likelier to be a code.
            let is_free = |parts: &&Vec<Span>| {
                !reads_messages
                    && parts.iter().any(|it| text(it).contains(' '))
                    && !parts.iter().map(text).any(is_documented)
            };
            let is_name =
                |word: &str| TYPES.contains(&word) || survey.parameters.contains(word) || survey.classes.contains(word);
            let reworded =
                survey.messages.iter().filter(is_free).flatten().map(|it| (range(*it), reword(text(it), is_name)));
            edits.insert(Rewrite::ErrorWording, reworded.filter(|(at, new)| source.text[at.clone()] != *new).collect());
            edits.retain(|_, edits| !edits.is_empty());
            (source, edits)
        };
        Self(files.into_iter().zip(&surveys).map(plan).collect())
    }

    pub fn rewrites(&self) -> Vec<Rewrite> {
        let all: BTreeSet<&Rewrite> = self.0.iter().flat_map(|(_, edits)| edits.keys()).collect();
        all.into_iter().cloned().collect()
    }

    /// The files that change.
    pub fn rewrite(&self, rewrites: &[Rewrite]) -> Vec<(String, String)> {
        let file = |(source, edits): &(Arc<Source>, Edits)| {
            let chosen: Vec<_> =
                edits.iter().filter(|it| rewrites.contains(it.0)).flat_map(|it| it.1.clone()).collect();
            (!chosen.is_empty()).then(|| (source.path.clone(), edited(&source.text, chosen)))
        };
        self.0.iter().filter_map(file).collect()
    }
}
