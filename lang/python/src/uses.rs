//! Where a file mentions what another package offers, from its syntax alone.

use std::collections::{BTreeSet, HashMap};

use ecg_evidence::{Location, Symbol};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};

use super::source::Source;
use ecg_lang::Use;

#[derive(Default)]
struct Mentions {
    /// What each imported name stands for.
    imported: HashMap<String, String>,
    /// The modules of `from … import *`.
    opened: Vec<String>,
    dotted: Vec<(String, TextSize)>,
    /// Attributes of something that no import explains.
    members: Vec<(String, TextSize)>,
}

impl Mentions {
    fn resolve(&self, expr: &Expr) -> Option<String> {
        match expr {
            Expr::Name(name) => self.imported.get(name.id.as_str()).cloned(),
            Expr::Attribute(member) => Some(format!("{}.{}", self.resolve(&member.value)?, member.attr)),
            _ => None,
        }
    }
}

impl Visitor<'_> for Mentions {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Import(import) => {
                for alias in &import.names {
                    let top = alias.name.split('.').next().unwrap_or_default();
                    let (name, meaning) =
                        alias.asname.as_ref().map_or((top, top), |it| (it.as_str(), alias.name.as_str()));
                    self.imported.insert(name.to_owned(), meaning.to_owned());
                    self.dotted.push((alias.name.to_string(), alias.start()));
                }
            }
            Stmt::ImportFrom(import) => {
                let Some(module) = import.module.as_ref().filter(|_| import.level == 0) else { return };
                for alias in &import.names {
                    let meaning = format!("{module}.{}", alias.name);
                    self.opened.extend((alias.name.as_str() == "*").then(|| module.to_string()));
                    self.imported.insert(alias.asname.as_ref().unwrap_or(&alias.name).to_string(), meaning.clone());
                    self.dotted.push((meaning, alias.start()));
                }
            }
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match (self.resolve(expr), expr) {
            (Some(dotted), _) => self.dotted.push((dotted, expr.start())),
            (None, Expr::Attribute(member)) => self.members.push((member.attr.to_string(), member.attr.start())),
            (None, Expr::Name(name)) => {
                self.dotted.extend(self.opened.iter().map(|module| (format!("{module}.{}", name.id), name.start())));
            }
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }
}

/// For each symbol, its uses in the files, which are given by path and text.
pub fn uses(files: impl Iterator<Item = (String, String)>, symbols: &[Symbol]) -> Vec<Vec<Use>> {
    let top = |dotted: &str| dotted.split('.').next().unwrap_or_default().to_owned();
    let tops: BTreeSet<String> = symbols.iter().map(|symbol| top(symbol.module())).collect();
    let mut found = vec![Vec::new(); symbols.len()];
    for (path, text) in files.filter(|(_, text)| tops.iter().any(|top| text.contains(top))) {
        let source = Source::parse(&path, text, 0);
        let mut mentions = Mentions::default();
        mentions.visit_body(&source.body);
        let imports: BTreeSet<String> = mentions.dotted.iter().map(|(dotted, _)| top(dotted)).collect();
        for (symbol, found) in symbols.iter().zip(&mut found).filter(|(it, _)| imports.contains(&top(it.module()))) {
            let wanted = format!("{}.{}", symbol.module(), symbol.path());
            let is_meant = |dotted: &String| {
                *dotted == wanted.trim_end_matches('.') || symbol.path().is_empty() && dotted.starts_with(&wanted)
            };
            let certain = mentions.dotted.iter().filter(|(dotted, _)| is_meant(dotted)).map(|(_, at)| (at, true));
            let alike =
                mentions.members.iter().filter(|(name, _)| symbol.path().contains('.') && name == symbol.name());
            for (at, is_certain) in certain.chain(alike.map(|(_, at)| (at, false))) {
                found.push(Use { location: Location { path: path.clone(), line: source.line(*at) }, is_certain });
            }
        }
    }
    found
}
