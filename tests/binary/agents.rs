//! `mcp` and `init --agent`.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Output, Project};

const FEES: &str = "def fee(cents: int) -> int:\n    return max(cents // 10, 30)\n";
const SLOW: &str = "import select\n\nselect.select([], [], [], 1)\n\n\ndef one() -> int:\n    return 1\n";

#[test]
fn agents_propose_and_a_person_decides() {
    let mut project = Project::with(&[("fees.py", FEES), ("slow.py", SLOW)]);
    let mut client = Command::new(project.environment.join("applications/bin/python"));
    // Each verdict takes many starts of the runner, and unittest starts far sooner than pytest.
    project.plain("python", "-m venv --without-pip ../bare").exits(0);
    project.environment = project.beside("bare");
    let server = project.command("mcp --jobs 1");
    client.args(["-c", include_str!("fixtures/agent.py")]).arg(server.get_program()).args(server.get_args());
    Output::of(client.current_dir(project.root()).env("TMPDIR", project.beside("temp"))).exits(0);

    project.ecg("list").exits(0).says("waiting");
    let bug = project.evidence().into_iter().find(|it| it["kind"] == "bug").unwrap();
    assert_eq!((&bug["verdict"], &bug["review"]), (&"confirmed".into(), &Value::Null));
    project.ecg(&format!("show {}", bug["id"])).exits(0).says("first");
    project.ecg("run fees --cases 20").exits(0);
    assert!(!project.root().join("tests").exists() && !project.root().join("ecg.lock").exists());
}

#[test]
fn init_adds_the_server_and_loses_nothing() {
    let (head, tail) = ("{\"z\": {\"n\": 1.10},\n\t\"mcpServers\": {", "\"other\": {\"command\": \"x\"}}}");
    let project = Project::with(&[(".mcp.json", &format!("{head}{tail}"))]);
    project.ecg("init --agent").exits(0);
    let merged = project.read(".mcp.json");
    assert!(merged.starts_with(head) && merged.ends_with(tail), "{merged}");
    assert_eq!(serde_json::from_str::<Value>(&merged).unwrap()["mcpServers"]["ecg"]["args"][0], "mcp");
    assert!(project.read("ecg-agent.md").contains("request_promotion"));

    project.write("ecg-agent.md", "mine");
    project.ecg("init --agent").exits(0);
    assert_eq!((project.read(".mcp.json"), project.read("ecg-agent.md")), (merged, "mine".to_owned()));

    project.write(".mcp.json", "{ // broken");
    project.ecg("init --agent").exits(2).says("cannot add to `.mcp.json`");
    assert_eq!(project.read(".mcp.json"), "{ // broken");
}
