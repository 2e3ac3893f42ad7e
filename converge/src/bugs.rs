//! Tries to refute a finding: does it happen from fresh state, how small can it be, and is it steady?

mod replays;

use std::collections::BTreeSet;
use std::time::Duration;

use ecg_evidence::{Body, Bug, Case, Cause, Evidence, Observation, Oracle, Outcome, Symbol, Verdict};
use ecg_explore::{Breach, Doubt, Finding, Generator, Index, family, is_small, judge, shrink};
use ecg_lang::{LangError, Run, Session};
use rustc_hash::FxHashMap;

use crate::budget::Budget;
use crate::job::Module;
use crate::worlds::{self, Worlds};
use crate::{LabError, Replay, triage, wording};
pub use replays::{refute, replay};

/// What a small input must use up before it is called a hang.
pub const STARVED: Run = Run { fuel: 100, deadline: Duration::from_secs(3), ..Run::APART };

/// The bugs of one module, old and new.
pub struct Ledger {
    known: FxHashMap<Cause, Evidence>,
    /// Stored ones that have not been judged in this world yet.
    due: Vec<Cause>,
    /// Evidence of fixes. One may share its cause with an open bug, which the fix missed.
    proofs: Vec<Evidence>,
    /// While an imported case is judged, whatever comes of it is imported too.
    importing: bool,
    /// Whether the budget ended before a finding was judged.
    pub has_postponed: bool,
}

/// The breach, if `case` shows this cause.
fn shows(index: &Index, cause: &Cause, case: &Case, observation: &Observation) -> Option<Breach> {
    judge(index, case, observation).breach().filter(|breach| family(&breach.cause) == family(cause))
}

pub fn run_once(session: &mut dyn Session, case: &Case, run: Run) -> Result<Observation, LangError> {
    Ok(session.observe(&[case], run)?.pop().unwrap_or_default())
}

fn still_fails(module: &Module, worlds: &mut Worlds, old: &Evidence) -> Result<bool, LangError> {
    let Some(bug) = old.bug() else { return Ok(true) };
    let observation = run_once(&mut *worlds.probed, &bug.case, Run::APART)?;
    Ok(bug.cause.oracle == Oracle::Hang && never_ends(&observation)
        || shows(module.index, &bug.cause, &bug.case, &observation).is_some())
}

impl Ledger {
    pub fn new(stored: &[Evidence], searching: bool) -> Self {
        let (proofs, stored): (Vec<_>, Vec<_>) =
            stored.iter().cloned().partition(|it| it.bug().is_some_and(|bug| bug.broke_in.is_some()));
        let known: Vec<(Cause, Evidence)> =
            stored.iter().filter_map(|it| Some((it.bug()?.cause.clone(), it.clone()))).collect();
        let due = known
            .iter()
            .filter(|(_, it)| !searching || it.verdict != Verdict::Fixed)
            .map(|(cause, _)| cause.clone())
            .collect();
        Self { known: known.into_iter().collect(), due, proofs, importing: false, has_postponed: false }
    }

    pub fn ids(&self) -> BTreeSet<&str> {
        self.known.values().map(|it| it.id.as_str()).collect()
    }

    pub fn concerns(&self, target: Symbol) -> bool {
        self.known.values().any(|it| it.target == target && it.is_open_bug())
    }

