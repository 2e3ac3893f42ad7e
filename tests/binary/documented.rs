//! The docs as an oracle: doctests and stated ranges.

use crate::harness::Project;

const RUN: &str = "run --cases 500";
const BUGS: [&str; 3] = ["docs words:Counter.next_after", "docs words:title", "return-type words:overlap"];

#[test]
fn only_docs_that_leave_no_doubt_are_held_against_the_code() {
    let project = Project::with(&[("words.py", include_str!("fixtures/documented.py"))]);
    project.ecg(RUN).exits(1);
    assert_eq!(project.bugs("confirmed"), BUGS);
    project.ecg("promote --all --kind bug --failing").exits(0);
    assert!(project.read("tests/guard/test_words_guard.py").contains("== \"War And Peace\""));
    project.pytest("").exits(1).says("3 failed");

    project.edit("words.py", "text.capitalize()", "text.title()");
    project.edit("words.py", "max(len(b), 1)", "max(len(a), 1)");
    project.pytest("").exits(1).says("1 failed, 2 passed");
    // Here it was the example that was wrong.
    project.edit("words.py", "    3\n", "    4\n");
    project.ecg(RUN).exits(0);
    assert_eq!(project.bugs("fixed"), BUGS);
}
