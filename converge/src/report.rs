//! What became of each target of a module, and what stands in the way of those that were not reached.

use ecg_evidence::{Category, ModuleReport, MutantReport, Outcome, Shape, Signature, Status, TargetReport};
use ecg_explore::TargetState;

use crate::bugs::Ledger;
use crate::job::Module;
use crate::pins::{Pinned, unsteady};
use crate::scout::Searched;
use crate::wording;

pub fn of_module(
    module: &Module,
    name: &str,
    searched: &Searched,
    pinned: &Pinned,
    bugs: &Ledger,
    wanted: &[bool],
) -> ModuleReport {
    let mut targets = Vec::new();
    for (at, symbol) in module.index.catalog.targets.iter().enumerate().filter(|(at, _)| wanted[*at]) {
        let (pins, state) = (&pinned.targets[at], searched.targets.get(at));
        let reached =
            !pins.cases.is_empty() || bugs.concerns(*symbol) || state.is_none_or(|it| it.returned || it.refused);
        let mut report = match (state, module.index.signature(*symbol)) {
            (Some(state), Some(signature)) if !reached => {
                let (reason, hint) =
                    unstarted(module, signature, searched).unwrap_or_else(|| obstacle(module, signature, state));
                TargetReport::blocked(symbol.as_str(), reason, hint)
            }
            _ => TargetReport {
                target: symbol.to_string(),
                status: Status::Explored,
                reason: pinned.reasons[at]
                    .map(|usual| pins.flake.as_deref().map_or_else(|| usual.to_owned(), unsteady::reason)),
                hint: None,
                cases: 0,
                branches: (!pins.cases.is_empty()).then_some(pins.branches),
                mutants: pins.mutants,
                pins: pins.cases.len(),
            },
        };
        report.cases = state.map_or(0, |state| state.spent.cases);
        targets.push(report);
    }
    ModuleReport {
        module: name.to_owned(),
        cases: targets.iter().map(|target| target.cases).sum(),
        targets,
        branches: pinned.branches,
        mutants: pinned.mutants,
        fates: pinned.fates.iter().map(|(mutant, fate)| MutantReport::of(mutant, *fate)).collect(),
        mutants_left_out: module.functions.iter().map(|function| function.left_out).sum(),
        funnel: pinned.funnel,
        seconds_to_finding: searched.first_finding.map(|it| it.as_secs_f64()),
        bugs: bugs.ids().into_iter().map(str::to_owned).collect(),
        ..ModuleReport::default()
    }
}

/// What stands in the way of every target of a server that never started.
fn unstarted(module: &Module, signature: &Signature, searched: &Searched) -> Option<(String, Option<String>)> {
    let makers = &module.index.class(module.index.server_of(signature)?)?.makers;
    let states = module.index.catalog.targets.iter().zip(&searched.targets);
    let starts: Vec<&TargetState> = states.filter(|(it, _)| makers.contains(it)).map(|(_, state)| state).collect();
    let (_, seen) =
        starts.iter().find_map(|it| it.obstacle.as_ref()).filter(|_| !starts.iter().any(|it| it.returned))?;
    let why = match (seen.blocked(), seen.failure()) {
        (Some(effect), _) => format!("it {effect}"),
        (_, Some(failure)) if failure.category == Category::Environment => failure.message.clone(),
        _ => wording::outcome(module, seen),
    };
    let hint = "start it in one of the project's tests, with arguments that work; if it needs a database or another \
                service, add it to `exclude.symbols` in ecg.ron";
    Some((format!("the server cannot start: {why}"), Some(hint.to_owned())))
}

fn obstacle(module: &Module, signature: &Signature, state: &TargetState) -> (String, Option<String>) {
    let supply = || Some(module.lab.language.maker(signature, &signature.parameters[missing(module, signature)?]));
    let Some((_, observation)) = &state.obstacle else {
        return match signature.owner.filter(|_| signature.receiver.is_some()) {
            _ if state.spent.cases == 0 => {
                ("the budget ran out".to_owned(), Some("give it a larger `--budget`".to_owned()))
            }
            Some(owner) => (format!("no instance of {} could be made", owner.path()), supply()),
            None => ("its arguments could not be built".to_owned(), supply()),
        };
    };
    if let Some(effect) = observation.blocked() {
        return (format!("it {effect}"), None);
    }
    match observation.end() {
        Outcome::Raised(failure) if failure.category == Category::Exit => ("it exits".to_owned(), None),
        Outcome::Raised(failure) if failure.category == Category::Memory => ("it uses up the memory".to_owned(), None),
        Outcome::Raised(failure)
            if failure.category == Category::Environment && module.index.server_of(signature).is_some() =>
        {
            let hint = "if that is by design, add the target to `exclude.symbols` in ecg.ron";
            (failure.message.clone(), Some(hint.to_owned()))
        }
        Outcome::Raised(failure) if failure.category == Category::Environment => {
            (wording::outcome(module, observation), None)
        }
        Outcome::Raised(_) => {
            (format!("no input was accepted; at best {}", wording::outcome(module, observation)), supply())
        }
        Outcome::Discarded => ("its arguments could not be built".to_owned(), supply()),
        _ => (wording::outcome(module, observation), None),
    }
}

/// The parameter that a user's maker would most likely help with.
fn missing(module: &Module, signature: &Signature) -> Option<usize> {
    let need = |at: &usize| match signature.parameters[*at].shapes.first().map(|known| (&known.shape, known.basis)) {
        Some((Shape::Instance(class), _))
            if module.index.class(*class).is_none_or(|it| it.makers.is_empty() && it.instances.is_empty()) =>
        {
            0
        }
        None | Some((Shape::Any | Shape::Made(_), _)) => 1,
        Some((_, ecg_evidence::Basis::Guessed)) => 2,
        Some((Shape::Instance(_), _)) => 3,
        Some(_) => 4,
    };
    (0..signature.parameters.len()).filter(|at| signature.parameters[*at].required).min_by_key(need)
}
