//! Branches and findings over time, as two step charts on one time axis.
//!
//! Only the lines are SVG, stretched to fit, so the labels keep their size on a narrow screen.

use std::fmt::Write;
use std::time::Duration;

use maud::{Markup, html};

use crate::served::job::{Sample, State};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;

pub fn render(state: &State, elapsed: Duration) -> Markup {
    let span = elapsed.as_secs_f64().max(0.1);
    let chart = |name: &str, class: &str, value: fn(&Sample) -> usize| {
        let most = state.samples.iter().map(value).max().unwrap_or(0);
        let points = state.samples.iter().map(|it| (it.at.as_secs_f64() / span, value(it) as f64 / most.max(1) as f64));
        let (line, now) = (steps(points), state.samples.last().map_or(0, value));
        html! {
            p.name { (name) }
            div.scale aria-hidden="true" { span { (most.max(1)) } span { "0" } }
            svg class=(class) viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } preserveAspectRatio="none" role="img"
                aria-label=(format!("{name}: {now} after {span:.1} seconds")) {
                path.area d={ (line) "V" (HEIGHT) "Z" } {}
                path.line d=(line) {}
            }
        }
    };
    html! {
        div.plot {
            @if state.counts.branches.is_some() { (chart("Branches reached", "branches", |it| it.branches)) }
            (chart("Open findings", "findings", |it| it.findings))
            div.times aria-hidden="true" { @for part in [0.0, 0.5, 1.0] { span { (format!("{:.1} s", span * part)) } } }
        }
    }
}

/// A path through points whose two parts run from 0 to 1. It has at most one step for each unit of width.
fn steps(points: impl Iterator<Item = (f64, f64)>) -> String {
    let mut points = points.map(|(x, y)| ((x * WIDTH).round().min(WIDTH), (1.0 - y) * HEIGHT)).peekable();
    let mut path = format!("M0 {HEIGHT}");
    while let Some((x, y)) = points.next() {
        if points.peek().is_none_or(|next| next.0 > x) {
            let _ = write!(path, "H{x}V{y:.1}");
        }
    }
    format!("{path}H{WIDTH}")
}

#[test]
fn of_the_points_at_one_place_the_last_counts() {
    assert_eq!(steps([(0.1, 0.2), (0.1001, 0.5), (0.5, 1.0)].into_iter()), "M0 100H100V50.0H500V0.0H1000");
}
