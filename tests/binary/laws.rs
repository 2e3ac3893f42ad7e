//! Rules that need no author, and correct code that they must leave alone.

use crate::harness::Project;

#[test]
fn wrong_answers_are_found_and_their_guards_pass_once_they_are_mended() {
    let project = Project::with(&[("lawless.py", include_str!("fixtures/lawless.py"))]);
    project.ecg("run --cases 8000").exits(1);
    let oracles: Vec<String> =
        project.bugs("confirmed").iter().filter_map(|bug| bug.split(' ').next()).map(str::to_owned).collect();
    assert_eq!(oracles, ["idempotence", "law", "purity", "round-trip"]);
    project.ecg("promote --all --kind bug --failing").exits(0);
    project.pytest("").exits(1).says("4 failed");

    project.edit("lawless.py", "hash(self.name)", "hash(self.name.lower())");
    project.edit("lawless.py", "text.replace(\"  \", \" \")", "\" \".join(text.split())");
    project.edit("lawless.py", "cents.append(sum(cents))", "cents = [*cents, sum(cents)]");
    project.pytest("").exits(1).says("1 failed, 3 passed");
}

#[test]
fn misuse_is_found_and_not_confirmed() {
    let project = Project::with(&[("misused.py", include_str!("fixtures/misused.py"))]);
    project.ecg("run --cases 1500").exits(0);
    let suspects = project.bugs("suspect");
    for name in ["share_of", "Job.run", "escape_name", "row_heights", "name_of", "count_up"] {
        assert!(suspects.iter().any(|it| it.ends_with(name)), "{name} is not among {suspects:?}");
    }
}

#[test]
fn correct_code_has_no_confirmed_bug() {
    let project = Project::with(&[("blameless.py", include_str!("fixtures/blameless.py"))]);
    project.ecg("run --cases 5000").exits(0);
    assert_eq!(project.bugs("confirmed"), [""; 0]);
    project.ecg("promote --all").exits(0);
    project.pytest("").exits(0).says("passed");
}

#[test]
fn explosions_and_a_repr_that_lies_are_told_from_their_harmless_neighbours() {
    let project = Project::with(&[("explosive.py", include_str!("fixtures/explosive.py"))]);
    project.ecg("run --cases 2000").exits(1);
    assert_eq!(project.bugs("confirmed"), ["growth explosive:depth", "growth explosive:escape"]);
    let listed = project.ecg("list --all --json").json();
    let label = listed.as_array().unwrap().iter().find(|it| it["oracle"] == "round-trip").unwrap();
    assert_eq!([&label["target"], &label["verdict"]], ["explosive:Label", "suspect"]);
    project.ecg(&format!("accept {}", label["id"].as_str().unwrap())).exits(0);
    project.ecg("promote --all --kind bug --failing").exits(0);
    project.pytest("").exits(1).says("3 failed").says("test_label_is_rebuilt_from_its_repr");
    project.plain("ruff", "check --no-cache tests").exits(0);

    project.edit("explosive.py", " if depth(text[1:]) >= 0 else 0", "");
    project.edit("explosive.py", "= (escaped + letter)", "+= letter");
    project.edit("explosive.py", "'{self.text}'", "{self.text!r}");
    project.pytest("").exits(0).says("3 passed");
}
