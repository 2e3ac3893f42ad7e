//! No example in the docs, and nothing that a worker says, makes ecg panic.

#[path = "../../../tests/fuzz/damage.rs"]
mod damage;

use crate::catalog::examples;
use crate::catalog::term::Scope;
use crate::failure::Report;

#[test]
fn examples() {
    let samples = [
        "alias A.{B, C}\nalias D, as: E\n%B{a: [1 | 2], b: {:ok, \"é#{x}\\n\\u{41}\\x41\"}} |> C.f(?a, 0x1F, 1.0e3, 1..9//2)\n",
        "f(~r/a+/i, ~w(a b)a, 'ab', <<1, 2::8>>, &(&1 + 1), fn x when x > -1 -> x.y[:z] end, \"a b\": %{1 => @c})\n",
    ];
    damage::survives(&samples, |text| {
        let mut calls = 0;
        examples::parse(&Scope::default(), text).walk(&mut |term| {
            term.value();
            calls += usize::from(term.local().is_some());
        });
        calls > 0
    });
}

#[test]
fn replies() {
    let samples = [r#"{"outcomes": [{"Returned": {"Tuple": [{"Named": "atom:ok"}, {"Float": "1.5"}]}}, {"Raised": {
        "class": "Kernel:exit", "lineage": ["exit"], "message": "é", "tag": "badarg", "frames": [["a.ex", 3, "A:f/1"]],
        "called": "A:f/1", "in_server": false, "is_given": true, "has_numbers": false}}], "states": ["open"]}"#];
    damage::survives(&samples, |text| {
        let report = serde_json::from_str::<Report>(text);
        report.map(|report| report.raised().map(|raised| raised.origin(true, &[]))).is_ok()
    });
}
