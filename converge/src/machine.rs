//! The state machine of each server, as the cases of the search show it.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{Case, Observation, Outcome, Pins, Symbol, Transition};
use ecg_explore::Index;
use ecg_lang::{LangError, Run};

use crate::worlds::Worlds;

/// The earliest cases of a corpus hold the states nearest to the start, and a drawing has room for no others.
const MOST_CASES: usize = 200;

type Machines = BTreeMap<Symbol, BTreeSet<Transition>>;

pub fn found(index: &Index, worlds: &mut Worlds, corpus: &[Case]) -> Result<Machines, LangError> {
    let mut machines = Machines::new();
    for server in &index.catalog.servers {
        let cases = corpus
            .iter()
            .filter(|it| it.invariant().is_none() && index.server_in(it) == Some(*server) && index.basis(it).is_some());
        let cases: Vec<&Case> = cases.take(MOST_CASES).collect();
        let observations = match worlds.probed.observe(&cases, Run::OUTLINE) {
            Err(LangError::OutOfTime) => break,
            observations => observations?,
        };
        let all = cases.iter().zip(&observations).flat_map(|(case, seen)| transitions(case, seen));
        machines.insert(*server, all.collect());
    }
    Ok(machines)
}

/// Gives each machine to the first pinned target that starts its server, or else to the first that talks to it.
pub fn attach(index: &Index, machines: Machines, pins: &mut [Pins]) {
    for (server, machine) in machines {
        let signatures = index.catalog.targets.iter().map(|it| index.signature(*it));
        let own = signatures.zip(&mut *pins).filter_map(|(signature, pins)| {
            signature.filter(|it| it.owner == Some(server) && !pins.cases.is_empty()).map(|it| (it.receiver, pins))
        });
        if let Some((_, pins)) = own.min_by_key(|(receiver, _)| *receiver) {
            pins.machine = machine.into_iter().collect();
        }
    }
}

fn transitions(case: &Case, seen: &Observation) -> Vec<Transition> {
    let returned = seen.outcomes.iter().take_while(|it| matches!(it, Outcome::Returned(_)));
    let steps = case.steps.iter().take(returned.count().min(seen.states.len() + 1)).enumerate();
    let state = |at: usize| seen.states.get(at).cloned();
    let all = steps.filter_map(|(at, step)| {
        let by = step.signature?.path().to_owned();
        Some(Transition { from: at.checked_sub(1).and_then(state), to: state(at), by })
    });
    all.filter(|it| it.from.is_some() || it.to.is_some()).collect()
}
