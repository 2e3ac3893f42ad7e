//! A replay that the page has started, above its package.

use maud::{Markup, html};

use super::job::{live, under_way, word};
use super::{Site, text};
use crate::served::job::Job;

pub fn status(site: &Site, id: &str, job: &Job) -> Markup {
    let state = job.state();
    html! {
        div #replay data-live=[live(site, &state, &format!("/replay/live?id={id}"))] {
            @match &state.outcome {
                None => div.notice {
                    (under_way(site, job, &state, &format!("replay {id}"), &format!("/package/{id}?replay=1")))
                },
                Some(_) if job.is_cancelled() => div.notice.wary role="status" { p { "The replay was cancelled." } },
                Some(Err(failure)) => (text::failure(failure)),
                Some(Ok(report)) => div.notice.wary[word(report, "result") != "reproduced"] role="status" {
                    p { strong { "Replay: " (word(report, "result")) ". " } (text::prose(word(report, "detail"))) }
                },
            }
        }
    }
}
