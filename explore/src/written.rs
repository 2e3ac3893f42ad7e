//! Judges a case of a rule that a user wrote.

use ecg_evidence::{Case, Category, Cause, Observation, Oracle};

use crate::oracle::crash;
use crate::{Breach, Index, Judgement};

/// `None` if the case is not one of a rule, or there is nothing special in how it ended.
pub fn judge(index: &Index, case: &Case, observation: &Observation) -> Option<Judgement> {
    let rule = case.subject().filter(|subject| index.catalog.properties.contains(subject))?;
    let failure = observation.failure()?;
    let home = index.signature(rule)?.location.as_ref()?;
    let site = failure.frames.last().filter(|frame| frame.location.path == home.path);
    if let Some(site) = site.filter(|_| failure.category == Category::Assertion) {
        let (function, error) = (rule.to_string(), failure.class.name().to_owned());
        let cause = Cause { oracle: Oracle::Property, function, statement: site.statement.clone(), error };
        return Some(Judgement::Breach(Box::new(Breach { cause, case: case.clone(), site: Some(site.clone()) })));
    }
    // An input that the project turns away says nothing of the rule.
    Some(match crash(index, case.clone(), failure) {
        Judgement::Expected(_) => Judgement::Noise,
        other => other,
    })
}
