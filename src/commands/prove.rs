//! `prove`: evidence that one fix, or each past one, fixed something.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ecg_converge::prove::{Answer, Question, Runner};
use ecg_evidence::Selection;
use ecg_lang::SourceFile;
use serde_json::{Value, json};

use super::Entry;
use crate::args::Targets;
use crate::base::{self, Against, Sides};
use crate::failure::{Exit, Failure, Result};
use crate::git::Repository;
use crate::history::{self, Fix};
use crate::terminal::progress::Progress;
use crate::terminal::{self, BAD, GOOD, PLAIN, Text, WARY, clip, count};
use crate::workbench::{Context, Workbench, quoted};
use crate::{corpus, interrupt};

const USUAL_BUDGET: Option<Duration> = Some(Duration::from_secs(30));
const HISTORY_BUDGET: Option<Duration> = Some(Duration::from_secs(120));
/// Less than this proves nothing about a commit.
const SHORTEST_SHARE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("before").required(true).args(["base", "base_env", "history"]))]
pub struct Prove {
    #[command(flatten)]
    named: Targets,
    /// The branch, tag or commit that still has the fault
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The environment that still has the fault
    #[arg(long, value_name = "DIR")]
    base_env: Option<PathBuf>,
    /// Prove each past commit whose message speaks of a fix, the newest first
    #[arg(long, conflicts_with_all = ["label", "from"])]
    history: bool,
    /// A name for the fault, such as a CVE id, for the evidence and the guard
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    /// A known reproducer: a call such as 'shop.parse("a,")', or a file of them
    #[arg(long, value_name = "CALL_OR_FILE")]
    from: Option<String>,
}

pub fn prove(context: &Context, asked: &Prove) -> Result<Exit> {
    if asked.history { past(context, &asked.named) } else { one(context, asked) }
}

fn one(context: &Context, asked: &Prove) -> Result<Exit> {
    let reproducer = asked.from.as_deref().map(|typed| reproducer(context, typed)).transpose()?;
    let recorded = asked.named.corpus.as_deref().map(corpus::read).transpose()?.unwrap_or_default();
    let (old, new, base, flag) = match &asked.base {
        Some(revision) => {
            let new = Workbench::new(context)?;
            (base::at_with(context, revision, &rules(&new))?, new, revision.clone(), "--base")
        }
        None => {
            let against = Against { base_env: asked.base_env.clone(), ..Against::default() };
            let Sides { old, new, label, .. } = Sides::open(context, &against)?;
            (old, new, label, "--base-env")
        }
    };
    let (before, project) = (old.language.project(), new.language.project());
    let mut modules = project.select(&asked.named.targets, &new.config.excluded_paths)?;
    let packages: BTreeMap<_, _> = modules.iter().map(|it| (project.world(&it.module).digest, &it.module)).collect();
    let mut files: Vec<SourceFile> = packages.values().flat_map(|module| project.files(module)).collect();
    files.retain(|file| file.states_rules || before.source(&file.path) != project.source(&file.path));
    let is_called = |it: &Selection| {
        reproducer.as_ref().is_some_and(|code| code.contains(&it.module))
            || recorded.iter().any(|call| call.target.module() == it.module)
    };
    if asked.named.targets.is_empty() && asked.base.is_some() {
        if files.iter().all(|file| file.states_rules) {
            let failure = Failure::usage(format!("no source file differs from `{base}`"));
            return Err(failure.hint("`--base` names a revision from before the fix, such as HEAD~1"));
        }
        modules = touched(&modules, &files, is_called);
    }
    for module in modules.iter_mut().filter(|it| files.iter().any(|file| file.module == it.module)) {
        module.size *= 2;
    }
    modules.sort_by_key(|it| (!is_called(it), u64::MAX - it.size));

    let (sandbox, old_sandbox) = (new.sandbox()?, old.sandbox_again()?);
    let until = new.deadline(&sandbox, USUAL_BUDGET);
    let progress = Progress::start(None, until);
    let hear = |event| progress.hear(event);
    let (mut lab, mut before) = (new.lab(&sandbox, &hear, USUAL_BUDGET), old.lab(&old_sandbox, &hear, USUAL_BUDGET));
    (lab.settings.recorded, before.settings.recorded) = (recorded.clone(), recorded.clone());
    let (label, code) = (asked.label.as_deref().filter(|it| !it.trim().is_empty()), reproducer.as_deref());
    let question = Question { before: &before, after: None, base: &base, label, reproducer: code, until };
    let answer = lab.prove(&question, &modules)?;
    progress.finish();
    if code.is_some() && answer.compared > 0 && !answer.has_read_reproducer {
        let failure = Failure::usage("the reproducer made no call of a target that both sides have");
        return Err(failure.hint("import what it uses, check that it ends on the fixed code, and name its module"));
    }

    let missed: Vec<_> = answer.variants.iter().filter(|it| it.is_open_bug()).collect();
    if context.flags.json {
        let mut json = as_json(&answer);
        (json["base"], json["label"], json["sandbox"]) = (json!(base), json!(label), json!(sandbox.enforcer()));
        terminal::print_json(&json)?;
    } else {
        let mut text = Text::default();
        terminal::prove::describe(&mut text, &*old.language, &*new.language, &answer);
        let fixed = format!("It removed {} of {base}.", count(answer.proofs.len(), "fault"));
        match (answer.proofs.first(), missed.first()) {
            (Some(_), Some(variant)) => {
                let rest = format!("{fixed} It left {}.", count(missed.len(), "variant"));
                text.labelled(BAD, "The fix is incomplete. ", &rest)
                    .next(&context.command(&format!("show {}", variant.id)))
            }
            (Some(proof), None) => text
                .labelled(GOOD, "The fix is proven. ", &format!("{fixed} No variant was confirmed."))
                .next(&context.command(&format!("promote {}", proof.evidence.id))),
            (None, _) if answer.compared == 0 => {
                text.labelled(WARY, "Nothing could run. ", "No module loads on both sides.")
            }
            (None, _) => {
                let mut rest = format!("No case was found that breaks a rule in {base} and not now. ");
                if answer.unfixed > 0 {
                    rest += &format!("{} showed on both sides. ", count(answer.unfixed, "finding"));
                }
                rest += "A fix that only changes a result breaks no rule, and `diff` shows it.";
                text.labelled(WARY, "Nothing is proven. ", &rest);
                text.next(&context.command(&format!("diff {flag} {}", quoted(&base))))
            }
        };
        text.print();
    }
    Ok(match (missed.is_empty(), answer.proofs.is_empty()) {
        (false, _) => Exit::Findings,
        _ if interrupt::happened() => Exit::Broken,
        (true, true) => Exit::Usage,
        (true, false) => Exit::Clean,
    })
}

