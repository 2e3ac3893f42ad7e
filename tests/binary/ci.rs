//! What CI systems read, and the workflow that `init --ci` writes.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Output, Project, text};

const OUTPUTS: &str = "--junit out/junit.xml --sarif out/ecg.sarif --markdown out/summary.md --github --json";
const WORKFLOW: &str = ".github/workflows/ecg.yml";
pub const FEES: &str = "def fee(cents: int) -> int:\n    if cents > 100:\n        return 5\n    return 1\n";
pub const WORDS: &str = "def initial(name: str) -> str:\n    return name[0]\n";

pub fn python(project: &Project, script: &str, arguments: &[&str]) -> Value {
    let mut command = Command::new(project.environment.join("bin/python"));
    Output::of(command.args(["-c", script]).args(arguments).current_dir(project.root())).exits(0).json()
}

/// Validates both files. Gives SARIF's results, and `[name, outcome, text]` for each of JUnit's cases.
fn validated(project: &Project) -> (Vec<Value>, Vec<Value>) {
    let script = r#"
import json, sys, jsonschema, xmlschema, xml.etree.ElementTree as tree
sarif = json.load(open("out/ecg.sarif"))
jsonschema.Draft7Validator(json.load(open(sys.argv[1] + "/sarif-2.1.0.json"))).validate(sarif)
xmlschema.validate("out/junit.xml", sys.argv[1] + "/junit-10.xsd")
cases = tree.parse("out/junit.xml").iter("testcase")
cases = [[it.get("name"), it[0].tag if len(it) else "passed", "".join(it.itertext())] for it in cases]
print(json.dumps([sarif["runs"][0]["results"], cases]))"#;
    serde_json::from_value(python(project, script, &[concat!(env!("CARGO_MANIFEST_DIR"), "/tests/schemas")])).unwrap()
}

fn place(result: &Value) -> String {
    let place = &result["locations"][0]["physicalLocation"];
    format!("{}:{}", text(&place["artifactLocation"]["uri"]), place["region"]["startLine"])
}

fn commit(project: &Project) {
    project.git("add -A");
    project.git("-c user.name=test -c user.email=test@example.invalid commit --allow-empty -qm work");
}

#[test]
fn a_run_is_written_in_every_form_with_paths_from_the_top_of_the_repository() {
    let project =
        Project::with(&[("my app,1/words.py", WORDS), ("my app,1/fees.py", FEES), ("out/summary.md", "earlier")]);
    project.git("init -q");
    let run = project.ecg(&format!("-C 'my app,1' run --cases 200 {OUTPUTS}")).exits(1);
    let name = format!("{} in words:initial", text(&run.json()["bugs"][0]["id"]));
    run.says("::error file=my app%2C1/words.py,line=2,title=bug-");
    let (results, cases) = validated(&project);
    assert_eq!(results.iter().map(place).collect::<Vec<_>>(), ["my%20app%2C1/words.py:2"]);
    let outcomes: Vec<_> = cases.iter().map(|case| (text(&case[0]), text(&case[1]))).collect();
    assert_eq!(outcomes, [(&*name, "failure"), ("fees:fee", "passed")]);
    let summary = project.read("out/summary.md");
    assert!(summary.starts_with("earlier\n## ecg run\n\n1 failed, 1 passed.\n"), "{summary}");
    project.ecg("-C 'my app,1' run fees --cases 50 --sarif out").exits(3).says("cannot write `out`");
}

