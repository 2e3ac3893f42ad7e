//! A package whose `__init__.py` gathers names has said what its interface is. The rest is backstage.

use std::collections::BTreeSet;
use std::fs;

use ecg_evidence::{Action, Catalog, Selection, Symbol};
use ruff_python_ast::Stmt;
use ruff_python_ast::statement_visitor::{self, StatementVisitor};

use super::Layout;
use super::source::Source;

/// How many times its own size a module of the interface counts for, when the budget is shared.
const PROMINENCE: u64 = 100;

#[derive(Default)]
struct Facade {
    top: String,
    /// The modules that it takes names from.
    homes: BTreeSet<String>,
    /// What it imports, as if each were a module.
    offered: BTreeSet<String>,
}

impl StatementVisitor<'_> for Facade {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        let Stmt::ImportFrom(import) = stmt else { return statement_visitor::walk_stmt(self, stmt) };
        let named = import.module.as_ref().map(|module| module.as_str());
        let home = [(import.level == 1).then_some(self.top.as_str()), named]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(".");
        if home.split('.').next() == Some(&self.top) {
            let public = import.names.iter().filter(|alias| !alias.name.starts_with('_'));
            self.offered.extend(public.map(|alias| format!("{home}.{}", alias.name)));
            self.homes.insert(home);
        }
    }
}

impl Facade {
    fn of(layout: &Layout, module: &str) -> Option<Self> {
        let top = module.split('.').next()?;
        let init = format!("{top}/__init__.py");
        let files = layout.own_files(module);
        let (path, file) =
            files.iter().filter(|(path, _)| std::path::Path::new(path).ends_with(&init)).min_by_key(|it| it.0.len())?;
        let source = Source::parse(path, String::from_utf8_lossy(&fs::read(file).ok()?).into_owned(), 0);
        let mut facade = Self { top: top.to_owned(), ..Self::default() };
        facade.visit_body(&source.body);
        (!facade.offered.is_empty()).then_some(facade)
    }
}

/// Puts the modules behind a package's interface first, and gives them more of the budget.
pub fn favour(layout: &Layout, selections: &mut [Selection]) {
    let mut facade: Option<(String, Option<Facade>)> = None;
    let mut favoured = BTreeSet::new();
    for selection in selections.iter_mut() {
        let top = selection.module.split('.').next().unwrap_or_default();
        let known = facade.take().filter(|(known, _)| known == top);
        let (_, facade) =
            facade.insert(known.unwrap_or_else(|| (top.to_owned(), Facade::of(layout, &selection.module))));
        let Some(facade) = facade else { continue };
        // The top module answers for the names that it takes from private ones.
        let is_home =
            |home: &String| *home == selection.module || facade.top == selection.module && home.contains("._");
        if facade.homes.iter().any(is_home) || facade.offered.contains(&selection.module) {
            selection.size = selection.size.max(4000) * PROMINENCE;
            favoured.insert(selection.module.clone());
        }
    }
    selections.sort_by_key(|selection| !favoured.contains(&selection.module));
}

/// What a catalog calls that neither the package's interface nor its docs offer. A module that was named alone
/// is wanted whole.
pub fn backstage(layout: &Layout, selection: &Selection, catalog: &Catalog) -> Vec<Symbol> {
    let Some(facade) = Facade::of(layout, &selection.module) else { return Vec::new() };
    let pages: Vec<String> =
        layout.documents(&selection.module).iter().filter_map(|page| fs::read_to_string(page).ok()).collect();
    let words: BTreeSet<&str> =
        pages.iter().flat_map(|page| page.split(|it: char| !it.is_alphanumeric() && it != '_' && it != '.')).collect();
    let is_offered = |symbol: &Symbol| {
        let (module, name) = (symbol.module(), symbol.path().split('.').next().unwrap_or_default());
        let is_documented =
            words.contains(module) && words.contains(name) || words.contains(format!("{module}.{name}").as_str());
        let was_named = selection.siblings.is_empty() && module == selection.module;
        !module.starts_with(&format!("{}.", facade.top))
            || facade.offered.contains(module)
            || is_documented
            || was_named
    };
    let own = catalog.signatures.values().filter(|signature| signature.location.is_some());
    let called =
        own.filter_map(|signature| if let Action::Call(symbol) = signature.action { Some(symbol) } else { None });
    called.filter(|symbol| !is_offered(symbol)).collect()
}