fn past(context: &Context, named: &Targets) -> Result<Exit> {
    let fixes = history::fixes(&Repository::open(&context.project)?)?;
    let recorded = named.corpus.as_deref().map(corpus::read).transpose()?.unwrap_or_default();
    let new = Workbench::new(context)?;
    let modules = new.language.project().select(&named.targets, &new.config.excluded_paths)?;
    let files = new.language.project().files("");
    let mut counts = BTreeMap::<String, u64>::new();
    let mut due: Vec<(&Fix, Vec<Selection>)> = Vec::new();
    for fix in &fixes {
        let mut own = files.clone();
        own.retain(|file| file.states_rules || fix.paths.contains(&file.path));
        let fixed = own.iter().filter(|file| !file.states_rules);
        fixed.clone().for_each(|file| *counts.entry(file.module.clone()).or_default() += 1);
        if fixed.count() > 0 {
            due.extend(Some((fix, touched(&modules, &own, |_| false))).filter(|it| !it.1.is_empty()));
        }
    }
    if due.is_empty() {
        let failure = Failure::usage("no commit speaks of a fix and changes this code");
        return Err(failure.hint("a shallow clone needs `git fetch --unshallow`; `--base REV` proves any one commit"));
    }
    history::record(&context.store, &counts)?;

    let (sandbox, rules) = (new.sandbox()?, rules(&new));
    let end = new.deadline(&sandbox, HISTORY_BUDGET);
    let progress = Progress::start(None, end);
    let hear = |event| progress.hear(event);
    let mut lab = new.lab(&sandbox, &hear, HISTORY_BUDGET);
    lab.settings.recorded = recorded.clone();
    let (mut text, mut rows, mut commits, mut proofs) = (Text::default(), Vec::new(), Vec::new(), 0);
    for (at, (fix, modules)) in due.iter().enumerate() {
        let left = end.map(|end| end.saturating_duration_since(Instant::now()));
        if interrupt::happened() || at > 0 && left.is_some_and(|left| left < SHORTEST_SHARE / 2) {
            break;
        }
        let until = left.map(|left| Instant::now() + (left / (due.len() - at) as u32).max(SHORTEST_SHARE).min(left));
        let (old, fixed) = (base::at_with(context, &fix.parent, &rules)?, base::at_with(context, &fix.commit, &rules)?);
        let sandboxes = (old.sandbox_again()?, fixed.sandbox_again()?);
        let (mut before, after) =
            (old.lab(&sandboxes.0, &hear, HISTORY_BUDGET), fixed.lab(&sandboxes.1, &hear, HISTORY_BUDGET));
        before.settings.recorded = recorded.clone();
        let (base, label) = (format!("{}^", fix.short()), format!("{} {}", fix.short(), fix.subject));
        let question = Question {
            before: &before,
            after: Some(&after),
            base: &base,
            label: Some(&label),
            reproducer: None,
            until,
        };
        let answer = lab.prove(&question, modules)?;
        terminal::prove::describe(&mut text, &*old.language, &*new.language, &answer);
        let (style, result) = match answer.proofs.len() {
            0 if answer.compared == 0 => (WARY, "could not run".to_owned()),
            0 => (PLAIN, "no such case".to_owned()),
            number => (GOOD, count(number, "package")),
        };
        rows.push((style, vec![fix.short().to_owned(), clip(&fix.subject, 50), result]));
        proofs += answer.proofs.len();
        let mut json = as_json(&answer);
        (json["commit"], json["subject"]) = (json!(fix.commit), json!(fix.subject));
        commits.push(json);
    }
    progress.finish();
    let (tried, left_out) = (commits.len(), due.len() - commits.len());
    if context.flags.json {
        let sandbox = sandbox.enforcer();
        terminal::print_json(
            &json!({"sandbox": sandbox, "commits": commits, "not_reached": left_out, "fixes": counts}),
        )?;
    } else {
        let mut rest = format!("Tried {} of {}. ", tried, count(due.len(), "fix commit"));
        if left_out > 0 {
            rest += "A larger `--budget` reaches older ones. ";
        }
        rest += "`run` now gives often-fixed modules more of its budget.";
        let style = if proofs > 0 { GOOD } else { WARY };
        text.table(rows, 0).gap().labelled(style, &format!("{}. ", count(proofs, "regression package")), &rest);
        text.next(&context.command(if proofs > 0 { "promote --all --kind bug" } else { "run" })).print();
    }
    Ok(if interrupt::happened() { Exit::Broken } else { Exit::Clean })
}

