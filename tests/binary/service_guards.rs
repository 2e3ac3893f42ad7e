//! Guards for services: they start the service themselves, harmlessly, and are red before a fix and green after.

use std::process::Command;

use crate::harness::{Output, Project};

const SETTINGS: &str = r#"(
    services: [(name: "app", command: [COMMAND, "{port}"], openapi: "api.json")],
    invariants: [(
        name: "seats are never overbooked",
        read: {"seats": (send: "GET /seats")},
        holds: "seats.all(seat, has(seat.free) && seat.free >= 0) && size(seats.filter(s, s.free / 9 == 0)) == 1",
    )],
)"#;

const SCHEMA: &str = r#"{"openapi": "3.0.3", "servers": [{"url": "https://example.com/v1"}], "paths": {
    "/seats": {"get": {"responses": {"200": {"description": ""}}}},
    "/bookings": {"post": {"responses": {"200": {"description": ""}}}}
}}"#;

const PYTHON: &str = r#"
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

assert "DATABASE_URL" not in os.environ and not os.path.exists(".env")
open("started.log", "w").close()
seat = {"free": 0}

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if (self.command, self.path) == ("POST", "/v1/bookings"):
            seat["free"] -= 1
        text = json.dumps([seat] if self.path == "/v1/seats" else {}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_POST = do_GET

HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

const JAVASCRIPT: &str = r#"
const fs = require("node:fs");
if (process.env.DATABASE_URL || fs.existsSync(".env")) process.exit(1);
fs.writeFileSync("started.log", "");
const seat = { free: 0 };
require("node:http").createServer((request, answer) => {
  if (request.method === "POST" && request.url === "/v1/bookings") seat["free"] -= 1;
  answer.setHeader("Content-Type", "application/json");
  answer.end(JSON.stringify(request.url === "/v1/seats" ? [seat] : {}));
}).listen(Number(process.argv[2]), "127.0.0.1");
"#;

/// `runner` runs the guards outside any sandbox, and `unmarked` is what it says once an expected failure passes.
fn follows_a_fix(project: &Project, app: &str, mut runner: Command, unmarked: &str) {
    project.write("api.json", SCHEMA);
    project.ecg("run app --cases 20 --seed 1").exits(1);
    project.ecg("promote --all --kind bug").exits(0);
    project.write(".env", "DATABASE_URL=unused");
    runner.current_dir(project.root()).env("DATABASE_URL", "unused");
    Output::of(&mut runner).exits(0);
    assert!(!project.root().join("started.log").exists());

    project.edit(app, "-= 1", "-= 0");
    Output::of(&mut runner).exits(1).says(unmarked);
    project.ecg("guard sync").exits(0).says("fixed");
    Output::of(&mut runner).exits(0);

    // A named port that is taken is never talked to.
    let other = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = other.local_addr().unwrap().port();
    project.edit("tests/guard/services.json", "{port}", &port.to_string());
    project.edit("tests/guard/services.json", r#""name": "app""#, &format!(r#""port": {port}, "name": "app""#));
    Output::of(&mut runner).exits(1).says("is taken");
}

#[test]
fn pytest_guards_start_the_service_and_follow_a_fix() {
    let settings = SETTINGS.replace("COMMAND", r#""python3", "app.py""#);
    let project = Project::with(&[("ecg.ron", &settings), ("app.py", PYTHON)]);
    let mut runner = Command::new(project.environment.join("bin/python"));
    runner.args(["-B", "-m", "pytest", "tests/guard"]);
    follows_a_fix(&project, "app.py", runner, "XPASS(strict)");
}

#[test]
fn node_guards_start_the_service_and_follow_a_fix() {
    let settings = SETTINGS.replace("COMMAND", r#""node", "app.js""#);
    let project = Project::with(&[("ecg.ron", &settings), ("app.js", JAVASCRIPT), ("package.json", "{}")]).with_node();
    let mut runner = Command::new("node");
    runner.args(["--test", "tests/guard/app_service.guard.test.js"]);
    follows_a_fix(&project, "app.js", runner, "remove its mark");
}
