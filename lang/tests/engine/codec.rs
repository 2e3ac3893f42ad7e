//! Values on their way to the worker and back.

use ecg_evidence::{Case, Value};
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