/// The modules among `files`. A private one is reached through the public ones of its package.
fn touched(modules: &[Selection], files: &[SourceFile], also: impl Fn(&Selection) -> bool) -> Vec<Selection> {
    let package = |module: &str| module.split('.').next().unwrap_or_default().to_owned();
    let hidden = files.iter().filter(|file| !file.states_rules && modules.iter().all(|it| it.module != file.module));
    let packages: BTreeSet<String> = hidden.map(|file| package(&file.module)).collect();
    let is_touched = |it: &&Selection| {
        files.iter().any(|file| file.module == it.module) || packages.contains(&package(&it.module)) || also(it)
    };
    let mut chosen: Vec<Selection> = modules.iter().filter(is_touched).cloned().collect();
    let names: Vec<String> = chosen.iter().map(|it| it.module.clone()).collect();
    chosen.iter_mut().for_each(|it| it.siblings.retain(|name| names.contains(name)));
    chosen
}

/// A rule often comes with its fix, so today's are applied to the old code too.
fn rules(bench: &Workbench) -> Vec<(String, String)> {
    let project = bench.language.project();
    let files = project.files("").into_iter().filter(|file| file.states_rules);
    files.filter_map(|file| project.source(&file.path).map(|text| (file.path, text))).collect()
}

fn reproducer(context: &Context, typed: &str) -> Result<String> {
    let path = context.typed_path(typed.as_ref());
    if !path.is_file() && typed.contains('(') {
        return Ok(typed.to_owned());
    }
    std::fs::read_to_string(path).map_err(|error| {
        let failure = Failure::usage(format!("cannot read the reproducer `{typed}`")).cause(error);
        failure.hint("`--from` takes a file, or a call such as 'shop.parse(\"a,\")'")
    })
}

fn as_json(answer: &Answer) -> Value {
    let proofs = answer.proofs.iter().map(|proof| {
        let mut json = json!(Entry::from(&proof.evidence));
        json["label"] = json!(proof.evidence.bug().and_then(|bug| bug.label.as_ref()));
        json["guard"] = json!(if proof.runner == Runner::RedThenGreen { "red-then-green" } else { "not-measured" });
        json["from_reproducer"] = json!(proof.is_from_reproducer);
        json
    });
    let dropped = answer.dropped.iter().map(|(target, reason)| json!({"target": target, "reason": reason}));
    json!({
        "proofs": proofs.collect::<Vec<_>>(),
        "variants": answer.variants.iter().map(Entry::from).collect::<Vec<_>>(),
        "not_proven": dropped.collect::<Vec<_>>(),
        "on_both_sides": answer.unfixed,
        "blocked": answer.blocked,
        "cases": answer.cases,
    })
}
