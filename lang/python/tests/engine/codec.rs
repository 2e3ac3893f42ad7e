//! Values on their way to the worker and back.

use ecg_evidence::{Case, Column, Element, Table, TableForm, Value};
use ecg_lang::{Build, Reached};
use num_bigint::BigInt;
use proptest::collection::{hash_map, hash_set, vec};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::module::{Module, call, observe};

/// Keys that differ here also differ in Python, where `1`, `1.0` and `True` are one key.
fn key() -> impl Strategy<Value = Value> {
    let flat = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::Int),
        vec(any::<u8>(), 0..40).prop_map(|bytes| Value::integer(BigInt::from_signed_bytes_le(&bytes))),
        vec(any::<char>(), 0..12).prop_map(|letters| Value::text(String::from_iter(letters))),
        vec(any::<u8>(), 0..12).prop_map(Value::Bytes),
    ];
    flat.prop_recursive(2, 6, 3, |inner| vec(inner, 0..3).prop_map(Value::Tuple))
}

fn value() -> impl Strategy<Value = Value> {
    let float = any::<u64>().prop_map(|bits| Value::float(f64::from_bits(bits)));
    prop_oneof![3 => key(), 1 => float, 1 => any::<bool>().prop_map(Value::Bool)].prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::List),
            vec(inner.clone(), 0..4).prop_map(Value::Tuple),
            hash_set(key(), 0..4).prop_map(|items| sorted(Value::Set(items.into_iter().collect()))),
            hash_map(key(), inner, 0..4).prop_map(|pairs| {
                let mut pairs: Vec<_> = pairs.into_iter().collect();
                pairs.sort_by_key(|(key, _)| format!("{key:?}"));
                Value::Map(pairs)
            }),
        ]
    })
}

/// A set has no order to keep. A map has.
fn sorted(mut value: Value) -> Value {
    value.walk_mut(&mut |inner| {
        if let Value::Set(items) = inner {
            items.sort_by_key(|item| format!("{item:?}"));
        }
    });
    value
}

/// A sweep has an encoding of its own and gives no values back, so there `alike` compares with a `repr`.
fn assert_round_trip(values: &[Value]) {
    let module = Module::new(
        "def same(value): return value\n\
         def shown(value): return repr(value)\n\
         def alike(value, text): assert repr(value) == text\n",
    );
    let mut session = module.load(Build::Instrumented);
    let calls = |function| values.iter().map(|value| call(function, [value.clone()])).collect::<Vec<_>>();
    for (value, observation) in values.iter().zip(observe(&mut *session, &calls("same"))) {
        assert_eq!(observation.returned().cloned().map(sorted), Some(sorted(value.clone())), "{observation:?}");
    }

    let shown = observe(&mut *session, &calls("shown"));
    let pairs = values.iter().zip(&shown).map(|(value, shown)| [value.clone(), shown.returned().unwrap().clone()]);
    let mut cases: Vec<Case> = pairs.map(|pair| call("alike", pair)).collect();
    cases.push(call("alike", [Value::Int(1), Value::text("2")]));
    session.begin(&Reached::default());
    let (mut done, mut failed) = (0, Vec::new());
    while done < cases.len() {
        let sweep = session.sweep(&cases[done..]).unwrap();
        assert!(sweep.ran > 0);
        failed.extend(sweep.failed.iter().map(|(at, _)| &cases[done + at]));
        done += sweep.ran;
    }
    assert_eq!(failed, [cases.last().unwrap()]);
}

#[test]
fn generated_values_come_back_alike() {
    let (strategy, mut runner) = (value(), TestRunner::deterministic());
    assert_round_trip(&(0..600).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect::<Vec<_>>());
}

