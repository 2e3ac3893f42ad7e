//! Rules about sequences of requests: each is derived from a sequence that succeeded.

use std::sync::Arc;

use ecg_evidence::{Case, Observation, Oracle, Symbol};
use ecg_lang::{Api, LangError, System};

use super::Finding;

pub struct Rules {
    sent: u64,
}

impl Rules {
    pub fn new(_api: Arc<dyn Api>, _seed: u64) -> Self {
        Self { sent: 0 }
    }

    /// Takes note of a sequence whose last request succeeded. It is cheap, so every such sequence may be given.
    pub fn learn(&mut self, _case: &Case, _observation: &Observation) {}

    /// Does one short piece of work, which may reset the system.
    pub fn advance(&mut self, _system: &mut dyn System) -> Result<Vec<Finding>, LangError> {
        Ok(Vec::new())
    }

    /// Whether all that was learnt has been tried.
    pub fn is_idle(&self) -> bool {
        true
    }

    /// How many requests it has sent.
    pub fn sent(&self) -> u64 {
        self.sent
    }
}

pub fn is_grounded(_oracle: Oracle, _target: Symbol, _case: &Case, _observation: &Observation) -> bool {
    true
}
