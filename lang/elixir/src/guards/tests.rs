//! Elixir itself reads back what the renderer writes.

use std::process::Command;

use ecg_evidence::Value;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::contents::without;
use super::fingerprint::fingerprints;
use super::literal::{joined, spell};

fn values() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Bool),
        any::<i128>().prop_map(|it| Value::integer((it >> (it & 127)).into())),
        any::<f64>().prop_filter("finite", |it| it.is_finite()).prop_map(Value::float),
        prop::collection::vec(any::<char>(), 0..6).prop_map(|it| Value::text(String::from_iter(it))),
        r##"[#{}"\\a]{0,6}"##.prop_map(Value::text),
        prop::collection::vec(any::<u8>(), 0..4).prop_map(Value::Bytes),
        r##"(Elixir\.)?([a-cA-C_@?!. é+"#{\\1-]{0,4}|do|end|fn|when)"##.prop_map(|it| Value::atom(&it)),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let items = prop::collection::vec(inner.clone(), 0..3);
        let key = prop_oneof!["[a-b]|do|not".prop_map(|it| Value::atom(&it)), inner.clone()];
        prop_oneof![
            items.clone().prop_map(Value::List),
            items.clone().prop_map(Value::Tuple),
            items.prop_map(Value::Set),
            (key.clone(), inner.clone()).prop_map(|it| Value::Map(vec![it])),
            (key, inner).prop_map(|(key, item)| Value::List(vec![Value::Tuple(vec![key, item])])),
        ]
    })
}

/// The same value, built from nothing but bytes.
fn built(value: &Value) -> String {
    let bytes = |bytes: &[u8]| format!("<<{}>>", joined(bytes.iter().map(u8::to_string)));
    let all = |items: &[Value]| format!("[{}]", joined(items.iter().map(built)));
    match value {
        Value::Bool(flag) => flag.to_string(),
        Value::Int(_) | Value::Big(_) => format!("String.to_integer(\"{}\")", value.as_integer().unwrap()),
        Value::Float(it) => format!(":erlang.binary_to_term(<<131, 70>> <> {})", bytes(&it.0.to_be_bytes())),
        Value::Text(text) => bytes(text.as_bytes()),
        Value::Bytes(data) => bytes(data),
        Value::Named(_) => format!("String.to_atom({})", bytes(value.as_atom().unwrap().as_bytes())),
        Value::List(items) => all(items),
        Value::Tuple(items) => format!("List.to_tuple({})", all(items)),
        Value::Set(items) => format!("Enum.into({}, MapSet.new())", all(items)),
        Value::Map(pairs) => format!("Map.put(%{{}}, {}, {})", built(&pairs[0].0), built(&pairs[0].1)),
        _ => "nil".to_owned(),
    }
}

#[test]
fn elixir_reads_each_value_back_with_no_warning() {
    let (mut runner, strategy) = (TestRunner::deterministic(), values());
    let line = |_| {
        let value = strategy.new_tree(&mut runner).unwrap().current();
        format!("{{{}, {}}}\n", spell(&value, &mut |_| unreachable!()), built(&value))
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, (0..500).map(line).collect::<String>()).unwrap();
    let script = r#"for line <- File.stream!(hd(System.argv())), {{a, b}, _} = Code.eval_string(line) do
        IO.write(if a === b, do: ".", else: line)
    end"#;
    let output =
        Command::new("elixir").env("LC_ALL", "C.UTF-8").args(["-e", script]).arg(file.path()).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(String::from_utf8_lossy(&output.stdout), ".".repeat(500));
}

const FILE: &str = r#"defmodule Guard.CartTest do
  describe "new/0" do
    test "is empty" do
      cart = Cart.new()
      assert Cart.total(cart) == 100000
    end
  end

  describe "pop/1" do
    # bug-00000000: it crashes
    @tag :expected_failure
    test "avoids KeyError" do
      expected_failure(fn -> Cart.pop([]) end)
    end
  end

  defp expected_failure(block), do: block.()
end
"#;

#[test]
fn a_fingerprint_is_blind_to_layout_and_names_but_not_to_claims() {
    let whole = |text: &str| fingerprints(text)[0].whole.clone();
    let restyled =
        FILE.replace("cart", "basket").replace("== 100000", "==\n 100_000 # all").replace("is empty", "starts");
    assert_eq!(whole(FILE), whole(&restyled));
    assert_ne!(whole(FILE), whole(&FILE.replace("==", ">=")));
    assert_ne!(whole(FILE), whole(&FILE.replace("    test \"is", "    @tag :skip\n    test \"is")));
}

#[test]
fn a_test_takes_its_group_and_its_helpers_with_it() {
    let kept = &FILE[..FILE.find("\n  describe \"pop").unwrap()];
    assert_eq!(without(FILE, &["pop/1 avoids KeyError"]).unwrap(), format!("{kept}end\n"));
}
