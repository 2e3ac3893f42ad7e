//! What a class with no declared types offers: its README says which members, and its code which counters.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use ecg_evidence::{Action, Class, Shape, Signature, Symbol};
use regex::Regex;

use super::built_ins::required;
use super::classes::Kind;
use super::{Builder, is_private_name};

/// Docs that name fewer members say nothing by leaving one out.
const LEAST_DOCUMENTED: usize = 3;

impl Builder<'_> {
    pub(super) fn complete_untyped(&mut self, kind: &Kind, prefix: Symbol, class: &mut Class) {
        let pages = self.layout.documents(&self.selection.module).into_iter();
        let pages: String = pages.filter_map(|page| std::fs::read_to_string(page).ok()).collect();
        let is_public = |section: &&str| {
            let title = section.lines().next().unwrap_or_default().to_lowercase();
            !title.contains("internal") && !title.contains("private")
        };
        let pages: String = pages.split("\n#").filter(is_public).collect();
        let is_shown =
            |name: &str, after: &str| ['.', '`', ' '].iter().any(|it| pages.contains(&format!("{it}{name}{after}")));
        let is_method = |it: &&Symbol| matches!(self.catalog.signatures[*it].action, Action::Method(_));
        let (shown, unshown): (Vec<Symbol>, Vec<Symbol>) =
            class.members.iter().filter(is_method).partition(|it| is_shown(it.name(), "("));
        let has_docs = shown.len() >= LEAST_DOCUMENTED;
        let text = kind.found.span.source_text(&kind.found.file.source.text);
        let is_helper = |it: &Symbol| has_docs && !self.is_named(*it) && text.contains(&format!("this.{}(", it.name()));
        let helpers: Vec<_> = unshown.into_iter().filter(is_helper).collect();
        // In the middle of a sequence they would only spoil the object.
        class.members.retain(|it| !helpers.contains(it));
        self.catalog.backstage.extend(helpers);

        static COUNTER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\bthis\.(\w+) *= *0\b").expect("it is valid"));
        let counters: BTreeSet<_> = COUNTER.captures_iter(text).map(|it| it.extract::<1>().1[0]).collect();
        for name in counters.into_iter().filter(|name| !is_private_name(name) && is_shown(name, "")) {
            let symbol = Symbol::from(format!("{prefix}.{name}").as_str());
            if !self.catalog.signatures.contains_key(&symbol) {
                class.members.push(symbol);
                self.add(counter(symbol, kind), false);
            }
        }
    }
}

fn counter(symbol: Symbol, kind: &Kind) -> Signature {
    Signature {
        symbol,
        action: Action::Read(symbol.name().into()),
        parameters: vec![required("this", Shape::Instance(kind.facts.symbol))],
        receiver: Some(0),
        owner: Some(kind.facts.symbol),
        returns: None,
        raises: Vec::new(),
        doc: String::new(),
        location: Some(kind.found.location()),
    }
}
