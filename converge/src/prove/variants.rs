//! Searches today's code around what was fixed, for the same fault on another input.

use ecg_evidence::{Bug, Case, Evidence, Kind, Oracle};
use ecg_explore::{Breach, Finding, Generator};
use ecg_lang::LangError;

use super::pair::neighbour;
use super::side::Side;
use crate::LabError;
use crate::budget::Budget;
use crate::bugs::Ledger;
use crate::job::Module;
use crate::worlds::Worlds;

const NEIGHBOURS: usize = 200;

/// The same kind of failure, in the function that was fixed or through the same target.
fn is_near(proven: &Bug, breach: &Breach) -> bool {
    let (old, new) = (&proven.cause, &breach.cause);
    let is_through = proven.case.subject() == breach.case.subject() && old.error == new.error;
    let is_the_rule = matches!(old.oracle, Oracle::Crash | Oracle::Hang | Oracle::Property | Oracle::Invariant)
        || ecg_explore::family(old).statement == ecg_explore::family(new).statement;
    old.oracle == new.oracle && is_the_rule && (old.function == new.function || is_through)
}

/// Stores them as ordinary bugs. `findings` are those that today's code has already shown.
pub fn missed(
    side: &Side,
    module: &Module,
    worlds: &mut Worlds,
    proven: &[&Bug],
    mut findings: Vec<Finding>,
    budget: Budget,
) -> Result<Vec<Evidence>, LabError> {
    let mut generator = Generator::new(module.index, module.seed);
    let mut seeds: Vec<Case> = proven.iter().flat_map(|bug| [bug.case.clone(), bug.original.clone()]).collect();
    for at in 0..NEIGHBOURS * proven.len() {
        seeds.extend(neighbour(module.index, &mut generator, &seeds[at % (2 * proven.len())]));
    }
    let (searched, mut generator) = side.search(module, worlds, &seeds, budget.share(0.4))?;
    findings.extend(searched.findings);
    findings.retain(|finding| proven.iter().any(|bug| is_near(bug, &finding.breach)));
    let store = module.lab.store;
    let mut stored = store.list_of(Kind::Bug)?.evidence;
    stored.retain(|it| findings.iter().any(|finding| finding.breach.cause.id() == it.id));
    let mut ledger = Ledger::new(&stored, true);
    match ledger.settle(module, worlds, &mut generator, findings, budget) {
        Err(LabError::Lang(LangError::OutOfTime)) => {}
        settled => settled?,
    }
    let mut variants = Vec::new();
    for id in ledger.ids() {
        variants.extend(store.get(id)?);
    }
    Ok(variants)
}
