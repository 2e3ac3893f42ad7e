//! Any value, written down and read by Python, is that value.

use ecg_evidence::{Real, Value};
use ecg_lang::Language;
use num_bigint::BigInt;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::project::*;

fn scalars() -> impl Strategy<Value = Value> {
    let awkward = prop::sample::select(
        "\"'\\\n\r\t\0 a{}é×\u{1}\u{85}\u{a0}\u{202e}\u{2028}\u{feff}а中😀".chars().collect::<Vec<_>>(),
    );
    let special = prop::sample::select(vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0, 1e16, 5e-324, f64::MAX]);
    prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i64>().prop_map(Value::Int),
        (-11..11, 0..40_u32).prop_map(|(base, power): (i32, _)| Value::integer(-BigInt::from(base).pow(power))),
        prop_oneof![any::<f64>(), special].prop_map(Value::float),
        vec(prop_oneof![any::<char>(), awkward], 0..50).prop_map(|letters| Value::Text(letters.into_iter().collect())),
        vec(any::<u8>(), 0..40).prop_map(Value::Bytes),
    ]
}

/// The same ones every time.
fn samples(count: usize) -> Vec<Value> {
    let values = scalars().prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::List),
            vec(inner.clone(), 0..3).prop_map(Value::Tuple),
            vec(scalars(), 0..2).prop_map(Value::Set),
            vec((scalars(), inner), 0..2).prop_map(Value::Map),
        ]
    });
    let mut runner = TestRunner::deterministic();
    (0..count).map(|_| values.new_tree(&mut runner).unwrap().current()).collect()
}

/// As in fixtures/echo.py.
fn fingerprint(value: &Value) -> String {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let all = |items: &[Value]| items.iter().map(|item| fingerprint(item) + ",").collect::<String>();
    match value {
        Value::Null => "none".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Float(Real(number)) if number.is_nan() => "nan".to_owned(),
        Value::Float(Real(number)) => format!("f{}", hex(&number.to_be_bytes())),
        Value::Text(text) => format!("u{}", hex(text.as_bytes())),
        Value::Bytes(bytes) => format!("b{}", hex(bytes)),
        Value::List(items) => format!("l[{}]", all(items)),
        Value::Tuple(items) => format!("t[{}]", all(items)),
        Value::Set(items) => format!("s[{}]", all(items)),
        Value::Map(pairs) => {
            let pairs: Vec<_> = pairs.iter().map(|(key, item)| Value::List(vec![key.clone(), item.clone()])).collect();
            format!("ml[{}]", all(&pairs))
        }
        _ => format!("{:x}", value.as_integer().unwrap()),
    }
}

fn echo() -> Project {
    Project::new(&[("echo.py", include_str!("fixtures/echo.py"))])
}

#[test]
fn any_value_on_one_line_evaluates_to_itself() {
    let project = echo();
    let (language, _) = project.language();
    let mut values = samples(2_000);
    values.push(Value::integer(BigInt::from(-7).pow(6_001)));
    let lines: Vec<_> = values.iter().map(|value| language.syntax("").value(value)).collect();
    project.write("values.txt", &lines.join("\n"));
    let script = "import echo\nfor line in open('values.txt', encoding='utf-8'): print(echo.fingerprint(eval(line)))";
    let output = project.tool("python", &["-c", script]);
    assert_eq!(output.text.lines().count(), values.len(), "{:?}", output.text.lines().last());
    for ((value, line), read) in values.iter().zip(&lines).zip(output.text.lines()) {
        assert_eq!(read, fingerprint(value), "{line}");
    }
}

#[test]
fn any_value_survives_tables_wrapping_and_the_formatter() {
    let project = echo();
    let mut values = samples(150);
    let mut seen = std::collections::HashSet::new();
    values.retain(|value| seen.insert(value.clone()));
    let case = |value: &Value| vec![call("echo:is_exactly", [value.clone(), Value::text(fingerprint(value))])];
    let mut evidence = project.pins(values.iter().map(case).collect());
    let ecg_evidence::Body::Pin(pins) = &mut evidence[0].body else { unreachable!() };
    for pin in &mut pins.cases {
        assert_eq!(pin.observation.returned(), Some(&Value::Bool(true)));
        pin.facts.truncate(1);
    }
    project.promote_all(&evidence);
    project.assert_green(&format!("{} passed", values.len()));
    project.assert_tidy();
}
