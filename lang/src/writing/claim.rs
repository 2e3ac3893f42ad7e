//! What a guard asserts.

use ecg_evidence::{
    Action, Aspect, Change, Check, Effect, Expect, Fact, Observation, Operation, Outcome, Pin, Side, Step, Subject,
    Symbol,
};

use super::Idiom;
use crate::Guard;

/// Each of them tells the sides apart, so more would only lengthen the test.
const MOST_FACTS: usize = 4;

/// Why a guard is expected to fail.
pub fn reason(guard: &Guard) -> String {
    let label = guard.evidence.bug().and_then(|bug| bug.label.as_ref());
    let label = label.map(|label| format!(" ({label})")).unwrap_or_default();
    format!("{}{label}: {}", guard.evidence.id, guard.evidence.summary)
}

/// A pin's facts. If they only say that a statement ran, what it left behind is asserted too.
pub fn asserted(pin: &Pin) -> Vec<Fact> {
    let is_idle = |fact: &Fact| match fact.subject {
        Subject::Result(step) => {
            !matches!(fact.expect, Expect::Raises(_)) && pin.case.steps.get(step).is_some_and(is_statement)
        }
        Subject::Sent | Subject::Argument(_) | Subject::Rows(_) => false,
    };
    let mut facts: Vec<_> = pin.facts.iter().filter(|fact| !is_idle(fact)).cloned().collect();
    if facts.is_empty() {
        facts.extend(pin.observation.facts().into_iter().find(|fact| matches!(fact.subject, Subject::Argument(_))));
    }
    facts
}

/// Whether a step is written as a statement, which has no result.
pub fn is_statement(step: &Step) -> bool {
    use Operation::{DeleteIndex, SetIndex};
    matches!(step.action, Action::Write(_) | Action::Operate(SetIndex | DeleteIndex) | Action::Check(Check::Assume))
}

/// One side as a pin, which ends where that side did.
pub fn side_as_pin(change: &Change, side: Side, idiom: &Idiom) -> Pin {
    let (mut case, observation) = (change.case.clone(), change.observation(side).clone());
    // A case that stalled does not say in which step.
    if case.invariant().is_none() && *observation.end() != Outcome::Stalled {
        case.steps.truncate(observation.outcomes.len().max(1));
    }
    let is_error = |fact: &&Fact| matches!(fact.expect, Expect::Raises(_));
    let mut facts: Vec<Fact> = change.facts(side).iter().filter(|it| !is_error(it)).take(MOST_FACTS).cloned().collect();
    let last = Subject::Result(observation.outcomes.len().saturating_sub(1));
    match error(&observation, idiom) {
        Some(class) => facts.push(Fact { subject: last, path: Vec::new(), expect: Expect::Raises(class) }),
        // The other side fails, or acts otherwise. The result is not known to be steady, but its class is.
        None if facts.is_empty() => {
            let is_class = |fact: &Fact| {
                fact.subject == last && fact.path.is_empty() && matches!(fact.expect, Expect::Instance(_))
            };
            facts.extend(observation.facts().into_iter().find(is_class));
        }
        None => {}
    }
    Pin { case, observation, facts, kills: Vec::new() }
}

/// The class of error with which a test of this would end.
pub fn error(seen: &Observation, idiom: &Idiom) -> Option<Symbol> {
    match seen.end() {
        Outcome::Raised(failure) => Some(failure.class),
        Outcome::Broken(_) => Some(idiom.assertion.into()),
        _ => None,
    }
}

/// Whether this side gives a warning, if that is the change.
pub fn warning(change: &Change, side: Side) -> Option<bool> {
    let warns = |side| change.observation(side).effects.contains(&Effect::Warning);
    (change.aspect == Aspect::Effect && warns(side) != warns(side.other())).then(|| warns(side))
}
