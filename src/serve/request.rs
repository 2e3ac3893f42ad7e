//! What a handler is given and what it may answer. A handler is a plain function that may block.

use std::pin::Pin;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, RawPathParamsRejection};
use axum::extract::{RawPathParams, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde::de::DeserializeOwned;

use super::jobs::Jobs;
use super::{MOST_BODY_BYTES, Server};
use crate::failure::{Exit, Failure, Result};
use crate::page::{Filter, Site, View, text};

pub struct Request<'a> {
    /// Made anew for each request, so that edits to the project show.
    pub site: Site<'a>,
    pub jobs: &'a Jobs,
    /// Those of the path, of the form and of the query, in that order.
    fields: Vec<(String, String)>,
}

type Path = Result<RawPathParams, RawPathParamsRejection>;
type Body = Result<Bytes, BytesRejection>;
type Answer = Pin<Box<dyn Future<Output = Response> + Send>>;

impl Request<'_> {
    /// Empty if it was not given.
    pub fn field(&self, name: &str) -> &str {
        self.fields.iter().find(|field| field.0 == name).map_or("", |field| &field.1)
    }

    pub fn every(&self, name: &str) -> Vec<String> {
        self.fields.iter().filter(|field| field.0 == name).map(|field| field.1.clone()).collect()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let encoded = serde_urlencoded::to_string(&self.fields).unwrap_or_default();
        serde_urlencoded::from_str(&encoded).map_err(|error| Failure::usage("cannot read the request").cause(error))
    }

    pub fn page(&self, view: &View, title: &str, body: Markup) -> Result<Response> {
        fragment(self.site.frame(view, title, body))
    }

    /// The answer to a form. `place` is a path of this site, with or without the token; any other leads to the queue.
    pub fn go_to(&self, place: &str) -> Result<Response> {
        let is_plain = place.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let place = if is_plain && place.starts_with('/') && !place.starts_with("//") { place } else { "/" };
        let (path, anchor) = place.split_at(place.find('#').unwrap_or(place.len()));
        let has_token = path.split(['?', '&']).skip(1).any(|pair| pair.starts_with("token="));
        let path = if has_token { path.to_owned() } else { self.site.action(path) };
        Ok(Redirect::to(&(path + anchor)).into_response())
    }
}

pub fn fragment(markup: Markup) -> Result<Response> {
    Ok(Html(markup.into_string()).into_response())
}

pub fn download(name: &str, bytes: Vec<u8>) -> Result<Response> {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !".-".contains(letter), "_");
    let disposition = [(header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\""))];
    Ok((disposition, bytes).into_response())
}

/// Runs `handler` off the thread that serves, and shows its failure as a page.
pub(super) fn blocking(
    handler: fn(&Request) -> Result<Response>,
) -> impl Fn(State<Arc<Server>>, Path, RawQuery, Body) -> Answer + Clone {
    move |State(server), path, RawQuery(query), body| {
        let shared = server.clone();
        let work = move || {
            let body = body.map_err(|rejection| {
                let failure = Failure::usage("cannot read the form").cause(rejection.body_text());
                (rejection.status(), failure.hint(format!("a form holds at most {MOST_BODY_BYTES} bytes")))
            })?;
            let path = path.iter().flatten().map(|(name, value)| (name.to_owned(), value.to_owned()));
            let pairs = |bytes: &[u8]| serde_urlencoded::from_bytes::<Vec<(String, String)>>(bytes).unwrap_or_default();
            let fields = path.chain(pairs(&body)).chain(pairs(query.unwrap_or_default().as_bytes())).collect();
            handler(&Request { site: shared.site(), jobs: &shared.jobs, fields }).map_err(|failure| {
                let is_ours = failure.exit == Exit::Broken;
                (if is_ours { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::BAD_REQUEST }, failure)
            })
        };
        Box::pin(async move {
            let answer = tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| {
                let failure = Failure::new(Exit::Broken, "ecg has a fault").cause(error);
                Err((StatusCode::INTERNAL_SERVER_ERROR, failure.hint("its terminal has the details")))
            });
            answer.unwrap_or_else(|(status, failure)| server.failed(status, &failure))
        })
    }
}

pub(super) async fn missing(State(server): State<Arc<Server>>) -> Response {
    server.failed(StatusCode::NOT_FOUND, &Failure::usage("there is no such page"))
}

impl Server {
    fn site(&self) -> Site<'_> {
        Site::new(&self.context, Some(&self.token))
    }

    fn failed(&self, status: StatusCode, failure: &Failure) -> Response {
        let (site, queue, title) = (self.site(), View::Queue(Filter::default()), "That did not work");
        let body =
            html! { h1 { (title) } (text::failure(failure)) p { a href=(site.href(&queue)) { "Back to the queue" } } };
        (status, Html(site.frame(&queue, title, body).into_string())).into_response()
    }
}
