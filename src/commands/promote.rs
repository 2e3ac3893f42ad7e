//! `promote`: brings the evidence up to date, then writes it as guards.

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ecg_converge::proposal::Overlay;
use ecg_evidence::{Evidence, Review, Symbol, Tally, Verdict};
use ecg_guard::{Options, Promotion, Skipped};
use ecg_sandbox::Sandbox;
use serde_json::json;

use super::named_or_all;
use crate::args::Promote;
use crate::failure::{Exit, Failure, Result};
use crate::interrupt;
use crate::terminal::progress::Progress;
use crate::terminal::{self, GOOD, PLAIN, Text, WARY, clip, count, some_of, width};
use crate::workbench::{Context, Workbench, quoted};

pub fn promote(context: &Context, request: &Promote) -> Result<Exit> {
    let mut packages = named_or_all(context, &request.ids)?;
    packages.retain(|evidence| request.kind.is_none_or(|kind| evidence.kind() == kind));
    let pending = packages.iter().filter(|evidence| evidence.verdict == Verdict::Pending).count();
    // A package that was named is passed on whatever its verdict, so that the reason for leaving it out is told.
    let is_wanted = |evidence: &Evidence| !request.all || evidence.proves_a_fix() || evidence.survives();
    packages.retain(is_wanted);
    if packages.is_empty() {
        let next = context.command(if pending > 0 { "converge" } else { "list --all" });
        return Err(
            Failure::usage("there is no confirmed or accepted evidence to promote").hint(format!("try `{next}`"))
        );
    }

    let bench = Workbench::new(context)?;
    request.runner.iter().for_each(|runner| bench.language.guards().prefer(runner));
    let sandbox = bench.sandbox()?;
    let deadline = bench.deadline(&sandbox, None);
    let progress = Progress::start(None, deadline);
    bench.lab(&sandbox, &|event| progress.hear(event), None).refresh(&packages)?;
    let mut current = Vec::new();
    for earlier in packages {
        current.extend(context.store.get(&earlier.id)?.filter(is_wanted));
    }

    let mut waiting = Vec::new();
    current.retain(|evidence| {
        let reason = wait(&bench, evidence).filter(|_| request.all);
        let Some(reason) = reason else { return true };
        waiting.push(Skipped { id: evidence.id.clone(), target: evidence.target, reason });
        false
    });

    progress.say("trying the guards under the project's test runner");
    let accepted =
        current.iter().filter(|it| it.survives() && !it.needs_acceptance()).filter_map(Evidence::proposed_file);
    let files: Vec<_> = accepted.map(|file| (file.path.clone(), file.text.clone())).collect();
    let laid = (!files.is_empty()).then(|| bench.lay(&files)).transpose()?;
    let (language, sandbox) = laid.as_ref().map_or((&*bench.language, &sandbox), |it| (&*it.0, &it.1));
    request.runner.iter().for_each(|runner| language.guards().prefer(runner));
    let options = Options { failing: request.failing, patch: request.patch.clone(), jobs: context.jobs() };
    let promote =
        || ecg_guard::promote_under(&bench.config.policy, &context.project, language, sandbox, &current, &options);
    let promotion = unless_stopped(sandbox, deadline, promote)??;
    progress.finish();

    let written = promotion.promoted.iter().filter(|_| request.patch.is_none());
    let guarded = written.chain(&promotion.already);
    for answered in current.iter().filter(|it| it.requested.is_some() && guarded.clone().any(|id| *id == it.id)) {
        ecg_converge::archive::request(&context.store, &answered.id, None)?;
    }
    super::journal::guarded(context, guarded);
    if context.flags.json {
        let mut json = json!(promotion);
        json["patch"] = json!(request.patch.as_ref().map(|path| path.to_string_lossy()));
        json["waiting"] = json!(waiting);
        terminal::print_json(&json)?;
    } else {
        let first = promotion.files.iter().find(|file| file.tests > 0).map_or("", |file| &file.path);
        describe(context, request, &promotion, &waiting, pending, &bench.language.guards().command(first)).print();
    }
    let guarded = promotion.promoted.len() + promotion.already.len() + waiting.len();
    Ok(if guarded == 0 || !request.all && guarded < current.len() { Exit::Usage } else { Exit::Clean })
}

/// The file that defines a target's module, by which the policy knows it.
pub(super) fn source_path(bench: &Workbench, target: Symbol) -> String {
    let mut files = bench.language.project().files(target.module()).into_iter();
    files.find(|file| file.module == target.module()).map(|file| file.path).unwrap_or_default()
}

