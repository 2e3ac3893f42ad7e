//! Cases as pytest code. For now they are shown as data.

use ecg_evidence::{Bug, Case, Evidence, Observation, Value};

pub struct Pytest;

impl Pytest {
    pub fn new(_: std::sync::Arc<super::Layout>) -> Self {
        Self
    }
}

impl crate::Guards for Pytest {
    fn fence(&self) -> &'static str {
        "python"
    }
    fn value(&self, value: &Value) -> String {
        format!("{value:?}")
    }
    fn statements(&self, case: &Case, _: &Observation) -> String {
        format!("{case:?}")
    }
    fn reproduction(&self, bug: &Bug) -> String {
        format!("{:?}", bug.case)
    }
    fn preview(&self, evidence: &Evidence) -> String {
        format!("{:?}", evidence.body)
    }
}
