//! `--shard`, and the Job that `init --kubernetes` writes.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::ci::{FEES, WORDS, python, shell};
use crate::harness::{Output, Project, text};

/// Four units, so one to a shard. Three reach the bug in `initial`, and the package exports a name of another's.
fn checkout() -> Project {
    let rules =
        "from desk.words import initial\n\n\ndef prop_is_short(name: str):\n    assert len(initial(name + 'a')) == 1\n";
    let badge = "from desk.words import initial\n\n\ndef badge(name: str, rank: int) -> str:\n    return initial(name) + str(rank)\n";
    let package = "from desk.words import initial\n\n__all__ = ['initial', 'sign']\n\n\n\
                   def sign(name: str) -> str:\n    return initial(name) + '.'\n";
    Project::with(&[
        ("desk/__init__.py", package),
        ("desk/badges.py", badge),
        ("desk/words.py", WORDS),
        ("desk_props.py", rules),
    ])
}

fn merging<'a>(shards: impl IntoIterator<Item = &'a Project>) -> String {
    shards.into_iter().fold("merge".to_owned(), |command, it| format!("{command} {}", it.root().display()))
}

/// But for the mark that a package has until it is replayed.
fn packages(project: &Project) -> BTreeMap<String, String> {
    let unmarked = |(path, bytes)| (path, String::from_utf8(bytes).unwrap().replace("elsewhere ", ""));
    project.files(".ecg/evidence").into_iter().map(unmarked).collect()
}

fn figures(project: &Project) -> Value {
    let mut figures = project.ecg("report --json").exits(0).json();
    figures["seconds_to_guard"].take();
    figures
}

#[test]
fn four_shards_give_what_one_run_gives() {
    let (single, merged, shards) = (checkout(), checkout(), [(); 4].map(|()| checkout()));
    single.ecg("run --cases 200 --seed 3 --jobs 3").exits(1);
    for (number, shard) in (1..).zip(&shards) {
        shard.ecg(&format!("run --cases 200 --seed 3 --jobs {number} --shard {number}/4")).says("1 of 4 modules");
    }
    let bug = text(&single.evidence()[0]["id"]).to_owned();
    assert!(bug.starts_with("bug-"));
    assert_eq!(shards.iter().filter(|it| it.root().join(".ecg/evidence").join(&bug).exists()).count(), 3);
    merged.ecg(&merging([&shards[2], &shards[0]])).exits(0);
    merged.ecg(&merging(shards.iter().rev())).exits(0);
    merged.ecg(&merging(&shards)).exits(0).says("Merged 0 packages");
    assert_eq!(packages(&merged), packages(&single));
    shards[1].ecg(&merging(&shards)).exits(0);
    assert_eq!(packages(&shards[1]), packages(&single));

    for project in [&single, &merged] {
        project.ecg("promote --all").exits(0);
    }
    assert!(merged.files("tests") == single.files("tests"));
    assert_eq!(merged.read("ecg.lock"), single.read("ecg.lock"));
    assert_eq!(figures(&merged), figures(&single));
    assert_eq!(figures(&merged)["contracts"], json!({ "hit": 1, "total": 1 }));
}

#[test]
fn merging_again_reopens_nothing_and_a_rejection_wins_in_either_order() {
    let [here, there, accepting, rejecting] = [(); 4].map(|()| Project::with(&[("words.py", WORDS)]));
    accepting.ecg("run --cases 50").exits(1);
    rejecting.ecg("run --cases 50").exits(1);
    let bug = accepting.id("bug", "words:initial");
    here.ecg(&merging([&accepting])).exits(0);
    here.write("words.py", "def initial(name: str) -> str:\n    return name[:1]\n");
    here.ecg("run --cases 50").exits(0);
    here.ecg(&merging([&accepting])).exits(0);
    assert_eq!(here.entry("bug", "words:initial")["verdict"], "fixed");

    accepting.ecg(&format!("accept {bug}")).exits(0);
    rejecting.ecg(&format!("reject {bug} --why intended")).exits(0);
    for order in [[&accepting, &rejecting], [&rejecting, &accepting]] {
        order.iter().for_each(|it| _ = there.ecg(&merging([*it])).exits(0));
        assert_eq!(there.entry("bug", "words:initial")["verdict"], "rejected");
        fs::remove_dir_all(there.root().join(".ecg")).unwrap();
    }
}

