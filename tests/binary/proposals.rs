//! What becomes of seeds, rules and tests that were proposed. agents.rs has the tests that are turned away.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Project, text};

const FEES: &str = "def fee(cents: int) -> int:\n    if cents > 5000:\n        return 500\n    return max(cents, 30)\n";

/// The answer to each form and its code, in turn.
fn submit<const N: usize>(project: &Project, proposals: [(&str, &str); N]) -> [Value; N] {
    let mut command = project.command("mcp --name bot --jobs 1");
    let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut lines) = (server.stdin.take().unwrap(), BufReader::new(server.stdout.take().unwrap()).lines());
    let mut ask = |id: usize, method: &str, params: Value| {
        writeln!(input, "{}", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })).unwrap();
        let answer: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        if id == 0 {
            writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).unwrap();
        }
        answer["result"]["structuredContent"].clone()
    };
    let client = json!({ "name": "bot", "version": "1" });
    ask(0, "initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }));
    let mut ids = 1..;
    let answers = proposals.map(|(form, code)| {
        let code = format!("from fees import fee\n{code}");
        let arguments = json!({ "target": "fees", "form": form, "code": code, "seconds": 60 });
        ask(ids.next().unwrap(), "tools/call", json!({ "name": "submit", "arguments": arguments }))
    });
    drop(input);
    server.wait().unwrap();
    answers
}

#[test]
fn proposed_code_is_promoted_only_once_it_is_accepted() {
    let project = Project::with(&[("fees.py", FEES)]);
    let [test, broken, rule, seeds, again] = submit(
        &project,
        [
            ("test", "def test_cap():\n    assert fee(9000) == 500"),
            ("property", "def prop_typo(up: bool):\n    assert fee(1) == nothing"),
            (
                "property",
                "def prop_less(small: bool):\n    cents = 1 if small else 9000\n    assert fee(cents) <= cents",
            ),
            ("seeds", "fee(40)"),
            ("seeds", "fee(40)"),
        ],
    );
    assert!(test["gains"]["kills"].as_u64() > Some(0) && seeds["gains"]["kills"].as_u64() > Some(0), "{test} {seeds}");
    assert_eq!(rule["gains"]["bugs"], 1, "{rule}");
    assert_eq!([&broken, &again].map(|it| text(&it["turned_away"]["flaw"])), ["wrong", "redundant"]);
    let [test, bug] = [&test, &rule].map(|it| text(&it["evidence"][0]["id"]));
    let pin = project.entry("pin", "fees:fee");
    assert_eq!((&pin["proposer"], &pin["waiting"]), (&json!("bot"), &json!(false)));

    project.ecg(&format!("show {test}")).exits(0).says("Proposed by: bot").says("assert fee(9000) == 500");
    project.ecg(&format!("promote {test} {bug}")).exits(2).says("no person has accepted it");
    assert!(project.files("tests").is_empty());

    [test, bug].into_iter().for_each(|id| drop(project.ecg(&format!("accept {id}")).exits(0)));
    project.ecg(&format!("promote {test} {bug}")).exits(0);
    project.pytest("").exits(0).says("1 passed, 1 xfailed");
    assert!(project.read("ecg.lock").lines().any(|it| it.contains("test_cap") && it.contains("kills")));
}
