//! Which of the users' rules come with a selection of modules.

use std::collections::BTreeSet;
use std::fs;

use ecg_evidence::Selection;
use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;

use super::modules::Module;

/// Whether a function of a props file states a rule.
pub fn is_rule(name: &str) -> bool {
    name.starts_with("prop_") || name.starts_with("invariant_")
}

/// A file's top-level statements: the names that each binds, and the words in it.
fn outline(module: &Module) -> Option<Vec<(Vec<String>, BTreeSet<String>)>> {
    let text = fs::read_to_string(&module.file).ok()?;
    let words = |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect();
    let mut parts = Vec::new();
    for statement in &crate::source::statements(&text)? {
        let aliases = match statement {
            Stmt::Import(import) => &import.names[..],
            Stmt::ImportFrom(import) => &import.names[..],
            _ => &[],
        };
        let renamed = aliases.iter().filter_map(|it| Some((vec![it.asname.as_ref()?.to_string()], words(&it.name))));
        parts.extend(renamed);
        let bound = match statement {
            Stmt::FunctionDef(function) => vec![function.name.to_string()],
            Stmt::ClassDef(class) => vec![class.name.to_string()],
            Stmt::Assign(to) => to.targets.iter().filter_map(|it| Some(it.as_name_expr()?.id.to_string())).collect(),
            _ => continue,
        };
        parts.push((bound, words(&text[statement.range()])));
    }
    Some(parts)
}

/// The rules of a props file that speak of the chosen code, even through a helper. With no code given, all of them.
pub fn selection(props: &Module, about: Option<&[(&Selection, Option<&Module>)]>, size: u64) -> Option<Selection> {
    let text = fs::read_to_string(&props.file).unwrap_or_default();
    let whole = Selection { size, ..Selection::module(&props.name) };
    let has_rules = text.split("def ").skip(1).any(is_rule);
    // A file that does not parse is selected too, so that its fault is reported.
    let (Some(about), Some(parts)) = (about, outline(props)) else { return has_rules.then_some(whole) };
    let mut names = BTreeSet::new();
    for (chosen, module) in about.iter().filter(|it| text.contains(it.0.module.split('.').next().unwrap_or_default())) {
        names.extend(chosen.symbols.iter().filter_map(|path| path.split('.').next()).map(str::to_owned));
        if chosen.symbols.is_empty() {
            names.extend(chosen.module.rsplit('.').next().map(str::to_owned));
            names.extend(module.and_then(outline).into_iter().flatten().flat_map(|(bound, _)| bound));
        }
    }
    let mut known = 0;
    while std::mem::replace(&mut known, names.len()) < names.len() {
        let speaking = parts.iter().filter(|(_, words)| !words.is_disjoint(&names));
        names.extend(speaking.flat_map(|(bound, _)| bound.clone()).collect::<Vec<_>>());
    }
    let rules = parts.into_iter().flat_map(|(bound, _)| bound).filter(|name| is_rule(name));
    let (symbols, others): (Vec<_>, Vec<_>) = rules.partition(|name| names.contains(name));
    (!symbols.is_empty()).then_some(if others.is_empty() { whole } else { Selection { symbols, ..whole } })
}
