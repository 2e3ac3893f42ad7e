//! `export`: one package as a file for `merge`, or as a bug report.

use std::path::{Path, PathBuf};

use ecg_converge::archive::{HYPOTHESIS, REPRODUCE};
use serde_json::json;

use super::read;
use crate::failure::{Exit, Failure, Result};
use crate::terminal::{self, Text};
use crate::workbench::{Context, quoted};

#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    id: crate::args::Id,
    /// The file to write [default: ID.tar.gz, and stdout for Markdown]
    #[arg(long, value_name = "FILE")]
    to: Option<PathBuf>,
    /// Write a bug report for people in its place
    #[arg(long)]
    markdown: bool,
}

/// The package as a `.tar.gz`.
pub fn bundle(context: &Context, id: &str) -> Result<Vec<u8>> {
    Ok(context.store.package(&context.store.find(id)?.id)?.bundle()?)
}

/// The package as a bug report, which stands without its folder.
pub fn markdown(context: &Context, id: &str) -> Result<String> {
    let id = context.store.find(id)?.id;
    let (hypothesis, reproduce) = (read::document(context, &id, HYPOTHESIS)?, read::document(context, &id, REPRODUCE)?);
    Ok(ecg_converge::archive::bug_report(&hypothesis, &reproduce))
}

pub fn export(context: &Context, asked: &Export) -> Result<Exit> {
    let id = context.store.find(&asked.id.id)?.id;
    if asked.markdown && asked.to.is_none() {
        let report = markdown(context, &id)?;
        if context.flags.json {
            terminal::print_json(&json!({ "id": id, "markdown": report }))?;
        } else {
            terminal::print_own(&report);
        }
        return Ok(Exit::Clean);
    }
    let bytes = if asked.markdown { markdown(context, &id)?.into_bytes() } else { bundle(context, &id)? };
    let path = asked.to.clone().unwrap_or_else(|| format!("{id}.tar.gz").into());
    write(&path, &bytes)?;
    let (path, mut text) = (path.to_string_lossy(), Text::default());
    if context.flags.json {
        return terminal::print_json(&json!({ "id": id, "file": path })).map(|()| Exit::Clean);
    }
    text.paragraph(&format!("Wrote {path}. It quotes the project's source and values, so mind who gets it."));
    if !asked.markdown {
        text.next(&format!("ecg merge {}", quoted(&path)));
    }
    text.print();
    Ok(Exit::Clean)
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    std::fs::write(path, bytes).map_err(|error| {
        let failure = Failure::usage(format!("cannot write `{}`", path.display()));
        failure.cause(error).hint("`--to` takes a file in a folder that exists")
    })
}
