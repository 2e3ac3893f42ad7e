//! `inject`, and the lines and mutants that the source view shows.

use serde_json::Value;

use crate::browser::Served;
use crate::harness::{Project, text};

const FEES: &str = "def fee(express: bool) -> int:\r
    if express:\r
        return 900\r
    return 400\r
\r
\r
def vat() -> int:\r
    if len('flat') > 9:\r
        return 0\r
    return 21\r
";

fn with_status(injection: &Value, status: &str) -> Vec<String> {
    let guards = injection["guards"].as_array().unwrap().iter().filter(|it| it["status"] == status);
    guards.map(|it| text(&it["test"]).to_owned()).collect()
}

/// The id of the mutant whose new code holds `after`.
fn mutant(run: &Value, after: &str) -> String {
    let all = run["modules"].as_array().unwrap().iter().flat_map(|it| it["fates"].as_array().unwrap());
    let mut found = all.filter(|it| text(&it["diff"]).lines().nth(1).is_some_and(|line| line.contains(after)));
    text(&found.next().unwrap_or_else(|| panic!("no mutant `{after}` in {run:#}"))["id"]).to_owned()
}

/// The covered and the missed lines of a target's pins.
fn lines(project: &Project, target: &str) -> [Vec<u32>; 2] {
    let evidence = ecg_evidence::Store::open(&project.root()).find(&project.id("pin", target)).unwrap();
    let lines = &evidence.pins().unwrap().lines[0];
    [&lines.covered, &lines.missed].map(|it| it.iter().copied().collect())
}

#[test]
fn a_regression_turns_guards_red_in_a_copy() {
    let project = Project::with(&[("fees.py", FEES), ("other.py", "RATE = 1\n"), (".env", "KEY=1\n")]);
    project.ecg("inject fees.py:3 --with 'return 1'").exits(2).says("there is no guard to try");
    let run = project.ecg("run --cases 30 --json").exits(0).json();
    assert_eq!(lines(&project, "fees:fee"), [vec![1, 2, 3, 4], vec![9]]);
    project.ecg("inject fees.py:3 --with 'return 1'").exits(0).says("turned 1 of 3").says("No guard is promoted yet");
    assert!(project.files("tests").is_empty());

    project.ecg("promote --all").exits(0);
    project.edit("fees.py", "return 21", "return 22");
    let before = project.files("");
    let caught = project.ecg(&format!("inject --mutant {} --json", mutant(&run, "401"))).exits(0).json();
    assert!(text(&caught["diff"]).contains("-    return 400\r\n+    return 401\r\n"), "{caught:#}");
    let [red, already, green] = ["turned-red", "already-red", "green"].map(|it| with_status(&caught, it));
    assert!(red.len() == 1 && red[0].contains("test_fee") && green.len() == 1, "{caught:#}");
    assert!(already.len() == 1 && already[0].contains("test_vat"), "{caught:#}");

    project.ecg("inject fees.py:10 --with 'return 23'").exits(1).says("Missed.").says("red without the edit");
    project.ecg("inject fees.py:2 --with 'if express'").exits(2).says("does not load").says("does not parse");
    project.ecg("inject fees.py:3 --with 'while True: pass'").exits(0).says("it does not finish");
    // No guard imports this one.
    project.ecg("inject other.py:1 --with 'import nowhere'").exits(2).says("does not load").says("nowhere");
    project.ecg("inject .env:1 --with KEY=2").exits(2).says("not a source file");
    project.ecg("inject fees.py:11 --with pass").exits(2).says("its lines are 1 to 10");
    project.ecg("inject --mutant 00000000").exits(2).says("has no mutant");
    assert_eq!(project.files(""), before);
}

#[test]
fn javascript_guards_turn_red_too() {
    let source = "/** @param {boolean} express */\nexport function fee(express) {\n  if (express) {\n    return 900;\n  }\n  \
                  if ('flat'.length > 9) {\n    return 0;\n  }\n  return 400;\n}\n";
    let project = Project::with(&[("package.json", r#"{"type": "module"}"#), ("src/fees.js", source)]).with_node();
    let run = project.ecg("run --cases 30 --json").exits(0).json();
    assert_eq!(lines(&project, text(&run["targets"][0]["target"])), [vec![2, 3, 4, 6, 9], vec![7]]);
    project.ecg("promote --all").exits(0);
    project.ecg(&format!("inject --mutant {}", mutant(&run, "901"))).exits(0).says("turned 1 of 2");
    project.ecg("inject src/fees.js:7 --with 'return 1;'").exits(1).says("got past 2 guards");
    project.ecg("inject src/fees.js:4 --with 'return (;'").exits(2).says("does not load");
}

const SERVER: &str = r#"import json, sys
from http.server import BaseHTTPRequestHandler, HTTPServer
FEE = {"get": {"responses": {"200": {"description": "ok"}}}}
SCHEMA = {"openapi": "3.0.0", "info": {"title": "a", "version": "1"}, "paths": {"/fee": FEE}}
class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = json.dumps(SCHEMA if self.path == "/openapi.json" else {"fee": 900}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

#[test]
fn a_service_that_does_not_start_is_no_catch() {
    let settings =
        r#"(services: [(name: "shop", command: ["python3", "server", "{port}"], openapi: "/openapi.json")])"#;
    let project = Project::with(&[("server", SERVER), ("ecg.ron", settings)]);
    project.ecg("run --cases 10").exits(0);
    project.ecg("inject server:6 --with 'def ('").exits(2).says("does not load").says("SyntaxError");
    project.ecg("inject server:8 --with 'self.send_response(201)'").exits(0).says("Caught");
}

#[test]
fn a_browser_reads_the_source_and_injects() {
    let project = Project::with(&[("fees.py", FEES)]);
    project.ecg("run --cases 30").exits(0);
    Served::start(&project, "").browse("inject");
    assert_eq!(project.read("fees.py"), FEES);
}

#[test]
fn only_unchanged_source_of_the_project_is_marked() {
    let names = "def initial(name: str) -> str:\n    return name[0]\n";
    let project = Project::with(&[("fees.py", FEES), ("names.py", names), (".env", "KEY=1\n")]);
    std::fs::write(project.beside("outside.py"), "KEY = 1\n").unwrap();
    project.ecg("run --cases 30").exits(1);
    let (served, bug) = (Served::start(&project, ""), project.id("bug", "names:initial"));
    for path in [".env", "../outside.py", project.beside("outside.py").to_str().unwrap()] {
        served.get(&format!("/file?path={path}")).is(400).says("not a source file");
    }

    project.edit("fees.py", "def fee", "# New.\ndef fee");
    let changed = served.get("/file?path=fees.py").says("The source has changed").says("# New.");
    assert!(changed.content().contains("Lines covered: not measured") && !changed.content().contains("0 lines"));
    assert!(!changed.content().contains("aria-label=\"covered\"") && !changed.content().contains("Inject this"));
    served.get("/file?path=names.py").says("aria-label=\"covered\"").says("class=\"finding\"").says(&bug);
    project.ecg("report --html report.html").exits(0);
    assert!(project.read("report.html").contains("id=\"file/names.py:L2\""));
}
