//! `--corpus`: recorded calls as seeds.

use crate::harness::Project;

/// No search would guess the digest, so only a recorded call gets past it.
const HOOKS: &str = r#"import hashlib


def unit_price(event, password):
    if hashlib.md5(str(event["kind"]).encode()).hexdigest()[:8] != "4d5672d2":
        return None
    return event["cents"] // event["quantity"]


class Inbox:
    def receive(self, subject):
        if hashlib.md5(str(subject).strip().encode()).hexdigest()[:8] != "4d5672d2":
            return None
        return subject.split(" ")[0][0]
"#;

const CALLS: &str = concat!(
    "\u{feff}",
    r#"{"target": "hooks:unit_price", "args": [{"kind": "order.paid", "cents": 900, "quantity": 3, "#,
    r#""api_key": "sk_live_51Habc"}, "hunter2hunter2"]}"#,
    "\r\n\r\n",
    r#"{"target": "hooks:Inbox.receive", "kwargs": {"subject": "order.paid"}}"#,
    "\r\n",
    r#"{"target": "hooks:gone"}"#,
    "\n",
    r#"{"target": "hooks:unit_price", "kwargs": {"password": "hunter2"}}"#,
);

#[test]
fn dirty_variants_of_recorded_calls_find_bugs_and_no_secret_is_stored() {
    let project = Project::with(&[("hooks.py", HOOKS), ("calls/monday.jsonl", CALLS)]);
    project.ecg("run --cases 600").exits(0);
    let run = project.ecg("run --cases 600 --corpus calls").exits(1).says("such as `hooks:gone`");
    let run = run.says("1 recorded call did not suit").says("`hooks:unit_price(password=_)`");
    assert!(!run.stderr.contains("hunter2"));
    assert_eq!(project.bugs("confirmed"), ["crash hooks:Inbox.receive", "crash hooks:unit_price"]);
    project.ecg("run --budget 3s --corpus calls").exits(1);
    project.ecg("promote --all").exits(0);
    project.pytest("").exits(0).says("2 xfailed");
    let stored = project.files(".ecg").into_values().chain(project.files("tests").into_values());
    let written: String = stored.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    assert!(written.contains("order.paid") && written.contains("redacted"));
    for secret in ["sk_live", "hunter2"] {
        assert!(!written.contains(secret) && !run.stdout.contains(secret), "{secret}");
    }
}

#[test]
fn a_bad_corpus_is_reported_with_its_place_and_without_its_content() {
    let project = Project::with(&[("hooks.py", HOOKS), ("empty/notes.txt", "")]);
    project.ecg("run --corpus nowhere").exits(2).says("cannot read the corpus at nowhere");
    project.ecg("explore --corpus empty").exits(2).says("there is no recorded call in empty");
    for (line, why) in [
        (r#"{"target": "hooks:f", "args": ["hunter2""#, "it is not JSON"),
        (r#"["hunter2"]"#, "it needs a `target`"),
        (r#"{"target": "hooks:f", "args": "hunter2"}"#, "`args` must be a list"),
    ] {
        project.write("calls/a.jsonl", &format!("{{\"target\": \"hooks:f\"}}\n{line}\n"));
        let run = project.ecg("run --corpus calls").exits(2).says("calls/a.jsonl:2 is not a recorded call").says(why);
        assert!(!run.stderr.contains("hunter2"));
    }
}
