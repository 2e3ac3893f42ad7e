//! Earlier steps that put rows in the database, for a target to find there.

use std::borrow::Cow;

use ecg_evidence::{Argument, Case, Name, Shape, Signature, Step, Symbol, Value};

use crate::dictionary::pick;
use crate::fit::Fit;
use crate::{Generator, Index};

const MOST_STEPS: usize = 8;

impl Index<'_> {
    /// The model whose row a step creates.
    fn model_of(&self, step: &Step) -> Option<Symbol> {
        self.signature_of(step).filter(|_| step.is_about_rows())?.owner
    }

    /// The case with each row spelled out where it is used, so that it can be held against the shape wanted there.
    pub(crate) fn with_rows_in_place<'c>(&self, case: &'c Case) -> Cow<'c, Case> {
        if !case.steps.iter().any(Step::is_about_rows) {
            return Cow::Borrowed(case);
        }
        let mut spelled = case.clone();
        for value in spelled.values_mut() {
            value.walk_mut(&mut |inner| {
                if let Value::Result(at) = inner
                    && let Some(row) = case.steps.get(*at).filter(|step| self.model_of(step).is_some())
                {
                    *inner = Value::make(row.clone());
                }
            });
        }
        Cow::Owned(spelled)
    }
}

/// Where the next row goes: after the receiver and the other rows, and before all that might look for it.
fn place(case: &Case) -> usize {
    let last = case.steps.len() - 1;
    case.steps[..last].iter().rposition(Step::is_about_rows).map_or(last.min(1), |at| at + 1)
}

