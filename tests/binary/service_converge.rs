//! What becomes of a service's findings: shrunk, replayed, pinned, fixed and compared.

use crate::harness::{Project, text};

const SETTINGS: &str =
    r#"(services: [(name: "notes", command: ["python3", "app.py", "{port}"], openapi: "api.json")])"#;

const API: &str = r#"{"openapi": "3.0.3", "info": {"title": "notes", "version": "1"}, "paths": {
  "/about": {"get": {"responses": {"200": {"description": "ok"}}}},
  "/share": {"get": {
    "parameters": [{"name": "among", "in": "query", "required": true,
                    "schema": {"type": "integer", "minimum": 0, "maximum": 3}}],
    "responses": {"200": {"description": "ok"}, "400": {"description": "refused"}}}}}}"#;

const APP: &str = r#"
import json, sys, time, uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        status, body = 200, {"colour": "green", "id": str(uuid.uuid4()), "today": time.strftime("%Y-%m-%d")}
        if url.path == "/share":
            among = parse_qs(url.query).get("among", [""])[0]
            if among not in ("0", "1", "2", "3"):
                status, body = 400, {}
            elif among == "0":
                print("cannot share among nobody", file=sys.stderr, flush=True)
                status, body = 500, {}
            else:
                body = {"each": 12 // int(among)}
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

fn notes() -> Project {
    Project::with(&[("ecg.ron", SETTINGS), ("api.json", API), ("app.py", APP)])
}

#[test]
fn a_bug_is_converged_and_later_fixed_and_pins_hold_only_what_is_steady() {
    let project = notes();
    project.ecg("explore --cases 40");
    assert_eq!(project.entry("bug", "GET /share")["verdict"], "pending");
    project.ecg("converge").exits(1);
    let (bug, pin) = (project.id("bug", "GET /share"), project.id("pin", "GET /about"));
    let read = |id: &str, name: &str| project.read(&format!(".ecg/evidence/{id}/{name}"));
    assert!(read(&bug, "traces/sequence.md").contains("nobody->>notes: GET /share?among=0"));
    assert!(read(&bug, "traces/notes.log").contains("cannot share among nobody"));
    let pinned = read(&pin, "reproduce.md");
    let asserted: Vec<&str> = pinned.lines().filter(|line| line.contains("assert ")).collect();
    assert_eq!(asserted.len(), 2, "{pinned}");
    assert!(asserted[0].contains("200") && asserted[1].contains("green"), "{pinned}");
    project.ecg(&format!("replay {bug}")).exits(1);

    project.edit("app.py", "500, {}", "400, {}");
    project.ecg("converge").exits(0);
    assert_eq!(project.entry("bug", "GET /share")["verdict"], "fixed");
}

#[test]
fn diff_reports_a_changed_field_and_no_id_and_prove_does_not_apply() {
    let project = notes();
    project.git("init -q");
    project.git("add .");
    project.git("commit -qm first");
    project.edit("app.py", "green", "blue");
    let report = project.ecg("diff --base HEAD --cases 20 --json").exits(1).json();
    let [change] = &report["changes"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(change["target"], "GET /about");
    assert!(text(&change["summary"]).contains(r#"now answers "blue" for /colour"#), "{change}");
    project.ecg("prove notes --base HEAD").exits(2).says("does not apply to a service");
}
