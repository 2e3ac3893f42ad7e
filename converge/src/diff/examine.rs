//! From a case whose digests differ to a stored change: shrink it, find the edit to blame, and try to refute it.

use std::time::Duration;

use ecg_evidence::{Aspect, Body, Case, Change, Evidence, Observation, Symbol, Verdict};
use ecg_explore::shrink;
use ecg_lang::{LangError, Run};

use super::contrast::{Contrast, Grade, contrast, grade, is_unknown_call, needed, never_ends, summary};
use super::pair::Pair;
use super::{NEW, OLD, both};
use crate::LabError;
use crate::budget::Budget;
use crate::worlds::{self, WARM};

const PATIENT: Run = Run { fuel: 100, deadline: Duration::from_secs(1), ..Run::APART };
/// With no edit to blame, chance is a likelier cause, so more worlds must agree.
const WORLDS_UNEXPLAINED: u32 = 8;

/// A difference, as the instrumented worlds show it.
#[derive(Clone)]
pub struct Lead {
    pub case: Case,
    pub seen: [Observation; 2],
    pub contrast: Contrast,
    pub grade: Grade,
}

/// What makes two differences one change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    /// The changed definition, or else the target.
    pub place: Symbol,
    pub aspect: Aspect,
    pub how: String,
}

impl Cause {
    pub fn id(&self) -> String {
        Change::id(self.place, self.aspect, &self.how)
    }
}

impl Pair<'_, '_> {
    /// One for each case that differs.
    pub fn leads(&mut self, cases: &[&Case], run: Run) -> Result<Vec<Option<Lead>>, LangError> {
        let [old, new] = both(self.apace, &mut self.worlds, |_, worlds| worlds.probed.observe(cases, run))?;
        let lead = |(case, seen): (&&Case, (Observation, Observation))| {
            let contrast = contrast(case, [&seen.0, &seen.1].map(std::slice::from_ref))?;
            let views = [&seen.0, &seen.1];
            if is_unknown_call(self.indexes, case, views) || self.target_of(case).is_none() {
                return None;
            }
            let grade = grade(self.indexes, case, views, &contrast);
            Some(Lead { case: (*case).clone(), seen: seen.into(), contrast, grade })
        };
        Ok(cases.iter().zip(old.into_iter().zip(new)).map(lead).collect())
    }

    pub fn lead(&mut self, case: &Case, run: Run) -> Result<Option<Lead>, LangError> {
        Ok(self.leads(&[case], run)?.pop().flatten())
    }

    /// The edit in which an error arose, or else the one whose cases differ most often.
    fn blame(&self, lead: &Lead) -> Option<usize> {
        let reached = self.edits.reached(lead.seen.each_ref().map(|it| &it.probes[..]));
        let failing = lead.seen.iter().filter_map(|it| it.failure()?.frames.last());
        let failing: Vec<&str> =
            failing.map(|frame| frame.function.rsplit(['.', ':']).next().unwrap_or_default()).collect();
        let likelihood = |at: &usize| {
            let (edit, (met, differed)) = (&self.edits.all[*at], self.tallies[*at]);
            let fails = failing.contains(&edit.name.rsplit('.').next().unwrap_or_default());
            (fails, (4 * differed + 2) / (met + 1), edit.site.is_some(), edit.is_function)
        };
        reached.into_iter().max_by_key(likelihood)
    }

    pub fn cause(&self, lead: &Lead) -> Cause {
        let edit = self.blame(lead).map(|at| &self.edits.all[at]);
        let place = edit.map(|it| Symbol::new(&it.module, &it.name)).or_else(|| {
            let target = self.target_of(&lead.case)?;
            Some(self.indexes[NEW].signature(target).and_then(|it| it.owner).unwrap_or(target))
        });
        let place = place.unwrap_or_else(|| Symbol::new(&self.selection.module, ""));
        Cause { place, aspect: lead.contrast.aspect, how: lead.contrast.how.clone() }
    }

    /// The lead from fresh state, without the steps after the difference. If it needs what an earlier call left
    /// behind, that call becomes a step.
    fn afresh(&mut self, lead: &Lead) -> Result<Option<Lead>, LangError> {
        let run = if lead.seen.iter().any(never_ends) { PATIENT } else { Run::APART };
        let mut found = self.lead(&lead.case, run)?;
        if found.is_none() && !lead.seen.iter().any(never_ends) {
            let mut twice = lead.case.clone();
            twice.append(lead.case.clone());
            found = self.lead(&twice, run)?;
        }
        let Some(found) = found else { return Ok(None) };
        let mut shorter = found.case.clone();
        shorter.steps.truncate(needed(&found.contrast, found.seen.each_ref()));
        Ok(if shorter == found.case { None } else { self.lead(&shorter, run)? }.or(Some(found)))
    }

    fn shrunk(&mut self, lead: Lead, budget: Budget) -> Result<Lead, LangError> {
        let index = self.indexes[if self.indexes[NEW].knows(&lead.case) { NEW } else { OLD }];
        let hangs = lead.seen.iter().any(never_ends);
        let keeps = |it: &Lead| {
            (it.contrast.aspect, &it.contrast.how) == (lead.contrast.aspect, &lead.contrast.how)
                && (it.grade.suspicion.is_some(), it.grade.rank) <= (lead.grade.suspicion.is_some(), lead.grade.rank)
        };
        let (mut best, mut rounds) = (lead.clone(), 0..if hangs { 6 } else { 150 });
        let go_on = || budget.lasts() && rounds.next().is_some();
        shrink(index, lead.case.clone(), go_on, |cases| {
            let cases: Vec<&Case> = cases.iter().take(if hangs { 6 } else { usize::MAX }).collect();
            let leads = self.leads(&cases, Run::TOGETHER)?;
            let kept = leads.iter().enumerate().filter(|(_, it)| it.as_ref().is_some_and(keeps));
            for at in kept.map(|(at, _)| at).take(2) {
                if let Some(alone) = self.lead(cases[at], Run::APART)?.filter(keeps) {
                    best = alone;
                    return Ok(Some(at));
                }
            }
            Ok::<_, LangError>(None)
        })?;
        Ok(best)
    }

