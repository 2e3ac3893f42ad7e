//! `inject`: puts a regression into a throw-away copy, and shows which guards turn red.

use clap::ArgGroup;
use ecg_guard::Lock;
use ecg_guard::inject::{Catch, Edit, Injection, Lineup, Turn};

use super::promote::unless_stopped;
use crate::failure::{Exit, Failure, Result};
use crate::terminal::{self, progress::Progress};
use crate::workbench::{Context, Workbench};

/// What a service's guard says of a service that does not start.
const UNSTARTED: &str = " did not get ready";

#[derive(clap::Args)]
#[command(group = ArgGroup::new("which").required(true).args(["place", "mutant"]))]
#[command(after_help = "\
Examples:
  ecg inject shop/prices.py:12 --with 'if cents > 100:'
  ecg inject --mutant 3fa94c1e

Exit status: 0 if a guard turns red, 1 if none does, 2 if the edit does not load.")]
pub struct Inject {
    /// The line to replace
    #[arg(value_name = "FILE:LINE", value_parser = place, requires = "with")]
    place: Option<(String, u32)>,
    /// The code to put there; it takes the line's indentation
    #[arg(long, value_name = "TEXT", conflicts_with = "mutant", allow_hyphen_values = true)]
    with: Option<String>,
    /// A mutant to put in, by its id
    #[arg(long, value_name = "ID")]
    mutant: Option<String>,
}

fn place(text: &str) -> Result<(String, u32), &'static str> {
    let parsed = text.rsplit_once(':').and_then(|(path, line)| Some((path.to_owned(), line.parse().ok()?)));
    parsed.ok_or("give a file and the number of a line, with a colon between them")
}

pub fn inject(context: &Context, asked: &Inject) -> Result<Exit> {
    let bench = Workbench::new(context)?;
    let language = &*bench.language;
    let edit = match &asked.place {
        Some((typed, line)) => {
            let with = asked.with.as_deref().unwrap_or_default();
            Edit::of_line(language.project(), &in_project(context, typed), *line, with)?
        }
        None => Edit::of_mutant(language.project(), asked.mutant.as_deref().unwrap_or_default())?,
    };
    let lock = Lock::read(&context.project)?;
    let mut lineup = Lineup::promoted(language, &lock);
    if lineup.paths.is_empty() {
        lineup = Lineup::drafted(language, &lock, &super::readable(context.store.list()?));
    }
    if lineup.paths.is_empty() {
        let failure = Failure::usage("there is no guard to try, and no confirmed evidence to make one of");
        return Err(failure.hint(format!("`{}` gathers it", context.command("run"))));
    }

    let sandbox = bench.sandbox()?;
    let deadline = bench.deadline(&sandbox, None);
    let progress = Progress::start(None, deadline);
    progress.say("running the guards, with the edit and without it");
    let injection =
        unless_stopped(&sandbox, deadline, || ecg_guard::inject::inject(language, &sandbox, &edit, &lineup))??;
    let injection = unless_unstarted(injection);
    progress.finish();
    if context.flags.json {
        terminal::print_json(&injection)?;
    } else {
        terminal::inject::describe(context, &injection).print();
    }
    Ok(match injection.result {
        Catch::Caught => Exit::Clean,
        Catch::Missed => Exit::Findings,
        Catch::DoesNotLoad => Exit::Usage,
        Catch::NotMeasured => Exit::Broken,
    })
}

/// A service's script may be no module that can be loaded apart. Then only the guards, which start it, can tell.
fn unless_unstarted(injection: Injection) -> Injection {
    let reason = injection.with(Turn::TurnedRed).next().map(|it| it.cause.clone());
    match reason {
        Some(reason) if injection.with(Turn::TurnedRed).all(|it| it.cause.contains(UNSTARTED)) => {
            Injection { result: Catch::DoesNotLoad, reason, guards: Vec::new(), ..injection }
        }
        _ => injection,
    }
}

/// From the project's folder, if it lies in that.
fn in_project(context: &Context, typed: &str) -> String {
    let real = [context.project.join(typed), typed.into()].into_iter().find_map(|it| it.canonicalize().ok());
    let inside = real.as_deref().and_then(|it| it.strip_prefix(&context.project).ok()?.to_str());
    inside.unwrap_or(typed).to_owned()
}
