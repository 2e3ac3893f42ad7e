//! Ctrl-C and a kill keep what was found, and leave nothing running.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use crate::harness::{Output, Project, SetUp, eventually};

/// A run that has found its bug, and has cases left for hours.
fn endless_run(set_up: SetUp) -> (Project, Child) {
    let project =
        Project::with(&[("lists.py", "def first(items: list[int]) -> int:\n    return items[0]\n")]).under(set_up);
    let mut command = project.command("run --cases 100000000000");
    let child = command.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut running = EndsOnPanic(Some(child));
    eventually("the bug is confirmed", || !project.bugs("confirmed").is_empty());
    assert!(!project.leftovers().is_empty());
    assert!(set_up != SetUp::Docker || project.containers() > 0);
    (project, running.0.take().unwrap())
}

struct EndsOnPanic(Option<Child>);

impl Drop for EndsOnPanic {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// As a terminal sends it: to the whole process group.
fn press_ctrl_c(child: &Child) {
    Output::of(Command::new("sh").args(["-c", &format!("kill -INT -{}", child.id())])).exits(0);
}

under_every_set_up!(ctrl_c_winds_up_and_reports, a_kill_leaves_nothing_behind);

fn ctrl_c_winds_up_and_reports(set_up: SetUp) {
    let (project, child) = endless_run(set_up);
    press_ctrl_c(&child);
    Output::from(child.wait_with_output().unwrap()).exits(1).says("first([])").says("Interrupted");
    assert_eq!(project.leftovers(), [""; 0]);
    assert_eq!(project.containers(), 0);
    assert_eq!(project.bugs("confirmed"), ["crash lists:first"]);
}

fn a_kill_leaves_nothing_behind(set_up: SetUp) {
    let (project, mut child) = endless_run(set_up);
    child.kill().unwrap();
    child.wait().unwrap();
    eventually("the containers and the snapshot are gone", || {
        project.containers() == 0 && project.leftovers().is_empty()
    });
    assert_eq!(project.bugs("confirmed"), ["crash lists:first"]);
}

#[test]
fn a_second_ctrl_c_ends_a_run_that_cannot_wind_up() {
    let project = Project::with(&[("maths.py", "def double(n: int) -> int:\n    return 2 * n\n")]).under(SetUp::Docker);
    // While the store is locked, the run cannot store its pin, and so cannot end by itself.
    project.write(".ecg/lock", "");
    let lock = std::fs::File::open(project.root().join(".ecg/lock")).unwrap();
    lock.lock().unwrap();
    let errors = project.beside("stderr");
    let mut command = project.command("run --cases 20");
    let mut child = command.process_group(0).stderr(std::fs::File::create(&errors).unwrap()).spawn().unwrap();
    let is_waiting =
        |line: &str| line.contains("->") && line.split_whitespace().any(|word| word == child.id().to_string());
    eventually("the run waits for the lock", || {
        std::fs::read_to_string("/proc/locks").unwrap().lines().any(is_waiting)
    });

    // One request that arrives twice, as from `timeout`, is still the first.
    press_ctrl_c(&child);
    press_ctrl_c(&child);
    eventually("the first Ctrl-C is heard", || std::fs::read_to_string(&errors).unwrap().contains("Ctrl-C again"));
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(child.try_wait().unwrap(), None);
    press_ctrl_c(&child);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    eventually("the containers and the snapshot are gone", || {
        project.containers() == 0 && project.leftovers().is_empty()
    });
}
