//! What the sandbox withholds is no bug: an outside host, even past the proxy, and a command line.

use crate::harness::{Project, SetUp};

const SETTINGS: &str = r#"(services: [
    (name: "one", command: ["python3", "one.py", "{port}"], openapi: "api.json"),
    (name: "two", command: ["node", "two.js", "{port}"], openapi: "api.json"),
])"#;

const SCHEMA: &str =
    r#"{"openapi": "3.0.3", "paths": {"/pay": {"post": {"responses": {"200": {"description": ""}}}}}}"#;

const PYTHON: &str = r#"
import socket, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        try:
            socket.socket().connect(("raw.invalid", 80))
        except OSError:
            self.send_error(500)

HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

const JAVASCRIPT: &str = r#"
require("node:http").createServer(async (request, answer) => {
  if (request.method === "POST") await fetch("https://fetched.invalid/").catch(() => (answer.statusCode = 500));
  answer.end();
}).listen(Number(process.argv[2]), "127.0.0.1");
"#;

const SCRIPT: &str = "
import sys

def same(number: int) -> int:
    return number

def port() -> int:
    return int(sys.argv[1])

def name() -> str:
    given = sys.argv[1:]
    return given[0]
";

#[test]
fn a_swallowed_outside_call_past_the_proxy_is_blocked() {
    let files = [("ecg.ron", SETTINGS), ("api.json", SCHEMA), ("one.py", PYTHON), ("two.js", JAVASCRIPT)];
    let project = Project::with(&files).with_node();
    project.ecg("run one two --cases 10 --seed 1 --json").exits(2).says("raw.invalid").says("fetched.invalid");
}

#[test]
fn such_a_call_is_seen_in_a_runtime_without_hooks() {
    let settings =
        r#"(services: [(name: "one", command: ["python3", "-I", "one.py", "{port}"], openapi: "api.json")])"#;
    for set_up in [SetUp::Namespaces, SetUp::Docker] {
        let project = Project::with(&[("ecg.ron", settings), ("api.json", SCHEMA), ("one.py", PYTHON)]).under(set_up);
        project.ecg("run one --cases 10 --seed 1 --json").exits(2).says("an outside host");
    }
}

#[test]
fn reading_the_command_line_is_no_bug() {
    Project::with(&[("script.py", SCRIPT)]).ecg("run script --cases 10 --seed 1").exits(0);
}
