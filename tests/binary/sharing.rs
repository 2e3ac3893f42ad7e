//! `export` and `merge`.

use std::collections::BTreeMap;

use serde_json::json;

use crate::harness::Project;

const CODE: &str = "def initial(name: str) -> str:\n    return name[0]\n\n\n\
                    def double(number: int) -> int:\n    return number * 2\n";
const GUARD: &str = "tests/guard/test_names_guard.py";

fn checkout() -> Project {
    Project::with(&[("names.py", CODE), ("sums.py", "def half(number: int) -> int:\n    return number // 2\n")])
}

fn record(id: &str) -> String {
    format!(".ecg/evidence/{id}/evidence.ron")
}

fn merging(projects: &[&Project]) -> String {
    projects.iter().fold("merge --json".to_owned(), |command, it| format!("{command} {}", it.root().display()))
}

fn store(project: &Project) -> BTreeMap<String, Vec<u8>> {
    let mut files = project.files(".ecg");
    files.retain(|path, _| !path.contains("cache"));
    files
}

#[test]
fn a_package_replays_elsewhere_and_becomes_a_guard_only_once_accepted_there() {
    let (sender, receiver) = (checkout(), checkout());
    sender.ecg("run names --cases 50").exits(1);
    let (bug, pin) = (sender.id("bug", "names:initial"), sender.id("pin", "names:double"));
    let report =
        sender.ecg(&format!("export {bug} --markdown")).exits(0).says("IndexError").says("## The smallest case");
    assert!(!report.stdout.contains("traces/"), "{}", report.stdout);

    sender.ecg(&format!("accept {bug}")).exits(0);
    sender.write(&format!(".ecg/evidence/{bug}/reproduce.md"), "# Reproduce\n\nsomething harmless\n");
    sender.ecg(&format!("export {bug}")).exits(0);
    let (file, folder) = (sender.root().join(format!("{bug}.tar.gz")), sender.root().join(".ecg/evidence").join(&pin));
    let merge = format!("merge {} {}", file.display(), folder.display());
    receiver.ecg(&merge).exits(0).says("Merged 2 packages").says("does not count here");
    assert!(!receiver.ecg(&format!("show {bug}")).exits(0).says("initial(").stdout.contains("harmless"));
    receiver.ecg(&format!("replay {bug}")).exits(1).says("reproduced");

    receiver.ecg("promote --all").says("waits for review").says("No guard was written");
    receiver.ecg(&format!("promote {bug} {pin}")).exits(2).says("it was imported");
    receiver.ecg(&format!("accept {bug}")).exits(0);
    receiver.ecg(&merge).exits(0).says("Merged 0 packages");
    receiver.ecg("promote --all").exits(0).says("Wrote 1 guard");
    assert!(!receiver.read(GUARD).contains("double"));
}

#[test]
fn shards_join_in_any_order_and_only_once() {
    let [first, second, one, other] = [(); 4].map(|()| checkout());
    first.ecg("run names --cases 50").exits(1);
    second.ecg("run --budget 3s --seed 7").exits(1);
    let bug = first.id("bug", "names:initial");

    let merged = one.ecg(&merging(&[&first, &second])).exits(0).json();
    assert!(merged["cases"].as_u64() > Some(0) && merged["records"].as_u64() > Some(0), "{merged}");
    other.ecg(&merging(&[&second])).exits(0);
    other.ecg(&merging(&[&first, &other])).exits(0);
    assert!(store(&one) == store(&other));
    let again = one.ecg(&merging(&[&second, &first])).exits(0).json();
    assert_eq!([&again["merged"], &again["cases"], &again["records"]], [&json!([]), &json!(0), &json!(0)]);
    let candidates = |it: &Project| it.ecg("report --json").json()["candidates_accepted"]["total"].as_u64().unwrap();
    assert_eq!(candidates(&one), candidates(&first) + candidates(&second));

    one.ecg(&format!("reject {bug} --why meant")).exits(0);
    first.ecg(&format!("accept {bug}")).exits(0);
    one.ecg(&merging(&[&first])).exits(0);
    assert_eq!(one.entry("bug", "names:initial")["review"], "rejected");

    // What a shard says that it saw is not what a guard asserts.
    let pin = record(&other.id("pin", "sums:half"));
    other.write(&pin, &other.read(&pin).replace("Int(1)", "Int(9)").replace("Int(0)", "Int(7)"));
    other.ecg("promote --all").exits(0);
    other.pytest("").exits(0);
    assert!(!other.read(&pin).contains("elsewhere") && other.read(GUARD).contains("initial"));
}

#[test]
fn proposed_code_is_accepted_where_it_will_run() {
    let (shard, here) = (checkout(), checkout());
    shard.ecg("run names --cases 50").exits(1);
    let bug = shard.id("bug", "names:initial");
    let proposing = |path: &str| {
        let file = format!(r#"(path: "{path}", text: "", states_rules: true, reaches: [])"#);
        format!(r#"review: Some(Accepted), proposed: Some((by: "agent", file: Some({file}))),"#)
    };
    shard.edit(&record(&bug), "review: None,", &proposing("../names_props.py"));
    here.ecg(&merging(&[&shard])).exits(2).says("../names_props.py");
    assert!(here.bugs("confirmed").is_empty());

    shard.edit(&record(&bug), "../names_props.py", "tests/guard/names_props.py");
    assert_eq!(here.ecg(&merging(&[&shard])).exits(0).json()["dropped_decisions"], json!([bug]));
    assert_eq!(here.entry("bug", "names:initial")["waiting"], true);
    here.ecg("merge nowhere").exits(2).says("cannot take `nowhere`");
    here.ecg("merge names.py").exits(2).says("ecg export");
}
