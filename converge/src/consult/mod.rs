//! Asks a model about what the search left, and has each answer judged as a proposal.

mod subject;

use std::time::Duration;

use ecg_evidence::{ModuleReport, Selection};
pub use ecg_explore::model::{Address, Cost, Endpoint, Key};
use ecg_explore::model::{Model, Wish, code_in};
use ecg_lang::LangError;
use serde::Serialize;

use crate::budget::Budget;
use crate::proposal::{Form, Gains, Proposal};
use crate::{Lab, LabError, Limit};
use subject::Question;

/// With less, an answer would be paid for and not judged.
const LEAST_TO_JUDGE: Duration = Duration::from_secs(1);

pub struct Consulted {
    pub cost: Cost,
    pub suggestions: Vec<Suggestion>,
    /// Questions for which there was no time, no tokens or no endpoint left.
    pub unasked: usize,
}

#[derive(Serialize)]
pub struct Suggestion {
    pub target: &'static str,
    pub form: &'static str,
    pub added: Gains,
    pub evidence: Vec<String>,
    /// Why it was not kept.
    pub turned_away: Option<String>,
}

impl Consulted {
    pub fn added(&self) -> Gains {
        let sum = |of: fn(&Gains) -> usize| self.suggestions.iter().map(|it| of(&it.added)).sum();
        Gains { branches: sum(|it| it.branches), kills: sum(|it| it.kills), bugs: sum(|it| it.bugs) }
    }
}

impl Lab<'_> {
    /// A run in half of the time, and the model in the rest.
    pub fn run_with(
        &mut self,
        endpoint: &Endpoint,
        modules: &[Selection],
    ) -> Result<(Vec<ModuleReport>, Consulted), LabError> {
        let (limit, budget) = (self.settings.limit, Budget { until: self.until(), stop: self.stop });
        self.settings.limit = budget.share(0.5).until.map_or(limit, Limit::Until);
        let reports = self.run(modules);
        // The search may have ended early, with nothing more to find.
        let was_cut_short = budget.until.is_some() && !Budget { until: self.until(), ..budget }.affords(LEAST_TO_JUDGE);
        self.settings.limit = limit;
        let mut reports = reports?;
        let consulted = self.consult(endpoint, &reports)?;
        if was_cut_short && consulted.suggestions.is_empty() && budget.affords(LEAST_TO_JUDGE * 2) {
            let strength = |it: &ModuleReport| [it.branches, it.mutants].map(|tally| tally.map(|it| it.hit));
            for later in self.run(modules)?.into_iter().filter(|it| it.cases > 0) {
                if let Some(report) = reports.iter_mut().find(|it| it.module == later.module) {
                    let cases = report.cases + later.cases;
                    if strength(&later) >= strength(report) {
                        *report = later;
                    }
                    report.cases = cases;
                }
            }
        }
        Ok((reports, consulted))
    }

    fn consult(&self, endpoint: &Endpoint, reports: &[ModuleReport]) -> Result<Consulted, LabError> {
        let budget = Budget { until: self.until(), stop: self.stop };
        let questions = if budget.is_stopped() { Vec::new() } else { subject::questions(self, reports) };
        let mut model = Model::new(endpoint, self.store, budget.until, self.stop);
        let proposer = endpoint.name.as_ref().map_or_else(|| "a model".to_owned(), |name| format!("the model {name}"));
        let mut suggestions = Vec::new();
        for question in questions.iter().take_while(|_| budget.affords(LEAST_TO_JUDGE)) {
            if let Some(answer) = model.ask(&question.prompt)? {
                suggestions.push(self.weigh(question, &answer, &proposer)?);
            }
        }
        Ok(Consulted { unasked: questions.len() - model.cost.sent - model.cost.cached, cost: model.cost, suggestions })
    }

    fn weigh(&self, question: &Question, answer: &str, proposer: &str) -> Result<Suggestion, LabError> {
        let (target, form) = (question.target.as_str(), question.wish.name());
        let nothing = Suggestion { target, form, added: Gains::default(), evidence: Vec::new(), turned_away: None };
        let Some(code) = code_in(answer) else {
            return Ok(Suggestion { turned_away: Some("it holds no block of code".to_owned()), ..nothing });
        };
        let form = match question.wish {
            Wish::Inputs => Form::Seeds(code),
            Wish::Property => Form::Property(code),
            Wish::Test => Form::Test(code),
        };
        match self.judge(&Proposal { target: target.to_owned(), proposer: proposer.to_owned(), form }) {
            Ok(judged) => {
                let turned_away = judged.turned_away.map(|it| it.reason);
                Ok(Suggestion { added: judged.gains, evidence: judged.evidence, turned_away, ..nothing })
            }
            Err(LabError::Lang(LangError::OutOfTime)) => {
                Ok(Suggestion { turned_away: Some("the time ran out before it was judged".to_owned()), ..nothing })
            }
            // Whatever an answer does to a worker, the run keeps its report.
            Err(LabError::Lang(error)) => Ok(Suggestion { turned_away: Some(error.to_string()), ..nothing }),
            Err(error) => Err(error),
        }
    }
}
