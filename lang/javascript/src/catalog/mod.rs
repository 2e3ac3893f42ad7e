//! A module's targets, and all that is needed to call them.
//!
//! The worker reports what is there (`facts`), and each function is tied to its definition (`code`). Declarations,
//! JSDoc and use each add shapes.

mod built_ins;
mod classes;
mod code;
mod definitions;
mod facts;
mod functions;
mod interface;
pub(crate) mod jsdoc;
mod package;
mod parameters;
mod rules;
mod shapes;
mod surroundings;
pub(crate) mod types;
mod untyped;
pub mod usage;

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use ecg_evidence::{Catalog, Name, Selection, Shape, Signature, Symbol, nearest};
use ecg_lang::LangError;

use crate::Layout;
use code::Code;
use facts::Facts;
pub use interface::offers;
use package::Package;
pub use rules::maker;
pub(crate) use types::Lower;
use types::{Place, Types};
use usage::Usage;

/// How often the classes that types name are fetched from other modules. Their constructors may name more.
const MOST_ROUNDS: usize = 4;

pub trait Ask {
    /// Runs `handle(request)` of worker/`file`.cjs, with the module loaded.
    fn ask(
        &mut self,
        file: &str,
        request: serde_json::Value,
        deadline: Duration,
    ) -> Result<serde_json::Value, LangError>;
}

pub fn catalog(
    worker: &mut dyn Ask,
    layout: &Layout,
    selection: &Selection,
    _patience: Option<Duration>,
    suggested: Option<String>,
) -> Result<Catalog, LangError> {
    let module = selection.module.as_str();
    let (usage, types, package) = (Usage::of(layout, module), Types::new(layout, module), Package::of(layout, module));
    let mut modules = vec![module.to_owned()];
    modules.extend(layout.props(module).into_iter().filter(|it| it != module));
    let mut round = 0;
    loop {
        let facts = Facts::of(worker, &modules, &[])?;
        let code = Code::of(&facts, layout, module);
        let selection = &spelled_out(selection, &facts, &code);
        let mut builder = Builder::new(layout, selection, &facts, &code, &usage, &types, &package);
        let built = builder.build();
        let missing: Vec<_> = builder.wanted.iter().filter(|it| !modules.contains(it)).cloned().collect();
        round += 1;
        if missing.is_empty() || round == MOST_ROUNDS {
            let mut catalog = built.map(|()| builder.catalog)?;
            choose_targets(&mut catalog, selection)?;
            usage.install(&mut catalog, layout, module, suggested.as_deref());
            surroundings::install(&mut catalog, layout, module);
            return Ok(catalog);
        }
        modules.extend(missing);
    }
}

fn is_private_name(name: &str) -> bool {
    name.len() > 1 && (name.starts_with('_') || name.starts_with("$$"))
}

/// A user may name a default export by its own name, what hangs on it without it, and anything by an alias.
fn spelled_out(selection: &Selection, facts: &Facts, code: &Code) -> Selection {
    let exports = || facts.exports.iter().filter(|it| it.module == selection.module);
    let spell = |written: &String| {
        let (first, rest) = written.split_at(written.find('.').unwrap_or(written.len()));
        let is_named = |it: &&facts::Export| {
            it.function.is_some_and(|id| {
                facts.functions[id].name == first || code.function(id).is_some_and(|it| it.is_named(first))
            })
        };
        let at = |path: &str| exports().find(|it| it.path == path);
        let export = at(first).or_else(|| at(&format!("default.{first}"))).or_else(|| exports().find(is_named));
        let path = export.map(|it| it.function.and_then(|id| facts.export_of(id)).unwrap_or(it));
        path.map_or(written.clone(), |it| format!("{}{rest}", it.path))
    };
    let spell = |written: &String| {
        let path = spell(written);
        let function = exports().find(|it| it.path == path).and_then(|it| facts.export_of(it.function?));
        function.map_or(path, |it| it.path.clone())
    };
    Selection { symbols: selection.symbols.iter().map(spell).collect(), ..selection.clone() }
}

