//! Brings the evidence of a fix up to date with code that has changed since.

use ecg_evidence::{Evidence, Verdict};
use ecg_explore::{Doubt, Finding};
use ecg_lang::Run;

use super::pair::{breach, holds};
use crate::bugs::run_once;
use crate::job::Module;
use crate::worlds::Worlds;
use crate::{LabError, archive, wording};

/// Returns the finding, if its case breaks a rule again.
pub fn judge_again(module: &Module, worlds: &mut Worlds, proof: Evidence) -> Result<Option<Finding>, LabError> {
    let Some(bug) = proof.bug() else { return Ok(None) };
    let observation = run_once(&mut *worlds.probed, &bug.case, Run::APART)?;
    let (verdict, reason) = match (holds(module.index, &bug.case, &bug.observation, &observation), proof.verdict) {
        (true, Verdict::Fixed) => (Verdict::Fixed, proof.reason.clone()),
        (true, _) => (Verdict::Fixed, "its case holds again".to_owned()),
        (false, _) => {
            (Verdict::Unreproducible, format!("the fix no longer shows: {}", wording::outcome(module, &observation)))
        }
    };
    let finding = breach(module.index, &bug.case, &observation).filter(|_| !proof.imported).map(|breach| {
        let doubt = Doubt::of(module.index, &breach.case).unwrap_or(Doubt::MOST);
        Finding { breach, observation, doubt, earlier: Vec::new() }
    });
    archive::restate(module.lab.store, Evidence { verdict, reason, world: module.world.clone(), ..proof })?;
    Ok(finding)
}
