//! A rule that a service broke.

use ecg_evidence::{Action, Case, Cause, Check, Expectation, Observation, Oracle, Outcome, Symbol};

use super::rules::is_grounded;
use super::wording::{Wording, wording};

#[derive(Clone, Debug)]
pub struct Finding {
    pub cause: Cause,
    /// The operation that is to blame.
    pub target: Symbol,
    /// It ends in `Check::Answers`.
    pub case: Case,
    pub observation: Observation,
}

impl Finding {
    /// `detail` tells apart the findings of one oracle for one operation.
    pub fn new(oracle: Oracle, target: Symbol, detail: &str, case: Case, observation: Observation) -> Self {
        let cause = Cause { oracle, function: target.to_string(), statement: String::new(), error: detail.to_owned() };
        Self { cause, target, case, observation }
    }

    /// Whether a run, perhaps of a smaller case, breaks the same rule on the same ground. A broken check is not
    /// enough: without its first delivery, a second one rightly changes things.
    pub fn is_shown_by(&self, case: &Case, observation: &Observation) -> bool {
        observation.outcomes.len() == case.steps.len()
            && matches!(observation.end(), Outcome::Broken(_))
            && is_grounded(self.cause.oracle, self.target, case, observation)
    }

    /// Whether it may take several runs to show.
    pub fn is_race(&self) -> bool {
        self.case.steps.iter().any(|step| step.twist().sending.as_ref().is_some_and(|it| it.together))
    }

    /// Of its present case and observation.
    pub fn wording(&self) -> Wording {
        wording(self)
    }
}

/// What the last step of a case checks.
pub fn expectation(case: &Case) -> Option<&Expectation> {
    if let Action::Check(Check::Answers(expectation)) = &case.steps.last()?.action { Some(expectation) } else { None }
}
