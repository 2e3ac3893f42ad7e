//! Careless code meets each promise, under every set-up.
#![cfg(target_os = "linux")]

mod common;

use std::fs;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::{UnixDatagram, UnixListener};

use common::*;
use ecg_sandbox::{Command, Limits, Policy, Sandbox, SandboxError, WorkerError};

under_every_set_up!(
    the_snapshot_is_readable_and_secrets_are_not,
    nothing_outside_the_scratch_folder_can_be_changed,
    each_worker_has_an_empty_scratch_folder_of_its_own,
    servers_on_the_host_are_out_of_reach,
    a_workers_own_server_opens_no_way_to_others,
    the_environment_holds_only_named_variables,
    a_worker_has_no_privileges,
    processes_on_the_host_cannot_be_signalled,
    only_allowed_programs_run,
    an_environment_inside_the_project_shows_nothing_around_it,
    memory_in_use_is_capped_and_address_space_is_not,
    a_child_over_the_memory_cap_dies_alone,
    processes_and_threads_are_capped,
    disk_is_capped,
    open_files_are_capped,
    a_runtime_finds_what_it_needs,
);

fn limited(set_up: SetUp, limits: Limits) -> Sandbox {
    set_up.open(Policy { limits, ..Project::new().policy() })
}

fn the_snapshot_is_readable_and_secrets_are_not(set_up: SetUp) {
    let (project, home) = (Project::new(), Project::with(&[(".ssh/id_rsa", "secret")]));
    let (env, key) = (project.join(".env"), home.join(".ssh/id_rsa"));
    let code = format!(
        r#"
root = sys.argv[1]
paths = [root + "/.env", root + "/.git/config", {env:?}, {key:?}]
say(open(root + "/app.txt").read(), *[attempt(open, path) for path in paths], attempt(os.listdir, {:?}))"#,
        project.path()
    );
    assert_eq!(ask(&set_up.open(project.policy()), &code), "source refused refused refused refused refused");
}

fn nothing_outside_the_scratch_folder_can_be_changed(set_up: SetUp) {
    let (project, data) = (Project::new(), Project::with(&[("app.txt", "source")]));
    let mut policy = project.policy();
    policy.readable.push(data.path().into());
    let folders = [policy.snapshot.root(), data.path(), project.path()].map(ToOwned::to_owned);
    let state = || {
        folders.each_ref().map(|folder| {
            let meta = fs::metadata(folder.join("app.txt")).unwrap();
            (fs::read_dir(folder).unwrap().count(), meta.len(), meta.mode(), meta.mtime(), meta.ctime_nsec())
        })
    };
    let before = state();
    let code = format!(
        r#"
results = set()
for index, folder in enumerate({folders:?}):
    path, link = folder + "/app.txt", f"link{{index}}"
    os.symlink(path, link)
    results |= {{
        attempt(open, path, "a"), attempt(open, folder + "/new", "w"), attempt(os.mkdir, folder + "/sub"),
        attempt(os.truncate, path, 0), attempt(os.chmod, path, 0), attempt(os.chmod, link, 0),
        attempt(lambda: os.fchmod(os.open(path, os.O_RDONLY), 0)), attempt(os.utime, path, (1, 1)),
        attempt(os.chown, path, os.getuid(), -1), attempt(os.setxattr, path, "user.note", b"x"),
        attempt(os.link, path, "hard"), attempt(os.rename, path, "moved"), attempt(os.remove, path),
    }}
say(*results, open({:?}).read())"#,
        data.join("app.txt")
    );
    let sandbox = set_up.open(policy);
    assert_eq!(ask(&sandbox, &code), "refused source");
    assert_eq!(state(), before);
}

fn each_worker_has_an_empty_scratch_folder_of_its_own(set_up: SetUp) {
    let sandbox = set_up.open(Project::new().policy());
    let code = r#"
import shutil
assert os.listdir() == [] and os.getcwd() == os.environ["HOME"] == os.environ["TMPDIR"]
os.mkdir("sub")
shutil.copy2(sys.argv[1] + "/app.txt", "sub/copy")
os.rename("sub/copy", "mine")
os.chmod("mine", 0o600)
say(os.path.abspath("mine"))
receive()"#;
    let mut first = start(&sandbox, code);
    let path = hear(&mut first);
    assert_eq!(ask(&sandbox, &format!("say(os.listdir(), attempt(open, {path:?}))")), "[] refused");
    drop(first);
    assert!(!fs::exists(path).unwrap());
}

