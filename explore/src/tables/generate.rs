//! Fresh and varied tables: mostly ordinary, and now and then empty, with a gap, or with a label twice.

use ecg_evidence::{Column, ColumnShape, Element, Step, Table, TableForm, TableShape, Value};

use super::is_aligned;
use crate::Generator;
use crate::dictionary::pick;

const MOST_ROWS: usize = 60;
const WORDS: &[&str] = &["a", "b", "c", "a", "b", "north", "Ann Lee"];
const DATES: &[&str] =
    &["2019-01-01", "2019-01-02", "2019-01-31", "2019-02-01", "2019-12-31", "2020-01-01", "2020-02-29"];

/// Each row's own number or day, counted from the first.
pub(super) fn counted(element: Element, row: usize) -> Value {
    match element {
        Element::Bool => Value::Bool(row.is_multiple_of(2)),
        Element::Float => Value::float(row as f64 + 1.0),
        Element::Text => Value::text(char::from(b'a' + (row % 26) as u8)),
        Element::Moment => Value::Text(format!("2019-{:02}-{:02}", 1 + row / 28 % 12, 1 + row % 28)),
        Element::Int | Element::Mixed => Value::Int(row as i64 + 1),
    }
}

impl Generator<'_> {
    pub(crate) fn table(&mut self, shape: &TableShape) -> Value {
        let rows = match self.rng.u8(..32) {
            _ if shape.form == TableForm::Scalar => 1,
            0 => 0,
            1..=4 => 1,
            5..=22 => self.rng.usize(2..5),
            23..=28 => self.rng.usize(5..9),
            // Enough to fill a moving window.
            _ => self.rng.usize(14..MOST_ROWS),
        };
        let form = match &shape.form {
            TableForm::Array(_) if shape.any_rank && self.rng.u8(..6) == 0 => {
                TableForm::Array(vec![self.rng.usize(1..4)])
            }
            TableForm::Array(sizes) => TableForm::Array(
                sizes.iter().map(|size| if *size > 0 { *size } else { self.rng.usize(1..4) }).collect(),
            ),
            form => form.clone(),
        };
        let mut table = Table::new(form, Vec::new());
        let unnamed = ["a", "b"].map(|name| ColumnShape::new(Value::text(name)));
        let columns = if shape.columns.is_empty() { &unnamed[..self.rng.usize(1..=2)] } else { &shape.columns };
        table.columns = columns.iter().map(|it| self.column(it, &table, rows * table.stride())).collect();
        if let Some(element) = shape.labels.filter(|_| has_labels(&table)) {
            table.labels =
                vec![Column::new(Value::Null, element, (0..rows).map(|row| counted(element, row)).collect())];
        }
        if self.rng.u8(..4) == 0 {
            self.roughen(&mut table);
        }
        Value::table(table)
    }

    fn column(&mut self, shape: &ColumnShape, table: &Table, length: usize) -> Column {
        use Element::*;
        let element = match shape.element {
            Some(Float) if has_labels(table) && shape.storage.is_none() && self.rng.u8(..8) == 0 => Int,
            Some(element) if shape.firm || self.rng.u8(..12) > 0 => element,
            _ if has_labels(table) && self.rng.u8(..5) == 0 => *pick(&mut self.rng, &[Text, Text, Moment, Bool]),
            _ => *pick(&mut self.rng, &[Float, Float, Int]),
        };
        let cells = (0..length).map(|_| self.cell(element, &shape.values)).collect();
        Column { storage: shape.storage, ..Column::new(shape.name.clone(), element, cells) }
    }

    /// From few values, so that rows fall into groups and keys match.
    fn cell(&mut self, element: Element, known: &[Value]) -> Value {
        if !known.is_empty() && self.rng.bool() {
            let value = match (element, pick(&mut self.rng, known)) {
                (Element::Float, Value::Int(number)) => Value::float(*number as f64),
                (_, value) => value.clone(),
            };
            if element.holds(&value) {
                return value;
            }
        }
        let is_plain = self.rng.u8(..16) > 0;
        match element {
            Element::Bool => Value::Bool(self.rng.bool()),
            Element::Int if !is_plain => self.integer(Some(-100), Some(10_000)),
            Element::Int | Element::Mixed => Value::Int(self.rng.i64(0..=5)),
            Element::Float if is_plain => Value::float(f64::from(self.rng.u8(0..=24)) / 2.0),
            Element::Float => match self.float(None, None) {
                Value::Float(number) if number.0.is_nan() => Value::Null,
                number => number,
            },
            Element::Text if is_plain => Value::text(*pick(&mut self.rng, WORDS)),
            Element::Text => Value::Text(self.text()),
            Element::Moment => Value::text(*pick(&mut self.rng, DATES)),
        }
    }

    /// What real data has and tidy examples lack.
    fn roughen(&mut self, table: &mut Table) {
        let (rows, is_labelled) = (table.rows(), has_labels(table));
        if rows == 0 || table.columns.is_empty() {
            return;
        }
        let at = self.rng.usize(..table.columns.len());
        let (column, row) = (&mut table.columns[at], self.rng.usize(..rows));
        match self.rng.u8(..12) {
            0..=5 => {
                // A gap makes floats of a column of whole numbers.
                if column.element == Element::Int && is_labelled && column.storage.is_none() {
                    column.element = Element::Float;
                    column.cells.iter_mut().for_each(|it| *it = Value::float(it.as_number().unwrap_or_default()));
                }
                if column.element == Element::Float || is_labelled && column.element.holds(&Value::Null) {
                    column.cells[row] = Value::Null;
                }
            }
            _ if !is_labelled => {}
            6 => {
                column.cells[row] = if column.element == Element::Text { Value::Int(1) } else { Value::text("n/a") };
                (column.element, column.storage) = (Element::Mixed, None);
            }
            roll => {
                if table.labels.is_empty() {
                    let element = if roll == 7 { Element::Moment } else { Element::Int };
                    table.labels.push(Column::new(
                        Value::Null,
                        element,
                        (0..rows).map(|it| counted(element, it)).collect(),
                    ));
                }
                let cells = &mut table.labels[0].cells;
                match roll {
                    7 => {}
                    8 => cells.reverse(),
                    _ => cells[row] = cells[(row + 1) % rows].clone(),
                }
            }
        }
    }

    pub(crate) fn vary_table(&mut self, table: &mut Table, shape: Option<&TableShape>) {
        let mut rows: Vec<usize> = (0..table.rows()).collect();
        if rows.is_empty() || table.columns.is_empty() {
            return *table = self.ordinary_like(table, 2);
        }
        let (at, other) = (self.rng.usize(..rows.len()), self.rng.usize(..rows.len()));
        match self.rng.u8(..12) {
            _ if table.form == TableForm::Scalar => {}
            0..=1 => return self.roughen(table),
            2 => return *table = table.select(&[&rows[..at], &rows[at + 1..]].concat()),
            3 => {
                rows.swap(at, other);
                return *table = table.select(&rows);
            }
            4..=5 if rows.len() < MOST_ROWS => *table = resized(table, rows.len() + 1),
            _ => {}
        }
        let at = self.rng.usize(..table.columns.len());
        let column = &mut table.columns[at];
        let known = shape.and_then(|it| it.column(&column.name)).map_or(&[][..], |it| &it.values);
        let at = self.rng.usize(..column.cells.len());
        column.cells[at] = self.cell(column.element, known);
    }

    /// A table with the same columns, and nothing special about it.
    pub(crate) fn ordinary_like(&mut self, table: &Table, rows: usize) -> Table {
        let rows = if table.form == TableForm::Scalar { 1 } else { rows };
        let (mut table, stride) = (table.clone(), table.stride());
        for column in &mut table.columns {
            let known: Vec<Value> = column.cells.iter().filter(|it| **it != Value::Null).cloned().collect();
            column.cells = (0..rows * stride).map(|_| self.cell(column.element, &known)).collect();
        }
        table.labels.retain(|it| it.element != Element::Int);
        table.labels.iter_mut().for_each(|it| it.cells = (0..rows).map(|row| counted(it.element, row)).collect());
        table
    }

    /// The frame with a column that the code asked for, of each likely element.
    pub(crate) fn with_column(&mut self, table: &Table, name: &Value) -> Vec<Value> {
        if table.form != TableForm::Frame || !matches!(name, Value::Text(_)) || table.column(name).is_some() {
            return Vec::new();
        }
        let with = |element: Element| {
            let (cells, mut wider) = ((0..table.rows()).map(|_| self.cell(element, &[])).collect(), table.clone());
            wider.columns.push(Column::new(name.clone(), element, cells));
            Value::table(wider)
        };
        [Element::Float, Element::Text, Element::Moment].map(with).into()
    }

    /// Nearly always gives a call's tables the rows of the one at `lead`, and a column's name to what asks for one.
    pub(crate) fn agree(&mut self, step: &mut Step, lead: usize) {
        let tables = step.values().skip(lead).chain(step.values()).filter_map(Value::as_table);
        let Some(model) = { tables }.find(|it| it.form != TableForm::Scalar).cloned() else { return };
        if self.rng.u8(..24) == 0 {
            return;
        }
        for at in 0..step.arguments.len() {
            let usual = self.index.parameter(step, at).and_then(|(_, it)| it.values.first());
            let names_one = |it: &Value| it.any(&|name| model.column(name).is_some());
            match &mut step.arguments[at].value {
                Value::Table(table) if is_aligned(table) => {
                    if table.rows() != model.rows() {
                        let filled = if table.rows() < model.rows() {
                            self.ordinary_like(table, model.rows())
                        } else {
                            (**table).clone()
                        };
                        **table = resized(&filled, model.rows());
                    }
                    if has_labels(table) && has_labels(&model) {
                        table.labels.clone_from(&model.labels);
                    }
                }
                value if !names_one(value) => {
                    usual.filter(|it| names_one(it)).into_iter().for_each(|it| *value = it.clone())
                }
                _ => {}
            }
        }
    }
}

fn has_labels(table: &Table) -> bool {
    matches!(table.form, TableForm::Series | TableForm::Frame)
}

/// Cut short, or with its rows over again under new labels.
fn resized(table: &Table, rows: usize) -> Table {
    let mut resized = table.select(&(0..table.rows()).cycle().take(rows).collect::<Vec<_>>());
    for labels in &mut resized.labels {
        let element = labels.element;
        labels.cells.iter_mut().enumerate().skip(table.rows()).for_each(|(row, it)| *it = counted(element, row));
    }
    resized
}