impl Generator<'_> {
    /// Gives a fresh case the rows that its code looks for.
    pub(crate) fn furnish(&mut self, case: &mut Case) {
        let catalog = self.index.catalog;
        if catalog.models.is_empty() || case.is_scenario() {
            return;
        }
        self.name_rows(case);
        let mut wanted = self.wanted(case);
        self.rng.shuffle(&mut wanted);
        for maker in wanted.into_iter().take(3) {
            // The case may hold a row of this model already.
            let has_one = case.steps.iter().any(|step| step.signature == Some(maker));
            for _ in 0..*pick(&mut self.rng, if has_one { &[0, 0, 0, 1] } else { &[0, 1, 1, 2] }) {
                self.add_row(case, maker);
            }
        }
        if self.rng.u8(..4) > 0 {
            self.look_up(case);
        }
    }

    /// Now and then one more row, or an argument that finds one. Says whether it changed the case.
    pub(crate) fn refurnish(&mut self, case: &mut Case) -> bool {
        let catalog = self.index.catalog;
        if catalog.models.is_empty() || case.is_scenario() || case.derivation().is_some() || self.rng.u8(..5) > 0 {
            return false;
        }
        self.name_rows(case);
        let mut wanted = self.wanted(case);
        // A library may follow a relation that the code never names.
        if self.rng.u8(..4) == 0 {
            let models = case.steps.iter().filter_map(|step| catalog.models.get(&self.index.model_of(step)?));
            wanted.extend(models.flat_map(|model| &model.dependents));
        }
        match self.rng.choice(wanted) {
            Some(maker) if self.rng.u8(..4) > 0 => self.add_row(case, maker),
            _ => self.look_up(case),
        }
    }

    /// The same calls, with one more of the rows that their code looks for.
    pub fn with_another_row(&mut self, case: &Case) -> Option<Case> {
        let wanted = self.wanted(case);
        if wanted.is_empty() || case.is_scenario() {
            return None;
        }
        let (maker, mut case) = (*pick(&mut self.rng, &wanted), case.clone());
        self.name_rows(&mut case);
        self.add_row(&mut case, maker).then_some(case)
    }

    fn wanted(&self, case: &Case) -> Vec<Symbol> {
        let queried = case.steps.iter().filter_map(|step| self.index.catalog.queried.get(&step.signature?));
        let mut wanted: Vec<Symbol> = queried.flatten().copied().collect();
        wanted.sort_unstable();
        wanted.dedup();
        wanted
    }

    /// Gives the rows among the last step's arguments steps of their own, so that other rows can refer to them.
    fn name_rows(&self, case: &mut Case) {
        for at in 0..case.steps[case.steps.len() - 1].arguments.len() {
            let (place, last) = (place(case), case.steps.len() - 1);
            let slot = self.row_in(&mut case.steps[last].arguments[at].value);
            let Some(slot) = slot.filter(|row| !row.any(&|it| matches!(it, Value::Result(_)))) else { continue };
            // No step has this number, even after the insertion has moved it.
            let Value::Make(row) = std::mem::replace(slot, Value::Result(last)) else { continue };
            case.insert(place, *row);
            case.renumber(|step| if step == last + 1 { place } else { step });
        }
    }

    /// The row that a value is, or that it is read from.
    fn row_in<'v>(&self, value: &'v mut Value) -> Option<&'v mut Value> {
        let Value::Make(step) = &*value else { return None };
        match (self.index.model_of(step), step.is_about_rows()) {
            (Some(_), _) => Some(value),
            (None, true) => self.row_in(value.children_mut().into_iter().next()?),
            _ => None,
        }
    }

    /// A row that the case has made by `place`.
    fn earlier(&mut self, case: &Case, place: usize, model: Symbol) -> Option<Value> {
        let index = self.index;
        let rows = (0..place).filter(|at| index.model_of(&case.steps[*at]).is_some_and(|it| index.descends(it, model)));
        self.rng.choice(rows.collect::<Vec<_>>()).filter(|_| self.rng.u8(..5) > 0).map(Value::Result)
    }

    fn add_row(&mut self, case: &mut Case, maker: Symbol) -> bool {
        let Some(signature) = self.index.signature(maker).filter(|_| case.steps.len() < MOST_STEPS) else {
            return false;
        };
        let (place, mut step) = (place(case), self.step(signature, None, 1));
        // Most rows belong to those that are there already.
        for argument in &mut step.arguments {
            if let Some(slot) = self.row_in(&mut argument.value)
                && let Value::Make(row) = &*slot
                && let Some(earlier) = self.index.model_of(row).and_then(|model| self.earlier(case, place, model))
            {
                *slot = earlier;
            }
        }
        for (name, model) in unset_relations(signature, &step) {
            step.arguments.extend(self.earlier(case, place, model).map(|value| Argument { name: Some(name), value }));
        }
        case.insert(place, step);
        true
    }

    /// Passes what a row holds to the parameters that are named after its fields.
    fn look_up(&mut self, case: &mut Case) -> bool {
        let (index, mut changed) = (self.index, false);
        let Some((last, earlier)) = case.steps.split_last_mut() else { return false };
        for at in 0..last.arguments.len() {
            let Some((_, parameter)) = index.parameter(last, at) else { continue };
            let is_for = |field: &&Argument| {
                field.name.is_some_and(|name| parameter.name.ends_with(name.as_str()))
                    && !field.value.any(&|it| matches!(it, Value::Result(_)))
                    && !matches!(&field.value, Value::Make(step) if step.is_about_rows())
                    && parameter.shapes.first().is_none_or(|known| index.fit(&field.value, &known.shape) != Fit::No)
            };
            let fields = earlier.iter().filter(|step| step.is_about_rows()).flat_map(|step| &step.arguments);
            if let Some(field) = self.rng.choice(fields.filter(is_for).collect::<Vec<_>>()) {
                (last.arguments[at].value, changed) = (field.value.clone(), true);
            }
        }
        changed
    }
}

fn unset_relations(signature: &Signature, step: &Step) -> Vec<(Name, Symbol)> {
    let is_set = |name: Name| step.arguments.iter().any(|it| it.name == Some(name));
    let unset = signature.parameters.iter().filter(|it| !it.required && !is_set(it.name));
    let relations = unset.filter_map(|it| match it.shapes.first()?.shape {
        Shape::Instance(class) => Some((it.name, class)),
        _ => None,
    });
    relations.collect()
}
