//! What `ecg diff` compares with: revisions, environments and upgrades, and the API delta between the two.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Output, Project, SetUp, files_in, text};

const DOUBLE: &str = "def scale(n: int) -> int:\n    return n * 2\n";
const TRIPLE: &str = "def scale(n: int) -> int:\n    return n * 3\n";
const DIFF: &str = "diff --base HEAD --cases 60";
const GIT: &str =
    "-c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false -c protocol.file.allow=always";

fn git(project: &Project, folder: &str, arguments: &str) -> Output {
    project.git(&format!("-C {folder} {GIT} {arguments}"))
}

fn commit(project: &Project, folder: &str) {
    ["init -q", "add -A", "commit -qm step"].iter().for_each(|step| _ = git(project, folder, step));
}

fn committed(files: &[(&str, &str)]) -> Project {
    let project = Project::with(files);
    commit(&project, ".");
    project
}

fn changed(project: &Project) -> Vec<String> {
    let changes = project.evidence().into_iter().filter(|it| it["kind"] == "change" && it["verdict"] == "confirmed");
    let mut targets: Vec<_> = changes.map(|change| text(&change["target"]).to_owned()).collect();
    targets.sort();
    targets.dedup();
    targets
}

fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|entry| text(&entry[field]).to_owned()).collect()
}

/// Gives the project an empty environment of its own, and returns where its packages go.
fn own_environment(project: &mut Project, name: &str) -> PathBuf {
    let folder = project.beside(name);
    project.plain("python", &format!("-m venv --without-pip {}", folder.display())).exits(0);
    project.environment = folder.clone();
    fs::read_dir(folder.join("lib")).unwrap().next().unwrap().unwrap().path().join("site-packages")
}

#[test]
fn a_base_that_is_not_there_says_what_to_do() {
    let project = Project::with(&[("calc.py", DOUBLE)]);
    project.ecg(DIFF).exits(2).says("is not in a git repository").says("run it in a clone");
    commit(&project, ".");
    project.ecg("diff --base nowhere").exits(2).says("there is no revision `nowhere`").says("git fetch");
    project.ecg("diff --base-env nowhere").exits(2).says("is not a Python environment").says("give `--base-env`");
    project.ecg("diff").exits(2).says("--base");
    project.ecg("diff --base HEAD --upgrade a@1").exits(2).says("cannot be used with");
    project.write("later/calc.py", DOUBLE);
    project.ecg("-C later diff --base HEAD").exits(2).says("`HEAD` has no files in");
}

#[test]
fn a_shallow_clone_works_as_far_as_it_goes() {
    let project = committed(&[("calc.py", DOUBLE)]);
    project.write("calc.py", TRIPLE);
    commit(&project, ".");
    project.git(&format!("clone -q --depth 1 file://{} clone", project.root().display()));
    project.ecg("-C clone diff --base HEAD~1").exits(2).says("the clone is shallow").says("git fetch --unshallow");
    project.write("clone/calc.py", DOUBLE);
    project.ecg(&format!("-C clone {DIFF}")).exits(1).says("calc:scale");
}

#[test]
fn a_folder_of_a_repository_is_compared_and_git_is_left_alone() {
    let project = committed(&[("app/calc.py", DOUBLE), ("other.py", DOUBLE), (".gitattributes", "*.py filter=mark\n")]);
    let mark = project.beside("mark");
    Output::of(
        Command::new("git")
            .args(["config", "filter.mark.smudge"])
            .arg(format!("tee {}", mark.display()))
            .current_dir(project.root()),
    )
    .exits(0);
    project.write("app/calc.py", TRIPLE);
    let before = project.files(".git");
    project.ecg(&format!("-C app {DIFF}")).exits(1).says("calc:scale");
    assert!(project.files(".git") == before && !mark.exists());
    assert_eq!((project.read("app/calc.py").as_str(), project.leftovers()), (TRIPLE, Vec::new()));
}

