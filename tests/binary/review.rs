//! `review`, through a real pseudo-terminal.

use std::process::{Command, Stdio};

use crate::harness::{Output, Project};

const CODE: &str = "def initial(name: str) -> str:\n    return name[0]\n\n\n\
                    def double(number: int) -> int:\n    return number * 2\n";

fn typing(project: &Project, keys: &[&str]) -> Output {
    typing_with(project, "echo opened", keys)
}

fn typing_with(project: &Project, editor: &str, keys: &[&str]) -> Output {
    let (ecg, mut terminal) = (project.command("review"), Command::new(project.environment.join("bin/python")));
    terminal.args(["-c", include_str!("fixtures/terminal.py")]).args(keys);
    terminal.arg("--").arg(ecg.get_program()).args(ecg.get_args()).current_dir(project.root());
    Output::of(terminal.env("NO_COLOR", "1").env("VISUAL", editor).env("TMPDIR", project.beside("temp")))
}

fn reviews(project: &Project, kind: &str) -> Vec<String> {
    let of_kind = project.evidence().into_iter().filter(|it| it["kind"] == kind);
    of_kind.map(|it| it["review"].as_str().unwrap_or("none").to_owned()).collect()
}

#[test]
fn keys_decide_undo_replay_and_edit() {
    let project = Project::with(&[("names.py", CODE)]);
    project.ecg("run --cases 50").exits(1);
    project.ecg("review").exits(2).says("ecg accept ID");

    let first = typing(&project, &["p", "g", "e", "r", "meant\n", "u", "q"]).exits(0);
    let first = first.says("return name[0]").says("ground").says("def test_initial").says("reproduced: ");
    let first = first.says("opened +2 ").says("2 of 3").says("Decided 0 of 3");
    assert!(first.stdout.lines().take_while(|line| !line.contains("[q]uit")).count() < 23, "{}", first.stdout);
    assert_eq!(
        first
            .stdout
            .split("reproduced: ")
            .nth(1)
            .unwrap()
            .split("opened")
            .next()
            .unwrap()
            .matches("def test_initial")
            .count(),
        1
    );
    assert!(!first.stdout.contains('\u{1b}'), "{}", first.stdout);
    assert_eq!(project.bugs("confirmed").len(), 1);
    assert_eq!(reviews(&project, "bug"), ["none"]);

    typing(&project, &["r", "meant\n", "m"]).exits(0).says("Decided 3 of 3");
    assert_eq!(reviews(&project, "bug"), ["rejected"]);
    assert_eq!(reviews(&project, "pin"), ["accepted", "accepted"]);
    project.ecg("review").exits(0).says("Nothing waits");
}

#[test]
fn a_decision_made_elsewhere_is_noticed_and_stays() {
    let project = Project::with(&[("names.py", CODE)]);
    project.ecg("run --cases 50").exits(1);
    let (bug, pin) = (project.id("bug", "names:initial"), project.id("pin", "names:double"));
    // The editor stands for another front end, at work while the bug is on the screen.
    let ecg = env!("CARGO_BIN_EXE_ecg");
    project.write("elsewhere.sh", &format!("'{ecg}' reject {bug} --why meant && '{ecg}' accept {pin}\n"));
    let shown = typing_with(&project, "sh elsewhere.sh", &["e", "a", "q"]).exits(0);
    shown.says("your key did nothing").says(&format!("{pin} was accepted elsewhere")).says("Decided 0 of 3");
    assert_eq!(reviews(&project, "bug"), ["rejected"]);
}

#[test]
fn decisions_at_once_lose_nothing() {
    let project = Project::with(&[("names.py", CODE)]);
    project.ecg("run --cases 50").exits(1);
    let bug = project.id("bug", "names:initial");
    let pins = ["names:initial", "names:double"].map(|target| format!("accept {}", project.id("pin", target)));
    let commands = pins.into_iter().chain([format!("accept {bug}"), format!("reject {bug} --why meant")]).cycle();
    let start = |command: String| project.command(&command).stdout(Stdio::null()).spawn().unwrap();
    for mut process in commands.take(16).map(start).collect::<Vec<_>>() {
        assert!(process.wait().unwrap().success());
    }
    assert_eq!(reviews(&project, "pin"), ["accepted", "accepted"]);
    assert_eq!(project.read(".ecg/journal.jsonl").matches(r#""reviewed""#).count(), 16);
    project.ecg(&format!("accept {bug}")).exits(0);
    assert_eq!(project.bugs("confirmed").len(), 1);
}
