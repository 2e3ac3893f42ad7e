//! The whole job on examples/shop.

use crate::harness::{Project, SetUp};

const RUN: &str = "run --cases 1500";
const BUGS: [&str; 3] =
    ["crash shop.labels:initials", "hang shop.shipping:days_until_pickup", "return-type shop.labels:carrier"];

under_every_set_up!(its_three_bugs_are_found_and_its_guards_are_green);

fn its_three_bugs_are_found_and_its_guards_are_green(set_up: SetUp) {
    let project = Project::example().under(set_up);
    let run = project.ecg(RUN).exits(1).says(set_up.name()).says("3 open bugs");
    assert!(run.stdout.lines().all(|line| line.len() <= 80), "{}", run.stdout);
    assert!(!run.stdout.contains("blocked") && !run.stdout.contains("not measured"), "{}", run.stdout);
    assert_eq!(project.bugs("confirmed"), BUGS);

    let promotion = project.ecg("promote --all --json").exits(0).json();
    assert_eq!(promotion["skipped"], serde_json::json!([]));
    assert_eq!(project.files("tests/guard").keys().filter(|name| name.starts_with("test_")).count(), 4);
    project.pytest("").exits(0).says("passed, 3 xfailed");
    assert_eq!(project.leftovers(), [""; 0]);
}

#[test]
fn its_guards_turn_red_when_a_boundary_moves_by_one() {
    let project = Project::example();
    project.ecg(RUN).exits(1);
    project.ecg("promote --all --kind pin").exits(0);
    project.pytest("").exits(0);
    for (path, before, after) in [
        ("shop/shipping.py", "FREE_SHIPPING_CENTS = 5000", "FREE_SHIPPING_CENTS = 5001"),
        ("shop/shipping.py", "FREE_SHIPPING_CENTS = 5000", "FREE_SHIPPING_CENTS = 4999"),
        ("shop/pricing.py", "quantity >= BULK_QUANTITY", "quantity > BULK_QUANTITY"),
        ("shop/pricing.py", "percent <= 100", "percent <= 101"),
        ("shop/labels.py", "width < 4", "width < 5"),
        ("shop/cart.py", "0) < item.quantity", "0) <= item.quantity"),
    ] {
        project.edit(path, before, after);
        assert_eq!(project.pytest("-x").status, Some(1), "no guard noticed `{after}`");
        project.edit(path, after, before);
    }
}

#[test]
fn its_bugs_become_fixed_once_they_are() {
    let project = Project::example();
    project.ecg(RUN).exits(1);
    project.ecg("promote --all --kind bug --failing").exits(0);
    project.pytest("").exits(1).says("3 failed");

    project.edit("shop/labels.py", r#"name.split(" ")"#, "name.split()");
    project.edit(
        "shop/labels.py",
        "return \"FedEx\"\n",
        "return \"FedEx\"\n    raise ValueError(\"unknown carrier\")\n",
    );
    project.edit(
        "shop/shipping.py",
        "    days = 0\n",
        "    if not pickup_days:\n        raise ValueError(\"no pickups\")\n    days = 0\n",
    );
    project.ecg(RUN).exits(0);
    assert_eq!(project.bugs("fixed"), BUGS);
    project.pytest("").exits(0).says("3 passed");
}

#[test]
fn the_same_seed_and_cases_give_the_same_bytes_whatever_the_jobs() {
    let [one, three] = [1, 3].map(|jobs| {
        let project = Project::example();
        project.ecg(&format!("run --cases 500 --seed 7 --jobs {jobs}")).exits(1);
        project.ecg(&format!("promote --all --jobs {jobs}")).exits(0);
        let mut files = project.files("");
        files.retain(|path, _| path.starts_with(".ecg/evidence/") || path.starts_with("tests/"));
        files
    });
    assert_eq!(Vec::from_iter(one.keys()), Vec::from_iter(three.keys()));
    for (path, bytes) in &one {
        assert_eq!(String::from_utf8_lossy(bytes), String::from_utf8_lossy(&three[path]), "{path}");
    }
}
