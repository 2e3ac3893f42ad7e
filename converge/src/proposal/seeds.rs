//! Seeds bring only inputs. The oracles and the expected values are ecg's own.

use std::collections::BTreeSet;

use ecg_evidence::{Body, Case, Evidence, Mutant, Observation, Pins, Proposed, Selection, Verdict};
use ecg_explore::{Doubt, Finding, Generator, Index, judge};
use ecg_lang::{Ending, LangError, Run, Switch, Trial};

use super::known::{self, Known};
use super::{Flaw, Judged};
use crate::budget::Budget;
use crate::bugs::Ledger;
use crate::prove::side::Side;
use crate::worlds::Worlds;
use crate::{Lab, LabError, pins};

pub fn weigh(lab: &Lab, trial: &Lab, selection: &Selection, code: &str, by: &str) -> Result<Judged, LabError> {
    let mut known = Known::of(lab, selection)?;
    let budget = Budget { until: lab.until(), stop: lab.stop };
    let mut worlds = Worlds::start(trial, budget.until)?;
    let side = Side::load(&mut worlds, selection, Some(code), budget)?;
    let index = Index::new(&side.catalog);
    let module = side.module(trial, &index, selection);
    let is_aimed = |case: &&Case| index.knows(case) && index.target_of(case).is_some();
    let given: Vec<&Case> = side.catalog.given.iter().filter(is_aimed).collect();
    if given.is_empty() {
        let reason = "no call of the target was found in it; import the target, and call it with plain values";
        return Ok(Judged::away(Flaw::Invalid, reason));
    }
    let proposed = Some(Proposed { by: by.to_owned(), file: None });
    let mut judged = Judged::default();

    let seen = worlds.probed.observe(&given, Run::APART)?;
    let finding = |(case, observation): (&&Case, &Observation)| {
        let breach = judge(&index, case, observation).breach()?;
        let doubt = Doubt::of(&index, case).unwrap_or(Doubt::MOST);
        Some(Finding { breach, doubt, observation: observation.clone(), earlier: Vec::new() })
    };
    let findings = given.iter().zip(&seen).filter_map(finding).collect();
    let mut generator = Generator::new(&index, module.seed);
    Ledger::new(&[], true).settle(&module, &mut worlds, &mut generator, findings, budget.share(0.5))?;
    let bugs = trial.store.list()?.evidence;
    for bug in bugs.iter().filter(|it| it.verdict == Verdict::Confirmed) {
        if lab.is_new_bug(bug)? {
            judged.evidence.push(lab.keep(trial, Evidence { proposed: proposed.clone(), ..bug.clone() })?);
            judged.gains.bugs += 1;
        }
    }

    let mut why_not = None;
    let mut pin = || {
        let digests = worlds.probed.digest(&given)?;
        let sound = || given.iter().zip(&digests).filter(|(_, it)| it.ending != Ending::Failed);
        let reached = known::branches(module.functions, sound().flat_map(|(_, it)| &it.probes));
        let mut noticed = BTreeSet::new();
        let mutants = module.functions.iter().flat_map(|it| &it.mutants);
        for mutant in mutants.filter(|it| !known.kills.contains(&it.id) && !it.on_import) {
            let meeting = sound().filter(|(_, it)| it.probes.contains(&mutant.probe));
            let meeting: Vec<_> = meeting.map(|(case, it)| (*case, it.digest)).collect();
            let once = Trial { switch: Switch::Fresh, most: 1, observe: false };
            if !meeting.is_empty() && !worlds.probed.differ(mutant, &meeting, once)?.is_empty() {
                noticed.insert(mutant.id.clone());
            }
        }
        if reached.is_subset(&known.branches) && noticed.is_empty() {
            return Ok(());
        }
        let corpus: Vec<Case> = sound().map(|(case, _)| (*case).clone()).collect();
        let is_called = |at: usize| corpus.iter().any(|case| index.target_of(case) == Some(at));
        let wanted: Vec<bool> = (0..side.catalog.targets.len()).map(is_called).collect();
        let kept = known.cases.clone();
        let sources = pins::Sources { kept: kept.iter().collect(), corpus: &corpus, wanted: &wanted };
        let pinned = pins::pin(&module, &mut worlds, &mut generator, sources, budget.share(0.85))?;
        for (at, (target, pins)) in side.catalog.targets.iter().zip(&pinned.targets).enumerate() {
            if let Some(flake) = &pins.flake {
                why_not = Some(Judged::away(Flaw::Flaky, pins::unsteady::reason(flake)));
            } else if let Some(reason) = pinned.reasons[at].filter(|_| wanted[at]) {
                let flaw = if reason == pins::OVER_BOUND { Flaw::OverBound } else { Flaw::NotMeasured };
                why_not = Some(Judged::away(flaw, reason));
            }
            let earlier = lab.store.pins_of(*target)?;
            if pins.cases.is_empty() || earlier.as_ref().is_some_and(|it| it.verdict == Verdict::Rejected) {
                continue;
            }
            let earlier = earlier.filter(|it| it.survives() && !lab.is_stale(it));
            let is_weaker =
                earlier.as_ref().and_then(Evidence::pins).is_some_and(|it| it.killed.len() > pins.killed.len());
            if pinned.steady_under.is_empty() || is_weaker && !pinned.complete {
                return Err(LabError::from(LangError::OutOfTime));
            }
            // Only what the seeds themselves did counts, and only if a pin now holds it.
            let digests = worlds.probed.digest(&Vec::from_iter(pins.cases.iter().map(|pin| &pin.case)))?;
            let held = known::branches(module.functions, digests.iter().flat_map(|it| &it.probes));
            let killed: BTreeSet<_> = pins.killed.iter().map(|it: &Mutant| it.id.clone()).collect();
            if known.credit(&(&held & &reached), &(&killed & &noticed), &mut judged.gains) {
                let (summary, verdict) = (pins::summary(pins.cases.len()), pins::verdict(pinned.steady_under.len()));
                let evidence = module.evidence(Pins::id(*target), *target, summary, verdict, Body::Pin(pins.clone()));
                let (proposed, steady_under) = (proposed.clone(), pinned.steady_under.clone());
                judged.evidence.push(lab.keep(trial, Evidence { proposed, steady_under, ..evidence })?);
            }
        }
        if !judged.evidence.is_empty() {
            // The next search goes on from where they got.
            lab.store.save_corpus(&selection.module, &[lab.store.corpus(&selection.module), corpus].concat())?;
        }
        Ok(())
    };
    match pin() {
        Err(LabError::Lang(LangError::OutOfTime)) if !judged.evidence.is_empty() => {}
        pinned => pinned?,
    }
    if !judged.evidence.is_empty() {
        return Ok(judged);
    }
    let harmful = seen.iter().find_map(Observation::blocked).map(super::harmful);
    Ok(harmful.or_else(|| bugs.first().map(super::doubted)).or(why_not).unwrap_or_else(known::redundant))
}
