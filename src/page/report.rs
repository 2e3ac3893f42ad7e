//! `report --html`: the views in one read-only file.

use ecg_evidence::{Kind, Summary};
use maud::{Markup, html};

use super::{Filter, Site, View, figures, package, queue, source, text};
use crate::failure::Result;
use crate::terminal::count;
use crate::workbench::Context;

/// So that the file stays one that a CI run can keep and a browser can open.
const MOST_PACKAGES: usize = 500;
const MOST_BYTES: usize = 10 << 20;

pub fn render(context: &Context) -> Result<String> {
    let site = Site::new(context, None);
    let (all, unreadable) = context.store.summaries()?;
    // A finding that stands comes before any pin, whether or not somebody has decided on it.
    let mut shown: Vec<&Summary> = all.iter().collect();
    shown.sort_by_key(|it| {
        (!it.survives() && !it.awaits_review(), (it.kind == Kind::Pin).then_some(it.target.as_str()))
    });
    shown.truncate(MOST_PACKAGES);
    let evidence = context.store.list()?.evidence;
    let files = source::choose(&site, &evidence);
    let packages = bounded(shown.iter().map(|it| {
        let evidence = context.store.find(&it.id).map_err(Into::into);
        section(&View::Package(it.id.clone()), evidence.and_then(|it| package::describe(&site, &it, &shown)))
    }));
    site.hold(shown[..packages.len()].iter().map(|it| View::Package(it.id.clone())));
    let home = View::Queue(Filter::default());
    let queue = html! {
        @if packages.len() < all.len() {
            div.notice { p {
                "This file holds the " (packages.len()) " most important of " (count(all.len(), "package")) ". "
                code { "ecg serve" } " shows them all."
            } }
        }
        @if !unreadable.is_empty() { div.notice.wary { p { (count(unreadable.len(), "package")) " cannot be read." } } }
        (queue::fixed(&site, &all, &shown[..packages.len()])?)
    };
    let body = html! {
        (section(&home, Ok(queue)))
        (section(&View::Figures, figures::render(&site)))
        @match files {
            Ok(files) => {
                (section(&View::Files, Ok(source::list(&site, &files))))
                @for file in &files {
                    @let view = View::File(file.path.clone());
                    @if site.holds(&view) { (section(&view, Ok(source::listing(&site, file)))) }
                }
            }
            Err(failure) => (section(&View::Files, Err(failure))),
        }
        @for view in packages { (view) }
    };
    Ok(site.frame(&home, "Report", body).into_string())
}

/// The first views, up to the limit.
fn bounded(views: impl Iterator<Item = Markup>) -> Vec<Markup> {
    let mut bytes = 0;
    let fits = |view: &Markup| {
        let has_room = bytes < MOST_BYTES;
        bytes += view.0.len();
        has_room
    };
    views.take_while(fits).collect()
}

fn section(view: &View, body: Result<Markup>) -> Markup {
    html! { div.view id=(view.anchor()) { (body.unwrap_or_else(|failure| text::failure(&failure))) } }
}