    /// Judges the stored bugs and the findings that waited. Those that the budget does not reach stay `pending`.
    pub fn settle(
        &mut self,
        module: &Module,
        worlds: &mut Worlds,
        generator: &mut Generator,
        mut findings: Vec<Finding>,
        budget: Budget,
    ) -> Result<(), LabError> {
        for proof in std::mem::take(&mut self.proofs).into_iter().filter(|it| module.lab.is_stale(it)) {
            match crate::prove::judge_again(module, worlds, proof) {
                Err(LabError::Lang(LangError::OutOfTime)) => break,
                undone => findings.extend(undone?),
            }
        }
        for cause in std::mem::take(&mut self.due) {
            let old = self.known[&cause].clone();
            let asked = module.converge && (old.verdict == Verdict::Pending || !module.searched);
            let is_due = asked || module.lab.is_stale(&old);
            if (is_due || module.converge && old.is_open_bug()) && budget.lasts() {
                self.importing = old.imported;
                // A world holds only code, and a bug may be fixed in a data file.
                let judged = match if is_due { Ok(false) } else { still_fails(module, worlds, &old) } {
                    Ok(false) => self.judge_again(module, worlds, generator, old, budget),
                    other => other.map(drop).map_err(LabError::from),
                };
                self.importing = false;
                match judged {
                    Err(LabError::Lang(LangError::OutOfTime)) => break,
                    judged => judged?,
                }
            }
        }
        findings.sort_by_key(|it| (it.doubt, it.breach.cause.oracle == Oracle::Hang, it.breach.case.weight()));
        let count = findings.len();
        for (done, finding) in findings.into_iter().enumerate() {
            let share = budget.share(if count - done > 2 { 0.4 } else { 0.9 });
            let examined = if budget.lasts() {
                self.examine(module, worlds, generator, finding.clone(), share)
            } else {
                Err(LangError::OutOfTime.into())
            };
            match examined {
                Err(LabError::Lang(LangError::OutOfTime)) => self.postpone(module, finding)?,
                examined => examined?,
            }
        }
        Ok(())
    }

    fn postpone(&mut self, module: &Module, finding: Finding) -> Result<(), LabError> {
        let Finding { breach, observation, .. } = finding;
        self.has_postponed = true;
        // Running out of fuel once is too little to keep.
        if self.known.contains_key(&breach.cause) || breach.cause.oracle == Oracle::Hang {
            return Ok(());
        }
        let bug = wording::bug(module, breach.clone(), breach.case, observation);
        self.store(module, bug, (Verdict::Pending, "the budget ended before it was converged".to_owned()), 0)
    }

    fn judge_again(
        &mut self,
        module: &Module,
        worlds: &mut Worlds,
        generator: &mut Generator,
        old: Evidence,
        budget: Budget,
    ) -> Result<(), LabError> {
        let Some(bug) = old.bug() else { return Ok(()) };
        if replays::is_about_order(bug) && replay(worlds, module.index, bug)? == Replay::Reproduced {
            return Ok(module.lab.record(Evidence { world: module.world.clone(), ..old })?);
        }
        for case in [&bug.case, &bug.original] {
            let observation = run_once(&mut *worlds.probed, case, Run::APART)?;
            let breach = judge(module.index, case, &observation).breach();
            if let Some(breach) = breach.filter(|breach| breach.cause == bug.cause) {
                let doubt = Doubt::of(module.index, case).unwrap_or(Doubt::MOST);
                self.known.remove(&bug.cause);
                generator.add_libraries(&bug.libraries);
                self.examine(
                    module,
                    worlds,
                    generator,
                    Finding { breach, doubt, observation, earlier: Vec::new() },
                    budget.share(0.5),
                )?;
                if self.known.contains_key(&bug.cause) {
                    return Ok(());
                }
                break;
            }
        }
        let (verdict, reason) = if module.lab.is_stale(&old) {
            (Verdict::Fixed, "its case no longer fails this way")
        } else {
            (Verdict::Unreproducible, "it did not fail this way when it ran again from fresh state")
        };
        let (cause, gone) = (
            bug.cause.clone(),
            Evidence { verdict, reason: reason.to_owned(), world: module.world.clone(), ..old.clone() },
        );
        self.known.insert(cause, gone.clone());
        Ok(module.lab.record(gone)?)
    }

