//! Runs cases on both sides of a fix, and keeps the smallest that break a rule on the old side alone.

use ecg_evidence::{Basis, Bug, Case, Category, Cause, Observation, Oracle, Outcome};
use ecg_explore::{Breach, Doubt, Finding, Generator, Index, Judgement, derive, family, judge, shrink};
use ecg_lang::{LangError, Run};

use super::stretch;
use crate::budget::Budget;
use crate::bugs::{self, STARVED, never_ends, run_once};
use crate::job::Module;
use crate::worlds::{WARM, Worlds};
use crate::{triage, wording};

/// How many neighbours of a case that still fails are tried, in case the fix reached one of them.
const NEIGHBOURS: usize = 192;
/// How often a text that is only slow is made twice as long.
const DOUBLINGS: usize = 3;

pub struct Pair<'p, 'w> {
    pub before: &'p Module<'p>,
    pub now: &'p Module<'p>,
    pub old: &'p mut Worlds<'w>,
    pub new: &'p mut Worlds<'w>,
    pub after: &'p mut Option<Worlds<'w>>,
}

#[derive(Default)]
pub struct Judged {
    /// Each with the number of plain worlds in which it broke.
    pub proven: Vec<(Bug, u32)>,
    pub dropped: Vec<(String, String)>,
    pub unfixed: usize,
}

type Broken = (Breach, Observation);
/// One of `Judged::proven`, or why the case proves nothing.
type Attempt = Result<(Bug, u32), String>;

/// Any call that stalls counts here, however large its input: the other side shows that it need not.
pub fn breach(index: &Index, case: &Case, seen: &Observation) -> Option<Breach> {
    judge(index, case, seen).breach().or_else(|| {
        let function = case.subject().filter(|_| *seen.end() == Outcome::Stalled && case.derivation().is_none())?;
        let (function, statement, error) = (function.to_string(), String::new(), String::new());
        Some(Breach {
            cause: Cause { oracle: Oracle::Hang, function, statement, error },
            case: case.clone(),
            site: None,
        })
    })
}

/// Whether the case ran to a result, or was turned away on purpose.
pub fn holds(index: &Index, case: &Case, earlier: &Observation, seen: &Observation) -> bool {
    let place = |it: &Observation| it.failure().map(|it| (it.class, it.frames.last().map(|it| it.statement.clone())));
    // To document a crash is not to fix it.
    let is_the_same = place(seen).is_some() && place(seen) == place(earlier);
    let is_sound = matches!(judge(index, case, seen), Judgement::Fine | Judgement::Expected(_));
    is_sound && !is_the_same && index.knows(case) && seen.blocked().is_none()
}

/// A case that differs a little, under the same rule.
pub fn neighbour(index: &Index, generator: &mut Generator, case: &Case) -> Option<Case> {
    let near = generator.neighbour(case.base());
    match case.derivation() {
        Some(derivation) => derive(index, &derivation.rule, &near),
        None => Some(near),
    }
}

impl Pair<'_, '_> {
    /// What these cases break on the old side. Unless they are `trusted`, their inputs must be ones that it took.
    pub fn findings(&mut self, cases: &[Case], trusted: bool, budget: Budget) -> Result<Vec<Finding>, LangError> {
        let index = self.before.index;
        let cases: Vec<&Case> = cases.iter().filter(|case| index.knows(case)).collect();
        let mut findings = Vec::new();
        for chunk in cases.chunks(16).take_while(|_| trusted || budget.lasts()) {
            let run = if trusted { Run::APART } else { Run::OUTLINE };
            for (case, observation) in chunk.iter().zip(self.old.probed.observe(chunk, run)?) {
                let is_mistyped = observation.failure().is_some_and(|it| it.category == Category::Type);
                let doubt = Doubt::of(index, case).filter(|it| it.basis != Basis::Guessed || !is_mistyped);
                let doubt = if trusted { Some(Doubt::NONE) } else { doubt };
                if let Some((breach, doubt)) = breach(index, case, &observation).zip(doubt) {
                    findings.push(Finding { breach, observation, doubt, earlier: Vec::new() });
                }
            }
        }
        Ok(findings)
    }

