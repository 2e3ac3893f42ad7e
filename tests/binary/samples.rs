//! What earlier builds stored opens whole, and what later ones store is left alone.

use std::collections::BTreeMap;
use std::path::Path;

use ecg_evidence::{FORMAT, Record, Store};
use ecg_guard::Lock;

use crate::harness::{Project, files_in};

/// The texts in tests/samples whose paths start so.
pub fn samples(start: &str) -> BTreeMap<String, String> {
    let all = files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples")).into_iter();
    let wanted = all.filter(|(path, _)| path.starts_with(start));
    let wanted = BTreeMap::from_iter(wanted.map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())));
    assert!(!wanted.is_empty(), "tests/samples needs a `{start}`");
    wanted
}

/// A format only gains fields, so each stored word comes back in its order.
#[track_caller]
fn assert_whole(stored: &str, again: &str) {
    let is_gap = |letter: char| !letter.is_alphanumeric();
    let mut words = again.split(is_gap);
    let lost = stored.split(is_gap).filter(|word| !word.is_empty()).find(|word| !words.any(|it| it == *word));
    assert_eq!(lost, None, "stored:\n{stored}\nread as:\n{again}");
}

#[test]
fn evidence_of_every_version_opens_whole() {
    samples(&format!("evidence-{FORMAT}/"));
    for (path, text) in samples("evidence-") {
        let id = Path::new(&path).file_stem().unwrap().to_str().unwrap();
        let project = Project::with(&[(&format!(".ecg/evidence/{id}/evidence.ron"), &text)]);
        let evidence = Store::open(&project.root()).get(id).unwrap().unwrap();
        assert_whole(&text, &ron::to_string(&evidence).unwrap().replace("\\'", "'"));
        project.ecg("list --all").exits(0).says(id);
    }
}

#[test]
fn journals_locks_and_settings_of_every_version_open_whole() {
    let project = Project::with(&[]);
    let store = Store::open(&project.root());
    store.journal(Record::Synced { ids: Vec::new() }).unwrap();
    samples(&format!("journal-{}.", store.read_journal().unwrap().records[0].version));
    for text in samples("journal-").values() {
        project.write(".ecg/journal.jsonl", text);
        let records = store.read_journal().unwrap().records;
        assert_eq!(records.len(), text.lines().count());
        for (line, record) in text.lines().zip(records) {
            assert_whole(line.split(",\"nanos\"").next().unwrap(), &serde_json::to_string(&record).unwrap());
        }
    }

    samples(&format!("lock-{}.", Lock::default().text().split_whitespace().next_back().unwrap()));
    for text in samples("lock-").values() {
        assert_whole(text.splitn(3, '\n').last().unwrap(), &Lock::parse(text).unwrap().text());
    }

    for text in samples("settings").values() {
        project.write("ecg.ron", text);
        project.write("till.py", "");
        let output = project.ecg("guard retire pin-0 --why old").exits(2);
        output.says("names no guard");
    }
}

#[test]
fn what_a_newer_ecg_wrote_is_named_and_left_as_it_is() {
    let project = Project::with(&[("maths.py", "def double(n: int) -> int:\n    return 2 * n\n")]);
    project.ecg("run --cases 5").exits(0);
    let lock = "shield a new kind of line\nversion 99\n";
    project.write("ecg.lock", lock);
    for command in ["promote --all", "guard sync", "guard check"] {
        project.ecg(command).exits(3).says("`ecg.lock` has version 99").says("upgrade ecg");
    }
    assert_eq!(project.read("ecg.lock"), lock);

    let record = format!(".ecg/evidence/{}/evidence.ron", project.id("pin", "maths:double"));
    project.write(&record, "(version: 99, novelty: [1])");
    project.ecg("run --cases 5");
    project.ecg("list").exits(0).says("has format 99").says("upgrade ecg");
    assert_eq!(project.read(&record), "(version: 99, novelty: [1])");
}
