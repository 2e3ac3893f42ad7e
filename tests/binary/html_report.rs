//! `report --html`: every view in one file.

use std::collections::BTreeSet;

use crate::harness::Project;

const LABELS: &str = "def initial(name: str) -> str:
    # <script>alert(1)</script> \u{202e}
    return name[0]
";

fn values<'a>(page: &'a str, start: &str) -> BTreeSet<&'a str> {
    page.split(start).skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

#[test]
fn the_report_stands_alone_and_keeps_source_as_text() {
    let project = Project::with(&[("labels.py", LABELS)]);
    project.ecg("report --html out/report.html").exits(0);
    assert!(project.read("out/report.html").contains("There is no evidence yet"));

    project.ecg("run --cases 200").exits(1);
    project.ecg("report --html out/report.html").exits(0);
    let page = project.read("out/report.html");
    for words in ["IndexError", "The guard that would be written", "xfail", "candidates accepted"] {
        assert!(page.contains(words), "{words}");
    }
    assert!(page.contains(r"&lt;script&gt;alert(1)&lt;/script&gt; \u{202e}"));
    assert!(!page.contains("<script>alert") && !page.contains('\u{202e}'));
    assert!(!page.contains("method=\"post\"") && !page.contains(project.root().to_str().unwrap()));

    let (links, ids) = (values(&page, " href=\""), values(&page, " id=\""));
    for kind in ["bug", "pin"] {
        assert!(links.contains(&*format!("#{}", project.id(kind, "labels:initial"))));
    }
    for link in links.iter().filter(|link| **link != "data:,") {
        assert!(link.strip_prefix('#').is_some_and(|id| ids.contains(id)), "{link} leads nowhere in the file");
    }
}

#[test]
fn a_flaky_pin_shows_what_varies_and_promises_no_guard() {
    let project = Project::with(&[("places.py", "def place() -> int:\n    return id(object())\n")]);
    project.ecg("run --cases 10").exits(0);
    project.ecg("report --html report.html").exits(0);
    let page = project.read("report.html");
    assert!(page.contains("What varies") && !page.contains("The guard that would be written"));
}

#[test]
fn a_report_of_a_huge_store_says_what_it_leaves_out() {
    let project = Project::with(&[("labels.py", LABELS)]);
    project.ecg("run --cases 200").exits(1);
    let (bug, pin) = (project.id("bug", "labels:initial"), project.id("pin", "labels:initial"));
    let stored = project.read(&format!(".ecg/evidence/{pin}/evidence.ron"));
    for id in (0..510).map(|number| format!("pin-{number:08x}")) {
        project.write(&format!(".ecg/evidence/{id}/evidence.ron"), &stored.replace(&pin, &id));
    }
    project.ecg("report --html report.html").exits(0);
    let page = project.read("report.html");
    assert!(page.contains("the 500 most important of 512 packages"));
    let ids = values(&page, " id=\"");
    assert!(ids.contains(&*bug));
    assert_eq!(ids.iter().filter(|id| id.starts_with("pin-")).count(), 499);
}
