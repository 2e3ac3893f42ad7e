//! One function for each command.

mod agent;
mod diff;
pub mod export;
mod guard;
pub mod inject;
mod journal;
mod merge;
mod promote;
pub mod prove;
mod queue;
mod read;
mod replay;
pub mod report;
mod retire;
pub mod review;
mod run;
mod sync;
mod upkeep;
mod vet;

use std::path::PathBuf;

use ecg_evidence::{Evidence, Kind, Listing, Review, Store, Summary, Verdict};
use serde::Serialize;

pub use self::journal::found as record_found;
use crate::args::{Command, Guard};
use crate::failure::{Exit, Failure, Result};
use crate::workbench::Context;

pub fn dispatch(context: &Context, command: Command) -> Result<Exit> {
    let _turn = crate::turns::take(&context.project, &command);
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
        Command::Export(asked) => export::export(context, &asked),
        Command::Serve { port } => crate::serve::serve(context, port),
        Command::Merge { paths } => merge::merge(context, &paths),
        Command::Promote(request) => promote::promote(context, &request),
        Command::Guard(Guard::Check(asked)) => guard::check(context, &asked),
        Command::Guard(Guard::Sync { accept }) => sync::sync(context, accept),
        Command::Guard(Guard::Retire { id, why }) => retire::retire(context, &id, &why),
        Command::Inject(asked) => inject::inject(context, &asked),
        Command::Prove(asked) => prove::prove(context, &asked),
        Command::Vet(asked) => vet::vet(context, &asked),
        Command::Report { markdown, html } => report::report(context, markdown.as_deref(), html.as_deref()),
        Command::Init { agent: true, .. } => agent::init(context),
        Command::Init { ci, kubernetes, .. } => upkeep::init(context, ci, kubernetes),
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
pub struct Entry {
    id: String,
    kind: Kind,
    verdict: Verdict,
    oracle: String,
    target: &'static str,
    summary: String,
    path: PathBuf,
    reason: String,
    review: Option<&'static str>,
    proposer: Option<String>,
    waiting: bool,
    imported: bool,
}

impl From<Summary> for Entry {
    fn from(package: Summary) -> Self {
        let (path, waiting) = (Store::folder(&package.id), package.is_waiting());
        let Summary { id, kind, verdict, oracle, target, summary, reason, review, proposer, imported, .. } = package;
        let review = review.map(|review| if review == Review::Accepted { "accepted" } else { "rejected" });
        let target = target.label();
        Self { id, kind, verdict, oracle, target, summary, path, reason, review, proposer, waiting, imported }
    }
}

impl From<&Evidence> for Entry {
    fn from(evidence: &Evidence) -> Self {
        Summary::from(evidence).into()
    }
}

/// Of the packages that could be read, after a warning for each that could not.
pub fn summaries(context: &Context) -> Result<Vec<Summary>> {
    let (summaries, unreadable) = context.store.summaries()?;
    readable(Listing { evidence: Vec::new(), unreadable });
    Ok(summaries)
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
