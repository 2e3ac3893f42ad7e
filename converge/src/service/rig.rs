//! The running services, and whether their data is still the seed data.

use std::sync::Arc;

use ecg_evidence::{Action, Case, Catalog, Misfit, Observation, Response, Step, Symbol};
use ecg_lang::{Api, Build, Cast, Endpoint, LangError, Services, System};

use super::facts::responses;
use crate::Lab;

pub struct Rig<'a> {
    system: Box<dyn System + 'a>,
    pub api: Arc<dyn Api>,
    /// While it holds, cases share one reset.
    is_clean: bool,
}

pub fn operation(step: &Step) -> Option<Symbol> {
    if let Action::Call(symbol) = step.action { Some(symbol) } else { None }
}

/// The operation of the last request.
pub fn subject(case: &Case) -> Option<Symbol> {
    case.steps.iter().rev().find_map(operation)
}

pub fn is_together(step: &Step) -> bool {
    step.twist().sending.as_ref().is_some_and(|it| it.together)
}

/// Whether it is one request after another, with nothing arranged and nothing checked.
pub fn is_plain(case: &Case) -> bool {
    let is_plain = |step: &Step| {
        let sending = step.twist().sending.clone().unwrap_or_default();
        !sending.together && sending.fault.is_none() && sending.restart.is_none() && sending.after.is_none()
    };
    case.steps.iter().all(|step| operation(step).is_some() && is_plain(step))
}

pub fn only_reads(case: &Case) -> bool {
    let reads = |step: &Step| {
        let is_safe = |it: Symbol| matches!(it.operation(), Some(("GET" | "HEAD" | "OPTIONS", _)));
        operation(step).is_none_or(is_safe) && step.twist().sending.as_ref().is_none_or(|it| it.after.is_none())
    };
    case.steps.iter().all(reads)
}

/// Whether every request was answered, and none met the sandbox's wall.
pub fn is_whole(case: &Case, seen: &Observation) -> bool {
    let is_answer = |it: &Response| it.status != 0 && it.blocked.is_empty() && !it.is_cut;
    responses(seen).len() == case.steps.len() && responses(seen).iter().all(is_answer)
}

impl<'a> Rig<'a> {
    pub fn start(lab: &Lab<'a>, services: &'a dyn Services, build: Build) -> Result<Self, LangError> {
        let mut system = services.start(lab.sandbox, build)?;
        system.give_up_at(lab.until());
        let whole = system.api()?;
        let mut catalog = whole.catalog().clone();
        let excluded = &lab.settings.excluded_symbols;
        let is_allowed = |it: &Symbol| !excluded.is_match(it.as_str()) && !excluded.is_match(it.label());
        catalog.targets.retain(is_allowed);
        catalog.signatures.retain(|it, _| is_allowed(it));
        catalog.examples.retain(|case| case.steps.iter().filter_map(operation).all(|it| is_allowed(&it)));
        Ok(Self { system, api: Arc::new(Allowed { whole, catalog }), is_clean: true })
    }

    /// For the search, which leaves it in any state.
    pub fn system(&mut self) -> &mut dyn System {
        self.is_clean = false;
        &mut *self.system
    }

    /// Whether all its operations are still offered. A stored case may predate an edit.
    pub fn knows(&self, case: &Case) -> bool {
        case.steps.iter().filter_map(operation).all(|it| self.api.operation(it).is_some())
    }

    pub fn reset(&mut self) -> Result<(), LangError> {
        if !self.is_clean {
            self.system.reset()?;
            self.is_clean = true;
        }
        Ok(())
    }

    /// In the present state, one after another.
    pub fn run_all(&mut self, cases: &[&Case]) -> Result<Vec<Observation>, LangError> {
        self.is_clean &= cases.iter().all(|it| only_reads(it));
        let mut seen = Vec::new();
        while seen.len() < cases.len() {
            let batch = self.system.run(&cases[seen.len()..], false)?;
            seen.extend(if batch.is_empty() { vec![Observation::default()] } else { batch });
        }
        Ok(seen)
    }

    /// In the present state, with logs.
    pub fn run(&mut self, case: &Case) -> Result<Observation, LangError> {
        self.is_clean &= only_reads(case);
        Ok(self.system.run(&[case], true)?.pop().unwrap_or_default())
    }

    /// From the seed data.
    pub fn alone(&mut self, case: &Case) -> Result<Observation, LangError> {
        self.reset()?;
        self.run(case)
    }
}

/// Without the operations that the settings exclude. Nothing may call those, not even to make an argument.
struct Allowed {
    whole: Arc<dyn Api>,
    catalog: Catalog,
}

impl Api for Allowed {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn operation(&self, symbol: Symbol) -> Option<&Endpoint> {
        let has = |catalog: &Catalog| catalog.signatures.contains_key(&symbol);
        self.whole.operation(symbol).filter(|_| has(&self.catalog) || !has(self.whole.catalog()))
    }

    fn broken(&self) -> &[(Symbol, String)] {
        self.whole.broken()
    }

    fn cast(&self) -> &Cast {
        self.whole.cast()
    }

    fn allows(&self, request: &Step) -> bool {
        self.whole.allows(request)
    }

    fn misfit(&self, operation: Symbol, response: &Response) -> Option<Misfit> {
        self.whole.misfit(operation, response)
    }
}
