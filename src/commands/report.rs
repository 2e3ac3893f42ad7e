//! `report`: whether the process pays.

use std::path::Path;
use std::time::Duration;

use ecg_converge::archive::{Page, code};
use ecg_evidence::Tally;
use ecg_guard::metrics::{Metrics, Strength};
use serde_json::json;

use crate::failure::{Exit, Failure, Result};
use crate::terminal::{self, FAINT, PLAIN, Text, count};
use crate::workbench::Context;

/// A label, the figure if it was measured, and the command that measures it.
type Row = (&'static str, Option<String>, &'static str);

pub fn report(context: &Context, markdown: Option<&Path>, html: Option<&Path>) -> Result<Exit> {
    let journal = context.store.read_journal()?;
    if journal.unreadable > 0 {
        let message = format!("{} of the journal cannot be read", count(journal.unreadable, "line"));
        Failure::usage(message).cause("a run was killed, or a newer ecg wrote there").text("warning").gap().eprint();
    }
    let metrics = Metrics::of(&journal.records);
    let rows = rows(&metrics);
    if let Some(path) = markdown {
        let line = |(label, figure, command): &Row| {
            let missing = || format!("not measured: {}", code(&format!("ecg {command}")));
            format!("\n| {label} | {} |", figure.clone().unwrap_or_else(missing))
        };
        let mut page = Page::default();
        let lines: String = rows.iter().map(line).collect();
        page.section("ecg report").block(format!("| measure | result |\n| --- | --- |{lines}"));
        crate::ci::append(path, &page.finish())?;
    }
    if let Some(path) = html {
        crate::ci::write(path, &crate::page::report::render(context)?, false)?;
    }
    if context.flags.json {
        let missing = rows.iter().filter(|row| row.1.is_none());
        let mut json = json!(metrics);
        json["not_measured"] =
            missing.map(|row| json!({ "measure": row.0, "command": context.command(row.2) })).collect();
        terminal::print_json(&json)?;
    } else {
        let row = |(label, figure, command): Row| match figure {
            Some(figure) => (PLAIN, vec![label.to_owned(), figure]),
            None => (FAINT, vec![label.to_owned(), format!("not measured: {}", context.command(command))]),
        };
        Text::default().table(rows.into_iter().map(row).collect(), 2).print();
    }
    Ok(Exit::Clean)
}

pub fn rows(metrics: &Metrics) -> Vec<Row> {
    let strength = |side: Option<Strength>, part: fn(Strength) -> Option<Tally>| match side? {
        Strength { tests: 0, .. } => Some("no tests".to_owned()),
        side => part(side).map(share),
    };
    let number = |number: Option<usize>| number.map(|it| it.to_string());
    let wait = |seconds| format!("{} (median)", humantime::format_duration(Duration::from_secs(seconds)));
    vec![
        ("branch coverage before", strength(metrics.before, |it| it.branches), "vet --without-guards"),
        ("branch coverage after", strength(metrics.after, |it| it.branches), "vet"),
        ("mutation score before", strength(metrics.before, |it| it.mutants), "vet --without-guards"),
        ("mutation score after", strength(metrics.after, |it| it.mutants), "vet"),
        ("candidates accepted", metrics.candidates_accepted.map(share), "run"),
        ("accepted in review", metrics.reviews_accepted.map(share), "accept ID"),
        ("flaky rate", metrics.flaky.map(share), "run"),
        ("contract coverage", metrics.contracts.map(share), "run"),
        ("regressions caught", number(metrics.regressions_caught), "guard check"),
        ("bugs later found in guarded code", number(metrics.bugs_in_guarded_code), "run"),
        ("guards that people edited", metrics.guards_edited.map(share), "guard check"),
        ("time from finding to guard", metrics.seconds_to_guard.map(wait), "promote --all"),
    ]
}

fn share(Tally { hit, total }: Tally) -> String {
    match (u64::from(hit) * 100).checked_div(total.into()) {
        Some(percent) => format!("{percent}% ({hit} of {total})"),
        None => "there are none".to_owned(),
    }
}
