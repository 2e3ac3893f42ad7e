//! Real services on a private network, through the interface that the engine uses.

use std::fs;
use std::process::Command;
use std::sync::Arc;

use ecg_evidence::{Action, Case, Observation, Sending, Step, Symbol, Twist};
use ecg_http::settings::Settings;
use ecg_http::{Http, network};
use ecg_lang::{Build, LangError, Needs, Services, System};
use ecg_python::{Environment, Python};
use ecg_sandbox::{Choice, Policy, Sandbox, Snapshot};
use serde_json::{Value, json};
use tempfile::TempDir;

/// `/count` adds one in its memory, in a file, in Redis and in PostgreSQL, where it has those.
const APP: &str = r#"
import json, os, socket, struct, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

def reach(name):
    return socket.create_connection(("127.0.0.1", int(os.environ[name])))

def in_redis():
    with reach("CACHE") as cache:
        cache.sendall(b"INCR count\r\n")
        return int(cache.recv(99)[1:])

def in_postgres():
    hello, query = b"\0\3\0\0user\0ecg\0\0", b"INSERT INTO visits DEFAULT VALUES; SELECT sum(id) FROM visits\0"
    with reach("DB") as db, db.makefile("rb") as replies:
        db.sendall(struct.pack("!i", len(hello) + 4) + hello + b"Q" + struct.pack("!i", len(query) + 4) + query)
        while True:
            head = replies.read(5)
            body = replies.read(int.from_bytes(head[1:], "big") - 4)
            if head[:1] == b"D":
                replies.read(5)
                return int(body[6:])

class Handler(BaseHTTPRequestHandler):
    count = 0
    def do_GET(self):
        counts = {}
        if self.path == "/die":
            print("out of luck")
            os._exit(7)
        if self.path == "/count":
            Handler.count += 1
            with open("marks", "a") as marks:
                marks.write("x")
            counts = {"memory": Handler.count, "file": os.path.getsize("marks")}
            counts.update({name: read() for name, read in [("CACHE", in_redis), ("DB", in_postgres)] if name in os.environ})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(counts).encode())

HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;
const SQL: &str = "CREATE TABLE visits (id serial PRIMARY KEY);\nCOPY visits (id) FROM stdin;\n100\n\\.\n";

fn open(choice: Choice, services: Value) -> (TempDir, Http, Sandbox) {
    let project = TempDir::new().unwrap();
    for (name, text) in [("app.py", APP), ("seed.sql", SQL), ("seed.redis", "# A start\nSET count \"10\"\n")] {
        fs::write(project.path().join(name), text).unwrap();
    }
    let snapshot = Arc::new(Snapshot::take(project.path(), &[]).unwrap());
    let settings = Settings { services: serde_json::from_value(services).unwrap(), ..Settings::default() };
    let runtimes = Needs { programs: vec!["/usr/bin/python3".into()], ..Needs::default() };
    let environment = Environment::find(project.path(), Some("/usr/bin/python3".as_ref()), false).unwrap();
    let host = Box::new(Python::new(project.path(), environment, snapshot.clone()));
    let http = Http::new(settings, snapshot.clone(), runtimes, String::new(), host);
    let Needs { readable, programs, .. } = network::needs(&http);
    let sandbox = Sandbox::open(choice, Policy { readable, programs, ..Policy::new(snapshot) }).unwrap();
    (project, http, sandbox)
}

fn with_stores(stateless: bool) -> Value {
    json!([
        {"name": "app", "command": ["python3", "app.py", "{port}"], "needs": ["db", "cache"], "stateless": stateless,
            "variables": {"DB": "{db.port}", "CACHE": "{cache.port}"}},
        {"name": "db", "kind": "postgres", "seed": "seed.sql"},
        {"name": "cache", "kind": "redis", "seed": "seed.redis"},
    ])
}

fn get(path: &str, restart: Option<&str>) -> Case {
    let mut step = Step::new(Action::Call(Symbol::new("app", &format!("GET {path}"))), []);
    let sending = Sending { restart: restart.map(Into::into), ..Sending::default() };
    step.set_twist(Twist { sending: Some(sending), ..Twist::default() });
    Case::of(step)
}

fn count(system: &mut dyn System, restart: Option<&str>) -> Value {
    let traffic = system.run(&[&get("/count", restart)], true).unwrap().remove(0).traffic.unwrap();
    let text = traffic.responses.first().map_or("", |response| &response.text);
    serde_json::from_str(text).unwrap_or_else(|_| panic!("{traffic:#?}"))
}

fn counts(memory: u32, file: u32, cache: u32, db: u32) -> Value {
    json!({"memory": memory, "file": file, "CACHE": cache, "DB": db})
}

