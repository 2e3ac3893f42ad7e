//! Each command, with its exit status and its JSON.

use std::fs::File;
use std::process::Stdio;

use insta::assert_snapshot;
use serde_json::json;

use crate::harness::{Output, Project, SetUp, text};

const STATS: &str = r#"
def mean(numbers: list[int]) -> int:
    return sum(numbers) // len(numbers)


def is_adult(age: int) -> bool:
    return age >= 18
"#;

fn stats() -> Project {
    Project::with(&[("stats.py", STATS)])
}

/// With the id of its one bug.
fn stats_after_a_run() -> (Project, String) {
    let project = stats();
    project.ecg("run --cases 300").exits(1);
    let id = project.id("bug", "stats:mean");
    (project, id)
}

#[test]
fn a_run_shows_the_bug_then_the_table_then_what_to_type() {
    let project = stats();
    let run = project.ecg("run --cases 300").exits(1);
    assert_eq!(run.stderr, "sandbox: local (namespaces, Landlock, seccomp)\n");
    let (before, after) = run.stdout.rsplit_once(" targets in ").unwrap();
    let (funnel, advice) = after.split_at(after.find("next:").unwrap());
    assert!(funnel.contains("\nPins: ") && funnel.ends_with(" kept.\n"), "{funnel}");
    assert_snapshot!(format!("{before} targets in _ s.\n{advice}"), @r"
    bug-16ce6163  crash in stats:mean
      at        stats.py:3
                return sum(numbers) // len(numbers)
      case      mean([])
      expected  a result, or an error that the project raises on purpose
      actual    it raises ZeroDivisionError: integer division or modulo by zero

    target      status    branches  mutants killed  pins
    stats       explored         -             6/6     3
      mean      1 bug            -             2/2     1
      is_adult  explored         -             4/4     2

    1 open bug. 3 pins. Ran 600 cases on 2 targets in _ s.
    next: ecg --env ENV show bug-16ce6163
    next: ecg --env ENV promote --all
    ");
}

#[test]
fn a_run_as_json_names_its_sandbox_and_counts_cases_exactly() {
    let run = stats().ecg("--json --cases 300 run").exits(1);
    let json = run.json();
    assert_eq!([&json["sandbox"], &json["cases"]], [&json!("local"), &json!(600)]);
    assert_eq!(json["bugs"][0]["target"], "stats:mean");
    let target = run.target("stats:is_adult");
    assert_eq!([&target["status"], &target["reason"]], [&json!("explored"), &json!(null)]);
}

#[test]
fn the_exit_status_counts_the_open_bugs_of_the_named_targets_old_ones_too() {
    let (project, id) = stats_after_a_run();
    project.ecg("run stats:is_adult --cases 50").exits(0).says("No bug confirmed");
    let again = project.ecg("run stats.py --cases 1").exits(1);
    assert_eq!(again.stdout.lines().filter(|line| line.starts_with(&id)).count(), 1, "{}", again.stdout);
}

#[test]
fn a_budget_ends_a_search_that_could_go_on() {
    let run = stats().ecg("run --budget 4s --json").exits(1);
    assert_eq!(run.json()["interrupted"], false);
}

#[test]
fn a_budget_that_is_too_short_to_measure_anything_is_no_pass() {
    let run = stats().ecg("run --budget 1ms");
    assert_ne!(run.status, Some(0), "{}", run.stdout);
    assert!(!run.stdout.contains("No bug confirmed."), "{}", run.stdout);
}

#[test]
fn explore_leaves_evidence_pending_for_converge() {
    let project = stats();
    project.ecg("converge").exits(2).says("there is no evidence yet");
    project.ecg("explore --cases 300").exits(0).says("next: ecg --env ENV converge");
    assert_eq!(project.bugs("pending"), ["crash stats:mean"]);
    project.ecg("promote --all").exits(2).says("converge");

    project.ecg("converge").exits(1).says("mean([])");
    assert_eq!(project.bugs("confirmed"), ["crash stats:mean"]);
    let pin = project.entry("pin", "stats:is_adult");
    assert_eq!(pin["verdict"], "confirmed");
    project.ecg(&format!("converge {} --json", text(&pin["id"]))).exits(0).target("stats:is_adult");
}

#[test]
fn a_package_holds_what_it_takes_to_fix_the_bug() {
    let (project, id) = stats_after_a_run();
    let entry = &project.ecg("list --json").exits(0).json()[0];
    assert_eq!([&entry["id"], &entry["kind"], &entry["oracle"]], [&id, "bug", "crash"]);
    assert!(text(&entry["summary"]).contains("ZeroDivisionError"));
    let folder = text(&entry["path"]);
    assert_snapshot!(project.files(folder).into_keys().collect::<Vec<_>>().join("\n"), @r"
    counterexamples/original.txt
    counterexamples/smallest.txt
    evidence.ron
    hypothesis.md
    reproduce.md
    traces/smallest.txt
    ");
    assert_snapshot!(project.read(&format!("{folder}/hypothesis.md")), @r"
    # `stats:mean`: raises ZeroDivisionError: integer division or modulo by zero

    - Evidence: `bug-16ce6163`
    - Verdict: confirmed (a user could pass this input, the rule has a ground, and it fails the same way every time)
    - Review: nobody has reviewed it

    ## What is at risk

    A caller that passes such an input gets an error that it has no reason to handle.

    ## The rule that broke

    `mean` returns a result, or turns its input away on purpose.

    It broke in `stats:mean`, at `stats.py:3`.

    ## Why it should hold

    The ZeroDivisionError escapes by accident: no statement of the project raises it, and the docs do not mention it.

    The input has the types that the code declares.
    ");

    let reproduce = project.read(&format!("{folder}/reproduce.md"));
    assert!(reproduce.contains("> 3 |     return sum(numbers) // len(numbers)"), "{reproduce}");
    assert!(reproduce.contains("hash seed"), "{reproduce}");
    project.write("pasted.py", reproduce.split("```python\n").nth(1).unwrap().split("```").next().unwrap());
    project.plain("python", "pasted.py").exits(1).says("ZeroDivisionError");

    project.ecg(&format!("show {}", &id[..7])).exits(0).says("The rule that broke").says("mean([])");
    assert_eq!(project.ecg(&format!("show {id} --json")).exits(0).json()["reproduce"], reproduce);
}

#[test]
fn replay_tells_whether_a_package_still_holds() {
    let (project, bug) = stats_after_a_run();
    let pin = project.id("pin", "stats:is_adult");
    project.ecg(&format!("replay {bug}")).exits(1).says("reproduced");
    project.ecg(&format!("replay {pin}")).exits(0).says("reproduced");

    project.edit("stats.py", "len(numbers)", "(len(numbers) or 1)");
    project.edit("stats.py", ">= 18", "> 18");
    assert_eq!(project.ecg(&format!("replay {bug} --json")).exits(0).json()["result"], "changed");
    project.ecg(&format!("replay {pin}")).exits(1).says("changed");
}

#[test]
fn a_rejection_outlasts_runs_until_the_package_is_accepted() {
    let (project, id) = stats_after_a_run();
    let hypothesis = || project.read(&format!(".ecg/evidence/{id}/hypothesis.md"));
    project.ecg(&format!("reject {id}")).exits(2).says("--why");
    // A decision needs neither a runtime nor a sandbox.
    Output::of(project.bare(&format!("reject {id} --why 'never <b>empty</b>' --env missing")).env("PATH", "")).exits(0);
    project.ecg("run --cases 300").exits(0);
    assert_eq!(project.bugs("rejected"), ["crash stats:mean"]);
    assert!(hypothesis().contains(r"a person rejected it: never \<b\>empty\</b\>"), "{}", hypothesis());
    assert!(!project.ecg("list").exits(0).says("list --all").stdout.contains(&id));
    project.ecg(&format!("promote {id}")).exits(2).says("its verdict is rejected");

    let accepted = project.ecg(&format!("accept {id} --json")).exits(0).json();
    assert_eq!([&accepted["verdict"], &accepted["review"]], ["confirmed", "accepted"]);
    assert!(!hypothesis().contains("rejected"), "{}", hypothesis());
    project.ecg("run --cases 300").exits(1);
}

#[test]
fn an_accepted_pin_is_unreviewed_again_once_it_asserts_something_else() {
    let (project, _) = stats_after_a_run();
    let review = || project.entry("pin", "stats:is_adult")["review"].clone();
    project.ecg(&format!("accept {}", project.id("pin", "stats:is_adult"))).exits(0);
    project.ecg("run --cases 300").exits(1);
    assert_eq!(review(), "accepted");

    project.edit("stats.py", ">= 18", ">= 21");
    project.ecg("run --cases 300").exits(1);
    assert_eq!(review(), json!(null));
}

#[test]
fn promotion_adds_to_what_is_there_and_can_write_a_patch() {
    let (project, id) = stats_after_a_run();
    project.git("init -q");
    project
        .ecg("promote --all --kind pin --runner pytest --patch guards.patch")
        .exits(0)
        .says("git apply guards.patch");
    assert!(project.files("tests").is_empty());
    project.git("apply guards.patch");
    assert!(!project.pytest("").exits(0).stdout.contains("xfailed"));

    assert_eq!(project.ecg("promote --all --json").exits(0).json()["promoted"], json!([id]));
    project.pytest("").exits(0).says("1 xfailed");
    let guards = project.files("tests");
    project.ecg("promote --all").exits(0).says("had been promoted before");
    assert_eq!(project.files("tests"), guards);
    assert!(!project.git("status --porcelain").stdout.contains(".ecg"));
}

#[test]
fn a_failing_guard_is_red_until_its_bug_is_fixed() {
    let (project, id) = stats_after_a_run();
    project.ecg(&format!("promote {id} --failing")).exits(0);
    project.pytest("").exits(1).says("1 failed");
    project.edit("stats.py", "len(numbers)", "(len(numbers) or 1)");
    project.pytest("").exits(0).says("1 passed");
}

#[test]
fn promotion_first_replays_evidence_whose_code_has_changed() {
    let (project, _) = stats_after_a_run();
    project.edit("stats.py", "len(numbers)", "(len(numbers) or 1)");
    project.edit("stats.py", ">= 18", ">= 21");
    project.ecg("promote --all").exits(0);
    assert_eq!(project.bugs("fixed"), ["crash stats:mean"]);
    project.pytest("").exits(0);
}

#[test]
fn settings_exclude_paths_symbols_and_mutants() {
    let project = Project::with(&[("stats.py", STATS), ("vendor/old.py", STATS)]);
    let settings = r#"(exclude: (paths: ["vendor/"], symbols: ["stats:mean"], mutants: ["stats.py:7"]))"#;
    project.write("ecg.ron", settings);
    let json = project.ecg("run --cases 100 --json").exits(0).json();
    let targets: Vec<_> = json["targets"].as_array().unwrap().iter().map(|entry| text(&entry["target"])).collect();
    assert_eq!(targets, ["stats:is_adult"]);
    assert_eq!(json["targets"][0]["mutants"]["total"], 0);
    assert_ne!(json["modules"][0]["mutants_left_out"], 0);

    project.edit("ecg.ron", "symbols", "symbol");
    project.ecg("run").exits(2).says("ecg.ron:1:").says("did you mean `symbols`?");
}

#[test]
fn init_writes_settings_that_work_and_overwrites_nothing() {
    let project = stats();
    assert_eq!(project.ecg("init --json").exits(0).json(), json!({ "path": "ecg.ron", "created": true }));
    project.edit("ecg.ron", "symbols: []", r#"symbols: ["stats:mean"]"#);
    project.ecg("init").exits(0).says("is there already");
    project.ecg("run --cases 100").exits(0);
}

#[test]
fn doctor_and_auto_agree_on_the_first_sandbox_that_works() {
    let project = stats();
    let doctor = Output::of(&mut project.bare("doctor --json")).exits(0).json();
    assert_eq!(doctor["sandbox"], "docker");
    Output::of(&mut project.bare("run --cases 50")).exits(1).says(SetUp::Docker.name());

    let no_engine = format!("unix://{}", project.beside("no-engine.sock").display());
    let without_engine = |arguments: &str| Output::of(project.bare(arguments).env("DOCKER_HOST", &no_engine));
    without_engine("doctor").exits(0).says("unavailable docker").says("in use local");
    without_engine("run --cases 50").exits(1).says(SetUp::Namespaces.name());
    without_engine("doctor --sandbox docker").exits(3);
    without_engine("run --sandbox docker").exits(3).says("no sandbox can keep its promises").says("hint:");
}

#[test]
fn clean_frees_the_corpus_and_keeps_the_evidence() {
    let project = stats();
    project.ecg("run --budget 4s").exits(1);
    let evidence = project.files(".ecg/evidence");
    assert!(!project.files(".ecg/corpus").is_empty());
    std::fs::create_dir_all(project.beside("cache/ecg/elixir")).unwrap();
    assert_ne!(project.ecg("clean --json").exits(0).json()["bytes"], 0);
    assert!(project.beside("cache").exists() && !project.beside("cache/ecg").exists());
    assert!(project.files(".ecg/corpus").is_empty());
    assert_eq!(project.files(".ecg/evidence"), evidence);
}

#[test]
fn the_next_command_finds_the_same_project() {
    let project = Project::with(&[("my shop/stats.py", STATS)]);
    let run = Output::of(&mut project.bare("run -C 'my shop' --cases 100 --sandbox local")).exits(1);
    let next = run.stdout.lines().find_map(|line| line.strip_prefix("next: ecg ")).unwrap();
    Output::of(&mut project.bare(next)).exits(0).says("ZeroDivisionError");
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let project = stats();
    for (arguments, status) in [("run --cases 100", 1), ("list", 0), ("list --json", 0)] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = Output::of(project.command(arguments).stdout(Stdio::from(writer))).exits(status);
        assert!(!output.stderr.contains("error") && !output.stderr.contains("panicked"), "{}", output.stderr);
    }
    let full = File::options().write(true).open("/dev/full").unwrap();
    Output::of(project.command("list").stdout(full)).exits(3).says("cannot write to stdout");
}

#[test]
fn bash_completes_commands() {
    let script = Project::with(&[]).ecg("completions bash").exits(0).stdout;
    let asking = "COMP_WORDS=(ecg rev); COMP_CWORD=1; _ecg ecg rev ecg; echo \"${COMPREPLY[@]}\"";
    let mut bash = std::process::Command::new("bash");
    let mut input = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut input, format!("{script}\n{asking}").as_bytes()).unwrap();
    assert_eq!(crate::harness::Output::of(bash.arg(input.path())).exits(0).stdout, "review\n");
}
