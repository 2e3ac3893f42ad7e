//! A full disk, a lost engine and a second ecg each give a clear message and lose nothing.

use std::fs::{self, File};
use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use crate::harness::{Output, Project, SetUp, eventually};

const FIRST: &str = "def first(items: list[int]) -> int:\n    return items[0]\n";
const DOUBLE: &str = "def double(n: int) -> int:\n    return 2 * n\n";

/// It leaves the cache that all tests share.
fn clean(project: &Project) -> Output {
    Output::of(project.command("clean").env("XDG_CACHE_HOME", project.beside("cache")))
}

#[test]
fn a_full_disk_changes_no_file_and_the_next_command_carries_on() {
    let project = Project::with(&[("lists.py", FIRST), ("maths.py", DOUBLE)]);
    project.ecg("run lists --cases 60").exits(1);
    // The small disk lasts only as long as its namespace. There is room for some guards, but not for all.
    let script = r#"
        mkdir ../disk && mount -t tmpfs -o size=512k none ../disk && cp -r . ../disk && cd ../disk || exit 9
        fill() { cat /dev/zero >>fill 2>/dev/null; truncate -s "-$1" fill; }
        fill 0; "$@" run maths --cases 5; echo "run: $?"
        TMPDIR=$PWD "$@" run maths --cases 5; echo "temp: $?"
        fill 8k; "$@" promote --all; echo "promote: $? and $(find tests ecg.lock -type f 2>/dev/null | wc -l) files"
        rm fill; "$@" run maths --cases 5 && "$@" promote --all && cp -r .ecg ../project"#;
    let ecg = project.command("");
    let mut command = Command::new("unshare");
    command.args(["-rm", "sh", "-c", script, "sh"]).arg(ecg.get_program()).args(ecg.get_args());
    (Output::of(command.current_dir(project.root()).env("TMPDIR", project.beside("temp"))).exits(0))
        .says("run: 3 temp: 3 promote: 3 and 0 files")
        .says("that the disk has room")
        .says("name another folder in TMPDIR")
        .says("make room on its disk")
        .says("test_maths_guard.py");
    assert_eq!(project.bugs("confirmed"), ["crash lists:first"]);
    assert_eq!(project.evidence().len(), 3);
}

/// Passes connections on to the engine until the function that it returns cuts them all, as the engine's death does.
fn mortal_engine(project: &mut Project) -> impl FnOnce() + use<> {
    let host = std::env::var("DOCKER_HOST").unwrap_or("unix:///var/run/docker.sock".to_owned());
    let (engine, socket) = (host.strip_prefix("unix://").unwrap().to_owned(), project.beside("engine.sock"));
    let (listener, open) = (UnixListener::bind(&socket).unwrap(), Arc::new(Mutex::new(Some(Vec::new()))));
    project.variables.push(("DOCKER_HOST".to_owned(), format!("unix://{}", socket.display())));
    let shared = open.clone();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let mut open = shared.lock().unwrap();
            let Some(open) = open.as_mut() else { return };
            let ends = [Arc::new(client), Arc::new(UnixStream::connect(&engine).unwrap())];
            for (from, to) in [(ends[0].clone(), ends[1].clone()), (ends[1].clone(), ends[0].clone())] {
                std::thread::spawn(move || (io::copy(&mut &*from, &mut &*to), to.shutdown(Shutdown::Write)));
            }
            open.extend(ends);
        }
    });
    move || open.lock().unwrap().take().unwrap().iter().for_each(|end| _ = end.shutdown(Shutdown::Both))
}

#[test]
fn an_engine_that_dies_ends_the_run_and_is_no_finding() {
    let code = "/** @param {number[]} items */\nexport const first = (items) => items[0].toFixed();\n";
    let files = [("package.json", r#"{"type": "module"}"#), ("lists.js", code)];
    let mut project = Project::with(&files).with_node().under(SetUp::Docker);
    let kill = mortal_engine(&mut project);
    let mut command = project.command("run --cases 1000000000 --jobs 1");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the bug is confirmed", || !project.bugs("confirmed").is_empty());
    let before = project.evidence();
    kill();
    let output = Output::from(child.wait_with_output().unwrap());
    project.variables.clear();
    clean(&project).exits(0);
    output.exits(3).says("the container engine stopped answering").says("what was stored is kept");
    assert_eq!((project.evidence(), project.containers()), (before, 0));
}

#[test]
fn two_promotions_take_turns_and_the_lock_lists_both() {
    let project = Project::with(&[("one.py", DOUBLE), ("two.py", DOUBLE)]);
    project.ecg("run --cases 5").exits(0);
    let turn = File::open(project.root()).unwrap();
    turn.lock().unwrap();
    let promotions = ["one", "two"].map(|module| {
        let (id, log) = (project.id("pin", &format!("{module}:double")), project.beside(module));
        let child = project.command(&format!("promote {id}")).stderr(File::create(&log).unwrap()).spawn().unwrap();
        eventually("it waits", || fs::read_to_string(&log).unwrap().contains("waiting for another ecg"));
        (id, child)
    });
    drop(turn);
    for (id, mut child) in promotions {
        assert!(child.wait().unwrap().success() && project.read("ecg.lock").contains(&id));
    }
    assert!(["one:double", "two:double"].iter().all(|target| project.read("ecg.lock").contains(target)));
}

#[test]
fn clean_leaves_the_caches_to_a_run_and_two_runs_share_a_store() {
    let project = Project::with(&[("lists.py", FIRST), ("maths.py", DOUBLE), (".ecg/cache/in-use", "")]);
    let mut endless = project.command("run lists --cases 1000000000 --jobs 1").stdout(Stdio::null()).spawn().unwrap();
    eventually("the bug is confirmed", || !project.bugs("confirmed").is_empty());
    let (cleaned, second) = (clean(&project), project.ecg("run --cases 60"));
    endless.kill().and_then(|()| endless.wait()).unwrap();
    cleaned.exits(0).says("another ecg is using them");
    second.exits(1);
    assert!(project.files(".ecg/cache").contains_key("in-use"));
    clean(&project).exits(0).says(": the caches");
    assert!(!project.files(".ecg/cache").contains_key("in-use"));
    assert_eq!(project.evidence().len(), 3);
}
