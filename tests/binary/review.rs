//! `review`, through a real pseudo-terminal.

use std::process::Command;

use crate::harness::{Output, Project};

const CODE: &str = "def initial(name: str) -> str:\n    return name[0]\n\n\n\
                    def double(number: int) -> int:\n    return number * 2\n";

fn typing(project: &Project, keys: &[&str]) -> Output {
    let (ecg, mut terminal) = (project.command("review"), Command::new(project.environment.join("bin/python")));
    terminal.args(["-c", include_str!("fixtures/terminal.py")]).args(keys);
    terminal.arg("--").arg(ecg.get_program()).args(ecg.get_args()).current_dir(project.root());
    Output::of(terminal.env("NO_COLOR", "1").env("VISUAL", "echo opened").env("TMPDIR", project.beside("temp")))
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

    let first = typing(&project, &["p", "p", "e", "r", "meant\n", "u", "q"]).exits(0);
    let first = first.says("return name[0]").says("ground").says("def test_initial").says("reproduced: ");
    let first = first.says("opened +2 ").says("2 of 3").says("Decided 0 of 3");
    assert!(!first.stdout.contains('\u{1b}'), "{}", first.stdout);
    assert_eq!(project.bugs("confirmed").len(), 1);
    assert_eq!(reviews(&project, "bug"), ["none"]);

    typing(&project, &["r", "meant\n", "m"]).exits(0).says("Decided 3 of 3");
    assert_eq!(reviews(&project, "bug"), ["rejected"]);
    assert_eq!(reviews(&project, "pin"), ["accepted", "accepted"]);
    project.ecg("review").exits(0).says("Nothing waits");
}
