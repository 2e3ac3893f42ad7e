//! Harmless rewrites, as edits of source text. Whatever might be seen from outside is left as it is.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use ecg_evidence::Selection;
use ecg_lang::edit::edited;
use ecg_lang::{RENAMED, Rewrite, reword};
use tree_sitter::Node;

use crate::layout::Layout;
use crate::source::Source;
use crate::tree::{self, Call, Module, attribute, binary, descendants, pairs, parts};
use crate::uses::{arity, is_captured};

/// Any wording would keep these.
const TYPES: &[&str] = &["atom", "binary", "string", "integer", "float", "number", "list", "map", "tuple", "nil"];

type Edit = (Range<usize>, String);

/// Every rewrite that the targets' own code allows.
pub struct Plan(Vec<(Arc<Source>, Edits)>);

type Edits = BTreeMap<Rewrite, Vec<Edit>>;

impl Plan {
    pub fn of(layout: &Layout, targets: &[Selection]) -> Self {
        let reached = targets.iter().flat_map(|it| layout.reached_from(&it.module));
        let files: BTreeMap<u32, Arc<Source>> = reached.map(|it| (it.index, it)).collect();
        let mut docs: Vec<String> = layout.documents().iter().flat_map(std::fs::read_to_string).collect();
        docs.extend(files.values().map(|it| docs_of(it)));
        let reads_messages = files.values().any(|it| reads_messages(it));
        let plan = |source: Arc<Source>| {
            let mut edits = renamings(&source);
            if !reads_messages {
                edits.insert(Rewrite::ErrorWording, rewordings(&source, &docs));
            }
            edits.retain(|_, edits| !edits.is_empty());
            (source, edits)
        };
        Self(files.into_values().filter(|it| !it.root().has_error()).map(plan).collect())
    }

    pub fn rewrites(&self) -> Vec<Rewrite> {
        self.0.iter().flat_map(|it| it.1.keys().cloned()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The files that change.
    pub fn rewrite(&self, rewrites: &[Rewrite]) -> Vec<(String, String)> {
        let mut files = Vec::new();
        for (source, edits) in &self.0 {
            let chosen: Vec<Edit> = rewrites.iter().flat_map(|it| edits.get(it)).flatten().cloned().collect();
            files.extend((!chosen.is_empty()).then(|| (source.path.clone(), edited(&source.text, chosen))));
        }
        files
    }
}

fn docs_of(source: &Source) -> String {
    let attributes = descendants(source.root()).filter_map(|it| attribute(source, it));
    attributes.filter(|it| it.0.ends_with("doc")).filter_map(|it| Some(source.text_of(it.1?))).collect()
}

fn reads_messages(source: &Source) -> bool {
    source.text.contains("rescue") && source.text.contains(".message")
}

/// The texts that make up a message.
fn pieces<'t>(source: &'t Source, node: Node<'t>) -> Vec<Node<'t>> {
    match (node.kind(), binary(source, node)) {
        ("string", _) => parts(node).into_iter().filter(|it| it.kind() == "quoted_content").collect(),
        (_, Some((left, "<>", right))) => [pieces(source, left), pieces(source, right)].concat(),
        _ => {
            pairs(source, node).into_iter().filter(|it| it.0 == "message").flat_map(|it| pieces(source, it.1)).collect()
        }
    }
}

fn rewordings(source: &Source, docs: &[String]) -> Vec<Edit> {
    let is_documented = |text: &str| text.len() >= 6 && docs.iter().any(|page| page.contains(text));
    let mut edits = Vec::new();
    for clause in Module::all(source).iter().flat_map(|it| &it.clauses) {
        let head = source.text_of(clause.call.arguments[0]);
        let is_name =
            |word: &str| TYPES.contains(&word) || head.split(|it: char| !it.is_alphanumeric()).any(|it| it == word);
        for call in descendants(clause.call.node).filter_map(|it| Call::of(source, it)).filter(|it| it.is(&["raise"])) {
            let message = call.arguments.last().map(|it| pieces(source, *it)).unwrap_or_default();
            let texts = || message.iter().map(|it| source.text_of(*it).trim());
            // A single word is likelier to be a code.
            if texts().any(|it| it.contains(' ')) && !texts().any(is_documented) {
                edits.extend(message.iter().map(|it| (it.byte_range(), reword(source.text_of(*it), is_name))));
            }
        }
    }
    edits.retain(|(range, new)| source.text[range.clone()] != *new);
    edits
}

/// For each private function whose every mention is plainly a call of it.
fn renamings(source: &Source) -> BTreeMap<Rewrite, Vec<Edit>> {
    let modules = Module::all(source);
    let mut places: BTreeMap<&str, Vec<Node>> = BTreeMap::new();
    for node in descendants(source.root()).filter(|it| matches!(it.kind(), "identifier" | "atom" | "keyword")) {
        places.entry(source.text_of(node).trim_end().trim_matches(':')).or_default().push(node);
    }
    let has_macros = places.contains_key("quote") || places.contains_key("unquote") || places.contains_key("import");
    if has_macros || tree::uses_unknown_macros(source, &modules) || source.text.contains(RENAMED) {
        return BTreeMap::new();
    }
    let clauses = || modules.iter().flat_map(|it| &it.clauses);
    let mut edits = BTreeMap::new();
    for name in clauses().filter(|it| it.call.name == "defp").map(|it| it.name).collect::<BTreeSet<_>>() {
        let named = || clauses().filter(|it| it.name == name);
        let is_call = |node: &Node| {
            let call = node.parent().and_then(|it| Call::of(source, it)).filter(|it| it.is(&[name]));
            let count = match call {
                Some(call) => arity(source, call.node, call.arguments.len()),
                None if is_captured(source, *node) => arity(source, *node, 0),
                None => return false,
            };
            let is_elsewhere = |it: Node| {
                it.kind() == "bitstring"
                    || attribute(source, it).is_some_and(|it| matches!(it.0, "type" | "typep" | "opaque"))
            };
            named().any(|it| it.parameters.len() == count)
                && !std::iter::successors(Some(*node), Node::parent).any(is_elsewhere)
        };
        let places = places.get(name).map(Vec::as_slice).unwrap_or_default();
        // Another module of the file could mean a function of `Kernel` by it.
        let is_private = named().all(|it| it.call.name == "defp") && modules.len() == 1;
        if is_private && places.iter().all(is_call) {
            let (stem, mark) = name.split_at(name.trim_end_matches(['?', '!']).len());
            let renamed = places.iter().map(|it| (it.byte_range(), format!("{stem}{RENAMED}{mark}")));
            edits.insert(Rewrite::PrivateName(name.to_owned()), renamed.collect());
        }
    }
    edits
}
