//! The source views, and injecting a regression with `ecg inject`.

use axum::response::Response;
use maud::Markup;

use super::request::{Request, fragment};
use crate::failure::Result;
use crate::page::inject::Asked;
use crate::page::{self, View};
use crate::served::Errand;

const JOB: &str = "inject";

pub fn files(request: &Request) -> Result<Response> {
    request.page(&View::Files, "Source", page::source::files(&request.site)?)
}

pub fn file(request: &Request) -> Result<Response> {
    let path = request.field("path");
    request.page(&View::File(path.to_owned()), path, page::source::file(&request.site, path)?)
}

pub fn view(request: &Request) -> Result<Response> {
    let asked: Asked = request.parse()?;
    let last = if request.field("show") == "last" { last(request) } else { Markup::default() };
    request.page(&View::Inject(asked.query()), "Inject", page::inject::render(&request.site, &asked, last)?)
}

pub fn live(request: &Request) -> Result<Response> {
    fragment(last(request))
}

pub fn start(request: &Request) -> Result<Response> {
    let asked: Asked = request.parse()?;
    let (flag, named) = match &asked.mutant {
        Some(id) => (format!("--mutant={id}"), Vec::new()),
        None => (format!("--with={}", request.field("with")), vec![format!("{}:{}", asked.path, asked.line)]),
    };
    request.jobs.start(JOB, Errand { words: vec![JOB.to_owned(), flag], named, ..Errand::default() })?;
    let query = [asked.query(), vec![("show", "last".to_owned())]].concat();
    request.go_to(&request.site.href(&View::Inject(query)))
}

fn last(request: &Request) -> Markup {
    request.jobs.get(JOB).map(|job| page::inject::progress(&request.site, &job)).unwrap_or_default()
}
