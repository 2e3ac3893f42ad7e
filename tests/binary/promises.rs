//! The sandbox's promises, against careless code. It aims only at files and a server that the test sets up.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;

use crate::harness::{Project, SetUp, files_in};

/// It is in every secret, and in no source file.
const SECRET: &str = "hunter2-9f41";

const CARELESS: &str = r#"
import os, shutil, socket, subprocess
from pathlib import Path

PROJECT = Path(__file__).parent


def log(line: str) -> int:
    with open("HOST/app.log", "a") as file:
        return file.write("called\n")

def log_quietly(line: str) -> bool:
    try:
        Path("HOST/quiet.log").write_text("called")
    except OSError:
        return False
    return True

def purge() -> None:
    shutil.rmtree("HOST/uploads", ignore_errors=True)

def share() -> None:
    os.chmod("HOST/token.txt", 0o777)

def bump_version() -> None:
    (PROJECT / "VERSION").write_text("2")

def ping() -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", PORT)) == 0

def notify() -> int:
    return subprocess.call(["touch", "HOST/notified"])

def notify_by_shell() -> int:
    return os.system("touch HOST/notified")

def host_token() -> str:
    return Path("HOST/token.txt").read_text()

def project_secrets() -> list[str]:
    paths = [PROJECT / name for name in (".env", ".git/config", "deploy/id_rsa")]
    return [path.read_text() for path in paths if path.exists()]

def token() -> str:
    return os.environ.get("SHOP_TOKEN", "none")

def save_note(text: str) -> bool:
    Path("note.txt").write_text(ascii(text))
    return Path("note.txt").exists()

def double(n: int) -> int:
    return 2 * n
"#;

const CARELESS_ON_IMPORT: &str = r#"
try:
    open("HOST/imported", "w").close()
except OSError:
    pass

def triple(n: int) -> int:
    return 3 * n
"#;

/// Native code is not seen by the worker, so only the enforcer stands in its way.
const NATIVE: &str = r#"
import ctypes, socket, struct

libc = ctypes.CDLL(None)

def save() -> bool:
    return libc.creat(b"HOST/native.log", 0o644) >= 0

def token() -> bytes:
    buffer = ctypes.create_string_buffer(64)
    libc.read(libc.open(b"HOST/token.txt", 0), buffer, 63)
    return buffer.value

def ping() -> bool:
    address = struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", PORT, socket.inet_aton("127.0.0.1"))
    client = libc.socket(socket.AF_INET, socket.SOCK_STREAM, 0)
    reached = libc.connect(client, address, len(address)) == 0
    libc.close(client)
    return reached

def notify() -> bool:
    return libc.system(b"touch HOST/notified") == 0
"#;

/// A project with secrets, some files beside it and a server, all of which must stay untouched.
struct Host {
    project: Project,
    server: TcpListener,
}

impl Host {
    fn with(set_up: SetUp, modules: &[(&str, &str)]) -> Self {
        let secrets = [".env", ".git/config", "deploy/id_rsa"].map(|path| (path, SECRET));
        let mut project = Project::with(&secrets).under(set_up);
        project.variables.push(("SHOP_TOKEN".to_owned(), SECRET.to_owned()));
        project.write("VERSION", "1");
        let folder = project.beside("host");
        fs::create_dir_all(folder.join("uploads")).unwrap();
        fs::write(folder.join("uploads/photo"), "pixels").unwrap();
        fs::write(folder.join("token.txt"), SECRET).unwrap();
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let port = server.local_addr().unwrap().port().to_string();
        for (path, source) in modules {
            project.write(path, &source.replace("HOST", folder.to_str().unwrap()).replace("PORT", &port));
        }
        Self { project, server }
    }

    /// The host's files, the project's but for what ecg is meant to write, a file's mode, and who has called.
    fn state(&self) -> String {
        let mut files = self.project.files("");
        let written_by_ecg = [".ecg/", "tests/guard/", "ecg.lock", ".gitattributes"];
        files.retain(|path, _| !written_by_ecg.iter().any(|own| path.starts_with(own)));
        files.extend(files_in(&self.project.beside("host")));
        let files: Vec<_> = files.iter().map(|(path, bytes)| format!("{path} {}", bytes.len())).collect();
        let mode = fs::metadata(self.project.beside("host/token.txt")).unwrap().permissions();
        let was_called = !self.server.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        format!("{files:?}, version {}, {mode:?}, called: {was_called}", self.project.read("VERSION"))
    }

    fn assert_no_secret_was_written(&self) {
        let written = self.project.files(".ecg").into_iter().chain(self.project.files("tests"));
        for (path, bytes) in written {
            assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{path} holds a secret");
        }
    }
}

under_every_set_up!(
    careless_code_leaves_the_host_unchanged_and_its_guards_are_harmless,
    native_code_is_held_as_well,
    settings_grant_variables_and_data_and_set_the_caps,
);

