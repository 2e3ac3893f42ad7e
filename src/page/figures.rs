//! The figures of `ecg report`.

use ecg_guard::metrics::Metrics;
use maud::{Markup, html};

use super::{Site, text};
use crate::commands::report::rows;
use crate::failure::Result;
use crate::terminal::count;

pub fn render(site: &Site) -> Result<Markup> {
    let journal = site.context.store.read_journal()?;
    Ok(html! {
        h1 { "Figures" }
        p.lead { "Whether the process pays, from what earlier commands recorded." }
        @if journal.unreadable > 0 {
            div.notice.wary { p { (count(journal.unreadable, "line")) " of the journal cannot be read." } }
        }
        dl.tiles {
            @for (label, figure, command) in rows(&Metrics::of(&journal.records)) {
                div.card {
                    dt { (label) }
                    @if let Some(figure) = figure {
                        @let (head, rest) = figure.split_at(figure.find(" (").unwrap_or(figure.len()));
                        dd { strong { (head) } span.faint { (rest) } }
                    } @else {
                        dd.faint { "not measured: " code { (text::line(&site.command(command))) } }
                    }
                }
            }
        }
    })
}
