//! What one response can show: a server error, or a departure from the schema.

use std::collections::BTreeSet;

use ecg_evidence::{
    Action, Case, Cause, Check, Expectation, Misfit, Observation, Oracle, Outcome, Response, Step, Symbol, Traffic,
};
use ecg_lang::{Api, LangError, System};
use rustc_hash::FxHashMap;

use super::requests::{has_zero_byte, is_mislabelled, replace_zero_bytes};
use super::state::looseness;
use crate::service::Finding;

/// A cause is reported again when a case for it is more likely to stand in a clean state.
const MOST_REPORTS: u8 = 3;
/// Kinds of departure from one operation's schema.
const MOST_MISFITS: usize = 4;

#[derive(Default)]
pub struct Oracles {
    /// With the rank of the best case, and how many were reported.
    reported: FxHashMap<Cause, ((u32, usize), u8)>,
    /// Server errors that wait to be told apart from the fault of zero bytes.
    doubtful: Vec<Finding>,
    pub zero_failures: BTreeSet<Symbol>,
    findings: Vec<Finding>,
}

/// Whether a response shows a fault of the service, as opposed to a refusal that it promised or was asked for.
pub fn is_server_error(api: &dyn Api, operation: Symbol, response: &Response) -> bool {
    let status = response.status.to_string();
    let is_documented = || api.operation(operation).is_some_and(|it| it.statuses.contains(&status));
    let is_asked_for = || response.sent.split(|it: char| !it.is_ascii_digit()).any(|number| number == status);
    match response.status {
        _ if response.is_astray || !response.blocked.is_empty() => false,
        // A slow answer may be what the request asked for, and a service that is down fell over an earlier one.
        0 => response.text.contains("closed"),
        500 => !(is_documented() && is_asked_for()),
        501..=599 => !is_documented() && !is_asked_for(),
        _ => false,
    }
}

/// The steps at `places`, which pick only from steps that keep their place, with what was observed of them.
pub fn part(
    case: &Case,
    observation: &Observation,
    places: impl Iterator<Item = usize> + Clone,
) -> (Case, Observation) {
    let responses = responses(observation);
    let traffic = Traffic { responses: places.clone().map(|at| responses[at].clone()).collect(), ..Traffic::default() };
    let outcomes = places.clone().map(|at| observation.outcomes[at].clone()).collect();
    let steps = places.map(|at| case.steps[at].clone()).collect();
    (Case { steps }, Observation { outcomes, traffic: Some(Box::new(traffic)), ..Observation::default() })
}

/// Those of the steps that were sent.
pub fn responses(observation: &Observation) -> &[Response] {
    let sent = observation.outcomes.iter().take_while(|it| matches!(it, Outcome::Returned(_))).count();
    observation.traffic.as_ref().map_or(&[], |it| &it.responses[..sent.min(it.responses.len())])
}

fn detail(misfit: &Misfit, response: &Response) -> String {
    match misfit {
        Misfit::Status(_) => format!("status {}", response.status),
        Misfit::ContentType(_) => "content type".to_owned(),
        Misfit::NotJson => "not JSON".to_owned(),
        Misfit::Body { pointer, keyword, .. } => format!("{keyword} at {pointer}"),
    }
}

impl Oracles {
    pub fn has_failed_on_zero(&self, operation: Symbol) -> bool {
        self.zero_failures.contains(&operation)
    }

    /// Judges the response to step `at`.
    pub fn judge(&mut self, api: &dyn Api, case: &Case, observation: &Observation, at: usize) {
        let (all, step) = (responses(observation), &case.steps[at]);
        let (response, Some(operation)) = (&all[at], step.signature) else { return };
        let (oracle, detail, expectation) = if is_server_error(api, operation, response) {
            (Oracle::ServerError, response.status.to_string(), Expectation::NoServerError(at))
        } else if response.is_astray || !(1..500).contains(&response.status) || !response.blocked.is_empty() {
            return;
        } else if is_mislabelled(step) && !response.succeeded() {
            // Few schemas list the refusal of a content type.
            return;
        } else {
            let Some(misfit) = api.misfit(operation, response) else { return };
            // A router may have turned its path away, so that the operation never saw it.
            if response.status == 404 && operation.path().contains('{') && !matches!(misfit, Misfit::Body { .. }) {
                return;
            }
            (Oracle::Schema, detail(&misfit, response), Expectation::Fits(at, misfit))
        };
        let mut finding = Finding::new(oracle, operation, &detail, Case::default(), Observation::default());
        let is_doubtful = oracle == Oracle::ServerError && case.steps[..=at].iter().any(has_zero_byte);
        let rank = (2 * looseness(case, &all[..=at]) + u32::from(!api.allows(step)), at);
        let is_known = is_doubtful && self.has_failed_on_zero(operation);
        if is_known || !self.is_wanted(&finding.cause, rank) && !is_doubtful {
            return;
        }
        (finding.case, finding.observation) = part(case, observation, 0..=at);
        finding.case.steps.push(Step::new(Action::Check(Check::Answers(Box::new(expectation))), []));
        finding.observation.outcomes.push(Outcome::Broken(Vec::new()));
        if !is_doubtful {
            let reports = self.reported.get(&finding.cause).map_or(0, |it| it.1);
            self.reported.insert(finding.cause.clone(), (rank, reports + 1));
            self.findings.push(finding);
        } else if self.doubtful.iter().all(|it| it.target != operation) {
            self.doubtful.push(finding);
        }
    }

    fn is_wanted(&self, cause: &Cause, rank: (u32, usize)) -> bool {
        let kin = || self.reported.keys().filter(|it| it.oracle == cause.oracle && it.function == cause.function);
        match self.reported.get(cause) {
            Some((best, reports)) => rank < *best && *reports < MOST_REPORTS,
            None => kin().count() < MOST_MISFITS,
        }
    }

    /// Sends the doubtful cases again without their zero bytes, and says how many requests that took.
    pub fn settle(&mut self, api: &dyn Api, system: &mut dyn System) -> Result<u64, LangError> {
        let mut sent = 0;
        while let Some(mut finding) = self.doubtful.pop() {
            let mut case = Case { steps: finding.case.steps[..finding.case.steps.len() - 1].to_vec() };
            case.steps.iter_mut().for_each(replace_zero_bytes);
            let Some(observation) = system.run(&[&case], false)?.pop() else { continue };
            sent += responses(&observation).len() as u64;
            let Some(response) = responses(&observation).get(case.steps.len() - 1) else { continue };
            if is_server_error(api, finding.target, response) {
                self.judge(api, &case, &observation, case.steps.len() - 1);
                continue;
            }
            self.zero_failures.insert(finding.target);
            // One cause, whichever operation met it first.
            finding.cause.function = String::new();
            finding.cause.error = "zero byte".to_owned();
            self.findings.extend((self.zero_failures.len() == 1).then_some(finding));
        }
        Ok(sent)
    }

    pub fn take_findings(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.findings)
    }
}
