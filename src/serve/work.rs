//! Starting, watching and cancelling `run`, `replay` and `promote`.

use std::sync::Arc;

use axum::response::Response;

use super::request::{Request, download, fragment};
use crate::failure::{Exit, Failure, Result};
use crate::page::{self, View};
use crate::served::Errand;
use crate::served::job::Job;

const PATCH: &str = "guards.patch";

pub fn replay_of(id: &str) -> String {
    format!("replay {id}")
}

fn job(request: &Request, name: &str) -> Result<Arc<Job>> {
    request.jobs.get(name).ok_or_else(|| Failure::usage(format!("this page has not started `ecg {name}`")))
}

pub fn cancel(request: &Request) -> Result<Response> {
    job(request, request.field("job"))?.cancel();
    request.go_to(request.field("next"))
}

pub fn run(request: &Request) -> Result<Response> {
    request.page(&View::Run, "Run", page::run::render(&request.site, request.jobs.get("run").as_deref()))
}

pub fn live_run(request: &Request) -> Result<Response> {
    fragment(page::run::status(&request.site, &*job(request, "run")?))
}

pub fn start_run(request: &Request) -> Result<Response> {
    let typed = shlex::split(request.field("targets"));
    let typed = typed.ok_or_else(|| Failure::usage("cannot read the targets").hint("close each quotation mark"))?;
    let budget = Some(request.field("budget").trim()).filter(|it| !it.is_empty()).map(crate::args::budget);
    let budget = budget.transpose().map_err(|hint| Failure::usage("cannot use that budget").hint(hint))?;
    let errand = Errand::new("run", [request.every("module"), typed].concat());
    request.jobs.start("run", Errand { budget: budget.or(request.site.context.flags.budget), ..errand })?;
    request.go_to("/run")
}

pub fn start_replay(request: &Request) -> Result<Response> {
    let id = request.site.context.store.find(request.field("id"))?.id;
    if !request.jobs.get(&replay_of(&id)).is_some_and(|job| job.is_running()) {
        request.jobs.start(&replay_of(&id), Errand::new("replay", vec![id.clone()]))?;
    }
    request.go_to(&format!("/package/{id}?replay=1"))
}

pub fn live_replay(request: &Request) -> Result<Response> {
    let id = request.field("id");
    fragment(page::replay::status(&request.site, id, &*job(request, &replay_of(id))?))
}

pub fn promote(request: &Request) -> Result<Response> {
    let body = page::promote::render(&request.site, request.jobs.get("promote").as_deref())?;
    request.page(&View::Promote, "Promote", body)
}

pub fn live_promote(request: &Request) -> Result<Response> {
    fragment(page::promote::status(&request.site, &*job(request, "promote")?))
}

pub fn start_promote(request: &Request) -> Result<Response> {
    let mut errand = Errand::new("promote", request.every("id"));
    if request.field("which") == "accepted" {
        let summaries = request.site.context.store.summaries()?.0.into_iter();
        errand.named.extend(summaries.filter(|it| it.survives() && it.is_accepted()).map(|it| it.id));
    }
    if request.field("which") == "all" {
        errand.words.push("--all".to_owned());
    } else if errand.named.is_empty() {
        return Err(Failure::usage("no package is chosen").hint("accept some in the queue, or promote all"));
    }
    match request.field("kind") {
        "" => {}
        kind @ ("bug" | "change" | "pin") => errand.words.push(format!("--kind={kind}")),
        _ => return Err(Failure::usage("there is no such kind").hint("use bug, change or pin")),
    }
    if !request.field("failing").is_empty() {
        errand.words.push("--failing".to_owned());
    }
    if !request.field("patch").is_empty() {
        let folder = tempfile::tempdir();
        let folder = folder.map_err(|error| Failure::new(Exit::Broken, "cannot make a temp folder").cause(error))?;
        errand.words.push(format!("--patch={}", folder.path().join(PATCH).display()));
        errand.folder = Some(folder);
    }
    request.jobs.start("promote", errand)?;
    request.go_to("/promote")
}

pub fn patch(request: &Request) -> Result<Response> {
    let job = request.jobs.get("promote").filter(|job| !job.is_running());
    let patch = job.and_then(|job| std::fs::read(job.errand.folder.as_ref()?.path().join(PATCH)).ok());
    download(PATCH, patch.ok_or_else(|| Failure::usage("there is no patch yet").hint("make one under Promote"))?)
}
