//! Names the cause of a case that gave two outcomes.

use ecg_evidence::{Case, Condition, Conditions, Flake, Observation, Outcome, Sighting, Unsteadiness};
use ecg_lang::{LangError, Run, Session, Syntax};

use crate::budget::Budget;
use crate::worlds::Worlds;
use crate::{cause, wording};

/// About how many new worlds one bisection takes.
const WORLDS_TO_NAME: u32 = 8;

/// A case that gave `usual` in the baseline, and `other` under `conditions`.
#[derive(Clone)]
pub struct Varied {
    pub case: Case,
    pub usual: Observation,
    pub other: Observation,
    pub conditions: Conditions,
}

/// Bisects several cases side by side, so that each new world serves them all.
pub struct Inquiry<'v> {
    varied: &'v [Varied],
    run: Run,
    seen: Vec<(Conditions, Vec<Observation>)>,
}

impl<'v> Inquiry<'v> {
    pub fn new(varied: &'v [Varied], run: Run) -> Self {
        Self { varied, run, seen: Vec::new() }
    }

    /// `differs` says whether an observation of the case at `at` is another outcome than its usual one.
    pub fn name(
        &mut self,
        worlds: &mut Worlds,
        at: usize,
        differs: impl Fn(&Observation) -> bool,
        budget: Budget,
    ) -> Result<Flake, LangError> {
        let Varied { case, usual, other, conditions } = &self.varied[at];
        let steady = Conditions { held: conditions.held, ..Conditions::baseline() };
        let mut other = other.clone();
        let is_affordable = !self.seen.is_empty() || budget.affords(worlds.cost * WORLDS_TO_NAME);
        let mut differs_under = |mixed: &Conditions| {
            let seen = self.observe(worlds, mixed, budget)?.get(at).filter(|seen| differs(seen));
            // The last to differ is the one with the fewest conditions changed.
            Ok(seen.map(|seen| other = seen.clone()).is_some())
        };
        let mut bisect = || match differs_under(conditions)? {
            false => Ok(Unsteadiness::EarlierCalls),
            true => cause::of(&steady, conditions, &mut differs_under)
                .map(|needed| if needed.is_empty() { Unsteadiness::Process } else { Unsteadiness::Conditions(needed) }),
        };
        let cause = match if is_affordable { bisect() } else { Err(LangError::OutOfTime) } {
            Err(LangError::OutOfTime | LangError::Blocked { .. }) => Unsteadiness::NotMeasured,
            cause => cause?,
        };
        let (one, another) = match &cause {
            Unsteadiness::Conditions(needed) => (describe(&steady, needed), describe(conditions, needed)),
            Unsteadiness::EarlierCalls => ("at first".to_owned(), "after other calls".to_owned()),
            Unsteadiness::Process => ("one process".to_owned(), "another process".to_owned()),
            Unsteadiness::NotMeasured => ("the search".to_owned(), "other conditions".to_owned()),
        };
        Ok(of(worlds.syntax(), cause, case, (one, usual), (another, &other)))
    }

    fn observe(
        &mut self,
        worlds: &mut Worlds,
        under: &Conditions,
        budget: Budget,
    ) -> Result<&[Observation], LangError> {
        let at = self.seen.iter().position(|(known, _)| known == under).unwrap_or(self.seen.len());
        if at == self.seen.len() {
            if !budget.affords(worlds.cost * 2) {
                return Err(LangError::OutOfTime);
            }
            let cases: Vec<&Case> = self.varied.iter().map(|it| &it.case).collect();
            self.seen.push((under.clone(), Session::observe(&mut *worlds.under(under)?, &cases, self.run)?));
        }
        Ok(&self.seen[at].1)
    }
}

pub fn describe(conditions: &Conditions, which: &[Condition]) -> String {
    which.iter().map(|it| conditions.describe(*it)).collect::<Vec<_>>().join("; ")
}

pub fn of(
    syntax: &dyn Syntax,
    cause: Unsteadiness,
    case: &Case,
    usual: (String, &Observation),
    other: (String, &Observation),
) -> Flake {
    let code = syntax.statements(case, usual.1);
    let sighting = |(under, seen)| Sighting { under, outcome: outcome(syntax, seen) };
    Flake { cause, case: case.clone(), code, usual: sighting(usual), other: sighting(other) }
}

/// What the earlier steps of a case gave, how it ended, and what it left in its arguments.
pub fn outcome(syntax: &dyn Syntax, seen: &Observation) -> String {
    let left = |(at, value): &(usize, _)| format!("argument {} is left as {}\n", at + 1, syntax.value(value));
    let gave = |(at, outcome): (usize, &Outcome)| match outcome {
        Outcome::Returned(value) if at + 1 < seen.outcomes.len() && value.is_literal() => {
            Some(format!("step {} returns {}\n", at + 1, syntax.value(value)))
        }
        _ => None,
    };
    let earlier: String = seen.outcomes.iter().enumerate().filter_map(gave).collect();
    earlier + &wording::ending(syntax, seen.end()) + "\n" + &seen.after.iter().map(left).collect::<String>()
}
