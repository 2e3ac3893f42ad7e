//! The property check: how a finding's rule fares on inputs that the search did not choose.

use std::mem::discriminant;

use ecg_evidence::{Bug, Case, Step, Value};
use ecg_explore::{Generator, Judgement, derive, judge, oddity};
use ecg_lang::{LangError, Run};

use crate::job::Module;
use crate::worlds::Worlds;

const EACH_ARGUMENT: usize = 16;
const MOST_ARGUMENTS: usize = 8;
const OTHERS: usize = 60;

#[derive(Clone, Copy, Debug, Default)]
pub struct Fates {
    pub held: usize,
    /// Turned away on purpose.
    pub refused: usize,
    /// By any rule, or with an error that nobody meant.
    pub broke: usize,
}

pub struct Sample {
    /// For each argument of the case: its value, and the fates with fresh values of its types in its place.
    pub arguments: Vec<(Value, Fates)>,
    /// Likewise: its step, and its place there.
    pub places: Vec<(usize, usize)>,
    /// Cases near it, of the same types.
    pub near: Fates,
    /// Cases of the same target that owe nothing to it.
    pub general: Fates,
}

impl Fates {
    /// Of those that were judged. `None` if too few were.
    pub fn share_broken(self) -> Option<f64> {
        let judged = self.held + self.refused + self.broke;
        (judged >= 5).then(|| self.broke as f64 / judged as f64)
    }
}

/// Whether two values are of the same types throughout. An empty container is of any.
fn same_types(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Make(a), Value::Make(b)) => same_arguments(a, b),
        (Value::Named(_) | Value::Code(_), _) => discriminant(a) == discriminant(b),
        _ => {
            let others = b.children();
            discriminant(a) == discriminant(b)
                && a.children().iter().all(|child| others.iter().any(|other| same_types(child, other)))
        }
    }
}

fn same_arguments(a: &Step, b: &Step) -> bool {
    let mut pairs = a.arguments.iter().zip(&b.arguments);
    a.action == b.action
        && a.arguments.len() == b.arguments.len()
        && pairs.all(|(a, b)| a.name == b.name && same_types(&a.value, &b.value))
}

fn fates(
    module: &Module,
    worlds: &mut Worlds,
    generator: &Generator,
    bug: &Bug,
    bases: Vec<Case>,
) -> Result<Fates, LangError> {
    let index = module.index;
    let usable = |base: &Case| base != bug.case.base() && generator.allows(base) && index.basis(base).is_some();
    let cases = bases.into_iter().filter(usable).filter_map(|base| match bug.case.derivation() {
        Some(derivation) => derive(index, &derivation.rule, &base),
        None => Some(base),
    });
    let cases: Vec<Case> = cases.collect();
    let mut fates = Fates::default();
    for (case, observation) in cases.iter().zip(worlds.probed.observe(&cases.iter().collect::<Vec<_>>(), Run::OUTLINE)?)
    {
        match judge(index, case, &observation) {
            Judgement::Fine => fates.held += 1,
            Judgement::Expected(_) => fates.refused += 1,
            Judgement::Breach(_) => fates.broke += 1,
            Judgement::Noise => {}
        }
    }
    Ok(fates)
}

pub fn sample(module: &Module, worlds: &mut Worlds, generator: &mut Generator, bug: &Bug) -> Result<Sample, LangError> {
    let (index, base) = (module.index, bug.case.base());
    let places = base
        .steps
        .iter()
        .enumerate()
        .rev()
        // What a valid row holds is data that a target must stand, and no choice of its caller's.
        .filter(|(_, step)| !step.is_about_rows())
        .flat_map(|(at, step)| (0..step.arguments.len()).map(move |place| (at, place)));
    let places = places.filter(|(at, place)| {
        !matches!(base.steps[*at].arguments[*place].value, Value::Result(_) | Value::Null | Value::Bool(_))
    });
    let places: Vec<_> = places.take(MOST_ARGUMENTS).collect();
    let mut arguments = Vec::new();
    for (at, place) in places.iter().copied() {
        let value = &base.steps[at].arguments[place].value;
        let with = |fresh: Value| {
            let mut case = base.clone();
            case.steps[at].arguments[place].value = fresh;
            case
        };
        let bases = generator.fresh_like(value, EACH_ARGUMENT).into_iter().map(with).collect();
        arguments.push((value.clone(), fates(module, worlds, generator, bug, bases)?));
    }

    let mut near: Vec<Case> = Vec::new();
    for round in 0..10 * OTHERS {
        let mut other = generator.rng().choice(&near).filter(|_| round % 4 > 0).unwrap_or(base).clone();
        generator.vary(&mut other);
        let alike = base.steps.iter().zip(&other.steps).all(|(a, b)| same_arguments(a, b));
        if alike && near.len() < OTHERS && oddity(index, &other).is_none() && !near.contains(&other) {
            near.push(other);
        }
    }

    // What fails for want of a row may work with one.
    near.extend((0..OTHERS / 2).filter_map(|_| generator.with_another_row(base)));

    // Only a rule is tested in general. A crash is judged by inputs of its own types.
    let signature =
        base.subject().and_then(|subject| index.signature(subject)).filter(|_| bug.case.derivation().is_some());
    let general = (0..8 * OTHERS).filter_map(|_| generator.case(signature?));
    let general: Vec<Case> = general
        .filter(|case| oddity(index, case).is_none() && index.misfits(case).is_empty())
        .take(2 * OTHERS)
        .collect();
    Ok(Sample {
        arguments,
        places,
        near: fates(module, worlds, generator, bug, near)?,
        general: fates(module, worlds, generator, bug, general)?,
    })
}