#[test]
fn a_submodule_is_taken_at_the_commit_that_the_base_names() {
    let project = Project::with(&[
        ("calc.py", "from rates import RATE\n\ndef scale(n: int) -> int:\n    return n * RATE\n"),
        ("rates/__init__.py", "RATE = 2\n"),
    ]);
    commit(&project, "rates");
    commit(&project, ".");
    project.ecg(DIFF).exits(0);
    project.write("rates/__init__.py", "RATE = 3\n");
    commit(&project, "rates");
    project.ecg(DIFF).exits(1).says("calc:scale");
    fs::remove_dir_all(project.root().join("rates/.git")).unwrap();
    commit(&project, "rates");
    project.ecg(DIFF).exits(2).says("the submodule `rates` lacks the commit").says("git fetch origin");
}

#[test]
fn an_editable_install_leads_to_the_base_which_gets_generated_files() {
    let mut project = committed(&[
        (".gitignore", "_version.py\n"),
        ("code/calc/__init__.py", &format!("from ._version import NUMBER\n\n{DOUBLE}")),
        ("code/calc/_version.py", "NUMBER = 1\n"),
    ]);
    let site = own_environment(&mut project, "env");
    fs::write(site.join("calc.pth"), project.root().join("code").to_str().unwrap()).unwrap();
    project.edit("code/calc/__init__.py", "* 2", "* 3");
    project.ecg(DIFF).exits(1).says("today's copy of what git ignores: code/calc/_version.py").says("calc:scale");
}

#[test]
fn a_base_that_does_not_import_is_neither_a_change_nor_a_pass() {
    let project = committed(&[("calc.py", &format!("import absent_package\n{DOUBLE}"))]);
    project.write("calc.py", TRIPLE);
    let output = project.ecg(DIFF).says("absent_package");
    assert!(matches!(output.status, Some(2 | 3)), "{:?}\n{}{}", output.status, output.stdout, output.stderr);
    assert_eq!(changed(&project), [""; 0]);
}

#[test]
fn a_renamed_file_is_a_move_only_if_its_name_was_public() {
    let facade = ("calc/__init__.py", "from ._old import scale\n");
    let project =
        committed(&[facade, ("calc/_old.py", DOUBLE), ("calc/text.py", "def loud(s: str):\n    return s.upper()\n")]);
    project.git("mv calc/_old.py calc/_new.py");
    project.edit("calc/__init__.py", "_old", "_new");
    assert_eq!(project.ecg(&format!("{DIFF} --json")).exits(0).json()["interface"]["deltas"], json!([]));
    project.git("mv calc/text.py calc/words.py");
    project.ecg(DIFF).exits(1).says("calc.text:loud moved to calc.words:loud");
    assert_eq!(changed(&project), ["calc.text:loud"]);
    project.ecg("promote --all --kind change").exits(0);
    project.pytest("tests/guard").exits(0).says("1 xfailed");
}

#[test]
fn the_api_delta_shows_each_difference_by_a_call() {
    let old = "from string import digits\nLIMIT = 3\n\ndef gone(n: int):\n    return n\n\n\
               def pad(s: str, width: int = 2):\n    return s, width\n\ndef cut(s: str, size: int):\n    return s\n\n\
               class Box:\n    @property\n    def size(self):\n        return 1\n\n    def shut(self):\n        return 0\n";
    let new = "def pad(s: str, width: int = 4):\n    return s, width\n\ndef cut(s: str, length: int):\n    return s\n\n\
               class Box:\n    def __init__(self):\n        self.size = 1\n\ndef fresh(n: int):\n    return n\n";
    let project = committed(&[("api.py", old)]);
    project.write("api.py", &format!("{old}\ndef extra():\n    return 1\n"));
    project.ecg(DIFF).exits(0).says("api:extra was added");

    project.write("api.py", new);
    let deltas = project.ecg(&format!("{DIFF} --json")).exits(1).json()["interface"]["deltas"].clone();
    let expected = [
        ("Box.shut was removed", true, ".shut()"),
        ("LIMIT was removed", false, ""),
        ("cut renamed the parameter `size` to `length`", true, "size="),
        ("gone was removed", true, "gone("),
        ("pad changed the default of `width` from 2 to 4", false, "pad("),
        ("fresh was added", false, "fresh("),
    ];
    assert_eq!(each(&deltas, "summary"), expected.map(|it| it.0));
    for (delta, (_, breaks, call)) in deltas.as_array().unwrap().iter().zip(expected) {
        assert!(delta["breaks"] == breaks && delta["call"].as_str().unwrap_or_default().contains(call), "{delta}");
    }
    assert_eq!(changed(&project), ["api:Box.shut", "api:cut", "api:gone", "api:pad"]);

    project.ecg("promote --all --kind change").exits(0);
    project.pytest("tests/guard").exits(0).says("xfailed");
}

