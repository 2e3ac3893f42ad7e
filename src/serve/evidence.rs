//! Reading evidence, and deciding on it.

use axum::response::Response;
use ecg_evidence::{Review, Verdict};
use maud::html;

use super::request::{Request, download};
use super::work;
use crate::commands::{export, review};
use crate::failure::{Failure, Result};
use crate::page::{self, Filter, View};

pub fn queue(request: &Request) -> Result<Response> {
    let filter: Filter = request.parse()?;
    let body = page::queue::render(&request.site, &filter)?;
    request.page(&View::Queue(filter), "Queue", body)
}

pub fn package(request: &Request) -> Result<Response> {
    let (site, id) = (&request.site, request.site.context.store.find(request.field("id"))?.id);
    // A replay that has ended is shown only to whoever asked for it, since the code may have changed.
    let replay = request.jobs.get(&work::replay_of(&id)).filter(|it| it.is_running() || request.field("replay") == "1");
    let body = html! {
        @if let Some(job) = replay { (page::replay::status(site, &id, &job)) }
        (page::package::render(site, &id)?)
    };
    request.page(&View::Package(id.clone()), &id, body)
}

pub fn export(request: &Request) -> Result<Response> {
    let context = request.site.context;
    let id = context.store.find(request.field("id"))?.id;
    download(&format!("{id}.tar.gz"), export::bundle(context, &id)?)
}

pub fn markdown(request: &Request) -> Result<Response> {
    let context = request.site.context;
    let id = context.store.find(request.field("id"))?.id;
    download(&format!("{id}.md"), export::markdown(context, &id)?.into_bytes())
}

pub fn figures(request: &Request) -> Result<Response> {
    request.page(&View::Figures, "Figures", page::figures::render(&request.site)?)
}

pub fn decide(request: &Request) -> Result<Response> {
    let (context, id) = (request.site.context, request.field("id"));
    match request.field("decision") {
        "accept" => drop(review::record(context, id, Some(Review::Accepted))?),
        "reject" => {
            let why = crate::args::reason(request.field("why").trim());
            let why = why.map_err(|hint| Failure::usage("a rejection needs a reason").hint(hint))?;
            review::record(context, id, Some(Review::Rejected { why, overruled: Verdict::Pending }))?;
        }
        "undo" => drop(review::record(context, id, None)?),
        "module" => drop(review::accept_module(context, context.store.find(id)?.target.module())?),
        _ => return Err(Failure::usage("there is no such decision").hint("use accept, reject, undo or module")),
    }
    request.go_to(request.field("next"))
}
