//! One function for each command.

mod agent;
mod diff;
mod guard;
mod promote;
pub mod prove;
mod queue;
mod read;
mod replay;
mod report;
mod retire;
mod review;
mod run;
mod sync;
mod upkeep;
mod vet;

use std::path::PathBuf;

use ecg_evidence::{Evidence, Kind, Listing, Review, Store, Verdict};
use serde::Serialize;

pub use self::report::found as record_found;
use crate::args::{Command, Guard};
use crate::failure::{Exit, Failure, Result};
use crate::workbench::Context;

pub fn dispatch(context: &Context, command: Command) -> Result<Exit> {
    match command {
        Command::Run { named, model } => run::search(context, &named, run::Stages::Both, Some(&model)),
        Command::Explore(named) => run::search(context, &named, run::Stages::Explore, None),
        Command::Converge { ids } => run::converge(context, &ids),
        Command::Diff(asked) => diff::diff(context, &asked),
        Command::List { all } => read::list(context, all),
        Command::Show(named) => read::show(context, &named.id),
        Command::Replay(named) => replay::replay(context, &named.id),
        Command::Accept(named) => review::decide(context, &named.id, Review::Accepted),
        Command::Reject { id, why } => {
            review::decide(context, &id.id, Review::Rejected { why, overruled: Verdict::Pending })
        }
        Command::Review => queue::review(context),
        Command::Promote(request) => promote::promote(context, &request),
        Command::Guard(Guard::Check(asked)) => guard::check(context, &asked),
        Command::Guard(Guard::Sync { accept }) => sync::sync(context, accept),
        Command::Guard(Guard::Retire { id, why }) => retire::retire(context, &id, &why),
        Command::Prove(asked) => prove::prove(context, &asked),
        Command::Vet(asked) => vet::vet(context, &asked),
        Command::Report { markdown } => report::report(context, markdown.as_deref()),
        Command::Init { agent: true, .. } => agent::init(context),
        Command::Init { ci, .. } => upkeep::init(context, ci),
        Command::Mcp(options) => crate::mcp::serve(context, &options),
        Command::Doctor => upkeep::doctor(context),
        Command::Clean => upkeep::clean(context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut <crate::args::Args as clap::CommandFactory>::command(),
                "ecg",
                &mut script,
            );
            crate::terminal::print_own(&String::from_utf8_lossy(&script));
            Ok(Exit::Clean)
        }
    }
}

/// A package, as JSON output lists it.
#[derive(Serialize)]
pub struct Entry<'a> {
    id: &'a str,
    kind: Kind,
    verdict: Verdict,
    oracle: &'a str,
    target: &'static str,
    summary: &'a str,
    path: PathBuf,
    reason: &'a str,
    review: Option<&'static str>,
    proposer: Option<&'a str>,
    waiting: bool,
}

impl<'a> From<&'a Evidence> for Entry<'a> {
    fn from(evidence: &'a Evidence) -> Self {
        Self {
            id: &evidence.id,
            kind: evidence.kind(),
            verdict: evidence.verdict,
            oracle: evidence.oracle(),
            target: evidence.target.label(),
            summary: &evidence.summary,
            path: Store::folder(&evidence.id),
            reason: &evidence.reason,
            proposer: evidence.proposed.as_ref().map(|it| it.by.as_str()),
            waiting: evidence.is_waiting(),
            review: evidence.review.as_ref().map(|review| match review {
                Review::Accepted => "accepted",
                Review::Rejected { .. } => "rejected",
            }),
        }
    }
}

/// The packages that could be read, after a warning for each that could not.
fn readable(listing: Listing) -> Vec<Evidence> {
    for error in listing.unreadable {
        Failure::from(error).text("warning").gap().eprint();
    }
    listing.evidence
}

/// The packages that were named, each once; with no name, all of them.
fn named_or_all(context: &Context, ids: &[String]) -> Result<Vec<Evidence>> {
    let mut packages = if ids.is_empty() { readable(context.store.list()?) } else { Vec::new() };
    for id in ids {
        let evidence = context.store.find(id)?;
        if packages.iter().all(|other| other.id != evidence.id) {
            packages.push(evidence);
        }
    }
    if packages.is_empty() {
        return Err(Failure::usage("there is no evidence yet").hint(format!("`{}` gathers it", context.command("run"))));
    }
    Ok(packages)
}
