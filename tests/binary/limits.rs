//! Files as people save them are read alike, and what is past a limit costs only itself.

use std::fs;

use crate::harness::{Output, Project, text};

const SOUND: &str = "def double(n: int) -> int:\n    return 2 * n\n";

/// As PowerShell's `>` saves it.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn deep_python_costs_only_its_module() {
    let sum = |terms| format!("TOTAL = {}0\n{SOUND}", "len('') + ".repeat(terms));
    let kind = format!("{}int{}", "list[".repeat(20_000), "]".repeat(20_000));
    let documented = format!("def same(n):\n    ':type n: {kind}'\n    return n\n");
    let project = Project::with(&[("long.py", &sum(2000)), ("endless.py", &sum(50_000)), ("wordy.py", &documented)]);
    let run = project.ecg("explore --cases 5 --json").exits(0);
    assert_eq!(run.target("long:double")["status"], "explored");
    assert_eq!(run.target("wordy:same")["status"], "explored");
    assert_eq!(run.target("endless")["status"], "blocked");
}

#[test]
fn deep_javascript_is_refused_with_the_limit() {
    let module = |value: String| format!("export const value = {value};\nexport const twice = (n) => 2 * n;\n");
    let project = Project::with(&[
        ("package.json", r#"{"type": "module"}"#),
        ("long.js", &module("'a' +\n".repeat(2000) + "''")),
        ("endless.js", &module("'a' +\n".repeat(6000) + "''")),
        ("nested.js", &module("[\n".repeat(100_000) + &"]".repeat(100_000))),
    ]);
    let run = project.with_node().ecg("explore --cases 5 --json").exits(0);
    assert_eq!(run.target("long.js:twice")["status"], "explored");
    for module in ["endless.js", "nested.js"] {
        assert!(text(&run.target(module)["reason"]).contains("limit of 5000 levels"), "{}", run.stdout);
    }
}

#[test]
fn settings_and_recorded_calls_past_a_limit_are_refused_briefly() {
    let project = Project::with(&[("maths.py", SOUND)]);
    let call = format!(r#"{{"target": "maths:double", "args": {}}}"#, "[".repeat(100_000));
    project.write("calls/a.jsonl", &call);
    project.ecg("run --corpus calls").exits(2).says("a.jsonl:1").says("limit of 127 levels");
    fs::File::create(project.root().join("calls/a.jsonl")).unwrap().set_len(257 << 20).unwrap();
    project.ecg("run --corpus calls").exits(2).says("limit of 256 MiB");

    project.write("ecg.ron", &format!("(outside: {}", "[(".repeat(100_000)));
    assert!(project.ecg("run").exits(2).says("ecg.ron:1:").stderr.len() < 1000);
    project.write("ecg.ron", &" ".repeat(5 << 20));
    project.ecg("run").exits(2).says("limit of 4 MiB");
    fs::write(project.root().join("ecg.ron"), b"(\n// caf\xe9\n)").unwrap();
    project.ecg("run").exits(2).says("line 2 is not UTF-8");
}

#[test]
fn other_encodings_and_odd_paths_go_through_run_and_promote() {
    let project = Project::with(&[]);
    let root = project.root().join("my café");
    let write = |path: &str, bytes: &[u8]| {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), bytes).unwrap();
    };
    write("old.py", b"# coding: latin-1\ndef greet(name):\n    return 'caf\xe9 ' + name\n");
    write("größe.py", format!("\u{feff}{}", SOUND.replace('\n', "\r\n")).as_bytes());
    write("hidden.py", SOUND.as_bytes());
    write("ecg.ron", &utf16("(\nexclude: (paths: [\"hidden.py\"]),\n)\n"));
    write("my calls/a.jsonl", &utf16("{\"target\": \"old:greet\", \"args\": [\"Zoë\"]}\n"));
    let run = project.ecg("-C 'my café' run --cases 10 --corpus 'my café/my calls' --json").exits(0);
    assert!(!run.stdout.contains("hidden"));
    project.ecg("-C 'my café' promote --all").exits(0).says("test_größe_guard.py");
    assert!(project.read("my café/tests/guard/test_old_guard.py").contains("café "));
    let mut pytest = std::process::Command::new(project.environment.join("bin/python"));
    Output::of(pytest.args(["-B", "-m", "pytest", "-p", "no:cacheprovider"]).current_dir(&root)).exits(0);
}

#[test]
fn a_schema_in_utf16_and_a_recording_of_a_whole_site_are_read() {
    let entry = r#"{"request": {"method": "GET", "url": "http://localhost/orders"}, "response": {"status": 200}}"#;
    let recording = format!(r#"{{"log": {{"entries": [{entry}], "comment": "{}"}}}}"#, "x".repeat(17 << 20));
    let settings = r#"(services: [(name: "shop", command: ["./serve", "{port}"], openapi: "é é.yaml", har: "a.har")])"#;
    let project = Project::with(&[("ecg.ron", settings), ("a.har", &recording)]);
    fs::write(project.root().join("é é.yaml"), utf16("openapi: 3.0.0\npaths:\n  /carts: {post: {}}\n")).unwrap();
    project.ecg("run 'POST /cart'").exits(2).says("did you mean `POST /carts`?");
    project.ecg("run 'GET /order'").exits(2).says("did you mean `GET /orders`?");
}