    /// Whether nothing at least as believable is known of this cause.
    pub fn is_wanted(&self, cause: &Cause, grade: Grade) -> bool {
        let found = self.found.lock().expect("no panic holds this lock");
        let known = [found.get(&cause.id()), self.aliases.get(cause)].into_iter().flatten().min();
        self.tries.get(cause).is_none_or(|tries| *tries < 3)
            && known.is_none_or(|known| {
                grade.suspicion.is_none() && (known.suspicion.is_some() || grade.rank + 100 <= known.rank)
            })
    }

    /// Returns whether it was stored. `id` is that of the package which the case comes from.
    pub fn examine(&mut self, lead: &Lead, id: Option<&str>, budget: Budget) -> Result<bool, LabError> {
        let first_cause = self.cause(lead);
        *self.tries.entry(first_cause.clone()).or_default() += 1;
        let Some(lead) = self.afresh(lead)? else { return Ok(false) };
        let lead = self.shrunk(lead, budget)?;
        let (cause, edit) = (self.cause(&lead), self.blame(&lead).map(|at| &self.edits.all[at]));
        if id.is_none() && cause != first_cause && !self.is_wanted(&cause, lead.grade) {
            self.aliases.insert(first_cause, lead.grade);
            return Ok(false);
        }
        let hangs = lead.seen.iter().any(never_ends);
        let count = if hangs {
            1
        } else if edit.is_some() {
            WARM
        } else {
            WORLDS_UNEXPLAINED
        };
        let mut seen = [Vec::new(), Vec::new()];
        let mut found = None;
        for world in 0..count {
            let now = both(self.apace, &mut self.worlds, |_, it| it.plain(world)?.observe(&[&lead.case], PATIENT))?;
            seen.iter_mut().zip(now).for_each(|(all, now)| all.extend(now));
            found = contrast(&lead.case, [&seen[OLD], &seen[NEW]]);
            if found.is_none() {
                return Ok(false);
            }
        }
        if !hangs {
            seen.iter_mut().zip(lead.seen).for_each(|(all, probed)| all.push(probed));
            found = contrast(&lead.case, [&seen[OLD], &seen[NEW]]);
        }
        let Some((found, target)) = found.zip(self.target_of(&lead.case)) else { return Ok(false) };
        let [before, after] = seen.map(|mut all| all.swap_remove(0));
        let grade = grade(self.indexes, &lead.case, [&before, &after], &found);
        let (verdict, reason) = match grade.suspicion {
            Some(why) => (Verdict::Suspect, why.to_owned()),
            None => (Verdict::Confirmed, "it differs the same way in fresh, uninstrumented processes".to_owned()),
        };
        let (id, summary) = (
            id.map_or_else(|| cause.id(), str::to_owned),
            summary(self.lab.language.syntax(target.module()), &found, [&before, &after]),
        );
        let declared = || self.indexes[NEW].signature(target)?.location.clone();
        let [old_facts, new_facts] = found.facts;
        let change = Change {
            base: self.label.to_owned(),
            aspect: found.aspect,
            rank: grade.rank + (lead.case.weight() / 8).min(90) as u32,
            to_come: false,
            case: lead.case,
            before,
            after,
            old_facts,
            new_facts,
            site: edit.and_then(|it| it.site.clone()).or_else(declared),
            source_change: edit.map(|it| it.patch.clone()).unwrap_or_default(),
        };
        self.aliases.extend([(first_cause, grade), (cause, grade)]);
        self.found.lock().expect("no panic holds this lock").insert(id.clone(), grade);
        let body = Body::Change(Box::new(change));
        let evidence = Evidence::new(id, target, summary, (verdict, reason), self.world.clone(), body);
        self.lab.record_best(Evidence { steady_under: (0..count).map(worlds::conditions).collect(), ..evidence })?;
        Ok(true)
    }

    /// A stored change keeps its id if it is still there, and is fixed if the code behaves as it did before.
    pub fn revisit(&mut self, stored: &Evidence, budget: Budget) -> Result<(), LabError> {
        let Body::Change(change) = &stored.body else { return Ok(()) };
        if let Some(lead) = self.lead(&change.case, Run::APART)?
            && self.examine(&lead, Some(&stored.id), budget)?
        {
            return Ok(());
        }
        let now = self.worlds[NEW].plain(0)?.observe(&[&change.case], PATIENT)?;
        let is_as_before = change.old_facts.iter().all(|fact| now.iter().all(|now| fact.holds(now)))
            && contrast(&change.case, [std::slice::from_ref(&change.before), &now]).is_none();
        if is_as_before && stored.verdict != Verdict::Fixed {
            let reason = "the code behaves as it did before again".to_owned();
            self.lab.record(Evidence {
                verdict: Verdict::Fixed,
                reason,
                world: self.world.clone(),
                ..stored.clone()
            })?;
            self.fixed.push(stored.id.clone());
        }
        Ok(())
    }
}