const UNITS_1: &str = "def scale(n: int, by: int = 2):\n    return n * by\n\ndef half(n: int):\n    return n // 2\n";
const UNITS_2: &str = "from factors import BY\n\ndef scale(n: int, by: int = BY):\n    return n * by\n";

pub fn unpack(site: &Path, name: &str, version: &str, requires: &str, files: &[(&str, &str)]) {
    let info = format!("{name}-{version}.dist-info");
    let about = [
        (format!("{info}/METADATA"), format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}")),
        (format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned()),
    ];
    let files: Vec<_> = files.iter().map(|(path, text)| (path.to_string(), text.to_string())).chain(about).collect();
    let record =
        files.iter().map(|(path, _)| format!("{path},,\n")).collect::<String>() + &format!("{info}/RECORD,,\n");
    for (path, text) in files.into_iter().chain([(format!("{info}/RECORD"), record)]) {
        fs::create_dir_all(site.join(&path).parent().unwrap()).unwrap();
        fs::write(site.join(path), text).unwrap();
    }
}

/// Packs a folder's content as a wheel or a source archive, by the name's ending.
pub fn publish(project: &Project, folder: &Path, name: &str) {
    let mut command = Command::new(project.environment.join("bin/python"));
    command.args(["-I", "-S", "-m", if name.ends_with(".whl") { "zipfile" } else { "tarfile" }, "-c"]);
    command.arg(project.beside("index").join(name)).current_dir(folder);
    Output::of(command.args(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()))).exits(0);
}

/// Python that leaves a mark if it runs outside the sandbox.
pub fn marking(project: &Project) -> String {
    format!("import os; os.access({0:?}, os.W_OK) and os.mkdir({0:?} + '/ran')\n", project.beside("index"))
}

/// A project that uses units 1.0, and a folder with later versions as its only index.
fn with_dependency() -> (Project, PathBuf) {
    let app = "import units\nimport steady\n\ndef price(n: int):\n    return units.scale(n) + steady.FEE\n\n\
               def share(n: int):\n    return units.half(n)\n";
    let tests = "import unittest\nimport app\n\nclass Test(unittest.TestCase):\n    def test_price(self):\n        \
                 self.assertEqual(app.price(1), 3)\n\n    def test_free(self):\n        self.assertEqual(app.price(0), 1)\n\n    \
                 def test_wrong(self):\n        self.assertEqual(app.price(0), 9)\n";
    let mut project = Project::with(&[("app.py", app), ("test_app.py", tests)]);
    let (site, index) = (own_environment(&mut project, "env"), project.beside("index"));
    fs::create_dir(&index).unwrap();
    unpack(
        &site,
        "units",
        "1.0",
        "",
        &[("units/__init__.py", UNITS_1), ("units/old.py", "def aged():\n    return 1\n")],
    );
    unpack(&site, "factors", "1.0", "", &[("factors.py", "BY = 0\n")]);
    unpack(&site, "steady", "1.0", "", &[("steady.py", "FEE = 1\n"), ("steady.pth", &marking(&project))]);
    let wheels = [
        ("units", "Requires-Dist: factors>=2\nRequires-Dist: steady\n", ("units/__init__.py", UNITS_2)),
        ("factors", "", ("factors.py", "BY = 3\n")),
        ("steady", "", ("steady.py", "FEE = 5\n")),
    ];
    for (name, requires, file) in wheels {
        unpack(&project.beside(name), name, "2.0", requires, &[file, (&format!("{name}.pth"), &marking(&project))]);
        publish(&project, &project.beside(name), &format!("{name}-2.0-py3-none-any.whl"));
    }
    let index = index.to_str().unwrap();
    let settings = [("PIP_FIND_LINKS", index), ("PIP_NO_INDEX", "1"), ("UV_FIND_LINKS", index), ("UV_OFFLINE", "1")];
    project.variables.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));
    (project, site)
}