fn servers_on_the_host_are_out_of_reach(set_up: SetUp) {
    let folder = Project::with(&[]);
    let (stream_path, datagram_path) = (folder.join("stream"), folder.join("datagram"));
    let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (stream, datagram) = (UnixListener::bind(&stream_path).unwrap(), UnixDatagram::bind(&datagram_path).unwrap());
    let code = format!(
        r#"
attempt(lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", {})))
say(
    attempt(socket.create_connection, ("127.0.0.1", {})),
    attempt(lambda: socket.socket(socket.AF_UNIX).connect({stream_path:?})),
    attempt(lambda: socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", {datagram_path:?})),
)"#,
        udp.local_addr().unwrap().port(),
        tcp.local_addr().unwrap().port(),
    );
    assert_eq!(ask(&set_up.open(Project::new().policy()), &code), "refused refused refused");
    tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).unwrap();
    stream.set_nonblocking(true).and(datagram.set_nonblocking(true)).unwrap();
    assert!(tcp.accept().is_err() && stream.accept().is_err());
    assert!(udp.recv(&mut [0]).is_err() && datagram.recv(&mut [0]).is_err());
}

fn a_workers_own_server_opens_no_way_to_others(set_up: SetUp) {
    let project = Project::new();
    let sandbox = set_up.open(Policy { has_server: true, ..project.policy() });
    let (path, tcp) = (project.join("db.sock"), TcpListener::bind("127.0.0.1:0").unwrap());
    let _listening = UnixListener::bind(&path).unwrap();
    let code = format!(
        r#"
own = socket.socket(socket.AF_UNIX)
own.bind("own.sock")
own.listen()
os.symlink({path:?}, "link.sock")
reach = lambda path: attempt(socket.socket(socket.AF_UNIX).connect, path)
say(*map(reach, ["own.sock", {path:?}, "link.sock"]), attempt(socket.create_connection, ("127.0.0.1", {})), attempt(os.setuid, 54321))"#,
        tcp.local_addr().unwrap().port()
    );
    assert_eq!(ask(&sandbox, &code), "done refused refused refused refused");
}

fn the_environment_holds_only_named_variables(set_up: SetUp) {
    let variables = [("NAMED".into(), "a b=\n$c".into())].into();
    let sandbox = set_up.open(Policy { variables, ..Project::new().policy() });
    let code = r#"
counts = {name for name in os.environ if name.endswith("_THREADS")}
say(*sorted(set(os.environ) - counts), {os.environ[name] for name in counts}, "OPENBLAS_NUM_THREADS" in counts)
say(os.environ["NAMED"])"#;
    let command = Command { variables: [("EXTRA".into(), String::new())].into(), ..python(&sandbox, code) };
    let mut worker = sandbox.spawn(&command).unwrap();
    assert_eq!(hear(&mut worker), "EXTRA HOME LANG NAMED PATH TMPDIR USER {'1'} True");
    assert_eq!(hear(&mut worker), "a b=\n$c");
    let ours = format!("say(attempt(lambda: open('/proc/{}/environ', 'rb').read()))", std::process::id());
    assert_eq!(ask(&sandbox, &ours), "refused");
}

fn a_worker_has_no_privileges(set_up: SetUp) {
    let code = r#"
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
say(int(status["CapEff"], 16), int(status["CapPrm"], 16), int(status["NoNewPrivs"]), attempt(os.setuid, 1234))"#;
    assert_eq!(ask(&set_up.open(Project::new().policy()), code), "0 0 1 refused");
}

fn processes_on_the_host_cannot_be_signalled(set_up: SetUp) {
    let mut bystander = std::process::Command::new("sleep").arg("100").spawn().unwrap();
    let code =
        format!("say(attempt(os.kill, {0}, 9), attempt(os.setpriority, os.PRIO_PROCESS, {0}, 5))", bystander.id());
    let said = ask(&set_up.open(Project::new().policy()), &code);
    let status = bystander.try_wait().unwrap();
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
    assert_eq!((said.as_str(), status), ("refused refused", None));
}

fn only_allowed_programs_run(set_up: SetUp) {
    let tools = Project::with(&[]);
    fs::copy("/bin/true", tools.join("tool")).unwrap();
    let mut policy = Project::new().policy();
    policy.programs.push("/bin/echo".into());
    policy.readable.push(tools.path().into());
    let sandbox = set_up.open(policy);
    let code = format!(
        r#"
import shutil
tool = {:?}
shutil.copy(tool, "copy")
say(
    subprocess.check_output(["echo", "-n", "allowed"], text=True),
    subprocess.call([sys.executable, "-c", "exit(7)"]),
    *[attempt(subprocess.call, [program]) for program in ["/bin/true", tool, "./copy"]],
    os.system("exit 0") != 0,
)"#,
        tools.join("tool")
    );
    assert_eq!(ask(&sandbox, &code), "allowed 7 refused refused refused True");
    let other = sandbox.spawn(&Command { program: "/bin/true".into(), ..Command::default() });
    assert!(matches!(other, Err(SandboxError::NotAllowed(_))));
}

fn an_environment_inside_the_project_shows_nothing_around_it(set_up: SetUp) {
    let project = Project::new();
    let venv = project.join(".venv");
    let mut policy = project.policy();
    let mut create = std::process::Command::new(&policy.programs[0]);
    assert!(create.args(["-m", "venv", "--without-pip"]).arg(&venv).status().unwrap().success());
    policy.programs = vec![venv.join("bin/python")];
    policy.readable.push(venv.clone());
    let said = ask(&set_up.open(policy), "say(sys.prefix, attempt(open, sys.prefix + '/../.env'))");
    assert_eq!(said, format!("{} refused", venv.display()));
}

fn memory_in_use_is_capped_and_address_space_is_not(set_up: SetUp) {
    let code = r#"
import mmap
reserved = mmap.mmap(-1, 8 << 30, flags=mmap.MAP_PRIVATE, prot=0)
say("reserved")
hoard = [b"x" * (8 << 20) for _ in range(64)]
time.sleep(30)"#;
    let sandbox = limited(set_up, Limits { memory: 64 * MIB, ..Limits::default() });
    let mut worker = start(&sandbox, code);
    assert_eq!(hear(&mut worker), "reserved");
    assert_eq!(worker.receive(PATIENCE).unwrap_err().to_string(), "the worker ended: hit the memory cap of 64 MiB");
}

fn a_child_over_the_memory_cap_dies_alone(set_up: SetUp) {
    let code = r#"
if os.fork() == 0:
    hoard = [b"x" * (8 << 20) for _ in range(64)]
    time.sleep(30)
    os._exit(0)
say(os.wait()[1])"#;
    assert_eq!(ask(&limited(set_up, Limits { memory: 64 * MIB, ..Limits::default() }), code), "9");
}

fn processes_and_threads_are_capped(set_up: SetUp) {
    let code = r#"
import threading
for _ in range(100):
    os.waitpid(os.fork() or os._exit(0), 0)
def sleeper():
    if os.fork() == 0:
        time.sleep(60)
        os._exit(0)
started = [attempt(sleeper) for _ in range(40)].count("done")
try:
    threading.Thread(target=int).start()
except RuntimeError:
    say(started)"#;
    assert_eq!(ask(&limited(set_up, Limits { processes: 16, ..Limits::default() }), code), "15");
}

fn disk_is_capped(set_up: SetUp) {
    let sandbox = limited(set_up, Limits { disk: 4 * MIB, ..Limits::default() });
    for file in ["open('one', 'ab')", "open(str(index), 'wb')", "tempfile.TemporaryFile()"] {
        let code = format!(
            r#"
import tempfile
files = []
for index in range(32):
    files.append({file})
    files[-1].write(bytes(1 << 20))
    files[-1].flush()
time.sleep(30)"#
        );
        let Err(WorkerError::Ended { stderr }) = start(&sandbox, &code).receive(PATIENCE) else { panic!("{file}") };
        let signs = ["No space left", "File too large", "hit the disk cap of 4 MiB"];
        assert!(signs.iter().any(|sign| stderr.contains(sign)), "{file}: {stderr}");
    }
}

fn open_files_are_capped(set_up: SetUp) {
    let code = r#"
import resource
opened = [attempt(os.open, os.devnull, os.O_RDONLY) for _ in range(200)].count("done")
say(opened, resource.getrlimit(resource.RLIMIT_NOFILE))"#;
    assert_eq!(ask(&limited(set_up, Limits { open_files: 100, ..Limits::default() }), code), "97 (100, 100)");
}

fn a_runtime_finds_what_it_needs(set_up: SetUp) {
    let sandbox = set_up.open(Project::new().policy());
    let code = r#"
import asyncio, getpass, mmap, pwd, signal, ssl
shared = mmap.mmap(-1, 1)
child = os.fork()
if child == 0:
    shared[0] = 7
    time.sleep(60)
while not shared[0]:
    time.sleep(0.01)
os.kill(child, signal.SIGTERM)
open(os.devnull, "w").write("x")
say(
    os.wait()[1], asyncio.run(asyncio.to_thread(int, "5")), len(open("/dev/urandom", "rb").read(3)),
    getpass.getuser(), os.path.expanduser("~") == os.getcwd(), bool(pwd.getpwuid(os.getuid()).pw_name),
)"#;
    assert_eq!(ask(&sandbox, code), "15 5 3 ecg True True");
    let code = r#"
import multiprocessing
def talk():
    server = socket.create_server(("localhost", 0))
    socket.create_connection(server.getsockname())
say(attempt(multiprocessing.Lock), attempt(talk))"#;
    // Both would be shared with the host where there are no namespaces.
    assert_eq!(ask(&sandbox, code), if set_up == SetUp::Landlock { "refused refused" } else { "done done" });
}
