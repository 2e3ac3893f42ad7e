//! The search over a service's operations, and what single responses show.

use serde_json::{Value, json};

use crate::harness::Project;

const SETTINGS: &str =
    r#"(services: [(name: "shelves", command: ["python3", "app.py", "{port}"], openapi: "api.json")])"#;

const APP: &str = r#"
import json, sys, uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

shelves = {}

def answer(method, path, body):
    name = body.get("name") if isinstance(body, dict) else None
    if path[0] != "v1" or len(path) < 2:
        return 404, {}
    if path[1] == "busy":
        return 429, {}
    if path[1] == "away":
        return 503, {}
    if path[1] == "count":
        return 200, {"count": "many"}
    if method == "POST" and not isinstance(name, str):
        return 400, {}
    if method == "POST" and "\0" in name:
        return 500, {}
    if path[1:] == ["shelves"] and method == "POST":
        key = uuid.uuid4().hex
        shelves[key] = []
        return 201, {"data": {"id": key}}
    if len(path) < 4 or path[2] not in shelves:
        return 404, {}
    if len(path) == 4 and method == "POST":
        shelves[path[2]].append(uuid.uuid4().hex)
        return 201, {"id": shelves[path[2]][-1]}
    if len(path) == 6 and path[4] in shelves[path[2]]:
        return 500, {}
    return 404, {}

class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_json = self.headers.get("Content-Type", "application/json") == "application/json"
        path = self.path.split("/")[1:]
        status, body = answer(self.command, path, json.loads(sent or "null")) if is_json else (415, {})
        text = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

fn schema() -> String {
    let holding = |name: &str, kind: &str| {
        let schema = json!({"type": "object", "required": [name], "properties": {name: {"type": kind}}});
        json!({"required": true, "description": "", "content": {"application/json": {"schema": schema}}})
    };
    let any = json!({"2XX": {"description": ""}, "4XX": {"description": ""}, "503": {"description": ""}});
    let key = |name: &str| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});
    let post = json!({"requestBody": holding("name", "string"), "responses": any});
    let paths = json!({
        "/shelves": {"post": post},
        "/shelves/{shelf}/books": {"parameters": [key("shelf")], "post": post},
        "/shelves/{shelf}/books/{book}/cover": {"parameters": [key("shelf"), key("book")], "get": {"responses": any}},
        "/count": {"get": {"responses": {"200": holding("count", "integer")}}},
        "/busy": {"get": {"responses": any}},
        "/away": {"get": {"responses": any}},
    });
    json!({"openapi": "3.0.3", "servers": [{"url": "https://example.com/v1"}], "paths": paths}).to_string()
}

#[test]
fn follows_links_to_a_deep_fault_and_reports_each_cause_once() {
    let project = Project::with(&[("ecg.ron", SETTINGS), ("app.py", APP), ("api.json", &schema())]);
    let output = project.command("run --json --cases 80 --seed 1").output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let each = |list: &str| report[list].as_array().unwrap().iter();

    let bugs: Vec<&str> = each("bugs").map(|bug| bug["summary"].as_str().unwrap()).collect();
    let has = |words: &[&str]| bugs.iter().any(|bug| words.iter().all(|word| bug.contains(word)));
    assert!(has(&["GET /shelves/{shelf}/books/{book}/cover answers 500"]), "{bugs:#?}");
    assert!(has(&["GET /count", "/count breaks `type`"]), "{bugs:#?}");
    assert!(has(&["zero byte", "in 2 operations"]), "{bugs:#?}");
    assert_eq!(bugs.len(), 3, "{bugs:#?}");

    let busy = each("targets").find(|it| it["target"] == "GET /busy").unwrap();
    assert_eq!(busy["status"], "blocked");
    assert!(busy["reason"].as_str().unwrap().contains("429"), "{busy}");
}