#[test]
fn odd_values_come_back_alike() {
    let mut values = Vec::new();
    for bits in [0, 7, 8, 15, 30, 31, 32, 45, 60, 63, 64, 75, 128, 1000] {
        let edge: BigInt = BigInt::from(1) << bits;
        values.extend([&edge - 1, edge.clone(), &edge + 1].into_iter().flat_map(|it| [-&it, it]).map(Value::integer));
    }
    let floats = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 5e-324, f64::MAX, 0.1 + 0.2, 1e16];
    values.extend(floats.map(Value::float));
    values.extend(["", "\0", "é", "日本語", "👩‍👩‍👧", "\u{feff}a", "\r\n\u{2028}", "\"\\'", "\u{10ffff}"].map(Value::text));
    for length in [0, 255, 256] {
        values.extend([Value::text("a".repeat(length)), Value::Bytes(vec![0xff; length])]);
        values.push(Value::Tuple(vec![Value::Null; length]));
    }
    let set = Value::Set(vec![Value::Tuple(vec![Value::Int(-1), Value::text("é")]), Value::float(-0.0)]);
    let map = Value::Map(vec![(Value::Null, set), (Value::Bool(true), Value::Set(Vec::new()))]);
    values.push(Value::Map(vec![(Value::text("z"), map), (Value::text("a"), Value::Map(Vec::new()))]));
    assert_round_trip(&values);
}

fn column(name: &'static str, rows: usize) -> impl Strategy<Value = Column> {
    let or_gap = |cell: BoxedStrategy<Value>| prop_oneof![4 => cell, 1 => Just(Value::Null)].boxed();
    let kinds = vec![
        (Element::Bool, any::<bool>().prop_map(Value::Bool).boxed()),
        (Element::Int, any::<i64>().prop_map(Value::Int).boxed()),
        (Element::Float, or_gap(any::<f64>().prop_map(Value::float).boxed())),
        (Element::Text, or_gap("[a-zé ]{0,4}".prop_map(Value::Text).boxed())),
        (Element::Moment, or_gap("20[01][0-9]-0[1-9]-1[0-9]( 12:30:00)?".prop_map(Value::Text).boxed())),
        (Element::Mixed, prop_oneof![Just(Value::Int(1)), Just(Value::text("a")), Just(Value::Null)].boxed()),
    ];
    let of_kind =
        move |(element, cell)| vec(cell, rows).prop_map(move |cells| Column::new(Value::text(name), element, cells));
    // Dates that are all missing come back with their unit spelled out.
    let is_dated = |it: &Column| it.element != Element::Moment || it.cells.iter().any(|cell| *cell != Value::Null);
    proptest::sample::select(kinds).prop_flat_map(of_kind).prop_filter("has a date", is_dated)
}

fn table() -> impl Strategy<Value = Table> {
    let parts = (0..5usize).prop_flat_map(|rows| (0..5, column("a", rows), column("b", rows), column("label", rows)));
    parts.prop_map(|(form, a, b, label)| match form {
        0 if a.element.is_number() => {
            let cells = a.cells.iter().flat_map(|cell| [cell.clone(), cell.clone()]).collect();
            Table::new(TableForm::Array(vec![2]), vec![Column::new(Value::Null, a.element, cells)])
        }
        0 | 1 => Table { labels: vec![label], ..Table::new(TableForm::Series, vec![a]) },
        2 => Table { labels: vec![label], heading: Some("part".into()), ..Table::new(TableForm::Frame, vec![a, b]) },
        _ => Table::new(TableForm::Frame, vec![a, b]),
    })
}

#[test]
fn generated_tables_come_back_alike() {
    let environment = std::path::PathBuf::from(std::env::var_os("ECG_TEST_ENV").expect("run scripts/test"));
    let module =
        Module::within(Some(&environment.join("applications")), "import pandas\ndef same(value): return value\n");
    let (strategy, mut runner) = (table(), TestRunner::deterministic());
    let tables: Vec<Value> =
        (0..300).map(|_| Value::table(strategy.new_tree(&mut runner).unwrap().current())).collect();
    let cases: Vec<Case> = tables.iter().map(|table| call("same", [table.clone()])).collect();
    for (table, observation) in tables.iter().zip(observe(&mut *module.load(Build::Plain), &cases)) {
        assert_eq!(observation.returned(), Some(table), "{observation:?}");
    }
}
