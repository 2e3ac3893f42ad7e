//! Ends that say nothing of a test's worth, and what a user can do about each.

use ecg_evidence::Effect;
use ecg_lang::{TestEnd, TestRun};
use ecg_sandbox::Policy;

use super::{Obstacle, report};

pub fn of(run: &TestRun, policy: &Policy) -> Option<Obstacle> {
    let skipped = |reason: String| Some(Obstacle { skipped: true, ..Obstacle::new(reason, None) });
    blocked(run).or_else(|| match &run.end {
        TestEnd::Skipped(why) if why.is_empty() => skipped("it is skipped".to_owned()),
        TestEnd::Skipped(why) => skipped(format!("it is skipped: {why}")),
        TestEnd::ExpectedFailure => skipped("it is marked as failing, and does".to_owned()),
        TestEnd::Hung => Some(Obstacle::new(
            "it did not end in time",
            Some("if it waits for a service or a program, the sandbox may lack that; name the other tests to leave it out"),
        )),
        TestEnd::Failed(failure) => withheld(policy).find(|name| speaks_of(failure, name)).map(|name| {
            let reason = format!("it fails for want of the variable {name}, which the sandbox does not pass on");
            Obstacle::new(reason, Some("set a stand-in by `sandbox.variables` in ecg.ron"))
        }),
        _ => None,
    })
}

/// The names of the variables that a test would have outside the sandbox, and lacks in it.
pub fn withheld(policy: &Policy) -> impl Iterator<Item = String> {
    const ALWAYS_SET: [&str; 6] = ["HOME", "LANG", "LC_ALL", "PATH", "TMPDIR", "TZ"];
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.filter(|name| {
        let is_telling = name.len() > 2 && !name.contains(char::is_lowercase);
        is_telling && !ALWAYS_SET.contains(&name.as_str()) && !policy.variables.contains_key(name)
    })
}

fn speaks_of(failure: &str, name: &str) -> bool {
    failure.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == name)
}

/// What the sandbox kept from a test that then failed.
pub fn blocked(run: &TestRun) -> Option<Obstacle> {
    if !run.end.is_red() {
        return None;
    }
    let failure = report::outcome(&run.end);
    // Looks that find nothing are common and mostly harmless, so they count only if the failure speaks of them.
    let names = |path: &str| failure.contains(path.trim_end_matches('/').rsplit('/').next().unwrap_or(path));
    run.effects.iter().find_map(|effect| {
        let hint = match effect {
            Effect::Network(_) => {
                "the sandbox has no network: give the test a stand-in, or its files by `sandbox.data` in ecg.ron"
            }
            Effect::Program(_) => "allow the program by `sandbox.programs` in ecg.ron",
            Effect::Write(_) => {
                "nothing outside the project can be written in the sandbox: use the runner's temporary folder"
            }
            Effect::Stdin => "the sandbox has no standard input: give the test a stand-in",
            Effect::Hidden(path) if names(path) => "let it read the path by `sandbox.data` in ecg.ron",
            Effect::Process(_) if failure.contains("sandbox") => "no setting allows this: run the test outside ecg",
            _ => return None,
        };
        Some(Obstacle::new(format!("the sandbox stopped it: it {effect}"), Some(hint)))
    })
}
