//! `init`, `doctor` and `clean`.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};

use ecg_sandbox::{Check, Choice, Enforcer};
use indicatif::HumanBytes;
use serde_json::json;

use crate::ci::{self, workflow};
use crate::config::{self, TEMPLATE};
use crate::failure::{Exit, Failure, Result};
use crate::terminal::{self, FAINT, GOOD, PLAIN, Text, WARY, count};
use crate::workbench::{Context, Workbench};

pub fn init(context: &Context, ci: bool, kubernetes: bool) -> Result<Exit> {
    let (path, text) = match () {
        () if ci => workflow::draft(&context.project)?,
        () if kubernetes => ci::kubernetes::draft(),
        () => (config::FILE.into(), TEMPLATE.to_owned()),
    };
    let (name, path) = (&*path.to_string_lossy(), context.project.join(&path));
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = folder.and_then(|()| File::create_new(&path)).and_then(|mut file| file.write_all(text.as_bytes()));
    let created = match written {
        Ok(()) => true,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
        Err(error) => {
            let failure = Failure::new(Exit::Broken, format!("cannot write `{name}`"));
            return Err(failure.cause(error).hint("check who owns the project's folder"));
        }
    };
    if context.flags.json {
        terminal::print_json(&json!({ "path": name, "created": created }))?;
    } else {
        let news = if created && ci {
            "Wrote {}. ecg is in no registry, so set ECG_REPOSITORY and ECG_COMMIT there to a git repository that \
             holds its source. Until then the workflow fails, and says so."
        } else if created && kubernetes {
            "Wrote {}. Set its `image` to one that holds ecg, and in /project your code with its dependencies."
        } else if created {
            "Wrote {}. Every setting in it is optional."
        } else {
            "{} is there already, and stays as it is."
        };
        Text::default().paragraph(&news.replace("{}", name)).next(&context.command("run")).print();
    }
    Ok(Exit::Clean)
}

pub fn doctor(context: &Context) -> Result<Exit> {
    let bench = Workbench::new(context)?;
    let settings = if context.project.join(config::FILE).exists() { config::FILE } else { "the defaults" };
    let mut facts = vec![
        ("ecg".to_owned(), env!("CARGO_PKG_VERSION").to_owned()),
        ("project".to_owned(), context.project.display().to_string()),
        ("settings".to_owned(), settings.to_owned()),
    ];
    facts.extend(bench.language.project().describe());
    facts.push(("evidence".to_owned(), count(super::summaries(context)?.len(), "package")));

    let checks = ecg_sandbox::diagnose(&bench.policy);
    let is_allowed = |check: &&Check| match context.flags.sandbox {
        Choice::Auto => true,
        Choice::Docker => check.enforcer == Enforcer::Docker,
        Choice::Local => check.enforcer == Enforcer::Local,
    };
    let chosen = checks.iter().filter(is_allowed).find(|check| check.passed());
    if context.flags.json {
        let facts: serde_json::Map<_, _> = facts.into_iter().map(|(label, fact)| (label, fact.into())).collect();
        let sandbox = chosen.map(|check| check.enforcer);
        terminal::print_json(&json!({ "facts": facts, "sandbox": sandbox, "sandboxes": checks }))?;
    } else {
        print_diagnosis(&facts, &checks, chosen);
    }
    if chosen.is_none() {
        let hint = "follow a hint above, or choose a sandbox that works with `--sandbox`";
        return Err(Failure::new(Exit::Broken, "no sandbox that was asked for can keep its promises here").hint(hint));
    }
    // A sandbox that holds is no use if the runtime cannot start in it.
    let sandbox = ecg_sandbox::Sandbox::open(context.flags.sandbox, bench.policy.clone())?;
    bench.language.try_out(&sandbox)?;
    if !context.flags.json {
        Text::default().line(GOOD, "The runtime starts in the sandbox.").next(&context.command("run")).print();
    }
    Ok(Exit::Clean)
}

fn print_diagnosis(facts: &[(String, String)], checks: &[Check], chosen: Option<&Check>) {
    let mut text = Text::default();
    let column = facts.iter().map(|(label, _)| label.len() + 2).max().unwrap_or_default();
    for (label, fact) in facts {
        text.labelled(FAINT, &format!("{label:column$}"), fact);
    }
    text.gap();
    for check in checks {
        let (style, state) = match chosen {
            Some(chosen) if chosen.name == check.name => (GOOD, "in use       "),
            _ if check.passed() => (PLAIN, "works        "),
            _ => (WARY, "unavailable  "),
        };
        text.labelled(style, state, &check.name);
        for (label, detail) in [("  cause: ", &check.problem), ("  hint: ", &check.hint)] {
            detail.iter().for_each(|detail| _ = text.labelled(PLAIN, label, detail));
        }
    }
    text.gap().print();
}

pub fn clean(context: &Context) -> Result<Exit> {
    let clear = |_turn| context.store.clean().map(|freed| freed + ecg_lang::user_cache::clear());
    let caches = crate::turns::alone(&context.project).map(clear).transpose()?;
    let mut cleaned = ecg_sandbox::clean();
    cleaned.bytes += caches.unwrap_or_default();
    if caches.is_none() {
        let busy = Failure::usage("the caches stay, since another ecg is using them");
        busy.hint("clean again when it has ended").text("warning").gap().eprint();
    }
    if context.flags.json {
        terminal::print_json(&cleaned)?;
    } else {
        let (freed, folders) = (HumanBytes(cleaned.bytes), count(cleaned.folders, "folder"));
        let (containers, images) = (count(cleaned.containers, "container"), count(cleaned.images, "image"));
        let caches = if caches.is_some() { "the caches, " } else { "" };
        let news = format!("Freed {freed}: {caches}{containers}, {images} and {folders} left by dead runs.");
        Text::default().paragraph(&news).paragraph("The evidence is untouched.").print();
    }
    Ok(Exit::Clean)
}
