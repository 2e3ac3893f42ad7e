//! A package whose `__init__.py` gathers names has said what its interface is. The rest is backstage.

use std::collections::BTreeSet;
use std::fs;

use ecg_evidence::{Action, Catalog, Selection, Signature, Symbol};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use super::Layout;
use super::source::{Source, Sources};

/// How many times its own size a module of the interface counts for, when the budget is shared.
const PROMINENCE: u64 = 100;

/// How methods begin that a base class or a dispatcher calls.
const HOOKS: &[&str] = &["handle_", "visit_", "do_"];

#[derive(Default)]
struct Facade {
    top: String,
    /// The modules that it takes names from.
    homes: BTreeSet<String>,
    /// What it imports, as if each were a module.
    offered: BTreeSet<String>,
    /// What it calls itself, and so may import for its own use.
    used: BTreeSet<String>,
}

impl Visitor<'_> for Facade {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        let Stmt::ImportFrom(import) = stmt else { return visitor::walk_stmt(self, stmt) };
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
        let mut uses = Uses::default();
        uses.visit_body(&source.body);
        facade.used = uses.called.into_iter().map(str::to_owned).collect();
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

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// The names that the code itself calls, and those that it lists in an `__all__`.
#[derive(Default)]
struct Uses<'a> {
    called: BTreeSet<&'a str>,
    listed: BTreeSet<&'a str>,
}

impl<'a> Visitor<'a> for Uses<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::Assign(list) if list.targets[0].as_name_expr().is_some_and(|name| name.id == "__all__") => {
                let items = list
                    .value
                    .as_list_expr()
                    .map(|it| &it.elts[..])
                    .or(list.value.as_tuple_expr().map(|it| &it.elts[..]));
                self.listed.extend(
                    items.unwrap_or_default().iter().filter_map(|it| Some(it.as_string_literal_expr()?.value.to_str())),
                );
            }
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr.as_call_expr().map(|call| &*call.func) {
            Some(Expr::Name(name)) => _ = self.called.insert(name.id.as_str()),
            Some(Expr::Attribute(member)) => _ = self.called.insert(member.attr.as_str()),
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }
}

/// The signatures that neither a package's interface nor its docs offer. What was named alone is wanted.
pub fn backstage(layout: &Layout, sources: &Sources, selection: &Selection, catalog: &Catalog) -> Vec<Symbol> {
    let facade = Facade::of(layout, &selection.module);
    let pages = layout.documents(&selection.module).into_iter().filter_map(|page| fs::read_to_string(page).ok());
    let pages = pages.collect::<Vec<_>>().join("\n");
    let documented: BTreeSet<&str> = words(&pages).collect();
    let loaded: Vec<_> = layout.own_files(&selection.module).iter().filter_map(|(_, file)| sources.get(file)).collect();
    let mut uses = Uses::default();
    loaded.iter().for_each(|source| uses.visit_body(&source.body));
    let gathered = facade.iter().flat_map(|facade| &facade.offered).filter_map(|name| name.rsplit('.').next());
    let gathered = gathered.filter(|name| facade.iter().all(|facade| !facade.used.contains(*name)));
    let offered: BTreeSet<&str> = gathered.chain(uses.listed.iter().copied()).collect();
    // Docs that show no call at all say nothing by leaving one out.
    let top = selection.module.split('.').next().unwrap_or_default();
    let shows_calls = ["import", "from"].iter().any(|word| pages.contains(&format!("{word} {top}")))
        || catalog.targets.iter().any(|target| pages.contains(&format!("{}(", target.name())));

    let is_in_the_wings = |callee: Symbol| {
        let (module, name) = (callee.module(), callee.path().split('.').next().unwrap_or_default());
        let was_named = selection.siblings.is_empty() && module == selection.module;
        let is_shown = pages.contains(module) && documented.contains(name);
        facade.as_ref().is_some_and(|it| {
            module.starts_with(&format!("{}.", it.top)) && !it.offered.contains(module) && !is_shown && !was_named
        })
    };
    let is_in_docs = |name: &str| {
        [format!("{name}("), format!("`{name}"), format!(".{name}")].iter().any(|use_| pages.contains(use_))
    };
    let is_of_an_error = |signature: &Signature| {
        let class = signature.owner.and_then(|owner| catalog.classes.get(&owner));
        class.is_some_and(|class| class.ancestors.iter().any(|it| it.as_str() == "builtins:BaseException"))
    };
    let is_helper = |signature: &Signature| {
        let name = signature.symbol.name();
        let is_described =
            if signature.receiver.is_some() { !signature.doc.is_empty() } else { signature.doc.contains(">>>") };
        let is_shown = offered.contains(name) || is_described || is_in_docs(name);
        let is_hook = signature.receiver.is_some() && HOOKS.iter().any(|prefix| name.starts_with(prefix));
        let is_unlisted = signature.owner == Some(signature.symbol) && !uses.listed.is_empty();
        shows_calls
            && selection.symbols.is_empty()
            && (uses.called.contains(name) || is_hook || is_unlisted)
            && !name.starts_with("__")
            && !is_shown
    };
    // Whoever sends a request can reach a view.
    let is_view =
        |it: &Signature| layout.application().django.is_some() && it.parameters.iter().any(|it| it.name == "request");
    let own = catalog.signatures.values().filter(|signature| signature.location.is_some() && !is_view(signature));
    let hidden = own.filter(|it| {
        is_helper(it) || is_of_an_error(it) || matches!(it.action, Action::Call(callee) if is_in_the_wings(callee))
    });
    hidden.map(|signature| signature.symbol).collect()
}