#[test]
fn the_text_of_a_failing_test_stays_text() {
    let tests = r#"from fees import fee

def test_fee():
    assert fee(1) == 1

def test_odd():
    raise ValueError("<b>&\x01\uffff ]]> 100%0A @someone [a](b)\n```\n::error::made up")
"#;
    let project = Project::with(&[("fees.py", FEES), ("test_fees.py", tests)]);
    let vet = project.ecg(&format!("vet --cases 50 {OUTPUTS}")).exits(1);
    assert_eq!(vet.json()["tests"].as_array().unwrap().len(), 2);
    let errors: Vec<_> = vet.stderr.lines().filter(|line| line.trim_start().starts_with("::error")).collect();
    assert!(errors.len() == 1 && errors[0].contains("100%250A"), "{errors:?}");
    let (results, cases) = validated(&project);
    assert_eq!(place(&results[0]), "test_fees.py:6");
    assert!(text(&results[0]["message"]["text"]).contains(r"\[a\](b)"));
    assert!(results.iter().any(|it| it["ruleId"] == "mutant" && it["level"] == "warning"));
    assert!(text(&cases[0][2]).contains(r"<b>&\u{1}\u{ffff} ]]>"), "{cases:?}");
    let summary = project.read("out/summary.md");
    let fence = summary.lines().find_map(|line| line.strip_suffix("text").filter(|it| it.starts_with('`'))).unwrap();
    let parts: Vec<_> = summary.splitn(3, fence).map(|part| part.contains("@someone")).collect();
    assert_eq!(parts, [false, true, false], "{summary}");
}

#[test]
fn a_change_and_a_broken_import_each_fail() {
    let project = Project::with(&[("fees.py", FEES), ("words.py", WORDS)]);
    project.git("init -q");
    commit(&project);
    project.edit("fees.py", "return 5", "return 6");
    project.edit("words.py", "def ", "import no_such_module\ndef ");
    project.ecg(&format!("diff --base HEAD --cases 200 {OUTPUTS}")).exits(1);
    let (results, _) = validated(&project);
    let found: Vec<_> = results.iter().map(|it| format!("{} {}", text(&it["ruleId"]), place(it))).collect();
    assert_eq!(found, ["change/result fees.py:3", "import words.py:1"]);
}

fn workflow(project: &Project) -> Value {
    python(project, "import json, sys, yaml; print(json.dumps(yaml.safe_load(open(sys.argv[1]))))", &[WORKFLOW])
}

fn scripts(workflow: &Value, job: &str) -> Vec<String> {
    let steps = workflow["jobs"][job]["steps"].as_array().unwrap().iter();
    steps.filter_map(|step| step["run"].as_str().map(str::to_owned)).collect()
}

#[test]
fn the_workflow_passes_actionlint_and_installs_what_the_project_uses() {
    let extras = "[project]\nname = 'a'\n[project.optional-dependencies]\ntest = []\n";
    for (folder, file, content, install) in [
        (".", "uv.lock", "", "uv sync --locked"),
        (".", "requirements.txt", "", "pip install -r requirements.txt"),
        ("apps/shop", "pyproject.toml", extras, "pip install -e '.[test]'"),
    ] {
        let project = Project::with(&[(&format!("{folder}/{file}"), content)]);
        project.git("init -q");
        project.ecg(&format!("-C {folder} init --ci")).exits(0).says("set ECG_REPOSITORY and ECG_COMMIT");
        project.plain("actionlint", WORKFLOW).exits(0);
        let workflow = workflow(&project);
        assert_eq!(workflow["permissions"], json!({ "contents": "read" }));
        assert_eq!(workflow["defaults"]["run"]["working-directory"], folder);
        assert!(!project.read(WORKFLOW).contains("secrets."));
        for job in ["pull-request", "night", "merge"] {
            let scripts = scripts(&workflow, job).concat();
            assert!(scripts.contains(install) && !scripts.contains("${{"), "{scripts}");
            assert_eq!(workflow["jobs"][job]["steps"][0]["with"]["persist-credentials"], false);
        }
        project.write(WORKFLOW, "mine");
        project.ecg(&format!("-C {folder} init --ci")).exits(0).says("stays as it is");
        assert_eq!(project.read(WORKFLOW), "mine");
    }
}

/// A shell that finds ecg and the project's environment.
pub fn shell(project: &Project, program: &str) -> Command {
    let tools = Path::new(env!("CARGO_BIN_EXE_ecg")).parent().unwrap();
    let mut shell = Command::new(program);
    shell.env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()));
    shell.env("VIRTUAL_ENV", &project.environment).env("TMPDIR", project.beside("temp"));
    shell
}