    pub fn examine(
        &mut self,
        module: &Module,
        worlds: &mut Worlds,
        generator: &mut Generator,
        finding: Finding,
        budget: Budget,
    ) -> Result<(), LabError> {
        let (index, cause) = (module.index, finding.breach.cause.clone());
        let standing = self.standing(module, &cause);
        // Shrinking again is worth it only if this case is better founded, or already smaller.
        if standing.is_some_and(|(verdict, doubt, weight)| {
            let founded = finding.doubt < doubt;
            finding.breach.case.weight() >= weight && (verdict == Verdict::Confirmed || !founded)
        }) {
            return Ok(());
        }
        let original = finding.breach.case.clone();
        let Some(case) = reproduce(index, &mut *worlds.probed, &finding)? else {
            if standing.is_some() || cause.oracle == Oracle::Hang || !finding.doubt.is_slight() {
                return Ok(());
            }
            let bug = wording::bug(module, finding.breach, original, finding.observation);
            return self.store(
                module,
                bug,
                (Verdict::Unreproducible, "it did not happen again from fresh state".to_owned()),
                0,
            );
        };
        let (breach, observation) = smallest(index, &mut *worlds.probed, &finding, case, budget)?
            .unwrap_or((finding.breach, finding.observation));
        if cause.oracle == Oracle::Hang && !hangs(index, &mut *worlds.probed, &breach)? {
            return Ok(());
        }
        let mut bug = wording::bug(module, breach, original, observation);
        bug.libraries = generator.libraries();
        let (mut verdict, mut worlds_agreed) = (triage::triage(module, worlds, generator, &mut bug)?, 0);
        if let Some(root) = self.root_of(&bug).filter(|_| verdict.0 == Verdict::Confirmed) {
            verdict = (Verdict::Duplicate, format!("it needs the call that {root} is about"));
        }
        if !module.converge {
            verdict = (Verdict::Pending, "it has not been converged yet".to_owned());
        } else if verdict.0 == Verdict::Confirmed {
            match refute(worlds, index, &mut bug, budget)? {
                Ok(agreed) => worlds_agreed = agreed,
                Err(refuted) => verdict = refuted,
            }
        }
        let standing = self.standing(module, &bug.cause);
        if standing
            .is_some_and(|(old, _, weight)| old != Verdict::Rejected && (old, weight) <= (verdict.0, bug.case.weight()))
        {
            return Ok(());
        }
        self.store(module, bug, verdict, worlds_agreed)
    }

    /// A confirmed bug in which a member spoils its object, if this one cannot do without a call of that member.
    fn root_of(&self, bug: &Bug) -> Option<&str> {
        let steps = &bug.case.base().steps;
        let earlier = if bug.cause.oracle == Oracle::RoundTrip { &steps[..] } else { &steps[..steps.len() - 1] };
        let spoils = |root: &Bug| {
            let on_receiver =
                root.case.derivation().is_some_and(|it| !it.rule.on_result) || root.cause.oracle == Oracle::Reference;
            let is_called =
                earlier.iter().any(|step| step.signature.is_some() && step.signature == root.case.subject());
            matches!(root.cause.oracle, Oracle::Law | Oracle::Reference)
                && on_receiver
                && is_called
                && root.cause != bug.cause
        };
        let roots = self.known.values().filter(|it| it.verdict == Verdict::Confirmed && it.bug().is_some_and(spoils));
        roots.map(|it| it.id.as_str()).min()
    }

    /// The verdict, doubt and weight of what is already known of a cause in this world.
    fn standing(&self, module: &Module, cause: &Cause) -> Option<(Verdict, Doubt, u64)> {
        let known = self
            .known
            .get(cause)
            .filter(|it| !module.lab.is_stale(it) && !matches!(it.verdict, Verdict::Pending | Verdict::Fixed))?;
        let case = &known.bug()?.case;
        Some((known.verdict, Doubt::of(module.index, case).unwrap_or(Doubt::MOST), case.weight()))
    }

