//! Finds a small call that shows a delta, and runs it on both sides.

use std::collections::BTreeMap;
use std::time::Duration;

use ecg_evidence::{Action, Case, Catalog, Category, Fact, Name, Observation, Passing, Selection, Signature, Symbol};
use ecg_explore::{Generator, Index};
use ecg_lang::{LangError, Run};

use super::{Comparison, Delta, Difference};

/// The plain worlds in which a break must show, on each side.
pub const REPLAYS: u32 = 2;
const GENERATED: usize = 400;
const TRIED: usize = 64;
const COMPARED: usize = 12;
const RECORDING: Duration = Duration::from_millis(500);

#[derive(Clone, Debug)]
pub struct Example {
    pub case: Case,
    pub before: Observation,
    pub after: Observation,
    /// It returns before and is refused after, in every replay.
    pub breaks: bool,
    /// What held before, in every replay of a break.
    pub(super) steady_facts: Vec<Fact>,
}

/// Whether a call failed as one does whose name or arguments do not fit.
pub fn is_refusal(observation: &Observation) -> bool {
    let is_misfit = |category| matches!(category, Category::Type | Category::Environment);
    observation.blocked().is_none() && observation.failure().is_some_and(|failure| is_misfit(failure.category))
}

fn works(observation: &Observation) -> bool {
    observation.returned().is_some() && observation.blocked().is_none()
}

impl Comparison<'_> {
    /// Modules take their turn in the order of `deltas`. What the budget does not reach stays without an example.
    pub fn illustrate(&mut self, deltas: &mut [Delta]) -> Result<(), LangError> {
        let mut groups: BTreeMap<(bool, &str), (usize, Vec<&mut Delta>)> = BTreeMap::new();
        for (at, delta) in deltas.iter_mut().enumerate().filter(|(_, delta)| delta.is_code) {
            let key = (delta.difference.is_addition(), delta.symbol.module());
            groups.entry(key).or_insert((at, Vec::new())).1.push(delta);
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_by_key(|(_, (first, _))| *first);
        for ((is_addition, module), (_, deltas)) in groups {
            if let Err(error @ LangError::Sandbox(_)) = self.illustrate_module(module, is_addition, deltas) {
                return Err(error);
            }
        }
        Ok(())
    }

    fn illustrate_module(&mut self, module: &str, is_addition: bool, deltas: Vec<&mut Delta>) -> Result<(), LangError> {
        // Where the module is missing, any other gives a world in which to try the call.
        let others = &self.loadable[usize::from(!is_addition)];
        let Some(stand_in) = others.get(module).or(others.first()).filter(|_| self.budget.lasts()) else {
            return Ok(());
        };
        let (home, away) = if is_addition { (&mut self.new, &mut self.old) } else { (&mut self.old, &mut self.new) };
        away.load(&Selection::module(stand_in))?;
        let tops = deltas.iter().filter_map(|delta| delta.symbol.path().split('.').next());
        home.load(&Selection { symbols: tops.map(str::to_owned).collect(), ..Selection::module(module) })?;
        let catalog = match home.probed.catalog(Some(RECORDING)) {
            Err(LangError::Usage { .. }) => {
                home.load(&Selection::module(module))?;
                home.probed.catalog(Some(RECORDING))?
            }
            catalog => catalog?,
        };
        let index = Index::new(&catalog);
        for delta in deltas.into_iter().take_while(|_| self.budget.lasts()) {
            let cases = candidates(&catalog, &mut Generator::new(&index, home.lab.settings.seed), delta);
            let seen = home.probed.observe(&cases.iter().collect::<Vec<_>>(), Run::OUTLINE)?;
            let cases: Vec<_> =
                cases.iter().zip(&seen).filter(|it| works(it.1)).map(|it| it.0).take(COMPARED).collect();
            let (here, there) = (home.probed.observe(&cases, Run::APART)?, away.probed.observe(&cases, Run::APART)?);
            let tried = cases.into_iter().zip(here).zip(there).filter(|((_, here), _)| works(here));
            // An earlier step that fails shows some other delta.
            let telling = tried.filter(|((case, _), there)| there.outcomes.len() == case.steps.len()).min_by_key(
                |((_, here), there)| (!is_refusal(there), here.facts().iter().all(|fact| fact.holds(there))),
            );
            let Some(((case, here), there)) = telling else { continue };
            let (before, after) = if is_addition { (there, here) } else { (here, there) };
            let (breaks, steady_facts) = (!is_addition && is_refusal(&after), before.facts());
            let mut example = Example { case: case.clone(), before, after, breaks, steady_facts };
            for world in 0..REPLAYS {
                if example.breaks {
                    let before = home.plain(world)?.observe(&[case], Run::APART)?;
                    let after = away.plain(world)?.observe(&[case], Run::APART)?;
                    example.breaks = before.iter().all(works) && after.iter().all(is_refusal);
                    example.steady_facts.retain(|fact| before.iter().all(|before| fact.holds(before)));
                }
            }
            delta.example = Some(example);
        }
        Ok(())
    }
}