/// One of the workflow's scripts, as a runner would start it.
fn step(project: &Project, folder: &Path, script: &str, shard: &str) -> Output {
    let mut bash = shell(project, "bash");
    bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]).current_dir(folder);
    bash.env("GITHUB_STEP_SUMMARY", project.beside("summary.md")).env("RUNNER_TEMP", project.beside(""));
    bash.env("SHARD", shard);
    Output::of(bash.env("GITHUB_RUN_NUMBER", "7").envs([("ECG_REPOSITORY", ""), ("ECG_COMMIT", "")]))
}

#[test]
fn the_commands_of_the_workflow_run_in_a_fresh_clone() {
    let project = Project::with(&[("fees.py", FEES), ("words.py", WORDS)]);
    project.git("init -q");
    project.ecg("init --ci").exits(0);
    let workflow = workflow(&project);
    // Commits, and gives the status of each of a job's ecg commands in a new clone. Only the budgets are cut.
    let in_shard = |name: &str, shard: &str| -> Vec<i32> {
        let clone = project.beside("clone");
        let _ = fs::remove_dir_all(&clone);
        commit(&project);
        project.git(&format!("clone -q --depth 2 file://{} {}", project.root().display(), clone.display()));
        let scripts =
            scripts(&workflow, name).into_iter().filter(|it| it.lines().any(|line| line.trim().starts_with("ecg ")));
        let short = scripts.map(|it| it.replace("--budget 10m", "--cases 200").replace("--budget 2m", "--cases 200"));
        short
            .map(|script| step(&project, &clone, &script, shard))
            .inspect(|it| eprint!("{}", it.stderr))
            .flat_map(|it| it.status)
            .collect()
    };
    let job = |name: &str| in_shard(name, "");
    step(&project, &project.root(), &scripts(&workflow, "night")[0], "").exits(1).says("Set ECG_REPOSITORY");
    assert_eq!(job("merge")[0], 1);
    fs::create_dir(project.beside("shards")).unwrap();
    let shards = workflow["jobs"]["night"]["strategy"]["matrix"]["shard"].as_array().unwrap();
    for shard in shards {
        assert_eq!(in_shard("night", &format!("{shard}/{}", shards.len())), [0]);
        fs::rename(project.beside("clone/.ecg"), project.beside(&format!("shards/ecg-shard-{shard}"))).unwrap();
    }
    assert_eq!(job("merge"), [0, 0, 0]);
    project.write("README.md", "There are no guards yet.");
    assert_eq!(job("pull-request"), [0, 0]);
    project.git("apply ../guards.patch");
    assert_eq!(job("pull-request"), [0, 0]);
    project.edit("fees.py", "return 5", "return 6");
    assert_eq!(job("pull-request"), [1, 1]);
    project.edit("fees.py", "return 6", "return 5");
    commit(&project);
    project.git("rm -rq ecg.lock tests");
    assert_eq!(job("pull-request"), [1, 0]);
    let summary = fs::read_to_string(project.beside("summary.md")).unwrap();
    for part in ["## ecg run", "## ecg report", "**error** `tests/guard/test_fees_guard.py::", "**error** `change-"] {
        assert!(summary.contains(part), "no `{part}` in:\n{summary}");
    }
}

#[test]
fn a_deleted_guard_is_shown_with_the_fault_that_gets_through() {
    let project = Project::with(&[("fees.py", FEES)]);
    project.ecg("run --cases 200").exits(0);
    project.ecg("promote --all").exits(0);
    project.write("tests/guard/test_fees_guard.py", "");
    project.ecg(&format!("guard check {OUTPUTS}")).exits(1).says("::error file=").json();
    let (results, cases) = validated(&project);
    assert_eq!(results[0]["ruleId"], "guard/deleted");
    assert!(cases.iter().any(|case| text(&case[2]).contains("this fault gets through, in fee")), "{cases:?}");
}
