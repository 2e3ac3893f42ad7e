//! A service in each language tells which of its branches a case was the first to reach.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use ecg_evidence::{Action, Case, Step, Symbol};
use ecg_http::probes::Prober;
use ecg_http::settings::Settings;
use ecg_http::{Http, network};
use ecg_lang::{Build, Needs, Services};
use ecg_python::{Environment, Python};
use ecg_sandbox::{Choice, Policy, Sandbox, Snapshot};
use serde_json::json;

const APP: &str = r#"import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/deep":
            self.log_message("deep")
        self.send_response(204)
        self.end_headers()
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;
const SERVER: &str = r#"import { createServer } from "node:http";
createServer((request, response) => {
  if (request.url === "/deep") console.log("deep");
  response.writeHead(204).end();
}).listen(Number(process.argv[2]), "127.0.0.1");
"#;
static PROBERS: [Prober; 2] = [
    {
        use ecg_python::served::{HOOKS, VARIABLE, is_source, probed};
        Prober { is_source, probed, hooks: HOOKS, variable: VARIABLE }
    },
    {
        use ecg_javascript::served::{HOOKS, VARIABLE, is_source, probed};
        Prober { is_source, probed, hooks: HOOKS, variable: VARIABLE }
    },
];

#[test]
fn a_new_branch_is_news_once_and_only_in_an_instrumented_build() {
    let project = tempfile::TempDir::new().unwrap();
    fs::write(project.path().join("app.py"), APP).unwrap();
    fs::write(project.path().join("server.mjs"), SERVER).unwrap();
    let snapshot = Arc::new(Snapshot::take(project.path(), &[]).unwrap());
    let services = json!([
        {"name": "python", "command": ["python3", "app.py", "{port}"]},
        {"name": "node", "command": ["node", "server.mjs", "{port}"]},
    ]);
    let settings = Settings { services: serde_json::from_value(services).unwrap(), ..Settings::default() };
    let node =
        std::env::split_paths(&std::env::var_os("PATH").unwrap()).map(|it| it.join("node")).find(|it| it.is_file());
    let programs = vec![PathBuf::from("/usr/bin/python3"), node.expect("Node is installed").canonicalize().unwrap()];
    let environment = Environment::find(project.path(), Some(&programs[0]), false).unwrap();
    let host = Box::new(Python::new(project.path(), environment, snapshot.clone()));
    let mut http = Http::new(settings, snapshot.clone(), Needs { programs, ..Needs::default() }, String::new(), host);
    http.probers = &PROBERS;
    let Needs { readable, programs, .. } = network::needs(&http);
    let sandbox = Sandbox::open(Choice::Local, Policy { readable, programs, ..Policy::new(snapshot) }).unwrap();
    for (build, is_news) in [(Build::Instrumented, true), (Build::Plain, false)] {
        let mut system = http.start(&sandbox, build).unwrap();
        for service in ["python", "node"] {
            let get = |path: &str| Case::of(Step::new(Action::Call(Symbol::new(service, &format!("GET {path}"))), []));
            let seen = system.run(&[&get("/"), &get("/deep"), &get("/deep")], false).unwrap();
            let seen: Vec<_> = seen.iter().map(|it| (it.returned().cloned(), !it.probes.is_empty())).collect();
            let answer = || Some(ecg_evidence::Value::Int(204));
            assert_eq!(seen, [(answer(), false), (answer(), is_news), (answer(), false)], "{service}");
        }
    }
}