/// Real calls and generated ones that depend on the difference, the lightest first.
fn candidates(catalog: &Catalog, generator: &mut Generator, delta: &Delta) -> Vec<Case> {
    let Some(signature) = catalog.signatures.get(&delta.symbol) else { return Vec::new() };
    let real =
        catalog.examples.iter().filter(|case| case.steps.last().is_some_and(|it| it.signature == Some(delta.symbol)));
    let shape = |case| shaped(case, signature, delta.symbol, &delta.difference);
    let lightest = |mut cases: Vec<Case>, most: usize| {
        cases.sort_by_key(Case::weight);
        cases.dedup();
        // The very lightest are often all empty, and all refused.
        let stride = cases.len().div_ceil(most * 2).max(1);
        let rest = cases.split_off(cases.len().min(most / 2));
        cases.extend(rest.into_iter().step_by(stride).take(most / 2));
        cases
    };
    let generated = (0..GENERATED).filter_map(|_| generator.case(signature)).filter_map(shape).collect();
    [lightest(real.cloned().filter_map(shape).collect(), COMPARED / 2), lightest(generated, TRIED)].concat()
}

/// The case with its last call written so that it depends on the difference, if it can be.
fn shaped(mut case: Case, signature: &Signature, symbol: Symbol, difference: &Difference) -> Option<Case> {
    let step = case.steps.last_mut()?;
    if let Action::Call(callee) = &mut step.action {
        *callee = symbol;
    }
    let taken = step.arguments.iter().enumerate().map(|(at, it)| signature.parameter(at, it.name));
    let taken: Vec<_> = taken.map(|at| at.map(|at| &signature.parameters[at])).collect::<Option<_>>()?;
    let place = |name: &Name| taken.iter().position(|parameter| parameter.name == *name);
    match difference {
        Difference::Removed | Difference::Moved(_) | Difference::Added => {}
        Difference::ParameterAdded { required: true, .. } => {}
        Difference::Default { name, .. } => place(name).is_none().then_some(())?,
        Difference::Reordered(name) | Difference::Passing { name, by_position: false, .. } => {
            step.arguments[place(name)?].name.is_none().then_some(())?
        }
        Difference::Passing { name, by_name: true, .. } => _ = place(name)?,
        Difference::ParameterRemoved(name)
        | Difference::ParameterRenamed(name, _)
        | Difference::ParameterAdded { name, .. }
        | Difference::Passing { name, .. } => {
            let from = place(name)?;
            if taken[from].passing == Passing::Either {
                for (argument, parameter) in step.arguments.iter_mut().zip(&taken).skip(from) {
                    (parameter.passing != Passing::Rest).then_some(())?;
                    argument.name.get_or_insert(parameter.name);
                }
            }
        }
    }
    Some(case)
}
