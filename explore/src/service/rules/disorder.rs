//! Requests that are repeated, reordered or sent together, calls that go wrong, and restarts.

use ecg_evidence::{Case, Expectation, Interference, Name, Observation, Oracle, Step, Trouble};

use super::base::Base;
use super::bodies::{responses, status};
use super::invariants::followed_by;
use super::lifecycle::is_missing;
use super::requests::*;
use super::trial::{Trial, Tried};

/// The first of a crowd often finds a warm connection, and is done before the others begin.
const CROWD: usize = 6;
/// A lost answer comes first, being the likeliest in real life of those that do the same harm.
pub const TROUBLES: [Trouble; 4] = [Trouble::LoseAnswer, Trouble::Duplicate, Trouble::Drop, Trouble::Fail];
/// Past a common time limit of one second.
pub const SLOW: Trouble = Trouble::Delay(1200);

/// The sequence with its last request sent many times at once.
pub fn crowded(case: &Case) -> Case {
    let copy = sent(&case.steps[case.steps.len() - 1], |it| it.together = true);
    joined(&case.steps, std::iter::repeat_n(copy, CROWD - 1))
}

/// Whether a status is the service's own failure. Under strain, it may honestly say that it is unavailable.
pub fn is_failure(status: u16) -> bool {
    status == 0 || (status >= 500 && !(502..=504).contains(&status))
}

impl Trial<'_> {
    /// Runs a case that departs from the base at its last request. Gives whether it broke an invariant.
    pub fn strain(&mut self, base: &Base, case: &Case, needed: usize) -> Tried<bool> {
        let Some(seen) = self.attempt(case, needed)? else { return Ok(false) };
        let broken = self.broken()?;
        let is_plain = case.steps.iter().map(sending).all(|it| !it.together && it.fault.is_none());
        if let Some(invariant) = &broken {
            if is_plain {
                self.blame(case, invariant)?;
            } else if !self.knows(Oracle::Invariant, Some(base.target), &invariant.name) {
                // The race or fault is to blame only if the same requests do no harm without it.
                let calm = case.steps.iter().map(|step| sent(step, |it| (it.together, it.fault) = (false, None)));
                let calm = joined(&[], calm);
                self.reset()?;
                self.run(&calm)?;
                match self.broken()? {
                    Some(invariant) => self.blame(&calm, &invariant)?,
                    None => {
                        self.confirm(Oracle::Invariant, base.target, &invariant.name, followed_by(case, invariant))?
                    }
                };
            }
            self.reset()?;
        }
        self.note_failure(case, &seen, needed)?;
        Ok(broken.is_some_and(|it| self.knows(Oracle::Invariant, None, &it.name)))
    }

    fn note_failure(&mut self, case: &Case, seen: &Observation, from: usize) -> Tried {
        let is_ours = |at: &usize| status(seen, *at).is_some_and(is_failure) && responses(seen)[*at].blocked.is_empty();
        let Some(at) = (from..case.steps.len()).find(is_ours) else { return Ok(()) };
        let Some(target) = operation(&case.steps[at]) else { return Ok(()) };
        let detail = responses(seen)[at].status.to_string();
        self.confirm(Oracle::ServerError, target, &detail, checked(case, Expectation::NoServerError(at)))?;
        self.reset()
    }

    /// Makes each call that the last request leads to go wrong, in each of these ways.
    pub fn faults(&mut self, base: &Base, troubles: &[Trouble]) -> Tried {
        let (at, case) = (base.at(), self.fresh(base));
        let Some(seen) = self.attempt(&case, at + 1)? else { return Ok(()) };
        let callees: Vec<Name> = responses(&seen)[at].calls.iter().map(|it| it.callee).take(4).collect();
        for (place, callee) in callees.iter().enumerate() {
            let call = callees[..=place].iter().filter(|it| *it == callee).count() as u8;
            for trouble in troubles {
                let mut case = self.fresh(base);
                let fault = Interference { callee: *callee, call, trouble: *trouble };
                case.steps[at] = sent(&case.steps[at], |it| it.fault = Some(fault));
                if self.strain(base, &case, at)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Repeats the last request, and pairs it with each other write to the same thing: before, after and at once.
    pub fn orders(&mut self, base: &Base, others: &[Base]) -> Tried {
        let (at, case) = (base.at(), self.fresh(base));
        self.strain(base, &joined(&case.steps, [case.steps[at].clone(), case.steps[at].clone()]), at + 1)?;
        for other in others.iter().filter_map(|it| redirected(it, base)).take(4) {
            for (is_first, together) in [(true, false), (false, false), (false, true)] {
                let case = self.fresh(base);
                let mut pair = [case.steps[at].clone(), sent(&other, |it| it.together = together)];
                if is_first {
                    pair.reverse();
                }
                self.strain(base, &joined(&case.steps[..at], pair), at)?;
            }
        }
        Ok(())
    }

    /// Restarts each service and dependency between creating a thing and reading it, once in a whole search.
    pub fn restarts(&mut self, base: &Base) -> Tried {
        let (api, at) = (self.api.clone(), base.at());
        let cast = api.cast();
        let speaks = |name: &Name| {
            api.catalog().targets.iter().any(|it| it.module() == name.as_str())
                || cast.proxied.iter().any(|(caller, callee)| caller == name || callee == name)
        };
        // Without a database, a service may well be meant to forget.
        if cast.restartable.iter().all(speaks) {
            return Ok(());
        }
        for name in cast.restartable.iter().filter(|it| !speaks(it) || it.as_str() == base.target.module()) {
            if self.record.restarted.contains(name) {
                continue;
            }
            let Some((case, read)) = self.with_item(base, "GET")? else { break };
            let case = joined(&case.steps, [read.clone(), sent(&read, |it| it.restart = Some(*name)), read]);
            let Some(seen) = self.attempt(&case, at + 2)? else { break };
            self.record.restarted.push(*name);
            if is_missing(&case, &seen, at + 3) {
                self.confirm(Oracle::Lifecycle, base.target, "lost", checked(&case, Expectation::Succeeds(at + 3)))?;
            }
            self.note_failure(&case, &seen, at + 2)?;
            // Stale connections would be blamed on the requests that come next.
            self.reset()?;
        }
        Ok(())
    }
}

/// The last request of `other`, aimed at the thing that `base` makes, if it is of the same kind.
fn redirected(other: &Base, base: &Base) -> Option<Step> {
    let ((theirs, _), (ours, _)) = (maker(&other.case, other.at())?, maker(&base.case, base.at())?);
    let step = &other.case.steps[other.at()];
    let mut moved = Case::of(sent_by(step, sending(&base.case.steps[base.at()]).identity));
    let is_alike = operation(&other.case.steps[theirs]) == operation(&base.case.steps[ours]);
    let needs_more = (0..other.at()).any(|at| at != theirs && moved.uses(at));
    moved.renumber(|_| ours);
    moved.steps.pop().filter(|it| is_alike && !needs_more && is_write(it) && other.target != base.target)
}
