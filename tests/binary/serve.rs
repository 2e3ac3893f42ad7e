//! `serve`: in real Chromium, and by plain requests.

use std::process::Command;

use crate::browser::Served;
use crate::harness::{Output, Project, eventually, text};

const CODE: &str = r#"def initial(name: str) -> str:
    if len(name) > 3:
        return "long"
    return name[0] + "<img src=x onerror=alert(1)>"


def tag(number: int) -> str:
    return f"</pre><script>{number}</script>"
"#;
const ENDLESS: &str = "--cases 100000000000 --jobs 1";

fn project() -> Project {
    Project::with(&[("names.py", CODE), ("other.py", "def double(n: int) -> int:\n    return 2 * n\n")])
}

fn reviews(project: &Project) -> Vec<String> {
    let word = |it: &serde_json::Value| format!("{} {}", text(&it["kind"]), it["review"].as_str().unwrap_or("none"));
    let mut reviews: Vec<_> = project.evidence().iter().map(word).collect();
    reviews.sort();
    reviews
}

#[test]
fn a_browser_runs_reviews_by_keys_and_downloads() {
    let project = project();
    Served::start(&project, "--cases 50").browse("review");
    assert_eq!(reviews(&project), ["bug rejected", "pin accepted", "pin accepted"]);
    project.ecg("review").exits(0).says("Nothing waits");

    assert!(project.files("tests").is_empty());
    project.git("apply ../guards.patch");
    project.pytest("").exits(0).says("passed");
    assert!(std::fs::read_to_string(project.beside("package.md")).unwrap().contains("IndexError"));
    let elsewhere = Project::with(&[("names.py", CODE)]);
    Output::of(elsewhere.command("merge").arg(project.beside("package.tar.gz"))).exits(0);
    assert_eq!(elsewhere.id("bug", "names:initial"), project.id("bug", "names:initial"));
}

#[test]
fn a_browser_cancels_a_run_and_its_finding_is_kept() {
    let project = project();
    Served::start(&project, ENDLESS).browse("cancel");
    assert_eq!(project.bugs("confirmed"), ["crash names:initial"]);
}

#[test]
fn only_its_own_page_with_the_token_is_answered() {
    let project = project();
    let served = Served::start(&project, "");
    let (host, port) = (format!("Host: {}", served.host), served.host.strip_prefix("127.0.0.1:").unwrap());
    for request in ["GET /", "GET /?token=", "GET /?token=0", "GET /nowhere", "POST /run"] {
        assert!(!served.send(request, &host, "").is(403).says("token").body.contains(&served.token));
    }
    let start = format!("POST {}", served.with_token("/run"));
    for wrong in ["example.test", "localhost.example.test", "example.test@localhost"] {
        served.send(&start, &format!("Host: {wrong}:{port}"), "").is(403).says("only as 127.0.0.1");
    }
    for wrong in ["http://example.test", "null", "http://127.0.0.1:1"] {
        served.send(&start, &format!("{host}\r\nOrigin: {wrong}"), "").is(403).says("another site");
    }
    served.get("/run/live").is(400).says("has not started");

    let head =
        served.send(&format!("GET {}", served.with_token("/")), &format!("Host: localhost:{port}"), "").is(200).head;
    for header in
        ["default-src 'none'", "frame-ancestors 'none'", "no-store", "nosniff", "referrer-policy: same-origin"]
    {
        assert!(head.contains(header), "{head}");
    }
    assert_ne!(Served::start(&project, "").token, served.token);
    project.ecg(&format!("serve --port {port}")).exits(2).says("cannot listen on port").says("--port 0");
}

#[test]
fn bad_requests_get_a_page_that_says_why() {
    let project = project();
    let served = Served::start(&project, "");
    served.get("/nowhere").is(404).says("no such page");
    served.get("/package/%3Cb%3E").is(400).says("&lt;b&gt;");
    served.get("/patch").is(400).says("no patch yet");
    served.post("/run", &[("budget", "soon")]).is(400).says("such as 30s");
    served.post("/run", &[("targets", &"x".repeat((1 << 20) - 7))]).is(413).says("at most");
    served.post("/decide", &[("decision", "reject"), ("why", " ")]).is(400).says("needs a reason");
    served.post("/promote", &[("which", "accepted")]).is(400).says("no package is chosen");

    served.post("/run", &[("targets", "--help")]).is(303);
    eventually("the run has failed", || served.get("/run/live").content().contains("role=\"alert\""));
    served.get("/run").is(200).says("<code>--help</code>");
    project.write("later.py", "def late() -> int:\n    return 1\n");
    served.get("/run").says("value=\"later\"");
}

#[test]
fn the_page_and_commands_share_decisions_and_lose_none() {
    let functions = (0..8).map(|n| format!("def add{n}(x: int) -> int:\n    return x + {n}\n\n\n"));
    let project = Project::with(&[("names.py", &(functions.collect::<String>() + CODE))]);
    project.ecg("run --cases 20").exits(1);
    let served = Served::start(&project, "--cases 20");
    let (bug, tag) = (project.id("bug", "names:initial"), project.id("pin", "names:tag"));
    let page = served.get(&format!("/package/{tag}")).is(200).says("&lt;script&gt;");
    assert!(!page.content().contains("<script"));

    served.get("/").says(&bug);
    project.ecg(&format!("reject {bug} --why '<b>meant</b>'")).exits(0);
    assert!(!served.get("/").content().contains(&bug));
    served.get(&format!("/package/{bug}")).says("&lt;b&gt;meant");
    for next in ["//example.test", "/\\example.test", "http://example.test", "/\t/example.test"] {
        let answer = served.post("/decide", &[("id", &bug), ("decision", "undo"), ("next", next)]).is(303);
        assert!(answer.head.contains("location: /?token="), "{}", answer.head);
    }
    assert_eq!(project.bugs("confirmed"), ["crash names:initial"]);

    let evidence = project.evidence();
    std::thread::scope(|scope| {
        for (nth, entry) in evidence.iter().enumerate() {
            let (id, project, served) = (text(&entry["id"]), &project, &served);
            scope.spawn(move || match nth % 2 {
                0 => drop(project.ecg(&format!("accept {id}")).exits(0)),
                _ => drop(served.post("/decide", &[("id", id), ("decision", "accept")]).is(303)),
            });
        }
    });
    assert_eq!(reviews(&project), [vec!["bug accepted"], vec!["pin accepted"; 10]].concat());

    served.post("/promote", &[("which", "accepted"), ("kind", "bug"), ("failing", "on")]).is(303);
    eventually("the promotion ends", || !served.get("/promote/live").body.contains("data-live"));
    served.get("/promote").says("Wrote 1 guard.");
    project.pytest("").exits(1).says("1 failed");
}

#[test]
fn stopping_the_server_winds_its_run_up() {
    let project = project();
    let mut served = Served::start(&project, ENDLESS);
    served.post("/run", &[("module", "names")]).is(303);
    served.post("/run", &[]).is(400).says("running already");
    eventually("the bug is confirmed", || served.get("/run/live").body.contains("confirmed"));
    assert!(!project.leftovers().is_empty());
    Output::of(Command::new("sh").args(["-c", &format!("kill -TERM {}", served.child.id())])).exits(0);
    assert_eq!(served.child.wait().unwrap().code(), Some(0));
    assert_eq!(project.leftovers(), [""; 0]);
    assert_eq!(project.bugs("confirmed"), ["crash names:initial"]);
}
