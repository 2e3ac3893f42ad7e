//! Which parameters take arrays, series and data frames, and what those hold.

mod hints;
mod methods;
mod walk;

use ecg_evidence::{Basis, ColumnShape, Element, Known, Parameter, Shape, Symbol, TableForm, TableShape, Value};

use super::Builder;
use super::code::Definition;
use super::parameters::parts;
pub use hints::{of_hint, of_words};
use walk::{Sign, Use};

impl Builder<'_> {
    /// Adds what the code does with each parameter. `class` is given for a constructor, whose methods count too.
    pub(super) fn infer_tables(&self, function: Option<Definition>, class: Option<Symbol>, all: &mut [Parameter]) {
        let text = function.map_or("", |it| it.source.text.as_str());
        let has_table = |it: &Parameter| it.shapes.iter().flat_map(|it| parts(&it.shape)).any(is_table);
        let (pandas, numpy) = (text.contains("pandas"), text.contains("numpy"));
        if !pandas && !numpy && !all.iter().any(has_table) && !methods::UNMISTAKABLE.iter().any(|it| text.contains(it))
        {
            return;
        }
        let uses = walk::uses(self.facts, self.code, function, class, all);
        for (at, used) in uses.iter().enumerate() {
            if !has_table(&all[at]) {
                let is_stated = |it: &Known| it.basis < Basis::Guessed && !matches!(it.shape, Shape::Null | Shape::Any);
                let has_default = !all[at].required && all[at].values.first().is_some_and(|it| *it != Value::Null);
                let is_declared =
                    all[at].shapes.iter().any(|it| is_stated(it) && (it.basis == Basis::Declared || has_default));
                let form = guessed_form(used, &all[at].name, pandas, numpy).filter(|_| !is_declared);
                let Some(form) = form else { continue };
                // What these uses suggested before: a map with such keys, or an object with such members.
                all[at].shapes.retain(|it| is_stated(it) || !matches!(it.shape, Shape::Record(_) | Shape::Made(_)));
                let place = all[at].shapes.partition_point(|it| it.basis < Basis::Guessed);
                all[at].shapes.insert(place, Known::new(table(TableShape::new(form)), Basis::Guessed));
            }
            tables_of(&mut all[at]).for_each(|shape| refine(shape, used));
            for (namer, column) in &used.namers {
                let takes_many =
                    all[*namer].shapes.first().is_some_and(|it| matches!(parts(&it.shape)[0], Shape::List(_)));
                let namer = &mut all[*namer];
                if namer.required {
                    namer.values.insert(0, if takes_many { Value::List(vec![column.clone()]) } else { column.clone() });
                }
                if namer.shapes.is_empty() {
                    namer.shapes.push(Known::new(Shape::Text, Basis::Guessed));
                }
            }
        }
    }
}

/// A real call shows what the columns hold better than any use.
pub fn learn(parameter: &mut Parameter, seen: &Shape) {
    let Shape::Table(seen) = seen else { return };
    for shape in tables_of(parameter).filter(|it| it.is_kind_of(&seen.form)) {
        shape.labels = shape.labels.or(seen.labels.filter(|it| *it != Element::Int));
        for column in &seen.columns {
            match shape.columns.iter_mut().find(|it| seen.form != TableForm::Frame || it.name == column.name) {
                Some(known) if known.firm && known.element != column.element => {}
                Some(known) => {
                    (known.element, known.firm) = (column.element, true);
                    known.values.extend(column.values.iter().take(12usize.saturating_sub(known.values.len())).cloned());
                }
                None => shape.columns.push(column.clone()),
            }
        }
    }
}

fn table(shape: TableShape) -> Shape {
    Shape::Table(Box::new(shape))
}

fn is_table(shape: &Shape) -> bool {
    matches!(shape, Shape::Table(_))
}

fn tables_of(parameter: &mut Parameter) -> impl Iterator<Item = &mut TableShape> {
    let alternatives = parameter.shapes.iter_mut().flat_map(|known| match &mut known.shape {
        Shape::Union(parts) => parts.as_mut_slice(),
        only => std::slice::from_mut(only),
    });
    alternatives.filter_map(|shape| if let Shape::Table(table) = shape { Some(&mut **table) } else { None })
}

fn guessed_form(used: &Use, name: &str, pandas: bool, numpy: bool) -> Option<TableForm> {
    let has = |sign| used.signs.contains(&sign);
    let is_named_so = name.split('_').any(|word| ["df", "frame", "dataframe"].contains(&word));
    let is_pandas = has(Sign::Unmistakable) || pandas && (has(Sign::Pandas) || has(Sign::Frame) || is_named_so);
    if is_pandas && (is_named_so || has(Sign::Frame) || !used.columns.is_empty()) {
        Some(TableForm::Frame)
    } else if is_pandas {
        Some(TableForm::Series)
    } else {
        (numpy && has(Sign::Array) && used.columns.is_empty()).then(|| TableForm::Array(Vec::new()))
    }
}

fn refine(shape: &mut TableShape, used: &Use) {
    shape.labels = shape.labels.or(used.labels);
    match &mut shape.form {
        TableForm::Frame => shape.columns.extend(used.columns.iter().map(named)),
        TableForm::Array(inner) => {
            if shape.any_rank && used.rank > 1 {
                (*inner, shape.any_rank) = (vec![0; used.rank - 1], false);
            }
            if let ([width @ 0], true) = (inner.as_mut_slice(), used.width > 1) {
                *width = used.width;
            }
            shape.columns[0].values.extend(used.cells.values.iter().cloned());
        }
        _ if shape.columns[0].element.is_none() => shape.columns[0] = used.cells.clone(),
        _ => {}
    }
}

/// A name tells whole numbers from others, and is a last resort for the rest.
fn named(column: &ColumnShape) -> ColumnShape {
    let Value::Text(name) = &column.name else { return column.clone() };
    let element = match (column.element, methods::element_named(name)) {
        (Some(Element::Float), named @ Some(Element::Int)) | (None, named) => named,
        // Dates are subtracted and ordered too.
        (Some(Element::Float), named @ Some(Element::Moment)) if !column.firm => named,
        (used, _) => used,
    };
    ColumnShape { element, ..column.clone() }
}
