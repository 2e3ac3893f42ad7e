//! Whole runs: who starts them, how they die, and what they leave behind.
#![cfg(target_os = "linux")]

mod common;

use std::fs::{self, Permissions};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use common::*;
use ecg_sandbox::{Choice, Enforcer, Policy, Sandbox, SandboxError, clean, diagnose, testing};
use rustix::process::{Pid, Signal, geteuid, kill_process};

under_every_set_up!(a_killed_run_leaves_nothing, a_finished_run_leaves_nothing, a_user_who_is_not_root_can_run);

/// In a child: starts a worker that ignores its stdin, prints the snapshot's root and waits to be killed.
fn run_until_killed(set_up: SetUp) {
    let sandbox = set_up.open(Project::with(&[]).policy());
    let mut worker = start(&sandbox, &format!("{DAEMON}\nopen('litter', 'w')\nsay()\nwhile True: time.sleep(1)"));
    hear(&mut worker);
    println!("\nroot={}", sandbox.policy().snapshot.root().display());
    let _ = worker.receive(PATIENCE);
}

fn start_run(command: &mut Command) -> (Child, PathBuf) {
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map_while(Result::ok);
    let root = lines.find_map(|line| line.strip_prefix("root=").map(PathBuf::from)).expect("the run starts");
    (child, root)
}

fn a_killed_run_leaves_nothing(set_up: SetUp) {
    if is_child() {
        return run_until_killed(set_up);
    }
    let (mut run, root) = start_run(&mut again(this_binary()));
    assert!(processes_with(root.to_str().unwrap()) >= 2);
    assert_eq!(listed("ps", &root).is_empty(), set_up != SetUp::Docker);
    run.kill().and_then(|()| run.wait()).unwrap();
    eventually("its processes are gone", || processes_with(root.to_str().unwrap()) == 0);
    eventually("its folder is gone", || !root.parent().unwrap().exists());
    eventually("its containers are gone", || listed("ps", &root).is_empty());
}

fn a_finished_run_leaves_nothing(set_up: SetUp) {
    let sandbox = set_up.open(Project::new().policy());
    let root = sandbox.policy().snapshot.root().to_owned();
    let code = "os.makedirs('locked/in'); os.chmod('locked', 0); say('ready'); receive()";
    let mut workers = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| start(&sandbox, code))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(workers.each_mut().map(hear), ["ready"; 4]);
    drop(sandbox);
    assert!(!root.parent().unwrap().exists());
    assert_eq!((listed("ps", &root).as_str(), processes_with(root.to_str().unwrap())), ("", 0));
}

fn a_user_who_is_not_root_can_run(set_up: SetUp) {
    if !geteuid().is_root() {
        let project = Project::new();
        let code =
            format!("say(os.getuid() != 0, attempt(open, {:?}), attempt(open, 'new', 'w'))", project.join(".env"));
        assert_eq!(ask(&set_up.open(project.policy()), &code), "True refused done");
        return a_finished_run_leaves_nothing(set_up);
    }
    // That user cannot enter root's home, where this binary and the usual interpreter may live.
    let folder = Project::with(&[]);
    fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
    output_of(Command::new("cp").arg(std::env::current_exe().unwrap()).arg(folder.join("tests")));
    let host = engine_host();
    let group = fs::metadata(host.trim_start_matches("unix://")).unwrap().gid();
    let mut child = again(Command::new(folder.join("tests")));
    child.uid(65534).gid(group).current_dir("/").env("HOME", folder.path()).env_remove("TMPDIR");
    passes(child.env("DOCKER_HOST", host).env("ECG_TEST_PYTHON", "/usr/bin/python3"));
}

#[test]
fn clean_removes_a_dead_run_and_spares_a_live_one() {
    if is_child() {
        return run_until_killed(SetUp::Docker);
    }
    let live = SetUp::Docker.open(Project::new().policy());
    let mut worker = start(&live, "receive(); say(open(sys.argv[1] + '/app.txt').read())");
    let (mut run, root) = start_run(&mut again(this_binary()));
    // As when a whole job is killed: the janitors die too.
    for task in fs::read_dir(format!("/proc/{}/task", run.id())).unwrap().flatten() {
        for janitor in fs::read_to_string(task.path().join("children")).unwrap().split_whitespace() {
            kill_process(Pid::from_raw(janitor.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        }
    }
    run.kill().and_then(|()| run.wait()).unwrap();
    clean();
    assert_eq!(listed("ps", &root), "");
    eventually("its folder is gone", || !root.exists());
    worker.send(b"").unwrap();
    assert_eq!(hear(&mut worker), "source");
}

#[test]
fn auto_prefers_docker() {
    assert_eq!(Sandbox::open(Choice::Auto, Project::new().policy()).unwrap().enforcer(), Enforcer::Docker);
}

#[test]
fn with_no_engine_auto_falls_back_and_docker_says_what_to_install() {
    if !is_child() {
        let nothing = Project::with(&[]);
        passes(again(this_binary()).env("DOCKER_HOST", format!("unix://{}", nothing.join("none.sock").display())));
        return;
    }
    let policy = Project::new().policy();
    let chosen = || Sandbox::open(Choice::Auto, policy.clone()).unwrap().describe();
    assert_eq!(chosen(), "local (namespaces, Landlock, seccomp)");
    assert_eq!(testing::without_namespaces(chosen), "local (Landlock, seccomp)");

    let error = Sandbox::open(Choice::Docker, policy.clone()).unwrap_err();
    assert!(error.to_string().contains("none.sock): cannot reach a container engine"), "{error}");
    assert!(error.hint().unwrap().starts_with("install and start Docker"));

    let checks = testing::without_namespaces(|| diagnose(&policy));
    assert_eq!(checks.iter().map(|check| check.passed()).collect::<Vec<_>>(), [false, false, true]);
    assert!(checks[1].problem.as_ref().unwrap().starts_with("cannot create namespaces"));
}

#[test]
fn a_kernel_without_landlock_is_refused() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let (rules, missing) =
        ([(libc::SYS_landlock_create_ruleset, Vec::new())], SeccompAction::Errno(libc::ENOSYS as u32));
    let arch = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new(rules.into(), SeccompAction::Allow, missing, arch).unwrap();
    let error = testing::without_namespaces(|| {
        seccompiler::apply_filter(&BpfProgram::try_from(filter).unwrap()).unwrap();
        Sandbox::open(Choice::Local, Project::new().policy()).unwrap_err()
    });
    assert!(error.to_string().contains("cannot keep the host's files and programs out of reach"), "{error}");
    assert!(error.hint().unwrap().contains("Linux 5.13"));
}

#[test]
fn a_readable_folder_cannot_expose_the_project() {
    let project = Project::new();
    let policy = Policy { readable: vec![project.path().into()], ..project.policy() };
    assert!(matches!(Sandbox::open(Choice::Local, policy), Err(SandboxError::ExposesProject(_))));
}
