//! Simpler tables: fewer rows and columns, plain labels and plain cells.

use ecg_evidence::{Case, Element, Table, TableForm, Value};

use super::generate::counted;
use crate::shrink::cut;

pub(crate) fn simpler(table: &Table) -> Vec<Value> {
    let mut tables: Vec<Table> = ways(table.rows()).iter().filter_map(|way| way(table)).collect();
    if table.form == TableForm::Frame {
        let fewer = cut(&table.columns).filter(|it| !it.is_empty());
        tables.extend(fewer.map(|columns| Table { columns, ..table.clone() }));
    }
    if let TableForm::Array(inner) = &table.form
        && let Some((last, outer)) = inner.split_last().filter(|(last, _)| **last > 0)
    {
        let mut narrower = table.clone();
        narrower.form = TableForm::Array([outer, &[last - 1][..usize::from(*last > 1)]].concat());
        let rows = table.columns[0].cells.chunks(*last);
        narrower.columns[0].cells = rows.flat_map(|row| &row[..(last - 1).max(1)]).cloned().collect();
        tables.push(narrower);
    }
    for (at, column) in table.columns.iter().enumerate() {
        let mut with = |element: Element, cell: &dyn Fn(usize, &Value) -> Value| {
            let mut other = table.clone();
            other.columns[at].element = element;
            other.columns[at].cells = column.cells.iter().enumerate().map(|(row, it)| cell(row, it)).collect();
            tables.push(other);
        };
        let own = column.element;
        with(own, &|row, it| if *it == Value::Null { counted(own, row) } else { it.clone() });
        with(own, &|row, _| counted(own, row));
        with(own, &|_, _| counted(own, 0));
        if column.storage.is_none() && own == Element::Mixed {
            [Element::Int, Element::Text]
                .into_iter()
                .for_each(|element| with(element, &|row, _| counted(element, row)));
        }
    }
    tables.into_iter().map(Value::table).collect()
}

type Way = Box<dyn Fn(&Table) -> Option<Table>>;

/// The changes that tables which go row by row must undergo together.
fn ways(rows: usize) -> Vec<Way> {
    let keeping =
        |kept: Vec<usize>| -> Way { Box::new(move |it| (it.form != TableForm::Scalar).then(|| it.select(&kept))) };
    let all: Vec<usize> = (0..rows).collect();
    let mut ways: Vec<Way> = cut(&all).take(40).map(keeping).collect();
    ways.push(Box::new(|it| Some(Table { labels: Vec::new(), ..it.clone() })));
    ways.push(Box::new(|it| {
        let (mut filled, stride) = (it.clone(), it.stride());
        filled.parts_mut().for_each(|part| part.cells = vec![counted(part.element, 0); stride]);
        (it.rows() == 0).then_some(filled)
    }));
    ways
}

/// The case with the same change to each of its tables of one length.
pub(crate) fn simpler_together(case: &Case) -> Vec<Case> {
    let mut lengths = Vec::new();
    case.values().for_each(|value| value.walk(&mut |it| lengths.extend(it.as_table().map(Table::rows))));
    lengths.sort_unstable();
    let mut cases = Vec::new();
    for rows in lengths.chunk_by(|a, b| a == b).filter(|alike| alike.len() > 1).map(|alike| alike[0]) {
        for way in ways(rows) {
            let mut other = case.clone();
            let mut change = |it: &mut Value| {
                if let Some(changed) = it.as_table().filter(|it| it.rows() == rows).and_then(&way) {
                    *it = Value::table(changed);
                }
            };
            other.values_mut().for_each(|value| value.walk_mut(&mut change));
            cases.push(other);
        }
    }
    cases
}
