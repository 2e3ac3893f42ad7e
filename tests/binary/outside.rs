//! Stand-ins for HTTP, mail and queued tasks.

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::harness::Project;

const RULES: &str = r#"
from calling import Till

def invariant_every_sale_is_closed(till: Till):
    assert till.opened == till.closed
"#;

#[test]
fn outside_calls_are_answered_failed_and_pinned_and_their_guards_reach_nobody() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let source = include_str!("fixtures/calling.py").replace("PORT = 1", &format!("PORT = {port}"));
    let project = Project::with(&[("calling.py", &source), ("calling_props.py", RULES)]).with_frameworks();

    let run = project.ecg("run --cases 60 --json").exits(1);
    // Neither a library's error nor a made-up body is a bug.
    let confirmed = [
        "crash calling:is_healthy",
        "crash calling:stock",
        "crash calling:tag",
        "invariant calling_props:invariant_every_sale_is_closed",
    ];
    assert_eq!(project.bugs("confirmed"), confirmed);
    for target in ["calling:knock", "calling:ping_later"] {
        assert_eq!(run.target(target)["status"], "blocked", "{target}");
    }

    project.ecg("promote --all").exits(0);
    let guards = project.read("tests/guard/test_calling_guard.py");
    for learnt in [r#"{"data": {"rates": [{"value": "#, r#"{"state": "shipped"}"#, r#"{"versions": "#] {
        assert!(guards.contains(learnt), "no {learnt} in {guards}");
    }
    assert!(!guards.contains("knock") && !guards.contains("ping_later"), "{guards}");
    project.pytest("").exits(0);

    // What was sent is pinned.
    for (before, after) in [(r#""free""#, r#""paid""#), ("order + 1", "order - 1"), (r#""Welcome""#, r#""Go""#)] {
        project.edit("calling.py", before, after);
        project.pytest("").exits(1);
        project.edit("calling.py", after, before);
    }
    // Once it is fixed, this bug's case gets as far as the request.
    project.edit("calling.py", "len(words) // 2 * 2", "0");
    project.pytest("--runxfail -k tag_avoids").exits(0).says("1 passed");
    project.edit("calling.py", "words[0]", "words[len(words) // 2 * 2]");

    std::fs::remove_dir_all(project.root().join("tests")).unwrap();
    std::fs::remove_file(project.root().join("ecg.lock")).unwrap();
    project.ecg("promote --all --runner unittest").exits(0);
    let guards = project.read("tests/guard/test_calling_guard.py");
    assert!(guards.contains("stand_ins(fake_httpx") && !guards.contains("pytest"), "{guards}");
    project.plain("python", "-m unittest tests.guard.test_calling_guard").exits(0);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    // The listener does hear a call that has no stand-in.
    project.plain("python", "-c 'import calling; calling.knock()'").exits(0);
    listener.set_nonblocking(false).unwrap();
    listener.accept().unwrap();
}
