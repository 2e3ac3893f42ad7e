//! Which lists may have come from a map with atom keys. From OTP 26 on, their order can differ between runs.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Case, Step, Value};

use super::contents::called;
use super::literal;
use super::titles::tag;
use crate::Layout;
use crate::tree::descendants;

const READERS: [&str; 6] = ["Map.keys", "Map.values", "Map.to_list", ":maps.keys", ":maps.values", ":maps.to_list"];
const WALKERS: [&str; 4] = ["Enum.", "Stream.", "for ", "Keyword.new"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Risk {
    #[default]
    None,
    /// Lists that are in the order of the atoms that lead their items, as a small map gives them up to OTP 25.
    Keyed,
    Any,
}

impl Risk {
    pub fn of(layout: &Layout, case: &Case, step: &Step) -> Self {
        let name = match &step.action {
            Action::Method(name) => name.trim_end_matches("!named"),
            Action::Call(symbol) if symbol.module() == "GenServer" => {
                step.values().nth(1).and_then(tag).unwrap_or("call")
            }
            Action::Call(symbol) => literal::function(*symbol),
            _ => return Self::None,
        };
        let (mut atoms, mut is_given_one) = (BTreeSet::new(), false);
        for value in case.values() {
            value.walk(&mut |inner| {
                atoms.extend(inner.as_atom());
                if let Value::Map(pairs) = inner {
                    is_given_one |= literal::struct_of(pairs).is_none()
                        && pairs.iter().filter(|it| tag(&it.0).is_some()).count() > 1;
                }
            });
        }
        let Some(source) = step.signature.and_then(|it| layout.source_of(it.module())) else {
            return if is_given_one { Self::Any } else { Self::None };
        };
        if !is_given_one && !["%{", "Map."].iter().any(|it| source.text.contains(it)) {
            return Self::None;
        }
        // The function's clauses and those that take its message, with the private functions, which they may call.
        let (head, message) = (format!("def {name}"), format!(":{name}"));
        let is_own =
            |text: &&str| text.starts_with(&head) || text.lines().next().is_some_and(|it| it.contains(&message));
        let all = descendants(source.root()).filter(|it| called(&source, *it).starts_with("def"));
        let all: Vec<_> = all.map(|it| source.text_of(it)).filter(|it| !it.starts_with("defmodule")).collect();
        let own: String = all.iter().copied().filter(is_own).collect();
        let is_called = |text: &&str| {
            text.strip_prefix("defp ").and_then(|it| it.split('(').next()).is_some_and(|it| own.contains(it))
        };
        let code = own.clone() + &all.iter().copied().filter(is_called).collect::<String>();
        let has = |words: &[&str]| words.iter().any(|it| code.contains(it));
        let has_atom_keys = is_given_one || atoms.len() > 1 || code.contains("%{") || source.text.contains("defstruct");
        match () {
            _ if has(&["sort"]) => Self::None,
            _ if has(&READERS) && has_atom_keys || has(&WALKERS) && is_given_one => Self::Any,
            _ if has(&["fn {", "for {"]) && atoms.len() > 1 => Self::Any,
            _ if has(&READERS) || has(&WALKERS) => Self::Keyed,
            _ => Self::None,
        }
    }

    /// Whether this very value is such a list.
    pub fn meets(self, value: &Value) -> bool {
        let Value::List(items) = value else { return false };
        let is_keyed =
            || items.iter().map(tag).collect::<Option<Vec<_>>>().is_some_and(|it| it.is_sorted_by(|a, b| a < b));
        items.len() > 1 && (self == Self::Any || self == Self::Keyed && is_keyed())
    }
}
