//! The one place that knows how ecg, pytest and Docker are started.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SetUp {
    Docker,
    Namespaces,
    /// Local, on a machine that forbids user namespaces.
    Landlock,
}

/// Makes three tests of each function that takes a set-up.
macro_rules! under_every_set_up {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use $crate::harness::SetUp;
            #[test]
            fn docker() { super::$test(SetUp::Docker) }
            #[test]
            fn namespaces() { super::$test(SetUp::Namespaces) }
            #[test]
            fn landlock() { ecg_sandbox::testing::without_namespaces(|| super::$test(SetUp::Landlock)) }
        }
    )*};
}

/// A project in a folder of its own, with a temp folder of its own for ecg.
pub struct Project {
    home: TempDir,
    pub set_up: SetUp,
    pub environment: PathBuf,
    pub variables: Vec<(String, String)>,
}

pub struct Output {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl SetUp {
    pub fn name(self) -> &'static str {
        match self {
            Self::Docker => "docker (",
            Self::Namespaces => "local (namespaces, Landlock, seccomp)",
            Self::Landlock => "local (Landlock, seccomp)",
        }
    }
}

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let environment = std::env::var_os("ECG_TEST_ENV").expect("ECG_TEST_ENV names a venv: run scripts/test").into();
        let home = TempDir::new().unwrap();
        let project = Self { home, set_up: SetUp::Namespaces, environment, variables: Vec::new() };
        [project.root(), project.beside("temp")].iter().for_each(|folder| fs::create_dir(folder).unwrap());
        files.iter().for_each(|(path, text)| project.write(path, text));
        project
    }

    /// A copy of examples/shop, without what running ecg on it leaves there.
    pub fn example() -> Self {
        Self::copy_of("examples/shop")
    }

    pub fn copy_of(folder: &str) -> Self {
        let project = Self::with(&[]);
        for (path, bytes) in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)) {
            if !path.starts_with(['.']) && !path.starts_with("tests/") && !path.contains("__pycache__") {
                project.write(&path, &String::from_utf8(bytes).unwrap());
            }
        }
        project
    }

    /// In the environment that holds Django, SQLAlchemy, FastAPI and pandas.
    pub fn with_frameworks(self) -> Self {
        Self { environment: self.environment.join("applications"), ..self }
    }

    /// With the `node_modules` that holds Jest, Vitest and TypeScript.
    pub fn with_node(self) -> Self {
        Self { environment: self.environment.join("node"), ..self }
    }

    pub fn under(self, set_up: SetUp) -> Self {
        Self { set_up, ..self }
    }

    pub fn root(&self) -> PathBuf {
        self.beside("project")
    }

    /// A path on the host, outside the project.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn edit(&self, path: &str, before: &str, after: &str) {
        let text = self.read(path);
        assert!(text.contains(before), "{path} does not hold `{before}`");
        self.write(path, &text.replace(before, after));
    }

    pub fn files(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        files_in(&self.root().join(folder))
    }

    /// ecg in the project's folder, with these arguments and no others.
    pub fn bare(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ecg"));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.root()).stdin(Stdio::null());
        command.env("TMPDIR", self.beside("temp")).env_remove("CLICOLOR_FORCE").envs(self.variables.clone());
        // The real cache is the developer's, and other tests are using it.
        if arguments.starts_with("clean") {
            command.env("XDG_CACHE_HOME", self.beside("cache"));
        }
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.bare(arguments);
        command.args(["--sandbox", if self.set_up == SetUp::Docker { "docker" } else { "local" }]);
        if self.environment.exists() {
            command.arg("--env").arg(&self.environment);
        }
        command
    }

    /// The environment's path is shown as `ENV`.
    pub fn ecg(&self, arguments: &str) -> Output {
        let mut output = Output::of(&mut self.command(arguments));
        for text in [&mut output.stdout, &mut output.stderr] {
            *text = text.replace(&format!("--env {}", self.environment.display()), "--env ENV");
        }
        output
    }

    /// The entries of `list --all`.
    pub fn evidence(&self) -> Vec<Value> {
        self.ecg("list --all --json").exits(0).json().as_array().unwrap().clone()
    }

    /// `oracle target` for each bug with this verdict, sorted.
    pub fn bugs(&self, verdict: &str) -> Vec<String> {
        let bugs = self.evidence().into_iter().filter(|entry| entry["kind"] == "bug" && entry["verdict"] == verdict);
        let mut bugs: Vec<_> = bugs.map(|bug| format!("{} {}", text(&bug["oracle"]), text(&bug["target"]))).collect();
        bugs.sort();
        bugs
    }

    pub fn entry(&self, kind: &str, target: &str) -> Value {
        let evidence = self.evidence();
        let entry = evidence.iter().find(|entry| entry["kind"] == kind && entry["target"] == target);
        entry.unwrap_or_else(|| panic!("no {kind} for {target} in {evidence:#?}")).clone()
    }

    pub fn id(&self, kind: &str, target: &str) -> String {
        text(&self.entry(kind, target)["id"]).to_owned()
    }

    /// A program of the environment's, outside any sandbox.
    pub fn plain(&self, program: &str, arguments: &str) -> Output {
        let mut command = Command::new(self.environment.join("bin").join(program));
        command.args(shlex::split(arguments).unwrap()).current_dir(self.root()).stdin(Stdio::null());
        // Cached bytecode would hide an edit of the same size within the same second.
        Output::of(command.env("PYTHONDONTWRITEBYTECODE", "1").envs(self.variables.clone()))
    }

    pub fn pytest(&self, arguments: &str) -> Output {
        self.plain("pytest", &format!("-q --strict-markers -W error -p no:cacheprovider {arguments}"))
    }

    pub fn git(&self, arguments: &str) -> Output {
        Output::of(Command::new("git").args(arguments.split(' ')).current_dir(self.root())).exits(0)
    }

    /// The containers of this project's runs, stopped ones too.
    pub fn containers(&self) -> usize {
        let arguments = ["ps", "--all", "--filter", "label=ecg.run", "--format", r#"{{.Label "ecg.folder"}}"#];
        let listed = Output::of(Command::new("docker").args(arguments)).exits(0);
        listed.stdout.lines().filter(|folder| Path::new(folder).starts_with(self.home.path())).count()
    }

    /// What runs of ecg have in the temp folder.
    pub fn leftovers(&self) -> Vec<String> {
        files_in(&self.beside("temp")).into_keys().collect()
    }
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}")).into()
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}{}", self.stdout, self.stderr);
        self
    }

    /// On stdout or stderr, however the lines were wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.split_whitespace().collect::<Vec<_>>().join(" ").contains(words), "no `{words}` in:\n{all}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}{}", self.stdout, self.stderr))
    }

    /// One of the `targets` of a run's JSON.
    #[track_caller]
    pub fn target(&self, name: &str) -> Value {
        let found = self.json()["targets"].as_array().unwrap().iter().find(|entry| entry["target"] == name).cloned();
        found.unwrap_or_else(|| panic!("no target {name} in:\n{}", self.stdout))
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

/// Every file under a folder, by its path from there.
pub fn files_in(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(files_in(&entry.path()).into_iter().map(|(path, bytes)| (format!("{name}/{path}"), bytes)));
        } else {
            files.insert(name, fs::read(entry.path()).unwrap_or_default());
        }
    }
    files
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let patience = Instant::now() + Duration::from_secs(90);
    while !holds() {
        assert!(Instant::now() < patience, "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}