#[test]
fn a_comparison_splits_too() {
    let changed = || {
        let bills = "from fees import fee\n\n\ndef bill(cents: int) -> int:\n    return cents + fee(cents)\n";
        let project = Project::with(&[("fees.py", FEES), ("bills.py", bills)]);
        project.git("init -q");
        project.git("add -A");
        project.git("-c user.name=test -c user.email=test@example.invalid commit -qm work");
        project.edit("fees.py", "return 5", "return 6");
        project
    };
    let [single, first, second] = [(); 3].map(|()| changed());
    single.ecg("diff --base HEAD --cases 100").exits(1);
    first.ecg("diff --base HEAD --cases 100 --shard 1/2").exits(1);
    second.ecg("diff --base HEAD --cases 100 --shard 2/2").exits(1);
    first.ecg(&merging([&second])).exits(0);
    assert_eq!(packages(&first), packages(&single));
}

#[test]
fn an_empty_shard_is_no_error_and_an_impossible_one_is() {
    let project = Project::with(&[("fees.py", FEES)]);
    for (shard, why) in [("0/4", "1/4 to 4/4"), ("5/4", "1/4 to 4/4"), ("1/0", "at least one"), ("2", "such as 2/4")] {
        project.ecg(&format!("run --shard {shard}")).exits(2).says(why);
    }
    project.ecg("explore fees --shard 7/1000").exits(0).says("0 of 1 module");
    fs::rename(project.root().join(".ecg"), project.beside("artifact")).unwrap();
    project.ecg("merge ../artifact").exits(0).says("Merged 0 packages");
}

#[test]
fn evidence_about_a_module_that_is_not_here_is_not_written_in_another_language() {
    let sender = Project::with(&[("words.py", WORDS)]);
    sender.ecg("run --cases 200").exits(1);
    let package = sender.root().join(".ecg/evidence").join(sender.id("bug", "words:initial"));
    let node = Project::with(&[("package.json", "{}"), ("words.js", "exports.initial = (name) => name[0];\n")]);
    for here in [node.with_node(), Project::with(&[("fees.py", FEES)])] {
        here.ecg(&format!("merge {}", package.display())).exits(2).says("`words` (Python").says("no such module");
        assert!(here.evidence().is_empty());
    }
    Project::with(&[("fees.py", FEES)]).ecg(&merging([&sender])).exits(0).says("has no module `words`");
}

#[test]
fn the_last_pod_of_the_job_merges() {
    let project = Project::with(&[("fees.py", FEES), ("words.py", WORDS)]);
    project.ecg("init --kubernetes").exits(0).says("Set its `image`");
    let read = "import json, yaml; print(json.dumps(list(yaml.safe_load_all(open('ecg-kubernetes.yaml')))))";
    let job = python(&project, read, &[])[2]["spec"].take();
    let (pod, results) = (&job["template"]["spec"], project.beside("results"));
    let container = |kind: &str, index: u64| {
        let container = &pod[kind][0];
        let words: Vec<_> = container["command"].as_array().unwrap().iter().map(text).collect();
        let mut command = shell(&project, words[0]);
        command.args(words[1..].iter().map(|it| it.replace(r#"--budget "$BUDGET""#, "--cases 200")));
        let variables = container["env"].as_array().unwrap().iter();
        command.envs(variables.filter_map(|it| Some((text(&it["name"]), it["value"].as_str()?))));
        command.env("RESULTS", &results).env("RUN", "uid").env("INDEX", index.to_string());
        Output::of(command.current_dir(project.root())).exits(0)
    };
    fs::create_dir(&results).unwrap();
    for index in (0..job["completions"].as_u64().unwrap()).rev() {
        container("initContainers", index);
        fs::rename(project.root().join(".ecg"), results.join(format!("shard-{index}"))).unwrap();
        container("containers", index).says(if index > 0 { "The last one merges" } else { "in run-uid" });
    }
    let patch = fs::read_to_string(results.join("run-uid/guards.patch")).unwrap();
    assert!(patch.contains("test_fees_guard.py") && patch.contains("test_words_guard.py"), "{patch}");
    let laptop = Project::with(&[("fees.py", FEES), ("words.py", WORDS)]);
    laptop.ecg(&format!("merge {}/run-uid", results.display())).exits(0);
    assert_eq!(laptop.bugs("confirmed"), ["crash words:initial"]);
}
