//! Arrays and tables in the search: how they are made, varied, shrunk and doubted.

mod generate;
mod shrink;

use ecg_evidence::{
    Case, Category, Column, Element, Failure, Origin, Shape, Step, Table, TableForm, TableShape, Value,
};
use ecg_lang::catalog::parts;

use crate::Index;
use crate::fit::Fit;
pub(crate) use shrink::{simpler, simpler_together};

/// A table may lack columns: asking for one that is missing is no finding, and teaches the search.
pub(crate) fn fit(table: &Table, shape: &TableShape) -> Fit {
    let is_array = matches!(table.form, TableForm::Array(_) | TableForm::Scalar);
    if let (TableForm::Array(sizes), TableForm::Array(wanted), false) = (&table.form, &shape.form, shape.any_rank)
        && (sizes.len() != wanted.len() || sizes.iter().zip(wanted).any(|(size, wanted)| size < wanted))
    {
        return Fit::No;
    }
    let each = table.columns.iter().map(|column| match shape.column(&column.name).filter(|it| it.firm) {
        _ if column.element == Element::Mixed => Fit::Loosely,
        Some(known) if is_array => (known.element == Some(column.element) && known.storage == column.storage).into(),
        Some(known) => {
            known.element.is_none_or(|it| it == column.element || it.is_number() && column.element.is_number()).into()
        }
        None => Fit::Exactly,
    });
    each.min().unwrap_or(Fit::Exactly).min(shape.is_kind_of(&table.form).into())
}

/// Whether it goes row by row with the other tables of a call.
fn is_aligned(table: &Table) -> bool {
    matches!(table.form, TableForm::Array(_) | TableForm::Series)
}

fn steps(case: &Case) -> Vec<&Step> {
    let mut steps: Vec<&Step> = case.base().steps.iter().collect();
    for value in case.base().values() {
        value.walk(&mut |it| steps.extend(if let Value::Make(step) = it { Some(&**step) } else { None }));
    }
    steps
}

fn disagrees(step: &Step) -> bool {
    let tables: Vec<&Table> = step.values().filter_map(Value::as_table).filter(|it| is_aligned(it)).collect();
    tables.windows(2).any(|it| it[0].rows() != it[1].rows() || it[0].form == it[1].form && it[0].labels != it[1].labels)
}

pub(crate) fn oddity(case: &Case) -> Option<&'static str> {
    if !case.base().values().any(Value::has_table) {
        return None;
    }
    let is_mixed = |it: &Value| it.as_table().is_some_and(|it| it.parts().any(|it| it.element == Element::Mixed));
    if case.base().values().any(|value| value.any(&is_mixed)) {
        Some("it needs a column of mixed types")
    } else {
        steps(case).into_iter().any(disagrees).then_some("it needs arguments whose rows do not match")
    }
}

/// Why an error may come from what ecg guessed of a table, if it may.
pub(crate) fn guess(index: &Index, case: &Case, error: Category) -> Option<&'static str> {
    for step in steps(case) {
        for (at, table) in step.values().enumerate().filter_map(|(at, value)| Some((at, value.as_table()?))) {
            let shapes = shapes_for(index, step, at, table);
            let is_guessed = |name: &Value| !shapes.iter().any(|it| it.column(name).is_some_and(|it| it.firm));
            let mut guessed = table.columns.iter().filter(|it| is_guessed(&it.name));
            if guessed.any(|it| error == Category::Type || it.cells.contains(&Value::Null)) {
                return Some("it needs a column or an array whose type ecg guessed");
            }
            if matches!(&table.form, TableForm::Array(inner) if !inner.is_empty())
                && shapes.iter().all(|it| it.any_rank)
            {
                return Some("it needs an array whose number of dimensions ecg guessed");
            }
            if table.form == TableForm::Frame && table.columns.is_empty() {
                return Some("it needs a table without a single column");
            }
        }
    }
    None
}

fn shapes_for<'i>(index: &'i Index, step: &Step, at: usize, table: &Table) -> Vec<&'i TableShape> {
    let known = index.parameter(step, at).into_iter().flat_map(|(_, it)| &it.shapes);
    let tables = known
        .flat_map(|it| parts(&it.shape))
        .filter_map(|it| if let Shape::Table(it) = it { Some(&**it) } else { None });
    tables.filter(|it| it.is_kind_of(&table.form)).collect()
}

/// Whether an error says only that the search passed the wrong thing. Libraries for tables have many ways to say so.
pub(crate) fn is_misuse(index: &Index, case: &Case, failure: &Failure) -> bool {
    if failure.category == Category::Unbound || !case.base().values().any(Value::has_table) {
        return false;
    }
    let (mut is_rough, mut has_no_count) = (false, false);
    for step in steps(case) {
        has_no_count |= step.values().any(|it| it.as_number().is_some_and(|number| number <= 0.0));
        for (at, table) in step.values().enumerate().filter_map(|(at, value)| Some((at, value.as_table()?))) {
            let shapes = shapes_for(index, step, at, table);
            // Numbers are the guess where there is no other.
            let is_stray = |column: &Column| {
                let suits =
                    |wanted: Element| wanted == column.element || wanted.is_number() && column.element.is_number();
                column.element != Element::Mixed
                    && !shapes
                        .iter()
                        .any(|it| suits(it.column(&column.name).and_then(|it| it.element).unwrap_or(Element::Float)))
            };
            if shapes.is_empty() || failure.category != Category::Lookup && table.columns.iter().any(is_stray) {
                return true;
            }
            is_rough |= table.rows() == 0
                || !table.labels.is_empty()
                || table.parts().any(|it| it.cells.contains(&Value::Null));
        }
    }
    let is_turned_away = failure.origin == Origin::Dependency && failure.category != Category::Type;
    is_turned_away && (has_no_count || !is_rough)
        || steps(case).into_iter().any(disagrees)
        || !index.misfits(case).is_empty()
}