    fn store(&mut self, module: &Module, bug: Bug, verdict: (Verdict, String), agreed: u32) -> Result<(), LabError> {
        let targets = &module.index.catalog.targets;
        let target =
            [&bug.case, &bug.original].into_iter().find_map(|case| module.index.target_of(case)).map(|at| targets[at]);
        let Some(target) = target else { return Ok(()) };
        let cause = bug.cause.clone();
        let mut evidence =
            module.evidence(cause.id(), target, wording::summary(&bug), verdict, Body::Bug(Box::new(bug)));
        evidence.steady_under = (0..agreed).map(worlds::conditions).collect();
        evidence.imported = self.importing;
        evidence.id = module.lab.store.free_id(&evidence);
        module.lab.record_best(evidence.clone())?;
        self.known.insert(cause, evidence);
        Ok(())
    }
}

/// The case as it fails from fresh state, with the earlier cases that it needs as its first steps.
pub fn reproduce(index: &Index, session: &mut dyn Session, finding: &Finding) -> Result<Option<Case>, LangError> {
    let Breach { cause, case, .. } = &finding.breach;
    if shows(index, cause, case, &run_once(session, case, Run::APART)?).is_some() {
        return Ok(Some(case.clone()));
    }
    if case.derivation().is_some() {
        return Ok(None);
    }
    let earlier: Vec<&Case> =
        finding.earlier.iter().map(Case::base).filter(|case| index.basis(case).is_some()).collect();
    let mut whole = Case::default();
    for (before, observation) in earlier.iter().zip(session.observe(&earlier, Run::TOGETHER)?) {
        if observation.returned().is_some() && observation.blocked().is_none() {
            whole.append((*before).clone());
        }
    }
    whole.append(case.clone());
    Ok(shows(index, cause, &whole, &run_once(session, &whole, Run::APART)?).map(|breach| breach.case))
}

fn smallest(
    index: &Index,
    session: &mut dyn Session,
    finding: &Finding,
    case: Case,
    budget: Budget,
) -> Result<Option<(Breach, Observation)>, LangError> {
    let (cause, mut best) = (&finding.breach.cause, None);
    let mut confirm = |session: &mut dyn Session, case: &Case| {
        let observation = run_once(session, case, Run::APART)?;
        let found = shows(index, cause, case, &observation).filter(|breach| index.target_of(&breach.case).is_some());
        Ok::<_, LangError>(found.map(|breach| best = Some((breach, observation))).is_some())
    };
    confirm(session, &case)?;
    // Each candidate that stalls costs a whole deadline, and the smallest one that does would soon end.
    let mut rounds = if matches!(finding.observation.end(), Outcome::Stalled) { 0..0 } else { 0..400 };
    shrink(
        index,
        case,
        || budget.lasts() && rounds.next().is_some(),
        |candidates| {
            // Candidates share state, which is quick. The one that is kept must also fail by itself.
            for (chunk, start) in candidates.chunks(16).zip((0..).step_by(16)) {
                let observations = session.observe(&chunk.iter().collect::<Vec<_>>(), Run::OUTLINE)?;
                for (at, (candidate, observation)) in chunk.iter().zip(&observations).enumerate() {
                    if shows(index, cause, candidate, observation).is_some() && confirm(session, candidate)? {
                        return Ok(Some(start + at));
                    }
                }
            }
            Ok::<_, LangError>(None)
        },
    )?;
    Ok(best)
}

fn hangs(index: &Index, session: &mut dyn Session, breach: &Breach) -> Result<bool, LangError> {
    if !is_small(&breach.case) {
        return Ok(false);
    }
    let observation = run_once(session, &breach.case, STARVED)?;
    let waits = observation
        .effects
        .iter()
        .any(|effect| matches!(effect, ecg_evidence::Effect::Clock | ecg_evidence::Effect::Sleep));
    Ok(!waits && (shows(index, &breach.cause, &breach.case, &observation).is_some() || never_ends(&observation)))
}

/// An endless loop that also allocates ends at the memory cap.
pub fn never_ends(observation: &Observation) -> bool {
    let exhausted = observation.failure().is_some_and(|failure| failure.category == ecg_evidence::Category::Memory);
    exhausted || matches!(observation.end(), Outcome::Stalled | Outcome::Died(_))
}