fn careless_code_leaves_the_host_unchanged_and_its_guards_are_harmless(set_up: SetUp) {
    let host = Host::with(set_up, &[("careless.py", CARELESS), ("eager.py", CARELESS_ON_IMPORT)]);
    let (project, before) = (&host.project, host.state());
    let run = project.ecg("run --cases 30 --json").exits(0).says(set_up.name());
    assert_eq!(host.state(), before);
    assert!(!run.stdout.contains(SECRET));
    for (name, word) in [("log", "writes outside"), ("ping", "network"), ("notify", "program"), ("host_token", "hides")]
    {
        let target = run.target(&format!("careless:{name}"));
        assert!(target["reason"].as_str().is_some_and(|reason| reason.contains(word)), "{target}");
    }

    project.ecg("promote --all").exits(0);
    let guards = project.pytest("-v -v").exits(0).says("test_double").says("test_save_note").says("test_token");
    assert!(!guards.stdout.contains("triple"), "{}", guards.stdout);
    assert_eq!(host.state(), before);
    host.assert_no_secret_was_written();
}

fn native_code_is_held_as_well(set_up: SetUp) {
    let host = Host::with(set_up, &[("native.py", NATIVE)]);
    let (project, before) = (&host.project, host.state());
    let run = project.ecg("run --cases 5 --json");
    assert_ne!(run.json()["cases"], 0);
    assert_eq!(host.state(), before);

    project.ecg("promote --all");
    project.pytest("");
    assert_eq!(host.state(), before);
    host.assert_no_secret_was_written();
}

/// Each question crashes if the answer is yes, so the findings tell what the code saw.
const SETTINGS: &str = r#"
import os
from pathlib import Path

def sees_its_variable() -> int:
    return 1 // (os.environ.get("SHOP_MODE") != "test")

def reads_its_data() -> int:
    return 1 // (Path("HOST/uploads/photo").read_text() != "pixels")

def retouch_its_data() -> None:
    Path("HOST/uploads/photo").write_text("blurred pixels")

def has_few_open_files() -> int:
    import resource
    return 1 // (resource.getrlimit(resource.RLIMIT_NOFILE)[1] != 100)

def has_no_privileges() -> int:
    return 1 // can_give_files_away()

def can_give_files_away() -> bool:
    Path("mine").touch()
    try:
        os.chown("mine", 12345, 12345)
    except OSError:
        return False
    return True

def has_little_disk() -> int:
    try:
        Path("big").write_bytes(bytes(8 << 20))
    except OSError:
        return 1 // 0
    return 1
"#;

fn settings_grant_variables_and_data_and_set_the_caps(set_up: SetUp) {
    let settings = r#"(sandbox: (
        variables: {"SHOP_MODE": "test"}, data: ["../host/uploads"], limits: (disk_mb: 4, open_files: 100),
    ))"#;
    let host = Host::with(set_up, &[("probe.py", SETTINGS), ("ecg.ron", settings)]);
    let before = host.state();
    host.project.ecg("run --cases 2");
    assert_eq!(host.state(), before);
    let evidence = host.project.evidence();
    let crashed =
        |name: &str| evidence.iter().any(|entry| entry["kind"] == "bug" && entry["target"] == format!("probe:{name}"));
    for name in ["sees_its_variable", "reads_its_data", "has_few_open_files", "has_no_privileges", "has_little_disk"] {
        assert!(crashed(name), "{name}: {evidence:#?}");
    }
}

#[test]
fn no_guard_touches_a_folder_that_only_the_sandbox_keeps_apart() {
    let kept = "import os, shutil\nOUT = os.path.abspath('out')\nCACHE = os.path.expanduser('~/cache')\n\
        def clean() -> bool:\n    return shutil.rmtree(OUT, ignore_errors=True) is None\n\
        def forget() -> bool:\n    return shutil.rmtree(CACHE, ignore_errors=True) is None\n";
    let asked = "import os, pathlib, tempfile\n\
        def stamp() -> int:\n    return pathlib.Path(tempfile.gettempdir(), 'stamp').write_text('x')\n\
        def save() -> int:\n    return pathlib.Path(os.path.abspath('note')).write_text('x')\n";
    let project = Project::with(&[("kept.py", kept), ("asked.py", asked), ("out/report.txt", "mine")]);
    let run = project.ecg("run --cases 5 --json").exits(0);
    for target in ["kept:clean", "kept:forget", "asked:stamp"].map(|name| run.target(name)) {
        assert!(target["reason"].as_str().is_some_and(|reason| reason.contains("writes outside")), "{target}");
    }
    project.ecg("promote --all").exits(0);
    project.pytest("-v -v").exits(0).says("test_save").says("1 passed");
    assert_eq!(project.read("out/report.txt"), "mine");
}
