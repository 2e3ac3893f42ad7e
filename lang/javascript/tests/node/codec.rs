//! Values on their way to the worker and back.

use ecg_evidence::{Action, Step, Symbol, Value};
use ecg_lang::{Build, Reached};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::module::{Module, call, observe};

const SAFE: i64 = (1 << 53) - 1;

fn make(path: &str, values: impl IntoIterator<Item = Value>) -> Value {
    Value::make(Step::new(Action::Call(Symbol::new("globalThis", path)), values))
}

fn number(number: f64) -> Value {
    let is_whole = number.fract() == 0.0 && number.abs() <= SAFE as f64 && number.to_bits() != (-0.0f64).to_bits();
    if is_whole { Value::Int(number as i64) } else { Value::float(number) }
}

fn value() -> impl Strategy<Value = Value> {
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 5e-324, f64::MAX, 0.1 + 0.2, 1e21];
    let float = prop_oneof![any::<u64>().prop_map(f64::from_bits), proptest::sample::select(odd.to_vec())];
    let plain = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        (-SAFE..=SAFE).prop_map(Value::Int),
        float.clone().prop_map(number),
        vec(any::<char>(), 0..12).prop_map(|letters| Value::text(String::from_iter(letters))),
    ];
    let built = prop_oneof![
        Just(Value::Named(Symbol::new("globalThis", "undefined"))),
        vec(any::<u8>(), 0..12).prop_map(Value::Bytes),
        btree_set(-9..9i64, 0..4).prop_map(|items| Value::Set(items.into_iter().map(Value::Int).collect())),
        any::<i128>().prop_map(|it| make("BigInt", [Value::text(it.to_string())])),
        "20[01][0-9]-0[1-9]-1[0-9]T12:30:00\\.[0-9]{3}Z".prop_map(|it| make("Date.new", [Value::Text(it)])),
        ("[a-z]{1,4}", "g?i?").prop_map(|(source, flags)| make("RegExp.new", [source, flags].map(Value::Text))),
        vec(float.prop_map(number), 0..4).prop_map(|items| make("Float64Array.new", [Value::List(items)])),
    ];
    prop_oneof![4 => plain, 1 => built].prop_recursive(3, 24, 4, |inner| {
        let pairs = btree_map("[a-zé\"]{0,3}|__proto__|constructor|then", inner.clone(), 0..4);
        let entry = |(key, value)| Value::List(vec![Value::Text(key), value]);
        prop_oneof![
            3 => vec(inner, 0..4).prop_map(Value::List),
            3 => pairs.clone().prop_map(|all| Value::Map(all.into_iter().map(|(key, it)| (Value::Text(key), it)).collect())),
            1 => pairs.prop_map(move |all| make("Map.new", [Value::List(all.into_iter().map(entry).collect())])),
        ]
    })
}

/// A sweep has an encoding of its own and gives no values back, so there `alike` compares with a text.
#[test]
fn generated_values_come_back_alike() {
    let (strategy, mut runner) = (value(), TestRunner::deterministic());
    let values: Vec<_> = (0..600).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect();
    let module = Module::new(
        "import { inspect } from 'node:util';
         export const same = (value) => value;
         export const shown = (value) => inspect(value, { depth: 9 });
         export function alike(value, text) { if (shown(value) !== text) throw new Error('unlike'); }",
    );
    let mut session = module.load(Build::Instrumented);
    let calls = |function| values.iter().map(|value| call(function, [value.clone()])).collect::<Vec<_>>();
    for (value, observation) in values.iter().zip(observe(&mut *session, &calls("same"))) {
        assert_eq!(observation.returned(), Some(value), "{observation:?}");
    }

    let shown = observe(&mut *session, &calls("shown"));
    let pairs = values.iter().zip(&shown).map(|(value, shown)| [value.clone(), shown.returned().unwrap().clone()]);
    let mut cases: Vec<_> = pairs.map(|pair| call("alike", pair)).collect();
    cases.push(call("alike", [Value::Int(1), Value::text("2")]));
    session.begin(&Reached::default());
    let failed: Vec<_> = session.sweep(&cases).unwrap().failed.iter().map(|(at, _)| &cases[*at]).collect();
    assert_eq!(failed, [cases.last().unwrap()]);
}
