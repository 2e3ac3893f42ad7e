//! Guards as named tests. Those of one target that differ only in their literals share a table.

use std::collections::BTreeSet;

use super::function::Function;
use super::imports::Imports;
use super::title::{self, Title};
use super::writer::{fill, indented, take_variable};
use ecg_lang::Test;

/// A row with more cells is harder to read than the test that it stands for.
const MOST_COLUMNS: usize = 5;

/// The source of each test, and the test of each function.
pub fn tests(
    functions: &[Function],
    imports: &mut Imports,
    extra_decorator: Option<&str>,
    django: bool,
) -> (Vec<String>, Vec<Test>) {
    let groups = group(functions);
    let title = |group: &Vec<usize>| {
        group.iter().map(|index| Title::of(&functions[*index].guard, &super::IDIOM)).reduce(Title::merge)
    };
    let titles: Vec<_> = groups.iter().filter_map(title).collect();
    let names = title::names(&titles, &mut imports.bound.clone());
    let pytest = imports.module("pytest");
    let mut sources = Vec::new();
    let mut tests: Vec<_> = functions
        .iter()
        .map(|function| Test { name: String::new(), row: None, ending: function.ending.clone() })
        .collect();
    for (group, name) in groups.iter().zip(names) {
        let first = &functions[group[0]];
        let columns = columns(functions, group);
        let mut scope = first.scope.clone();
        let mut texts: Vec<_> = first.holes.iter().map(|hole| hole.literal.clone()).collect();
        let mut body = if columns.is_empty() { &first.alone } else { &first.outline.body }.clone();
        for column in &columns {
            texts[*column] = take_variable(&mut body, *column)
                .unwrap_or_else(|| scope.fresh(&column_name(functions, group, &columns, *column), imports));
        }
        let headings: Vec<_> = columns.iter().map(|column| texts[*column].as_str()).collect();
        let mut rows = Vec::new();
        for index in group {
            let row = tuple(columns.iter().map(|column| functions[*index].holes[*column].literal.clone()));
            let place = rows.iter().position(|known| *known == row).unwrap_or(rows.len());
            rows.extend((place == rows.len()).then_some(row));
            tests[*index].name = name.clone();
            tests[*index].row = (!columns.is_empty()).then_some(place);
        }
        let mut lines = Vec::from_iter(extra_decorator.map(str::to_owned));
        lines.extend((django && first.outline.uses_database).then(|| format!("@{pytest}.mark.django_db")));
        lines.extend(first.outline.decorators.iter().cloned());
        if !columns.is_empty() {
            let headings = tuple(headings.iter().map(|heading| format!("\"{heading}\"")));
            // The last comma makes the formatter give each row a line.
            let end = if columns.len() > 1 { "," } else { "" };
            lines.push(format!("@{pytest}.mark.parametrize({headings}, [{}{end}])", rows.join(", ")));
        }
        let parameters: Vec<_> = first.outline.fixtures.iter().copied().chain(headings).collect();
        lines.push(format!("def {name}({}):", parameters.join(", ")));
        lines.push(indented(&fill(&body, &texts)));
        sources.push(lines.join("\n") + "\n");
    }
    (sources, tests)
}

fn group(functions: &[Function]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for (index, function) in functions.iter().enumerate() {
        let takes = |group: &&mut Vec<usize>| {
            let first = &functions[group[0]];
            first.guard.evidence.id == function.guard.evidence.id
                && first.outline == function.outline
                && first.holes.len() == function.holes.len()
                && columns(functions, &[group.as_slice(), &[index]].concat()).len() <= MOST_COLUMNS
        };
        match groups.iter_mut().find(takes) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

/// The holes whose literal is not the same in every row.
fn columns(functions: &[Function], group: &[usize]) -> Vec<usize> {
    let first = &functions[group[0]].holes;
    let varies =
        |hole: &usize| group.iter().any(|index| functions[*index].holes[*hole].literal != first[*hole].literal);
    (0..first.len()).filter(varies).collect()
}

fn column_name(functions: &[Function], group: &[usize], columns: &[usize], column: usize) -> String {
    let names: BTreeSet<_> = group.iter().map(|index| functions[*index].holes[column].name.as_str()).collect();
    let is_expected = |column: &&usize| functions[group[0]].holes[**column].name.starts_with("expected");
    match names.first() {
        _ if is_expected(&&column) && columns.iter().filter(is_expected).count() == 1 => "expected",
        Some(name) if names.len() == 1 => name,
        _ => "value",
    }
    .to_owned()
}

/// A single cell stands alone.
fn tuple(cells: impl Iterator<Item = String>) -> String {
    match cells.collect::<Vec<_>>().as_slice() {
        [cell] => cell.clone(),
        cells => format!("({})", cells.join(", ")),
    }
}
