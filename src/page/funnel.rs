//! From candidates to guards: how many are left after each stage.

use std::collections::BTreeSet;

use ecg_evidence::{Record, Review, Summary};
use ecg_guard::Lock;
use indicatif::HumanCount;
use maud::{Markup, html};

use super::{Site, text};
use crate::failure::Result;

pub fn render(site: &Site, packages: &[Summary]) -> Result<Markup> {
    let mut cases = [("candidates", 0), ("ran", 0), ("steady", 0), ("kept", 0)];
    for recorded in site.context.store.read_journal()?.records {
        if let Record::Converged { candidates, ran, stable, kept } = recorded.record {
            cases.iter_mut().zip([candidates, ran, stable, kept]).for_each(|(stage, more)| stage.1 += more);
        }
    }
    let lock = Lock::read(&site.context.project);
    let guarded: BTreeSet<&str> = lock.iter().flat_map(|lock| &lock.guards).map(|it| it.evidence.as_str()).collect();
    let those = |test: &dyn Fn(&Summary) -> bool| packages.iter().filter(|it| test(it)).count();
    let packages = [
        ("found", packages.len()),
        ("survive", those(&Summary::survives)),
        ("accepted", those(&|it| it.review == Some(Review::Accepted))),
        ("guarded", those(&|it| guarded.contains(it.id.as_str()))),
    ];
    Ok(html! {
        div.funnel {
            @if cases[0].1 > 0 { (stages("Cases for pins, over all runs", cases)) }
            (stages("Packages of evidence", packages))
        }
        @if let Err(error) = lock { (text::failure(&error.into())) }
    })
}

fn stages(heading: &str, stages: [(&str, usize); 4]) -> Markup {
    html! {
        section.card {
            h2 { (heading) }
            ol {
                @for (name, number) in stages {
                    li {
                        strong { (HumanCount(number as u64)) } " " span.faint { (name) }
                        progress value=(number) max=(stages[0].1.max(1)) aria-hidden="true" {}
                    }
                }
            }
        }
    }
}