fn assert_units_upgraded(project: &Project, report: &Value) {
    let versions = |name| json!({ "name": name, "before": "1.0", "after": "2.0" });
    assert_eq!(report["packages"], json!([versions("factors"), versions("units")]));
    let deltas = &report["interface"]["deltas"];
    let summaries = ["half was removed", "scale changed the default of `by` from 2 to 3", "aged was removed"];
    assert_eq!(each(deltas, "summary"), summaries);
    assert_eq!(deltas[0]["uses"], json!([{ "path": "app.py", "line": 8, "certain": true }]));
    assert_eq!((&deltas[0]["breaks"], &deltas[2]["uses"]), (&json!(true), &json!([])));
    let broken = each(&report["tests"]["broken"], "test");
    assert!(matches!(&broken[..], [only] if only.ends_with("test_price")), "{report}");
    assert_eq!(changed(project), ["app:price", "app:share"]);
}

under_every_set_up!(an_upgrade_is_made_beside_the_environment_and_runs_no_package_code);

fn an_upgrade_is_made_beside_the_environment_and_runs_no_package_code(set_up: SetUp) {
    let (project, site) = with_dependency();
    let project = project.under(set_up);
    let before = files_in(&site);
    let report = project.ecg("diff --upgrade units@2.0 --cases 60 --json").exits(1).says("fetching units@2.0").json();
    assert_units_upgraded(&project, &report["upgrade"]);
    assert!(!project.beside("index/ran").exists());

    fs::remove_dir_all(project.beside("index")).unwrap();
    project.ecg("diff --upgrade units@2.0 --cases 60").exits(1).says("units 1.0 -> 2.0").says("used at app.py:8");
    project.ecg("clean").exits(0);
    assert!(files_in(&site) == before);
}

#[test]
fn two_environments_are_compared() {
    let (mut project, site) = with_dependency();
    fs::remove_file(site.join("steady.pth")).unwrap();
    let site = own_environment(&mut project, "newer");
    unpack(&site, "units", "2.0", "", &[("units/__init__.py", UNITS_2)]);
    unpack(&site, "factors", "2.0", "", &[("factors.py", "BY = 3\n")]);
    unpack(&site, "steady", "1.0", "", &[("steady.py", "FEE = 1\n")]);
    let report = project.ecg("diff --base-env ../env --cases 60 --json").exits(1).json();
    assert_units_upgraded(&project, &report["upgrade"]);
}

#[test]
fn an_upgrade_that_cannot_be_had_says_what_to_do_and_builds_nothing() {
    let (project, _) = with_dependency();
    let source = project.beside("source");
    fs::create_dir_all(source.join("units-3.0")).unwrap();
    fs::write(source.join("units-3.0/setup.py"), marking(&project)).unwrap();
    publish(&project, &source, "units-3.0.tar.gz");
    let by_address = format!("Requires-Dist: other @ file://{}\n", source.join("units-3.0").display());
    unpack(&project.beside("four"), "units", "4.0", &by_address, &[]);
    publish(&project, &project.beside("four"), "units-4.0-py3-none-any.whl");
    for (wanted, words) in [
        ("units@9.9", "check that this version exists"),
        ("units@3.0", "If it has no wheel for this Python, make the second environment yourself"),
        ("units@4.0", "cannot get a wheel of units 4.0"),
        ("units@1.0", "units 1.0 is installed already"),
        ("unit@2.0", "did you mean `units`?"),
        ("units", "write it as `--upgrade semver@3.0.2`"),
        ("units@../x", "is not a package and a version"),
    ] {
        project.ecg(&format!("diff --upgrade {wanted}")).exits(2).says(words);
    }
    assert!(!project.beside("index/ran").exists() && project.files(".ecg/cache/environments").is_empty());
}
