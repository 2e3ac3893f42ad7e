//! Running a rule's cases, and keeping what they find.

use std::sync::Arc;

use ecg_evidence::{Case, Cause, Name, Observation, Oracle, Step, Symbol};
use ecg_lang::{Api, LangError, System};
use fastrand::Rng;

use super::bodies::{all_succeeded, responses};
use super::requests::{operation, path_arguments, request, sending};
use crate::service::Finding;

pub type Tried<T = ()> = Result<T, LangError>;

/// What lasts from one piece of work to the next.
#[derive(Default)]
pub struct Record {
    pub sent: u64,
    pub causes: Vec<Cause>,
    pub findings: Vec<Finding>,
    /// The search's latest sequences that wrote something, since the last reset.
    pub history: Vec<Case>,
    /// Invariants that break without a race or a fault, so that the search would keep breaking them.
    pub retired: Vec<String>,
    pub inquests: u32,
    pub restarted: Vec<Name>,
}

pub struct Trial<'a> {
    pub api: Arc<dyn Api>,
    pub system: &'a mut dyn System,
    pub record: &'a mut Record,
    pub rng: &'a mut Rng,
    /// Whether nothing was sent since a reset.
    pub is_clean: bool,
    /// Whether something broke in shared state, but not from the seed data. Another sequence may show it.
    pub is_unsettled: bool,
}

impl Trial<'_> {
    pub fn run(&mut self, case: &Case) -> Tried<Observation> {
        self.is_clean = false;
        let observation = self.system.run(&[case], false)?.pop().ok_or(LangError::OutOfTime)?;
        self.record.sent += responses(&observation).len() as u64;
        Ok(observation)
    }

    pub fn reset(&mut self) -> Tried {
        if !self.is_clean {
            self.system.reset()?;
            self.record.history.clear();
            self.is_clean = true;
        }
        Ok(())
    }

    /// Runs a case whose first `needed` requests must succeed. Earlier cases may have used up what they need.
    pub fn attempt(&mut self, case: &Case, needed: usize) -> Tried<Option<Observation>> {
        let was_clean = self.is_clean;
        let mut observation = self.run(case)?;
        if !all_succeeded(&observation, needed) && !was_clean {
            self.reset()?;
            observation = self.run(case)?;
        }
        Ok(all_succeeded(&observation, needed).then_some(observation))
    }

    pub fn knows(&self, oracle: Oracle, target: Option<Symbol>, detail: &str) -> bool {
        let is_about = |cause: &Cause| target.is_none_or(|it| it.as_str() == cause.function);
        self.record.causes.iter().any(|it| it.oracle == oracle && it.error == detail && is_about(it))
    }

    /// Keeps a finding if its case shows it from the seed data, and leaves nothing of it behind.
    pub fn confirm(&mut self, oracle: Oracle, target: Symbol, detail: &str, case: Case) -> Tried<bool> {
        if self.knows(oracle, Some(target), detail) {
            return Ok(true);
        }
        let mut finding = Finding::new(oracle, target, detail, case, Observation::default());
        for _ in 0..if finding.is_race() { 4 } else { 1 } {
            self.reset()?;
            finding.observation = self.run(&finding.case)?;
            if finding.is_shown_by(&finding.case, &finding.observation) {
                self.record.causes.push(finding.cause.clone());
                self.record.findings.push(finding);
                return Ok(true);
            }
        }
        self.is_unsettled = true;
        Ok(false)
    }

    /// The operations that rules may use.
    pub fn operations(&self) -> impl Iterator<Item = Symbol> {
        let is_free = |it: &Symbol| self.api.operation(*it).is_some_and(|it| !it.is_reserved);
        self.api.catalog().targets.iter().copied().filter(is_free)
    }

    /// Reads that need no argument.
    pub fn views(&self, identity: Option<Name>) -> Vec<Step> {
        let reads = self.operations().filter(|it| it.operation().is_some_and(|(method, _)| method == "GET"));
        let reads = reads.filter(|it| !it.path().contains('{')).map(|it| request(it, Vec::new(), identity));
        reads.filter(|it| self.api.allows(it)).collect()
    }

    /// The read of a request's own path, by the same identity.
    pub fn reader(&self, step: &Step) -> Option<Step> {
        let symbol = operation(step)?;
        let wanted = Symbol::new(symbol.module(), &format!("GET {}", symbol.operation()?.1));
        let read = request(wanted, path_arguments(step), sending(step).identity);
        (self.operations().any(|it| it == wanted) && self.api.allows(&read)).then_some(read)
    }
}
