//! Rules about sequences of requests, on one service in which each fault has a harmless look-alike.

use serde_json::{Value, json};

use crate::harness::{Project, text};

const SERVER: &str = r#"
import copy, json, sys, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SEED = {"things": {}, "next": 0, "seats": 3, "level": 0, "version": 0}
state, lock = copy.deepcopy(SEED), threading.Lock()

def answer(method, kind, number, user):
    things = state["things"]
    if kind == "reset":
        state.update(copy.deepcopy(SEED))
    if kind in ("reset", "logout"):
        return 200, {}
    if not user:
        return 401, {}
    if kind == "hall":
        state["seats"] -= method == "POST"
        return 200, {"seats": state["seats"]}
    if kind in ("level", "theme"):
        key = "level" if kind == "level" else "version"
        state[key] += method == "PUT"
        return 200, {key: state[key]}
    if number is None and method == "GET":
        return 200, [it for it in things.values() if it["kind"] == kind and (kind == "posts" or it["by"] == user)]
    if number is None:
        state["next"] += 1
        thing = {"id": state["next"], "kind": kind, "by": user}
        if kind != "drafts":
            things[str(thing["id"])] = thing
        return 201, thing
    thing = things.get(number)
    if not thing or thing["kind"] != kind or (thing["by"] != user and kind not in ("posts", "letters")):
        return 404, {}
    if method == "GET":
        return 200, thing
    if kind == "jobs":
        threading.Timer(0.05, things.pop, (number, None)).start()
        return 202, {}
    if kind == "files":
        thing["deleted"] = True
    return 200, {}

class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1
    def serve(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, number = (self.path.split("/") + [None])[1:3]
        with lock:
            status, body = answer(self.command, kind, number, self.headers.get("X-User"))
            data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
    do_GET = do_POST = do_PUT = do_DELETE = serve
    def log_message(self, *_): pass

ThreadingHTTPServer.request_queue_size = 64
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

const SETTINGS: &str = r#"(
    services: [(name: "app", command: ["python3", "app.py", "{port}"], openapi: "api.json", reset: (send: "POST /reset"))],
    identities: [
        (name: "first", headers: {"X-User": "first"}, logout: (send: "POST /logout")),
        (name: "second", headers: {"X-User": "second"}),
    ],
    invariants: [(name: "seats", read: {"hall": (send: "GET /hall", identity: "first")}, holds: "hall.seats >= 0")],
)"#;

fn schema() -> String {
    let mut paths = json!({});
    let mut add = |path: &str, methods: &[&str], parameters: Value| {
        for method in methods {
            paths[path][method] = json!({"parameters": parameters, "responses": {"default": {"description": "Any"}}});
        }
    };
    let id = json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "integer"}}]);
    for kind in ["notes", "jobs", "files", "drafts", "posts", "letters"] {
        let is_deleted = ["notes", "jobs", "files"].contains(&kind);
        add(&format!("/{kind}"), &["get", "post"], json!([]));
        add(&format!("/{kind}/{{id}}"), if is_deleted { &["get", "delete"] } else { &["get"] }, id.clone());
    }
    add("/hall", &["get", "post"], json!([]));
    add("/level", &["get", "put"], json!([]));
    add("/theme", &["get", "put"], json!([]));
    json!({"openapi": "3.0.3", "info": {"title": "App", "version": "1"}, "paths": paths}).to_string()
}

#[test]
fn late_and_soft_deletes_shared_things_and_versions_raise_no_alarm_beside_real_faults() {
    let project = Project::with(&[("app.py", SERVER), ("ecg.ron", SETTINGS), ("api.json", &schema())]);
    project.ecg("explore --cases 20 --seed 1");
    let bugs = project.evidence().into_iter().filter(|it| it["kind"] == "bug");
    let mut found: Vec<String> = bugs.map(|it| text(&it["summary"]).to_owned()).collect();
    found.sort();
    let (logouts, found): (Vec<_>, Vec<_>) = found.into_iter().partition(|it| it.ends_with("after their logout"));
    assert_eq!(logouts.len(), 1, "{logouts:?}");
    let expected = [
        "GET /letters/{id} lets one user reach what is private to another",
        "POST /hall breaks \"seats\"",
        "PUT /level takes effect again when it is repeated",
        "what DELETE /notes/{id} deleted is still there",
        "what POST /drafts made is not there",
    ];
    assert_eq!(found, expected);
}
