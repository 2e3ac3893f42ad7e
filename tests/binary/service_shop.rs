//! The example shop of two services and PostgreSQL.

use std::process::Command;

use crate::harness::{Output, Project, text};

#[test]
fn four_faults_are_found_and_guarded_and_the_fixed_shop_raises_no_alarm() {
    let project = Project::copy_of("examples/web-shop").with_frameworks();
    project.ecg("run --cases 60 --seed 1").exits(1);
    let faults = [
        ("GET /orders/{order_id}", "lets one user reach what is private to another"),
        ("POST /webhooks/top-up", "takes effect again when it is repeated"),
        ("POST /orders", "\"stock is never negative\" when requests arrive together"),
        ("POST /orders/{order_id}/pay", "\"an order is charged at most once\" when an answer of payments is lost"),
    ];
    for (target, words) in faults {
        let bug = project.entry("bug", target);
        assert!(bug["verdict"] == "confirmed" && text(&bug["summary"]).contains(words), "{bug:#}");
    }
    assert_eq!(project.evidence().iter().filter(|it| it["kind"] == "bug" && it["verdict"] == "confirmed").count(), 4);

    project.ecg("promote --all --kind bug --failing").exits(0);
    project.pytest("tests/guard").exits(1).says("4 failed");
    Output::of(Command::new("git").args(["apply", "fixes.patch"]).current_dir(project.root())).exits(0);
    project.pytest("tests/guard").exits(0).says("4 passed");

    project.ecg("run --cases 60 --seed 1").exits(0);
    // Outside its service, `sql` lacks a variable, which is only suspect.
    let bugs: Vec<_> =
        project.evidence().into_iter().filter(|it| it["kind"] == "bug" && it["target"] != "web:sql").collect();
    assert!(bugs.len() == 4 && bugs.iter().all(|it| it["verdict"] == "fixed"), "{bugs:#?}");
}