fn logs(observation: &Observation) -> String {
    format!("{:?}", observation.traffic.as_ref().unwrap().logs)
}

fn refusal(choice: Choice, services: Value) -> String {
    let (_project, http, sandbox) = open(choice, services);
    match http.start(&sandbox, Build::Plain).and_then(|mut system| system.api()) {
        Err(LangError::Blocked { reason, .. }) => reason,
        other => panic!("{:?}", other.err()),
    }
}

#[test]
fn restarts_keep_data_and_a_reset_returns_to_the_seed() {
    let (project, http, sandbox) = open(Choice::Local, with_stores(false));
    let system = &mut *http.start(&sandbox, Build::Plain).unwrap();
    assert_eq!(count(system, None), counts(1, 1, 11, 101));
    assert_eq!(count(system, Some("db")), counts(2, 2, 12, 103));
    assert_eq!(count(system, Some("cache")), counts(3, 3, 13, 106));
    assert_eq!(count(system, Some("app")), counts(1, 4, 14, 110));

    let cut_short = system.run(&[&get("/die", None), &get("/count", None)], false).unwrap();
    assert_eq!(cut_short.len(), 1);
    assert!(logs(&cut_short[0]).contains("out of luck") && logs(&cut_short[0]).contains("exit status 7"));
    assert_eq!(count(system, None), counts(1, 5, 15, 115));

    system.reset().unwrap();
    assert_eq!(count(system, None), counts(1, 1, 11, 101));
    assert!(!project.path().join("marks").exists());
}

#[test]
fn a_stateless_service_runs_on_while_its_dependencies_are_reset() {
    let (_project, http, sandbox) = open(Choice::Docker, with_stores(true));
    let system = &mut *http.start(&sandbox, Build::Plain).unwrap();
    for (round, restart) in [(1, None), (2, Some("db")), (3, None)] {
        assert_eq!(count(system, restart), counts(round, round, 11, 101));
        system.reset().unwrap();
    }
}

#[test]
fn a_service_that_never_gets_ready_shows_its_log() {
    let app = |code: &str| json!([{"name": "app", "command": ["python3", "-c", code], "port": 80, "ready_seconds": 1}]);
    let waiting = refusal(Choice::Local, app("import time; print('waiting for a licence'); time.sleep(99)"));
    assert!(waiting.contains("not ready on port 80") && waiting.contains("waiting for a licence"), "{waiting}");
    let ended = refusal(Choice::Local, app("import absent_module"));
    assert!(ended.contains("exit status 1") && ended.contains("absent_module"), "{ended}");
    let missing = refusal(Choice::Local, json!([{"name": "app", "command": ["absent-program"], "port": 80}]));
    assert!(missing.contains("needs the program `absent-program`"), "{missing}");
}

#[test]
fn services_are_refused_where_the_sandbox_cannot_hold_them() {
    let image = refusal(Choice::Local, json!([{"name": "cache", "kind": "redis", "image": "redis"}]));
    assert!(image.contains("only Docker"), "{image}");
    let bare = ecg_sandbox::testing::without_namespaces(|| refusal(Choice::Local, with_stores(false)));
    assert!(bare.contains("private network"), "{bare}");
}

fn shell(script: &str) -> String {
    let output = Command::new("sh").args(["-ec", script]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[test]
fn an_image_joins_the_network_and_leaves_no_container() {
    let image = shell(
        r#"server=$(command -v redis-server)
        tar -ch --hard-dereference $server $(ldd $server | grep -o '/[^ ]*') | docker import - "#,
    );
    let cache = |command: &[&str]| json!({"name": "cache", "kind": "redis", "image": image, "seed": "seed.redis", "command": command});
    let app = json!({"name": "app", "command": ["python3", "app.py", "{port}"], "needs": ["cache"],
        "variables": {"CACHE": "{cache.port}"}});
    {
        let (_project, http, sandbox) = open(Choice::Docker, json!([app, cache(&[])]));
        let system = &mut *http.start(&sandbox, Build::Plain).unwrap();
        assert_eq!(system.api().unwrap().cast().restartable, ["app"]);
        assert_eq!([count(system, None)["CACHE"].clone(), count(system, None)["CACHE"].clone()], [11, 12]);
        system.reset().unwrap();
        assert_eq!(count(system, None)["CACHE"], 11);
    }
    let broken = refusal(Choice::Docker, json!([cache(&["redis-server", "--no-such-setting", "{port}"])]));
    assert!(broken.contains("ended before it was ready") && broken.contains("no-such-setting"), "{broken}");
    assert_eq!(shell(&format!("docker ps --all --quiet --filter ancestor={image}")), "");
    shell(&format!("docker image rm {image}"));
}
