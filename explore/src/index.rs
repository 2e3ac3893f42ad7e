//! The catalog, arranged for the lookups that every case needs.

use ecg_evidence::{Action, Case, Catalog, Class, Parameter, Signature, Step, Symbol};
use rustc_hash::FxHashMap;

pub struct Index<'c> {
    pub catalog: &'c Catalog,
    signatures: FxHashMap<Symbol, &'c Signature>,
    classes: FxHashMap<Symbol, &'c Class>,
    targets: FxHashMap<Symbol, usize>,
    /// The classes that the project itself defines and that can be made.
    pub(crate) own_classes: Vec<Symbol>,
}

impl<'c> Index<'c> {
    pub fn new(catalog: &'c Catalog) -> Self {
        let is_own = |symbol: &Symbol| catalog.signatures.get(symbol).is_some_and(|maker| maker.location.is_some());
        let own = catalog.classes.iter().filter(|(_, class)| class.makers.iter().any(is_own));
        Self {
            catalog,
            signatures: catalog.signatures.iter().map(|(symbol, signature)| (*symbol, signature)).collect(),
            classes: catalog.classes.iter().map(|(symbol, class)| (*symbol, class)).collect(),
            targets: catalog.targets.iter().copied().zip(0..).collect(),
            own_classes: own.map(|(symbol, _)| *symbol).collect(),
        }
    }

    pub fn signature(&self, symbol: Symbol) -> Option<&'c Signature> {
        self.signatures.get(&symbol).copied()
    }

    pub fn signature_of(&self, step: &Step) -> Option<&'c Signature> {
        // A value that was observed, such as a date in an example, names only its class.
        self.signature(step.signature.or(if let Action::Call(callee) = step.action {
            Some(callee).filter(|it| self.classes.contains_key(it))
        } else {
            None
        })?)
    }

    pub fn class(&self, symbol: Symbol) -> Option<&'c Class> {
        self.classes.get(&symbol).copied()
    }

    /// The parameter that takes a step's argument, and its place in the signature.
    pub fn parameter(&self, step: &Step, argument: usize) -> Option<(usize, &'c Parameter)> {
        let signature = self.signature_of(step)?;
        let at = signature.parameter(argument, step.arguments[argument].name)?;
        Some((at, &signature.parameters[at]))
    }

    /// The place in `catalog.targets` of the last target that a case calls.
    pub fn target_of(&self, case: &Case) -> Option<usize> {
        case.base().steps.iter().rev().find_map(|step| self.targets.get(&step.signature?).copied())
    }

    /// The server that a signature starts or talks to.
    pub fn server_of(&self, signature: &Signature) -> Option<Symbol> {
        signature.owner.filter(|owner| self.catalog.servers.contains(owner))
    }

    /// The server that a case starts in its first step.
    pub fn server_in(&self, case: &Case) -> Option<Symbol> {
        self.server_of(self.signature_of(case.steps.first()?)?)
    }

    pub fn descends(&self, class: Symbol, ancestor: Symbol) -> bool {
        class == ancestor || self.class(class).is_some_and(|class| class.ancestors.contains(&ancestor))
    }

    /// Whether every step still names something in the catalog. A stored case may predate an edit.
    pub fn knows(&self, case: &Case) -> bool {
        let known = |step: &Step| {
            step.signature.is_none() || self.signature_of(step).is_some_and(|it| it.action == step.action)
        };
        case.steps.iter().all(known) && self.target_of(case).is_some()
    }
}