/// Why the policy wants a person to accept this package first.
fn wait(bench: &Workbench, evidence: &Evidence) -> Option<String> {
    let (policy, path) = (&bench.config.policy, source_path(bench, evidence.target));
    let is_weak = |least: &f64| {
        let falls_short = |tally: &Tally| f64::from(tally.hit) + 1e-9 < least * f64::from(tally.total);
        evidence.pins().is_some_and(|pins| pins.mutants.as_ref().is_none_or(falls_short))
    };
    let reason = match policy.least_score(&path).filter(is_weak) {
        _ if evidence.review == Some(Review::Accepted) => return None,
        _ if evidence.needs_acceptance() => format!("{} proposed its code", evidence.proposed.as_ref()?.by),
        _ if evidence.imported => "it was imported".to_owned(),
        _ if policy.is_critical(&path) => format!("{path} is critical"),
        _ if policy.needs_review(evidence.kind(), &path) => format!("a {} of {path} needs one", evidence.kind()),
        least => format!("it is not shown to kill the {:.0}% of mutants that {path} needs", least? * 100.0),
    };
    Some(policy.owner(&path).map(|owner| format!("{reason} (ask {owner})")).unwrap_or(reason))
}

/// The test runner cannot be asked to wind up, so Ctrl-C and the end of the budget take its sandbox away.
pub(super) fn unless_stopped<T>(sandbox: &Sandbox, deadline: Option<Instant>, work: impl FnOnce() -> T) -> Result<T> {
    let must_stop = || interrupt::happened() || deadline.is_some_and(|deadline| Instant::now() >= deadline);
    let (working, done) = mpsc::channel::<()>();
    let outcome = std::thread::scope(|scope| {
        let watch = scope.spawn(move || {
            while !must_stop() {
                if done.recv_timeout(Duration::from_millis(20)) != Err(RecvTimeoutError::Timeout) {
                    return false;
                }
            }
            sandbox.shutdown();
            true
        });
        let outcome = work();
        drop(working);
        watch.join().is_ok_and(|stopped| !stopped).then_some(outcome)
    });
    outcome.ok_or_else(|| {
        let failure = Failure::new(Exit::Broken, "it stopped before every guard had been tried");
        if interrupt::happened() { failure.cause("interrupted") } else { failure.hint("give it a larger `--budget`") }
    })
}

fn describe(
    context: &Context,
    request: &Promote,
    promotion: &Promotion,
    waiting: &[Skipped],
    pending: usize,
    command: &str,
) -> Text {
    let mut text = Text::default();
    let mut skipped = BTreeMap::<&str, Vec<String>>::new();
    for package in &promotion.skipped {
        skipped.entry(&package.reason).or_default().push(format!("{} ({})", package.id, package.target.label()));
    }
    for (reason, packages) in skipped {
        text.labelled(WARY, "left out: ", &clip(reason, 5 * width())).labelled(PLAIN, "  ", &some_of(&packages)).gap();
    }
    for package in waiting {
        text.labelled(
            WARY,
            "waits for review: ",
            &format!("{} ({}): {}", package.id, package.target.label(), package.reason),
        );
    }
    text.gap();
    let rows = promotion.files.iter().map(|file| {
        let tests = if file.tests == 0 { "support".to_owned() } else { count(file.tests, "test") };
        (PLAIN, vec![file.path.clone(), tests])
    });
    text.table(rows.collect(), 1).gap();

    let tests: usize = promotion.files.iter().map(|file| file.tests).sum();
    let mut facts = Vec::new();
    if tests > 0 {
        let packages = count(promotion.promoted.len(), "package");
        facts.push(match tests {
            1 => "It has run in the sandbox.".to_owned(),
            _ => format!("They come from {packages}, and each has run in the sandbox."),
        });
    }
    if !promotion.already.is_empty() {
        facts.push(format!("{} had been promoted before.", count(promotion.already.len(), "package")));
    }
    if !waiting.is_empty() {
        facts.push(format!("`{}` lets one that waits through.", context.command("accept ID")));
    }
    if pending > 0 && request.all {
        facts.push(format!("{} must converge first.", count(pending, "pending package")));
    }
    let (style, headline) = match (tests, &request.patch) {
        (0, _) => (WARY, "No guard was written. ".to_owned()),
        (_, Some(_)) => (GOOD, format!("The patch adds {}. ", count(tests, "guard"))),
        (_, None) => (GOOD, format!("Wrote {}. ", count(tests, "guard"))),
    };
    text.labelled(style, &headline, &facts.join(" "));

    let project = context.flags.project.as_ref().map(|folder| quoted(&folder.to_string_lossy()));
    match &request.patch {
        _ if tests == 0 => {}
        Some(patch) => {
            let (place, patch) = match project {
                Some(project) => {
                    (format!(" -C {project}"), std::path::absolute(patch).unwrap_or_else(|_| patch.clone()))
                }
                None => (String::new(), patch.clone()),
            };
            text.next(&format!("git{place} apply {}", quoted(&patch.to_string_lossy())));
        }
        None => {
            let place = project.map(|project| format!("cd {project} && ")).unwrap_or_default();
            text.next(&format!("{place}{command}"));
        }
    }
    text
}
