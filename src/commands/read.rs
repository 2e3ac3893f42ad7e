//! `list` and `show`. They read the store, and need no runtime or sandbox.

use ecg_converge::archive::{HYPOTHESIS, REPRODUCE};
use ecg_evidence::{Kind, Review, Store, Summary, Verdict};
use serde_json::json;

use super::{Entry, summaries};
use crate::failure::{Exit, Failure, Result};
use crate::markdown::{Block, Part, parts};
use crate::terminal::{self, BAD, FAINT, PLAIN, Text, clip, count, width};
use crate::workbench::Context;

pub fn list(context: &Context, all: bool) -> Result<Exit> {
    let is_shown = |evidence: &Summary| {
        all || evidence.proves_a_fix() || evidence.survives() || evidence.verdict == Verdict::Pending
    };
    let (shown, hidden): (Vec<_>, Vec<_>) = summaries(context)?.into_iter().partition(is_shown);
    if context.flags.json {
        terminal::print_json(&shown.into_iter().map(Entry::from).collect::<Vec<_>>())?;
        return Ok(Exit::Clean);
    }
    let mut text = Text::default();
    let verdict = |evidence: &Summary| match evidence.review {
        Some(Review::Accepted) => format!("{}, accepted", evidence.verdict),
        _ if evidence.is_waiting() => format!("{}, waiting", evidence.verdict),
        _ if evidence.imported => format!("{}, imported", evidence.verdict),
        _ => evidence.verdict.to_string(),
    };
    let column = shown.iter().map(|evidence| verdict(evidence).len()).max().unwrap_or_default();
    for evidence in &shown {
        let margin = " ".repeat(evidence.id.len() + 2);
        let target = clip(evidence.target.label(), width().saturating_sub(margin.len() + column + 2));
        let style = if evidence.is_open_bug() || evidence.is_open_change() { BAD } else { PLAIN };
        text.parts(&[(style, &evidence.id), (PLAIN, &format!("  {:column$}  {target}", verdict(evidence)))]);
        if evidence.kind != Kind::Pin || evidence.is_proposed_test {
            text.labelled(PLAIN, &margin, &clip(&evidence.summary, 2 * width()));
        }
        if let Some(proposer) = &evidence.proposer {
            text.labelled(FAINT, &margin, &clip(&format!("proposed by {proposer}"), width()));
        }
        if let Some(it) = evidence.requested.as_ref().filter(|_| evidence.is_waiting()) {
            text.labelled(FAINT, &margin, &clip(&format!("{} asks for its promotion: {}", it.by, it.why), 2 * width()));
        }
    }
    text.print();

    let mut note = Text::default();
    if !hidden.is_empty() {
        note.line(FAINT, &format!("{} set aside.", count(hidden.len(), "more package")));
        note.next(&context.command("list --all"));
    } else if shown.is_empty() {
        note.paragraph("There is no evidence yet.").next(&context.command("run"));
    }
    note.eprint();
    Ok(Exit::Clean)
}

pub fn show(context: &Context, id: &str) -> Result<Exit> {
    let evidence = context.store.find(id)?;
    let folder = Store::folder(&evidence.id);
    let read = |name| document(context, &evidence.id, name);
    let (hypothesis, reproduce) = (read(HYPOTHESIS)?, read(REPRODUCE)?);
    if context.flags.json {
        let mut json = json!(Entry::from(&evidence));
        json["hypothesis"] = hypothesis.into();
        json["reproduce"] = reproduce.into();
        terminal::print_json(&json)?;
        return Ok(Exit::Clean);
    }
    let mut text = Text::default();
    for document in [hypothesis, reproduce] {
        page(&mut text, &document);
    }
    text.line(FAINT, &format!("All of it is in {}/", folder.display())).print();
    Ok(Exit::Clean)
}

pub fn document(context: &Context, id: &str, name: &str) -> Result<String> {
    context.store.document(id, name)?.ok_or_else(|| {
        let hint = format!("`{}` writes it again", context.command(&format!("converge {id}")));
        Failure::new(Exit::Broken, format!("`{}` is missing", Store::folder(id).join(name).display())).hint(hint)
    })
}

/// One of our own documents, with its sentences wrapped and its code left as it can be pasted.
fn page(text: &mut Text, markdown: &str) {
    for part in parts(markdown) {
        match part {
            Part::Title(heading) | Part::Heading(heading) => _ = text.heading(&heading),
            Part::Block(Block::Paragraph(words)) => _ = text.paragraph(&words),
            Part::Block(Block::List(items)) => items.iter().for_each(|item| _ = text.labelled(PLAIN, "- ", item)),
            Part::Block(Block::Code { text: code, .. }) => code.lines().for_each(|line| _ = text.line(PLAIN, line)),
        }
        text.gap();
    }
}
