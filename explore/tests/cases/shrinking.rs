use std::convert::Infallible;

use ecg_evidence::{Case, Column, Element, Shape, Table, TableForm, TableShape, Value};
use ecg_explore::{Index, shrink, simpler};

use crate::catalog::{cases, frame, shapes, taking};

/// Shrinks the first twenty generated cases that fail, and wants each to end as light as `least`.
#[track_caller]
fn assert_shrinks(shapes: &[Shape], fails: impl Fn(&[&Value]) -> bool, least: &[Value]) {
    let catalog = taking(shapes);
    let index = Index::new(&catalog);
    let fails = |case: &Case| fails(&case.values().collect::<Vec<_>>());
    let starts: Vec<Case> = cases(&index, 5, 3000).into_iter().filter(fails).take(20).collect();
    assert_eq!(starts.len(), 20);
    for start in starts {
        let Ok(end) = shrink(&index, start.clone(), || true, |all| Ok::<_, Infallible>(all.iter().position(fails)));
        assert!(fails(&end));
        let weight: u64 = end.values().map(Value::weight).sum();
        let [from, to] = [&start, &end].map(|case| case.values().collect::<Vec<_>>());
        assert_eq!(weight, least.iter().map(Value::weight).sum::<u64>(), "from {from:?} to {to:?}");
    }
}

fn text(value: &Value) -> &str {
    if let Value::Text(text) = value { text } else { panic!("{value:?} is not text") }
}

#[test]
fn simpler_cases_are_lighter_and_still_fit_and_the_lightest_is_first() {
    let mut offered = 0;
    for shape in shapes() {
        let catalog = taking(&[shape]);
        let index = Index::new(&catalog);
        for case in cases(&index, 6, 60).iter().filter(|case| index.basis(case).is_some()) {
            let candidates = simpler(&index, case);
            assert!(candidates.is_sorted_by_key(Case::weight), "{case:?}");
            for candidate in &candidates {
                assert!(candidate.weight() < case.weight() && index.basis(candidate).is_some(), "{candidate:?}");
            }
            offered += candidates.len();
        }
    }
    assert!(offered > 1000);
}

#[test]
fn a_number_shrinks_to_the_size_of_its_threshold() {
    assert_shrinks(&[Shape::INT], |it| it[0].as_number() >= Some(1000.0), &[Value::Int(1000)]);
    assert_shrinks(&[Shape::INT], |it| it[0].as_number() < Some(-40.0), &[Value::Int(-41)]);
    assert_shrinks(&[Shape::Int { min: Some(5), max: None }], |_| true, &[Value::Int(5)]);
    assert_shrinks(&[Shape::FLOAT], |it| matches!(it[0], Value::Float(real) if real.0 > 0.0), &[Value::float(1.0)]);
}

#[test]
fn text_shrinks_to_the_part_that_matters() {
    assert_shrinks(&[Shape::Text], |it| text(it[0]).contains("key"), &[Value::text("key")]);
    assert_shrinks(&[Shape::Text], |it| text(it[0]).chars().count() >= 3, &[Value::text("aaa")]);
    assert_shrinks(&[Shape::Text], |it| !text(it[0]).is_ascii(), &[Value::text("é")]);
}

#[test]
fn containers_lose_the_items_that_do_not_matter() {
    let list = [Shape::list(Shape::INT)];
    assert_shrinks(&list, |it| it[0].children().len() >= 3, &[Value::List(vec![Value::Int(0); 3])]);
    let has_negative = |it: &[&Value]| it[0].any(&|item| item.as_number().is_some_and(|number| number < 0.0));
    assert_shrinks(&list, has_negative, &[Value::List(vec![Value::Int(-1)])]);
    let map = Value::Map(vec![(Value::text(""), Value::Int(-1))]);
    assert_shrinks(&[Shape::map(Shape::Text, Shape::INT)], has_negative, &[map]);
}

#[test]
fn equal_arguments_shrink_together() {
    let fails = |it: &[&Value]| it[0] == it[1] && it[0].as_number() > Some(1.0);
    assert_shrinks(&[Shape::INT, Shape::INT], fails, &[Value::Int(2), Value::Int(2)]);
}

#[test]
fn tables_lose_the_rows_and_columns_that_do_not_matter() {
    let lone = |name: &str, element, cells| {
        Value::table(Table::new(TableForm::Frame, vec![Column::new(Value::text(name), element, cells)]))
    };
    let gap_in_name = |it: &[&Value]| {
        let column = it[0].as_table().and_then(|it| it.column(&Value::text("name")));
        column.is_some_and(|it| it.columns[0].element == Element::Text && it.columns[0].cells.contains(&Value::Null))
    };
    assert_shrinks(&[frame()], gap_in_name, &[lone("name", Element::Text, vec![Value::Null])]);
}

#[test]
fn series_that_agree_in_length_shrink_together() {
    let series = Shape::Table(Box::new(TableShape::new(TableForm::Series)));
    let catalog = taking(&[series.clone(), series]);
    let index = Index::new(&catalog);
    let rows = |case: &Case| case.values().filter_map(|it| Some(it.as_table()?.rows())).collect::<Vec<_>>();
    let all = cases(&index, 7, 300);
    let agreeing: Vec<&Case> = all.iter().filter(|case| matches!(rows(case)[..], [a, b] if a == b)).collect();
    assert!(agreeing.len() > 250);
    let fails = |case: &Case| matches!(rows(case)[..], [a, b] if a == b && a > 1);
    for start in agreeing.into_iter().filter(|case| fails(case)).take(10) {
        let Ok(end) = shrink(&index, start.clone(), || true, |all| Ok::<_, Infallible>(all.iter().position(fails)));
        assert_eq!(rows(&end), [2, 2]);
    }
}
