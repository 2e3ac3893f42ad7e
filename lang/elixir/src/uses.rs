//! Which modules a file mentions, and where it calls what they offer, from its syntax alone.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap};

use ecg_evidence::Symbol;
use ecg_lang::Use;
use tree_sitter::Node;

use crate::source::Source;
use crate::tree::{Call, Module, binary, descendants, pairs, parts};

/// A file's short names for modules, wherever in it they are given.
struct Aliases<'s> {
    source: &'s Source,
    own: String,
    full: HashMap<String, String>,
}

impl<'s> Aliases<'s> {
    fn of(source: &'s Source) -> Self {
        let modules = Module::all(source);
        let own = modules.first().map(|it| it.name.clone()).unwrap_or_default();
        let inside = format!("{own}.");
        let mut aliases = Self { source, own, full: HashMap::new() };
        modules.into_iter().filter(|it| it.name.starts_with(&inside)).for_each(|it| aliases.add(None, it.name));
        for call in descendants(source.root()).filter_map(|it| Call::of(source, it)).filter(|it| it.is(&["alias"])) {
            let options = call.arguments.last().map(|it| pairs(source, *it)).unwrap_or_default();
            let short = options.iter().find(|it| it.0 == "as").map(|it| source.text_of(it.1));
            let named = call.arguments.first().map(|it| aliases.resolve(*it)).unwrap_or_default();
            named.into_iter().for_each(|module| aliases.add(short, module));
        }
        aliases
    }

    fn add(&mut self, short: Option<&str>, module: String) {
        self.full.insert(short.or(module.rsplit('.').next()).unwrap_or_default().to_owned(), module);
    }

    /// The modules that a node names. `Shop.{Cart, Stock}` names two.
    fn resolve(&self, node: Node) -> Vec<String> {
        let text = self.source.text_of(node);
        match (node.kind(), &parts(node)[..]) {
            ("alias", _) => {
                let (first, rest) = text.split_at(text.find('.').unwrap_or(text.len()));
                vec![format!("{}{rest}", self.full.get(first).map_or(first, String::as_str))]
            }
            ("atom", _) => vec![text[1..].to_owned()],
            ("identifier", _) if text == "__MODULE__" => vec![self.own.clone()],
            ("dot", [left, right]) if matches!(right.kind(), "alias" | "tuple") => {
                let names = descendants(*right).filter(|it| it.kind() == "alias").map(|it| self.source.text_of(it));
                names.flat_map(|name| self.resolve(*left).into_iter().map(move |it| format!("{it}.{name}"))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Each mention of a module. An atom is one only before a dot.
    fn mentions(&self) -> impl Iterator<Item = (String, Node<'s>)> {
        let names = descendants(self.source.root()).filter_map(|node| match node.kind() {
            "alias" | "dot" => Some(node),
            _ => Call::of(self.source, node)?.owner.filter(|it| it.kind() == "atom"),
        });
        names.flat_map(|node| self.resolve(node).into_iter().map(move |module| (module, node)))
    }
}

pub fn mentioned_modules(source: &Source) -> BTreeSet<String> {
    Aliases::of(source).mentions().map(|it| it.0).collect()
}

/// With the argument that a pipe gives, or as a capture states it.
pub fn arity(source: &Source, node: Node, written: usize) -> usize {
    match node.parent().and_then(|it| binary(source, it)) {
        Some((_, "|>", right)) if right == node => written + 1,
        Some((left, "/", count)) if left == node && is_captured(source, node) => {
            source.text_of(count).parse().unwrap_or(0)
        }
        _ => written,
    }
}

/// Whether it is the name in `&name/1`.
pub fn is_captured(source: &Source, node: Node) -> bool {
    let Some(parent) = node.parent().filter(|it| binary(source, *it).is_some_and(|it| it.1 == "/")) else {
        return false;
    };
    parts(node).len() <= 1
        && parent.parent().is_some_and(|it| it.kind() == "unary_operator" && source.text_of(it).starts_with('&'))
}

/// For each symbol, its uses in the files.
pub fn uses(files: impl IntoIterator<Item = impl Borrow<Source>>, symbols: &[Symbol]) -> Vec<Vec<Use>> {
    let mut found = vec![Vec::new(); symbols.len()];
    for source in files {
        let source: &Source = source.borrow();
        let aliases = Aliases::of(source);
        let mentions: Vec<_> = aliases.mentions().collect();
        let calls: Vec<Call> = descendants(source.root()).filter_map(|it| Call::of(source, it)).collect();
        for (symbol, found) in symbols.iter().zip(&mut found) {
            let is_module = |node: &Node| aliases.resolve(*node).iter().any(|it| it == symbol.module());
            let mut places =
                mentions.iter().filter(|it| it.0 == symbol.module()).map(|it| (it.1, true)).collect::<Vec<_>>();
            if !symbol.path().is_empty() && !places.is_empty() {
                let is_imported =
                    calls.iter().any(|it| it.is(&["import", "use"]) && it.arguments.iter().any(is_module));
                let is_named = |it: &&Call| {
                    it.name == symbol.path()
                        || format!("{}/{}", it.name, arity(source, it.node, it.arguments.len())) == symbol.path()
                };
                let meant = calls.iter().filter(is_named).filter(|it| it.owner.as_ref().map_or(is_imported, is_module));
                places = meant.map(|it| (it.node, it.owner.is_some())).collect();
            }
            found.extend(
                places.into_iter().map(|(node, is_certain)| Use { location: source.location(node), is_certain }),
            );
            found.dedup();
        }
    }
    found
}
