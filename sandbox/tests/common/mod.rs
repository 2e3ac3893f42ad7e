//! A small project with a secret, and a way to run careless code against it.
#![allow(dead_code, reason = "each test file uses a part")]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use ecg_sandbox::{Choice, Command, Policy, Sandbox, Snapshot, Worker, testing};

pub const PATIENCE: Duration = Duration::from_secs(60);
pub const MIB: u64 = 1 << 20;

const PRELUDE: &str = r#"
import errno, os, socket, struct, subprocess, sys, time
def send(data):
    sys.stdout.buffer.write(struct.pack("<I", len(data)) + data)
    sys.stdout.buffer.flush()
def receive():
    return sys.stdin.buffer.read(struct.unpack("<I", sys.stdin.buffer.read(4))[0])
def say(*words):
    send(" ".join(map(str, words)).encode())
def attempt(action, *args):
    try:
        action(*args)
    except OSError:
        return "refused"
    return "done"
"#;

/// Leaves a grandchild behind in a session of its own.
pub const DAEMON: &str = r#"
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        while True: time.sleep(0.01)
    os._exit(0)
os.wait()
"#;

/// The interpreter and its home.
static PYTHON: LazyLock<(PathBuf, PathBuf)> = LazyLock::new(|| {
    let code = "import os, sys; print(os.path.realpath(sys.executable)); print(sys.base_prefix)";
    let python = std::env::var_os("ECG_TEST_PYTHON").unwrap_or("python3".into());
    let output = std::process::Command::new(python).args(["-c", code]).output().expect("python3 is installed");
    let text = String::from_utf8(output.stdout).unwrap();
    let (program, home) = text.trim().split_once('\n').unwrap();
    (program.into(), home.into())
});

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SetUp {
    Docker,
    Namespaces,
    Landlock,
}

impl SetUp {
    pub fn open(self, policy: Policy) -> Sandbox {
        let (choice, name) = match self {
            Self::Docker => (Choice::Docker, "docker ("),
            Self::Namespaces => (Choice::Local, "local (namespaces, Landlock, seccomp)"),
            Self::Landlock => (Choice::Local, "local (Landlock, seccomp)"),
        };
        let sandbox = Sandbox::open(choice, policy).unwrap_or_else(|error| panic!("{error}"));
        assert!(sandbox.describe().starts_with(name), "got {}", sandbox.describe());
        sandbox
    }

    pub fn run(self, test: fn(SetUp)) {
        if self == Self::Landlock { testing::without_namespaces(|| test(self)) } else { test(self) }
    }
}

/// Makes three tests of each function that takes a set-up.
#[macro_export]
macro_rules! under_every_set_up {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::common::SetUp;
            #[test]
            fn docker() { SetUp::Docker.run(super::$test) }
            #[test]
            fn namespaces() { SetUp::Namespaces.run(super::$test) }
            #[test]
            fn landlock() { SetUp::Landlock.run(super::$test) }
        }
    )*};
}

pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new() -> Self {
        Self::with(&[("app.txt", "source"), (".env", "TOKEN=secret"), (".git/config", "secret")])
    }

    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.join(path).parent().unwrap()).unwrap();
        fs::write(self.join(path), text).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, path: &str) -> PathBuf {
        self.path().join(path)
    }

    pub fn policy(&self) -> Policy {
        let snapshot = Arc::new(Snapshot::take(self.path(), &[]).unwrap());
        Policy { readable: vec![PYTHON.1.clone()], programs: vec![PYTHON.0.clone()], ..Policy::new(snapshot) }
    }
}

/// Its first argument is the snapshot's root.
pub fn python(sandbox: &Sandbox, code: &str) -> Command {
    let root = sandbox.policy().snapshot.root().display().to_string();
    let args = vec!["-B".into(), "-c".into(), format!("{PRELUDE}\n{code}"), root];
    Command { program: sandbox.policy().programs[0].clone(), args, ..Command::default() }
}

pub fn start(sandbox: &Sandbox, code: &str) -> Worker {
    sandbox.spawn(&python(sandbox, code)).unwrap_or_else(|error| panic!("{error}"))
}

pub fn hear(worker: &mut Worker) -> String {
    String::from_utf8(worker.receive(PATIENCE).unwrap_or_else(|error| panic!("{error}"))).unwrap()
}

/// The first thing that the code says.
pub fn ask(sandbox: &Sandbox, code: &str) -> String {
    hear(&mut start(sandbox, code))
}

/// How many of the host's processes have this text in their command line.
pub fn processes_with(text: &str) -> usize {
    let command_lines =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|p| fs::read(p.path().join("cmdline")).ok());
    command_lines.filter(|line| String::from_utf8_lossy(line).contains(text)).count()
}

pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let until = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < until, "it never became true that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

const CHILD: &str = "ECG_TEST_CHILD";

/// Whether this process was started by `again`.
pub fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Adds what makes this test binary run only the current test, as a child.
pub fn again(mut command: std::process::Command) -> std::process::Command {
    command.args(["--exact", "--nocapture", std::thread::current().name().unwrap()]).env(CHILD, "1");
    command
}

pub fn this_binary() -> std::process::Command {
    std::process::Command::new(std::env::current_exe().unwrap())
}

/// Runs a child made by `again`, and returns what it printed.
pub fn passes(command: &mut std::process::Command) -> String {
    let text = output_of(command);
    assert!(text.contains("1 passed"), "{text}");
    text
}

pub fn output_of(command: &mut std::process::Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

pub fn docker(args: &[&str]) -> String {
    output_of(std::process::Command::new("docker").args(args))
}

/// What `docker ps` or `docker images` lists for the run that owns this snapshot.
pub fn listed(what: &str, snapshot: &Path) -> String {
    docker(&[what, "-aq", "--filter", &format!("label=ecg.folder={}", snapshot.parent().unwrap().display())])
}

pub fn engine_host() -> String {
    bollard::context::resolve_host("unix:///var/run/docker.sock").unwrap()
}