    /// One for each cause.
    pub fn proofs(
        &mut self,
        generator: &mut Generator,
        mut findings: Vec<Finding>,
        budget: Budget,
    ) -> Result<Judged, LangError> {
        findings.sort_by_key(|it| (it.breach.cause.oracle == Oracle::Hang, it.doubt, it.breach.case.weight()));
        let mut families: Vec<(Cause, Vec<Finding>)> = Vec::new();
        for finding in findings {
            let cause = family(&finding.breach.cause);
            match families.iter_mut().find(|(known, _)| *known == cause) {
                Some((_, members)) => members.push(finding),
                None => families.push((cause, vec![finding])),
            }
        }
        let mut judged = Judged::default();
        for (cause, members) in families {
            let subject = members[0].breach.case.subject().map(|it| it.to_string()).unwrap_or_default();
            let proof = if budget.lasts() {
                self.proof(generator, &cause, &members, budget.share(0.5))
            } else {
                Err(LangError::OutOfTime)
            };
            match proof {
                Ok(Some(Ok(proven))) => judged.proven.push(proven),
                Ok(Some(Err(why))) => judged.dropped.push((subject, why)),
                Ok(None) => judged.unfixed += 1,
                Err(LangError::OutOfTime) => {
                    judged.dropped.push((subject, "the budget ended before it was judged".to_owned()));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(judged)
    }

    /// `None` if no case of this cause is fixed.
    fn proof(
        &mut self,
        generator: &mut Generator,
        cause: &Cause,
        members: &[Finding],
        budget: Budget,
    ) -> Result<Option<Attempt>, LangError> {
        let (index, first) = (self.before.index, &members[0]);
        let mut cases: Vec<Case> = members.iter().take(32).map(|it| it.breach.case.clone()).collect();
        // Each case that stalls costs a whole deadline.
        let stalls = *first.observation.end() == Outcome::Stalled;
        if stalls {
            cases.truncate(3);
        } else {
            cases.extend(bugs::reproduce(index, &mut *self.old.probed, first)?);
            let near = (0..NEIGHBOURS).filter_map(|_| neighbour(index, generator, &first.breach.case));
            cases.extend(near.filter(|case| Doubt::of(index, case).is_some_and(|doubt| doubt <= first.doubt)));
        }
        let Some((_, found)) = self.first_fixed(cause, &cases)? else { return Ok(None) };
        let (mut best, mut rounds) = (found.clone(), if stalls { 0..0 } else { 0..400 });
        let go_on = || budget.lasts() && rounds.next().is_some();
        shrink(index, found.0.case.clone(), go_on, |candidates| {
            Ok::<_, LangError>(self.first_fixed(cause, candidates)?.map(|(at, broken)| {
                best = broken;
                at
            }))
        })?;
        if cause.oracle == Oracle::Hang {
            let Some(endless) = self.endless(best, &found)? else {
                return Ok(Some(Err("it was slower before, but it ended".to_owned())));
            };
            best = endless;
        }
        let mut bug = wording::bug(self.before, best.0, stretch::folded(&found.0.case), best.1);
        // A doubt only lowers its rank, since the fix shows that the input mattered.
        if cause.oracle != Oracle::Hang {
            let (verdict, _) = triage::triage(self.before, self.old, generator, &mut bug)?;
            bug.rank += 200 * u32::from(verdict != ecg_evidence::Verdict::Confirmed);
        } else if stalls {
            bug.rule = bug.rule.replace("a small input", "this input");
            bug.ground = "It passed a deadline without instrumentation, and the fixed code answers at once.".to_owned();
            bug.risk = "One such input blocks its thread, and a longer one may do so for hours.".to_owned();
            bug.actual = format!("it has not ended after {} s", STARVED.deadline.as_secs());
        }
        bug.case = stretch::folded(&bug.case);
        let agreed = match bugs::refute(self.old, index, &mut bug, budget)? {
            Ok(agreed) => agreed,
            Err((_, why)) => return Ok(Some(Err(format!("before the fix, {why}")))),
        };
        for world in 0..WARM {
            let seen = run_once(self.new.plain(world)?, &bug.case, Run::APART)?;
            if !holds(self.now.index, &bug.case, &bug.observation, &seen) {
                return Ok(Some(Err(format!("under other conditions {}", wording::outcome(self.now, &seen)))));
            }
        }
        Ok(Some(Ok((bug, agreed))))
    }

    /// The first case that shows this cause on the old side and holds since, each from fresh state.
    fn first_fixed(&mut self, cause: &Cause, cases: &[Case]) -> Result<Option<(usize, Broken)>, LangError> {
        for (chunk, start) in cases.chunks(16).zip((0..).step_by(16)) {
            // Cases share state at first, which is quick.
            let seen = self.old.probed.observe(&chunk.iter().collect::<Vec<_>>(), Run::OUTLINE)?;
            let shown = chunk.iter().zip(seen).zip(start..);
            let broken: Vec<_> =
                shown.filter_map(|((case, seen), at)| Some((at, self.shows(cause, case, seen)?))).collect();
            let now =
                self.new.probed.observe(&broken.iter().map(|it| &it.1.0.case).collect::<Vec<_>>(), Run::OUTLINE)?;
            for ((at, (breach, earlier)), seen) in broken.iter().zip(now) {
                if holds(self.now.index, &breach.case, earlier, &seen) {
                    let alone = run_once(&mut *self.old.probed, &breach.case, Run::APART)?;
                    if let Some(broken) = self.shows(cause, &breach.case, alone)
                        && self.holds_since(&broken)?
                    {
                        return Ok(Some((*at, broken)));
                    }
                }
            }
        }
        Ok(None)
    }

    fn shows(&self, cause: &Cause, case: &Case, seen: Observation) -> Option<Broken> {
        let index = self.before.index;
        let breach = breach(index, case, &seen).filter(|it| family(&it.cause) == *cause)?;
        index.target_of(&breach.case).map(|_| (breach, seen))
    }

    fn holds_since(&mut self, (breach, earlier): &Broken) -> Result<bool, LangError> {
        for worlds in self.after.iter_mut().chain([&mut *self.new]) {
            let seen = run_once(&mut *worlds.probed, &breach.case, Run::APART)?;
            if !holds(self.now.index, &breach.case, earlier, &seen) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The smallest case may only just use up its fuel or its time, so larger ones are tried after it.
    fn endless(&mut self, smallest: Broken, found: &Broken) -> Result<Option<Broken>, LangError> {
        let longer = std::iter::successors(Some(found.0.case.clone()), stretch::doubled).take(1 + DOUBLINGS);
        let mut cases: Vec<Case> = [smallest.0.case.clone()].into_iter().chain(longer).collect();
        cases.dedup();
        for case in cases {
            let seen = run_once(&mut *self.old.probed, &case, STARVED)?;
            if never_ends(&seen) || matches!(seen.end(), Outcome::OutOfFuel { .. }) {
                let broken = (Breach { case, ..smallest.0.clone() }, smallest.1.clone());
                return Ok(self.holds_since(&broken)?.then_some(broken));
            }
        }
        Ok(None)
    }
}
