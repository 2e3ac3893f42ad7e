//! What an agent can learn before it proposes anything: risk, context, snippets and commands.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::harness::{Project, text};

const RATES: &str = r#"import zlib


def rate(code: str) -> int:
    """The rate for a code."""
    if zlib.crc32(code.encode()) == 123456789:
        return 7
    return 2


def twice(code: str) -> int:
    return 2 * rate(code)
"#;

struct Client(Child, BufReader<ChildStdout>);

impl Client {
    fn of(project: &Project) -> Self {
        let mut server = project.command("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self(server, answers);
        let info = json!({ "name": "test", "version": "1" });
        client.ask("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": info }));
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, parameters: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": parameters }));
        serde_json::from_str(&(&mut self.1).lines().next().unwrap().unwrap()).unwrap()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.ask("tools/call", json!({ "name": name, "arguments": arguments }))["result"]["structuredContent"].take()
    }

    /// The first prints `hi` and gives 2, the second fails with `boom`, and the third prints `hi` and never ends.
    fn tries(&mut self, target: &str, [fine, failing, endless]: [&str; 3]) {
        let late = self.call("run_snippet", json!({ "code": endless, "target": target, "timeout_ms": 200 }));
        assert!(late["timed_out"] == true && late["stdout"] == "hi\n", "{late}");
        let failed = self.call("run_snippet", json!({ "code": failing, "target": target }));
        assert!(text(&failed["error"]).contains("boom"), "{failed}");
        let ran = self.call("run_snippet", json!({ "code": fine, "target": target }));
        assert_eq!(ran, json!({ "stdout": "hi\n", "value": "2", "timed_out": false }));
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.0.wait());
    }
}

#[test]
fn an_agent_sees_what_is_unreached_and_tries_code_on_its_own_edits() {
    let project = Project::with(&[("rates.py", RATES), ("ecg.ron", r#"(sandbox: (programs: ["cat"]))"#)]);
    project.git("init -q");
    for subject in ["Start", "Fix-the-rate"] {
        project.write("rates.py", &format!("{RATES}# {subject}\n"));
        project.git("add rates.py");
        project.git(&format!("-c user.name=test -c user.email=test@example.com commit -qm {subject}"));
    }
    project.ecg("run --cases 20 --jobs 1");
    let mut client = Client::of(&project);
    let first = client.call("list_targets", json!({}))["items"][0].take();
    assert!(first["target"] == "rates:rate" && first["unreached"] == json!(["rates.py:7: return 7"]), "{first}");
    let read = client.call("read_target", json!({ "target": "rates:rate" })).to_string();
    for part in ["7!  ", "The rate for a code.", "rates.py:12 in twice", "Fix-the-rate", "(not reached)", "pin-"] {
        assert!(read.contains(part), "no `{part}` in {read}");
    }

    client
        .tries("rates", ["print('hi')\nrate('a')", "import rates\nrates.rate = 0\nboom", "print('hi')\nwhile 1: pass"]);
    project.edit("rates.py", "return 2\n", "return 3\n");
    assert_eq!(client.call("run_snippet", json!({ "code": "import rates\nrates.twice('a')" }))["value"], "6");
    let shown = client.call("run_command", json!({ "command": ["cat", "rates.py", ".git/HEAD"] }));
    assert!(shown["stdout"] == project.read("rates.py") && shown["status"] == 1, "{shown}");
    let refused = client.call("run_command", json!({ "command": ["ls"] }));
    assert!(text(&refused["hint"]).contains("cat"), "{refused}");
}

#[test]
fn a_snippet_runs_in_javascript() {
    let project = Project::with(&[("package.json", "{}"), ("rates.mjs", "export const rate = async () => 2;\n")]);
    let fine = "import { rate as it } from './rates.mjs';\nconsole.log('hi');\nawait it() && await rate()";
    Client::of(&project).tries("rates.mjs", [fine, "throw new Error('boom')", "console.log('hi'); for (;;);"]);
}

#[test]
fn a_snippet_runs_in_elixir() {
    let mix = "defmodule M do\n  use Mix.Project\n  def project, do: [app: :rates, version: \"1.0.0\"]\nend\n";
    let project = Project::with(&[("mix.exs", mix), ("lib/rates.ex", "defmodule Rates do\n  def rate, do: 2\nend\n")]);
    let failing = "defmodule Rates, do: def(rate, do: 0)\nraise \"boom\"";
    let endless = "IO.puts(:hi)\nreceive do: (:never -> 0)";
    Client::of(&project).tries("Rates", ["IO.puts(:hi)\nRates.rate()", failing, endless]);
}