/// Keeps the targets that were asked for, in source order.
fn choose_targets(catalog: &mut Catalog, selection: &Selection) -> Result<(), LangError> {
    let is_within = |selection: &Selection, target: &Symbol| {
        // What a factory makes is explored with it.
        let class = catalog.signatures[target].owner.filter(|it| !catalog.signatures.contains_key(it));
        let makers = class.and_then(|it| catalog.classes.get(&it)).into_iter().flat_map(|it| &it.makers);
        selection.includes(target.path())
            || makers.into_iter().any(|it| selection.symbols.iter().any(|path| path == it.path()))
    };
    for symbol in &selection.symbols {
        let alone = Selection { symbols: vec![symbol.clone()], ..Selection::module(&selection.module) };
        if !catalog.targets.iter().any(|target| is_within(&alone, target)) {
            let near = nearest(symbol, catalog.targets.iter().map(|target| target.path()));
            return Err(LangError::Usage {
                message: format!("`{}` exports no function, class or method `{symbol}`", selection.module),
                hint: near.map(|near| format!("did you mean `{}:{near}`?", selection.module)),
            });
        }
    }
    let mut targets: Vec<_> = catalog.targets.iter().copied().filter(|it| is_within(selection, it)).collect();
    targets.sort_by_key(|target| (catalog.signatures[target].location.clone(), *target));
    targets.dedup();
    catalog.targets = targets;
    Ok(())
}

struct Builder<'a> {
    layout: &'a Layout,
    selection: &'a Selection,
    facts: &'a Facts,
    code: &'a Code,
    usage: &'a Usage,
    types: &'a Types<'a>,
    package: &'a Package,
    /// Whether the types are the project's own word, and whether they rule out null where they do not name it.
    owns_its_types: bool,
    is_strict: bool,
    catalog: Catalog,
    classes: Vec<classes::Kind<'a>>,
    class_names: Vec<(Name, Symbol)>,
    /// The users' `make_*` functions: by the class or the other type that each returns, and by the rest of its name.
    user_classes: Vec<(Symbol, Symbol)>,
    user_types: Vec<(Place, Symbol)>,
    user_names: Vec<(String, Symbol)>,
    /// The makers of built-in values, by callee and argument.
    recipes: HashMap<(Symbol, Shape), Symbol>,
    /// The modules whose classes a type names, and that were not looked at.
    wanted: BTreeSet<String>,
}

impl<'a> Builder<'a> {
    fn new(
        layout: &'a Layout,
        selection: &'a Selection,
        facts: &'a Facts,
        code: &'a Code,
        usage: &'a Usage,
        types: &'a Types<'a>,
        package: &'a Package,
    ) -> Self {
        let is_typescript = code.entry().is_some_and(|it| it.source.source_type().is_typescript());
        let is_borrowed = layout.declarations(&selection.module).is_some_and(|it| it.iter().any(|it| it == "@types"));
        Self {
            layout,
            selection,
            facts,
            code,
            usage,
            types,
            package,
            owns_its_types: !is_borrowed,
            is_strict: package.is_strict || !is_typescript,
            catalog: Catalog::default(),
            classes: Vec::new(),
            class_names: Vec::new(),
            user_classes: Vec::new(),
            user_types: Vec::new(),
            user_names: Vec::new(),
            recipes: HashMap::new(),
            wanted: BTreeSet::new(),
        }
    }

    fn build(&mut self) -> Result<(), LangError> {
        built_ins::install(&mut self.catalog);
        self.find_classes();
        self.user_makers();
        self.classes.clone().iter().for_each(|kind| self.class(kind));
        let facts = self.facts;
        for export in &facts.exports {
            let is_first =
                export.function.and_then(|id| facts.export_of(id)).is_some_and(|it| std::ptr::eq(it, export));
            if is_first && !self.catalog.signatures.contains_key(&export.symbol()) {
                self.function(export);
            }
        }
        self.link_makers();
        self.mark_backstage();
        self.rules()
    }

    fn add(&mut self, signature: Signature, is_target: bool) {
        self.catalog.targets.extend(is_target.then_some(signature.symbol));
        self.catalog.signatures.insert(signature.symbol, signature);
    }

    fn is_named(&self, symbol: Symbol) -> bool {
        symbol.module() == self.selection.module && self.selection.symbols.iter().any(|path| path == symbol.path())
    }

    /// Exports that the package's entries do not pass on. A class may be reached through what they return.
    fn mark_backstage(&mut self) {
        let module = self.selection.module.as_str();
        let offered = self.package.offered(self.layout, self.types, module).filter(|_| !rules::is_props(module));
        let Some((offered, entry)) = offered.zip(self.code.entry()) else { return };
        for target in &self.catalog.targets {
            let outermost = target.path().split('.').next().unwrap_or_default();
            let place = self.types.at(&Place::module(&entry.source.file), outermost);
            if self.catalog.signatures[target].receiver.is_none() && place.is_some_and(|it| !offered.contains(&it.name))
            {
                self.catalog.backstage.push(*target);
            }
        }
    }
}
