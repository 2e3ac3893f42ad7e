//! GenServers, explored with no model.

use std::process::Command;

use crate::harness::{Output, Project, text};

fn document(project: &Project, entry: &serde_json::Value, name: &str) -> String {
    project.read(&format!("{}/{name}", text(&entry["path"])))
}

#[test]
fn each_fault_of_the_depot_is_shrunk_to_its_shortest_sequence_and_the_fixes_raise_no_alarm() {
    let project = Project::copy_of("examples/otp-depot");
    let faults = [
        ("crash", "Depot.Breaker:handle_info(:cooled, when due)", 5),
        ("crash", "Depot.Dock:depart/0", 4),
        ("crash", "Depot.Gate:silence/1", 4),
        ("crash", "Depot.Stock:release/2", 4),
        ("invariant", "Depot.AccountProps:invariant_no_more_is_left_than_was_paid/1", 5),
        ("unsettled", "Depot.Packer:add/2", 5),
    ];
    project.ecg("run --cases 500").exits(1);
    assert_eq!(project.bugs("confirmed"), faults.map(|(oracle, target, _)| format!("{oracle} {target}")));
    let evidence = project.evidence();
    for (_, target, messages) in faults {
        let bug = evidence.iter().find(|it| it["kind"] == "bug" && it["target"] == target).unwrap();
        let trace = document(&project, bug, "traces/smallest.txt");
        let steps = trace.lines().filter(|it| it.starts_with("step ")).count();
        // The start is a step, and so is the check of an invariant.
        assert_eq!(steps, 1 + messages + usize::from(target.contains("invariant")), "{trace}");
    }
    let of_gate = evidence.iter().filter(|it| it["kind"] == "pin" && text(&it["target"]).starts_with("Depot.Gate:"));
    let pages: String = of_gate.map(|it| document(&project, it, "hypothesis.md")).collect();
    assert_eq!(pages.matches("```mermaid\nstateDiagram-v2").count(), 1, "{pages}");
    assert!(pages.contains("mode = alarm") && pages.contains("[*] --> s1 : start_link/1"), "{pages}");
    let bug = evidence.iter().find(|it| it["kind"] == "bug" && text(&it["target"]).starts_with("Depot.Gate:")).unwrap();
    crate::browser::Served::start(&project, "").get(&format!("/package/{}", text(&bug["id"]))).says("mode = alarm");

    Output::of(Command::new("git").args(["apply", "fixes.patch"]).current_dir(project.root())).exits(0);
    project.ecg("explore --cases 500").exits(0);
    let bugs = project.evidence().into_iter().filter(|it| it["kind"] == "bug");
    assert_eq!(bugs.map(|it| text(&it["verdict"]).to_owned()).collect::<Vec<_>>(), ["fixed"; 6]);
}

#[test]
fn leaks_stray_messages_and_upgrades_are_found_and_set_up_is_no_finding() {
    let project = Project::copy_of("tests/binary/fixtures/servers");
    let report = project.ecg("run --cases 40 --json").exits(1).json();
    let bugs = [
        "crash Yard.Office:code_change/3",
        "crash Yard.Stack:handle_info(:unexpected)",
        "crash Yard.Stack:pop/1",
        "leak Yard.Office:terminate/2",
    ];
    assert_eq!(project.bugs("confirmed"), bugs);
    assert!(project.bugs("suspect").is_empty());
    let blocked = report["targets"].as_array().unwrap().iter().filter(|it| it["status"] == "blocked");
    let mut blocked: Vec<_> = blocked.map(|it| format!("{}: {}", text(&it["target"]), text(&it["reason"]))).collect();
    blocked.sort();
    let reasons = [
        "Yard.Echo:shout/1: it floods its own mailbox",
        "Yard.Ledger:start_link/1: the server cannot start: it needs a database",
        "Yard.Ledger:total/1: the server cannot start: it needs a database",
    ];
    assert_eq!(blocked, reasons);
    let expiry = project.entry("pin", "Yard.Lease:handle_info({:expire, _}, when due)");
    assert!(document(&project, &expiry, "traces/cases.txt").contains("the case needs Yard.Log to be running"));
}
